//! The blocking ways to open a device, which browsers cannot have.

use kernelgraph::{Result, error};

use super::{
    Device,
    adapter::{Adapter, no_adapter},
};

impl Device {
    /// Opens the best adapter.
    pub fn best() -> Result<Self> {
        pollster::block_on(Self::request())
    }

    /// Opens the adapter with this index, or else the best whose backend is `which` or whose name contains it.
    pub fn select(which: &str) -> Result<Self> {
        let (adapters, wanted) = (Adapter::all(), which.trim().to_lowercase());
        let mut infos = adapters.iter().map(Adapter::info);
        let found = match wanted.parse::<usize>() {
            Ok(index) if index < adapters.len() => Some(index),
            // One digit is surely an index, and more may be a model number.
            Ok(..10) => None,
            _ => infos
                .clone()
                .position(|info| info.backend.to_string() == wanted)
                .or_else(|| infos.position(|info| info.name.to_lowercase().contains(&wanted))),
        };
        if let Some(index) = found {
            return adapters[index].open();
        }
        let all: Vec<String> = adapters
            .iter()
            .map(Adapter::info)
            .map(|info| format!("{}: {} ({})", info.index, info.name, info.backend))
            .collect();
        Err(if all.is_empty() {
            no_adapter()
        } else {
            error!(
                NoDevice,
                "no adapter matches `{which}`; there are {}",
                all.join("; ")
            )
        })
    }
}

impl Adapter {
    /// Every adapter that can run compute shaders, best first. `WGPU_BACKEND` narrows the search.
    pub fn all() -> Vec<Self> {
        pollster::block_on(Self::request_all())
    }

    /// Opens a device with the adapter's own limits, and all its features that kernels can use.
    pub fn open(&self) -> Result<Device> {
        pollster::block_on(self.request_device())
    }
}
