//! From a graph to an executable: plan it, then compile it for one device or place it over several sites.

use std::{fmt, sync::Arc};

use kernelgraph::{
    Graph, Lifetime, Optimize, Outputs, Plan, Resource, Result, Tuning, ensure,
    internal::{Checks, Placement, Recipe, ScheduleOptions, Tuned},
};

use crate::{
    Device, Executable, State,
    engine::Setting,
    executable::Form,
    memory::{Exports, Usage},
    placed::{Capacity, Placed, Venue},
    single::Single,
};

/// Options for compiling a graph. It comes from [`Device::compiler`], or from [`Compiler::new`] for any number of devices.
#[must_use]
pub struct Compiler<'a> {
    devices: Vec<Device>,
    phase: Option<String>,
    state: Option<State>,
    options: ScheduleOptions,
    capacity: Capacity,
    pub(crate) exports: Vec<(Resource, Usage)>,
    pub(crate) progress: Box<dyn FnMut(usize, usize) + 'a>,
}

impl<'a> Compiler<'a> {
    /// Compiles for these devices, which [`Op::device`](crate::Op::device) numbers from 0.
    ///
    /// A graph of host tasks alone needs none: `Compiler::new(&[])`.
    pub fn new(devices: &[Device]) -> Self {
        Self {
            devices: devices.to_vec(),
            phase: None,
            state: None,
            options: ScheduleOptions::default(),
            capacity: Capacity::default(),
            exports: Vec::new(),
            progress: Box::new(|_, _| ()),
        }
    }

    /// Runs host tasks on this many threads, from 1 to 1024, in place of one for each core. The browser has none.
    pub fn workers(mut self, workers: usize) -> Self {
        self.capacity.workers = Some(workers);
        self
    }

    /// Lets this many runs overlap, from 1 to 32, in place of 3. Each has its own copy of the host's scratch.
    ///
    /// Only runs with host tasks or on several devices overlap.
    pub fn in_flight(mut self, runs: usize) -> Self {
        self.capacity.in_flight = runs;
        self
    }

    /// Compiles the nodes of this phase, in place of those that have none.
    pub fn phase(self, phase: &str) -> Self {
        Self {
            phase: Some(phase.to_owned()),
            ..self
        }
    }

    /// Keeps persistent resources in this state, which other executables can share.
    pub fn state(self, state: &State) -> Self {
        Self {
            state: Some(state.clone()),
            ..self
        }
    }

    /// Says how freely nodes may be rewritten, and memory shared.
    pub fn optimize(mut self, optimize: Optimize) -> Self {
        self.options.optimize = optimize;
        self
    }

    /// Uses the choices that [`tune`](Self::tune) made, where they were made for this graph, device and mode.
    pub fn tuning(mut self, tuning: &Tuning) -> Self {
        self.options.tuning = tuning.clone();
        self
    }

    /// Makes the choices of a recipe, whatever the cost model or a tuning says.
    #[doc(hidden)]
    pub fn recipe(mut self, recipe: Recipe) -> Self {
        self.options.tuned = Some(Arc::new(Tuned {
            recipe,
            measurements: Vec::new(),
        }));
        self
    }

    /// Makes each kernel look for stray indices and new NaNs, which fail the run with their [findings](crate::Error::findings).
    ///
    /// The nodes run as written, and uninitialised scratch is poisoned before each run.
    pub fn checked(mut self, checked: bool) -> Self {
        self.options.checks = if checked { Checks::All } else { Checks::Off };
        self
    }

    /// Calls `progress` on this thread with the pipelines built so far and the number to build.
    pub fn on_progress(self, progress: impl FnMut(usize, usize) + 'a) -> Self {
        Self {
            progress: Box::new(progress),
            ..self
        }
    }

    /// Compiles what `outputs` need of `graph`, and nothing else.
    ///
    /// In the browser this does not wait for the browser's own compiler. Its errors come from
    /// [`Executable::finish`], and from every run and read.
    pub fn compile(mut self, graph: &Graph, outputs: impl Outputs) -> Result<Executable> {
        let exported: Vec<Resource> = self.exports.iter().map(|export| export.0).collect();
        let plan = Arc::new(Plan::new(
            graph,
            self.phase.as_deref(),
            &(outputs, exported),
        )?);
        self.capacity.check()?;
        let (exports, state) = (
            Arc::new(self.checked_exports(graph)?),
            self.state.clone().unwrap_or_default(),
        );
        let form = if Placement::is_needed(&plan, self.devices.len()) {
            let venue = Venue {
                devices: &self.devices,
                state: &state,
                exports,
                capacity: self.capacity,
            };
            Form::Placed(Placed::compile(
                &plan,
                venue,
                &self.options,
                &mut self.progress,
            )?)
        } else {
            let options = ScheduleOptions {
                shared_state: self.state.is_some(),
                exported: exports.keys().collect(),
                ..self.options
            };
            let setting = Setting {
                device: self.devices[0].clone(),
                plan: plan.clone(),
                contents: state.contents.clone(),
                exports,
                carried: Arc::default(),
                lasting_scratch: Arc::default(),
            };
            Form::Single(Single::compile(
                setting,
                state,
                options,
                &mut self.progress,
            )?)
        };
        Ok(Executable::new(plan, self.devices, form, self.state))
    }

    fn checked_exports(&self, graph: &Graph) -> Result<Exports> {
        let exports = self.exports.iter().map(|&(resource, usage)| {
            let key = graph.data().resource_key(resource)?;
            let def = &graph.data().resources[key];
            ensure!(
                def.lifetime != Lifetime::Imported,
                Usage,
                "`{}` is imported, so it cannot be exported",
                def.name
            );
            Ok((key, usage))
        });
        exports.collect()
    }
}

impl fmt::Debug for Compiler<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Compiler")
            .field("phase", &self.phase)
            .field("options", &self.options)
            .finish_non_exhaustive()
    }
}
