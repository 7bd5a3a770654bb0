//! A compiled graph. Each call is checked here, and then goes to its runner.

#[cfg(feature = "files")]
mod capture;
mod compiler;
mod recompile;
mod stats;

use std::{fmt, sync::Arc};

pub use compiler::Compiler;
use compiler::Settings;
use foldhash::HashSet;
use kernelgraph::{
    Data, Lifetime, Node, Parameter, Plan, Region, Resource, Result, Site, Value, ensure, error,
    internal::{AllocationKind, Assignments, GraphData, ParameterValues, ResourceKey, Slice},
};
use parking_lot::MutexGuard;
pub use recompile::Recompiling;
pub use stats::Stats;

use crate::{
    Device, ExhaustedLoop, Pending, Profile, SavedState, State, Transfer,
    engine::Program,
    gpu::memory::Object,
    runner::AnyRunner,
    state::{
        coherence::{Changes, Coherence, Sharer},
        saved::{Precedence, Restoration},
    },
};

/// A graph compiled for some outputs, to be run any number of times.
///
/// Every call is queued at once and takes effect in the order of the calls. Only a resize plans or compiles.
/// Dropping it does not wait: the calls so far go on in the background, and the process waits for them when it exits.
pub struct Executable {
    /// Its part in a shared state. Declared first, so that it writes back while its threads are there.
    sharer: Option<Sharer>,
    runner: AnyRunner,
    plan: Arc<Plan>,
    pub(crate) settings: Settings,
    /// The shared one, or else its own.
    state: State,
    values: ParameterValues,
    /// The number of the next run.
    runs: u64,
    outputs: HashSet<ResourceKey>,
    /// The resources that were found safe to swap.
    swappable: HashSet<ResourceKey>,
    pub(crate) has_run: bool,
}

impl Executable {
    fn new(
        plan: Arc<Plan>,
        settings: Settings,
        runner: AnyRunner,
        state: State,
        runs: u64,
    ) -> Self {
        let shared = settings.state.as_ref();
        Self {
            sharer: shared.map(|state| Sharer::new(state.coherence.clone(), &plan)),
            runner,
            outputs: plan.output_keys().iter().copied().collect(),
            values: ParameterValues::new(plan.graph().data()),
            plan,
            settings,
            state,
            runs,
            swappable: HashSet::default(),
            has_run: false,
        }
    }

    /// Queues a run. The result says when it has finished, and can be dropped.
    ///
    /// Outside the browser it blocks only once dozens of runs are unfinished, and never for a host's device alone.
    pub fn run(&mut self) -> Result<Pending<()>> {
        self.start_run()?;
        let _owner = own(&self.sharer, &self.runner, Changes::ByRunning);
        self.runner.run()
    }

    fn start_run(&mut self) -> Result<()> {
        if let Some(key) = self.graph().run_number {
            self.assign([(key, self.runs.into())].into())?;
        }
        (self.has_run, self.runs) = (true, self.runs.wrapping_add(1));
        self.runner.wait_for_room();
        Ok(())
    }

    /// Queues a run in which every command, host task and transfer is timed.
    #[must_use]
    pub fn profile(&mut self) -> Pending<Profile> {
        if let Err(error) = self.start_run() {
            return Pending::failed(error);
        }
        let _owner = own(&self.sharer, &self.runner, Changes::ByRunning);
        self.runner.profile()
    }

    /// Cancels the runs so far: what has not started is skipped, and such a run fails as cancelled.
    ///
    /// Work that a device was given cannot be taken back, and it is given all of a run but its long loops.
    pub fn cancel(&self) {
        self.runner.cancel();
        self.programs()
            .for_each(|part| part.context.cancellation.cancel());
    }

