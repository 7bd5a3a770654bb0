//! Makes a kernel find its own stray indices and new NaNs on a device.
//!
//! Each thread keeps what it has seen in local variables, and writes to memory only at its end, and only if something was
//! wrong. So an index costs one `max`, and loops stay free of side effects that would keep a driver from unrolling them.
//!
//! A NaN or an infinity counts as new if a thread stores it and has been given only finite numbers, by loads and by
//! constants. A NaN also counts if a division or function of that thread gave one from finite operands. It is blamed on
//! the first such operation, or else on the store.

use foldhash::fast::RandomState;
use indexmap::IndexMap;

use super::{
    Fault, FaultKind,
    describe::{self, Thread},
    non_finite,
};
use crate::{
    AtomicOp, BuiltIn, Expression, Kernel, Length, Op, Place, Query, Scalar, Source, Space, Span,
    Statement, Type, Value, Variable, VariableDef,
    builder::Builder,
    copy::{Copier, Rewrite},
    passes::checked,
    stray::{Axis, Stray},
    walk,
};

/// The words in a record. The first counts the threads that showed the fault, and the second is the caller's to use.
/// Then come the id of one such thread, and what it saw.
pub const RECORD_WORDS: usize = 16;

/// The bits of an `f32`'s exponent.
const EXPONENT: u32 = 0x7F80_0000;

/// The most numbers in a loaded or stored value that are looked at.
const MOST_NUMBERS: u64 = 64;

/// What one record of an instrumented kernel's report is for.
#[derive(Clone, Debug)]
pub struct RecordKind(Kind);

#[derive(Clone, Debug)]
enum Kind {
    Index(IndexSite),
    /// The stores and the operations that the record's numbers refer to, from 1.
    NonFinite(Vec<Span>, Vec<Operation>),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct IndexSite {
    span: Span,
    name: String,
    writes: bool,
    axis: Axis,
    scalar: Scalar,
}

#[derive(Clone, Debug)]
struct Operation {
    span: Span,
    op: Op,
    result: Scalar,
    /// How many operands are recorded.
    operands: usize,
}

/// What an index must be less than.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Limit {
    Fixed(u32),
    ArrayLength(Variable),
    /// A size of this texture. It may differ from one access to the next, so it is kept beside the index.
    Texture(Variable),
}

/// The kernel with one more binding, an array of records that must start as zeros, and what each record is for.
#[tracing::instrument(level = "trace", skip_all)]
pub fn instrument(kernel: &Kernel) -> (Kernel, Vec<RecordKind>) {
    let (mut b, mut copier) = kernel.start_copy();
    let words = Type::array(Type::Atomic(Scalar::U32), Length::Runtime);
    let report = b.binding(VariableDef::new("findings", Space::Writable, words));
    let mut pass = Instrumenter {
        is_suspect: suspects(kernel),
        current: None,
        indices: IndexMap::default(),
        has_loaded_non_finite: local(&mut b, Type::BOOL),
        stored: [(); 2].map(|()| local(&mut b, Type::U32)),
        made: [(); 5].map(|()| local(&mut b, Type::U32)),
        stores: Vec::new(),
        operations: Vec::new(),
    };
    let body = b.nested(|b| copier.inline(b, &mut pass));
    b.span = Span::default();
    let own = pass
        .indices
        .values()
        .flatten()
        .chain(&pass.stored)
        .chain(&pass.made);
    for &variable in own {
        let zero = b.zero(&b[variable].ty.clone());
        b.push(Statement::Declare(variable, zero));
    }
    let is_given = b.literal(has_non_finite_constant(kernel));
    b.push(Statement::Declare(pass.has_loaded_non_finite, is_given));
    b.append(body);
    let mut kinds = Vec::new();
    for ((site, limit), [index, size]) in pass.indices {
        let index = b.load(index);
        let length = match limit {
            Limit::Fixed(length) => b.literal(length),
            Limit::ArrayLength(array) => {
                b.emit(Expression::Size(array, Query::ArrayLength), Type::U32)
            }
            Limit::Texture(_) => {
                let (size, one) = (b.load(size), b.literal(1_u32));
                b.apply(Op::Max, [size, one])
            }
        };
        let strays = b.apply(Op::GreaterEqual, [index, length]);
        b.when(strays, |b| {
            write_record(b, report, kinds.len(), &[index, length])
        });
        kinds.push(RecordKind(Kind::Index(site)));
    }
    if !pass.stores.is_empty() {
        let seen = Vec::from_iter(pass.stored.iter().chain(&pass.made).map(|&it| b.load(it)));
        let has_stored = b.apply_number(Op::NotEqual, seen[0], 0);
        b.when(has_stored, |b| write_record(b, report, kinds.len(), &seen));
        kinds.push(RecordKind(Kind::NonFinite(pass.stores, pass.operations)));
    }
    (checked("instrumenting", b.finish()), kinds)
}

