//! The locks that keep a placed graph's runs and calls in order.
//!
//! | lock | stands for | held by a run |
//! |---|---|---|
//! | a frame | one copy of the host's scratch; runs take the frames in turn | from its start to its end |
//! | a device | that device's queue, and so its memory | until all its work there is submitted |
//! | a persistent resource | the host's copy | until its last use there, and shared if it only reads |

use std::sync::Arc;

use kernelgraph::{
    Site,
    internal::{GraphData, Placement, ResourceKey},
};
use slotmap::SecondaryMap;

use crate::pool::{FifoLock, LockRequest};

/// Numbers the locks: frames, devices, then the host's persistent resources.
pub(super) struct Locks {
    frames: usize,
    devices: usize,
    resources: SecondaryMap<ResourceKey, u32>,
    count: usize,
}

fn request(lock: usize, shared: bool) -> LockRequest {
    let lock = lock as u32;
    LockRequest { lock, shared }
}

impl Locks {
    pub fn new(graph: &GraphData, placement: &Placement, frames: usize) -> Self {
        let kept = graph.resources.iter().filter(|(key, resource)| {
            resource.lifetime.outlives_run() && placement.homes(*key).any(|at| at == Site::Host)
        });
        // With no device, the first one's lock still orders the executables of a state.
        let devices = placement.shares.len().max(1);
        let first = frames + devices;
        let resources: SecondaryMap<_, _> = kept.map(|(key, _)| key).zip(first as u32..).collect();
        Self {
            frames,
            devices,
            count: first + resources.len(),
            resources,
        }
    }

    /// The first device's lock is the state's, and the others are new.
    pub fn create(&self, state: &Arc<FifoLock>) -> Vec<Arc<FifoLock>> {
        let mut all = Vec::from_iter((0..self.count).map(|_| Arc::default()));
        all[self.frames] = state.clone();
        all
    }

    pub fn frame(&self, run: u64) -> u32 {
        (run % self.frames as u64) as u32
    }

    pub fn device(&self, device: usize) -> LockRequest {
        request(self.frames + device, false)
    }

    /// What guards a resource at a site. The host's scratch is guarded by its frame.
    pub fn of(&self, resource: ResourceKey, site: Site, writes: bool) -> Option<LockRequest> {
        match site {
            Site::Device(device) => Some(self.device(device)),
            Site::Host => Some(request(*self.resources.get(resource)? as usize, !writes)),
        }
    }

    /// A step that holds these comes after the end of every earlier run.
    pub fn all_frames(&self) -> Vec<LockRequest> {
        (0..self.frames).map(|lock| request(lock, true)).collect()
    }

    pub fn all_devices(&self) -> Vec<LockRequest> {
        (0..self.devices).map(|at| self.device(at)).collect()
    }

    /// Holding these gives exclusive access to every copy of every resource.
    pub fn all(&self) -> Vec<LockRequest> {
        (0..self.count).map(|lock| request(lock, false)).collect()
    }
}
