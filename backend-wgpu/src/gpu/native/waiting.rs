//! Waiting for the device. wgpu runs callbacks only while some thread polls it.

use std::{
    sync::{Arc, OnceLock},
    task::{Context, Poll, Wake, Waker},
    thread,
    time::{Duration, Instant},
};

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender};
use crossbeam_utils::sync::{Parker, Unparker};
use futures_util::FutureExt;
use kernelgraph::{Result, error};

use crate::{
    gpu::{Gpu, Loss, pending::InFlight},
    platform::{self, JobHandle, contain},
};

/// Waking from a sleep costs tens of microseconds, which matters only to work shorter than this.
const SPIN: Duration = Duration::from_millis(2);

/// The result, if it comes very soon. On a software device spinning would take a core from the work.
pub(super) fn spin<T>(flight: &mut InFlight<T>) -> Option<Result<T>> {
    let start = Instant::now();
    while !flight.gpu.facts.software && start.elapsed() < SPIN {
        poll(&flight.gpu.device, &flight.gpu.loss, wgpu::PollType::Poll);
        if let Poll::Ready(result) = flight.poll_result(&mut Context::from_waker(Waker::noop())) {
            return Some(result);
        }
        std::hint::spin_loop();
    }
    None
}

/// Sleeps until a future is done, or for `limit` at most.
pub(super) fn park<F: Future + Unpin>(future: &mut F, limit: Duration) -> Option<F::Output> {
    let (parker, end) = (Parker::new(), Instant::now() + limit);
    let waker = Waker::from(Arc::new(Wakeup(parker.unparker().clone())));
    while Instant::now() < end {
        if let Poll::Ready(result) = future.poll_unpin(&mut Context::from_waker(&waker)) {
            return Some(result);
        }
        parker.park_deadline(end);
    }
    None
}

struct Wakeup(Unparker);

impl Wake for Wakeup {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

/// Blocks until a result is there.
pub(super) fn block_on<T>(mut flight: InFlight<T>) -> Result<T> {
    let (start, gpu) = (Instant::now(), flight.gpu.clone());
    if let Some(result) = spin(&mut flight) {
        return result;
    }
    loop {
        if may_block(&gpu) {
            block_until(&gpu.device, &gpu.loss, &flight.submission);
            if let Poll::Ready(result) = flight.poll_result(&mut Context::from_waker(Waker::noop()))
            {
                return result;
            }
            block_until_all(&gpu.device, &gpu.loss);
            return pollster::block_on(std::future::poll_fn(|context| flight.poll_result(context)));
        }
        thread::sleep(nap(start.elapsed()));
        poll(&gpu.device, &gpu.loss, wgpu::PollType::Poll);
        if let Poll::Ready(result) = flight.poll_result(&mut Context::from_waker(Waker::noop())) {
            return result;
        }
    }
}

/// Waits within a run. A run that waits is submitted from a thread of its own, so this can block.
pub(crate) async fn finish<T>(flight: InFlight<T>) -> Result<T> {
    block_on(flight)
}

/// Waits for an earlier submission, unless the device is a host's.
pub(crate) fn hold_back(gpu: &Gpu, submission: &wgpu::SubmissionIndex) {
    if !gpu.hosted {
        Goal::new(gpu, submission).wait(&gpu.device, &gpu.loss);
    }
}

/// A waiting `poll` holds a lock that a host, or any other user of GL's one context, may need.
///
/// A wait with a timeout is no way out: wgpu 30 panics if it expires while another thread submits or polls.
fn may_block(gpu: &Gpu) -> bool {
    !gpu.hosted && !gpu.is_gl
}

/// How long to sleep between polls: a small share of the time waited so far.
fn nap(waited: Duration) -> Duration {
    (waited / 32).clamp(Duration::from_micros(20), Duration::from_millis(1))
}

/// The end of a submission, in a form that can be waited for.
enum Goal {
    Submission(wgpu::SubmissionIndex),
    /// It is hung up once all that was submitted before its making has finished.
    Signal(Receiver<()>),
}

impl Goal {
    fn new(gpu: &Gpu, submission: &wgpu::SubmissionIndex) -> Self {
        if may_block(gpu) {
            return Self::Submission(submission.clone());
        }
        let (sender, signal) = crossbeam_channel::bounded(0);
        gpu.queue.on_submitted_work_done(|| drop(sender));
        Self::Signal(signal)
    }

    fn wait(self, device: &wgpu::Device, loss: &Loss) {
        let signal = match self {
            Self::Submission(submission) => return block_until(device, loss, &submission),
            Self::Signal(signal) => signal,
        };
        let start = Instant::now();
        while loss.get().is_none() {
            poll(device, loss, wgpu::PollType::Poll);
            if signal.recv_timeout(nap(start.elapsed())) != Err(RecvTimeoutError::Timeout) {
                return;
            }
        }
    }
}

fn block_until(device: &wgpu::Device, loss: &Loss, submission: &wgpu::SubmissionIndex) {
    let wait = wgpu::PollType::Wait {
        submission_index: Some(submission.clone()),
        timeout: None,
    };
    // If the submission failed, the one before it is the last to wait for.
    if poll(device, loss, wait).is_some() {
        block_until_all(device, loss);
    }
}

/// wgpu ties a completion callback to the latest submission, which may be another thread's and later than ours.
fn block_until_all(device: &wgpu::Device, loss: &Loss) {
    poll(device, loss, wgpu::PollType::wait_indefinitely());
}

/// wgpu panics when it finds the device lost in a poll.
fn poll(device: &wgpu::Device, loss: &Loss, how: wgpu::PollType) -> Option<wgpu::PollError> {
    let polled = contain(|| device.poll(how));
    if polled.is_none() {
        loss.get_or_init(|| error!(Device, "the device was lost"));
    }
    polled?.err()
}

type Watch = (Goal, Waker);

/// A thread that polls the device for futures. It starts with the first, and sleeps when none waits.
#[derive(Default)]
pub(crate) struct Poller(OnceLock<(Sender<Watch>, JobHandle)>);

/// Sees to it that the callbacks of `submission` run, or that `waker` hears of the device's loss.
pub(crate) fn watch(gpu: &Gpu, submission: &wgpu::SubmissionIndex, waker: &Waker) {
    let (watches, _) = gpu.poller.0.get_or_init(|| {
        let ((sender, watches), device, loss) = (
            crossbeam_channel::unbounded::<Watch>(),
            gpu.device.clone(),
            gpu.loss.clone(),
        );
        let serve = move || {
            for (goal, waker) in &watches {
                let blocks = matches!(goal, Goal::Submission(_));
                goal.wait(&device, &loss);
                if blocks && watches.is_empty() {
                    block_until_all(&device, &loss);
                }
                if loss.get().is_some() {
                    waker.wake();
                }
            }
        };
        (
            sender,
            platform::spawn(serve).expect("a thread to poll the device"),
        )
    });
    _ = watches.send((Goal::new(gpu, submission), waker.clone()));
}

/// Drivers crash if a thread is still in them when the process ends.
impl Drop for Poller {
    fn drop(&mut self) {
        if let Some((watches, thread)) = self.0.take() {
            drop(watches);
            thread.join();
        }
    }
}