fn has_non_finite_constant(kernel: &Kernel) -> bool {
    kernel.values.iter().any(|def| {
        let Expression::Constant(constant) = &def.expression else {
            return false;
        };
        let (mut numbers, mut found) = (constant.components(), false);
        def.ty.for_each_scalar(0, &mut |scalar, _| {
            let own = numbers.next().filter(|_| scalar.is_float());
            found |= own.is_some_and(|bits| !scalar.float(bits).is_finite());
        });
        found
    })
}

/// A local variable that is declared later, at the kernel's start.
fn local(b: &mut Builder, ty: Type) -> Variable {
    b.variable(VariableDef::new("seen", Space::Local, ty))
}

fn write_record(b: &mut Builder, report: Variable, record: usize, seen: &[Value]) {
    let word = |b: &mut Builder, at: usize| {
        Place::from(report).at(b.literal((record * RECORD_WORDS + at) as u32))
    };
    let (count, one) = (word(b, 0), b.literal(1_u32));
    let add = Expression::Atomic(AtomicOp::Update(Op::Add), count, [one][..].into());
    let before = b.emit(add, Type::U32);
    let is_first = b.apply_number(Op::Equal, before, 0);
    b.when(is_first, |b| {
        let id = b.id(BuiltIn::GlobalInvocationId);
        for (at, &value) in (2..).zip(id.iter().chain(seen)) {
            let place = word(b, at);
            b.store(place, value);
        }
    });
}

/// By value, whether it is an operation with a limited domain whose result reaches a store with nothing to guard it.
fn suspects(kernel: &Kernel) -> Vec<bool> {
    use Op::*;
    let (mut pending, mut assigned) = (Vec::new(), vec![Vec::new(); kernel.variables.len()]);
    walk(&kernel.body, &mut |statement| match *statement {
        Statement::Declare(variable, value)
        | Statement::Store(Place { variable, .. }, value, _) => match kernel[variable].space {
            Space::Local => assigned[variable.index()].push(value),
            _ => pending.push(value),
        },
        _ => {}
    });
    let mut is_stored = vec![false; kernel.values.len()];
    while let Some(value) = pending.pop() {
        match &kernel[value].expression {
            _ if std::mem::replace(&mut is_stored[value.index()], true) => {}
            Expression::Apply(Select | Min | Max | Clamp | Saturate | Step | Sign, _) => {}
            Expression::Apply(op, operands) if !op.is_comparison() => pending.extend(operands),
            Expression::Load(place) => pending.append(&mut assigned[place.variable.index()]),
            _ => {}
        }
    }
    let suspects = kernel.values.iter().zip(is_stored).map(|(def, is_stored)| {
        let scalar = def
            .ty
            .lanes()
            .map(|it| it.0)
            .filter(|it| it.is_float() && is_stored);
        scalar.is_some_and(|scalar| match def.expression {
            Expression::Apply(Convert, _) => scalar == Scalar::F16,
            Expression::Apply(op, _) => matches!(
                op,
                Divide
                    | Remainder
                    | Sqrt
                    | InverseSqrt
                    | Log
                    | Log2
                    | Pow
                    | Exp
                    | Exp2
                    | Asin
                    | Acos
                    | Acosh
                    | Atanh
                    | Sinh
                    | Cosh
                    | Tanh
                    | Smoothstep
                    | Normalize
                    | QuantizeToF16
            ),
            _ => false,
        })
    });
    suspects.collect()
}

