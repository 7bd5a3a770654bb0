//! From a graph to an executable: plan, schedule, build pipelines, allocate.

use std::{fmt, sync::Arc};

use kernelgraph::{
    Error, Graph, Lifetime, Optimize, Outputs, Plan, Resource, Result, ensure,
    internal::{Schedule, ScheduleOptions},
};
use parking_lot::Mutex;

use crate::{
    Device, Executable, State,
    engine::{Engine, Setting},
    executable::Compiled,
    memory::Usage,
    timeline::Pace,
    verdict::Verdict,
};

/// Options for compiling a graph. It comes from [`Device::compiler`].
#[must_use]
pub struct Compiler<'a> {
    device: Device,
    phase: Option<String>,
    state: Option<State>,
    options: ScheduleOptions,
    pub(crate) exports: Vec<(Resource, Usage)>,
    progress: Box<dyn FnMut(usize, usize) + 'a>,
}

impl<'a> Compiler<'a> {
    pub(crate) fn new(device: Device) -> Self {
        Self {
            device,
            phase: None,
            state: None,
            options: ScheduleOptions::default(),
            exports: Vec::new(),
            progress: Box::new(|_, _| ()),
        }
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

    /// Says how freely nodes may be fused and batched, and memory shared.
    pub fn optimize(mut self, optimize: Optimize) -> Self {
        self.options.optimize = optimize;
        self
    }

    /// Poisons uninitialised scratch before each run, and fails a run that has an indirect count past the limit.
    pub fn checked(mut self, checked: bool) -> Self {
        self.options.checked = checked;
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
    /// [`Executable::ready`], and from every run and read.
    pub fn compile(mut self, graph: &Graph, outputs: impl Outputs) -> Result<Executable> {
        let exported: Vec<Resource> = self.exports.iter().map(|export| export.0).collect();
        let plan = Arc::new(Plan::new(
            graph,
            self.phase.as_deref(),
            &(outputs, exported),
        )?);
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
        let exports = Arc::new(exports.collect::<Result<slotmap::SecondaryMap<_, _>>>()?);
        let options = ScheduleOptions {
            shared_state: self.state.is_some(),
            exported: exports.keys().collect(),
            ..self.options
        };
        let state = self.state.unwrap_or_default();
        state.claim(graph.data().id, &self.device)?;
        let setting = Setting {
            device: self.device,
            plan,
            contents: state.contents.clone(),
            exports,
            exported_scratch: Arc::default(),
        };

        let schedule = Schedule::new(&setting.plan, &setting.device.gpu.facts, &options)?;
        let (engine, compiled) = build(&setting, schedule, &mut self.progress)
            .or_else(|refusal| fall_back(&setting, &options, refusal))?;
        let undecided = matches!(engine.ready, Verdict::Later(_));
        let compiled = Arc::new(Mutex::new(compiled));
        let executable = Executable::new(setting.clone(), state, engine, compiled.clone());
        if undecided {
            executable.enqueue(Pace::Waits, async move |engine| {
                let Err(refusal) = engine.ready.clone().get().await else {
                    return;
                };
                if let Ok(replacement) = fall_back(&setting, &options, refusal) {
                    (*engine, *compiled.lock()) = replacement;
                }
            });
        }
        Ok(executable)
    }
}

fn build(
    setting: &Setting,
    schedule: Schedule,
    progress: &mut dyn FnMut(usize, usize),
) -> Result<(Engine, Compiled)> {
    let (device, schedule) = (&setting.device, Arc::new(schedule));
    device.gpu.check_alive()?;
    let pipelines = device
        .shared
        .pipelines
        .get_all(&device.gpu, &schedule, progress);
    let verdicts = pipelines
        .iter()
        .zip(&schedule.pipelines)
        .map(|(pipeline, kernel)| {
            pipeline.verdict.clone().context(format!(
                "kernel `{}` does not compile on {}",
                kernel.name,
                device.info().name
            ))
        });
    let verdict = Verdict::all(verdicts);
    verdict.so_far()?;
    Ok((
        Engine::new(setting.clone(), schedule.clone(), pipelines, verdict)?,
        Compiled::new(setting, schedule),
    ))
}

/// Builds the nodes as written, after the device has refused a pipeline of the optimised schedule.
#[cold]
fn fall_back(
    setting: &Setting,
    options: &ScheduleOptions,
    refusal: Error,
) -> Result<(Engine, Compiled)> {
    if options.optimize == Optimize::Off || refusal.kind() != kernelgraph::ErrorKind::Shader {
        return Err(refusal);
    }
    // Only an executable's own state is ever packed, and nothing has run on it yet.
    setting
        .contents
        .lock()
        .residents
        .retain(|_, home| !home.packed);
    let options = ScheduleOptions {
        optimize: Optimize::Off,
        ..options.clone()
    };
    let schedule = Schedule::new(&setting.plan, &setting.device.gpu.facts, &options)?;
    let (engine, mut compiled) = build(setting, schedule, &mut |_, _| ())?;
    compiled
        .warnings
        .push(format!("the nodes run as written, because {refusal}"));
    Ok((engine, compiled))
}

impl fmt::Debug for Compiler<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Compiler")
            .field("phase", &self.phase)
            .field("options", &self.options)
            .finish_non_exhaustive()
    }
}
