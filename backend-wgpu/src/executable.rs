//! A compiled graph. Each call is checked here, then queued on the state's timeline.

use std::{fmt, sync::Arc};

use foldhash::HashSet;
use futures_channel::oneshot;
use kernelgraph::{
    Data, Lifetime, Parameter, Plan, Region, Resource, Result, Value, ensure, error,
    internal::{AllocationKind, GraphData, ResourceKey, Schedule, Slice},
};
use parking_lot::Mutex;

use crate::{
    Device, Pending, Profile, SavedState, State,
    engine::{Engine, Setting},
    loops::Load,
    pending::InFlight,
    platform::MaybeSend,
    timeline::Pace,
};

/// A graph compiled for some outputs on one device, to be run any number of times.
///
/// Every call is queued at once and takes effect in the order of the calls. None plans or compiles.
pub struct Executable {
    engine: Arc<futures_util::lock::Mutex<Engine>>,
    pub(crate) setting: Setting,
    state: State,
    compiled: Arc<Mutex<Compiled>>,
    outputs: HashSet<ResourceKey>,
    /// The resources that were found safe to swap.
    swappable: HashSet<ResourceKey>,
    pub(crate) has_run: bool,
}

/// The schedule that the device accepted.
pub(crate) struct Compiled {
    schedule: Arc<Schedule>,
    pace: Pace,
    pub warnings: Vec<String>,
}

impl Compiled {
    pub fn new(setting: &Setting, schedule: Arc<Schedule>) -> Self {
        let graph = setting.plan.graph().data();
        let most = Load::of(&schedule.steps, &|amount| amount.max(graph));
        let waits = most.watched || (most.long && !setting.device.gpu.hosted);
        let mut warnings: Vec<String> = schedule
            .pipelines
            .iter()
            .flat_map(|kernel| &kernel.shader.warnings)
            .cloned()
            .collect();
        warnings.sort();
        warnings.dedup();
        Self {
            schedule,
            pace: if waits { Pace::Waits } else { Pace::Immediate },
            warnings,
        }
    }
}

/// What an executable came to.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// The names of the kernels that went into a pipeline.
    pub compiled: Vec<String>,
    /// Dispatches in one run, with counts at their initial values and each `while` at its greatest.
    pub dispatches: u64,
    /// The device memory that it uses.
    pub device_bytes: u64,
    /// The part of that which is scratch.
    pub scratch_bytes: u64,
}

impl Executable {
    pub(crate) fn new(
        setting: Setting,
        state: State,
        engine: Engine,
        compiled: Arc<Mutex<Compiled>>,
    ) -> Self {
        let outputs = setting.plan.output_keys().iter().copied().collect();
        Self {
            engine: Arc::new(engine.into()),
            setting,
            state,
            compiled,
            outputs,
            swappable: HashSet::default(),
            has_run: false,
        }
    }

    /// Queues a run. The result says when the device has finished it, and can be dropped.
    ///
    /// Outside the browser it blocks only once the device is dozens of runs behind, and never on a host's device.
    pub fn run(&mut self) -> Result<Pending<()>> {
        self.has_run = true;
        let pace = self.compiled.lock().pace;
        self.request(pace, async |engine| engine.run().await)
            .so_far()
    }

    /// Queues a run in which every command is timed on the device.
    #[must_use]
    pub fn profile(&mut self) -> Pending<Profile> {
        self.has_run = true;
        let pace = self.compiled.lock().pace;
        self.request(pace, async |engine| engine.profile().await)
    }

