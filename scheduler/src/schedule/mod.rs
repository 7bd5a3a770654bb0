//! Scheduling: from a plan and a device's facts to steps that a backend encodes without deciding anything.
//!
//! The passes run in the order that `Schedule::attempt` names them.

mod bake;
mod check;
mod gate;
mod lower;
mod memory;
mod optimize;
mod pipelines;
mod samplers;
mod share;
mod steps;
mod transfers;
mod values;
mod work;
mod zero;

pub use check::check_resource;
pub use gate::Report;
pub use memory::{Allocation, AllocationKind, Memory, Place};
pub use optimize::{BakedKernel, GeneratedKernel, Refusal, Rewrite, Rewrites};
pub use pipelines::{Pipeline, Refused};
pub use steps::{BindGroup, Dispatch, Entry, Step};
pub use values::Values;
pub use work::{Nodes, ROW_ALIGNMENT, Resources, TexelCopy};

use optimize::Packing;

use crate::{
    Plan, Result,
    device_facts::DeviceFacts,
    graph::{NodeKind, ResourceKey},
    plan::{Observed, Renaming},
    shader::KernelDef,
};

/// How freely the scheduler may rewrite the nodes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Optimize {
    /// Fuse, batch and share memory. Floats stay within what WGSL allows.
    #[default]
    On,
    /// As `On`, but floats are bit for bit those of the nodes as written.
    Exact,
    /// Run the nodes as written.
    Off,
}

/// What, besides the plan and the device, decides a schedule.
#[derive(Clone, Debug, Default)]
pub struct ScheduleOptions {
    /// How freely to rewrite.
    pub optimize: Optimize,
    /// Whether to poison uninitialised scratch.
    pub checked: bool,
    /// Whether other executables see the persistent resources, so that each needs an allocation of its own.
    pub shared_state: bool,
    /// Resources that the host application uses directly. Each needs an allocation of its own.
    pub exported: Vec<ResourceKey>,
    /// What the device refused of earlier schedules of the plan.
    pub refused: Refused,
}

/// A plan, made concrete for one device.
#[derive(Debug)]
pub struct Schedule {
    /// The graph's resources, and the scheduler's temporaries.
    pub resources: Resources,
    /// Where they live.
    pub memory: Memory,
    /// The values that launches are given.
    pub values: Values,
    /// The distinct kernels to compile.
    pub pipelines: Vec<Pipeline>,
    /// The distinct bind groups to make.
    pub bind_groups: Vec<BindGroup>,
    /// One run.
    pub steps: Vec<Step>,
    /// For each indirect launch, a count that was past the device's limit in the last run.
    pub report: Option<Report>,
    /// For each `while`, whether it stopped at its greatest count in the last run.
    pub exhausted: Option<Report>,
    /// The nodes of each dispatch that reports a loop which the driver cuts short.
    pub watched_loops: Vec<Nodes>,
    /// What works and deserves a look.
    pub warnings: Vec<String>,
    /// The rewritten kernels that were given up on the way to this schedule.
    pub refused: Refused,
    /// The user's kernels that went into a pipeline, by name, in the order of their first use.
    pub kernel_names: Vec<String>,
    /// The copies that were renamed away, and the resources that went with them.
    pub renaming: Renaming,
    explanation: optimize::Explanation,
    largest_pack: u64,
}

impl Schedule {
    /// Schedules `plan` for `device`, or says what the device lacks.
    pub fn new(plan: &Plan, device: &DeviceFacts, options: &ScheduleOptions) -> Result<Self> {
        let optimized = options.optimize != Optimize::Off;
        let observed = Observed {
            exported: &options.exported,
            poison: options.checked,
        };
        let coalesced = optimized.then(|| plan.coalesce(observed));
        let Some((renamed, renaming)) = coalesced.flatten() else {
            return Self::fitting(plan, device, options);
        };
        // Errors must name the resources that the user bound.
        let graph = plan.graph().data();
        check::check_work(graph, &graph.resources, &lower::lower(plan, None), device)?;
        Ok(Self {
            renaming,
            ..Self::fitting(&renamed, device, options)?
        })
    }

