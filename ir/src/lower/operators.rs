//! Operators, and the overloads that they share with most built-in functions.

use super::{
    Lowerer,
    conversions::{common_scalar, concrete_scalar, integer_scalar},
    item::{Stage, Term, latest},
};
use crate::{
    Constant, Diagnostic, Op, Result, Scalar, Type,
    op::{Domain, Signature},
};

impl Lowerer<'_> {
    pub(super) fn unary(&mut self, op: Op, mut operands: Vec<Term>) -> Result<Term> {
        // WGSL cannot negate a matrix, but wgpu can negate a constant one.
        if op == Op::Negate && matches!(self.ty(&operands[0]), Type::Matrix { .. }) {
            operands.push(self.literal(Scalar::AbstractInt, -1_i64 as u64)?);
            return self.binary(Op::Multiply, operands);
        }
        self.apply(op, operands)
    }

    pub(super) fn binary(&mut self, op: Op, operands: Vec<Term>) -> Result<Term> {
        use Op::{Add, Divide, Multiply, Remainder, Subtract};
        let is_arithmetic = matches!(op, Add | Subtract | Multiply | Divide | Remainder);
        let result = match [0, 1].map(|at| self.ty(&operands[at])) {
            [Type::Matrix { .. }, _] | [_, Type::Matrix { .. }] => {
                self.matrix_arithmetic(op, operands.clone())?
            }
            [Type::Scalar(_), &Type::Vector(_, width)]
            | [&Type::Vector(_, width), Type::Scalar(_)]
                if is_arithmetic =>
            {
                let wide = operands.iter().map(|it| self.splat(it.clone(), width));
                let wide = wide.collect::<Result<_>>()?;
                self.try_apply(op, wide)?
            }
            _ => self.try_apply(op, operands.clone())?,
        };
        result.ok_or_else(|| self.misfit(op.name(), &operands))
    }

    fn matrix_arithmetic(&mut self, op: Op, operands: Vec<Term>) -> Result<Option<Term>> {
        let stage = latest(&operands);
        let scalar = self.common(operands.iter(), Domain::Floats, stage);
        let operands = operands.into_iter().map(|it| self.prefer(it, scalar));
        let operands: Vec<Term> = operands.collect::<Result<_>>()?;
        let types = [0, 1].map(|at| self.ty(&operands[at]));
        let matrix = match (op, types) {
            (Op::Add | Op::Subtract, [left, right]) if left == right => left.clone(),
            (Op::Multiply, [Type::Scalar(own), matrix] | [matrix, Type::Scalar(own)])
                if matrix.scalar() == Some(*own) =>
            {
                matrix.clone()
            }
            (Op::Multiply, _) => {
                let ty = Op::MatrixProduct.result_type(&types);
                let product = ty.map(|ty| self.operate(Op::MatrixProduct, &operands, ty));
                return product.transpose();
            }
            _ => return Ok(None),
        };
        let (left, right) = (self.parts(&operands[0])?, self.parts(&operands[1])?);
        let columns = (0..left.len().max(right.len())).map(|at| {
            let pair = [&left, &right].map(|side| side[at % side.len()].clone());
            self.binary(op, pair.into())
        });
        let columns: Vec<Term> = columns.collect::<Result<_>>()?;
        self.operate(Op::Construct, &columns, matrix).map(Some)
    }

    /// An operation that has a signature.
    pub(super) fn apply(&mut self, op: Op, operands: Vec<Term>) -> Result<Term> {
        let result = self.try_apply(op, operands.clone())?;
        result.ok_or_else(|| self.misfit(op.name(), &operands))
    }

    pub(super) fn try_apply(&mut self, op: Op, mut operands: Vec<Term>) -> Result<Option<Term>> {
        let Some(signature) = op.signature() else {
            return Ok(None);
        };
        // The functions that count or move bits need to know how many there are.
        let is_function = op.name().starts_with(char::is_alphabetic);
        let stage = match signature.domain == Domain::Integers && is_function {
            true => Stage::Runtime,
            false => latest(&operands),
        };
        let ty = self.fit(signature, &mut operands, stage)?;
        ty.map(|ty| self.operate(op, &operands, ty)).transpose()
    }

    /// Converts abstract operands to suit a signature, and returns the result's type if they then fit it.
    pub(super) fn fit(
        &mut self,
        signature: Signature,
        operands: &mut [Term],
        stage: Stage,
    ) -> Result<Option<Type>> {
        let patterns = || signature.operands.iter().map(|it| it.own_scalar());
        let shared = operands.iter().zip(patterns()).filter(|it| it.1.is_none());
        let scalar = self.common(shared.map(|it| it.0), signature.domain, stage);
        for (operand, own) in operands.iter_mut().zip(patterns()) {
            *operand = self.prefer(operand.clone(), own.unwrap_or(scalar))?;
        }
        let types: Vec<&Type> = operands.iter().map(|it| self.ty(it)).collect();
        Ok(signature.result_type(&types))
    }

    /// The scalar type that some operands are to share.
    pub(super) fn common<'t>(
        &self,
        terms: impl Iterator<Item = &'t Term> + Clone,
        domain: Domain,
        stage: Stage,
    ) -> Scalar {
        let own = common_scalar(terms.clone().filter_map(|term| self.ty(term).scalar()));
        let scalar = match (domain, own.unwrap_or(Scalar::AbstractInt)) {
            (Domain::Only(only), _) => only,
            (Domain::Floats, Scalar::AbstractInt) => Scalar::AbstractFloat,
            (_, own) => own,
        };
        match (stage, scalar) {
            (Stage::Const, _) => scalar,
            (_, Scalar::AbstractInt) => {
                let known = terms.filter_map(Term::known);
                let abstracts = known.filter(|it| it.ty().scalar() == Some(scalar));
                let fitting = integer_scalar(abstracts.flat_map(Constant::components));
                Some(fitting)
                    .filter(|&it| domain.contains(it))
                    .unwrap_or(Scalar::I32)
            }
            _ => concrete_scalar(scalar),
        }
    }

    #[cold]
    pub(super) fn misfit(&self, name: &str, operands: &[Term]) -> Diagnostic {
        let types = operands.iter().map(|operand| self.ty(operand));
        let list: Vec<String> = types.clone().take(16).map(Type::to_string).collect();
        let mut numbers = types
            .filter_map(Type::scalar)
            .filter(|&it| !it.is_abstract() && it != Scalar::Bool);
        let advice = match numbers
            .next()
            .filter(|&first| numbers.any(|it| it != first))
        {
            Some(_) => "; WGSL converts between types only where you ask, as in `f32(x)`",
            None => "",
        };
        let message = format_args!("`{name}` cannot take ({}){advice}", list.join(", "));
        Diagnostic::new(self.b.span, message)
    }
}
