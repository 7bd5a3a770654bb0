//! Moves what every turn of a loop computes alike to before the loop.
//!
//! It suits any kernel: only operations with no effect move, and loads from what the kernel cannot write.

use foldhash::HashSet;

use super::{checked, simplify};
use crate::{Block, Expression, Kernel, Statement, Value, walk};

/// How much is moved.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Hoisting {
    /// What comes before a loop's test, so that its end is known before it starts.
    Tests,
    /// All that can be, even from branches. That takes registers, and suits loops that surely run all of their code.
    Everything,
}

#[tracing::instrument(level = "trace", skip_all)]
pub(crate) fn hoist(kernel: &Kernel, hoisting: Hoisting) -> Kernel {
    let mut kernel = kernel.clone();
    let body = std::mem::take(&mut kernel.body);
    kernel.body = block(&mut kernel, body, hoisting);
    simplify(&checked("hoisting", kernel))
}

fn block(kernel: &mut Kernel, old: Block, hoisting: Hoisting) -> Block {
    let mut new = Block::with_capacity(old.len());
    for mut statement in old {
        for inner in statement.blocks_mut() {
            *inner = block(kernel, std::mem::take(inner), hoisting);
        }
        if let Statement::Loop(_, body, _) = &mut statement {
            let mut varying = HashSet::default();
            walk(body, &mut |statement| {
                if let Statement::Let(value) = *statement {
                    varying.insert(value);
                }
            });
            take_invariants(kernel, body, hoisting, &mut varying, &mut new);
        }
        new.push(statement);
    }
    new
}

fn take_invariants(
    kernel: &mut Kernel,
    body: &mut Block,
    hoisting: Hoisting,
    varying: &mut HashSet<Value>,
    before: &mut Block,
) {
    let mut is_wanted = true;
    body.retain_mut(|statement| {
        let Statement::Let(value) = *statement else {
            is_wanted = hoisting == Hoisting::Everything;
            for inner in statement.blocks_mut().filter(|_| is_wanted) {
                take_invariants(kernel, inner, hoisting, varying, before);
            }
            return true;
        };
        let expression = &kernel[value].expression;
        let is_stable = match expression {
            Expression::Apply(..) | Expression::Size(..) => true,
            Expression::Load(place) => !kernel[place.variable].is_writable(),
            _ => false,
        };
        if !(is_wanted && is_stable) || expression.operands().any(|it| varying.contains(&it)) {
            return true;
        }
        if let Expression::Load(place) = &mut kernel.values[value.index()].expression {
            // It may have left the branch that kept it in bounds.
            place.in_bounds &= hoisting == Hoisting::Tests;
        }
        varying.remove(&value);
        before.push(Statement::Let(value));
        false
    });
}
