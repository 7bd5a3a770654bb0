//! Host tasks: closures over typed views of the resources that they declare.

use std::{
    fmt,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use crate::{
    Buffer, BufferRange, Count, Data, Error, Mips, Parameter, Region, Resource, Result, Texture,
    Value, ensure, error,
    graph::{GraphData, ParameterKey, Slice, sealed::Sealed},
};

/// What a host task returns. Any error converts into it with `?`, and a string with `.into()`.
pub type TaskResult = Result<(), Box<dyn std::error::Error + Send + Sync>>;

/// What a host task knows of the run that it is part of.
#[derive(Debug)]
pub struct TaskContext<'a> {
    run: u64,
    first_wanted: &'a AtomicU64,
}

impl<'a> TaskContext<'a> {
    /// Runs before `first_wanted` are cancelled.
    #[doc(hidden)]
    #[inline]
    pub fn new(run: u64, first_wanted: &'a AtomicU64) -> Self {
        Self { run, first_wanted }
    }

    /// How many runs of this executable were queued before this one.
    pub fn run(&self) -> u64 {
        self.run
    }

    /// Whether the run was cancelled. A long task can look now and then, and return early.
    #[inline]
    pub fn is_cancelled(&self) -> bool {
        self.run < self.first_wanted.load(Relaxed)
    }
}

/// Hands out what a task declared, each kind in the order that it was declared, and the reads before the writes.
#[doc(hidden)]
pub trait Views<'a> {
    fn read(&mut self) -> &'a [u8];
    fn write(&mut self) -> &'a mut [u8];
    fn value(&mut self) -> &'a Value;
}

/// What a task declares.
#[doc(hidden)]
#[derive(Clone, Debug, Default)]
pub struct Operands {
    /// Each region, with the size and alignment of the elements that the task sees.
    regions: Vec<(Region, (usize, usize))>,
    parameters: Vec<Parameter>,
}

/// What a host task reads or writes: a buffer, a texture, a range of one, `()`, or a tuple or `Vec` of these.
///
/// The task gets the same structure, with a slice in the place of each handle. It can also read a [`Parameter`] as
/// a [`Value`], and a [`Count`] as a `u32`, each as it was when the run was queued.
pub trait HostData: Sealed + Send + Sync + 'static {
    /// The task's view when it reads this.
    type Read<'a>;
    /// The task's view when it writes this.
    type Write<'a>;

    #[doc(hidden)]
    fn list(&self, operands: &mut Operands);
    #[doc(hidden)]
    fn read<'a>(&self, views: &mut dyn Views<'a>) -> Self::Read<'a>;
    #[doc(hidden)]
    fn write<'a>(&self, views: &mut dyn Views<'a>) -> Self::Write<'a>;
}

macro_rules! handles {
    ($($handle:ident $(<$generic:ident>)?),*) => {$(
        impl$(<$generic: bytemuck::Pod + Send>)? HostData for $handle$(<$generic>)? {
            type Read<'a> = &'a [<Self as Data>::Element];
            type Write<'a> = &'a mut [<Self as Data>::Element];

            fn list(&self, operands: &mut Operands) {
                let element = std::alloc::Layout::new::<<Self as Data>::Element>();
                operands.regions.push(((*self).into(), (element.size(), element.align())));
            }

            fn read<'a>(&self, views: &mut dyn Views<'a>) -> Self::Read<'a> {
                bytemuck::cast_slice(views.read())
            }

            fn write<'a>(&self, views: &mut dyn Views<'a>) -> Self::Write<'a> {
                bytemuck::cast_slice_mut(views.write())
            }
        }
    )*};
}
handles!(Buffer<T>, BufferRange<T>, Texture, Mips, Resource, Region);

