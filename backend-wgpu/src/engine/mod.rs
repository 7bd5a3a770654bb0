//! One schedule on one device: its memory and bind groups, and what each call submits. It does not order calls.

mod arrangement;
mod bound;
mod cancellation;
mod data;
mod encode;
mod faults;
mod loop_report;
pub mod loops;
pub mod profile;
mod program;
mod replay;
pub mod timing;
mod watchdog;

use std::{ops::Range, sync::Arc};

use cancellation::{Cancellation, Ticket};
use faults::UnobservedFaults;
use foldhash::HashSet;
use kernelgraph::{
    ErrorKind, Lifetime, Plan, Result, ensure,
    internal::{Allocation, AllocationKind, ParameterKey, ResourceKey, Schedule, Step, Workgroups},
};
use parking_lot::Mutex;
pub(crate) use program::Program;
use replay::Replay;
use slotmap::SecondaryMap;

use crate::{
    Device,
    device::pipelines::Lease,
    engine::{
        arrangement::Arrangement,
        bound::{Bound, OwnBuffers},
        encode::Counts,
        loop_report::LoopReport,
    },
    gpu::{
        Gpu,
        memory::{Exports, Object, SharedObject, Suballocation, Usage},
        verdict::Verdict,
    },
    state::Contents,
};

/// How many arrangements of swapped and imported resources keep their bind groups.
const REPLAYS_KEPT: usize = 6;

/// What stays the same when a refused schedule is replaced by another.
#[derive(Clone)]
pub(crate) struct EngineContext {
    pub device: Device,
    pub plan: Arc<Plan>,
    pub contents: Arc<Mutex<Contents>>,
    pub exports: Arc<Exports>,
    /// What is persistent only to pass from one stage of a placed graph to another, and so is not the state's.
    pub carried: Arc<SecondaryMap<ResourceKey, ()>>,
    /// The objects of scratch that is exported or carried.
    pub lasting_scratch: Arc<Mutex<SecondaryMap<ResourceKey, SharedObject>>>,
    pub cancellation: Cancellation,
}

pub(crate) struct Engine {
    /// The latest first. Declared first, so that encoding ahead stops before anything else goes.
    replays: Vec<Replay>,
    /// The version of the state that the latest replay was bound to.
    bound_version: Option<u64>,
    gpu: Arc<Gpu>,
    context: EngineContext,
    schedule: Arc<Schedule>,
    pipelines: Arc<Lease>,
    /// By allocation. `None` for those that live in the state.
    own_objects: Vec<Option<SharedObject>>,
    values: SharedObject,
    loop_report: Option<LoopReport>,
    value_bytes: Vec<u8>,
    changed_values: Option<Range<usize>>,
    counts: Arc<Counts>,
    counts_changed: bool,
    /// The schedule's sizes that do not have their initial values.
    resized: HashSet<ParameterKey>,
    /// The form of the last run.
    last_form: usize,
    /// That of the next run, if it has waited in a queue.
    pub ticket: Option<Ticket>,
    /// How many runs have been submitted.
    runs: u64,
    /// Whether compiling and allocating worked.
    pub ready: Verdict,
    /// Whether the calls since the last run worked. The next run reports it.
    since_run: Vec<Verdict>,
    last_run: Verdict,
    unobserved: UnobservedFaults,
    /// A submission to wait for once enough later ones are queued, and how many those are.
    milestone: Option<(wgpu::SubmissionIndex, u32)>,
}

impl Engine {
    /// Allocates a schedule's memory, and makes its bind groups unless an import is missing.
    #[tracing::instrument(name = "allocate", level = "debug", skip_all)]
    pub fn new(
        context: EngineContext,
        schedule: Arc<Schedule>,
        pipelines: Lease,
        compiled: Verdict,
    ) -> Result<Self> {
        let gpu = context.device.gpu.clone();
        gpu.confirm_alive()?;
        let mut contents = context.contents.lock();
        let known: HashSet<ResourceKey> = contents.residents.keys().collect();
        let (allocated, verdict) = gpu.catch(ErrorKind::Device, || {
            let mut indirect = HashSet::default();
            for form in &schedule.forms {
                find_indirect(&schedule, &form.steps, &mut indirect);
            }
            let allocations = schedule.memory.allocations.iter().enumerate();
            let objects = allocations.map(|(index, one)| {
                allocate(
                    &context,
                    &mut contents,
                    &schedule,
                    one,
                    indirect.contains(&index),
                )
            });
            let objects = objects.collect::<Result<Vec<_>>>()?;
            let kind = AllocationKind::Buffer(schedule.values.bytes.len() as u64);
            Ok::<_, kernelgraph::Error>((
                objects,
                Object::allocate(&gpu, "values", kind, Usage::Plain)?,
                LoopReport::new(&gpu, &schedule)?,
            ))
        });
        let allocated = verdict.so_far().and(allocated);
        let (own_objects, values, loop_report) =
            allocated.inspect_err(|_| contents.residents.retain(|key, _| known.contains(&key)))?;
        drop(contents);
        let parameters = context.plan.graph().data().parameters.iter();
        let counts = parameters.filter_map(|(key, parameter)| {
            Some((key, parameter.max.and(parameter.initial.as_count())?))
        });
        let mut engine = Self {
            replays: Vec::new(),
            bound_version: None,
            pipelines: pipelines.into(),
            own_objects,
            values,
            loop_report,
            value_bytes: schedule.values.bytes.clone(),
            changed_values: Some(0..schedule.values.bytes.len()).filter(|all| !all.is_empty()),
            counts: Arc::new(Counts {
                values: counts.collect(),
                form: 0,
            }),
            resized: HashSet::default(),
            last_form: 0,
            ticket: None,
            runs: 0,
            counts_changed: false,
            ready: Verdict::all([compiled, verdict]),
            since_run: Vec::new(),
            last_run: Verdict::OK,
            unobserved: UnobservedFaults::default(),
            milestone: None,
            gpu,
            context,
            schedule,
        };
        let schedule = &engine.schedule;
        if schedule
            .memory
            .places
            .keys()
            .all(|key| schedule.resources[key].lifetime != Lifetime::Imported)
        {
            engine.bind()?;
        }
        Ok(engine)
    }

