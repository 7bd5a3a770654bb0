//! Translates between the scheduler's plain data and wgpu's types.

use kernelgraph::{
    Access, AddressMode, Feature, Format, Sampler,
    internal::{
        BindingType, BufferSpace, DeviceFacts, Limits, Rounding, SampleType, ViewDimension,
    },
};
use wgpu::{DownlevelFlags, Features, TextureFormatFeatureFlags as FormatFlags};

fn features_for(feature: Feature) -> Option<Features> {
    Some(match feature {
        Feature::F16 => Features::SHADER_F16,
        Feature::F64 => Features::SHADER_F64,
        Feature::Int16 => Features::SHADER_I16,
        Feature::Int64 => Features::SHADER_INT64,
        Feature::Subgroups => Features::SUBGROUP,
        Feature::SubgroupBarrier => Features::SUBGROUP_BARRIER,
        Feature::Int64Atomics => Features::SHADER_INT64_ATOMIC_ALL_OPS,
        Feature::Float32Atomics => Features::SHADER_FLOAT32_ATOMIC,
        Feature::TextureAtomics => Features::TEXTURE_ATOMIC,
        Feature::Immediates => Features::IMMEDIATES,
        Feature::DualSourceBlending => Features::DUAL_SOURCE_BLENDING,
        Feature::ClipDistances => Features::CLIP_DISTANCES,
        Feature::PrimitiveIndex => Features::PRIMITIVE_INDEX,
        Feature::Float32Filterable => Features::FLOAT32_FILTERABLE,
        Feature::Norm16Textures => Features::TEXTURE_FORMAT_16BIT_NORM,
        _ => return None,
    })
}

/// Every feature that kernelgraph can make use of.
pub(crate) fn useful_features() -> Features {
    let own = Features::TIMESTAMP_QUERY
        | Features::PIPELINE_CACHE
        | Features::TEXTURE_ADAPTER_SPECIFIC_FORMAT_FEATURES
        | Features::BGRA8UNORM_STORAGE;
    Feature::ALL
        .iter()
        .filter_map(|&feature| features_for(feature))
        .fold(own, Features::union)
}

pub(crate) fn facts(adapter: &wgpu::Adapter, device: &wgpu::Device) -> DeviceFacts {
    let (info, has) = (adapter.get_info(), device.features());
    let downlevel = adapter.get_downlevel_capabilities().flags;
    let offered = |feature: &Feature| match feature {
        Feature::PackedF16 => downlevel.contains(DownlevelFlags::SHADER_F16_IN_F32),
        _ => features_for(*feature).is_some_and(|needed| has.contains(needed)),
    };
    // The same choice as wgpu makes when it validates.
    let asks_adapter = has.contains(Features::TEXTURE_ADAPTER_SPECIFIC_FORMAT_FEATURES)
        || !downlevel.contains(DownlevelFlags::WEBGPU_TEXTURE_FORMAT_SUPPORT);
    let stores = |&(format, access): &(Format, Access)| {
        let format = texture_format(format);
        let features = if asks_adapter {
            adapter.get_texture_format_features(format)
        } else {
            format.guaranteed_format_features(has)
        };
        let usages = features.allowed_usages;
        has.contains(format.required_features())
            && usages.contains(wgpu::TextureUsages::STORAGE_BINDING)
            && features.flags.contains(match access {
                Access::Read => FormatFlags::STORAGE_READ_ONLY,
                Access::Write => FormatFlags::STORAGE_WRITE_ONLY,
                Access::ReadWrite => FormatFlags::STORAGE_READ_WRITE,
            })
    };
    DeviceFacts {
        driver: format!("{} {} {}", info.backend, info.driver, info.driver_info),
        software: info.device_type == wgpu::DeviceType::Cpu,
        limits: limits(&device.limits(), info.backend),
        features: Feature::ALL.iter().copied().filter(offered).collect(),
        // Without the feature, wgpu fills in the widest range that WebGPU allows, which is a guess.
        subgroup_sizes: adapter
            .features()
            .contains(Features::SUBGROUP)
            .then_some([info.subgroup_min_size, info.subgroup_max_size]),
        storage_textures: DeviceFacts::storage_texture_kinds()
            .filter(stores)
            .collect(),
        texel_rounding: texel_rounding(&info),
        open_gl: info.backend == wgpu::Backend::Gl,
        browser: info.backend == wgpu::Backend::BrowserWebGpu,
        direct3d: info.backend == wgpu::Backend::Dx12,
        name: device_name(&info),
    }
}

