//! Threads that are used again.
//!
//! A wgpu 30 device keeps about 400 bytes for every thread that has ever opened an error scope on it, so a new
//! thread for each run or compile would be a leak.

use std::{
    io,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{
        Mutex, MutexGuard, PoisonError,
        mpsc::{self, Receiver, Sender},
    },
    thread::{self, ThreadId},
    time::Duration,
};

use crossbeam_utils::sync::WaitGroup;

/// How long a thread waits for more work before it ends.
const PATIENCE: Duration = Duration::from_secs(60);

/// Work, and what its joiner waits for.
type Job = (Box<dyn FnOnce() + Send>, WaitGroup);

/// As many threads as there are jobs at once, so no job waits for another.
#[derive(Debug)]
pub struct Crew {
    name: &'static str,
    stack_size: Option<usize>,
    idle: Mutex<Vec<(ThreadId, Sender<Job>)>>,
}

/// A job that a [`Crew`] was given. Dropping this lets it run on.
#[derive(Debug)]
pub struct Shift {
    thread: ThreadId,
    done: WaitGroup,
}

impl Crew {
    /// A crew with no threads yet. `None` is the usual size of stack.
    pub const fn new(name: &'static str, stack_size: Option<usize>) -> Self {
        Self {
            name,
            stack_size,
            idle: Mutex::new(Vec::new()),
        }
    }

    /// Starts `work` on an idle thread, or on a new one.
    pub fn spawn(&'static self, work: impl FnOnce() + Send + 'static) -> io::Result<Shift> {
        let idle = self.idle().pop();
        let (thread, inbox) = idle.map_or_else(|| self.hire(), Ok)?;
        let done = WaitGroup::new();
        inbox
            .send((Box::new(work), done.clone()))
            .expect("a thread ends only once it is off the idle list");
        Ok(Shift { thread, done })
    }

    fn hire(&'static self) -> io::Result<(ThreadId, Sender<Job>)> {
        let ((inbox, jobs), mut builder) = (
            mpsc::channel(),
            thread::Builder::new().name(self.name.to_owned()),
        );
        if let Some(size) = self.stack_size {
            builder = builder.stack_size(size);
        }
        let own_inbox = inbox.clone();
        let thread = builder.spawn(move || self.serve(&own_inbox, &jobs))?;
        Ok((thread.thread().id(), inbox))
    }

    fn serve(&self, inbox: &Sender<Job>, jobs: &Receiver<Job>) {
        let me = thread::current().id();
        loop {
            if let Ok((work, finished)) = jobs.recv_timeout(PATIENCE) {
                _ = catch_unwind(AssertUnwindSafe(work));
                // In this order, whoever joins the job finds the thread free.
                self.idle().push((me, inbox.clone()));
                drop(finished);
            } else if self.idle().extract_if(.., |idle| idle.0 == me).count() > 0 {
                return;
            }
        }
    }

    fn idle(&self) -> MutexGuard<'_, Vec<(ThreadId, Sender<Job>)>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Shift {
    /// Waits until the job has ended, unless this is called from within it.
    pub fn join(self) {
        if self.thread != thread::current().id() {
            self.done.wait();
        }
    }
}
