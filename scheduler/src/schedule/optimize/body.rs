//! Lays out launches that run as one kernel: what stays in registers, and what repeats.

use std::rc::Rc;

use foldhash::HashMap;

use super::kernel::{Kernel, Kind, Variable};
use super::model::{Argument, Grid, Launch, Scope, TaskId};
use super::registers::{Layout, Traces, trace};
use super::shape::{MOST_FOLDS, Shape};
use crate::schedule::{pipelines::MOST_TURNS, roll::roll};
use kernelgraph_ir::recipe::{BindingRef, Placement, Redirect, Run, Sequence, Stage, StageInput};

/// The most stages written out in one kernel. Compile time grows with them.
pub(super) const MOST_STAGES: usize = 96;
/// Expressions in a small stage.
const SMALL_STAGE: usize = 64;
/// A larger value keeps a binding of its own.
const LARGEST_CELL: u64 = 1024;

/// All that decides a body's code. Bodies of one form can be lanes of one branch.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct CodeKey {
    pub workgroup_size: [u32; 3],
    pub grid: Grid,
    pub sequence: Sequence,
    pub slots: Vec<BindingSlot>,
    /// The uniform that each column stands for, and its size.
    pub columns: Vec<(BindingRef, u32)>,
    pub workgroup_bytes: u64,
    /// What compiling it costs, where a small stage costs 1.
    pub bulk: usize,
}

/// Something that a body needs bound.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct BindingSlot {
    /// The first variable that it was bound to; `written` and `steers` speak for all.
    pub variable: Variable,
    /// Its length, if it is an array that can move.
    pub length: Option<u32>,
    pub mixed_types: bool,
}

/// What is bound to a slot, and what the body does to it.
#[derive(Clone, Copy)]
pub(super) struct SlotBinding {
    pub argument: Argument,
    pub reads: bool,
    /// Whether it is wholly written before it is read.
    pub whole: bool,
}

pub(super) struct FusedSequence {
    pub form: Rc<CodeKey>,
    pub members: Vec<TaskId>,
    pub slot_bindings: Vec<SlotBinding>,
    /// Each column's value on each turn, or its one value if they are all the same.
    pub values: Vec<Vec<Argument>>,
    /// The resources that are held in registers and never reach memory here.
    pub in_registers: Vec<usize>,
    /// The most loop turns of one thread, if all its loops are proved to end.
    pub most_turns: Option<u64>,
    /// Whether a thread's loops together stay as short as drivers need.
    pub turns_fit: bool,
    /// The work of all its launches, and of the heaviest.
    pub work: u128,
    pub heaviest: u64,
}

impl CodeKey {
    pub fn stages(&self) -> usize {
        self.sequence.runs.iter().map(|run| run.stages.len()).sum()
    }
}

/// Whether an argument goes in the table, and needs no binding.
pub(super) fn is_cell(variable: &Variable, argument: Argument) -> bool {
    matches!(argument, Argument::Plain { .. })
        && variable.kind == Kind::Uniform
        && variable.size <= LARGEST_CELL
}

impl FusedSequence {
    /// `members` are in order, each with whether it runs on the first threads of workgroups.
    pub fn new(scope: &Scope<'_>, members: &[(TaskId, bool)], shape: &Shape) -> Self {
        let launches: Vec<_> = members
            .iter()
            .map(|member| scope.launch(member.0))
            .collect();
        let mut traces = trace(scope, members, shape);
        let layout = Layout::new(scope, &mut traces, members.len(), shape);
        let stages = launches.iter().zip(members).zip(layout.fresh);
        let stages = stages.map(|((launch, &(_, on_first_threads)), fresh)| Stage {
            kernel: launch.kernel.index,
            placement: shape.placement(launch, on_first_threads),
            workgroups: launch.grid.counts(),
            redirects: redirects(launch, &traces),
            fresh,
        });
        let stages: Vec<_> = stages.collect();
        let Rolled {
            runs,
            columns,
            values,
            bulk,
        } = into_runs(&stages, &launches);
        let turns = total_turns(&stages, &launches, &runs);
        let loops_end = launches.iter().all(|launch| launch.proof.loops_end);
        let sequence = Sequence {
            registers: layout.registers,
            runs,
            barriers: shape.one_workgroup,
        };
        let workgroup_bytes = launches
            .iter()
            .map(|launch| u64::from(launch.kernel.properties.workgroup_bytes))
            .sum();
        let form = CodeKey {
            workgroup_size: shape.size,
            grid: shape.grid(),
            sequence,
            slots: layout.slots,
            columns,
            workgroup_bytes,
            bulk,
        };
        let members = members.iter().map(|member| member.0).collect();
        Self {
            form: Rc::new(form),
            members,
            slot_bindings: layout.slot_bindings,
            values,
            in_registers: layout.in_registers,
            most_turns: loops_end.then(|| u64::try_from(turns).unwrap_or(u64::MAX)),
            turns_fit: turns_fit(turns, &launches, scope.limits.caps_loops),
            work: launches.iter().map(|it| u128::from(it.work)).sum(),
            heaviest: launches.iter().map(|it| it.work).max().unwrap_or(0),
        }
    }
}

