//! The operations that work on one component at a time.

use crate::{Op, Scalar};

/// One component of an operation whose first operand has the type `from`, and whose result has the type `to`.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(crate) fn scalar(op: Op, from: Scalar, to: Scalar, bits: [u64; 4]) -> u64 {
    let [a, b, c, _] = bits;
    match op {
        Op::Select => {
            if c != 0 {
                b
            } else {
                a
            }
        }
        Op::Convert => convert(from, to, a),
        Op::Not => a ^ 1,
        _ if op.is_comparison() && from.is_float() => compare(op, from.float(a), from.float(b)),
        _ if op.is_comparison() => compare(op, from.integer(a), from.integer(b)),
        Op::Exponent => to.wrap(frexp(from.float(a)).1.into()),
        Op::Ldexp => to.round(ldexp(from.float(a), b as i32)),
        // These keep the bits of a NaN.
        Op::Negate if from.is_float() => a ^ (1 << (from.bits() - 1)),
        Op::Abs if from.is_float() => a & !(1 << (from.bits() - 1)),
        _ if from.is_float() => to.round(float(op, from.float(a), from.float(b), from.float(c))),
        _ => to.wrap(integer(op, from, bits)),
    }
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn compare<T: PartialOrd>(op: Op, a: T, b: T) -> u64 {
    u64::from(match op {
        Op::Equal => a == b,
        Op::NotEqual => a != b,
        Op::Less => a < b,
        Op::LessEqual => a <= b,
        Op::Greater => a > b,
        _ => a >= b,
    })
}

/// A number as another scalar type.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(crate) fn convert(from: Scalar, to: Scalar, bits: u64) -> u64 {
    match (from.is_float(), to) {
        (true, Scalar::Bool) => (from.float(bits) != 0.0).into(),
        (false, Scalar::Bool) => (bits != 0).into(),
        (true, _) if to.is_float() => to.round(from.float(bits)),
        (true, _) => {
            let (least, most) = convertible_range(from, to);
            to.wrap(from.float(bits).clamp(least, most) as i128)
        }
        // Going through `f64` would round a 64-bit integer twice.
        (false, Scalar::F32) => (from.integer(bits) as f32).to_bits().into(),
        (false, _) if to.is_float() => to.round(from.integer(bits) as f64),
        (false, _) => to.wrap(from.integer(bits)),
    }
}

/// The least and greatest value of an integer type that a float type holds exactly. WGSL converts to no others.
pub(crate) fn convertible_range(float: Scalar, integer: Scalar) -> (f64, f64) {
    let (least, most) = integer.integer_range();
    let (precision, largest) = match float {
        Scalar::F16 => (11, 65_504),
        Scalar::F32 => (24, i128::MAX),
        _ => (53, i128::MAX),
    };
    let most = most.min(largest);
    let lost = (most.ilog2() + 1).saturating_sub(precision);
    (least.max(-largest) as f64, (most >> lost << lost) as f64)
}

/// An operation on integers or truth values, before its result wraps.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(crate) fn integer(op: Op, ty: Scalar, bits: [u64; 4]) -> i128 {
    let (a, b, width) = (ty.integer(bits[0]), ty.integer(bits[1]), ty.bits());
    // `x / 0` is `x`, and `x % 0` is 0. So are those of the least integer and -1, once they wrap.
    let divisor = if b == 0 { 1 } else { b };
    let highest = |bits: u64| bits.checked_ilog2().map_or(-1, i128::from);
    let field = |offset: u64, count: u64| {
        let offset = offset.min(width.into());
        (offset, count.min(u64::from(width) - offset))
    };
    match op {
        Op::Negate => -a,
        Op::Complement => !a,
        Op::Add => a + b,
        Op::Subtract => a - b,
        Op::Multiply => a.wrapping_mul(b),
        Op::Divide => a / divisor,
        Op::Remainder => a % divisor,
        Op::And => a & b,
        Op::Or => a | b,
        Op::Xor => a ^ b,
        Op::ShiftLeft => a << (bits[1] % u64::from(width)),
        Op::ShiftRight => a >> (bits[1] % u64::from(width)),
        Op::Abs => a.abs(),
        Op::Min => a.min(b),
        Op::Max => a.max(b),
        Op::Clamp => a.max(b).min(ty.integer(bits[2])),
        Op::Sign => a.signum(),
        Op::CountLeadingZeros => i128::from(width) - 1 - highest(bits[0]),
        Op::CountTrailingZeros => bits[0].trailing_zeros().min(width).into(),
        Op::CountOneBits => bits[0].count_ones().into(),
        Op::ReverseBits => (bits[0].reverse_bits() >> (64 - width)).into(),
        Op::FirstLeadingBit => highest(if a < 0 { !a } else { a } as u64),
        Op::FirstTrailingBit => highest(bits[0] & bits[0].wrapping_neg()),
        Op::ExtractBits => match field(bits[1], bits[2]) {
            (_, 0) => 0,
            (offset, count) if ty.is_signed() => a << (128 - offset - count) >> (128 - count),
            (offset, count) => a >> offset & ((1 << count) - 1),
        },
        Op::InsertBits => {
            let (offset, count) = field(bits[2], bits[3]);
            let mask = ((1 << count) - 1) << offset;
            a & !mask | b << offset & mask
        }
        _ => unreachable!("{op:?} takes no integers"),
    }
}

