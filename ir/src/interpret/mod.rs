//! Runs a kernel on the CPU. It is the oracle for the passes, and for devices.
//!
//! Workgroups run one after another. Within one, each statement runs for all the invocations that have reached it,
//! called the active lanes, before the next statement starts. Lanes that branch apart join again as early as they
//! can. So a barrier has nothing to wait for, and a kernel with a data race gives just one of its possible results.

mod control;
mod expression;
mod memory;
mod registers;
mod subgroup;
mod texture;

use std::ops::Range;

use self::{memory::Memory, registers::Registers};
use crate::{
    Diagnostic, Kernel, Result, Sampler, Span, Statement, TextureShape, diagnostic::ensure,
};

/// What is bound to one of a kernel's variables. Two arguments may name the same memory.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Argument {
    /// Some bytes of a buffer.
    Buffer {
        /// The index of the memory that holds the buffer.
        memory: usize,
        /// The bytes that are bound.
        range: Range<u64>,
    },
    /// Some mip levels of a texture.
    Texture {
        /// The index of the memory that holds all its mip levels in order, with no padding.
        memory: usize,
        /// The whole texture's shape.
        shape: TextureShape,
        /// The mip levels that are bound.
        levels: Range<u32>,
    },
    /// A sampler.
    Sampler(Sampler),
}

/// The choices that a device would otherwise make.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct InterpretOptions {
    /// The invocations in a subgroup: a power of two from 4 to 128.
    pub subgroup_size: u32,
    /// The statements that the invocations of one workgroup may run in all, before a loop counts as endless.
    pub step_limit: u64,
}

impl Default for InterpretOptions {
    fn default() -> Self {
        Self {
            subgroup_size: 32,
            step_limit: 1 << 28,
        }
    }
}

/// The most bytes that one workgroup's values may take, and the most that its variables may.
const LARGEST_STATE: u64 = 1 << 30;

/// The most invocations in a workgroup. It is well past what any device offers.
const MOST_LANES: u32 = 1 << 16;

/// An invocation's index in its workgroup.
pub(crate) type Lane = usize;

/// Runs a grid of workgroups, with one argument for each of the kernel's bindings.
///
/// Out of bounds, a load gives zero and a store does nothing.
///
/// # Errors
///
/// If an argument does not suit its binding, a loop passes the step limit, an index that was proved to be in bounds
/// is not, or one workgroup needs more than 1 GiB for its values or for its variables.
pub fn interpret(
    kernel: &Kernel,
    workgroups: [u32; 3],
    arguments: &[Argument],
    memory: &mut [Vec<u8>],
    options: InterpretOptions,
) -> Result<()> {
    let memory = memory.iter_mut().map(Vec::as_mut_slice).collect();
    let mut machine = Machine::new(kernel, workgroups, arguments, memory, options)?;
    let mut run = |workgroup| match machine.workgroup(workgroup, &mut ()) {
        Err(Stop::StepLimit { span, turns, .. }) => Err(Diagnostic::new(
            span,
            format_args!(
                "this loop has not ended after {turns} turns, and its workgroup has run more \
                 than the {} steps that are allowed",
                options.step_limit
            ),
        )),
        Err(Stop::FalseProof(diagnostic)) => Err(diagnostic),
        Ok(()) | Err(Stop::Interrupted) => Ok(()),
    };
    (0..count(workgroups)).try_for_each(&mut run)
}

fn count(grid: [u32; 3]) -> u64 {
    grid.into_iter().map(u64::from).fold(1, u64::saturating_mul)
}

/// The `index`th point of a box, counting along x first.
fn unravel(index: u64, size: [u32; 3]) -> [u32; 3] {
    let [width, height, _] = size.map(u64::from);
    [
        index % width,
        index / width % height,
        index / width / height,
    ]
    .map(|it| it as u32)
}