/// What a launch's variables become.
fn redirects(launch: &Launch, traces: &Traces) -> Vec<Redirect> {
    let variables = launch.kernel.variables.iter().zip(&launch.proof.effects);
    let redirects = launch.arguments.iter().zip(variables);
    redirects
        .map(|(&(argument, _), (variable, effect))| Redirect {
            source: match is_cell(variable, argument) {
                true => StageInput::Column,
                false => traces[&(argument, variable.family)].source,
            },
            in_bounds: effect.in_bounds,
        })
        .collect()
}

#[derive(Default)]
struct Rolled {
    runs: Vec<Run>,
    columns: Vec<(BindingRef, u32)>,
    values: Vec<Vec<Argument>>,
    bulk: usize,
}

/// Rolls the stages into loops, and gives each value that is left a column.
fn into_runs(stages: &[Stage], launches: &[&Launch]) -> Rolled {
    // Finding repeats compares each stage with many others, so equal stages get equal numbers first.
    let mut numbers = HashMap::default();
    let items = stages.iter().zip(launches).map(|(stage, launch)| {
        let next = numbers.len() as u32;
        // Workgroup memory starts as zeros only once.
        let may_repeat = stages.len() > 2 && launch.kernel.properties.workgroup_bytes == 0;
        may_repeat.then(|| *numbers.entry(stage).or_insert(next))
    });
    let mut rolled = Rolled::default();
    for repeat in roll(&items.collect::<Vec<_>>(), MOST_STAGES) {
        let run = Run {
            stages: stages[repeat.start..][..repeat.period].to_vec(),
            turns: repeat.turns as u32,
        };
        for (stage, first) in run.stages.iter().zip(repeat.start..) {
            // Drivers unroll loops, so each is worth a stage.
            let Kernel {
                properties,
                variables,
                ..
            } = &*launches[first].kernel;
            rolled.bulk += 1 + properties.code_size / SMALL_STAGE + properties.loops;
            for (at, redirect) in stage.redirects.iter().enumerate() {
                if redirect.source != StageInput::Column {
                    continue;
                }
                let turns = launches[first..]
                    .iter()
                    .step_by(repeat.period)
                    .take(repeat.turns);
                let mut cells: Vec<_> = turns.map(|launch| launch.arguments[at].0).collect();
                if cells.iter().all(|cell| *cell == cells[0]) {
                    cells.truncate(1);
                }
                rolled
                    .columns
                    .push((variables[at].like, variables[at].size as u32));
                rolled.values.push(cells);
            }
        }
        rolled.runs.push(run);
    }
    rolled
}

/// The most loop turns of one thread, over all stages and the loops that are put around them.
fn total_turns(stages: &[Stage], launches: &[&Launch], runs: &[Run]) -> u128 {
    let theirs = stages.iter().zip(launches).map(|(stage, launch)| {
        let turns = u128::from(launch.proof.turns);
        match stage.placement {
            Placement::Folded => (turns + 1) * u128::from(MOST_FOLDS + 1),
            _ => turns,
        }
    });
    let loops = runs.iter().filter(|run| run.turns > 1);
    theirs
        .chain(loops.map(|run| u128::from(run.turns) + 1))
        .sum()
}

/// Mesa's software driver silently ends all of an invocation's loops after 65,535 iterations in all.
/// A kernel that surely runs so long gains nothing from fusing on any device. One that only may, such
/// as a loop over a sparse row, can still take short loops with it where the driver has no such cap.
fn turns_fit(all: u128, launches: &[&Launch], capped: bool) -> bool {
    let longest = launches.iter().map(|launch| launch.proof.turns).max();
    let added = all - u128::from(longest.unwrap_or(0));
    all <= MOST_TURNS.into() || added == 0 || (!capped && added <= u128::from(MOST_TURNS / 16))
}
