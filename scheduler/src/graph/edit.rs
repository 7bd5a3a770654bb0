//! Changing nodes that are already in a graph.

use std::collections::BTreeSet;

use super::{
    Derivation, Graph, GraphData, Group, Lifetime, Node, NodeDef, NodeKey, NodeKind, Resource,
    ResourceDef,
};
use crate::{Result, graph::sealed::Sealed};

impl Graph {
    /// Removes a node, with a block's body or an instance's nodes. Their handles become stale, and their
    /// explicit edges go.
    pub fn remove(&mut self, node: Node) -> Result<()> {
        let key = self.data.node_key(node)?;
        let data = self.edit();
        let mut removed: BTreeSet<NodeKey> = data.with_members(key).collect();
        let is_block = |&key: &NodeKey| matches!(data.nodes[key].kind, NodeKind::Block(_));
        if removed.iter().any(is_block) {
            for (key, node) in data.program_order() {
                if node.parent.is_some_and(|block| removed.contains(&block)) {
                    removed.insert(key);
                }
            }
        }
        removed.into_iter().for_each(|key| data.forget(key));
        Ok(())
    }

    /// A new resource that holds `resource` as it was just after `node`, in the last iteration that ran.
    ///
    /// Ask for it as an output. Until then it costs nothing, like any other pruned work.
    pub fn probe<R: Probe>(&mut self, node: Node, resource: R) -> Result<R> {
        let key = self.data.node_key(node)?;
        let from = self.data.slice(resource.into().into())?;
        let (original, name) = (
            &self.data.resources[from.resource],
            self.data.node_name(key),
        );
        let name = format!("{name}:{}", original.name);
        let copy = ResourceDef {
            host_number: original.host_number,
            declared: original.declared.clone(),
            ..ResourceDef::new(&name, original.shape, Lifetime::Scratch)
        };
        let probe = self.insert_resource(copy);
        let data = self.edit();
        data.add_derivation(Derivation::Twin(probe.key, from.resource));
        let within = |other: NodeKey| {
            other == key
                || (data.nodes.contains_key(other)
                    && data.ancestors(other).any(|block| block == key))
        };
        let place = data
            .order
            .iter()
            .rposition(|&other| within(other))
            .map_or(0, |last| last + 1);
        let NodeDef { parent, phase, .. } = data.nodes[key];
        let kind = NodeKind::Copy {
            from,
            to: data.whole(probe.key),
        };
        data.insert(NodeDef {
            kind,
            name: None,
            position: 0,
            parent,
            phase,
            keep: false,
            device: None,
            after: Default::default(),
        })?;
        data.order[place..].rotate_right(1);
        Ok(R::from_probe(probe))
    }

    /// The persistent resources that the nodes of a phase write: the outputs to ask a set-up phase for.
    pub fn persistent_writes(&self, phase: &str) -> Result<Vec<Resource>> {
        self.persistent_writes_in(Some(phase))
    }

    /// The same, for a phase or for the nodes with none.
    #[doc(hidden)]
    pub fn persistent_writes_in(&self, phase: Option<&str>) -> Result<Vec<Resource>> {
        let (data, mut uses) = (self.data(), Vec::new());
        let phase = data.phase(phase)?;
        data.program_order()
            .filter(|(_, node)| node.phase == phase)
            .for_each(|(_, node)| data.append_uses(node, &mut uses));
        let written = uses
            .iter()
            .filter(|used| used.access.writes())
            .map(|used| used.slice.resource);
        let keys: BTreeSet<_> = written
            .filter(|&key| data.resources[key].lifetime.outlives_run())
            .collect();
        Ok(keys.into_iter().map(|key| data.resource(key)).collect())
    }
}

impl GraphData {
    /// Checks that all the nodes are of one phase. An instance among the followers stands for its nodes too.
    pub(crate) fn group(&self, members: &[Node], followers: &[Node]) -> Result<Group> {
        let keys = |nodes: &[Node]| {
            let keys = nodes.iter().map(|&node| self.node_key(node));
            keys.collect::<Result<Vec<_>>>()
        };
        let (members, followers) = (keys(members)?, keys(followers)?);
        let to_first = members
            .iter()
            .filter_map(|key| Some((key, followers.first()?)));
        let from_first = followers
            .iter()
            .filter_map(|key| Some((members.first()?, key)));
        for (&earlier, &later) in to_first.chain(from_first) {
            self.same_phase(earlier, self.nodes[later].phase)
                .map_err(|error| error.in_node(self.node_name(later)))?;
        }
        let followers = followers.into_iter().flat_map(|later| {
            let nodes = self.with_members(later);
            nodes.filter(move |&node| self.nodes[node].phase == self.nodes[later].phase)
        });
        Ok(Group {
            members,
            followers: followers.collect(),
        })
    }
}

/// A handle to a whole resource, which [`Graph::probe`] can give a twin of.
pub trait Probe: Into<Resource> + Sealed {
    #[doc(hidden)]
    fn from_probe(resource: Resource) -> Self;
}

impl Probe for Resource {
    fn from_probe(resource: Resource) -> Self {
        resource
    }
}

impl Probe for super::Texture {
    fn from_probe(resource: Resource) -> Self {
        Self(resource)
    }
}

impl<T> Probe for super::Buffer<T> {
    fn from_probe(resource: Resource) -> Self {
        Self::new(resource)
    }
}
