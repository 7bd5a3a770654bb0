//! Host tasks: closures over typed views of the resources that they declare.

use std::{
    fmt,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use crate::{
    Buffer, BufferRange, Data, Mips, Region, Resource, Result, Texture, ensure,
    graph::{GraphData, Slice},
    sealed::Sealed,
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

/// The bytes of a task's reads and writes, in the order that it declared them.
#[doc(hidden)]
pub struct Views<'v, 'a> {
    pub reads: &'v mut dyn Iterator<Item = &'a [u8]>,
    pub writes: &'v mut dyn Iterator<Item = &'a mut [u8]>,
}

/// A region, and the type that a task sees it as.
#[doc(hidden)]
#[derive(Clone, Copy, Debug)]
pub struct Operand {
    region: Region,
    size: usize,
    alignment: usize,
}

/// What a host task reads or writes: a buffer, a texture, a range of one, `()`, or a tuple or `Vec` of these.
///
/// The task gets the same structure, with a slice in the place of each handle.
pub trait HostData: Sealed + Send + Sync + 'static {
    /// The task's view when it reads this.
    type Read<'a>;
    /// The task's view when it writes this.
    type Write<'a>;

    #[doc(hidden)]
    fn list(&self, operands: &mut Vec<Operand>);
    #[doc(hidden)]
    fn read<'a>(&self, views: &mut Views<'_, 'a>) -> Self::Read<'a>;
    #[doc(hidden)]
    fn write<'a>(&self, views: &mut Views<'_, 'a>) -> Self::Write<'a>;
}

macro_rules! handles {
    ($($handle:ident $(<$generic:ident>)?),*) => {$(
        impl$(<$generic: bytemuck::Pod + Send>)? HostData for $handle$(<$generic>)? {
            type Read<'a> = &'a [<Self as Data>::Element];
            type Write<'a> = &'a mut [<Self as Data>::Element];

            fn list(&self, operands: &mut Vec<Operand>) {
                operands.push(Operand {
                    region: (*self).into(),
                    size: size_of::<<Self as Data>::Element>(),
                    alignment: align_of::<<Self as Data>::Element>(),
                });
            }

            fn read<'a>(&self, views: &mut Views<'_, 'a>) -> Self::Read<'a> {
                bytemuck::cast_slice(views.reads.next().expect("a view for each operand"))
            }

            fn write<'a>(&self, views: &mut Views<'_, 'a>) -> Self::Write<'a> {
                bytemuck::cast_slice_mut(views.writes.next().expect("a view for each operand"))
            }
        }
    )*};
}
handles!(Buffer<T>, BufferRange<T>, Texture, Mips, Resource, Region);

impl<D: HostData> HostData for Vec<D> {
    type Read<'a> = Vec<D::Read<'a>>;
    type Write<'a> = Vec<D::Write<'a>>;

    fn list(&self, operands: &mut Vec<Operand>) {
        self.iter().for_each(|data| data.list(operands));
    }

    fn read<'a>(&self, views: &mut Views<'_, 'a>) -> Self::Read<'a> {
        self.iter().map(|data| data.read(views)).collect()
    }

    fn write<'a>(&self, views: &mut Views<'_, 'a>) -> Self::Write<'a> {
        self.iter().map(|data| data.write(views)).collect()
    }
}

impl HostData for () {
    type Read<'a> = ();
    type Write<'a> = ();

    fn list(&self, _: &mut Vec<Operand>) {}
    fn read(&self, _: &mut Views<'_, '_>) {}
    fn write(&self, _: &mut Views<'_, '_>) {}
}

macro_rules! tuples {
    () => {};
    ($first:ident $($rest:ident)*) => {
        #[allow(non_snake_case)]
        impl<$first: HostData, $($rest: HostData),*> HostData for ($first, $($rest),*) {
            type Read<'a> = ($first::Read<'a>, $($rest::Read<'a>),*);
            type Write<'a> = ($first::Write<'a>, $($rest::Write<'a>),*);

            fn list(&self, operands: &mut Vec<Operand>) {
                let ($first, $($rest),*) = self;
                $first.list(operands);
                $($rest.list(operands);)*
            }

            fn read<'a>(&self, views: &mut Views<'_, 'a>) -> Self::Read<'a> {
                let ($first, $($rest),*) = self;
                ($first.read(views), $($rest.read(views)),*)
            }

            fn write<'a>(&self, views: &mut Views<'_, 'a>) -> Self::Write<'a> {
                let ($first, $($rest),*) = self;
                ($first.write(views), $($rest.write(views)),*)
            }
        }
        tuples!($($rest)*);
    };
}
tuples!(A B C D E F G H);

type Untyped = dyn Fn(&mut Views<'_, '_>, &TaskContext<'_>) -> TaskResult + Send + Sync;

/// A closure, without its types.
#[derive(Clone)]
struct Body(Arc<Untyped>);

impl fmt::Debug for Body {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("closure")
    }
}

/// A host task before its handles are checked.
#[derive(Clone, Debug)]
pub(crate) struct Recipe {
    operands: Vec<Operand>,
    reads: usize,
    body: Body,
}

impl Recipe {
    pub fn new<R: HostData, W: HostData>(
        reads: R,
        writes: W,
        task: impl for<'a> Fn(R::Read<'a>, W::Write<'a>, &TaskContext<'_>) -> TaskResult
        + Send
        + Sync
        + 'static,
    ) -> Self {
        let mut operands = Vec::new();
        reads.list(&mut operands);
        let count = operands.len();
        writes.list(&mut operands);
        Self {
            operands,
            reads: count,
            body: Body(Arc::new(move |views, context| {
                task(reads.read(views), writes.write(views), context)
            })),
        }
    }

    pub fn resolve(&self, graph: &GraphData) -> Result<HostTask> {
        let operands = self.operands.iter();
        let slices = operands.clone().map(|one| graph.slice(one.region));
        Ok(HostTask {
            slices: slices.collect::<Result<_>>()?,
            elements: operands.map(|one| (one.size, one.alignment)).collect(),
            reads: self.reads,
            body: self.body.clone(),
        })
    }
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
    body: Body,
}

impl HostTask {
    /// Runs the closure.
    #[inline]
    pub fn call(&self, views: &mut Views<'_, '_>, context: &TaskContext<'_>) -> TaskResult {
        (self.body.0)(views, context)
    }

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
