//! The public calls that block, which browsers cannot have.

use futures_util::FutureExt;
use kernelgraph::{Result, Tuning, error, internal::look_for_result};

use super::waiting;
use crate::{
    Adapter, Device, Pending, Tuner,
    adapter::no_adapter,
    pending::{Stage, abandoned},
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

impl Tuner<'_> {
    /// Blocks until the tuning is done.
    pub fn wait(self) -> Result<Tuning> {
        pollster::block_on(self.into_future())
    }
}

/// Does `work`, while another thread starts one run after another, until one fails.
pub(crate) fn while_repeating<T>(
    run: impl Fn() -> Pending<()> + Sync,
    work: impl FnOnce() -> T,
) -> T {
    let (running, stopped) = std::sync::mpsc::channel::<()>();
    std::thread::scope(|scope| {
        let run = &run;
        scope.spawn(move || {
            let mut earlier = run();
            while stopped.try_recv() == Err(std::sync::mpsc::TryRecvError::Empty) {
                // The next run is queued before the wait, so that the device has no gap.
                if std::mem::replace(&mut earlier, run()).wait().is_err() {
                    break;
                }
            }
            _ = earlier.wait();
        });
        let _running = running;
        work()
    })
}

/// A result, as soon as it can be had. Waking an awaited one would add more to a brief run than tuning gains.
pub(crate) fn settle<T>(pending: Pending<T>) -> impl Future<Output = Result<T>> {
    std::future::ready(pending.wait())
}

impl<T> Pending<T> {
    /// Blocks until the result is there.
    pub fn wait(self) -> Result<T> {
        match self.0 {
            Stage::Queued(receiver) => {
                waiting::block_on(pollster::block_on(receiver).map_err(|_| abandoned())??)
            }
            Stage::InFlight(flight) => waiting::block_on(flight),
            Stage::Awaited(result) => pollster::block_on(result),
            // Waking from a sleep would add much to a brief run.
            Stage::Pooled(mut result) => look_for_result(|| result.as_mut().now_or_never())
                .unwrap_or_else(|| pollster::block_on(result)),
            Stage::Failed(error) => Err(error),
        }
    }
}
