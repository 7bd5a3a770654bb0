//! Constant expressions. They compute what run time would, but a result that makes no sense is an error.

use foldhash::HashMap;

use super::{
    Lowerer,
    item::{Stage, Term, latest},
};
use crate::{
    Constant, Expression, Op, Result, Scalar, Type,
    diagnostic::{bail, ensure},
    eval,
};

/// A few lines can double a constant many times, so the numbers in all that a module builds are limited.
const MOST_NUMBERS: u64 = 1 << 24;

/// A constant with no more numbers than a matrix has costs as little as the code that makes it.
pub(super) const SMALL: u64 = 16;

/// What is kept of the large constants that have been built.
#[derive(Default)]
pub(crate) struct Tables {
    numbers: u64,
    /// Each abstract one as the type that was asked for, or else as its own concrete type. So a use costs no copy.
    pub(super) converted: HashMap<(Constant, Option<Type>), Constant>,
}

impl Lowerer<'_> {
    /// Counts a new constant of the type `ty` against the limit.
    pub(super) fn spend(&mut self, ty: &Type) -> Result<()> {
        if ty.components() > SMALL {
            self.tables.numbers += ty.components();
        }
        ensure!(
            self.tables.numbers <= MOST_NUMBERS,
            self.b.span,
            "the module's constant arrays and structs come to more than {MOST_NUMBERS} numbers"
        );
        Ok(())
    }

    /// The result, of the type `ty`, of an operation on operands that fit it.
    pub(super) fn operate(&mut self, op: Op, operands: &[Term], ty: Type) -> Result<Term> {
        let stage = latest(operands);
        if let [left, Term::Known(right, _)] = operands
            && !self.is_skipped
        {
            self.check_right_operand(op, self.ty(left), right)?;
        }
        let known: Option<Vec<&Constant>> = operands.iter().map(Term::known).collect();
        let Some(known) = known else {
            let values = operands.iter().map(|term| self.value(term.clone()));
            let expression = Expression::Apply(op, values.collect::<Result<_>>()?);
            return Ok(Term::Computed(self.b.emit(expression, ty), stage));
        };
        if op == Op::Construct && known.iter().all(|part| part.is_zero()) {
            return Ok(Term::Known(Constant::zero(ty), stage));
        }
        self.spend(&ty)?;
        let result = match (op, ty.scalar()) {
            (Op::ShiftRight, Some(Scalar::AbstractInt)) => {
                // An abstract integer has no width for the amount to wrap at.
                let amounts: Vec<u64> = known[1].components().map(|by| by.min(63)).collect();
                let amounts = Constant::new(known[1].ty().clone(), &amounts);
                eval::constant(op, &[known[0], &amounts], &ty)
            }
            _ => eval::constant(op, &known, &ty),
        };
        let is_sound = self.is_skipped || !overflows(op, &known, &result);
        ensure!(
            is_sound,
            self.b.span,
            "this constant expression has no value that {ty} can hold"
        );
        Ok(Term::Known(result, stage))
    }

    fn check_right_operand(&self, op: Op, left: &Type, right: &Constant) -> Result<()> {
        let (mut amounts, span) = (right.components(), self.b.span);
        match (op, left.scalar()) {
            (Op::Divide | Op::Remainder, Some(scalar)) if scalar.is_integer() => {
                ensure!(amounts.all(|by| by != 0), span, "this divides by zero");
            }
            (Op::ShiftLeft | Op::ShiftRight, Some(scalar)) if !scalar.is_abstract() => {
                let bits = scalar.bits();
                let fits = amounts.all(|by| by < bits.into());
                ensure!(fits, span, "{scalar} cannot be shifted by {bits} or more");
            }
            _ => {}
        }
        Ok(())
    }

    /// The part of a composite at an index that it has.
    pub(super) fn part(&mut self, whole: &Term, index: u32) -> Result<Term> {
        Ok(match *whole {
            Term::Known(ref constant, stage) => {
                let part = constant.part(index);
                (!part.is_zero())
                    .then(|| self.spend(part.ty()))
                    .transpose()?;
                Term::Known(part, stage)
            }
            Term::Computed(value, stage) => Term::Computed(self.b.part(value, index), stage),
        })
    }

    /// The components of a vector or the columns of a matrix. A scalar is its own only part.
    pub(super) fn parts(&mut self, whole: &Term) -> Result<Vec<Term>> {
        match self.ty(whole).part_count() {
            Some(count) => (0..count).map(|index| self.part(whole, index)).collect(),
            None => Ok(vec![whole.clone()]),
        }
    }

    /// A vector of `width` copies of a scalar. Anything else stays as it is.
    pub(super) fn splat(&mut self, term: Term, width: u8) -> Result<Term> {
        match *self.ty(&term) {
            Type::Scalar(scalar) if width > 1 => {
                let copies = vec![term; width.into()];
                self.operate(Op::Construct, &copies, Type::Vector(scalar, width))
            }
            _ => Ok(term),
        }
    }

    /// The value of an integer that must be a constant expression.
    pub(super) fn constant_integer(&self, term: &Term) -> Result<i128> {
        match (term, self.ty(term)) {
            (Term::Known(constant, Stage::Const), Type::Scalar(scalar)) if scalar.is_integer() => {
                Ok(scalar.integer(constant.component(0)))
            }
            _ => bail!(self.b.span, "expected an integer that constants decide"),
        }
    }

    pub(super) fn assert(&mut self) -> Result<()> {
        let item = self.pop();
        let term = self.term(item)?;
        match self.convert(term, &Type::BOOL)? {
            Term::Known(truth, Stage::Const) if !truth.is_zero() => Ok(()),
            Term::Known(_, Stage::Const) => bail!(self.b.span, "this assertion is false"),
            _ => bail!(self.b.span, "constants alone must decide an assertion"),
        }
    }
}