/// Browsers keep the adapter's name to themselves.
pub(crate) fn device_name(info: &wgpu::AdapterInfo) -> String {
    if info.name.is_empty() {
        "the browser's GPU".to_owned()
    } else {
        info.name.clone()
    }
}

fn limits(limits: &wgpu::Limits, backend: wgpu::Backend) -> Limits {
    Limits {
        max_bindings_per_bind_group: limits.max_bindings_per_bind_group,
        max_storage_buffers: limits.max_storage_buffers_per_shader_stage,
        max_uniform_buffers: limits.max_uniform_buffers_per_shader_stage,
        max_buffers: match backend {
            // wgpu fills in a default that browsers do not have.
            wgpu::Backend::BrowserWebGpu => u32::MAX,
            _ => limits.max_buffers_and_acceleration_structures_per_shader_stage,
        },
        max_sampled_textures: limits.max_sampled_textures_per_shader_stage,
        max_storage_textures: limits.max_storage_textures_per_shader_stage,
        max_samplers: limits.max_samplers_per_shader_stage,
        max_buffer_size: limits.max_buffer_size,
        max_storage_binding_size: limits.max_storage_buffer_binding_size,
        max_uniform_binding_size: limits.max_uniform_buffer_binding_size,
        storage_offset_alignment: limits.min_storage_buffer_offset_alignment,
        uniform_offset_alignment: limits.min_uniform_buffer_offset_alignment,
        max_workgroup_memory: limits.max_compute_workgroup_storage_size,
        max_workgroup_invocations: limits.max_compute_invocations_per_workgroup,
        max_workgroup_size: [
            limits.max_compute_workgroup_size_x,
            limits.max_compute_workgroup_size_y,
            limits.max_compute_workgroup_size_z,
        ],
        max_workgroups_per_axis: limits.max_compute_workgroups_per_dimension,
        max_texture_size_2d: limits.max_texture_dimension_2d,
        max_texture_size_3d: limits.max_texture_dimension_3d,
        max_texture_layers: limits.max_texture_array_layers,
    }
}

pub(crate) fn texture_format(format: Format) -> wgpu::TextureFormat {
    macro_rules! same_name {
        ($($name:ident)*) => {
            match format {
                $(Format::$name => wgpu::TextureFormat::$name,)*
                _ => unreachable!("{format} has no wgpu format"),
            }
        };
    }
    same_name!(
        R8Unorm R8Snorm R8Uint R8Sint Rg8Unorm Rg8Snorm Rg8Uint Rg8Sint Rgba8Unorm Rgba8Snorm Rgba8Uint Rgba8Sint
        R16Unorm R16Snorm R16Uint R16Sint R16Float Rg16Unorm Rg16Snorm Rg16Uint Rg16Sint Rg16Float
        Rgba16Unorm Rgba16Snorm Rgba16Uint Rgba16Sint Rgba16Float
        R32Float R32Uint R32Sint Rg32Float Rg32Uint Rg32Sint Rgba32Float Rgba32Uint Rgba32Sint
        Rgba8UnormSrgb Bgra8Unorm Rgb10a2Unorm Rgb10a2Uint Rg11b10Ufloat
    )
}

pub(crate) fn extent([width, height, depth_or_array_layers]: [u32; 3]) -> wgpu::Extent3d {
    wgpu::Extent3d {
        width,
        height,
        depth_or_array_layers,
    }
}

pub(crate) fn view_dimension(dimension: ViewDimension) -> wgpu::TextureViewDimension {
    match dimension {
        ViewDimension::D1 => wgpu::TextureViewDimension::D1,
        ViewDimension::D2 => wgpu::TextureViewDimension::D2,
        ViewDimension::D2Array => wgpu::TextureViewDimension::D2Array,
        ViewDimension::D3 => wgpu::TextureViewDimension::D3,
        ViewDimension::Cube => wgpu::TextureViewDimension::Cube,
        ViewDimension::CubeArray => wgpu::TextureViewDimension::CubeArray,
    }
}

