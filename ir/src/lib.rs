//! A compiler for WGSL compute kernels. It knows no graphs and no devices.
//!
//! It is a part of `kernelgraph`, and shows only the types that `kernelgraph` re-exports.

#[doc(hidden)]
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
#[doc(hidden)]
pub mod passes;
mod persistent;
mod print;
#[doc(hidden)]
pub mod recipe;
mod reflect;
#[doc(hidden)]
pub mod sanitize;
mod scalar;
mod source;
mod stray;
mod syntax;
#[cfg(test)]
mod testing;
mod texture;
#[doc(hidden)]
pub mod tiling;
mod types;
mod verify;
mod visit;
mod workload;

pub use {
    format::{Format, UnknownFormat},
    reflect::{Access, Feature},
    texture::{AddressMode, Sampler, TextureShape},
};

// The rest is for the other crates of this workspace.
#[doc(hidden)]
pub use {
    array::{ArrayView, Bound, Rounding},
    constant::Constant,
    diagnostic::{Diagnostic, Result, Span},
    format::Channel,
    interpret::{Argument, InterpretOptions, interpret},
    kernel::{
        Barrier, Block, BuiltIn, Case, Expression, Kernel, Label, Operands, Place, Query, Sample,
        SampleKind, Space, Statement, Value, ValueDef, Variable, VariableDef,
    },
    lower::{Interface, Module, Override, Shape},
    mapping::Mapping,
    op::{AtomicOp, Op, SubgroupOp},
    passes::{GridKernel, LOOP_CAP, Target, legalize},
    print::{Printed, print},
    reflect::{
        BindingDef, BindingType, BufferSpace, SampleType, describe_bindings, stop_filtering,
    },
    scalar::Scalar,
    source::{Position, Source, SourceBuilder, SourceFile},
    stray::Stray,
    syntax::KEYWORDS,
    texture::{StorageAccess, TextureClass, TextureType, ViewDimension},
    types::{Array, Length, Member, Struct, Type},
    verify::verify,
    visit::walk,
    workload::{Traffic, TrafficKind, Workload},
};
