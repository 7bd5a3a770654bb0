//! Makes the launches of one primitive's kernels.

use std::sync::Arc;

use kernelgraph_ir::Type;
use smallvec::smallvec;

use super::{
    source::{Kernels, Operation, Stage},
    variant::PrimitiveVariant,
};
use crate::{
    Lifetime, Result,
    device_facts::DeviceFacts,
    graph::{Argument, Coverage, ItemCount, LaidOut, NodeKey, Slice},
    schedule::{
        explain::Rewriting,
        gate::builtin,
        work::{Call, Resources, Work, temporary},
    },
};

/// The most loop turns that a kernel takes for each tile, or apart from its tiles.
const TURNS_IN_A_TILE: u64 = 512;

/// The items that a launch takes: those in use, or one for each `divisor` of them.
#[derive(Clone, Copy)]
pub(super) struct Level {
    pub count: ItemCount,
    pub most: u32,
    pub divisor: u32,
}

impl Level {
    pub fn len(self) -> u32 {
        self.most.div_ceil(self.divisor)
    }

    /// The level with one item for each `share` of these.
    pub fn above(self, share: u32) -> Self {
        Self {
            divisor: self.divisor * share,
            ..self
        }
    }
}

/// One launch, with the names that `kernels/common.wgsl` has for its numbers and the kernel has for its buffers.
pub(super) struct Launch<'a> {
    pub stage: Stage,
    pub operation: Operation<'a>,
    pub level: Level,
    pub workgroups: u32,
    pub numbers: &'a [(&'static str, u32)],
    /// A buffer that is left out is bound to a word that the kernel ignores.
    pub buffers: &'a [(&'static str, Option<Slice>)],
}

/// The work of one primitive so far, in order.
pub(super) struct Expansion<'a> {
    pub device: &'a DeviceFacts,
    pub resources: &'a mut Resources,
    pub kernels: &'a mut Kernels,
    pub variant: PrimitiveVariant,
    pub node: NodeKey,
    pub node_name: String,
    pub work: Vec<Work>,
}

impl Expansion<'_> {
    pub fn temporary(&mut self, purpose: &str, words: u32) -> Slice {
        let name = format!("{}/{purpose}", self.node_name);
        temporary(
            self.resources,
            &name,
            4 * u64::from(words),
            Lifetime::Uninitialized,
        )
    }

    pub fn tiles(&self, level: Level) -> u32 {
        level.len().div_ceil(self.variant.tile())
    }

    /// The tiles that each workgroup takes so that there are at most `most` workgroups, and how many there then are.
    pub fn spans(&self, level: Level, most: u32) -> (u32, u32) {
        let span = self.tiles(level).div_ceil(most);
        (span, self.tiles(level).div_ceil(span))
    }

    pub fn fill(&mut self, target: Slice, word: u32) {
        if !target.is_empty() {
            self.work.push(Work::Launch(builtin::fill(
                target,
                word,
                smallvec![self.node],
            )));
        }
    }

    pub fn copy(&mut self, from: Slice, to: Slice) {
        self.work.push(Work::Launch(builtin::copy_words(
            from,
            to,
            smallvec![self.node],
        )));
    }

    pub fn launch(&mut self, launch: Launch<'_>) -> Result<()> {
        let Launch {
            stage,
            operation,
            level,
            ..
        } = launch;
        let kernel = self
            .kernels
            .get(stage, operation, self.variant, self.device)?;
        let (grid, row) = builtin::grid_of(launch.workgroups.into());
        let common = [
            ("row", row),
            ("most", level.most),
            ("divisor", level.divisor),
            ("identity", operation.identity()),
        ];
        let counter = match level.count {
            ItemCount::Host(_) => None,
            ItemCount::Device(word) => Some(word),
        };
        let buffer = |name: &str| {
            let mut all = launch.buffers.iter().copied().chain([("counter", counter)]);
            all.find(|it| it.0 == name)?.1.map(builtin::bindable)
        };
        let number = |name: &str| match name.strip_suffix("_start") {
            Some(binding) => buffer(binding).map_or(0, |(_, lead)| lead / 4),
            None => (launch.numbers.iter().chain(&common))
                .find(|it| it.0 == name)
                .map_or(0, |it| it.1),
        };
        let arguments = kernel.bindings.iter().map(|binding| {
            let value = match (&binding.layout, buffer(&binding.name), level.count) {
                (_, Some((slice, _)), _) => return Argument::Slice(slice, Coverage::Partial),
                (Some(Type::Struct(of)), ..) => builtin::words(&Vec::from_iter(
                    of.members.iter().map(|it| number(&it.name)),
                )),
                (_, _, ItemCount::Host(amount)) if binding.name == "counter" => {
                    let mut value = LaidOut::default();
                    builtin::push_amount(&mut value, amount);
                    value
                }
                _ => builtin::words(&[0]),
            };
            Argument::Value(Arc::new(value))
        });
        let call = builtin::launch(
            kernel.clone(),
            grid,
            arguments.collect(),
            smallvec![self.node],
        );
        let most_turns = match (stage, operation) {
            (_, Operation::User(function)) if function.has_loop => None,
            // Each turn of its search goes back by at least a tile.
            (
                Stage::Scan {
                    looks_back: true, ..
                },
                _,
            ) => Some(u64::MAX),
            _ => Some((1 + u64::from(number("span"))) * TURNS_IN_A_TILE),
        };
        let changes = vec![self.variant.to_string()];
        let rewriting = Some(Arc::new(Rewriting {
            changes,
            ..Rewriting::of(&call)
        }));
        self.work.push(Work::Launch(Call {
            most_turns,
            rewriting,
            ..call
        }));
        Ok(())
    }
}
