//! Groups waves into compute passes, and finds the distinct bind groups.

use std::sync::Arc;

use foldhash::fast::RandomState;
use indexmap::IndexSet;
use smallvec::SmallVec;

use super::{
    explain::Rewriting,
    gate::builtin,
    pipelines::Pipelines,
    values::Offsets,
    work::{Call, Nodes, TexelCopy, Waves, Work},
};
use crate::graph::{Amount, Argument, NodeKey, Sampler, Slice, Workgroups};

/// wgpu puts a barrier before nearly every dispatch in a pass, except at a buffer's first use there.
/// So a wave in a pass of its own runs at once, but a pass costs about as much as this many barriers.
pub(super) const WIDE_WAVE: usize = 4;

/// One thing for the backend to encode.
#[derive(Clone, Debug)]
pub enum Step {
    /// Dispatches in one compute pass.
    Pass {
        /// The dispatches, in order.
        dispatches: Vec<Dispatch>,
        /// Whether they start with a wide wave, and so must not go on in the pass of a loop's last iteration.
        wide: bool,
    },
    /// Zeros into part of a buffer.
    Clear(Slice, Nodes),
    /// A copy from the first slice to the second: two buffers, or two textures.
    Copy(Slice, Slice, Nodes),
    /// A copy between a buffer and a texture.
    Texels(TexelCopy, Nodes),
    /// Two resources exchange their allocations, for the steps that follow and for later runs.
    Swap([Slice; 2]),
    /// Steps that run several times.
    Loop {
        /// The greatest number of iterations.
        times: Amount,
        /// A word that is 0 once further iterations would do nothing.
        running: Option<Slice>,
        /// One iteration.
        body: Vec<Step>,
    },
}

/// One dispatch.
#[derive(Clone, Debug)]
pub struct Dispatch {
    /// An index into the schedule's pipelines.
    pub pipeline: u32,
    /// An index into the schedule's bind groups.
    pub bind_group: u32,
    /// Its grid.
    pub workgroups: Workgroups,
    /// The nodes that it runs.
    pub nodes: Nodes,
    /// Whether it only checks an indirect count or the end of a `while`. Such a dispatch is not counted.
    pub is_check: bool,
    /// What the optimiser did, if it made the kernel.
    #[cfg_attr(not(feature = "files"), expect(dead_code))]
    pub(crate) rewriting: Option<Arc<Rewriting>>,
}

/// One bind group.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct BindGroup {
    /// The pipeline whose layout it has.
    pub pipeline: u32,
    /// One for each of the pipeline's bindings.
    pub entries: SmallVec<[BindGroupEntry; 4]>,
}

/// What a bind group holds at one slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BindGroupEntry {
    /// Part of a resource.
    Slice(Slice),
    /// The offset and size of a value in the buffer of values.
    Value(u64, u64),
    /// A sampler.
    Sampler(Sampler),
    /// The word for this one of the schedule's `watched_loops`.
    LoopReport(u32),
}

#[derive(Default)]
pub(super) struct Assembler {
    pub offsets: Offsets,
    pub pipelines: Pipelines,
    pub watched_loops: Vec<Nodes>,
    pub bind_groups: IndexSet<BindGroup, RandomState>,
}

impl Assembler {
    pub fn steps(&mut self, waves: Waves) -> Vec<Step> {
        let mut steps = Vec::new();
        self.append(waves, &mut steps);
        steps
    }

    fn append(&mut self, waves: Waves, steps: &mut Vec<Step>) {
        let (mut dispatches, mut blocks) = (Vec::new(), Vec::new());
        for wave in waves {
            for work in wave {
                match work {
                    Work::Launch(call) => dispatches.push(self.dispatch(call)),
                    Work::Fill { target, nodes, .. } => steps.push(Step::Clear(target, nodes)),
                    Work::Copy { from, to, nodes } => steps.push(Step::Copy(from, to, nodes)),
                    Work::Swap(sides, _) => steps.push(Step::Swap(sides)),
                    Work::Texels(copy, nodes) => steps.push(Step::Texels(copy, nodes)),
                    Work::Primitive(..) => unreachable!("primitives have been expanded"),
                    Work::Block { control, body, .. } => blocks.push((control, body)),
                }
            }
            match steps.last_mut() {
                _ if dispatches.is_empty() => {}
                Some(Step::Pass {
                    dispatches: open, ..
                }) if dispatches.len() < WIDE_WAVE => open.append(&mut dispatches),
                _ => steps.push(Step::Pass {
                    wide: dispatches.len() >= WIDE_WAVE,
                    dispatches: std::mem::take(&mut dispatches),
                }),
            }
            for (control, body) in blocks.drain(..) {
                if control.times == Amount::Fixed(1) {
                    self.append(body, steps);
                } else {
                    steps.push(Step::Loop {
                        times: control.times,
                        running: control.flag,
                        body: self.steps(body),
                    });
                }
            }
        }
    }

    fn dispatch(&mut self, call: Call) -> Dispatch {
        let known = self.pipelines.get_full(&Arc::as_ptr(&call.kernel));
        let (pipeline, _, known) = known.expect("every kernel is printed");
        let entries = call.arguments.iter().map(|argument| match argument {
            Argument::Slice(slice, _) => BindGroupEntry::Slice(*slice),
            Argument::Value(value) if builtin::counts_index(&call) => {
                BindGroupEntry::Value(0, self.offsets[value] + value.bytes.len() as u64)
            }
            Argument::Value(value) => {
                BindGroupEntry::Value(self.offsets[value], value.bytes.len() as u64)
            }
            Argument::Sampler(sampler) => BindGroupEntry::Sampler(*sampler),
        });
        let mut group = BindGroup {
            pipeline: pipeline as u32,
            entries: entries.collect(),
        };
        if known.code.reports_cut_loops {
            group
                .entries
                .push(BindGroupEntry::LoopReport(self.watched_loops.len() as u32));
            self.watched_loops.push(call.nodes.clone());
        }
        Dispatch {
            pipeline: group.pipeline,
            bind_group: self.bind_groups.insert_full(group).0 as u32,
            workgroups: call.workgroups,
            is_check: builtin::is_check(&call),
            nodes: call.nodes,
            rewriting: call.rewriting,
        }
    }
}

/// The dispatches in some steps that do the graph's work, given each loop's count.
pub(super) fn working_dispatches(steps: &[Step], count: &impl Fn(Amount) -> u32) -> u64 {
    let dispatches = steps.iter().map(|step| match step {
        Step::Pass { dispatches, .. } => dispatches.iter().filter(|it| !it.is_check).count() as u64,
        Step::Loop { times, body, .. } => {
            working_dispatches(body, count).saturating_mul(count(*times).into())
        }
        _ => 0,
    });
    dispatches.fold(0, u64::saturating_add)
}

pub(super) fn first_node(steps: &[Step], pipeline: u32) -> Option<NodeKey> {
    steps.iter().find_map(|step| match step {
        Step::Pass { dispatches, .. } => dispatches
            .iter()
            .find(|it| it.pipeline == pipeline)?
            .nodes
            .first()
            .copied(),
        Step::Loop { body, .. } => first_node(body, pipeline),
        _ => None,
    })
}
