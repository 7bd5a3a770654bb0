//! Coalescing: a copy's source and target become one resource, and the copy goes.
//!
//! This is a register allocator's rule. Two resources interfere if a node writes one while the other is
//! live, unless that node copies the other. If they do not, one memory can hold whichever is live.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};
use petgraph::unionfind::UnionFind;

use super::{
    Plan,
    liveness::{Liveness, liveness},
    program::Index,
};
use crate::graph::{Lifetime, NodeKey, NodeKind, ResourceKey};

/// What coalescing did to a plan.
#[derive(Clone, Debug, Default)]
pub struct Renaming {
    /// The copies that are gone.
    pub copies: Vec<NodeKey>,
    /// Each resource that is gone, with the one that stands for it.
    pub resources: HashMap<ResourceKey, ResourceKey>,
}

/// Resources that have become one.
struct Class {
    /// The member that gets the memory.
    keeper: ResourceKey,
    /// Whether the keeper is seen from outside the run.
    visible: bool,
    /// The lifetime of the members whose contents at the start of a run matter.
    start: Option<Lifetime>,
    live: rangemap::RangeSet<Index>,
    writes: BTreeSet<Index>,
    /// The nodes that use a member, but for `copies`.
    users: BTreeSet<Index>,
    /// The candidates that read or write a member, each with the resource at its other end.
    copies: Vec<(Index, usize)>,
}

impl Class {
    fn weight(&self) -> usize {
        self.users.len() + self.copies.len() + self.live.len()
    }

    /// Whether `other` can live in this class's memory from the start of a run to its end.
    fn can_keep(&self, other: &Self, lifetime: Lifetime) -> bool {
        !other.visible && other.start.is_none_or(|start| start == lifetime)
    }

    /// `between` are the copies between the two. This takes time in proportion to `small` alone.
    fn interferes(&self, small: &Self, between: &HashSet<Index>) -> bool {
        let changes = |write: &&Index| !between.contains(write);
        // WebGPU forbids most ways for one command to use a resource twice.
        small.users.iter().any(|user| self.users.contains(user))
            || (small.writes.iter().filter(changes)).any(|write| self.live.contains(write))
            || (small.live.iter())
                .any(|live| self.writes.range(live.clone()).any(|at| changes(&at)))
    }

    fn absorb(&mut self, small: Self, between: &HashSet<Index>) {
        self.start = self.start.or(small.start);
        self.visible |= small.visible;
        self.live.extend(small.live);
        self.users.extend(small.users);
        self.writes.extend(small.writes);
        between.iter().for_each(|copy| _ = self.writes.remove(copy));
        let others = small.copies.into_iter();
        self.copies
            .extend(others.filter(|copy| !between.contains(&copy.0)));
    }
}

type Members = indexmap::IndexSet<ResourceKey, foldhash::fast::RandomState>;

impl Plan {
    /// This plan with copies renamed away, if any can be.
    #[tracing::instrument(level = "debug", skip_all)]
    pub(crate) fn coalesce(&self, exported: &[ResourceKey]) -> Option<(Self, Renaming)> {
        let renaming = self.find_renaming(exported)?;
        let gone: HashSet<_> = renaming.copies.iter().copied().collect();
        let nodes = self.live().map(|node| node.key);
        let graph = self.graph.data().renamed(
            nodes.filter(|key| !gone.contains(key)).collect(),
            &renaming.resources,
        );
        // One memory orders nodes that were independent, which an explicit edge may contradict.
        let plan = Self::new(&graph, None, &Vec::from_iter(self.outputs())).ok()?;
        Some((plan, renaming))
    }

