//! The baselines: a workload written directly against wgpu.

use std::collections::HashMap;

use super::gpu::{Gpu, Waiting};
use super::{Side, Timed};
use crate::Result;
use crate::measure::seconds;
use crate::workload::{WORKGROUP, Workload};

/// How much is known about wgpu's costs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    /// Bind groups made ahead, one pass, and no call repeated without need.
    Careful,
    /// Also a pass for each wide wave, encoding before the call, no loop guard and a spinning wait.
    Tuned,
}

struct Launch {
    pipeline: usize,
    bind_group: wgpu::BindGroup,
}

/// A workload's pipelines, buffers and bind groups, ready to encode.
pub struct ByHand {
    gpu: Gpu,
    style: Style,
    pipelines: Vec<wgpu::ComputePipeline>,
    passes: Vec<Vec<Launch>>,
    workgroups: [u32; 2],
    outputs: Vec<wgpu::Buffer>,
}

impl ByHand {
    /// Compiles the kernels one after another and binds everything.
    pub fn new(gpu: &Gpu, workload: &Workload, style: Style) -> Self {
        let compile = |source: &String| gpu.pipeline(source, style == Style::Careful);
        Self::with_pipelines(
            gpu,
            workload,
            style,
            workload.kernels.iter().map(compile).collect(),
        )
    }

    /// Binds everything to pipelines that the caller has compiled.
    pub fn with_pipelines(
        gpu: &Gpu,
        workload: &Workload,
        style: Style,
        pipelines: Vec<wgpu::ComputePipeline>,
    ) -> Self {
        let mut buffers = HashMap::new();
        let mut buffer = |&index: &usize| {
            let create = || gpu.buffer(workload.words(), workload.buffers[index].as_deref());
            buffers.entry(index).or_insert_with(create).clone()
        };
        let mut bind_groups = HashMap::new();
        let mut passes: Vec<Vec<Launch>> = Vec::new();
        let mut after_wide_wave = false;
        for wave in workload.dispatches.chunk_by(|a, b| a.wave == b.wave) {
            let wide = style == Style::Tuned && wave.len() > 1;
            if passes.is_empty() || wide || after_wide_wave {
                passes.push(Vec::new());
            }
            after_wide_wave = wide;
            let pass = passes.last_mut().expect("a pass was begun");
            for dispatch in wave {
                let bind_group = bind_groups
                    .entry((dispatch.kernel, &dispatch.buffers))
                    .or_insert_with(|| {
                        let bound: Vec<_> = dispatch.buffers.iter().map(&mut buffer).collect();
                        gpu.bind(&pipelines[dispatch.kernel], &bound)
                    });
                pass.push(Launch {
                    pipeline: dispatch.kernel,
                    bind_group: bind_group.clone(),
                });
            }
        }
        Self {
            gpu: gpu.clone(),
            style,
            pipelines,
            passes,
            workgroups: [workload.threads[0].div_ceil(WORKGROUP), workload.threads[1]],
            outputs: workload.outputs.iter().map(buffer).collect(),
        }
    }

    /// Encodes one run.
    pub fn encode(&self) -> wgpu::CommandBuffer {
        let mut encoder = self.gpu.device.create_command_encoder(&Default::default());
        for launches in &self.passes {
            let mut pass = encoder.begin_compute_pass(&Default::default());
            let mut current = None;
            for launch in launches {
                if current.replace(launch.pipeline) != Some(launch.pipeline) {
                    pass.set_pipeline(&self.pipelines[launch.pipeline]);
                }
                pass.set_bind_group(0, &launch.bind_group, &[]);
                pass.dispatch_workgroups(self.workgroups[0], self.workgroups[1], 1);
            }
        }
        encoder.finish()
    }
}

impl Timed for ByHand {
    fn sample(&mut self, runs: usize) -> Result<f64> {
        let (mut ahead, waiting) = match self.style {
            Style::Careful => (None, Waiting::Sleep),
            Style::Tuned => (Some(self.encode()), self.gpu.best_waiting()),
        };
        seconds(|| {
            for _ in 0..runs {
                self.gpu
                    .queue
                    .submit([ahead.take().unwrap_or_else(|| self.encode())]);
            }
            self.gpu.wait(waiting)
        })
    }
}

impl Side for ByHand {
    fn outputs(&mut self) -> Result<Vec<u32>> {
        self.gpu.read(&self.outputs)
    }
}
