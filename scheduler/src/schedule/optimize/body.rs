//! Lays out launches that run as one kernel: what stays in registers, and what repeats.

use std::rc::Rc;

use indexmap::IndexMap;

use super::group::{MOST_FOLDS, Shape, reach_of};
use super::model::{Argument, Family, Grid, Kind, Launch, Reach, Scope, TaskId, Variable};
use super::roll::roll;
use crate::codegen::{
    Branch, Element, Home, Like, Placement, Register, Run, Source, Stage, Window,
};

/// The most stages written out in one kernel. Compile time grows with them.
pub(super) const MOST_STAGES: usize = 96;
/// Expressions in a small stage.
const SMALL_STAGE: usize = 64;
/// The most bytes that an invocation holds in registers, and the most for one array.
const REGISTER_BYTES: u32 = 384;
const LARGEST_REGISTER: u32 = 64;
/// A larger value keeps a binding of its own.
const LARGEST_CELL: u32 = 1024;

/// All that decides a body's code. Bodies of one form can be lanes of one branch.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct Form<'a> {
    pub workgroup_size: [u32; 3],
    pub grid: Grid,
    /// Its bindings are numbered as `slots` are, and its columns as `columns` are.
    pub branch: Branch<'a>,
    pub slots: Vec<Slot<'a>>,
    pub columns: Vec<Like<'a>>,
    pub workgroup_bytes: u64,
    /// What compiling it costs, where a small stage costs 1.
    pub bulk: usize,
}

/// Something that a body needs bound.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Slot<'a> {
    /// The first variable that it was bound to; `written` and `steers` speak for all.
    pub variable: Variable<'a>,
    /// Its length, if it is an array that can move.
    pub length: Option<u32>,
    pub mixed_types: bool,
    pub in_register: bool,
}

/// What is bound to a slot, and what the body does to it.
#[derive(Clone, Copy)]
pub(super) struct Filling {
    pub argument: Argument,
    pub reads: bool,
    /// Whether it is wholly written before it is read.
    pub whole: bool,
}

pub(super) struct Body<'a> {
    pub form: Rc<Form<'a>>,
    pub members: Vec<TaskId>,
    pub fillings: Vec<Filling>,
    /// Each column's value on each turn, or its one value if they are all the same.
    pub values: Vec<Vec<Argument>>,
    /// The resources that are held in registers and never reach memory here.
    pub in_registers: Vec<usize>,
    /// Whether an invocation's loops together stay as short as drivers need.
    pub turns_fit: bool,
}

/// One argument's history through a body's stages.
struct Trace<'a> {
    slot: Slot<'a>,
    filling: Filling,
    reach: Reach,
    stores_parts: bool,
    stages: (usize, usize),
    uses: u32,
    /// The number of uses of its resource in the schedule before the first here.
    earlier: u32,
    /// The same for the first write, and the number of uses here from that one on.
    from_write: Option<(u32, u32)>,
    source: Source,
}

type Traces<'a> = IndexMap<(Argument, Family), Trace<'a>, foldhash::fast::RandomState>;

impl Form<'_> {
    pub fn stages(&self) -> usize {
        self.branch.runs.iter().map(|run| run.stages.len()).sum()
    }
}

fn is_cell(variable: &Variable<'_>, argument: Argument) -> bool {
    matches!(argument, Argument::Plain { .. })
        && variable.kind == Kind::Uniform
        && variable.like.size() <= LARGEST_CELL
}

impl<'a> Body<'a> {
    /// `members` are in order, each with whether it runs on the first threads of workgroups.
    pub fn new(scope: &Scope<'_, 'a>, members: &[(TaskId, bool)], shape: &Shape) -> Self {
        let mut traces = trace(scope, members);
        let mut layout = Layout {
            fresh: vec![Vec::new(); members.len()],
            ..Layout::default()
        };
        for trace in traces.values_mut() {
            trace.source = layout.place(scope, trace, !shape.one_workgroup && members.len() > 1);
        }
        let stages = members
            .iter()
            .zip(layout.fresh)
            .map(|(&(task, on_first_threads), fresh)| {
                let launch = scope.launch(task);
                let arguments = launch.arguments.iter().zip(&launch.kernel.variables);
                let sources = arguments.map(|(&(argument, _), variable)| {
                    let source = traces
                        .get(&(argument, variable.family))
                        .filter(|_| !is_cell(variable, argument));
                    (
                        variable.like.global,
                        source.map_or(Source::Column(0), |trace| trace.source),
                    )
                });
                let workgroups = if let Grid::Fixed(counts) = launch.grid {
                    Some(counts)
                } else {
                    None
                };
                let placement = shape.placement(launch, on_first_threads);
                Stage {
                    entry: launch.kernel.entry,
                    placement,
                    workgroups,
                    sources: sources.collect(),
                    fresh,
                }
            });
        let stages: Vec<_> = stages.collect();
        let launches: Vec<_> = members
            .iter()
            .map(|member| scope.launch(member.0))
            .collect();
        let (runs, columns, values) = into_runs(&stages, &launches);
        let turns_fit = turns_fit(&stages, &launches, &runs, scope.limits.caps_loops);
        let written = runs.iter().flat_map(|run| &run.stages);
        let kernels = written.filter_map(|stage| {
            launches
                .iter()
                .find(|launch| launch.kernel.entry == stage.entry)
        });
        let bulk = kernels
            .map(|launch| 1 + launch.kernel.traits.code_size / SMALL_STAGE)
            .sum();
        let branch = Branch {
            lanes: 1,
            width: None,
            registers: layout.registers,
            runs,
            barriers: shape.one_workgroup,
        };
        let workgroup_bytes = launches
            .iter()
            .map(|launch| u64::from(launch.kernel.traits.workgroup_bytes))
            .sum();
        let form = Form {
            workgroup_size: shape.size,
            grid: shape.grid(),
            branch,
            slots: layout.slots,
            columns,
            workgroup_bytes,
            bulk,
        };
        let members = members.iter().map(|member| member.0).collect();
        Self {
            form: Rc::new(form),
            members,
            fillings: layout.fillings,
            values,
            in_registers: layout.in_registers,
            turns_fit,
        }
    }
}

