//! A task-graph scheduler for WGSL kernels.
//!
//! Build a [`Graph`] of kernel launches over buffers and textures. The shaders say what each launch
//! reads and writes, so a [`Plan`] can infer the order and prune what the outputs do not need. This
//! crate needs no GPU; `kernelgraph-wgpu` runs the result, and re-exports all that is here.
//!
//! Data flows one way, a folder to a stage: `shader`, `graph`, `plan`, and then `schedule`, `place` or `check`.

#[cfg(feature = "files")]
pub mod capture;
mod check;
mod device_facts;
mod error;
mod exhausted;
#[cfg(feature = "files")]
pub mod file;
mod finding;
mod graph;
#[cfg(feature = "files")]
mod manifest;
mod place;
mod plan;
mod schedule;
mod shader;
mod tuner;

pub use check::{CheckReport, Checker, Trace, TracedValue};
pub use error::{Error, ErrorKind, Location, Result};
pub use exhausted::ExhaustedLoop;
pub use finding::{Finding, FindingKind, Occasion};
pub use graph::{
    AddressMode, Binding, Buffer, BufferRange, Count, Data, Element, Extent, Format, Graph, Grid,
    Items, Kernel, KernelRef, Lifetime, Mips, Module, Node, Op, Operator, Outputs, Parameter,
    Probe, Region, Resource, Sampler, Texture, TextureShape, UnknownFormat, Value,
};
pub use graph::{HostData, TaskContext, TaskResult};
pub use place::Site;
pub use plan::{Edge, EdgeKind, MissingPhase, Plan, Reason};
pub use schedule::{
    BakedKernel, GeneratedKernel, Measurement, Optimize, Refusal, Rewrite, Rewrites, Tuning,
};
pub use shader::info::{BindingInfo, BindingKind, KernelInfo, Obstacle, OverrideInfo};
pub use shader::{Access, Feature};

/// What kernelgraph's other crates need of this one. It changes without notice.
#[doc(hidden)]
pub mod internal {
    pub use kernelgraph_ir::{Channel, KEYWORDS, LOOP_CAP, Length, Member, Rounding, Scalar, Type};

    #[cfg(feature = "files")]
    pub use crate::manifest::{Manifest, Phase, queries};
    pub use crate::{
        device_facts::{DeviceFacts, Limits},
        graph::{
            Amount, Argument, Assignments, DataSource, Digest, GraphData, GraphId, HostTask,
            HostValue, ItemCount, KeptRun, NodeKey, NodeKind, ParameterKey, ParameterValues,
            ResourceDef, ResourceKey, Role, Shape, Signature, Slice, TaskFunction, Views,
            Workgroups, catch_panic,
        },
        place::{Action, Placement, Share},
        schedule::{
            Allocation, AllocationKind, BindGroup, BindGroupEntry, Checks, Choice, ChoiceSite,
            Dispatch, Nodes, POISON, PrimitiveVariant, ROW_ALIGNMENT, Recipe, Refused, Report,
            RewriteLevel, Schedule, ScheduleOptions, Step, TexelCopy, Tuned, check_resource,
            fingerprint,
        },
        shader::{
            BindingType, BufferSpace, DeviceCode, KernelCode, KernelId, SampleType, ViewDimension,
            info::CompileTime,
        },
        tuner::{Bench, Subject},
    };
}
