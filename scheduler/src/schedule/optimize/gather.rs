//! Reads a plan's work into the optimiser's model.

use std::{rc::Rc, sync::Arc};

use foldhash::{HashMap, fast::RandomState};
use indexmap::{IndexMap, IndexSet};
use kernelgraph_ir::analysis::Summary;
use slotmap::SecondaryMap;

use super::{
    fuse::Fusing,
    joins::Joins,
    kernel::{Kernel, Signatures},
    model::{self, Grid, Launch, Limits, Proof, Resource, Scope, Task},
    refusal::{Cause, Refusal},
    unroll::{turns_to_join, unroll},
};
use crate::{
    Lifetime, Plan,
    graph::{self, Argument, GraphData, NodeKey, NodeKind, ResourceKey, Slice, Workgroups},
    schedule::{
        Refused, ScheduleOptions,
        work::{Call, Waves, Work, walk},
    },
    shader::KernelDef,
};

/// The top level, or a block's body.
pub(super) struct Block<'w> {
    pub tasks: Vec<Task>,
    pub origins: Vec<Origin<'w>>,
    pub once: bool,
    /// How many turns of the block its tasks are.
    pub turns: u32,
    /// How often its tasks run in a row, if they are several turns.
    pub rounds: u32,
    /// The launches that are never rewritten.
    pub refusals: Vec<Refusal>,
}

/// What a task stands for.
#[derive(Clone)]
pub(super) struct Origin<'w> {
    pub node: NodeKey,
    /// `None` for a node that does nothing but carry edges.
    pub work: Option<&'w Work>,
    /// The index of its body among the blocks.
    pub body: Option<usize>,
}

pub(super) struct Gathered<'a, 'w> {
    /// Each block comes after those inside it, so the top level is last.
    pub blocks: Vec<Block<'w>>,
    pub resources: Vec<Resource>,
    pub keys: Vec<ResourceKey>,
    /// The values, samplers and texture views that the model knows by their ids.
    pub arguments: IndexSet<Argument, RandomState>,
    indices: SecondaryMap<ResourceKey, usize>,
    /// In the order of their indices.
    pub kernels: IndexMap<&'a KernelDef, Rc<Kernel>, RandomState>,
    signatures: Signatures,
    /// Each holds on to its summary, so that the address stays its own.
    proofs: HashMap<*const Summary, (Arc<Summary>, Rc<Proof>)>,
}

/// What the plan and the lowering say of each node.
struct Sources<'a, 'w> {
    plan: &'a Plan,
    work: SecondaryMap<NodeKey, &'w Work>,
    /// How many blocks there are with a constant count.
    repeats: usize,
    limits: Limits,
    fusing: Fusing,
    refused: &'a Refused,
}

impl<'a, 'w> Gathered<'a, 'w> {
    pub fn new(
        plan: &'a Plan,
        waves: &'w Waves,
        limits: Limits,
        fusing: Fusing,
        options: &'a ScheduleOptions,
    ) -> Self {
        let graph = plan.graph().data();
        let keys: Vec<_> = graph.resources.keys().collect();
        let resources = graph.resources.values().map(|def| {
            let scratch = !def.lifetime.outlives_run();
            let owned = scratch || (def.lifetime == Lifetime::Persistent && !options.shared_state);
            Resource {
                size: def.extent().next_multiple_of(4),
                scratch,
                output: false,
                movable: owned && def.texture().is_none(),
                uses: 0,
            }
        });
        let mut gathered = Self {
            blocks: Vec::new(),
            resources: resources.collect(),
            indices: keys.iter().copied().zip(0..).collect(),
            keys,
            arguments: IndexSet::default(),
            kernels: IndexMap::default(),
            signatures: HashMap::default(),
            proofs: HashMap::default(),
        };
        plan.output_keys()
            .iter()
            .for_each(|&key| gathered.resource(key).output = true);
        for &key in &options.exported {
            let resource = gathered.resource(key);
            (resource.output, resource.movable) = (true, false);
        }
        let mut sources = Sources {
            plan,
            work: SecondaryMap::new(),
            repeats: 0,
            limits,
            fusing,
            refused: &options.refused,
        };
        walk(waves, &mut |work| {
            let repeats = matches!(work, Work::Block { control, .. } if control.is_certain());
            sources.repeats += usize::from(repeats);
            sources
                .work
                .extend(work.nodes().first().map(|&node| (node, work)))
        });
        gathered.block(&sources, None, &mut Joins::new(plan));
        gathered
    }

    fn resource(&mut self, key: ResourceKey) -> &mut Resource {
        &mut self.resources[self.indices[key]]
    }

