//! A plan that is spread over the host and any number of devices.
//!
//! Each stage of a [`Placement`] is compiled as a [`Program`]. Runs and the calls between them are jobs on a pool of
//! threads, and overlap as far as their [`locks`] allow.

mod calls;
mod copies;
mod locks;
mod memory;
mod run;
mod sharing;
mod stages;
mod table;
mod timings;
mod unobserved;

use std::sync::{Arc, atomic::AtomicU64};

use kernelgraph::{
    Error, Lifetime, Plan, Result, Site, ensure,
    internal::{Action, GraphData, HostValue, Placement, ResourceKey, ScheduleOptions},
};
use locks::Locks;
use memory::HostMemory;
use parking_lot::Mutex;
use run::{Failure, Run, Values};
use stages::Stages;
use table::StepTable;

use super::call::CallQueue;
use crate::{
    Device, Pending, Profile, State, Transfer, engine::Program, gpu::memory::Exports,
    platform::HAS_THREADS, state::Contents,
};

const MAX_WORKERS: usize = 1024;
/// A device holds a worker back only for a run that is at least this far behind, which has then finished.
const MAX_IN_FLIGHT: usize = 32;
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
pub(crate) struct CompileTarget<'a> {
    pub devices: &'a [Device],
    /// Where the first device keeps the persistent resources.
    pub state: &'a State,
    pub exports: Arc<Exports>,
    pub capacity: Capacity,
    /// The number of the first run.
    pub runs: u64,
}

/// A clone queues on the same threads, and serves to write back to a shared state.
#[derive(Clone)]
pub(crate) struct Placed {
    /// Declared first, so that once all calls are over the workers let go of `core` before this does.
    queue: Arc<CallQueue>,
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
    table: StepTable,
    memory: HostMemory,
    locks: Locks,
    devices: Vec<Stages>,
    contents: Arc<Mutex<Contents>>,
    exports: Arc<Exports>,
    /// Runs before this one are cancelled.
    first_wanted: AtomicU64,
    unobserved: unobserved::UnobservedError,
    /// Why the sites' copies of persistent data may disagree, once they may.
    broken: Mutex<Option<Error>>,
}

impl Placed {
    pub fn compile(
        plan: &Arc<Plan>,
        target: CompileTarget<'_>,
        options: &ScheduleOptions,
        progress: &mut dyn FnMut(usize, usize),
    ) -> Result<Self> {
        let (graph, Capacity { workers, in_flight }) = (plan.graph().data(), target.capacity);
        let facts: Vec<_> = target.devices.iter().map(Device::facts).collect();
        let placement = Placement::new(plan, &facts, &Vec::from_iter(target.exports.keys()))?;
        target
            .state
            .contents
            .lock()
            .claim(graph.id, target.devices.first())?;
        // Each stage counts its pipelines up from 1.
        let mut built = 0;
        let mut progress = |done: usize, total: usize| {
            built += usize::from(done > 0);
            progress(built, built + total - done);
        };
        let mut first = Some((target.state.contents.clone(), target.exports.clone()));
        let devices = (target.devices.iter().zip(&placement.shares)).map(|(device, share)| {
            let home = first.take().unwrap_or_default();
            Stages::compile(device, share, home, options, &mut progress)
        });
        let devices = devices.collect::<Result<_>>()?;
        let memory = HostMemory::new(graph, &placement, in_flight)?;
        let locks = Locks::new(graph, &placement, in_flight);
        let cores = || std::thread::available_parallelism().map_or(1, usize::from);
        let threads = if HAS_THREADS {
            workers.unwrap_or_else(cores)
        } else {
            0
        };
        let queue = CallQueue::new(threads, locks.create(&target.state.lock))?;
        let core = Core {
            table: StepTable::new(graph, &placement, &memory, &locks),
            plan: plan.clone(),
            placement,
            memory,
            locks,
            devices,
            contents: target.state.contents.clone(),
            exports: target.exports,
            first_wanted: AtomicU64::new(0),
            unobserved: Default::default(),
            broken: Mutex::new(None),
        };
        let cursor = Cursor {
            runs: target.runs,
            values: core.initial_values(),
            ..Cursor::default()
        };
        let placed = Self {
            queue,
            core: Arc::new(core),
            cursor,
        };
        for verify in placed.core.programs().filter_map(Program::verification) {
            placed.exclusively(|_| verify());
        }
        Ok(placed)
    }

    /// Queues a run. Its profile is empty unless it is `timed`.
    fn submit_run(&mut self, timed: bool) -> Pending<Profile> {
        let cursor = &mut self.cursor;
        cursor.last_failure = std::mem::take(&mut cursor.next_failure);
        let (number, values, failure) = (
            cursor.runs,
            cursor.values.clone(),
            cursor.last_failure.clone(),
        );
        cursor.runs += 1;
        let (reply, result) = self.queue.reply();
        let run = Run::new(self.core.clone(), number, values, failure, timed, reply);
        self.queue
            .submit(&self.core.table.dag, self.core.locks.frame(number), run);
        Pending::pooled(result, unobserved::Report::open)
    }
}

impl Core {
    fn programs(&self) -> impl Iterator<Item = &Arc<Program>> {
        self.devices.iter().flat_map(|stages| &stages.0)
    }

    fn graph(&self) -> &GraphData {
        self.plan.graph().data()
    }

    fn initial_values(&self) -> Values {
        let (graph, sites) = (self.graph(), self.placement.sites.iter());
        let tasks = sites.filter(|(_, site)| **site == Site::Host);
        let values = tasks.flat_map(|(node, _)| &table::host_task(graph, node).values);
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
