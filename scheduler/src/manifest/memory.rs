//! Resources, and the descriptors of buffers and textures.

use kernelgraph_ir::ViewDimension;
use serde_json::{Value as Json, json};
use slotmap::SecondaryMap;

use super::{Manifest, queries};
use crate::{Lifetime, device_facts::DeviceFacts, schedule::AllocationKind};

/// `STORAGE`, `UNIFORM`, `COPY_SRC` and `COPY_DST`, which every buffer has.
const BUFFER: u32 = 0xcc;
pub(super) const INDIRECT: u32 = 0x100;
/// `VERTEX`, `INDEX` and `INDIRECT`.
const EXPORTED: u32 = 0x130;
/// `TEXTURE_BINDING`, `COPY_SRC` and `COPY_DST`, which every texture has.
const TEXTURE: u32 = 0x7;
const STORAGE_BINDING: u32 = 0x8;

/// A `GPUBufferDescriptor` with these further usages, or a `GPUTextureDescriptor`.
pub(super) fn descriptor(
    label: &str,
    kind: AllocationKind,
    usage: u32,
    device: &DeviceFacts,
) -> Json {
    match kind {
        AllocationKind::Buffer(size) => {
            json!({ "label": label, "size": size.max(4), "usage": BUFFER | usage })
        }
        AllocationKind::Texture(shape) => {
            let is_storage = (device.storage_textures.iter()).any(|it| it.0 == shape.format);
            json!({
                "label": label,
                "size": shape.size,
                "format": shape.format.name(),
                "mipLevelCount": shape.mip_levels,
                "dimension": if shape.dimension == ViewDimension::D3 { "3d" } else { "2d" },
                "usage": if is_storage { TEXTURE | STORAGE_BINDING } else { TEXTURE },
            })
        }
    }
}

pub(super) fn resources(manifest: &Manifest) -> Json {
    let (graph, is_output) = (manifest.graph(), manifest.is_output());
    let (mut pruned_writers, mut uses) = (SecondaryMap::new(), Vec::new());
    for node in manifest.phases.iter().flat_map(|it| it.plan.pruned()) {
        graph.append_uses(&graph.nodes[node.key], &mut uses);
        let writes = uses.drain(..).filter(|it| it.access.writes());
        pruned_writers.extend(writes.map(|it| (it.slice.resource, node.key)));
    }
    let all = manifest.file.resources().map(|(name, named)| {
        let (key, layout) = (named.handle.key, &named.layout);
        let (def, is_exported) = (&graph.resources[key], manifest.options.exported.contains(&key));
        let (item, item_size) = queries::item(&manifest.file, named);
        let levels = def.texture().map(|shape| {
            let level = |level| json!({ "size": shape.mip_size(level), "bytesPerRow": shape.rows(level).0 });
            Vec::from_iter((0..shape.mip_levels).map(level))
        });
        let usage = if is_exported { EXPORTED } else { 0 };
        let pruned_writer = pruned_writers.get(key).filter(|_| !is_output(named.handle));
        json!({
            "name": name,
            "descriptor": descriptor(name, AllocationKind::of(def), usage, &manifest.device),
            "shape": layout.shape,
            "bytes": def.bytes(0..def.extent()),
            "item": item,
            "itemSize": item_size,
            "levels": levels,
            "lifetime": match def.lifetime {
                Lifetime::Persistent => "persistent",
                Lifetime::Imported => "imported",
                Lifetime::Scratch | Lifetime::Uninitialized => "scratch",
            },
            "isOutput": is_output(named.handle),
            "isExported": is_exported,
            "prunedWriter": pruned_writer.map(|&node| graph.node_name(node)),
        })
    });
    all.collect()
}
