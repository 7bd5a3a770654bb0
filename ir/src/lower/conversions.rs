//! The conversions that WGSL makes by itself, which are those from abstract numbers.

use super::{
    Lowerer,
    constants::SMALL,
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

/// The concrete type of some abstract integers. WGSL has only `i32`, but wgpu goes on to the first that holds them.
pub(super) fn integer_scalar(numbers: impl Iterator<Item = u64>) -> Scalar {
    let (least, most) = numbers.fold((0, 0), |(least, most), bits| {
        let number = Scalar::AbstractInt.integer(bits);
        (number.min(least), number.max(most))
    });
    let holds = |it: &Scalar| it.integer_range().0 <= least && most <= it.integer_range().1;
    let mut all = [Scalar::I32, Scalar::U32].into_iter();
    all.find(holds).unwrap_or(Scalar::F32)
}

pub(super) fn concrete_scalar(scalar: Scalar) -> Scalar {
    match scalar {
        Scalar::AbstractInt => Scalar::I32,
        Scalar::AbstractFloat => Scalar::F32,
        _ => scalar,
    }
}

fn is_abstract(ty: &Type) -> bool {
    let contents = ty.contents();
    contents.has(Scalar::AbstractInt) || contents.has(Scalar::AbstractFloat)
}

/// The type that a constant has at run time, if nothing asks for another.
fn concrete_for(constant: &Constant) -> Type {
    let ty = constant.ty();
    match ty.contents().has(Scalar::AbstractFloat) || constant.is_zero() {
        true => concrete(ty),
        false => ty.with_scalar(integer_scalar(constant.components())),
    }
}

/// A type with `i32` and `f32` for its abstract numbers.
fn concrete(ty: &Type) -> Type {
    match ty {
        _ if !is_abstract(ty) => ty.clone(),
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
            Term::Known(ref constant, stage) if converts(constant.ty(), to) => Ok(Term::Known(
                self.convert_constant(constant, Some(to))?,
                stage,
            )),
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
        match term {
            Term::Known(ref constant, stage) if is_abstract(constant.ty()) => {
                Ok(Term::Known(self.convert_constant(constant, None)?, stage))
            }
            _ => Ok(term),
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

    /// An abstract constant as the type `to`, or else as its own concrete type.
    fn convert_constant(&mut self, constant: &Constant, to: Option<&Type>) -> Result<Constant> {
        let key = (constant.ty().components() > SMALL).then(|| (constant.clone(), to.cloned()));
        if let Some(known) = key.as_ref().and_then(|key| self.tables.converted.get(key)) {
            return Ok(known.clone());
        }
        let to = to.cloned().unwrap_or_else(|| concrete_for(constant));
        let result = match self.convert_numbers(constant, &to) {
            Err(_) if self.is_skipped => return Ok(Constant::zero(to)),
            result => result?,
        };
        let entry = key.map(|key| (key, result.clone()));
        self.tables.converted.extend(entry);
        Ok(result)
    }

    fn convert_numbers(&mut self, constant: &Constant, to: &Type) -> Result<Constant> {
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
                _ if fits => Ok(result),
                true => bail!(self.b.span, "{:e} does not fit {to}", from.float(bits)),
                false => bail!(self.b.span, "{} does not fit {to}", from.integer(bits)),
            }
        });
        let bits: Vec<u64> = converted.collect::<Result<_>>()?;
        Ok(Constant::new(to.clone(), &bits))
    }
}
