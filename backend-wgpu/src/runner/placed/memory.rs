//! The host's copies of resources: one arena for the persistent ones, and one for each frame's scratch.
#![allow(unsafe_code)]

use std::{ptr::NonNull, slice};

use kernelgraph::{
    Result, Site, error,
    internal::{GraphData, Placement, ResourceKey, Slice},
};
use slotmap::SecondaryMap;

/// Resources start this far apart at least, so that tasks on different cores do not share cache lines.
const SPACING: u64 = 64;

/// Zeroed memory, aligned for any element that a task can ask for. Pages that are never touched cost nothing.
struct Arena(NonNull<[u128]>);

// SAFETY: it owns plain bytes, and gives them out only through `HostMemory`'s unsafe methods.
unsafe impl Send for Arena {}
// SAFETY: as above.
unsafe impl Sync for Arena {}

impl Arena {
    fn new(bytes: u64) -> Result<Self> {
        let words = usize::try_from(bytes.div_ceil(size_of::<u128>() as u64)).ok();
        let memory = words.and_then(|words| bytemuck::try_zeroed_slice_box(words).ok());
        let memory = memory.ok_or_else(|| {
            error!(
                Task,
                "the host is out of memory: the resources on it need {bytes} bytes in one piece"
            )
        })?;
        Ok(Self(NonNull::from(Box::leak(memory))))
    }
}

impl Drop for Arena {
    fn drop(&mut self) {
        // SAFETY: the pointer came from a box, and every view borrowed the arena.
        drop(unsafe { Box::from_raw(self.0.as_ptr()) });
    }
}

/// Some bytes of an arena. Only [`HostMemory::extent`] makes one, so it is in bounds.
#[derive(Clone, Copy)]
pub(super) struct Extent {
    start: usize,
    len: usize,
    persistent: bool,
}

pub(super) struct HostMemory {
    offsets: SecondaryMap<ResourceKey, u64>,
    persistent: Arena,
    frames: Vec<Arena>,
}

impl HostMemory {
    pub fn new(graph: &GraphData, placement: &Placement, frames: usize) -> Result<Self> {
        let (mut offsets, mut sizes) = (SecondaryMap::new(), [0_u64; 2]);
        for (key, resource) in &graph.resources {
            if placement.homes(key).any(|site| site == Site::Host) {
                let size = &mut sizes[usize::from(resource.lifetime.outlives_run())];
                offsets.insert(key, *size);
                let spaced = resource
                    .bytes(0..resource.extent())
                    .checked_next_multiple_of(SPACING);
                *size = size.saturating_add(spaced.unwrap_or(u64::MAX));
            }
        }
        let memory = Self {
            offsets,
            persistent: Arena::new(sizes[1])?,
            frames: (0..frames)
                .map(|_| Arena::new(sizes[0]))
                .collect::<Result<_>>()?,
        };
        for key in memory.offsets.keys() {
            if let Some(data) = &graph.resources[key].data {
                // SAFETY: nothing else has the memory yet.
                let bytes = unsafe { memory.bytes_mut(0, memory.extent(graph, graph.whole(key))) };
                let common = bytes.len().min(data.len());
                bytes[..common].copy_from_slice(&data[..common]);
            }
        }
        Ok(memory)
    }

    /// Where a checked slice lies. Unless it is empty, the host must be among its resource's homes.
    pub fn extent(&self, graph: &GraphData, slice: Slice) -> Extent {
        let resource = &graph.resources[slice.resource];
        assert!(slice.start <= slice.end && slice.end <= resource.extent());
        let start = || self.offsets[slice.resource] + resource.bytes(0..slice.start);
        Extent {
            start: if slice.is_empty() {
                0
            } else {
                start() as usize
            },
            len: resource.bytes(slice.range()) as usize,
            persistent: resource.lifetime.outlives_run(),
        }
    }

    #[inline]
    fn pointer(&self, frame: u32, extent: Extent) -> *mut u8 {
        let arena = if extent.persistent {
            &self.persistent
        } else {
            &self.frames[frame as usize]
        };
        arena.0.as_ptr().cast::<u8>().wrapping_add(extent.start)
    }

    /// # Safety
    ///
    /// Nothing may write the bytes while the view lives.
    #[inline]
    pub unsafe fn bytes(&self, frame: u32, extent: Extent) -> &[u8] {
        // SAFETY: the extent is within initialised memory, and the caller rules out writers.
        unsafe { slice::from_raw_parts(self.pointer(frame, extent), extent.len) }
    }

    /// # Safety
    ///
    /// Nothing else may use the bytes while the view lives.
    #[inline]
    #[allow(clippy::mut_from_ref)]
    pub unsafe fn bytes_mut(&self, frame: u32, extent: Extent) -> &mut [u8] {
        // SAFETY: the extent is within initialised memory, and the caller rules out other users.
        unsafe { slice::from_raw_parts_mut(self.pointer(frame, extent), extent.len) }
    }
}
