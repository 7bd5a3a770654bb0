//! Subgraphs: one graph inlined into another, with its ports bound.

use std::sync::Arc;

use compact_str::format_compact;
use slotmap::SecondaryMap;

use super::{
    Derivation, Graph, GraphData, Group, NodeDef, NodeKey, Op, ResourceDef, ResourceKey,
    add::Scope,
    op::{Description, OpKind},
    translation::Translation,
};
use crate::{Result, ensure};

impl Graph {
    /// Describes a copy of all this graph's nodes, to be added to another graph.
    ///
    /// [Bind](Op::bind) each [port](Self::port) by name. A parameter or count of this graph can be bound by
    /// name too, to a constant or to one of the other graph's. Each instance gets its own copy of every
    /// other resource. Its nodes are named `instance/node`, and the returned node stands for them all in
    /// explicit edges.
    pub fn instance(&self) -> Op {
        Op::new(OpKind::Instance(self.data.clone()))
    }
}

/// What a resize needs to inline a subgraph again, in the same places.
#[derive(Debug)]
pub(crate) struct Instance {
    inner: Arc<GraphData>,
    op: Description,
    marker: NodeKey,
    map: Translation,
}

impl Instance {
    /// Its copies of the subgraph's resources.
    pub fn own_resources(&self) -> impl Iterator<Item = ResourceKey> {
        let own = self
            .map
            .resources
            .iter()
            .filter(|it| !self.inner.resources[it.0].port);
        own.map(|it| it.1.resource)
    }
}

impl GraphData {
    /// Adds the nodes of `inner`, then `marker`, which follows them all.
    pub(super) fn inline(
        &mut self,
        inner: &Arc<GraphData>,
        op: &Description,
        mut marker: NodeDef,
    ) -> Result<NodeKey> {
        let prefix = marker
            .name
            .clone()
            .unwrap_or_else(|| format_compact!("instance#{}", self.order.len()));
        ensure!(
            !self.node_names.contains_key(&prefix),
            Name,
            "another node has that name"
        );
        let (place, mut map) = (self.derivations.len(), self.bind_ports(inner, op)?);
        self.check_ports(inner, &map)?;
        self.copy_resources(inner, &prefix, &mut map)?;
        self.copy_parameters(inner, &prefix, &mut map, None)?;
        let before = std::mem::take(&mut marker.after);
        for (key, node) in inner.program_order() {
            let name = format_compact!("{prefix}/{}", inner.node_name(key));
            let parent = node
                .parent
                .map(|parent| map.nodes[parent])
                .or(marker.parent);
            let scope = Scope {
                parent: marker.parent,
                phase: marker.phase,
            };
            let phase = self.phase_within(
                scope,
                node.phase.map(|phase| &inner.phases[usize::from(phase)]),
            );
            let phase = phase.map_err(|error| error.in_node(&name))?;
            let outermost = node.parent.is_none() && phase == marker.phase;
            let after = if outermost {
                before.clone()
            } else {
                Default::default()
            };
            let copy = self.translate(inner, &node.kind, &map).and_then(|kind| {
                self.insert(NodeDef {
                    kind,
                    name: Some(name.clone()),
                    position: 0,
                    parent,
                    phase,
                    keep: node.keep,
                    device: inner.pin_within(key, marker.device),
                    after,
                })
            });
            let copy = copy.map_err(|error| error.in_node(&name))?;
            map.nodes.insert(key, copy);
            if phase == marker.phase {
                marker.after.push(copy);
            }
        }
        for (key, node) in inner.program_order() {
            let earlier = node
                .after
                .iter()
                .filter_map(|&earlier| map.nodes.get(earlier));
            self.nodes[map.nodes[key]].after.extend(earlier.copied());
        }
        let copies = |keys: &[NodeKey]| {
            let copies = keys.iter().filter_map(|&key| map.nodes.get(key));
            copies.copied().collect()
        };
        self.groups.extend(inner.groups.iter().map(|group| Group {
            members: copies(&group.members),
            followers: copies(&group.followers),
        }));
        marker.after.extend(before);
        let marker = self.insert(marker)?;
        self.note_members(inner, marker, &map);
        let (inner, op) = (inner.clone(), op.clone());
        // Its ports' sizes must be known before it, and it rewrites the formulas that it has just added.
        self.in_formulas
            .extend(map.resources.values().map(|it| it.resource));
        map.derivations = place + 1;
        let instance = Instance {
            inner,
            op,
            marker,
            map,
        };
        self.derivations
            .insert(place, Derivation::Instance(instance.into()));
        Ok(marker)
    }

    /// Resizes the subgraph's ports to what is bound to them now, and replaces the instance's resources and nodes.
    pub(super) fn inline_again(
        &mut self,
        instance: &Instance,
        inlined: &mut SecondaryMap<NodeKey, ()>,
    ) -> Result<()> {
        if !self.nodes.contains_key(instance.marker) {
            return Ok(());
        }
        let (prefix, earlier) = (self.node_name(instance.marker), &instance.map);
        let in_instance = |error: crate::Error| error.in_node(&prefix);
        let mut map = self
            .bind_ports(&instance.inner, &instance.op)
            .map_err(in_instance)?;
        let inner = self
            .with_ports_resized(&instance.inner, &map)
            .map_err(in_instance)?;
        self.check_ports(&inner, &map).map_err(in_instance)?;
        for (key, def) in inner.resources.iter().filter(|it| !it.1.port) {
            let copy = earlier.resources[key].resource;
            let name = std::mem::take(&mut self.resources[copy].name);
            self.resources[copy] = ResourceDef {
                name,
                ..def.clone()
            };
            map.resources.insert(key, self.whole(copy));
        }
        self.copy_parameters(&inner, &prefix, &mut map, Some(earlier))
            .map_err(in_instance)?;
        for (key, &copy) in &earlier.nodes {
            if self.nodes.contains_key(copy) {
                let kind = self.translate(&inner, &inner.nodes[key].kind, &map);
                self.replace_kind(copy, kind)?;
                inlined.insert(copy, ());
            }
        }
        Ok(())
    }

    fn note_members(&mut self, inner: &GraphData, marker: NodeKey, map: &Translation) {
        for (&nested, members) in &inner.instances {
            let members = members.iter().filter_map(|&key| map.nodes.get(key));
            self.instances
                .insert(map.nodes[nested], members.copied().collect());
        }
        let outermost = inner
            .program_order()
            .filter(|(_, node)| node.parent.is_none());
        self.instances
            .insert(marker, outermost.map(|(key, _)| map.nodes[key]).collect());
    }

    /// A node and, if it stands for an instance, that instance's outermost nodes.
    pub(crate) fn with_members(&self, key: NodeKey) -> impl Iterator<Item = NodeKey> {
        let members = self.instances.get(&key).into_iter().flatten().copied();
        members
            .filter(|&member| self.nodes.contains_key(member))
            .chain([key])
    }

    /// A node's pin in an instance that is pinned to `outer`. A block's body goes where the block does.
    fn pin_within(&self, key: NodeKey, outer: Option<u8>) -> Option<u8> {
        let node = &self.nodes[key];
        node.device.or(outer.filter(|_| node.parent.is_none()))
    }
}
