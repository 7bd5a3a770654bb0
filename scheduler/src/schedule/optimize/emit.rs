//! Turns the optimiser's choices back into waves of work, and builds their kernels. It decides nothing.

use std::sync::Arc;

use foldhash::HashMap;
use kernelgraph_ir::recipe::Recipe;

use super::{
    assemble::{Cell, Target},
    gather::Gathered,
    rewrite::{self, Choices, Dispatch, Rewritten},
};
use crate::{
    Access, Lifetime, Plan,
    graph::{
        Amount, Argument, Control, Coverage, GraphData, LaidOut, Patch, Slice, Use, Workgroups,
    },
    schedule::{
        explain::{Obstruction, Obstructions, Rewriting},
        memory::Pack,
        work::{Call, Indirection, Resources, Start, Waves, Work, temporary},
    },
    shader::KernelCode,
};

struct Emitter<'e, 'a, 'w> {
    graph: &'e GraphData,
    gathered: &'e Gathered<'a, 'w>,
    packs: Vec<Pack>,
    recipes: Vec<Recipe>,
    /// The kernels that are built so far, by their recipes.
    built: HashMap<usize, Arc<KernelCode>>,
    obstructions: Vec<Obstruction>,
    /// How many kernels the schedule has generated.
    kernels: &'e mut usize,
}

pub(super) fn emit(
    plan: &Plan,
    gathered: &Gathered<'_, '_>,
    Choices {
        blocks,
        recipes,
        packs: chosen,
    }: Choices,
    resources: &mut Resources,
    kernels: &mut usize,
) -> (Waves, Vec<Pack>, Obstructions) {
    let mut packs: Vec<Vec<_>> = vec![Vec::new(); chosen.count];
    for (&key, pack) in gathered.keys.iter().zip(&chosen.pack_of) {
        pack.iter().for_each(|&pack| packs[pack].push(key));
    }
    // A pack gets its size when its members get their places.
    let packs = packs.into_iter().map(|members| {
        let lifetime = if resources[members[0]].lifetime.outlives_run() {
            Lifetime::Persistent
        } else {
            Lifetime::Uninitialized
        };
        Pack {
            whole: temporary(resources, "pack", 0, lifetime).resource,
            members,
        }
    });
    let mut emitter = Emitter {
        graph: plan.graph().data(),
        gathered,
        packs: packs.collect(),
        recipes,
        built: HashMap::default(),
        obstructions: Vec::new(),
        kernels,
    };
    let mut bodies = Vec::new();
    for (index, block) in blocks.into_iter().enumerate() {
        let turns = gathered.blocks[index].turns * block.rounds;
        let waves = emitter.block(index, block, &mut bodies);
        bodies.push((waves, turns));
    }
    (
        bodies.pop().expect("there is a top level").0,
        emitter.packs,
        Obstructions {
            all: emitter.obstructions,
            resources: gathered.keys.clone(),
        },
    )
}

