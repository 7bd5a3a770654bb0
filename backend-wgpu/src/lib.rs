//! Runs graphs of WGSL kernels on wgpu. It re-exports `kernelgraph`, so this is the one dependency to add.
//!
//! ```
//! use kernelgraph_wgpu::{Device, Graph};
//!
//! let mut graph = Graph::new();
//! let double = graph.module(
//!     "@group(0) @binding(0) var<storage, read_write> data: array<f32>;
//!      @compute @workgroup_size(1)
//!      fn double(@builtin(global_invocation_id) id: vec3u) { data[id.x] *= 2.0; }",
//! )?.kernel("double")?;
//! let x = graph.buffer_from("x", &[1.0f32, 2.0, 3.0]);
//! graph.add(double.threads(3).bind("data", x))?;
//!
//! let mut program = Device::best()?.compile(&graph, x)?;
//! program.run()?;
//! assert_eq!(program.read(x).wait()?, [2.0, 4.0, 6.0]);
//! # Ok::<(), kernelgraph_wgpu::Error>(())
//! ```

// In the browser wgpu's types are not `Send`, and the same code shares them through `Arc`.
#![cfg_attr(target_arch = "wasm32", allow(clippy::arc_with_non_send_sync))]

mod adapter;
mod bound;
mod budget;
#[cfg(feature = "files")]
mod capturing;
mod compiler;
mod convert;
mod device;
#[cfg(all(feature = "driver-stats", not(target_arch = "wasm32")))]
mod driver_stats;
mod encode;
mod engine;
mod executable;
mod gpu;
mod loop_report;
mod loops;
mod memory;
#[cfg(doctest)]
mod misuse;
mod pending;
mod pipeline_cache;
mod pipelines;
mod placed;
mod platform;
mod saved_state;
mod single;
mod state;
mod stats;
mod tenancy;
mod timeline;
mod timing;
mod transfer;
mod tuner;
mod verdict;
mod watchdog;
pub mod wgpu_30;

pub use adapter::{Adapter, Backend, DeviceInfo, DeviceKind};
pub use compiler::Compiler;
pub use device::Device;
#[cfg(all(feature = "driver-stats", not(target_arch = "wasm32")))]
pub use driver_stats::{DriverStats, Statistic, StatisticValue};
pub use executable::Executable;
#[doc(hidden)]
pub use kernelgraph::internal;
pub use stats::Stats;
// Not a glob, which would bring the hidden `error!` and `ensure!` into programs that use one themselves.
pub use kernelgraph::{
    Access, AddressMode, Binding, BindingInfo, BindingKind, Buffer, BufferRange, CheckReport,
    Checker, Count, Data, Edge, EdgeKind, Element, Error, ErrorKind, ExhaustedLoop, Extent,
    Feature, Finding, FindingKind, Format, GeneratedKernel, Graph, Grid, HostData, Kernel,
    KernelInfo, KernelRef, Lifetime, Location, Measurement, Mips, MissingPhase, Module, Node,
    Obstacle, Occasion, Op, Optimize, Outputs, OverrideInfo, Parameter, Plan, Probe, Reason,
    Refusal, Region, Resource, Result, Rewrite, Rewrites, Sampler, Site, TaskContext, TaskResult,
    Texture, TextureShape, Trace, TracedValue, Tuning, UnknownFormat, Value, fields,
};
#[cfg(feature = "files")]
pub use kernelgraph::{capture, file};
pub use pending::Pending;
pub use placed::Transfer;
pub use saved_state::SavedState;
pub use state::State;
pub use timing::{Lane, Profile, Span};
pub use tuner::Tuner;
