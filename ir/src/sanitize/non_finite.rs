//! Finds a NaN or an infinity that is made from finite operands and then stored, and the operation that made it.
//!
//! One that is thrown away, as in `select(0.0, 1.0 / x, x != 0.0)`, is no fault. Nor is one that was loaded, or that
//! `bitcast` made on purpose. So each value and local variable that holds a new one is marked with its origin.

use foldhash::HashMap;
use smallvec::SmallVec;

use super::{
    FaultKind,
    describe::{self, line},
    fault::{Description, Faults},
};
use crate::{
    Channel, Expression, Kernel, Op, Place, Scalar, Source, Space, Span, Statement, Type, Value,
    Variable, eval,
    interpret::{Lane, Machine},
};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Holder {
    Value(Value),
    Local(Variable),
}

/// An operation that gave a NaN or an infinity.
#[derive(Clone)]
struct Origin {
    value: Value,
    /// The numbers of all its operands, one after another.
    operands: SmallVec<[u64; 4]>,
    /// Whether the operation works on each component by itself, so that the operands are those of one.
    is_one_component: bool,
    result: f64,
}

/// An entry counts only while its holder has a number that is not finite.
#[derive(Default)]
pub(super) struct NonFinite(HashMap<(Holder, Lane), Origin>);

/// The first number in a value that is not finite.
#[inline]
fn first_non_finite(ty: &Type, bits: &[u64]) -> Option<f64> {
    let test = |scalar: Scalar, bits| Some(scalar.float(bits)).filter(|it| !it.is_finite());
    if let Some(scalar) = ty.scalar() {
        return (bits.iter().filter(|_| scalar.is_float())).find_map(|&bits| test(scalar, bits));
    }
    let (mut bits, mut found) = (bits.iter(), None);
    ty.for_each_scalar(0, &mut |scalar, _| {
        let own = bits.next().filter(|_| scalar.is_float());
        found = found.or(own.and_then(|&bits| test(scalar, bits)));
    });
    found
}

#[inline]
fn in_value(machine: &Machine<'_>, value: Value, lane: Lane) -> Option<f64> {
    first_non_finite(
        &machine.kernel[value].ty,
        machine.registers.get(value, lane),
    )
}

/// Whether an operation computes floats, as opposed to moving them or reading them from bits.
pub(super) fn computes_floats(op: Op, result: &Type) -> bool {
    use Op::*;
    result.scalar().is_some_and(Scalar::is_float)
        && !matches!(
            op,
            Construct | Extract | Copy | Select | Bitcast | Unpack2x16Float
        )
}

impl NonFinite {
    pub fn start_workgroup(&mut self) {
        self.0.clear();
    }

    pub fn check(
        &mut self,
        machine: &mut Machine<'_>,
        statement: &Statement,
        active: &[Lane],
        faults: &mut Faults<'_>,
    ) {
        let kernel = machine.kernel;
        match *statement {
            Statement::Let(value) => self.compute(machine, value, active),
            Statement::Declare(local, value) => self.assign(machine, local, value, active),
            Statement::Store(ref place, value, _)
                if kernel[place.variable].space == Space::Local =>
            {
                self.assign(machine, place.variable, value, active);
            }
            Statement::Store(ref place, value, span) => {
                self.store(machine, value, span, active, faults);
                check_texels(machine, (place, value, span), active, faults);
            }
            _ => {}
        }
    }

    fn origin(&self, machine: &Machine<'_>, value: Value, lane: Lane) -> Option<&Origin> {
        let origin = self.0.get(&(Holder::Value(value), lane))?;
        in_value(machine, value, lane).and(Some(origin))
    }

    fn set(&mut self, holder: Holder, lane: Lane, origin: Option<Origin>) {
        match origin {
            Some(origin) => self.0.insert((holder, lane), origin),
            None => self.0.remove(&(holder, lane)),
        };
    }

    fn compute(&mut self, machine: &mut Machine<'_>, value: Value, active: &[Lane]) {
        let def = &machine.kernel[value];
        let computed = match &def.expression {
            Expression::Apply(op, operands) if computes_floats(*op, &def.ty) => {
                Some((*op, operands))
            }
            _ if self.0.is_empty() => return,
            _ => None,
        };
        if let Some((Op::Pow, operands)) = computed {
            undefine_negative_powers(machine, value, operands, active);
        }
        for &lane in active {
            if in_value(machine, value, lane).is_none() {
                continue;
            }
            let inherited = match &def.expression {
                Expression::Load(place) => self.0.get(&(Holder::Local(place.variable), lane)),
                Expression::Subgroup(_, operands) => {
                    (active.iter()).find_map(|&other| self.origin(machine, operands[0], other))
                }
                Expression::Apply(Op::Select, of) if machine.kernel[of[2]].ty == Type::BOOL => {
                    let chosen = machine.registers.scalar(of[2], lane);
                    self.origin(machine, of[chosen as usize], lane)
                }
                Expression::Apply(_, operands) => {
                    (operands.iter()).find_map(|&operand| self.origin(machine, operand, lane))
                }
                _ => None,
            };
            let made = || computed.and_then(|(op, of)| made_here(machine, value, op, of, lane));
            self.set(Holder::Value(value), lane, inherited.cloned().or_else(made));
        }
    }

