//! Runs that are submitted in chunks: long loops, and a `while` that may stop early.

use std::sync::Arc;

use kernelgraph::{
    ErrorKind, Result,
    internal::{Amount, Slice, Step},
};

use crate::{
    engine::{
        bound::Bound,
        encode::{Counts, Encoder, Progress, resolve},
        timing::Timer,
    },
    gpu::{
        self, Gpu,
        budget::{PER_COPIES, PER_PASS, PER_SUBMISSION},
        pending::InFlight,
        transfer,
        verdict::Verdict,
    },
};

/// About the most commands that loops may add to one submission.
const CHUNK_COMMANDS: u64 = 4096;
/// A `while` with no more iterations than this is cheaper to gate in full than to ask about.
const UNWATCHED_ITERATIONS: u32 = 16;

/// The commands in some steps, with each loop at its count.
#[derive(Clone, Copy, Default)]
pub(crate) struct CommandCounts {
    pub dispatches: u64,
    pub copies: u64,
    pub clears: u64,
    /// The most command buffers that wide waves and copies add.
    breaks: u64,
    /// Whether they hold a `while` that the host watches.
    pub watched: bool,
    /// Whether they hold loops too long for one submission.
    pub long: bool,
}

impl CommandCounts {
    pub fn of(steps: &[Step], count: &impl Fn(Amount) -> u32) -> Self {
        let (mut load, mut looped) = (Self::default(), 0_u64);
        let add = |sum: &mut u64, more: u64| *sum = sum.saturating_add(more);
        let mut was_copying = false;
        for step in steps {
            let is_copying = matches!(step, Step::Clear(..) | Step::Copy(..) | Step::Texels(..));
            if !std::mem::replace(&mut was_copying, is_copying) && is_copying {
                add(&mut load.breaks, PER_COPIES + PER_PASS);
            }
            match step {
                Step::Pass { dispatches, wide } => {
                    add(&mut load.dispatches, dispatches.len() as u64);
                    add(&mut load.breaks, if *wide { PER_PASS } else { 0 });
                }
                Step::Copy(..) | Step::Texels(..) => add(&mut load.copies, 1),
                Step::Clear(..) => add(&mut load.clears, 1),
                Step::Swap(_) => {}
                Step::Loop {
                    times,
                    running,
                    body,
                } => {
                    let (times, body) = (count(*times), Self::of(body, count));
                    let in_all = |each: u64| each.saturating_mul(times.into());
                    load.watched |=
                        body.watched || (running.is_some() && times > UNWATCHED_ITERATIONS);
                    add(&mut load.breaks, in_all(body.breaks));
                    add(&mut looped, in_all(body.commands()));
                    add(&mut load.dispatches, in_all(body.dispatches));
                    add(&mut load.copies, in_all(body.copies));
                    add(&mut load.clears, in_all(body.clears));
                }
            }
        }
        Self {
            long: looped > CHUNK_COMMANDS,
            ..load
        }
    }

    pub fn commands(self) -> u64 {
        (self.dispatches.saturating_add(self.copies)).saturating_add(self.clears)
    }

    /// The most command buffers that they take as one submission, with no timer.
    pub fn command_buffers(self) -> u64 {
        self.breaks.saturating_add(PER_SUBMISSION + PER_PASS)
    }

    pub fn fits_one_submission(self) -> bool {
        !self.watched && !self.long
    }
}

/// Gathers steps, and submits them when there are enough or the host must look at the result.
pub(crate) struct Chunks<'a> {
    gpu: &'a Arc<Gpu>,
    bound: &'a Bound,
    counts: &'a Counts,
    timer: Option<&'a mut Timer>,
    /// Fails once the run is cancelled.
    is_wanted: &'a dyn Fn() -> Result<()>,
    gathered: Vec<&'a [Step]>,
    commands: u64,
    progress: Progress,
    previous: Option<wgpu::SubmissionIndex>,
    verdicts: Vec<Verdict>,
}

