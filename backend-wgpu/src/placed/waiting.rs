//! Steps that wait for a device without blocking a worker, and what else differs between the targets.

use std::{sync::Arc, task::Poll};

use kernelgraph::{
    Result,
    internal::{Flow, Job, Turn},
};
use parking_lot::Mutex;

use super::Errand;
use crate::platform::{BoxFuture, MaybeSend};

/// Passes a future from the step that starts it to the step that waits for it.
pub(super) struct Slot<T>(Arc<Mutex<Stage<T>>>);

enum Stage<T> {
    Unused,
    /// While a step waits, nothing else owns its job.
    Started(
        BoxFuture<Result<T>>,
        #[allow(dead_code)] Option<Arc<Job<Errand>>>,
    ),
    Over,
}

impl<T> Default for Slot<T> {
    fn default() -> Self {
        Self(Arc::new(Mutex::new(Stage::Unused)))
    }
}

impl<T: 'static> Slot<T> {
    pub fn start(&self, future: impl Future<Output = Result<T>> + MaybeSend + 'static) {
        *self.0.lock() = Stage::Started(Box::pin(future), None);
    }

    /// Gives the result, or `None` if nothing was started, exactly once. Until then it has `turn` retried.
    pub fn poll(&self, job: &Arc<Job<Errand>>, turn: Turn) -> Poll<Option<Result<T>>> {
        let mut stage = self.0.lock();
        match std::mem::replace(&mut *stage, Stage::Over) {
            Stage::Unused => Poll::Ready(None),
            Stage::Started(future, _) => self.advance(future, &mut stage, job, turn).map(Some),
            // A future may wake its step more often than it needs to.
            Stage::Over => Poll::Pending,
        }
    }

    #[cfg(not(target_arch = "wasm32"))]
    fn advance(
        &self,
        mut future: BoxFuture<Result<T>>,
        stage: &mut Stage<T>,
        job: &Arc<Job<Errand>>,
        turn: Turn,
    ) -> Poll<Result<T>> {
        use std::task::{Context, Wake, Waker};

        /// Wakers linger with the device's poller, and must not keep the device alive.
        struct Retry(std::sync::Weak<Job<Errand>>, Turn);

        impl Wake for Retry {
            fn wake(self: Arc<Self>) {
                self.0.upgrade().inspect(|job| job.retry(self.1));
            }
        }

        let waker = Waker::from(Arc::new(Retry(Arc::downgrade(job), turn)));
        let polled = kernelgraph::internal::catch_panic(|| {
            Ok(future.as_mut().poll(&mut Context::from_waker(&waker)))
        })?;
        if polled.is_pending() {
            *stage = Stage::Started(future, Some(job.clone()));
        }
        polled
    }

    /// A waker must be `Send`, which a job is not here, so the browser's event loop does the waiting.
    #[cfg(target_arch = "wasm32")]
    fn advance(
        &self,
        mut future: BoxFuture<Result<T>>,
        _: &mut Stage<T>,
        job: &Arc<Job<Errand>>,
        turn: Turn,
    ) -> Poll<Result<T>> {
        if let Some(result) = futures_util::FutureExt::now_or_never(&mut future) {
            return Poll::Ready(result);
        }
        let (slot, job) = (Self(self.0.clone()), job.clone());
        wasm_bindgen_futures::spawn_local(async move {
            slot.start(std::future::ready(future.await));
            job.retry(turn);
        });
        Poll::Pending
    }
}

#[cfg(not(target_arch = "wasm32"))]
pub(super) fn start(workers: Option<usize>, gates: usize) -> std::io::Result<Flow<Errand>> {
    let cores = || std::thread::available_parallelism().map_or(1, usize::from);
    Flow::with_threads(workers.unwrap_or_else(cores), gates)
}

#[cfg(target_arch = "wasm32")]
pub(super) fn start(_: Option<usize>, gates: usize) -> std::io::Result<Flow<Errand>> {
    Ok(Flow::inline(gates))
}
