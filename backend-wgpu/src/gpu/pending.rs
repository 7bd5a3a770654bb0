//! Results that the device has yet to deliver.

use std::{
    fmt,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, ready},
};

use futures_channel::oneshot;
use futures_util::FutureExt;
use kernelgraph::{Error, Result, error};

use crate::{
    gpu::{self, Gpu, verdict::Verdict},
    platform::{BoxFuture, MaybeSend},
};

/// The result of work that is already queued.
///
/// Await it under any executor, or outside the browser call `wait`. Nothing needs polling by hand,
/// and dropping it does not cancel the work.
pub struct Pending<T>(pub(crate) Stage<T>);

pub(crate) enum Stage<T> {
    /// Earlier calls are still being submitted.
    Queued(oneshot::Receiver<Result<InFlight<T>>>),
    InFlight(InFlight<T>),
    /// This future completes without the caller polling the device.
    Awaited(BoxFuture<Result<T>>),
    /// The host's workers will send it.
    Pooled(BoxFuture<Result<T>>),
    Failed(Error),
}

/// A result that comes once a submission has finished.
pub(crate) struct InFlight<T> {
    pub result: BoxFuture<Result<T>>,
    pub submission: wgpu::SubmissionIndex,
    pub gpu: Arc<Gpu>,
}

impl<T: 'static> InFlight<T> {
    pub fn new(
        gpu: &Arc<Gpu>,
        submission: wgpu::SubmissionIndex,
        result: impl Future<Output = Result<T>> + MaybeSend + 'static,
    ) -> Self {
        Self {
            result: Box::pin(result),
            submission,
            gpu: gpu.clone(),
        }
    }

    /// The same result, unless the work that it rests on failed.
    pub fn after(self, verdict: Verdict) -> Self {
        let Self {
            result,
            submission,
            gpu,
        } = self;
        Self::new(&gpu, submission, async move {
            verdict.get().await?;
            result.await
        })
    }
}

impl InFlight<()> {
    /// The end of `submission`, which must be the latest.
    pub fn completion(gpu: &Arc<Gpu>, submission: wgpu::SubmissionIndex, verdict: Verdict) -> Self {
        let ((sender, done), owner) = (oneshot::channel(), gpu.clone());
        gpu.queue.on_submitted_work_done(|| _ = sender.send(()));
        Self::new(gpu, submission, async move {
            let done = done.await;
            verdict.get().await?;
            // Asking costs a buffer. Only a host's device needs it here, as ours have heard of a loss from this wait.
            match owner.hosted {
                true => owner.confirm_alive()?,
                false => owner.check_alive()?,
            }
            done.map_err(|_| abandoned())
        })
    }
}

impl<T> InFlight<T> {
    /// The result if it is there, or the device's loss.
    pub fn poll_result(&mut self, context: &mut Context<'_>) -> Poll<Result<T>> {
        match self.result.poll_unpin(context) {
            Poll::Pending => self
                .gpu
                .check_alive()
                .map_or_else(|lost| Poll::Ready(Err(lost)), |()| Poll::Pending),
            ready => ready,
        }
    }
}

impl<T> Pending<T> {
    pub(crate) fn submitted(flight: Result<InFlight<T>>) -> Self {
        Self(flight.map_or_else(Stage::Failed, Stage::InFlight))
    }

    pub(crate) fn queued(mut receiver: oneshot::Receiver<Result<InFlight<T>>>) -> Self {
        match receiver.try_recv() {
            Ok(Some(flight)) => Self::submitted(flight),
            Ok(None) => Self(Stage::Queued(receiver)),
            Err(_) => Self::failed(abandoned()),
        }
    }

    pub(crate) fn awaited(result: impl Future<Output = Result<T>> + MaybeSend + 'static) -> Self {
        Self(Stage::Awaited(Box::pin(result)))
    }

    pub(crate) fn pooled<S: MaybeSend + 'static>(
        receiver: oneshot::Receiver<S>,
        open: fn(S) -> Result<T>,
    ) -> Self
    where
        T: 'static,
    {
        Self(Stage::Pooled(Box::pin(async move {
            open(receiver.await.map_err(|_| abandoned())?)
        })))
    }

    pub(crate) fn map<U>(self, change: impl FnOnce(T) -> U + MaybeSend + 'static) -> Pending<U>
    where
        T: 'static,
    {
        let is_pooled = matches!(self.0, Stage::Pooled(_));
        let stage = if is_pooled {
            Stage::Pooled
        } else {
            Stage::Awaited
        };
        Pending(stage(Box::pin(async move { self.await.map(change) })))
    }

    pub(crate) fn failed(error: Error) -> Self {
        Self(Stage::Failed(error))
    }

    /// The error, if one is known already.
    pub(crate) fn so_far(self) -> Result<Self> {
        if let Stage::Failed(error) = self.0 {
            Err(error)
        } else {
            Ok(self)
        }
    }
}

impl<T> Future for Pending<T> {
    type Output = Result<T>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<T>> {
        loop {
            match &mut self.0 {
                Stage::Queued(receiver) => {
                    let flight = ready!(receiver.poll_unpin(context));
                    self.0 = Self::submitted(flight.unwrap_or_else(|_| Err(abandoned()))).0;
                }
                Stage::Awaited(result) | Stage::Pooled(result) => {
                    return result.poll_unpin(context);
                }
                Stage::Failed(error) => return Poll::Ready(Err(error.clone())),
                Stage::InFlight(flight) => {
                    let polled = flight.poll_result(context);
                    if polled.is_pending() {
                        gpu::watch(&flight.gpu, &flight.submission, context.waker());
                    }
                    return polled;
                }
            }
        }
    }
}

impl<T> fmt::Debug for Pending<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pending").finish_non_exhaustive()
    }
}

#[cold]
pub(crate) fn abandoned() -> Error {
    error!(Device, "the work was abandoned before it finished")
}
