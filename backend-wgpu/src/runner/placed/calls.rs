//! The calls of a placed graph, each with the locks that it needs.
#![allow(unsafe_code)]

use std::sync::{Arc, atomic::Ordering::Relaxed};

use bytemuck::Pod;
use kernelgraph::{
    Result, Site, Value,
    internal::{NodeKey, ParameterKey, ResourceKey, Slice},
};

use super::{Core, Placed, copies::Gather, run::Failure};
use crate::{
    ExhaustedLoop, Pending, Profile, Transfer,
    engine::{Engine, Program},
    gpu::memory::Object,
    platform::MaybeSend,
    pool::LockRequest,
    runner::Runner,
    state::{
        coherence::{Handover, WriteBack},
        saved::{self, Contents},
    },
};

/// `run` blocks while more runs and calls than this are unfinished.
const MAX_QUEUED: usize = 128;

/// Leaves the error of a call that has already returned to the next run, and to the reads before that.
fn defer(next_run: &Failure, result: Result<()>) -> Result<()> {
    result.inspect_err(|error| _ = next_run.set(error.clone()))
}

impl Placed {
    /// Queues `submit` behind the first locks, and the future that it gives behind the second.
    fn call<T: MaybeSend + 'static, F: Future<Output = Result<T>> + MaybeSend + 'static>(
        &self,
        locks: [Vec<LockRequest>; 2],
        submit: impl FnOnce(Arc<Core>) -> F + MaybeSend + 'static,
    ) -> Pending<T> {
        let core = self.core.clone();
        Pending::pooled(self.queue.call(locks, move || submit(core)), |result| {
            result
        })
    }

    /// Queues work that starts after all earlier calls have ended, and ends before any later one starts.
    pub(super) fn exclusively<F: Future<Output = Result<()>> + MaybeSend + 'static>(
        &self,
        work: impl FnOnce(Arc<Core>) -> F + MaybeSend + 'static,
    ) -> Pending<()> {
        self.call([self.core.locks.all(), self.core.locks.all()], work)
    }

    fn change(
        &self,
        locks: Vec<LockRequest>,
        change: impl FnOnce(&Core) -> Result<()> + MaybeSend + 'static,
    ) {
        let next_run = self.cursor.next_failure.clone();
        self.call([locks, Vec::new()], move |core| {
            std::future::ready(defer(&next_run, change(&core)))
        });
    }

    /// Changes which objects a device's resources live in.
    fn rehouse(
        &self,
        device: usize,
        change: impl FnOnce(&mut Engine) -> Result<()> + MaybeSend + 'static,
    ) {
        self.change(vec![self.core.locks.device(device)], move |core| {
            change(&mut core.devices[device].0[0].engine())
        });
    }

    /// Gives the last run's error, or that of a change since, to a step that holds that run's frame.
    fn outcome(&self) -> impl FnOnce(&Core) -> Result<()> + use<> {
        let (run, changes) = (
            self.cursor.last_failure.clone(),
            self.cursor.next_failure.clone(),
        );
        move |core| core.outcome([&run, &changes])
    }

    pub fn gather<T: Pod + Send>(&self, slices: Vec<Slice>) -> Pending<Vec<Vec<T>>> {
        let frame = LockRequest {
            lock: self.core.locks.frame(self.cursor.runs.saturating_sub(1)),
            shared: true,
        };
        let (outcome, mut locks) = (self.outcome(), [Vec::new(), vec![frame]]);
        for (site, part) in slices
            .iter()
            .flat_map(|&slice| self.core.placement.locate(slice))
        {
            let request = self.core.locks.of(part.resource, site, false);
            locks[usize::from(site == Site::Host)].extend(request);
        }
        self.call(locks, move |core| {
            let reads = Vec::from_iter(slices.iter().map(|&slice| Gather::submit(&core, slice)));
            async move {
                outcome(&core)?;
                let mut all = Vec::new();
                for read in reads {
                    // SAFETY: this step holds the frame, and the lock of each part on the host.
                    all.push(unsafe { read.collect(&core, frame.lock) }.await?);
                }
                Ok(all)
            }
        })
    }
}

impl Runner for Placed {
    fn programs(&self) -> Vec<&Arc<Program>> {
        self.core.programs().collect()
    }

    fn site(&self, node: NodeKey) -> Option<Site> {
        self.core.placement.sites.get(node).copied()
    }

    fn transfers(&self) -> Vec<Transfer> {
        let steps = self.core.placement.steps.iter();
        steps
            .filter_map(|step| self.core.transfer(&step.action))
            .collect()
    }

    fn wait_for_room(&self) {
        self.queue.wait_for_at_most(MAX_QUEUED);
    }

    fn run(&mut self) -> Result<Pending<()>> {
        Ok(self.submit_run(false).map(drop))
    }

