//! Why a kernel does not run on a device. Kernel info and scheduling make this same check.

use std::fmt;

use kernelgraph_ir::Space;
use serde::{Deserialize, Serialize};

use super::{BindingKind, kind_of};
use crate::{
    Feature, Result,
    device_facts::{DeviceFacts, Limits},
    ensure,
    shader::{BindingDef, BindingType, KernelCode, KernelDef},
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

const DXC_ADVICE: &str = "Direct3D offers that only with the DXC compiler, so put `dxcompiler.dll` beside the \
    program, or use the device under Vulkan";

/// Whether FXC, the compiler that comes with Windows, lacks a feature.
fn needs_dxc(feature: Feature) -> bool {
    use Feature::{F16, Int16, Int64, Int64Atomics, SubgroupBarrier, Subgroups};
    matches!(
        feature,
        F16 | Int16 | Int64 | Int64Atomics | Subgroups | SubgroupBarrier
    )
}

/// Every reason why `kernel` does not run on `device`.
pub(crate) fn obstacles(kernel: &KernelDef, device: &DeviceFacts) -> Vec<Obstacle> {
    let needed = kernel.interface().features.iter().copied();
    let missing = needed.filter(|feature| !device.features.contains(feature));
    let mut found = Found(missing.clone().map(Obstacle::Feature).collect());
    if device.direct3d && missing.clone().any(needs_dxc) {
        found.0.push(Obstacle::Other(DXC_ADVICE.to_owned()));
    }
    if let Ok(shape) = kernel.shape() {
        found.workgroup_limits(shape.workgroup_size, shape.workgroup_memory, &device.limits);
    }
    found.binding_limits(&kernel.bindings, &device.limits);
    let bindings = kernel.bindings.iter();
    let others = bindings
        .filter_map(|binding| unbindable(binding, device))
        .chain(kernel.interface().obstacle.iter().map(ToString::to_string))
        .chain(kernel.shape().err().map(|error| error.to_string()));
    found.0.extend(others.map(Obstacle::Other));
    found.0
}

/// The limits of `device` that some code is past, whoever wrote it.
pub(crate) fn limit_obstacles(code: &KernelCode, device: &DeviceFacts) -> Vec<Obstacle> {
    let variables = code
        .ir
        .used_variables()
        .into_iter()
        .map(|variable| &code.ir[variable]);
    let shared = variables.filter(|def| def.space == Space::Workgroup);
    let memory = shared.map(|def| def.ty.size().next_multiple_of(16)).sum();
    let mut found = Found(Vec::new());
    found.workgroup_limits(code.ir.workgroup_size, memory, &device.limits);
    found.binding_limits(&code.bindings, &device.limits);
    found.0
}

/// Whether a kernel with these bindings can bind another storage buffer.
pub(crate) fn has_room_for_buffers(more: u64, bindings: &[BindingDef], limits: &Limits) -> bool {
    let storage = count(bindings, BindingKind::Storage) + more;
    storage <= limits.max_storage_buffers.into()
        && storage + count(bindings, BindingKind::Uniform) <= limits.max_buffers.into()
}

/// An error that gives a kernel's obstacles, if it has any.
pub(crate) fn refuse(kernel: &str, obstacles: &[Obstacle], device: &DeviceFacts) -> Result<()> {
    let reasons: Vec<String> = obstacles.iter().map(ToString::to_string).collect();
    ensure!(
        reasons.is_empty(),
        Unsupported,
        "kernel `{kernel}` does not run on {}: {}",
        device.name,
        reasons.join("; ")
    );
    Ok(())
}

fn count(bindings: &[BindingDef], kind: BindingKind) -> u64 {
    bindings.iter().filter(|one| kind_of(one) == kind).count() as u64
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

    fn workgroup_limits(&mut self, sizes: [u32; 3], memory: u64, limits: &Limits) {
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
            memory,
            limits.max_workgroup_memory,
        );
    }

    fn binding_limits(&mut self, bindings: &[BindingDef], limits: &Limits) {
        let count = |kind| count(bindings, kind);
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
        for binding in bindings {
            let name = &binding.name;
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
        BindingType::StorageTexture {
            format, declared, ..
        } if !device.storage_textures.contains(&(format, declared)) => {
            format!(
                "`{name}` needs {declared} storage textures of {format}, which the device lacks"
            )
        }
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_direct3d_blames_its_compiler_for_a_missing_feature() -> Result<()> {
        let mut graph = crate::Graph::new();
        let module = graph.module(
            "enable f16; @group(0) @binding(0) var<storage, read_write> o: f16;
             @compute @workgroup_size(1) fn main() { o += 1h; }",
        )?;
        let kernel = &graph.data().kernels[module.kernel("main")?.key];
        for direct3d in [false, true] {
            let device = DeviceFacts {
                direct3d,
                ..DeviceFacts::default()
            };
            let refusal = refuse("main", &obstacles(kernel, &device), &device).unwrap_err();
            assert_eq!(refusal.to_string().contains("dxcompiler.dll"), direct3d);
        }
        Ok(())
    }
}
