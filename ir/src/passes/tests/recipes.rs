//! Writes recipes, and runs them in two ways: as the launches that they describe, and as the kernel that they build.

use std::{ops::Range, sync::Arc};

use super::{assert_valid, before_and_after, kernel, random_buffers, run, whole};
use crate::{
    Argument, InterpretOptions, Kernel,
    analysis::{Facts, U32Range, analyze},
    interpret,
    recipe::{
        Binding, BindingRef, Branch, Column, Home, Location, Placement, Recipe, Redirect, Register,
        Run, Sequence, Stage, StageInput,
    },
};

/// A kernel that reads the words `x` and writes the words `y`.
#[track_caller]
pub fn map(size: &str, body: &str) -> Kernel {
    kernel(
        "@ var<storage> x: array<u32>; @ var<storage, read_write> y: array<u32>;",
        size,
        body,
    )
}

pub fn like(kernel: usize, binding: usize) -> BindingRef {
    BindingRef { kernel, binding }
}

pub fn writable(kernel: usize, binding: usize) -> Binding {
    Binding {
        like: like(kernel, binding),
        as_bits: false,
        writable: true,
    }
}

pub fn read_only(kernel: usize, binding: usize) -> Binding {
    Binding {
        writable: false,
        ..writable(kernel, binding)
    }
}

pub fn column(like: Option<BindingRef>, lanes: u32, turns: u32) -> Column {
    Column { like, lanes, turns }
}

pub fn stage(
    kernel: usize,
    placement: Placement,
    workgroups: [u32; 3],
    sources: &[StageInput],
) -> Stage {
    let redirects = sources.iter().map(|&source| Redirect {
        source,
        in_bounds: false,
    });
    Stage {
        kernel,
        placement,
        workgroups: workgroups.map(Some),
        redirects: redirects.collect(),
        fresh: Vec::new(),
    }
}

/// Stages that run once, with no registers and no barriers.
pub fn sequence(stages: impl Into<Vec<Stage>>) -> Sequence {
    let runs = vec![Run {
        stages: stages.into(),
        turns: 1,
    }];
    Sequence {
        registers: Vec::new(),
        runs,
        barriers: false,
    }
}

/// A register for an array that needs no memory.
pub fn temporary(like: BindingRef) -> Register {
    Register {
        like,
        as_bits: false,
        home: None,
    }
}

/// A register that is loaded from a slot of `len` elements, and stored there if the kernel can write `like`.
/// The analysis says which element that is in a launch of `workgroups`.
pub fn cached(
    kernels: &[&Kernel],
    like: BindingRef,
    workgroups: [u32; 3],
    slot: usize,
    len: u32,
) -> Register {
    let facts = Facts {
        workgroups: workgroups.map(U32Range::exactly),
        bindings: smallvec::smallvec![],
    };
    let summary = analyze(kernels[like.kernel], &facts).unwrap();
    let footprint = summary
        .usage(like.binding)
        .unwrap()
        .exclusive
        .clone()
        .unwrap();
    let store = like.declaration(kernels).is_writable();
    let home = Home {
        slot,
        len,
        footprint: Arc::new(footprint),
        load: true,
        store,
    };
    Register {
        home: Some(home),
        ..temporary(like)
    }
}

/// A recipe with one lane, whose slots are its bindings.
pub fn one_lane(workgroup_size: [u32; 3], bindings: &[Binding], sequence: Sequence) -> Recipe {
    let slots = (0..bindings.len()).map(|binding| Location {
        binding,
        window: None,
    });
    let branch = Branch {
        sequence,
        slots: slots.collect(),
        first_column: 0,
        lanes: 1,
        width: None,
    };
    Recipe {
        workgroup_size,
        bindings: bindings.to_vec(),
        table: Vec::new(),
        branches: vec![branch],
    }
}

/// A recipe, and what its kernel is launched on.
pub struct Dispatch<'a> {
    pub kernels: &'a [&'a Kernel],
    pub recipe: Recipe,
    pub workgroups: [u32; 3],
    /// The words in each of the recipe's bindings.
    pub lengths: &'a [usize],
    /// The cells of the table's `u32` columns, in order. Its other cells are random.
    pub starts: &'a [u32],
}

