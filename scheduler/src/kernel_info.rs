//! What a kernel needs, and how it fits one device.

use std::{
    fmt,
    sync::{Arc, OnceLock},
    time::Duration,
};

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
}

/// One reason why a kernel does not run on a device.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Obstacle {
    /// It needs more of something than the device allows.
    #[non_exhaustive]
    Limit {
        /// What is limited.
        what: String,
        /// How much the kernel needs.
        needed: u64,
        /// How much the device allows.
        allowed: u64,
    },
    /// The device lacks a feature.
    Feature(Feature),
    /// Something else, in words: an override with no value, or a binding that cannot be made.
    Other(String),
}

impl fmt::Display for Obstacle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Limit {
                what,
                needed,
                allowed,
            } => write!(f, "{what}: needs {needed}, the device allows {allowed}"),
            Self::Feature(feature) => {
                write!(f, "needs the feature {feature}, which the device lacks")
            }
            Self::Other(reason) => f.write_str(reason),
        }
    }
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
        let overrides = kernel
            .shader
            .module
            .overrides
            .iter()
            .filter_map(|(_, item)| {
                let name = item.name.clone()?;
                let value = kernel
                    .overrides
                    .iter()
                    .find(|given| given.0 == name)
                    .map(|given| given.1);
                Some(OverrideInfo {
                    name,
                    value,
                    has_default: item.init.is_some(),
                })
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
            features: kernel.shader.features.clone(),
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
            least_size: layout.map(|layout| layout.least_size()),
            stride: layout
                .and_then(|layout| layout.runtime_array())
                .map(|(_, stride, _)| stride),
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
        BindingType::Sampler => BindingKind::Sampler,
        BindingType::Unsupported(_) => BindingKind::Other,
    }
}

/// Every reason why `kernel` does not run on `device`. Scheduling makes this same check.
pub(crate) fn obstacles(kernel: &KernelDef, device: &DeviceFacts) -> Vec<Obstacle> {
    let missing = kernel
        .shader
        .features
        .iter()
        .filter(|feature| !device.features.contains(feature));
    let mut found: Vec<Obstacle> = missing.copied().map(Obstacle::Feature).collect();
    let mut limit = |what: fmt::Arguments<'_>, needed: u64, allowed: u64| {
        if needed > allowed {
            found.push(Obstacle::Limit {
                what: what.to_string(),
                needed,
                allowed,
            });
        }
    };
    let limits = &device.limits;
    if let Ok(shape) = kernel.shape() {
        for ((axis, size), most) in "xyz"
            .chars()
            .zip(shape.workgroup_size)
            .zip(limits.max_workgroup_size)
        {
            limit(
                format_args!("workgroup size along {axis}"),
                size.into(),
                most.into(),
            );
        }
        let invocations = shape
            .workgroup_size
            .map(u64::from)
            .into_iter()
            .fold(1, u64::saturating_mul);
        limit(
            format_args!("invocations per workgroup"),
            invocations,
            limits.max_workgroup_invocations.into(),
        );
        limit(
            format_args!("bytes of workgroup memory"),
            shape.workgroup_memory,
            limits.max_workgroup_memory.into(),
        );
    }
    for (kind, most) in [
        (BindingKind::Storage, limits.max_storage_buffers),
        (BindingKind::Uniform, limits.max_uniform_buffers),
        (BindingKind::Texture, limits.max_sampled_textures),
        (BindingKind::StorageTexture, limits.max_storage_textures),
        (BindingKind::Sampler, limits.max_samplers),
    ] {
        let used = kernel
            .bindings
            .iter()
            .filter(|binding| kind_of(binding) == kind)
            .count();
        limit(format_args!("{kind}s"), used as u64, most.into());
    }
    let groups = kernel
        .bindings
        .last()
        .map_or(0, |last| u64::from(last.group) + 1);
    limit(
        format_args!("bind groups"),
        groups,
        limits.max_bind_groups.into(),
    );
    for binding in &kernel.bindings {
        let (name, slots) = (&binding.name, u64::from(binding.binding) + 1);
        limit(
            format_args!("slots in the group of `{name}`"),
            slots,
            limits.max_bindings_per_bind_group.into(),
        );
        if let BindingType::Buffer { space, least_size } = binding.ty {
            limit(
                format_args!("bytes in `{name}`"),
                least_size,
                limits.max_binding_size(space),
            );
        }
    }
    found.extend(
        kernel
            .bindings
            .iter()
            .filter_map(|binding| unbindable(binding, device)),
    );
    found.extend(
        kernel
            .shape()
            .err()
            .map(|error| Obstacle::Other(error.to_string())),
    );
    found
}

fn unbindable(binding: &BindingDef, device: &DeviceFacts) -> Option<Obstacle> {
    let name = &binding.name;
    let reason = match binding.ty {
        BindingType::Unsupported(what) => {
            format!("`{name}` is {what}, which kernelgraph cannot bind")
        }
        BindingType::StorageTexture {
            format, declared, ..
        } => {
            let both = declared == Access::ReadWrite;
            if (if both {
                &device.read_write_formats
            } else {
                &device.storage_formats
            })
            .contains(&format)
            {
                return None;
            }
            format!(
                "`{name}` needs {declared} storage textures of {format}, which the device lacks"
            )
        }
        _ => return None,
    };
    Some(Obstacle::Other(reason))
}

/// A kernel's info for each device that was asked, by the device's number. It lives in the kernel,
/// so it is freed with the graph, and a look-up takes no lock.
#[derive(Debug, Default)]
pub struct InfoCache(OnceLock<Box<boxcar::Vec<OnceLock<Box<KernelInfo>>>>>);

impl KernelDef {
    /// This kernel's info for the device with the given number, made by `make` the first time.
    #[inline]
    pub fn info(&self, device: usize, make: impl FnOnce() -> KernelInfo) -> &KernelInfo {
        match self
            .infos
            .0
            .get()
            .and_then(|table| table.get(device)?.get())
        {
            Some(info) => info,
            None => self.first_info(device, make),
        }
    }

    #[cold]
    #[inline(never)]
    fn first_info(&self, device: usize, make: impl FnOnce() -> KernelInfo) -> &KernelInfo {
        let table = self.infos.0.get_or_init(Box::default);
        loop {
            match table.get(device) {
                Some(slot) => return slot.get_or_init(|| Box::new(make())),
                None => _ = table.push(OnceLock::new()),
            }
        }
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
