//! Runs a document frame by frame.
//!
//! The state before the frame on show is kept as a checkpoint. After a change that frame runs again from there, so
//! only a step, or playing, moves a simulation on.

use std::time::Duration;

use kernelgraph_wgpu::capture::{Capture, ResourceIndex};
use kernelgraph_wgpu::{Device, Executable, Pending, Resource, Result};
use web_time::Instant;

use super::checkpoint::Checkpoint;
use super::document::Document;
use super::target::{Program, Target};

const TUNING_BUDGET: Duration = Duration::from_secs(5);

/// The window's device, and an output to draw from there.
pub type OnScreen<'a> = Option<(&'a Device, Resource)>;

struct Running {
    program: Program,
    /// The output that it hands to the window, whose device it is then on.
    shown: Option<Resource>,
    /// The persistent resources that a frame writes.
    writes: Vec<String>,
    setup_phases: Vec<String>,
    has_while: bool,
    /// The frames that it has run since it held the checkpoint; none if that is not known.
    ran: Option<u64>,
    is_cold: bool,
    /// The last frame that was played, which may not have ended.
    in_flight: Option<Pending<()>>,
}

#[derive(Default)]
pub struct Runner {
    pub target: Target,
    running: Option<Running>,
    /// None until the set-up phases have run.
    checkpoint: Option<Checkpoint>,
    /// The frames from the checkpoint to the one on show. Only playing makes it more than 1.
    ahead: u64,
    /// The checkpoint is of an earlier version of the graph.
    is_edited: bool,
    /// The resources whose contents an edit has lost, until the user has been told.
    pub lost: Vec<String>,
}

impl Runner {
    /// The number of the frame on show, from 1.
    pub fn frame(&self) -> u64 {
        self.checkpoint.as_ref().map_or(0, |it| it.frame) + self.ahead
    }

    /// Goes back to before the set-up phases.
    pub fn reset(&mut self) {
        (self.running, self.checkpoint, self.ahead) = (None, None, 0);
    }

    /// Drops a program that has failed or was cancelled, and with it any frames that were played.
    pub fn abandon(&mut self) {
        (self.running, self.ahead) = (None, self.ahead.min(1));
    }

    pub fn note_edit(&mut self) {
        self.is_edited = true;
    }

    /// Makes the next frame compile again.
    pub async fn forget_program(&mut self) -> Result<()> {
        if self.ahead > 1 {
            self.commit().await?;
        }
        self.running = None;
        Ok(())
    }

    /// Makes the frame on show final, as the next will be of another phase.
    pub async fn leave_phase(&mut self) -> Result<()> {
        let committed = self.commit().await;
        (self.running, self.ahead) = (None, 0);
        committed
    }

    pub fn is_compiled(&self) -> bool {
        self.running.is_some() && !self.is_edited
    }

    /// Resizes a resource of the document and carries the state over, or else changes neither.
    pub async fn resize(
        &mut self,
        document: &mut Document,
        resource: ResourceIndex,
        size: Vec<usize>,
    ) -> Result<()> {
        let resized = document.resized(resource, &size)?;
        if self.checkpoint.is_some() {
            self.rewind(document, None).await?;
        }
        if let (Some(running), Some(checkpoint)) = (&mut self.running, &mut self.checkpoint) {
            running.program.recompile(&resized.graph).await?;
            checkpoint.advance(&running.program, 0, &[]).await?;
        }
        document.take_resized(resized, resource, size);
        Ok(())
    }

    /// Tunes on copies of the state. `go_on` hears the share of the time that has passed, and says whether to go on.
    pub async fn tune(
        &mut self,
        document: &Document,
        mut go_on: impl FnMut(f32) -> bool,
    ) -> Result<()> {
        let (running, start) = (self.rewind(document, None).await?, Instant::now());
        let mut go_on = || go_on(start.elapsed().div_duration_f32(TUNING_BUDGET).min(1.0));
        let tuning = running.program.retune(TUNING_BUDGET, &mut go_on).await?;
        self.target.tuning.merge(tuning);
        Ok(())
    }

    /// Runs the frame on show again, or else the first.
    pub async fn redo(&mut self, document: &Document) -> Result<Capture> {
        self.rewind(document, None).await?;
        self.time_frame(document).await
    }

    /// Runs some more frames, and times the last.
    pub async fn step(&mut self, document: &Document, frames: u64) -> Result<Capture> {
        self.resume(document, None).await?;
        for _ in 1..frames {
            self.running().run_frame()?.await?;
            self.ahead += 1;
        }
        self.commit().await?;
        self.time_frame(document).await
    }

    /// Queues one more frame, and waits for the one before it, so that the device is never idle. It also gives
    /// how long that took, which is about the time of a frame if the device sets the pace.
    pub async fn play(
        &mut self,
        document: &Document,
        screen: OnScreen<'_>,
    ) -> Result<(&Executable, Duration)> {
        self.resume(document, screen).await?;
        self.ahead += 1;
        let (running, start) = (self.running(), Instant::now());
        let run = running.run_frame()?;
        // The host submits a long `while` bit by bit, so what the window draws must wait for its end.
        let due = if running.has_while {
            Some(run)
        } else {
            running.in_flight.replace(run)
        };
        if let Some(due) = due {
            due.await?;
        }
        Ok((&running.program, start.elapsed()))
    }

