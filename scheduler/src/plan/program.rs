//! One phase's nodes in program order, in the dense form that the passes walk.

use std::ops::Range;

use slotmap::SecondaryMap;

use crate::graph::{GraphData, NodeKey, NodeKind, PhaseId, Use};

/// A node's place in a [`Program`].
pub(crate) type Index = u32;

pub(crate) struct Entry {
    pub key: NodeKey,
    pub parent: Option<Index>,
    /// One past the last node of its body; for other nodes, one past itself.
    pub end: Index,
    /// Whether it is a block that can run its body more than once.
    pub is_loop: bool,
    /// Whether no block around it can skip it.
    pub certain: bool,
    pub keep: bool,
    pub has_after: bool,
    uses: Range<u32>,
}

pub(crate) struct Program {
    pub entries: Vec<Entry>,
    pub indices: SecondaryMap<NodeKey, Index>,
    uses: Vec<Use>,
}

impl Program {
    pub fn new(graph: &GraphData, phase: PhaseId) -> Self {
        let count = graph.nodes.len();
        let mut entries: Vec<Entry> = Vec::with_capacity(count);
        let mut indices: SecondaryMap<NodeKey, Index> = SecondaryMap::with_capacity(count);
        let mut uses = Vec::with_capacity(count * 2);
        for (key, node) in graph
            .program_order()
            .filter(|(_, node)| node.phase == phase)
        {
            let (index, first_use) = (entries.len() as Index, uses.len() as u32);
            graph.append_uses(node, &mut uses);
            let mut certain = true;
            for block in graph.ancestors(key) {
                entries[indices[block] as usize].end = index + 1;
                certain &= matches!(graph.nodes[block].kind, NodeKind::Block(control) if control.is_certain());
            }
            entries.push(Entry {
                key,
                parent: node.parent.map(|parent| indices[parent]),
                end: index + 1,
                is_loop: matches!(node.kind, NodeKind::Block(control) if control.is_loop()),
                certain,
                keep: node.keep,
                has_after: !node.after.is_empty(),
                uses: first_use..uses.len() as u32,
            });
            indices.insert(key, index);
        }
        Self {
            entries,
            indices,
            uses,
        }
    }

    #[inline]
    pub fn entry(&self, index: Index) -> &Entry {
        &self.entries[index as usize]
    }

    pub fn all(&self) -> Range<Index> {
        0..self.entries.len() as Index
    }

    /// What the node itself uses.
    #[inline]
    pub fn uses(&self, index: Index) -> &[Use] {
        let range = &self.entry(index).uses;
        &self.uses[range.start as usize..range.end as usize]
    }

    /// The node and all within it.
    #[inline]
    pub fn subtree(&self, index: Index) -> Range<Index> {
        index..self.entry(index).end
    }

    /// The nodes directly in a block, or at the top.
    pub fn children(&self, block: Option<Index>) -> impl Iterator<Item = Index> {
        let Range { start, end } =
            block.map_or(self.all(), |block| block + 1..self.entry(block).end);
        std::iter::successors((start < end).then_some(start), move |&index| {
            Some(self.entry(index).end).filter(|&next| next < end)
        })
    }

    /// The nodes that this one explicitly follows.
    #[inline]
    pub fn after<'a>(
        &'a self,
        graph: &'a GraphData,
        index: Index,
    ) -> impl Iterator<Item = Index> + 'a {
        let entry = self.entry(index);
        let keys = if entry.has_after {
            &graph.nodes[entry.key].after[..]
        } else {
            &[]
        };
        keys.iter()
            .filter_map(|&key| self.indices.get(key).copied())
    }
}
