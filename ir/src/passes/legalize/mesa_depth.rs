//! Keeps branches within the depth that llvmpipe follows. It ignores any deeper condition, and says nothing.
//!
//! Mesa nests more than the source does. What follows a statement that may exit goes a level deeper, and so does each
//! further case of a switch. In a kernel that comes near the limit, long rows of either are made flat.

use std::mem::{replace, take};

use foldhash::HashSet;

use crate::{
    Block, Case, Expression, Kernel, Label, Op, Result, Span, Statement, Value, Variable,
    builder::Builder, diagnostic::bail, passes::checked,
};

/// llvmpipe follows 80 levels, and naga and Mesa may add a few.
const DEEPEST: usize = 72;

/// A kernel that is no deeper than this stays within the limit once its exits are structured.
const SHALLOW: usize = 32;

/// The most statements of one block that may exit, in a kernel that is made flat.
const MOST_EXITS: usize = 4;

/// The most cases of one switch, in such a kernel.
const MOST_CASES: usize = 16;

#[tracing::instrument(level = "trace", skip_all)]
pub(super) fn flatten(mut kernel: Kernel) -> Kernel {
    if first_past(&kernel, &kernel.body, SHALLOW).is_none() {
        return kernel;
    }
    let body = take(&mut kernel.body);
    let mut b = Builder::extending(kernel);
    let body = block(&mut b, body);
    b.append(body);
    checked("flattening for Mesa", b.finish())
}

pub(super) fn check(kernel: &Kernel) -> Result<()> {
    match first_past(kernel, &kernel.body, DEEPEST) {
        Some(span) => bail!(
            span,
            "with calls inlined, the branches here nest more deeply than Mesa's software devices allow ({DEEPEST} levels)"
        ),
        None => Ok(()),
    }
}

/// The condition of the first branch that Mesa would put more than `room` levels deep.
fn first_past(kernel: &Kernel, block: &Block, mut room: usize) -> Option<Span> {
    block.iter().find_map(|statement| {
        let mut blocks = statement.blocks().zip(1..);
        let found = blocks.find_map(|(inner, position)| {
            let (levels, test) = match *statement {
                Statement::If(condition, _) => (1, condition),
                Statement::Switch(selector, _) => (position, selector),
                _ => return first_past(kernel, inner, room),
            };
            match room.checked_sub(levels) {
                Some(room) => first_past(kernel, inner, room),
                None => Some(kernel[test].span),
            }
        });
        room = room.saturating_sub(statement.escapes().into());
        found
    })
}

fn block(b: &mut Builder, statements: Block) -> Block {
    let statements = b.nested(|b| {
        for mut statement in statements {
            for inner in statement.blocks_mut() {
                *inner = block(b, take(inner));
            }
            match statement {
                Statement::Switch(selector, cases) if cases.len() > MOST_CASES => {
                    split_switch(b, selector, cases);
                }
                _ => b.push(statement),
            }
        }
    });
    match statements.iter().filter(|one| one.escapes()).count() {
        ..=MOST_EXITS => statements,
        _ => b.nested(|b| defer_exits(b, statements)),
    }
}

/// Writes a row of short switches, and then the last case for when none has matched.
fn split_switch(b: &mut Builder, selector: Value, mut cases: Vec<Case>) {
    let (no, yes) = (b.literal(false), b.literal(true));
    let (matched, last) = (b.declare("matched", no), cases.pop());
    for case in &mut cases {
        case.body
            .insert(0, Statement::Store(matched.into(), yes, b.span));
    }
    for some in cases.chunks(MOST_CASES - 1) {
        let (values, body) = Default::default();
        b.switch(selector, [some, &[Case { values, body }]].concat());
    }
    let matched = b.load(matched);
    b.branch(matched, [Block::new(), last.expect("a last case").body]);
}

/// Moves a block's exits to its end. Each is noted in a variable, which switches off the statements that follow.
fn defer_exits(b: &mut Builder, statements: Block) {
    let none = b.literal(0_u32);
    let mut exits = Deferred {
        taken: b.declare("exit", none),
        targets: Vec::new(),
    };
    for statement in statements {
        match statement {
            // These stay in scope for what follows.
            Statement::Declare(..) => b.push(statement),
            Statement::Let(value) => exits.compute(b, value),
            _ => exits.unless_taken(b, |b, exits| {
                let (label, mut body) = (b.label(), vec![statement]);
                exits.redirect(b, &mut body, label, &mut HashSet::default());
                b.labelled(label, body);
            }),
        }
    }
    let taken = b.load(exits.taken);
    for (target, number) in exits.targets.into_iter().zip(1_u32..) {
        let is_taken = b.apply_number(Op::Equal, taken, number);
        b.when(is_taken, |b| b.push(Statement::Exit(target)));
    }
}

struct Deferred {
    /// The position in `targets` of the exit that has been taken, counted from 1, or else 0.
    taken: Variable,
    targets: Vec<Label>,
}

impl Deferred {
    fn unless_taken(&mut self, b: &mut Builder, write: impl FnOnce(&mut Builder, &mut Self)) {
        let taken = b.load(self.taken);
        let goes_on = b.apply_number(Op::Equal, taken, 0);
        b.when(goes_on, |b| write(b, self));
    }

    /// A value is computed even after an exit, if that is harmless. Any other comes out of its branch in a variable.
    fn compute(&mut self, b: &mut Builder, value: Value) {
        let is_harmless = match &b[value].expression {
            Expression::Atomic(..) | Expression::UniformLoad(_) | Expression::Subgroup(..) => false,
            other => other.place().is_none_or(|place| !place.in_bounds),
        };
        if !is_harmless {
            let ty = b[value].ty.clone();
            let zero = b.zero(&ty);
            let result = b.declare("result", zero);
            let def = &mut b.kernel.values[value.index()];
            let expression = replace(&mut def.expression, Expression::Load(result.into()));
            self.unless_taken(b, |b, _| {
                let computed = b.emit(expression, ty);
                b.store(result, computed);
            });
        }
        b.push(Statement::Let(value));
    }

    /// Makes each exit from `block` note its target, and leave `label` instead. `own` gathers the labels within it.
    fn redirect(
        &mut self,
        b: &mut Builder,
        block: &mut Block,
        label: Label,
        own: &mut HashSet<Label>,
    ) {
        for statement in block.iter_mut() {
            own.extend(statement.label());
            for inner in statement.blocks_mut() {
                self.redirect(b, inner, label, own);
            }
        }
        if let Some(&Statement::Exit(target)) = block.last()
            && !own.contains(&target)
        {
            if !self.targets.contains(&target) {
                self.targets.push(target);
            }
            let before = self.targets.iter().take_while(|&&one| one != target);
            let number = b.literal(before.count() as u32 + 1);
            block.pop();
            block.push(Statement::Store(self.taken.into(), number, b.span));
            block.push(Statement::Exit(label));
        }
    }
}
