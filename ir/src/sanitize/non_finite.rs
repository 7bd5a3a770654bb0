//! Finds a NaN or an infinity that is made from finite operands and then stored, and the operation that made it.
//!
//! One that is thrown away, as in `select(0.0, 1.0 / x, x != 0.0)`, is no fault. Nor is one that was loaded, or that
//! `bitcast` made on purpose. So each number that holds a new one, as a float or as its bits, is marked with its origin.

use std::rc::Rc;

use foldhash::HashMap;

use super::{
    FaultKind,
    describe::{self, line},
    fault::{Description, Faults},
};
use crate::{
    Channel, Expression, Format, Op, Place, Scalar, Source, Space, Span, Statement, TextureClass,
    TextureType, Type, Value, Variable, eval,
    interpret::{Lane, Machine},
};

/// The least number that rounds to infinity in 16 bits.
const F16_OVERFLOW: f64 = 65_520.0;

/// An operation that gave a NaN or an infinity.
struct Origin {
    span: Span,
    /// The operation with its operands.
    text: String,
    result: f64,
}

/// The marked numbers of one value or variable, by lane and then by component or byte offset.
type Marks = HashMap<(Lane, u64), Rc<Origin>>;

/// The marks of the running workgroup.
#[derive(Default)]
pub(super) struct NonFinite {
    values: HashMap<Value, Marks>,
    locals: HashMap<Variable, Marks>,
}

/// Whether an operation computes floats, as opposed to moving them or reading them from bits.
fn computes_floats(op: Op, result: &Type) -> bool {
    use Op::*;
    result.scalar().is_some_and(Scalar::is_float)
        && !matches!(
            op,
            Construct | Extract | Copy | Select | Bitcast | Unpack2x16Float
        )
}

/// One component of a value, if it is a float that is not finite.
#[inline]
fn non_finite(machine: &Machine<'_>, value: Value, lane: Lane, at: usize) -> Option<f64> {
    let scalar = machine.kernel[value]
        .ty
        .scalar()
        .filter(|it| it.is_float())?;
    Some(scalar.float(*machine.registers.get(value, lane).get(at)?)).filter(|it| !it.is_finite())
}

fn is_finite(machine: &Machine<'_>, value: Value, lane: Lane) -> bool {
    (0..machine.registers.get(value, lane).len())
        .all(|at| non_finite(machine, value, lane, at).is_none())
}

/// The byte offset of each number in a type.
fn offsets(ty: &Type) -> Vec<u64> {
    let mut all = Vec::new();
    ty.for_each_scalar(0, &mut |_, offset| all.push(offset));
    all
}

/// The format of a storage texture.
pub(super) fn storage_format(ty: &Type) -> Option<Format> {
    match *ty {
        Type::Texture(TextureType {
            class: TextureClass::Storage(format, _),
            ..
        }) => Some(format),
        _ => None,
    }
}

