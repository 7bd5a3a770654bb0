//! Splits each load or store of a buffer's struct, matrix or array into those of its vectors and scalars.
//!
//! Back ends copy such a type's padding along with it, and some misplace a matrix's columns. After this, no value has
//! a type whose layout matters. An array in storage that has no padding is copied whole.
//!
//! A large array in a buffer or in workgroup memory is cleared by a loop.

use crate::{
    Constant, Expression, Kernel, Operands, Place, Space, Statement, Type, Value, builder::Builder,
    copy::Rewrite, passes::checked,
};

/// An array of more numbers than this is copied by a loop.
pub(super) const LONGEST_UNROLLED: u64 = 64;

#[tracing::instrument(level = "trace", skip_all)]
pub(super) fn split(kernel: Kernel) -> Kernel {
    let needed = kernel.any_statement(|statement| {
        let stored = match *statement {
            Statement::Store(_, value, _) => Some(value),
            _ => None,
        };
        let place = kernel.accessed(statement);
        place.is_some_and(|place| must_split(&kernel, place, stored))
    });
    match needed {
        true => checked("splitting aggregates", kernel.rewritten(&mut Split)),
        false => kernel,
    }
}

fn must_split(kernel: &Kernel, place: &Place, stored: Option<Value>) -> bool {
    let space = kernel[place.variable].space;
    // Mesa would write out a store for each number, and take minutes to compile them.
    let is_many_zeros = |value: Value| {
        kernel[value].ty.components() > LONGEST_UNROLLED
            && kernel.constant(value).is_some_and(Constant::is_zero)
    };
    if stored.is_some_and(is_many_zeros) {
        return space != Space::Local;
    }
    space.is_buffer()
        && match kernel.place_type(place) {
            // Metal stores the padding after a vector of three.
            Type::Vector(_, 3) => stored.is_some(),
            Type::Matrix { .. } | Type::Struct(_) => true,
            ty @ Type::Array(_) => space == Space::Uniform || !is_dense(&ty),
            _ => false,
        }
}

fn is_dense(ty: &Type) -> bool {
    match ty {
        Type::Array(array) => is_dense(&array.element) && ty.packed_size() == ty.size(),
        _ => ty.lanes().is_some(),
    }
}

struct Split;

impl Rewrite for Split {
    fn expression(&mut self, b: &mut Builder, expression: Expression, ty: Type) -> Value {
        match expression {
            Expression::Load(place) => load(b, place),
            _ => b.emit(expression, ty),
        }
    }

    fn store(&mut self, b: &mut Builder, place: Place, value: Value) {
        if !must_split(b, &place, Some(value)) {
            return b.store(place, value);
        }
        let ty = b[value].ty.clone();
        if is_long(&ty) {
            // naga would copy a value each time that it is indexed.
            let is_zero = b.constant(value).is_some_and(Constant::is_zero);
            let copy = (!is_zero).then(|| Place::from(b.declare("copy", value)));
            return for_each_element(b, &ty, |b, index| {
                let element = match copy {
                    Some(copy) => b.load(copy.at(index)),
                    None => b.zero(&ty.part(0).expect("an array").0),
                };
                self.store(b, place.at(index), element);
            });
        }
        for (part, index) in b.parts(value).into_iter().zip(0_u32..) {
            let index = b.literal(index);
            self.store(b, place.clone().at(index), part);
        }
    }
}

fn load(b: &mut Builder, place: Place) -> Value {
    if !must_split(b, &place, None) {
        return b.load(place);
    }
    let ty = b.place_type(&place);
    if is_long(&ty) {
        let zero = b.zero(&ty);
        let copy = b.declare("copy", zero);
        for_each_element(b, &ty, |b, index| {
            let element = load(b, place.at(index));
            b.store(Place::from(copy).at(index), element);
        });
        return b.load(copy);
    }
    let parts = (0..ty.part_count().unwrap_or(0)).map(|index| {
        let index = b.literal(index);
        load(b, place.clone().at(index))
    });
    let parts: Operands = parts.collect();
    b.construct(ty, parts)
}

fn is_long(ty: &Type) -> bool {
    matches!(ty, Type::Array(_)) && ty.components() > LONGEST_UNROLLED
}

fn for_each_element(b: &mut Builder, array: &Type, write: impl FnOnce(&mut Builder, Value)) {
    let bounds = [0, array.part_count().unwrap_or(0)].map(|bound| b.literal(bound));
    b.counted_loop(bounds, 1, write);
}
