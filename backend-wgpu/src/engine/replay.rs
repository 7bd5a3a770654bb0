//! Submitting runs, with the next ones encoded ahead.

use std::{collections::VecDeque, sync::Arc};

use kernelgraph::{ErrorKind, Result, ensure, error};

use super::Engine;
use crate::{
    Profile,
    bound::Bound,
    encode::{Counts, Encoder, resolve},
    gpu::Gpu,
    loops::{Chunks, Load},
    pending::InFlight,
    platform::{self, Task},
    timing::{self, Timer},
    transfer,
    verdict::Verdict,
};

/// A run this small is encoded again before the device has finished it, sooner than a thread could wake.
const INLINE_COMMANDS: u64 = 32;
/// Runs are queued without waiting until the device is one to two times this many behind.
const RUNS_PER_MILESTONE: u32 = 32;

type Encoded = (wgpu::CommandBuffer, Verdict);

/// One arrangement of the resources, and runs that are encoded for it. Command buffers cannot be reused.
pub(super) struct Replay {
    ahead: VecDeque<Task<Encoded>>,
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

    fn take(&mut self, gpu: &Gpu, counts: &Counts) -> Encoded {
        let Some(task) = self.ahead.pop_front() else {
            return encode(gpu, &self.bound, counts);
        };
        if !task.is_finished() {
            self.depth = (self.depth + 1).min(platform::worker_count());
        }
        task.join()
            .unwrap_or_else(|| encode(gpu, &self.bound, counts))
    }

    fn refill(&mut self, gpu: &Arc<Gpu>, counts: &Arc<Counts>, load: Load) {
        while self.ahead.len() < self.depth {
            self.ahead.push_back(if load.commands() <= INLINE_COMMANDS {
                Task::finished(encode(gpu, &self.bound, counts))
            } else {
                let (gpu, bound, counts) = (gpu.clone(), self.bound.clone(), counts.clone());
                Task::spawn(move || encode(&gpu, &bound, &counts))
            });
        }
    }
}

fn encode(gpu: &Gpu, bound: &Bound, counts: &Counts) -> Encoded {
    gpu.catch(ErrorKind::Device, || {
        let mut encoder = Encoder::new(gpu, bound, counts, None);
        encoder.steps(&bound.schedule.steps);
        encoder.finish()
    })
}

impl Engine {
    pub async fn run(&mut self) -> Result<InFlight<()>> {
        let submission = self.submit_run(None).await?;
        self.pace(&submission);
        Ok(InFlight::completion(
            &self.gpu,
            submission,
            self.last_run.clone(),
        ))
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
        timing::check_length(&self.schedule.steps, &|amount| {
            resolve(amount, &self.counts)
        })?;
        let mut timer = Timer::default();
        self.submit_run(Some(&mut timer)).await?;
        Ok(timer
            .read(&self.gpu, self.setting.plan.graph().snapshot())?
            .after(self.last_run.clone()))
    }

    /// The end of all that was submitted, with the last run's outcome.
    pub fn finish(&mut self) -> Result<InFlight<()>> {
        self.gpu.check_alive()?;
        let (submission, verdict) = self.gpu.submit(None);
        Ok(InFlight::completion(
            &self.gpu,
            submission,
            Verdict::all([self.outcome(), verdict]),
        ))
    }

    /// Whether what the device holds now is what the calls so far should have made.
    pub(super) fn outcome(&self) -> Verdict {
        Verdict::all(
            [&self.ready, &self.last_run]
                .into_iter()
                .chain(&self.since_run)
                .cloned(),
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
        self.gpu.check_alive()?;
        self.ready.so_far()?;
        self.bind()?;
        self.upload_values();
        self.since_run.extend(
            self.loop_report
                .as_ref()
                .map(|report| report.reset_if_seen(&self.gpu)),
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
        let load = Load::of(&self.schedule.steps, &|amount| resolve(amount, counts));
        let (submission, ran) = if load.fits_one_submission() && timer.is_none() {
            let (commands, encoded) = replay.take(gpu, counts);
            encoded.so_far()?;
            let (submission, submitted) = gpu.submit(Some(commands));
            if steady {
                replay.refill(gpu, counts, load);
            }
            (submission, Verdict::all([encoded, submitted]))
        } else {
            Chunks::run(gpu, &replay.bound, counts, timer).await?
        };
        let (submission, checked) = self
            .check_indirect_counts()?
            .unwrap_or((submission, Verdict::OK));
        let (submission, uncut) = match &self.loop_report {
            Some(report) => report.check(&self.gpu, &self.schedule, &self.setting.plan)?,
            None => (submission, Verdict::OK),
        };
        Ok((submission, Verdict::all([before, ran, checked, uncut])))
    }

    fn upload_values(&mut self) {
        if let Some(changed) = self.changed_values.take() {
            let upload = || {
                self.gpu.queue.write_buffer(
                    self.values.buffer(),
                    changed.start as u64,
                    &self.value_bytes[changed],
                )
            };
            self.since_run
                .push(self.gpu.catch(ErrorKind::Device, upload).1);
        }
    }

    /// In the checked mode, reads back whether an indirect count was past the limit.
    fn check_indirect_counts(&self) -> Result<Option<(wgpu::SubmissionIndex, Verdict)>> {
        let Some(report) = self.schedule.report.clone() else {
            return Ok(None);
        };
        let (object, start) = self.replays[0].bound.locate(report.words);
        let counts = transfer::download_buffer::<u32>(
            &self.gpu,
            object.buffer(),
            start..start + report.words.len(),
        )?;
        let (plan, allowed) = (
            self.setting.plan.clone(),
            self.gpu.facts.limits.max_workgroups_per_axis,
        );
        let verdict = Verdict::new(async move {
            let counts = counts.result.await?;
            let Some((needed, nodes)) = counts
                .iter()
                .zip(&report.nodes)
                .find(|(count, _)| **count != 0)
            else {
                return Ok(());
            };
            let node = plan.graph().data().node_name(nodes[0]);
            Err(error!(
                Unsupported,
                "node `{node}` was skipped: it asked for {needed} workgroups on an axis, and the device allows {allowed}"
            ))
        });
        Ok(Some((counts.submission, verdict)))
    }

    /// Keeps the memory of queued runs bounded when the host is faster than the device.
    fn pace(&mut self, latest: &wgpu::SubmissionIndex) {
        let (milestone, since) = self.milestone.get_or_insert_with(|| (latest.clone(), 0));
        *since += 1;
        if *since == RUNS_PER_MILESTONE {
            platform::hold_back(&self.gpu, milestone);
            self.milestone = None;
        }
    }
}
