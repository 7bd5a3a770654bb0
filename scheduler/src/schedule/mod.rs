//! Scheduling: from a plan and a device's facts to steps that a backend encodes without deciding anything.
//!
//! The passes run in the order that `Attempt::form` and `Attempt::schedule` name them.

mod bake;
mod explain;
mod faults;
mod gate;
mod indices;
mod instrument;
mod limits;
mod lower;
mod memory;
mod optimize;
mod pipelines;
mod primitives;
mod restructure;
mod rewrites;
mod roll;
mod samplers;
mod share;
mod sizes;
mod steps;
mod swaps;
mod transfers;
mod tuning;
mod values;
mod work;
mod zero;

use std::sync::Arc;

pub use gate::Report;
pub use instrument::FindingsReport;
pub use limits::check_resource;
pub use memory::{Allocation, AllocationKind, Memory};
pub use pipelines::{Pipeline, Refused};
pub use primitives::PrimitiveVariant;
pub use rewrites::{BakedKernel, GeneratedKernel, Refusal, Rewrite, Rewrites};
pub use sizes::Sizes;
pub use steps::{BindGroup, BindGroupEntry, Dispatch, Step};
pub use tuning::{
    Choice, ChoiceSite, Measurement, Recipe, RewriteLevel, Search, Tuned, Tuning, fingerprint,
};
pub use values::Values;
pub use work::{Nodes, ROW_ALIGNMENT, Resources, TexelCopy};
pub use zero::POISON;

use self::{
    explain::Explanation, memory::Pack, optimize::Packing, restructure::Outcome, work::Waves,
};
use crate::{
    Plan, Result,
    device_facts::DeviceFacts,
    graph::{GraphData, NodeKey, NodeKind, ResourceKey},
    plan::Renaming,
    shader::KernelDef,
};

/// How freely the scheduler may rewrite the nodes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Optimize {
    /// Fuse, batch, restructure and share memory. Floats stay within what WGSL allows.
    #[default]
    On,
    /// As `On`, but floats are bit for bit those of the nodes as written.
    Exact,
    /// Run the nodes as written.
    Off,
}

/// What a schedule does to show bugs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Checks {
    /// Nothing.
    #[default]
    Off,
    /// It poisons uninitialised scratch.
    Poison,
    /// It also makes each kernel report stray indices and new NaNs. This is the checked mode.
    All,
}

/// What, besides the plan and the device, decides a schedule.
#[derive(Clone, Debug, Default)]
pub struct ScheduleOptions {
    /// How freely to rewrite.
    pub optimize: Optimize,
    /// What to check. Any check runs the nodes as written.
    pub checks: Checks,
    /// Whether other executables see the persistent resources, so that each needs an allocation of its own.
    pub shared_state: bool,
    /// Resources that the host application uses directly. Each needs an allocation of its own.
    pub exported: Vec<ResourceKey>,
    /// Other resources whose objects the backend holds elsewhere too, so that a swap must copy them.
    pub held: Vec<ResourceKey>,
    /// What the device refused of earlier schedules of the plan.
    pub refused: Refused,
    /// What tuning has chosen, for any plans and devices.
    pub tuning: Tuning,
    /// The choice that is used, which a backend looks up.
    pub tuned: Option<Arc<Tuned>>,
}

impl ScheduleOptions {
    fn rewrites(&self) -> bool {
        self.optimize != Optimize::Off && self.checks == Checks::Off
    }

    fn recipe(&self) -> &Recipe {
        static DEFAULT: Recipe = Recipe::DEFAULT;
        self.tuned.as_ref().map_or(&DEFAULT, |tuned| &tuned.recipe)
    }
}

