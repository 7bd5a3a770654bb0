//! One phase's nodes in program order, in the dense form that the passes walk.

use std::ops::Range;

use slotmap::SecondaryMap;

use crate::graph::{GraphData, NodeKey, NodeKind, PhaseId, ResourceKey, Slice, Use};

/// A node's place in a [`Program`].
pub(crate) type Index = u32;

pub(crate) struct ProgramNode {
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
    pub entries: Vec<ProgramNode>,
    pub indices: SecondaryMap<NodeKey, Index>,
    /// The members of each group that nodes explicitly follow.
    pub groups: Vec<Vec<Index>>,
    groups_before: ByNode<usize>,
    uses: Vec<Use>,
    /// For each resource that is used in part, the ends of all its ranges, in order.
    cuts: SecondaryMap<ResourceKey, Vec<u64>>,
}

/// A list for each node, all in one allocation.
pub(crate) struct ByNode<T> {
    items: Vec<T>,
    starts: Vec<u32>,
}

impl<T> ByNode<T> {
    /// Each node's items keep their order.
    pub fn new(mut items: Vec<(Index, T)>, nodes: usize) -> Self {
        if !items.is_sorted_by_key(|item| item.0) {
            items.sort_by_key(|item| item.0);
        }
        let mut starts = Vec::with_capacity(nodes + 1);
        for (item, at) in items.iter().zip(0..) {
            starts.resize(item.0 as usize + 1, at);
        }
        starts.resize(nodes + 1, items.len() as u32);
        let items = items.into_iter().map(|item| item.1).collect();
        Self { items, starts }
    }

    #[inline]
    pub fn of(&self, node: Index) -> &[T] {
        let [start, end] = [node, node + 1].map(|node| self.starts[node as usize] as usize);
        &self.items[start..end]
    }
}

/// The groups that the nodes among `indices` follow, and which node follows which.
fn groups(
    graph: &GraphData,
    indices: &SecondaryMap<NodeKey, Index>,
) -> (Vec<Vec<Index>>, ByNode<usize>) {
    let (mut groups, mut follows) = (Vec::new(), Vec::new());
    let index = |key: &NodeKey| indices.get(*key).copied();
    for group in &graph.groups {
        let known = follows.len();
        let followers = group.followers.iter().filter_map(index);
        follows.extend(followers.map(|follower| (follower, groups.len())));
        if follows.len() > known {
            groups.push(group.members.iter().filter_map(index).collect());
        }
    }
    (groups, ByNode::new(follows, indices.len()))
}

fn cuts(graph: &GraphData, uses: &[Use]) -> SecondaryMap<ResourceKey, Vec<u64>> {
    let mut cuts = SecondaryMap::<_, Vec<u64>>::new();
    for Use { slice, .. } in uses {
        let whole = graph.whole(slice.resource);
        if *slice != whole {
            let ends = cuts.entry(slice.resource).expect("a resource in use");
            ends.or_insert_with(|| vec![0, whole.end])
                .extend([slice.start, slice.end]);
        }
    }
    for ends in cuts.values_mut() {
        ends.sort_unstable();
        ends.dedup();
    }
    cuts
}

impl Program {
    pub fn new(graph: &GraphData, phase: PhaseId) -> Self {
        let count = graph.nodes.len();
        let mut entries: Vec<ProgramNode> = Vec::with_capacity(count);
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
            entries.push(ProgramNode {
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
        let (groups, groups_before) = groups(graph, &indices);
        Self {
            entries,
            indices,
            groups,
            groups_before,
            cuts: cuts(graph, &uses),
            uses,
        }
    }

    /// All the cells of a slice's resource, and those of the slice. A cell is a run of bytes that no use divides.
    #[inline]
    pub fn cells(&self, slice: Slice) -> (Range<usize>, Range<usize>) {
        let Some(cuts) = self.cuts.get(slice.resource) else {
            return (0..1, 0..1);
        };
        let cell = |byte| cuts.partition_point(|&cut| cut < byte);
        (0..cuts.len() - 1, cell(slice.start)..cell(slice.end))
    }

    /// The groups that this node explicitly follows.
    #[inline]
    pub fn groups_before(&self, index: Index) -> &[usize] {
        self.groups_before.of(index)
    }

    #[inline]
    pub fn entry(&self, index: Index) -> &ProgramNode {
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

    /// The single nodes that this one explicitly follows.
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
