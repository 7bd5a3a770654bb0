//! Finds whether a loop's turns can run in any order.
//!
//! They can if all that one turn leaves for the next is a sum, a product, a minimum, a maximum or a bit operation that
//! the body does not look at, and if each turn touches an element of its own in every buffer that the loop writes.

use foldhash::{HashMap, HashSet, fast::RandomState};
use indexmap::IndexMap;

use super::CountedLoop;
use crate::{Expression, Kernel, Op, Place, Space, Statement, Value, Variable, walk};

/// A loop whose turns can run in any order.
pub(crate) struct ParallelLoop<'k> {
    pub counted: CountedLoop<'k>,
    /// The local variables that it accumulates in, each with its operator.
    pub accumulators: Vec<(Variable, Op)>,
    /// Whether it stores to a buffer.
    pub stores: bool,
}

/// An accumulator, or one component of it.
type Total = (Variable, Option<i128>);

/// A value that depends on an accumulator.
#[derive(Clone, Copy)]
enum Partial {
    /// The accumulator, combined with values that do not depend on it.
    Total(Total),
    /// Whether `other` would replace `current`, as the greater or the lesser of the two.
    Replaces {
        op: Op,
        current: Value,
        other: Value,
    },
}

struct Search<'k> {
    kernel: &'k Kernel,
    operators: IndexMap<Variable, Option<Op>, RandomState>,
    partials: HashMap<Value, Partial>,
    /// The value that was last loaded from or stored to each total in this block.
    latest: HashMap<Total, Value>,
}

impl<'k> ParallelLoop<'k> {
    pub fn new(kernel: &'k Kernel, counted: CountedLoop<'k>) -> Option<Self> {
        let all: Vec<Statement> = counted.statements().cloned().collect();
        let (mut declared, mut defined) = (HashSet::default(), HashSet::default());
        let mut is_atomic = false;
        walk(&all, &mut |statement| match *statement {
            Statement::Declare(variable, _) => _ = declared.insert(variable),
            Statement::Let(value) => {
                defined.insert(value);
                is_atomic |= kernel[value].expression.has_effect();
            }
            _ => {}
        });
        let assigned = kernel.assigned(&all).into_iter();
        let (locals, buffers): (Vec<_>, Vec<_>) = assigned
            .filter(|variable| !declared.contains(variable))
            .partition(|&variable| kernel[variable].space == Space::Local);
        let is_own = |&buffer: &Variable| owns_an_element(kernel, &all, buffer, &counted, &defined);
        if is_atomic
            || counted.leaves_early()
            || !buffers.iter().all(is_own)
            || locals.iter().any(|&it| kernel[it].ty.lanes().is_none())
        {
            return None;
        }
        let mut search = Search {
            kernel,
            operators: locals.into_iter().map(|local| (local, None)).collect(),
            partials: HashMap::default(),
            latest: HashMap::default(),
        };
        search.block(&all)?;
        let accumulators = search.operators.into_iter();
        let accumulators = accumulators.map(|(local, op)| Some((local, op?)));
        Some(Self {
            counted,
            accumulators: accumulators.collect::<Option<_>>()?,
            stores: !buffers.is_empty(),
        })
    }
}

/// Whether all accesses to `buffer` are to one element, which is another in each turn.
fn owns_an_element(
    kernel: &Kernel,
    body: &[Statement],
    buffer: Variable,
    counted: &CountedLoop<'_>,
    defined: &HashSet<Value>,
) -> bool {
    let (mut elements, mut is_in_vector) = (HashSet::default(), false);
    walk(body, &mut |statement| {
        if let Some(place) = kernel
            .accessed(statement)
            .filter(|it| it.variable == buffer)
        {
            let end = (place.indices.iter()).position(|&it| kernel.constant(it).is_none());
            elements.insert(&place.indices[..end.map_or(0, |at| at + 1)]);
            // A store to one component of a vector may rewrite the others.
            let step = end.and_then(|at| kernel.steps(place).nth(at));
            is_in_vector |= matches!(step, Some((crate::Type::Vector(..), _)));
        }
    });
    let index = elements.iter().next().and_then(|indices| indices.last());
    let stride = index.and_then(|&index| stride(kernel, index, counted.value, defined, 0));
    kernel[buffer].space == Space::Writable
        && elements.len() == 1
        && !is_in_vector
        && stride.is_some_and(|stride| stride.wrapping_mul(counted.step as i32) != 0)
}

/// What `value` gains when `counter` gains one, if that is constant.
fn stride(
    kernel: &Kernel,
    value: Value,
    counter: Value,
    defined: &HashSet<Value>,
    depth: u32,
) -> Option<i32> {
    const DEEPEST: u32 = 12;
    if value == counter || !defined.contains(&value) {
        return Some((value == counter).into());
    }
    let Expression::Apply(op, of) = &kernel[value].expression else {
        return None;
    };
    let stride = |at: usize| {
        let is_word = matches!(kernel[of[at]].ty, crate::Type::U32 | crate::Type::I32);
        (depth < DEEPEST && is_word).then(|| stride(kernel, of[at], counter, defined, depth + 1))?
    };
    match op {
        Op::Convert => stride(0),
        Op::Add => Some(stride(0)?.wrapping_add(stride(1)?)),
        Op::Subtract => Some(stride(0)?.wrapping_sub(stride(1)?)),
        Op::Multiply if (stride(0)?, stride(1)?) == (0, 0) => Some(0),
        Op::Multiply => Some(stride(0)?.wrapping_mul(kernel.integer(of[1])? as i32)),
        _ => None,
    }
}

