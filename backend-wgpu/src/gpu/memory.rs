//! Buffers and textures on the device.

use std::{ops::Deref, sync::Arc};

use kernelgraph::{
    Result,
    internal::{AllocationKind, ResourceKey},
};
use wgpu::{BufferUsages, TextureUsages};

use crate::{
    gpu::{self, Gpu, convert},
    platform,
};

/// A wgpu object that can be freed without waiting for a garbage collector.
pub(crate) trait Destroy {
    fn destroy(&self);
}

impl Destroy for wgpu::Buffer {
    fn destroy(&self) {
        self.destroy();
    }
}

impl Destroy for wgpu::QuerySet {
    fn destroy(&self) {
        self.destroy();
    }
}

impl Destroy for Object {
    fn destroy(&self) {
        match self {
            Self::Buffer(buffer) => buffer.destroy(),
            Self::Texture(texture) => texture.destroy(),
        }
    }
}

/// Frees a wgpu object when dropped, which in the browser takes a call.
pub(crate) struct Owned<T: Destroy> {
    raw: T,
    /// Whether the host application holds the object too.
    lent: bool,
}

impl<T: Destroy> Owned<T> {
    pub fn new(raw: T) -> Self {
        Self { raw, lent: false }
    }

    pub fn lent(raw: T) -> Self {
        Self { raw, lent: true }
    }
}

impl<T: Destroy> Deref for Owned<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.raw
    }
}

impl<T: Destroy> Drop for Owned<T> {
    fn drop(&mut self) {
        if platform::NEEDS_DESTROY && !self.lent {
            self.raw.destroy();
        }
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Object {
    Buffer(wgpu::Buffer),
    Texture(wgpu::Texture),
}

pub(crate) type SharedObject = Arc<Owned<Object>>;

impl Owned<Object> {
    /// What an object that replaces this one needs.
    pub fn usage(&self) -> Usage {
        match &self.raw {
            _ if !self.lent => Usage::Plain,
            Object::Buffer(buffer) => Usage::ExportedBuffer(buffer.usage()),
            Object::Texture(texture) => Usage::ExportedTexture(texture.usage()),
        }
    }
}

/// The resources that are exported, with the usages that each needs for that.
pub(crate) type Exports = slotmap::SecondaryMap<ResourceKey, Usage>;

/// Usages beyond those that every resource has.
#[derive(Clone, Copy)]
pub(crate) enum Usage {
    Plain,
    Indirect,
    ExportedBuffer(BufferUsages),
    ExportedTexture(TextureUsages),
}

impl Object {
    /// New memory, all zeros.
    pub fn allocate(
        gpu: &Gpu,
        label: &str,
        kind: AllocationKind,
        usage: Usage,
    ) -> Result<SharedObject> {
        let create = || match kind {
            AllocationKind::Buffer(size) => {
                let extra = match usage {
                    Usage::Indirect => BufferUsages::INDIRECT,
                    Usage::ExportedBuffer(extra) => extra,
                    _ => BufferUsages::empty(),
                };
                let usage = BufferUsages::STORAGE
                    | BufferUsages::UNIFORM
                    | BufferUsages::COPY_SRC
                    | BufferUsages::COPY_DST
                    | extra;
                Self::Buffer(buffer(gpu, label, size.max(4), usage))
            }
            AllocationKind::Texture(shape) => {
                let mut all = TextureUsages::TEXTURE_BINDING
                    | TextureUsages::COPY_SRC
                    | TextureUsages::COPY_DST;
                all.set(
                    TextureUsages::STORAGE_BINDING,
                    (gpu.facts.storage_textures.iter()).any(|kind| kind.0 == shape.format),
                );
                Self::Texture(gpu.device.create_texture(&wgpu::TextureDescriptor {
                    label: Some(label),
                    size: convert::extent(shape.size),
                    mip_level_count: shape.mip_levels,
                    sample_count: 1,
                    dimension:
                        convert::view_dimension(shape.dimension).compatible_texture_dimension(),
                    format: convert::texture_format(shape.format),
                    usage: if let Usage::ExportedTexture(extra) = usage {
                        all | extra
                    } else {
                        all
                    },
                    view_formats: &[],
                }))
            }
        };
        let object = gpu::allocating(gpu, create)?;
        Ok(Arc::new(
            if matches!(usage, Usage::Plain | Usage::Indirect) {
                Owned::new(object)
            } else {
                Owned::lent(object)
            },
        ))
    }

    pub fn allows(&self, usage: Usage) -> bool {
        match (self, usage) {
            (Self::Buffer(buffer), Usage::ExportedBuffer(extra)) => buffer.usage().contains(extra),
            (Self::Texture(texture), Usage::ExportedTexture(extra)) => {
                texture.usage().contains(extra)
            }
            _ => true,
        }
    }

    #[inline]
    pub fn buffer(&self) -> &wgpu::Buffer {
        let Self::Buffer(buffer) = self else {
            unreachable!("the scheduler checked that this is a buffer")
        };
        buffer
    }

    pub fn texture(&self) -> &wgpu::Texture {
        let Self::Texture(texture) = self else {
            unreachable!("the scheduler checked that this is a texture")
        };
        texture
    }

    /// One mip level of a texture, as a side of a copy.
    pub fn level(&self, level: u64) -> wgpu::TexelCopyTextureInfo<'_> {
        wgpu::TexelCopyTextureInfo {
            mip_level: level as u32,
            ..self.texture().as_image_copy()
        }
    }
}

/// Where a resource lives: an object, and its first byte there.
#[derive(Clone)]
pub(crate) struct Suballocation {
    pub object: SharedObject,
    pub offset: u64,
    /// Whether other resources live in the object too.
    pub packed: bool,
}

impl Suballocation {
    /// All of an object.
    pub fn whole(object: SharedObject) -> Self {
        Self {
            object,
            offset: 0,
            packed: false,
        }
    }
}

pub(crate) fn buffer(gpu: &Gpu, label: &str, size: u64, usage: BufferUsages) -> wgpu::Buffer {
    gpu.device.create_buffer(&wgpu::BufferDescriptor {
        label: Some(label),
        size,
        usage,
        mapped_at_creation: false,
    })
}

/// A query set, and the buffer that it is resolved into.
pub(crate) struct Queries {
    pub set: Owned<wgpu::QuerySet>,
    pub resolved: Owned<wgpu::Buffer>,
}
