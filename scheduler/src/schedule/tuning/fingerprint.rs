//! Hashes the plan, the device and the options into the key that a tuning is kept under.

use std::hash::{Hash, Hasher};

use foldhash::HashSet;

use crate::{
    Plan,
    device_facts::DeviceFacts,
    graph::{Argument, NodeKind},
    schedule::{ScheduleOptions, bake::constant_words, sizes::size_parameters},
};

/// Gathers what is hashed, for one call of a hash that is the same in every process.
#[derive(Default)]
struct Bytes(Vec<u8>);

impl Hasher for Bytes {
    fn write(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    fn finish(&self) -> u64 {
        twox_hash::XxHash3_128::oneshot(&self.0) as u64
    }
}

/// A name for a plan's kernels, constants and sizes, with a device, its driver, the mode and this release.
pub fn fingerprint(plan: &Plan, device: &DeviceFacts, options: &ScheduleOptions) -> String {
    let (graph, all) = (plan.graph().data(), &mut Bytes::default());
    let settings = (&device.limits, &device.features, options.optimize);
    (
        env!("CARGO_PKG_VERSION"),
        &device.name,
        &device.driver,
        format!("{settings:?}"),
    )
        .hash(all);
    plan.output_keys().hash(all);
    let (mut shaders, mut uses) = (HashSet::default(), Vec::new());
    for node in plan.live().map(|node| &graph.nodes[node.key]) {
        (
            node.position,
            node.parent,
            std::mem::discriminant(&node.kind),
        )
            .hash(all);
        graph.append_uses(node, &mut uses);
        for used in uses.drain(..) {
            let def = &graph.resources[used.slice.resource];
            (used.slice, def.shape, def.lifetime).hash(all);
        }
        match &node.kind {
            NodeKind::Launch(launch) => {
                let kernel = &graph.kernels[launch.kernel];
                (launch.kernel, launch.workgroups).hash(all);
                if shaders.insert(launch.kernel) {
                    (
                        kernel.shader.source.text(),
                        kernel.entry_index,
                        format!("{:?}", kernel.overrides),
                    )
                        .hash(all);
                }
                for argument in &launch.arguments {
                    match argument {
                        Argument::Value(value) => constant_words(value).hash(all),
                        other => other.hash(all),
                    }
                }
            }
            NodeKind::Primitive(it) => {
                let function = it.function.as_ref().map(|it| (&it.source, &it.call));
                (it.kind, it.scalar, it.count, &it.bits, function).hash(all);
            }
            NodeKind::Block(control) => (control.times, control.index).hash(all),
            _ => {}
        }
    }
    for (_, initial) in size_parameters(plan).iter() {
        format!("{initial:?}").hash(all);
    }
    format!("{:032x}", twox_hash::XxHash3_128::oneshot(&all.0))
}
