//! Describes a kernel that does the work of several launches, and builds it.
//!
//! A [`Recipe`] holds every choice, so building one decides nothing. Whoever writes a recipe must have proved the
//! conditions that stand at the top of each pass.

use std::sync::Arc;

use crate::{Kernel, Scalar, Space, VariableDef, analysis::Footprint};

/// What each value in a recipe's table is padded to, in bytes.
pub const CELL_ALIGNMENT: u32 = 16;

/// How to make one kernel of several launches. Its bindings are [`Self::bindings`], and then the table if it has one.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Recipe {
    /// Threads along each axis of a workgroup.
    pub workgroup_size: [u32; 3],
    /// The buffers, textures and samplers.
    pub bindings: Vec<Binding>,
    /// The columns of the one uniform that holds every value and offset, in order.
    pub table: Vec<Column>,
    /// What runs, laid side by side along the x axis of the dispatch.
    pub branches: Vec<Branch>,
}

/// A binding of one of the kernels that a recipe is built from. It stands for its declaration.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct BindingRef {
    /// The kernel's place among those that [`Recipe::build`] is given.
    pub kernel: usize,
    /// The binding's place in that kernel.
    pub binding: usize,
}

impl BindingRef {
    pub(crate) fn declaration<'k>(self, kernels: &[&'k Kernel]) -> &'k VariableDef {
        let kernel = kernels[self.kernel];
        &kernel[kernel.bindings[self.binding]]
    }
}

/// A binding of the new kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Binding {
    /// The binding that it is declared like.
    pub like: BindingRef,
    /// Whether it is an array whose scalar type the stages disagree on, so that it is held as `u32` bits.
    pub as_bits: bool,
    /// Whether a storage buffer is declared `read_write`.
    pub writable: bool,
}

impl Binding {
    pub(crate) fn declaration(self, kernels: &[&Kernel]) -> VariableDef {
        let mut def = self.like.declaration(kernels).clone();
        if self.as_bits {
            def.ty = def.ty.with_scalar(Scalar::U32);
        }
        if matches!(def.space, Space::ReadOnly | Space::Writable) {
            def.space = if self.writable {
                Space::Writable
            } else {
                Space::ReadOnly
            };
        }
        def
    }
}

/// One value for each lane and turn. Each is padded to a multiple of [`CELL_ALIGNMENT`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Column {
    /// The uniform whose type the values have, or `None` for `u32`.
    pub like: Option<BindingRef>,
    /// The lanes that have values of their own, or 1 if all share theirs.
    pub lanes: u32,
    /// The turns that have values of their own, or 1 if all share theirs.
    pub turns: u32,
}

/// A sequence of launches that several groups of workgroups run, each on its own data.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Branch {
    /// What each lane runs.
    pub sequence: Sequence,
    /// Where each of the sequence's slots lies.
    pub slots: Vec<Location>,
    /// The table's column for the sequence's first. The others follow it.
    pub first_column: usize,
    /// How many groups of workgroups there are.
    pub lanes: u32,
    /// Workgroups along x in one lane, or `None` if the dispatch has only this lane.
    pub width: Option<u32>,
}

/// Where a slot lies in the new kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Location {
    /// An index into [`Recipe::bindings`].
    pub binding: usize,
    /// The part of that binding, if the slot is not all of it.
    pub window: Option<Window>,
}

/// Part of an array.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Window {
    /// The column that holds the index of its first element.
    pub start: usize,
    /// Its elements.
    pub len: u32,
}

/// Launches that each thread runs one after another.
///
/// It names what it needs bound as slots, and its values as columns. Both are numbered from 0, and columns in the
/// order of their use.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Sequence {
    /// The array elements that are held in local variables.
    pub registers: Vec<Register>,
    /// The launches, with their repeats rolled into loops.
    pub runs: Vec<Run>,
    /// Whether a barrier parts each stage from the next.
    pub barriers: bool,
}

/// An invocation's own element of an array, held in a local variable.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Register {
    /// An array of such elements.
    pub like: BindingRef,
    /// Whether the stages disagree on the scalar type, so that it is held as `u32` bits.
    pub as_bits: bool,
    /// Where the element is in memory, or `None` if the array needs none.
    pub home: Option<Home>,
}

/// Where a register is loaded from and stored to.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Home {
    /// The slot of the array.
    pub slot: usize,
    /// The array's elements.
    pub len: u32,
    /// Which element each invocation owns.
    pub footprint: Arc<Footprint>,
    /// Whether it is loaded before the first stage.
    pub load: bool,
    /// Whether it is stored after the last, in the invocations that changed it.
    pub store: bool,
}

/// Stages that are run `turns` times over.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Run {
    /// One turn.
    pub stages: Vec<Stage>,
    /// How many turns there are.
    pub turns: u32,
}

/// One launch.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Stage {
    /// Its kernel's place among those that [`Recipe::build`] is given.
    pub kernel: usize,
    /// Which threads run its invocations.
    pub placement: Placement,
    /// The launch's own workgroups, on the axes where they are not counted at run time.
    pub workgroups: [Option<u32>; 3],
    /// What each of its kernel's bindings has become.
    pub redirects: Vec<Redirect>,
    /// The registers that start from zero here.
    pub fresh: Vec<usize>,
}

/// Which threads of the new kernel run a launch's invocations.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Placement {
    /// Every thread runs the invocation with its global id.
    Everywhere,
    /// The same, in the launch's own workgroups only. The workgroup size is the launch's.
    Workgroups,
    /// The same, within the launch's own threads only.
    Threads,
    /// The first thread of workgroup `i` runs invocation `i`.
    FirstThreads,
    /// The threads of the only workgroup share the invocations between them.
    Folded,
}

/// What one of a stage's bindings has become.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Redirect {
    /// Where its contents are.
    pub source: StageInput,
    /// Whether every index into it is proved to be in bounds.
    pub in_bounds: bool,
}

/// Where a stage finds the contents of a binding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum StageInput {
    /// In one of the sequence's slots.
    Slot(usize),
    /// In a register, which stands for the one element that the invocation uses.
    Register {
        /// An index into [`Sequence::registers`].
        register: usize,
        /// The array's elements.
        len: u32,
    },
    /// In the sequence's next column.
    Column,
}

impl Sequence {
    /// The stages as they are written out: one that is in a loop counts once.
    pub fn stages(&self) -> impl Iterator<Item = &Stage> {
        self.runs.iter().flat_map(|run| &run.stages)
    }
}

impl Recipe {
    /// The stages as they are written out: one that is in a loop, or in several lanes, counts once.
    pub fn stages(&self) -> impl Iterator<Item = &Stage> {
        self.branches
            .iter()
            .flat_map(|branch| branch.sequence.stages())
    }
}
