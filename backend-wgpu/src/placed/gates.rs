//! The gates that keep a placed graph's runs and calls in order.
//!
//! | gate | stands for | held by a run |
//! |---|---|---|
//! | a frame | one copy of the host's scratch; runs take the frames in turn | from its start to its end |
//! | a device | that device's queue, and so its memory | until all its work there is submitted |
//! | a persistent resource | the host's copy | until its last use there, and shared if it only reads |

use kernelgraph::{
    Site,
    internal::{GraphData, Hold, Placement, ResourceKey},
};
use slotmap::SecondaryMap;

/// Numbers the gates: frames, devices, then the host's persistent resources.
pub(super) struct Gates {
    frames: usize,
    devices: usize,
    resources: SecondaryMap<ResourceKey, u32>,
    pub count: usize,
}

fn hold(gate: usize, shared: bool) -> Hold {
    let gate = gate as u32;
    Hold { gate, shared }
}

impl Gates {
    pub fn new(graph: &GraphData, placement: &Placement, frames: usize) -> Self {
        let kept = graph.resources.iter().filter(|(key, resource)| {
            resource.lifetime.outlives_run() && placement.homes(*key).any(|at| at == Site::Host)
        });
        let devices = placement.shares.len();
        let first = frames + devices;
        let resources: SecondaryMap<_, _> = kept.map(|(key, _)| key).zip(first as u32..).collect();
        Self {
            frames,
            devices,
            count: first + resources.len(),
            resources,
        }
    }

    pub fn frame(&self, run: u64) -> u32 {
        (run % self.frames as u64) as u32
    }

    pub fn device(&self, device: usize) -> Hold {
        hold(self.frames + device, false)
    }

    /// What guards a resource at a site. The host's scratch is guarded by its frame.
    pub fn of(&self, resource: ResourceKey, site: Site, writes: bool) -> Option<Hold> {
        match site {
            Site::Device(device) => Some(self.device(device)),
            Site::Host => Some(hold(*self.resources.get(resource)? as usize, !writes)),
        }
    }

    /// Whoever has these comes after the end of every earlier run.
    pub fn all_frames(&self) -> Vec<Hold> {
        (0..self.frames).map(|gate| hold(gate, true)).collect()
    }

    pub fn all_devices(&self) -> Vec<Hold> {
        (0..self.devices).map(|at| self.device(at)).collect()
    }

    /// Whoever has these is alone.
    pub fn all(&self) -> Vec<Hold> {
        (0..self.count).map(|gate| hold(gate, false)).collect()
    }
}
