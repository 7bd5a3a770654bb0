//! Adding a node: resolving its description's names and handles, all or nothing.

use std::sync::Arc;

use compact_str::CompactString;

use super::{
    Amount, Control, Extent, Graph, GraphData, KernelRef, Node, NodeDef, NodeKey, NodeKind, Op,
    Parameter, ParameterKey, PhaseId, Region, Role, Slice, Workgroups,
    op::{Description, ExtentKind, OpKind},
};
use crate::{Error, Result, ensure, error};

/// How deep blocks can nest.
pub(super) const MAX_NESTING: usize = 32;
/// The most nodes in a graph, with instances inlined.
const MAX_NODES: usize = 16_000_000;

/// Where a node is being added.
#[derive(Clone, Copy, Default)]
pub(super) struct Scope {
    pub parent: Option<NodeKey>,
    pub phase: PhaseId,
}

/// How much a graph held before a node was added.
struct Lengths {
    nodes: usize,
    kernels: usize,
    resources: usize,
    parameters: usize,
    derivations: usize,
    phases: usize,
}

/// Only this removes resources and parameters, newest first, so their slots stay in order of making.
fn truncate<K: slotmap::Key, V>(map: &mut slotmap::SlotMap<K, V>, len: usize) {
    for key in Vec::from_iter(map.keys().skip(len)).into_iter().rev() {
        map.remove(key);
    }
}

impl Graph {
    /// Adds a node after all that were added before. On an error the graph stays as it was.
    pub fn add(&mut self, op: Op) -> Result<Node> {
        let data = self.edit();
        let before = Lengths {
            nodes: data.order.len(),
            kernels: data.kernels.len(),
            resources: data.resources.len(),
            parameters: data.parameters.len(),
            derivations: data.derivations.len(),
            phases: data.phases.len(),
        };
        match data.add(op, Scope::default()) {
            Ok(key) => Ok(data.node(key)),
            Err(error) => {
                data.roll_back(before);
                Err(error)
            }
        }
    }
}

impl GraphData {
    #[cold]
    fn roll_back(&mut self, before: Lengths) {
        for key in self.order.split_off(before.nodes) {
            self.forget(key);
        }
        self.phases.truncate(before.phases);
        self.derivations.truncate(before.derivations);
        truncate(&mut self.resources, before.resources);
        truncate(&mut self.parameters, before.parameters);
        self.run_number = self
            .run_number
            .filter(|&key| self.parameters.contains_key(key));
        if self.kernels.len() > before.kernels {
            self.drop_unused_variants();
        }
    }

    pub(super) fn forget(&mut self, key: NodeKey) {
        self.instances.remove(&key);
        self.descriptions.remove(key);
        if let Some(name) = self.nodes.remove(key).and_then(|node| node.name) {
            self.node_names.remove(&name);
        }
    }

    fn add(&mut self, Op(mut op): Op, scope: Scope) -> Result<NodeKey> {
        let position = self.order.len();
        let node = self
            .resolve(&op, scope)
            .map_err(|error| self.blame(&op, position, error))?;
        if let OpKind::Instance(subgraph) = &op.kind {
            return self
                .inline(subgraph, &op, node)
                .map_err(|error| self.blame(&op, position, error));
        }
        let phase = node.phase;
        let key = self
            .insert(node)
            .map_err(|error| self.blame(&op, position, error))?;
        if let OpKind::Repeat(_, body) | OpKind::While(_, _, body) | OpKind::If(_, body) =
            &mut op.kind
        {
            for inner in body.drain(..) {
                self.add(
                    inner,
                    Scope {
                        parent: Some(key),
                        phase,
                    },
                )?;
            }
        }
        if self.needs_description(&op) {
            self.descriptions.insert(key, Arc::from(op));
        }
        Ok(key)
    }

