//! From a graph to an executable: plan it, then compile it for one device or place it over several sites.

use std::{fmt, sync::Arc};

use kernelgraph::{
    Graph, Lifetime, Optimize, Outputs, Plan, Resource, Result, Tuning, ensure,
    internal::{Checks, Placement, Recipe, ScheduleOptions, Tuned},
};

use crate::{
    Device, Executable, State,
    engine::{EngineContext, Program},
    gpu::memory::{Exports, Usage},
    runner::{
        AnyRunner,
        placed::{Capacity, CompileTarget, Placed},
        single::Single,
    },
};

/// Options for compiling a graph. It comes from [`Device::compiler`], or from [`Compiler::new`] for any number of devices.
#[must_use]
pub struct Compiler<'a> {
    pub(crate) settings: Settings,
    pub(crate) progress: Box<dyn FnMut(usize, usize) + 'a>,
}

/// All that a compile is told, which an executable keeps to be compiled again.
#[derive(Clone, Default)]
pub(crate) struct Settings {
    pub(super) devices: Vec<Device>,
    pub(super) phase: Option<String>,
    /// One that other executables may use too.
    pub(super) state: Option<State>,
    pub options: ScheduleOptions,
    capacity: Capacity,
    pub exports: Vec<(Resource, Usage)>,
}

impl Device {
    /// Compiles what `outputs` need of `graph`, and nothing else.
    pub fn compile(&self, graph: &Graph, outputs: impl Outputs) -> Result<Executable> {
        self.compiler().compile(graph, outputs)
    }

    /// Compiles with options: a phase, a shared state, the optimiser, the checked mode.
    pub fn compiler<'a>(&self) -> Compiler<'a> {
        Compiler::new(std::slice::from_ref(self))
    }
}

impl<'a> Compiler<'a> {
    /// Compiles for these devices, which [`Op::device`](crate::Op::device) numbers from 0.
    ///
    /// A graph of host tasks alone needs none: `Compiler::new(&[])`.
    pub fn new(devices: &[Device]) -> Self {
        Self {
            settings: Settings {
                devices: devices.to_vec(),
                ..Settings::default()
            },
            progress: Box::new(|_, _| ()),
        }
    }

    /// Runs host tasks on this many threads, from 1 to 1024, in place of one for each core. The browser has none.
    pub fn workers(mut self, workers: usize) -> Self {
        self.settings.capacity.workers = Some(workers);
        self
    }

    /// Lets this many runs overlap, from 1 to 32, in place of 3. Each has its own copy of the host's scratch.
    ///
    /// Only runs with host tasks or on several devices overlap.
    pub fn in_flight(mut self, runs: usize) -> Self {
        self.settings.capacity.in_flight = runs;
        self
    }

    /// Compiles the nodes of this phase, in place of those that have none.
    pub fn phase(mut self, phase: &str) -> Self {
        self.settings.phase = Some(phase.to_owned());
        self
    }

    /// Keeps persistent resources in this state, which other executables can share.
    pub fn state(mut self, state: &State) -> Self {
        self.settings.state = Some(state.clone());
        self
    }

    /// Says how freely nodes may be rewritten, and memory shared.
    pub fn optimize(mut self, optimize: Optimize) -> Self {
        self.settings.options.optimize = optimize;
        self
    }

    /// Uses the choices that [`tune`](Self::tune) made, where they were made for this graph, device and mode.
    pub fn tuning(mut self, tuning: &Tuning) -> Self {
        self.settings.options.tuning = tuning.clone();
        self
    }

    /// Makes the choices of a recipe, whatever the cost model or a tuning says.
    #[doc(hidden)]
    pub fn recipe(mut self, recipe: Recipe) -> Self {
        self.settings.options.tuned = Some(Arc::new(Tuned {
            recipe,
            measurements: Vec::new(),
        }));
        self
    }

    /// Makes each kernel look for stray indices and new NaNs, which fail the run with their [findings](crate::Error::findings).
    ///
    /// The nodes run as written, and uninitialised scratch is poisoned before each run.
    pub fn checked(mut self, checked: bool) -> Self {
        self.settings.options.checks = if checked { Checks::All } else { Checks::Off };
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
        let state = self.settings.state.clone().unwrap_or_default();
        self.settings
            .compile(graph, outputs, state, 0, &mut self.progress)
    }
}

