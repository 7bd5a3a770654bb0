//! Fuses and batches launches, where the analysis proves that the results stay the same.
//!
//! `gather` reads the work into the optimiser's own `model` and `kernel`s, `joins` its edges, and `unroll` writes
//! out the turns of blocks. Then the passes run:
//!
//! 1. `fuse` puts launches into `group`s, each with the `shape` of its dispatch.
//! 2. `cut` splits each group into `body`s that fit the device. A body keeps elements in `registers`,
//!    and rolls its repeats into loops.
//! 3. `pack` picks the resources that share a buffer.
//! 4. `batch` puts the bodies of one step side by side, and `assemble` writes a recipe for them.
//!
//! `rewrite` runs those within a budget for compiling, and gives its choices as plain data. `emit` has the IR's
//! passes build each recipe, and turns the choices back into work, with a `refusal` for each launch that stays apart.

mod assemble;
mod batch;
mod body;
mod cut;
mod emit;
mod fuse;
mod gather;
mod group;
mod joins;
mod kernel;
mod model;
mod pack;
mod refusal;
mod registers;
mod rewrite;
mod shape;
#[cfg(test)]
mod tests;
mod unroll;

use fuse::Fusing;
use gather::Gathered;
use model::{Limits, Scope};
use pack::Packs;
pub(super) use pack::{ALIGNMENT, Packing};
use rewrite::Budget;
pub(super) use {
    cut::longest_fit, model::MOST_FUSED_WORK, refusal::Cause, unroll::greatest_divisor,
};

use super::{
    Optimize, ScheduleOptions,
    explain::Obstructions,
    memory::Pack,
    work::{Resources, Waves},
};
use crate::{Plan, device_facts::DeviceFacts};

/// The stages that may be compiled for any graph, and for each of its kernels besides.
const BASE_BUDGET: usize = 256;
const BUDGET_PER_KERNEL: usize = 4;
/// The kernels that may be compiled for any graph only because its buffers are packed.
const BASE_REBOUND: usize = 8;

/// Rewrites `waves`, and returns the packs that the new work binds. `kernels` counts those that have been generated.
#[tracing::instrument(level = "debug", skip_all)]
pub(super) fn optimize(
    plan: &Plan,
    waves: &mut Waves,
    resources: &mut Resources,
    device: &DeviceFacts,
    options: &ScheduleOptions,
    (packing, kernels): (Packing, &mut usize),
) -> (Vec<Pack>, Obstructions) {
    let fusing = match options.optimize {
        Optimize::Exact => Fusing::Exact,
        _ => Fusing::On,
    };
    let limits = Limits::of(device);
    let gathered = Gathered::new(plan, waves, limits, fusing, options);
    let scopes = gathered.blocks.iter().map(|block| Scope {
        tasks: &block.tasks,
        once: block.once,
        rounds: block.rounds,
        resources: &gathered.resources,
        limits: &limits,
    });
    let scopes: Vec<_> = scopes.collect();
    let budget = Budget {
        stages: BASE_BUDGET + BUDGET_PER_KERNEL * gathered.kernels.len(),
        rebound: BASE_REBOUND + BUDGET_PER_KERNEL * gathered.kernels.len(),
    };
    let attempt = |packs| rewrite::rewrite(&scopes, packs, fusing, budget);
    let tasks = || scopes.iter().flat_map(|scope| scope.tasks);
    let packs = || Packs::new(tasks(), &gathered.resources, &limits, packing);
    let packed = attempt(packs()).or_else(|hindering| attempt(packs().without(&hindering)));
    let unpacked = || {
        attempt(Packs::new([].iter(), &gathered.resources, &limits, packing))
            .expect("with no packs, every launch can run as written")
    };
    let choices = match packed {
        Ok(packed) => packed.unless_dearer_than(unpacked, &scopes),
        Err(_) => unpacked(),
    };
    let (new, packs, obstructions) = emit::emit(plan, &gathered, choices, resources, kernels);
    *waves = new;
    (packs, obstructions)
}
