//! Submitting runs, with the next ones encoded ahead.

use std::{collections::VecDeque, sync::Arc};

use kernelgraph::{ErrorKind, Result, ensure};

use super::Engine;
use crate::{
    Profile,
    engine::{
        bound::Bound,
        encode::{Counts, Encoder, Progress, resolve},
        loops::{Chunks, CommandCounts},
        timing::{self, Timer},
    },
    gpu::{self, Gpu, budget::Reservation, pending::InFlight, transfer, verdict::Verdict},
    platform::{self, Task},
};

/// A run this small is encoded again before the device has finished it, sooner than a thread could wake.
const INLINE_COMMANDS: u64 = 32;
/// Runs are queued without waiting until the device is one to two times this many behind.
const RUNS_PER_MILESTONE: u32 = 32;

type Encoded = ((wgpu::CommandBuffer, Progress), Verdict);

/// One arrangement of the resources, and runs that are encoded for it. Command buffers cannot be reused.
pub(super) struct Replay {
    ahead: VecDeque<(Task<Encoded>, Reservation)>,
    /// How many runs to keep encoded. It grows when runs come faster than one thread encodes them.
    depth: usize,
    pub bound: Arc<Bound>,
    verdict: Verdict,
}

impl Replay {
    pub fn new(bound: Bound, verdict: Verdict) -> Self {
        Self {
            ahead: VecDeque::new(),
            depth: 1,
            bound: Arc::new(bound),
            verdict,
        }
    }

    /// Submits a run that was encoded ahead, or else one that is encoded now.
    fn submit(
        &mut self,
        gpu: &Arc<Gpu>,
        counts: &Counts,
    ) -> Result<((wgpu::SubmissionIndex, Progress), Verdict)> {
        if let Some((task, _reservation)) = self.ahead.pop_front() {
            if !task.is_finished() {
                self.depth = (self.depth + 1).min(platform::encoder_count());
            }
            if let Some(((commands, progress), encoded)) = task.join() {
                encoded.so_far()?;
                let (submission, submitted) = gpu.submit(Some(commands));
                return Ok(((submission, progress), Verdict::all([encoded, submitted])));
            }
        }
        let steps = [&self.bound.schedule.forms[counts.form].steps[..]];
        let submit = || Encoder::submit(gpu, &self.bound, counts, None, steps, Progress::default());
        Ok(gpu.catch(ErrorKind::Device, submit))
    }

    fn refill(&mut self, gpu: &Arc<Gpu>, counts: &Arc<Counts>, load: CommandCounts) {
        while self.ahead.len() < self.depth
            && let Some(reservation) = gpu.budget.reserve(load.command_buffers())
        {
            let task = if load.commands() <= INLINE_COMMANDS {
                Task::finished(encode(gpu, &self.bound, counts))
            } else {
                let (gpu, bound, counts) = (gpu.clone(), self.bound.clone(), counts.clone());
                Task::spawn(move || encode(&gpu, &bound, &counts))
            };
            self.ahead.push_back((task, reservation));
        }
    }
}

fn encode(gpu: &Arc<Gpu>, bound: &Bound, counts: &Counts) -> Encoded {
    gpu.catch(ErrorKind::Device, || Encoder::ahead(gpu, bound, counts))
}

impl Engine {
    pub async fn run(&mut self) -> Result<InFlight<()>> {
        let flight = self.submit_run(None).await.map(|submission| {
            self.pace(&submission);
            InFlight::completion(&self.gpu, submission, self.last_run.clone())
        });
        self.unobserved.observe(flight)
    }

    /// Empties the run that is encoded ahead, as if the system were to kill each of its passes.
    #[cfg(test)]
    pub fn kill_next_run(&mut self) {
        let (task, reservation) = self.replays[0].ahead.pop_front().unwrap();
        let ((_, progress), verdict) = task.join().unwrap();
        let killed = Task::finished(((self.gpu.encoder().finish(), progress), verdict));
        self.replays[0].ahead.push_front((killed, reservation));
    }