    /// A schedule whose packs and rewritten kernels fit the device.
    fn fitting(plan: &Plan, device: &DeviceFacts, options: &ScheduleOptions) -> Result<Self> {
        let limits = &device.limits;
        let most = limits
            .max_storage_binding_size
            .min(limits.max_buffer_size)
            .min(u32::MAX.into());
        let (mut options, mut packing) = (options.clone(), Packing::Hopeful);
        loop {
            match Self::attempt(plan, device, &mut options, packing)? {
                Some(schedule) if schedule.largest_pack <= most || packing == Packing::Safe => {
                    return Ok(schedule);
                }
                Some(_) => packing = Packing::Safe,
                None => {}
            }
        }
    }

    /// Returns `None` if a rewritten kernel does not suit the device, which `options` then says.
    fn attempt(
        plan: &Plan,
        device: &DeviceFacts,
        options: &mut ScheduleOptions,
        packing: Packing,
    ) -> Result<Option<Self>> {
        let (graph, outputs) = (plan.graph().data(), plan.output_keys());
        let mut resources = graph.resources.clone();

        let mut waves = lower::lower(plan, None);
        check::check_work(graph, &resources, &waves, device)?;
        bake::bake(graph, &mut waves, options);
        let (packs, explanation) =
            optimize::optimize(plan, &mut waves, &mut resources, device, options, packing);
        samplers::adapt(&mut waves, &resources, device);
        zero::zero(&mut waves, &resources, outputs, options);
        if options.optimize != Optimize::Off {
            transfers::into_launches(&mut waves, &resources, device);
        }
        let (mut waves, reports) = gate::gate(waves, &mut resources, device)?;
        check::check_work(graph, &resources, &waves, device)?;
        let reported = reports.indirect.iter().chain(&reports.exhausted);
        let reported = reported.map(|report| report.words.resource);
        let kept: Vec<_> = outputs
            .iter()
            .chain(&options.exported)
            .copied()
            .chain(reported)
            .collect();
        let memory = memory::place(&mut waves, &mut resources, &packs, &kept, device, options)?;
        let (values, offsets) = Values::gather(graph, &waves, &device.limits)?;
        let kernels = kernels_in(plan, &waves);
        let mut warnings = options.refused.warnings.clone();
        warnings.extend(kernels.iter().flat_map(|kernel| kernel.warnings()).cloned());
        let Some(pipelines) = pipelines::print(&waves, device, &mut options.refused)? else {
            return Ok(None);
        };
        let mut assembler = steps::Assembler {
            offsets,
            pipelines,
            ..Default::default()
        };
        let steps = assembler.steps(waves);

        let bind_groups = Vec::from_iter(assembler.bind_groups);
        let largest_pack = packs
            .iter()
            .map(|pack| resources[pack.whole].extent())
            .max()
            .unwrap_or(0);
        Ok(Some(Self {
            resources,
            memory,
            values,
            pipelines: assembler.pipelines.into_values().collect(),
            bind_groups,
            steps,
            report: reports.indirect,
            exhausted: reports.exhausted,
            watched_loops: assembler.watched_loops,
            warnings,
            refused: options.refused.clone(),
            kernel_names: kernels.iter().map(|kernel| kernel.name.clone()).collect(),
            renaming: Renaming::default(),
            explanation,
            largest_pack,
        }))
    }

    /// What was fused and batched, and why the rest was not.
    pub fn rewrites(&self) -> Rewrites {
        self.explanation.rewrites(&self.pipelines)
    }
}

/// The user's kernels that some work runs, in the order of their first use.
fn kernels_in<'a>(plan: &'a Plan, waves: &work::Waves) -> Vec<&'a KernelDef> {
    let (graph, mut kernels) = (
        plan.graph().data(),
        indexmap::IndexSet::<_, foldhash::fast::RandomState>::default(),
    );
    work::walk(waves, &mut |work| {
        let work::Work::Launch(call) = work else {
            return;
        };
        kernels.extend(
            call.nodes
                .iter()
                .filter_map(|&node| match &graph.nodes[node].kind {
                    NodeKind::Launch(launch) => Some(launch.kernel),
                    _ => None,
                }),
        );
    });
    kernels
        .into_iter()
        .map(|key| &*graph.kernels[key])
        .collect()
}
