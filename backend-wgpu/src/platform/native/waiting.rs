//! Waiting for the device. wgpu runs callbacks only while some thread polls it.

use std::{
    sync::OnceLock,
    task::{Context, Poll, Waker},
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use crossbeam_channel::Sender;
use kernelgraph::{Result, error};

use super::contain;
use crate::{
    gpu::{Gpu, Loss},
    pending::InFlight,
};

/// Waking from a sleep costs tens of microseconds, which matters only to work shorter than this.
const SPIN: Duration = Duration::from_millis(2);

/// Blocks until a result is there. On a software device spinning would take a core from the work.
pub(super) fn block_on<T>(mut flight: InFlight<T>) -> Result<T> {
    let (start, gpu) = (Instant::now(), flight.gpu.clone());
    while !gpu.facts.software && start.elapsed() < SPIN {
        poll(&gpu.device, &gpu.loss, wgpu::PollType::Poll);
        if let Poll::Ready(result) = flight.poll_result(&mut Context::from_waker(Waker::noop())) {
            return result;
        }
        std::hint::spin_loop();
    }
    sleep_until(&gpu.device, &gpu.loss, &flight.submission);
    pollster::block_on(std::future::poll_fn(|context| flight.poll_result(context)))
}

/// Waits within a job. Jobs that wait have a thread of their own, so it can block.
pub(crate) async fn finish<T>(flight: InFlight<T>) -> Result<T> {
    block_on(flight)
}

/// Waits for an earlier submission, unless the device is a host's.
pub(crate) fn hold_back(gpu: &Gpu, submission: &wgpu::SubmissionIndex) {
    if !gpu.hosted {
        sleep_until(&gpu.device, &gpu.loss, submission);
    }
}

/// Sleeps in slices, as a waiting `poll` holds a lock that other users of the device may need.
fn sleep_until(device: &wgpu::Device, loss: &Loss, submission: &wgpu::SubmissionIndex) {
    let mut submission_index = Some(submission.clone());
    loop {
        match poll(
            device,
            loss,
            wgpu::PollType::Wait {
                submission_index: submission_index.clone(),
                timeout: Some(Duration::from_millis(4)),
            },
        ) {
            None => return,
            Some(wgpu::PollError::Timeout) => {}
            // The submission failed, so the one before it is the last to wait for.
            Some(wgpu::PollError::WrongSubmissionIndex(..)) => submission_index = None,
        }
    }
}

/// wgpu panics when it finds the device lost in a poll.
fn poll(device: &wgpu::Device, loss: &Loss, how: wgpu::PollType) -> Option<wgpu::PollError> {
    let polled = contain(|| device.poll(how));
    if polled.is_none() {
        loss.get_or_init(|| error!(Device, "the device was lost"));
    }
    polled?.err()
}

type Watch = (wgpu::SubmissionIndex, Waker);

/// A thread that polls the device for futures. It starts with the first, and sleeps when none waits.
#[derive(Default)]
pub(crate) struct Poller(OnceLock<(Sender<Watch>, JoinHandle<()>)>);

/// Sees to it that the callbacks of `submission` run, or that `waker` hears of the device's loss.
pub(crate) fn watch(gpu: &Gpu, submission: &wgpu::SubmissionIndex, waker: &Waker) {
    let (watches, _) = gpu.poller.0.get_or_init(|| {
        let ((sender, watches), device, loss) = (
            crossbeam_channel::unbounded::<Watch>(),
            gpu.device.clone(),
            gpu.loss.clone(),
        );
        let serve = move || {
            for (submission, waker) in watches {
                sleep_until(&device, &loss, &submission);
                if loss.get().is_some() {
                    waker.wake();
                }
            }
        };
        (sender, thread::spawn(serve))
    });
    _ = watches.send((submission.clone(), waker.clone()));
}

/// Drivers crash if a thread is still in them when the process ends.
impl Drop for Poller {
    fn drop(&mut self) {
        if let Some((watches, thread)) = self.0.take() {
            drop(watches);
            super::workers::join_unless_current(thread);
        }
    }
}
