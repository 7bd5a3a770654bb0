//! The conversions that WGSL makes by itself, which are those from abstract numbers.

use super::{
    Lowerer,
    item::{Stage, Term},
};
use crate::{Constant, Result, Scalar, Type, Value, diagnostic::bail, eval};

fn scalar_converts(from: Scalar, to: Scalar) -> bool {
    match from {
        Scalar::AbstractInt => to != Scalar::Bool,
        Scalar::AbstractFloat => to.is_float(),
        _ => from == to,
    }
}

/// Whether a value of the type `from` can stand where one of the type `to` is wanted.
pub(super) fn converts(from: &Type, to: &Type) -> bool {
    match (from, to) {
        _ if from == to => true,
        (Type::Array(from), Type::Array(to)) => {
            from.length == to.length && converts(&from.element, &to.element)
        }
        // Only the results of `modf` and `frexp` are structs that can be abstract.
        (Type::Struct(own), Type::Struct(other)) => {
            let mut pairs = from.parts().zip(to.parts());
            own.name == other.name && pairs.all(|(from, to)| converts(&from.0, &to.0))
        }
        _ => from.scalar().zip(to.scalar()).is_some_and(|(own, other)| {
            scalar_converts(own, other) && from.with_scalar(other) == *to
        }),
    }
}

/// The scalar type that the others convert to, if there is one. Otherwise it is the first concrete one.
pub(super) fn common_scalar(scalars: impl Iterator<Item = Scalar>) -> Option<Scalar> {
    scalars.reduce(|best, next| match scalar_converts(best, next) {
        true => next,
        false => best,
    })
}

pub(super) fn concrete_scalar(scalar: Scalar) -> Scalar {
    match scalar {
        Scalar::AbstractInt => Scalar::I32,
        Scalar::AbstractFloat => Scalar::F32,
        _ => scalar,
    }
}

/// The type that a value has at run time, if nothing asks for another.
pub(super) fn concrete(ty: &Type) -> Type {
    let contents = ty.contents();
    if !contents.has(Scalar::AbstractInt) && !contents.has(Scalar::AbstractFloat) {
        return ty.clone();
    }
    match ty {
        Type::Array(array) => Type::array(concrete(&array.element), array.length),
        Type::Struct(of) => {
            let members = of.members.iter();
            Type::natural_struct(&of.name, members.map(|it| (&*it.name, concrete(&it.ty))))
        }
        _ => ty.with_scalar(concrete_scalar(ty.scalar().unwrap_or(Scalar::I32))),
    }
}

impl Lowerer<'_> {
    /// A value as the type `to`, which it must convert to.
    pub(super) fn convert(&mut self, term: Term, to: &Type) -> Result<Term> {
        match term {
            _ if self.ty(&term) == to => Ok(term),
            Term::Known(ref constant, stage) if converts(constant.ty(), to) => {
                Ok(Term::Known(self.convert_constant(constant, to)?, stage))
            }
            _ => Err(self.expected(to, &term.into())),
        }
    }

    /// A value with `scalar` in it if it converts to that, and otherwise as it is.
    pub(super) fn prefer(&mut self, term: Term, scalar: Scalar) -> Result<Term> {
        let ty = self.ty(&term);
        match ty.scalar().is_some_and(|own| scalar_converts(own, scalar)) {
            true => self.convert(term.clone(), &ty.with_scalar(scalar)),
            false => Ok(term),
        }
    }

    pub(super) fn concretize(&mut self, term: Term) -> Result<Term> {
        match &term {
            Term::Known(constant, _) => self.convert(term.clone(), &concrete(constant.ty())),
            Term::Computed(..) => Ok(term),
        }
    }

    /// A value as it is used in an expression of this stage. Only constant expressions are abstract.
    pub(super) fn staged(&mut self, term: Term, stage: Stage) -> Result<Term> {
        match stage {
            Stage::Const => Ok(term),
            _ => self.concretize(term),
        }
    }

    /// A value in the IR.
    pub(super) fn value(&mut self, term: Term) -> Result<Value> {
        Ok(match self.concretize(term)? {
            Term::Known(constant, _) => self.b.literal(constant),
            Term::Computed(value, _) => value,
        })
    }

    /// A value in the IR, as the type `ty`.
    pub(super) fn value_as(&mut self, term: Term, ty: &Type) -> Result<Value> {
        self.convert(term, ty).and_then(|term| self.value(term))
    }

    fn convert_constant(&mut self, constant: &Constant, to: &Type) -> Result<Constant> {
        if constant.is_zero() {
            return Ok(Constant::zero(to.clone()));
        }
        self.spend(to)?;
        let [from, into] = [constant.ty(), to].map(|ty| {
            let mut scalars = Vec::new();
            ty.for_each_scalar(0, &mut |scalar, _| scalars.push(scalar));
            scalars
        });
        let numbers = constant.components().zip(from.into_iter().zip(into));
        let converted = numbers.map(|(bits, (from, to))| {
            let result = eval::convert(from, to, bits);
            let fits = match to.is_float() {
                true => to.float(result).is_finite(),
                false => to.integer(result) == from.integer(bits),
            };
            match from.is_float() {
                _ if fits || self.is_skipped => Ok(result),
                true => bail!(self.b.span, "{:e} does not fit {to}", from.float(bits)),
                false => bail!(self.b.span, "{} does not fit {to}", from.integer(bits)),
            }
        });
        let bits: Vec<u64> = converted.collect::<Result<_>>()?;
        Ok(Constant::new(to.clone(), &bits))
    }
}
