//! A capture with the look-up tables that keep each frame's cost independent of its size.

mod digest;
mod groups;
mod live;
mod timing;

use std::hash::{BuildHasher, Hash, Hasher};
use std::ops::RangeInclusive;

use foldhash::fast::FixedState;
use kernelgraph_wgpu::capture::{Capture, KernelIndex, NodeIndex, ResourceIndex};
use kernelgraph_wgpu::{Finding, Obstacle};

pub use digest::{Digest, Picture};
pub use groups::{GroupIndex, Groups};
pub use live::{LivePicture, Watched};
pub use timing::{Timed, Timing, Total, Track};

use crate::lists::Lists;
use crate::units;

/// Something that can be selected.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Item {
    Node(NodeIndex),
    Group(GroupIndex),
    Resource(ResourceIndex),
    Kernel(KernelIndex),
    /// A place in the schedule's dispatches.
    Dispatch(usize),
}

impl Item {
    pub fn noun(self) -> &'static str {
        match self {
            Self::Node(_) => "node",
            Self::Group(_) => "group",
            Self::Resource(_) => "resource",
            Self::Kernel(_) => "kernel",
            Self::Dispatch(_) => "dispatch",
        }
    }
}

pub struct Model {
    pub capture: Capture,
    pub groups: Groups,
    pub timing: Option<Timing>,
    /// One for each output of the run.
    pub digests: Vec<Digest>,
    /// The places in `capture.edges` of the edges that leave each node.
    pub outgoing: Lists,
    /// The places in `capture.edges` of the edges that reach each node.
    pub incoming: Lists,
    /// The nodes that use each resource.
    pub users: Lists,
    /// The nodes that launch each kernel.
    pub launches: Lists,
    /// How many live nodes launch each kernel.
    pub live_launches: Vec<usize>,
    /// The dispatches that run each node.
    pub dispatches: Lists,
    /// The optimiser's refusals that name each node.
    pub refusals: Lists,
    /// The refusals whose nodes did not end up in one dispatch all the same.
    pub left_apart: Vec<usize>,
    /// The findings of a check that name each node.
    findings: Lists,
    /// The waves from each resource's first use by a live node to its last.
    pub lifetimes: Vec<Option<RangeInclusive<u32>>>,
    /// The resources that a node writes: those asked for or never read again, then the rest.
    pub results: Vec<ResourceIndex>,
    /// Whether each resource's last use is a write.
    pub is_final: Vec<bool>,
    pub outputs: Vec<ResourceIndex>,
    pub phases: Vec<String>,
    pub live: usize,
    pub live_kernels: usize,
    pub waves: u32,
    /// The size of the resources that live nodes use.
    pub live_bytes: u64,
    /// Equal for two captures that draw alike while pruned nodes are shown.
    pub structure: u64,
}

