//! A compiler for WGSL compute kernels. It knows no graphs and no devices.
//!
//! It is a part of `kernelgraph`, and only the types that `kernelgraph` re-exports are stable.

pub mod analysis;
mod array;
mod builder;
mod constant;
mod copy;
mod diagnostic;
mod eval;
mod format;
mod interpret;
mod kernel;
mod lower;
mod mapping;
mod op;
pub mod passes;
mod persistent;
mod print;
pub mod recipe;
mod reflect;
pub mod sanitize;
mod scalar;
mod source;
mod stray;
mod syntax;
#[cfg(test)]
mod testing;
mod texture;
pub mod tiling;
mod types;
mod verify;
mod visit;
mod workload;

pub use array::{ArrayView, Bound, Rounding};
pub use constant::Constant;
pub use diagnostic::{Diagnostic, Result, Span};
pub use format::{Channel, Format, UnknownFormat};
pub use interpret::{Argument, InterpretOptions, interpret};
pub use kernel::{
    Barrier, Block, BuiltIn, Case, Expression, Kernel, Label, Operands, Place, Query, Sample,
    SampleKind, Space, Statement, Value, ValueDef, Variable, VariableDef,
};
pub use lower::{Interface, Module, Override, Shape};
pub use mapping::Mapping;
pub use op::{AtomicOp, Op, SubgroupOp};
pub use passes::{GridKernel, LOOP_CAP, Target, legalize};
pub use print::{Printed, print};
pub use reflect::{
    Access, BindingDef, BindingType, BufferSpace, Feature, SampleType, describe_bindings,
    stop_filtering,
};
pub use scalar::Scalar;
pub use source::{Position, Source};
pub use stray::Stray;
pub use texture::{
    AddressMode, Sampler, StorageAccess, TextureClass, TextureShape, TextureType, ViewDimension,
};
pub use types::{Array, Length, Member, Struct, Type};
pub use verify::verify;
pub use visit::walk;
pub use workload::{Traffic, TrafficKind, Workload};
