//! Lets a step wait for a future without blocking its worker.

use std::{sync::Arc, task::Poll};

use kernelgraph::Result;
use parking_lot::Mutex;

use crate::{
    platform::{BoxFuture, MaybeSend},
    pool::{Job, ReadyStep},
};

/// Passes a future from the step that starts it to the step that waits for it.
pub(super) struct FutureCell<T>(Mutex<Stage<T>>);

enum Stage<T> {
    Unused,
    /// While a step waits, nothing else owns its job.
    Started(BoxFuture<Result<T>>, #[allow(dead_code)] Option<Arc<Job>>),
    Over,
}

impl<T> Default for FutureCell<T> {
    fn default() -> Self {
        Self(Mutex::new(Stage::Unused))
    }
}

impl<T: 'static> FutureCell<T> {
    pub fn is_unused(&self) -> bool {
        matches!(*self.0.lock(), Stage::Unused)
    }

    pub fn start(&self, future: impl Future<Output = Result<T>> + MaybeSend + 'static) {
        *self.0.lock() = Stage::Started(Box::pin(future), None);
    }

    /// Gives the result, or `None` if nothing was started, exactly once. Until then it has `step` retried.
    pub fn poll(&self, job: &Arc<Job>, step: ReadyStep) -> Poll<Option<Result<T>>> {
        let mut stage = self.0.lock();
        match std::mem::replace(&mut *stage, Stage::Over) {
            Stage::Unused => Poll::Ready(None),
            Stage::Started(mut future, _) => {
                let polled = poll_or_retry(&mut future, job, step);
                if polled.is_pending() {
                    *stage = Stage::Started(future, Some(job.clone()));
                }
                polled.map(Some)
            }
            // A future may wake its step more often than it needs to.
            Stage::Over => Poll::Pending,
        }
    }
}

#[cfg(not(target_arch = "wasm32"))]
fn poll_or_retry<T>(
    future: &mut BoxFuture<Result<T>>,
    job: &Arc<Job>,
    step: ReadyStep,
) -> Poll<Result<T>> {
    use std::task::{Context, Wake, Waker};

    /// The device's poller keeps wakers for a while, and they must not keep the device alive.
    struct Retry(std::sync::Weak<Job>, ReadyStep);

    impl Wake for Retry {
        fn wake(self: Arc<Self>) {
            if let Some(job) = self.0.upgrade() {
                job.retry(self.1);
            }
        }
    }

    let waker = Waker::from(Arc::new(Retry(Arc::downgrade(job), step)));
    kernelgraph::internal::catch_panic(|| {
        Ok(future.as_mut().poll(&mut Context::from_waker(&waker)))
    })?
}

/// A waker must be `Send`, which a job is not here, so the browser's event loop does the waiting.
#[cfg(target_arch = "wasm32")]
fn poll_or_retry<T: 'static>(
    future: &mut BoxFuture<Result<T>>,
    job: &Arc<Job>,
    step: ReadyStep,
) -> Poll<Result<T>> {
    use futures_util::FutureExt;

    if let Some(result) = future.now_or_never() {
        return Poll::Ready(result);
    }
    let ((sender, receiver), job) = (futures_channel::oneshot::channel(), job.clone());
    let result =
        receiver.map(|result: std::result::Result<_, _>| result.expect("the event loop sends it"));
    let work = std::mem::replace(future, Box::pin(result));
    wasm_bindgen_futures::spawn_local(async move {
        _ = sender.send(work.await);
        job.retry(step);
    });
    Poll::Pending
}
