//! Constants, which reach the device bit for bit.

use super::Printer;
use crate::{Constant, Scalar, Span, Type, Value};

impl Printer<'_> {
    /// What stands for a constant as an operand. An array or a struct is written once, under a name.
    pub(super) fn constant(&mut self, constant: &Constant) -> String {
        let text = self.constructor(constant);
        if constant.is_zero() || constant.ty().scalar().is_some() {
            return text;
        }
        let (name, nowhere) = (self.names.like("constant"), Span::default());
        if self.is_constant_expression(constant) {
            let text = format_args!("const {name} = {text};");
            self.definitions.line(0, nowhere, text);
        } else {
            let text = format_args!("let {name} = {text};");
            self.prologue.line(1, nowhere, text);
        }
        name
    }

    /// A private variable that holds `value`, if that is a constant array.
    ///
    /// naga copies an array to a new variable wherever it is indexed at run time. A browser keeps the constant, as it
    /// takes no private variable to be uniform.
    pub(super) fn table(&mut self, value: Value) -> Option<String> {
        self.target.filter(|target| !target.browser)?;
        if let Some(name) = self.tables.get(&value) {
            return Some(name.clone());
        }
        let constant = self.kernel.constant(value)?;
        matches!(constant.ty(), Type::Array(_)).then_some(())?;
        let (name, nowhere) = (self.names.like("table"), Span::default());
        let (ty, text) = (self.ty(constant.ty()), self.constructor(constant));
        if self.is_constant_expression(constant) {
            let text = format_args!("var<private> {name}: {ty} = {text};");
            self.definitions.line(0, nowhere, text);
        } else {
            let declaration = format_args!("var<private> {name}: {ty};");
            self.definitions.line(0, nowhere, declaration);
            let assignment = format_args!("{name} = {text};");
            self.prologue.line(1, nowhere, assignment);
        }
        self.tables.insert(value, name.clone());
        Some(name)
    }

    /// A `let` that holds a scalar or a vector, so that it is no constant expression and gets its run-time meaning.
    pub(super) fn opaque(&mut self, constant: &Constant) -> String {
        if let Some(name) = self.opaque.get(constant) {
            return name.clone();
        }
        let (text, name) = (self.constructor(constant), self.names.like("constant"));
        let text = format_args!("let {name} = {text};");
        self.prologue.line(1, Span::default(), text);
        self.opaque.insert(constant.clone(), name.clone());
        name
    }

    fn is_constant_expression(&self, constant: &Constant) -> bool {
        let (mut all, mut components) = (true, constant.components());
        if self.target.is_some() && !constant.is_zero() {
            constant.ty().for_each_scalar(0, &mut |scalar, _| {
                all &= components
                    .next()
                    .is_some_and(|bits| has_literal(scalar, bits));
            });
        }
        all
    }

    fn constructor(&mut self, constant: &Constant) -> String {
        let (ty, first) = (constant.ty(), constant.component(0));
        let parts = match *ty {
            Type::Scalar(scalar) => return self.scalar(scalar, first),
            _ if constant.is_zero() && ty.lanes().is_none() => 0,
            Type::Vector(..) if constant.components().all(|bits| bits == first) => 1,
            _ => ty.part_count().unwrap_or(0),
        };
        let parts = (0..parts).map(|index| self.constructor(&constant.part(index)));
        let parts = parts.collect::<Vec<_>>().join(", ");
        format!("{}({parts})", self.ty(ty))
    }

    pub(super) fn scalar(&mut self, scalar: Scalar, bits: u64) -> String {
        self.scalars.insert(scalar);
        if has_literal(scalar, bits) || self.target.is_none() {
            return literal(scalar, bits);
        }
        if scalar == Scalar::F32 {
            return format!("bitcast<f32>({})", self.opaque(&(bits as u32).into()));
        }
        let single = Scalar::F32.round(scalar.float(bits));
        format!("{scalar}({})", self.scalar(Scalar::F32, single))
    }
}

/// WGSL cannot spell an infinity or a NaN, and compilers may read a subnormal `f32` or a negative zero as zero.
fn has_literal(scalar: Scalar, bits: u64) -> bool {
    let single = f32::from_bits(bits as u32);
    let is_tiny = scalar == Scalar::F32 && bits != 0 && single.abs() < f32::MIN_POSITIVE;
    !scalar.is_float() || (scalar.float(bits).is_finite() && !is_tiny)
}

fn literal(scalar: Scalar, bits: u64) -> String {
    match scalar {
        Scalar::Bool => (bits != 0).to_string(),
        Scalar::U32 => format!("{bits}u"),
        Scalar::U64 => format!("{bits}lu"),
        // A minus sign is an operator, and the least integer's magnitude does not fit its type.
        Scalar::I32 if bits as i32 == i32::MIN => format!("i32({})", i32::MIN),
        Scalar::I64 if bits as i64 == i64::MIN => format!("i64({} - 1)", i64::MIN + 1),
        Scalar::I32 => format!("{}i", bits as i32),
        Scalar::I64 | Scalar::AbstractInt => format!("{}li", bits as i64),
        Scalar::I16 | Scalar::U16 => format!("{scalar}({})", scalar.integer(bits)),
        _ if !scalar.float(bits).is_finite() => format!("{scalar}({})", scalar.float(bits)),
        Scalar::F16 => format!("{:?}h", scalar.float(bits)),
        Scalar::F32 => format!("{}f", digits(f32::from_bits(bits as u32))),
        Scalar::F64 | Scalar::AbstractFloat => format!("{:?}lf", scalar.float(bits)),
    }
}

/// Browsers read a literal as an `f64` first. The shortest digits may then round twice, or be past the greatest `f32`.
fn digits(value: f32) -> String {
    let shortest = format!("{value:?}");
    match shortest.parse::<f64>() {
        Ok(read) if read as f32 == value && read.abs() <= f32::MAX.into() => shortest,
        _ => format!("{:?}", f64::from(value)),
    }
}
