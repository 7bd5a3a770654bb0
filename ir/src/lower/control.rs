//! Branches, switches and loops.

use std::mem::take;

use foldhash::HashSet;

use super::{
    Lowerer,
    item::{Stage, Term},
};
use crate::{
    Block, Case, Label, Op, Result, Span, Statement, Type, Value, diagnostic::ensure, op::Domain,
};

/// Passes recurse on blocks, so their depth is limited.
const DEEPEST: usize = 256;

/// A longer chain of `else if` becomes a row of branches that each leave one block.
const LONGEST_CHAIN: usize = 8;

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
    cases: Vec<Clause>,
}

/// A case whose values do not yet have the selector's type.
struct Clause {
    listed: Vec<(Term, Span)>,
    is_default: bool,
    body: Block,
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
                let mut term = this.term(item)?;
                // wgpu lets a `let` that has a constant value be a case.
                if let Term::Computed(value, Stage::Runtime) = term
                    && let Some(known) = match this.is_for_debugging {
                        true => this.b.constant_through_copies(value),
                        false => this.b.constant(value).cloned(),
                    }
                {
                    term = Term::Known(known, Stage::Const);
                }
                this.constant_integer(&term).map(|_| (term, span))
            })
        });
        let clause = Clause {
            listed: values.collect::<Result<_>>()?,
            is_default,
            body: Block::new(),
        };
        self.switch().cases.push(clause);
        self.b.open();
        Ok(())
    }

    pub(super) fn end_case(&mut self) -> Result<()> {
        let body = self.b.close();
        self.switch().cases.last_mut().expect("a case is open").body = body;
        Ok(())
    }

    pub(super) fn end_switch(&mut self) -> Result<()> {
        let Some(Control::Switch(switch)) = self.controls.pop() else {
            unreachable!("the parser pairs its instructions");
        };
        self.depth -= 2;
        let listed = switch.cases.iter().flat_map(|case| &case.listed);
        let all = [&switch.selector].into_iter().chain(listed.map(|it| &it.0));
        let ty = Type::Scalar(self.common(all, Domain::Integers, Stage::Runtime));
        let (mut cases, mut default, mut seen) = (Vec::new(), Block::new(), HashSet::default());
        for Clause {
            listed,
            is_default,
            body,
        } in switch.cases
        {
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
}