impl Settings {
    /// `runs` is the number of the executable's first run.
    #[tracing::instrument(level = "debug", skip_all)]
    pub(super) fn compile(
        self,
        graph: &Graph,
        outputs: impl Outputs,
        state: State,
        runs: u64,
        progress: &mut dyn FnMut(usize, usize),
    ) -> Result<Executable> {
        let exported: Vec<Resource> = self.exports.iter().map(|export| export.0).collect();
        let plan = Arc::new(Plan::new(
            graph,
            self.phase.as_deref(),
            &(outputs, exported),
        )?);
        self.capacity.check()?;
        let exports = Arc::new(self.checked_exports(graph)?);
        let runner = if Placement::is_needed(&plan, self.devices.len()) {
            let target = CompileTarget {
                devices: &self.devices,
                state: &state,
                exports,
                capacity: self.capacity,
                runs,
            };
            AnyRunner::Placed(Placed::compile(&plan, target, &self.options, progress)?)
        } else {
            let options = ScheduleOptions {
                shared_state: self.state.is_some(),
                exported: exports.keys().collect(),
                ..self.options.clone()
            };
            let context = EngineContext {
                cancellation: Default::default(),
                device: self.devices[0].clone(),
                plan: plan.clone(),
                contents: state.contents.clone(),
                exports,
                carried: Arc::default(),
                lasting_scratch: Arc::default(),
            };
            let program = Program::compile(context, options, progress)?;
            AnyRunner::Single(Single::new(program, &state)?)
        };
        Ok(Executable::new(plan, self, runner, state, runs))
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
            .field("phase", &self.settings.phase)
            .field("options", &self.settings.options)
            .finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use kernelgraph::{Graph, Result};

    use crate::{Device, gpu::Gpu};

    const SOURCE: &str = "@group(0) @binding(0) var<storage> term: array<u32>;
        @group(0) @binding(1) var<storage, read_write> total: array<u32>;
        @compute @workgroup_size(64)
        fn add(@builtin(global_invocation_id) id: vec3u) { total[id.x] += term[id.x]; }";

    /// A device that claims to bind many buffers, and refuses a kernel with more than `buffers`.
    fn boastful_device(buffers: u32) -> Result<Device> {
        let best = Device::best()?;
        let mut descriptor = wgpu::DeviceDescriptor::default();
        descriptor
            .required_limits
            .max_buffers_and_acceleration_structures_per_shader_stage = buffers;
        let (device, queue) =
            pollster::block_on(best.gpu.adapter.request_device(&descriptor)).unwrap();
        let mut gpu = Gpu::new(best.gpu.adapter.clone(), device, queue, true);
        gpu.facts.limits.max_buffers = 20;
        Ok(Device::new(gpu, best.info().clone()))
    }

    #[test]
    fn a_refused_kernel_s_nodes_run_as_written_and_the_rest_stay_fused() -> Result<()> {
        let mut graph = Graph::new();
        let module = graph.module(SOURCE)?;
        let total = graph.buffer_from("total", &[100_u32; 64]);
        for value in 1..=6_u32 {
            let term = graph.buffer_from(&format!("term{value}"), &[value; 64]);
            graph.add(
                module
                    .kernel("add")?
                    .threads(64)
                    .bind("term", term)
                    .bind("total", total),
            )?;
        }
        let [one, apart] = ["one", "apart"].map(|name| graph.buffer_from(name, &[1_u32; 128]));
        let add = graph
            .module(&SOURCE.replace("(64)", "(128)"))?
            .kernel("add")?;
        for _ in 0..2 {
            graph.add(add.threads(128).bind("term", one).bind("total", apart))?;
        }
        // Each node binds two buffers, and the first six fused bind seven. The last two fuse either way.
        for (buffers, refused) in [(7, false), (6, true)] {
            let mut program = boastful_device(buffers)?.compile(&graph, [total, apart])?;
            program.run()?;
            assert_eq!(program.read(total).wait()?, [121; 64]);
            assert_eq!(program.read(apart).wait()?, [3; 128]);
            assert_eq!(program.stats().dispatches, if refused { 7 } else { 2 });
            assert_eq!(
                program.rewrites().dispatches.len(),
                if refused { 1 } else { 2 }
            );
            let warnings = program.warnings().concat();
            assert_eq!(
                warnings.contains("run as written, because kernel `fused#"),
                refused,
                "{warnings}"
            );
        }
        Ok(())
    }
}