fn overflows(op: Op, operands: &[&Constant], result: &Constant) -> bool {
    let (Some(scalar), false) = (result.ty().scalar(), op == Op::Construct) else {
        return false;
    };
    if scalar.is_float() {
        // WGSL has no other way to spell an infinity than by its bits, and wgpu allows that.
        let is_spelt = op == Op::Bitcast || op == Op::Unpack2x16Float;
        return !is_spelt && !is_finite(result) && operands.iter().all(|it| is_finite(it));
    }
    let bits = |at: usize| [0, 1].map(|side| operands.get(side).map_or(0, |it| it.component(at)));
    let lanes = 0..operands[0].ty().components() as usize;
    let (least, most) = scalar.integer_range();
    let is_lost = |exact: i128| !(least..=most).contains(&exact);
    let exact = |op, [a, b]: [u64; 2]| eval::integer(op, scalar, [a, b, 0, 0]);
    match op {
        Op::ShiftLeft => lanes
            .map(bits)
            .any(|[a, by]| a != 0 && (by >= 64 || is_lost(exact(op, [a, by])))),
        Op::Divide | Op::Remainder => lanes.map(bits).any(|it| is_lost(exact(Op::Divide, it))),
        // Concrete integers wrap.
        _ if scalar != Scalar::AbstractInt => false,
        Op::Add | Op::Subtract | Op::Multiply => lanes.map(bits).any(|it| is_lost(exact(op, it))),
        Op::Dot => {
            let mut products = lanes.map(|at| exact(Op::Multiply, bits(at)));
            let add =
                |sum: i128, one| Some(sum + one).filter(|&sum| !is_lost(sum) && !is_lost(one));
            products.try_fold(0, add).is_none()
        }
        _ => false,
    }
}

fn is_finite(constant: &Constant) -> bool {
    let scalar = constant.ty().scalar().filter(|it| it.is_float());
    scalar.is_none_or(|scalar| constant.components().all(|it| scalar.float(it).is_finite()))
}
