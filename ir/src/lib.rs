//! A compiler for WGSL compute kernels. It knows no graphs and no devices.

pub mod analysis;
mod array;
mod builder;
mod constant;
mod copy;
mod diagnostic;
mod eval;
mod fold;
mod format;
mod grid;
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

pub use array::{ArrayView, Bound, Rounding};
pub use constant::Constant;
pub use diagnostic::{Diagnostic, Result, Span};
pub use format::{Channel, Format, UnknownFormat};
pub use grid::GridKernel;
pub use interpret::{Argument, InterpretOptions, interpret};
pub use kernel::{
    Barrier, Block, BuiltIn, Case, Expression, Kernel, Label, Operands, Place, Query, Sample,
    SampleKind, Space, Statement, Value, ValueDef, Variable, VariableDef,
};
pub use mapping::Mapping;
pub use op::{AtomicOp, Op, SubgroupOp};
pub use passes::{LOOP_CAP, Target, legalize};
pub use print::{Printed, print};
pub use reflect::{
    Access, BindingDef, BindingType, BufferSpace, Feature, Interface, Module, Override, SampleType,
    Shape, describe_bindings, stop_filtering,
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
