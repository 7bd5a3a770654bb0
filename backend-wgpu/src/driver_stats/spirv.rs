//! Translates a kernel to SPIR-V with the options that wgpu's Vulkan backend would choose.

use ash::vk;
use kernelgraph::internal::{BindingType, BufferSpace, KernelDef};
use naga::back::pipeline_constants::process_overrides;
use naga::back::spv;
use naga::proc::{BoundsCheckPolicies, BoundsCheckPolicy};
use naga::valid::{Capabilities, ValidationFlags, Validator};

/// What a Vulkan device does in hardware, and naga therefore leaves out of the code.
#[derive(Clone, Copy, Debug)]
pub(super) struct Target {
    pub api_version: u32,
    pub robust_buffers: bool,
    pub robust_images: bool,
    pub zeroes_workgroup_memory: bool,
}

/// A kernel as Vulkan takes it.
pub(super) struct Translated {
    pub words: Vec<u32>,
    pub entry_point: String,
    /// The bindings that the entry point uses, by descriptor set.
    pub sets: Vec<Vec<vk::DescriptorSetLayoutBinding<'static>>>,
}

pub(super) fn translate(
    kernel: &KernelDef,
    target: Target,
) -> Result<Translated, Box<dyn std::error::Error>> {
    let module = naga::front::wgsl::parse_str(&kernel.shader.native_source())?;
    let info = Validator::new(ValidationFlags::all(), Capabilities::all()).validate(&module)?;
    let (shader_stage, entry_point) = (naga::ShaderStage::Compute, kernel.entry_point());
    let overrides = kernel.pipeline_constants().into_iter().collect();
    let (module, info) = process_overrides(
        &module,
        &info,
        Some((shader_stage, entry_point)),
        &overrides,
    )?;

    let mut options = options(target);
    let mut sets: Vec<Vec<_>> = Vec::new();
    for used in &kernel.bindings {
        let slot = naga::ResourceBinding {
            group: used.group,
            binding: used.binding,
        };
        sets.resize_with(sets.len().max(slot.group as usize + 1), Vec::new);
        let set = &mut sets[slot.group as usize];
        let binding = set.len() as u32;
        let place = spv::BindingInfo {
            descriptor_set: slot.group,
            binding,
            binding_array_size: None,
        };
        options.binding_map.insert(slot, place);
        set.push(
            vk::DescriptorSetLayoutBinding::default()
                .binding(binding)
                .descriptor_type(descriptor_type(&used.ty)?)
                .descriptor_count(1)
                .stage_flags(vk::ShaderStageFlags::COMPUTE),
        );
    }
    let pipeline = spv::PipelineOptions {
        shader_stage,
        entry_point: entry_point.to_owned(),
    };
    let words = spv::write_vec(&module, &info, &options, Some(&pipeline))?;
    Ok(Translated {
        words,
        entry_point: pipeline.entry_point,
        sets,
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
        zero_initialize_workgroup_memory: if target.zeroes_workgroup_memory {
            spv::ZeroInitializeWorkgroupMemoryMode::Native
        } else {
            spv::ZeroInitializeWorkgroupMemoryMode::Polyfill
        },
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
