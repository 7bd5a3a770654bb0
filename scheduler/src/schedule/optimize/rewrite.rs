//! Makes every choice for every scope, and keeps the generated kernels that are worth compiling.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexMap;

use super::assemble::{Assembly, Cell, PackOf, Target, assemble};
use super::batch::{Batch, batch};
use super::body::{FusedSequence, SlotBinding};
use super::cut::{Arrangement, Step};
use super::fuse::Fusing;
use super::model::{Grid, Scope, TaskId};
use super::pack::Packs;
use super::refusal::{Cause, Refusal};
use super::shape::Shape;
use super::unroll::{greatest_divisor, most_rounds};
use crate::schedule::pipelines::MOST_TURNS;
use kernelgraph_ir::recipe::Recipe;

pub(super) enum Work {
    AsWritten(TaskId),
    Generated(Box<Dispatch>),
}

/// A launch of a generated kernel.
pub(super) struct Dispatch {
    /// An index into [`Choices::recipes`].
    pub recipe: usize,
    pub grid: Grid,
    pub targets: Vec<Target>,
    pub table: Vec<Cell>,
    /// The tasks of each lane, in order.
    pub lanes: Vec<Vec<TaskId>>,
    /// What it touches, and whether it writes that.
    pub uses: Vec<(SlotBinding, bool)>,
    pub in_registers: Vec<usize>,
    pub most_turns: Option<u64>,
}

pub(super) struct Rewritten {
    pub waves: Vec<Vec<Work>>,
    pub refusals: Vec<Refusal>,
    /// How many times over the waves run the scope's tasks.
    pub rounds: u32,
}

/// What may be compiled in all.
#[derive(Clone, Copy)]
pub(super) struct Budget {
    pub stages: usize,
    /// The kernels that save no dispatch, and only bind a pack as WebGPU demands.
    pub rebound: usize,
}

/// All that the optimiser has decided, as plain data.
pub(super) struct Choices {
    /// One for each scope.
    pub blocks: Vec<Rewritten>,
    /// How to build each generated kernel. Some may go unused.
    pub recipes: Vec<Recipe>,
    pub packs: Packs,
}

