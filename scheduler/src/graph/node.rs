//! Nodes, as the graph holds them: checked, with every name resolved.

use std::sync::Arc;

use compact_str::CompactString;
use smallvec::SmallVec;

use super::{GraphData, KernelKey, LaidOut, NodeKey, ParameterKey, Primitive, Sampler, Slice};
use crate::{Access, graph::HostTask, shader::BindingDef};

/// A phase's index in its graph. Nodes with no phase have `None`.
pub type PhaseId = Option<u16>;

/// A node.
#[derive(Clone, Debug)]
pub struct NodeDef {
    /// What it does.
    pub kind: NodeKind,
    /// The name that it was given.
    pub name: Option<CompactString>,
    /// How many nodes were added before it. An unnamed node prints with this.
    pub position: u32,
    /// The block that it is in.
    pub parent: Option<NodeKey>,
    /// Its phase.
    pub phase: PhaseId,
    /// Whether it is never pruned.
    pub keep: bool,
    /// The device that it is pinned to.
    pub device: Option<u8>,
    /// The nodes that it explicitly follows. Some may have been removed since.
    pub after: SmallVec<[NodeKey; 2]>,
}

impl NodeDef {
    /// Whether it must run on the host, or on a later device.
    #[inline]
    pub fn leaves_first_device(&self) -> bool {
        self.device > Some(0) || matches!(self.kind, NodeKind::Host(_))
    }
}

/// Explicit edges from each of some nodes to each of some others. Any of them may have been removed since.
#[derive(Clone, Debug)]
pub(crate) struct Group {
    /// The earlier nodes, which all stand directly in one block, or in none.
    pub members: Vec<NodeKey>,
    pub followers: Vec<NodeKey>,
}

/// What a node does.
#[derive(Clone, Debug)]
pub enum NodeKind {
    /// Runs a kernel.
    Launch(Launch),
    /// Fills a slice with zeros.
    Clear(Slice),
    /// Copies between slices of the same size.
    Copy {
        /// What is read.
        from: Slice,
        /// What is written.
        to: Slice,
    },
    /// Exchanges the contents of two whole resources.
    Swap([Slice; 2]),
    /// Reduces, scans, compacts, sorts or counts.
    Primitive(Box<Primitive>),
    /// Runs a closure on the host.
    Host(Box<HostTask>),
    /// Runs the nodes whose parent it is.
    Block(Control),
    /// Does nothing. It stands for an inlined instance in explicit edges.
    Marker,
}

/// When a block's body runs, and how often.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Control {
    /// The greatest number of iterations.
    pub times: Amount,
    /// The word that must not be 0 before each iteration.
    pub flag: Option<Slice>,
    /// The parameter that counts the iterations.
    pub index: Option<ParameterKey>,
}

impl Control {
    /// Whether the body certainly runs.
    pub fn is_certain(&self) -> bool {
        self.flag.is_none() && matches!(self.times, Amount::Fixed(1..))
    }

    /// The number of iterations, if that is constant and they are all alike, so that they can be written out.
    pub fn like_turns(&self) -> Option<u32> {
        match (self.times, self.flag, self.index) {
            (Amount::Fixed(times), None, None) => Some(times),
            _ => None,
        }
    }

    /// Whether the body can run more than once.
    pub fn is_loop(&self) -> bool {
        !matches!(self.times, Amount::Fixed(0 | 1))
    }
}

/// A checked number of workgroups or iterations.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Amount {
    /// Always this many.
    Fixed(u32),
    /// A count's value, divided and rounded up.
    Variable {
        /// The count.
        count: ParameterKey,
        /// The workgroup size along the axis if the count is of threads, else 1.
        divisor: u32,
    },
}

impl Amount {
    /// The number, given the value of each count.
    #[inline]
    pub fn resolve(self, value: impl FnOnce(ParameterKey) -> u32) -> u32 {
        match self {
            Self::Fixed(number) => number,
            Self::Variable { count, divisor } => value(count).div_ceil(divisor),
        }
    }

    /// The greatest that it can be.
    pub fn max(self, graph: &GraphData) -> u32 {
        self.resolve(|count| graph.parameters[count].max.unwrap_or(0))
    }
}

/// How many workgroups a launch has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Workgroups {
    /// Known on the host, per axis.
    Direct([Amount; 3]),
    /// Three words of a buffer.
    Indirect(Slice),
}

impl Workgroups {
    /// The read of the buffer that holds the counts, if one does.
    pub(crate) fn counts_use(&self) -> Option<Use> {
        match *self {
            Self::Direct(_) => None,
            Self::Indirect(counts) => Some(Use::read(counts)),
        }
    }

    /// Whether there are certainly none.
    pub fn is_empty(&self) -> bool {
        matches!(self, Self::Direct(axes) if axes.contains(&Amount::Fixed(0)))
    }

    /// The counts, if they never change.
    pub fn fixed(&self) -> Option<[u32; 3]> {
        match *self {
            Self::Direct([Amount::Fixed(x), Amount::Fixed(y), Amount::Fixed(z)]) => Some([x, y, z]),
            _ => None,
        }
    }
}

/// A kernel with its grid and arguments.
#[derive(Clone, Debug)]
pub struct Launch {
    /// The kernel.
    pub kernel: KernelKey,
    /// Its grid.
    pub workgroups: Workgroups,
    /// One for each binding that the kernel uses, in the same order.
    pub arguments: Box<[Argument]>,
}

