//! Descriptions of nodes, before they are checked and added to a graph.

use std::sync::Arc;

use compact_str::CompactString;

use super::{
    Count, GraphData, Kernel, Node, Parameter, PrimitiveKind, Region, Resource, Sampler, Value,
    add::MAX_NESTING, primitive,
};
use crate::graph::{HostData, TaskContext, TaskResult, host_task::TaskDraft};

/// A description of a node. [`Graph::add`](super::Graph::add) checks it and makes it part of a graph.
///
/// Launches start from a [`Kernel`], and instances from [`Graph::instance`](super::Graph::instance).
#[derive(Clone, Debug)]
#[must_use = "an `Op` does nothing until it is given to `Graph::add`"]
pub struct Op(pub(super) Box<Description>);

#[derive(Clone, Debug)]
pub(super) struct Description {
    pub kind: OpKind,
    pub bindings: Vec<(CompactString, Binding)>,
    pub overwrites: Vec<CompactString>,
    pub overrides: Vec<(CompactString, Value)>,
    pub index: Option<Parameter>,
    pub primitive: Option<Box<primitive::Options>>,
    pub name: Option<CompactString>,
    pub phase: Option<CompactString>,
    pub after: Vec<Node>,
    pub keep: bool,
    pub device: Option<usize>,
    /// How deep its blocks nest.
    depth: usize,
}

#[derive(Clone, Debug)]
pub(super) enum OpKind {
    Threads(Kernel, Grid),
    Workgroups(Kernel, Grid),
    Indirect(Kernel, Region),
    Host(TaskDraft),
    Clear(Region),
    Copy([Region; 2]),
    Swap([Region; 2]),
    Primitive(PrimitiveKind),
    Repeat(Extent, Vec<Op>),
    While(Region, Extent, Vec<Op>),
    If(Region, Vec<Op>),
    Instance(Arc<GraphData>),
}

/// A number of threads, workgroups or iterations: an integer, or a [`Count`] that can change.
#[derive(Clone, Copy, Debug)]
pub struct Extent(pub(super) ExtentKind);

#[derive(Clone, Copy, Debug)]
pub(super) enum ExtentKind {
    Fixed(i64),
    Variable(Count),
}

macro_rules! fixed_extents {
    ($($integer:ty),*) => {$(
        impl From<$integer> for Extent {
            fn from(number: $integer) -> Self {
                Self(ExtentKind::Fixed((number as i128).min(i64::MAX.into()) as i64))
            }
        }
    )*};
}
fixed_extents!(i32, u32, u64, usize);

impl From<Count> for Extent {
    fn from(count: Count) -> Self {
        Self(ExtentKind::Variable(count))
    }
}

/// The size of a launch: one [`Extent`], or an array or tuple of up to three.
#[derive(Clone, Copy, Debug)]
pub struct Grid(pub(super) [Extent; 3]);

impl<X: Into<Extent>> From<X> for Grid {
    fn from(x: X) -> Self {
        (x, 1, 1).into()
    }
}

impl<X: Into<Extent>, Y: Into<Extent>> From<(X, Y)> for Grid {
    fn from((x, y): (X, Y)) -> Self {
        (x, y, 1).into()
    }
}

impl<X: Into<Extent>, Y: Into<Extent>, Z: Into<Extent>> From<(X, Y, Z)> for Grid {
    fn from((x, y, z): (X, Y, Z)) -> Self {
        Self([x.into(), y.into(), z.into()])
    }
}

impl<X: Into<Extent>, const N: usize> From<[X; N]> for Grid {
    fn from(axes: [X; N]) -> Self {
        const { assert!(N >= 1 && N <= 3, "a grid has one to three axes") };
        let mut axes = axes.into_iter();
        Self(std::array::from_fn(|_| {
            axes.next().map_or(1.into(), Into::into)
        }))
    }
}

