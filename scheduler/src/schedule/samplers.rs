//! Samples 32-bit float textures on devices that cannot filter them.
//!
//! WebGPU allows that with a nearest sampler, if the pipeline's layout says so. Such launches get a
//! pipeline of their own, as the same kernel may filter other textures elsewhere.

use std::sync::Arc;

use foldhash::HashMap;

use super::work::{Call, Resources, Waves, Work};
use crate::{
    Feature, Result,
    device_facts::DeviceFacts,
    ensure,
    graph::{Argument, ResourceDef},
    shader::{BindingType, KernelCode},
};

/// The textures that a launch's kernel would filter and the device cannot, each with its binding's index.
fn unfilterable<'a>(
    call: &'a Call,
    resources: &'a Resources,
    device: &'a DeviceFacts,
) -> impl Iterator<Item = (usize, &'a ResourceDef)> {
    let pairs = call.kernel.bindings.iter().zip(&call.arguments);
    pairs
        .enumerate()
        .filter_map(|(index, (binding, argument))| {
            let (BindingType::Texture { filtered: true, .. }, Argument::Slice(slice, _)) =
                (binding.ty, argument)
            else {
                return None;
            };
            let resource = &resources[slice.resource];
            let wide = resource.texture()?.format.channel_size() == 4;
            (wide && !device.features.contains(&Feature::Float32Filterable))
                .then_some((index, resource))
        })
}

/// Refuses a linear sampler on a texture that the device cannot filter.
pub(super) fn check(call: &Call, resources: &Resources, device: &DeviceFacts) -> Result<()> {
    for (index, texture) in unfilterable(call, resources, device) {
        for &sampler in &call.kernel.bindings[index].samplers {
            ensure!(
                !matches!(call.arguments[sampler], Argument::Sampler(given) if given.linear),
                Unsupported,
                "binding `{}`: a linear sampler on `{}` needs {}, which {} lacks; a nearest one does not",
                call.kernel.bindings[sampler].name,
                texture.name,
                Feature::Float32Filterable,
                device.name
            );
        }
    }
    Ok(())
}

/// Gives each launch that needs it a kernel whose samplers do not filter.
pub(super) fn stop_filtering(waves: &mut Waves, resources: &Resources, device: &DeviceFacts) {
    if !device.features.contains(&Feature::Float32Filterable) {
        replace_kernels(waves, resources, device, &mut Variants::default());
    }
}

/// By the kernel's address, and the textures that are not to be filtered. Each holds on to the kernel, so that the
/// address stays its own.
type Variants = HashMap<(*const KernelCode, Vec<usize>), (Arc<KernelCode>, Arc<KernelCode>)>;

fn replace_kernels(
    waves: &mut Waves,
    resources: &Resources,
    device: &DeviceFacts,
    variants: &mut Variants,
) {
    for work in waves.iter_mut().flatten() {
        match work {
            Work::Block { body, .. } => replace_kernels(body, resources, device, variants),
            Work::Launch(call) => {
                let textures =
                    Vec::from_iter(unfilterable(call, resources, device).map(|found| found.0));
                if !textures.is_empty() {
                    let (_, variant) = variants
                        .entry((Arc::as_ptr(&call.kernel), textures))
                        .or_insert_with_key(|(_, textures)| {
                            (
                                call.kernel.clone(),
                                Arc::new(call.kernel.without_filtering(textures)),
                            )
                        });
                    call.kernel = variant.clone();
                }
            }
            _ => {}
        }
    }
}
