//! Threads: for compiling, for encoding ahead, and for runs that wait.

use std::{num::NonZero, sync::LazyLock, thread};

use crossbeam_channel::{Receiver, Sender};
use kernelgraph::internal::{Crew, Shift};
use parking_lot::Mutex;

use super::{BoxFn, contain};
use crate::gpu::Gpu;

/// Shader compilers recurse on expressions. Only the part that is used takes memory.
const COMPILER_STACK: usize = if cfg!(target_pointer_width = "64") {
    160 << 20
} else {
    16 << 20
};

static CORES: LazyLock<usize> =
    LazyLock::new(|| thread::available_parallelism().map_or(1, NonZero::get));

static COMPILERS: Crew = Crew::new("kernelgraph-compile", Some(COMPILER_STACK));
static DRIVERS: Crew = Crew::new("kernelgraph-run", None);

/// Calls `work` on each item, on all cores. `progress` runs on this thread with the number done.
pub(crate) fn for_each_in_parallel<T: Send + 'static>(
    gpu: &Gpu,
    items: Vec<T>,
    work: impl Fn(&T) + Clone + Send + 'static,
    mut progress: impl FnMut(usize),
) {
    // GL has one context, and wgpu panics if a thread waits too long for it.
    let threads = if gpu.is_gl {
        1
    } else {
        items.len().min(*CORES)
    };
    let ((queue, next), (finished, done)) = (
        crossbeam_channel::unbounded(),
        crossbeam_channel::unbounded(),
    );
    items.into_iter().for_each(|item| _ = queue.send(item));
    drop(queue);
    // Where no thread can start, the caller finds the items undone and does them itself.
    let start = |_| {
        let (finished, next, work) = (finished.clone(), next.clone(), work.clone());
        let serve = move || {
            next.iter()
                .map(|item| work(&item))
                .for_each(|()| _ = finished.send(()))
        };
        COMPILERS.spawn(serve).ok()
    };
    let shifts: Vec<Shift> = (0..threads).filter_map(start).collect();
    drop(finished);
    done.iter().zip(1..).for_each(|((), count)| progress(count));
    shifts.into_iter().for_each(Shift::join);
}

/// How many threads encode ahead.
pub(crate) fn worker_count() -> usize {
    (*CORES / 2).clamp(1, 4)
}

static WORKERS: LazyLock<Sender<BoxFn<()>>> = LazyLock::new(|| {
    let (sender, jobs) = crossbeam_channel::unbounded::<BoxFn<()>>();
    for _ in 0..worker_count() {
        let jobs = jobs.clone();
        _ = thread::Builder::new()
            .name("kernelgraph-encode".to_owned())
            .spawn(move || jobs.iter().for_each(|job| _ = contain(job)));
    }
    sender
});

/// Work on a worker thread. Dropping it waits, so the work never outlives its owner.
pub(crate) struct Task<T> {
    result: Option<T>,
    coming: Option<Receiver<T>>,
}

impl<T: Send + 'static> Task<T> {
    pub fn spawn(work: impl FnOnce() -> T + Send + 'static) -> Self {
        let (sender, coming) = crossbeam_channel::bounded(1);
        _ = WORKERS.send(Box::new(move || _ = sender.send(work())));
        Self {
            result: None,
            coming: Some(coming),
        }
    }

    pub fn finished(result: T) -> Self {
        Self {
            result: Some(result),
            coming: None,
        }
    }

    pub fn is_finished(&self) -> bool {
        self.coming.as_ref().is_none_or(|coming| !coming.is_empty())
    }

    /// `None` if no worker could do it.
    pub fn join(mut self) -> Option<T> {
        self.result
            .take()
            .or_else(|| self.coming.take()?.recv().ok())
    }
}

impl<T> Drop for Task<T> {
    fn drop(&mut self) {
        _ = self.coming.take().map(|coming| coming.recv());
    }
}

/// The thread that works off a timeline's queue, while there is one.
#[derive(Default)]
pub(crate) struct Driver(Mutex<Option<Shift>>);

impl Driver {
    /// Where no thread can start, the caller does the work.
    pub fn start<F: Future<Output = ()>>(&self, work: impl FnOnce() -> F + Clone + Send + 'static) {
        let serve = move || pollster::block_on(work());
        let mut shift = self.0.lock();
        *shift = DRIVERS.spawn(serve.clone()).ok();
        if shift.is_none() {
            drop(shift);
            serve();
        }
    }

    pub fn join(&self) {
        let shift = self.0.lock().take();
        shift.into_iter().for_each(Shift::join);
    }
}
