//! What compiling came to, summed over an executable's devices and stages.

use std::sync::Arc;

use foldhash::HashSet;
use kernelgraph::{Lifetime, Result, Rewrites, internal::Amount};

use crate::{
    Executable,
    engine::{loops::CommandCounts, timing},
};

/// What an executable came to.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// The names of the kernels that went into a pipeline.
    pub compiled: Vec<String>,
    /// Dispatches in one run, with counts at their initial values and each `while` at its greatest.
    ///
    /// The single threads that check an indirect count or the end of a `while` are left out.
    pub dispatches: u64,
    /// The copy commands in one run, counted alike. A copy that became a dispatch, or was renamed away, is none.
    pub copies: u64,
    /// The clear commands in one run, those that zero scratch included.
    pub clears: u64,
    /// The device memory that it uses.
    pub device_bytes: u64,
    /// The part of that which is scratch.
    pub scratch_bytes: u64,
}

impl Executable {
    /// Its kernels, dispatches and memory, over all its devices.
    pub fn stats(&self) -> Stats {
        let (graph, mut stats) = (self.graph(), Stats::default());
        let initial = |count| graph.parameters[count].initial.as_count().unwrap_or(0);
        let (mut named, mut counted) = (HashSet::default(), HashSet::default());
        for part in self.programs() {
            let schedule = part.schedule();
            let new = schedule
                .kernel_names
                .iter()
                .filter(|name| !named.contains(*name));
            stats.compiled.extend(new.cloned());
            named.extend(schedule.kernel_names.iter().cloned());
            let count = |amount: Amount| amount.resolve(initial);
            let load = CommandCounts::of(&schedule.initial_form().steps, &count);
            stats.dispatches = stats
                .dispatches
                .saturating_add(schedule.initial_dispatches(graph));
            stats.copies = stats.copies.saturating_add(load.copies);
            stats.clears = stats.clears.saturating_add(load.clears);
            stats.device_bytes += schedule.values.bytes.len() as u64;
            for allocation in &schedule.memory.allocations {
                let key = allocation.residents[0];
                // A device's stages share what outlives them, which may be scratch to the graph.
                let (lifetime, bytes) = match schedule.resources[key].lifetime {
                    Lifetime::Imported => continue,
                    Lifetime::Persistent
                        if !counted.insert((Arc::as_ptr(&part.context.contents), key)) =>
                    {
                        continue;
                    }
                    Lifetime::Persistent => (
                        graph
                            .resources
                            .get(key)
                            .map_or(Lifetime::Persistent, |def| def.lifetime),
                        allocation.kind.bytes(),
                    ),
                    scratch => (scratch, allocation.kind.bytes()),
                };
                stats.device_bytes += bytes;
                stats.scratch_bytes += if lifetime.outlives_run() { 0 } else { bytes };
            }
        }
        stats
    }

    /// Fails if a [profile](Self::profile) is sure to be too long.
    #[doc(hidden)]
    pub fn check_profile(&self) -> Result<()> {
        let value = |count| self.values.get(self.graph(), count).as_count().unwrap_or(0);
        self.programs().try_for_each(|part| {
            timing::check_length(&part.schedule().initial_form().steps, &|amount| {
                amount.resolve(value)
            })
        })
    }

    /// What was fused, batched and restructured, the generated WGSL, and the reason for what was not.
    pub fn rewrites(&self) -> Rewrites {
        let mut all = Rewrites::default();
        for mut part in self.programs().map(|part| part.schedule().rewrites()) {
            for dispatch in &mut part.dispatches {
                dispatch.kernel += all.kernels.len();
            }
            all.kernels.append(&mut part.kernels);
            all.dispatches.append(&mut part.dispatches);
            all.baked.append(&mut part.baked);
            all.measurements.append(&mut part.measurements);
            part.sizes.retain(|name| !all.sizes.contains(name));
            all.sizes.append(&mut part.sizes);
            all.refusals.append(&mut part.refusals);
        }
        all
    }

    /// What works here but deserves a look: a kernel that browsers would refuse, an optimisation that was undone,
    /// and the [plan's warnings](crate::Plan::warnings).
    pub fn warnings(&self) -> Vec<String> {
        let (all, mut seen) = (
            self.programs()
                .flat_map(|it| it.schedule().warnings.clone()),
            HashSet::default(),
        );
        all.filter(|warning| seen.insert(warning.clone()))
            .chain(self.plan().warnings())
            .collect()
    }
}