fn trace<'a>(scope: &Scope<'_, 'a>, members: &[(TaskId, bool)]) -> Traces<'a> {
    let mut traces = Traces::default();
    for (stage, &(task, on_first_threads)) in members.iter().enumerate() {
        let launch = scope.launch(task);
        for (at, (&(argument, earlier), &variable)) in launch
            .arguments
            .iter()
            .zip(&launch.kernel.variables)
            .enumerate()
        {
            if is_cell(&variable, argument) {
                continue;
            }
            let effect = &launch.proof.effects[at];
            let trace = traces
                .entry((argument, variable.family))
                .or_insert_with(|| Trace {
                    slot: Slot {
                        variable,
                        length: variable.length(argument),
                        mixed_types: false,
                        in_register: false,
                    },
                    filling: Filling {
                        argument,
                        reads: false,
                        whole: effect.whole,
                    },
                    reach: Reach::Nothing,
                    stores_parts: false,
                    stages: (stage, stage),
                    uses: 0,
                    earlier,
                    from_write: None,
                    source: Source::Column(0),
                });
            trace.slot.mixed_types |= variable.signature != trace.slot.variable.signature;
            trace.slot.variable.written |= variable.written;
            trace.slot.variable.steers |= variable.steers;
            trace.filling.reads |= effect.reads && !trace.filling.whole;
            trace.reach = trace.reach.join(&reach_of(launch, at, on_first_threads));
            trace.stores_parts |= effect.stores_parts;
            trace.stages.1 = stage;
            trace.uses += 1;
            if trace.slot.variable.written {
                trace.from_write.get_or_insert((earlier, 0)).1 += 1;
            }
        }
    }
    traces
}

#[derive(Default)]
struct Layout<'a> {
    slots: Vec<Slot<'a>>,
    fillings: Vec<Filling>,
    registers: Vec<Register<'a>>,
    register_bytes: u32,
    /// The registers with no home: each one's index, what it holds, and the last stage that needs it.
    reusable: Vec<(usize, (super::model::Signature, bool), usize)>,
    fresh: Vec<Vec<usize>>,
    in_registers: Vec<usize>,
}

impl<'a> Layout<'a> {
    fn place(&mut self, scope: &Scope<'_, 'a>, trace: &Trace<'a>, with_registers: bool) -> Source {
        let register = if with_registers {
            self.register(scope, trace)
        } else {
            None
        };
        register.unwrap_or_else(|| Source::Binding(self.bind(trace.slot, trace.filling)))
    }

    fn bind(&mut self, slot: Slot<'a>, filling: Filling) -> usize {
        self.slots.push(slot);
        self.fillings.push(filling);
        self.slots.len() - 1
    }

