//! The tree of groups: the folders in nodes' names, and the blocks of loops and conditions.

use std::ops::Index;

use foldhash::HashMap;
use kernelgraph_wgpu::capture::{Capture, NodeIndex};

use super::Timing;
use crate::lists::Lists;

/// A name with more folders than this keeps the rest in its last part.
const DEEPEST: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct GroupIndex(pub usize);

pub struct Group {
    pub path: String,
    pub parent: Option<GroupIndex>,
    pub depth: usize,
    /// The loop or condition whose block this is.
    pub block: Option<NodeIndex>,
    pub first: NodeIndex,
    pub nodes: usize,
    pub live: usize,
    /// None unless its nodes were timed, and apart from all others.
    pub seconds: Option<f64>,
    pub critical: bool,
    /// How many findings of a check its nodes have.
    pub findings: usize,
}

impl Group {
    pub fn label(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }
}

#[derive(Default)]
pub struct Groups {
    /// A parent comes before its children.
    pub list: Vec<Group>,
    /// The innermost group of each node.
    pub of_node: Vec<Option<GroupIndex>>,
    /// Each group followed by those inside it.
    pub outline: Vec<GroupIndex>,
}

type Known<'a> = HashMap<(Option<GroupIndex>, &'a str), GroupIndex>;

impl Groups {
    pub fn new(capture: &Capture, timing: Option<&Timing>, findings: &Lists) -> Self {
        let mut groups = Self::default();
        let mut known = Known::default();
        for at in 0..capture.nodes.len() {
            let group = groups.place(capture, NodeIndex(at), &mut known);
            groups.of_node.push(group);
            let Some(group) = group.map(|group| &mut groups.list[group.0]) else {
                continue;
            };
            group.nodes += 1;
            group.live += usize::from(capture.nodes[at].is_live());
            group.findings += findings[at].len();
            group.critical |= timing.is_some_and(|timing| timing.is_critical[at]);
        }
        for at in (0..groups.list.len()).rev() {
            let Group {
                parent,
                nodes,
                live,
                critical,
                findings,
                ..
            } = groups.list[at];
            let Some(parent) = parent.map(|parent| &mut groups.list[parent.0]) else {
                continue;
            };
            parent.nodes += nodes;
            parent.live += live;
            parent.critical |= critical;
            parent.findings += findings;
        }
        timing
            .into_iter()
            .for_each(|timing| groups.add_times(timing));
        let mut outline: Vec<_> = (0..groups.list.len()).map(GroupIndex).collect();
        outline.sort_by_cached_key(|&group| {
            let mut path: Vec<usize> = groups.ancestors(Some(group)).map(|group| group.0).collect();
            path.reverse();
            path
        });
        Self { outline, ..groups }
    }

    fn add_times(&mut self, timing: &Timing) {
        let (mut members, mut shared) = (HashMap::<GroupIndex, usize>::default(), Vec::new());
        for timed in &timing.timed {
            for group in timed
                .nodes
                .iter()
                .flat_map(|node| self.ancestors(self.of_node[node.0]))
            {
                *members.entry(group).or_default() += 1;
            }
            for (group, count) in std::mem::take(&mut members) {
                *self.list[group.0].seconds.get_or_insert(0.0) += timed.total.seconds;
                shared.extend((count < timed.nodes.len()).then_some(group));
            }
        }
        shared
            .iter()
            .for_each(|group| self.list[group.0].seconds = None);
    }

    /// Finds or makes a node's innermost group. A block's node is in the block's own group.
    fn place<'a>(
        &mut self,
        capture: &'a Capture,
        index: NodeIndex,
        known: &mut Known<'a>,
    ) -> Option<GroupIndex> {
        let node = &capture[index];
        let mut group = node.block.and_then(|block| self.of_node[block.0]);
        let mut parts = node
            .name
            .splitn(DEEPEST, '/')
            .filter(|part| !part.is_empty())
            .peekable();
        // The folders that a node shares with its block are already in the block's path.
        for shared in node
            .block
            .iter()
            .flat_map(|&block| capture[block].name.split('/'))
        {
            parts.next_if_eq(&shared);
        }
        while let Some(part) = parts.next() {
            let depth = group.map_or(0, |parent| self[parent].depth + 1);
            let is_last = parts.peek().is_none();
            if depth == DEEPEST || (is_last && !node.is_block) {
                break;
            }
            let found = *known.entry((group, part)).or_insert_with(|| {
                let path = group.map_or_else(
                    || part.to_owned(),
                    |parent| format!("{}/{part}", self[parent].path),
                );
                self.list.push(Group {
                    path,
                    parent: group,
                    depth,
                    block: None,
                    first: index,
                    nodes: 0,
                    live: 0,
                    seconds: None,
                    critical: false,
                    findings: 0,
                });
                GroupIndex(self.list.len() - 1)
            });
            if is_last {
                self.list[found.0].block = Some(index);
            }
            group = Some(found);
        }
        group
    }

    /// A group and those around it, from the inside out.
    pub fn ancestors(&self, group: Option<GroupIndex>) -> impl Iterator<Item = GroupIndex> {
        std::iter::successors(group, |&group| self[group].parent)
    }

    pub fn contains(&self, group: GroupIndex, node: usize) -> bool {
        self.ancestors(self.of_node[node])
            .any(|other| other == group)
    }
}

impl Index<GroupIndex> for Groups {
    type Output = Group;

    fn index(&self, group: GroupIndex) -> &Group {
        &self.list[group.0]
    }
}