    fn block(
        &mut self,
        sources: &Sources<'a, 'w>,
        owner: Option<NodeKey>,
        joins: &mut Joins<'_>,
    ) -> usize {
        let graph = sources.plan.graph().data();
        let mut block = Block {
            tasks: Vec::new(),
            origins: Vec::new(),
            once: owner.is_none(),
            turns: 1,
            rounds: 1,
            refusals: Vec::new(),
        };
        for node in sources.plan.waves_in(owner).into_iter().flatten() {
            let after = joins.after(node, &mut block.tasks);
            let (task, work, body) = (block.tasks.len(), None, None);
            block.origins.resize(task, Origin { node, work, body });
            let work = sources.work.get(node).copied();
            let launch = match (&graph.nodes[node].kind, work) {
                (_, Some(Work::Launch(_))) if sources.refused.nodes.contains(&node) => {
                    Some(Err(Cause::Refused))
                }
                (NodeKind::Launch(launch), Some(Work::Launch(call))) => {
                    Some(self.launch(graph, launch, call))
                }
                _ => None,
            };
            let launch = launch.transpose().unwrap_or_else(|cause| {
                block.refusals.push(Refusal {
                    task,
                    other: None,
                    reason: cause.into(),
                });
                None
            });
            if let (None, Some(work)) = (&launch, work) {
                self.count_uses(work);
            }
            let body = matches!(work, Some(Work::Block { .. }))
                .then(|| self.block(sources, Some(node), joins));
            block.tasks.push(Task {
                launch,
                after,
                is_join: false,
            });
            block.origins.push(Origin { node, work, body });
            joins.places.insert(node, task);
        }
        if let Some(NodeKind::Block(control)) = owner.map(|owner| &graph.nodes[owner].kind)
            && let Some(times) = control.like_turns()
        {
            self.join_turns(&mut block, times, sources);
        }
        self.blocks.push(block);
        self.blocks.len() - 1
    }

    fn join_turns(&mut self, block: &mut Block<'w>, times: u32, sources: &Sources<'a, 'w>) {
        let scope = Scope {
            tasks: &block.tasks,
            once: false,
            rounds: 1,
            resources: &self.resources,
            limits: &sources.limits,
        };
        block.turns = turns_to_join(scope, times, sources.repeats.max(1), sources.fusing);
        if block.turns > 1 {
            block.rounds = times / block.turns;
            let arguments = block
                .tasks
                .iter()
                .flat_map(|task| &task.launch)
                .flat_map(|launch| &launch.arguments);
            for resource in arguments.filter_map(|argument| argument.0.resource()) {
                self.resources[resource].uses += block.turns - 1;
            }
            block.tasks = unroll(&block.tasks, block.turns);
            block.origins = block
                .origins
                .iter()
                .cycle()
                .take(block.tasks.len())
                .cloned()
                .collect();
        }
    }

    /// Notes the uses of work that stays as it is. Any of it but a clear, or the source of a copy,
    /// could meet another member of a pack in a way that WebGPU forbids of one buffer.
    fn count_uses(&mut self, work: &Work) {
        work.uses(|used| {
            let resource = self.resource(used.slice.resource);
            resource.uses += 1;
            resource.movable &= matches!(work, Work::Fill { .. })
                || (matches!(work, Work::Copy { .. }) && !used.access.writes());
        });
    }

    fn launch(
        &mut self,
        graph: &'a GraphData,
        launch: &graph::Launch,
        call: &Call,
    ) -> Result<Launch, Cause> {
        let def = &*graph.kernels[launch.kernel];
        let Workgroups::Direct(axes) = launch.workgroups else {
            return Err(Cause::Indirect);
        };
        let summary = graph.summary(launch).ok_or(Cause::TooLarge)?;
        let kernel = self.kernels.entry(def);
        let index = kernel.index();
        let kernel = kernel
            .or_insert_with(|| {
                Rc::new(Kernel::new(
                    index,
                    &call.kernel,
                    def.properties(),
                    &mut self.signatures,
                ))
            })
            .clone();
        let proof = self
            .proofs
            .entry(Arc::as_ptr(&summary))
            .or_insert_with(|| (summary.clone(), Rc::new(Proof::new(&kernel, &summary))));
        let proof = proof.1.clone();
        let arguments = launch
            .arguments
            .iter()
            .map(|argument| self.argument(graph, argument))
            .collect();
        let groups = axes.map(|axis| axis.max(graph)).into_iter();
        let threads = groups.chain(kernel.code.ir.workgroup_size).map(u64::from);
        Ok(Launch {
            work: threads.fold(proof.likely_cost(), u64::saturating_mul),
            kernel,
            proof,
            grid: Grid(axes),
            arguments,
        })
    }

    fn argument(&mut self, graph: &GraphData, argument: &Argument) -> (model::Argument, u32) {
        let &Argument::Slice(slice, _) = argument else {
            return (
                model::Argument::Plain {
                    id: self.arguments.insert_full(argument.clone()).0,
                },
                0,
            );
        };
        let resource = self.indices[slice.resource];
        self.resources[resource].uses += 1;
        let argument = match graph.resources[slice.resource].texture() {
            Some(_) => model::Argument::Texture {
                resource,
                levels: [slice.start, slice.end].map(|level| level as u32),
                id: self
                    .arguments
                    .insert_full(Argument::Slice(slice, graph::Coverage::Partial))
                    .0,
            },
            None => model::Argument::Buffer {
                resource,
                start: slice.start,
                size: slice.len().next_multiple_of(4),
            },
        };
        (argument, self.resources[resource].uses - 1)
    }

    /// What an argument of the model stands for.
    pub fn original(&self, graph: &GraphData, argument: model::Argument) -> Argument {
        match argument {
            model::Argument::Buffer {
                resource,
                start,
                size,
            } => {
                let resource = self.keys[resource];
                let end = graph.resources[resource].extent().min(start + size);
                Argument::Slice(
                    Slice {
                        resource,
                        start,
                        end,
                    },
                    graph::Coverage::Partial,
                )
            }
            model::Argument::Texture { id, .. } | model::Argument::Plain { id } => {
                self.arguments[id].clone()
            }
        }
    }
}