impl Model {
    pub fn new(capture: Capture) -> Self {
        let count = capture.nodes.len();
        let nodes = capture.nodes.iter().enumerate();
        let edges = capture.edges.iter().enumerate();
        let mut uses: Vec<(usize, usize)> = nodes
            .clone()
            .flat_map(|(at, node)| node.uses.iter().map(move |used| (used.resource.0, at)))
            .collect();
        uses.dedup();
        let launches = nodes.filter_map(|(at, node)| Some((node.kernel?.0, at)));
        let launches = Lists::new(capture.kernels.len(), launches);
        let live_launches = |kernel| {
            launches[kernel]
                .iter()
                .filter(|&&at| capture.nodes[at].is_live())
                .count()
        };
        let live_launches: Vec<usize> = (0..capture.kernels.len()).map(live_launches).collect();
        let (is_written, is_final) = writes(&capture);
        let resources = (0..capture.resources.len()).map(ResourceIndex);
        let mut results: Vec<_> = resources
            .clone()
            .filter(|&r| is_written[r.0] || capture[r].output)
            .collect();
        results.sort_by_key(|resource| !is_final[resource.0]);
        let mut phases: Vec<&String> = capture
            .nodes
            .iter()
            .filter_map(|node| node.phase.as_ref())
            .collect();
        phases.sort_unstable();
        phases.dedup();
        let lifetimes = lifetimes(&capture);
        let used = capture
            .resources
            .iter()
            .zip(&lifetimes)
            .filter(|(_, waves)| waves.is_some());
        let (timing, findings) = (Timing::new(&capture), findings(&capture));
        let mut digests: Vec<_> = capture
            .run
            .iter()
            .flat_map(|run| &run.outputs)
            .map(Digest::new)
            .collect();
        digests.sort_by_key(|digest| digest.resource);
        let dispatches = by_node(
            count,
            capture.dispatches.iter().map(|dispatch| &dispatch.nodes),
        );
        let is_apart = |&at: &usize| match capture.refusals[at].nodes[..] {
            [a, b] => !dispatches[a.0]
                .iter()
                .any(|it| dispatches[b.0].contains(it)),
            _ => true,
        };
        Self {
            groups: Groups::new(&capture, timing.as_ref(), &findings),
            timing,
            digests,
            outgoing: Lists::new(count, edges.clone().map(|(at, edge)| (edge.from.0, at))),
            incoming: Lists::new(count, edges.map(|(at, edge)| (edge.to.0, at))),
            users: Lists::new(capture.resources.len(), uses.iter().copied()),
            live_kernels: live_launches.iter().filter(|&&count| count > 0).count(),
            live_launches,
            launches,
            left_apart: (0..capture.refusals.len()).filter(is_apart).collect(),
            dispatches,
            refusals: by_node(count, capture.refusals.iter().map(|refusal| &refusal.nodes)),
            findings,
            live_bytes: used.fold(0, |sum, (resource, _)| sum.saturating_add(resource.bytes)),
            lifetimes,
            results,
            is_final,
            outputs: resources
                .filter(|&resource| capture[resource].output)
                .collect(),
            phases: phases.into_iter().cloned().collect(),
            live: capture.nodes.iter().filter(|node| node.is_live()).count(),
            waves: capture
                .nodes
                .iter()
                .filter_map(|node| node.wave)
                .max()
                .map_or(0, |last| last.saturating_add(1)),
            structure: structure(&capture),
            capture,
        }
    }

    pub fn name(&self, item: Item) -> &str {
        match item {
            Item::Node(node) => &self.capture[node].name,
            Item::Group(group) => &self.groups[group].path,
            Item::Resource(resource) => &self.capture[resource].name,
            Item::Kernel(kernel) => &self.capture[kernel].name,
            Item::Dispatch(at) => &self.capture.dispatches[at].label,
        }
    }

    /// Everything that a search can find.
    pub fn items(&self) -> impl Iterator<Item = Item> {
        let nodes = (0..self.capture.nodes.len()).map(|at| Item::Node(NodeIndex(at)));
        let groups = (0..self.groups.list.len()).map(|at| Item::Group(GroupIndex(at)));
        let resources =
            (0..self.capture.resources.len()).map(|at| Item::Resource(ResourceIndex(at)));
        let kernels = (0..self.capture.kernels.len()).map(|at| Item::Kernel(KernelIndex(at)));
        nodes.chain(groups).chain(resources).chain(kernels)
    }

    /// The item here with the kind and name that one has in an earlier model.
    pub fn counterpart(&self, earlier: &Self, item: Item) -> Option<Item> {
        let dispatches = (0..self.capture.dispatches.len()).map(Item::Dispatch);
        let same_kind =
            |other: &Item| std::mem::discriminant(other) == std::mem::discriminant(&item);
        self.items()
            .chain(dispatches)
            .filter(same_kind)
            .find(|&other| self.name(other) == earlier.name(item))
    }

    pub fn digest(&self, resource: ResourceIndex) -> Option<&Digest> {
        Some(
            &self.digests[self
                .digests
                .binary_search_by_key(&resource, |digest| digest.resource)
                .ok()?],
        )
    }

    pub fn findings_of(&self, node: NodeIndex) -> impl Iterator<Item = &Finding> {
        let all = self
            .capture
            .check
            .as_ref()
            .map_or(&[][..], |it| &it.findings);
        self.findings[node.0].iter().map(|&at| &all[at])
    }

    /// The time that a node took, with any that ran in one dispatch with it.
    pub fn timed(&self, node: NodeIndex) -> Option<&Timed> {
        let timing = self.timing.as_ref()?;
        Some(&timing.timed[timing.of_node[node.0]?])
    }

