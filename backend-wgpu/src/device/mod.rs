//! An open device: its adapter, the pipelines that it has built, and what it says of a kernel.

pub mod adapter;
#[cfg(not(target_arch = "wasm32"))]
mod blocking;
#[cfg_attr(target_arch = "wasm32", path = "no_disk_cache.rs")]
mod disk_cache;
#[cfg(all(feature = "driver-stats", not(target_arch = "wasm32")))]
pub mod driver_stats;
mod pipeline_cache;
pub mod pipelines;

use std::{
    fmt,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use kernelgraph::{Graph, KernelInfo, KernelRef, Result};

use crate::{
    Adapter, DeviceInfo,
    device::{adapter::no_adapter, pipelines::Pipelines},
    gpu::Gpu,
};

/// An open GPU, with the pipelines that were built for it. Clones share them.
#[derive(Clone)]
pub struct Device {
    /// Counts the devices that this process has opened. Kernels keep their info under it.
    pub(crate) number: usize,
    pub(crate) gpu: Arc<Gpu>,
    pub(crate) shared: Arc<Shared>,
}

pub(crate) struct Shared {
    pub pipelines: Pipelines,
    info: DeviceInfo,
    first_queries: AtomicUsize,
}

impl Device {
    pub(crate) fn new(gpu: Gpu, info: DeviceInfo) -> Self {
        static OPENED: AtomicUsize = AtomicUsize::new(0);
        let shared = Shared {
            pipelines: Pipelines::default(),
            info,
            first_queries: AtomicUsize::new(0),
        };
        Self {
            number: OPENED.fetch_add(1, Relaxed),
            gpu: Arc::new(gpu),
            shared: Arc::new(shared),
        }
    }

    /// Opens the best adapter. Outside the browser, `Device::best` does the same and blocks.
    pub async fn request() -> Result<Self> {
        Adapter::request_all()
            .await
            .first()
            .ok_or_else(no_adapter)?
            .request_device()
            .await
    }

    /// What the adapter says of itself.
    pub fn info(&self) -> &DeviceInfo {
        &self.shared.info
    }

    /// What a kernel, given by handle or name, needs and how it fits this device.
    ///
    /// It takes constant time, builds no pipeline, and works for kernels that are pruned or never launched.
    #[inline]
    pub fn kernel_info<'g>(
        &self,
        graph: &'g Graph,
        kernel: impl KernelRef,
    ) -> Result<&'g KernelInfo> {
        let kernel = kernel.find(graph.data())?;
        Ok(kernel.info(self.number, || {
            self.shared.first_queries.fetch_add(1, Relaxed);
            let compile_time = self.shared.pipelines.compile_time(kernel.id());
            KernelInfo::new(kernel, &self.gpu.facts, compile_time)
        }))
    }

    /// How many pipelines have been built for this device.
    pub fn pipelines_built(&self) -> usize {
        self.shared.pipelines.built()
    }

    /// How many kernels have had their info worked out for this device.
    #[doc(hidden)]
    pub fn kernel_queries(&self) -> usize {
        self.shared.first_queries.load(Relaxed)
    }

    /// Has each compile call `observer` with the WGSL of every pipeline that it builds. Only the first observer counts.
    #[doc(hidden)]
    pub fn observe_kernels(&self, observer: fn(&str)) {
        _ = self.shared.pipelines.observer.set(observer);
    }

    #[doc(hidden)]
    pub fn facts(&self) -> &kernelgraph::internal::DeviceFacts {
        &self.gpu.facts
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Device").field(self.info()).finish()
    }
}