    fn profile(&mut self) -> Pending<Profile> {
        self.submit_run(true)
    }

    fn cancel(&self) {
        self.core.first_wanted.store(self.cursor.runs, Relaxed);
    }

    fn read_all(&self, slices: Vec<Slice>) -> Pending<Vec<Vec<u8>>> {
        self.gather(slices)
    }

    fn write(&self, slice: Slice, bytes: &[u8]) -> Result<()> {
        let bytes = bytes.to_vec();
        // SAFETY: the change holds the locks.
        let write = move |core: &Core| unsafe { core.scatter(slice, &bytes, None) };
        self.change(self.core.locks_to_write(slice.resource), write);
        Ok(())
    }

    fn set(&mut self, parameter: ParameterKey, value: Value) -> Result<()> {
        for device in 0..self.core.devices.len() {
            let value = value.clone();
            self.change(vec![self.core.locks.device(device)], move |core| {
                let mut stages = core.devices[device].0[1..].iter();
                stages.try_for_each(|stage| stage.engine().set(parameter, &value))
            });
        }
        if self.cursor.values.contains_key(parameter) {
            Arc::make_mut(&mut self.cursor.values)[parameter] = value;
        }
        Ok(())
    }

    fn import(&self, key: ResourceKey, object: Object) -> Result<()> {
        self.rehouse(0, move |engine| engine.import(key, object));
        Ok(())
    }

    fn take_over(&self, handover: Handover) -> Option<Box<dyn WriteBack>> {
        self.refresh(handover);
        let placed = self.clone();
        Some(Box::new(move |changed| placed.write_back(changed)))
    }

    /// Two resources that one device alone has change places there. Others go through the host, as do exported
    /// ones: the application holds their objects, and could not tell when those had changed places.
    fn swap(&self, a: ResourceKey, b: ResourceKey) -> Result<()> {
        let core = &self.core;
        let homes = |key| core.placement.homes(key).collect::<Vec<_>>();
        if let [Site::Device(device)] = homes(a)[..]
            && homes(a) == homes(b)
            && !(core.exports.contains_key(a) || core.exports.contains_key(b))
        {
            self.rehouse(device, move |engine| engine.swap(a, b));
            return Ok(());
        }
        let locks = [core.locks_to_write(a), core.locks_to_write(b)].concat();
        let ([a, b], next_run) = (
            [a, b].map(|key| core.graph().whole(key)),
            self.cursor.next_failure.clone(),
        );
        self.call([locks.clone(), locks], move |core| {
            let [first, second] = [a, b].map(|slice| Gather::submit(&core, slice));
            async move {
                let swapped = async {
                    // SAFETY: both steps hold the locks to write both resources.
                    unsafe {
                        let first = first.collect(&core, 0).await?;
                        core.scatter(a, &second.collect(&core, 0).await?, None)?;
                        core.scatter(b, &first, None)
                    }
                };
                defer(&next_run, swapped.await)
            }
        });
        Ok(())
    }

    fn finish(&self) -> Pending<()> {
        let (locks, outcome) = (&self.core.locks, self.outcome());
        self.call([locks.all_devices(), locks.all_frames()], move |core| {
            let ends: Vec<_> = core
                .programs()
                .map(|it| Pending::submitted(it.engine().finish()))
                .collect();
            async move {
                core.unobserved.take().and(outcome(&core))?;
                for end in ends {
                    end.await?;
                }
                Ok(())
            }
        })
    }

    fn exhausted_loops(&self) -> Pending<Vec<ExhaustedLoop>> {
        let (locks, outcome) = (&self.core.locks, self.outcome());
        self.call([locks.all_devices(), locks.all_frames()], move |core| {
            let reads: Vec<_> = core
                .programs()
                .map(|it| Pending::submitted(it.engine().exhausted_loops()))
                .collect();
            async move {
                outcome(&core)?;
                let mut all = Vec::new();
                for read in reads {
                    all.extend(read.await?);
                }
                Ok(all)
            }
        })
    }

    fn save_state(&self) -> Pending<Vec<Contents>> {
        let graph = self.core.graph();
        let slices = saved::persistent(graph).map(|key| graph.whole(key));
        self.gather(slices.collect())
            .map(|contents| contents.into_iter().map(Some).collect())
    }

    fn restore_state(&self, saved: Vec<(ResourceKey, Contents)>) -> Result<()> {
        self.change(self.core.locks.all(), |core| {
            core.broken.lock().take();
            saved.into_iter().try_for_each(|(key, data)| {
                let bytes = data.unwrap_or_else(|| saved::initial(&core.graph().resources[key]));
                // SAFETY: the change holds every lock.
                unsafe { core.scatter(core.graph().whole(key), &bytes, None) }
            })
        });
        Ok(())
    }
}
