//! Reading and writing a resource between runs, wherever its copies lie.
#![allow(unsafe_code)]

use bytemuck::Pod;
use kernelgraph::{
    Result, Site,
    internal::{ResourceKey, Slice},
};

use super::Core;
use crate::{Pending, pool::LockRequest};

/// A read that the devices have been asked for. Parts on the host have no pending result.
pub(super) struct Gather {
    slice: Slice,
    parts: Vec<(Slice, Option<Pending<Vec<u8>>>)>,
}

impl Gather {
    /// The caller holds the locks of the devices that have a part.
    pub fn submit(core: &Core, slice: Slice) -> Self {
        let ask = |(site, part)| match site {
            Site::Host => (part, None),
            Site::Device(device) => (part, Some(core.devices[device].read(part))),
        };
        let parts = core.placement.locate(slice).into_iter().map(ask).collect();
        Self { slice, parts }
    }

    /// # Safety
    ///
    /// The caller holds the resource's lock on the host, or for scratch the lock of `frame`.
    pub async unsafe fn collect<T: Pod>(self, core: &Core, frame: u32) -> Result<Vec<T>> {
        let resource = &core.graph().resources[self.slice.resource];
        let offset = |end| resource.bytes(self.slice.start..end) as usize;
        let len = offset(self.slice.end).checked_div(size_of::<T>());
        let mut elements = bytemuck::zeroed_vec(len.unwrap_or(0));
        let bytes: &mut [u8] = bytemuck::cast_slice_mut(&mut elements);
        for (part, pending) in self.parts {
            let target = &mut bytes[offset(part.start)..offset(part.end)];
            if let Some(pending) = pending {
                target.copy_from_slice(&pending.await?);
            } else {
                let extent = core.memory.extent(core.graph(), part);
                // SAFETY: the lock keeps writers away.
                target.copy_from_slice(unsafe { core.memory.bytes(frame, extent) });
            }
        }
        Ok(elements)
    }
}

impl Core {
    pub(super) fn locks_to_write(&self, resource: ResourceKey) -> Vec<LockRequest> {
        let homes = self.placement.homes(resource);
        homes
            .filter_map(|site| self.locks.of(resource, site, true))
            .collect()
    }

    /// Writes a persistent resource's copies, at all its homes but `spared`.
    ///
    /// # Safety
    ///
    /// The caller holds [`locks_to_write`](Self::locks_to_write).
    pub(super) unsafe fn scatter(
        &self,
        slice: Slice,
        bytes: &[u8],
        spared: Option<Site>,
    ) -> Result<()> {
        let homes = self.placement.homes(slice.resource);
        let sites = homes.filter(|&site| Some(site) != spared && !slice.is_empty());
        for (written, site) in sites.enumerate() {
            match site {
                Site::Device(device) => {
                    self.devices[device]
                        .write(slice, bytes)
                        .inspect_err(|error| {
                            if written > 0 {
                                self.lose_track(slice.resource, error);
                            }
                        })?
                }
                Site::Host => {
                    let extent = self.memory.extent(self.graph(), slice);
                    // SAFETY: the lock keeps all others away.
                    unsafe { self.memory.bytes_mut(0, extent) }.copy_from_slice(bytes);
                }
            }
        }
        Ok(())
    }
}
