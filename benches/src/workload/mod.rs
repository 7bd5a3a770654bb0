//! Work as plain data, so that every side runs the same dispatches on the same inputs.

pub mod distinct;
pub mod elementwise;
pub mod shape;

use std::sync::Arc;

use crate::Result;

/// Invocations in a workgroup, along x, in every kernel of the benchmarks.
pub const WORKGROUP: u32 = 256;

/// Runs made before outputs are checked. The second shows that state is carried over.
pub const CHECKED_RUNS: usize = 2;

/// Kernels, buffers and the dispatches over them, in program order.
pub struct Workload {
    /// The name in tables.
    pub name: &'static str,
    /// One WGSL module per kernel. Its entry point is `main`, and its bindings are in group 0.
    pub kernels: Vec<String>,
    /// The names of every kernel's bindings, by slot.
    pub bindings: &'static [&'static str],
    /// Threads in each dispatch.
    pub threads: [u32; 2],
    /// Buffers of one 32-bit word per thread: their first contents, or `None` for scratch.
    pub buffers: Vec<Option<Arc<[u32]>>>,
    /// The dispatches.
    pub dispatches: Vec<Dispatch>,
    /// The buffers that are read at the end.
    pub outputs: Vec<usize>,
    /// How to ask a peer program for the same work.
    pub peer_arguments: Vec<String>,
}

/// One launch of a kernel.
pub struct Dispatch {
    /// An index into [`Workload::kernels`].
    pub kernel: usize,
    /// Indices into [`Workload::buffers`], by slot. Only the last is written.
    pub buffers: Vec<usize>,
    /// Dispatches of one wave are independent, and adjacent in program order.
    pub wave: usize,
}

impl Workload {
    /// Words in each buffer.
    pub fn words(&self) -> usize {
        self.threads[0] as usize * self.threads[1] as usize
    }
}

/// The outputs, end to end, as the CPU computes them.
pub enum Expected {
    /// Integers, which must be equal.
    Integers(Vec<u32>),
    /// Floats near 1, which may differ by rounding.
    Floats(Vec<f32>),
}

impl Expected {
    /// Fails unless `side` gave these outputs.
    pub fn check(&self, side: &str, got: &[u32]) -> Result<()> {
        match self {
            Self::Integers(expected) => compare(side, got, expected, |a, b| a == b),
            Self::Floats(expected) => compare(side, bytemuck::cast_slice(got), expected, |a, b| {
                (a - b).abs() <= 1e-4
            }),
        }
    }
}

fn compare<T: Copy + std::fmt::Display>(
    side: &str,
    got: &[T],
    expected: &[T],
    agree: impl Fn(T, T) -> bool,
) -> Result<()> {
    if got.len() != expected.len() {
        return Err(format!("{side} gave {} values, not {}", got.len(), expected.len()).into());
    }
    match got.iter().zip(expected).position(|(&a, &b)| !agree(a, b)) {
        Some(i) => Err(format!("{side} gave {} at {i}, not {}", got[i], expected[i]).into()),
        None => Ok(()),
    }
}

/// A constant that makes a kernel one that no cache, the driver's included, has seen.
pub fn salt() -> u32 {
    use std::hash::{BuildHasher, RandomState};
    RandomState::new().hash_one(()) as u32
}

#[cfg(test)]
mod tests {
    use super::Expected;

    #[test]
    fn wrong_outputs_are_refused() {
        let integers = Expected::Integers(vec![1, 2]);
        assert!(integers.check("side", &[1, 2]).is_ok());
        assert!(integers.check("side", &[1, 3]).is_err());
        assert!(integers.check("side", &[1]).is_err());

        let floats = Expected::Floats(vec![1.0]);
        assert!(floats.check("side", &[1.00001f32.to_bits()]).is_ok());
        assert!(floats.check("side", &[1.001f32.to_bits()]).is_err());
        assert!(floats.check("side", &[f32::NAN.to_bits()]).is_err());
    }
}
