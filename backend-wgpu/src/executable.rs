//! A compiled graph. Each call is checked here, then queued on one device or across several sites.

use std::{fmt, sync::Arc};

use foldhash::HashSet;
use kernelgraph::{
    Data, Lifetime, Node, Parameter, Plan, Region, Resource, Result, Site, Value, ensure, error,
    internal::{AllocationKind, GraphData, ResourceKey, Slice},
};

use parking_lot::{Mutex, MutexGuard};

use crate::{
    Device, ExhaustedLoop, Pending, Profile, SavedState, State, Transfer,
    engine::Engine,
    memory::Object,
    placed::Placed,
    saved_state::{Beginnings, Precedence, Restoration},
    single::Single,
    tenancy::{Changes, Member, Tenancy},
    timeline::Pace,
};

/// A graph compiled for some outputs, to be run any number of times.
///
/// Every call is queued at once and takes effect in the order of the calls. None plans or compiles.
/// Outside the browser, dropping it waits for the host's part of the calls so far.
pub struct Executable {
    /// Its part in a shared state. Declared first, so that it moves out while its threads are there.
    member: Option<Member>,
    form: Form,
    plan: Arc<Plan>,
    devices: Vec<Device>,
    outputs: HashSet<ResourceKey>,
    /// The resources that were found safe to swap.
    swappable: HashSet<ResourceKey>,
    /// Its state's, so that a later save says what restored contents began as.
    beginnings: Arc<Mutex<Beginnings>>,
    pub(crate) has_run: bool,
}

pub(crate) enum Form {
    /// Every live node is on the one device.
    Single(Single),
    /// There are host tasks, or several devices, or none.
    Placed(Placed),
}

impl Executable {
    pub(crate) fn new(
        plan: Arc<Plan>,
        devices: Vec<Device>,
        form: Form,
        shared: Option<State>,
    ) -> Self {
        Self {
            beginnings: shared
                .as_ref()
                .map_or_else(Arc::default, |state| state.beginnings.clone()),
            member: shared.map(|state| Member::new(state, &plan)),
            form,
            outputs: plan.output_keys().iter().copied().collect(),
            plan,
            devices,
            swappable: HashSet::default(),
            has_run: false,
        }
    }

    /// Queues a run. The result says when it has finished, and can be dropped.
    ///
    /// Outside the browser it blocks only once dozens of runs are unfinished, and never for a host's device alone.
    pub fn run(&mut self) -> Result<Pending<()>> {
        self.has_run = true;
        let _turn = enter(&self.member, &self.form, Changes::ByRunning);
        match &mut self.form {
            Form::Single(single) => single.run().so_far(),
            Form::Placed(placed) => Ok(placed.run(false).map(drop)),
        }
    }

    /// Queues a run in which every command, host task and transfer is timed.
    #[must_use]
    pub fn profile(&mut self) -> Pending<Profile> {
        self.has_run = true;
        let _turn = enter(&self.member, &self.form, Changes::ByRunning);
        match &mut self.form {
            Form::Single(single) => single.profile(),
            Form::Placed(placed) => placed.run(true),
        }
    }

    /// Cancels the runs so far: what has not started is skipped, and such a run fails as cancelled.
    ///
    /// Work that a device was given cannot be taken back. A run on one device alone is given whole, so it finishes.
    pub fn cancel(&self) {
        if let Form::Placed(placed) = &self.form {
            placed.cancel();
        }
    }