    /// Checks a resolved node, and puts it last in program order.
    pub(super) fn insert(&mut self, mut node: NodeDef) -> Result<NodeKey> {
        self.check(&mut node.kind)?;
        self.check_indices(&node)?;
        ensure!(
            self.nodes.len() < MAX_NODES,
            Unsupported,
            "a graph can have at most {MAX_NODES} nodes"
        );
        if let Some(parent) = node.parent {
            ensure!(
                !matches!(node.kind, NodeKind::Host(_)),
                Unsupported,
                "a block runs on a device, so it cannot hold a host task"
            );
            ensure!(
                self.ancestors(parent).count() < MAX_NESTING,
                Unsupported,
                "blocks can nest at most {MAX_NESTING} deep"
            );
        }
        if let Some(name) = &node.name {
            ensure!(
                !self.node_names.contains_key(name),
                Name,
                "another node has that name"
            );
        }
        self.has_sites |= node.leaves_first_device();
        node.position = self.order.len() as u32;
        let name = node.name.clone();
        let key = self.nodes.insert(node);
        self.node_names.extend(name.map(|name| (name, key)));
        self.order.push(key);
        Ok(key)
    }

    #[cold]
    fn blame(&self, op: &Description, position: usize, error: Error) -> Error {
        let label = match &op.kind {
            OpKind::Threads(kernel, _)
            | OpKind::Workgroups(kernel, _)
            | OpKind::Indirect(kernel, _) => {
                kernel.find(self).map_or("launch", |kernel| &kernel.name)
            }
            OpKind::Host(_) => "host",
            OpKind::Clear(_) => "clear",
            OpKind::Copy(_) => "copy",
            OpKind::Swap(_) => "swap",
            OpKind::Primitive(kind) => kind.name(),
            OpKind::Repeat(..) => "repeat",
            OpKind::While(..) => "while",
            OpKind::If(..) => "if",
            OpKind::Instance(_) => "instance",
        };
        match &op.name {
            Some(name) => (error.context(format_args!("node `{name}` ({label})"))).about_node(name),
            None => error.in_node(format_args!("{label}#{position}")),
        }
    }

    fn resolve(&mut self, op: &Description, scope: Scope) -> Result<NodeDef> {
        let phase = self.phase_within(scope, op.phase.as_ref())?;
        let after = op
            .after
            .iter()
            .map(|&earlier| self.same_phase(self.node_key(earlier)?, phase));
        let after = after.collect::<Result<_>>()?;
        let kind = self.resolve_kind(op)?;
        let is_launch = matches!(kind, NodeKind::Launch(_));
        let is_primitive = matches!(kind, NodeKind::Primitive(_));
        let binds = is_launch || is_primitive || matches!(kind, NodeKind::Marker);
        ensure!(
            is_primitive || op.primitive.is_none(),
            Usage,
            "only a primitive has a count of items, or bits"
        );
        ensure!(
            binds || op.bindings.is_empty(),
            Binding,
            "only launches, primitives and instances have bindings"
        );
        ensure!(
            is_launch || op.overwrites.is_empty(),
            Binding,
            "only a launch can promise to overwrite a binding"
        );
        ensure!(
            is_launch || op.overrides.is_empty(),
            Usage,
            "only a launch has overrides"
        );
        ensure!(
            op.index.is_none() || matches!(op.kind, OpKind::Repeat(..) | OpKind::While(..)),
            Usage,
            "only a loop has an index"
        );
        ensure!(
            op.device.is_none() || !matches!(kind, NodeKind::Host(_)),
            Usage,
            "a host task cannot be pinned to a device"
        );
        let device = op.device.map(|device| {
            u8::try_from(device).map_err(|_| error!(Value, "there can be no device {device}"))
        });
        Ok(NodeDef {
            kind,
            name: op.name.clone(),
            position: 0,
            parent: scope.parent,
            phase,
            keep: op.keep,
            device: device.transpose()?,
            after,
        })
    }

