//! A wgpu device and queue with errors as values, its memory, and the results that it has yet to deliver.

pub mod budget;
pub mod convert;
pub mod memory;
pub mod pending;
pub mod transfer;
pub mod verdict;

cfg_select! {
    target_arch = "wasm32" => {
        mod web;
        pub(crate) use web::*;
    }
    _ => {
        mod native;
        pub(crate) use native::*;
    }
}

use std::sync::{
    Arc, OnceLock,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use futures_util::FutureExt;
use kernelgraph::{Error, ErrorKind, Result, error, internal::DeviceFacts};
use parking_lot::Mutex;

use crate::{
    gpu::{
        budget::Budget,
        memory::{Owned, Queries},
        verdict::Verdict,
    },
    platform::{self, BoxFuture},
};

/// Why a device can no longer be used, once that is so.
pub(crate) type Loss = Arc<OnceLock<Error>>;

#[allow(dead_code, reason = "the browser reads only some fields")]
pub(crate) struct Gpu {
    pub poller: Poller,
    /// Readback buffers that are free to use again.
    pub staging: Mutex<Vec<Owned<wgpu::Buffer>>>,
    /// Query sets that are free to use again. Metal allows a process only 32.
    pub queries: Mutex<Vec<Queries>>,
    /// The pipeline that counts passes, once one is needed.
    pub pass_counting: OnceLock<wgpu::ComputePipeline>,
    pub budget: Budget,
    pub adapter: wgpu::Adapter,
    pub device: wgpu::Device,
    pub queue: wgpu::Queue,
    pub facts: DeviceFacts,
    /// Whether the device is a host application's, which keeps its callbacks and must not be stalled.
    pub hosted: bool,
    /// Whether wgpu's own handles were given out, so that the device may be in use after this is gone.
    pub lent: AtomicBool,
    /// Whether the device is OpenGL's, whose one context all threads take turns with.
    pub is_gl: bool,
    pub loss: Loss,
}

impl Gpu {
    pub fn new(
        adapter: wgpu::Adapter,
        device: wgpu::Device,
        queue: wgpu::Queue,
        hosted: bool,
    ) -> Self {
        let loss = Loss::default();
        if !hosted {
            let loss = loss.clone();
            device.set_device_lost_callback(move |reason, message| {
                loss.get_or_init(|| error!(Device, "the device was lost ({reason:?}) {message}"));
            });
        }
        let facts = convert::facts(&adapter, &device);
        Self {
            poller: Poller::default(),
            staging: Mutex::default(),
            queries: Mutex::default(),
            pass_counting: OnceLock::new(),
            budget: Budget::of(adapter.get_info().backend),
            is_gl: adapter.get_info().backend == wgpu::Backend::Gl,
            adapter,
            device,
            queue,
            facts,
            hosted,
            lent: AtomicBool::new(false),
            loss,
        }
    }

    #[inline]
    pub fn check_alive(&self) -> Result<()> {
        self.loss.get().cloned().map_or(Ok(()), Err)
    }

    /// Work on a destroyed device is dropped in silence, and the news comes later, or only to a host. So this asks.
    pub fn confirm_alive(&self) -> Result<()> {
        if self.hosted || self.lent.load(Relaxed) {
            look_for_loss(&self.device, &self.loss);
        }
        self.check_alive()
    }

    /// Runs `work`, and catches what wgpu would otherwise panic with. A validation error gets `kind`.
    ///
    /// All that a lost device makes is invalid, and wgpu blames the first use of it. The loss is reported instead.
    pub fn catch<T>(&self, kind: ErrorKind, work: impl FnOnce() -> T) -> (T, Verdict) {
        let (result, errors) = scoped(&self.device, work);
        let (device, loss) = (self.device.clone(), self.loss.clone());
        let verdict = Verdict::new(async move {
            let Some(error) = errors.await else {
                return Ok(());
            };
            look_for_loss(&device, &loss);
            Err((loss.get().cloned()).unwrap_or_else(|| describe(kind, &error)))
        });
        (result, verdict)
    }

    pub fn encoder(&self) -> wgpu::CommandEncoder {
        self.device
            .create_command_encoder(&wgpu::CommandEncoderDescriptor::default())
    }

    pub fn submit(
        &self,
        commands: Option<wgpu::CommandBuffer>,
    ) -> (wgpu::SubmissionIndex, Verdict) {
        self.catch(ErrorKind::Device, || self.queue.submit(commands))
    }
}

/// Runs `work` in error scopes, and gives the first error that they hold.
fn scoped<T>(
    device: &wgpu::Device,
    work: impl FnOnce() -> T,
) -> (T, BoxFuture<Option<wgpu::Error>>) {
    let mut scopes = platform::ERROR_FILTERS.map(|filter| device.push_error_scope(filter));
    let result = work();
    scopes.reverse();
    let errors = scopes.map(wgpu::ErrorScopeGuard::pop);
    let first = async move {
        for error in errors {
            if let Some(error) = error.await {
                return Some(error);
            }
        }
        None
    };
    (result, Box::pin(first))
}

/// Notes the loss if a new buffer cannot be mapped. A device that is only out of memory says so, and a lost one
/// says nothing.
fn look_for_loss(device: &wgpu::Device, loss: &Loss) {
    let (mapped, errors) = scoped(device, || {
        let buffer = device.create_buffer(&wgpu::BufferDescriptor {
            label: None,
            size: 4,
            usage: wgpu::BufferUsages::MAP_WRITE | wgpu::BufferUsages::COPY_SRC,
            mapped_at_creation: true,
        });
        Owned::new(buffer).get_mapped_range(..).is_ok()
    });
    if !mapped && errors.now_or_never().flatten().is_none() {
        loss.get_or_init(|| error!(Device, "the device was lost"));
    }
}

#[cold]
pub(crate) fn out_of_memory() -> Error {
    error!(Device, "the device is out of memory")
}

#[cold]
fn describe(kind: ErrorKind, error: &wgpu::Error) -> Error {
    match error {
        wgpu::Error::OutOfMemory { .. } => out_of_memory(),
        wgpu::Error::Validation { description, .. } | wgpu::Error::Internal { description, .. } => {
            Error::new(kind, description.trim())
        }
    }
}
