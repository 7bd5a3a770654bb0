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

// The folders depend only on those above them.
mod platform;

mod pool;

mod gpu;

mod device;

mod state;

mod engine;

mod runner;

mod executable;

mod tuner;
pub mod wgpu_30;

#[cfg(doctest)]
mod misuse;

#[cfg(all(feature = "driver-stats", not(target_arch = "wasm32")))]
pub use device::driver_stats::{DriverStats, Statistic, StatisticValue};
pub use device::{
    Device,
    adapter::{Adapter, Backend, DeviceInfo, DeviceKind},
};
pub use engine::profile::{Lane, Profile, Span, Transfer};
pub use executable::{Compiler, Executable, Recompiling, Stats};
pub use gpu::pending::Pending;
#[doc(hidden)]
pub use kernelgraph::internal;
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
pub use state::{State, saved::SavedState};
pub use tuner::Tuner;

#[cfg(not(target_arch = "wasm32"))]
const _: () = {
    const fn shared<T: Send + Sync>() {}
    shared::<(Device, Executable, State, Graph, Plan)>();
};
