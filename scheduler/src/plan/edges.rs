//! Edges: what must run before what, found per byte from each node's reads and writes.

use petgraph::graph::{DiGraph, NodeIndex};
use slotmap::SecondaryMap;
use smallvec::SmallVec;

use super::{
    program::{Index, Program},
    segments::Segments,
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

/// Its nodes are a program's, by index. Edges join nodes of the same block only.
pub(crate) type Dependencies = DiGraph<(), Hazard, Index>;

/// The last writer of some bytes, and their readers since.
#[derive(Clone, Default)]
struct History {
    writer: Option<Index>,
    readers: SmallVec<[Index; 4]>,
}

/// The edges among the nodes that `included` picks, as if the others were not there.
pub(crate) fn infer(
    graph: &GraphData,
    program: &Program,
    included: impl Fn(Index) -> bool,
) -> Dependencies {
    let count = program.entries.len();
    let mut edges = Dependencies::with_capacity(count, count * 2);
    program.all().for_each(|_| _ = edges.add_node(()));
    let mut tracker = Tracker {
        graph,
        histories: SecondaryMap::new(),
        touched: Vec::new(),
        found: Vec::new(),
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
            for (earlier, hazard) in tracker.found.drain(..) {
                edges.add_edge(NodeIndex::from(earlier), index.into(), hazard);
            }
        }
        tracker
            .touched
            .drain(..)
            .for_each(|resource| _ = tracker.histories.remove(resource));
    }
    for later in program.all().filter(|&index| included(index)) {
        for earlier in program.after(graph, later).filter(|&index| included(index)) {
            let (earlier, later) = siblings(program, earlier, later);
            edges.add_edge(
                earlier.into(),
                later.into(),
                Hazard {
                    resource: None,
                    kind: EdgeKind::Explicit,
                },
            );
        }
    }
    edges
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
    graph: &'a GraphData,
    histories: SecondaryMap<ResourceKey, Segments<History>>,
    touched: Vec<ResourceKey>,
    /// The edges into the node last visited.
    found: Vec<(Index, Hazard)>,
}

impl Tracker<'_> {
    fn visit(&mut self, index: Index, uses: &[Use]) {
        // Reads come first, so that a node's own writes hide nothing from them.
        for writing in [false, true] {
            for used in uses.iter().filter(|used| {
                if writing {
                    used.access.writes()
                } else {
                    used.access.reads()
                }
            }) {
                self.track(index, used, writing);
            }
        }
        if self.found.len() > 1 {
            // One edge for each earlier node and resource, of the strongest kind.
            self.found.sort_unstable();
            self.found
                .dedup_by_key(|(earlier, hazard)| (*earlier, hazard.resource));
        }
    }

    #[inline]
    fn track(&mut self, index: Index, used: &Use, writing: bool) {
        let resource = used.slice.resource;
        if !self.histories.contains_key(resource) {
            self.histories.insert(
                resource,
                Segments::new(self.graph.resources[resource].extent(), History::default()),
            );
            self.touched.push(resource);
        }
        let mut edge = |earlier: Index, kind| {
            if earlier != index {
                self.found.push((
                    earlier,
                    Hazard {
                        resource: Some(resource),
                        kind,
                    },
                ));
            }
        };
        let segments = &mut self.histories[resource];
        segments.update(used.slice.range(), |_, history| {
            if let Some(writer) = history.writer {
                edge(
                    writer,
                    if writing {
                        EdgeKind::WriteAfterWrite
                    } else {
                        EdgeKind::ReadAfterWrite
                    },
                );
            }
            if writing {
                history
                    .readers
                    .iter()
                    .for_each(|&reader| edge(reader, EdgeKind::WriteAfterRead));
                history.readers.clear();
                history.writer = Some(index);
            } else if history.readers.last() != Some(&index) {
                history.readers.push(index);
            }
        });
        if writing {
            segments.merge(used.slice.range());
        }
    }
}