macro_rules! values {
    ($($handle:ident as $view:ty: $convert:expr),*) => {$(
        impl HostData for $handle {
            type Read<'a> = $view;
            /// Adding a task that writes one is an error.
            type Write<'a> = ();

            fn list(&self, operands: &mut Operands) {
                operands.parameters.push((*self).into());
            }

            fn read<'a>(&self, views: &mut dyn Views<'a>) -> Self::Read<'a> {
                $convert(views.value())
            }

            fn write(&self, _: &mut dyn Views<'_>) {}
        }
    )*};
}
values!(
    Parameter as &'a Value: std::convert::identity,
    Count as u32: |value: &Value| value.as_count().expect("a count is checked when it is set")
);

impl<D: HostData> HostData for Vec<D> {
    type Read<'a> = Vec<D::Read<'a>>;
    type Write<'a> = Vec<D::Write<'a>>;

    fn list(&self, operands: &mut Operands) {
        self.iter().for_each(|data| data.list(operands));
    }

    fn read<'a>(&self, views: &mut dyn Views<'a>) -> Self::Read<'a> {
        self.iter().map(|data| data.read(views)).collect()
    }

    fn write<'a>(&self, views: &mut dyn Views<'a>) -> Self::Write<'a> {
        self.iter().map(|data| data.write(views)).collect()
    }
}

impl HostData for () {
    type Read<'a> = ();
    type Write<'a> = ();

    fn list(&self, _: &mut Operands) {}
    fn read(&self, _: &mut dyn Views<'_>) {}
    fn write(&self, _: &mut dyn Views<'_>) {}
}

macro_rules! tuples {
    () => {};
    ($first:ident $($rest:ident)*) => {
        #[allow(non_snake_case)]
        impl<$first: HostData, $($rest: HostData),*> HostData for ($first, $($rest),*) {
            type Read<'a> = ($first::Read<'a>, $($rest::Read<'a>),*);
            type Write<'a> = ($first::Write<'a>, $($rest::Write<'a>),*);

            fn list(&self, operands: &mut Operands) {
                let ($first, $($rest),*) = self;
                $first.list(operands);
                $($rest.list(operands);)*
            }

            fn read<'a>(&self, views: &mut dyn Views<'a>) -> Self::Read<'a> {
                let ($first, $($rest),*) = self;
                ($first.read(views), $($rest.read(views)),*)
            }

            fn write<'a>(&self, views: &mut dyn Views<'a>) -> Self::Write<'a> {
                let ($first, $($rest),*) = self;
                ($first.write(views), $($rest.write(views)),*)
            }
        }
        tuples!($($rest)*);
    };
}
tuples!(A B C D E F G H);

type Untyped = dyn Fn(&mut dyn Views<'_>, &TaskContext<'_>) -> TaskResult + Send + Sync;

/// A task's closure, without its types.
#[derive(Clone)]
pub struct TaskFunction(Arc<Untyped>);

impl TaskFunction {
    /// Runs the closure. Its panic is an error too.
    #[inline]
    pub fn call(&self, views: &mut dyn Views<'_>, context: &TaskContext<'_>) -> Result<()> {
        catch_panic(|| (self.0)(views, context).map_err(describe))
    }
}

/// Turns a panic into an error.
#[inline]
pub fn catch_panic<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let text = text.or_else(|| panic.downcast_ref::<&str>().copied());
        Err(error!(
            Task,
            "it panicked: {}",
            text.unwrap_or("no message")
        ))
    })
}

/// A task's error, with its causes.
#[cold]
fn describe(error: Box<dyn std::error::Error + Send + Sync>) -> Error {
    let mut text = error.to_string();
    for cause in std::iter::successors(error.source(), |cause| cause.source()) {
        let cause = cause.to_string();
        if !text.contains(&cause) {
            text = format!("{text}: {cause}");
        }
    }
    error!(Task, "{text}").caused_by(error)
}

impl fmt::Debug for TaskFunction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("closure")
    }
}

/// A host task before its handles are checked.
#[derive(Clone, Debug)]
pub(crate) struct TaskDraft {
    reads: Operands,
    writes: Operands,
    body: TaskFunction,
}

impl Operands {
    fn of(data: &impl HostData) -> Self {
        let mut operands = Self::default();
        data.list(&mut operands);
        operands
    }
}

