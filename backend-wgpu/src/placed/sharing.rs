//! Moving into and out of a state that other executables share.
//!
//! The state's own memory is the first device's copy of each persistent resource, so that needs no moving.
//! Copies elsewhere are brought up to date on the way in, and what is newer there is put back on the way out.
#![allow(unsafe_code)]

use kernelgraph::{Site, internal::ResourceKey};

use super::{Placed, copies::Gather};
use crate::Pending;

const STATE: Site = Site::Device(0);

impl Placed {
    /// Holds back the calls that follow until the state is `vacated`, and what `changed` in it has been copied.
    pub fn move_in(&self, vacated: Pending<()>, mut changed: Vec<ResourceKey>) {
        let placement = &self.core.placement;
        changed
            .retain(|&key| self.core.keeps(key) && placement.homes(key).any(|site| site != STATE));
        self.alone(|core| async move {
            let copied = async {
                vacated.await?;
                let reads = Vec::from_iter(changed.iter().map(|&key| {
                    let resource = &core.graph().resources[key];
                    core.contents.lock().fetch(key, resource)
                }));
                for (key, read) in changed.into_iter().zip(reads) {
                    let bytes = read.await?;
                    // SAFETY: the call holds every gate.
                    unsafe { core.scatter(core.graph().whole(key), &bytes, Some(STATE)) }?;
                }
                Ok(())
            };
            (copied.await).inspect_err(|error| core.break_down("the shared state", error))
        });
    }

    /// Puts what `changed` back in the state, once the calls so far are over.
    pub fn move_out(&self, mut changed: Vec<ResourceKey>) -> Pending<()> {
        let placement = &self.core.placement;
        changed.retain(|&key| self.core.keeps(key) && !placement.rests_whole_at(key, STATE));
        self.alone(|core| async move {
            let whole = |&key| Gather::submit(&core, core.graph().whole(key));
            let reads: Vec<_> = changed.iter().map(whole).collect();
            for queue in &core.queues {
                queue.submitted().await?;
            }
            for (key, read) in changed.into_iter().zip(reads) {
                // SAFETY: the call holds every gate.
                let bytes = unsafe { read.collect(&core, 0) }.await?;
                let resource = &core.graph().resources[key];
                core.contents.lock().store(key, resource, bytes)?;
            }
            core.outcome([])
        })
    }
}
