//! Makes a kernel report it if Mesa cuts one of its loops short. One whose loops are plainly short is left alone.
//!
//! llvmpipe runs invocations as the lanes of a vector, and gives each vector one counter for all of its loops. Once
//! that has run out, no loop comes round again. So a last loop, which needs a few turns, shows whether it did.

use foldhash::HashMap;

use crate::{
    Block, Expression, Kernel, Op, Space, Statement, Type, Value, Variable, VariableDef, eval,
    passes::checked, walk,
};

/// The turns that Mesa's software devices allow to all the loops of one invocation together.
pub const LOOP_CAP: u32 = 65_535;

/// A kernel that makes no more turns than this is safe, even with the loops that the driver adds.
const PLAINLY_SHORT: u64 = LOOP_CAP as u64 / 8;

pub(super) fn is_plainly_short(kernel: &Kernel) -> bool {
    let mut stores = vec![0_u32; kernel.variables.len()];
    walk(&kernel.body, &mut |statement| {
        if let Some(place) = kernel.written(statement) {
            stores[place.variable.index()] += 1;
        }
    });
    turns(kernel, &kernel.body, &stores).is_some()
}

#[tracing::instrument(level = "trace", skip_all)]
pub(super) fn report(kernel: &Kernel) -> Kernel {
    let (mut b, mut copier) = kernel.start_copy();
    let report = b.binding(VariableDef::new("cut_short", Space::Writable, Type::U32));
    copier.inline(&mut b, &mut ());
    b.span = crate::Span::default();
    // The bound comes from memory and has no maximum, so that the driver cannot unroll the loop.
    let (zero, reported) = (b.literal(0_u32), b.load(report));
    let (made, label) = (b.declare("turns", zero), b.label());
    let bound = b.apply_number(Op::Add, reported, 4);
    let body = b.nested(|b| {
        let before = b.load(made);
        let after = b.apply_number(Op::Add, before, 1);
        b.store(made, after);
        let is_done = b.apply(Op::GreaterEqual, [after, bound]);
        b.when(is_done, |b| b.push(Statement::Exit(label)));
    });
    b.repeat(label, body, b.span);
    let made = b.load(made);
    let was_cut = b.apply(Op::Less, [made, bound]);
    b.when(was_cut, |b| {
        let one = b.literal(1_u32);
        b.store(report, one);
    });
    checked("reporting the loop cap", b.finish())
}

/// The most turns that a block's loops make together, if that is plainly few. `stores` counts each variable's stores.
fn turns(kernel: &Kernel, block: &Block, stores: &[u32]) -> Option<u64> {
    let (mut total, mut counters) = (0, HashMap::default());
    for statement in block {
        // A vector goes through every branch that any of its lanes takes.
        let inner = statement.blocks().map(|inner| turns(kernel, inner, stores));
        let inner: u64 = inner.sum::<Option<_>>()?;
        total += match *statement {
            Statement::Declare(variable, start) if stores[variable.index()] == 1 => {
                counters.extend(known(kernel, start).map(|start| (variable, start)));
                0
            }
            Statement::Loop(_, ref body, _) => (inner + 1) * count(kernel, body, &counters)?,
            // Mesa writes a switch as a loop.
            Statement::Switch(..) => inner + 1,
            _ => inner,
        };
        (total <= PLAINLY_SHORT).then_some(())?;
    }
    Some(total)
}

fn known(kernel: &Kernel, value: Value) -> Option<u64> {
    let constant = kernel.constant(value)?;
    matches!(constant.ty(), Type::Scalar(_)).then(|| constant.component(0))
}

/// Runs the part of a loop that depends only on its counters, and gives the turn in which it is left.
///
/// `starts` has the first value of each scalar that is declared just before the loop and stored to only once.
fn count(kernel: &Kernel, body: &Block, starts: &HashMap<Variable, u64>) -> Option<u64> {
    let stored = body.iter().filter_map(|one| kernel.written(one));
    let mut counters: HashMap<Variable, u64> = stored
        .filter_map(|place| Some((place.variable, *starts.get(&place.variable)?)))
        .collect();
    let (mut values, mut steps) = (HashMap::default(), Vec::from_iter(body));
    for turn in 1..=PLAINLY_SHORT {
        let (mut has_test, mut has_left) = (false, false);
        // A statement that is not known on one turn is never known again.
        steps.retain(|&statement| {
            let get = |value| known(kernel, value).or_else(|| values.get(&value).copied());
            match *statement {
                Statement::Let(value) => match evaluate(kernel, value, &counters, get) {
                    Some(bits) => _ = values.insert(value, bits),
                    None => return values.remove(&value).is_some(),
                },
                Statement::Store(ref place, value, _) if counters.contains_key(&place.variable) => {
                    match get(value) {
                        Some(bits) => counters.insert(place.variable, bits),
                        None => counters.remove(&place.variable),
                    };
                }
                Statement::If(condition, ref branches) => {
                    let leaves =
                        |branch: &Block| branch.last().is_some_and(Statement::always_exits);
                    let Some(holds) = get(condition).filter(|_| branches.iter().any(leaves)) else {
                        return false;
                    };
                    has_test = true;
                    has_left |= leaves(&branches[usize::from(holds == 0)]);
                }
                _ => return false,
            }
            true
        });
        if has_left || !has_test {
            return has_left.then_some(turn);
        }
    }
    None
}

fn evaluate(
    kernel: &Kernel,
    value: Value,
    counters: &HashMap<Variable, u64>,
    get: impl Fn(Value) -> Option<u64>,
) -> Option<u64> {
    match (&kernel[value].expression, &kernel[value].ty) {
        (Expression::Load(place), _) => counters.get(&place.variable).copied(),
        // A device may round floats in another way.
        (Expression::Apply(op, operands), &Type::Scalar(to))
            if eval::is_componentwise(*op) && !to.is_float() =>
        {
            let mut bits = [0; 4];
            for (bits, &operand) in bits.iter_mut().zip(operands) {
                *bits = get(operand)?;
            }
            Some(eval::scalar(
                *op,
                kernel[operands[0]].ty.scalar()?,
                to,
                bits,
            ))
        }
        _ => None,
    }
}
