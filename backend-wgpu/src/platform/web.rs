//! The browser: one thread that must never block, and a device that polls itself.

use std::{pin::Pin, task::Waker};

use kernelgraph::{Result, Tuning};
use wasm_bindgen_futures::{
    JsFuture,
    js_sys::{Function, Promise, Reflect},
    wasm_bindgen::{JsCast, JsValue},
};

use crate::{gpu::Gpu, pending::InFlight, verdict::Verdict};

pub(crate) trait MaybeSend {}
impl<T> MaybeSend for T {}

pub(crate) type BoxFuture<T> = Pin<Box<dyn Future<Output = T>>>;
pub(crate) type BoxFn<T> = Box<dyn FnOnce() -> T>;

/// wgpu panics on the browser's internal errors, so [`catch_compiler`] takes those past it.
pub(crate) const ERROR_FILTERS: [wgpu::ErrorFilter; 2] = [
    wgpu::ErrorFilter::Validation,
    wgpu::ErrorFilter::OutOfMemory,
];
pub(crate) const NEEDS_DESTROY: bool = true;
pub(crate) const GUARDS_LOOPS: bool = false;
/// A browser's clock is coarse, and it reports finished work late.
pub(crate) const SHORTEST_SAMPLE_SECONDS: f64 = 0.015;
pub(crate) const INSTALL_ADVICE: &str = "This browser has no WebGPU, or has it turned off. Use a current Chrome, Edge, \
    Firefox or Safari, on a page served from https or localhost.";

/// A page has no second thread to repeat anything on.
pub(crate) fn while_repeating<T>(
    _: impl Fn() -> crate::Pending<()>,
    work: impl FnOnce() -> T,
) -> T {
    work()
}

pub(crate) async fn settle<T>(pending: crate::Pending<T>) -> Result<T> {
    pending.await
}

pub(crate) async fn adapters() -> Vec<wgpu::Adapter> {
    if !wgpu::util::is_browser_webgpu_supported().await {
        return Vec::new();
    }
    let descriptor = wgpu::InstanceDescriptor {
        backends: wgpu::Backends::BROWSER_WEBGPU,
        ..wgpu::InstanceDescriptor::new_without_display_handle()
    };
    let options = wgpu::RequestAdapterOptions {
        power_preference: wgpu::PowerPreference::HighPerformance,
        ..Default::default()
    };
    wgpu::Instance::new(descriptor)
        .request_adapter(&options)
        .await
        .into_iter()
        .collect()
}

pub(crate) fn spare_device(_: &wgpu::Adapter) -> Option<(wgpu::Device, wgpu::Queue)> {
    None
}

pub(crate) fn allocating<T>(_: &Gpu, create: impl FnOnce() -> T) -> Result<T> {
    Ok(create())
}

/// The browser compiles on its own threads, so each call here returns at once.
pub(crate) fn for_each_in_parallel<T>(
    _: &Gpu,
    items: Vec<T>,
    work: impl Fn(&T),
    mut progress: impl FnMut(usize),
) {
    for (index, item) in items.iter().enumerate() {
        work(item);
        progress(index + 1);
    }
}

pub(crate) fn watch(_: &Gpu, _: &wgpu::SubmissionIndex, _: &Waker) {}

pub(crate) fn hold_back(_: &Gpu, _: &wgpu::SubmissionIndex) {}

pub(crate) async fn finish<T>(flight: InFlight<T>) -> Result<T> {
    flight.result.await
}

pub(crate) async fn survive(job: impl Future<Output = ()>) {
    job.await;
}

pub(crate) fn contain<T>(work: impl FnOnce() -> T) -> Option<T> {
    Some(work())
}

/// Makes a pipeline. The compiler behind a browser's WebGPU refuses valid WGSL with an internal error.
pub(crate) fn catch_compiler<T>(gpu: &Gpu, create: impl FnOnce() -> T) -> (Option<T>, Verdict) {
    let call = |method: &str, argument: &JsValue| -> Option<JsValue> {
        let device: &JsValue = gpu.device.as_webgpu()?;
        let method: Function = Reflect::get(device, &JsValue::from_str(method))
            .ok()?
            .unchecked_into();
        method.call1(device, argument).ok()
    };
    let pushed = call("pushErrorScope", &JsValue::from_str("internal"));
    let created = create();
    let popped = pushed.and_then(|_| call("popErrorScope", &JsValue::UNDEFINED));
    let message = async move {
        let promise: Promise = popped?.unchecked_into();
        let error = JsFuture::from(promise).await.ok()?;
        Reflect::get(&error, &JsValue::from_str("message"))
            .ok()?
            .as_string()
    };
    let verdict = Verdict::new(async move {
        match message.await {
            Some(message) => Err(kernelgraph::error!(Shader, "{message}")),
            None => Ok(()),
        }
    });
    (Some(created), verdict)
}

pub(crate) fn worker_count() -> usize {
    1
}

#[derive(Default)]
pub(crate) struct Poller {}

/// Browsers keep their own.
#[derive(Default)]
pub(crate) struct DiskCache {}

impl DiskCache {
    pub fn get(&self) -> Option<&wgpu::PipelineCache> {
        None
    }

    pub fn has_tunings(&self) -> bool {
        false
    }

    pub fn tuning(&self, _: &str) -> Option<Tuning> {
        None
    }

    pub fn keep_tuning(&self, _: String, _: &Tuning) {}
}

#[derive(Default)]
pub(crate) struct Driver {}

impl Driver {
    pub fn start<F: Future<Output = ()> + 'static>(&self, work: impl FnOnce() -> F) {
        wasm_bindgen_futures::spawn_local(work());
    }

    pub fn join(&self) {}
}

/// Work that was done on the spot.
pub(crate) struct Task<T>(T);

impl<T> Task<T> {
    pub fn spawn(work: impl FnOnce() -> T) -> Self {
        Self(work())
    }

    pub fn finished(result: T) -> Self {
        Self(result)
    }

    pub fn is_finished(&self) -> bool {
        true
    }

    pub fn join(self) -> Option<T> {
        Some(self.0)
    }
}
