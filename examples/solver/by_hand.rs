//! The baseline for `--bench`: plain wgpu, which reads the residual back after every iteration.
//!
//! The kernels are fused by hand and have no loop guard. Bind groups are made ahead, each iteration
//! is encoded while the one before it runs, and the wait spins on a real GPU.

use kernelgraph_wgpu::wgpu_30::wgpu::{self, BufferUsages, util::DeviceExt};

use crate::{
    Result,
    matrix::Matrix,
    solver::{Solution, Status, Stop, WORKGROUP},
};

struct Dispatch {
    pipeline: wgpu::ComputePipeline,
    bindings: wgpu::BindGroup,
    workgroups: u32,
}

/// Makes buffers and dispatches for a matrix with this many rows.
struct Builder<'a> {
    device: &'a wgpu::Device,
    module: wgpu::ShaderModule,
    rows: usize,
}

/// Buffers, by their binding numbers in `solver.wgsl`.
type Bindings<'a> = [(u32, &'a wgpu::Buffer)];
const TERMS: u32 = 10;
const SUMS: u32 = 11;

impl<'a> Builder<'a> {
    fn new(device: &'a wgpu::Device, rows: usize) -> Self {
        let source = concat!(include_str!("solver.wgsl"), include_str!("by_hand.wgsl"));
        let descriptor = wgpu::ShaderModuleDescriptor {
            label: None,
            source: wgpu::ShaderSource::Wgsl(source.into()),
        };
        let checks = wgpu::ShaderRuntimeChecks {
            force_loop_bounding: false,
            ..wgpu::ShaderRuntimeChecks::checked()
        };
        #[expect(unsafe_code)]
        // SAFETY: only the loop guard is dropped, and every loop counts up by one to a fixed end.
        let module = unsafe { device.create_shader_module_trusted(descriptor, checks) };
        Self {
            device,
            module,
            rows,
        }
    }

    fn buffer<T: bytemuck::Pod>(&self, data: &[T], usage: BufferUsages) -> wgpu::Buffer {
        self.device
            .create_buffer_init(&wgpu::util::BufferInitDescriptor {
                label: None,
                contents: bytemuck::cast_slice(data),
                usage: usage | BufferUsages::COPY_DST,
            })
    }

    fn storage<T: bytemuck::Pod>(&self, data: &[T]) -> wgpu::Buffer {
        self.buffer(data, BufferUsages::STORAGE | BufferUsages::COPY_SRC)
    }

    fn dispatch(&self, kernel: &str, threads: usize, buffers: &Bindings<'_>) -> Dispatch {
        let pipeline = self
            .device
            .create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
                label: Some(kernel),
                layout: None,
                module: &self.module,
                entry_point: Some(kernel),
                compilation_options: Default::default(),
                cache: None,
            });
        let entries = buffers
            .iter()
            .map(|&(binding, buffer)| wgpu::BindGroupEntry {
                binding,
                resource: buffer.as_entire_binding(),
            });
        let bindings = self.device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: Some(kernel),
            layout: &pipeline.get_bind_group_layout(0),
            entries: &entries.collect::<Vec<_>>(),
        });
        Dispatch {
            pipeline,
            bindings,
            workgroups: threads.div_ceil(WORKGROUP) as u32,
        }
    }

    /// Appends a kernel that leaves a sum for each workgroup, and returns at most 256 terms.
    fn reduce(
        &self,
        list: &mut Vec<Dispatch>,
        kernel: &str,
        buffers: &Bindings<'_>,
    ) -> wgpu::Buffer {
        let len = self.rows.div_ceil(WORKGROUP);
        let sums = self.storage(&vec![0f32; len]);
        list.push(self.dispatch(kernel, self.rows, &[buffers, &[(SUMS, &sums)]].concat()));
        if len <= WORKGROUP {
            return sums;
        }
        let fewer = self.storage(&vec![0f32; len.div_ceil(WORKGROUP)]);
        list.push(self.dispatch("partial_sum", len, &[(TERMS, &sums), (SUMS, &fewer)]));
        fewer
    }
}

pub struct ByHand {
    device: wgpu::Device,
    queue: wgpu::Queue,
    start: Vec<Dispatch>,
    iteration: Vec<Dispatch>,
    max_iterations: u32,
    b: wgpu::Buffer,
    x: wgpu::Buffer,
    r: wgpu::Buffer,
    p: wgpu::Buffer,
    status: wgpu::Buffer,
    x_readback: wgpu::Buffer,
    status_readback: wgpu::Buffer,
    /// Spinning would take a core from a software device.
    spin: bool,
}

