//! Buffers and textures, and how long their contents live.

use std::{any::TypeId, ops::Range, sync::Arc};

use bytemuck::Pod;

use super::{Buffer, Declared, Graph, Region, Resource, ResourceKey, Texture, TextureShape};
use super::{handle::Edge, host_number::HostNumber};
use crate::{Result, ensure};

/// How long a resource keeps its contents.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Lifetime {
    /// Zeros at the start of every run.
    Scratch,
    /// Anything at the start of every run. This saves the zeroing.
    Uninitialized,
    /// Kept between runs. It starts as its data, or as zeros.
    Persistent,
    /// The host application's own object, given to the executable before it runs.
    Imported,
}

impl Lifetime {
    /// Whether the contents last from one run to the next.
    #[doc(hidden)]
    pub fn outlives_run(self) -> bool {
        matches!(self, Self::Persistent | Self::Imported)
    }
}

/// The number types that tools can print a buffer or texture as.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Element {
    /// `u8`
    U8,
    /// `u32`
    U32,
    /// `i32`
    I32,
    /// `f16`
    F16,
    /// `f32`
    F32,
    /// `i8`, which only textures hold.
    I8,
    /// `u16`, which only textures hold.
    U16,
    /// `i16`, which only textures hold.
    I16,
}

impl Element {
    pub(crate) const NAMES: [(&str, Self); 8] = [
        ("u32", Self::U32),
        ("i32", Self::I32),
        ("f32", Self::F32),
        ("f16", Self::F16),
        ("u8", Self::U8),
        ("i8", Self::I8),
        ("u16", Self::U16),
        ("i16", Self::I16),
    ];

    /// The bytes in one element.
    pub fn size(self) -> usize {
        match self {
            Self::U8 | Self::I8 => 1,
            Self::F16 | Self::U16 | Self::I16 => 2,
            Self::U32 | Self::I32 | Self::F32 => 4,
        }
    }

    pub(crate) fn name(self) -> &'static str {
        let named = Self::NAMES.iter().find(|(_, element)| *element == self);
        named.expect("every type has a name").0
    }

    /// The numbers that `T` is made of, if it is one of these or a short array of them.
    pub(super) fn of<T: 'static>() -> Option<Self> {
        fn made_of<T: 'static, N: 'static>() -> bool {
            [
                TypeId::of::<N>(),
                TypeId::of::<[N; 2]>(),
                TypeId::of::<[N; 3]>(),
                TypeId::of::<[N; 4]>(),
            ]
            .contains(&TypeId::of::<T>())
        }
        let candidates = [
            (made_of::<T, f32>(), Self::F32),
            (made_of::<T, u32>(), Self::U32),
            (made_of::<T, i32>(), Self::I32),
            (made_of::<T, u8>(), Self::U8),
            (made_of::<T, half::f16>(), Self::F16),
        ];
        candidates
            .into_iter()
            .find_map(|(found, number)| found.then_some(number))
    }
}

/// What kind of memory a resource is, and how much.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Shape {
    /// A buffer.
    Buffer {
        /// Its size in bytes, which need not be a multiple of 4.
        size: u64,
        /// The size of the host's element type.
        element_size: u32,
        /// The numbers in the host's element type, where they are known.
        number: Option<Element>,
    },
    /// A texture.
    Texture(TextureShape),
}

/// A resource, as the graph holds it.
#[derive(Clone, Debug)]
pub struct ResourceDef {
    /// The name that messages use.
    pub name: String,
    /// Its kind and size.
    pub shape: Shape,
    /// How long its contents live.
    pub lifetime: Lifetime,
    /// What it starts as: a whole buffer, or a texture's first mip level.
    pub data: Option<Arc<[u8]>>,
    /// Whether it stands for a resource that each instance of this graph is given.
    pub port: bool,
    /// What its graph file says of it, if it comes from one.
    pub declared: Option<Arc<Declared>>,
    /// The Rust number that its elements or data were given as.
    pub(crate) host_number: Option<HostNumber>,
}

impl ResourceDef {
    /// A resource with no data that is no port.
    pub fn new(name: &str, shape: Shape, lifetime: Lifetime) -> Self {
        Self {
            name: name.to_owned(),
            shape,
            lifetime,
            data: None,
            port: false,
            declared: None,
            host_number: None,
        }
    }

    /// A buffer of `len` elements.
    fn of<T: Pod>(name: &str, len: usize, lifetime: Lifetime) -> Self {
        let size = (len as u64)
            .saturating_mul(size_of::<T>() as u64)
            .min(i64::MAX as u64);
        let shape = Shape::Buffer {
            size,
            element_size: size_of::<T>() as u32,
            number: Element::of::<T>(),
        };
        Self {
            host_number: HostNumber::of::<T>(),
            ..Self::new(name, shape, lifetime)
        }
    }

