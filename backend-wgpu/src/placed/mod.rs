//! A plan that is spread over the host and any number of devices.
//!
//! Each stage of a [`Placement`] is compiled as a [`Single`]. Runs and the calls between them are jobs of a
//! [`Flow`], which keeps them in order through [`gates`].

mod calls;
mod copies;
mod gates;
mod memory;
mod queue;
mod run;
mod script;
mod sharing;
mod timings;
mod untold;
mod waiting;

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering::Relaxed},
};

use calls::Call;
use gates::Gates;
use kernelgraph::{
    Error, Lifetime, Plan, Resource, Result, Site, ensure, error,
    internal::{
        Action, Flow, GraphData, HostValue, Job, NodeKey, Outcome, Placement, ResourceKey,
        ScheduleOptions, Turn, Work,
    },
};
use memory::HostMemory;
use parking_lot::Mutex;
use queue::Queue;
use run::{Failure, Run, Values};
use script::Script;

use crate::{Device, Pending, Profile, State, memory::Exports, single::Single, state::Contents};

const MAX_WORKERS: usize = 1024;
/// A device holds a worker back only for a run that is at least this far behind, which has then finished.
const MAX_IN_FLIGHT: usize = 32;
/// `run` blocks while more runs and calls than this are unfinished.
const MAX_QUEUED: usize = 128;

/// A copy between the host and a device. Data for another device passes through the host.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Transfer {
    /// What is copied from.
    pub resource: Resource,
    /// How much of it.
    pub bytes: u64,
    /// Where from.
    pub from: Site,
    /// Where to.
    pub to: Site,
}

/// How much can go on at once.
#[derive(Clone, Copy)]
pub(crate) struct Capacity {
    pub workers: Option<usize>,
    pub in_flight: usize,
}

impl Default for Capacity {
    fn default() -> Self {
        Self {
            workers: None,
            in_flight: 3,
        }
    }
}

impl Capacity {
    pub fn check(self) -> Result<()> {
        for (what, given, most) in [
            ("workers", self.workers.unwrap_or(1), MAX_WORKERS),
            ("runs in flight", self.in_flight, MAX_IN_FLIGHT),
        ] {
            ensure!(
                (1..=most).contains(&given),
                Value,
                "there can be 1 to {most} {what}, not {given}"
            );
        }
        Ok(())
    }
}

/// What a placed graph is compiled for.
pub(crate) struct Venue<'a> {
    pub devices: &'a [Device],
    /// Where the first device keeps the persistent resources.
    pub state: &'a State,
    pub exports: Arc<Exports>,
    pub capacity: Capacity,
}

/// A clone queues on the same threads, and serves to move the graph out of a shared state.
#[derive(Clone)]
pub(crate) struct Placed {
    /// Declared first, so that its jobs end before anything else goes.
    flow: Arc<Flow<Errand>>,
    core: Arc<Core>,
    cursor: Cursor,
}

/// Where the calls have got to.
#[derive(Clone, Default)]
struct Cursor {
    runs: u64,
    values: Values,
    last_failure: Failure,
    next_failure: Failure,
}

/// What all jobs share.
struct Core {
    plan: Arc<Plan>,
    placement: Placement,
    script: Script,
    memory: HostMemory,
    gates: Gates,
    queues: Vec<Queue>,
    contents: Arc<Mutex<Contents>>,
    exports: Arc<Exports>,
    /// Runs before this one are cancelled.
    first_wanted: AtomicU64,
    untold: untold::Untold,
    /// Why the sites' copies of persistent data may disagree, once they may.
    broken: Mutex<Option<Error>>,
}

enum Errand {
    Run(Run),
    Call(Call),
}

impl Work for Errand {
    #[inline]
    fn perform(job: &Arc<Job<Self>>, turn: Turn, worker: usize) -> Outcome {
        match &job.work {
            Self::Run(run) => run.perform(job, turn, worker),
            Self::Call(call) => call.perform(job, turn),
        }
    }
}