    fn assign(&mut self, machine: &Machine<'_>, local: Variable, value: Value, active: &[Lane]) {
        if self.0.is_empty() {
            return;
        }
        for &lane in active {
            if in_value(machine, value, lane).is_some() {
                let origin = self.origin(machine, value, lane).cloned();
                self.set(Holder::Local(local), lane, origin);
            }
        }
    }

    fn store(
        &self,
        machine: &Machine<'_>,
        value: Value,
        store: Span,
        active: &[Lane],
        faults: &mut Faults<'_>,
    ) {
        if self.0.is_empty() {
            return;
        }
        for &lane in active {
            if let Some(origin) = self.origin(machine, value, lane)
                && let Some(stored) = in_value(machine, value, lane)
            {
                let span = machine.kernel[origin.value].span;
                faults.add(kind(stored), span, machine, lane, |source| {
                    let made = (origin.describe(machine.kernel), origin.result);
                    description(source, Some(made), store, stored)
                });
            }
        }
    }
}

/// The origin of a value that is not finite, if it is so where the operands are finite.
fn made_here(
    machine: &Machine<'_>,
    value: Value,
    op: Op,
    operands: &[Value],
    lane: Lane,
) -> Option<Origin> {
    let (kernel, registers) = (machine.kernel, &machine.registers);
    if !eval::is_componentwise(op) {
        let are_finite = (operands.iter()).all(|&it| in_value(machine, it, lane).is_none());
        let all = operands.iter().flat_map(|&it| registers.get(it, lane));
        return Some(Origin {
            value,
            operands: all.copied().collect(),
            is_one_component: false,
            result: in_value(machine, value, lane).filter(|_| are_finite)?,
        });
    }
    (0..registers.get(value, lane).len()).find_map(|at| {
        let bits = |of| registers.get(of, lane)[at];
        let test = |of: Value| first_non_finite(&kernel[of].ty, &[bits(of)]);
        Some(Origin {
            value,
            operands: operands.iter().map(|&it| bits(it)).collect(),
            is_one_component: true,
            result: test(value).filter(|_| operands.iter().all(|&it| test(it).is_none()))?,
        })
    })
}

/// Devices compute `pow(x, y)` as `exp2(y * log2(x))`, unless they can see that `y` is a whole number.
fn undefine_negative_powers(
    machine: &mut Machine<'_>,
    value: Value,
    of: &[Value],
    active: &[Lane],
) {
    let kernel = machine.kernel;
    let scalar = kernel[value].ty.scalar().expect("floats");
    let is_whole = |bits| scalar.float(bits).fract() == 0.0;
    if kernel
        .constant(of[1])
        .is_some_and(|it| it.components().all(is_whole))
    {
        return;
    }
    for &lane in active {
        for at in 0..kernel[value].ty.components() as usize {
            if scalar.float(machine.registers.get(of[0], lane)[at]) < 0.0 {
                machine.registers.get_mut(value, lane)[at] = scalar.round(f64::NAN);
            }
        }
    }
}

/// A finite number may be too large for a texture of 16-bit floats.
fn check_texels(
    machine: &Machine<'_>,
    (place, value, span): (&Place, Value, Span),
    active: &[Lane],
    faults: &mut Faults<'_>,
) {
    if !matches!(machine.kernel[place.variable].ty, Type::Texture(_)) {
        return;
    }
    let format = machine.memory.shape(place.variable).format;
    if format.channel() != Channel::Float || format.channel_size() != 2 {
        return;
    }
    let overflows = |&&bits: &&u64| {
        let number = Scalar::F32.float(bits);
        number.is_finite() && number.abs() >= 65_520.0
    };
    for &lane in active {
        let stored = &machine.registers.get(value, lane)[..format.texel_size() as usize / 2];
        if let Some(&bits) = stored.iter().find(overflows) {
            faults.add(FaultKind::Infinity, span, machine, lane, |_| {
                let number = describe::number(Scalar::F32, bits);
                format!("stores {number}, which is an infinity in a texture of {format}").into()
            });
        }
    }
}

impl Origin {
    fn describe(&self, kernel: &Kernel) -> String {
        let Expression::Apply(op, operands) = &kernel[self.value].expression else {
            unreachable!("only an operation is an origin");
        };
        let ty = |value: Value| match (self.is_one_component, kernel[value].ty.scalar()) {
            (true, Some(scalar)) => Type::Scalar(scalar),
            _ => kernel[value].ty.clone(),
        };
        let mut rest = &self.operands[..];
        let operands = operands.iter().map(|&operand| {
            let own;
            (own, rest) = rest.split_at(ty(operand).components() as usize);
            describe::numbers(&ty(operand), own)
        });
        describe::operation(*op, &ty(self.value), &Vec::from_iter(operands))
    }
}

pub(super) fn kind(stored: f64) -> FaultKind {
    match stored.is_nan() {
        true => FaultKind::NaN,
        false => FaultKind::Infinity,
    }
}

/// `made` is the operation with its operands, and its result, where those are known.
pub(super) fn description(
    source: &Source,
    made: Option<(String, f64)>,
    store: Span,
    stored: f64,
) -> Description {
    let Some((operation, result)) = made else {
        return format!("stores {stored}, though every number that it has loaded is finite").into();
    };
    let at = line(source, store);
    Description {
        predicate: format!("computes {operation} = {result}, and stores {stored} at {at}"),
        related: Some((store, format!("{stored} is stored here"))),
    }
}
