//! Handles: small, `Copy`, typed, and aware of the graph that they came from.

use std::{
    fmt,
    hash::{Hash, Hasher},
    marker::PhantomData,
    ops::{Bound, Range, RangeBounds},
    sync::atomic::{AtomicU32, Ordering},
};

use crate::graph::sealed::Sealed;

slotmap::new_key_type! {
    /// A kernel within its graph.
    pub struct KernelKey;
    /// A buffer or texture within its graph.
    pub struct ResourceKey;
    /// A node within its graph.
    pub struct NodeKey;
    /// A parameter or count within its graph.
    pub struct ParameterKey;
}

/// Tells one graph's handles from another's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct GraphId(u32);

impl GraphId {
    pub(super) fn unique() -> Self {
        static NEXT: AtomicU32 = AtomicU32::new(0);
        Self(NEXT.fetch_add(1, Ordering::Relaxed))
    }
}

macro_rules! handle {
    ($(#[$doc:meta])* $name:ident($key:ident)) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub struct $name {
            pub(crate) graph: GraphId,
            pub(crate) key: $key,
        }
    };
}

handle! {
    /// A compute entry point, with values for its overrides.
    Kernel(KernelKey)
}
handle! {
    /// A node that was added to a graph.
    Node(NodeKey)
}
handle! {
    /// A buffer or a texture, without its type. Every typed handle converts into one.
    Resource(ResourceKey)
}
handle! {
    /// A named value that can feed many nodes, and change between runs.
    Parameter(ParameterKey)
}

/// A whole number, up to a declared maximum, that can change between runs.
///
/// It serves as a thread, workgroup or repeat count, and as a [`Value`](crate::Value).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Count(pub(crate) Parameter);

impl From<Count> for Parameter {
    fn from(count: Count) -> Self {
        count.0
    }
}

/// A buffer that the host sees as elements of `T`. Shaders may view it as any type, but for the slips that
/// [`Graph::reinterpret`](crate::Graph::reinterpret) lists.
pub struct Buffer<T> {
    resource: Resource,
    element: PhantomData<fn() -> T>,
}

impl<T> Buffer<T> {
    pub(crate) fn new(resource: Resource) -> Self {
        Self {
            resource,
            element: PhantomData,
        }
    }

    /// Some of the buffer's elements. The bounds are checked where the range is used.
    pub fn range(self, elements: impl RangeBounds<usize>) -> BufferRange<T> {
        BufferRange {
            region: Region::new(self.resource, &elements, size_of::<T>() as u64),
            element: PhantomData,
        }
    }
}

/// Some elements of a [`Buffer`].
pub struct BufferRange<T> {
    region: Region,
    element: PhantomData<fn() -> T>,
}

/// A texture, with all its mip levels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Texture(pub(crate) Resource);

impl Texture {
    /// One mip level. Levels are tracked apart, so a kernel can read one and write the next.
    pub fn mip(self, level: u32) -> Mips {
        self.mips(level..=level)
    }

    /// Several mip levels.
    pub fn mips(self, levels: impl RangeBounds<u32>) -> Mips {
        let widen = |bound: Bound<&u32>| bound.map(|&level| level as usize);
        Mips(Region::new(
            self.0,
            &(widen(levels.start_bound()), widen(levels.end_bound())),
            1,
        ))
    }
}

/// Some mip levels of a [`Texture`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Mips(Region);

/// A resource or part of one, without its type. Buffers, textures and their ranges convert into it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Region {
    pub(crate) resource: Resource,
    pub(crate) start: Edge,
    pub(crate) end: Edge,
}

/// Where a region starts or ends, in bytes of a buffer or mip levels of a texture.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Edge {
    At(u64),
    /// The resource's end, whatever its size becomes.
    End,
    /// The value of a parameter that follows sizes, in elements of this many bytes.
    #[cfg(feature = "files")]
    Follows(ParameterKey, u32),
}

impl Region {
    fn new(resource: Resource, range: &impl RangeBounds<usize>, unit: u64) -> Self {
        let scaled =
            |index: usize, more: u64| (index as u64).saturating_add(more).saturating_mul(unit);
        let start = match range.start_bound() {
            Bound::Included(&index) => scaled(index, 0),
            Bound::Excluded(&index) => scaled(index, 1),
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(&index) => Edge::At(scaled(index, 1)),
            Bound::Excluded(&index) => Edge::At(scaled(index, 0)),
            Bound::Unbounded => Edge::End,
        };
        Self {
            resource,
            start: Edge::At(start),
            end,
        }
    }
}

impl Resource {
    /// Bytes of a buffer, or mip levels of a texture.
    #[doc(hidden)]
    pub fn region(self, range: Range<u64>) -> Region {
        Region {
            resource: self,
            start: Edge::At(range.start),
            end: Edge::At(range.end),
        }
    }
}

/// Something that the host can read or write as elements of a type: a buffer, a texture, or a range of one.
pub trait Data: Into<Region> + Sealed {
    /// The host's view of the contents. Textures and untyped handles give bytes, with no row padding.
    type Element: bytemuck::Pod + Send;
}

impl<T: bytemuck::Pod + Send> Data for Buffer<T> {
    type Element = T;
}

impl<T: bytemuck::Pod + Send> Data for BufferRange<T> {
    type Element = T;
}

macro_rules! bytes {
    ($($handle:ty),*) => {$(
        impl Data for $handle {
            type Element = u8;
        }
    )*};
}
bytes!(Texture, Mips, Resource, Region);

impl<T> From<Buffer<T>> for Resource {
    fn from(buffer: Buffer<T>) -> Self {
        buffer.resource
    }
}

impl From<Texture> for Resource {
    fn from(texture: Texture) -> Self {
        texture.0
    }
}

impl<R: Into<Resource>> From<R> for Region {
    fn from(resource: R) -> Self {
        Self {
            resource: resource.into(),
            start: Edge::At(0),
            end: Edge::End,
        }
    }
}

impl<T> From<BufferRange<T>> for Region {
    fn from(range: BufferRange<T>) -> Self {
        range.region
    }
}

impl From<Mips> for Region {
    fn from(mips: Mips) -> Self {
        mips.0
    }
}

// Derives would ask the same of `T`.
macro_rules! plain_handle {
    ($name:ident.$field:ident) => {
        impl<T> Clone for $name<T> {
            fn clone(&self) -> Self {
                *self
            }
        }

        impl<T> Copy for $name<T> {}

        impl<T> PartialEq for $name<T> {
            fn eq(&self, other: &Self) -> bool {
                self.$field == other.$field
            }
        }

        impl<T> Eq for $name<T> {}

        impl<T> Hash for $name<T> {
            fn hash<H: Hasher>(&self, state: &mut H) {
                self.$field.hash(state);
            }
        }

        impl<T> fmt::Debug for $name<T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_tuple(stringify!($name))
                    .field(&self.$field)
                    .finish()
            }
        }
    };
}
plain_handle!(Buffer.resource);
plain_handle!(BufferRange.region);
