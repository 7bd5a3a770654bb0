//! Pruning: which nodes can affect an output, in this run or a later one.
//!
//! One walk forwards records, for each read, the writes that it sees. Demand then spreads backwards
//! from the outputs, byte range by byte range. A write that may be partial passes demand on to the
//! writes beneath it. Loops and later runs need no fixed point: a *join* at the start of a loop, or of
//! the run, stands for the writes at its end.

use std::ops::Range;

use rangemap::RangeSet;
use slotmap::SecondaryMap;

use super::{
    program::{Index, Program},
    segments::Segments,
};
use crate::graph::{Coverage, GraphData, ResourceKey, Slice};

/// Why a node is live, or why it is not.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Verdict {
    Output(ResourceKey),
    Feeds(Index, ResourceKey),
    Keep,
    Precedes(Index),
    Holds(Index),
    /// No node reads what it writes.
    Unread,
    /// What it writes is overwritten before anything reads it.
    Overwritten(Index, ResourceKey),
    /// The nodes that read what it writes are pruned, this one among them.
    FeedsPruned(Index, ResourceKey),
}

impl Verdict {
    #[inline]
    pub fn is_live(self) -> bool {
        !matches!(
            self,
            Self::Unread | Self::Overwritten(..) | Self::FeedsPruned(..)
        )
    }
}

type WriteId = u32;

/// Bytes that came from one write.
#[derive(Clone)]
struct Source {
    write: WriteId,
    bytes: Range<u64>,
}

struct Write {
    /// `None` for a join.
    node: Option<Index>,
    slice: Slice,
    /// The sources that may show through it.
    beneath: Range<u32>,
    demanded: Demanded,
}

/// The bytes of a write that demand has reached.
enum Demanded {
    None,
    Some(Box<RangeSet<u64>>),
    All,
}

struct Flow<'a> {
    graph: &'a GraphData,
    program: &'a Program,
    last: SecondaryMap<ResourceKey, Segments<Option<WriteId>>>,
    writes: Vec<Write>,
    sources: Vec<Source>,
    /// The sources of each node's reads.
    reads: Vec<Range<u32>>,
    /// The joins that stand for the previous run.
    run_joins: Vec<WriteId>,
    verdicts: Vec<Verdict>,
}

/// A verdict for each node of `program`.
pub(crate) fn prune(graph: &GraphData, program: &Program, outputs: &[ResourceKey]) -> Vec<Verdict> {
    let count = program.entries.len();
    let mut flow = Flow {
        graph,
        program,
        last: SecondaryMap::with_capacity(graph.resources.len()),
        writes: Vec::with_capacity(count),
        sources: Vec::with_capacity(count * 2),
        reads: Vec::with_capacity(count),
        run_joins: Vec::new(),
        verdicts: vec![Verdict::Unread; count],
    };
    flow.trace(None);
    for join in std::mem::take(&mut flow.run_joins) {
        flow.close(join);
    }
    flow.spread(outputs);
    flow.verdicts
}

