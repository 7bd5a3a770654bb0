//! Helps the passes that move a variable's contents to another place, which may have another type.

use crate::{Constant, Expression, Op, Operands, Place, Scalar, Type, Value, builder::Builder};

/// The same bits as a value of type `ty`, which has the value's layout and may differ in scalar types and names.
pub(crate) fn reinterpret(b: &mut Builder, value: Value, ty: &Type) -> Value {
    if b[value].ty == *ty {
        return value;
    }
    if ty.lanes().is_some() {
        return b.bitcast(value, ty.clone());
    }
    let parts = b.parts(value).into_iter().zip(ty.parts());
    let parts: Operands = parts
        .map(|(part, (ty, _))| reinterpret(b, part, &ty))
        .collect();
    b.construct(ty.clone(), parts)
}

/// Loads a place as a value of type `ty`.
pub(crate) fn load_as(b: &mut Builder, place: Place, ty: &Type) -> Value {
    let held = b.access_type(&place);
    let value = b.emit(Expression::Load(place), held);
    reinterpret(b, value, ty)
}

/// Stores a value's bits, if `allowed` holds.
pub(crate) fn store_as(b: &mut Builder, place: Place, value: Value, allowed: Value) {
    let held = b.access_type(&place);
    let value = reinterpret(b, value, &held);
    b.when(allowed, |b| b.store(place, value));
}

/// Indices that cannot leave their variable, and whether they are the ones that were asked for.
pub(crate) struct Confined {
    pub indices: Operands,
    pub unchanged: Value,
}

/// Clamps a place's indices, so that a stray one does not reach what now lies beside the variable. A run-time array
/// has `len` elements.
pub(crate) fn confine(b: &mut Builder, whole: &Type, place: &Place, len: u32) -> Confined {
    let (mut ty, mut unchanged) = (whole.clone(), b.literal(true));
    let indices = place.indices.iter().map(|&index| {
        let count = ty.part_count().unwrap_or(len);
        ty = b.part_type(&ty, index).expect("a place indexes composites");
        let index = b.convert(index, Scalar::U32);
        if place.in_bounds {
            return index;
        }
        let within = b.apply_number(Op::Less, index, count);
        unchanged = b.apply(Op::And, [unchanged, within]);
        b.apply_number(Op::Min, index, count - 1)
    });
    Confined {
        indices: indices.collect(),
        unchanged,
    }
}

/// A `vec3<u32>` that is known.
pub(crate) fn triple(b: &mut Builder, axes: [u32; 3]) -> Value {
    b.literal(Constant::from(axes))
}
