//! Expands the functions that count and move the bits of 16- and 64-bit integers.
//!
//! naga writes them as it does for 32 bits, which is the only width that Vulkan has them for.

use crate::{Expression, Kernel, Op, Scalar, Type, Value, builder::Builder, passes::checked};

#[tracing::instrument(level = "trace", skip_all)]
pub(super) fn expand(kernel: Kernel) -> Kernel {
    if !kernel.any_expression(|expression, ty| call(expression, ty).is_some()) {
        return kernel;
    }
    let mut pass = |b: &mut Builder, expression: Expression, ty: Type| {
        let Some((op, operands, scalar)) = call(&expression, &ty) else {
            return b.emit(expression, ty);
        };
        let result = match op {
            Op::ExtractBits | Op::InsertBits => field(b, operands, scalar),
            _ => unary(b, op, operands[0], scalar),
        };
        b.convert(result, scalar)
    };
    checked("expanding bit functions", kernel.rewritten(&mut pass))
}

fn call<'a>(expression: &'a Expression, ty: &Type) -> Option<(Op, &'a [Value], Scalar)> {
    use Op::*;
    match expression {
        Expression::Apply(
            op @ (CountOneBits | CountLeadingZeros | CountTrailingZeros | FirstLeadingBit
            | FirstTrailingBit | ReverseBits | ExtractBits | InsertBits),
            operands,
        ) => Some((*op, operands, ty.scalar().filter(|it| it.bits() != 32)?)),
        _ => None,
    }
}

fn unary(b: &mut Builder, op: Op, mut value: Value, scalar: Scalar) -> Value {
    let (width, unsigned) = (scalar.bits(), scalar.unsigned());
    if op == Op::FirstLeadingBit && scalar.is_signed() {
        let signs = b.apply_number(Op::ShiftRight, value, width - 1);
        value = b.apply(Op::Xor, [value, signs]);
    }
    let bits = b.convert(value, unsigned);
    let low = b.convert(bits, Scalar::U32);
    let words = b[low].ty.clone();
    let high = match width {
        64 => b.apply_number(Op::ShiftRight, bits, 32),
        _ => b.zero(&words),
    };
    let high = b.convert(high, Scalar::U32);
    match op {
        Op::CountOneBits => {
            let counts = [low, high].map(|word| b.apply(op, [word]));
            b.apply(Op::Add, counts)
        }
        Op::ReverseBits if width == 16 => {
            let reversed = b.apply(op, [low]);
            b.apply_number(Op::ShiftRight, reversed, 16)
        }
        Op::ReverseBits => {
            let words = [low, high].map(|word| b.apply(op, [word]));
            let [high, low] = words.map(|word| b.convert(word, unsigned));
            let high = b.apply_number(Op::ShiftLeft, high, 32);
            b.apply(Op::Or, [high, low])
        }
        Op::CountLeadingZeros => {
            let zeros = count_zeros(b, op, [high, low]);
            b.apply_number(Op::Subtract, zeros, 64 - width)
        }
        Op::CountTrailingZeros => {
            let zeros = count_zeros(b, op, [low, high]);
            b.apply_number(Op::Min, zeros, width)
        }
        Op::FirstLeadingBit => {
            let zeros = count_zeros(b, Op::CountLeadingZeros, [high, low]);
            let zeros = b.convert(zeros, scalar);
            let last = b.number(&words.with_scalar(scalar), 63);
            b.apply(Op::Subtract, [last, zeros])
        }
        _ => {
            let zeros = count_zeros(b, Op::CountTrailingZeros, [low, high]);
            let has_none = b.apply_number(Op::Equal, zeros, 64);
            let zeros = b.convert(zeros, scalar);
            let none = b.number(&words.with_scalar(scalar), -1);
            b.apply(Op::Select, [zeros, none, has_none])
        }
    }
}

/// The zeros at one end of two words. The word at that end comes first.
fn count_zeros(b: &mut Builder, op: Op, words: [Value; 2]) -> Value {
    let [near, far] = words.map(|word| b.apply(op, [word]));
    let both = b.apply_number(Op::Add, far, 32);
    let is_empty = b.apply_number(Op::Equal, words[0], 0);
    b.apply(Op::Select, [near, both, is_empty])
}

/// `extractBits`, or `insertBits` if there are four operands.
fn field(b: &mut Builder, operands: &[Value], scalar: Scalar) -> Value {
    let (whole, ty) = (operands[0], b[operands[0]].ty.clone());
    let &[offset, count] = operands.last_chunk().expect("an offset and a count");
    let lanes = ty.components() as u8;
    let width = b.literal(scalar.bits());
    let offset = b.apply(Op::Min, [offset, width]);
    let room = b.apply(Op::Subtract, [width, offset]);
    let count = b.apply(Op::Min, [count, room]);
    let above = b.apply(Op::Subtract, [room, count]);
    let outside = b.apply(Op::Subtract, [width, count]);
    let is_empty = b.apply_number(Op::Equal, count, 0);
    let [offset, above, outside, is_empty] =
        [offset, above, outside, is_empty].map(|value| b.splat(value, lanes));
    let &[_, new, _, _] = operands else {
        let top = b.apply(Op::ShiftLeft, [whole, above]);
        let (field, zero) = (b.apply(Op::ShiftRight, [top, outside]), b.zero(&ty));
        return b.apply(Op::Select, [field, zero, is_empty]);
    };
    let ones = b.number(&ty.with_scalar(scalar.unsigned()), -1);
    let mask = b.apply(Op::ShiftRight, [ones, outside]);
    let mask = b.convert(mask, scalar);
    let [mask, new] = [mask, new].map(|value| b.apply(Op::ShiftLeft, [value, offset]));
    let changes = b.apply(Op::Xor, [whole, new]);
    let changes = b.apply(Op::And, [changes, mask]);
    let changed = b.apply(Op::Xor, [whole, changes]);
    b.apply(Op::Select, [changed, whole, is_empty])
}