/// What one binding of a launch is given.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Argument {
    /// Part of a buffer or texture, and how much of it the launch overwrites.
    Slice(Slice, Coverage),
    /// A value, laid out for the binding.
    Value(Arc<LaidOut>),
    /// A sampler.
    Sampler(Sampler),
}

impl Argument {
    /// The part of a resource that is bound, if one is.
    pub(crate) fn slice(&self) -> Option<Slice> {
        match *self {
            Self::Slice(slice, _) => Some(slice),
            _ => None,
        }
    }

    /// What is bound, whatever is done to it.
    pub(crate) fn target(&self) -> Self {
        match *self {
            Self::Slice(slice, _) => Self::Slice(slice, Coverage::Partial),
            _ => self.clone(),
        }
    }
}

/// How much of a slice a write covers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Coverage {
    /// Not all of it, by proof, though the user says so.
    Refuted,
    /// Any part, or none.
    Partial,
    /// All of it, on the user's word. That is enough to prune, but not to skip zeroing.
    Promised,
    /// All of it, by proof.
    Proved,
}

impl Coverage {
    /// Whether it rests on the user's word, or goes against that.
    pub(crate) fn is_promised(self) -> bool {
        matches!(self, Self::Promised | Self::Refuted)
    }
}

/// One use of a resource by a node.
#[derive(Clone, Copy, Debug)]
pub struct Use {
    /// What is used.
    pub slice: Slice,
    /// How it is used.
    pub access: Access,
    /// How much of it a write covers.
    pub coverage: Coverage,
}

impl Use {
    /// What a launch uses through its kernel's `bindings`.
    #[inline]
    pub(crate) fn of_arguments(
        bindings: &[BindingDef],
        arguments: &[Argument],
    ) -> impl Iterator<Item = Self> {
        let pairs = arguments.iter().zip(bindings);
        pairs.filter_map(|(argument, binding)| match *argument {
            Argument::Slice(slice, coverage) => Some(Self {
                slice,
                access: binding.access,
                coverage,
            }),
            _ => None,
        })
    }

    /// A read of `slice`.
    pub fn read(slice: Slice) -> Self {
        Self {
            slice,
            access: Access::Read,
            coverage: Coverage::Partial,
        }
    }

    /// A read of `slice`, and a write to it.
    pub fn update(slice: Slice) -> Self {
        Self {
            access: Access::ReadWrite,
            ..Self::read(slice)
        }
    }

    /// A write that certainly covers `slice`.
    pub fn overwrite(slice: Slice) -> Self {
        Self {
            slice,
            access: Access::Write,
            coverage: Coverage::Proved,
        }
    }
}

impl GraphData {
    /// Appends what a node itself reads and writes. For a block that is its flag, not its body.
    #[inline]
    pub fn append_uses(&self, node: &NodeDef, uses: &mut Vec<Use>) {
        let mut add = |used: Use| {
            if !used.slice.is_empty() {
                uses.push(used);
            }
        };
        match &node.kind {
            NodeKind::Launch(launch) => {
                let kernel = &self.kernels[launch.kernel];
                Use::of_arguments(&kernel.bindings, &launch.arguments)
                    .chain(launch.workgroups.counts_use())
                    .for_each(add);
            }
            NodeKind::Host(task) => {
                let (reads, writes) = task.slices.split_at(task.reads);
                reads.iter().for_each(|&slice| add(Use::read(slice)));
                writes.iter().for_each(|&slice| add(Use::update(slice)));
            }
            NodeKind::Swap(sides) => sides.map(Use::update).into_iter().for_each(add),
            NodeKind::Primitive(primitive) => primitive.uses().for_each(add),
            NodeKind::Clear(target) => add(Use::overwrite(*target)),
            NodeKind::Copy { from, to } => {
                add(Use::read(*from));
                add(Use::overwrite(*to));
            }
            NodeKind::Block(control) => control
                .flag
                .into_iter()
                .for_each(|flag| add(Use::read(flag))),
            NodeKind::Marker => {}
        }
    }

    /// The kernel's name for a launch, else the kind of node.
    pub fn node_label(&self, kind: &NodeKind) -> &str {
        match kind {
            NodeKind::Launch(launch) => &self.kernels[launch.kernel].name,
            NodeKind::Host(_) => "host",
            NodeKind::Clear(_) => "clear",
            NodeKind::Copy { .. } => "copy",
            NodeKind::Swap(_) => "swap",
            NodeKind::Primitive(primitive) => primitive.kind.name(),
            NodeKind::Block(Control { flag: None, .. }) => "repeat",
            NodeKind::Block(Control {
                times: Amount::Fixed(1),
                ..
            }) => "if",
            NodeKind::Block(_) => "while",
            NodeKind::Marker => "instance",
        }
    }

    /// The node's name, or for an unnamed one its kernel and position: `scale#0`.
    pub fn node_name(&self, key: NodeKey) -> String {
        let node = &self.nodes[key];
        match &node.name {
            Some(name) => name.to_string(),
            None => format!("{}#{}", self.node_label(&node.kind), node.position),
        }
    }

    /// The blocks around a node, innermost first.
    pub fn ancestors(&self, node: NodeKey) -> impl Iterator<Item = NodeKey> {
        std::iter::successors(self.nodes[node].parent, |&block| self.nodes[block].parent)
    }
}