    /// The end of its ranges: bytes of a buffer, mip levels of a texture.
    #[inline]
    pub fn extent(&self) -> u64 {
        match self.shape {
            Shape::Buffer { size, .. } => size,
            Shape::Texture(shape) => shape.mip_levels.into(),
        }
    }

    /// The bytes in `range` of it.
    pub fn bytes(&self, range: Range<u64>) -> u64 {
        self.texture()
            .map_or(range.end - range.start, |shape| shape.bytes(range))
    }

    /// Its shape, if it is a texture.
    #[inline]
    pub fn texture(&self) -> Option<&TextureShape> {
        if let Shape::Texture(shape) = &self.shape {
            Some(shape)
        } else {
            None
        }
    }

    #[inline]
    fn check(&self) -> Result<()> {
        let Some(shape) = self.texture() else {
            return Ok(());
        };
        super::texture::check_shape(shape)?;
        self.check_texels(shape.format)?;
        let (given, needed) = (
            self.data.as_ref().map(|data| data.len() as u64),
            shape.bytes(0..1),
        );
        ensure!(
            given.is_none_or(|given| given == needed),
            Binding,
            "it needs {needed} bytes of data, and has {}",
            given.unwrap_or(0)
        );
        Ok(())
    }
}

/// A checked part of a resource: bytes of a buffer, or mip levels of a texture.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Slice {
    /// The resource.
    pub resource: ResourceKey,
    /// Where the part starts.
    pub start: u64,
    /// Where it ends.
    pub end: u64,
}

impl Slice {
    /// The words of a buffer's slice. One with too many for a `u32` is refused before this matters.
    pub(crate) fn words(self) -> u32 {
        u32::try_from(self.len() / 4).unwrap_or(u32::MAX)
    }

    /// The part as a range.
    pub fn range(self) -> Range<u64> {
        self.start..self.end
    }

    /// Its length.
    pub fn len(self) -> u64 {
        self.end - self.start
    }

    /// Whether it has no length.
    pub fn is_empty(self) -> bool {
        self.start == self.end
    }

    /// Whether the two have any part in common.
    pub fn overlaps(self, other: Self) -> bool {
        self.resource == other.resource && self.start.max(other.start) < self.end.min(other.end)
    }
}

impl Graph {
    /// A scratch buffer of `len` elements: zeros at the start of every run.
    pub fn buffer<T: Pod>(&mut self, name: &str, len: usize) -> Buffer<T> {
        self.buffer_with(name, len, Lifetime::Scratch)
    }

    /// A buffer of `len` elements with the given lifetime.
    pub fn buffer_with<T: Pod>(&mut self, name: &str, len: usize, lifetime: Lifetime) -> Buffer<T> {
        Buffer::new(self.insert_resource(ResourceDef::of::<T>(name, len, lifetime)))
    }

    /// A persistent buffer that starts as a copy of `data`.
    ///
    /// Rust takes `1.0` as an `f64` and `1` as an `i32`, which a kernel that wants `f32` refuses: write `1.0_f32`.
    pub fn buffer_from<T: Pod>(&mut self, name: &str, data: &[T]) -> Buffer<T> {
        let empty = ResourceDef::of::<T>(name, data.len(), Lifetime::Persistent);
        Buffer::new(self.insert_resource(ResourceDef {
            data: Some(bytemuck::cast_slice(data).into()),
            ..empty
        }))
    }

    /// A scratch texture: zeros at the start of every run.
    pub fn texture(&mut self, name: &str, shape: TextureShape) -> Texture {
        self.texture_with(name, shape, Lifetime::Scratch)
    }

    /// A texture with the given lifetime.
    pub fn texture_with(&mut self, name: &str, shape: TextureShape, lifetime: Lifetime) -> Texture {
        Texture(self.insert_resource(ResourceDef::new(name, Shape::Texture(shape), lifetime)))
    }

    /// A persistent texture whose first mip level starts as `texels`, row after row with no padding.
    pub fn texture_from<T: Pod>(
        &mut self,
        name: &str,
        shape: TextureShape,
        texels: &[T],
    ) -> Texture {
        let empty = ResourceDef::new(name, Shape::Texture(shape), Lifetime::Persistent);
        Texture(self.insert_resource(ResourceDef {
            data: Some(bytemuck::cast_slice(texels).into()),
            host_number: HostNumber::of::<T>(),
            ..empty
        }))
    }

