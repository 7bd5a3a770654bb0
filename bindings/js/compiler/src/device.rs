//! The facts of a `GPUDevice`.

use kernelgraph::{
    Access, Feature, Format, Result,
    internal::{DeviceFacts, Limits, Rounding},
};

use crate::message::Message;

pub fn facts(message: &Message) -> Result<DeviceFacts> {
    let device = Message::from(message.json["device"].clone());
    let (names, mut facts) = (
        device.get::<Vec<String>>("features")?,
        DeviceFacts::default(),
    );
    let has = |name: &str| names.iter().any(|it| it == name);
    let offered = [Feature::F16, Feature::Subgroups, Feature::Float32Filterable];
    (facts.features).extend(offered.into_iter().filter(|it| has(&it.to_string())));
    (facts.storage_textures)
        .extend(has("bgra8unorm-storage").then_some((Format::Bgra8Unorm, Access::Write)));
    Ok(DeviceFacts {
        name: device.get("name")?,
        driver: device.get("driver")?,
        software: device.get("software")?,
        limits: limits(&device.json["limits"]),
        subgroup_sizes: device.get("subgroupSizes")?,
        texel_rounding: match device.json["vendor"].as_str() {
            Some("nvidia") => Rounding::Truncated,
            _ => Rounding::ToNearest,
        },
        browser: true,
        ..facts
    })
}

fn limits(limits: &serde_json::Value) -> Limits {
    let bytes = |name: &str| limits[name].as_u64().unwrap_or(0);
    let count = |name: &str| bytes(name).try_into().unwrap_or(u32::MAX);
    Limits {
        max_bindings_per_bind_group: count("maxBindingsPerBindGroup"),
        max_storage_buffers: count("maxStorageBuffersPerShaderStage"),
        max_uniform_buffers: count("maxUniformBuffersPerShaderStage"),
        max_buffers: u32::MAX,
        max_sampled_textures: count("maxSampledTexturesPerShaderStage"),
        max_storage_textures: count("maxStorageTexturesPerShaderStage"),
        max_samplers: count("maxSamplersPerShaderStage"),
        max_buffer_size: bytes("maxBufferSize"),
        max_storage_binding_size: bytes("maxStorageBufferBindingSize"),
        max_uniform_binding_size: bytes("maxUniformBufferBindingSize"),
        storage_offset_alignment: count("minStorageBufferOffsetAlignment"),
        uniform_offset_alignment: count("minUniformBufferOffsetAlignment"),
        max_workgroup_memory: count("maxComputeWorkgroupStorageSize"),
        max_workgroup_invocations: count("maxComputeInvocationsPerWorkgroup"),
        max_workgroup_size: ["X", "Y", "Z"]
            .map(|axis| count(&format!("maxComputeWorkgroupSize{axis}"))),
        max_workgroups_per_axis: count("maxComputeWorkgroupsPerDimension"),
        max_texture_size_2d: count("maxTextureDimension2D"),
        max_texture_size_3d: count("maxTextureDimension3D"),
        max_texture_layers: count("maxTextureArrayLayers"),
    }
}