    /// The frame that was played last, with no timings.
    pub async fn capture(&mut self, document: &Document) -> Result<Capture> {
        let capture = self.running().program.capture(None).await?;
        self.complete(capture, document)
    }

    fn running(&mut self) -> &mut Running {
        self.running
            .as_mut()
            .expect("each frame starts with a rewind or a resume")
    }

    /// Moves the checkpoint up to the frame on show, if the program holds that.
    async fn commit(&mut self) -> Result<()> {
        if let (Some(running), Some(checkpoint), 1..) =
            (&mut self.running, &mut self.checkpoint, self.ahead)
            && running.ran == Some(self.ahead)
        {
            checkpoint
                .advance(&running.program, self.ahead, &running.writes)
                .await?;
            (running.ran, self.ahead) = (Some(0), 0);
        }
        Ok(())
    }

    /// Makes a program hold the frame on show.
    async fn resume(&mut self, document: &Document, screen: OnScreen<'_>) -> Result<()> {
        let shown = screen.map(|it| it.1);
        if let Some(running) = self.running.as_mut().filter(|_| !self.is_edited)
            && (running.shown, running.ran) == (shown, Some(self.ahead))
        {
            return document.set_values(&mut running.program);
        }
        self.commit().await?;
        self.rewind(document, screen).await?;
        if self.ahead > 0 {
            self.running().run_frame()?.await?;
        }
        Ok(())
    }

    /// Makes a program hold the checkpoint.
    async fn rewind(&mut self, document: &Document, screen: OnScreen<'_>) -> Result<&mut Running> {
        let (graph, phase) = (document.graph(), document.choices.phase.as_deref());
        let shown = screen.map(|it| it.1);
        if self.ahead > 1
            || self.is_edited
            || self.running.as_ref().is_some_and(|it| it.shown != shown)
        {
            self.forget_program().await?;
        }
        let mut running = match self.running.take() {
            Some(running) => running,
            None => {
                let devices =
                    screen.map_or_else(|| self.target.devices.clone(), |it| vec![it.0.clone()]);
                let target = Target {
                    devices,
                    ..self.target.clone()
                };
                let writes = graph.persistent_writes_in(phase)?.into_iter();
                Running {
                    program: target
                        .compile(graph, phase, document.outputs(), shown)
                        .await?,
                    shown,
                    writes: writes
                        .map(|it| graph.resource_name(it).map(str::to_owned))
                        .collect::<Result<_>>()?,
                    setup_phases: document.setup_phases()?,
                    has_while: document.has_while(),
                    ran: None,
                    is_cold: true,
                    in_flight: None,
                }
            }
        };
        match &self.checkpoint {
            Some(_) if running.ran == Some(0) => {}
            Some(checkpoint) if !self.is_edited => checkpoint.restore(&mut running.program)?,
            earlier => {
                let started = Checkpoint::start(
                    &mut running.program,
                    document,
                    &running.setup_phases,
                    &self.target,
                    earlier.as_ref(),
                );
                let (checkpoint, lost) = started.await?;
                (self.checkpoint, self.lost, self.is_edited) = (Some(checkpoint), lost, false);
            }
        }
        running.ran = Some(0);
        let running = self.running.insert(running);
        document.set_values(&mut running.program)?;
        Ok(running)
    }

    /// Runs the frame after the checkpoint.
    async fn time_frame(&mut self, document: &Document) -> Result<Capture> {
        let (
            Some(Running {
                program,
                ran,
                is_cold,
                ..
            }),
            Some(checkpoint),
        ) = (&mut self.running, &self.checkpoint)
        else {
            unreachable!("each frame starts with a rewind or a resume");
        };
        *ran = None;
        // Drivers put off work until the first run, which would swamp its timings. A host task must not run twice.
        if std::mem::take(is_cold) && !document.leaves_first_device() {
            program.run()?.await?;
            checkpoint.restore(program)?;
        }
        let can_time = program.devices().iter().all(|it| it.info().timestamps)
            && program.check_profile().is_ok();
        let start = Instant::now();
        let profile = match can_time {
            true => Some(program.profile().await?),
            false => program.run()?.await.map(|()| None)?,
        };
        let elapsed = start.elapsed();
        let mut capture = program.capture(profile.as_ref()).await?;
        capture
            .run
            .iter_mut()
            .for_each(|run| run.seconds = Some(elapsed.as_secs_f64()));
        *ran = Some(1);
        self.ahead = 1;
        self.complete(capture, document)
    }

    fn complete(&self, mut capture: Capture, document: &Document) -> Result<Capture> {
        if let (Some(running), Some(checkpoint)) = (&self.running, &self.checkpoint) {
            let mut missing = running.program.plan().missing_phases(&running.setup_phases);
            let is_written =
                |name: &String| checkpoint.evolved.contains(name) || running.writes.contains(name);
            missing.retain(|it| !it.resources.iter().all(is_written));
            capture
                .warnings
                .extend(missing.iter().map(ToString::to_string));
        }
        document.complete(capture, &self.target.devices)
    }
}

impl Running {
    /// Queues a frame that is not timed.
    fn run_frame(&mut self) -> Result<Pending<()>> {
        (self.ran, self.is_cold) = (self.ran.map(|ran| ran + 1), false);
        self.program.run()
    }
}
