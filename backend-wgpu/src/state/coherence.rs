//! Keeps the copies of persistent resources up to date among the executables that share a state.
//!
//! The state's own memory is on the first device. A placed executable also keeps copies on the host and on other devices,
//! like a write-back cache. The executable that made the last call *owns* the state. When another one calls, the owner
//! writes back what it changed, and the new owner refreshes its stale copies. Both are ordinary calls, which the state's
//! lock puts in order.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering::Relaxed},
};

use foldhash::HashSet;
use kernelgraph::{Plan, internal::ResourceKey};
use parking_lot::{Mutex, MutexGuard};
use slotmap::SecondaryMap;

use crate::{Pending, platform::MaybeSend};

/// Queues the write-back of the resources that changed.
pub(crate) trait WriteBack: FnOnce(Vec<ResourceKey>) -> Pending<()> + MaybeSend {}
impl<T: FnOnce(Vec<ResourceKey>) -> Pending<()> + MaybeSend> WriteBack for T {}

#[derive(Default)]
pub(crate) struct Coherence {
    /// Counts the changes of owner.
    epoch: u64,
    /// The owner's, if it keeps copies.
    write_back: Option<Box<dyn WriteBack>>,
    /// The outcome of the last write-back, until the next owner takes it.
    written_back: Option<Pending<()>>,
    /// The last epoch in which each resource may have changed.
    changed_in: SecondaryMap<ResourceKey, u64>,
}

/// What a new owner must know.
pub(crate) struct Handover {
    /// The resources that may have changed since it last owned the state.
    pub stale: Vec<ResourceKey>,
    /// The outcome of the last owner's write-back. It is known once the new owner holds the state's lock.
    pub written_back: Option<Pending<()>>,
}

impl Coherence {
    fn changed_since(&self, epoch: u64) -> Vec<ResourceKey> {
        let recent = self.changed_in.iter().filter(|(_, when)| **when > epoch);
        recent.map(|(key, _)| key).collect()
    }

    fn end_epoch(&mut self) {
        if let Some(write_back) = self.write_back.take() {
            self.written_back = Some(write_back(self.changed_since(self.epoch - 1)));
        }
    }
}

/// An executable's part in a shared state.
pub(crate) struct Sharer {
    coherence: Arc<Mutex<Coherence>>,
    /// The resources that its runs change.
    written: Vec<ResourceKey>,
    /// Its latest epoch, and the latest in which it ran, or 0 for none. They change only while `coherence` is locked.
    epoch: AtomicU64,
    ran_in: AtomicU64,
}

/// What a call may change.
pub(crate) enum Changes<'a> {
    ByRunning,
    Only(&'a [ResourceKey]),
}

impl Sharer {
    pub fn new(coherence: Arc<Mutex<Coherence>>, plan: &Plan) -> Self {
        let (graph, mut uses) = (plan.graph().data(), Vec::new());
        let live = graph.nodes.iter().filter(|(key, _)| plan.runs(*key));
        live.for_each(|(_, node)| graph.append_uses(node, &mut uses));
        let written = uses.iter().filter(|used| used.access.writes());
        let mut written = HashSet::from_iter(written.map(|used| used.slice.resource));
        written.retain(|&key| graph.resources[key].lifetime.outlives_run());
        Self {
            coherence,
            written: written.into_iter().collect(),
            epoch: AtomicU64::new(0),
            ran_in: AtomicU64::new(0),
        }
    }

    /// Owns the state for one call, which must be queued before the guard is dropped.
    pub fn own(
        &self,
        changes: Changes<'_>,
        take_over: impl FnOnce(Handover) -> Option<Box<dyn WriteBack>>,
    ) -> MutexGuard<'_, Coherence> {
        let mut shared = self.coherence.lock();
        let last = self.epoch.load(Relaxed);
        if last == 0 || last != shared.epoch {
            shared.end_epoch();
            shared.epoch += 1;
            self.epoch.store(shared.epoch, Relaxed);
            let (stale, written_back) = (shared.changed_since(last), shared.written_back.take());
            shared.write_back = take_over(Handover {
                stale,
                written_back,
            });
        }
        let epoch = shared.epoch;
        let changed = match changes {
            Changes::ByRunning if self.ran_in.swap(epoch, Relaxed) == epoch => &[],
            Changes::ByRunning => &self.written[..],
            Changes::Only(resources) => resources,
        };
        (shared.changed_in).extend(changed.iter().map(|&key| (key, epoch)));
        shared
    }

    /// Has the owner write back, and leaves the state with none. Returns the outcome of that.
    pub fn release(&self) -> Option<Pending<()>> {
        let mut shared = self.coherence.lock();
        shared.end_epoch();
        shared.epoch += 1;
        shared.written_back.take()
    }
}

/// What the executable changed outlives it.
impl Drop for Sharer {
    fn drop(&mut self) {
        let mut shared = self.coherence.lock();
        if *self.epoch.get_mut() == shared.epoch {
            shared.end_epoch();
        }
    }
}