impl NonFinite {
    pub fn start_workgroup(&mut self) {
        self.values.clear();
        self.locals.clear();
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
            Statement::Let(value) => match &kernel[value].expression {
                Expression::Atomic(_, place, operands) => {
                    if let Some(&stored) = operands.last() {
                        self.store(machine, (place, stored, kernel[value].span), active, faults);
                    }
                }
                _ => self.compute(machine, value, active),
            },
            Statement::Declare(local, value) => self.assign(machine, &local.into(), value, active),
            Statement::Store(ref place, value, _)
                if kernel[place.variable].space == Space::Local =>
            {
                self.assign(machine, place, value, active);
            }
            Statement::Store(ref place, value, span) => {
                self.store(machine, (place, value, span), active, faults);
                check_texels(machine, (place, value, span), active, faults);
            }
            _ => {}
        }
    }

    fn mark(&self, value: Value, lane: Lane, at: usize) -> Option<Rc<Origin>> {
        self.values.get(&value)?.get(&(lane, at as u64)).cloned()
    }

    fn any_mark(&self, machine: &Machine<'_>, value: Value, lane: Lane) -> Option<Rc<Origin>> {
        (0..machine.registers.get(value, lane).len()).find_map(|at| self.mark(value, lane, at))
    }

    fn compute(&mut self, machine: &mut Machine<'_>, value: Value, active: &[Lane]) {
        let def = &machine.kernel[value];
        let may_make = match def.expression {
            Expression::Apply(Op::Pow, ref operands) => {
                undefine_negative_powers(machine, value, operands, active);
                true
            }
            Expression::Apply(op, _) => computes_floats(op, &def.ty),
            Expression::Subgroup(..) => true,
            _ => false,
        };
        let may_make = matches!(def.expression, Expression::Apply(Op::Pack2x16Float, _))
            || may_make && !active.iter().all(|&lane| is_finite(machine, value, lane));
        let may_inherit = || {
            let local = def.expression.place().map(|place| &place.variable);
            local.is_some_and(|it| self.locals.contains_key(it))
                || (def.expression.operands().chain([value]))
                    .any(|it| self.values.contains_key(&it))
        };
        if !may_make && (self.values.is_empty() && self.locals.is_empty() || !may_inherit()) {
            return;
        }
        let mut marks = self.values.remove(&value).unwrap_or_default();
        for (index, &lane) in active.iter().enumerate() {
            for (origin, at) in self
                .origins(machine, value, active, index)
                .into_iter()
                .zip(0..)
            {
                set(&mut marks, (lane, at), origin);
            }
        }
        if !marks.is_empty() {
            self.values.insert(value, marks);
        }
    }

    /// The origin of each component of a value that has just been computed, in the `index`th active lane.
    fn origins(
        &self,
        machine: &Machine<'_>,
        value: Value,
        active: &[Lane],
        index: usize,
    ) -> Vec<Option<Rc<Origin>>> {
        let (def, lane) = (&machine.kernel[value], active[index]);
        let each = |origin: &dyn Fn(usize) -> Option<Rc<Origin>>| {
            Vec::from_iter((0..def.ty.components() as usize).map(origin))
        };
        let made = |text: String, result| {
            Rc::new(Origin {
                span: def.span,
                text,
                result,
            })
        };
        match def.expression {
            Expression::Load(ref place) => {
                let (start, offsets) = (start(machine, place, index), offsets(&def.ty));
                each(&|at| {
                    self.locals
                        .get(&place.variable)?
                        .get(&(lane, start? + offsets[at]))
                        .cloned()
                })
            }
            Expression::Subgroup(op, ref of) => each(&|at| {
                let result = non_finite(machine, value, lane, at)?;
                let subgroup = |lane| lane / machine.options.subgroup_size as usize;
                let peers = || active.iter().filter(|&&it| subgroup(it) == subgroup(lane));
                peers()
                    .find_map(|&it| self.mark(of[0], it, at))
                    .or_else(|| {
                        let are_finite =
                            peers().all(|&it| non_finite(machine, of[0], it, at).is_none());
                        are_finite.then(|| made(format!("{}(…)", op.name()), result))
                    })
            }),
            Expression::Apply(Op::Construct | Op::Copy, ref of) => {
                let count = |part| machine.registers.get(part, lane).len();
                let all = of
                    .iter()
                    .flat_map(|&part| (0..count(part)).map(move |at| (part, at)));
                all.map(|(part, at)| self.mark(part, lane, at)).collect()
            }
            Expression::Apply(Op::Extract, ref of) => {
                let whole = &machine.kernel[of[0]].ty;
                let part = u32::try_from(machine.registers.scalar(of[1], lane)).ok();
                let first = part
                    .filter(|&it| Some(it) < whole.part_count())
                    .map(|it| whole.first_component(it));
                each(&|at| self.mark(of[0], lane, first? as usize + at))
            }
            Expression::Apply(Op::Select, ref of) => each(&|at| {
                let condition = machine.registers.get(of[2], lane);
                self.mark(
                    of[condition[at.min(condition.len() - 1)] as usize],
                    lane,
                    at,
                )
            }),
            Expression::Apply(Op::Bitcast, ref of)
                if machine.kernel[of[0]].ty.components() == def.ty.components() =>
            {
                each(&|at| self.mark(of[0], lane, at))
            }
            Expression::Apply(op @ (Op::Bitcast | Op::Pack2x16Float), ref of) => each(&|_| {
                self.any_mark(machine, of[0], lane).or_else(|| {
                    let numbers = machine
                        .registers
                        .get(of[0], lane)
                        .iter()
                        .filter(|_| op != Op::Bitcast);
                    let large = numbers
                        .map(|&bits| Scalar::F32.float(bits))
                        .find(|&it| overflows_f16(it))?;
                    Some(made(
                        operation(machine, value, op, of, lane, None),
                        large * f64::INFINITY,
                    ))
                })
            }),
            Expression::Apply(Op::Unpack2x16Float, ref of) => {
                each(&|at| non_finite(machine, value, lane, at).and(self.mark(of[0], lane, 0)))
            }
            Expression::Apply(op, ref of) => {
                each(&|at| self.computed(machine, value, (op, of), lane, at))
            }
            _ => each(&|_| None),
        }
    }

    /// The origin of one component of an arithmetic result: an operand's, or else the operation itself.
    fn computed(
        &self,
        machine: &Machine<'_>,
        value: Value,
        (op, of): (Op, &[Value]),
        lane: Lane,
        at: usize,
    ) -> Option<Rc<Origin>> {
        let result = non_finite(machine, value, lane, at)?;
        let component = eval::is_componentwise(op).then_some(at);
        let mut inputs = of.iter().flat_map(|&operand| {
            let all = 0..machine.registers.get(operand, lane).len();
            component
                .map_or(all, |at| at..at + 1)
                .map(move |at| (operand, at))
        });
        let inherited = inputs
            .clone()
            .find_map(|(operand, at)| self.mark(operand, lane, at));
        inherited.or_else(|| {
            let are_finite =
                inputs.all(|(operand, at)| non_finite(machine, operand, lane, at).is_none());
            let (span, text) = (
                machine.kernel[value].span,
                are_finite.then(|| operation(machine, value, op, of, lane, component))?,
            );
            Some(Rc::new(Origin { span, text, result }))
        })
    }

    fn assign(&mut self, machine: &Machine<'_>, place: &Place, value: Value, active: &[Lane]) {
        if !self.values.contains_key(&value) && !self.locals.contains_key(&place.variable) {
            return;
        }
        let mut marks = self.locals.remove(&place.variable).unwrap_or_default();
        let offsets = offsets(&machine.kernel[value].ty);
        for (index, &lane) in active.iter().enumerate() {
            if let Some(start) = start(machine, place, index) {
                for (at, offset) in offsets.iter().enumerate() {
                    set(
                        &mut marks,
                        (lane, start + offset),
                        self.mark(value, lane, at),
                    );
                }
            }
        }
        if !marks.is_empty() {
            self.locals.insert(place.variable, marks);
        }
    }

    fn store(
        &self,
        machine: &Machine<'_>,
        (place, value, span): (&Place, Value, Span),
        active: &[Lane],
        faults: &mut Faults<'_>,
    ) {
        if !self.values.contains_key(&value) {
            return;
        }
        let kernel = machine.kernel;
        let format = storage_format(&kernel[place.variable].ty);
        let count = format.map_or(kernel[value].ty.components() as usize, |it| {
            it.channels() as usize
        });
        for &lane in active {
            if let Some((at, origin)) =
                (0..count).find_map(|at| Some((at, self.mark(value, lane, at)?)))
            {
                let stored = non_finite(machine, value, lane, at).unwrap_or(origin.result);
                faults.add(kind(stored), origin.span, machine, lane, |source| {
                    description(
                        source,
                        Some((origin.text.clone(), origin.result)),
                        span,
                        stored,
                    )
                });
            }
        }
    }
}

