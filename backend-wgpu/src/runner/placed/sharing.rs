//! Taking over a state that other executables share, and writing back to it.
//!
//! The state's own memory is the first device's copy of each persistent resource, so only the copies on the host and on
//! other devices need a refresh or a write-back.
#![allow(unsafe_code)]

use kernelgraph::{Site, internal::ResourceKey};

use super::{Placed, copies::Gather};
use crate::{Pending, state::coherence::Handover};

const STATE: Site = Site::Device(0);

impl Placed {
    /// Copies the stale resources from the state, before any later call.
    pub(super) fn refresh(
        &self,
        Handover {
            mut stale,
            written_back,
        }: Handover,
    ) {
        let placement = &self.core.placement;
        stale.retain(|&key| self.core.keeps(key) && placement.homes(key).any(|site| site != STATE));
        self.exclusively(|core| async move {
            let copied = async {
                if let Some(written_back) = written_back {
                    written_back.await?;
                }
                let reads = Vec::from_iter(stale.iter().map(|&key| {
                    let resource = &core.graph().resources[key];
                    core.contents.lock().fetch(key, resource)
                }));
                for (key, read) in stale.into_iter().zip(reads) {
                    let bytes = read.await?;
                    // SAFETY: the call holds every lock.
                    unsafe { core.scatter(core.graph().whole(key), &bytes, Some(STATE)) }?;
                }
                Ok(())
            };
            (copied.await).inspect_err(|error| core.break_down("the shared state", error))
        });
    }

    /// Puts what `changed` back in the state, once the calls so far are over.
    pub(super) fn write_back(&self, mut changed: Vec<ResourceKey>) -> Pending<()> {
        let placement = &self.core.placement;
        changed.retain(|&key| self.core.keeps(key) && !placement.rests_whole_at(key, STATE));
        self.exclusively(|core| async move {
            let whole = |&key| Gather::submit(&core, core.graph().whole(key));
            let reads: Vec<_> = changed.iter().map(whole).collect();
            for (key, read) in changed.into_iter().zip(reads) {
                // SAFETY: the call holds every lock.
                let bytes = unsafe { read.collect(&core, 0) }.await?;
                let resource = &core.graph().resources[key];
                core.contents.lock().store(key, resource, bytes)?;
            }
            core.outcome([])
        })
    }
}
