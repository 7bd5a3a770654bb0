//! One run: what each step of a placement does.
//!
//! # Who may touch the host's memory
//!
//! Within a run, the placement orders any two steps of which one writes bytes that the other uses, and the graph
//! refused a task whose own writes overlap its other slices. Between jobs, a run holds its frame's gate throughout,
//! and each step holds the gates of the persistent resources that it uses. Every `unsafe` here rests on that.
#![allow(unsafe_code)]

use std::{
    sync::{Arc, OnceLock},
    task::Poll,
};

use futures_channel::oneshot;
use kernelgraph::{
    Error, Result, Site, TaskContext, error,
    internal::{
        Action, Dag, DagBuilder, GraphData, Hold, HostTask, Job, NodeKey, NodeKind, Outcome,
        Placement, Slice, Turn, Views,
    },
};
use parking_lot::Mutex;

use super::{
    Core, Errand, Gates,
    memory::{Extent, HostMemory},
    timings::Timings,
    waiting::{Slot, guarded},
};
use crate::{Pending, Profile, pending::abandoned};

/// A placement's steps in the form that a run follows, between a start and an end.
pub(super) struct Script {
    pub dag: Arc<Dag>,
    lines: Vec<Line>,
    /// For each host step in turn: what it zeroes, reads and writes.
    extents: Vec<Extent>,
    slots: usize,
}

enum Line {
    Nothing,
    Host {
        task: Option<(NodeKey, HostTask)>,
        /// Where its three kinds of extent start, and where the last ends.
        bounds: [usize; 4],
    },
    /// Looked up in the placement. A submission and its `Settle` share a slot.
    Device {
        slot: usize,
    },
    End,
}

impl Script {
    pub fn new(
        graph: &GraphData,
        placement: &Placement,
        memory: &HostMemory,
        gates: &Gates,
    ) -> Self {
        let frame = [Hold {
            gate: 0,
            shared: false,
        }];
        let (mut dag, mut lines, mut extents) =
            (DagBuilder::default(), vec![Line::Nothing], vec![]);
        let (start, mut slots) = (dag.add([], frame), 0);
        let mut is_last = vec![true; placement.steps.len() + 1];
        for step in &placement.steps {
            let after = step.after.iter().map(|earlier| earlier + 1);
            let after = after.chain(step.after.is_empty().then_some(start));
            let kept = step.kept_on_host.iter();
            let holds =
                kept.filter_map(|&(resource, writes)| gates.of(resource, Site::Host, writes));
            dag.add(
                after.inspect(|&earlier| is_last[earlier as usize] = false),
                holds.chain(step.action.device().map(|device| gates.device(device))),
            );
            lines.push(match &step.action {
                Action::Join => Line::Nothing,
                Action::Host { zero, task } => {
                    let task = task.and_then(|node| match &graph.nodes[node].kind {
                        NodeKind::Host(task) => Some((node, HostTask::clone(task))),
                        _ => None,
                    });
                    let slices = task
                        .as_ref()
                        .map(|(_, task)| task.slices.split_at(task.reads));
                    let (reads, writes) = slices.unwrap_or_default();
                    let bounds = [&[], &zero[..], reads, writes].map(|slices| {
                        extents.extend(slices.iter().map(|&slice| memory.extent(graph, slice)));
                        extents.len()
                    });
                    Line::Host { task, bounds }
                }
                Action::Settle => {
                    slots += 1;
                    Line::Device { slot: slots - 1 }
                }
                _ => Line::Device { slot: slots },
            });
        }
        dag.add(
            (0..)
                .zip(is_last)
                .filter_map(|(step, last)| last.then_some(step)),
            frame,
        );
        lines.push(Line::End);
        Self {
            dag: Arc::new(dag.build()),
            lines,
            extents,
            slots,
        }
    }
}

/// What a device hands back.
enum Arrival {
    Ran(Option<Profile>),
    Bytes(Vec<u8>),
}

