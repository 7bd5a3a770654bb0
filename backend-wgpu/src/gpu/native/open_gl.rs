//! wgpu never asks OpenGL whether it had the memory. A buffer that got none would read as zeros.

use kernelgraph::Result;
use parking_lot::Mutex;

use crate::gpu::{Gpu, out_of_memory};

/// Runs a wgpu call that makes a buffer or texture. Other backends report a failure to the error scopes.
pub(crate) fn allocating<T>(gpu: &Gpu, create: impl FnOnce() -> T) -> Result<T> {
    // The devices share one context, and so one error flag.
    static FLAG: Mutex<()> = Mutex::new(());
    if !gpu.is_gl {
        return Ok(create());
    }
    let _ours = FLAG.lock();
    take_error(gpu);
    let object = create();
    match take_error(gpu) {
        Some(glow::OUT_OF_MEMORY) => Err(out_of_memory()),
        _ => Ok(object),
    }
}

/// wgpu has OpenGL on these systems alone.
#[cfg(any(
    windows,
    target_os = "linux",
    target_os = "android",
    target_os = "freebsd"
))]
#[allow(unsafe_code)]
fn take_error(gpu: &Gpu) -> Option<u32> {
    use glow::HasContext;

    // SAFETY: the device is only borrowed, and nothing of it is destroyed.
    let device = unsafe { gpu.device.as_hal::<wgpu::hal::api::Gles>() }?;
    let context = device.context().lock();
    // SAFETY: the lock has made the context current on this thread.
    Some(unsafe { context.get_error() })
}

#[cfg(not(any(
    windows,
    target_os = "linux",
    target_os = "android",
    target_os = "freebsd"
)))]
fn take_error(_: &Gpu) -> Option<u32> {
    None
}