pub(crate) fn binding_type(ty: BindingType) -> wgpu::BindingType {
    match ty {
        BindingType::Buffer { space, least_size } => wgpu::BindingType::Buffer {
            ty: match space {
                BufferSpace::Uniform => wgpu::BufferBindingType::Uniform,
                _ => wgpu::BufferBindingType::Storage {
                    read_only: space == BufferSpace::ReadOnly,
                },
            },
            has_dynamic_offset: false,
            // With this given, wgpu checks sizes once per bind group and not at every dispatch.
            min_binding_size: wgpu::BufferSize::new(least_size),
        },
        BindingType::Texture {
            dimension,
            sample,
            filtered,
        } => wgpu::BindingType::Texture {
            sample_type: match sample {
                SampleType::Float => wgpu::TextureSampleType::Float {
                    filterable: filtered,
                },
                SampleType::Signed => wgpu::TextureSampleType::Sint,
                SampleType::Unsigned => wgpu::TextureSampleType::Uint,
            },
            view_dimension: view_dimension(dimension),
            multisampled: false,
        },
        BindingType::StorageTexture {
            dimension,
            format,
            declared,
        } => wgpu::BindingType::StorageTexture {
            access: match declared {
                Access::Read => wgpu::StorageTextureAccess::ReadOnly,
                Access::Write => wgpu::StorageTextureAccess::WriteOnly,
                Access::ReadWrite => wgpu::StorageTextureAccess::ReadWrite,
            },
            format: texture_format(format),
            view_dimension: view_dimension(dimension),
        },
        BindingType::Sampler { filtering } => wgpu::BindingType::Sampler(if filtering {
            wgpu::SamplerBindingType::Filtering
        } else {
            wgpu::SamplerBindingType::NonFiltering
        }),
        BindingType::Unsupported(what) => unreachable!("the scheduler refuses {what}"),
    }
}

pub(crate) fn sampler(sampler: Sampler) -> wgpu::SamplerDescriptor<'static> {
    let address = match sampler.address {
        AddressMode::Clamp => wgpu::AddressMode::ClampToEdge,
        AddressMode::Repeat => wgpu::AddressMode::Repeat,
        AddressMode::Mirror => wgpu::AddressMode::MirrorRepeat,
        other => unreachable!("{other:?} has no wgpu address mode"),
    };
    let (filter, mipmap_filter) = if sampler.linear {
        (wgpu::FilterMode::Linear, wgpu::MipmapFilterMode::Linear)
    } else {
        (wgpu::FilterMode::Nearest, wgpu::MipmapFilterMode::Nearest)
    };
    wgpu::SamplerDescriptor {
        address_mode_u: address,
        address_mode_v: address,
        address_mode_w: address,
        mag_filter: filter,
        min_filter: filter,
        mipmap_filter,
        ..Default::default()
    }
}

/// Direct3D demands that halves are truncated. The rest was measured on an H100 and on Mesa's software devices.
fn texel_rounding(info: &wgpu::AdapterInfo) -> Rounding {
    const NVIDIA: u32 = 0x10de;
    if info.vendor == NVIDIA {
        Rounding::Truncated
    } else if info.backend == wgpu::Backend::Dx12 || info.name.contains("llvmpipe") {
        Rounding::TruncatedHalves
    } else {
        Rounding::ToNearest
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_default_facts_promise_the_storage_textures_that_wgpu_does() {
        let promised = DeviceFacts::default().storage_textures;
        for &format in Format::ALL {
            let theirs = texture_format(format);
            let flags = theirs.guaranteed_format_features(Features::empty()).flags;
            assert_eq!(
                promised.contains(&(format, Access::Write)),
                theirs.required_features().is_empty()
                    && flags.contains(FormatFlags::STORAGE_WRITE_ONLY),
                "{format}"
            );
        }
    }

    #[test]
    fn every_format_has_wgpus_size() {
        for &format in Format::ALL {
            assert_eq!(
                texture_format(format).block_copy_size(None),
                Some(format.texel_size()),
                "{format}"
            );
        }
    }
}