/// Watches a kernel run.
pub(crate) trait Observer {
    /// A statement with no blocks within it has just run for the `active` lanes.
    fn ran(&mut self, _: &mut Machine<'_>, _: &Statement, _active: &[Lane]) {}

    /// It is asked at each turn of a loop.
    fn is_interrupted(&self) -> bool {
        false
    }
}

impl Observer for () {}

/// Why a workgroup did not reach its end.
pub(crate) enum Stop {
    /// It passed the step limit. This is the loop to blame, and a lane that is in it.
    StepLimit {
        span: Span,
        turns: u64,
        lane: Lane,
    },
    Interrupted,
    /// An index that was proved to be in bounds is not.
    FalseProof(Diagnostic),
}

/// The state of one workgroup. The next one reuses its allocations.
pub(crate) struct Machine<'a> {
    pub kernel: &'a Kernel,
    pub options: InterpretOptions,
    pub memory: Memory<'a>,
    pub registers: Registers,
    grid: [u32; 3],
    pub workgroup_id: [u32; 3],
    /// For each active lane, the byte offset of the place that is being accessed, if that is in bounds.
    pub offsets: Vec<Option<u64>>,
    /// For each active lane, whether the last store outside a local variable found its value there already.
    pub unchanged: Vec<bool>,
    /// Each lane of the last sampling, with the byte offset of each texel that it read.
    pub sampled: Vec<(Lane, u64)>,
    /// For each label, the lanes that have left it and wait at its end.
    waiting: Vec<Vec<Lane>>,
    /// Empty lists of lanes, kept so that a branch need not allocate.
    spare_lists: Vec<Vec<Lane>>,
    /// The outermost is first.
    pub loops: Vec<RunningLoop>,
    pub steps: u64,
}

#[derive(Clone, Copy)]
pub(crate) struct RunningLoop {
    pub span: Span,
    pub turns: u64,
    /// The workgroup's steps when the loop began.
    first_step: u64,
}

impl<'a> Machine<'a> {
    pub fn new(
        kernel: &'a Kernel,
        grid: [u32; 3],
        arguments: &'a [Argument],
        memory: Vec<&'a mut [u8]>,
        options: InterpretOptions,
    ) -> Result<Self> {
        let (size, threads) = (options.subgroup_size, kernel.threads());
        ensure!(
            size.is_power_of_two() && (4..=128).contains(&size),
            Span::default(),
            "a subgroup's size must be a power of two from 4 to 128, not {size}"
        );
        ensure!(
            threads <= MOST_LANES,
            Span::default(),
            "a workgroup has {threads} invocations, and the interpreter allows {MOST_LANES}"
        );
        Ok(Self {
            kernel,
            options,
            memory: Memory::new(kernel, arguments, memory)?,
            registers: Registers::new(kernel)?,
            grid,
            workgroup_id: [0; 3],
            offsets: Vec::new(),
            unchanged: Vec::new(),
            sampled: Vec::new(),
            waiting: vec![Vec::new(); kernel.labels as usize],
            spare_lists: Vec::new(),
            loops: Vec::new(),
            steps: 0,
        })
    }

    pub fn workgroup_count(&self) -> u64 {
        count(self.grid)
    }

    /// The global invocation id of a lane of the running workgroup.
    pub fn global_id(&self, lane: Lane) -> [u32; 3] {
        global_id(
            self.kernel,
            self.workgroup_id,
            unravel(lane as u64, self.kernel.workgroup_size),
        )
    }

    /// The same in the workgroup with this number.
    pub fn id_in(&self, workgroup: u64, lane: Lane) -> [u32; 3] {
        let local = unravel(lane as u64, self.kernel.workgroup_size);
        global_id(self.kernel, unravel(workgroup, self.grid), local)
    }
}

fn global_id(kernel: &Kernel, workgroup: [u32; 3], local: [u32; 3]) -> [u32; 3] {
    let along = |axis: usize| workgroup[axis].wrapping_mul(kernel.workgroup_size[axis]);
    std::array::from_fn(|axis| along(axis).wrapping_add(local[axis]))
}
