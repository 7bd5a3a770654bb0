//! Expands each bitcast between numbers of different sizes, which naga takes for another cast or refuses.

use crate::{
    Expression, Kernel, Op, Operands, Scalar, Type, Value, builder::Builder, passes::checked,
};

#[tracing::instrument(level = "trace", skip_all)]
pub(super) fn expand(kernel: Kernel) -> Kernel {
    if !kernel.any_expression(|expression, ty| regrouped(&kernel, expression, ty).is_some()) {
        return kernel;
    }
    let mut pass = |b: &mut Builder, expression: Expression, ty: Type| {
        let Some(operand) = regrouped(b, &expression, &ty) else {
            return b.emit(expression, ty);
        };
        let words = to_words(b, operand);
        from_words(b, &words, ty)
    };
    checked("expanding bitcasts", kernel.rewritten(&mut pass))
}

/// The operand of a bitcast that changes the number of components.
fn regrouped(kernel: &Kernel, expression: &Expression, ty: &Type) -> Option<Value> {
    match expression {
        Expression::Apply(Op::Bitcast, of) if kernel[of[0]].ty.components() != ty.components() => {
            Some(of[0])
        }
        _ => None,
    }
}

/// The bits of a scalar or vector as `u32`s, the lowest first.
fn to_words(b: &mut Builder, value: Value) -> Vec<Value> {
    let (scalar, width) = b[value].ty.lanes().expect("a scalar or a vector");
    if scalar == Scalar::F16 {
        let floats = b.convert(value, Scalar::F32);
        let floats = b.parts(floats);
        let words = floats.chunks(2).map(|pair| {
            let pair = b.construct(Type::Vector(Scalar::F32, 2), pair);
            b.apply(Op::Pack2x16Float, [pair])
        });
        return words.collect();
    }
    let bits = b.bitcast(value, Type::vector(scalar.unsigned(), width));
    let numbers = b.parts(bits);
    if scalar.size() == 2 {
        let words = numbers.chunks(2).map(|pair| join(b, pair, Scalar::U32));
        return words.collect();
    }
    let words = numbers.into_iter();
    words.flat_map(|one| cut(b, one, Scalar::U32)).collect()
}

fn from_words(b: &mut Builder, words: &[Value], ty: Type) -> Value {
    let (scalar, width) = ty.lanes().expect("a scalar or a vector");
    let (unsigned, each) = (scalar.unsigned(), words.iter().copied());
    if scalar == Scalar::F16 {
        let floats = each.flat_map(|word| {
            let pair = b.apply(Op::Unpack2x16Float, [word]);
            b.parts(pair)
        });
        let floats: Operands = floats.collect();
        let floats = b.construct(Type::vector(Scalar::F32, width), floats);
        return b.convert(floats, scalar);
    }
    let numbers: Operands = match scalar.size() {
        8 => words.chunks(2).map(|two| join(b, two, unsigned)).collect(),
        _ => each.flat_map(|word| cut(b, word, unsigned)).collect(),
    };
    let bits = b.construct(Type::vector(unsigned, width), numbers);
    b.bitcast(bits, ty)
}

/// An unsigned integer from its low and high halves.
fn join(b: &mut Builder, halves: &[Value], whole: Scalar) -> Value {
    let [low, high] = [0, 1].map(|at| b.convert(halves[at], whole));
    let high = b.apply_number(Op::ShiftLeft, high, whole.bits() / 2);
    b.apply(Op::Or, [low, high])
}

/// The pieces of an unsigned integer, the lowest first.
fn cut(b: &mut Builder, whole: Value, piece: Scalar) -> Operands {
    let count = b[whole].ty.size() as u32 / piece.size();
    let pieces = (0..count).map(|at| {
        let shifted = b.apply_number(Op::ShiftRight, whole, at * piece.bits());
        b.convert(shifted, piece)
    });
    pieces.collect()
}