    /// Queues a read of an output, or of a range of one, as it is after the calls so far.
    #[must_use]
    pub fn read<D: Data<Element: 'static>>(&self, data: D) -> Pending<Vec<D::Element>> {
        let _turn = self.enter(&[]);
        match (self.readable(data.into()), &self.form) {
            (Ok(slice), Form::Single(single)) => single.read(slice),
            (Ok(slice), Form::Placed(placed)) => placed.read(slice),
            (Err(error), _) => Pending::failed(error),
        }
    }

    /// Queues a [read](Self::read) of each region's bytes. On one device they share their submissions.
    #[doc(hidden)]
    #[must_use]
    pub fn read_all(&self, regions: impl IntoIterator<Item = Region>) -> Pending<Vec<Vec<u8>>> {
        let _turn = self.enter(&[]);
        let slices = regions.into_iter().map(|region| self.readable(region));
        match (slices.collect::<Result<Vec<_>>>(), &self.form) {
            (Ok(slices), Form::Single(single)) => single
                .request(Pace::Immediate, async move |engine| {
                    engine.read_all(&slices)
                }),
            (Ok(slices), Form::Placed(placed)) => {
                let reads = Vec::from_iter(slices.into_iter().map(|slice| placed.read(slice)));
                Pending::awaited(async move {
                    let mut all = Vec::new();
                    for read in reads {
                        all.push(read.await?);
                    }
                    Ok(all)
                })
            }
            (Err(error), _) => Pending::failed(error),
        }
    }

    /// Replaces the contents of a persistent resource, or of a range of one.
    pub fn write<D: Data>(&mut self, target: D, data: &[D::Element]) -> Result<()> {
        let bytes = bytemuck::cast_slice::<_, u8>(data);
        let slice = self.graph().writable(target.into(), bytes.len())?;
        let _turn = self.enter(&[slice.resource]);
        match &self.form {
            Form::Single(single) => return single.write(slice, bytes),
            Form::Placed(placed) => placed.write(slice, bytes.to_vec()),
        }
        Ok(())
    }

    /// Gives a parameter or count a new value for the runs that follow.
    pub fn set(&mut self, parameter: impl Into<Parameter>, value: impl Into<Value>) -> Result<()> {
        let (key, value) = (self.graph().parameter_key(parameter.into())?, value.into());
        let parameter = &self.graph().parameters[key];
        parameter.check(&value)?;
        let fits = self
            .parts()
            .try_for_each(|part| part.check_value(key, &value));
        fits.map_err(|error| error.context(format_args!("parameter `{}`", parameter.name)))?;
        match &mut self.form {
            Form::Single(single) => return single.change(move |engine| engine.set(key, &value)),
            Form::Placed(placed) => placed.set(key, value),
        }
        Ok(())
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
        let _turn = self.enter(&[a, b]);
        match &self.form {
            Form::Single(single) => return single.change(move |engine| engine.swap(a, b)),
            Form::Placed(placed) => placed.swap(a, b),
        }
        Ok(())
    }

    /// Resolves once the calls so far have finished, with the last run's error if it had one.
    ///
    /// With host tasks or several devices it also gives, once, the first error of a run whose own result was dropped.
    ///
    /// A browser compiles kernels in the background, so before any run this tells whether it accepted them.
    #[must_use]
    pub fn finish(&self) -> Pending<()> {
        let _turn = self.enter(&[]);
        match &self.form {
            Form::Single(single) => single.finish(),
            Form::Placed(placed) => placed.finish(),
        }
    }

    /// Queues a read of which `while` loops stopped at their greatest count in the last run, even once.
    ///
    /// A loop whose greatest count is fixed at 1 is a [`when`](crate::Op::when), and is never among them.
    #[must_use]
    pub fn exhausted_loops(&self) -> Pending<Vec<ExhaustedLoop>> {
        if !self.has_run
            || self
                .parts()
                .all(|part| part.schedule().initial_form().exhausted.is_none())
        {
            return Pending::awaited(async { Ok(Vec::new()) });
        }
        let _turn = self.enter(&[]);
        match &self.form {
            Form::Single(single) => single.exhausted_loops(),
            Form::Placed(placed) => placed.exhausted_loops(),
        }
    }

    /// Queues a read of all the graph's persistent resources, whichever executable of the state wrote them.
    #[must_use]
    pub fn save_state(&self) -> Pending<SavedState> {
        let _turn = self.enter(&[]);
        let contents = match &self.form {
            Form::Single(single) => {
                single.request(Pace::Immediate, async |engine| engine.save_state())
            }
            Form::Placed(placed) => placed.save_state(),
        };
        let (graph, beginnings) = (self.plan.graph().snapshot(), self.beginnings.lock().clone());
        contents.map(move |contents| SavedState::new(graph.data(), &beginnings, contents))
    }

    /// Puts every persistent resource back as it was saved. Names, types and shapes must match, or nothing changes.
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

    fn restore(&mut self, saved: &SavedState, wins: Precedence) -> Result<Vec<Resource>> {
        let Restoration {
            contents,
            beginnings,
            given_anew,
        } = saved.match_up(self.graph(), wins)?;
        let changed = Vec::from_iter(contents.iter().map(|(key, _)| *key));
        let _turn = self.enter(&changed);
        match &self.form {
            Form::Single(single) => single.change(move |engine| engine.restore_state(contents))?,
            Form::Placed(placed) => placed.restore_state(contents),
        }
        let mut known = self.beginnings.lock();
        changed.iter().for_each(|&key| _ = known.remove(key));
        known.extend(beginnings);
        let given_anew = given_anew.into_iter();
        Ok(given_anew.map(|key| self.graph().resource(key)).collect())
    }

    /// What runs and what was pruned.
    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    /// The devices that it was compiled for.
    pub fn devices(&self) -> &[Device] {
        &self.devices
    }

    /// Where a node runs, if it does.
    pub fn site(&self, node: Node) -> Result<Option<Site>> {
        let key = self.graph().node_key(node)?;
        Ok(match &self.form {
            Form::Single(_) => self.plan.runs(key).then_some(Site::Device(0)),
            Form::Placed(placed) => placed.site(key),
        })
    }

    /// The copies between the host and the devices that every run makes.
    pub fn transfers(&self) -> Vec<Transfer> {
        match &self.form {
            Form::Single(_) => Vec::new(),
            Form::Placed(placed) => placed.transfers(),
        }
    }

    pub(crate) fn graph(&self) -> &GraphData {
        self.plan.graph().data()
    }

    #[cfg(feature = "files")]
    pub(crate) fn is_placed(&self) -> bool {
        matches!(self.form, Form::Placed(_))
    }

    /// Makes an object of the first device stand for an imported resource.
    pub(crate) fn import(&mut self, key: ResourceKey, object: Object) -> Result<()> {
        let _turn = self.enter(&[]);
        let import = move |engine: &mut Engine| {
            engine.import(key, object);
            Ok(())
        };
        match &self.form {
            Form::Single(single) => return single.change(import),
            Form::Placed(placed) => placed.rehouse(0, import),
        }
        Ok(())
    }

    fn enter(&self, changed: &[ResourceKey]) -> Option<MutexGuard<'_, Tenancy>> {
        enter(&self.member, &self.form, Changes::Only(changed))
    }

    /// The one schedule, or those of all stages.
    pub(crate) fn parts(&self) -> impl Iterator<Item = &Single> {
        let (single, placed) = match &self.form {
            Form::Single(single) => (Some(single), None),
            Form::Placed(placed) => (None, Some(placed)),
        };
        single
            .into_iter()
            .chain(placed.into_iter().flat_map(Placed::stages))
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

/// Takes the turn with a shared state for one call.
#[inline]
fn enter<'a>(
    member: &'a Option<Member>,
    form: &Form,
    changes: Changes<'_>,
) -> Option<MutexGuard<'a, Tenancy>> {
    Some(member.as_ref()?.enter(form, changes))
}

impl fmt::Debug for Executable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Executable")
            .field("devices", &self.devices)
            .field("plan", self.plan())
            .finish_non_exhaustive()
    }
}