impl Placed {
    pub fn compile(
        plan: &Arc<Plan>,
        venue: Venue<'_>,
        options: &ScheduleOptions,
        progress: &mut dyn FnMut(usize, usize),
    ) -> Result<Self> {
        let (graph, Capacity { workers, in_flight }) = (plan.graph().data(), venue.capacity);
        let facts: Vec<_> = venue.devices.iter().map(Device::facts).collect();
        let placement = Placement::new(plan, &facts, &Vec::from_iter(venue.exports.keys()))?;
        venue.state.claim(graph.id, venue.devices.first())?;
        // Each stage counts its pipelines up from 1.
        let mut built = 0;
        let mut progress = |done: usize, total: usize| {
            built += usize::from(done > 0);
            progress(built, built + total - done);
        };
        let mut first = Some((venue.state.on_own_timeline(), venue.exports.clone()));
        let queues = (venue.devices.iter().zip(&placement.shares)).map(|(device, share)| {
            let home = first.take().unwrap_or_default();
            Queue::compile(device, share, home, options, &mut progress)
        });
        let queues = queues.collect::<Result<_>>()?;
        let memory = HostMemory::new(graph, &placement, in_flight)?;
        let gates = Gates::new(graph, &placement, in_flight);
        let flow = waiting::start(workers, gates.count)
            .map_err(|cause| error!(Task, "the worker threads cannot start: {cause}"))?;
        let core = Core {
            script: Script::new(graph, &placement, &memory, &gates),
            plan: plan.clone(),
            placement,
            memory,
            gates,
            queues,
            contents: venue.state.contents.clone(),
            exports: venue.exports,
            first_wanted: AtomicU64::new(0),
            untold: Default::default(),
            broken: Mutex::new(None),
        };
        let cursor = Cursor {
            values: core.initial_values(),
            ..Cursor::default()
        };
        Ok(Self {
            flow: Arc::new(flow),
            core: Arc::new(core),
            cursor,
        })
    }

    /// Queues a run. Its profile is empty unless it is `timed`.
    pub fn run(&mut self, timed: bool) -> Pending<Profile> {
        self.flow.wait_for_at_most(MAX_QUEUED);
        let cursor = &mut self.cursor;
        cursor.last_failure = std::mem::take(&mut cursor.next_failure);
        let (number, values, failure) = (
            cursor.runs,
            cursor.values.clone(),
            cursor.last_failure.clone(),
        );
        cursor.runs += 1;
        let (run, result) = Run::new(self.core.clone(), number, values, failure, timed);
        self.flow.submit(
            &self.core.script.dag,
            self.core.gates.frame(number),
            Errand::Run(run),
        );
        result
    }

    pub fn cancel(&self) {
        self.core.first_wanted.store(self.cursor.runs, Relaxed);
    }

    pub fn site(&self, node: NodeKey) -> Option<Site> {
        self.core.placement.sites.get(node).copied()
    }

    pub fn transfers(&self) -> Vec<Transfer> {
        let steps = self.core.placement.steps.iter();
        steps
            .filter_map(|step| self.core.transfer(&step.action))
            .collect()
    }

    /// The first is the first device's empty stage.
    pub fn stages(&self) -> impl Iterator<Item = &Single> {
        self.core.queues.iter().flat_map(|queue| &queue.stages)
    }
}

impl Core {
    fn graph(&self) -> &GraphData {
        self.plan.graph().data()
    }

    fn initial_values(&self) -> Values {
        let (graph, sites) = (self.graph(), self.placement.sites.iter());
        let tasks = sites.filter(|(_, site)| **site == Site::Host);
        let values = tasks.flat_map(|(node, _)| &script::host_task(graph, node).values);
        let read = values.filter_map(|value| match *value {
            HostValue::Parameter(key) => Some((key, graph.parameters[key].initial.clone())),
            HostValue::Constant(_) => None,
        });
        Arc::new(read.collect())
    }

    /// Whether runs count on the copies of a resource that earlier ones left. The graph may be older than the key.
    fn keeps(&self, key: ResourceKey) -> bool {
        let lifetime = self
            .graph()
            .resources
            .get(key)
            .map(|resource| resource.lifetime);
        lifetime == Some(Lifetime::Persistent) && !self.exports.contains_key(key)
    }

    /// Notes that a copy of a resource could not be made.
    #[cold]
    fn lose_track(&self, key: ResourceKey, error: &Error) {
        if self.keeps(key) {
            self.break_down(&format!("`{}`", self.graph().resources[key].name), error);
        }
    }

    /// Fails every result from now on, as later runs would mix old data with new.
    #[cold]
    fn break_down(&self, what: &str, error: &Error) {
        let context =
            format_args!("{what} could not be copied, so restore a saved state or compile again");
        self.broken
            .lock()
            .get_or_insert_with(|| error.clone().context(context));
    }

    /// The first of these failures, or else the reason why nothing can be trusted.
    fn outcome<const N: usize>(&self, failures: [&Failure; N]) -> Result<()> {
        let failure = failures.iter().find_map(|failure| failure.get().cloned());
        failure
            .or_else(|| self.broken.lock().clone())
            .map_or(Ok(()), Err)
    }

    fn transfer(&self, action: &Action) -> Option<Transfer> {
        let (slice, from, to) = match *action {
            Action::Upload { device, slice } => (slice, Site::Host, Site::Device(device)),
            Action::Download { device, slice } => (slice, Site::Device(device), Site::Host),
            _ => return None,
        };
        Some(Transfer {
            resource: self.graph().resource(slice.resource),
            bytes: self.graph().resources[slice.resource].bytes(slice.range()),
            from,
            to,
        })
    }
}
