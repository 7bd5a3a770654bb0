//! Scheduling: from a plan and a device's facts to steps that a backend encodes without deciding anything.
//!
//! The passes run in the order that `Schedule::packed` names them.

mod check;
mod gate;
mod lower;
mod memory;
pub(crate) mod opengl;
mod optimize;
mod samplers;
mod share;
mod steps;
mod transfers;
mod values;
mod work;
mod zero;

use std::sync::Arc;

pub use check::check_resource;
pub use gate::IndirectReport;
pub use memory::{Allocation, AllocationKind, Memory, Place};
pub use optimize::{GeneratedKernel, Refusal, Rewrite, Rewrites};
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
    /// Whether to poison uninitialised scratch and report indirect counts past the limit.
    pub checked: bool,
    /// Whether other executables see the persistent resources, so that each needs an allocation of its own.
    pub shared_state: bool,
    /// Resources that the host application uses directly. Each needs an allocation of its own.
    pub exported: Vec<ResourceKey>,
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
    pub pipelines: Vec<Arc<KernelDef>>,
    /// For each pipeline, whether every loop that this schedule's launches can reach is proved to end.
    pub loops_end: Vec<bool>,
    /// The distinct bind groups to make.
    pub bind_groups: Vec<BindGroup>,
    /// One run.
    pub steps: Vec<Step>,
    /// What to look at after each run, in the checked mode.
    pub report: Option<IndirectReport>,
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

    /// A schedule whose packs fit the device.
    fn fitting(plan: &Plan, device: &DeviceFacts, options: &ScheduleOptions) -> Result<Self> {
        let schedule = Self::packed(plan, device, options, Packing::Hopeful)?;
        let limits = &device.limits;
        let most = limits
            .max_storage_binding_size
            .min(limits.max_buffer_size)
            .min(u32::MAX.into());
        if schedule.largest_pack <= most {
            Ok(schedule)
        } else {
            Self::packed(plan, device, options, Packing::Safe)
        }
    }

    fn packed(
        plan: &Plan,
        device: &DeviceFacts,
        options: &ScheduleOptions,
        packing: Packing,
    ) -> Result<Self> {
        let (graph, outputs) = (plan.graph().data(), plan.output_keys());
        let mut resources = graph.resources.clone();

        let mut waves = lower::lower(plan, None);
        check::check_work(graph, &resources, &waves, device)?;
        let (packs, explanation) =
            optimize::optimize(plan, &mut waves, &mut resources, device, options, packing);
        opengl::define_arithmetic(&mut waves, device)?;
        samplers::stop_filtering(&mut waves, &resources, device);
        zero::zero(&mut waves, &resources, outputs, options);
        if options.optimize != Optimize::Off {
            transfers::into_launches(&mut waves, &resources, device);
        }
        let (mut waves, report) = gate::gate(waves, &mut resources, device, options.checked)?;
        check::check_work(graph, &resources, &waves, device)?;
        let reported = report.iter().map(|report| report.words.resource);
        let kept: Vec<_> = outputs
            .iter()
            .chain(&options.exported)
            .copied()
            .chain(reported)
            .collect();
        let memory = memory::place(&mut waves, &mut resources, &packs, &kept, device, options)?;
        let (values, offsets) = Values::gather(graph, &waves, &device.limits)?;
        let kernel_names = kernel_names(plan, &waves);
        let mut assembler = steps::Assembler {
            offsets,
            ..Default::default()
        };
        let steps = assembler.steps(waves);

        let (pipelines, loops_end) = assembler.pipelines.into_iter().unzip();
        let bind_groups = Vec::from_iter(assembler.bind_groups);
        let largest_pack = packs
            .iter()
            .map(|pack| resources[pack.whole].extent())
            .max()
            .unwrap_or(0);
        Ok(Self {
            resources,
            memory,
            values,
            pipelines,
            loops_end,
            bind_groups,
            steps,
            report,
            kernel_names,
            renaming: Renaming::default(),
            explanation,
            largest_pack,
        })
    }

    /// What was fused and batched, and why the rest was not.
    pub fn rewrites(&self) -> Rewrites {
        self.explanation.rewrites()
    }
}

fn kernel_names(plan: &Plan, waves: &work::Waves) -> Vec<String> {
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
        .map(|key| graph.kernels[key].name.clone())
        .collect()
}
