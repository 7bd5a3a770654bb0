//! What a kernel needs from its caller and its device: bindings and features.

mod binding;
mod feature;

pub use binding::{
    Access, BindingDef, BindingType, BufferSpace, SampleType, describe_bindings, stop_filtering,
};
pub use feature::Feature;
pub(crate) use {
    binding::{Uses, describe},
    feature::Features,
};
