//! Why a node runs, or does not.

use serde::{Deserialize, Serialize};

use super::{Capture, NodeIndex, ResourceIndex};

/// Why a node runs, or why it is pruned.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Reason {
    /// As [`Plan::explain`](crate::Plan::explain) puts it.
    pub words: String,
    /// The live node that keeps this one live.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub needed_by: Option<NodeIndex>,
    /// The output that it writes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output: Option<ResourceIndex>,
}

impl Capture {
    /// Why a node runs or is pruned, as a sentence.
    #[doc(hidden)]
    pub fn explain(&self, node: NodeIndex) -> String {
        let (verdict, words) = (
            if self[node].is_live() {
                "Runs"
            } else {
                "Pruned"
            },
            &self[node].reason.words,
        );
        let subject = if words.starts_with('`') { "" } else { "it " };
        format!("{verdict} because {subject}{words}.")
    }

    /// A node, the one that needs it, and so on to one that writes an output or is kept.
    #[doc(hidden)]
    pub fn path_to_output(&self, node: NodeIndex) -> Vec<NodeIndex> {
        // The bound is for a damaged file, whose reasons may go round.
        std::iter::successors(Some(node), |&node| self[node].reason.needed_by)
            .take(self.nodes.len())
            .collect()
    }
}
