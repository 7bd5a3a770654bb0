//! Branches, loops, and the operators that may skip their right operand.

use std::mem::take;

use foldhash::HashSet;

use super::{
    Lowerer,
    item::{Stage, Term},
};
use crate::{
    Block, Case, Constant, Expression, Label, Op, Result, Scalar, Space, Span, Statement, Type,
    Value,
    diagnostic::{bail, ensure},
    op::Domain,
};

/// Passes recurse on blocks, so their depth is limited.
const DEEPEST: usize = 256;

/// A longer chain of `else if` becomes a row of branches that each leave one block.
const LONGEST_CHAIN: usize = 8;

/// The most statements in a right operand of `&&` or `||` that is computed whatever the left one is.
const MOST_EAGER: usize = 32;

/// A statement or an operator that has begun, and not yet ended.
pub(super) enum Control {
    If(Chain),
    Switch(Switch),
    Loop {
        label: Label,
        /// The block that a `continue` leaves.
        turn: Label,
        span: Span,
    },
    ShortCircuit {
        op: Op,
        left: Term,
        was_skipped: bool,
    },
}

pub(super) struct Chain {
    /// What computes each condition, the condition, and what it chooses.
    arms: Vec<(Block, Value, Block)>,
    was_skipped: bool,
    /// Whether an earlier arm is certain to be chosen.
    is_decided: bool,
}

pub(super) struct Switch {
    label: Label,
    selector: Term,
    /// The values of each case, whether it is the default, and its body.
    cases: Vec<(Vec<(Term, Span)>, bool, Block)>,
}

