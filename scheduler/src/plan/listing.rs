//! Writes a plan's sets out as edges between pairs of nodes.
//!
//! A node that follows a large set gets only the edges that are not known to be implied. To know that cheaply, the
//! nodes are strung into chains, in which each follows the one before. Whatever a node follows, so does the rest of
//! its chain.

use std::collections::BinaryHeap;

use foldhash::HashMap;

use super::{
    edges::{Dependencies, Hazard},
    program::{Index, Program},
    sets::Set,
};

/// Calls `visit` with the earlier node, the later node and the reason of each edge, in the order of the later nodes.
pub(super) fn list(
    program: &Program,
    dependencies: &Dependencies,
    mut visit: impl FnMut(Index, Index, Hazard),
) {
    let Dependencies { sets, earlier } = dependencies;
    let mut lister = Lister {
        dependencies,
        chains: program.all().collect(),
        ends: program.all().collect(),
        followers: vec![None; sets.union_count()],
        found: Vec::new(),
    };
    for later in program.all() {
        if earlier.of(later).iter().all(|edge| sets.is_small(edge.0)) {
            for &(set, hazard) in earlier.of(later) {
                sets.walk(set, |_| true, |node| lister.found.push((node, hazard)));
            }
        } else {
            lister.find_needed(later);
        }
        lister.extend_chain(later);
        // One edge is kept for each earlier node and resource, of the strongest kind.
        lister.found.sort_unstable();
        lister.found.dedup_by_key(|edge| (edge.0, edge.1.resource));
        for (node, hazard) in lister.found.drain(..) {
            visit(node, later, hazard);
        }
    }
}

struct Lister<'a> {
    dependencies: &'a Dependencies,
    /// The first node of each node's chain.
    chains: Vec<Index>,
    /// The last node so far of each chain, by its first.
    ends: Vec<Index>,
    /// For each union, the latest node that is known to follow all of it.
    followers: Vec<Option<Index>>,
    /// The edges into the node in hand.
    found: Vec<(Index, Hazard)>,
}

impl Lister<'_> {
    /// Takes the latest nodes first, as an edge from one of them may imply the others.
    fn find_needed(&mut self, later: Index) {
        let Dependencies { sets, earlier } = self.dependencies;
        let entry = |set, hazard| (sets.latest(set), set, std::cmp::Reverse(hazard));
        let edges = earlier.of(later).iter();
        let mut open: BinaryHeap<_> = edges.map(|&(set, hazard)| entry(set, hazard)).collect();
        // For each chain, the last of its nodes that `later` has an edge from.
        let mut reached: HashMap<Index, Index> = HashMap::default();
        while let Some((_, set, std::cmp::Reverse(hazard))) = open.pop() {
            let is_implied = |node: Index| {
                let last = reached.get(&self.chains[node as usize]);
                last.is_some_and(|&last| node <= last)
            };
            match set {
                Set::One(node) if !is_implied(node) => {
                    reached.insert(self.chains[node as usize], node);
                    self.found.push((node, hazard));
                }
                Set::Union(union) => {
                    let follower = self.followers[union as usize].replace(later);
                    if !follower.is_some_and(|node| node == later || is_implied(node)) {
                        open.extend(sets.halves(union).map(|half| entry(half, hazard)));
                    }
                }
                Set::One(_) | Set::Empty => {}
            }
        }
    }

    /// Puts `later` on the oldest chain whose end it follows, so that a side branch does not take over.
    fn extend_chain(&mut self, later: Index) {
        let open_chains = self.found.iter().filter_map(|&(node, _)| {
            let chain = self.chains[node as usize];
            (node < later && self.ends[chain as usize] == node).then_some(chain)
        });
        if let Some(chain) = open_chains.min() {
            (self.chains[later as usize], self.ends[chain as usize]) = (chain, later);
        }
    }
}
