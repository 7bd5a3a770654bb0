//! One device's pipelines, each built on first need and only once, however many threads ask.

use std::{
    ops::Deref,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use foldhash::HashSet;
use kernelgraph::{
    ErrorKind, error,
    internal::{CompileTime, DeviceCode, KernelCode, KernelId, Schedule},
};
use parking_lot::Mutex;
use web_time::Instant;

use crate::{
    Device,
    device::{disk_cache::DiskCache, pipeline_cache::PipelineCache},
    gpu::{self, Gpu, convert, verdict::Verdict},
    platform,
};

#[derive(Clone)]
pub(crate) struct Pipeline {
    pub raw: wgpu::ComputePipeline,
    pub layout: wgpu::BindGroupLayout,
}

/// What came of building a pipeline.
pub(crate) struct Outcome {
    /// The pipeline and its module, unless the shader compiler panicked.
    built: Option<(Pipeline, wgpu::ShaderModule)>,
    verdict: Verdict,
    /// The compiler's message and its line, once a refusal has been looked into. A browser takes time to give them.
    refusal: OnceLock<(String, Option<u32>)>,
    time: Duration,
}

/// A schedule's pipelines. The device keeps them for other compiles at least as long as this lives.
pub(crate) struct Lease {
    pipelines: Vec<Pipeline>,
    _slots: Vec<Arc<OnceLock<Outcome>>>,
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
    kernel: Arc<KernelCode>,
    code: Arc<DeviceCode>,
    slot: Arc<OnceLock<Outcome>>,
    unguarded: bool,
}

impl Wanted {
    fn get(&self, device: &Device) -> &Outcome {
        self.slot
            .get_or_init(|| device.shared.pipelines.build(&device.gpu, self))
    }

    /// The device's verdict on the pipeline. A refusal points into this kernel's own source.
    fn verdict(&self, device: &Device) -> Verdict {
        let Outcome {
            built,
            verdict,
            time,
            ..
        } = self.get(device);
        if let (Some(origin), Ok(())) = (&self.kernel.origin, verdict.so_far()) {
            let slot = device.shared.pipelines.compile_time(origin.clone());
            slot.get_or_init(|| *time);
        }
        if matches!(verdict, Verdict::Known(Ok(()))) {
            return Verdict::OK;
        }
        let (verdict, module) = (verdict.clone(), built.as_ref().map(|built| built.1.clone()));
        let Self {
            kernel, code, slot, ..
        } = self.clone();
        let context = format!(
            "kernel `{}` does not compile on {}",
            kernel.name,
            device.info().name
        );
        let located = Verdict::new(async move {
            match verdict.get().await {
                Err(error) if error.kind() == ErrorKind::Shader => {
                    let known = &slot.get().expect("it was built above").refusal;
                    if known.get().is_none() {
                        let found = first_error(module).await;
                        known.get_or_init(|| found.unwrap_or((error.to_string(), None)));
                    }
                    let (message, line) = known.get().expect("it was just set");
                    Err(kernel.refusal(&code, &without_excerpts(message), *line))
                }
                other => other,
            }
        });
        located.context(context)
    }
}

/// The cache's lock is held only to find a slot. Building happens in the slot's own `OnceLock`.
#[derive(Default)]
pub(crate) struct Pipelines {
    cache: Mutex<PipelineCache>,
    built: AtomicUsize,
    pub disk: DiskCache,
    pub observer: OnceLock<fn(&str)>,
}

impl Pipelines {
    pub fn built(&self) -> usize {
        self.built.load(Relaxed)
    }

    /// Where a kernel's compile time stands once it has a pipeline, in whichever graph.
    pub fn compile_time(&self, kernel: KernelId) -> CompileTime {
        let times = &mut self.cache.lock().compile_times;
        let slot = times.get(kernel);
        times.sweep();
        slot
    }

    /// A schedule's pipelines if all could be made, and the device's verdict on each. The missing ones are built in
    /// parallel, and `progress` hears of each.
    #[tracing::instrument(name = "build_pipelines", level = "debug", skip_all)]
    pub fn get_all(
        device: &Device,
        schedule: &Schedule,
        progress: &mut dyn FnMut(usize, usize),
    ) -> (Option<Lease>, Vec<Verdict>) {
        let mut cache = device.shared.pipelines.cache.lock();
        let wanted = schedule.pipelines.iter().map(|pipeline| {
            let unguarded = pipeline.loops_end && platform::GUARDS_LOOPS;
            Wanted {
                kernel: pipeline.kernel.clone(),
                code: pipeline.code.clone(),
                slot: cache.pipelines.get((pipeline.code.clone(), unguarded)),
                unguarded,
            }
        });
        let wanted: Vec<Wanted> = wanted.collect();
        cache.pipelines.sweep();
        drop(cache);
        let mut seen = HashSet::default();
        let missing = wanted
            .iter()
            .filter(|one| one.slot.get().is_none() && seen.insert(Arc::as_ptr(&one.slot)));
        let missing: Vec<_> = missing.cloned().collect();
        if let Some(observer) = device.shared.pipelines.observer.get() {
            missing.iter().for_each(|one| observer(&one.code.source));
        }
        if let count @ 1.. = missing.len() {
            progress(0, count);
            let owned = device.clone();
            let build = move |one: &Wanted| _ = one.get(&owned);
            // GL has one context, and wgpu panics if a thread waits too long for it.
            let threads = if device.gpu.is_gl { 1 } else { usize::MAX };
            platform::for_each_in_parallel(threads, missing, build, |done| progress(done, count));
        }
        let verdicts = wanted.iter().map(|one| one.verdict(device)).collect();
        let pipelines = wanted
            .iter()
            .map(|one| Some(one.get(device).built.as_ref()?.0.clone()));
        let lease = pipelines.collect::<Option<_>>().map(|pipelines| Lease {
            pipelines,
            _slots: wanted.into_iter().map(|one| one.slot).collect(),
        });
        (lease, verdicts)
    }

    fn build(&self, gpu: &Gpu, wanted: &Wanted) -> Outcome {
        let start = Instant::now();
        let create = || {
            let module = shader_module(gpu, wanted);
            (self.pipeline(gpu, wanted, &module), module)
        };
        let create = || gpu::catch_compiler(gpu, create);
        let ((built, compiled), valid) = gpu.catch(ErrorKind::Shader, create);
        let mut verdict = Verdict::all([valid, compiled]);
        if built.is_none() {
            verdict = Verdict::Known(Err(error!(Shader, "wgpu's shader compiler panicked")));
        }
        if verdict.so_far().is_ok() {
            self.built.fetch_add(1, Relaxed);
        }
        Outcome {
            built,
            verdict,
            refusal: OnceLock::new(),
            time: start.elapsed(),
        }
    }

    fn pipeline(&self, gpu: &Gpu, wanted: &Wanted, module: &wgpu::ShaderModule) -> Pipeline {
        let entries =
            wanted
                .code
                .layout
                .iter()
                .zip(0..)
                .map(|(&ty, binding)| wgpu::BindGroupLayoutEntry {
                    binding,
                    visibility: wgpu::ShaderStages::COMPUTE,
                    ty: convert::binding_type(ty),
                    count: None,
                });
        let layout = gpu
            .device
            .create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor {
                label: None,
                entries: &entries.collect::<Vec<_>>(),
            });
        let pipeline_layout = gpu
            .device
            .create_pipeline_layout(&wgpu::PipelineLayoutDescriptor {
                bind_group_layouts: &[Some(&layout)],
                ..Default::default()
            });
        let raw = gpu
            .device
            .create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
                label: Some(&wanted.kernel.name),
                layout: Some(&pipeline_layout),
                module,
                entry_point: None,
                compilation_options: wgpu::PipelineCompilationOptions {
                    // The printed code zeroes its workgroup memory itself.
                    zero_initialize_workgroup_memory: false,
                    ..Default::default()
                },
                cache: self.disk.get(),
            });
        Pipeline { raw, layout }
    }
}

