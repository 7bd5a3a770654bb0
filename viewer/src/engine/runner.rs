//! Compiles and runs a document, keeping what can be kept from one run to the next.

use std::time::Duration;

use kernelgraph_wgpu::capture::{Capture, ResourceIndex};
use kernelgraph_wgpu::{Compiler, Device, Executable, Optimize, Result, State, Tuning};
use web_time::Instant;

use super::document::Document;

const TUNING_BUDGET: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Runner {
    device: usize,
    as_written: bool,
    /// It outlasts the program, so that one phase sees what another wrote.
    state: Option<State>,
    /// The phases that have run on that state.
    phases_run: Vec<String>,
    program: Option<Executable>,
    /// All that has been tuned so far. An edit makes a choice stale, and undoing it makes it good again.
    tuning: Tuning,
    will_tune: bool,
}

impl Runner {
    pub fn aim(&mut self, device: usize, optimize: bool) {
        if device != self.device {
            self.reset();
        }
        (self.device, self.as_written) = (device, !optimize);
    }

    /// Forgets the graph and its persistent data.
    pub fn reset(&mut self) {
        (self.program, self.state) = (None, None);
        self.phases_run.clear();
    }

    pub fn forget_program(&mut self) {
        self.program = None;
    }

    /// Resizes a resource of the document and carries the state over, or else changes neither.
    pub async fn resize(
        &mut self,
        document: &mut Document,
        resource: ResourceIndex,
        size: &[usize],
    ) -> Result<()> {
        let resized = document.resized(resource, size)?;
        match &mut self.program {
            Some(program) => program.recompile(&resized.graph).await?,
            None => self.reset(),
        }
        document.replace_file(resized);
        Ok(())
    }

    pub fn tune_next_compile(&mut self) {
        (self.will_tune, self.as_written) = (true, false);
    }

    /// What the next run starts with, for the status bar.
    pub fn next_step(&self) -> &'static str {
        match self.program {
            Some(_) => "Running…",
            None if self.will_tune => "Tuning…",
            None => "Compiling…",
        }
    }

    /// `progress` hears how much of the time for tuning has passed.
    pub async fn run(
        &mut self,
        document: &Document,
        devices: &[Device],
        progress: impl FnMut(usize, usize),
    ) -> Result<Capture> {
        let (is_cold, graph) = (self.program.is_none(), document.graph());
        if std::mem::take(&mut self.will_tune) {
            let compiler = self.compiler(document, devices).on_progress(progress);
            self.tuning.merge(
                compiler
                    .tune(graph, document.outputs(), TUNING_BUDGET)
                    .await?,
            );
        }
        let mut program = match self.program.take() {
            Some(program) => program,
            None => self
                .compiler(document, devices)
                .compile(graph, document.outputs())?,
        };
        program.finish().await?;
        for (parameter, value) in document.values() {
            program.set(parameter, value)?;
        }
        // Drivers put off work until the first run, which would swamp its timings.
        if is_cold && !document.has_effects() {
            program.run()?.await?;
        }
        let start = Instant::now();
        let profile = if program
            .devices()
            .iter()
            .all(|device| device.info().timestamps)
            && program.check_profile().is_ok()
        {
            Some(program.profile().await?)
        } else {
            program.run()?.await?;
            None
        };
        let seconds = start.elapsed().as_secs_f64();
        let mut capture = program.capture(profile.as_ref()).await?;
        capture
            .run
            .iter_mut()
            .for_each(|run| run.seconds = Some(seconds));
        let missing = program.plan().missing_phases(&self.phases_run);
        capture
            .warnings
            .extend(missing.iter().map(ToString::to_string));
        if let Some(phase) = &document.choices.phase
            && self.state.is_some()
            && !self.phases_run.contains(phase)
        {
            self.phases_run.push(phase.clone());
        }
        self.program = Some(program);
        document.complete(capture, devices)
    }

    /// The chosen device is device 0. The others follow it, as far as nodes are pinned to them.
    fn compiler<'a>(&mut self, document: &Document, devices: &[Device]) -> Compiler<'a> {
        let graph = document.graph().data();
        let last_pinned = graph.nodes.values().filter_map(|node| node.device).max();
        let mut devices = devices.to_vec();
        devices[..=self.device].rotate_right(1);
        devices.truncate(usize::from(last_pinned.unwrap_or(0)) + 1);
        let optimize = if self.as_written {
            Optimize::Off
        } else {
            Optimize::On
        };
        let mut compiler = Compiler::new(&devices)
            .optimize(optimize)
            .tuning(&self.tuning);
        // Only a graph that stays on one device can share a state.
        if !graph.nodes.values().any(|node| node.leaves_first_device()) {
            compiler = compiler.state(self.state.get_or_insert_with(State::new));
        }
        if let Some(phase) = &document.choices.phase {
            compiler = compiler.phase(phase);
        }
        compiler
    }
}