impl TaskDraft {
    pub fn new<R: HostData, W: HostData>(
        reads: R,
        writes: W,
        task: impl for<'a> Fn(R::Read<'a>, W::Write<'a>, &TaskContext<'_>) -> TaskResult
        + Send
        + Sync
        + 'static,
    ) -> Self {
        Self {
            reads: Operands::of(&reads),
            writes: Operands::of(&writes),
            body: TaskFunction(Arc::new(move |views, context| {
                task(reads.read(views), writes.write(views), context)
            })),
        }
    }

    pub fn regions(&self) -> impl Iterator<Item = &Region> {
        (self.reads.regions.iter().chain(&self.writes.regions)).map(|it| &it.0)
    }

    pub fn parameters(&self) -> impl Iterator<Item = Parameter> {
        self.reads.parameters.iter().copied()
    }

    pub fn resolve(&self, graph: &GraphData) -> Result<HostTask> {
        ensure!(
            self.writes.parameters.is_empty(),
            Usage,
            "a host task cannot write a parameter; list it among the reads"
        );
        let regions = self.reads.regions.iter().chain(&self.writes.regions);
        let slices = regions.clone().map(|&(region, _)| graph.slice(region));
        let value = |&parameter| match graph.fixed(parameter) {
            Some(value) => Ok(HostValue::Constant(value.clone())),
            None => graph.parameter_key(parameter).map(HostValue::Parameter),
        };
        Ok(HostTask {
            slices: slices.collect::<Result<_>>()?,
            elements: regions.map(|&(_, element)| element).collect(),
            reads: self.reads.regions.len(),
            values: self
                .reads
                .parameters
                .iter()
                .map(value)
                .collect::<Result<_>>()?,
            body: self.body.clone(),
        })
    }
}

/// A value that a task reads.
#[derive(Clone, Debug)]
pub enum HostValue {
    /// Whatever the parameter is when the run is queued.
    Parameter(ParameterKey),
    /// A value that follows sizes alone, or a subgraph's parameter that its instance has fixed.
    Constant(Value),
}

/// A host task, as the graph holds it.
#[derive(Clone, Debug)]
pub struct HostTask {
    /// Its reads, then its writes.
    pub slices: Box<[Slice]>,
    /// The size and alignment of each one's elements.
    elements: Box<[(usize, usize)]>,
    /// How many of the slices are reads.
    pub reads: usize,
    /// The values that it reads.
    pub values: Box<[HostValue]>,
    /// Its closure.
    pub body: TaskFunction,
}

impl HostTask {
    /// Checks that the slices can be handed out together: aligned, and with no write overlapping another slice.
    pub(crate) fn check(&self, graph: &GraphData) -> Result<()> {
        let name = |slice: Slice| &graph.resources[slice.resource].name;
        for (&slice, &(size, alignment)) in self.slices.iter().zip(&self.elements) {
            graph.check_words(slice)?;
            ensure!(
                size > 0
                    && alignment <= align_of::<u128>()
                    && slice.start.is_multiple_of(alignment as u64),
                Binding,
                "byte {} of `{}` cannot start elements of {size} bytes that are aligned to {alignment}",
                slice.start,
                name(slice)
            );
        }
        let flagged = self.slices.iter().enumerate();
        let mut sorted: Vec<_> = flagged
            .filter(|(_, slice)| !slice.is_empty())
            .map(|(index, &slice)| (slice, index >= self.reads))
            .collect();
        sorted.sort_unstable_by_key(|(slice, _)| (slice.resource, slice.start));
        for group in sorted.chunk_by(|a, b| a.0.resource == b.0.resource) {
            let (mut used_to, mut written_to) = (0, 0);
            for &(slice, writes) in group {
                ensure!(
                    slice.start >= if writes { used_to } else { written_to },
                    Binding,
                    "it writes bytes of `{}` that it also lists elsewhere; list them once, among the writes, \
                     which it can read too",
                    name(slice)
                );
                used_to = used_to.max(slice.end);
                written_to = if writes { slice.end } else { written_to };
            }
        }
        Ok(())
    }
}