/// The steps of a run: either for the parameters' initial sizes, or for any sizes.
#[derive(Debug)]
pub struct Form {
    /// Its commands.
    pub steps: Vec<Step>,
    /// For each indirect launch, a count that was past the device's limit in the last run.
    pub report: Option<Report>,
    /// For each `while`, whether it stopped at its greatest count in the last run.
    pub exhausted: Option<Report>,
    /// What the checked mode found in the last run.
    pub findings: Option<FindingsReport>,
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
    /// A run while the `sizes` keep their initial values, and then, if there are any, a run for other values.
    pub forms: Vec<Form>,
    /// The parameters that the first form takes for constants, with their values.
    pub sizes: Sizes,
    /// The choices that a tuner has.
    pub sites: Vec<ChoiceSite>,
    /// The nodes of each dispatch that reports a loop which the driver cuts short.
    pub watched_loops: Vec<Nodes>,
    /// What works and deserves a look.
    pub warnings: Vec<String>,
    /// The rewritten kernels that were given up on the way to this schedule.
    pub refused: Refused,
    /// The user's kernels that went into a pipeline, by name, in the order of their first use. Then come the kinds of
    /// primitive that run.
    pub kernel_names: Vec<String>,
    /// The copies that were renamed away, and the resources that went with them.
    pub renaming: Renaming,
    explanation: Explanation,
    tuned: Option<Arc<Tuned>>,
    largest_pack: u64,
}

impl Schedule {
    /// Schedules `plan` for `device`, or says what the device lacks.
    #[tracing::instrument(name = "schedule", level = "debug", skip_all)]
    pub fn new(plan: &Plan, device: &DeviceFacts, options: &ScheduleOptions) -> Result<Self> {
        let mut options = options.clone();
        if options.recipe().base == RewriteLevel::AsWritten {
            options.optimize = Optimize::Off;
        }
        let options = &options;
        let coalesced = options.rewrites().then(|| plan.coalesce(&options.exported));
        let Some((renamed, renaming)) = coalesced.flatten() else {
            return Self::fitting(plan, device, options);
        };
        // Errors must name the resources that the user bound.
        let graph = plan.graph().data();
        limits::check_work(graph, &graph.resources, &lower::lower(plan, None), device)?;
        let mut schedule = Self::fitting(&renamed, device, options)?;
        schedule.renaming.copies.extend(renaming.copies);
        schedule.renaming.resources = renaming.resources;
        Ok(schedule)
    }

    /// A schedule whose packs and rewritten kernels fit the device.
    fn fitting(plan: &Plan, device: &DeviceFacts, options: &ScheduleOptions) -> Result<Self> {
        let limits = &device.limits;
        let most = limits
            .max_storage_binding_size
            .min(limits.max_buffer_size)
            .min(u32::MAX.into());
        let (mut options, mut packing) = (options.clone(), Packing::Optimistic);
        loop {
            let attempt = Attempt {
                resources: plan.graph().data().resources.clone(),
                outcome: Outcome::default(),
                options: &mut options,
                device,
                packing,
            };
            match attempt.schedule(plan)? {
                Some(schedule) if schedule.largest_pack <= most || packing == Packing::Safe => {
                    return Ok(schedule);
                }
                Some(_) => packing = Packing::Safe,
                None => {}
            }
        }
    }

    /// The form that runs while each parameter has its initial value.
    pub fn initial_form(&self) -> &Form {
        &self.forms[0]
    }

    /// The dispatches of that form, with each `while` at its greatest count. Those that only check are left out.
    pub fn initial_dispatches(&self, graph: &GraphData) -> u64 {
        let initial = |count| graph.parameters[count].initial.as_count().unwrap_or(0);
        steps::working_dispatches(&self.initial_form().steps, &|amount| {
            amount.resolve(initial)
        })
    }

    /// A node that one of its pipelines runs.
    pub fn first_node_of(&self, pipeline: &Pipeline) -> Option<NodeKey> {
        let index = self.pipelines.element_offset(pipeline)? as u32;
        self.forms
            .iter()
            .find_map(|form| steps::first_node(&form.steps, index))
    }