impl<'a> Dispatch<'a> {
    pub fn new(
        kernels: &'a [&'a Kernel],
        recipe: Recipe,
        workgroups: [u32; 3],
        lengths: &'a [usize],
    ) -> Self {
        Self {
            kernels,
            recipe,
            workgroups,
            lengths,
            starts: &[],
        }
    }

    /// Checks that the recipe's kernel leaves what its launches do, one by one.
    #[track_caller]
    pub fn check(&self) {
        let built = self.recipe.build(self.kernels);
        assert_valid(&built);
        for seed in 0..3 {
            let before = self.buffers(seed);
            let expected = self.one_by_one(before.clone());
            assert_ne!(before, expected, "the launches do nothing");
            assert_eq!(
                run(&built, self.workgroups, before),
                expected,
                "seed {seed}:\n{built}"
            );
        }
    }

    pub fn snapshot(&self) -> String {
        before_and_after(self.kernels, &self.recipe.build(self.kernels))
    }

    /// The bytes of the table's cells, column by column.
    fn cells(&self) -> Vec<Vec<Range<u64>>> {
        let mut end = 0;
        let columns = self.recipe.table.iter().map(|column| {
            let size = column
                .like
                .map_or(4, |like| like.declaration(self.kernels).ty.size());
            let cells = (0..column.lanes * column.turns).map(|_| {
                let start = end;
                end += size.next_multiple_of(16);
                start..start + size
            });
            cells.collect()
        });
        columns.collect()
    }

    /// A buffer for each binding, and then the table.
    fn buffers(&self, seed: u64) -> Vec<Vec<u8>> {
        let cells = self.cells();
        let end = cells
            .iter()
            .flatten()
            .last()
            .map_or(0, |cell| cell.end.next_multiple_of(16));
        let mut buffers = random_buffers(seed, &[self.lengths, &[end as usize / 4]].concat());
        let offsets = cells
            .iter()
            .zip(&self.recipe.table)
            .filter(|(_, column)| column.like.is_none());
        for (cell, start) in offsets.flat_map(|(cells, _)| cells).zip(self.starts) {
            buffers[self.lengths.len()][cell.start as usize..][..4]
                .copy_from_slice(&start.to_le_bytes());
        }
        buffers
    }

    fn one_by_one(&self, mut buffers: Vec<Vec<u8>>) -> Vec<Vec<u8>> {
        let kept = buffers.len();
        for branch in &self.recipe.branches {
            for lane in 0..branch.lanes {
                buffers.resize(kept + branch.sequence.registers.len(), Vec::new());
                self.run_lane(branch, lane, &mut buffers);
                buffers.truncate(kept);
            }
        }
        buffers
    }

    /// `buffers` end with the table, and then an empty one for each register.
    fn run_lane(&self, branch: &Branch, lane: u32, buffers: &mut [Vec<u8>]) {
        let (table, mut first_column) = (self.lengths.len(), branch.first_column);
        for run in &branch.sequence.runs {
            let mut column = first_column;
            for turn in 0..run.turns {
                column = first_column;
                for stage in &run.stages {
                    stage
                        .fresh
                        .iter()
                        .for_each(|register| buffers[table + 1 + register].clear());
                    let arguments = stage
                        .redirects
                        .iter()
                        .map(|redirect| match redirect.source {
                            StageInput::Slot(slot) => self.slot(branch.slots[slot], lane, buffers),
                            StageInput::Register { register, len } => match &branch
                                .sequence
                                .registers[register]
                            {
                                Register {
                                    home: Some(home), ..
                                } => self.slot(branch.slots[home.slot], lane, buffers),
                                Register { like, .. } => {
                                    let memory = table + 1 + register;
                                    buffers[memory]
                                        .resize((self.stride(*like) * u64::from(len)) as usize, 0);
                                    whole(buffers, memory)
                                }
                            },
                            StageInput::Column => {
                                column += 1;
                                Argument::Buffer {
                                    memory: table,
                                    range: self.cell(column - 1, lane, turn),
                                }
                            }
                        });
                    let arguments: Vec<_> = arguments.collect();
                    let workgroups = [0, 1, 2]
                        .map(|axis| stage.workgroups[axis].unwrap_or(self.workgroups[axis]));
                    let options = InterpretOptions::default();
                    interpret(
                        self.kernels[stage.kernel],
                        workgroups,
                        &arguments,
                        buffers,
                        options,
                    )
                    .unwrap();
                }
            }
            first_column = column;
        }
    }

    fn cell(&self, column: usize, lane: u32, turn: u32) -> Range<u64> {
        let Column { lanes, turns, .. } = self.recipe.table[column];
        self.cells()[column][(lane % lanes * turns + turn % turns) as usize].clone()
    }

    fn stride(&self, array: BindingRef) -> u64 {
        array
            .declaration(self.kernels)
            .ty
            .sequence()
            .unwrap()
            .stride
            .into()
    }

    fn slot(
        &self,
        Location { binding, window }: Location,
        lane: u32,
        buffers: &[Vec<u8>],
    ) -> Argument {
        let Some(window) = window else {
            return whole(buffers, binding);
        };
        let cell = &buffers[self.lengths.len()][self.cell(window.start, lane, 0).start as usize..];
        let start = u32::from_le_bytes(*cell.first_chunk().unwrap());
        let stride = self.stride(self.recipe.bindings[binding].like);
        let range = u64::from(start) * stride..u64::from(start + window.len) * stride;
        Argument::Buffer {
            memory: binding,
            range,
        }
    }
}
