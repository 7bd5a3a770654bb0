//! Gives each resource that the work uses a place in device memory.

use slotmap::SecondaryMap;

use super::{
    check::check_resource,
    work::{Resources, Waves, walk},
};
use crate::{
    Result,
    device_facts::DeviceFacts,
    graph::{ResourceDef, ResourceKey, Shape, TextureShape},
};

/// One buffer or texture for the backend to make.
#[derive(Clone, Debug)]
pub struct Allocation {
    /// Its kind and size.
    pub kind: AllocationKind,
    /// The resources that live in it: one, or several that share it or lie side by side in it.
    /// They are all scratch, or all persistent, or one imported resource.
    pub residents: Vec<ResourceKey>,
}

/// The kind and size of an [`Allocation`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AllocationKind {
    /// A buffer of this many bytes, a multiple of 4.
    Buffer(u64),
    /// A texture.
    Texture(TextureShape),
}

impl AllocationKind {
    /// What holds this one resource.
    pub fn of(resource: &ResourceDef) -> Self {
        match resource.shape {
            Shape::Buffer { size, .. } => Self::Buffer(size.next_multiple_of(4)),
            Shape::Texture(shape) => Self::Texture(shape),
        }
    }

    /// Its size in bytes.
    pub fn bytes(&self) -> u64 {
        match self {
            Self::Buffer(size) => *size,
            Self::Texture(shape) => shape.bytes(0..shape.mip_levels.into()),
        }
    }
}

/// Where a resource lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place {
    /// An index into the allocations.
    pub allocation: usize,
    /// Its first byte there.
    pub offset: u64,
}

/// All of a schedule's device memory.
#[derive(Clone, Debug, Default)]
pub struct Memory {
    /// What to allocate.
    pub allocations: Vec<Allocation>,
    /// Where each resource in use lives.
    pub places: SecondaryMap<ResourceKey, Place>,
}

pub(super) fn place(
    waves: &Waves,
    resources: &Resources,
    outputs: &[ResourceKey],
    device: &DeviceFacts,
) -> Result<Memory> {
    let mut used = SecondaryMap::new();
    used.extend(outputs.iter().map(|&output| (output, ())));
    walk(waves, &mut |work| {
        work.uses(|one| _ = used.insert(one.slice.resource, ()))
    });
    let mut memory = Memory::default();
    for key in used.keys() {
        check_resource(&resources[key], device)?;
        memory.places.insert(
            key,
            Place {
                allocation: memory.allocations.len(),
                offset: 0,
            },
        );
        memory.allocations.push(Allocation {
            kind: AllocationKind::of(&resources[key]),
            residents: vec![key],
        });
    }
    Ok(memory)
}
