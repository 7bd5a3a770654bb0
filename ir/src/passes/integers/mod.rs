//! Brings indices and comparisons into one form, and folds what the ranges of the ids decide.
//!
//! Condition: every launch keeps the ids within the given ranges. Sums are regrouped, which is exact as integers wrap.
//! A float that surely holds a small whole number is followed as an integer, for the indices that are computed from it.

mod floats;
mod form;
mod scalars;

use foldhash::HashMap;

use self::form::Form;
use super::{checked, simplify};
use crate::{
    BuiltIn, Expression, Kernel, Label, Op, Operands, Place, Scalar, Statement, Type, Value,
    analysis::{CountedLoop, Interval},
    builder::Builder,
    copy::{Copier, Rewrite},
    eval,
};

/// The values that each id can have.
#[derive(Clone, Copy)]
pub(crate) struct IdRanges {
    pub global: [Interval; 3],
    workgroup: [Interval; 3],
    local: [Interval; 3],
}

fn below(counts: [impl Into<i128>; 3]) -> [Interval; 3] {
    counts.map(|count| Interval::new(0, (count.into() - 1).clamp(0, u32::MAX.into())))
}

impl IdRanges {
    /// For a kernel that looks only at the global id.
    pub fn of_grid(extent: [u32; 3]) -> Self {
        Self {
            global: below(extent),
            workgroup: [Interval::U32; 3],
            local: [Interval::U32; 3],
        }
    }

    /// For at most so many workgroups of this size.
    pub fn of_launch(size: [u32; 3], workgroups: [u32; 3]) -> Self {
        let threads = [0, 1, 2].map(|axis| u64::from(size[axis]) * u64::from(workgroups[axis]));
        Self {
            global: below(threads),
            workgroup: below(workgroups),
            local: below(size),
        }
    }
}

/// Simplifies a kernel, with its integers regrouped and folded.
#[tracing::instrument(level = "trace", skip_all)]
pub(crate) fn simplify_integers(kernel: &Kernel, ranges: &IdRanges) -> Kernel {
    // Only values that are plainly equal can cancel, so they are merged first.
    let kernel = simplify(kernel);
    let (mut b, mut copier) = kernel.start_copy();
    let mut pass = Integers {
        loops: CountedLoop::all(&kernel),
        ..Integers::default()
    };
    let ids = [
        (BuiltIn::WorkgroupId, ranges.workgroup),
        (BuiltIn::GlobalInvocationId, ranges.global),
        (BuiltIn::LocalInvocationId, ranges.local),
    ];
    for (id, ranges) in ids {
        let axes = b.id(id);
        let axes = [0, 1, 2].map(|axis| pass.bounded(&mut b, axes[axis], ranges[axis]));
        pass.ids.insert(id, axes);
    }
    let index = b.built_in(BuiltIn::LocalInvocationIndex);
    let threads = ranges
        .local
        .map(|it| it.high + 1)
        .into_iter()
        .product::<i128>();
    pass.ranges
        .insert(index, Interval::new(0, threads - 1).meet(Interval::U32));
    copier.statements(&mut b, &mut pass, &kernel.body);
    simplify(&checked("simplifying integers", b.finish()))
}

/// All values here are the new kernel's.
#[derive(Default)]
struct Integers<'k> {
    loops: HashMap<Label, CountedLoop<'k>>,
    ids: HashMap<BuiltIn, [Value; 3]>,
    /// The integers that are sums of others, modulo 2³².
    forms: HashMap<Value, Form>,
    /// The ranges of those that are not.
    ranges: HashMap<Value, Interval>,
    /// The `i32` that a component of a float equals.
    wholes: HashMap<(Value, u32), Value>,
}

fn is_word(scalar: Scalar) -> bool {
    matches!(scalar, Scalar::U32 | Scalar::I32)
}

impl Integers<'_> {
    /// One component of a vector. A scalar serves for every component.
    fn component(&mut self, b: &mut Builder, value: Value, at: u32) -> Value {
        match (&b[value].expression, &b[value].ty) {
            (_, Type::Scalar(_)) => value,
            (Expression::BuiltIn(id), _) if self.ids.contains_key(id) => self.ids[id][at as usize],
            _ => b.part(value, at),
        }
    }

    fn apply(&mut self, b: &mut Builder, op: Op, operands: &[Value], ty: &Type) -> Option<Value> {
        let ((from, count), (to, width)) = (b[operands[0]].ty.lanes()?, ty.lanes()?);
        let is_plain = |scalar| is_word(scalar) || scalar == Scalar::Bool;
        match op {
            _ if to == Scalar::F32 => return Some(self.float(b, op, operands, ty)),
            _ if !is_plain(to) => return None,
            Op::Extract => {
                let at = b
                    .integer(operands[1])
                    .filter(|at| (0..count.into()).contains(at))?;
                return Some(self.component(b, operands[0], at as u32));
            }
            Op::AllOf | Op::AnyOf => {
                let op = if op == Op::AllOf { Op::And } else { Op::Or };
                let parts = b.parts(operands[0]).into_iter();
                return parts.reduce(|all, one| b.apply(op, [all, one]));
            }
            Op::Bitcast if is_word(from) => {}
            _ if !eval::is_componentwise(op) => return None,
            _ => {}
        }
        let components = (0..width.into()).map(|at| match from {
            Scalar::F32 => self.on_wholes(b, op, operands, at, to),
            _ if is_plain(from) => {
                let operands = operands.iter().map(|&it| self.component(b, it, at));
                let operands: Operands = operands.collect();
                Some(self.scalar(b, op, &operands, to))
            }
            _ => None,
        });
        let components = components.collect::<Option<Operands>>()?;
        Some(b.construct(ty.clone(), components))
    }

    fn place(&mut self, b: &mut Builder, place: &mut Place) {
        for index in &mut place.indices {
            let parts = b[*index].ty.components() as u32;
            let parts = (0..parts).map(|at| {
                let part = self.component(b, *index, at);
                self.regrouped(b, part)
            });
            let parts: Operands = parts.collect();
            *index = b.construct(b[*index].ty.clone(), parts);
        }
    }
}

impl Rewrite for Integers<'_> {
    fn expression(&mut self, b: &mut Builder, mut expression: Expression, ty: Type) -> Value {
        match &mut expression {
            Expression::Apply(op, operands) => {
                if let Some(value) = self.apply(b, *op, operands, &ty) {
                    return value;
                }
            }
            Expression::Load(place) | Expression::Atomic(_, place, _) => self.place(b, place),
            _ => {}
        }
        b.emit(expression, ty)
    }

    fn store(&mut self, b: &mut Builder, mut place: Place, value: Value) {
        self.place(b, &mut place);
        b.store(place, value);
    }

    /// A loop with a constant count is written anew to count from 0, which gives its counter a range.
    fn statement(&mut self, b: &mut Builder, copier: &mut Copier<'_>, old: &Statement) -> bool {
        let counted = old
            .label()
            .and_then(|label| self.loops.get(&label))
            .copied();
        let (Some(counted), &Statement::Loop(_, _, span)) = (counted, old) else {
            return false;
        };
        // The ends may vary while their distance does not.
        let turns = counted.emit_turns(b, copier, self);
        let Some(turns) = b.integer(turns).map(|it| it as u32) else {
            return false;
        };
        counted.replace(b, copier, |b, copier| {
            let range = [0, turns].map(|turn| b.literal(turn));
            b.span = span;
            b.counted_loop(range, 1, |b, turn| {
                self.ranges.insert(turn, below([turns; 3])[0]);
                counted.emit_turn(b, copier, self, turn);
                b.span = span;
            });
        });
        true
    }
}
