//! One device's pipelines, each built on first need and only once, however many threads ask.

use std::sync::{
    Arc, OnceLock,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use foldhash::HashMap;
use kernelgraph::{
    ErrorKind, Location,
    internal::{CompileTime, KernelDef, Schedule, Shader},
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
    /// With naga's guard against endless loops, and without. The proof can rest on one graph's constants.
    pipelines: [OnceLock<Pipeline>; 2],
    compile_time: CompileTime,
}

/// A pipeline that a schedule needs.
struct Wanted<'a> {
    kernel: &'a KernelDef,
    slot: Arc<Slot>,
    unguarded: bool,
}

impl Wanted<'_> {
    fn cell(&self) -> &OnceLock<Pipeline> {
        &self.slot.pipelines[usize::from(self.unguarded)]
    }
}

type ModuleSlot = Arc<OnceLock<(wgpu::ShaderModule, Verdict)>>;

/// The maps' locks are held only to find a slot. Building happens in the slot's own `OnceLock`.
#[derive(Default)]
pub(crate) struct Pipelines {
    slots: Mutex<HashMap<Arc<KernelDef>, Arc<Slot>>>,
    modules: Mutex<HashMap<(Arc<Shader>, bool), ModuleSlot>>,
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

    /// A schedule's pipelines. The missing ones are built in parallel, and `progress` hears of each.
    pub fn get_all(
        &self,
        gpu: &Gpu,
        schedule: &Schedule,
        progress: &mut dyn FnMut(usize, usize),
    ) -> Vec<Pipeline> {
        let wanted =
            schedule
                .pipelines
                .iter()
                .zip(&schedule.loops_end)
                .map(|(kernel, &loops_end)| Wanted {
                    kernel,
                    slot: self.slot(kernel),
                    unguarded: loops_end && platform::GUARDS_LOOPS,
                });
        let wanted: Vec<Wanted<'_>> = wanted.collect();
        let get = |one: &Wanted<'_>| one.cell().get_or_init(|| self.build(gpu, one)).clone();
        let missing: Vec<_> = wanted
            .iter()
            .filter(|one| one.cell().get().is_none())
            .collect();
        if !missing.is_empty() {
            progress(0, missing.len());
            platform::for_each_in_parallel(
                gpu,
                &missing,
                |one| drop(get(one)),
                |done| progress(done, missing.len()),
            );
        }
        wanted.iter().map(get).collect()
    }

    fn build(&self, gpu: &Gpu, wanted: &Wanted<'_>) -> Pipeline {
        let (
            start,
            &Wanted {
                kernel,
                ref slot,
                unguarded,
            },
        ) = (Instant::now(), wanted);
        let module = self
            .modules
            .lock()
            .entry((kernel.shader.clone(), unguarded))
            .or_default()
            .clone();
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