    /// Puts first the replay for the objects that the state has now.
    fn bind(&mut self) -> Result<()> {
        let mut contents = self.context.contents.lock();
        if self.bound_version == Some(contents.version) {
            return Ok(());
        }
        let (schedule, gpu) = (&self.schedule, &self.gpu);
        // wgpu's objects hash by identity, whatever they hold.
        #[allow(clippy::mutable_key_type)]
        let mut owners = foldhash::HashMap::default();
        let objects = schedule
            .memory
            .allocations
            .iter()
            .zip(&self.own_objects)
            .map(|(allocation, own)| {
                let key = allocation.residents[0];
                let resource = &schedule.resources[key];
                let object = own.clone().map_or_else(
                    || Ok(contents.home(gpu, key, resource, Usage::Plain)?.object),
                    Result::<_>::Ok,
                )?;
                let twin = owners.insert(Object::clone(&object), &resource.name);
                ensure!(
                    twin.is_none(),
                    Binding,
                    "one object was imported as both `{}` and `{}`",
                    twin.map_or("", |name| name),
                    resource.name
                );
                Ok(object)
            });
        let objects = objects.collect::<Result<Vec<_>>>()?;
        let same = |replay: &Replay| {
            replay
                .bound
                .objects
                .iter()
                .zip(&objects)
                .all(|(a, b)| ***a == ***b)
        };
        if let Some(index) = self.replays.iter().position(same) {
            self.replays[..=index].rotate_right(1);
        } else {
            let make = || {
                Bound::new(
                    gpu,
                    schedule.clone(),
                    self.pipelines.clone(),
                    objects,
                    OwnBuffers {
                        values: self.values.clone(),
                        loop_report: self.loop_report.clone(),
                    },
                )
            };
            let (bound, verdict) = gpu.catch(ErrorKind::Binding, make);
            verdict.so_far()?;
            self.replays.truncate(REPLAYS_KEPT - 1);
            self.replays.insert(0, Replay::new(bound, verdict));
        }
        self.bound_version = Some(contents.version);
        Ok(())
    }

    /// Leaves each object where the swaps of the latest replay have moved it.
    fn keep(&mut self, arrangement: &Arrangement) {
        for (allocation, source) in arrangement.moves() {
            let object = self.replays[0].bound.objects[source].clone();
            let key = self.schedule.memory.allocations[allocation].residents[0];
            match &mut self.own_objects[allocation] {
                Some(own) => *own = object,
                None => self
                    .context
                    .contents
                    .lock()
                    .rehouse(key, Suballocation::whole(object)),
            }
            self.bound_version = None;
        }
    }
}

/// Makes one allocation. What outlives a run goes to the state, and is not returned.
fn allocate(
    context: &EngineContext,
    contents: &mut Contents,
    schedule: &Schedule,
    allocation: &Allocation,
    indirect: bool,
) -> Result<Option<SharedObject>> {
    let (gpu, key) = (&context.device.gpu, allocation.residents[0]);
    let (resource, export) = (&schedule.resources[key], context.exports.get(key).copied());
    let usage = export.unwrap_or(if indirect {
        Usage::Indirect
    } else {
        Usage::Plain
    });
    let new_object = || Object::allocate(gpu, &resource.name, allocation.kind, usage);
    let is_scratch = !resource.lifetime.outlives_run();
    if context.carried.contains_key(key) || (is_scratch && export.is_some()) {
        let mut objects = context.lasting_scratch.lock();
        if !objects.contains_key(key) {
            objects.insert(key, new_object()?);
        }
        return Ok(objects.get(key).cloned());
    }
    match resource.lifetime {
        Lifetime::Imported => {}
        Lifetime::Persistent
            if allocation.residents.len() == 1
                && allocation.kind == AllocationKind::of(resource) =>
        {
            contents.home(gpu, key, resource, usage)?;
        }
        Lifetime::Persistent => {
            let object = new_object()?;
            for &key in &allocation.residents {
                let home = Suballocation {
                    object: object.clone(),
                    offset: schedule.memory.places[key].offset,
                    packed: true,
                };
                contents.settle(gpu, key, &schedule.resources[key], home);
            }
        }
        _ => return new_object().map(Some),
    }
    Ok(None)
}

/// Finds the allocations that dispatches take their counts from.
fn find_indirect(schedule: &Schedule, steps: &[Step], found: &mut HashSet<usize>) {
    for step in steps {
        match step {
            Step::Pass { dispatches, .. } => found.extend(dispatches.iter().filter_map(
                |dispatch| match dispatch.workgroups {
                    Workgroups::Indirect(counts) => {
                        Some(schedule.memory.places[counts.resource].allocation)
                    }
                    Workgroups::Direct(_) => None,
                },
            )),
            Step::Loop { body, .. } => find_indirect(schedule, body, found),
            _ => {}
        }
    }
}
