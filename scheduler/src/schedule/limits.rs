//! Checks the work that will run against a device's limits and features.

use foldhash::HashSet;

use super::{
    gate::builtin::bindable,
    work::{Call, Resources, Waves, Work, walk},
};
use crate::{
    Result,
    device_facts::{DeviceFacts, feature_for},
    ensure, error,
    graph::{Argument, GraphData, KernelKey, NodeKind, Primitive, ResourceDef, Shape, Workgroups},
    shader::{
        BindingDef, BindingType, ViewDimension,
        info::{obstacles, refuse},
    },
};

/// Checks every launch, and every copy from a texture to a buffer.
#[tracing::instrument(name = "check_limits", level = "debug", skip_all)]
pub(super) fn check_work(
    graph: &GraphData,
    resources: &Resources,
    waves: &Waves,
    device: &DeviceFacts,
) -> Result<()> {
    let (mut kernels, mut result) = (HashSet::default(), Ok(()));
    walk(waves, &mut |work| {
        let checked = match work {
            _ if result.is_err() => return,
            Work::Launch(call) => check_kernel(graph, call, device, &mut kernels)
                .and_then(|()| check_call(graph, resources, call, device)),
            Work::Primitive(primitive, _) => check_operands(resources, primitive, device),
            Work::Texels(copy, _) if !copy.to_texture => {
                let shape = resources[copy.texture.resource].texture();
                shape.map_or(Ok(()), |shape| device.check_readable(shape.format))
            }
            _ => return,
        };
        result = checked.map_err(|error| match work.nodes().first() {
            Some(&node) => error.in_node(graph.node_name(node)),
            None => error,
        });
    });
    result
}

/// Checks the kernel of a call's first node, unless that is among those `checked` already.
fn check_kernel(
    graph: &GraphData,
    call: &Call,
    device: &DeviceFacts,
    checked: &mut HashSet<KernelKey>,
) -> Result<()> {
    match call.nodes.first().map(|&node| &graph.nodes[node].kind) {
        Some(NodeKind::Launch(launch)) if checked.insert(launch.kernel) => {
            let kernel = &graph.kernels[launch.kernel];
            refuse(&kernel.name, &obstacles(kernel, device), device)
        }
        _ => Ok(()),
    }
}

/// A primitive binds each operand from the multiple of 256 bytes before it.
fn check_operands(
    resources: &Resources,
    primitive: &Primitive,
    device: &DeviceFacts,
) -> Result<()> {
    let allowed = device.limits.max_storage_binding_size;
    for (&slice, operand) in primitive.operands.iter().zip(primitive.kind.operands()) {
        let size = bindable(slice).0.len();
        ensure!(
            size <= allowed,
            Unsupported,
            "binding `{operand}`: it takes {size} bytes of `{}`, and {} allows {allowed}",
            resources[slice.resource].name,
            device.name
        );
    }
    Ok(())
}

fn check_call(
    graph: &GraphData,
    resources: &Resources,
    call: &Call,
    device: &DeviceFacts,
) -> Result<()> {
    if let Workgroups::Direct(axes) = call.workgroups {
        let allowed = device.limits.max_workgroups_per_axis;
        for (axis, needed) in "xyz".chars().zip(axes.map(|amount| amount.max(graph))) {
            ensure!(
                needed <= allowed,
                Unsupported,
                "it needs {needed} workgroups along {axis}, and {} allows {allowed}",
                device.name
            );
        }
    }
    super::samplers::check(call, resources, device)?;
    call.kernel
        .bindings
        .iter()
        .zip(&call.arguments)
        .try_for_each(|(binding, argument)| {
            check_argument(resources, binding, argument, device)
                .map_err(|error| error.context(format_args!("binding `{}`", binding.name)))
        })
}

fn check_argument(
    resources: &Resources,
    binding: &BindingDef,
    argument: &Argument,
    device: &DeviceFacts,
) -> Result<()> {
    let (limits, on) = (&device.limits, &device.name);
    match (binding.ty, argument) {
        (BindingType::Buffer { space, .. }, Argument::Slice(slice, _)) => {
            let (name, alignment, allowed) = (
                &resources[slice.resource].name,
                limits.offset_alignment(space),
                limits.max_binding_size(space),
            );
            ensure!(
                slice.start.is_multiple_of(alignment),
                Binding,
                "the range of `{name}` starts at byte {}, which is misaligned: {on} needs a multiple of {alignment}, \
                 and multiples of 256 suit every device",
                slice.start
            );
            ensure!(
                slice.len() <= allowed,
                Unsupported,
                "it is given {} bytes of `{name}`, and {on} allows {allowed}",
                slice.len()
            );
        }
        (BindingType::Buffer { space, .. }, Argument::Value(value)) => {
            let (size, allowed) = (value.bytes.len() as u64, limits.max_binding_size(space));
            ensure!(
                size <= allowed,
                Unsupported,
                "its value has {size} bytes, and {on} allows {allowed}"
            );
        }
        _ => {}
    }
    Ok(())
}

/// Checks that a resource can be allocated.
pub fn check_resource(resource: &ResourceDef, device: &DeviceFacts) -> Result<()> {
    let (limits, name, on) = (&device.limits, &resource.name, &device.name);
    match resource.shape {
        Shape::Buffer { size, .. } if size.next_multiple_of(4) > limits.max_buffer_size => {
            Err(error!(
                Unsupported,
                "buffer `{name}` has {size} bytes, and {on} allows {}", limits.max_buffer_size
            ))
        }
        Shape::Buffer { .. } => Ok(()),
        Shape::Texture(shape) => {
            if let Some(feature) = feature_for(shape.format) {
                ensure!(
                    device.features.contains(&feature),
                    Unsupported,
                    "texture `{name}` is {}, which needs the feature {feature}, and {on} lacks that",
                    shape.format
                );
            }
            let plain = shape.dimension == ViewDimension::D2 && shape.mip_levels == 1;
            ensure!(
                plain || !device.open_gl,
                Unsupported,
                "texture `{name}` has mip levels, layers or depth, which {on} lacks under OpenGL"
            );
            let allowed = match shape.dimension {
                ViewDimension::D3 => [limits.max_texture_size_3d; 3],
                _ => [
                    limits.max_texture_size_2d,
                    limits.max_texture_size_2d,
                    limits.max_texture_layers,
                ],
            };
            let fits = shape
                .size
                .iter()
                .zip(allowed)
                .all(|(&size, allowed)| size <= allowed);
            ensure!(
                fits,
                Unsupported,
                "texture `{name}` has the size {:?}, and {on} allows {allowed:?}",
                shape.size
            );
            Ok(())
        }
    }
}