/// Narrower floats are computed as `f64` and then rounded, which gives the basic operations exactly.
#[cfg_attr(not(debug_assertions), inline(always))]
fn float(op: Op, a: f64, b: f64, c: f64) -> f64 {
    let clamp = |value: f64, low: f64, high: f64| value.max(low).min(high);
    match op {
        Op::Add => a + b,
        Op::Subtract => a - b,
        Op::Multiply => a * b,
        Op::Divide => a / b,
        Op::Remainder => a % b,
        Op::Min => a.min(b),
        Op::Max => a.max(b),
        Op::Clamp => clamp(a, b, c),
        Op::Saturate => clamp(a, 0.0, 1.0),
        Op::Sign => f64::from(i8::from(a > 0.0) - i8::from(a < 0.0)),
        Op::Sin => a.sin(),
        Op::Cos => a.cos(),
        Op::Tan => a.tan(),
        Op::Sinh => a.sinh(),
        Op::Cosh => a.cosh(),
        Op::Tanh => a.tanh(),
        Op::Asin => a.asin(),
        Op::Acos => a.acos(),
        Op::Atan => a.atan(),
        Op::Atan2 => a.atan2(b),
        Op::Asinh => a.asinh(),
        Op::Acosh => a.acosh(),
        Op::Atanh => a.atanh(),
        Op::Radians => a.to_radians(),
        Op::Degrees => a.to_degrees(),
        Op::Ceil => a.ceil(),
        Op::Floor => a.floor(),
        Op::Round => a.round_ties_even(),
        Op::Trunc => a.trunc(),
        Op::Fract => a - a.floor(),
        Op::Significand => frexp(a).0,
        Op::Exp => a.exp(),
        Op::Exp2 => a.exp2(),
        Op::Log => a.ln(),
        Op::Log2 => a.log2(),
        Op::Pow => a.powf(b),
        Op::Sqrt => a.sqrt(),
        Op::InverseSqrt => a.sqrt().recip(),
        Op::Fma => a.mul_add(b, c),
        Op::Mix => a * (1.0 - c) + b * c,
        Op::Step => f64::from(u8::from(a <= b)),
        Op::Smoothstep => {
            let t = clamp((c - a) / (b - a), 0.0, 1.0);
            t * t * (3.0 - 2.0 * t)
        }
        Op::QuantizeToF16 => Scalar::F16.float(Scalar::F16.round(a)),
        _ => unreachable!("{op:?} takes no floats"),
    }
}

/// The fraction, from 0.5 up to 1, and the power of two that it is multiplied by.
fn frexp(value: f64) -> (f64, i32) {
    if value == 0.0 || !value.is_finite() {
        return (value, 0);
    }
    let scale = if value.is_normal() { 0 } else { 64 };
    let exponent = (ldexp(value, scale).to_bits() >> 52 & 0x7ff) as i32 - 1022 - scale;
    (ldexp(value, -exponent), exponent)
}

/// The power is applied in three parts, as it may be past the range of `f64` when the result is not.
pub(crate) fn ldexp(value: f64, exponent: i32) -> f64 {
    let exponent = exponent.clamp(-2200, 2200);
    let third = exponent / 3;
    value * 2_f64.powi(third) * 2_f64.powi(third) * 2_f64.powi(exponent - 2 * third)
}
