//! Subgraphs: one graph inlined into another, with its ports bound.

use std::sync::Arc;

use compact_str::{CompactString, format_compact};
use slotmap::SecondaryMap;

use super::{
    Amount, Argument, Graph, GraphData, Group, LaidOut, NodeDef, NodeKey, NodeKind, Op,
    ParameterDef, ParameterKey, ResourceDef, ResourceKey, Slice, Value, Workgroups,
    add::Scope,
    op::{BindingSource, Description, OpKind},
};
use crate::{Result, ensure, error, error::unknown_name, graph::HostValue};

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

/// What a subgraph's parameter becomes in an instance.
enum ParameterBinding {
    Constant(Value),
    Outer(ParameterKey),
}

/// Translates a subgraph's keys into those of the graph around it.
#[derive(Default)]
struct Translation {
    resources: SecondaryMap<ResourceKey, Slice>,
    parameters: SecondaryMap<ParameterKey, ParameterBinding>,
    nodes: SecondaryMap<NodeKey, NodeKey>,
}

impl GraphData {
    /// Adds the nodes of `inner`, then `marker`, which follows them all.
    pub(super) fn inline(
        &mut self,
        inner: &GraphData,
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
        let mut map = self.bind_ports(inner, op)?;
        self.copy_the_rest(inner, &prefix, &mut map)?;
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
            let phase = phase.map_err(|error| error.context(format_args!("node `{name}`")))?;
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
            let copy = copy.map_err(|error| error.context(format_args!("node `{name}`")))?;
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
        Ok(marker)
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

    fn bind_ports(&self, inner: &GraphData, op: &Description) -> Result<Translation> {
        let mut map = Translation::default();
        let ports = || inner.resources.iter().filter(|(_, resource)| resource.port);
        let mut names = foldhash::HashSet::default();
        if let Some((_, port)) = ports().find(|(_, port)| !names.insert(&port.name)) {
            return Err(error!(
                Name,
                "its graph has two ports called `{}`", port.name
            ));
        }
        for (name, source) in &op.bindings {
            let port = ports().find(|(_, port)| port.name == *name);
            let parameter = inner
                .parameters
                .iter()
                .find(|(_, parameter)| parameter.name == *name);
            let in_port = |error: crate::Error| error.context(format_args!("port `{name}`"));
            let twice = match (&source.0, port, parameter) {
                (BindingSource::Region(region), Some((key, port)), _) => {
                    let slice = self
                        .slice(*region)
                        .and_then(|slice| self.fit_port(port, slice))
                        .map_err(in_port)?;
                    map.resources.insert(key, slice).is_some()
                }
                (BindingSource::Value(value), _, Some((key, parameter))) => map
                    .parameters
                    .insert(key, self.setting(parameter, value).map_err(in_port)?)
                    .is_some(),
                (_, Some(_), _) => return Err(error!(Binding, "port `{name}` needs a resource")),
                (_, _, Some(_)) => return Err(error!(Binding, "parameter `{name}` needs a value")),
                (_, None, None) => {
                    let parameters = inner
                        .parameters
                        .values()
                        .map(|parameter| parameter.name.as_str());
                    return Err(unknown_name(
                        "port",
                        name,
                        ports()
                            .map(|(_, port)| port.name.as_str())
                            .chain(parameters),
                    ));
                }
            };
            ensure!(!twice, Binding, "`{name}` is bound twice");
        }
        Ok(map)
    }

    fn fit_port(&self, port: &ResourceDef, slice: Slice) -> Result<Slice> {
        let given = &self.resources[slice.resource];
        let name = &given.name;
        let levels = given.texture().map(|shape| {
            let mut levels = shape.mips(slice.len() as u32);
            levels.size = shape.mip_size(slice.start as u32);
            levels
        });
        ensure!(
            levels.as_ref() == port.texture(),
            Binding,
            "it is a {:?}, and `{name}` is a {:?}",
            port.shape,
            given.shape
        );
        ensure!(
            slice.len() == port.extent(),
            Binding,
            "it has {} bytes, and `{name}` gives {}",
            port.extent(),
            slice.len()
        );
        Ok(slice)
    }

    fn setting(&self, parameter: &ParameterDef, value: &Value) -> Result<ParameterBinding> {
        let Value::Parameter(outer) = value else {
            return parameter
                .check(value)
                .map(|()| ParameterBinding::Constant(value.clone()));
        };
        let outer = self.parameter_key(*outer)?;
        if let Some(max) = parameter.max {
            let fits = self.parameters[outer].max.is_some_and(|outer| outer <= max);
            ensure!(
                fits,
                Value,
                "it needs a count whose maximum is at most {max}"
            );
        }
        Ok(ParameterBinding::Outer(outer))
    }

    /// Gives the instance its own copy of each resource that is no port. Unbound parameters become constants.
    fn copy_the_rest(
        &mut self,
        inner: &GraphData,
        prefix: &CompactString,
        map: &mut Translation,
    ) -> Result<()> {
        for (key, resource) in &inner.resources {
            if !map.resources.contains_key(key) {
                ensure!(
                    !resource.port,
                    Binding,
                    "nothing is bound to port `{}`",
                    resource.name
                );
                let copy = self.resources.insert(ResourceDef {
                    name: format!("{prefix}/{}", resource.name),
                    ..resource.clone()
                });
                map.resources.insert(key, self.whole(copy));
            }
        }
        for (key, parameter) in &inner.parameters {
            if !map.parameters.contains_key(key) {
                map.parameters
                    .insert(key, ParameterBinding::Constant(parameter.initial.clone()));
            }
        }
        Ok(())
    }

    fn translate(
        &mut self,
        inner: &GraphData,
        kind: &NodeKind,
        map: &Translation,
    ) -> Result<NodeKind> {
        let mut kind = kind.clone();
        kind.each_slice(|slice| map.slice(slice));
        match &mut kind {
            NodeKind::Launch(launch) => {
                launch.kernel = self.insert_kernel(&inner.kernels[launch.kernel]);
                if let Workgroups::Direct(axes) = &mut launch.workgroups {
                    axes.iter_mut().for_each(|axis| map.amount(axis));
                }
                for argument in &mut launch.arguments {
                    if let Argument::Value(value) = argument
                        && !value.patches.is_empty()
                    {
                        map.value(self, Arc::make_mut(value))?;
                    }
                }
            }
            NodeKind::Host(task) => {
                let values = task.values.iter_mut();
                values.for_each(|value| map.host_value(value));
            }
            NodeKind::Block(control) => map.amount(&mut control.times),
            NodeKind::Clear(_) | NodeKind::Copy { .. } | NodeKind::Marker => {}
        }
        Ok(kind)
    }
}

impl Translation {
    fn slice(&self, slice: &mut Slice) {
        let outer = self.resources[slice.resource];
        *slice = Slice {
            resource: outer.resource,
            start: outer.start + slice.start,
            end: outer.start + slice.end,
        };
    }