    /// What was fused, batched and restructured, and why the rest was not.
    pub fn rewrites(&self) -> Rewrites {
        let sizes = self
            .sizes
            .iter()
            .map(|it| self.explanation.parameter_name(it.0));
        Rewrites {
            sizes: sizes.collect(),
            measurements: self
                .tuned
                .iter()
                .flat_map(|it| it.measurements.clone())
                .collect(),
            ..self
                .explanation
                .rewrites(&self.pipelines, &self.renaming.copies)
        }
    }
}

/// One try at a schedule.
struct Attempt<'a> {
    device: &'a DeviceFacts,
    options: &'a mut ScheduleOptions,
    packing: Packing,
    resources: Resources,
    outcome: Outcome,
}

/// A form whose resources have no memory yet.
struct Draft {
    waves: Waves,
    packs: Vec<Pack>,
    reports: gate::Reports,
    findings: Option<FindingsReport>,
    warnings: Vec<String>,
    explanation: Explanation,
}

impl Attempt<'_> {
    fn form(&mut self, plan: &Plan) -> Result<Draft> {
        let (graph, device, options) = (plan.graph().data(), self.device, &*self.options);
        let (resources, outcome) = (&mut self.resources, &mut self.outcome);
        let mut waves = lower::lower(plan, None);
        limits::check_work(graph, resources, &waves, device)?;
        let (mut packs, mut obstructions): (Vec<Pack>, _) = Default::default();
        let has_swaps = !swaps::swapped(&waves).is_empty();
        if options.rewrites() {
            bake::bake(graph, &mut waves, options);
            let counters = (self.packing, &mut outcome.kernels);
            (packs, obstructions) =
                optimize::optimize(plan, &mut waves, resources, device, options, counters);
            if has_swaps {
                swaps::Mover {
                    resources,
                    device,
                    options,
                }
                .move_held(&mut waves);
                swaps::rename_away(&mut waves, resources, plan.output_keys());
            }
            restructure::restructure(
                plan,
                &mut waves,
                (resources, &packs),
                device,
                options,
                outcome,
            );
        }
        let explanation = Explanation::new(plan.graph(), &waves, obstructions);
        let (findings, warnings) = match options.checks {
            Checks::All => instrument::instrument(graph, &mut waves, resources, device)?,
            Checks::Off | Checks::Poison => Default::default(),
        };
        if has_swaps {
            swaps::Mover {
                resources,
                device,
                options,
            }
            .move_held_and_gated(&mut waves);
        }
        samplers::adapt(&mut waves, resources, device);
        zero::zero(&mut waves, resources, plan.output_keys(), options);
        primitives::expand(
            graph,
            &mut waves,
            resources,
            device,
            options,
            &mut outcome.sites,
        )?;
        if options.rewrites() {
            transfers::into_launches(&mut waves, resources, device);
        }
        let (waves, reports) = gate::gate(waves, resources, device)?;
        limits::check_work(graph, resources, &waves, device)?;
        Ok(Draft {
            waves,
            packs,
            reports,
            findings,
            warnings,
            explanation,
        })
    }

    /// A form for the initial sizes and one for any, if knowing them makes a difference. Otherwise just the second.
    fn forms(&mut self, plan: &Plan, kept: &[ResourceKey]) -> Result<(Vec<Draft>, Sizes)> {
        let restructures =
            self.options.rewrites() && self.options.recipe().base == RewriteLevel::Restructured;
        let sizes = restructures
            .then(|| sizes::size_parameters(plan))
            .filter(|it| it.iter().next().is_some());
        if let Some(sizes) = sizes
            && let Some(specialized) = sizes::specialize(plan, &sizes, kept)
        {
            self.resources = specialized.graph().data().resources.clone();
            if let Ok(first) = self.form(&specialized) {
                let renamed = self.outcome.renamed.clone();
                let general = self.form(plan)?;
                self.outcome.renamed = renamed;
                let gains = first.explanation.has_changes()
                    || commands(&first.waves) < commands(&general.waves);
                // A form clears only the outputs that it writes, and would show what the other left in the rest.
                let agree = written(&first.waves, kept) == written(&general.waves, kept);
                // A resource can lie in one pack only.
                if gains && agree && first.packs.is_empty() && general.packs.is_empty() {
                    return Ok((vec![first, general], sizes));
                }
            }
            (self.resources, self.outcome) =
                (plan.graph().data().resources.clone(), Outcome::default());
        }
        Ok((vec![self.form(plan)?], Sizes::default()))
    }

    /// Returns `None` if a rewritten kernel does not suit the device, which the options then say.
    fn schedule(mut self, plan: &Plan) -> Result<Option<Schedule>> {
        let (graph, device) = (plan.graph().data(), self.device);
        let mut kept = [plan.output_keys(), &self.options.exported].concat();
        let (mut drafts, sizes) = self.forms(plan, &kept)?;
        let Self {
            options,
            mut resources,
            outcome,
            ..
        } = self;
        let reports = drafts
            .iter()
            .flat_map(|it| it.reports.indirect.iter().chain(&it.reports.exhausted));
        kept.extend(reports.map(|report| report.words.resource));
        kept.extend(drafts[0].findings.as_ref().map(|it| it.words.resource));
        let lengths = Vec::from_iter(drafts.iter().map(|it| it.waves.len()));
        let mut waves = Vec::from_iter(
            drafts
                .iter_mut()
                .flat_map(|it| std::mem::take(&mut it.waves)),
        );
        let packs = std::mem::take(&mut drafts[0].packs);
        let memory = memory::place(&mut waves, &mut resources, &packs, &kept, device, options)?;
        let (mut values, mut offsets) = Values::gather(graph, &waves, &device.limits)?;
        indices::count(&mut waves, &mut values, &mut offsets, &device.limits)?;
        let kernels = kernels_in(plan, &waves);
        let names = kernels.iter().map(|kernel| kernel.name.clone());
        let kernel_names = names.chain(primitives::names(plan)).collect();
        let mut warnings = options.refused.warnings.clone();
        warnings.extend(kernels.iter().flat_map(|kernel| kernel.warnings()).cloned());
        warnings.append(&mut drafts[0].warnings);
        let Some(pipelines) = pipelines::print(&waves, device, &mut options.refused)? else {
            return Ok(None);
        };
        let mut assembler = steps::Assembler {
            offsets,
            pipelines,
            ..Default::default()
        };
        let mut waves = waves.into_iter();
        let forms = drafts.iter_mut().zip(lengths).map(|(draft, length)| Form {
            steps: assembler.steps(waves.by_ref().take(length).collect()),
            report: draft.reports.indirect.take(),
            exhausted: draft.reports.exhausted.take(),
            findings: draft.findings.take(),
        });
        let forms = forms.collect();
        Ok(Some(Schedule {
            largest_pack: packs
                .iter()
                .map(|it| resources[it.whole].extent())
                .max()
                .unwrap_or(0),
            resources,
            memory,
            values,
            pipelines: assembler.pipelines.into_values().collect(),
            bind_groups: Vec::from_iter(assembler.bind_groups),
            forms,
            sizes,
            sites: outcome.sites.list,
            watched_loops: assembler.watched_loops,
            warnings,
            refused: options.refused.clone(),
            kernel_names,
            renaming: Renaming {
                copies: outcome.renamed,
                ..Renaming::default()
            },
            explanation: drafts.swap_remove(0).explanation,
            tuned: options.tuned.clone(),
        }))
    }
}

/// The launches, copies and clears in some work. A block's count once.
fn commands(waves: &Waves) -> usize {
    let mut count = 0;
    work::walk(waves, &mut |it| {
        count += usize::from(!matches!(it, work::Work::Block { .. }))
    });
    count
}

/// Those of `resources` that some work writes.
fn written(waves: &Waves, resources: &[ResourceKey]) -> Vec<ResourceKey> {
    let mut all = foldhash::HashSet::default();
    work::walk(waves, &mut |work| {
        work.uses(|used| all.extend(used.access.writes().then_some(used.slice.resource)));
    });
    resources
        .iter()
        .copied()
        .filter(|it| all.contains(it))
        .collect()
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
