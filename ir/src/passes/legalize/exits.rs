//! Turns exits into the jumps that WGSL has: `return`, and `break` from the innermost loop or switch.
//!
//! A labelled block becomes nested branches. If those would be too deep it stays, and is printed as a switch with one
//! case. An exit that crosses a loop or a switch sets a flag and breaks, and the flag is tested after that.
//!
//! Control flow that browsers took for uniform stays so. A flag is declared just before the statement that sets it,
//! so it varies only if the exit that it stands for did. No exit becomes a `continue` or a `return`, after which
//! invocations would not meet again.

use std::mem::take;

use crate::{
    Block, Kernel, Label, Space, Statement, Type, Variable, VariableDef,
    builder::{Builder, drop_final_exits},
    passes::checked,
    visit::depth,
    walk,
};

/// The most levels that one block's exits may add.
const MOST_ADDED: usize = 12;

/// Nesting makes no block deeper than this, unless a switch would too.
const DEEPEST: usize = 32;

#[tracing::instrument(level = "trace", skip_all)]
pub(super) fn structure(mut kernel: Kernel) -> Kernel {
    let body = take(&mut kernel.body);
    let mut b = Builder::extending(kernel);
    statements(&mut b, body);
    checked("structuring exits", b.finish())
}

/// Afterwards, an exit from something outside these statements is within branches and switches alone.
fn statements(b: &mut Builder, block: Block) {
    for mut statement in block {
        for inner in statement.blocks_mut() {
            *inner = b.nested(|b| statements(b, take(inner)));
        }
        match statement {
            Statement::Block(label, body) => labelled(b, label, body),
            Statement::Loop(..) => breakable(b, statement),
            _ => b.push(statement),
        }
    }
}

fn labelled(b: &mut Builder, label: Label, mut body: Block) {
    drop_final_exits(&mut body, label);
    let first = body.iter().position(|statement| statement.exits(label));
    let rest = body.split_off(first.unwrap_or(body.len()));
    b.append(body);
    let mut nest = Nest { label, flag: None };
    match nest.block(b, rest.clone(), false, MOST_ADDED) {
        Some(nested) if depth(&nested) <= DEEPEST.max(depth(&rest) + 1) => {
            nest.flag.iter().for_each(|&flag| declare(b, flag));
            b.append(nested);
        }
        _ => breakable(b, Statement::Block(label, rest)),
    }
}

/// Removes the exits from one label, by putting what follows each in the branch that does not take it.
struct Nest {
    label: Label,
    /// Set by an exit, where several branches do not take it.
    flag: Option<Variable>,
}

impl Nest {
    /// `is_tested` says that the flag guards something after the block. It fails if it would add more than `room` levels.
    fn block(
        &mut self,
        b: &mut Builder,
        mut block: Block,
        is_tested: bool,
        room: usize,
    ) -> Option<Block> {
        let Some(first) = block.iter().position(|one| one.exits(self.label)) else {
            return Some(block);
        };
        let (mut rest, mut statement) = (block.split_off(first + 1), block.pop()?);
        if let Statement::Exit(_) = statement {
            if is_tested {
                let flag = *self.flag.get_or_insert_with(|| new_flag(b));
                block.push(set(b, flag));
            }
            return Some(block);
        }
        let room = room.checked_sub(usize::from(!rest.is_empty()))?;
        let goes_on = |branch: &&mut Block| !branch.last().is_some_and(Statement::always_exits);
        match &mut statement.blocks_mut().filter(goes_on).collect::<Vec<_>>()[..] {
            [] => rest.clear(),
            [only] => only.append(&mut rest),
            _ => {}
        }
        for branch in statement.blocks_mut() {
            *branch = self.block(b, take(branch), is_tested || !rest.is_empty(), room)?;
        }
        block.push(statement);
        if let (false, Some(flag)) = (rest.is_empty(), self.flag) {
            let rest = self.block(b, rest, is_tested, room)?;
            block.extend(b.nested(|b| {
                let has_left = b.load(flag);
                b.branch(has_left, [Block::new(), rest]);
            }));
        }
        Some(block)
    }
}

/// Adds a loop or a block that is to be left by `break`, which can go no further.
fn breakable(b: &mut Builder, mut statement: Statement) {
    let own = statement.label().expect("a loop or a block");
    let flags: Vec<_> = (targets(&statement).into_iter())
        .map(|target| (target, new_flag(b)))
        .collect();
    let is_switch = matches!(&statement, Statement::Block(_, body) if matches!(body[..], [Statement::Switch(..)]));
    for body in statement.blocks_mut() {
        redirect(b, body, &flags, own);
        if is_switch {
            body[0]
                .blocks_mut()
                .for_each(|case| pass_switches(b, case, own));
        } else {
            pass_switches(b, body, own);
        }
    }
    flags.iter().for_each(|&(_, flag)| declare(b, flag));
    b.push(statement);
    for (target, flag) in flags {
        let has_left = b.load(flag);
        b.when(has_left, |b| b.push(Statement::Exit(target)));
    }
}

/// The loops and blocks around a statement that it leaves.
fn targets(statement: &Statement) -> Vec<Label> {
    let (mut known, mut targets) = (foldhash::HashSet::default(), Vec::new());
    known.insert(Label::KERNEL);
    walk(std::slice::from_ref(statement), &mut |inner| match *inner {
        Statement::Exit(target) if known.insert(target) => targets.push(target),
        _ => known.extend(inner.label()),
    });
    targets
}

/// Makes each exit that has a flag set it, and leave `own` instead.
fn redirect(b: &mut Builder, block: &mut Block, flags: &[(Label, Variable)], own: Label) {
    for statement in block.iter_mut().filter(|one| one.label().is_none()) {
        let inner = statement.blocks_mut();
        inner.for_each(|inner| redirect(b, inner, flags, own));
    }
    if let Some(&Statement::Exit(target)) = block.last()
        && let Some(&(_, flag)) = flags.iter().find(|pair| pair.0 == target)
    {
        block.pop();
        block.extend([set(b, flag), Statement::Exit(own)]);
    }
}

/// Takes the exits from `label` out through each switch that they are in.
fn pass_switches(b: &mut Builder, block: &mut Block, label: Label) {
    *block = b.nested(|b| {
        for mut statement in take(block) {
            match statement {
                Statement::Switch(..) if statement.exits(label) => {
                    let own = b.label();
                    breakable(b, Statement::Block(own, vec![statement]));
                    continue;
                }
                Statement::If(_, ref mut branches) => {
                    let branches = branches.iter_mut();
                    branches.for_each(|branch| pass_switches(b, branch, label));
                }
                _ => {}
            }
            b.push(statement);
        }
    });
}

fn new_flag(b: &mut Builder) -> Variable {
    b.variable(VariableDef::new("left", Space::Local, Type::BOOL))
}

fn declare(b: &mut Builder, flag: Variable) {
    let no = b.literal(false);
    b.push(Statement::Declare(flag, no));
}

fn set(b: &mut Builder, flag: Variable) -> Statement {
    Statement::Store(flag.into(), b.literal(true), b.span)
}