struct Instrumenter {
    is_suspect: Vec<bool>,
    /// The value of the old kernel that is being copied.
    current: Option<Value>,
    /// For each index, the variables that hold its greatest value and a texture's size.
    indices: IndexMap<(IndexSite, Limit), [Variable; 2], RandomState>,
    has_loaded_non_finite: Variable,
    /// The number of the first store of a new NaN or infinity, and what it stored.
    stored: [Variable; 2],
    /// The number of the first operation that made one, its result and its operands.
    made: [Variable; 5],
    stores: Vec<Span>,
    operations: Vec<Operation>,
}

impl Rewrite for Instrumenter {
    fn statement(&mut self, _: &mut Builder, _: &mut Copier<'_>, statement: &Statement) -> bool {
        if let Statement::Let(value) = *statement {
            self.current = Some(value);
        }
        false
    }

    fn expression(&mut self, b: &mut Builder, expression: Expression, ty: Type) -> Value {
        let (mut is_loaded, mut suspect) = (true, None);
        if let Some(place) = expression.place() {
            self.check_place(b, place, matches!(expression, Expression::Atomic(..)));
            is_loaded = b[place.variable].space != Space::Local;
        } else if let Expression::Apply(op, operands) = &expression {
            if *op == Op::Extract {
                let (name, length) = (
                    Stray::name_of_value(b, operands[0]),
                    b[operands[0]].ty.part_count(),
                );
                let site = site(b, &name, false, Axis::Index, operands[1]);
                self.check_index(
                    b,
                    site,
                    operands[1],
                    Limit::Fixed(length.expect("a composite")),
                );
            }
            is_loaded = matches!(op, Op::Bitcast | Op::Unpack2x16Float);
            let is_suspect = self.current.is_some_and(|it| self.is_suspect[it.index()]);
            suspect = is_suspect.then(|| (*op, operands.clone()));
        }
        is_loaded &= !expression.is_ambient();
        let value = b.emit(expression, ty);
        if is_loaded {
            self.note_load(b, value);
        }
        if let Some((op, operands)) = suspect {
            self.check_operation(b, op, &operands, value);
        }
        value
    }

    fn store(&mut self, b: &mut Builder, place: Place, value: Value) {
        self.check_place(b, &place, true);
        if b[place.variable].space != Space::Local {
            self.check_store(b, place.variable, value);
        }
        b.store(place, value);
    }
}

fn site(b: &Builder, name: &str, writes: bool, axis: Axis, index: Value) -> IndexSite {
    IndexSite {
        span: b.span,
        name: name.to_owned(),
        writes,
        axis,
        scalar: b[index].ty.scalar().expect("an integer"),
    }
}

/// The floats in a value, one by one. It is `None` if there are too many.
fn floats(b: &mut Builder, value: Value) -> Option<Vec<Value>> {
    let (contents, mut all) = (b[value].ty.contents(), Vec::new());
    if [Scalar::F16, Scalar::F32, Scalar::F64]
        .into_iter()
        .any(|it| contents.has(it))
    {
        (contents.components <= MOST_NUMBERS).then_some(())?;
        for part in b.parts(value) {
            match b[part].ty {
                Type::Scalar(scalar) => all.extend(scalar.is_float().then_some(part)),
                _ => all.extend(floats(b, part)?),
            }
        }
    }
    Some(all)
}

/// A float's bits as an `f32`.
fn bits(b: &mut Builder, float: Value) -> Value {
    let single = b.convert(float, Scalar::F32);
    b.bitcast(single, Type::U32)
}

/// Looks at the bits where it can, as a driver may fold a comparison on the assumption that floats are finite.
fn is_non_finite(b: &mut Builder, float: Value) -> Value {
    if b[float].ty == Type::Scalar(Scalar::F64) {
        let magnitude = b.apply(Op::Abs, [float]);
        let is_finite = b.apply_number(Op::LessEqual, magnitude, f64::MAX);
        return b.apply(Op::Not, [is_finite]);
    }
    let bits = bits(b, float);
    let exponent = b.apply_number(Op::And, bits, EXPONENT);
    b.apply_number(Op::Equal, exponent, EXPONENT)
}

/// Whether any of some floats is not finite, or `so_far` holds.
fn any_non_finite(b: &mut Builder, so_far: Value, floats: &[Value]) -> Value {
    floats.iter().fold(so_far, |so_far, &float| {
        let own = is_non_finite(b, float);
        b.apply(Op::Or, [so_far, own])
    })
}