impl Search<'_> {
    fn block(&mut self, block: &[Statement]) -> Option<()> {
        block.iter().try_for_each(|it| self.statement(it))
    }

    /// The accumulator or component at a place. It fails if the index is not constant.
    fn total_at(&self, place: &Place) -> Option<Total> {
        match place.indices[..] {
            [] => Some((place.variable, None)),
            [index] => Some((place.variable, Some(self.kernel.integer(index)?))),
            _ => None,
        }
    }

    fn total(&self, value: Value) -> Option<Total> {
        match *self.partials.get(&value)? {
            Partial::Total(total) => Some(total),
            Partial::Replaces { .. } => None,
        }
    }

    fn combines(&mut self, total: Total, op: Op) -> Option<Partial> {
        (*self.operators[&total.0].get_or_insert(op) == op).then_some(Partial::Total(total))
    }

    fn statement(&mut self, statement: &Statement) -> Option<()> {
        let kernel = self.kernel;
        let place = kernel.accessed(statement);
        let place = place.filter(|place| self.operators.contains_key(&place.variable));
        let looks = (kernel.operands(statement)).any(|it| self.partials.contains_key(&it));
        match (statement, place) {
            (&Statement::Let(value), Some(place)) => {
                let total = self.total_at(place)?;
                self.partials.insert(value, Partial::Total(total));
                self.latest.insert(total, value);
            }
            (&Statement::Store(_, value, _), Some(place)) => {
                let total = self
                    .total_at(place)
                    .filter(|&it| self.total(value) == Some(it))?;
                self.latest.retain(|other, _| other.0 != total.0);
                self.latest.insert(total, value);
            }
            (&Statement::Let(value), None) if looks => {
                let partial = self.operation(&kernel[value].expression)?;
                self.partials.insert(value, partial);
            }
            (&Statement::If(condition, [ref accept, ref reject]), _) if looks => {
                let (&Partial::Replaces { op, current, other }, [Statement::Store(to, new, _)], []) =
                    (self.partials.get(&condition)?, &accept[..], &reject[..])
                else {
                    return None;
                };
                let total = self.total(current)?;
                let is_update = *new == other && self.total_at(to) == Some(total);
                (is_update && self.latest.get(&total) == Some(&current)).then_some(())?;
                self.latest.retain(|other, _| other.0 != total.0);
                self.combines(total, op)?;
            }
            _ if looks => return None,
            _ => {
                for inner in statement.blocks() {
                    self.latest.clear();
                    self.block(inner)?;
                    self.latest.clear();
                }
            }
        }
        Some(())
    }

    /// What an operation on a value that depends on an accumulator gives, if it is allowed.
    fn operation(&mut self, expression: &Expression) -> Option<Partial> {
        let Expression::Apply(op, of) = expression else {
            return None;
        };
        let partial = |at: usize| of.get(at).and_then(|it| self.partials.get(it)).copied();
        match (*op, [0, 1, 2].map(partial)) {
            (Op::Add | Op::Subtract, [Some(Partial::Total(total)), None, None])
            | (Op::Add, [None, Some(Partial::Total(total)), None])
            | (Op::Fma, [None, None, Some(Partial::Total(total))]) => self.combines(total, Op::Add),
            (
                op @ (Op::Multiply | Op::Min | Op::Max | Op::And | Op::Or | Op::Xor),
                [Some(Partial::Total(total)), None, None]
                | [None, Some(Partial::Total(total)), None],
            ) => self.combines(total, op),
            (Op::Extract, [Some(Partial::Total((local, None))), None, None]) => {
                Some(Partial::Total((local, Some(self.kernel.integer(of[1])?))))
            }
            (Op::Select, [Some(Partial::Total(a)), Some(Partial::Total(b)), None]) if a == b => {
                Some(Partial::Total(a))
            }
            (
                Op::Select,
                [
                    Some(Partial::Total(total)),
                    None,
                    Some(Partial::Replaces { op, current, other }),
                ],
            ) if of[..2] == [current, other] => self.combines(total, op),
            (op, [left, right, None]) if left.is_some() != right.is_some() => {
                let at = usize::from(right.is_some());
                self.total(of[at])?;
                let is_less = match op {
                    Op::Less | Op::LessEqual => true,
                    Op::Greater | Op::GreaterEqual => false,
                    _ => return None,
                };
                Some(Partial::Replaces {
                    op: if is_less == (at == 0) {
                        Op::Max
                    } else {
                        Op::Min
                    },
                    current: of[at],
                    other: of[1 - at],
                })
            }
            _ => None,
        }
    }
}