    fn host_value(&self, value: &mut HostValue) {
        if let HostValue::Parameter(inner) = *value {
            *value = match &self.parameters[inner] {
                ParameterBinding::Outer(outer) => HostValue::Parameter(*outer),
                ParameterBinding::Constant(constant) => HostValue::Constant(constant.clone()),
            };
        }
    }

    fn amount(&self, amount: &mut Amount) {
        if let Amount::Variable { count, divisor } = *amount {
            *amount = match &self.parameters[count] {
                ParameterBinding::Outer(count) => Amount::Variable {
                    count: *count,
                    divisor,
                },
                ParameterBinding::Constant(value) => {
                    Amount::Fixed(amount.resolve(|_| value.as_count().unwrap_or(0)))
                }
            };
        }
    }

    fn value(&self, outer: &GraphData, value: &mut LaidOut) -> Result<()> {
        for mut patch in std::mem::take(&mut value.patches) {
            let bytes = &mut value.bytes[patch.offset..];
            match &self.parameters[patch.parameter] {
                ParameterBinding::Constant(constant) => patch.write(constant, bytes)?,
                ParameterBinding::Outer(parameter) => {
                    patch.parameter = *parameter;
                    patch.write(&outer.parameters[*parameter].initial, bytes)?;
                    value.patches.push(patch);
                }
            }
        }
        Ok(())
    }
}
