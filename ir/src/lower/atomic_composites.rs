//! Copies of arrays and structs that hold atomics. WGSL forbids them, but wgpu does not.
//!
//! No value in the IR holds an atomic. So such a copy goes part by part, and has plain numbers in between.

use super::Lowerer;
use crate::{Place, Type, Value};

/// The most numbers in such a copy, as each may need a statement.
const LARGEST: u64 = 1 << 10;

/// Whether a variable of this type can be loaded or stored whole.
pub(super) fn can_be_copied(ty: &Type) -> bool {
    !ty.contents().unsized_part && (!ty.has_atomic() || ty.components() <= LARGEST)
}

/// The type of a value that is loaded from a variable of this type.
pub(super) fn without_atomics(ty: &Type) -> Type {
    match ty {
        &Type::Atomic(scalar) => Type::Scalar(scalar),
        Type::Array(of) if ty.has_atomic() => Type::array(without_atomics(&of.element), of.length),
        Type::Struct(of) if ty.has_atomic() => {
            let members = of.members.iter();
            let members = members.map(|it| (&*it.name, without_atomics(&it.ty)));
            Type::natural_struct(&of.name, members)
        }
        _ => ty.clone(),
    }
}

fn needs_parts(ty: &Type) -> bool {
    ty.has_atomic() && !matches!(ty, Type::Atomic(_))
}

impl Lowerer<'_> {
    /// Loads from a place of the type `ty`.
    pub(super) fn load_parts(&mut self, place: Place, ty: &Type) -> Value {
        if !needs_parts(ty) {
            return self.b.load(place);
        }
        let parts = ty.parts().zip(0_u32..).map(|((ty, _), index)| {
            let place = place.clone().at(self.b.literal(index));
            self.load_parts(place, &ty)
        });
        let parts: Vec<Value> = parts.collect();
        self.b.construct(without_atomics(ty), parts)
    }

    /// Stores to a place of the type `ty`.
    pub(super) fn store_parts(&mut self, place: Place, ty: &Type, value: Value) {
        if !needs_parts(ty) {
            return self.b.store(place, value);
        }
        for ((ty, _), index) in ty.parts().zip(0_u32..) {
            let place = place.clone().at(self.b.literal(index));
            let part = self.b.part(value, index);
            self.store_parts(place, &ty, part);
        }
    }
}