    fn find_renaming(&self, exported: &[ResourceKey]) -> Option<Renaming> {
        let (graph, mut members) = (self.graph.data(), Members::default());
        let candidates = self.candidates(&mut members);
        if candidates.is_empty() {
            return None;
        }
        let mut classes = self.classes(&members, &candidates, exported);
        let (mut sets, mut refused) = (UnionFind::new(members.len()), HashSet::default());
        let mut copies = Vec::new();
        for &(_, ends) in &candidates {
            let mut roots = ends.map(|end| sets.find_mut(end));
            roots.sort_by_key(|root| (classes[root].weight(), *root));
            let [small, large] = roots.map(|root| &classes[&root]);
            if roots[0] == roots[1] || !refused.insert(roots) {
                continue;
            }
            let keeper = [(large, small), (small, large)]
                .into_iter()
                .find(|(a, b)| a.can_keep(b, graph.resources[a.keeper].lifetime));
            let Some(keeper) = keeper.map(|(class, _)| class.keeper) else {
                continue;
            };
            let between = (small.copies.iter())
                .filter(|copy| sets.find_mut(copy.1) == roots[1])
                .map(|copy| copy.0)
                .collect();
            if large.interferes(small, &between) {
                continue;
            }
            let [small, mut large] = roots.map(|root| classes.remove(&root).expect("a root"));
            large.absorb(small, &between);
            sets.union(roots[0], roots[1]);
            classes.insert(sets.find_mut(roots[0]), Class { keeper, ..large });
            copies.extend(between);
        }
        copies.sort_unstable();
        let keepers = (0..).map(|member| classes[&sets.find_mut(member)].keeper);
        let resources = members.into_iter().zip(keepers);
        (!copies.is_empty()).then(|| Renaming {
            copies: copies.iter().map(|&copy| self.node(copy).key).collect(),
            resources: resources.filter(|(key, keeper)| key != keeper).collect(),
        })
    }

    /// The copies of one whole resource to another like it, each with its source and target among `members`.
    fn candidates(&self, members: &mut Members) -> Vec<(Index, [usize; 2])> {
        let (graph, program) = (self.graph.data(), &self.program);
        let live = || program.all().filter(|&index| self.is_live_at(index));
        let mut followed: HashSet<_> = live().flat_map(|at| program.after(graph, at)).collect();
        followed.extend(program.groups.iter().flatten());
        let candidate = |index| {
            let &NodeKind::Copy { from, to } = self.kind(index) else {
                return None;
            };
            let whole = [from, to].iter().all(|&side| {
                // The host's own object need not allow what launches do with the other.
                side == graph.whole(side.resource)
                    && graph.resources[side.resource].lifetime != Lifetime::Imported
            });
            let [source, target] = [from, to].map(|side| graph.resources[side.resource].texture());
            let follows =
                program.entry(index).has_after || !program.groups_before(index).is_empty();
            let ordered = follows || followed.contains(&index);
            (whole && source == target && !to.is_empty() && !ordered).then(|| {
                (
                    index,
                    [from, to].map(|side| members.insert_full(side.resource).0),
                )
            })
        };
        live().filter_map(candidate).collect()
    }

    /// A class for each member, by its index.
    fn classes(
        &self,
        members: &Members,
        candidates: &[(Index, [usize; 2])],
        exported: &[ResourceKey],
    ) -> HashMap<usize, Class> {
        let lifetime = |key| self.graph.data().resources[key].lifetime;
        let outputs: HashSet<_> = self.outputs.iter().chain(exported).copied().collect();
        let visible = |key| outputs.contains(&key) || lifetime(key).outlives_run();
        let mut lives = liveness(self, members.iter().map(|&key| (key, visible(key))));
        let class = |&key| {
            let Liveness { after, on_entry } = lives.remove(&key).unwrap_or_default();
            let defined = lifetime(key) != Lifetime::Uninitialized;
            Class {
                keeper: key,
                visible: visible(key),
                start: (on_entry && defined).then(|| lifetime(key)),
                live: after,
                writes: BTreeSet::new(),
                users: BTreeSet::new(),
                copies: Vec::new(),
            }
        };
        let mut classes: Vec<_> = members.iter().map(class).collect();
        for index in self.program.all().filter(|&index| self.is_live_at(index)) {
            for used in self.program.uses(index) {
                if let Some(member) = members.get_index_of(&used.slice.resource) {
                    let class = &mut classes[member];
                    class.users.insert(index);
                    class.writes.extend(used.access.writes().then_some(index));
                }
            }
        }
        for &(index, [from, to]) in candidates {
            for (member, other) in [(from, to), (to, from)] {
                classes[member].users.remove(&index);
                classes[member].copies.push((index, other));
            }
        }
        classes.into_iter().enumerate().collect()
    }
}
