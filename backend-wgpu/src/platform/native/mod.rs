//! Native targets: threads, blocking calls, and a device that must be polled.

mod blocking;
mod disk_cache;
mod open_gl;
mod spare;
#[cfg(test)]
mod tests;
mod waiting;
mod workers;

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    pin::Pin,
    sync::LazyLock,
};

pub(crate) use blocking::{settle, while_repeating};
pub(crate) use disk_cache::DiskCache;
use futures_util::FutureExt;
pub(crate) use open_gl::allocating;
pub(crate) use spare::spare_device;
pub(crate) use waiting::{Poller, finish, hold_back, watch};
pub(crate) use workers::{Driver, Task, for_each_in_parallel, worker_count};

use crate::{gpu::Gpu, verdict::Verdict};

pub(crate) trait MaybeSend: Send {}
impl<T: Send> MaybeSend for T {}

pub(crate) type BoxFuture<T> = Pin<Box<dyn Future<Output = T> + Send>>;
pub(crate) type BoxFn<T> = Box<dyn FnOnce() -> T + Send>;

pub(crate) const ERROR_FILTERS: [wgpu::ErrorFilter; 3] = [
    wgpu::ErrorFilter::Validation,
    wgpu::ErrorFilter::Internal,
    wgpu::ErrorFilter::OutOfMemory,
];
pub(crate) const NEEDS_DESTROY: bool = false;
/// Whether wgpu adds a guard to loops that can be left out.
pub(crate) const GUARDS_LOOPS: bool = true;
/// The least time that the clock can measure well. One run is always long enough here.
pub(crate) const SHORTEST_SAMPLE_SECONDS: f64 = 0.0;
pub(crate) const INSTALL_ADVICE: &str = "Install your GPU's Vulkan driver, or Mesa's software one: on Debian and Ubuntu \
    `apt-get install mesa-vulkan-drivers libvulkan1`, on Fedora `dnf install mesa-vulkan-drivers`.";

/// Found once: each search makes a GL adapter with its own lock on the one context, and two at work panic.
pub(crate) async fn adapters() -> Vec<wgpu::Adapter> {
    static ADAPTERS: LazyLock<Vec<wgpu::Adapter>> = LazyLock::new(|| {
        // The scheduler guards every indirect count itself, so wgpu's extra dispatch for each is not needed.
        // On Direct3D that dispatch also supplies `num_workgroups`, and must stay.
        let mut flags = wgpu::InstanceFlags::empty();
        flags.set(wgpu::InstanceFlags::VALIDATION_INDIRECT_CALL, cfg!(windows));
        let instance = wgpu::Instance::new(
            wgpu::InstanceDescriptor {
                flags,
                ..wgpu::InstanceDescriptor::new_without_display_handle()
            }
            .with_env(),
        );
        pollster::block_on(instance.enumerate_adapters(wgpu::Backends::all()))
    });
    ADAPTERS.clone()
}

/// Runs a job so that its panic fails its own result, and not the jobs behind it.
pub(crate) async fn survive(job: impl Future<Output = ()>) {
    _ = AssertUnwindSafe(job).catch_unwind().await;
}

/// Makes a pipeline, unless the shader compiler panics. Its refusals go to the error scopes.
pub(crate) fn catch_compiler<T>(_: &Gpu, create: impl FnOnce() -> T) -> (Option<T>, Verdict) {
    (contain(create), Verdict::OK)
}

/// Runs a wgpu call that panics on errors that users can cause.
pub(crate) fn contain<T>(work: impl FnOnce() -> T) -> Option<T> {
    catch_unwind(AssertUnwindSafe(work)).ok()
}

const _: () = {
    const fn shared<T: Send + Sync>() {}
    shared::<(
        crate::Device,
        crate::Executable,
        crate::State,
        crate::Graph,
        crate::Plan,
    )>();
};