pub(super) struct Run {
    core: Arc<Core>,
    number: u64,
    frame: u32,
    slots: Vec<Slot<Arrival>>,
    pub failure: Arc<OnceLock<Error>>,
    timings: Option<Timings>,
    result: Mutex<Option<oneshot::Sender<Result<Profile>>>>,
}

impl Run {
    pub fn new(core: Arc<Core>, number: u64, timed: bool) -> (Self, Pending<Profile>) {
        let (sender, receiver) = oneshot::channel();
        let run = Self {
            number,
            frame: core.gates.frame(number),
            slots: (0..core.script.slots).map(|_| Slot::default()).collect(),
            failure: Arc::default(),
            timings: timed.then(Timings::new),
            result: Mutex::new(Some(sender)),
            core,
        };
        (
            run,
            Pending::awaited(async { receiver.await.map_err(|_| abandoned())? }),
        )
    }

    #[inline]
    pub fn perform(&self, job: &Arc<Job<Errand>>, turn: Turn, worker: usize) -> Outcome {
        let result = match &self.core.script.lines[turn.step as usize] {
            Line::Nothing => Ok(Outcome::Done),
            Line::Host { .. } if self.skips(turn) => Ok(Outcome::Failed),
            Line::Host { task, bounds } => self.on_host(task.as_ref(), bounds, worker),
            Line::Device { slot } => guarded(|| self.on_device(job, turn, &self.slots[*slot])),
            Line::End => Ok(self.end()),
        };
        result.unwrap_or_else(|error| {
            _ = self.failure.set(error);
            Outcome::Failed
        })
    }

