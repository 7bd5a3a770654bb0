//! All phases of a graph file as one program, over one state and one set of parameters.

use std::{
    collections::{HashMap, VecDeque},
    sync::{Arc, atomic::Ordering::Relaxed},
};

use kernelgraph::{
    Lifetime, Optimize, Parameter, Region, Resource, Result, Tuning, Value, ensure, file::GraphFile,
};
use kernelgraph_wgpu::{Compiler, Device, Executable, SavedState, State};

use crate::pending::{Completion, Pending};

/// A run waits for the one this many before it. The backend's own limit is higher, and Ctrl-C cannot end that wait.
const RUNS_AHEAD: usize = 12;

pub struct Options {
    pub devices: Vec<Device>,
    pub optimize: Optimize,
    pub checked: bool,
    pub tuning: Tuning,
}

impl Options {
    fn compiler(&self, phase: Option<&str>, state: Option<&State>) -> Compiler<'_> {
        let compiler = Compiler::new(&self.devices).optimize(self.optimize);
        let compiler = compiler.checked(self.checked).tuning(&self.tuning);
        let compiler = phase.into_iter().fold(compiler, Compiler::phase);
        state.into_iter().fold(compiler, Compiler::state)
    }
}

pub struct Phases {
    pub file: GraphFile,
    pub options: Options,
    /// The nodes with no phase come first.
    pub executables: Vec<Executable>,
    names: Vec<Option<String>>,
    /// The phases that have run, the latest last.
    ran: Vec<usize>,
    values: HashMap<Parameter, Value>,
    /// The latest runs, which may not have ended.
    recent: VecDeque<Arc<Completion>>,
    /// The first run before those that failed, unless Python has seen its error.
    failed: Option<Arc<Completion>>,
}

impl Phases {
    pub fn new(file: GraphFile, options: Options) -> Result<Self> {
        let plans = file.graph.plan_phases(&file.outputs)?;
        let state = (plans.len() > 1).then(State::new);
        // Any phase can then read these, and so give its own run's error with them.
        let lasting = Vec::from_iter(
            file.outputs
                .iter()
                .copied()
                .filter(|&it| lifetime(&file, it).outlives_run()),
        );
        let executables = plans.iter().map(|(name, plan)| {
            let compiler = options.compiler(name.as_deref(), state.as_ref());
            compiler.compile(&file.graph, (Vec::from_iter(plan.outputs()), &lasting))
        });
        Ok(Self {
            executables: executables.collect::<Result<_>>()?,
            names: plans.into_iter().map(|it| it.0).collect(),
            ran: Vec::new(),
            values: HashMap::new(),
            recent: VecDeque::new(),
            failed: None,
            file,
            options,
        })
    }

    pub fn phase(&self, name: Option<&str>) -> Result<usize> {
        Ok(self
            .file
            .graph
            .data()
            .phase(name)?
            .map_or(0, |it| usize::from(it) + 1))
    }

    /// The run that the next one must wait for, if any.
    pub fn due(&self) -> Option<Arc<Completion>> {
        let oldest = self.recent.front().cloned();
        oldest.filter(|_| self.recent.len() == RUNS_AHEAD)
    }

    /// Call it once what was [due](Self::due) is done.
    pub fn run(&mut self, phase: usize) -> Result<Arc<Completion>> {
        let run = Completion::new(self.executables[phase].run()?);
        self.note_run(phase);
        if let Some(oldest) = self.due() {
            self.recent.pop_front();
            if matches!(oldest.wait(&mut || true), Ok(Err(_))) {
                self.failed.take_if(|it| it.is_observed.load(Relaxed));
                self.failed.get_or_insert(oldest);
            }
        }
        self.recent.push_back(run.clone());
        Ok(run)
    }

    pub fn note_run(&mut self, phase: usize) {
        self.ran.retain(|&it| it != phase);
        self.ran.push(phase);
    }

