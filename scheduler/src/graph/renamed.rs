//! Part of a graph, with some resources standing in for others.

use std::sync::Arc;

use foldhash::HashMap;

use super::{Argument, Graph, GraphData, NodeKey, NodeKind, ResourceKey, Slice, Workgroups};

impl GraphData {
    /// A copy with the same handles and only the nodes of `order`, which are kept and have no phase.
    pub(crate) fn renamed(
        &self,
        order: Vec<NodeKey>,
        names: &HashMap<ResourceKey, ResourceKey>,
    ) -> Graph {
        let mut data = self.clone();
        for &key in &order {
            let node = &mut data.nodes[key];
            (node.phase, node.keep) = (None, true);
            node.kind.each_slice(|slice| {
                slice.resource = *names.get(&slice.resource).unwrap_or(&slice.resource);
            });
        }
        data.order = order;
        Graph {
            data: Arc::new(data),
        }
    }
}

impl NodeKind {
    /// Calls `visit` with each slice that the node names.
    pub(super) fn each_slice(&mut self, mut visit: impl FnMut(&mut Slice)) {
        match self {
            Self::Launch(launch) => {
                for argument in &mut launch.arguments {
                    if let Argument::Slice(slice, _) = argument {
                        visit(slice);
                    }
                }
                if let Workgroups::Indirect(counts) = &mut launch.workgroups {
                    visit(counts);
                }
            }
            Self::Clear(target) => visit(target),
            Self::Copy { from, to } => [from, to].into_iter().for_each(visit),
            Self::Host(task) => task.slices.iter_mut().for_each(visit),
            Self::Block(control) => control.flag.iter_mut().for_each(visit),
            Self::Marker => {}
        }
    }
}
