//! Takes the parts of a large value from its buffer, if that is read-only.
//!
//! Otherwise each invocation would copy all of a table to look up one entry, as in `let p = params; p.weights[i]`.

use super::aggregates::LONGEST_UNROLLED;
use crate::{
    Expression, Kernel, Op, Place, Space, Type,
    builder::Builder,
    passes::{checked, remove_dead_code},
};

#[tracing::instrument(level = "trace", skip_all)]
pub(super) fn narrow(kernel: Kernel) -> Kernel {
    if !kernel.any_expression(|expression, _| part_in_buffer(&kernel, expression).is_some()) {
        return kernel;
    }
    let mut pass = |b: &mut Builder, expression: Expression, ty: Type| {
        let part = part_in_buffer(b, &expression);
        b.emit(part.map_or(expression, Expression::Load), ty)
    };
    remove_dead_code(&checked("narrowing loads", kernel.rewritten(&mut pass)))
}

/// Where the part that an expression extracts can be loaded from.
fn part_in_buffer(kernel: &Kernel, expression: &Expression) -> Option<Place> {
    let Expression::Apply(Op::Extract, operands) = expression else {
        return None;
    };
    let (whole, index) = (&kernel[operands[0]], operands[1]);
    let place = whole.expression.place()?;
    let is_read_only = matches!(
        kernel[place.variable].space,
        Space::Uniform | Space::ReadOnly
    );
    (is_read_only && whole.ty.components() > LONGEST_UNROLLED).then(|| Place {
        in_bounds: place.in_bounds && kernel.constant(index).is_some(),
        ..place.clone().at(index)
    })
}
