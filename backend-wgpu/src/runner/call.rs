//! An executable's queue, and the job that one call makes on it.

use std::{ops::Deref, sync::Arc};

use futures_channel::oneshot;
use kernelgraph::{Result, error, internal::catch_panic};
use parking_lot::Mutex;

use super::future_cell::FutureCell;
use crate::{
    Pending,
    platform::{self, BoxFn, BoxFuture, MaybeSend},
    pool::{DagBuilder, FifoLock, Job, JobQueue, LockRequest, Outcome, ReadyStep, Work},
};

/// Dropping it never waits for a call, as the caller may hold a lock that a host task needs.
pub(super) struct CallQueue {
    jobs: Option<JobQueue>,
    /// Each call that has yet to give its result has a clone.
    unanswered: Arc<()>,
}

/// Where a call sends its result.
pub(super) struct Reply<T>(Arc<()>, oneshot::Sender<T>);

impl<T> Reply<T> {
    pub fn send(self, result: T) {
        // In this order, a caller that has all its results can drop the queue on its own thread.
        drop(self.0);
        _ = self.1.send(result);
    }
}

/// A job of two steps: one submits to devices, and one waits for the future that this gave.
struct Call {
    submit: Mutex<Option<BoxFn<BoxFuture<Result<()>>>>>,
    rest: FutureCell<()>,
}

impl CallQueue {
    pub fn new(threads: usize, locks: Vec<Arc<FifoLock>>) -> Result<Arc<Self>> {
        let jobs = JobQueue::new(threads, locks)
            .map_err(|cause| error!(Task, "the worker threads cannot start: {cause}"))?;
        Ok(Arc::new(Self {
            jobs: Some(jobs),
            unanswered: Arc::default(),
        }))
    }

    pub fn reply<T>(&self) -> (Reply<T>, oneshot::Receiver<T>) {
        let (sender, receiver) = oneshot::channel();
        (Reply(self.unanswered.clone(), sender), receiver)
    }

    /// Queues `submit` behind the first locks, and the future that it gives behind the second.
    ///
    /// The receiver is cancelled if either panics.
    pub fn call<F: Future<Output: MaybeSend> + MaybeSend + 'static>(
        &self,
        [first, second]: [Vec<LockRequest>; 2],
        submit: impl FnOnce() -> F + MaybeSend + 'static,
    ) -> oneshot::Receiver<F::Output> {
        let (reply, receiver) = self.reply();
        let submit = move || -> BoxFuture<Result<()>> {
            let rest = submit();
            Box::pin(async move {
                reply.send(rest.await);
                Ok(())
            })
        };
        let mut dag = DagBuilder::default();
        let submitted = dag.add([], first);
        dag.add([submitted], second);
        let call = Call {
            submit: Mutex::new(Some(Box::new(submit))),
            rest: FutureCell::default(),
        };
        self.submit(&Arc::new(dag.build()), 0, call);
        receiver
    }
}

impl Deref for CallQueue {
    type Target = JobQueue;

    fn deref(&self) -> &JobQueue {
        self.jobs.as_ref().expect("only `drop` takes it")
    }
}

impl Drop for CallQueue {
    fn drop(&mut self) {
        if Arc::get_mut(&mut self.unanswered).is_none() {
            platform::drop_in_background(self.jobs.take());
        }
    }
}

impl Work for Call {
    fn perform(&self, job: &Arc<Job>, step: ReadyStep, _: usize) -> Outcome {
        let submit = self.submit.lock().take();
        match submit {
            Some(submit) => _ = catch_panic(|| Ok(submit())).map(|rest| self.rest.start(rest)),
            None if self.rest.poll(job, step).is_pending() => return Outcome::Waiting,
            None => {}
        }
        Outcome::Done
    }
}

/// Does `work` after all earlier calls on a state's first device, and before any later one.
pub(crate) async fn exclusively(
    lock: Arc<FifoLock>,
    work: impl Future<Output = Result<()>> + MaybeSend + 'static,
) -> Result<()> {
    let (queue, lock) = (
        CallQueue::new(0, vec![lock])?,
        LockRequest {
            lock: 0,
            shared: false,
        },
    );
    Pending::pooled(queue.call([vec![lock], vec![lock]], || work), |result| {
        result
    })
    .await
}