impl<'a> Chunks<'a> {
    /// Submits one whole run. Returns its last submission.
    pub async fn run(
        gpu: &'a Arc<Gpu>,
        bound: &'a Bound,
        counts: &'a Counts,
        timer: Option<&'a mut Timer>,
        is_wanted: &'a dyn Fn() -> Result<()>,
    ) -> Result<((wgpu::SubmissionIndex, Progress), Verdict)> {
        let mut chunks = Self {
            gpu,
            bound,
            counts,
            timer,
            is_wanted,
            gathered: Vec::new(),
            commands: 0,
            progress: Progress::default(),
            previous: None,
            verdicts: Vec::new(),
        };
        chunks
            .steps(&bound.schedule.forms[counts.form].steps)
            .await?;
        Ok((
            (chunks.submit()?, chunks.progress),
            Verdict::all(chunks.verdicts),
        ))
    }

    async fn steps(&mut self, steps: &'a [Step]) -> Result<()> {
        for step in steps {
            let alone = std::slice::from_ref(step);
            match (step, self.load(alone)) {
                (
                    Step::Loop {
                        times,
                        running,
                        body,
                    },
                    load,
                ) if !load.fits_one_submission() => {
                    Box::pin(self.iterate(resolve(*times, self.counts), *running, body)).await?;
                }
                (_, load) => self.gather(alone, load)?,
            }
        }
        Ok(())
    }

    /// The host looks at the previous chunk's flag while the device works on the latest, so neither idles.
    /// Chunks grow with the iterations done, which bounds both the looks and the share that is wasted.
    async fn iterate(
        &mut self,
        times: u32,
        running: Option<Slice>,
        body: &'a [Step],
    ) -> Result<()> {
        let load = self.load(body);
        // A run with no watched loop may be on a caller's thread, where it must not wait.
        let running = running.filter(|_| times > UNWATCHED_ITERATIONS);
        let chunk = |done: u32| (done / 16).clamp(4, 64);
        let (mut next_look, mut previous): (u32, Option<InFlight<Vec<u32>>>) = (chunk(0), None);
        for done in 1..=times {
            if load.fits_one_submission() {
                self.gather(body, load)?;
            } else {
                self.steps(body).await?;
            }
            if let Some(running) = running.filter(|_| done == next_look && done < times) {
                next_look = done.saturating_add(chunk(done));
                self.submit()?;
                let (object, start) = self.bound.locate(running, &self.progress.arrangement);
                let latest =
                    transfer::download_buffer(self.gpu, object.buffer(), start..start + 4)?;
                if let Some(flag) = previous.replace(latest)
                    && gpu::finish(flag).await? == [0]
                {
                    break;
                }
            }
        }
        Ok(())
    }

    fn load(&self, steps: &[Step]) -> CommandCounts {
        CommandCounts::of(steps, &|amount| resolve(amount, self.counts))
    }

    fn gather(&mut self, steps: &'a [Step], load: CommandCounts) -> Result<()> {
        self.gathered.push(steps);
        self.commands += load.commands().max(1);
        if self.commands >= CHUNK_COMMANDS {
            let latest = self.submit()?;
            if let Some(previous) = self.previous.replace(latest) {
                gpu::hold_back(self.gpu, &previous);
            }
        }
        Ok(())
    }

    fn submit(&mut self) -> Result<wgpu::SubmissionIndex> {
        let gpu = self.gpu;
        gpu.check_alive()?;
        (self.is_wanted)()?;
        self.commands = 0;
        let ((submission, progress), verdict) = gpu.catch(ErrorKind::Device, || {
            let (timer, steps) = (self.timer.as_deref_mut(), self.gathered.drain(..));
            Encoder::submit(
                gpu,
                self.bound,
                self.counts,
                timer,
                steps,
                std::mem::take(&mut self.progress),
            )
        });
        self.progress = progress;
        verdict.so_far()?;
        self.verdicts
            .extend(matches!(verdict, Verdict::Later(_)).then_some(verdict));
        Ok(submission)
    }
}