impl Flow<'_> {
    fn trace(&mut self, block: Option<Index>) {
        let program = self.program;
        for index in program.children(block) {
            let entry = program.entry(index);
            // A loop looks at its flag before every iteration, so the joins come first.
            let joins = if entry.is_loop {
                self.open_loop(index)
            } else {
                Vec::new()
            };
            self.trace_node(index);
            if entry.end > index + 1 {
                self.trace(Some(index));
            }
            joins.into_iter().for_each(|join| self.close(join));
        }
    }

    fn trace_node(&mut self, index: Index) {
        let (uses, start) = (self.program.uses(index), self.sources.len() as u32);
        for used in uses.iter().filter(|used| used.access.reads()) {
            self.note_sources(used.slice, None);
        }
        self.reads.push(start..self.sources.len() as u32);
        self.blame(start, |resource| Verdict::FeedsPruned(index, resource));
        for used in uses.iter().filter(|used| used.access.writes()) {
            let start = self.sources.len() as u32;
            let id = self.write(Some(index), used.slice);
            if used.coverage > Coverage::Partial && self.program.entry(index).certain {
                self.blame(start, |resource| Verdict::Overwritten(index, resource));
                self.sources.truncate(start as usize);
                self.writes[id as usize].beneath = start..start;
            }
        }
    }

    /// Gives the writers of the newest sources a reason to show if they turn out to be pruned.
    #[inline]
    fn blame(&mut self, start: u32, verdict: impl Fn(ResourceKey) -> Verdict) {
        for source in &self.sources[start as usize..] {
            let write = &self.writes[source.write as usize];
            if let Some(node) = write.node
                && self.verdicts[node as usize] == Verdict::Unread
            {
                self.verdicts[node as usize] = verdict(write.slice.resource);
            }
        }
    }

    fn write(&mut self, node: Option<Index>, slice: Slice) -> WriteId {
        self.meet(slice.resource);
        let (id, start) = (self.writes.len() as WriteId, self.sources.len() as u32);
        self.note_sources(slice, Some(id));
        self.writes.push(Write {
            node,
            slice,
            beneath: start..self.sources.len() as u32,
            demanded: Demanded::None,
        });
        id
    }

    /// Appends the last writers of `slice` to the sources, and puts `replacement` in their place.
    #[inline]
    fn note_sources(&mut self, slice: Slice, replacement: Option<WriteId>) {
        self.meet(slice.resource);
        let segments = &mut self.last[slice.resource];
        segments.update(slice.range(), |bytes, last| {
            self.sources
                .extend(last.map(|write| Source { write, bytes }));
            *last = replacement.or(*last);
        });
        if replacement.is_some() {
            segments.merge(slice.range());
        }
    }

    /// Starts to track a resource. A persistent one starts as whatever the previous run left.
    #[inline]
    fn meet(&mut self, resource: ResourceKey) {
        if self.last.contains_key(resource) {
            return;
        }
        let slice = self.graph.whole(resource);
        let join = self.graph.resources[resource]
            .lifetime
            .outlives_run()
            .then(|| {
                self.writes.push(Write {
                    node: None,
                    slice,
                    beneath: 0..0,
                    demanded: Demanded::None,
                });
                self.writes.len() as WriteId - 1
            });
        self.run_joins.extend(join);
        self.last.insert(resource, Segments::new(slice.end, join));
    }

    fn open_loop(&mut self, block: Index) -> Vec<WriteId> {
        let uses = self
            .program
            .subtree(block)
            .flat_map(|index| self.program.uses(index));
        let mut written: Vec<_> = uses
            .filter(|used| used.access.writes())
            .map(|used| used.slice.resource)
            .collect();
        written.sort_unstable();
        written.dedup();
        written
            .into_iter()
            .map(|resource| self.write(None, self.graph.whole(resource)))
            .collect()
    }

    /// Lets a join see the writes that are last now, as well as those before it.
    fn close(&mut self, join: WriteId) {
        let (start, write) = (self.sources.len() as u32, &self.writes[join as usize]);
        self.sources
            .extend_from_within(write.beneath.start as usize..write.beneath.end as usize);
        self.note_sources(write.slice, None);
        self.writes[join as usize].beneath = start..self.sources.len() as u32;
    }

    /// Breadth first, so that each reason leads to an output by a short path.
    fn spread(&mut self, outputs: &[ResourceKey]) {
        let mut demands = Demands::default();
        for &output in outputs {
            let (start, whole) = (self.sources.len(), self.graph.whole(output));
            if !whole.is_empty() {
                self.note_sources(whole, None);
                demands.extend(
                    self.sources[start..]
                        .iter()
                        .map(|source| (source.clone(), None)),
                );
            }
        }
        let kept = self
            .program
            .all()
            .filter(|&index| self.program.entry(index).keep);
        let mut revived: Vec<_> = kept
            .flat_map(|index| self.program.subtree(index))
            .map(|index| (index, Verdict::Keep))
            .collect();
        loop {
            while let Some((index, verdict)) = revived.pop() {
                self.revive(index, verdict, &mut revived, &mut demands);
            }
            let Some((source, reader)) = demands.pop_front() else {
                return;
            };
            let write = &mut self.writes[source.write as usize];
            let resource = write.slice.resource;
            let verdict = reader.map_or(Verdict::Output(resource), |reader| {
                Verdict::Feeds(reader, resource)
            });
            revived.extend(write.node.map(|node| (node, verdict)));
            let beneath = &self.sources[write.beneath.start as usize..write.beneath.end as usize];
            write
                .demanded
                .add(source.bytes, write.slice.range(), |new| {
                    for under in beneath {
                        let bytes = new.start.max(under.bytes.start)..new.end.min(under.bytes.end);
                        if !bytes.is_empty() {
                            demands.push_back((
                                Source {
                                    write: under.write,
                                    bytes,
                                },
                                reader,
                            ));
                        }
                    }
                });
        }
    }

    fn revive(
        &mut self,
        index: Index,
        verdict: Verdict,
        revived: &mut Vec<(Index, Verdict)>,
        demands: &mut Demands,
    ) {
        if self.verdicts[index as usize].is_live() {
            return;
        }
        self.verdicts[index as usize] = verdict;
        let reads = &self.reads[index as usize];
        demands.extend(
            self.sources[reads.start as usize..reads.end as usize]
                .iter()
                .map(|source| (source.clone(), Some(index))),
        );
        revived.extend(
            self.program
                .entry(index)
                .parent
                .map(|block| (block, Verdict::Holds(index))),
        );
        for earlier in self.program.after(self.graph, index) {
            revived.extend(
                self.program
                    .subtree(earlier)
                    .map(|earlier| (earlier, Verdict::Precedes(index))),
            );
        }
    }
}

/// Bytes that are needed, and the node that needs them, or `None` for an output.
type Demands = std::collections::VecDeque<(Source, Option<Index>)>;

impl Demanded {
    /// Adds `bytes`, and calls `on_new` with each part that was not demanded before.
    #[inline]
    fn add(&mut self, bytes: Range<u64>, whole: Range<u64>, mut on_new: impl FnMut(Range<u64>)) {
        match self {
            Self::All => {}
            Self::None => {
                on_new(bytes.clone());
                *self = if bytes == whole {
                    Self::All
                } else {
                    Self::Some(Box::new([bytes].into_iter().collect()))
                };
            }
            Self::Some(set) => {
                set.gaps(&bytes).for_each(on_new);
                set.insert(bytes);
            }
        }
    }
}
