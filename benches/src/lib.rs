//! kernelgraph's benchmarks and their baselines. `docs/performance.md` has the method and results.
//!
//! A [`workload`] is plain data. Each of the [`sides`] runs it in its own way and must give the
//! outputs that the CPU gives. The [`suites`] time the sides and print tables.

pub mod callgrind;
pub mod child;
pub mod measure;
pub mod report;
pub mod sides;
pub mod suites;
pub mod workload;

/// Any failure ends the benchmark with its message.
pub type Result<T, E = Box<dyn std::error::Error + Send + Sync>> = std::result::Result<T, E>;
