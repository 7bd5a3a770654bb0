//! Reads back whether the driver cut a loop short, as Mesa's software ones do.

use std::sync::Arc;

use kernelgraph::{
    ErrorKind, Plan, Result,
    internal::{AllocationKind, Schedule},
};

use crate::gpu::{
    Gpu,
    memory::{Object, SharedObject, Usage},
    pending::InFlight,
    transfer,
    verdict::Verdict,
};

/// A word for each dispatch that watches its loops.
#[derive(Clone)]
pub(crate) struct LoopReport {
    words: SharedObject,
    /// The bytes from one word to the next.
    stride: u64,
}

impl LoopReport {
    /// Returns `None` for a schedule that watches no loops.
    pub fn new(gpu: &Gpu, schedule: &Schedule) -> Result<Option<Self>> {
        if schedule.watched_loops.is_empty() {
            return Ok(None);
        }
        let stride = u64::from(gpu.facts.limits.storage_offset_alignment).max(4);
        let kind = AllocationKind::Buffer(stride * schedule.watched_loops.len() as u64);
        let words = Object::allocate(gpu, "loop report", kind, Usage::Plain)?;
        Ok(Some(Self { words, stride }))
    }

    pub fn buffer(&self) -> &wgpu::Buffer {
        self.words.buffer()
    }

    pub fn offset(&self, index: u32) -> u64 {
        self.stride * u64::from(index)
    }

    pub fn start_run(&self, gpu: &Gpu) -> Verdict {
        let zeros = vec![0; self.buffer().size() as usize];
        gpu.catch(ErrorKind::Device, || {
            gpu.queue.write_buffer(self.buffer(), 0, &zeros)
        })
        .1
    }

    /// Reads the words as the run that was just submitted leaves them.
    pub fn check(
        &self,
        gpu: &Arc<Gpu>,
        schedule: &Arc<Schedule>,
        plan: &Arc<Plan>,
    ) -> Result<InFlight<()>> {
        let words = transfer::download_buffer::<u32>(gpu, self.buffer(), 0..self.buffer().size())?;
        let (schedule, plan) = (schedule.clone(), plan.clone());
        let (step, device) = (self.stride as usize / 4, gpu.clone());
        Ok(InFlight::new(gpu, words.submission, async move {
            let words = words.result.await?;
            let mut dispatches = words.iter().step_by(step).zip(&schedule.watched_loops);
            let Some((_, nodes)) = dispatches.find(|(word, _)| **word != 0) else {
                return Ok(());
            };
            Err(device.facts.cut_loop(plan.graph().data(), nodes))
        }))
    }
}
