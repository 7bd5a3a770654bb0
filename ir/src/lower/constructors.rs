//! Calls of types, which build, convert or reinterpret values.

use super::{
    Lowerer,
    conversions::converts,
    item::{Stage, Term, latest},
};
use crate::{
    Constant, Length, Op, Result, Scalar, Span, Type,
    diagnostic::{bail, ensure},
    op::Domain,
};

impl Lowerer<'_> {
    /// `T(…)`. There is a span for each argument.
    pub(super) fn construct(&mut self, ty: Type, all: Vec<Term>, spans: &[Span]) -> Result<Term> {
        let span = self.b.span;
        ensure!(ty.is_constructible(), span, "no value has the type {ty}");
        let has_shape = |from: &Type| ty.scalar().is_some_and(|to| from.with_scalar(to) == ty);
        let parts = match (&ty, &all[..]) {
            (_, []) => return Ok(Term::Known(Constant::zero(ty), Stage::Const)),
            (_, [only]) if has_shape(self.ty(only)) => return self.cast(only, ty),
            (Type::Scalar(_), _) => None,
            (&Type::Vector(_, width), [only]) if matches!(self.ty(only), Type::Scalar(_)) => {
                Some(vec![(only.clone(), spans[0]); width.into()])
            }
            (Type::Vector(..), _) => self.components(&all, spans)?,
            (&Type::Matrix { scalar, rows, .. }, _) if all.len() as u64 == ty.components() => {
                let columns = all.chunks(rows.into()).zip(spans.chunks(rows.into()));
                let columns = columns.map(|(numbers, spans)| {
                    let column = self.construct(Type::Vector(scalar, rows), numbers.into(), spans);
                    column.map(|column| (column, span))
                });
                Some(columns.collect::<Result<_>>()?)
            }
            _ => Some(all.iter().cloned().zip(spans.iter().copied()).collect()),
        };
        let Some(parts) = parts else {
            return Err(self.misfit(&ty.to_string(), &all));
        };
        let (wanted, given) = (ty.part_count().unwrap_or(1), parts.len());
        let fits = wanted as usize == given;
        ensure!(fits, span, "{ty} has {wanted} parts, and is given {given}");
        let typed = parts.into_iter().zip(ty.parts());
        let parts = typed.map(|((part, at), (ty, _))| self.at(at, |this| this.convert(part, &ty)));
        let parts: Vec<Term> = parts.collect::<Result<_>>()?;
        self.operate(Op::Construct, &parts, ty)
    }

    /// The components of scalars and vectors, each with its argument's span.
    fn components(&mut self, all: &[Term], spans: &[Span]) -> Result<Option<Vec<(Term, Span)>>> {
        let mut components = Vec::new();
        for (argument, &span) in all.iter().zip(spans) {
            if self.ty(argument).lanes().is_none() {
                return Ok(None);
            }
            components.extend(self.parts(argument)?.into_iter().map(|it| (it, span)));
        }
        Ok(Some(components))
    }

    /// A scalar, vector or matrix with another scalar type.
    fn cast(&mut self, term: &Term, ty: Type) -> Result<Term> {
        if converts(self.ty(term), &ty) {
            return self.convert(term.clone(), &ty);
        }
        if ty.lanes().is_some() {
            return self.operate(Op::Convert, std::slice::from_ref(term), ty);
        }
        let columns = self.parts(term)?.into_iter().zip(ty.parts());
        let columns = columns.map(|(column, (ty, _))| self.cast(&column, ty));
        let columns: Vec<Term> = columns.collect::<Result<_>>()?;
        self.operate(Op::Construct, &columns, ty)
    }

    /// `vec3(…)` or `mat2x2(…)`, whose scalar type is that of its arguments.
    pub(super) fn infer_shape(&mut self, shape: &Type, all: &[Term]) -> Type {
        let domain = match shape {
            Type::Vector(..) => Domain::All,
            _ => Domain::Floats,
        };
        let scalar = self.common(all.iter(), domain, latest(all));
        // Any other type makes the constructor name the argument that is no float.
        shape.with_scalar(
            Some(scalar)
                .filter(|&it| domain.contains(it))
                .unwrap_or(Scalar::F32),
        )
    }

    /// `array(…)`, whose element type is that of its arguments.
    pub(super) fn infer_array(&mut self, all: &[Term]) -> Result<Type> {
        let types = all.iter().map(|element| self.ty(element));
        let Some(element) =
            types.reduce(|best, next| if converts(best, next) { next } else { best })
        else {
            bail!(self.b.span, "`array()` needs elements, or its type in `<>`");
        };
        self.array(element.clone(), Length::Fixed(all.len() as u32))
    }

    pub(super) fn bitcast(&mut self, to: Type, all: Vec<Term>) -> Result<Term> {
        let is_numeric = |ty: &Type| ty.lanes().is_some_and(|it| it.0 != Scalar::Bool);
        if let [only] = &all[..] {
            // The bits of an abstract integer are never those of a float.
            let scalar = self.common(all.iter(), Domain::Integers, Stage::Runtime);
            let only = self.prefer(only.clone(), scalar)?;
            let from = self.ty(&only);
            // wgpu reads `bitcast<f32>(v)` as a cast of each component.
            let to = match (&to, from) {
                (&Type::Scalar(to), &Type::Vector(own, width)) if own.size() == to.size() => {
                    Type::Vector(to, width)
                }
                _ => to.clone(),
            };
            if is_numeric(from) && is_numeric(&to) && from.size() == to.size() {
                return self.operate(Op::Bitcast, &[only], to);
            }
        }
        Err(self.misfit(&format!("bitcast<{to}>"), &all))
    }
}
