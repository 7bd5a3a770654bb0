//! The calls between runs. Each is a job of two steps: one submits to devices, and one waits for them.
#![allow(unsafe_code)]

use std::sync::Arc;

use bytemuck::Pod;
use futures_channel::oneshot;
use kernelgraph::{
    Result, Site, Value,
    internal::{
        DagBuilder, Hold, Job, Outcome, ParameterKey, ResourceKey, Slice, Turn, catch_panic,
    },
};
use parking_lot::Mutex;

use super::{Core, Errand, Placed, copies::Gather, run::Failure, waiting::Slot};
use crate::{
    ExhaustedLoop, Pending,
    engine::Engine,
    platform::{BoxFn, BoxFuture, MaybeSend},
    saved_state::{self, Contents},
    single::Single,
};

pub(super) struct Call {
    submit: Mutex<Option<BoxFn<BoxFuture<Result<()>>>>>,
    rest: Slot<()>,
}

impl Call {
    /// A panic drops the call's sender, and its result says that it was abandoned.
    #[inline(never)]
    pub fn perform(&self, job: &Arc<Job<Errand>>, turn: Turn) -> Outcome {
        let submit = self.submit.lock().take();
        match submit {
            Some(submit) => _ = catch_panic(|| Ok(submit())).map(|rest| self.rest.start(rest)),
            None if self.rest.poll(job, turn).is_pending() => return Outcome::Waiting,
            None => {}
        }
        Outcome::Done
    }
}

/// Leaves the error of a call that has already returned to the next run, and to the reads before that.
fn defer(next_run: &Failure, result: Result<()>) -> Result<()> {
    result.inspect_err(|error| _ = next_run.set(error.clone()))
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
        Pending::pooled(receiver, |result| result)
    }

    /// Queues work that starts after all earlier calls have ended, and ends before any later one starts.
    pub(super) fn alone<F: Future<Output = Result<()>> + MaybeSend + 'static>(
        &self,
        work: impl FnOnce(Arc<Core>) -> F + MaybeSend + 'static,
    ) -> Pending<()> {
        self.call([self.core.gates.all(), self.core.gates.all()], work)
    }

    fn change(
        &self,
        gates: Vec<Hold>,
        change: impl FnOnce(&Core) -> Result<()> + MaybeSend + 'static,
    ) {
        let next_run = self.cursor.next_failure.clone();
        self.call([gates, Vec::new()], move |core| {
            std::future::ready(defer(&next_run, change(&core)))
        });
    }

    /// Changes which objects a device's resources live in.
    pub fn rehouse(
        &self,
        device: usize,
        change: impl FnOnce(&mut Engine) -> Result<()> + MaybeSend + 'static,
    ) {
        self.change(vec![self.core.gates.device(device)], move |core| {
            core.queues[device].stages[0].change(change)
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

    fn gather<T: Pod + Send>(&self, slices: Vec<Slice>) -> Pending<Vec<Vec<T>>> {
        let frame = Hold {
            gate: self.core.gates.frame(self.cursor.runs.saturating_sub(1)),
            shared: true,
        };
        let (outcome, mut gates) = (self.outcome(), [Vec::new(), vec![frame]]);
        for (site, part) in slices
            .iter()
            .flat_map(|&slice| self.core.placement.locate(slice))
        {
            let hold = self.core.gates.of(part.resource, site, false);
            gates[usize::from(site == Site::Host)].extend(hold);
        }
        self.call(gates, move |core| {
            let reads = Vec::from_iter(slices.iter().map(|&slice| Gather::submit(&core, slice)));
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
        let write = move |core: &Core| unsafe { core.scatter(slice, &bytes, None) };
        self.change(self.core.gates_to_write(slice.resource), write);
    }

    pub fn set(&mut self, parameter: ParameterKey, value: Value) {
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
        if self.cursor.values.contains_key(parameter) {
            Arc::make_mut(&mut self.cursor.values)[parameter] = value;
        }
    }

    /// Two resources that one device alone has change places there. Others go through the host, as do exported
    /// ones: the application holds their objects, and could not tell when those had changed places.
    pub fn swap(&self, a: ResourceKey, b: ResourceKey) {
        let core = &self.core;
        let homes = |key| core.placement.homes(key).collect::<Vec<_>>();
        if let [Site::Device(device)] = homes(a)[..]
            && homes(a) == homes(b)
            && !(core.exports.contains_key(a) || core.exports.contains_key(b))
        {
            return self.rehouse(device, move |engine| engine.swap(a, b));
        }
        let gates = [core.gates_to_write(a), core.gates_to_write(b)].concat();
        let ([a, b], next_run) = (
            [a, b].map(|key| core.graph().whole(key)),
            self.cursor.next_failure.clone(),
        );
        self.call([gates.clone(), gates], move |core| {
            let [first, second] = [a, b].map(|slice| Gather::submit(&core, slice));
            async move {
                let swapped = async {
                    // SAFETY: both steps hold the gates to write both resources.
                    unsafe {
                        let first = first.collect(&core, 0).await?;
                        core.scatter(a, &second.collect(&core, 0).await?, None)?;
                        core.scatter(b, &first, None)
                    }
                };
                defer(&next_run, swapped.await)
            }
        });
    }

    pub fn finish(&self) -> Pending<()> {
        let (gates, outcome) = (&self.core.gates, self.outcome());
        self.call([gates.all_devices(), gates.all_frames()], move |core| {
            let stages = core.queues.iter().flat_map(|queue| &queue.stages);
            let ends: Vec<_> = stages.map(Single::finish).collect();
            async move {
                core.untold.tell().and(outcome(&core))?;
                for end in ends {
                    end.await?;
                }
                Ok(())
            }
        })
    }

    pub fn exhausted_loops(&self) -> Pending<Vec<ExhaustedLoop>> {
        let (gates, outcome) = (&self.core.gates, self.outcome());
        self.call([gates.all_devices(), gates.all_frames()], move |core| {
            let stages = core.queues.iter().flat_map(|queue| &queue.stages);
            let reads: Vec<_> = stages.map(Single::exhausted_loops).collect();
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

    pub fn save_state(&self) -> Pending<Vec<Contents>> {
        let graph = self.core.graph();
        let slices = saved_state::persistent(graph).map(|key| graph.whole(key));
        self.gather(slices.collect())
            .map(|contents| contents.into_iter().map(Some).collect())
    }

    pub fn restore_state(&self, saved: Vec<(ResourceKey, Contents)>) {
        self.change(self.core.gates.all(), |core| {
            core.broken.lock().take();
            saved.into_iter().try_for_each(|(key, data)| {
                let bytes =
                    data.unwrap_or_else(|| saved_state::initial(&core.graph().resources[key]));
                // SAFETY: the change holds every gate.
                unsafe { core.scatter(core.graph().whole(key), &bytes, None) }
            })
        });
    }
}
