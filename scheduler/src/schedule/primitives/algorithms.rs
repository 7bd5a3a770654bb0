//! The launches that each primitive takes. There is at least one item, though none may be in use.

use std::ops::Range;

use kernelgraph_ir::Scalar;

use super::{
    launches::{Expansion, Launch, Level},
    source::{MOST_SPANS, Operation, Stage},
    variant::THREADS,
};
use crate::{Result, graph::Slice};

/// The most bins that a workgroup counts in its own memory, which is all that every device has.
const MOST_OWN_BINS: u32 = 4096;

/// One workgroup adds up this many tiles in about the time that another dispatch takes.
const TILES_FOR_A_DISPATCH: u32 = 4;

/// What a scan does with the total before each item.
#[derive(Clone, Copy)]
pub(super) enum ScanOutput {
    Prefixes(Slice),
    /// It moves the flagged `values` together, and counts them.
    Compacted {
        values: Slice,
        output: Slice,
        kept: Slice,
    },
}

impl Expansion<'_> {
    /// `empty` is the result when no items are in use.
    pub fn reduce(
        &mut self,
        operation: Operation<'_>,
        level: Level,
        [input, output]: [Slice; 2],
        empty: u32,
    ) -> Result<()> {
        let is_short = self.tiles(level) <= TILES_FOR_A_DISPATCH;
        let (span, workgroups) = self.spans(level, if is_short { 1 } else { self.variant.tile() });
        let totals = match workgroups {
            1 => output,
            _ => self.temporary("totals", workgroups),
        };
        self.launch(Launch {
            stage: Stage::Reduce,
            operation,
            level,
            workgroups,
            numbers: &[("span", span), ("empty", empty)],
            buffers: &[("input", Some(input)), ("output", Some(totals))],
        })?;
        match workgroups {
            1 => Ok(()),
            _ => self.reduce(
                operation,
                level.above(span * self.variant.tile()),
                [totals, output],
                empty,
            ),
        }
    }

    pub fn scan(
        &mut self,
        operation: Operation<'_>,
        level: Level,
        input: Slice,
        to: ScanOutput,
    ) -> Result<()> {
        let tiles = self.tiles(level);
        let looks_back = tiles > 1 && self.variant.polls.is_some();
        let earlier_tiles = if looks_back {
            let totals = self.temporary("totals", 2 * (1 + tiles));
            self.fill(totals, 0);
            ("totals", Some(totals))
        } else {
            let prefixes = (tiles > 1).then(|| self.tile_prefixes(operation, level, input));
            ("prefixes", prefixes.transpose()?)
        };
        let (output, values, kept) = match to {
            ScanOutput::Prefixes(output) => (output, None, None),
            ScanOutput::Compacted {
                values,
                output,
                kept,
            } => (output, Some(values), Some(kept)),
        };
        self.launch(Launch {
            stage: Stage::Scan {
                compacts: kept.is_some(),
                looks_back,
            },
            operation,
            level,
            workgroups: tiles,
            numbers: &[],
            buffers: &[
                ("input", Some(input)),
                ("output", Some(output)),
                ("values", values),
                ("kept", kept),
                earlier_tiles,
            ],
        })
    }

    /// Finds what comes before each tile, by a scan of the tiles' totals.
    fn tile_prefixes(
        &mut self,
        operation: Operation<'_>,
        level: Level,
        input: Slice,
    ) -> Result<Slice> {
        let tiles = self.tiles(level);
        let [totals, prefixes] = ["totals", "prefixes"].map(|it| self.temporary(it, tiles));
        self.launch(Launch {
            stage: Stage::Reduce,
            operation,
            level,
            workgroups: tiles,
            numbers: &[("span", 1)],
            buffers: &[("input", Some(input)), ("output", Some(totals))],
        })?;
        let above = level.above(self.variant.tile());
        self.scan(
            operation.of_totals(),
            above,
            totals,
            ScanOutput::Prefixes(prefixes),
        )?;
        Ok(prefixes)
    }

    /// The bins must hold zeros.
    pub fn histogram(&mut self, level: Level, [input, bins]: [Slice; 2]) -> Result<()> {
        let (span, workgroups) = self.spans(level, MOST_SPANS);
        let own_bins = bins
            .words()
            .clamp(THREADS, MOST_OWN_BINS)
            .next_power_of_two();
        self.launch(Launch {
            stage: Stage::Histogram { own_bins },
            operation: Operation::CountKeys(Scalar::U32),
            level,
            workgroups,
            numbers: &[("span", span), ("bins", bins.words())],
            buffers: &[("input", Some(input)), ("output", Some(bins))],
        })
    }

    /// A radix sort from the lowest digit up. Counting the digits before each pass costs another read of the keys, and
    /// in return no workgroup waits for another.
    pub fn sort(
        &mut self,
        scalar: Scalar,
        level: Level,
        keys: Slice,
        values: Option<Slice>,
        bits: Range<u32>,
    ) -> Result<()> {
        let (tiles, (span, spans)) = (self.tiles(level), self.spans(level, MOST_SPANS));
        let counts =
            (tiles > 1).then(|| [("counts in spans", tiles), ("counts of spans", spans + 1)]);
        let counts = counts.map(|it| it.map(|(name, rows)| self.temporary(name, rows * THREADS)));
        let spare_keys = self.temporary("keys", level.most);
        let spare_values = values.map(|_| self.temporary("values", level.most));
        let (mut from, mut to) = ([Some(keys), values], [Some(spare_keys), spare_values]);
        let operation = Operation::CountKeys(scalar);
        for shift in bits.clone().step_by(8) {
            let mask = (1 << (bits.end - shift).min(8)) - 1;
            let scatter = (
                Stage::Scatter {
                    has_values: values.is_some(),
                },
                tiles,
            );
            let counting =
                counts.map(|_| [(Stage::CountDigits, spans), (Stage::ScanDigits, THREADS)]);
            for (stage, workgroups) in counting.into_iter().flatten().chain([scatter]) {
                self.launch(Launch {
                    stage,
                    operation,
                    level,
                    workgroups,
                    numbers: &[("span", span), ("shift", shift), ("mask", mask)],
                    buffers: &[
                        ("input", from[0]),
                        ("output", to[0]),
                        ("values", from[1]),
                        ("new_values", to[1]),
                        ("in_span", counts.map(|it| it[0])),
                        ("spans", counts.map(|it| it[1])),
                    ],
                })?;
            }
            std::mem::swap(&mut from, &mut to);
        }
        // An odd number of passes ends in the spare buffers.
        let left = from
            .into_iter()
            .zip(to)
            .filter(|it| it.0.is_some() && from[0] != Some(keys));
        for (input, output) in left {
            self.launch(Launch {
                stage: Stage::Copy,
                operation,
                level,
                workgroups: tiles,
                numbers: &[],
                buffers: &[("input", input), ("output", output)],
            })?;
        }
        Ok(())
    }
}
