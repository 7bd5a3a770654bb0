//! One run: what each step of a placement does.
//!
//! # Who may touch the host's memory
//!
//! Within a run, the placement orders any two steps of which one writes bytes that the other uses, and the graph
//! refused a task whose own writes overlap its other slices. Between jobs, a run holds its frame's lock throughout,
//! and each step holds the locks of the persistent resources that it uses. Every `unsafe` here rests on that.
#![allow(unsafe_code)]

use std::{
    sync::{Arc, OnceLock},
    task::Poll,
};

use kernelgraph::{
    Error, Result, TaskContext, Value, error,
    internal::{Action, HostValue, NodeKey, ParameterKey, Slice, TaskFunction, Views, catch_panic},
};
use parking_lot::Mutex;
use slotmap::SecondaryMap;

use super::{
    Core,
    memory::Extent,
    table::{TableStep, host_task},
    timings::Timings,
    unobserved::Report,
};
use crate::{
    Pending, Profile,
    engine::Engine,
    pool::{Job, Outcome, ReadyStep, Work},
    runner::{call::Reply, future_cell::FutureCell},
};

/// The first error of a run, once it has one.
pub(super) type Failure = Arc<OnceLock<Error>>;

/// The parameters that host tasks read.
pub(super) type Values = Arc<SecondaryMap<ParameterKey, Value>>;

/// What a device hands back.
enum Arrival {
    Ran(Option<Profile>),
    Bytes(Vec<u8>),
}

/// The two waits of a stage or a download.
#[derive(Default)]
struct DeviceWaits {
    submission: FutureCell<Pending<Arrival>>,
    arrival: FutureCell<Arrival>,
}

pub(super) struct Run {
    core: Arc<Core>,
    number: u64,
    frame: u32,
    values: Values,
    slots: Vec<DeviceWaits>,
    failure: Failure,
    timings: Option<Timings>,
    result: Mutex<Option<Reply<Report>>>,
}

impl Run {
    pub fn new(
        core: Arc<Core>,
        number: u64,
        values: Values,
        failure: Failure,
        timed: bool,
        reply: Reply<Report>,
    ) -> Self {
        Self {
            number,
            frame: core.locks.frame(number),
            values,
            slots: (0..core.table.slots)
                .map(|_| DeviceWaits::default())
                .collect(),
            failure,
            timings: timed.then(Timings::new),
            result: Mutex::new(Some(reply)),
            core,
        }
    }

    /// Apart from [`perform`](Self::perform), so that the loop over host tasks stays small.
    #[inline(never)]
    fn off_host(&self, job: &Arc<Job>, step: ReadyStep) -> Outcome {
        match self.core.table.steps[step.index as usize] {
            TableStep::Device { slot } => (self.on_device(job, step, &self.slots[slot]))
                .unwrap_or_else(|error| self.fail(error)),
            TableStep::End => self.end(),
            TableStep::Nothing | TableStep::Host { .. } => Outcome::Done,
        }
    }

    #[cold]
    fn fail(&self, error: Error) -> Outcome {
        _ = self.failure.set(error);
        Outcome::Failed
    }