impl Emitter<'_, '_, '_> {
    /// `bodies` has the earlier blocks' waves, each with the turns that they run.
    fn block(&mut self, index: usize, rewritten: Rewritten, bodies: &mut [(Waves, u32)]) -> Waves {
        let block = &self.gathered.blocks[index];
        let node = |task: usize| block.origins[task].node;
        self.obstructions.extend(
            block
                .refusals
                .iter()
                .chain(&rewritten.refusals)
                .map(|refusal| Obstruction {
                    node: node(refusal.task),
                    other: refusal.other.map(node),
                    cause: refusal.reason.cause,
                    place: refusal.reason.place.map(|(task, span)| (node(task), span)),
                }),
        );
        let mut work = |work: rewrite::Work| match work {
            rewrite::Work::Generated(dispatch) => Some(Work::Launch(self.call(index, *dispatch))),
            rewrite::Work::AsWritten(task) => Some(
                match (block.origins[task].work?, block.origins[task].body) {
                    (&Work::Block { control, node, .. }, Some(body)) => {
                        let times = match control.times {
                            Amount::Fixed(times) => Amount::Fixed(times / bodies[body].1),
                            counted => counted,
                        };
                        Work::Block {
                            control: Control { times, ..control },
                            node,
                            body: std::mem::take(&mut bodies[body].0),
                        }
                    }
                    (work, _) => work.clone(),
                },
            ),
        };
        let waves = rewritten
            .waves
            .into_iter()
            .map(|wave| wave.into_iter().filter_map(&mut work).collect::<Vec<_>>());
        waves.filter(|wave| !wave.is_empty()).collect()
    }

    fn kernel(&mut self, recipe: usize) -> Arc<KernelCode> {
        let build = || {
            let number = std::mem::replace(self.kernels, *self.kernels + 1);
            let kernels: Vec<_> = self
                .gathered
                .kernels
                .values()
                .map(|kernel| &*kernel.code.ir)
                .collect();
            Arc::new(KernelCode::generated(
                &format!("fused#{number}"),
                self.recipes[recipe].build(&kernels),
            ))
        };
        self.built.entry(recipe).or_insert_with(build).clone()
    }

    fn call(&mut self, block: usize, dispatch: Dispatch) -> Call {
        let kernel = self.kernel(dispatch.recipe);
        let Self {
            graph, gathered, ..
        } = *self;
        let block = &gathered.blocks[block];
        let (table, starts) = self.table(&dispatch.table);
        let all_of = |resource, end| {
            Argument::Slice(
                Slice {
                    resource,
                    start: 0,
                    end,
                },
                Coverage::Partial,
            )
        };
        let arguments =
            (0..kernel.bindings.len()).map(|binding| match dispatch.targets.get(binding) {
                Some(&Target::Exact(argument)) => gathered.original(graph, argument),
                Some(&Target::Whole(resource)) => all_of(
                    gathered.keys[resource],
                    graph.resources[gathered.keys[resource]].extent(),
                ),
                Some(&Target::Pack(pack)) => all_of(self.packs[pack].whole, 0),
                None => Argument::Value(table.clone()),
            });
        let uses = dispatch.uses.iter().filter_map(|&(slot_binding, written)| {
            let Argument::Slice(slice, _) = gathered.original(graph, slot_binding.argument) else {
                return None;
            };
            let coverage = if written && slot_binding.whole {
                Coverage::Proved
            } else {
                Coverage::Partial
            };
            let access = match (slot_binding.reads, written) {
                (_, false) => Access::Read,
                (true, true) => Access::ReadWrite,
                (false, true) => Access::Write,
            };
            Some(Use {
                slice,
                access,
                coverage,
            })
        });
        let lanes = dispatch.lanes.iter();
        let lanes = lanes.map(|lane| lane.iter().map(|&task| block.origins[task].node).collect());
        let in_registers = dispatch.in_registers.iter().map(|&it| gathered.keys[it]);
        let rewriting = Rewriting {
            lanes: lanes.collect(),
            in_registers: in_registers.collect(),
            ..Rewriting::default()
        };
        Call {
            kernel,
            workgroups: Workgroups::Direct(dispatch.grid.0),
            arguments: arguments.collect(),
            nodes: rewriting.nodes(),
            rewriting: Some(Arc::new(rewriting)),
            most_turns: dispatch.most_turns,
            indirection: Some(Box::new(Indirection {
                uses: uses.collect(),
                table,
                starts,
            })),
        }
    }

    /// The table's values, and the places in it that wait for the memory pass.
    fn table(&self, cells: &[Cell]) -> (Arc<LaidOut>, Vec<Start>) {
        let (mut table, mut starts) = (LaidOut::default(), Vec::new());
        for cell in cells {
            let at = table.bytes.len();
            match *cell {
                Cell::Start {
                    resource,
                    start,
                    stride,
                } => starts.push(Start {
                    at,
                    resource: self.gathered.keys[resource],
                    start,
                    stride,
                }),
                Cell::Value { argument, .. } => {
                    let Argument::Value(value) = self.gathered.original(self.graph, argument)
                    else {
                        unreachable!("only values have cells")
                    };
                    table.bytes.extend_from_slice(&value.bytes);
                    table
                        .patches
                        .extend(value.patches.iter().map(|patch| Patch {
                            offset: at + patch.offset,
                            ..patch.clone()
                        }));
                }
            }
            table.bytes.resize(at + cell.size() as usize, 0);
        }
        (Arc::new(table), starts)
    }
}