/// What a shader variable or a port is given: a resource, a range of one, a value or a sampler.
#[derive(Clone, Debug)]
pub struct Binding(pub(super) BindingSource);

#[derive(Clone, Debug)]
pub(super) enum BindingSource {
    Region(Region),
    Value(Value),
    Sampler(Sampler),
}

impl<V: Into<Value>> From<V> for Binding {
    fn from(value: V) -> Self {
        Self(BindingSource::Value(value.into()))
    }
}

impl From<Sampler> for Binding {
    fn from(sampler: Sampler) -> Self {
        Self(BindingSource::Sampler(sampler))
    }
}

macro_rules! region_bindings {
    ($($(<$generic:ident>)? $handle:ident),*) => {$(
        impl$(<$generic>)? From<super::$handle$(<$generic>)?> for Binding {
            fn from(handle: super::$handle$(<$generic>)?) -> Self {
                Self(BindingSource::Region(handle.into()))
            }
        }
    )*};
}
region_bindings!(Region, Resource, Texture, Mips, <T> Buffer, <T> BufferRange);

impl Kernel {
    /// Launches at least this many threads. Each axis rounds up to whole workgroups, and the extra threads run.
    pub fn threads(self, grid: impl Into<Grid>) -> Op {
        Op::new(OpKind::Threads(self, grid.into()))
    }

    /// Launches this many workgroups.
    pub fn workgroups(self, grid: impl Into<Grid>) -> Op {
        Op::new(OpKind::Workgroups(self, grid.into()))
    }

    /// Launches as many workgroups as the first three `u32`s of a buffer or range say when the node runs.
    ///
    /// A count past the device's limit skips the launch, and fails the run.
    pub fn indirect(self, counts: impl Into<Region>) -> Op {
        Op::new(OpKind::Indirect(self, counts.into()))
    }
}

impl Op {
    pub(super) fn new(kind: OpKind) -> Self {
        let (bindings, overwrites, after) = Default::default();
        Self(Box::new(Description {
            kind,
            bindings,
            overwrites,
            overrides: Vec::new(),
            index: None,
            primitive: None,
            name: None,
            phase: None,
            after,
            keep: false,
            device: None,
            depth: 0,
        }))
    }

    /// A body that is too deep already stands in for the block. Adding it is refused all the same, and no
    /// description gets so deep that dropping it overflows the stack.
    fn block(body: impl IntoIterator<Item = Self>, kind: impl FnOnce(Vec<Self>) -> OpKind) -> Self {
        let mut body: Vec<Self> = body.into_iter().collect();
        if let Some(index) = body.iter().position(|op| op.0.depth > MAX_NESTING + 1) {
            return body.swap_remove(index);
        }
        let inner = body.iter().map(|op| op.0.depth).max();
        let mut block = Self::new(kind(body));
        block.0.depth = inner.unwrap_or(0) + 1;
        block
    }