/// Whether the bits of an `f32` are those of a NaN.
fn is_nan(b: &mut Builder, bits: Value) -> Value {
    let magnitude = b.apply_number(Op::And, bits, i32::MAX as u32);
    b.apply_number(Op::Greater, magnitude, EXPONENT)
}

fn is_unset(b: &mut Builder, variable: Variable) -> Value {
    let number = b.load(variable);
    b.apply_number(Op::Equal, number, 0)
}

/// Sets `variables` to `number` and the bits of `floats`, if `condition` holds.
fn keep(
    b: &mut Builder,
    condition: Value,
    variables: &[Variable],
    number: usize,
    floats: &[Value],
) {
    b.when(condition, |b| {
        let number = b.literal(number as u32);
        b.store(variables[0], number);
        for (&variable, &float) in variables[1..].iter().zip(floats) {
            let bits = bits(b, float);
            b.store(variable, bits);
        }
    });
}

impl Instrumenter {
    fn check_place(&mut self, b: &mut Builder, place: &Place, writes: bool) {
        let (variable, name) = (place.variable, format!("`{}`", b[place.variable].name));
        let Type::Texture(texture) = b[variable].ty else {
            for (whole, index) in Vec::from_iter(b.steps(place)) {
                let limit = whole
                    .part_count()
                    .map_or(Limit::ArrayLength(variable), Limit::Fixed);
                self.check_index(b, site(b, &name, writes, Axis::Index, index), index, limit);
            }
            return;
        };
        let mut level = None;
        for (axis, indices, component) in Axis::of_texel(texture, place) {
            let index = b.parts(indices)[component];
            let query = match axis {
                Axis::Level if b.integer(index) == Some(0) => continue,
                Axis::Level => {
                    level = Some(index);
                    Query::Levels
                }
                Axis::Layer => Query::Layers,
                _ => Query::Dimensions(level),
            };
            let sizes = b.emit(
                Expression::Size(variable, query),
                b[indices].ty.with_scalar(Scalar::U32),
            );
            let size = b.parts(sizes)[component];
            let key = (
                site(b, &name, writes, axis, index),
                Limit::Texture(variable),
            );
            let (variables, index) = (self.variables(b, key), b.convert(index, Scalar::U32));
            let strays = b.apply(Op::GreaterEqual, [index, size]);
            for (variable, new) in variables.into_iter().zip([index, size]) {
                let old = b.load(variable);
                let kept = b.apply(Op::Select, [old, new, strays]);
                b.store(variable, kept);
            }
        }
    }

    fn variables(&mut self, b: &mut Builder, key: (IndexSite, Limit)) -> [Variable; 2] {
        let entry = self.indices.entry(key);
        *entry.or_insert_with(|| [(); 2].map(|()| local(b, Type::U32)))
    }

    fn check_index(&mut self, b: &mut Builder, site: IndexSite, index: Value, limit: Limit) {
        // No bound array is empty.
        let least = if let Limit::Fixed(length) = limit {
            length
        } else {
            1
        };
        if b.integer(index)
            .is_some_and(|known| (0..least.into()).contains(&known))
        {
            return;
        }
        let [greatest, _] = self.variables(b, (site, limit));
        // A negative index becomes a large one.
        let (old, index) = (b.load(greatest), b.convert(index, Scalar::U32));
        let new = b.apply(Op::Max, [old, index]);
        b.store(greatest, new);
    }

    fn note_load(&mut self, b: &mut Builder, value: Value) {
        let seen = match floats(b, value) {
            Some(floats) if floats.is_empty() => return,
            Some(floats) => {
                let so_far = b.load(self.has_loaded_non_finite);
                any_non_finite(b, so_far, &floats)
            }
            None => b.literal(true),
        };
        b.store(self.has_loaded_non_finite, seen);
    }

