//! Keeps the calls on one state in order.
//!
//! Most calls only submit, and run at once on the caller's thread. One that must wait for the device,
//! such as a run with a `while`, goes to a driver, and later calls queue behind it. `busy` says that
//! some thread is running jobs. It is cleared only under the lock and with the queue empty, so no job
//! is stranded; and jobs wait only for the device or an earlier tenant of the state, so none can deadlock.

use std::{collections::VecDeque, sync::Arc};

use futures_channel::oneshot;
use futures_util::{FutureExt, future::LocalBoxFuture};
use parking_lot::Mutex;

use crate::{
    Pending,
    pending::abandoned,
    platform::{self, BoxFn, Driver, MaybeSend},
};

/// Whether a job may wait for the device.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Pace {
    Immediate,
    Waits,
}

#[derive(Default)]
pub(crate) struct Timeline {
    queue: Mutex<Queue>,
    pub driver: Driver,
}

#[derive(Default)]
struct Queue {
    busy: bool,
    jobs: VecDeque<BoxFn<LocalBoxFuture<'static, ()>>>,
}

/// The right to run jobs. Dropping it hands any that were queued meanwhile to the driver.
pub(crate) struct Turn<'a>(&'a Arc<Timeline>);

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        let mut queue = self.0.queue.lock();
        queue.busy = !queue.jobs.is_empty();
        if queue.busy {
            drop(queue);
            let timeline = self.0.clone();
            self.0.driver.start(move || timeline.drain());
        }
    }
}

impl Timeline {
    /// The turn, if no earlier call is still at work.
    pub fn try_turn(self: &Arc<Self>) -> Option<Turn<'_>> {
        let mut queue = self.queue.lock();
        (!std::mem::replace(&mut queue.busy, true)).then(|| Turn(self))
    }

    pub fn push<F: Future<Output = ()> + 'static>(
        self: &Arc<Self>,
        pace: Pace,
        job: impl FnOnce() -> F + MaybeSend + 'static,
    ) {
        if pace == Pace::Immediate
            && let Some(_turn) = self.try_turn()
        {
            return job()
                .now_or_never()
                .expect("an immediate job does not wait");
        }
        let mut queue = self.queue.lock();
        queue.jobs.push_back(Box::new(|| job().boxed_local()));
        if !std::mem::replace(&mut queue.busy, true) {
            drop(queue);
            drop(Turn(self));
        }
    }

    /// Resolves once the calls so far have been submitted.
    pub fn passed(self: &Arc<Self>) -> Pending<()> {
        let (sender, receiver) = oneshot::channel();
        self.push(Pace::Immediate, async || _ = sender.send(()));
        Pending::awaited(async { receiver.await.map_err(|_| abandoned()) })
    }

    async fn drain(self: Arc<Self>) {
        while let Some(job) = self.next() {
            platform::survive(job()).await;
        }
    }

    fn next(&self) -> Option<BoxFn<LocalBoxFuture<'static, ()>>> {
        let mut queue = self.queue.lock();
        let job = queue.jobs.pop_front();
        queue.busy = job.is_some();
        job
    }
}
