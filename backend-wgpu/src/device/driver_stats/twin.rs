//! A second Vulkan device on the same adapter, which builds one pipeline and is asked about it.
//!
//! wgpu neither exposes its pipelines nor turns on `VK_KHR_pipeline_executable_properties`. The twin
//! device has what wgpu would give it, plus that extension. It never runs anything.

#![expect(unsafe_code, reason = "Vulkan is called directly")]

use std::ffi::{CStr, CString};

use ash::khr::pipeline_executable_properties as executables;
use ash::prelude::VkResult;
use ash::vk;
use wgpu::hal::vulkan;

use super::spirv::{self, Target, Translated};
use super::{DeviceCode, Failure, Statistic, StatisticValue};
use crate::{Device, ErrorKind, Result};

/// What the driver says of a twin of the kernel's pipeline; nothing where it does not tell.
pub(super) fn ask_driver(
    device: &Device,
    code: &DeviceCode,
    failure: Failure,
) -> Result<Vec<Statistic>> {
    let refused = |cause: vk::Result| failure(ErrorKind::Device, &cause);
    let (adapter, device) = (&device.gpu.adapter, &device.gpu.device);
    let Some(twin) = Twin::open(adapter, device.features()).map_err(refused)? else {
        return Ok(Vec::new());
    };
    let translated =
        spirv::translate(code, twin.target).map_err(|cause| failure(ErrorKind::Shader, &cause))?;
    twin.statistics(&translated).map_err(refused)
}

/// The twin device, and everything made on it.
struct Twin {
    /// Keeps the Vulkan instance alive.
    _adapter: wgpu::Adapter,
    device: ash::Device,
    executables: executables::Device,
    stage_flags: vk::PipelineShaderStageCreateFlags,
    pub target: Target,
    set_layout: vk::DescriptorSetLayout,
    layout: vk::PipelineLayout,
    shader: vk::ShaderModule,
    pipeline: vk::Pipeline,
}

impl Twin {
    /// Opens a twin of a device that has `features`, or `None` if the driver offers no statistics.
    pub fn open(adapter: &wgpu::Adapter, features: wgpu::Features) -> VkResult<Option<Self>> {
        // SAFETY: the adapter's handles are only read, never destroyed.
        let Some(hal) = (unsafe { adapter.as_hal::<vulkan::Api>() }) else {
            return Ok(None);
        };
        let capabilities = hal.physical_device_capabilities();
        let api_version = capabilities.properties().api_version;
        let api_version = api_version.min(hal.shared_instance().instance_api_version());
        if api_version < vk::API_VERSION_1_1 || !capabilities.supports_extension(executables::NAME)
        {
            return Ok(None);
        }
        let mut extensions = hal.required_device_extensions(features);
        let target = target(&hal, &extensions, api_version);
        let mut enabled = hal.physical_device_features(&extensions, features);
        extensions.push(executables::NAME);
        let names: Vec<_> = extensions.iter().map(|name| name.as_ptr()).collect();
        let queues = [vk::DeviceQueueCreateInfo::default().queue_priorities(&[1.0])];
        let mut statistics = vk::PhysicalDevicePipelineExecutablePropertiesFeaturesKHR::default()
            .pipeline_executable_info(true);
        let description = vk::DeviceCreateInfo::default()
            .queue_create_infos(&queues)
            .enabled_extension_names(&names)
            .push_next(&mut statistics);
        let description = enabled.add_to_device_create(description);
        let instance = hal.shared_instance().raw_instance();
        // SAFETY: the physical device is this instance's. The description is the one that wgpu
        // opens it with, plus an extension that it supports and that extension's required feature.
        let device =
            unsafe { instance.create_device(hal.raw_physical_device(), &description, None) }?;
        Ok(Some(Self {
            _adapter: adapter.clone(),
            executables: executables::Device::new(instance, &device),
            device,
            stage_flags: if features.contains(wgpu::Features::SUBGROUP) {
                vk::PipelineShaderStageCreateFlags::ALLOW_VARYING_SUBGROUP_SIZE
            } else {
                vk::PipelineShaderStageCreateFlags::empty()
            },
            target,
            set_layout: vk::DescriptorSetLayout::null(),
            layout: vk::PipelineLayout::null(),
            shader: vk::ShaderModule::null(),
            pipeline: vk::Pipeline::null(),
        }))
    }