    /// Queues a read of an output, or of a range of one, as it is after the calls so far.
    #[must_use]
    pub fn read<D: Data<Element: 'static>>(&self, data: D) -> Pending<Vec<D::Element>> {
        let _owner = self.own(&[]);
        (self.readable(data.into())).map_or_else(Pending::failed, |slice| self.runner.read(slice))
    }

    /// Queues a [read](Self::read) of each region's bytes. On one device they share their submissions.
    #[doc(hidden)]
    #[must_use]
    pub fn read_all(&self, regions: impl IntoIterator<Item = Region>) -> Pending<Vec<Vec<u8>>> {
        let _owner = self.own(&[]);
        let slices = regions.into_iter().map(|region| self.readable(region));
        (slices.collect::<Result<_>>())
            .map_or_else(Pending::failed, |slices| self.runner.read_all(slices))
    }

    /// Replaces the contents of a persistent resource, or of a range of one.
    pub fn write<D: Data>(&mut self, target: D, data: &[D::Element]) -> Result<()> {
        let bytes = bytemuck::cast_slice::<_, u8>(data);
        let slice = self.graph().writable(target.into(), bytes.len())?;
        let _owner = self.own(&[slice.resource]);
        self.runner.write(slice, bytes)
    }

    /// Gives a parameter or count a new value for the runs that follow, and works out what is derived from it.
    ///
    /// If any of those values does not fit, nothing changes.
    pub fn set(&mut self, parameter: impl Into<Parameter>, value: impl Into<Value>) -> Result<()> {
        let key = self.graph().settable(parameter.into())?;
        self.assign([(key, value.into())].into())
    }

    fn assign(&mut self, values: Assignments) -> Result<()> {
        let values = self.values.consequences(self.graph(), values)?;
        for (key, value) in &values {
            let fits =
                (self.programs()).try_for_each(|part| part.schedule().values.check(*key, value));
            let name = &self.graph().parameters[*key].name;
            fits.map_err(|error| error.context(format_args!("parameter `{name}`")))?;
        }
        values.into_iter().try_for_each(|(key, value)| {
            self.values.assign(key, value.clone());
            self.runner.set(key, value)
        })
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
        let _owner = self.own(&[a, b]);
        self.runner.swap(a, b)
    }

    /// Resolves once the calls so far have finished, with the last run's error if it had one.
    ///
    /// With host tasks or several devices it also gives, once, the first error of a run whose own result was dropped.
    ///
    /// A browser compiles kernels in the background, so before any run this tells whether it accepted them.
    #[must_use]
    pub fn finish(&self) -> Pending<()> {
        let _owner = self.own(&[]);
        self.runner.finish()
    }

    /// Queues a read of which `while` loops stopped at their greatest count in the last run, even once.
    ///
    /// A loop whose greatest count is fixed at 1 is a [`when`](crate::Op::when), and is never among them.
    #[must_use]
    pub fn exhausted_loops(&self) -> Pending<Vec<ExhaustedLoop>> {
        if !self.has_run
            || self
                .programs()
                .all(|part| part.schedule().initial_form().exhausted.is_none())
        {
            return Pending::awaited(async { Ok(Vec::new()) });
        }
        let _owner = self.own(&[]);
        self.runner.exhausted_loops()
    }

    /// Queues a read of all the graph's persistent resources, whichever executable of the state wrote them.
    #[must_use]
    pub fn save_state(&self) -> Pending<SavedState> {
        let _owner = self.own(&[]);
        let contents = self.runner.save_state();
        self.note_run_number();
        let (graph, inherited) = (
            self.plan.graph().snapshot(),
            self.state.inherited.lock().clone(),
        );
        contents.map(move |contents| SavedState::new(graph.data(), inherited, contents))
    }

    /// Leaves the number of its next run with the state, for whichever executable saves that.
    #[doc(hidden)]
    pub fn note_run_number(&self) {
        if self.graph().run_number.is_some() {
            let phase = self.settings.phase.clone().unwrap_or_default();
            self.state
                .inherited
                .lock()
                .run_numbers
                .insert(phase, self.runs);
        }
    }

    /// Puts every persistent resource back as it was saved. Names, types and shapes must match, or nothing changes.
    ///
    /// The [number of the run](crate::Graph::run_number) goes on from where this phase had got to.
    pub fn restore_state(&mut self, saved: &SavedState) -> Result<()> {
        self.restore(saved, Precedence::Saved).map(drop)
    }

    /// As [`restore_state`](Self::restore_state), but leaves alone, and returns, the resources whose data or input
    /// differs from what they had been given when the state was saved.
    ///
    /// This carries a job on with a new batch. A state of format version 1 cannot tell, and yields to every input.
    pub fn resume_state(&mut self, saved: &SavedState) -> Result<Vec<Resource>> {
        self.restore(saved, Precedence::NewData)
    }

    /// Restores what was saved from an earlier version of its graph, as far as it still matches. It returns the saved
    /// resources that now have another type, shape or data, and leaves those alone.
    #[doc(hidden)]
    pub fn carry_state(&mut self, saved: &SavedState) -> Result<Vec<Resource>> {
        self.restore(saved, Precedence::Graph)
    }

    fn restore(&mut self, saved: &SavedState, wins: Precedence) -> Result<Vec<Resource>> {
        let Restoration {
            contents,
            initial_digests,
            changed_inputs,
        } = saved.match_up(self.graph(), wins)?;
        let changed = Vec::from_iter(contents.iter().map(|(key, _)| *key));
        let owner = self.own(&changed);
        self.runner.restore_state(contents)?;
        drop(owner);
        let mut inherited = self.state.inherited.lock();
        changed
            .iter()
            .for_each(|&key| _ = inherited.initial_digests.remove(key));
        inherited.initial_digests.extend(initial_digests);
        inherited.run_numbers.clone_from(saved.run_numbers());
        if self.graph().run_number.is_some() {
            let own = saved
                .run_numbers()
                .get(self.settings.phase.as_deref().unwrap_or_default());
            self.runs = own.copied().unwrap_or(0);
        }
        let changed_inputs = changed_inputs.into_iter();
        Ok(changed_inputs
            .map(|key| self.graph().resource(key))
            .collect())
    }

    /// What runs and what was pruned.
    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    /// The devices that it was compiled for.
    pub fn devices(&self) -> &[Device] {
        &self.settings.devices
    }

    /// Where a node runs, if it does.
    pub fn site(&self, node: Node) -> Result<Option<Site>> {
        let key = self.graph().node_key(node)?;
        Ok(self.runner.site(key))
    }

    /// The copies between the host and the devices that every run makes.
    pub fn transfers(&self) -> Vec<Transfer> {
        self.runner.transfers()
    }

    pub(crate) fn graph(&self) -> &GraphData {
        self.plan.graph().data()
    }

    #[cfg(feature = "files")]
    pub(crate) fn is_placed(&self) -> bool {
        matches!(self.runner, AnyRunner::Placed(_))
    }

    /// Makes an object of the first device stand for an imported resource.
    pub(crate) fn import(&mut self, key: ResourceKey, object: Object) -> Result<()> {
        let _owner = self.own(&[]);
        self.runner.import(key, object)
    }

    fn own(&self, changed: &[ResourceKey]) -> Option<MutexGuard<'_, Coherence>> {
        own(&self.sharer, &self.runner, Changes::Only(changed))
    }

    /// The one program, or those of all stages.
    pub(crate) fn programs(&self) -> impl Iterator<Item = &Program> {
        self.runner.programs().into_iter().map(|program| &**program)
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
}

/// Owns a shared state for one call.
#[inline]
fn own<'a>(
    sharer: &'a Option<Sharer>,
    runner: &AnyRunner,
    changes: Changes<'_>,
) -> Option<MutexGuard<'a, Coherence>> {
    Some(
        sharer
            .as_ref()?
            .own(changes, |handover| runner.take_over(handover)),
    )
}

impl fmt::Debug for Executable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Executable")
            .field("devices", &self.devices())
            .field("plan", self.plan())
            .finish_non_exhaustive()
    }
}