fn shader_module(gpu: &Gpu, wanted: &Wanted) -> wgpu::ShaderModule {
    let descriptor = wgpu::ShaderModuleDescriptor {
        label: Some(&wanted.kernel.name),
        source: wgpu::ShaderSource::Wgsl(wanted.code.source.as_str().into()),
    };
    let checks = wgpu::ShaderRuntimeChecks {
        force_loop_bounding: !wanted.unguarded,
        ..wgpu::ShaderRuntimeChecks::checked()
    };
    // SAFETY: only the loop guard is ever dropped, and an unguarded module's pipelines go only to schedules
    // that proved every loop to end in each of their launches. Bounds checks stay.
    #[allow(unsafe_code)]
    unsafe {
        gpu.device.create_shader_module_trusted(descriptor, checks)
    }
}

/// The first error that the device's compiler found in a module, and its line.
async fn first_error(module: Option<wgpu::ShaderModule>) -> Option<(String, Option<u32>)> {
    let mut messages = module?.get_compilation_info().await.messages.into_iter();
    let first =
        messages.find(|message| message.message_type == wgpu::CompilationMessageType::Error)?;
    Some((first.message, first.location.map(|place| place.line_number)))
}

/// naga quotes the code that it was given, which the user has never seen.
fn without_excerpts(message: &str) -> String {
    let lines = message.lines().map(str::trim);
    let prose = lines.filter(|line| !line.is_empty() && !line.contains(['│', '┌', '·']));
    prose.collect::<Vec<_>>().join(" ")
}