    pub async fn profile(&mut self) -> Result<InFlight<Profile>> {
        let timed = self
            .gpu
            .device
            .features()
            .contains(wgpu::Features::TIMESTAMP_QUERY);
        ensure!(
            timed,
            Unsupported,
            "{} has no timestamp queries, so it cannot profile",
            self.gpu.facts.name
        );
        timing::check_length(&self.schedule.forms[self.counts.form].steps, &|amount| {
            resolve(amount, &self.counts)
        })?;
        let mut timer = Timer::default();
        let submitted = self.submit_run(Some(&mut timer)).await;
        let graph = self.context.plan.graph().snapshot();
        let flight = submitted.and_then(|submission| timer.read(&self.gpu, submission, graph));
        self.unobserved
            .observe(flight.map(|flight| flight.after(self.last_run.clone())))
    }

    /// The end of all that was submitted, with the last run's outcome.
    pub fn finish(&mut self) -> Result<InFlight<()>> {
        self.gpu.check_alive()?;
        let (submission, verdict) = self.gpu.submit(None);
        let verdict = Verdict::all([self.outcome(), verdict]);
        Ok(InFlight::completion(&self.gpu, submission, verdict))
    }

    /// Whether what the device holds now is what the calls so far should have made.
    pub(super) fn outcome(&mut self) -> Verdict {
        Verdict::all(
            [&self.ready, &self.last_run]
                .into_iter()
                .chain(&self.since_run)
                .cloned()
                .chain([self.unobserved.take()]),
        )
    }

    /// Submits a run, and notes its outcome for the reads that follow.
    async fn submit_run(&mut self, timer: Option<&mut Timer>) -> Result<wgpu::SubmissionIndex> {
        let submitted = self.try_run(timer).await;
        self.last_run = submitted.as_ref().map_or_else(
            |error| Verdict::Known(Err(error.clone())),
            |(_, verdict)| verdict.clone(),
        );
        self.last_run.so_far()?;
        Ok(submitted?.0)
    }

    async fn try_run(
        &mut self,
        timer: Option<&mut Timer>,
    ) -> Result<(wgpu::SubmissionIndex, Verdict)> {
        let cancellation = &self.context.cancellation;
        let ticket = self.ticket.take().unwrap_or_else(|| cancellation.ticket());
        self.gpu.check_alive()?;
        self.ready.so_far()?;
        self.bind()?;
        self.upload_values();
        let counter = self.replays[0].bound.pass_counter.as_ref();
        self.since_run
            .extend(counter.map(|counter| counter.start_run(&self.gpu)));
        self.since_run.extend(
            self.loop_report
                .as_ref()
                .map(|report| report.start_run(&self.gpu)),
        );
        let before = Verdict::all(
            [self.ready.clone(), self.replays[0].verdict.clone()]
                .into_iter()
                .chain(self.since_run.drain(..)),
        );
        before.so_far()?;
        // Counts that changed for this run will likely change for the next, which would waste its encoding.
        let steady = !std::mem::take(&mut self.counts_changed);
        if !steady {
            self.replays
                .iter_mut()
                .for_each(|replay| replay.ahead.clear());
        }
        let (gpu, counts, replay) = (&self.gpu, &self.counts, &mut self.replays[0]);
        self.last_form = counts.form;
        let load = CommandCounts::of(&self.schedule.forms[counts.form].steps, &|amount| {
            resolve(amount, counts)
        });
        let ((submission, progress), ran) = if load.fits_one_submission() && timer.is_none() {
            let submitted = replay.submit(gpu, counts)?;
            if steady {
                replay.refill(gpu, counts, load);
            }
            submitted
        } else {
            let is_wanted = || self.context.cancellation.check(ticket);
            Chunks::run(gpu, &replay.bound, counts, timer, &is_wanted).await?
        };
        self.keep(&progress.arrangement);
        let (submission, checked) = self.check_run(submission, progress.passes)?;
        Ok((submission, Verdict::all([before, ran, checked])))
    }

    fn upload_values(&mut self) {
        if let Some(changed) = self.changed_values.take() {
            let upload = || {
                let (start, bytes) = (changed.start as u64, &self.value_bytes[changed]);
                transfer::write_buffer(&self.gpu, self.values.buffer(), start, bytes);
            };
            self.since_run
                .push(self.gpu.catch(ErrorKind::Device, upload).1);
        }
    }

    /// Keeps the memory of queued runs bounded when the host is faster than the device.
    fn pace(&mut self, latest: &wgpu::SubmissionIndex) {
        let (milestone, since) = self.milestone.get_or_insert_with(|| (latest.clone(), 0));
        *since += 1;
        if *since == RUNS_PER_MILESTONE {
            gpu::hold_back(&self.gpu, milestone);
            self.milestone = None;
        }
    }
}
