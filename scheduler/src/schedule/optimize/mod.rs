//! Fuses and batches launches, where the analysis proves that the results stay the same.
//!
//! `gather` reads the work into the optimiser's own `model` and `kernel`s, and `unroll` writes out the
//! turns of blocks. Then the passes run:
//!
//! 1. `fuse` puts launches into `group`s, each with the `shape` of its dispatch.
//! 2. `cut` splits each group into `body`s that fit the device. A body keeps elements in `registers`,
//!    and `roll`s its repeats into loops.
//! 3. `pack` picks the resources that share a buffer.
//! 4. `batch` puts the bodies of one step side by side, and `assemble` makes a program of them.
//!
//! `rewrite` runs those within a budget for compiling, `emit` turns the result back into work, and
//! `explain` says what happened, with each `refusal`.

mod assemble;
mod batch;
mod body;
mod cut;
mod emit;
mod explain;
mod fuse;
mod gather;
mod group;
mod kernel;
mod model;
mod pack;
mod refusal;
mod registers;
mod rewrite;
mod roll;
mod shape;
#[cfg(test)]
mod tests;
mod unroll;

use std::sync::Arc;

pub(super) use explain::Explanation;
pub use explain::{GeneratedKernel, Refusal, Rewrite, Rewrites};
use fuse::Fusing;
use gather::Gathered;
use model::{Limits, Scope};
use pack::Packs;
pub(super) use pack::{ALIGNMENT, Packing};

use super::{
    Optimize, ScheduleOptions,
    memory::Pack,
    work::{Resources, Waves},
};
use crate::{
    Plan,
    codegen::Program,
    device_facts::DeviceFacts,
    kernel_info::obstacles,
    shader::{KernelDef, Shader},
};

/// The stages that may be compiled for any graph, and for each of its kernels besides.
const BASE_BUDGET: usize = 256;
const BUDGET_PER_KERNEL: usize = 4;

/// Rewrites `waves`, and returns the packs that the new work binds.
pub(super) fn optimize(
    plan: &Plan,
    waves: &mut Waves,
    resources: &mut Resources,
    device: &DeviceFacts,
    options: &ScheduleOptions,
    packing: Packing,
) -> (Vec<Pack>, Explanation) {
    let fusing = match options.optimize {
        Optimize::On => Fusing::On,
        Optimize::Exact => Fusing::Exact,
        Optimize::Off => return Default::default(),
    };
    let limits = Limits::of(device);
    let gathered = Gathered::new(plan, waves, limits, fusing, options);
    let scopes = gathered.blocks.iter().map(|block| Scope {
        tasks: &block.tasks,
        once: block.once,
        resources: &gathered.resources,
        limits: &limits,
    });
    let scopes: Vec<_> = scopes.collect();
    let budget = BASE_BUDGET + BUDGET_PER_KERNEL * gathered.kernel_count();
    let attempt = |mut packs: Packs| {
        let mut count = 0;
        let mut compile = |program: &Program<'_>| {
            count += 1;
            generate(&format!("fused#{}", count - 1), program, device)
        };
        Some((
            rewrite::rewrite(&scopes, &mut packs, fusing, budget, &mut compile)?,
            packs,
        ))
    };
    let tasks = scopes.iter().flat_map(|scope| scope.tasks);
    let (rewritten, packs) = attempt(Packs::new(tasks, &gathered.resources, &limits, packing))
        .or_else(|| attempt(Packs::new([].iter(), &gathered.resources, &limits, packing)))
        .expect("with no packs, every launch can run as written");
    let (new, packs, explanation) = emit::emit(plan, &gathered, rewritten, &packs, resources);
    *waves = new;
    (packs, explanation)
}

/// A program as a kernel, if it is valid and the device can run it.
fn generate(name: &str, program: &Program<'_>, device: &DeviceFacts) -> Option<Arc<KernelDef>> {
    let shader = Shader::new(name, &program.to_wgsl(device.open_gl)).ok()?;
    let kernel = KernelDef::new(name, Arc::new(shader), 0);
    obstacles(&kernel, device)
        .is_empty()
        .then(|| Arc::new(kernel))
}
