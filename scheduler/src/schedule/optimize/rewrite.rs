//! Runs the passes over every scope, and keeps the generated kernels that are worth compiling.

use std::collections::BTreeMap;

use indexmap::IndexMap;

use super::assemble::{Assembly, Cell, PackOf, Target, assemble};
use super::batch::{Batch, batch};
use super::body::{Body, Filling};
use super::cut::{Arrangement, Step};
use super::fuse::Fusing;
use super::model::{Grid, Scope, TaskId};
use super::pack::Packs;
use super::refusal::{Cause, Refusal};
use super::shape::Shape;
use crate::codegen::Program;

pub(super) enum Work<K> {
    AsWritten(TaskId),
    Generated(Box<Dispatch<K>>),
}

/// A launch of a generated kernel.
pub(super) struct Dispatch<K> {
    pub kernel: K,
    pub grid: Grid,
    pub targets: Vec<Target>,
    pub table: Vec<Cell>,
    /// The tasks of each lane, in order.
    pub lanes: Vec<Vec<TaskId>>,
    /// What it touches, and whether it writes that.
    pub uses: Vec<(Filling, bool)>,
    pub in_registers: Vec<usize>,
    pub spread: bool,
}

pub(super) struct Rewritten<K> {
    pub waves: Vec<Vec<Work<K>>>,
    pub refusals: Vec<Refusal>,
}

/// Makes a kernel of a program.
pub(super) type Compile<'c, 'a, K> = &'c mut dyn FnMut(&Program<'a>) -> Option<K>;

type Programs<'a, V> = IndexMap<Program<'a>, V, foldhash::fast::RandomState>;

/// Rewrites each scope. `budget` is the number of stages that may be compiled in all.
///
/// Returns `None` if a launch cannot run as written because of the packs, nor be rewritten.
pub(super) fn rewrite<'a, K: Clone>(
    scopes: &[Scope<'_, 'a>],
    packs: &mut Packs,
    fusing: Fusing,
    budget: usize,
    compile: Compile<'_, 'a, K>,
) -> Option<Vec<Rewritten<K>>> {
    let arrangements: Vec<_> = scopes
        .iter()
        .map(|&scope| arrange(scope, fusing, budget, &|resource| packs.class_of(resource)))
        .collect();
    for (scope, arrangement) in scopes.iter().zip(&arrangements) {
        packs.add(arrangement, scope.resources, scope.limits);
    }
    let mut chooser = Chooser {
        pack_of: &|resource| packs.pack_of[resource],
        programs: Programs::default(),
        compile,
    };
    let candidates: Vec<_> = scopes
        .iter()
        .zip(&arrangements)
        .map(|(scope, arrangement)| chooser.propose(scope, arrangement))
        .collect();
    chooser.spend(budget);
    let all = scopes.iter().zip(&arrangements).zip(candidates);
    all.map(|((scope, arrangement), candidates)| chooser.finish(scope, arrangement, candidates))
        .collect()
}

/// Batching alone is better where fusing leaves bodies that no longer look alike, or where it writes
/// out more stages than it saves dispatches: a stage takes drivers a millisecond or two to compile.
fn arrange<'a>(
    scope: Scope<'_, 'a>,
    fusing: Fusing,
    budget: usize,
    could_pack: PackOf<'_>,
) -> Arrangement<'a> {
    /// Stages that cost less than the pipeline that they are in.
    const FREE_STAGES: usize = 8;
    let cost = |arrangement: &Arrangement<'_>| {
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

enum Verdict<K> {
    /// How many dispatches it would save.
    Open(usize),
    Compiled(K),
    Refused(Cause),
}

/// A batch, with its program as an index among the distinct ones.
struct Candidate<'b, 'a> {
    step: Step,
    bodies: Vec<&'b Body<'a>>,
    generated: Option<(usize, Grid, Vec<Target>, Vec<Cell>)>,
}

struct Chooser<'c, 'a, K> {
    pack_of: PackOf<'c>,
    programs: Programs<'a, Verdict<K>>,
    compile: Compile<'c, 'a, K>,
}