    fn register(&mut self, scope: &Scope<'_, 'a>, trace: &Trace<'a>) -> Option<Source> {
        let Trace { slot, filling, .. } = *trace;
        let (Reach::Exclusive(footprint), Some(elements), Some(len)) =
            (&trace.reach, slot.variable.elements, slot.length)
        else {
            return None;
        };
        let (before_write, from_write) = trace.from_write?;
        if elements.size > LARGEST_REGISTER || !footprint.is_one_element(elements.stride) {
            return None;
        }
        let index = filling.argument.resource()?;
        let resource = &scope.resources[index];
        // In a block that repeats, what one turn leaves is what the next one starts from.
        let starts_zero = resource.scratch && scope.once && trace.earlier == 0;
        let last_use = if scope.once {
            before_write + from_write == resource.uses
        } else {
            filling.whole && trace.uses == resource.uses
        };
        let load = !filling.whole && !starts_zero && (filling.reads || trace.stores_parts);
        let store = !(resource.scratch && !resource.output && last_use);
        let element = Element {
            like: slot.variable.like,
            as_bits: slot.mixed_types,
        };
        let register = if load || store {
            if trace.uses == 1 {
                return None;
            }
            let window = Window {
                binding: self.slots.len(),
                start: None,
                len,
            };
            let home = Home {
                window,
                footprint: footprint.clone(),
                stride: elements.stride,
                load,
                store,
            };
            let register = self.allocate(
                Register {
                    element,
                    home: Some(home),
                },
                elements.size,
            )?;
            let variable = Variable {
                written: store,
                ..slot.variable
            };
            self.bind(
                Slot {
                    variable,
                    in_register: true,
                    ..slot
                },
                Filling {
                    reads: load,
                    ..filling
                },
            );
            register
        } else {
            let register = self.temporary(trace, element, elements.size)?;
            self.in_registers.push(index);
            register
        };
        Some(Source::Register { register, len })
    }

    fn allocate(&mut self, register: Register<'a>, size: u32) -> Option<usize> {
        self.register_bytes =
            Some(self.register_bytes + size).filter(|&bytes| bytes <= REGISTER_BYTES)?;
        self.registers.push(register);
        Some(self.registers.len() - 1)
    }

    /// Reuses registers, which also makes the stages of a chain look alike.
    fn temporary(&mut self, trace: &Trace<'a>, element: Element<'a>, size: u32) -> Option<usize> {
        let holds = (trace.slot.variable.signature, element.as_bits);
        let (first, last) = trace.stages;
        let register = if let Some(free) = self
            .reusable
            .iter_mut()
            .find(|old| old.1 == holds && old.2 < first)
        {
            free.2 = last;
            free.0
        } else {
            let register = self.allocate(
                Register {
                    element,
                    home: None,
                },
                size,
            )?;
            self.reusable.push((register, holds, last));
            register
        };
        self.fresh[first].push(register);
        Some(register)
    }
}

/// Rolls the stages into loops, and gives each value that is left a column.
fn into_runs<'a>(
    stages: &[Stage<'a>],
    launches: &[&Launch<'a>],
) -> (Vec<Run<'a>>, Vec<Like<'a>>, Vec<Vec<Argument>>) {
    // Workgroup memory starts as zeros only once.
    let items = stages
        .iter()
        .zip(launches)
        .map(|(stage, launch)| (launch.kernel.traits.workgroup_bytes == 0).then_some(stage));
    let (mut runs, mut columns, mut values) = (Vec::new(), Vec::new(), Vec::new());
    for repeat in roll(&items.collect::<Vec<_>>(), MOST_STAGES) {
        let mut run = Run {
            stages: stages[repeat.start..][..repeat.period].to_vec(),
            turns: repeat.turns as u32,
        };
        for (offset, stage) in run.stages.iter_mut().enumerate() {
            for (at, (global, source)) in stage.sources.iter_mut().enumerate() {
                if let Source::Column(column) = source {
                    let turns = launches[repeat.start + offset..]
                        .iter()
                        .step_by(repeat.period)
                        .take(repeat.turns);
                    let mut cells: Vec<_> = turns.map(|launch| launch.arguments[at].0).collect();
                    if cells.iter().all(|cell| *cell == cells[0]) {
                        cells.truncate(1);
                    }
                    *column = columns.len();
                    columns.push(Like {
                        entry: stage.entry,
                        global: *global,
                    });
                    values.push(cells);
                }
            }
        }
        runs.push(run);
    }
    (runs, columns, values)
}

/// Mesa's software driver silently ends all of an invocation's loops after 65,535 iterations in all.
/// A kernel that surely runs so long gains nothing from fusing on any device. One that only may, such
/// as a loop over a sparse row, can still take short loops with it where the driver has no such cap.
fn turns_fit(
    stages: &[Stage<'_>],
    launches: &[&Launch<'_>],
    runs: &[Run<'_>],
    capped: bool,
) -> bool {
    const MOST_TURNS: u64 = 65_000;
    let theirs = stages
        .iter()
        .zip(launches)
        .map(|(stage, launch)| match stage.placement {
            Placement::Folded => launch
                .proof
                .turns
                .saturating_add(1)
                .saturating_mul(MOST_FOLDS + 1),
            _ => launch.proof.turns,
        });
    let ours = runs
        .iter()
        .filter(|run| run.turns > 1)
        .map(|run| u64::from(run.turns) + 1);
    let all = theirs
        .chain(ours)
        .fold(0, |all, turns| all + u128::from(turns));
    let longest = launches
        .iter()
        .map(|launch| launch.proof.turns)
        .max()
        .unwrap_or(0);
    let added = all - u128::from(longest);
    all <= MOST_TURNS.into() || added == 0 || (!capped && added <= u128::from(MOST_TURNS / 16))
}
