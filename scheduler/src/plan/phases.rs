//! What the phases of a graph need of one another.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use foldhash::HashSet;

use super::Plan;
use crate::error::quoted;
use crate::graph::{Coverage, Lifetime, NodeKind, ResourceKey};
use crate::{Graph, Resource, Result};

/// A phase that has not run, though it writes persistent resources that a plan reads.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct MissingPhase {
    /// The phase's name.
    pub phase: String,
    /// The resources' names.
    pub resources: Vec<String>,
}

impl Graph {
    /// Plans the nodes with no phase, and then each phase, for the `outputs` that it writes and for what the others
    /// read of it. An output that nothing writes goes to the first.
    #[doc(hidden)]
    pub fn plan_phases(&self, outputs: &[Resource]) -> Result<Vec<(Option<String>, Plan)>> {
        let (data, mut uses) = (self.data(), Vec::new());
        let names = data.phases.iter().map(|it| Some(it.as_str()));
        let names = Vec::from_iter([None].into_iter().chain(names));
        let mut written = vec![HashSet::default(); names.len()];
        for node in data.nodes.values() {
            data.append_uses(node, &mut uses);
            let writes = uses.drain(..).filter(|it| it.access.writes());
            written[node.phase.map_or(0, |it| usize::from(it) + 1)]
                .extend(writes.map(|it| it.slice.resource));
        }
        let unwritten = outputs.iter().map(|it| it.key);
        let unwritten =
            Vec::from_iter(unwritten.filter(|key| !written.iter().any(|it| it.contains(key))));
        written[0].extend(unwritten);
        let mut needed = indexmap::IndexSet::<_>::from_iter(outputs.iter().copied());
        loop {
            let plans = names.iter().zip(&written).map(|(&name, written)| {
                let own = needed
                    .iter()
                    .copied()
                    .filter(|it| written.contains(&it.key));
                Ok((
                    name.map(str::to_owned),
                    Plan::new(self, name, &Vec::from_iter(own))?,
                ))
            });
            let (plans, known) = (plans.collect::<Result<Vec<_>>>()?, needed.len());
            for (phase, (_, plan)) in plans.iter().enumerate() {
                plan.live()
                    .for_each(|node| data.append_uses(&data.nodes[node.key], &mut uses));
                let is_from_another = |key: &ResourceKey| {
                    data.resources[*key].lifetime.outlives_run()
                        && (written.iter().enumerate())
                            .any(|it| it.0 != phase && it.1.contains(key))
                };
                let reads = uses.drain(..).filter(|it| it.access.reads());
                let shared = reads.map(|it| it.slice.resource).filter(is_from_another);
                needed.extend(shared.map(|key| data.resource(key)));
            }
            if needed.len() == known {
                return Ok(plans);
            }
        }
    }
}

impl Plan {
    /// The other phases that write what a first run of this plan reads, where no phase in `done` writes it.
    pub fn missing_phases(&self, done: &[impl AsRef<str>]) -> Vec<MissingPhase> {
        let data = self.graph.data();
        let own = self.live().chain(self.pruned()).next();
        let own = own.and_then(|node| data.nodes[node.key].phase);
        let mut written = BTreeMap::<_, BTreeSet<_>>::new();
        let mut uses = Vec::new();
        for node in data.nodes.values() {
            if let Some(phase) = node.phase.filter(|_| node.phase != own) {
                data.append_uses(node, &mut uses);
                let writes = uses.drain(..).filter(|used| used.access.writes());
                let keys = writes.map(|used| used.slice.resource);
                written.entry(phase).or_default().extend(keys);
            }
        }
        let name = |phase: u16| data.phases[usize::from(phase)].as_str();
        let is_done = |phase| done.iter().any(|done| done.as_ref() == name(phase));
        let mut unset = self.read_from_before();
        for (_, keys) in written.iter().filter(|&(&phase, _)| is_done(phase)) {
            keys.iter().for_each(|key| _ = unset.remove(key));
        }
        let missing = written.into_iter().map(|(phase, keys)| {
            let needed = keys.into_iter().filter(|key| unset.contains(key));
            MissingPhase {
                phase: name(phase).to_owned(),
                resources: needed.map(|key| data.resources[key].name.clone()).collect(),
            }
        });
        missing.filter(|it| !it.resources.is_empty()).collect()
    }

    /// The persistent resources that a run, or the host after it, reads before the run has overwritten them.
    fn read_from_before(&self) -> HashSet<ResourceKey> {
        let data = self.graph.data();
        let (mut read, mut overwritten) = (HashSet::default(), HashSet::default());
        let mut uses = Vec::new();
        for node in self.live() {
            data.append_uses(&data.nodes[node.key], &mut uses);
            let reads = uses.iter().filter(|used| used.access.reads());
            let reads = reads.map(|used| used.slice.resource);
            read.extend(reads.filter(|key| !overwritten.contains(key)));
            let is_certain = data.ancestors(node.key).all(|block| {
                matches!(&data.nodes[block].kind, NodeKind::Block(control) if control.is_certain())
            });
            let covers = uses.drain(..).filter(|used| {
                is_certain
                    && used.access.writes()
                    && used.coverage > Coverage::Partial
                    && used.slice == data.whole(used.slice.resource)
            });
            overwritten.extend(covers.map(|used| used.slice.resource));
        }
        read.extend(self.outputs.iter().filter(|key| !overwritten.contains(key)));
        read.retain(|&key| data.resources[key].lifetime == Lifetime::Persistent);
        read
    }
}

impl fmt::Display for MissingPhase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "the phase `{}` did not run first, and it writes what was read: {}",
            self.phase,
            quoted(&self.resources)
        )
    }
}
