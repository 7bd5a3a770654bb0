//! Finds a run that the system's watchdog cut short. On Metal, wgpu takes such work for finished.
//!
//! Each pass is a command buffer of its own there, and is killed by itself. So each ends with a dispatch that counts
//! it, and the count is read back after the run.

use std::sync::{
    Arc,
    atomic::{AtomicU32, Ordering::Relaxed},
};

use kernelgraph::{ErrorKind, Result, ensure};

use crate::gpu::{Gpu, memory, pending::InFlight, transfer, verdict::Verdict};

const SOURCE: &str = "@group(0) @binding(0) var<storage, read_write> passes: u32;
@compute @workgroup_size(1) fn main() { passes += 1u; }";

pub(crate) struct PassCounter {
    pipeline: wgpu::ComputePipeline,
    word: wgpu::Buffer,
    bind_group: wgpu::BindGroup,
    /// What the word starts the latest run as. It differs between runs, so that a stale readback does not pass.
    start: AtomicU32,
}

impl PassCounter {
    /// Returns `None` for a device that reports killed work itself.
    pub fn new(gpu: &Gpu) -> Option<Self> {
        if !gpu.budget.hides_kills {
            return None;
        }
        let pipeline = gpu.pass_counting.get_or_init(|| pipeline(&gpu.device));
        let usage = wgpu::BufferUsages::STORAGE
            | wgpu::BufferUsages::COPY_SRC
            | wgpu::BufferUsages::COPY_DST;
        let word = memory::buffer(gpu, "passes", 4, usage);
        let bind_group = gpu.device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: Some("passes"),
            layout: &pipeline.get_bind_group_layout(0),
            entries: &[wgpu::BindGroupEntry {
                binding: 0,
                resource: word.as_entire_binding(),
            }],
        });
        Some(Self {
            pipeline: pipeline.clone(),
            word,
            bind_group,
            start: AtomicU32::new(0),
        })
    }

    pub fn start_run(&self, gpu: &Gpu) -> Verdict {
        let start = self.start.fetch_add(1, Relaxed).wrapping_add(1);
        let write = || gpu.queue.write_buffer(&self.word, 0, &start.to_le_bytes());
        gpu.catch(ErrorKind::Device, write).1
    }

    /// Encodes the last dispatch of a pass.
    pub fn count(&self, pass: &mut wgpu::ComputePass<'_>) {
        pass.set_pipeline(&self.pipeline);
        pass.set_bind_group(0, &self.bind_group, &[]);
        pass.dispatch_workgroups(1, 1, 1);
    }

    /// Whether all the `passes` of the run that was just submitted reach their ends.
    pub fn check(&self, gpu: &Arc<Gpu>, passes: u32) -> Result<InFlight<()>> {
        let word = transfer::download_buffer::<u32>(gpu, &self.word, 0..4)?;
        let start = self.start.load(Relaxed);
        Ok(InFlight::new(gpu, word.submission, async move {
            let ended = word.result.await?[0].wrapping_sub(start);
            ensure!(
                ended == passes,
                Device,
                "the system stopped the run, and only {ended} of its {passes} passes reached their end; it stops \
                 work that keeps the GPU for seconds, so split the longest launch"
            );
            Ok(())
        }))
    }
}

fn pipeline(device: &wgpu::Device) -> wgpu::ComputePipeline {
    let module = device.create_shader_module(wgpu::ShaderModuleDescriptor {
        label: Some("passes"),
        source: wgpu::ShaderSource::Wgsl(SOURCE.into()),
    });
    device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
        label: Some("passes"),
        layout: None,
        module: &module,
        entry_point: None,
        compilation_options: Default::default(),
        cache: None,
    })
}
