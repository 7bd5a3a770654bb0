//! Keeps blocks within the depth that compilers take.

use std::mem::take;

use super::Target;
use crate::{
    Block, Kernel, Label, Result, Span, Statement, builder::Builder, diagnostic::ensure,
    passes::checked, visit::depth,
};

/// The most braces that naga nests, and the most statements that Tint does.
const LIMIT: usize = 127;

/// A chain of `else if` that is longer than this is made flat.
const LONGEST_CHAIN: usize = 16;

/// Writes each long chain of `else if` as a row of branches that leave one block, as each `else` is a level deeper.
#[tracing::instrument(level = "trace", skip_all)]
pub(super) fn flatten_chains(mut kernel: Kernel) -> Kernel {
    if depth(&kernel.body) <= LONGEST_CHAIN {
        return kernel;
    }
    let body = take(&mut kernel.body);
    let mut b = Builder::extending(kernel);
    statements(&mut b, body);
    checked("flattening chains", b.finish())
}

fn statements(b: &mut Builder, block: Block) {
    for mut statement in block {
        let links = std::iter::successors(Some(&statement), |link| match link {
            Statement::If(_, [_, reject]) => reject.last(),
            _ => None,
        });
        if links.take(LONGEST_CHAIN + 1).count() > LONGEST_CHAIN {
            let label = b.label();
            let body = b.nested(|b| chain(b, statement, label));
            b.labelled(label, body);
            continue;
        }
        for inner in statement.blocks_mut() {
            *inner = b.nested(|b| statements(b, take(inner)));
        }
        b.push(statement);
    }
}

fn chain(b: &mut Builder, first: Statement, label: Label) {
    let mut link = Some(first);
    while let Some(Statement::If(condition, [accept, mut reject])) = link {
        b.when(condition, |b| {
            statements(b, accept);
            b.push(Statement::Exit(label));
        });
        link = reject.pop();
        statements(b, reject);
    }
    statements(b, Vec::from_iter(link));
}

/// Fails at the first statement that is too deep for the target.
pub(super) fn check(kernel: &Kernel, target: Target) -> Result<()> {
    // Tint counts a statement and its braces as a level each.
    let each = usize::from(target.browser);
    within(kernel, &kernel.body, 1 + each, each, Span::default())
}

fn within(kernel: &Kernel, block: &Block, level: usize, each: usize, around: Span) -> Result<()> {
    ensure!(
        level <= LIMIT,
        around,
        "with calls inlined, the blocks here nest more deeply than the device's compiler allows ({LIMIT} levels{})",
        [
            ", of which a `switch` takes 2",
            ", of which a block takes 2 and a `switch` 3"
        ][each]
    );
    for statement in block {
        let (levels, span) = match *statement {
            Statement::If(condition, _) => (1 + each, kernel[condition].span),
            Statement::Loop(.., span) => (1 + each, span),
            Statement::Switch(selector, _) => (2 + each, kernel[selector].span),
            Statement::Block(_, ref body) if matches!(body[..], [Statement::Switch(..)]) => {
                (0, around)
            }
            _ => (2 + each, around),
        };
        let span = if span == Span::default() {
            around
        } else {
            span
        };
        for inner in statement.blocks() {
            within(kernel, inner, level + levels, each, span)?;
        }
    }
    Ok(())
}
