//! The errors for what only a device can find, and reports in a word after a run.

use std::fmt::Display;

use kernelgraph_ir::LOOP_CAP;

use crate::{
    Error,
    device_facts::DeviceFacts,
    error,
    graph::{GraphData, NodeKey},
};

impl DeviceFacts {
    /// A launch's indirect count was past the limit.
    pub fn skipped_launch(&self, graph: &GraphData, node: NodeKey, count: impl Display) -> Error {
        let (node, allowed) = (graph.node_name(node), self.limits.max_workgroups_per_axis);
        let error = error!(
            Unsupported,
            "node `{node}` was skipped: it asked for {count} workgroups on an axis, and the device allows {allowed}"
        );
        error.about_node(node)
    }

    /// The driver cut a loop short in a dispatch of these nodes.
    pub fn cut_loop(&self, graph: &GraphData, nodes: &[NodeKey]) -> Error {
        let names = Vec::from_iter(nodes.iter().map(|&node| graph.node_name(node)));
        let error = error!(
            Unsupported,
            "node `{}`: {} cut a loop short, as it stops an invocation's loops after {LOOP_CAP} turns in all; \
             use a GPU, or spread the work over more threads",
            names.join("` or `"),
            self.name
        );
        names.iter().fold(error, Error::about_node)
    }
}