    /// A buffer that each [instance](Self::instance) of this graph binds by `name`.
    pub fn port<T: Pod>(&mut self, name: &str, len: usize) -> Buffer<T> {
        let scratch = ResourceDef::of::<T>(name, len, Lifetime::Scratch);
        Buffer::new(self.insert_resource(ResourceDef {
            port: true,
            ..scratch
        }))
    }

    /// A texture that each [instance](Self::instance) of this graph binds by `name`.
    pub fn texture_port(&mut self, name: &str, shape: TextureShape) -> Texture {
        let scratch = ResourceDef::new(name, Shape::Texture(shape), Lifetime::Scratch);
        Texture(self.insert_resource(ResourceDef {
            port: true,
            ..scratch
        }))
    }

    /// Makes a resource a port, under its own name: the way to feed a graph that was loaded from a file.
    pub fn make_port(&mut self, resource: impl Into<Resource>) -> Result<()> {
        let key = self.data.resource_key(resource.into())?;
        self.edit().resources[key].port = true;
        Ok(())
    }

    /// The name that a resource was given.
    pub fn resource_name(&self, resource: impl Into<Resource>) -> Result<&str> {
        let key = self.data.resource_key(resource.into())?;
        Ok(&self.data.resources[key].name)
    }

    #[doc(hidden)]
    pub fn insert_resource(&mut self, resource: ResourceDef) -> Resource {
        Resource {
            graph: self.data.id,
            key: self.edit().resources.insert(resource),
        }
    }
}

impl super::GraphData {
    /// Checks that a handle is this graph's.
    #[inline]
    pub fn resource_key(&self, resource: Resource) -> Result<ResourceKey> {
        self.owns(
            "resource",
            resource.graph,
            self.resources.contains_key(resource.key),
        )?;
        Ok(resource.key)
    }

    /// The handle of one of this graph's resources.
    pub fn resource(&self, key: ResourceKey) -> Resource {
        Resource {
            graph: self.id,
            key,
        }
    }

    /// All of a resource.
    #[inline]
    pub fn whole(&self, resource: ResourceKey) -> Slice {
        Slice {
            resource,
            start: 0,
            end: self.resources[resource].extent(),
        }
    }

    /// Checks that a region is this graph's, and lies within its resource.
    #[inline]
    pub fn slice(&self, region: Region) -> Result<Slice> {
        let resource = self.resource_key(region.resource)?;
        let def = &self.resources[resource];
        def.check()
            .map_err(|error| error.context(format_args!("texture `{}`", def.name)))?;
        let extent = def.extent();
        let [start, end]: [Result<u64>; 2] = [region.start, region.end].map(|edge| match edge {
            Edge::At(place) => Ok(place),
            Edge::End => Ok(extent),
            #[cfg(feature = "files")]
            Edge::Follows(key, unit) => u64::try_from(&self.parameters[key].initial)
                .map(|it| it.saturating_mul(unit.into()))
                .map_err(|it| it.context(format_args!("a range of `{}`", def.name))),
        });
        let (start, end) = (start?, end?);
        ensure!(
            start <= end && end <= extent,
            Binding,
            "{unit} {start}..{end} are not within `{}`, which has {extent} {unit}",
            def.name,
            unit = if def.texture().is_some() {
                "mip levels"
            } else {
                "bytes"
            }
        );
        Ok(Slice {
            resource,
            start,
            end,
        })
    }

    /// Checks that the host can write `given` bytes to a region.
    pub fn writable(&self, region: Region, given: usize) -> Result<Slice> {
        let slice = self.slice(region)?;
        let resource = &self.resources[slice.resource];
        let (name, needed) = (&resource.name, resource.bytes(slice.range()));
        ensure!(
            resource.lifetime.outlives_run(),
            Usage,
            "`{name}` is scratch, which the host cannot write; give it data or make it persistent"
        );
        ensure!(
            given as u64 == needed,
            Binding,
            "the write to `{name}` needs {needed} bytes, and was given {given}"
        );
        self.check_words(slice)?;
        Ok(slice)
    }

    /// Checks that a buffer slice starts and ends on a whole word, or ends with its buffer.
    #[inline]
    pub fn check_words(&self, slice: Slice) -> Result<()> {
        let def = &self.resources[slice.resource];
        let aligned = slice.start.is_multiple_of(4)
            && (slice.end.is_multiple_of(4) || slice.end == def.extent());
        ensure!(
            aligned || def.texture().is_some(),
            Binding,
            "bytes {}..{} of `{}` are misaligned: WebGPU needs a range to start and end on a multiple of 4",
            slice.start,
            slice.end,
            def.name
        );
        Ok(())
    }
}