    #[inline]
    fn context(&self) -> TaskContext<'_> {
        TaskContext::new(self.number, &self.core.first_wanted)
    }

    #[inline]
    fn skips(&self, step: ReadyStep) -> bool {
        self.notice_cancellation() || step.after_failure
    }

    #[inline]
    fn notice_cancellation(&self) -> bool {
        let cancelled = self.context().is_cancelled();
        if cancelled {
            (self.failure).get_or_init(|| error!(Cancelled, "run {} was cancelled", self.number));
        }
        cancelled
    }

    /// The table's steps start one before the placement's steps.
    fn action(&self, step: u32) -> &Action {
        &self.core.placement.steps[step as usize - 1].action
    }

    fn task_at(&self, step: u32) -> NodeKey {
        let &Action::Host {
            task: Some(node), ..
        } = self.action(step)
        else {
            unreachable!("the step has a body")
        };
        node
    }

    #[inline]
    fn call(&self, body: &TaskFunction, operands: &mut Operands<'_>) -> Result<Outcome> {
        let context = self.context();
        body.call(operands, &context)
            .map_err(|error| self.blame(operands.step, error))?;
        // A task that saw the cancellation may have left its work half done.
        Ok(if self.notice_cancellation() {
            Outcome::Failed
        } else {
            Outcome::Done
        })
    }

    #[cold]
    fn blame(&self, step: u32, error: Error) -> Error {
        let name = self.core.graph().node_name(self.task_at(step));
        error.in_node(&name)
    }

    #[inline(never)]
    fn time(
        &self,
        body: &TaskFunction,
        operands: &mut Operands<'_>,
        timings: &Timings,
        worker: usize,
    ) -> Result<Outcome> {
        let (node, start) = (
            self.core.graph().node(self.task_at(operands.step)),
            timings.now(),
        );
        let called = self.call(body, operands);
        timings.task(node, worker, start);
        called
    }

    /// Persistent data is transferred whatever failed, as the next run counts on where it lies.
    fn on_device(&self, job: &Arc<Job>, ready: ReadyStep, slots: &DeviceWaits) -> Result<Outcome> {
        let settles = *self.action(ready.index) == Action::Settle;
        let step = ready.index - u32::from(settles);
        let (skippable, moved) = match *self.action(step) {
            Action::Upload { slice, .. } | Action::Download { slice, .. } => {
                let lifetime = self.core.graph().resources[slice.resource].lifetime;
                (!lifetime.outlives_run(), Some(slice.resource))
            }
            Action::Stage { stage, .. } => (stage > 0, None),
            _ => unreachable!("the table has other steps for the host"),
        };
        let done = catch_panic(|| match *self.action(step) {
            _ if settles => self.settle(step, slots.arrival.poll(job, ready)),
            Action::Stage { .. } if !slots.submission.is_unused() => {
                slots.await_submission(job, ready)
            }
            _ if skippable && self.skips(ready) => Ok(Outcome::Failed),
            Action::Stage { .. } => self
                .submit(step, slots)
                .and_then(|()| slots.await_submission(job, ready)),
            _ => self.submit(step, slots).map(|()| Outcome::Done),
        });
        done.inspect_err(|error| {
            moved
                .into_iter()
                .for_each(|key| self.core.lose_track(key, error))
        })
    }

    fn submit(&self, step: u32, slots: &DeviceWaits) -> Result<()> {
        let (devices, timings) = (&self.core.devices, self.timings.as_ref());
        timings.inspect(|timings| timings.begin(step as usize - 1));
        match *self.action(step) {
            Action::Stage { device, stage } => {
                let (program, timed) = (&devices[device].0[stage], timings.is_some() && stage > 0);
                let timed = timed && program.context.device.info().timestamps;
                slots
                    .submission
                    .start(program.submit(async move |engine: &mut Engine| {
                        Ok(match timed {
                            true => Pending::submitted(engine.profile().await)
                                .so_far()?
                                .map(|spans| Arrival::Ran(Some(spans))),
                            false => Pending::submitted(engine.run().await)
                                .so_far()?
                                .map(|()| Arrival::Ran(None)),
                        })
                    }));
            }
            Action::Upload { device, slice } => {
                // SAFETY: the step declared this read.
                let bytes = unsafe { self.core.memory.bytes(self.frame, self.extent(slice)) };
                devices[device].write(slice, bytes)?;
                timings.inspect(|timings| timings.end(step as usize - 1, None));
            }
            Action::Download { device, slice } => {
                slots
                    .arrival
                    .start(devices[device].read(slice).so_far()?.map(Arrival::Bytes));
            }
            _ => unreachable!("nothing else is submitted"),
        }
        Ok(())
    }

    fn settle(&self, submitted: u32, arrival: Poll<Option<Result<Arrival>>>) -> Result<Outcome> {
        let arrival = match arrival {
            Poll::Pending => return Ok(Outcome::Waiting),
            Poll::Ready(None) => return Ok(Outcome::Failed),
            Poll::Ready(Some(arrival)) => arrival?,
        };
        let profile = match (arrival, self.action(submitted)) {
            (Arrival::Bytes(bytes), &Action::Download { slice, .. }) => {
                // SAFETY: the step declared this write.
                unsafe { self.core.memory.bytes_mut(self.frame, self.extent(slice)) }
                    .copy_from_slice(&bytes);
                None
            }
            (Arrival::Ran(profile), _) => profile,
            (Arrival::Bytes(_), _) => unreachable!("only a download gives bytes"),
        };
        (self.timings.as_ref()).inspect(|timings| timings.end(submitted as usize - 1, profile));
        Ok(Outcome::Done)
    }

    fn extent(&self, slice: Slice) -> Extent {
        self.core.memory.extent(self.core.graph(), slice)
    }

    fn end(&self) -> Outcome {
        let result = self.core.outcome([&self.failure]).map(|()| {
            let timings = self.timings.as_ref();
            timings.map_or_else(Profile::default, |timings| timings.profile(&self.core))
        });
        if let Some(reply) = self.result.lock().take() {
            reply.send(self.core.unobserved.report(result));
        }
        Outcome::Done
    }
}

