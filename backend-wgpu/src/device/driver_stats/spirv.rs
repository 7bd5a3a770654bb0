//! Translates a kernel to SPIR-V with the options that wgpu's Vulkan backend would choose.

use ash::vk;
use kernelgraph::internal::{BindingType, BufferSpace, DeviceCode};
use naga::back::spv;
use naga::proc::{BoundsCheckPolicies, BoundsCheckPolicy};
use naga::valid::{Capabilities, ValidationFlags, Validator};

/// What a Vulkan device does in hardware, and naga therefore leaves out of the code.
#[derive(Clone, Copy, Debug)]
pub(super) struct Target {
    pub api_version: u32,
    pub robust_buffers: bool,
    pub robust_images: bool,
}

/// A kernel as Vulkan takes it.
pub(super) struct Translated {
    pub words: Vec<u32>,
    pub entry_point: String,
    pub bindings: Vec<vk::DescriptorSetLayoutBinding<'static>>,
}

pub(super) fn translate(
    code: &DeviceCode,
    target: Target,
) -> Result<Translated, Box<dyn std::error::Error>> {
    let module = naga::front::wgsl::parse_str(&code.source)?;
    let info = Validator::new(ValidationFlags::all(), Capabilities::all()).validate(&module)?;
    let (mut options, mut bindings) = (options(target), Vec::new());
    for (ty, binding) in code.layout.iter().zip(0..) {
        let slot = naga::ResourceBinding { group: 0, binding };
        let place = spv::BindingInfo {
            descriptor_set: 0,
            binding,
            binding_array_size: None,
        };
        options.binding_map.insert(slot, place);
        bindings.push(
            vk::DescriptorSetLayoutBinding::default()
                .binding(binding)
                .descriptor_type(descriptor_type(ty)?)
                .descriptor_count(1)
                .stage_flags(vk::ShaderStageFlags::COMPUTE),
        );
    }
    let pipeline = spv::PipelineOptions {
        shader_stage: naga::ShaderStage::Compute,
        entry_point: "main".to_owned(),
    };
    let words = spv::write_vec(&module, &info, &options, Some(&pipeline))?;
    Ok(Translated {
        words,
        entry_point: pipeline.entry_point,
        bindings,
    })
}

fn options(target: Target) -> spv::Options<'static> {
    let unless = |robust| {
        if robust {
            BoundsCheckPolicy::Unchecked
        } else {
            BoundsCheckPolicy::Restrict
        }
    };
    spv::Options {
        lang_version: match vk::api_version_minor(target.api_version) {
            0 => (1, 0),
            1 => (1, 3),
            2 => (1, 5),
            _ => (1, 6),
        },
        flags: spv::WriterFlags::empty(),
        fake_missing_bindings: false,
        bounds_check_policies: BoundsCheckPolicies {
            index: BoundsCheckPolicy::Restrict,
            buffer: unless(target.robust_buffers),
            image_load: unless(target.robust_images),
            binding_array: BoundsCheckPolicy::Unchecked,
        },
        zero_initialize_workgroup_memory: spv::ZeroInitializeWorkgroupMemoryMode::None,
        use_storage_input_output_16: false,
        ..Default::default()
    }
}

fn descriptor_type(binding: &BindingType) -> Result<vk::DescriptorType, &'static str> {
    Ok(match *binding {
        BindingType::Buffer {
            space: BufferSpace::Uniform,
            ..
        } => vk::DescriptorType::UNIFORM_BUFFER,
        BindingType::Buffer { .. } => vk::DescriptorType::STORAGE_BUFFER,
        BindingType::Texture { .. } => vk::DescriptorType::SAMPLED_IMAGE,
        BindingType::StorageTexture { .. } => vk::DescriptorType::STORAGE_IMAGE,
        BindingType::Sampler { .. } => vk::DescriptorType::SAMPLER,
        BindingType::Unsupported(what) => return Err(what),
    })
}
