//! The calls between runs. Each is a job of two steps: one submits to devices, and one waits for them.
#![allow(unsafe_code)]

use std::sync::Arc;

use bytemuck::Pod;
use futures_channel::oneshot;
use kernelgraph::{
    Result, Site, Value,
    internal::{DagBuilder, Hold, Job, Outcome, ParameterKey, ResourceKey, Slice, Turn},
};
use parking_lot::Mutex;

use super::{
    Core, Errand, Placed,
    waiting::{Slot, guarded},
};
use crate::{
    Pending, SavedState,
    pending::abandoned,
    platform::{BoxFn, BoxFuture, MaybeSend},
    saved_state,
    single::Single,
};

pub(super) struct Call {
    submit: Mutex<Option<BoxFn<BoxFuture<Result<()>>>>>,
    rest: Slot<()>,
}

impl Call {
    /// A panic drops the call's sender, and its result says that it was abandoned.
    pub fn perform(&self, job: &Arc<Job<Errand>>, turn: Turn) -> Outcome {
        let submit = self.submit.lock().take();
        match submit {
            Some(submit) => _ = guarded(|| Ok(submit())).map(|rest| self.rest.start(rest)),
            None if self.rest.poll(job, turn).is_pending() => return Outcome::Waiting,
            None => {}
        }
        Outcome::Done
    }
}

/// A read that the devices have been asked for. Parts on the host have no pending result.
struct Gather {
    slice: Slice,
    parts: Vec<(Slice, Option<Pending<Vec<u8>>>)>,
}

impl Gather {
    /// The caller holds the gates of the devices that have a part.
    fn submit(core: &Core, slice: Slice) -> Self {
        let ask = |(site, part)| match site {
            Site::Host => (part, None),
            Site::Device(device) => (part, Some(core.queues[device].read(part))),
        };
        let parts = core.placement.locate(slice).into_iter().map(ask).collect();
        Self { slice, parts }
    }

    /// # Safety
    ///
    /// The caller holds the resource's gate on the host, or for scratch the gate of `frame`.
    async unsafe fn collect<T: Pod>(self, core: &Core, frame: u32) -> Result<Vec<T>> {
        let resource = &core.graph().resources[self.slice.resource];
        let offset = |end| resource.bytes(self.slice.start..end) as usize;
        let len = offset(self.slice.end)
            .checked_div(size_of::<T>())
            .unwrap_or(0);
        let mut data: Vec<u8> = Vec::new();
        for (part, pending) in self.parts {
            data.resize(offset(part.start), 0);
            match pending {
                Some(pending) => data.extend(pending.await?),
                // SAFETY: the gate keeps writers away.
                None => data.extend(unsafe {
                    core.memory
                        .bytes(frame, core.memory.extent(core.graph(), part))
                }),
            }
        }
        let mut elements = bytemuck::zeroed_vec(len);
        bytemuck::cast_slice_mut(&mut elements)[..data.len()].copy_from_slice(&data);
        Ok(elements)
    }
}

impl Core {
    /// Writes every copy of a persistent resource.
    ///
    /// # Safety
    ///
    /// The caller holds [`gates_to_write`](Self::gates_to_write).
    unsafe fn scatter(&self, slice: Slice, bytes: &[u8]) -> Result<()> {
        for site in self
            .placement
            .homes(slice.resource)
            .filter(|_| !slice.is_empty())
        {
            match site {
                Site::Device(device) => self.queues[device].write(slice, bytes)?,
                Site::Host => {
                    let extent = self.memory.extent(self.graph(), slice);
                    // SAFETY: the gate keeps all others away.
                    unsafe { self.memory.bytes_mut(0, extent) }.copy_from_slice(bytes);
                }
            }
        }
        Ok(())
    }

    /// Keeps the error of a call that has already returned.
    fn defer(&self, result: Result<()>) -> Result<()> {
        result.inspect_err(|error| _ = self.deferred.lock().get_or_insert(error.clone()))
    }

    fn gates_to_write(&self, resource: ResourceKey) -> Vec<Hold> {
        let homes = self.placement.homes(resource);
        homes
            .filter_map(|site| self.gates.of(resource, site, true))
            .collect()
    }

    fn device_gates(&self) -> Vec<Hold> {
        (0..self.queues.len())
            .map(|device| self.gates.device(device))
            .collect()
    }
}

impl Placed {
    /// Queues `submit` behind the first gates, and the future that it gives behind the second.
    fn call<T: MaybeSend + 'static, F: Future<Output = Result<T>> + MaybeSend + 'static>(
        &self,
        [first, second]: [Vec<Hold>; 2],
        submit: impl FnOnce(Arc<Core>) -> F + MaybeSend + 'static,
    ) -> Pending<T> {
        let (core, (sender, receiver)) = (self.core.clone(), oneshot::channel());
        let submit = move || -> BoxFuture<Result<()>> {
            let rest = submit(core);
            Box::pin(async move {
                _ = sender.send(rest.await);
                Ok(())
            })
        };
        let mut dag = DagBuilder::default();
        let submitted = dag.add([], first);
        dag.add([submitted], second);
        let call = Call {
            submit: Mutex::new(Some(Box::new(submit))),
            rest: Slot::default(),
        };
        self.flow
            .submit(&Arc::new(dag.build()), 0, Errand::Call(call));
        Pending::awaited(async { receiver.await.map_err(|_| abandoned())? })
    }