impl DeviceWaits {
    /// A stage's step lasts until the device has been given all of it, so that later steps come behind it there.
    fn await_submission(&self, job: &Arc<Job>, step: ReadyStep) -> Result<Outcome> {
        let Poll::Ready(Some(submitted)) = self.submission.poll(job, step) else {
            return Ok(Outcome::Waiting);
        };
        self.arrival.start(submitted?);
        Ok(Outcome::Done)
    }
}

impl Work for Run {
    #[inline]
    fn perform(&self, job: &Arc<Job>, step: ReadyStep, worker: usize) -> Outcome {
        let &TableStep::Host {
            ref body,
            first,
            zeroed,
        } = &self.core.table.steps[step.index as usize]
        else {
            return self.off_host(job, step);
        };
        if self.skips(step) {
            return Outcome::Failed;
        }
        let mut operands = Operands {
            run: self,
            step: step.index,
            next_extent: first as usize,
            next_value: 0,
        };
        (0..zeroed).for_each(|_| operands.write().fill(0));
        let called = match (body, &self.timings) {
            (None, _) => return Outcome::Done,
            (Some(body), None) => self.call(body, &mut operands),
            (Some(body), Some(timings)) => self.time(body, &mut operands, timings, worker),
        };
        called.unwrap_or_else(|error| self.fail(error))
    }
}

/// Hands a host step what it declared. It asks for each operand once, in order, and as it declared it.
struct Operands<'a> {
    run: &'a Run,
    step: u32,
    next_extent: usize,
    next_value: usize,
}

impl Operands<'_> {
    #[inline]
    fn extent(&mut self) -> Extent {
        self.next_extent += 1;
        self.run.core.table.extents[self.next_extent - 1]
    }
}

impl<'a> Views<'a> for Operands<'a> {
    fn read(&mut self) -> &'a [u8] {
        let extent = self.extent();
        // SAFETY: the step declared this read; see the module's argument.
        unsafe { self.run.core.memory.bytes(self.run.frame, extent) }
    }

    #[inline]
    fn write(&mut self) -> &'a mut [u8] {
        let extent = self.extent();
        // SAFETY: the step declared this write, and gets it once.
        unsafe { self.run.core.memory.bytes_mut(self.run.frame, extent) }
    }

    fn value(&mut self) -> &'a Value {
        let run = self.run;
        let task = host_task(run.core.graph(), run.task_at(self.step));
        self.next_value += 1;
        match &task.values[self.next_value - 1] {
            HostValue::Parameter(key) => &run.values[*key],
            HostValue::Constant(value) => value,
        }
    }
}
