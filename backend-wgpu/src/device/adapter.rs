//! Finding adapters, and opening them with their own limits and features.

use kernelgraph::{Error, Result, error};
use serde::{Deserialize, Serialize};

use crate::{
    Device,
    gpu::{self, Gpu, convert},
    platform,
};

/// A GPU, or a stand-in for one, that has not been opened.
///
/// The calls that start with `request` are async and work everywhere. Their twins block, so browsers lack them.
#[derive(Clone, Debug)]
pub struct Adapter {
    raw: wgpu::Adapter,
    info: DeviceInfo,
}

/// What an adapter says of itself.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct DeviceInfo {
    /// Its place in [`Adapter::request_all`]. A host application's device has 0.
    pub index: usize,
    /// Its name.
    pub name: String,
    /// The API that drives it.
    pub backend: Backend,
    /// What kind of hardware it is.
    pub kind: DeviceKind,
    /// The driver's name and version.
    pub driver: String,
    /// Whether it can time work, which profiling needs.
    pub timestamps: bool,
}

/// The API that drives an adapter. It prints in lower case: `vulkan`, `webgpu`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Backend {
    /// Vulkan.
    Vulkan,
    /// Metal.
    Metal,
    /// Direct3D 12.
    Dx12,
    /// OpenGL or OpenGL ES.
    Gl,
    /// A browser's WebGPU.
    WebGpu,
    /// One of wgpu's that has no name here.
    Other,
}

impl std::fmt::Display for Backend {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// What kind of hardware an adapter is, best first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum DeviceKind {
    /// A GPU with its own memory.
    Discrete,
    /// A GPU that shares the CPU's memory.
    Integrated,
    /// A GPU lent to a virtual machine.
    Virtual,
    /// The adapter does not say.
    Unknown,
    /// A driver that runs on the CPU.
    Software,
}

impl std::fmt::Display for DeviceKind {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

impl DeviceInfo {
    pub(crate) fn new(adapter: &wgpu::Adapter, features: wgpu::Features) -> Self {
        let info = adapter.get_info();
        Self {
            index: 0,
            name: convert::device_name(&info),
            backend: match info.backend {
                wgpu::Backend::Vulkan => Backend::Vulkan,
                wgpu::Backend::Metal => Backend::Metal,
                wgpu::Backend::Dx12 => Backend::Dx12,
                wgpu::Backend::Gl => Backend::Gl,
                wgpu::Backend::BrowserWebGpu => Backend::WebGpu,
                wgpu::Backend::Noop => Backend::Other,
            },
            kind: match info.device_type {
                wgpu::DeviceType::DiscreteGpu => DeviceKind::Discrete,
                wgpu::DeviceType::IntegratedGpu => DeviceKind::Integrated,
                wgpu::DeviceType::VirtualGpu => DeviceKind::Virtual,
                wgpu::DeviceType::Other => DeviceKind::Unknown,
                wgpu::DeviceType::Cpu => DeviceKind::Software,
            },
            driver: format!("{} {}", info.driver, info.driver_info)
                .trim()
                .to_owned(),
            timestamps: features.contains(wgpu::Features::TIMESTAMP_QUERY),
        }
    }
}

impl Adapter {
    /// Every adapter that can run compute shaders, best first. `WGPU_BACKEND` narrows the search.
    pub async fn request_all() -> Vec<Self> {
        let found = platform::adapters().await.into_iter().filter(computes);
        let mut all: Vec<Self> = found
            .map(|raw| Self {
                info: DeviceInfo::new(&raw, raw.features()),
                raw,
            })
            .collect();
        all.sort_by_key(|adapter| (adapter.info.kind, adapter.info.backend == Backend::Gl));
        all.iter_mut()
            .enumerate()
            .for_each(|(index, adapter)| adapter.info.index = index);
        all
    }

    /// What the adapter says of itself.
    pub fn info(&self) -> &DeviceInfo {
        &self.info
    }

    /// Opens a device with the adapter's own limits, and all its features that kernels can use.
    pub async fn request_device(&self) -> Result<Device> {
        let opened = match gpu::spare_device(&self.raw) {
            Some(spare) => Ok(spare),
            None => self.raw.request_device(&device_descriptor(&self.raw)).await,
        };
        let (device, queue) =
            opened.map_err(|cause| error!(Device, "cannot open {}: {cause}", self.info.name))?;
        Ok(Device::new(
            Gpu::new(self.raw.clone(), device, queue, false),
            self.info.clone(),
        ))
    }
}

fn computes(adapter: &wgpu::Adapter) -> bool {
    let info = adapter.get_info();
    // wgpu claims compute shaders for NVIDIA's OpenGL 3.3 contexts, then fails to compile any. They came in 4.3.
    let old_gl = info.backend == wgpu::Backend::Gl
        && ["3.", "4.0", "4.1", "4.2"]
            .iter()
            .any(|old| info.driver_info.starts_with(old));
    !old_gl
        && adapter
            .get_downlevel_capabilities()
            .flags
            .contains(wgpu::DownlevelFlags::COMPUTE_SHADERS)
}

#[cold]
pub(crate) fn no_adapter() -> Error {
    error!(
        NoDevice,
        "no GPU adapter was found. {}",
        platform::INSTALL_ADVICE
    )
}

/// The limits and features that kernelgraph would ask `adapter` for. A host can open its device with them.
pub fn device_descriptor(adapter: &wgpu::Adapter) -> wgpu::DeviceDescriptor<'static> {
    wgpu::DeviceDescriptor {
        label: Some("kernelgraph"),
        required_features: adapter.features() & convert::useful_features(),
        required_limits: adapter.limits(),
        ..Default::default()
    }
}