    #[inline]
    fn context(&self) -> TaskContext<'_> {
        TaskContext::new(self.number, &self.core.first_wanted)
    }

    #[inline]
    fn skips(&self, turn: Turn) -> bool {
        self.notice_cancellation() || turn.doomed
    }

    #[inline]
    fn notice_cancellation(&self) -> bool {
        let cancelled = self.context().is_cancelled();
        if cancelled {
            (self.failure).get_or_init(|| error!(Cancelled, "run {} was cancelled", self.number));
        }
        cancelled
    }

    #[inline]
    fn on_host(
        &self,
        task: Option<&(NodeKey, HostTask)>,
        bounds: &[usize; 4],
        worker: usize,
    ) -> Result<Outcome> {
        let (memory, frame) = (&self.core.memory, self.frame);
        let extents = |kind: usize| self.core.script.extents[bounds[kind]..bounds[kind + 1]].iter();
        // SAFETY: the step declared these writes; see the module's argument.
        let write = |&extent: &Extent| unsafe { memory.bytes_mut(frame, extent) };
        // SAFETY: the step declared these reads.
        let read = |&extent: &Extent| unsafe { memory.bytes(frame, extent) };
        let timed = self
            .timings
            .as_ref()
            .map(|timings| (timings, timings.now()));
        extents(0).map(write).for_each(|bytes| bytes.fill(0));
        let Some((node, task)) = task else {
            return Ok(Outcome::Done);
        };
        let mut views = Views {
            reads: &mut extents(1).map(read),
            writes: &mut extents(2).map(write),
        };
        let called =
            guarded(|| (task.call(&mut views, &self.context())).map_err(|cause| describe(&*cause)));
        let graph = self.core.graph();
        if let Some((timings, start)) = timed {
            timings.task(graph.node(*node), worker, start);
        }
        called.map_err(|error| error.context(format_args!("node `{}`", graph.node_name(*node))))?;
        // A task that saw the cancellation may have left its work half done.
        Ok(if self.notice_cancellation() {
            Outcome::Failed
        } else {
            Outcome::Done
        })
    }

    /// Persistent data is transferred whatever failed, as the next run counts on where it lies.
    fn on_device(
        &self,
        job: &Arc<Job<Errand>>,
        turn: Turn,
        slot: &Slot<Arrival>,
    ) -> Result<Outcome> {
        let (core, index) = (&*self.core, turn.step as usize - 1);
        let is_scratch = |slice: Slice| {
            !core.graph().resources[slice.resource]
                .lifetime
                .outlives_run()
        };
        let action = &core.placement.steps[index].action;
        match *action {
            Action::Stage { stage: 1.., .. } if self.skips(turn) => return Ok(Outcome::Failed),
            Action::Upload { slice, .. } | Action::Download { slice, .. }
                if is_scratch(slice) && self.skips(turn) =>
            {
                return Ok(Outcome::Failed);
            }
            Action::Settle => return self.settle(index - 1, slot.poll(job, turn)),
            _ => {}
        }
        self.timings
            .as_ref()
            .inspect(|timings| timings.begin(index));
        match *action {
            Action::Stage { device, stage } => {
                let (queue, timed) = (&core.queues[device], self.timings.is_some() && stage > 0);
                let (_submitting, stage) = (queue.lock(), &queue.stages[stage]);
                if timed && stage.setting.device.info().timestamps {
                    slot.start(
                        stage
                            .profile()
                            .so_far()?
                            .map(|spans| Arrival::Ran(Some(spans))),
                    );
                } else {
                    slot.start(stage.run().so_far()?.map(|()| Arrival::Ran(None)));
                }
            }
            Action::Upload { device, slice } => {
                // SAFETY: the step declared this read.
                let bytes = unsafe {
                    core.memory
                        .bytes(self.frame, core.memory.extent(core.graph(), slice))
                };
                core.queues[device].write(slice, bytes)?;
                self.timings
                    .as_ref()
                    .inspect(|timings| timings.end(index, None));
            }
            Action::Download { device, slice } => {
                slot.start(
                    core.queues[device]
                        .read(slice)
                        .so_far()?
                        .map(Arrival::Bytes),
                );
            }
            _ => unreachable!("the script has other lines for the host"),
        }
        Ok(Outcome::Done)
    }

    fn settle(&self, submitted: usize, arrival: Poll<Option<Result<Arrival>>>) -> Result<Outcome> {
        let core = &*self.core;
        let arrival = match arrival {
            Poll::Pending => return Ok(Outcome::Waiting),
            Poll::Ready(None) => return Ok(Outcome::Failed),
            Poll::Ready(Some(arrival)) => arrival?,
        };
        let profile = match (arrival, &core.placement.steps[submitted].action) {
            (Arrival::Bytes(bytes), &Action::Download { slice, .. }) => {
                let extent = core.memory.extent(core.graph(), slice);
                // SAFETY: the step declared this write.
                unsafe { core.memory.bytes_mut(self.frame, extent) }.copy_from_slice(&bytes);
                None
            }
            (Arrival::Ran(profile), _) => profile,
            (Arrival::Bytes(_), _) => unreachable!("only a download gives bytes"),
        };
        self.timings
            .as_ref()
            .inspect(|timings| timings.end(submitted, profile));
        Ok(Outcome::Done)
    }

    fn end(&self) -> Outcome {
        if let Some(error) = self.core.deferred.lock().take() {
            _ = self.failure.set(error);
        }
        let profile = || {
            self.timings
                .as_ref()
                .map(|timings| timings.profile(&self.core))
        };
        let result =
            (self.failure.get().cloned()).map_or_else(|| Ok(profile().unwrap_or_default()), Err);
        if let Some(sender) = self.result.lock().take() {
            _ = sender.send(result);
        }
        Outcome::Done
    }
}

/// A task's error, with its causes.
#[cold]
fn describe(error: &dyn std::error::Error) -> Error {
    let mut text = error.to_string();
    for cause in std::iter::successors(error.source(), |cause| cause.source()) {
        let cause = cause.to_string();
        if !text.contains(&cause) {
            text = format!("{text}: {cause}");
        }
    }
    error!(Task, "{text}")
}