    /// Runs a closure on the host, with a slice for each handle in `reads` and in `writes`.
    ///
    /// What it writes starts as the nodes before left it. Runs overlap, so the closure may be running for several
    /// at once; writing a persistent resource keeps them in order. A task with no writes needs [`keep`](Self::keep).
    ///
    /// ```
    /// # let mut graph = kernelgraph::Graph::new();
    /// let (terms, sum) = (graph.buffer_from("terms", &[1u32, 2, 3]), graph.buffer::<u32>("sum", 1));
    /// graph.add(kernelgraph::Op::host(terms, sum, |terms, sum, _| {
    ///     sum[0] = terms.iter().sum();
    ///     Ok(())
    /// }))?;
    /// # Ok::<(), kernelgraph::Error>(())
    /// ```
    pub fn host<R: HostData, W: HostData>(
        reads: R,
        writes: W,
        task: impl for<'a> Fn(R::Read<'a>, W::Write<'a>, &TaskContext<'_>) -> TaskResult
        + Send
        + Sync
        + 'static,
    ) -> Self {
        Self::new(OpKind::Host(TaskDraft::new(reads, writes, task)))
    }

    /// Fills a resource or a range with zeros.
    pub fn clear(target: impl Into<Region>) -> Self {
        Self::new(OpKind::Clear(target.into()))
    }

    /// Copies between buffers, textures or ranges of the same size. A buffer holds texels with no row padding.
    pub fn copy(from: impl Into<Region>, to: impl Into<Region>) -> Self {
        Self::new(OpKind::Copy([from.into(), to.into()]))
    }

    /// Exchanges the contents of two resources of one size and type. Each keeps its lifetime.
    ///
    /// Nothing is copied, unless a condition on the device decides whether it runs, or one is imported or exported.
    pub fn swap<R: Into<Resource>>(a: R, b: R) -> Self {
        Self::swap_regions([a.into().into(), b.into().into()])
    }

    /// A port may stand for a range, which is refused when the node is added.
    pub(crate) fn swap_regions(sides: [Region; 2]) -> Self {
        Self::new(OpKind::Swap(sides))
    }

    /// Runs `body` this many times.
    pub fn repeat(times: impl Into<Extent>, body: impl IntoIterator<Item = Self>) -> Self {
        Self::block(body, |body| OpKind::Repeat(times.into(), body))
    }

    /// Runs `body` up to `most` times, and stops once the first `u32` of `flag` is 0 before an iteration.
    pub fn repeat_while(
        flag: impl Into<Region>,
        most: impl Into<Extent>,
        body: impl IntoIterator<Item = Self>,
    ) -> Self {
        Self::block(body, |body| OpKind::While(flag.into(), most.into(), body))
    }

    /// Runs `body` unless the first `u32` of `flag` is 0 on entry.
    pub fn when(flag: impl Into<Region>, body: impl IntoIterator<Item = Self>) -> Self {
        Self::block(body, |body| OpKind::If(flag.into(), body))
    }

    /// Gives a launch's WGSL variable, or an instance's port or parameter, what it stands for.
    pub fn bind(mut self, name: &str, to: impl Into<Binding>) -> Self {
        self.0.bindings.push((name.into(), to.into()));
        self
    }

    /// Gives one of the shader's `override` constants a value for this launch alone, on top of its kernel's own.
    ///
    /// The value is a number, or is [derived](super::Graph::derived) from sizes. Each distinct set is compiled once.
    pub fn with_override(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.0.overrides.push((name.into(), value.into()));
        self
    }

    /// Counts this loop's turns in a value from [`Graph::loop_index`](super::Graph::loop_index).
    pub fn index(mut self, index: Parameter) -> Self {
        self.0.index = Some(index);
        self
    }

    /// Promises that the launch writes all that is bound to `name`, so earlier writers can be pruned.
    pub fn overwrites(mut self, name: &str) -> Self {
        self.0.overwrites.push(name.into());
        self
    }

    /// Names the node, uniquely. A `/` groups it: `layer0/attention/scores`.
    pub fn name(mut self, name: impl AsRef<str>) -> Self {
        self.0.name = Some(name.as_ref().into());
        self
    }

    /// Runs the node after `earlier`, and keeps `earlier` alive while this node is.
    pub fn after(mut self, earlier: Node) -> Self {
        self.0.after.push(earlier);
        self
    }

    /// Pins the node, block or instance to a device, by its place among those given to the compiler.
    ///
    /// Within an instance, host tasks and nodes with pins of their own stay where they are.
    pub fn device(mut self, device: usize) -> Self {
        self.0.device = Some(device);
        self
    }

    /// Never prunes the node.
    pub fn keep(mut self) -> Self {
        self.0.keep = true;
        self
    }

    /// Puts the node in a named phase. Only an executable compiled for that phase sees it.
    pub fn phase(mut self, phase: &str) -> Self {
        self.0.phase = Some(phase.into());
        self
    }
}
