//! Spells out the results that WGSL defines and that naga leaves to the driver, or gets wrong.

use super::Target;
use crate::{
    AtomicOp, Constant, Expression, Kernel, Op, Operands, Query, Scalar, Type, Value,
    builder::Builder, eval::convertible_range, passes::checked,
};

/// Writes an expression of this type in another way.
type Rule = fn(&mut Builder, Expression, Type) -> Value;

#[tracing::instrument(level = "trace", skip_all)]
pub(super) fn define(kernel: Kernel, target: Target) -> Kernel {
    if !kernel.any_expression(|expression, ty| rule(&kernel, expression, ty, target).is_some()) {
        return kernel;
    }
    let mut pass = |b: &mut Builder, expression: Expression, ty: Type| {
        let write = rule(b, &expression, &ty, target).unwrap_or(Builder::emit);
        write(b, expression, ty)
    };
    checked("defining arithmetic", kernel.rewritten(&mut pass))
}

fn rule(kernel: &Kernel, expression: &Expression, ty: &Type, target: Target) -> Option<Rule> {
    let (op, operands) = match expression {
        Expression::Apply(op, operands) => (*op, operands),
        Expression::Atomic(AtomicOp::Update(Op::Subtract), ..) if target.opengl => {
            return Some(add_the_negative);
        }
        Expression::Size(_, Query::Dimensions(Some(level)))
            if kernel.constant(*level).is_none() =>
        {
            return Some(halve_the_size);
        }
        _ => return None,
    };
    let (from, to) = (kernel[*operands.first()?].ty.scalar()?, ty.scalar()?);
    Some(match op {
        Op::Pack4x8Snorm | Op::Pack4x8Unorm | Op::Pack2x16Snorm | Op::Pack2x16Unorm => round_first,
        Op::Divide | Op::Remainder
            if target.browser
                && from.is_signed()
                && ty.components() > 1
                && kernel.constant(operands[1]).is_none() =>
        {
            by_components
        }
        _ if target.browser => return None,
        Op::ShiftLeft | Op::ShiftRight if kernel.constant(operands[1]).is_none() => mask_amount,
        Op::Significand | Op::Exponent if from == Scalar::F16 => widen,
        Op::Significand | Op::Exponent if from == Scalar::F64 => scale_by_halves,
        Op::Convert if from.is_float() && to.is_integer() && to.bits() == 16 => saturate,
        Op::Convert if changes_sign_and_widens(from, to) => widen_first,
        Op::Round if from == Scalar::F64 => round_to_even,
        _ if !target.opengl => return None,
        Op::Abs if from.is_integer() && !from.is_signed() => {
            |_, expression, _| operation::<1>(expression).1[0]
        }
        Op::Divide | Op::Remainder if from.is_integer() => divide,
        Op::Convert if from.is_float() && to.is_integer() => saturate,
        _ => return None,
    })
}

fn operation<const N: usize>(expression: Expression) -> (Op, [Value; N]) {
    match expression {
        Expression::Apply(op, operands) => (op, std::array::from_fn(|at| operands[at])),
        _ => unreachable!("the rule is for an operation"),
    }
}

/// WGSL rounds a tie up when it packs. Drivers round it as they like, in browsers too.
fn round_first(b: &mut Builder, expression: Expression, _: Type) -> Value {
    let (op, [floats]) = operation(expression);
    let (least, steps) = match op {
        Op::Pack4x8Snorm => (-1, 127),
        Op::Pack4x8Unorm => (0, 255),
        Op::Pack2x16Snorm => (-1, 32_767),
        _ => (0, 65_535),
    };
    let ty = b[floats].ty.clone();
    let [least, most] = [least, 1].map(|bound| b.number(&ty, bound));
    let within = b.apply(Op::Clamp, [floats, least, most]);
    let scaled = b.apply_number(Op::Multiply, within, steps);
    let raised = b.apply_number(Op::Add, scaled, 0.5);
    let whole = b.apply(Op::Floor, [raised]);
    let rounded = b.apply_number(Op::Multiply, whole, f64::from(steps).recip());
    b.apply(op, [rounded])
}

/// Chromium on SwiftShader divides a signed vector by -1 where it can work out that the divisor is zero.
fn by_components(b: &mut Builder, expression: Expression, ty: Type) -> Value {
    let (op, operands) = operation::<2>(expression);
    let [left, right] = operands.map(|operand| b.parts(operand));
    let pairs = left.into_iter().zip(right);
    let parts: Operands = pairs.map(|pair| b.apply(op, pair.into())).collect();
    b.construct(ty, parts)
}

/// SPIR-V and GLSL leave a shift by the width or more undefined.
fn mask_amount(b: &mut Builder, expression: Expression, ty: Type) -> Value {
    let (op, [bits, amount]) = operation(expression);
    let width = ty.scalar().expect("integers").bits();
    let amount = b.apply_number(Op::And, amount, width - 1);
    b.apply(op, [bits, amount])
}

/// naga gives the exponent of an `f16` a 16-bit type. An `f32` has the same exponent and significand.
fn widen(b: &mut Builder, expression: Expression, ty: Type) -> Value {
    let (op, [half]) = operation(expression);
    let single = b.convert(half, Scalar::F32);
    let result = b.apply(op, [single]);
    b.convert(result, ty.scalar().expect("numbers"))
}

