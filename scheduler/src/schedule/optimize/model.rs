//! The optimiser's view of a scope: tasks, and what is proved of each.

use std::{rc::Rc, sync::Arc};

use kernelgraph_ir::Span;
use smallvec::SmallVec;

use super::kernel::{Kernel, Kind};
use crate::{device_facts::DeviceFacts, graph::Amount};
use kernelgraph_ir::analysis::{Footprint, Summary};

/// A task's place in its scope, where every task comes after those that it waits for.
pub(super) type TaskId = usize;

/// The most operations that a rewrite adds to a dispatch: a fraction of a second on a weak GPU. Windows resets a device
/// whose dispatch takes two seconds, and Apple's systems kill it.
pub(super) const MOST_WORK: u64 = 1 << 38;
/// The most that fusing adds. A cut there costs far less than one between lanes, which leaves a large GPU half idle.
pub(in crate::schedule) const MOST_FUSED_WORK: u64 = MOST_WORK / 4;

/// The device's limits on one kernel.
#[derive(Clone, Copy, Debug)]
pub(super) struct Limits {
    /// The most bindings of each [`Kind`].
    pub bindings: [usize; Kind::COUNT],
    pub workgroup_bytes: u64,
    /// Threads in a workgroup that is one row.
    pub row_threads: u32,
    /// Workgroups along one axis.
    pub workgroups: u32,
    pub uniform_bytes: u64,
    pub storage_bytes: u64,
    /// Whether the driver may cut loops short, as Mesa's software driver does.
    pub caps_loops: bool,
    /// The most stages written out in one kernel with a barrier after each.
    pub parted_stages: usize,
    /// The most threads of a launch that gains from being batched.
    pub batched_threads: u64,
}

impl Limits {
    pub fn of(device: &DeviceFacts) -> Self {
        let limits = &device.limits;
        // All kinds share one bind group.
        let share = limits.max_bindings_per_bind_group as usize / Kind::COUNT;
        // Where buffers have a joint limit, uniforms get what storage leaves of it, and at least a third.
        let spare = limits
            .max_buffers
            .saturating_sub(limits.max_storage_buffers);
        let uniforms = limits
            .max_uniform_buffers
            .min(spare.max(limits.max_buffers / 3));
        let bindings = [
            limits
                .max_storage_buffers
                .min(limits.max_buffers - uniforms),
            uniforms,
            limits.max_sampled_textures,
            limits.max_storage_textures,
            limits.max_samplers,
        ];
        Self {
            bindings: bindings.map(|most| share.min(most as usize)),
            workgroup_bytes: limits.max_workgroup_memory.into(),
            row_threads: limits.max_workgroup_size[0].min(limits.max_workgroup_invocations),
            workgroups: limits.max_workgroups_per_axis,
            uniform_bytes: limits.max_uniform_binding_size.min(64 << 10),
            // Starts and lengths must add up within a `u32`.
            storage_bytes: limits.max_storage_binding_size.min(u32::MAX.into()),
            caps_loops: device.software,
            // A software device makes a coroutine of such a kernel, and each barrier costs it more than the last.
            parted_stages: if device.software { 24 } else { usize::MAX },
            // More threads fill a GPU by themselves. On a CPU they spend longer looking up their lane's
            // offsets than a dispatch takes.
            batched_threads: if device.software { 1 << 11 } else { 1 << 16 },
        }
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Resource {
    pub size: u64,
    /// Whether it is zeros, or anything, at the start of each run.
    pub scratch: bool,
    pub output: bool,
    /// Whether it may lie at an offset in a buffer that it shares.
    pub movable: bool,
    /// How often the whole schedule mentions it.
    pub uses: u32,
}

/// What is bound to a variable. Equal values, views and samplers have equal ids.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Argument {
    Buffer {
        resource: usize,
        start: u64,
        size: u64,
    },
    Texture {
        resource: usize,
        id: usize,
        /// The first mip level, and the one after the last.
        levels: [u32; 2],
    },
    /// A value or a sampler.
    Plain { id: usize },
}

impl Argument {
    pub fn resource(self) -> Option<usize> {
        match self {
            Self::Buffer { resource, .. } | Self::Texture { resource, .. } => Some(resource),
            Self::Plain { .. } => None,
        }
    }
}

/// Workgroups along each axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Grid(pub [Amount; 3]);

impl Grid {
    /// The count on each axis, or `None` where it changes between runs.
    pub fn counts(self) -> [Option<u32>; 3] {
        self.0.map(|amount| match amount {
            Amount::Fixed(count) => Some(count),
            Amount::Variable { .. } => None,
        })
    }

