//! The `while` loops that ran out of iterations.

use std::fmt;

use crate::{
    Node,
    graph::{GraphData, NodeKey},
};

/// A `while` that stopped at its greatest count with its flag still set, as a solver does that has not converged.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ExhaustedLoop {
    /// The loop.
    pub node: Node,
    /// Its name.
    pub name: String,
}

impl ExhaustedLoop {
    #[doc(hidden)]
    pub fn new(graph: &GraphData, node: NodeKey) -> Self {
        Self {
            node: graph.node(node),
            name: graph.node_name(node),
        }
    }
}

impl fmt::Display for ExhaustedLoop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "the loop `{}` stopped at its greatest count, with its `while` flag still set",
            self.name
        )
    }
}