    /// Compiles `kernel`, which must fit the device's features and limits, and asks the driver.
    pub fn statistics(mut self, kernel: &Translated) -> VkResult<Vec<Statistic>> {
        self.compile(kernel)?;
        let pipeline = vk::PipelineInfoKHR::default().pipeline(self.pipeline);
        // SAFETY: the pipeline is this device's, which has the extension's feature.
        if unsafe {
            self.executables
                .get_pipeline_executable_properties(&pipeline)
        }?
        .is_empty()
        {
            return Ok(Vec::new());
        }
        let first = vk::PipelineExecutableInfoKHR::default().pipeline(self.pipeline);
        // SAFETY: the pipeline has a first executable, and was built to capture statistics.
        let statistics = unsafe { self.executables.get_pipeline_executable_statistics(&first) }?;
        Ok(statistics.iter().filter_map(statistic).collect())
    }

    fn compile(&mut self, kernel: &Translated) -> VkResult<()> {
        let description = vk::DescriptorSetLayoutCreateInfo::default().bindings(&kernel.bindings);
        // SAFETY: the bindings are numbered apart, and within the device's limits.
        self.set_layout = unsafe { self.device.create_descriptor_set_layout(&description, None) }?;
        let description = vk::PipelineLayoutCreateInfo::default()
            .set_layouts(std::slice::from_ref(&self.set_layout));
        // SAFETY: the set layout is this device's.
        self.layout = unsafe { self.device.create_pipeline_layout(&description, None) }?;
        let description = vk::ShaderModuleCreateInfo::default().code(&kernel.words);
        // SAFETY: naga wrote the code from a validated module, for this device.
        self.shader = unsafe { self.device.create_shader_module(&description, None) }?;

        let name = CString::new(kernel.entry_point.as_str()).expect("a WGSL name holds no NUL");
        let stage = vk::PipelineShaderStageCreateInfo::default()
            .flags(self.stage_flags)
            .stage(vk::ShaderStageFlags::COMPUTE)
            .module(self.shader)
            .name(&name);
        let description = vk::ComputePipelineCreateInfo::default()
            .flags(vk::PipelineCreateFlags::CAPTURE_STATISTICS_KHR)
            .stage(stage)
            .layout(self.layout);
        let cache = vk::PipelineCache::null();
        // SAFETY: the module has this entry point, and the layout has every binding that it uses.
        let pipelines = unsafe {
            self.device
                .create_compute_pipelines(cache, &[description], None)
        };
        self.pipeline = pipelines.map_err(|(_, error)| error)?[0];
        Ok(())
    }
}

impl Drop for Twin {
    fn drop(&mut self) {
        // SAFETY: each handle is null or this device's, none is shared, and nothing was submitted.
        unsafe {
            self.device.destroy_pipeline(self.pipeline, None);
            self.device.destroy_shader_module(self.shader, None);
            self.device.destroy_pipeline_layout(self.layout, None);
            self.device
                .destroy_descriptor_set_layout(self.set_layout, None);
            self.device.destroy_device(None);
        }
    }
}

fn target(adapter: &vulkan::Adapter, extensions: &[&CStr], api_version: u32) -> Target {
    let has = |extension| api_version >= vk::API_VERSION_1_3 || extensions.contains(&extension);
    let mut robustness = vk::PhysicalDeviceRobustness2FeaturesEXT::default();
    let mut images = vk::PhysicalDeviceImageRobustnessFeatures::default();
    let mut features = vk::PhysicalDeviceFeatures2::default();
    if extensions.contains(&ash::ext::robustness2::NAME) {
        features = features.push_next(&mut robustness);
    }
    if has(ash::ext::image_robustness::NAME) {
        features = features.push_next(&mut images);
    }
    let instance = adapter.shared_instance().raw_instance();
    // SAFETY: the call is in Vulkan 1.1, and the device knows each structure in the chain.
    unsafe { instance.get_physical_device_features2(adapter.raw_physical_device(), &mut features) };
    Target {
        api_version,
        robust_buffers: robustness.robust_buffer_access2 != 0,
        robust_images: robustness.robust_image_access2 != 0 || images.robust_image_access != 0,
    }
}

fn statistic(raw: &vk::PipelineExecutableStatisticKHR<'_>) -> Option<Statistic> {
    use vk::PipelineExecutableStatisticFormatKHR as Format;
    // SAFETY: `format` names the member of the union that the driver wrote.
    let value = unsafe {
        match raw.format {
            Format::BOOL32 => StatisticValue::Flag(raw.value.b32 != 0),
            Format::INT64 => StatisticValue::Signed(raw.value.i64),
            Format::UINT64 => StatisticValue::Unsigned(raw.value.u64),
            Format::FLOAT64 => StatisticValue::Float(raw.value.f64),
            _ => return None,
        }
    };
    let text = |text: &CStr| text.to_string_lossy().into_owned();
    Some(Statistic {
        name: text(raw.name_as_c_str().ok()?),
        description: text(raw.description_as_c_str().ok()?),
        value,
    })
}
