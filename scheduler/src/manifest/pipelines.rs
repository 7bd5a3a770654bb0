//! Pipelines with their layouts, and samplers.

use serde_json::{Value as Json, json};

use crate::{
    Access, AddressMode, Sampler,
    schedule::Pipeline,
    shader::{BindingType, BufferSpace, SampleType, ViewDimension},
};

pub(super) fn pipeline(pipeline: &Pipeline) -> Json {
    let layout = Vec::from_iter(pipeline.code.layout.iter().copied().map(layout_entry));
    json!({ "label": pipeline.kernel.name, "code": pipeline.code.source, "layout": layout })
}

pub(super) fn view_dimension(dimension: ViewDimension) -> String {
    dimension.name().replace('_', "-")
}

/// A `GPUBindGroupLayoutEntry`, less its number and visibility.
fn layout_entry(ty: BindingType) -> Json {
    match ty {
        BindingType::Buffer { space, least_size } => {
            let ty = match space {
                BufferSpace::Uniform => "uniform",
                BufferSpace::ReadOnly => "read-only-storage",
                BufferSpace::Writable => "storage",
            };
            json!({ "buffer": { "type": ty, "minBindingSize": least_size } })
        }
        BindingType::Texture {
            dimension,
            sample,
            filtered,
        } => {
            let sample = match sample {
                SampleType::Float if filtered => "float",
                SampleType::Float => "unfilterable-float",
                SampleType::Signed => "sint",
                SampleType::Unsigned => "uint",
            };
            json!({ "texture": { "sampleType": sample, "viewDimension": view_dimension(dimension) } })
        }
        BindingType::StorageTexture {
            dimension,
            format,
            declared,
        } => {
            let access = match declared {
                Access::Read => "read-only",
                Access::Write => "write-only",
                Access::ReadWrite => "read-write",
            };
            let dimension = view_dimension(dimension);
            json!({ "storageTexture": { "access": access, "format": format.name(), "viewDimension": dimension } })
        }
        BindingType::Sampler { filtering } => {
            json!({ "sampler": { "type": if filtering { "filtering" } else { "non-filtering" } } })
        }
        BindingType::Unsupported(what) => unreachable!("the scheduler refuses {what}"),
    }
}

/// A `GPUSamplerDescriptor`.
pub(super) fn sampler(sampler: Sampler) -> Json {
    let address = match sampler.address {
        AddressMode::Repeat => "repeat",
        AddressMode::Mirror => "mirror-repeat",
        _ => "clamp-to-edge",
    };
    let filter = if sampler.linear { "linear" } else { "nearest" };
    let addresses = ["addressModeU", "addressModeV", "addressModeW"].map(|key| (key, address));
    let filters = ["magFilter", "minFilter", "mipmapFilter"].map(|key| (key, filter));
    addresses.into_iter().chain(filters).collect()
}
