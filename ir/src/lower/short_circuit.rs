//! `&&` and `||`, which may skip their right operand.

use super::{Lowerer, control::Control, item::Term};
use crate::{
    Block, Constant, Expression, Op, Result, Scalar, Space, Statement, Type, Value,
    diagnostic::bail,
};

/// The most statements in a right operand of `&&` or `||` that is computed whatever the left one is.
const MOST_EAGER: usize = 32;

impl Lowerer<'_> {
    pub(super) fn start_short_circuit(&mut self, op: Op) -> Result<()> {
        let (left, was_skipped) = (self.truth()?, self.is_skipped);
        self.is_skipped |= decides(op, &left).unwrap_or(false);
        self.controls.push(Control::ShortCircuit {
            op,
            left,
            was_skipped,
        });
        self.b.open();
        self.deepen(1)
    }

    /// Takes an operand of `&&` or `||`.
    fn truth(&mut self) -> Result<Term> {
        let item = self.pop();
        let term = self.term(item)?;
        match self.ty(&term) {
            &Type::BOOL => Ok(term),
            ty @ Type::Vector(Scalar::Bool, _) => {
                bail!(
                    self.b.span,
                    "expected bool, found {ty}; `&` and `|` take vectors"
                )
            }
            _ => Err(self.expected("bool", &term.into())),
        }
    }

    pub(super) fn end_short_circuit(&mut self) -> Result<Term> {
        let Some(Control::ShortCircuit {
            op,
            left,
            was_skipped,
        }) = self.controls.pop()
        else {
            unreachable!("the parser pairs its instructions");
        };
        let (right, mut block) = (self.at(self.b.span, Self::truth)?, self.b.close());
        (self.is_skipped, self.depth) = (was_skipped, self.depth - 1);
        let stage = left.stage().max(right.stage());
        if decides(op, &left) == Some(true) && right.known().is_none() {
            let result = self.b.literal(op == Op::Or);
            return Ok(Term::Computed(result, stage));
        }
        let is_eager = !self.is_for_debugging
            && block.len() <= MOST_EAGER
            && block.iter().all(|it| self.is_harmless(it));
        if is_eager || left.known().is_some() {
            self.b.append(block);
            return self.operate(op, &[left, right], Type::BOOL);
        }
        let (left, right) = (self.value(left)?, self.value(right)?);
        let result = self.b.declare("test", left);
        block = self.b.nested(|b| {
            b.append(block);
            b.store(result, right);
        });
        let mut blocks = [Block::new(), Block::new()];
        blocks[usize::from(op == Op::Or)] = block;
        self.b.branch(left, blocks);
        Ok(Term::Computed(self.b.load(result), stage))
    }

    /// Whether a statement is cheap, and can run when the source would have skipped it.
    fn is_harmless(&self, statement: &Statement) -> bool {
        let &Statement::Let(value) = statement else {
            return false;
        };
        let is_fixed = |&index: &Value| self.b.constant(index).is_some();
        match &self.b[value].expression {
            Expression::Apply(Op::Extract, operands) => is_fixed(&operands[1]),
            Expression::Apply(..) => true,
            size @ Expression::Size(..) => size.operands().next().is_none(),
            Expression::Load(place) => {
                matches!(self.b[place.variable].space, Space::Local | Space::Uniform)
                    && place.indices.iter().all(is_fixed)
            }
            _ => false,
        }
    }
}

/// Whether the left operand of `&&` or `||` decides the result, if that is known.
fn decides(op: Op, left: &Term) -> Option<bool> {
    let is_false = left.known().map(Constant::is_zero)?;
    Some(is_false == (op == Op::And))
}
