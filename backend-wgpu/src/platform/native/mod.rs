//! Native targets, which have threads and may block.

mod threads;

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    pin::Pin,
    sync::LazyLock,
};

pub(crate) use threads::{
    CORES, JobHandle, Task, drop_in_background, for_each_in_parallel, offload, spawn,
};

pub(crate) trait MaybeSend: Send {}
impl<T: Send> MaybeSend for T {}

pub(crate) trait MaybeSync: Sync {}
impl<T: Sync> MaybeSync for T {}

pub(crate) type BoxFuture<T> = Pin<Box<dyn Future<Output = T> + Send>>;
pub(crate) type BoxFn<T> = Box<dyn FnOnce() -> T + Send>;

pub(crate) const ERROR_FILTERS: [wgpu::ErrorFilter; 3] = [
    wgpu::ErrorFilter::Validation,
    wgpu::ErrorFilter::Internal,
    wgpu::ErrorFilter::OutOfMemory,
];
pub(crate) const HAS_THREADS: bool = true;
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

/// Runs a wgpu call that panics on errors that users can cause.
pub(crate) fn contain<T>(work: impl FnOnce() -> T) -> Option<T> {
    catch_unwind(AssertUnwindSafe(work)).ok()
}

/// How many runs may be encoded ahead at once.
pub(crate) fn encoder_count() -> usize {
    (*CORES / 2).clamp(1, 4)
}
