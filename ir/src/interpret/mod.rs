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
use crate::{Kernel, Result, Sampler, Span, TextureShape, diagnostic::ensure};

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
type Lane = usize;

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
    let mut machine = Machine {
        kernel,
        options,
        memory: Memory::new(kernel, arguments, memory)?,
        registers: Registers::new(kernel)?,
        offsets: Vec::new(),
        waiting: vec![Vec::new(); kernel.labels as usize],
        spare_lists: Vec::new(),
        loops: Vec::new(),
        steps: 0,
    };
    if workgroups.contains(&0) {
        return Ok(());
    }
    for z in 0..workgroups[2] {
        for y in 0..workgroups[1] {
            for x in 0..workgroups[0] {
                machine.workgroup([x, y, z], workgroups)?;
            }
        }
    }
    Ok(())
}

/// The state of one workgroup. The next one reuses its allocations.
struct Machine<'a> {
    kernel: &'a Kernel,
    options: InterpretOptions,
    memory: Memory<'a>,
    registers: Registers,
    /// For each active lane, the byte offset of the place that is being accessed, if that is in bounds.
    offsets: Vec<Option<u64>>,
    /// For each label, the lanes that have left it and wait at its end.
    waiting: Vec<Vec<Lane>>,
    /// Empty lists of lanes, kept so that a branch need not allocate.
    spare_lists: Vec<Vec<Lane>>,
    /// The turns so far, and the source, of each loop that is running.
    loops: Vec<(u64, Span)>,
    steps: u64,
}
