//! One device's share of a graph, as a graph of its own in which each stage is a phase.

use std::sync::Arc;

use compact_str::ToCompactString;
use slotmap::SecondaryMap;

use super::{Graph, GraphData, Lifetime, NodeDef, NodeKey, NodeKind, ResourceKey, Slice};

/// Nodes that one device runs in one go.
#[derive(Clone, Debug, Default)]
pub struct StageDef {
    /// The live nodes, with those inside their blocks.
    pub nodes: Vec<NodeKey>,
    /// The scratch that must be zeros before them.
    pub clears: Vec<Slice>,
    /// What they write that something else may read.
    pub outputs: Vec<ResourceKey>,
}

impl GraphData {
    /// A copy with the same handles and only the nodes of `stages`. Stage `n` is the phase named `n`.
    ///
    /// What `lasts` becomes persistent, so that it outlives a stage.
    pub(crate) fn staged(&self, stages: &[StageDef], lasts: impl Fn(ResourceKey) -> bool) -> Graph {
        let mut data = self.clone();
        let names = (0..stages.len()).map(|stage| stage.to_compact_string());
        (data.phases, data.order) = (names.collect(), Vec::new());
        for (_, resource) in data.resources.iter_mut().filter(|(key, _)| lasts(*key)) {
            resource.lifetime = Lifetime::Persistent;
        }
        let mut phases = SecondaryMap::new();
        for (stage, phase) in stages.iter().zip(0..) {
            phases.extend(stage.nodes.iter().map(|&node| (node, phase)));
            for &slice in stage.clears.iter().filter(|slice| lasts(slice.resource)) {
                let clear = data.nodes.insert(NodeDef {
                    kind: NodeKind::Clear(slice),
                    name: None,
                    position: (self.order.len() + data.order.len()) as u32,
                    parent: None,
                    phase: Some(phase),
                    keep: true,
                    device: None,
                    after: Default::default(),
                });
                data.order.push(clear);
            }
        }
        for (key, _) in self.program_order() {
            if let Some(&phase) = phases.get(key) {
                (data.nodes[key].phase, data.nodes[key].keep) = (Some(phase), true);
                data.order.push(key);
            }
        }
        Graph {
            data: Arc::new(data),
        }
    }
}