impl<'a, K: Clone> Chooser<'_, 'a, K> {
    fn propose<'b>(
        &mut self,
        scope: &Scope<'_, 'a>,
        arrangement: &'b Arrangement<'a>,
    ) -> Vec<Candidate<'b, 'a>> {
        let mut candidates = Vec::new();
        for step in arrangement.bodies.chunk_by(|a, b| a.0 == b.0) {
            for batch in batch(step.iter().map(|body| &body.1), scope, self.pack_of) {
                candidates.push(self.candidate(scope, step[0].0, batch));
            }
        }
        candidates
    }

    fn candidate<'b>(
        &mut self,
        scope: &Scope<'_, 'a>,
        step: Step,
        Batch { bodies, assembly }: Batch<'b, 'a>,
    ) -> Candidate<'b, 'a> {
        let generated = assembly.map(
            |Assembly {
                 program,
                 grid,
                 targets,
                 table,
             }| {
                let members: usize = bodies.iter().map(|body| body.members.len()).sum();
                let entry = self.programs.entry(program);
                let index = entry.index();
                if let Verdict::Open(saved) = entry.or_insert(Verdict::Open(0)) {
                    *saved += (members - 1) * scope.weight();
                }
                (index, grid, targets, table)
            },
        );
        Candidate {
            step,
            bodies,
            generated,
        }
    }

    /// Compiles the programs that save the most dispatches for their size, while the budget lasts.
    fn spend(&mut self, mut budget: usize) {
        let sizes = self
            .programs
            .iter()
            .enumerate()
            .map(|(index, (program, verdict))| {
                let stages = program.stages().count();
                let saved = if let Verdict::Open(saved) = verdict {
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
                self.build(index);
            } else {
                self.programs[index] = Verdict::Refused(Cause::Budget);
            }
        }
    }

    fn build(&mut self, index: usize) {
        let (program, verdict) = self.programs.get_index_mut(index).expect("a known program");
        if matches!(verdict, Verdict::Open(_) | Verdict::Refused(Cause::Budget)) {
            *verdict = (self.compile)(program)
                .map_or(Verdict::Refused(Cause::Unwritable), Verdict::Compiled);
        }
    }

    fn finish(
        &mut self,
        scope: &Scope<'_, 'a>,
        arrangement: &Arrangement<'a>,
        candidates: Vec<Candidate<'_, 'a>>,
    ) -> Option<Rewritten<K>> {
        let mut refusals = arrangement.refusals.clone();
        let mut waves: BTreeMap<(Step, usize), Vec<Work<K>>> = BTreeMap::new();
        for &(step, task) in &arrangement.others {
            waves
                .entry((step, 0))
                .or_default()
                .push(Work::AsWritten(task));
        }
        for mut candidate in candidates {
            let cause = match self.dispatch(&mut candidate) {
                Ok(work) => {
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
                    waves
                        .entry((candidate.step, place))
                        .or_default()
                        .push(self.alone(scope, task)?);
                }
            }
        }
        Some(Rewritten {
            waves: waves.into_values().collect(),
            refusals,
        })
    }

    fn dispatch(&self, candidate: &mut Candidate<'_, 'a>) -> Result<Work<K>, Option<Cause>> {
        let (program, grid, targets, table) = candidate.generated.take().ok_or(None)?;
        let kernel = match &self.programs[program] {
            Verdict::Compiled(kernel) => kernel.clone(),
            Verdict::Refused(cause) => return Err(Some(*cause)),
            Verdict::Open(_) => return Err(None),
        };
        let bodies = || candidate.bodies.iter();
        let uses = bodies().flat_map(|body| body.fillings.iter().zip(&body.form.slots));
        Ok(Work::Generated(Box::new(Dispatch {
            kernel,
            grid,
            targets,
            table,
            spread: bodies().any(|body| body.form.branch.spread.is_some()),
            lanes: bodies().map(|body| body.members.clone()).collect(),
            uses: uses
                .map(|(filling, slot)| (*filling, slot.variable.written))
                .collect(),
            in_registers: bodies()
                .flat_map(|body| body.in_registers.iter().copied())
                .collect(),
        })))
    }

    /// One task by itself. WebGPU lets no dispatch bind a buffer both read-only and writable, so a
    /// launch that would do that to a pack is rewritten to bind it once.
    fn alone(&mut self, scope: &Scope<'_, 'a>, task: TaskId) -> Option<Work<K>> {
        let launch = scope.launch(task);
        let arguments = launch.arguments.iter().zip(&launch.kernel.variables);
        let packed = arguments.filter_map(|(argument, variable)| {
            Some((
                (self.pack_of)(argument.0.resource()?)?,
                variable.is_declared_writable(),
            ))
        });
        let packed: Vec<_> = packed.collect();
        if !packed
            .iter()
            .any(|&(pack, writable)| packed.contains(&(pack, !writable)))
        {
            return Some(Work::AsWritten(task));
        }
        let body = Body::new(scope, &[(task, false)], &Shape::of(launch));
        let assembly = assemble(&[&[&body]], self.pack_of, scope.resources, scope.limits).ok();
        let mut candidate = self.candidate(
            scope,
            (0, 0),
            Batch {
                bodies: vec![&body],
                assembly,
            },
        );
        self.build(candidate.generated.as_ref()?.0);
        self.dispatch(&mut candidate).ok()
    }
}
