//! Times on the device, from timestamp queries.

use std::{sync::Arc, time::Duration};

use kernelgraph::{
    ErrorKind, Graph, Node, Result, ensure,
    internal::{Amount, Nodes, Step},
};

use crate::{
    Transfer,
    gpu::Gpu,
    memory::{self, Owned},
    pending::InFlight,
    transfer,
};

/// The most timestamps that one query set can hold.
const SET_SIZE: usize = 4096;
/// The most spans in a profile: 32 MiB of timestamps.
const MAX_SPANS: usize = 1 << 21;

/// When each command, host task and transfer of one run ran.
///
/// To be timed, every command gets a pass of its own, so the run is slower than an ordinary one.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Profile {
    /// In the order of submission. A node in a loop has one for each iteration.
    pub spans: Vec<Span>,
}

/// A line of a run's timeline. Devices are numbered as the compiler was given them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Lane {
    /// A thread that runs host tasks.
    Worker(usize),
    /// A device's queue.
    Device(usize),
    /// The copies between the host and a device.
    Transfers(usize),
}

/// One timed dispatch, clear, copy, host task or transfer.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Span {
    /// The nodes that it ran: several if they were fused or batched, none if it zeroed scratch memory or made a check.
    pub nodes: Vec<Node>,
    /// From the start of the run's first command.
    pub start: Duration,
    /// How long it took.
    pub duration: Duration,
    /// Where it ran.
    pub lane: Lane,
    /// What it copied, if it is a transfer.
    pub transfer: Option<Transfer>,
}

#[derive(Default)]
pub(crate) struct Timer {
    sets: Vec<Owned<wgpu::QuerySet>>,
    spans: Vec<Nodes>,
    overflowed: bool,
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
        _ => 1,
    });
    commands.fold(0, u64::saturating_add)
}

impl Timer {
    /// The pair of timestamps for one more span.
    pub fn span(
        &mut self,
        gpu: &Gpu,
        nodes: &Nodes,
    ) -> Option<wgpu::ComputePassTimestampWrites<'_>> {
        self.overflowed = self.spans.len() == MAX_SPANS;
        if self.overflowed {
            return None;
        }
        let first = (self.spans.len() * 2 % SET_SIZE) as u32;
        if first == 0 {
            let descriptor = wgpu::QuerySetDescriptor {
                label: None,
                ty: wgpu::QueryType::Timestamp,
                count: SET_SIZE as u32,
            };
            self.sets
                .push(Owned::new(gpu.device.create_query_set(&descriptor)));
        }
        self.spans.push(nodes.clone());
        Some(wgpu::ComputePassTimestampWrites {
            query_set: self.sets.last()?,
            beginning_of_pass_write_index: Some(first),
            end_of_pass_write_index: Some(first + 1),
        })
    }

    /// Reads the timestamps of a run that has been submitted.
    pub fn read(self, gpu: &Arc<Gpu>, graph: Graph) -> Result<InFlight<Profile>> {
        ensure!(
            !self.overflowed,
            Unsupported,
            "the run has more than {MAX_SPANS} commands, the most that a profile holds"
        );
        let count = self.spans.len() * 2;
        let (resolved, verdict) = gpu.catch(ErrorKind::Device, || {
            let usage = wgpu::BufferUsages::QUERY_RESOLVE | wgpu::BufferUsages::COPY_SRC;
            let (resolved, mut encoder) = (
                Owned::new(memory::buffer(
                    gpu,
                    "timestamps",
                    count.max(1) as u64 * 8,
                    usage,
                )),
                gpu.encoder(),
            );
            for (set, first) in self.sets.iter().zip((0..).step_by(SET_SIZE)) {
                encoder.resolve_query_set(
                    set,
                    0..SET_SIZE.min(count - first) as u32,
                    &resolved,
                    first as u64 * 8,
                );
            }
            gpu.queue.submit([encoder.finish()]);
            resolved
        });
        let ticks = transfer::download_buffer::<[u64; 2]>(gpu, &resolved, 0..count as u64 * 8)?
            .after(verdict);
        let (period, spans) = (f64::from(gpu.queue.get_timestamp_period()), self.spans);
        Ok(InFlight::new(gpu, ticks.submission, async move {
            let mut ticks = ticks.result.await?;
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
