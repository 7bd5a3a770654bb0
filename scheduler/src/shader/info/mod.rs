//! What a kernel needs, and how it fits one device.

mod obstacles;
mod per_device;

use std::{
    fmt,
    sync::{Arc, OnceLock},
    time::Duration,
};

pub use obstacles::Obstacle;
pub(crate) use obstacles::{has_room_for_buffers, limit_obstacles, obstacles, refuse};
pub(crate) use per_device::PerDevice;
use serde::{Deserialize, Serialize};

use crate::{
    Access, Feature,
    device_facts::DeviceFacts,
    shader::{BindingDef, BindingType, BufferSpace, KernelDef},
};

/// What a kernel needs, and how it fits one device. What the device does not tell is `None`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct KernelInfo {
    /// The kernel's name.
    pub kernel: String,
    /// The device's name.
    pub device: String,
    /// Invocations along each axis, overrides applied. `None` while an override that it needs has no value.
    pub workgroup_size: Option<[u32; 3]>,
    /// The most invocations that a workgroup can have on this device.
    pub max_workgroup_invocations: u32,
    /// The number that a workgroup's invocations are best a multiple of.
    pub preferred_workgroup_multiple: Option<u32>,
    /// The device's least subgroup size.
    pub min_subgroup_size: Option<u32>,
    /// The device's greatest subgroup size.
    pub max_subgroup_size: Option<u32>,
    /// The most subgroups that one of this kernel's workgroups can be cut into.
    pub max_subgroups: Option<u32>,
    /// Bytes of `var<private>` that it uses.
    pub private_memory_bytes: Option<u64>,
    /// Bytes of `var<workgroup>` that it uses, each variable rounded up to 16 as WebGPU counts it.
    pub workgroup_memory_bytes: Option<u64>,
    /// The bindings that it uses, in slot order.
    pub bindings: Vec<BindingInfo>,
    /// The overrides that its module declares.
    pub overrides: Vec<OverrideInfo>,
    /// The optional features that its module needs.
    pub features: Vec<Feature>,
    /// Every reason why it does not run on this device.
    pub obstacles: Vec<Obstacle>,
    #[serde(with = "compile_seconds", rename = "compile_seconds")]
    compile_time: CompileTime,
}

/// Set by the backend when it builds the pipeline.
pub type CompileTime = Arc<OnceLock<Duration>>;

/// A binding that a kernel uses.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct BindingInfo {
    /// The variable's name.
    pub name: String,
    /// Its `@group`.
    pub group: u32,
    /// Its `@binding`.
    pub binding: u32,
    /// What it takes.
    pub kind: BindingKind,
    /// What the kernel does with it.
    pub access: Access,
    /// The fewest bytes that a buffer can have.
    pub least_size: Option<u64>,
    /// The bytes between the items of the run-time array that it ends in.
    pub stride: Option<u64>,
}

/// What a binding takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum BindingKind {
    /// A uniform buffer or a value.
    Uniform,
    /// A storage buffer.
    Storage,
    /// A sampled texture.
    Texture,
    /// A storage texture.
    StorageTexture,
    /// A sampler.
    Sampler,
    /// Something that kernelgraph cannot bind.
    Other,
}

impl fmt::Display for BindingKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Uniform => "uniform buffer",
            Self::Storage => "storage buffer",
            Self::Texture => "texture",
            Self::StorageTexture => "storage texture",
            Self::Sampler => "sampler",
            Self::Other => "other",
        })
    }
}

/// An override that a kernel's module declares.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct OverrideInfo {
    /// Its name.
    pub name: String,
    /// The value that this kernel gives it.
    pub value: Option<f64>,
    /// Whether the shader gives it a default.
    pub has_default: bool,
    /// What that default comes to, if this kernel uses it and gives no value.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub default: Option<f64>,
}

impl KernelInfo {
    #[doc(hidden)]
    pub fn new(kernel: &KernelDef, device: &DeviceFacts, compile_time: CompileTime) -> Self {
        let shape = kernel.shape().ok();
        let (least, greatest) = device
            .subgroup_sizes
            .map(|[least, greatest]| (least, greatest))
            .unzip();
        let invocations = shape.map(|shape| {
            shape
                .workgroup_size
                .into_iter()
                .fold(1, u32::saturating_mul)
        });
        let module = &kernel.shader.module;
        let mut used = foldhash::HashMap::default();
        if module.overrides().len() > kernel.overrides.len() {
            used.extend(module.override_values(kernel.entry_index, &kernel.overrides));
        }
        let overrides = module.overrides().iter().map(|item| {
            let given = kernel.overrides.iter().find(|given| given.0 == item.name);
            OverrideInfo {
                name: item.name.clone(),
                value: given.map(|given| given.1),
                has_default: item.has_default,
                default: used.get(&*item.name).copied().filter(|_| given.is_none()),
            }
        });
        Self {
            kernel: kernel.name.clone(),
            device: device.name.clone(),
            workgroup_size: shape.map(|shape| shape.workgroup_size),
            max_workgroup_invocations: device.limits.max_workgroup_invocations,
            preferred_workgroup_multiple: greatest,
            min_subgroup_size: least,
            max_subgroup_size: greatest,
            max_subgroups: invocations
                .zip(least)
                .map(|(invocations, least)| invocations.div_ceil(least)),
            private_memory_bytes: shape.map(|shape| shape.private_memory),
            workgroup_memory_bytes: shape.map(|shape| shape.workgroup_memory),
            bindings: kernel.bindings.iter().map(BindingInfo::new).collect(),
            overrides: overrides.collect(),
            features: kernel.shader.module.features().to_vec(),
            obstacles: obstacles(kernel, device),
            compile_time,
        }
    }

    /// Whether the kernel runs on this device.
    #[inline]
    pub fn is_supported(&self) -> bool {
        self.obstacles.is_empty()
    }

    /// How long its pipeline took to build on this device, or `None` while it has none.
    #[inline]
    pub fn compile_time(&self) -> Option<Duration> {
        self.compile_time.get().copied()
    }
}

impl BindingInfo {
    fn new(binding: &BindingDef) -> Self {
        let layout = binding.layout.as_ref();
        Self {
            name: binding.name.clone(),
            group: binding.group,
            binding: binding.binding,
            kind: kind_of(binding),
            access: binding.access,
            least_size: layout.map(|layout| layout.size()),
            stride: layout
                .and_then(|layout| layout.runtime_array())
                .map(|(_, array)| array.stride.into()),
        }
    }
}

fn kind_of(binding: &BindingDef) -> BindingKind {
    match binding.ty {
        BindingType::Buffer {
            space: BufferSpace::Uniform,
            ..
        } => BindingKind::Uniform,
        BindingType::Buffer { .. } => BindingKind::Storage,
        BindingType::Texture { .. } => BindingKind::Texture,
        BindingType::StorageTexture { .. } => BindingKind::StorageTexture,
        BindingType::Sampler { .. } => BindingKind::Sampler,
        BindingType::Unsupported(_) => BindingKind::Other,
    }
}

mod compile_seconds {
    use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};

    use super::{CompileTime, Duration};

    pub fn serialize<S: Serializer>(time: &CompileTime, serializer: S) -> Result<S::Ok, S::Error> {
        time.get().map(Duration::as_secs_f64).serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(
        deserializer: D,
    ) -> Result<CompileTime, D::Error> {
        Ok(match Option::<f64>::deserialize(deserializer)? {
            Some(seconds) => CompileTime::new(
                Duration::try_from_secs_f64(seconds)
                    .map_err(D::Error::custom)?
                    .into(),
            ),
            None => CompileTime::default(),
        })
    }
}
