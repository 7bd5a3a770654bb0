//! Finds the loop bounds that are better left in memory.
//!
//! NVIDIA's compiler unrolls a long loop with a branch in it only if its bound is not a constant. Baking such a bound
//! has made loops take 1.8 times as long. A short loop, or one with no branch, gains from a constant bound.

use foldhash::HashSet;

use super::KnownWords;
use crate::{Block, Expression, Kernel, Statement, Type, Value, analysis::origin, walk};

/// A loop with no more turns than this is unrolled whole.
const MOST_TURNS: u32 = 16;

/// Takes out of `known` each large integer that the test of a loop with a branch is computed from.
pub(super) fn forget_long_bounds(kernel: &Kernel, known: &mut [KnownWords]) {
    let (mut pending, mut seen) = (Vec::new(), HashSet::default());
    walk(&kernel.body, &mut |statement| {
        if let Statement::Loop(_, body, _) = statement
            && has_branch(body)
        {
            pending.extend(body.iter().filter_map(test));
        }
    });
    while let Some(value) = pending.pop() {
        let def = &kernel[value];
        if !seen.insert(value) {
            continue;
        }
        match (origin(kernel, value), &def.ty) {
            (Some((variable, offset)), &Type::U32 | &Type::I32) => {
                let binding = kernel.bindings.iter().position(|&one| one == variable);
                if let Some(word) = binding.and_then(|at| known[at].get_mut(offset as usize / 4)) {
                    *word = word.filter(|&bits| (bits as i32).unsigned_abs() <= MOST_TURNS);
                }
            }
            _ if matches!(def.expression, Expression::Apply(..)) => {
                pending.extend(def.expression.operands());
            }
            _ => {}
        }
    }
}

/// The condition of a statement that does nothing but leave, or not.
fn test(statement: &Statement) -> Option<Value> {
    let Statement::If(condition, _) = *statement else {
        return None;
    };
    let mut inner = statement.blocks().flatten();
    inner
        .all(|one| matches!(one, Statement::Exit(_)))
        .then_some(condition)
}

fn has_branch(body: &Block) -> bool {
    let mut is_branch = |one: &Statement| {
        matches!(one, Statement::If(..) | Statement::Switch(..)) && test(one).is_none()
    };
    body.iter().any(|statement| statement.any(&mut is_branch))
}
