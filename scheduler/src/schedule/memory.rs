//! Gives each resource that the work uses a place in device memory.

use std::sync::Arc;

use indexmap::IndexMap;
use slotmap::SecondaryMap;

use super::{
    Optimize, ScheduleOptions,
    limits::check_resource,
    optimize::ALIGNMENT,
    share::{LiveRange, Resident, lives, share},
    swaps::swapped,
    work::{Call, Resources, Start, Waves, Work},
};
use crate::{
    Result,
    device_facts::DeviceFacts,
    graph::{Argument, LaidOut, ResourceDef, ResourceKey, Shape, TextureShape},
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

/// Resources that lie side by side in one buffer, so that a generated kernel reaches all by one binding.
pub(super) struct Pack {
    /// The temporary that stands for the buffer. It has a place, and is no resident.
    pub whole: ResourceKey,
    pub members: Vec<ResourceKey>,
}

impl Memory {
    fn allocate(
        &mut self,
        kind: AllocationKind,
        residents: impl IntoIterator<Item = (ResourceKey, u64)>,
    ) -> usize {
        let allocation = self.allocations.len();
        let residents = residents.into_iter().map(|(key, offset)| {
            self.places.insert(key, Place { allocation, offset });
            key
        });
        let residents = residents.collect();
        self.allocations.push(Allocation { kind, residents });
        allocation
    }

    fn allocate_pack(
        &mut self,
        whole: ResourceKey,
        members: Vec<Resident>,
        resources: &mut Resources,
    ) {
        let (mut size, mut residents) = (0, Vec::new());
        for room in share(members) {
            residents.extend(room.residents.into_iter().map(|key| (key, size)));
            size += room.size.next_multiple_of(ALIGNMENT);
        }
        resources[whole].shape = Shape::Buffer {
            size,
            element_size: 4,
            number: None,
        };
        let allocation = self.allocate(AllocationKind::Buffer(size), residents);
        self.places.insert(
            whole,
            Place {
                allocation,
                offset: 0,
            },
        );
    }
}

/// `kept` are the resources that are read after a run.
#[tracing::instrument(name = "place_memory", level = "debug", skip_all)]
pub(super) fn place(
    waves: &mut Waves,
    resources: &mut Resources,
    packs: &[Pack],
    kept: &[ResourceKey],
    device: &DeviceFacts,
    options: &ScheduleOptions,
) -> Result<Memory> {
    let mut residents = SecondaryMap::new();
    for (key, life) in lives(waves, resources, kept) {
        check_resource(&resources[key], device)?;
        residents.insert(
            key,
            Resident {
                key,
                size: AllocationKind::of(&resources[key]).bytes(),
                life,
            },
        );
    }
    let mut memory = Memory::default();
    for pack in packs {
        let members = pack
            .members
            .iter()
            .filter_map(|&key| residents.remove(key))
            .collect();
        memory.allocate_pack(pack.whole, members, resources);
    }
    // wgpu tracks whole buffers, so resources take turns in one, and never lie side by side in it.
    let mut alike: IndexMap<Option<TextureShape>, Vec<Resident>> = IndexMap::new();
    let swapped = swapped(waves);
    for (key, resident) in residents {
        if options.optimize == Optimize::Off
            || resident.life == LiveRange::ALWAYS
            || resident.size == 0
            || options.exported.contains(&key)
            || swapped.contains_key(&key)
        {
            memory.allocate(AllocationKind::of(&resources[key]), [(key, 0)]);
        } else {
            alike
                .entry(resources[key].texture().copied())
                .or_default()
                .push(resident);
        }
    }
    for (texture, residents) in alike {
        for room in share(residents) {
            let kind = texture.map_or(AllocationKind::Buffer(room.size), AllocationKind::Texture);
            memory.allocate(kind, room.residents.into_iter().map(|key| (key, 0)));
        }
    }
    point_at_places(waves, resources, &memory);
    Ok(memory)
}

/// Gives each generated launch the sizes of its packs, and the starts of its ranges.
fn point_at_places(waves: &mut Waves, resources: &Resources, memory: &Memory) {
    for work in waves.iter_mut().flatten() {
        match work {
            Work::Block { body, .. } => point_at_places(body, resources, memory),
            Work::Launch(Call {
                arguments,
                indirection: Some(indirection),
                ..
            }) => {
                let mut table = LaidOut::clone(&indirection.table);
                for &Start {
                    at,
                    resource,
                    start,
                    stride,
                } in &indirection.starts
                {
                    let element = (memory.places[resource].offset + start) / u64::from(stride);
                    table.bytes[at..at + 4].copy_from_slice(&(element as u32).to_le_bytes());
                }
                let table = Arc::new(table);
                for argument in arguments {
                    match argument {
                        Argument::Value(value) if Arc::ptr_eq(value, &indirection.table) => {
                            *value = table.clone()
                        }
                        // No other binding is empty.
                        Argument::Slice(pack, _) if pack.is_empty() => {
                            pack.end = resources[pack.resource].extent()
                        }
                        _ => {}
                    }
                }
            }
            _ => {}
        }
    }
}
