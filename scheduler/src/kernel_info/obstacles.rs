//! Why a kernel does not run on a device. Kernel info and scheduling make this same check.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{BindingKind, kind_of};
use crate::{
    Feature,
    device_facts::{DeviceFacts, Limits},
    shader::{BindingDef, BindingType, KernelDef, KernelShape},
};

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

/// Every reason why `kernel` does not run on `device`.
pub(crate) fn obstacles(kernel: &KernelDef, device: &DeviceFacts) -> Vec<Obstacle> {
    let needed = kernel.shader.features.iter().copied();
    let missing = needed.filter(|feature| !device.features.contains(feature));
    let mut found = Found(missing.map(Obstacle::Feature).collect());
    if let Ok(shape) = kernel.shape() {
        found.workgroup_limits(shape, &device.limits);
    }
    found.binding_limits(&kernel.bindings, &device.limits);
    let bindings = kernel.bindings.iter();
    let others = bindings
        .filter_map(|binding| unbindable(binding, device))
        .chain(kernel.immediate().map(|name| {
            format!(
                "`{name}` is a `var<immediate>`, which kernelgraph cannot set; make it a uniform"
            )
        }))
        .chain(
            device
                .open_gl
                .then(|| crate::schedule::opengl::obstacle(kernel))
                .flatten(),
        )
        .chain(kernel.shape().err().map(|error| error.to_string()));
    found.0.extend(others.map(Obstacle::Other));
    found.0
}

struct Found(Vec<Obstacle>);

impl Found {
    fn limit(&mut self, what: impl fmt::Display, needed: impl Into<u64>, allowed: impl Into<u64>) {
        let (needed, allowed) = (needed.into(), allowed.into());
        if needed > allowed {
            self.0.push(Obstacle::Limit {
                what: what.to_string(),
                needed,
                allowed,
            });
        }
    }

    fn workgroup_limits(&mut self, shape: &KernelShape, limits: &Limits) {
        let sizes = shape.workgroup_size;
        for ((axis, size), most) in "xyz".chars().zip(sizes).zip(limits.max_workgroup_size) {
            self.limit(format_args!("workgroup size along {axis}"), size, most);
        }
        self.limit(
            "invocations per workgroup",
            sizes
                .map(u64::from)
                .into_iter()
                .fold(1, u64::saturating_mul),
            limits.max_workgroup_invocations,
        );
        self.limit(
            "bytes of workgroup memory",
            shape.workgroup_memory,
            limits.max_workgroup_memory,
        );
    }

    fn binding_limits(&mut self, bindings: &[BindingDef], limits: &Limits) {
        let count = |kind| bindings.iter().filter(|one| kind_of(one) == kind).count() as u64;
        for (kind, most) in [
            (BindingKind::Storage, limits.max_storage_buffers),
            (BindingKind::Uniform, limits.max_uniform_buffers),
            (BindingKind::Texture, limits.max_sampled_textures),
            (BindingKind::StorageTexture, limits.max_storage_textures),
            (BindingKind::Sampler, limits.max_samplers),
        ] {
            self.limit(format_args!("{kind}s"), count(kind), most);
        }
        // Each kind's own limit speaks for what is past it.
        let buffers = count(BindingKind::Storage).min(limits.max_storage_buffers.into())
            + count(BindingKind::Uniform).min(limits.max_uniform_buffers.into());
        self.limit(
            "storage and uniform buffers together",
            buffers,
            limits.max_buffers,
        );
        let groups = bindings.last().map_or(0, |last| u64::from(last.group) + 1);
        self.limit("bind groups", groups, limits.max_bind_groups);
        for binding in bindings {
            let name = &binding.name;
            self.limit(
                format_args!("slots in the group of `{name}`"),
                u64::from(binding.binding) + 1,
                limits.max_bindings_per_bind_group,
            );
            if let BindingType::Buffer { space, least_size } = binding.ty {
                let allowed = limits.max_binding_size(space);
                self.limit(format_args!("bytes in `{name}`"), least_size, allowed);
            }
        }
    }
}

fn unbindable(binding: &BindingDef, device: &DeviceFacts) -> Option<String> {
    let name = &binding.name;
    Some(match binding.ty {
        BindingType::Unsupported(what) => {
            format!("`{name}` is {what}, which kernelgraph cannot bind")
        }
        BindingType::StorageTexture {
            format, declared, ..
        } if !device.storage_textures.contains(&(format, declared)) => {
            format!(
                "`{name}` needs {declared} storage textures of {format}, which the device lacks"
            )
        }
        BindingType::Buffer { .. } if device.open_gl && !binding.suits_glsl => format!(
            "`{name}` is laid out by `@align` or `@size`, or is a uniform with a matrix of two rows, which the \
             device lacks under OpenGL"
        ),
        _ => return None,
    })
}
