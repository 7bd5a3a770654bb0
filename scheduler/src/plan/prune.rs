//! Pruning: which nodes can affect an output, in this run or a later one.
//!
//! A walk forwards records, for each read, the set of writers that it may see. A write that may be partial joins the
//! writers of its bytes, and any other replaces them. A loop's body is walked a second time, so that its reads see
//! the previous iteration, and so is the whole program for what outlives a run. Liveness then spreads backwards from
//! the outputs through those sets.

use std::collections::VecDeque;

use super::{
    byte_sets::ByteSets,
    program::{ByNode, Index, Program},
    sets::{Set, Sets},
};
use crate::graph::{Coverage, GraphData, ResourceKey, Use};

/// Why a node is live, or why it is not.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum PruneDecision {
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

impl PruneDecision {
    #[inline]
    pub fn is_live(self) -> bool {
        !matches!(
            self,
            Self::Unread | Self::Overwritten(..) | Self::FeedsPruned(..)
        )
    }
}

/// A verdict for each node of `program`.
pub(crate) fn prune(
    graph: &GraphData,
    program: &Program,
    outputs: &[ResourceKey],
) -> Vec<PruneDecision> {
    let count = program.entries.len();
    let mut flow = ReachingWrites {
        program,
        sets: Sets::default(),
        writers: ByteSets::new(program),
        reads: Vec::with_capacity(count * 2),
        excuses: Vec::with_capacity(count * 2),
    };
    flow.first_walk(None);
    let ends = outputs.iter().map(|&output| {
        let writers = flow.writers.get(graph.whole(output), &mut flow.sets);
        (writers, PruneDecision::Output(output))
    });
    let ends: Vec<_> = ends.collect();
    flow.walk_again(program.all(), |used| {
        graph.resources[used.slice.resource].lifetime.outlives_run()
    });
    let mut spread = Propagation {
        program,
        sets: &flow.sets,
        entered: vec![false; flow.sets.union_count()],
        whole: vec![false; count],
        verdicts: vec![PruneDecision::Unread; count],
        revived: VecDeque::new(),
    };
    for index in program.all().filter(|&index| program.entry(index).keep) {
        spread.revive_subtree(index, PruneDecision::Keep);
    }
    for (writers, verdict) in ends {
        spread.judge(writers, verdict);
    }
    spread.backwards(graph, &ByNode::new(flow.reads, count));
    for (writers, verdict) in flow.excuses {
        spread.judge(writers, verdict);
    }
    spread.verdicts
}

struct ReachingWrites<'a> {
    program: &'a Program,
    sets: Sets,
    /// The writers that may show in each byte, where the walk stands.
    writers: ByteSets<'a>,
    /// Each reader, with the writers that it may see in a resource.
    reads: Vec<(Index, (Set, ResourceKey))>,
    /// Writers, each with the reason to give if it turns out to be pruned. The first reason counts.
    excuses: Vec<(Set, PruneDecision)>,
}

impl ReachingWrites<'_> {
    fn first_walk(&mut self, block: Option<Index>) {
        let program = self.program;
        for index in program.children(block) {
            let (entry, uses, known) =
                (program.entry(index), program.uses(index), self.reads.len());
            self.read(index, uses.iter());
            let seen = self.reads[known..].iter().map(|read| read.1);
            self.excuses.extend(
                seen.map(|(set, resource)| (set, PruneDecision::FeedsPruned(index, resource))),
            );
            for used in uses.iter().filter(|used| used.access.writes()) {
                if self.overwrites(index, used) {
                    let hidden = self.writers.get(used.slice, &mut self.sets);
                    self.excuses.push((
                        hidden,
                        PruneDecision::Overwritten(index, used.slice.resource),
                    ));
                }
                self.write(index, used);
            }
            if entry.end > index + 1 {
                self.first_walk(Some(index));
            }
            if entry.is_loop {
                self.walk_again(program.subtree(index), |_| true);
            }
        }
    }

    /// One more turn of `nodes`. A loop among them is walked once, as its reads have seen its own writes already.
    fn walk_again(&mut self, nodes: impl Iterator<Item = Index>, matters: impl Fn(&&Use) -> bool) {
        for index in nodes {
            let uses = self.program.uses(index).iter().filter(&matters);
            self.read(index, uses.clone());
            uses.filter(|used| used.access.writes())
                .for_each(|used| self.write(index, used));
        }
    }

    #[inline]
    fn read<'u>(&mut self, index: Index, uses: impl Iterator<Item = &'u Use>) {
        for used in uses.filter(|used| used.access.reads()) {
            let writers = self.writers.get(used.slice, &mut self.sets);
            if writers != Set::Empty {
                self.reads.push((index, (writers, used.slice.resource)));
            }
        }
    }

    #[inline]
    fn write(&mut self, index: Index, used: &Use) {
        let (slice, writer) = (used.slice, Set::One(index));
        if self.overwrites(index, used) {
            self.writers.replace(slice, writer, &mut self.sets);
        } else {
            self.writers.add(slice, writer, &mut self.sets);
        }
    }

    fn overwrites(&self, index: Index, used: &Use) -> bool {
        used.coverage > Coverage::Partial && self.program.entry(index).certain
    }
}

struct Propagation<'a> {
    program: &'a Program,
    sets: &'a Sets,
    /// The unions whose members all have a verdict.
    entered: Vec<bool>,
    /// The nodes that were revived with all that is within them.
    whole: Vec<bool>,
    verdicts: Vec<PruneDecision>,
    /// The live nodes whose own needs are yet to be followed.
    revived: VecDeque<Index>,
}

impl Propagation<'_> {
    /// Breadth first, so that each reason leads to an output by a short path.
    fn backwards(&mut self, graph: &GraphData, reads: &ByNode<(Set, ResourceKey)>) {
        let program = self.program;
        let mut followed = vec![false; program.groups.len()];
        while let Some(index) = self.revived.pop_front() {
            if let Some(block) = program.entry(index).parent {
                self.judge(Set::One(block), PruneDecision::Holds(index));
            }
            let groups = program.groups_before(index).iter();
            let members = groups
                .filter(|&&group| !std::mem::replace(&mut followed[group], true))
                .flat_map(|&group| program.groups[group].iter().copied());
            for earlier in program.after(graph, index).chain(members) {
                self.revive_subtree(earlier, PruneDecision::Precedes(index));
            }
            for &(writers, resource) in reads.of(index) {
                self.judge(writers, PruneDecision::Feeds(index, resource));
            }
        }
    }

    fn revive_subtree(&mut self, index: Index, verdict: PruneDecision) {
        if !std::mem::replace(&mut self.whole[index as usize], true) {
            let nodes = self.program.subtree(index);
            nodes.for_each(|node| self.judge(Set::One(node), verdict));
        }
    }

    /// Gives `verdict` to those of `nodes` that have none yet.
    #[inline]
    fn judge(&mut self, nodes: Set, verdict: PruneDecision) {
        let enter = |union| !std::mem::replace(&mut self.entered[union as usize], true);
        self.sets.walk(nodes, enter, |node| {
            if self.verdicts[node as usize] == PruneDecision::Unread {
                self.verdicts[node as usize] = verdict;
                self.revived.extend(verdict.is_live().then_some(node));
            }
        });
    }
}
