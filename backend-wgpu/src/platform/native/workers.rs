//! Threads: for compiling, for encoding ahead, and for runs that wait.

use std::{
    num::NonZero,
    sync::LazyLock,
    thread::{self, JoinHandle},
};

use crossbeam_channel::{Receiver, Sender};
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

/// Calls `work` on each item, on all cores. `progress` runs on this thread with the number done.
pub(crate) fn for_each_in_parallel<T: Sync>(
    gpu: &Gpu,
    items: &[T],
    work: impl Fn(&T) + Sync,
    mut progress: impl FnMut(usize),
) {
    let ((queue, next), (finished, done)) = (
        crossbeam_channel::unbounded(),
        crossbeam_channel::unbounded(),
    );
    items.iter().for_each(|item| _ = queue.send(item));
    drop(queue);
    // GL has one context, and wgpu panics if a thread waits too long for it.
    let threads = if gpu.is_gl {
        1
    } else {
        items.len().min(*CORES)
    };
    thread::scope(|scope| {
        for _ in 0..threads {
            let (finished, next, work) = (finished.clone(), &next, &work);
            let serve = move || next.iter().map(work).for_each(|()| _ = finished.send(()));
            // Where no thread can start, the caller finds the items undone and does them itself.
            _ = thread::Builder::new()
                .stack_size(COMPILER_STACK)
                .spawn_scoped(scope, serve);
        }
        drop(finished);
        done.iter().zip(1..).for_each(|((), count)| progress(count));
    });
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
pub(crate) struct Driver(Mutex<Option<JoinHandle<()>>>);

impl Driver {
    pub fn start<F: Future<Output = ()>>(&self, work: impl FnOnce() -> F + Send + 'static) {
        *self.0.lock() = Some(thread::spawn(|| pollster::block_on(work())));
    }

    pub fn join(&self) {
        let thread = self.0.lock().take();
        thread.into_iter().for_each(join_unless_current);
    }
}

pub(super) fn join_unless_current(thread: JoinHandle<()>) {
    if thread.thread().id() != thread::current().id() {
        _ = thread.join();
    }
}