    pub fn fixed(self) -> Option<[u32; 3]> {
        let [x, y, z] = self.counts();
        Some([x?, y?, z?])
    }
}

/// Which invocations touch the bytes of a binding.
#[derive(Clone)]
pub(super) enum AccessPattern {
    Nothing,
    /// Each byte is touched by one at most.
    Exclusive(Arc<Footprint>),
    Shared,
}

impl AccessPattern {
    pub fn join(&self, other: &Self) -> Self {
        match (self, other) {
            (Self::Nothing, reach) | (reach, Self::Nothing) => reach.clone(),
            (Self::Exclusive(a), Self::Exclusive(b)) if a == b => self.clone(),
            (Self::Exclusive(a), Self::Exclusive(b)) => a
                .join(b)
                .filter(Footprint::is_exclusive)
                .map_or(Self::Shared, |both| Self::Exclusive(Arc::new(both))),
            _ => Self::Shared,
        }
    }
}

/// What a launch does with one argument.
pub(super) struct Effect {
    pub reach: AccessPattern,
    pub reads: bool,
    /// Whether some store leaves part of an array's element as it was.
    pub stores_parts: bool,
    pub whole: bool,
    pub in_bounds: bool,
    pub span: Span,
}

/// What is proved of all launches of one kernel with the same sizes and constants.
pub(super) struct Proof {
    pub effects: Vec<Effect>,
    pub loops_end: bool,
    pub turns: u64,
    pub cost: u64,
}

impl Proof {
    /// The operations to expect of one invocation. A loop that only the range of its counter bounds gets a guess.
    pub fn likely_cost(&self) -> u64 {
        const GUESS: u64 = 1 << 12;
        if self.turns < 1 << 24 {
            self.cost
        } else {
            GUESS
        }
    }

    pub fn new(kernel: &Kernel, summary: &Summary) -> Self {
        let effects = kernel.variables.iter().map(|variable| {
            let Some(usage) = summary.usage(variable.like.binding) else {
                let is_buffer = matches!(variable.kind, Kind::Storage | Kind::Uniform);
                let span = kernel.code.ir[kernel.code.ir.bindings[variable.like.binding]].span;
                let reach = if is_buffer {
                    AccessPattern::Nothing
                } else {
                    AccessPattern::Shared
                };
                return Effect {
                    reach,
                    reads: !is_buffer,
                    stores_parts: false,
                    whole: false,
                    in_bounds: true,
                    span,
                };
            };
            let footprint = usage.exclusive.clone().map(|own| {
                if kernel.properties.sees_workgroups {
                    own
                } else {
                    own.in_any_workgroup()
                }
            });
            Effect {
                reach: footprint.map_or(AccessPattern::Shared, |footprint| {
                    AccessPattern::Exclusive(Arc::new(footprint))
                }),
                reads: usage.reads,
                stores_parts: variable
                    .elements
                    .is_some_and(|elements| usage.least_store < elements.size),
                whole: usage.whole,
                in_bounds: usage.in_bounds,
                span: usage.span,
            }
        });
        Self {
            effects: effects.collect(),
            loops_end: summary.endless_loop.is_none(),
            turns: summary.turns,
            cost: summary.cost.min(1 << 40),
        }
    }
}

/// A launch that can be rewritten.
#[derive(Clone)]
pub(super) struct Launch {
    pub kernel: Rc<Kernel>,
    pub proof: Rc<Proof>,
    pub grid: Grid,
    /// About the most operations of all its invocations together.
    pub work: u64,
    /// Each argument, and how many uses of its resource come before it in the schedule.
    pub arguments: Vec<(Argument, u32)>,
}

#[derive(Clone)]
pub(super) struct Task {
    /// `None` for work that runs as it is.
    pub launch: Option<Launch>,
    /// The tasks that it waits for, and whether the user asked for that order.
    pub after: SmallVec<[(TaskId, bool); 2]>,
    /// Whether it only stands for the many tasks that it waits for, so that others can wait for them all at once.
    pub is_join: bool,
}

/// One block of tasks, and what the passes need to know around it.
#[derive(Clone, Copy)]
pub(super) struct Scope<'s> {
    pub tasks: &'s [Task],
    /// Whether it runs exactly once in a run.
    pub once: bool,
    /// How often its tasks run in a row, if they are some turns of a constant `repeat`, or else 1.
    pub rounds: u32,
    pub resources: &'s [Resource],
    pub limits: &'s Limits,
}

impl<'s> Scope<'s> {
    /// What a dispatch here counts for: one in a block is saved many times over.
    pub fn weight(&self) -> usize {
        if self.once { 1 } else { 16 }
    }

    pub fn launch(&self, task: TaskId) -> &'s Launch {
        self.tasks[task]
            .launch
            .as_ref()
            .expect("only launches are rewritten")
    }
}