    fn check_operation(&mut self, b: &mut Builder, op: Op, operands: &[Value], value: Value) {
        let are_floats = |b: &Builder| {
            (operands.iter()).all(|&it| b[it].ty.scalar().is_some_and(Scalar::is_float))
        };
        let recorded = if op != Op::Normalize && are_floats(b) {
            operands
        } else {
            &[]
        };
        self.operations.push(Operation {
            span: b.span,
            op,
            result: b[value].ty.scalar().expect("floats"),
            operands: recorded.len(),
        });
        for (at, result) in b.parts(value).into_iter().enumerate() {
            let strays = is_non_finite(b, result);
            b.when(strays, |b| {
                let own = recorded.iter().map(|&operand| b.parts(operand)[at]);
                let seen = Vec::from_iter([result].into_iter().chain(own));
                let no = b.literal(false);
                let is_inherited = any_non_finite(b, no, &seen[1..]);
                let is_new = b.apply(Op::Not, [is_inherited]);
                // An infinity is often made on purpose and replaced, so a later NaN takes the blame from it.
                let (old, new) = (b.load(self.made[1]), bits(b, result));
                let (old, new) = (is_nan(b, old), is_nan(b, new));
                let is_worse = b.apply(Op::Select, [new, no, old]);
                let is_first = is_unset(b, self.made[0]);
                let is_wanted = b.apply(Op::Or, [is_first, is_worse]);
                let is_early = is_unset(b, self.stored[0]);
                let condition = b.all([is_new, is_wanted, is_early]);
                keep(b, condition, &self.made, self.operations.len(), &seen);
            });
        }
    }

    fn check_store(&mut self, b: &mut Builder, variable: Variable, value: Value) {
        let Some(mut floats) = floats(b, value).filter(|it| !it.is_empty()) else {
            return;
        };
        if let Some(format) = non_finite::storage_format(&b[variable].ty) {
            floats.truncate(format.channels() as usize);
        }
        self.stores.push(b.span);
        for float in floats {
            let strays = is_non_finite(b, float);
            b.when(strays, |b| {
                let (made, stored) = (b.load(self.made[1]), bits(b, float));
                let nans = [is_nan(b, made), is_nan(b, stored)];
                let (is_made, yes) = (b.all(nans), b.literal(true));
                let is_given = b.load(self.has_loaded_non_finite);
                let is_new = b.apply(Op::Select, [yes, is_made, is_given]);
                let is_first = is_unset(b, self.stored[0]);
                let condition = b.all([is_new, is_first]);
                keep(b, condition, &self.stored, self.stores.len(), &[float]);
            });
        }
    }
}

impl RecordKind {
    /// The fault that a record shows, if it shows one. Its count is of threads.
    pub fn read(&self, record: &[u32; RECORD_WORDS], source: &Source) -> Option<Fault> {
        let &[count @ (1..), _, x, y, z, ref seen @ ..] = record else {
            return None;
        };
        let (thread, float) = (Some(Thread([x, y, z])), |bits: u32| {
            f64::from(f32::from_bits(bits))
        });
        let fault = match &self.0 {
            Kind::Index(site) => {
                let index = site.scalar.integer(seen[0].into());
                let stray = Stray::new(&site.name, site.writes, site.axis, index, seen[1].into())?;
                Fault::new(FaultKind::OutOfBounds, site.span, thread, stray.to_string())
            }
            Kind::NonFinite(stores, operations) => {
                let (store, stored) = (
                    *stores.get(seen[0].checked_sub(1)? as usize)?,
                    float(seen[1]),
                );
                let origin = seen[2]
                    .checked_sub(1)
                    .and_then(|at| operations.get(at as usize))
                    .filter(|_| stored.is_nan() || !float(seen[3]).is_nan());
                let made = origin.map(|origin| {
                    let operands = seen[4..][..origin.operands].iter();
                    let operands = operands.map(|&bits| describe::number(Scalar::F32, bits.into()));
                    let operands = Vec::from_iter(
                        operands.chain((origin.operands == 0).then(|| "…".to_owned())),
                    );
                    (
                        describe::operation(origin.op, &Type::Scalar(origin.result), &operands),
                        float(seen[3]),
                    )
                });
                let description = non_finite::description(source, made, store, stored);
                Fault::new(
                    non_finite::kind(stored),
                    origin.map_or(store, |it| it.span),
                    thread,
                    description,
                )
            }
        };
        Some(Fault {
            count: count.into(),
            ..fault
        })
    }
}
