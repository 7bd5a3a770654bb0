//! A plain wgpu device, for the baselines.

use wgpu::util::DeviceExt;

use crate::Result;

/// How the host waits for the device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Waiting {
    /// In the driver, as `poll` does when told to wait.
    Sleep,
    /// By polling in a loop.
    Spin,
}

/// An open device with its adapter's own limits.
#[derive(Clone)]
pub struct Gpu {
    /// The adapter.
    pub adapter: wgpu::Adapter,
    /// The device.
    pub device: wgpu::Device,
    /// Its queue.
    pub queue: wgpu::Queue,
}

impl Gpu {
    /// Opens wgpu's `noop` backend, which runs all of wgpu's host code and no kernel.
    pub fn noop() -> Result<Self> {
        let mut descriptor = wgpu::InstanceDescriptor::new_without_display_handle();
        descriptor.backends = wgpu::Backends::NOOP;
        descriptor.backend_options.noop.enable = true;
        descriptor.backend_options.noop.limits = Some(wgpu::Limits::default());
        let instance = wgpu::Instance::new(descriptor);
        Self::on(pollster::block_on(
            instance.request_adapter(&Default::default()),
        )?)
    }

    /// Opens a new device on `adapter`.
    pub fn on(adapter: wgpu::Adapter) -> Result<Self> {
        let descriptor = wgpu::DeviceDescriptor {
            required_limits: adapter.limits(),
            ..Default::default()
        };
        let (device, queue) = pollster::block_on(adapter.request_device(&descriptor))?;
        Ok(Self {
            adapter,
            device,
            queue,
        })
    }

    /// Hands this device to kernelgraph.
    pub fn adopted(&self) -> kernelgraph_wgpu::Device {
        kernelgraph_wgpu::wgpu_30::adopt(&self.adapter, &self.device, &self.queue)
    }

    /// Whether kernels run on the host's own cores.
    pub fn is_software(&self) -> bool {
        self.adapter.get_info().device_type == wgpu::DeviceType::Cpu
    }

    /// The quickest way to wait here: spinning would take a core from a software device.
    pub fn best_waiting(&self) -> Waiting {
        if self.is_software() {
            Waiting::Sleep
        } else {
            Waiting::Spin
        }
    }

    /// Waits until all submitted work has finished.
    pub fn wait(&self, waiting: Waiting) -> Result<()> {
        match waiting {
            Waiting::Sleep => _ = self.device.poll(wgpu::PollType::wait_indefinitely())?,
            Waiting::Spin => while !self.device.poll(wgpu::PollType::Poll)?.is_queue_empty() {},
        }
        Ok(())
    }

    /// Compiles the entry point `main` of `source`. Without `loop_guard`, its loops must end.
    pub fn pipeline(&self, source: &str, loop_guard: bool) -> wgpu::ComputePipeline {
        let source = wgpu::ShaderSource::Wgsl(source.into());
        let descriptor = wgpu::ShaderModuleDescriptor {
            label: None,
            source,
        };
        let checks = wgpu::ShaderRuntimeChecks {
            force_loop_bounding: loop_guard,
            ..wgpu::ShaderRuntimeChecks::checked()
        };
        #[expect(unsafe_code)]
        // SAFETY: only the loop guard is ever dropped, and every loop in this crate's kernels
        // counts up by one to a constant.
        let module = unsafe { self.device.create_shader_module_trusted(descriptor, checks) };
        self.device
            .create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
                label: None,
                layout: None,
                module: &module,
                entry_point: Some("main"),
                compilation_options: Default::default(),
                cache: None,
            })
    }

    /// A storage buffer that holds `contents`, or `words` zeros.
    pub fn buffer(&self, words: usize, contents: Option<&[u32]>) -> wgpu::Buffer {
        use wgpu::BufferUsages as Usage;
        let usage = Usage::STORAGE | Usage::COPY_SRC | Usage::COPY_DST;
        match contents.map(bytemuck::cast_slice) {
            Some(contents) => self
                .device
                .create_buffer_init(&wgpu::util::BufferInitDescriptor {
                    label: None,
                    contents,
                    usage,
                }),
            None => self.empty_buffer(4 * words as u64, usage),
        }
    }

    fn empty_buffer(&self, size: u64, usage: wgpu::BufferUsages) -> wgpu::Buffer {
        let descriptor = wgpu::BufferDescriptor {
            label: None,
            size,
            usage,
            mapped_at_creation: false,
        };
        self.device.create_buffer(&descriptor)
    }

    /// Binds `buffers` to the slots of `pipeline`'s first group, in order.
    pub fn bind<'a>(
        &self,
        pipeline: &wgpu::ComputePipeline,
        buffers: impl IntoIterator<Item = &'a wgpu::Buffer>,
    ) -> wgpu::BindGroup {
        let entry = |(buffer, binding): (&'a wgpu::Buffer, u32)| wgpu::BindGroupEntry {
            binding,
            resource: buffer.as_entire_binding(),
        };
        self.device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: None,
            layout: &pipeline.get_bind_group_layout(0),
            entries: &buffers.into_iter().zip(0..).map(entry).collect::<Vec<_>>(),
        })
    }

    /// The contents of `buffers`, end to end.
    pub fn read(&self, buffers: &[wgpu::Buffer]) -> Result<Vec<u32>> {
        let usage = wgpu::BufferUsages::MAP_READ | wgpu::BufferUsages::COPY_DST;
        let staging = self.empty_buffer(buffers.iter().map(wgpu::Buffer::size).sum(), usage);
        let mut encoder = self.device.create_command_encoder(&Default::default());
        let mut offset = 0;
        for buffer in buffers {
            encoder.copy_buffer_to_buffer(buffer, 0, &staging, offset, buffer.size());
            offset += buffer.size();
        }
        self.queue.submit([encoder.finish()]);
        // A failure to map shows below, where the range is asked for.
        staging.map_async(wgpu::MapMode::Read, .., drop);
        self.wait(Waiting::Sleep)?;
        Ok(bytemuck::pod_collect_to_vec(&staging.get_mapped_range(..)?))
    }
}
