//! Edges: what must run before what, found per byte from each node's reads and writes.

use super::{
    byte_sets::ByteSets,
    program::{ByNode, Index, Program},
    sets::{Set, Sets},
};
use crate::graph::{GraphData, ResourceKey, Use};

/// Why one node must run before another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub enum EdgeKind {
    /// The later node reads what the earlier one wrote.
    ReadAfterWrite,
    /// Both write the same bytes.
    WriteAfterWrite,
    /// The later node writes what the earlier one read.
    WriteAfterRead,
    /// The user asked for this order.
    Explicit,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Hazard {
    pub resource: Option<ResourceKey>,
    pub kind: EdgeKind,
}

const EXPLICIT: Hazard = Hazard {
    resource: None,
    kind: EdgeKind::Explicit,
};

/// The edges of a program, as the sets of nodes that each node follows. Edges join nodes of the same block only.
pub(crate) struct Dependencies {
    pub sets: Sets,
    /// No set here is empty.
    pub earlier: ByNode<(Set, Hazard)>,
}

/// The edges among the nodes that `included` picks, as if the others were not there.
pub(crate) fn infer(
    graph: &GraphData,
    program: &Program,
    included: impl Fn(Index) -> bool,
) -> Dependencies {
    let count = program.entries.len();
    let mut tracker = Tracker {
        sets: Sets::default(),
        writers: ByteSets::new(program),
        readers: ByteSets::new(program),
        edges: Vec::with_capacity(count * 2),
    };
    let mut body_uses = Vec::new();
    let blocks = program
        .all()
        .filter(|&index| program.subtree(index).len() > 1 && included(index));
    for block in [None].into_iter().chain(blocks.map(Some)) {
        for index in program.children(block).filter(|&index| included(index)) {
            if program.subtree(index).len() == 1 {
                tracker.visit(index, program.uses(index));
            } else {
                body_uses.clear();
                body_uses.extend(
                    program
                        .subtree(index)
                        .filter(|&inner| included(inner))
                        .flat_map(|inner| program.uses(inner)),
                );
                tracker.visit(index, &body_uses);
            }
        }
        tracker.writers.clear();
        tracker.readers.clear();
    }
    tracker.add_explicit(graph, program, included);
    Dependencies {
        sets: tracker.sets,
        earlier: ByNode::new(tracker.edges, count),
    }
}

/// The two nodes, or the blocks around them, that stand in one block. A node and a block around it give a loop.
fn siblings(program: &Program, a: Index, b: Index) -> (Index, Index) {
    let outwards = |from| std::iter::successors(Some(from), |&index| program.entry(index).parent);
    let same_block = |a| {
        outwards(b)
            .find(|&b| program.entry(a).parent == program.entry(b).parent)
            .map(|b| (a, b))
    };
    outwards(a)
        .find_map(same_block)
        .expect("the outermost blocks are siblings")
}

struct Tracker<'a> {
    sets: Sets,
    /// The last writer of each byte, and its readers since.
    writers: ByteSets<'a>,
    readers: ByteSets<'a>,
    edges: Vec<(Index, (Set, Hazard))>,
}

impl Tracker<'_> {
    /// All edges are found before any use is recorded, so that no node follows itself.
    fn visit(&mut self, index: Index, uses: &[Use]) {
        let (sets, node) = (&mut self.sets, Set::One(index));
        for used in uses {
            let mut follow = |earlier, kind| {
                let resource = Some(used.slice.resource);
                if earlier != Set::Empty {
                    self.edges
                        .push((index, (earlier, Hazard { resource, kind })));
                }
            };
            let writers = self.writers.get(used.slice, sets);
            if used.access.reads() {
                follow(writers, EdgeKind::ReadAfterWrite);
            } else {
                follow(writers, EdgeKind::WriteAfterWrite);
            }
            if used.access.writes() {
                follow(self.readers.get(used.slice, sets), EdgeKind::WriteAfterRead);
            }
        }
        for used in uses.iter().filter(|used| !used.access.writes()) {
            self.readers.add(used.slice, node, sets);
        }
        for used in uses.iter().filter(|used| used.access.writes()) {
            self.writers.replace(used.slice, node, sets);
            self.readers.replace(used.slice, Set::Empty, sets);
        }
    }

    fn add_explicit(
        &mut self,
        graph: &GraphData,
        program: &Program,
        included: impl Fn(Index) -> bool,
    ) {
        let groups = program.groups.iter().map(|members| {
            let members = members.iter().filter(|&&member| included(member));
            members.fold(Set::Empty, |set, &member| {
                self.sets.union(set, Set::One(member))
            })
        });
        let groups: Vec<_> = groups.collect();
        for later in program.all().filter(|&index| included(index)) {
            let nodes = program.after(graph, later).filter(|&node| included(node));
            let groups = program.groups_before(later).iter().map(|&at| groups[at]);
            for earlier in nodes.map(Set::One).chain(groups) {
                if earlier == Set::Empty {
                    continue;
                }
                // A group's members stand in one block, so any of them shows where the edge belongs.
                let member = self.sets.latest(earlier);
                let (outer, later) = siblings(program, member, later);
                let earlier = if outer == member {
                    earlier
                } else {
                    Set::One(outer)
                };
                self.edges.push((later, (earlier, EXPLICIT)));
            }
        }
    }
}
