//! Replaces loads of what is known to be bound with constants.
//!
//! Condition: every launch of the new kernel binds those words, in bindings that it cannot write.

mod bounds;

use super::checked;
use crate::{
    Constant, Expression, Kernel, Operands, Place, Scalar, Type, Value, analysis::offset_of,
    builder::Builder, constant::KnownWords,
};

/// A larger value is loaded as it is: a table that the kernel indexes is quicker in memory than in code.
const MOST_COMPONENTS: u64 = 64;

/// `known` has the words of each binding. It returns the new kernel and the bindings that gave it a constant, unless
/// none did.
pub fn bake(kernel: &Kernel, known: &[KnownWords]) -> Option<(Kernel, Vec<usize>)> {
    let mut known = known.to_vec();
    bounds::forget_long_bounds(kernel, &mut known);
    bake_all(kernel, &known)
}

/// As [`bake`], with the bounds of long loops too.
#[tracing::instrument(level = "trace", skip_all)]
pub(crate) fn bake_all(kernel: &Kernel, known: &[KnownWords]) -> Option<(Kernel, Vec<usize>)> {
    let mut baked = vec![false; known.len()];
    let kernel = kernel.rewritten(&mut |b: &mut Builder, expression: Expression, ty: Type| {
        if let Expression::Load(place) = &expression
            && ty.components() <= MOST_COMPONENTS
            && let Some(binding) = b
                .bindings
                .iter()
                .position(|&binding| binding == place.variable)
            && !known[binding].is_empty()
            && let Some(offset) = offset_of(b, place)
            && count_known(&known[binding], &ty, offset) > 0
        {
            baked[binding] = true;
            return load(b, &known[binding], place.clone(), &ty, offset);
        }
        b.emit(expression, ty)
    });
    let baked: Vec<_> = (0..baked.len()).filter(|&binding| baked[binding]).collect();
    (!baked.is_empty()).then(|| (checked("bake", kernel), baked))
}

/// The bits of a number, if they are known and safe in code. Compilers may change infinities, NaNs and subnormals.
fn number(words: &[Option<u32>], scalar: Scalar, offset: u64) -> Option<u64> {
    let mut bytes = [0; 8];
    for (at, byte) in (offset as usize..).zip(&mut bytes[..scalar.size() as usize]) {
        *byte = (*words.get(at / 4)?)?.to_le_bytes()[at % 4];
    }
    let bits = scalar.read(&bytes);
    let is_plain = match scalar {
        Scalar::F16 => half::f16::from_bits(bits as u16).is_normal(),
        Scalar::F32 => f32::from_bits(bits as u32).is_normal(),
        Scalar::F64 => f64::from_bits(bits).is_normal(),
        _ => true,
    };
    (is_plain || bits == 0).then_some(bits)
}

fn count_known(words: &[Option<u32>], ty: &Type, offset: u64) -> u64 {
    let mut count = 0;
    ty.for_each_scalar(offset, &mut |scalar, at| {
        count += u64::from(number(words, scalar, at).is_some())
    });
    count
}

/// A place's value, with only the parts that are not known loaded.
fn load(b: &mut Builder, words: &[Option<u32>], place: Place, ty: &Type, offset: u64) -> Value {
    if count_known(words, ty, offset) == 0 {
        return b.load(place);
    }
    if let Some(bits) = ty
        .lanes()
        .filter(|lanes| lanes.1 == 1)
        .and_then(|lanes| number(words, lanes.0, offset))
    {
        return b.literal(Constant::splat(ty, bits));
    }
    let parts = ty.parts().zip(0_u32..).map(|((part, at), index)| {
        let place = place.clone().at(b.literal(index));
        load(b, words, place, &part, offset + at)
    });
    let parts: Operands = parts.collect();
    b.construct(ty.clone(), parts)
}
