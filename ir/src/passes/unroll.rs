//! Writes out the turns of loops.
//!
//! Condition: the loop counts from a constant to a constant, and its counter never wraps.

use foldhash::HashMap;

use super::checked;
use crate::{
    Kernel, Label, Statement,
    analysis::CountedLoop,
    builder::Builder,
    copy::{Copier, Rewrite},
    visit::count,
};

/// The most turns that are written out whole, and the most statements that they may come to.
const MOST_TURNS: u32 = 33;
const MOST_STATEMENTS: usize = 3000;

/// Writes out each short loop whole, if there is any.
#[tracing::instrument(level = "trace", skip_all)]
pub fn unroll_short(kernel: &Kernel) -> Option<Kernel> {
    let (mut loops, mut chosen) = (CountedLoop::all(kernel), HashMap::default());
    size_after(&kernel.body, &mut loops, &mut chosen);
    let mut pass = Unroller { loops: chosen };
    (!pass.loops.is_empty()).then(|| checked("unrolling", kernel.rewritten(&mut pass)))
}

/// Chooses the loops of a block that are written out, from the inside, and returns the statements that it then has.
fn size_after<'k>(
    block: &[Statement],
    loops: &mut HashMap<Label, CountedLoop<'k>>,
    chosen: &mut HashMap<Label, (CountedLoop<'k>, u32)>,
) -> usize {
    let sizes = block.iter().map(|statement| {
        let inner = statement.blocks().map(|it| size_after(it, loops, chosen));
        let size = 1 + inner.sum::<usize>();
        let counted = statement.label().and_then(|label| loops.remove(&label));
        let keeps_a_loop = statement.blocks().flatten().any(|inner| {
            inner.any(
                &mut |it| matches!(it, Statement::Loop(label, ..) if !chosen.contains_key(label)),
            )
        });
        match counted.and_then(|it| Some((it, it.turns?))) {
            Some((counted, turns @ ..=MOST_TURNS))
                if size * turns as usize <= MOST_STATEMENTS && (turns <= 1 || !keeps_a_loop) =>
            {
                chosen.insert(counted.label, (counted, u32::MAX));
                size * turns as usize
            }
            _ => size,
        }
    });
    sizes.sum()
}

/// Gives each turn of an innermost loop the work of `factor`, where that is not too much code.
#[tracing::instrument(level = "trace", skip_all)]
pub(crate) fn unroll_partly(kernel: &Kernel, factor: u32) -> Kernel {
    let loops = CountedLoop::all(kernel).into_iter().filter(|(_, it)| {
        let is_small = count(it.body) * factor as usize <= 2 * MOST_STATEMENTS;
        it.turns.is_some() && is_small && !it.body.iter().any(Statement::has_loop)
    });
    let loops = loops.map(|(label, it)| (label, (it, factor))).collect();
    checked("unrolling", kernel.rewritten(&mut Unroller { loops }))
}

/// Each loop that is unrolled, with the turns that it writes out.
struct Unroller<'k> {
    loops: HashMap<Label, (CountedLoop<'k>, u32)>,
}

impl Rewrite for Unroller<'_> {
    fn statement(&mut self, b: &mut Builder, copier: &mut Copier<'_>, old: &Statement) -> bool {
        let Some(&(counted, factor)) = old.label().and_then(|label| self.loops.get(&label)) else {
            return false;
        };
        let turns = counted.turns.expect("only constant loops are chosen");
        let rounds = Some(turns / factor)
            .filter(|&rounds| rounds > 1)
            .unwrap_or(0);
        counted.replace(b, copier, |b, copier| {
            if rounds > 0 {
                let range = [0, rounds].map(|round| b.literal(round));
                b.counted_loop(range, 1, |b, round| {
                    for offset in 0..factor {
                        let offset = b.literal(offset);
                        let turn = b.scaled(round, factor, offset);
                        counted.emit_turn(b, copier, self, turn);
                    }
                });
            }
            for turn in rounds * factor..turns {
                let turn = b.literal(turn);
                counted.emit_turn(b, copier, self, turn);
            }
        });
        true
    }
}
