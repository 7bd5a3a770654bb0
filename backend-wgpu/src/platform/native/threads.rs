//! The cache that all of this crate's threads come from.
//!
//! A wgpu 30 device keeps about 400 bytes for every thread that has ever opened an error scope on it, so a new
//! thread for each run or compile would be a leak.

use std::{
    cell::Cell,
    io,
    num::NonZero,
    sync::{
        LazyLock,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    thread::{self, ThreadId},
    time::Duration,
};

use crossbeam_channel::{Receiver, Sender};
use crossbeam_utils::sync::WaitGroup;
use futures_channel::oneshot;
use parking_lot::Mutex;

use super::{BoxFn, contain};

/// How long an idle thread waits for more work before it ends.
const IDLE_TIMEOUT: Duration = Duration::from_secs(60);
/// Shader compilers recurse on expressions. Only the part that is used takes memory.
const COMPILER_STACK: usize = if cfg!(target_pointer_width = "64") {
    160 << 20
} else {
    16 << 20
};

pub(crate) static CORES: LazyLock<usize> =
    LazyLock::new(|| thread::available_parallelism().map_or(1, NonZero::get));

static IDLE: Mutex<Vec<IdleThread>> = Mutex::new(Vec::new());

/// The last exit handler runs first. A driver may add its own whenever it compiles, and ours must run before those.
static NEEDS_EXIT_HANDLER: AtomicBool = AtomicBool::new(true);

thread_local!(static IS_CACHED: Cell<bool> = const { Cell::new(false) });

/// Work, and what its joiner waits for.
type Job = (BoxFn<()>, WaitGroup);

#[derive(Clone)]
struct IdleThread {
    id: ThreadId,
    stack_size: Option<usize>,
    inbox: Sender<Job>,
}

/// Work on a cached thread. Dropping this lets it run on.
pub(crate) struct JobHandle {
    thread: ThreadId,
    done: WaitGroup,
}

impl IdleThread {
    /// Takes a thread from the cache, or starts one. So no job ever waits for another.
    fn take(stack_size: Option<usize>) -> io::Result<Self> {
        let mut idle = IDLE.lock();
        if let Some(index) = idle.iter().rposition(|it| it.stack_size == stack_size) {
            return Ok(idle.remove(index));
        }
        drop(idle);
        let (inbox, jobs) = crossbeam_channel::unbounded();
        let entry = move |id| Self {
            id,
            stack_size,
            inbox,
        };
        let (own_entry, mut builder) = (
            entry.clone(),
            thread::Builder::new().name("kernelgraph".to_owned()),
        );
        if let Some(size) = stack_size {
            builder = builder.stack_size(size);
        }
        let thread = builder.spawn(move || own_entry(thread::current().id()).serve(&jobs))?;
        Ok(entry(thread.thread().id()))
    }

    fn start(self, work: impl FnOnce() + Send + 'static) -> JobHandle {
        let done = WaitGroup::new();
        let sent = self.inbox.send((Box::new(work), done.clone()));
        sent.expect("a thread ends only while it is in the cache");
        JobHandle {
            thread: self.id,
            done,
        }
    }

    fn serve(self, jobs: &Receiver<Job>) {
        IS_CACHED.set(true);
        loop {
            if let Ok((work, finished)) = jobs.recv_timeout(IDLE_TIMEOUT) {
                contain(work);
                // In this order, whoever joins the job finds the thread free.
                IDLE.lock().push(self.clone());
                drop(finished);
            } else if IDLE.lock().extract_if(.., |it| it.id == self.id).count() > 0 {
                return;
            }
        }
    }
}

impl JobHandle {
    /// Waits until the job has ended, unless this is called from within it.
    pub fn join(self) {
        if self.thread != thread::current().id() {
            self.done.wait();
        }
    }
}

pub(crate) fn spawn(work: impl FnOnce() + Send + 'static) -> io::Result<JobHandle> {
    Ok(IdleThread::take(None)?.start(work))
}

/// Where no thread can start, the caller does the work.
fn spawn_or_run(work: impl FnOnce() + Send + 'static) {
    match IdleThread::take(None) {
        Ok(thread) => _ = thread.start(work),
        Err(_) => work(),
    }
}

/// Runs a future that may block on a thread of its own. The receiver is cancelled if it panics.
pub(crate) fn offload<F: Future<Output: Send + 'static>>(
    start: impl FnOnce() -> F + Send + 'static,
) -> oneshot::Receiver<F::Output> {
    let (sender, receiver) = oneshot::channel();
    spawn_or_run(move || _ = sender.send(pollster::block_on(start())));
    receiver
}

/// Drops a value whose `drop` waits, on another thread. The process does not end before that is done, as work would be
/// lost, and drivers crash if a thread is still in them.
#[allow(unsafe_code)]
pub(crate) fn drop_in_background(value: impl Send + 'static) {
    static UNFINISHED: Mutex<Option<WaitGroup>> = Mutex::new(None);

    extern "C" fn wait_for_all() {
        // A host task that ends the process would wait for itself. One that drops an executable starts a new group.
        let next = || UNFINISHED.lock().take().filter(|_| !IS_CACHED.get());
        std::iter::from_fn(next).for_each(WaitGroup::wait);
    }

    if NEEDS_EXIT_HANDLER.swap(false, Relaxed) {
        // SAFETY: the function takes no arguments, does not unwind, and lives as long as this code is loaded.
        unsafe { libc::atexit(wait_for_all) };
    }
    let member = UNFINISHED.lock().get_or_insert_default().clone();
    spawn_or_run(move || drop((value, member)));
}

/// Calls `work` on each item, on up to `threads` with a compiler's stack. `progress` runs here with the number done.
///
/// Where no thread can start, the items are left undone.
pub(crate) fn for_each_in_parallel<T: Send + 'static>(
    threads: usize,
    items: Vec<T>,
    work: impl Fn(&T) + Clone + Send + 'static,
    mut progress: impl FnMut(usize),
) {
    let threads = threads.min(items.len()).min(*CORES);
    let ((queue, next), (finished, done)) = (
        crossbeam_channel::unbounded(),
        crossbeam_channel::unbounded(),
    );
    items.into_iter().for_each(|item| _ = queue.send(item));
    drop(queue);
    let start = |_| {
        let (finished, next, work) = (finished.clone(), next.clone(), work.clone());
        let serve = move || {
            next.iter()
                .map(|item| work(&item))
                .for_each(|()| _ = finished.send(()))
        };
        Some(IdleThread::take(Some(COMPILER_STACK)).ok()?.start(serve))
    };
    let jobs = Vec::from_iter((0..threads).filter_map(start));
    drop(finished);
    done.iter().zip(1..).for_each(|((), count)| progress(count));
    jobs.into_iter().for_each(JobHandle::join);
    NEEDS_EXIT_HANDLER.store(true, Relaxed);
}

/// Work with a result. Dropping it waits, so the work never outlives its owner.
pub(crate) struct Task<T> {
    result: Option<T>,
    coming: Option<Receiver<T>>,
}

impl<T: Send + 'static> Task<T> {
    pub fn spawn(work: impl FnOnce() -> T + Send + 'static) -> Self {
        let (sender, coming) = crossbeam_channel::bounded(1);
        spawn_or_run(move || _ = sender.send(work()));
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

    /// It is `None` if the work panicked.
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