impl ByHand {
    pub fn new(
        device: &wgpu::Device,
        queue: &wgpu::Queue,
        a: &Matrix,
        b: &[f32],
        stop: Stop,
    ) -> Self {
        let make = Builder::new(device, a.rows());
        let no_status = [0u8; size_of::<Status>()];
        let rows = (0, &make.buffer(&[a.rows() as u32], BufferUsages::UNIFORM));
        let tolerance = (1, &make.buffer(&[stop.tolerance], BufferUsages::UNIFORM));
        let row_starts = (2, &make.storage(&a.row_starts));
        let entries = (3, &make.storage(&a.entries));
        let vectors = [4, 5, 6, 7].map(|binding| (binding, make.storage(b)));
        let [x, r, p, ap] = vectors
            .each_ref()
            .map(|(binding, buffer)| (*binding, buffer));
        let status = (12, &make.storage(&no_status));
        let turn = |terms: &wgpu::Buffer| {
            make.dispatch(
                "turn",
                a.rows(),
                &[rows, tolerance, r, p, (TERMS, terms), status],
            )
        };

        let (mut start, mut iteration) = (Vec::new(), Vec::new());
        let terms = make.reduce(&mut start, "partial_dot", &[rows, (8, r.1), (9, r.1)]);
        start.push(turn(&terms));
        let terms = make.reduce(
            &mut iteration,
            "multiply_and_dot",
            &[rows, row_starts, entries, p, ap],
        );
        let terms = make.reduce(
            &mut iteration,
            "advance_and_dot",
            &[rows, x, r, p, ap, (TERMS, &terms), status],
        );
        iteration.push(turn(&terms));
        Self {
            device: device.clone(),
            queue: queue.clone(),
            start,
            iteration,
            max_iterations: stop.max_iterations,
            b: make.storage(b),
            x: x.1.clone(),
            r: r.1.clone(),
            p: p.1.clone(),
            status: status.1.clone(),
            x_readback: make.buffer(b, BufferUsages::MAP_READ),
            status_readback: make.buffer(&no_status, BufferUsages::MAP_READ),
            spin: device.adapter_info().device_type != wgpu::DeviceType::Cpu,
        }
    }

    pub fn solve(&self) -> Result<Solution> {
        let mut encoder = self.encoder();
        for buffer in [&self.x, &self.p, &self.status] {
            encoder.clear_buffer(buffer, 0, None);
        }
        encoder.copy_buffer_to_buffer(&self.b, 0, &self.r, 0, None);
        let mut commands = self.encode(encoder, &self.start);
        let status = loop {
            self.queue.submit([commands]);
            commands = self.encode(self.encoder(), &self.iteration);
            let status: Status = self.read(&self.status_readback)?[0];
            if status.running == 0 || status.iterations == self.max_iterations {
                break status;
            }
        };
        let mut encoder = self.encoder();
        encoder.copy_buffer_to_buffer(&self.x, 0, &self.x_readback, 0, None);
        self.queue.submit([encoder.finish()]);
        Ok(Solution {
            x: self.read(&self.x_readback)?,
            status,
        })
    }

    fn encoder(&self) -> wgpu::CommandEncoder {
        self.device.create_command_encoder(&Default::default())
    }

    fn encode(&self, mut encoder: wgpu::CommandEncoder, list: &[Dispatch]) -> wgpu::CommandBuffer {
        let mut pass = encoder.begin_compute_pass(&Default::default());
        for dispatch in list {
            pass.set_pipeline(&dispatch.pipeline);
            pass.set_bind_group(0, &dispatch.bindings, &[]);
            pass.dispatch_workgroups(dispatch.workgroups, 1, 1);
        }
        drop(pass);
        encoder.copy_buffer_to_buffer(&self.status, 0, &self.status_readback, 0, None);
        encoder.finish()
    }

    fn read<T: bytemuck::Pod>(&self, readback: &wgpu::Buffer) -> Result<Vec<T>> {
        // A failure to map shows below, where the range is asked for.
        readback.map_async(wgpu::MapMode::Read, .., drop);
        if self.spin {
            while !self.device.poll(wgpu::PollType::Poll)?.is_queue_empty() {}
        } else {
            self.device.poll(wgpu::PollType::wait_indefinitely())?;
        }
        let data = bytemuck::pod_collect_to_vec(&readback.get_mapped_range(..)?);
        readback.unmap();
        Ok(data)
    }
}