    pub(super) fn resolve_kind(&mut self, op: &Description) -> Result<NodeKind> {
        let index = op.index.map(|index| self.index_key(index)).transpose()?;
        let block = |times, flag| NodeKind::Block(Control { times, flag, index });
        Ok(match op.kind {
            OpKind::Threads(kernel, grid) => {
                let kernel = self.variant(kernel, &op.overrides)?;
                let size = kernel.find(self)?.shape()?.workgroup_size;
                self.launch(kernel, self.direct(grid.0, size)?, op)?
            }
            OpKind::Workgroups(kernel, grid) => {
                let kernel = self.variant(kernel, &op.overrides)?;
                self.launch(kernel, self.direct(grid.0, [1; 3])?, op)?
            }
            OpKind::Indirect(kernel, counts) => {
                let kernel = self.variant(kernel, &op.overrides)?;
                self.launch(kernel, Workgroups::Indirect(self.words(counts, 3)?), op)?
            }
            OpKind::Host(ref draft) => NodeKind::Host(Box::new(draft.resolve(self)?)),
            OpKind::Clear(target) => NodeKind::Clear(self.slice(target)?),
            OpKind::Copy([from, to]) => NodeKind::Copy {
                from: self.slice(from)?,
                to: self.slice(to)?,
            },
            OpKind::Swap([a, b]) => NodeKind::Swap([self.slice(a)?, self.slice(b)?]),
            OpKind::Primitive(kind) => NodeKind::Primitive(Box::new(self.primitive(kind, op)?)),
            OpKind::Repeat(times, _) => block(self.amount(times, 1)?, None),
            OpKind::While(flag, most, _) => {
                block(self.amount(most, 1)?, Some(self.words(flag, 1)?))
            }
            OpKind::If(flag, _) => block(Amount::Fixed(1), Some(self.words(flag, 1)?)),
            OpKind::Instance(_) => NodeKind::Marker,
        })
    }

    fn index_key(&self, index: Parameter) -> Result<ParameterKey> {
        let def = &self.parameters[self.parameter_key(index)?];
        ensure!(
            def.role == Role::Index,
            Usage,
            "`{}` is no loop index; make one with `Graph::loop_index`",
            def.name
        );
        Ok(index.key)
    }

    /// The phase of a node that names `phase`, or none, within `scope`.
    pub(super) fn phase_within(
        &mut self,
        scope: Scope,
        phase: Option<&CompactString>,
    ) -> Result<PhaseId> {
        let Some(name) = phase else {
            return Ok(scope.phase);
        };
        let index = self
            .phases
            .iter()
            .position(|known| known == name)
            .unwrap_or_else(|| {
                self.phases.push(name.clone());
                self.phases.len() - 1
            });
        let phase = Some(
            u16::try_from(index)
                .map_err(|_| error!(Unsupported, "a graph can have at most 65536 phases"))?,
        );
        ensure!(
            scope.parent.is_none() || phase == scope.phase,
            Usage,
            "it is in phase `{name}`, and the block around it is not"
        );
        Ok(phase)
    }

    pub(super) fn same_phase(&self, earlier: NodeKey, phase: PhaseId) -> Result<NodeKey> {
        ensure!(
            self.nodes[earlier].phase == phase,
            Usage,
            "it cannot follow `{}`, which is in another phase",
            self.node_name(earlier)
        );
        Ok(earlier)
    }

    fn direct(&self, [x, y, z]: [Extent; 3], size: [u32; 3]) -> Result<Workgroups> {
        Ok(Workgroups::Direct([
            self.amount(x, size[0])?,
            self.amount(y, size[1])?,
            self.amount(z, size[2])?,
        ]))
    }

    #[inline]
    pub(super) fn amount(&self, extent: Extent, divisor: u32) -> Result<Amount> {
        let number = match extent.0 {
            ExtentKind::Fixed(number) => number,
            ExtentKind::Variable(count) => match self.fixed(count.0) {
                Some(value) => value.try_into()?,
                None => {
                    let count = self.parameter_key(count.0)?;
                    return Ok(Amount::Variable { count, divisor });
                }
            },
        };
        match u32::try_from(number) {
            Ok(number) => Ok(Amount::Fixed(number.div_ceil(divisor))),
            Err(_) => Err(error!(
                Value,
                "a count must be from 0 to {}, not {number}",
                u32::MAX
            )),
        }
    }

    /// The first `count` words of a buffer region.
    pub(super) fn words(&self, region: Region, count: u64) -> Result<Slice> {
        let slice = self.slice(region)?;
        let (def, needed) = (&self.resources[slice.resource], count * 4);
        ensure!(
            def.texture().is_none(),
            Binding,
            "`{}` is a texture, and a buffer is needed",
            def.name
        );
        ensure!(
            slice.len() >= needed,
            Binding,
            "{needed} bytes of `{}` are needed, and {} are given",
            def.name,
            slice.len()
        );
        Ok(Slice {
            end: slice.start + needed,
            ..slice
        })
    }
}
