//! Suits the launches that sample textures to what the device can do.
//!
//! WebGPU samples a 32-bit float texture that the device cannot filter with a nearest sampler, if the pipeline's layout
//! says so. Such launches get a pipeline of their own, as the same kernel may filter other textures elsewhere.
//! OpenGL needs a binding of a texture for each of its samplers.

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

/// Gives each launch that needs it a variant of its kernel.
#[tracing::instrument(name = "adapt_samplers", level = "debug", skip_all)]
pub(super) fn adapt(waves: &mut Waves, resources: &Resources, device: &DeviceFacts) {
    if device.open_gl || !device.features.contains(&Feature::Float32Filterable) {
        replace_kernels(waves, resources, device, &mut Variants::default());
    }
}

/// By the kernel's address, and the textures that are not to be filtered.
type Variants = HashMap<(*const KernelCode, Vec<usize>), Variant>;

struct Variant {
    /// Held so that its address stays its own.
    _original: Arc<KernelCode>,
    kernel: Arc<KernelCode>,
    /// The indices of the arguments that it takes again.
    repeated: Vec<usize>,
}

impl Variant {
    fn new(original: &Arc<KernelCode>, unfiltered: &[usize], device: &DeviceFacts) -> Self {
        let kernel = match unfiltered {
            [] => original.clone(),
            _ => Arc::new(original.without_filtering(unfiltered)),
        };
        let (kernel, repeated) = match device.open_gl.then(|| kernel.with_paired_samplers()) {
            Some(Some((paired, repeated))) => (Arc::new(paired), repeated),
            _ => (kernel, Vec::new()),
        };
        Self {
            _original: original.clone(),
            kernel,
            repeated,
        }
    }
}

fn replace_kernels(
    waves: &mut Waves,
    resources: &Resources,
    device: &DeviceFacts,
    variants: &mut Variants,
) {
    let is_sampler = |argument: &Argument| matches!(argument, Argument::Sampler(_));
    for work in waves.iter_mut().flatten() {
        match work {
            Work::Block { body, .. } => replace_kernels(body, resources, device, variants),
            Work::Launch(call) if call.arguments.iter().any(is_sampler) => {
                let textures = unfilterable(call, resources, device).map(|found| found.0);
                let variant = variants
                    .entry((Arc::as_ptr(&call.kernel), textures.collect()))
                    .or_insert_with_key(|key| Variant::new(&call.kernel, &key.1, device));
                let again = variant.repeated.iter().map(|&index| &call.arguments[index]);
                call.arguments = call.arguments.iter().chain(again).cloned().collect();
                call.kernel = variant.kernel.clone();
            }
            _ => {}
        }
    }
}