    /// Queues a read of an output, or of a range of one, as it is after the calls so far.
    #[must_use]
    pub fn read<D: Data<Element: 'static>>(&self, data: D) -> Pending<Vec<D::Element>> {
        match self.readable(data.into()) {
            Ok(slice) => self.request(Pace::Immediate, async move |engine| engine.read(slice)),
            Err(error) => Pending::failed(error),
        }
    }

    /// Replaces the contents of a persistent resource, or of a range of one.
    pub fn write<D: Data>(&mut self, target: D, data: &[D::Element]) -> Result<()> {
        let (graph, bytes) = (self.graph(), bytemuck::cast_slice::<_, u8>(data));
        let slice = graph.slice(target.into())?;
        let resource = &graph.resources[slice.resource];
        let (name, needed) = (&resource.name, resource.bytes(slice.range()));
        ensure!(
            resource.lifetime.outlives_run(),
            Usage,
            "`{name}` is scratch, which the host cannot write; give it data or make it persistent"
        );
        ensure!(
            bytes.len() as u64 == needed,
            Binding,
            "the write to `{name}` needs {needed} bytes, and was given {}",
            bytes.len()
        );
        graph.check_words(slice)?;
        if let Some(_turn) = self.state.timeline.try_turn() {
            return self
                .engine
                .try_lock()
                .expect("the timeline is idle")
                .write(slice, bytes);
        }
        let bytes = bytes.to_vec();
        self.change(move |engine| engine.write(slice, &bytes))
    }

    /// Gives a parameter or count a new value for the runs that follow.
    pub fn set(&mut self, parameter: impl Into<Parameter>, value: impl Into<Value>) -> Result<()> {
        let (key, value) = (self.graph().parameter_key(parameter.into())?, value.into());
        let parameter = &self.graph().parameters[key];
        parameter.check(&value)?;
        let fits = self.compiled.lock().schedule.values.check(key, &value);
        fits.map_err(|error| error.context(format_args!("parameter `{}`", parameter.name)))?;
        self.change(move |engine| engine.set(key, &value))
    }

    /// Exchanges the contents of two persistent resources of the same size.
    pub fn swap<R: Into<Resource>>(&mut self, a: R, b: R) -> Result<()> {
        let (a, b) = (self.swappable(a.into())?, self.swappable(b.into())?);
        let (first, second) = (&self.graph().resources[a], &self.graph().resources[b]);
        let alike = first.extent() == second.extent()
            && AllocationKind::of(first) == AllocationKind::of(second);
        ensure!(
            alike,
            Binding,
            "`{}` and `{}` differ in size or shape, so they cannot be swapped",
            first.name,
            second.name
        );
        self.change(move |engine| engine.swap(a, b))
    }

    /// Resolves once the device has accepted every kernel. Only the browser can still refuse one after `compile`.
    #[must_use]
    pub fn ready(&self) -> Pending<()> {
        self.finish()
    }

    /// Resolves once the device has finished the calls so far, with the last run's error if it had one.
    #[must_use]
    pub fn finish(&self) -> Pending<()> {
        self.request(Pace::Immediate, async |engine| engine.finish())
    }

    /// Queues a read of all the graph's persistent resources, whichever executable of the state wrote them.
    #[must_use]
    pub fn save_state(&self) -> Pending<SavedState> {
        self.request(Pace::Immediate, async |engine| engine.save_state())
    }

    /// Puts every persistent resource back as it was saved. Names and sizes must match, or nothing changes.
    pub fn restore_state(&mut self, saved: &SavedState) -> Result<()> {
        let contents = saved.match_up(self.graph())?;
        self.change(move |engine| engine.restore_state(contents))
    }

    /// What runs and what was pruned.
    pub fn plan(&self) -> &Plan {
        &self.setting.plan
    }

    /// The device that it runs on.
    pub fn device(&self) -> &Device {
        &self.setting.device
    }

    /// Its kernels, dispatches and memory.
    pub fn stats(&self) -> Stats {
        let (graph, schedule) = (self.graph(), self.schedule());
        let bytes = |wanted: fn(Lifetime) -> bool| {
            let allocations = schedule.memory.allocations.iter();
            allocations
                .filter(|one| wanted(schedule.resources[one.residents[0]].lifetime))
                .map(|one| one.kind.bytes())
                .sum::<u64>()
        };
        let initial = |count| graph.parameters[count].initial.as_count().unwrap_or(0);
        Stats {
            compiled: schedule.kernel_names.clone(),
            dispatches: Load::of(&schedule.steps, &|amount| amount.resolve(initial)).dispatches,
            device_bytes: bytes(|lifetime| lifetime != Lifetime::Imported)
                + schedule.values.bytes.len() as u64,
            scratch_bytes: bytes(|lifetime| !lifetime.outlives_run()),
        }
    }

    /// What was fused and batched, the generated WGSL, and the reason for what was not.
    pub fn rewrites(&self) -> kernelgraph::Rewrites {
        self.schedule().rewrites()
    }

    /// What works here but deserves a look: a kernel that browsers would refuse, or an optimisation that was undone.
    pub fn warnings(&self) -> Vec<String> {
        self.compiled.lock().warnings.clone()
    }

    #[doc(hidden)]
    pub fn schedule(&self) -> Arc<Schedule> {
        self.compiled.lock().schedule.clone()
    }

    pub(crate) fn graph(&self) -> &GraphData {
        self.setting.plan.graph().data()
    }

    fn readable(&self, region: Region) -> Result<Slice> {
        let slice = self.graph().slice(region)?;
        let resource = &self.graph().resources[slice.resource];
        let name = &resource.name;
        ensure!(
            self.outputs.contains(&slice.resource),
            Usage,
            "`{name}` is not among the outputs; add it to them and compile again"
        );
        ensure!(
            self.has_run || resource.lifetime.outlives_run(),
            Usage,
            "`{name}` is scratch and holds nothing yet; run first"
        );
        Ok(slice)
    }

    /// After a swap, what was written to one resource shows in the other, which pruning did not know.
    fn swappable(&mut self, resource: Resource) -> Result<ResourceKey> {
        let key = self.graph().resource_key(resource)?;
        if !self.swappable.contains(&key) {
            let resource = &self.graph().resources[key];
            let name = &resource.name;
            ensure!(
                resource.lifetime == Lifetime::Persistent,
                Usage,
                "`{name}` is not persistent, so it cannot be swapped"
            );
            if let Some(writer) = self
                .plan()
                .pruned_writer(key)
                .filter(|_| !self.outputs.contains(&key))
            {
                let writer = self.graph().node_name(writer);
                return Err(error!(
                    Usage,
                    "`{name}` cannot be swapped, as its writer `{writer}` was pruned; add it to the outputs"
                ));
            }
            self.swappable.insert(key);
        }
        Ok(key)
    }

    pub(crate) fn enqueue(
        &self,
        pace: Pace,
        job: impl AsyncFnOnce(&mut Engine) + MaybeSend + 'static,
    ) {
        let engine = self.engine.clone();
        self.state
            .timeline
            .push(pace, async move || job(&mut *engine.lock().await).await);
    }

    /// Queues work that has a result.
    fn request<T: 'static>(
        &self,
        pace: Pace,
        job: impl AsyncFnOnce(&mut Engine) -> Result<InFlight<T>> + MaybeSend + 'static,
    ) -> Pending<T> {
        let (sender, receiver) = oneshot::channel();
        self.enqueue(pace, async move |engine| _ = sender.send(job(engine).await));
        Pending::queued(receiver)
    }

    /// Makes a change now, or queues it behind earlier calls and leaves its error to the next run or read.
    pub(crate) fn change(
        &self,
        job: impl FnOnce(&mut Engine) -> Result<()> + MaybeSend + 'static,
    ) -> Result<()> {
        if let Some(_turn) = self.state.timeline.try_turn() {
            return job(&mut self.engine.try_lock().expect("the timeline is idle"));
        }
        self.enqueue(Pace::Immediate, async move |engine| {
            job(engine).unwrap_or_else(|error| engine.defer(error))
        });
        Ok(())
    }
}

/// Outside the browser, this waits until the calls so far are submitted, so none is cut off by the process's end.
impl Drop for Executable {
    fn drop(&mut self) {
        self.state.timeline.driver.join();
    }
}

impl fmt::Debug for Executable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Executable")
            .field("device", &self.device().info().name)
            .field("plan", self.plan())
            .finish_non_exhaustive()
    }
}