/// naga gives the exponent of an `f64` a 64-bit type, which is not valid SPIR-V. A binary search finds it instead.
fn scale_by_halves(b: &mut Builder, expression: Expression, _: Type) -> Value {
    let (op, [mut float]) = operation(expression);
    let zero = b.zero(&b[float].ty.with_scalar(Scalar::I32));
    let mut exponent = zero;
    let steps = [512, 512, 256, 128, 64, 32, 16, 8, 4, 2, 1];
    let down = steps.map(|step| (Op::GreaterEqual, step - 1, step));
    let up = steps.map(|step| (Op::Less, -step, -step));
    for (comparison, bound, step) in down.into_iter().chain(up) {
        let size = b.apply(Op::Abs, [float]);
        let is_past = b.apply_number(comparison, size, 2_f64.powi(bound));
        let scaled = b.apply_number(Op::Multiply, float, 2_f64.powi(-step));
        let stepped = b.apply_number(Op::Add, exponent, step);
        float = b.apply(Op::Select, [float, scaled, is_past]);
        exponent = b.apply(Op::Select, [exponent, stepped, is_past]);
    }
    if op == Op::Significand {
        return float;
    }
    let is_zero = b.apply_number(Op::Equal, float, 0);
    b.apply(Op::Select, [exponent, zero, is_zero])
}

fn changes_sign_and_widens(from: Scalar, to: Scalar) -> bool {
    let are_integers = from.is_integer() && to.is_integer();
    are_integers && from.is_signed() != to.is_signed() && from.bits() < to.bits()
}

/// naga's SPIR-V extends an integer by the signedness of the result, so that `i64(4294967295u)` is -1.
fn widen_first(b: &mut Builder, expression: Expression, ty: Type) -> Value {
    let (_, [narrow]) = operation(expression);
    let to = ty.scalar().expect("integers");
    let wide = match to {
        Scalar::U32 => Scalar::I32,
        Scalar::U64 => Scalar::I64,
        signed => signed.unsigned(),
    };
    let wide = b.convert(narrow, wide);
    b.bitcast(wide, ty)
}

/// Mesa rounds an `f64` of -1.5 to -1.
fn round_to_even(b: &mut Builder, expression: Expression, _: Type) -> Value {
    let (_, [float]) = operation(expression);
    let below = b.apply(Op::Floor, [float]);
    let above = b.apply_number(Op::Add, below, 1);
    let half = b.apply_number(Op::Multiply, below, 0.5);
    let whole_half = b.apply(Op::Floor, [half]);
    let is_odd = b.apply(Op::NotEqual, [half, whole_half]);
    let even = b.apply(Op::Select, [below, above, is_odd]);
    let rest = b.apply(Op::Subtract, [float, below]);
    let [is_past, is_tie] = [Op::Greater, Op::Equal].map(|op| b.apply_number(op, rest, 0.5));
    let nearer = b.apply(Op::Select, [below, above, is_past]);
    b.apply(Op::Select, [nearer, even, is_tie])
}

/// GLSL defines no quotient by zero or that overflows, and no remainder of a negative number.
fn divide(b: &mut Builder, expression: Expression, ty: Type) -> Value {
    let (op, [dividend, mut divisor]) = operation(expression);
    let scalar = ty.scalar().expect("integers");
    if b.integer(divisor).is_none_or(|known| known <= 0) {
        let mut is_undefined = b.apply_number(Op::Equal, divisor, 0);
        if scalar.is_signed() {
            let least = Constant::splat(&ty, scalar.wrap(scalar.integer_range().0));
            let least = b.literal(least);
            let is_least = b.apply(Op::Equal, [dividend, least]);
            let negates = b.apply_number(Op::Equal, divisor, -1);
            let overflows = b.apply(Op::And, [is_least, negates]);
            is_undefined = b.apply(Op::Or, [is_undefined, overflows]);
        }
        let one = b.number(&ty, 1);
        divisor = b.apply(Op::Select, [divisor, one, is_undefined]);
    }
    if op == Op::Divide || !scalar.is_signed() {
        return b.apply(op, [dividend, divisor]);
    }
    let quotient = b.apply(Op::Divide, [dividend, divisor]);
    let multiple = b.apply(Op::Multiply, [quotient, divisor]);
    b.apply(Op::Subtract, [dividend, multiple])
}

/// GLSL converts no float that is past the integer's range, and naga's MSL converts none to 16 bits.
fn saturate(b: &mut Builder, expression: Expression, ty: Type) -> Value {
    let (_, [float]) = operation(expression);
    let [from, to] = [&b[float].ty, &ty].map(|ty| ty.scalar().expect("numbers"));
    let (least, most) = convertible_range(from, to);
    let [least, most] = [least, most].map(|bound| b.number(&ty.with_scalar(from), bound));
    let mut within = b.apply(Op::Clamp, [float, least, most]);
    if to.bits() == 16 {
        within = b.convert(within, Scalar::I32);
    }
    b.convert(within, to)
}

/// naga's GLSL puts a minus sign before the operand of `atomicSub`, even if it has one already.
fn add_the_negative(b: &mut Builder, mut expression: Expression, ty: Type) -> Value {
    if let Expression::Atomic(op, _, operands) = &mut expression {
        let zero = b.zero(&ty);
        operands[0] = b.apply(Op::Subtract, [zero, operands[0]]);
        *op = AtomicOp::Update(Op::Add);
    }
    b.emit(expression, ty)
}

/// Mesa gives each invocation the size of the level that the first one asks for.
fn halve_the_size(b: &mut Builder, expression: Expression, ty: Type) -> Value {
    let Expression::Size(texture, Query::Dimensions(Some(level))) = expression else {
        unreachable!("the rule is for a level's size");
    };
    let first = Expression::Size(texture, Query::Dimensions(None));
    let level = b.convert(level, Scalar::U32);
    let level = b.apply_number(Op::Min, level, 31);
    let level = b.splat(level, ty.components() as u8);
    let first = b.emit(first, ty);
    let halved = b.apply(Op::ShiftRight, [first, level]);
    b.apply_number(Op::Max, halved, 1)
}
