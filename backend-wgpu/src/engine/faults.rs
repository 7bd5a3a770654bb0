//! Faults that only the device can find, and that are read back after each run.

use std::{
    collections::VecDeque,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use kernelgraph::{Result, internal::Slice};

use super::{Engine, arrangement::Arrangement};
use crate::gpu::{pending::InFlight, transfer, verdict::Verdict};

/// The runs whose faults no caller has been given. A run's result may be dropped, so the next read gives them too.
#[derive(Default)]
pub(super) struct UnobservedFaults {
    runs: u64,
    /// Each with its number. Of those that are known to have failed, only the last is kept.
    open: VecDeque<(u64, Verdict)>,
    /// The last run whose own result was an error, which speaks for the runs before it as well.
    observed: Arc<AtomicU64>,
}

impl UnobservedFaults {
    fn push(&mut self, verdict: Verdict) {
        let mut failed = None;
        while let Some(result) = self.open.front().and_then(|run| run.1.peek()) {
            let run = self.open.pop_front();
            failed = run.filter(|_| result.is_err()).or(failed);
        }
        failed.into_iter().for_each(|run| self.open.push_front(run));
        self.runs += 1;
        self.open.push_back((self.runs, verdict));
    }

    /// The result of the latest run, made to note when it gives an error.
    pub fn observe<T: 'static>(&self, result: Result<InFlight<T>>) -> Result<InFlight<T>> {
        if self.open.is_empty() {
            return result;
        }
        let (observed, run) = (self.observed.clone(), self.runs);
        let flight = result.inspect_err(|_| _ = observed.fetch_max(run, Relaxed))?;
        Ok(InFlight::new(&flight.gpu, flight.submission, async move {
            let result = flight.result.await;
            result.inspect_err(|_| _ = observed.fetch_max(run, Relaxed))
        }))
    }

    /// The first fault that is still unobserved when the runs so far have ended. Nothing later gives any of them.
    pub fn take(&mut self) -> Verdict {
        if self.open.is_empty() {
            return Verdict::OK;
        }
        let (open, observed) = (std::mem::take(&mut self.open), self.observed.clone());
        Verdict::new(async move {
            for (run, verdict) in open {
                let result = verdict.get().await;
                if run > observed.load(Relaxed) {
                    result?;
                }
            }
            Ok(())
        })
    }
}

impl Engine {
    /// Reads back the faults of the run that ended with `submission`. Returns the submission that does so, if any.
    pub(super) fn check_run(
        &mut self,
        mut submission: wgpu::SubmissionIndex,
        passes: u32,
    ) -> Result<(wgpu::SubmissionIndex, Verdict)> {
        let counter = self.replays[0].bound.pass_counter.as_ref();
        let ended = counter.map(|counter| counter.check(&self.gpu, passes));
        let loops = self.loop_report.as_ref();
        let uncut = loops.map(|loops| loops.check(&self.gpu, &self.schedule, &self.context.plan));
        let mut verdicts = Vec::new();
        for check in [
            ended,
            self.check_indirect_counts(),
            uncut,
            self.read_findings(),
        ]
        .into_iter()
        .flatten()
        {
            let check = check?;
            submission = check.submission;
            verdicts.push(Verdict::new(check.result));
        }
        self.runs += 1;
        let is_checked = !verdicts.is_empty();
        let verdict = Verdict::all(verdicts);
        if is_checked {
            self.unobserved.push(verdict.clone());
        }
        Ok((submission, verdict))
    }

    /// What the checked mode found, if it is on.
    fn read_findings(&self) -> Option<Result<InFlight<()>>> {
        let (form, run) = (self.last_form, self.runs);
        let words = self.download(self.schedule.forms[form].findings.as_ref()?.words);
        let (plan, schedule) = (self.context.plan.clone(), self.schedule.clone());
        Some(words.map(|words| {
            InFlight::new(&self.gpu, words.submission, async move {
                let (words, mut report) =
                    (words.result.await?, schedule.forms[form].findings.iter());
                report.try_for_each(|report| report.read(plan.graph().data(), run, &words))
            })
        }))
    }

    fn download(&self, words: Slice) -> Result<InFlight<Vec<u32>>> {
        let (object, start) = self.replays[0].bound.locate(words, &Arrangement::default());
        transfer::download_buffer(&self.gpu, object.buffer(), start..start + words.len())
    }

    /// Whether every indirect count was within the device's limit, if there are any.
    fn check_indirect_counts(&self) -> Option<Result<InFlight<()>>> {
        let form = self.last_form;
        let report = self.schedule.forms[form].report.as_ref()?;
        let counts = self.download(report.words);
        let (plan, schedule) = (self.context.plan.clone(), self.schedule.clone());
        let gpu = self.gpu.clone();
        Some(counts.map(|counts| {
            InFlight::new(&self.gpu, counts.submission, async move {
                let counts = counts.result.await?;
                let nodes = schedule.forms[form]
                    .report
                    .iter()
                    .flat_map(|report| &report.nodes);
                let Some((needed, nodes)) = counts.iter().zip(nodes).find(|it| *it.0 != 0) else {
                    return Ok(());
                };
                Err(gpu
                    .facts
                    .skipped_launch(plan.graph().data(), nodes[0], needed))
            })
        }))
    }
}
