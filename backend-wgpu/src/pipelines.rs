//! One device's pipelines, each built on first need and only once, however many threads ask.

use std::{
    ops::Deref,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use kernelgraph::{
    ErrorKind, Location,
    internal::{CompileTime, KernelDef, Schedule, Shader},
};
use parking_lot::Mutex;
use web_time::Instant;

use crate::{
    Device, convert,
    gpu::Gpu,
    pipeline_cache::{PipelineCache, Slot},
    platform,
    verdict::Verdict,
};

#[derive(Clone)]
pub(crate) struct Pipeline {
    pub raw: wgpu::ComputePipeline,
    /// By `@group`.
    pub layouts: Vec<Option<wgpu::BindGroupLayout>>,
    pub verdict: Verdict,
}

/// A schedule's pipelines. The device keeps them for other compiles at least as long as this lives.
pub(crate) struct Lease {
    pipelines: Vec<Pipeline>,
    _slots: Vec<Arc<Slot>>,
}

impl Deref for Lease {
    type Target = [Pipeline];

    fn deref(&self) -> &[Pipeline] {
        &self.pipelines
    }
}

/// A pipeline that a schedule needs.
#[derive(Clone)]
struct Wanted {
    kernel: Arc<KernelDef>,
    slot: Arc<Slot>,
    unguarded: bool,
}

impl Wanted {
    fn cell(&self) -> &OnceLock<Pipeline> {
        &self.slot.pipelines[usize::from(self.unguarded)]
    }

    fn get(&self, device: &Device) -> &Pipeline {
        self.cell()
            .get_or_init(|| device.shared.pipelines.build(&device.gpu, self))
    }
}

/// The cache's lock is held only to find a slot. Building happens in the slot's own `OnceLock`.
#[derive(Default)]
pub(crate) struct Pipelines {
    cache: Mutex<PipelineCache>,
    built: AtomicUsize,
    pub disk: platform::DiskCache,
}

impl Pipelines {
    pub fn built(&self) -> usize {
        self.built.load(Relaxed)
    }

    /// Where the time will stand once the kernel's pipeline is built.
    pub fn compile_time(&self, kernel: &KernelDef) -> CompileTime {
        let mut cache = self.cache.lock();
        let slot = cache.kernel(kernel);
        cache.sweep();
        slot.compile_time.clone()
    }

    /// A schedule's pipelines. The missing ones are built in parallel, and `progress` hears of each.
    pub fn get_all(
        device: &Device,
        schedule: &Schedule,
        progress: &mut dyn FnMut(usize, usize),
    ) -> Lease {
        let mut cache = device.shared.pipelines.cache.lock();
        let kernels = schedule.pipelines.iter().zip(&schedule.loops_end);
        let wanted = kernels.map(|(kernel, &loops_end)| Wanted {
            kernel: kernel.clone(),
            slot: cache.kernel(kernel),
            unguarded: loops_end && platform::GUARDS_LOOPS,
        });
        let wanted: Vec<Wanted> = wanted.collect();
        cache.sweep();
        drop(cache);
        let missing: Vec<_> = wanted
            .iter()
            .filter(|one| one.cell().get().is_none())
            .cloned()
            .collect();
        if let count @ 1.. = missing.len() {
            progress(0, count);
            let owned = device.clone();
            let build = move |one: &Wanted| _ = one.get(&owned);
            platform::for_each_in_parallel(&device.gpu, missing, build, |done| {
                progress(done, count)
            });
        }
        Lease {
            pipelines: wanted.iter().map(|one| one.get(device).clone()).collect(),
            _slots: wanted.into_iter().map(|one| one.slot).collect(),
        }
    }

    fn build(&self, gpu: &Gpu, wanted: &Wanted) -> Pipeline {
        let start = Instant::now();
        let &Wanted {
            ref kernel,
            ref slot,
            unguarded,
        } = wanted;
        let module = self.cache.lock().module(&kernel.shader, unguarded);
        let (module, parsed) = module.get_or_init(|| {
            let (module, parsed) = gpu.catch(ErrorKind::Shader, || {
                shader_module(gpu, &kernel.shader, unguarded)
            });
            (
                module.clone(),
                located(parsed, module, kernel.shader.clone()),
            )
        });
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

fn shader_module(gpu: &Gpu, shader: &Shader, unguarded: bool) -> wgpu::ShaderModule {
    let source = wgpu::ShaderSource::Wgsl(platform::source_of(shader).into());
    let descriptor = wgpu::ShaderModuleDescriptor {
        label: Some(&shader.name),
        source,
    };
    let checks = wgpu::ShaderRuntimeChecks {
        force_loop_bounding: !unguarded,
        ..wgpu::ShaderRuntimeChecks::checked()
    };
    // SAFETY: only the loop guard is ever dropped, and an unguarded module's pipelines go only to schedules
    // that proved every loop to end in each of their launches. Bounds checks stay.
    #[allow(unsafe_code)]
    unsafe {
        gpu.device.create_shader_module_trusted(descriptor, checks)
    }
}

/// Gives a refusal the place that the device's compiler names, so that an editor can mark it.
fn located(parsed: Verdict, module: wgpu::ShaderModule, shader: Arc<Shader>) -> Verdict {
    Verdict::new(async move {
        let Err(error) = parsed.get().await else {
            return Ok(());
        };
        let messages = module.get_compilation_info().await.messages;
        let first = messages
            .iter()
            .find(|message| message.message_type == wgpu::CompilationMessageType::Error);
        Err(match first.and_then(|message| message.location) {
            Some(place) => {
                let at = Location::new(&*shader.name, place.line_number, place.line_position);
                error.context(&at).at(at)
            }
            None => error,
        })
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