fn set(marks: &mut Marks, key: (Lane, u64), origin: Option<Rc<Origin>>) {
    match origin {
        Some(origin) => marks.insert(key, origin),
        None => marks.remove(&key),
    };
}

/// Where in its variable the `index`th active lane has just accessed a place, if that was in bounds.
fn start(machine: &Machine<'_>, place: &Place, index: usize) -> Option<u64> {
    match place.indices.is_empty() {
        true => Some(0),
        false => machine.offsets[index],
    }
}

fn overflows_f16(number: f64) -> bool {
    number.is_finite() && number.abs() >= F16_OVERFLOW
}

/// An operation with one lane's operands written in, either whole or for one component.
fn operation(
    machine: &Machine<'_>,
    value: Value,
    op: Op,
    operands: &[Value],
    lane: Lane,
    component: Option<usize>,
) -> String {
    let narrowed = |value: Value| {
        let (ty, bits) = (
            &machine.kernel[value].ty,
            machine.registers.get(value, lane),
        );
        match component.zip(ty.scalar()) {
            Some((at, scalar)) => (Type::Scalar(scalar), &bits[at.min(bits.len() - 1)..]),
            None => (ty.clone(), bits),
        }
    };
    let operands = operands.iter().map(|&it| narrowed(it));
    let operands = Vec::from_iter(operands.map(|(ty, bits)| describe::numbers(&ty, bits)));
    describe::operation(op, &narrowed(value).0, &operands)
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
    let format = storage_format(&machine.kernel[place.variable].ty);
    let Some(format) = format.filter(|it| it.channel() == Channel::Float && it.channel_size() == 2)
    else {
        return;
    };
    let overflows = |&&bits: &&u64| overflows_f16(Scalar::F32.float(bits));
    for &lane in active {
        let stored = &machine.registers.get(value, lane)[..format.channels() as usize];
        if let Some(&bits) = stored.iter().find(overflows) {
            faults.add(FaultKind::Infinity, span, machine, lane, |_| {
                let number = describe::number(Scalar::F32, bits);
                format!("stores {number}, which is an infinity in a texture of {format}").into()
            });
        }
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