    /// Queues a change behind `gates`, and leaves its error to the next run or read.
    fn change(
        &self,
        gates: Vec<Hold>,
        change: impl FnOnce(&Core) -> Result<()> + MaybeSend + 'static,
    ) {
        self.call([gates, Vec::new()], move |core| {
            std::future::ready(core.defer(change(&core)))
        });
    }

    /// Gives the last run's error, or that of a change since, to a step that holds [`Self::last_frame`].
    fn outcome(&self) -> impl FnOnce(&Core) -> Result<()> + use<> {
        let failure = self.last_failure.clone();
        move |core| {
            let error = failure
                .get()
                .cloned()
                .or_else(|| core.deferred.lock().clone());
            error.map_or(Ok(()), Err)
        }
    }

    fn last_frame(&self) -> Hold {
        Hold {
            gate: self.core.gates.frame(self.runs.saturating_sub(1)),
            shared: true,
        }
    }

    fn gather<T: Pod + Send>(&self, slices: Vec<Slice>) -> Pending<Vec<Vec<T>>> {
        let (frame, outcome) = (self.last_frame(), self.outcome());
        let mut gates = [Vec::new(), vec![frame]];
        for (site, part) in slices
            .iter()
            .flat_map(|&slice| self.core.placement.locate(slice))
        {
            let hold = self.core.gates.of(part.resource, site, false);
            gates[usize::from(site == Site::Host)].extend(hold);
        }
        self.call(gates, move |core| {
            let reads: Vec<_> = slices
                .into_iter()
                .map(|slice| Gather::submit(&core, slice))
                .collect();
            async move {
                outcome(&core)?;
                let mut all = Vec::new();
                for read in reads {
                    // SAFETY: this step holds the frame, and the gate of each part on the host.
                    all.push(unsafe { read.collect(&core, frame.gate) }.await?);
                }
                Ok(all)
            }
        })
    }

    pub fn read<T: Pod + Send>(&self, slice: Slice) -> Pending<Vec<T>> {
        self.gather(vec![slice])
            .map(|mut all| all.pop().unwrap_or_default())
    }

    pub fn write(&self, slice: Slice, bytes: Vec<u8>) {
        // SAFETY: the change holds the gates.
        let write = move |core: &Core| unsafe { core.scatter(slice, &bytes) };
        self.change(self.core.gates_to_write(slice.resource), write);
    }

    pub fn set(&self, parameter: ParameterKey, value: Value) {
        for device in 0..self.core.queues.len() {
            let value = value.clone();
            self.change(vec![self.core.gates.device(device)], move |core| {
                core.queues[device].stages[1..]
                    .iter()
                    .try_for_each(|stage| {
                        let value = value.clone();
                        stage.change(move |engine| engine.set(parameter, &value))
                    })
            });
        }
    }

    /// Two resources that one device alone has change places there. Others go through the host.
    pub fn swap(&self, a: ResourceKey, b: ResourceKey) {
        let core = &self.core;
        let homes = |key| core.placement.homes(key).collect::<Vec<_>>();
        let gates = [core.gates_to_write(a), core.gates_to_write(b)].concat();
        if let [Site::Device(device)] = homes(a)[..]
            && homes(a) == homes(b)
        {
            return self.change(gates, move |core| {
                core.queues[device].stages[0].change(move |engine| engine.swap(a, b))
            });
        }
        let [a, b] = [a, b].map(|key| core.graph().whole(key));
        self.call([gates.clone(), gates], move |core| {
            let [first, second] = [a, b].map(|slice| Gather::submit(&core, slice));
            async move {
                let swapped = async {
                    // SAFETY: both steps hold the gates to write both resources.
                    unsafe {
                        let (first, second) = (
                            first.collect(&core, 0).await?,
                            second.collect(&core, 0).await?,
                        );
                        core.scatter(a, &second)
                            .and_then(|()| core.scatter(b, &first))
                    }
                };
                core.defer(swapped.await)
            }
        });
    }

    pub fn finish(&self) -> Pending<()> {
        let frames = (0..self.core.gates.frames as u32).map(|gate| Hold { gate, shared: true });
        let outcome = self.outcome();
        self.call([self.core.device_gates(), frames.collect()], move |core| {
            let stages = core.queues.iter().flat_map(|queue| &queue.stages);
            let ends: Vec<_> = stages.map(Single::finish).collect();
            async move {
                outcome(&core)?;
                for end in ends {
                    end.await?;
                }
                Ok(())
            }
        })
    }

    pub fn save_state(&self) -> Pending<SavedState> {
        let graph = self.core.graph();
        let describe = |key| (graph.resources[key].name.clone(), graph.whole(key));
        let (names, slices): (Vec<_>, _) = saved_state::persistent(graph).map(describe).unzip();
        self.gather(slices).map(|contents| SavedState {
            resources: names
                .into_iter()
                .zip(contents.into_iter().map(Some))
                .collect(),
        })
    }

    pub fn restore_state(&self, saved: Vec<(ResourceKey, Option<Vec<u8>>)>) {
        for (key, data) in saved {
            let (resource, whole) = (
                &self.core.graph().resources[key],
                self.core.graph().whole(key),
            );
            let mut bytes =
                data.unwrap_or_else(|| resource.data.as_deref().unwrap_or_default().to_vec());
            bytes.resize(resource.bytes(whole.range()) as usize, 0);
            self.write(whole, bytes);
        }
    }
}
