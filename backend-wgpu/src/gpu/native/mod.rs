//! A native device, which must be polled.

mod open_gl;
mod spare;
#[cfg(test)]
mod tests;
mod waiting;

use std::time::Duration;

use futures_util::FutureExt;
use kernelgraph::Result;
pub(crate) use open_gl::allocating;
pub(crate) use spare::spare_device;
pub(crate) use waiting::{Poller, finish, hold_back, watch};

use super::{
    Gpu,
    pending::{Pending, Stage, abandoned},
    verdict::Verdict,
};
use crate::{platform::contain, pool::look_for_result};

/// Makes a pipeline, unless the shader compiler panics. Its refusals go to the error scopes.
pub(crate) fn catch_compiler<T>(_: &Gpu, create: impl FnOnce() -> T) -> (Option<T>, Verdict) {
    (contain(create), Verdict::OK)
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

    /// The same, but gives `None` after about `limit`, and can then be called again.
    #[doc(hidden)]
    pub fn wait_for(&mut self, limit: Duration) -> Option<Result<T>> {
        let soon = match &mut self.0 {
            Stage::InFlight(flight) => waiting::spin(flight),
            Stage::Pooled(result) => look_for_result(|| result.as_mut().now_or_never()),
            _ => None,
        };
        soon.or_else(|| waiting::park(self, limit))
    }
}
