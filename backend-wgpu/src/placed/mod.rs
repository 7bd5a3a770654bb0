//! A plan that is spread over the host and any number of devices.
//!
//! Each stage of a [`Placement`] is compiled as a [`Single`], and a device's stages share one state. Runs and the
//! calls between them are jobs of a [`Flow`], which keeps them in order through these gates:
//!
//! | gate | stands for | held by a run |
//! |---|---|---|
//! | a frame | one copy of the host's scratch; runs take the frames in turn | from its start to its end |
//! | a device | that device's queue, and so its memory | until all its work there is submitted |
//! | a persistent resource | the host's copy | until its last use there, and shared if it only reads |

mod calls;
mod memory;
mod run;
mod timings;
mod waiting;

use std::sync::{
    Arc, OnceLock,
    atomic::{AtomicU64, Ordering::Relaxed},
};

use calls::Call;
use kernelgraph::{
    Error, Plan, Resource, Result, Site, ensure, error,
    internal::{
        Action, Flow, GraphData, Hold, Job, NodeKey, Outcome, Placement, ResourceKey,
        ScheduleOptions, Share, Slice, Turn, Work,
    },
};
use memory::HostMemory;
use parking_lot::{Mutex, MutexGuard};
use run::{Run, Script};
use slotmap::SecondaryMap;

use crate::{Device, Pending, Profile, State, engine::Setting, single::Single};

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

pub(crate) struct Placed {
    /// Declared first, so that its jobs end before anything else goes.
    flow: Flow<Errand>,
    core: Arc<Core>,
    runs: u64,
    /// The last run's error, once it has one.
    last_failure: Arc<OnceLock<Error>>,
}

/// What all jobs share.
struct Core {
    plan: Arc<Plan>,
    placement: Placement,
    script: Script,
    memory: HostMemory,
    gates: Gates,
    queues: Vec<Queue>,
    /// Runs before this one are cancelled.
    first_wanted: AtomicU64,
    /// The error of a call that had already returned, for the next run to report.
    deferred: Mutex<Option<Error>>,
}

/// One device's stages. The first is empty, and serves reads and writes.
struct Queue {
    stages: Vec<Single>,
    /// Held to submit. Calls that met on the state's timeline would cost a thread each.
    submitting: Mutex<()>,
}

impl Queue {
    fn compile(
        device: &Device,
        share: &Share,
        options: &ScheduleOptions,
        progress: &mut dyn FnMut(usize, usize),
    ) -> Result<Self> {
        let (state, data) = (State::new(), share.graph.data());
        let stages = share.stages.iter().enumerate().map(|(index, stage)| {
            let outputs: Vec<_> = stage
                .outputs
                .iter()
                .map(|&key| data.resource(key))
                .collect();
            let setting = Setting {
                device: device.clone(),
                plan: Arc::new(share.graph.plan_phase(&index.to_string(), outputs)?),
                contents: state.contents.clone(),
                exports: Arc::default(),
                exported_scratch: Arc::default(),
            };
            let options = ScheduleOptions {
                shared_state: true,
                ..options.clone()
            };
            Single::compile(setting, state.clone(), options, progress)
        });
        Ok(Self {
            stages: stages.collect::<Result<_>>()?,
            submitting: Mutex::new(()),
        })
    }

    fn lock(&self) -> MutexGuard<'_, ()> {
        self.submitting.lock()
    }

    fn read(&self, slice: Slice) -> Pending<Vec<u8>> {
        let _submitting = self.lock();
        self.stages[0].read(slice)
    }

    fn write(&self, slice: Slice, bytes: &[u8]) -> Result<()> {
        let _submitting = self.lock();
        self.stages[0].write(slice, bytes)
    }
}

/// Numbers the gates: frames, devices, then the host's persistent resources.
struct Gates {
    frames: usize,
    resources: SecondaryMap<ResourceKey, u32>,
    count: usize,
}

impl Gates {
    fn new(graph: &GraphData, placement: &Placement, frames: usize) -> Self {
        let kept = graph.resources.iter().filter(|(key, resource)| {
            resource.lifetime.outlives_run() && placement.homes(*key).any(|at| at == Site::Host)
        });
        let first = frames + placement.shares.len();
        let resources: SecondaryMap<_, _> = kept.map(|(key, _)| key).zip(first as u32..).collect();
        Self {
            frames,
            count: first + resources.len(),
            resources,
        }
    }

    fn frame(&self, run: u64) -> u32 {
        (run % self.frames as u64) as u32
    }

    fn device(&self, device: usize) -> Hold {
        Hold {
            gate: (self.frames + device) as u32,
            shared: false,
        }
    }

    /// What guards a resource at a site. The host's scratch is guarded by its frame.
    fn of(&self, resource: ResourceKey, site: Site, writes: bool) -> Option<Hold> {
        match site {
            Site::Device(device) => Some(self.device(device)),
            Site::Host => self.resources.get(resource).map(|&gate| Hold {
                gate,
                shared: !writes,
            }),
        }
    }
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
        placement: Placement,
        devices: &[Device],
        options: &ScheduleOptions,
        capacity: Capacity,
        progress: &mut dyn FnMut(usize, usize),
    ) -> Result<Self> {
        let graph = plan.graph().data();
        // Each stage counts its pipelines up from 1.
        let mut built = 0;
        let mut progress = |done: usize, total: usize| {
            built += usize::from(done > 0);
            progress(built, built + total - done);
        };
        let queues = (devices.iter().zip(&placement.shares))
            .map(|(device, share)| Queue::compile(device, share, options, &mut progress))
            .collect::<Result<_>>()?;
        let memory = HostMemory::new(graph, &placement, capacity.in_flight)?;
        let gates = Gates::new(graph, &placement, capacity.in_flight);
        let flow = waiting::start(capacity.workers, gates.count)
            .map_err(|cause| error!(Task, "the worker threads cannot start: {cause}"))?;
        let core = Core {
            script: Script::new(graph, &placement, &memory, &gates),
            plan: plan.clone(),
            placement,
            memory,
            gates,
            queues,
            first_wanted: AtomicU64::new(0),
            deferred: Mutex::new(None),
        };
        Ok(Self {
            flow,
            core: Arc::new(core),
            runs: 0,
            last_failure: Arc::default(),
        })
    }

    /// Queues a run. Its profile is empty unless it is `timed`.
    pub fn run(&mut self, timed: bool) -> Pending<Profile> {
        self.flow.wait_for_at_most(MAX_QUEUED);
        let (run, result) = Run::new(self.core.clone(), self.runs, timed);
        self.last_failure = run.failure.clone();
        let frame = self.core.gates.frame(self.runs);
        self.runs += 1;
        self.flow
            .submit(&self.core.script.dag, frame, Errand::Run(run));
        result
    }

    pub fn cancel(&self) {
        self.core.first_wanted.store(self.runs, Relaxed);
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

    pub fn stages(&self) -> impl Iterator<Item = &Single> {
        self.core.queues.iter().flat_map(|queue| &queue.stages)
    }
}

impl Core {
    fn graph(&self) -> &GraphData {
        self.plan.graph().data()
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