impl Choices {
    /// A pack's members have their lengths in the code. So kernels that would be one with no packs may be many.
    pub fn unless_dearer_than(self, unpacked: impl FnOnce() -> Self, scopes: &[Scope<'_>]) -> Self {
        /// So few stages are not worth a second look.
        const FEW_STAGES: usize = 32;
        let (stages, dispatches) = self.cost(scopes);
        if self.packs.count == 0 || stages <= FEW_STAGES {
            return self;
        }
        let unpacked = unpacked();
        let (fewer, more) = unpacked.cost(scopes);
        if 2 * fewer <= stages && fewer + more < stages + dispatches {
            unpacked
        } else {
            self
        }
    }

    /// The stages to compile, and the dispatches by their scopes' weights.
    fn cost(&self, scopes: &[Scope<'_>]) -> (usize, usize) {
        let (mut used, mut dispatches) = (BTreeSet::new(), 0);
        for (block, scope) in self.blocks.iter().zip(scopes) {
            for work in block.waves.iter().flatten() {
                dispatches += scope.weight();
                if let Work::Generated(dispatch) = work {
                    used.insert(dispatch.recipe);
                }
            }
        }
        let stages = used.into_iter().map(|at| self.recipes[at].stages().count());
        (stages.sum(), dispatches)
    }
}

type Recipes = IndexMap<Recipe, RewriteDecision, foldhash::fast::RandomState>;

/// Rewrites each scope.
///
/// It fails if some launches cannot run as written because of the packs, nor be rewritten, and gives their resources.
pub(super) fn rewrite(
    scopes: &[Scope<'_>],
    mut packs: Packs,
    fusing: Fusing,
    budget: Budget,
) -> Result<Choices, Vec<usize>> {
    let arrangements: Vec<_> = scopes
        .iter()
        .map(|&scope| {
            arrange(scope, fusing, budget.stages, &|resource| {
                packs.class_of(resource)
            })
        })
        .collect();
    for (scope, arrangement) in scopes.iter().zip(&arrangements) {
        packs.add(arrangement, scope.resources, scope.limits);
    }
    let mut chooser = Chooser {
        pack_of: &|resource| packs.pack_of[resource],
        recipes: Recipes::default(),
        rebound: budget.rebound,
        hindering: Vec::new(),
    };
    let candidates: Vec<_> = scopes
        .iter()
        .zip(&arrangements)
        .map(|(scope, arrangement)| chooser.propose(scope, arrangement))
        .collect();
    chooser.spend(budget.stages);
    let all = scopes.iter().zip(&arrangements).zip(candidates);
    let blocks = all
        .map(|((scope, arrangement), candidates)| chooser.finish(scope, arrangement, candidates));
    let blocks = blocks.collect();
    if !chooser.hindering.is_empty() {
        return Err(chooser.hindering);
    }
    Ok(Choices {
        blocks,
        recipes: chooser.recipes.into_keys().collect(),
        packs,
    })
}

/// Batching alone is better where fusing leaves bodies that no longer look alike, or where it writes
/// out more stages than it saves dispatches: a stage takes drivers a millisecond or two to compile.
fn arrange(scope: Scope<'_>, fusing: Fusing, budget: usize, could_pack: PackOf<'_>) -> Arrangement {
    /// Stages that cost less than the pipeline that they are in.
    const FREE_STAGES: usize = 8;
    let cost = |arrangement: &Arrangement| {
        arrangement.dispatches(budget, scope.limits) * scope.weight()
            + arrangement.bulk().min(4 * budget)
    };
    let fused = Arrangement::new(scope, fusing, could_pack);
    if cost(&fused) <= FREE_STAGES {
        return fused;
    }
    let mut batched = Arrangement::new(scope, Fusing::Off, could_pack);
    if cost(&fused) <= cost(&batched) + FREE_STAGES {
        return fused;
    }
    let members = fused
        .bodies
        .iter()
        .flat_map(|body| body.1.members.windows(2));
    let lost = members.map(|pair| Refusal {
        task: pair[1],
        other: Some(pair[0]),
        reason: Cause::Batched.into(),
    });
    batched.refusals = lost.chain(fused.refusals.iter().copied()).collect();
    batched
}

/// Makes the one dispatch of a repeated scope do several rounds, if each of its branches is one loop over the same
/// values. Returns how many. So a long `repeat` is one dispatch, though only a few of its turns were written out.
fn lengthen(batch: &mut Batch<'_>, scope: &Scope<'_>) -> u32 {
    let Some(Assembly { recipe, .. }) = &mut batch.assembly else {
        return 1;
    };
    let mut runs = recipe
        .branches
        .iter()
        .map(|branch| &branch.sequence.runs[..]);
    let alike = runs.all(|runs| matches!(runs, [run] if run.turns > 1))
        && recipe.table.iter().all(|column| column.turns == 1);
    let turns = batch.bodies.iter().map(|body| body.most_turns);
    let turns = turns.fold(1, |most, turns| turns.unwrap_or(u64::MAX).max(most));
    let most = most_rounds(scope.tasks).min(MOST_TURNS / turns);
    let rounds = greatest_divisor(scope.rounds, if alike { most } else { 1 });
    for branch in &mut recipe.branches {
        branch.sequence.runs[0].turns *= rounds;
    }
    rounds
}

/// Whether a recipe is worth compiling.
enum RewriteDecision {
    /// Not yet decided. It would save this many dispatches.
    Open(usize),
    Accepted,
    OverBudget,
}

/// A batch, with its recipe as an index among the distinct ones.
struct Candidate<'b> {
    step: Step,
    bodies: Vec<&'b FusedSequence>,
    generated: Option<(usize, Grid, Vec<Target>, Vec<Cell>)>,
    /// How many times over the recipe runs the bodies.
    rounds: u32,
}

struct Chooser<'c> {
    pack_of: PackOf<'c>,
    recipes: Recipes,
    /// What is left of [`Budget::rebound`].
    rebound: usize,
    /// The resources of the launches that the packs leave no way to run.
    hindering: Vec<usize>,
}

impl Chooser<'_> {
    fn propose<'b>(
        &mut self,
        scope: &Scope<'_>,
        arrangement: &'b Arrangement,
    ) -> Vec<Candidate<'b>> {
        let mut batches = Vec::new();
        for step in arrangement.bodies.chunk_by(|a, b| a.0 == b.0) {
            let found = batch(step.iter().map(|body| &body.1), scope, self.pack_of);
            batches.extend(found.into_iter().map(|batch| (step[0].0, batch)));
        }
        let rounds = match &mut batches[..] {
            [(_, only)] if arrangement.others.is_empty() => lengthen(only, scope),
            _ => 1,
        };
        let candidate = |(step, batch)| Candidate {
            rounds,
            ..self.candidate(scope, step, batch)
        };
        batches.into_iter().map(candidate).collect()
    }

    fn candidate<'b>(
        &mut self,
        scope: &Scope<'_>,
        step: Step,
        Batch { bodies, assembly }: Batch<'b>,
    ) -> Candidate<'b> {
        let generated = assembly.map(
            |Assembly {
                 recipe,
                 grid,
                 targets,
                 table,
             }| {
                let members: usize = bodies.iter().map(|body| body.members.len()).sum();
                let entry = self.recipes.entry(recipe);
                let index = entry.index();
                if let RewriteDecision::Open(saved) = entry.or_insert(RewriteDecision::Open(0)) {
                    *saved += (members - 1) * scope.weight();
                }
                (index, grid, targets, table)
            },
        );
        Candidate {
            step,
            bodies,
            generated,
            rounds: 1,
        }
    }

    /// Accepts the recipes that save the most dispatches for their size, while the budget lasts.
    fn spend(&mut self, mut budget: usize) {
        let sizes = self
            .recipes
            .iter()
            .enumerate()
            .map(|(index, (recipe, verdict))| {
                let stages = recipe.stages().count();
                let saved = if let RewriteDecision::Open(saved) = verdict {
                    *saved
                } else {
                    0
                };
                (
                    std::cmp::Reverse(saved.saturating_mul(1000) / stages),
                    index,
                    stages,
                )
            });
        let mut sizes: Vec<_> = sizes.collect();
        sizes.sort_unstable();
        for (_, index, stages) in sizes {
            if let Some(left) = budget.checked_sub(stages) {
                budget = left;
                self.recipes[index] = RewriteDecision::Accepted;
            } else {
                self.recipes[index] = RewriteDecision::OverBudget;
            }
        }
    }

    fn finish(
        &mut self,
        scope: &Scope<'_>,
        arrangement: &Arrangement,
        candidates: Vec<Candidate<'_>>,
    ) -> Rewritten {
        let (mut refusals, mut rounds) = (arrangement.refusals.clone(), 1);
        let mut waves: BTreeMap<(Step, usize), Vec<Work>> = BTreeMap::new();
        for &(step, task) in &arrangement.others {
            waves
                .entry((step, 0))
                .or_default()
                .push(Work::AsWritten(task));
        }
        for mut candidate in candidates {
            let cause = match self.dispatch(&mut candidate) {
                Ok(work) => {
                    rounds = candidate.rounds;
                    waves.entry((candidate.step, 0)).or_default().push(work);
                    continue;
                }
                Err(cause) => cause,
            };
            for body in candidate.bodies {
                for (place, &task) in body.members.iter().enumerate() {
                    let other = place.checked_sub(1).map(|before| body.members[before]);
                    refusals.extend(cause.map(|cause| Refusal {
                        task,
                        other,
                        reason: cause.into(),
                    }));
                    let work = self.alone(scope, task);
                    if work.is_none() {
                        let arguments = scope.launch(task).arguments.iter();
                        self.hindering
                            .extend(arguments.filter_map(|argument| argument.0.resource()));
                    }
                    waves
                        .entry((candidate.step, place))
                        .or_default()
                        .extend(work);
                }
            }
        }
        Rewritten {
            waves: waves.into_values().collect(),
            refusals,
            rounds,
        }
    }

    fn dispatch(&self, candidate: &mut Candidate<'_>) -> Result<Work, Option<Cause>> {
        let (recipe, grid, targets, table) = candidate.generated.take().ok_or(None)?;
        if !matches!(self.recipes[recipe], RewriteDecision::Accepted) {
            return Err(Some(Cause::Budget));
        }
        let bodies = || candidate.bodies.iter();
        let uses = bodies().flat_map(|body| body.slot_bindings.iter().zip(&body.form.slots));
        Ok(Work::Generated(Box::new(Dispatch {
            recipe,
            most_turns: bodies().try_fold(0, |most, body| {
                Some(
                    body.most_turns?
                        .saturating_mul(candidate.rounds.into())
                        .max(most),
                )
            }),
            grid,
            targets,
            table,
            lanes: bodies().map(|body| body.members.clone()).collect(),
            uses: uses
                .map(|(slot_binding, slot)| (*slot_binding, slot.variable.written))
                .collect(),
            in_registers: bodies()
                .flat_map(|body| body.in_registers.iter().copied())
                .collect(),
        })))
    }

    /// One task by itself. WebGPU lets no dispatch bind a buffer both read-only and writable, so a
    /// launch that would do that to a pack is rewritten to bind it once.
    fn alone(&mut self, scope: &Scope<'_>, task: TaskId) -> Option<Work> {
        let launch = scope.launch(task);
        let arguments = launch.arguments.iter().zip(&launch.kernel.variables);
        let packed = arguments.filter_map(|(argument, variable)| {
            Some((
                (self.pack_of)(argument.0.resource()?)?,
                variable.declared_writable,
            ))
        });
        let packed: Vec<_> = packed.collect();
        if !packed
            .iter()
            .any(|&(pack, writable)| packed.contains(&(pack, !writable)))
        {
            return Some(Work::AsWritten(task));
        }
        let body = FusedSequence::new(scope, &[(task, false)], &Shape::of(launch));
        let assembly = assemble(&[&[&body]], self.pack_of, scope.resources, scope.limits).ok();
        let mut candidate = self.candidate(
            scope,
            (0, 0),
            Batch {
                bodies: vec![&body],
                assembly,
            },
        );
        let verdict = &mut self.recipes[candidate.generated.as_ref()?.0];
        if !matches!(verdict, RewriteDecision::Accepted) {
            self.rebound = self.rebound.checked_sub(1)?;
            *verdict = RewriteDecision::Accepted;
        }
        self.dispatch(&mut candidate).ok()
    }
}
