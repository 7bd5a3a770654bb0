//! The browser, whose one thread must never block.

use std::pin::Pin;

use futures_channel::oneshot;

pub(crate) trait MaybeSend {}
impl<T> MaybeSend for T {}

pub(crate) trait MaybeSync {}
impl<T> MaybeSync for T {}

pub(crate) type BoxFuture<T> = Pin<Box<dyn Future<Output = T>>>;
pub(crate) type BoxFn<T> = Box<dyn FnOnce() -> T>;

/// wgpu panics on the browser's internal errors, so `catch_compiler` takes those past it.
pub(crate) const ERROR_FILTERS: [wgpu::ErrorFilter; 2] = [
    wgpu::ErrorFilter::Validation,
    wgpu::ErrorFilter::OutOfMemory,
];
pub(crate) const HAS_THREADS: bool = false;
pub(crate) const NEEDS_DESTROY: bool = true;
pub(crate) const GUARDS_LOOPS: bool = false;
/// A browser's clock is coarse, and it reports finished work late.
pub(crate) const SHORTEST_SAMPLE_SECONDS: f64 = 0.015;
pub(crate) const INSTALL_ADVICE: &str = "This browser has no WebGPU, or has it turned off. Use a current Chrome, Edge, \
    Firefox or Safari, on a page served from https or localhost.";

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

/// The browser compiles on its own threads, so each call here returns at once.
pub(crate) fn for_each_in_parallel<T>(
    _threads: usize,
    items: Vec<T>,
    work: impl Fn(&T),
    mut progress: impl FnMut(usize),
) {
    for (index, item) in items.iter().enumerate() {
        work(item);
        progress(index + 1);
    }
}

pub(crate) fn contain<T>(work: impl FnOnce() -> T) -> Option<T> {
    Some(work())
}

pub(crate) fn encoder_count() -> usize {
    1
}

pub(crate) enum JobHandle {}

impl JobHandle {
    pub fn join(self) {}
}

pub(crate) fn spawn(_: impl FnOnce()) -> std::io::Result<JobHandle> {
    Err(std::io::ErrorKind::Unsupported.into())
}

/// Leaves a future to the browser's event loop.
pub(crate) fn offload<F: Future + 'static>(
    start: impl FnOnce() -> F,
) -> oneshot::Receiver<F::Output> {
    let ((sender, receiver), future) = (oneshot::channel(), start());
    wasm_bindgen_futures::spawn_local(async { _ = sender.send(future.await) });
    receiver
}

/// No `drop` waits here.
pub(crate) fn drop_in_background<T>(_: T) {}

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
