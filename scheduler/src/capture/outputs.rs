//! Reading a run's outputs into a capture, and what a graph file knows of their shapes.

use std::sync::Arc;

use foldhash::HashMap;
use kernelgraph_ir::Type;

use super::{Capture, Output, ResourceIndex, Run};
use crate::file::{Array, GraphFile, Layout, Struct};
use crate::graph::{GraphData, NodeKind, ResourceDef, ResourceKey, Shape};
use crate::{Element, Format, Plan, Region, Result};

/// How to read a buffer, or a texture's first mip level.
pub(super) fn layout(def: &ResourceDef) -> Layout {
    match def.shape {
        Shape::Texture(shape) => Layout::of_texture(&shape, 0),
        Shape::Buffer {
            size,
            element_size,
            number,
        } => {
            let element = number.unwrap_or(if element_size.is_multiple_of(4) {
                Element::U32
            } else {
                Element::U8
            });
            let (numbers, each) = (
                (size / element.size() as u64) as usize,
                element_size as usize / element.size(),
            );
            Layout::new(
                element,
                if each > 1 {
                    vec![numbers / each, each]
                } else {
                    vec![numbers]
                },
            )
        }
    }
}

/// The layout of each buffer of Rust structs that some kernel sees as an array of structs of the same size.
fn bound_structs(graph: &GraphData) -> HashMap<ResourceKey, Layout> {
    let mut layouts = HashMap::default();
    for node in graph.nodes.values() {
        let NodeKind::Launch(launch) = &node.kind else {
            continue;
        };
        for (argument, binding) in launch
            .arguments
            .iter()
            .zip(&graph.kernels[launch.kernel].bindings)
        {
            if let (Some(slice), Some(Type::Array(array))) = (argument.slice(), &binding.layout)
                && let def = &graph.resources[slice.resource]
                && let Shape::Buffer {
                    element_size,
                    number: None,
                    ..
                } = def.shape
                && element_size == array.stride
                && !layouts.contains_key(&slice.resource)
                && let Ok(structure) = Struct::new(&array.element)
            {
                let len = def.extent() / u64::from(element_size);
                layouts.insert(
                    slice.resource,
                    Layout::of_structs(structure, [len as usize]),
                );
            }
        }
    }
    layouts
}

/// An output to read from a device.
pub struct Wanted {
    /// What to read.
    pub region: Region,
    resource: ResourceIndex,
    layout: Layout,
    format: Option<Format>,
}

impl Wanted {
    /// The outputs of a plan.
    pub fn of(plan: &Plan, places: &super::Places) -> Vec<Self> {
        let wanted = |resource: crate::Resource| {
            let def = &plan.graph().data().resources[resource.key];
            let region = if def.texture().is_some() {
                resource.region(0..1)
            } else {
                resource.into()
            };
            Self {
                region,
                resource: places.resources[resource.key],
                layout: layout(def),
                format: def.texture().map(|shape| shape.format),
            }
        };
        plan.outputs().map(wanted).collect()
    }

    /// Adds what was read to a run.
    pub fn deliver(self, bytes: Vec<u8>, run: &mut Run) -> Result<()> {
        let array = match self.format {
            Some(format) => Array::from_texels(self.layout, format, bytes),
            None => Array::new(self.layout, bytes),
        };
        run.outputs.push(Output {
            resource: self.resource,
            array: Arc::new(array?),
        });
        Ok(())
    }
}

impl Capture {
    /// Adds what only the graph's file knows: the shapes of its buffers, and which are pictures or hold structs.
    #[doc(hidden)]
    pub fn describe_file(&mut self, file: &GraphFile) {
        let graph = file.graph.data();
        let mut by_key = bound_structs(graph);
        by_key.extend(
            file.resources()
                .map(|(_, named)| (named.handle.key, named.layout.clone())),
        );
        let buffers = graph
            .resources
            .iter()
            .map(|(key, def)| by_key.get(&key).filter(|_| def.texture().is_none()));
        let layouts: Vec<Option<&Layout>> = buffers.collect();
        for (resource, layout) in self.resources.iter_mut().zip(&layouts) {
            if let Some(layout) = layout {
                resource.format = layout.type_name().to_owned();
                resource.shape = layout.shape.iter().map(|&axis| axis as u64).collect();
            }
        }
        for output in self.run.iter_mut().flat_map(|run| &mut run.outputs) {
            let layout = layouts
                .get(output.resource.0)
                .copied()
                .flatten()
                .filter(|&layout| layout != output.array.layout());
            if let Some(Ok(array)) =
                layout.map(|layout| Array::new(layout.clone(), output.array.bytes().to_vec()))
            {
                output.array = Arc::new(array);
            }
        }
    }
}
