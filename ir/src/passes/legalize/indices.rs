//! Checks each index that is not proved to be in bounds, for OpenGL, where wgpu checks none.
//!
//! A load takes the last element, a store or an atomic operation is dropped, and a texel is zero. OpenGL itself
//! checks storage textures.

use crate::{
    Expression, Kernel, Op, Place, Query, Scalar, TextureClass, Type, Value, builder::Builder,
    copy::Rewrite, passes::checked,
};

#[tracing::instrument(level = "trace", skip_all)]
pub(super) fn check(kernel: Kernel) -> Kernel {
    checked("checking indices", kernel.rewritten(&mut Check))
}

struct Check;

impl Rewrite for Check {
    fn expression(&mut self, b: &mut Builder, mut expression: Expression, ty: Type) -> Value {
        match &mut expression {
            Expression::Apply(Op::Extract, operands) if b.constant(operands[1]).is_none() => {
                let count = b.literal(b[operands[0]].ty.part_count().expect("a composite"));
                operands[1] = clamp(b, operands[1], count);
            }
            Expression::Load(place) if is_sampled(b, place) => return texel(b, place.clone()),
            Expression::Load(place) | Expression::UniformLoad(place) => {
                for (at, count) in unproved(b, place) {
                    place.indices[at] = clamp(b, place.indices[at], count);
                }
            }
            Expression::Atomic(_, place, _) => {
                let within = is_within(b, place);
                if b.integer(within) != Some(1) {
                    let zero = b.zero(&ty);
                    let result = b.declare("old", zero);
                    b.when(within, |b| {
                        let old = b.emit(expression, ty);
                        b.store(result, old);
                    });
                    return b.load(result);
                }
            }
            _ => {}
        }
        b.emit(expression, ty)
    }

    fn store(&mut self, b: &mut Builder, place: Place, value: Value) {
        let within = is_within(b, &place);
        b.when(within, |b| b.store(place, value));
    }
}

/// The position of each index that needs a check, and the length of what it indexes.
fn unproved(b: &mut Builder, place: &Place) -> Vec<(usize, Value)> {
    let steps: Vec<_> = b.steps(place).filter(|_| !place.in_bounds).collect();
    let counts = steps.into_iter().enumerate().map(|(at, (whole, index))| {
        let count = match (whole.part_count(), b.integer(index)) {
            // Folding has dealt with constant indices that are out of bounds, and no bound array is empty.
            (Some(_), Some(_)) | (None, Some(0)) => return None,
            (Some(count), None) => b.literal(count),
            (None, _) => {
                let length = Expression::Size(place.variable, Query::ArrayLength);
                b.emit(length, Type::U32)
            }
        };
        Some((at, count))
    });
    counts.flatten().collect()
}

/// A negative index becomes a large one.
fn clamp(b: &mut Builder, index: Value, count: Value) -> Value {
    let index = b.convert(index, Scalar::U32);
    let last = b.apply_number(Op::Subtract, count, 1);
    b.apply(Op::Min, [index, last])
}

/// Whether each component of `index` is less than that of `count`, and `so_far` holds too.
fn and_less(b: &mut Builder, so_far: Value, index: Value, count: Value) -> Value {
    let index = b.convert(index, Scalar::U32);
    let each = b.apply(Op::Less, [index, count]);
    let all = b.apply(Op::AllOf, [each]);
    b.apply(Op::And, [so_far, all])
}

fn is_within(b: &mut Builder, place: &Place) -> Value {
    let (always, checks) = (b.literal(true), unproved(b, place).into_iter());
    checks.fold(always, |so_far, (at, count)| {
        and_less(b, so_far, place.indices[at], count)
    })
}

fn is_sampled(kernel: &Kernel, place: &Place) -> bool {
    matches!(kernel[place.variable].ty, Type::Texture(texture) if !matches!(texture.class, TextureClass::Storage(..)))
}

/// naga's own check lets negative coordinates through, and does not compile with an unsigned level.
fn texel(b: &mut Builder, mut place: Place) -> Value {
    let (texture, last) = (place.variable, place.indices.len() - 1);
    let level = b.convert(place.indices[last], Scalar::I32);
    place.indices[last] = level;
    if place.in_bounds {
        return b.load(place);
    }
    let mut within = b.literal(true);
    for (at, &index) in place.indices.iter().enumerate() {
        let query = match at {
            0 => Query::Dimensions(Some(level)),
            _ if at < last => Query::Layers,
            _ if b.integer(level) == Some(0) => continue,
            _ => Query::Levels,
        };
        let ty = b[index].ty.with_scalar(Scalar::U32);
        let count = b.emit(Expression::Size(texture, query), ty);
        within = and_less(b, within, index, count);
    }
    let zero = b.zero(&b.access_type(&place));
    let result = b.declare("texel", zero);
    b.when(within, |b| {
        let texel = b.load(place);
        b.store(result, texel);
    });
    b.load(result)
}