impl Lowerer<'_> {
    pub(super) fn deepen(&mut self, levels: usize) -> Result<()> {
        self.depth += levels;
        ensure!(
            self.depth <= DEEPEST,
            self.b.span,
            "with calls inlined, blocks are nested more than {DEEPEST} deep here"
        );
        Ok(())
    }

    fn condition(&mut self) -> Result<Term> {
        let item = self.pop();
        self.term(item).and_then(|it| self.convert(it, &Type::BOOL))
    }

    fn chain(&mut self) -> &mut Chain {
        match self.controls.last_mut() {
            Some(Control::If(chain)) => chain,
            _ => unreachable!("the parser pairs its instructions"),
        }
    }

    pub(super) fn start_if(&mut self) -> Result<()> {
        self.controls.push(Control::If(Chain {
            arms: Vec::new(),
            was_skipped: self.is_skipped,
            is_decided: false,
        }));
        self.b.open();
        Ok(())
    }

    pub(super) fn then(&mut self) -> Result<()> {
        let condition = self.condition()?;
        let known = match condition {
            Term::Known(ref truth, Stage::Override) => Some(!truth.is_zero()),
            _ => None,
        };
        let (condition, before) = (self.value(condition)?, self.b.close());
        self.is_skipped |= known == Some(false);
        let chain = self.chain();
        chain.is_decided |= known == Some(true);
        chain.arms.push((before, condition, Block::new()));
        let levels = usize::from(chain.arms.len() <= LONGEST_CHAIN);
        self.b.open();
        self.deepen(levels)
    }

    pub(super) fn otherwise(&mut self) -> Result<()> {
        let body = self.b.close();
        let chain = self.chain();
        chain.arms.last_mut().expect("an arm is open").2 = body;
        self.is_skipped = chain.was_skipped || chain.is_decided;
        self.b.open();
        Ok(())
    }

    pub(super) fn end_if(&mut self) -> Result<()> {
        let (arms, last) = (take(&mut self.chain().arms), self.b.close());
        self.is_skipped = self.chain().was_skipped;
        self.controls.pop();
        self.depth -= arms.len().min(LONGEST_CHAIN);
        let b = &mut self.b;
        if arms.len() <= LONGEST_CHAIN {
            let nest = |rest, (before, condition, body)| {
                b.nested(|b| {
                    b.append(before);
                    b.branch(condition, [body, rest]);
                })
            };
            let all = arms.into_iter().rev().fold(last, nest);
            b.append(all);
            return Ok(());
        }
        let label = b.label();
        let row = b.nested(|b| {
            for (before, condition, body) in arms {
                b.append(before);
                b.when(condition, |b| {
                    b.append(body);
                    b.push(Statement::Exit(label));
                });
            }
            b.append(last);
        });
        b.labelled(label, row);
        Ok(())
    }

    fn switch(&mut self) -> &mut Switch {
        match self.controls.last_mut() {
            Some(Control::Switch(switch)) => switch,
            _ => unreachable!("the parser pairs its instructions"),
        }
    }

    pub(super) fn start_switch(&mut self) -> Result<()> {
        let item = self.pop();
        let selector = self.term(item)?;
        if !matches!(self.ty(&selector), Type::Scalar(it) if it.is_integer()) {
            return Err(self.expected("an integer", &selector.into()));
        }
        self.controls.push(Control::Switch(Switch {
            label: self.b.label(),
            selector,
            cases: Vec::new(),
        }));
        self.deepen(2)
    }

    pub(super) fn start_case(&mut self, values: u32, is_default: bool) -> Result<()> {
        let values = self.operands(values).into_iter().map(|(item, span)| {
            self.at(span, |this| {
                let term = this.term(item)?;
                this.constant_integer(&term).map(|_| (term, span))
            })
        });
        let values = values.collect::<Result<_>>()?;
        self.switch().cases.push((values, is_default, Block::new()));
        self.b.open();
        Ok(())
    }

    pub(super) fn end_case(&mut self) -> Result<()> {
        let body = self.b.close();
        self.switch().cases.last_mut().expect("a case is open").2 = body;
        Ok(())
    }

    pub(super) fn end_switch(&mut self) -> Result<()> {
        let Some(Control::Switch(switch)) = self.controls.pop() else {
            unreachable!("the parser pairs its instructions");
        };
        self.depth -= 2;
        let listed = switch.cases.iter().flat_map(|case| &case.0);
        let all = [&switch.selector].into_iter().chain(listed.map(|it| &it.0));
        let ty = Type::Scalar(self.common(all, Domain::Integers, Stage::Runtime));
        let (mut cases, mut default, mut seen) = (Vec::new(), Block::new(), HashSet::default());
        for (listed, is_default, body) in switch.cases {
            let mut values = Vec::new();
            for (term, span) in listed {
                let value = self.at(span, |this| this.convert(term, &ty))?;
                let bits = value.known().map_or(0, |it| it.component(0));
                ensure!(seen.insert(bits), span, "another case has this value");
                values.push(bits);
            }
            match is_default {
                true => default = body,
                false => cases.push(Case { values, body }),
            }
        }
        cases.push(Case {
            values: Vec::new(),
            body: default,
        });
        let selector = self.value_as(switch.selector, &ty)?;
        let body = self.b.nested(|b| b.switch(selector, cases));
        self.b.labelled(switch.label, body);
        Ok(())
    }

    pub(super) fn start_loop(&mut self) -> Result<()> {
        self.controls.push(Control::Loop {
            label: self.b.label(),
            turn: self.b.label(),
            span: self.b.span,
        });
        self.b.open();
        self.deepen(2)
    }

    /// What comes before the first `continue` stays outside the block that it leaves, as `continuing` may use that.
    pub(super) fn start_continuing(&mut self) -> Result<()> {
        let Some(&Control::Loop { turn, .. }) = self.controls.last() else {
            unreachable!("the parser pairs its instructions");
        };
        let mut body = self.b.close();
        let first = body.iter().position(|statement| statement.exits(turn));
        let skipped = body.split_off(first.unwrap_or(body.len()));
        self.b.open();
        self.b.append(body);
        self.b.labelled(turn, skipped);
        Ok(())
    }

    pub(super) fn end_loop(&mut self) -> Result<()> {
        let Some(Control::Loop { label, span, .. }) = self.controls.pop() else {
            unreachable!("the parser pairs its instructions");
        };
        self.depth -= 2;
        let body = self.b.close();
        self.b.repeat(label, body, span);
        Ok(())
    }

    pub(super) fn break_if(&mut self, when: bool) -> Result<()> {
        let condition = self.condition().and_then(|it| self.value(it))?;
        self.b.open();
        self.jump(true)?;
        let mut blocks = [Block::new(), Block::new()];
        blocks[usize::from(!when)] = self.b.close();
        self.b.branch(condition, blocks);
        Ok(())
    }

    /// `break` or `continue`.
    pub(super) fn jump(&mut self, breaks: bool) -> Result<()> {
        let target = self
            .controls
            .iter()
            .rev()
            .find_map(|control| match *control {
                Control::Loop { label, turn, .. } => Some(if breaks { label } else { turn }),
                Control::Switch(Switch { label, .. }) if breaks => Some(label),
                _ => None,
            });
        let target = target.expect("the parser has found the statement to leave");
        self.b.push(Statement::Exit(target));
        Ok(())
    }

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
        let is_eager = block.len() <= MOST_EAGER && block.iter().all(|it| self.is_harmless(it));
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
