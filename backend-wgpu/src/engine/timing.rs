//! Times on the device, from timestamp queries.

use std::{sync::Arc, time::Duration};

use kernelgraph::{
    ErrorKind, Graph, Result, ensure,
    internal::{Amount, Nodes, Step},
};

use crate::{
    Lane, Profile, Span,
    gpu::{
        Gpu,
        memory::{self, Owned, Queries},
        pending::InFlight,
        transfer,
    },
};

/// The most timestamps that one query set can hold.
const SET_SIZE: usize = 4096;
/// The most spans in a profile: 32 MiB of timestamps.
const MAX_SPANS: usize = 1 << 21;

impl Queries {
    fn new(gpu: &Gpu) -> Self {
        let set = gpu.device.create_query_set(&wgpu::QuerySetDescriptor {
            label: None,
            ty: wgpu::QueryType::Timestamp,
            count: SET_SIZE as u32,
        });
        let usage = wgpu::BufferUsages::QUERY_RESOLVE | wgpu::BufferUsages::COPY_SRC;
        let resolved = memory::buffer(gpu, "timestamps", SET_SIZE as u64 * 8, usage);
        Self {
            set: Owned::new(set),
            resolved: Owned::new(resolved),
        }
    }
}

/// The two timestamps of a span.
pub(crate) struct Timestamps {
    set: wgpu::QuerySet,
    first: u32,
}

impl Timestamps {
    /// For a pass that starts the span, ends it, or both.
    pub fn writes(&self, starts: bool, ends: bool) -> wgpu::ComputePassTimestampWrites<'_> {
        wgpu::ComputePassTimestampWrites {
            query_set: &self.set,
            beginning_of_pass_write_index: starts.then_some(self.first),
            end_of_pass_write_index: ends.then_some(self.first + 1),
        }
    }
}

/// Refuses to profile steps that are sure to have too many commands. A `while` may yet turn out to.
pub(crate) fn check_length(steps: &[Step], count: &impl Fn(Amount) -> u32) -> Result<()> {
    let commands = least_commands(steps, count);
    ensure!(
        commands <= MAX_SPANS as u64,
        Unsupported,
        "the run has {commands} commands, and a profile holds {MAX_SPANS} at most"
    );
    Ok(())
}

fn least_commands(steps: &[Step], count: &impl Fn(Amount) -> u32) -> u64 {
    let commands = steps.iter().map(|step| match step {
        Step::Pass { dispatches, .. } => dispatches.len() as u64,
        Step::Loop {
            times,
            running,
            body,
        } => {
            let times = count(*times).min(if running.is_some() { 1 } else { u32::MAX });
            least_commands(body, count).saturating_mul(times.into())
        }
        Step::Swap(_) => 0,
        _ => 1,
    });
    commands.fold(0, u64::saturating_add)
}

/// Times a run with one query set, which is read each time that it is full.
#[derive(Default)]
pub(crate) struct Timer {
    queries: Option<Queries>,
    /// The timestamps in the set that are not read yet.
    unread: usize,
    ticks: Vec<Result<InFlight<Vec<[u64; 2]>>>>,
    spans: Vec<Nodes>,
    overflowed: bool,
}

impl Timer {
    pub fn is_full(&self) -> bool {
        self.unread == SET_SIZE
    }

    /// The timestamps for one more span, for which the set must have room.
    pub fn span(&mut self, gpu: &Gpu, nodes: &Nodes) -> Option<Timestamps> {
        self.overflowed = self.spans.len() == MAX_SPANS;
        if self.overflowed {
            return None;
        }
        let queries = self.queries.get_or_insert_with(|| {
            let free = gpu.queries.lock().pop();
            free.unwrap_or_else(|| Queries::new(gpu))
        });
        self.spans.push(nodes.clone());
        self.unread += 2;
        Some(Timestamps {
            set: wgpu::QuerySet::clone(&queries.set),
            first: self.unread as u32 - 2,
        })
    }

    /// Reads the timestamps in the set, whose passes must have been submitted.
    pub fn collect(&mut self, gpu: &Arc<Gpu>) {
        let count = std::mem::take(&mut self.unread);
        let Some(queries) = self.queries.as_ref().filter(|_| count > 0) else {
            return;
        };
        let (_, verdict) = gpu.catch(ErrorKind::Device, || {
            let mut encoder = gpu.encoder();
            encoder.resolve_query_set(&queries.set, 0..count as u32, &queries.resolved, 0);
            gpu.finish_and_submit(encoder)
        });
        let ticks = transfer::download_buffer(gpu, &queries.resolved, 0..count as u64 * 8);
        self.ticks.push(ticks.map(|ticks| ticks.after(verdict)));
    }

    /// Reads the timestamps of a run that ended with `submission`.
    pub fn read(
        mut self,
        gpu: &Arc<Gpu>,
        submission: wgpu::SubmissionIndex,
        graph: Graph,
    ) -> Result<InFlight<Profile>> {
        ensure!(
            !self.overflowed,
            Unsupported,
            "the run has more than {MAX_SPANS} commands, the most that a profile holds"
        );
        let is_all_read = self.unread == 0;
        self.collect(gpu);
        let parts = self.ticks.into_iter().collect::<Result<Vec<_>>>()?;
        gpu.queries.lock().extend(self.queries);
        let last = parts.last().filter(|_| !is_all_read);
        let submission = last.map_or(submission, |last| last.submission.clone());
        let (period, spans) = (f64::from(gpu.queue.get_timestamp_period()), self.spans);
        Ok(InFlight::new(gpu, submission, async move {
            let mut ticks = Vec::with_capacity(spans.len());
            for part in parts {
                ticks.extend(part.result.await?);
            }
            mend_missing(&mut ticks);
            let origin = ticks.iter().map(|[start, _]| *start).min().unwrap_or(0);
            let between = |from: u64, to: u64| {
                Duration::from_nanos((to.saturating_sub(from) as f64 * period) as u64)
            };
            let span = |(nodes, [start, end]): (Nodes, [u64; 2])| Span {
                nodes: nodes
                    .into_iter()
                    .map(|key| graph.data().node(key))
                    .collect(),
                start: between(origin, start),
                duration: between(start, end),
                lane: Lane::Device(0),
                transfer: None,
            };
            Ok(Profile {
                spans: spans.into_iter().zip(ticks).map(span).collect(),
            })
        }))
    }
}

/// Metal may skip a pass with nothing in it, and leaves 0 or the greatest value for its timestamps.
/// Such a span takes no time, and stands where the one before it ended.
fn mend_missing(spans: &mut [[u64; 2]]) {
    let taken = |span: &[u64; 2]| span.iter().all(|tick| !matches!(*tick, 0 | u64::MAX));
    let mut now = spans.iter().copied().find(taken).map_or(0, |span| span[0]);
    for span in spans {
        if !taken(span) {
            *span = [now; 2];
        }
        now = span[1];
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_missing_timestamp_moves_no_other_span() {
        let mut spans = [[0, 0], [700, 710], [715, u64::MAX], [720, 730]];
        super::mend_missing(&mut spans);
        assert_eq!(spans, [[700, 700], [700, 710], [710, 710], [720, 730]]);
    }
}
