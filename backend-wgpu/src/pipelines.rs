//! One device's pipelines, each built on first need and only once, however many threads ask.

use std::sync::{
    Arc, OnceLock,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use foldhash::HashMap;
use kernelgraph::{
    ErrorKind,
    internal::{CompileTime, KernelDef, Shader},
};
use parking_lot::Mutex;
use web_time::Instant;

use crate::{convert, gpu::Gpu, platform, verdict::Verdict};

#[derive(Clone)]
pub(crate) struct Pipeline {
    pub raw: wgpu::ComputePipeline,
    /// By `@group`.
    pub layouts: Vec<Option<wgpu::BindGroupLayout>>,
    pub verdict: Verdict,
}

#[derive(Default)]
struct Slot {
    pipeline: OnceLock<Pipeline>,
    compile_time: CompileTime,
}

type ModuleSlot = Arc<OnceLock<(wgpu::ShaderModule, Verdict)>>;

/// The maps' locks are held only to find a slot. Building happens in the slot's own `OnceLock`.
#[derive(Default)]
pub(crate) struct Pipelines {
    slots: Mutex<HashMap<Arc<KernelDef>, Arc<Slot>>>,
    modules: Mutex<HashMap<Arc<Shader>, ModuleSlot>>,
    built: AtomicUsize,
    pub disk: platform::DiskCache,
}

impl Pipelines {
    pub fn built(&self) -> usize {
        self.built.load(Relaxed)
    }

    /// Where the time will stand once the kernel's pipeline is built.
    pub fn compile_time(&self, kernel: &Arc<KernelDef>) -> CompileTime {
        self.slot(kernel).compile_time.clone()
    }

    fn slot(&self, kernel: &Arc<KernelDef>) -> Arc<Slot> {
        self.slots.lock().entry(kernel.clone()).or_default().clone()
    }

    /// The kernels' pipelines. The missing ones are built in parallel, and `progress` hears of each.
    pub fn get_all(
        &self,
        gpu: &Gpu,
        kernels: &[Arc<KernelDef>],
        progress: &mut dyn FnMut(usize, usize),
    ) -> Vec<Pipeline> {
        let slots: Vec<_> = kernels
            .iter()
            .map(|kernel| (kernel, self.slot(kernel)))
            .collect();
        let get = |(kernel, slot): &(&Arc<KernelDef>, Arc<Slot>)| {
            slot.pipeline
                .get_or_init(|| self.build(gpu, kernel, slot))
                .clone()
        };
        let missing: Vec<_> = slots
            .iter()
            .filter(|(_, slot)| slot.pipeline.get().is_none())
            .collect();
        if !missing.is_empty() {
            progress(0, missing.len());
            platform::for_each_in_parallel(
                gpu,
                &missing,
                |item| drop(get(item)),
                |done| progress(done, missing.len()),
            );
        }
        slots.iter().map(get).collect()
    }

    fn build(&self, gpu: &Gpu, kernel: &KernelDef, slot: &Slot) -> Pipeline {
        let start = Instant::now();
        let module = self
            .modules
            .lock()
            .entry(kernel.shader.clone())
            .or_default()
            .clone();
        let (module, parsed) = module
            .get_or_init(|| gpu.catch(ErrorKind::Shader, || shader_module(gpu, &kernel.shader)));
        let ((raw, layouts), linked) = gpu.catch(ErrorKind::Shader, || {
            let layouts = bind_group_layouts(gpu, kernel);
            let layout = gpu
                .device
                .create_pipeline_layout(&wgpu::PipelineLayoutDescriptor {
                    bind_group_layouts: &layouts.iter().map(Option::as_ref).collect::<Vec<_>>(),
                    ..Default::default()
                });
            let constants = kernel.pipeline_constants();
            let constants: Vec<(&str, f64)> = constants
                .iter()
                .map(|(key, value)| (key.as_str(), *value))
                .collect();
            let raw = gpu
                .device
                .create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
                    label: Some(&kernel.name),
                    layout: Some(&layout),
                    module,
                    entry_point: Some(kernel.entry_point()),
                    compilation_options: wgpu::PipelineCompilationOptions {
                        constants: &constants,
                        ..Default::default()
                    },
                    cache: self.disk.get(),
                });
            (raw, layouts)
        });
        let verdict = Verdict::all([parsed.clone(), linked]);
        if verdict.so_far().is_ok() {
            slot.compile_time.get_or_init(|| start.elapsed());
            self.built.fetch_add(1, Relaxed);
        }
        Pipeline {
            raw,
            layouts,
            verdict,
        }
    }
}

fn shader_module(gpu: &Gpu, shader: &Shader) -> wgpu::ShaderModule {
    let source = wgpu::ShaderSource::Wgsl(platform::source_of(shader).into());
    gpu.device
        .create_shader_module(wgpu::ShaderModuleDescriptor {
            label: Some(&shader.name),
            source,
        })
}

fn bind_group_layouts(gpu: &Gpu, kernel: &KernelDef) -> Vec<Option<wgpu::BindGroupLayout>> {
    let mut layouts = Vec::new();
    for bindings in kernel.bindings.chunk_by(|a, b| a.group == b.group) {
        let entries = bindings.iter().map(|binding| wgpu::BindGroupLayoutEntry {
            binding: binding.binding,
            visibility: wgpu::ShaderStages::COMPUTE,
            ty: convert::binding_type(binding.ty),
            count: None,
        });
        let descriptor = wgpu::BindGroupLayoutDescriptor {
            label: None,
            entries: &entries.collect::<Vec<_>>(),
        };
        layouts.resize(bindings[0].group as usize, None);
        layouts.push(Some(gpu.device.create_bind_group_layout(&descriptor)));
    }
    layouts
}