    /// The one node, or else the dispatch that runs them all.
    pub fn item_of(&self, nodes: &[NodeIndex]) -> Option<Item> {
        let first = *nodes.first()?;
        let mut dispatches = self.dispatches[first.0].iter().filter(|_| nodes.len() > 1);
        let dispatch = dispatches.find(|&&at| self.capture.dispatches[at].nodes == nodes);
        Some(dispatch.map_or(Item::Node(first), |&at| Item::Dispatch(at)))
    }

    /// Why a node's kernel does not run on the chosen device.
    pub fn obstacles(&self, node: NodeIndex) -> &[Obstacle] {
        let both = self.capture[node].kernel.zip(self.capture.devices.first());
        both.map_or(&[], |(kernel, device)| &device.kernels[kernel.0].obstacles)
    }

    /// What a node does, and for a loop what each turn hands to the next.
    pub fn summary(&self, node: NodeIndex) -> String {
        let node = &self.capture[node];
        match &node.carried[..] {
            [] => node.summary.clone(),
            [only] => format!("{} · carries {}", node.summary, self.capture[*only].name),
            [first, rest @ ..] => format!(
                "{} · carries {} +{}",
                node.summary,
                self.capture[*first].name,
                rest.len()
            ),
        }
    }

    /// The dispatches of a run, in words. Each counts for every turn of the loops around it.
    pub fn dispatch_count(&self) -> String {
        let all = &self.capture.dispatches;
        let count = all
            .iter()
            .fold(0, |sum: u64, it| sum.saturating_add(it.times.unwrap_or(1)));
        let bound = if all.iter().any(|it| it.may_stop) {
            "at most "
        } else {
            ""
        };
        format!("{bound}{}", units::count(count))
    }
}

fn by_node<'a>(count: usize, lists: impl Iterator<Item = &'a Vec<NodeIndex>> + Clone) -> Lists {
    Lists::new(
        count,
        lists
            .enumerate()
            .flat_map(|(at, nodes)| nodes.iter().map(move |node| (node.0, at))),
    )
}

fn findings(capture: &Capture) -> Lists {
    let mut by_name = foldhash::HashMap::<&str, Vec<usize>>::default();
    for (at, finding) in capture.check.iter().flat_map(|it| &it.findings).enumerate() {
        for node in finding.other_nodes.iter().chain([&finding.occasion.node]) {
            by_name.entry(node).or_default().push(at);
        }
    }
    let pairs = capture.nodes.iter().enumerate().flat_map(|(node, def)| {
        let own = by_name.get(def.name.as_str()).into_iter().flatten();
        own.map(move |&at| (node, at))
    });
    Lists::new(capture.nodes.len(), pairs)
}

/// For each resource, whether any node writes it, and whether the last to use it does.
fn writes(capture: &Capture) -> (Vec<bool>, Vec<bool>) {
    let mut ever = vec![false; capture.resources.len()];
    let mut last = ever.clone();
    for used in capture.nodes.iter().flat_map(|node| &node.uses) {
        ever[used.resource.0] |= used.access.writes();
        last[used.resource.0] = used.access.writes();
    }
    (ever, last)
}

fn lifetimes(capture: &Capture) -> Vec<Option<RangeInclusive<u32>>> {
    let mut lifetimes: Vec<Option<RangeInclusive<u32>>> = vec![None; capture.resources.len()];
    for node in &capture.nodes {
        let Some(wave) = node.wave else { continue };
        for used in &node.uses {
            let waves = lifetimes[used.resource.0].get_or_insert(wave..=wave);
            *waves = wave.min(*waves.start())..=wave.max(*waves.end());
        }
    }
    lifetimes
}

fn structure(capture: &Capture) -> u64 {
    let mut hasher = FixedState::default().build_hasher();
    for node in &capture.nodes {
        (
            &node.name,
            &node.summary,
            node.kernel,
            node.block,
            &node.uses,
            &node.phase,
        )
            .hash(&mut hasher);
    }
    for resource in &capture.resources {
        (&resource.name, resource.lifetime).hash(&mut hasher);
    }
    capture.edges.hash(&mut hasher);
    hasher.finish()
}