    /// The executable that ran last.
    pub fn latest(&self) -> usize {
        self.ran.last().copied().unwrap_or(0)
    }

    /// The runs whose results Python has not been given.
    fn unobserved(&self) -> Vec<Arc<Completion>> {
        let all = self.failed.iter().chain(&self.recent);
        all.filter(|it| !it.is_observed.load(Relaxed))
            .cloned()
            .collect()
    }

    pub fn finish(&mut self) -> Pending {
        let own = self.latest();
        Pending::new(
            self.unobserved(),
            Some(Completion::new(self.executables[own].finish())),
            None,
        )
    }

    /// Scratch is as the last phase that writes it left it.
    pub fn read(&mut self, resource: Resource, region: Region) -> Pending {
        let has_it = |&phase: &usize| {
            self.executables[phase]
                .plan()
                .outputs()
                .any(|it| it == resource)
        };
        let ran = self.ran.iter().rev().copied();
        let own = ran
            .chain(0..self.executables.len())
            .find(has_it)
            .unwrap_or(0);
        Pending::new(
            self.unobserved(),
            None,
            Some(self.executables[own].read(region)),
        )
    }

    /// If one phase refuses the value, those before it get their old one back.
    pub fn set(&mut self, parameter: Parameter, value: Value) -> Result<()> {
        let graph = self.file.graph.data();
        let initial = &graph.parameters[graph.parameter_key(parameter)?].initial;
        for done in 0..self.executables.len() {
            if let Err(error) = self.executables[done].set(parameter, value.clone()) {
                let old = self.values.get(&parameter).unwrap_or(initial);
                (self.executables[..done].iter_mut())
                    .try_for_each(|it| it.set(parameter, old.clone()))?;
                return Err(error);
            }
        }
        self.values.insert(parameter, value);
        Ok(())
    }

    pub fn swap(&mut self, a: Resource, b: Resource) -> Result<()> {
        let graph = self.file.graph.data();
        for resource in [a, b]
            .into_iter()
            .filter(|it| !self.file.outputs.contains(it))
        {
            let key = graph.resource_key(resource)?;
            let writer = self
                .executables
                .iter()
                .find_map(|it| it.plan().pruned_writer(key));
            ensure!(
                writer.is_none(),
                Usage,
                "`{}` cannot be swapped, as a node that writes it was pruned; add it to the outputs",
                graph.resources[key].name
            );
        }
        let own = self.latest();
        self.executables[own].swap(a, b)
    }

    pub fn resize(&mut self, name: &str, size: &[usize]) -> Result<()> {
        let (mut file, graph) = (self.file.snapshot(), self.file.graph.data());
        let set =
            (self.values.iter()).map(|(&it, value)| Ok((graph.parameter_key(it)?, value.clone())));
        file.resize_with(name, size, set.collect::<Result<_>>()?)?;
        // The first executable moves the state, and then it is too late for another to be refused.
        for (name, old) in self.names.iter().zip(&self.executables).skip(1) {
            let outputs = Vec::from_iter(old.plan().outputs());
            let mut trial = self
                .options
                .compiler(name.as_deref(), None)
                .compile(&file.graph, outputs)?;
            (self.values.iter()).try_for_each(|(&it, value)| trial.set(it, value.clone()))?;
        }
        self.executables
            .iter()
            .try_for_each(|it| it.finish().wait())?;
        (self.executables.iter_mut()).try_for_each(|it| it.recompile(&file.graph).wait())?;
        (self.file, self.ran) = (file, Vec::new());
        Ok(())
    }

    pub fn save_state(&self) -> kernelgraph_wgpu::Pending<SavedState> {
        self.executables
            .iter()
            .for_each(Executable::note_run_number);
        self.executables[self.latest()].save_state()
    }
}

fn lifetime(file: &GraphFile, resource: Resource) -> Lifetime {
    let graph = file.graph.data();
    graph
        .resource_key(resource)
        .map_or(Lifetime::Scratch, |key| graph.resources[key].lifetime)
}
