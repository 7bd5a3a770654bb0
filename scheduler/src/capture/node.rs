//! Nodes, what they use, and the edges between them.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::{KernelIndex, NodeIndex, Reason, ResourceIndex};
use crate::Access;

/// One node of the graph.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Node {
    /// Its name. A `/` in it groups it.
    pub name: String,
    /// What it does in a few words, such as `blur · 40×27 groups`.
    pub summary: String,
    /// The kernel that it launches.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kernel: Option<KernelIndex>,
    /// The resources that it reads and writes.
    pub uses: Vec<Use>,
    /// It is a loop or a condition, and owns other nodes.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_block: bool,
    /// What each turn hands to the next, if it is a loop: the resources that its body reads and later writes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub carried: Vec<ResourceIndex>,
    /// The loop or condition that it is directly in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub block: Option<NodeIndex>,
    /// The phase that it is in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub phase: Option<String>,
    /// The wave that it runs in, or that its outermost block does; none if it is pruned.
    pub wave: Option<u32>,
    /// Why it runs, or does not.
    pub reason: Reason,
}

impl Node {
    /// Whether it runs.
    pub fn is_live(&self) -> bool {
        self.wave.is_some()
    }
}

/// A node's use of a resource.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Use {
    /// The resource.
    pub resource: ResourceIndex,
    /// What is done with it.
    pub access: Access,
    /// The shader's variable that it is bound to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub binding: Option<String>,
    /// The elements of a buffer, or the mip levels of a texture; none for all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub range: Option<Range<u64>>,
}

/// One node must run before another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Edge {
    /// The earlier node.
    pub from: NodeIndex,
    /// The later node.
    pub to: NodeIndex,
    /// Why.
    pub kind: EdgeKind,
    /// The resource that both use.
    pub resource: Option<ResourceIndex>,
}

/// Why one node must run before another. Those that say more about the data come first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum EdgeKind {
    /// The later reads what the earlier writes.
    ReadAfterWrite,
    /// Both write.
    WriteAfterWrite,
    /// The later overwrites what the earlier reads.
    WriteAfterRead,
    /// The user said so.
    After,
    /// The earlier is a loop or condition, and the later begins its block.
    Block,
}

impl From<crate::EdgeKind> for EdgeKind {
    fn from(kind: crate::EdgeKind) -> Self {
        match kind {
            crate::EdgeKind::ReadAfterWrite => Self::ReadAfterWrite,
            crate::EdgeKind::WriteAfterWrite => Self::WriteAfterWrite,
            crate::EdgeKind::WriteAfterRead => Self::WriteAfterRead,
            crate::EdgeKind::Explicit => Self::After,
        }
    }
}

impl EdgeKind {
    /// The kind in words.
    pub fn name(self) -> &'static str {
        match self {
            Self::ReadAfterWrite => "read after write",
            Self::WriteAfterWrite => "write after write",
            Self::WriteAfterRead => "write after read",
            Self::After => "after",
            Self::Block => "starts the block",
        }
    }
}
