//! The built-in functions that take a pointer: the atomic ones, `arrayLength` and `workgroupUniformLoad`.

use super::{AddressSpace, Lowerer, item::Item};
use crate::{
    AtomicOp, Expression, Op, Operands, Query, Result, Span, Type, Value,
    diagnostic::{bail, ensure},
    reflect::Uses,
};

impl Lowerer<'_> {
    /// Calls a built-in function whose first argument is a pointer, and returns its result if it has one.
    pub(super) fn pointer_function(
        &mut self,
        name: &str,
        mut arguments: Vec<(Item, Span)>,
    ) -> Result<Option<Value>> {
        let span = self.b.span;
        let Some((Item::Pointer(pointer), _)) =
            (!arguments.is_empty()).then(|| arguments.remove(0))
        else {
            bail!(span, "`{name}` takes a pointer first, as in `{name}(&x)`");
        };
        let (terms, place) = (self.all_terms(arguments)?, pointer.place.clone());
        let (op, ty) = (AtomicOp::named(name), &pointer.to.ty);
        let count = match op {
            Some(AtomicOp::CompareExchange) => 2,
            _ => usize::from(op.is_some() || name == "atomicStore"),
        };
        let (wanted, given) = (count + 1, terms.len() + 1);
        let fits = wanted == given;
        ensure!(fits, span, "`{name}` takes {wanted} arguments, not {given}");
        let (expression, ty) = match (name, op, ty) {
            ("arrayLength", _, Type::Array(_)) if ty.runtime_array().is_some() => {
                self.note(place.variable, Uses::MEASURE);
                let size = Expression::Size(place.variable, Query::ArrayLength);
                (size, Type::U32)
            }
            ("workgroupUniformLoad", _, _)
                if pointer.to.space == AddressSpace::Workgroup
                    && (!ty.has_atomic() || matches!(ty, Type::Atomic(_))) =>
            {
                let ty = self.b.access_type(&place);
                (Expression::UniformLoad(place), ty)
            }
            ("atomicLoad", _, &Type::Atomic(scalar)) => {
                self.note(place.variable, Uses::READ);
                (Expression::Load(place), Type::Scalar(scalar))
            }
            ("atomicStore", _, &Type::Atomic(scalar)) => {
                self.write_through(&pointer, Uses::WRITE)?;
                let value = self.value_as(terms[0].clone(), &Type::Scalar(scalar))?;
                self.b.store(place, value);
                return Ok(None);
            }
            (_, Some(op), &Type::Atomic(scalar)) if scalar.is_integer() || takes_floats(op) => {
                self.write_through(&pointer, Uses::UPDATE)?;
                let values = terms.into_iter();
                let values = values.map(|term| self.value_as(term, &Type::Scalar(scalar)));
                let values: Operands = values.collect::<Result<_>>()?;
                let atomic = Expression::Atomic(op, place, values);
                (atomic, op.result_type(scalar))
            }
            _ => bail!(span, "`{name}` cannot take {}", pointer.to),
        };
        Ok(Some(self.b.emit(expression, ty)))
    }
}

fn takes_floats(op: AtomicOp) -> bool {
    matches!(
        op,
        AtomicOp::Exchange | AtomicOp::Update(Op::Add | Op::Subtract)
    )
}
