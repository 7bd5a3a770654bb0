//! Jobs on the pool. Counters order the steps of a job, and locks order the jobs.
//!
//! A job is an acyclic graph of steps. A step counts what it still waits for, and whoever ends the last of that
//! runs or queues it. A [`FifoLock`] stands for something that jobs share. A job holds it from before the first of
//! its steps that asks for it until after the last, and jobs get it in the order that they were submitted.
//!
//! # Why it cannot deadlock
//!
//! - No worker blocks on another step. A step is queued only when it is ready, and one that waits for a device
//!   returns [`Outcome::Waiting`] and is queued again when the device is done or lost.
//! - One [`JobQueue`] submits one job at a time, and queues have at most one lock in common. So all jobs have one
//!   order that every lock agrees with, and a job only ever waits for earlier ones.
//! - So the earliest unfinished job holds all its locks. Its steps have no cycle, so one is ready, running, or with a
//!   device, and the pool strands no ready step. A failure is passed along the same edges as a success, so every
//!   step runs and every lock is released. The job ends, and the next is the earliest.
//!
//! What is left to the user is that each task returns, and waits for nothing that its own executable, or one that
//! shares its state, has yet to do.

use std::{
    collections::VecDeque,
    sync::{Arc, PoisonError},
};

use crossbeam_utils::CachePadded;

use super::{
    dag::{Dag, Edge, LockRequest},
    sync::{
        Condvar, HAS_THREADS, MaybeSend, MaybeSync, Mutex,
        atomic::{
            AtomicU32,
            Ordering::{AcqRel, Acquire, Relaxed},
        },
    },
    workers::{Item, Pool, Queues, Worker, lock},
};

/// The bit of a counter that says that something before the step failed.
const AFTER_FAILURE: u32 = 1 << 31;

/// What the steps of a job do.
pub trait Work: MaybeSend + MaybeSync {
    /// Does a step, or skips it after a failure. It must not unwind.
    fn perform(&self, job: &Arc<Job>, step: ReadyStep, worker: usize) -> Outcome;

    /// Does a step, and then each that this makes ready. It is in the trait so that `perform` is inlined into the loop.
    fn perform_from(&self, job: &Arc<Job>, first: ReadyStep, worker: &Worker<'_, Ready>) {
        let mut next = Some(first);
        while let Some(mut step) = next {
            match step.index.checked_sub(job.dag.steps) {
                Some(node) => job.pass_lock_node(node, worker),
                None => match self.perform(job, step, worker.index) {
                    Outcome::Done => {}
                    Outcome::Failed => step.after_failure = true,
                    Outcome::Waiting => return,
                },
            }
            next = job.release(step, worker);
        }
    }
}

/// A step that waits for nothing more.
#[derive(Clone, Copy, Debug)]
pub struct ReadyStep {
    pub index: u32,
    /// Whether a step before it failed. That passes on to the steps after it.
    pub after_failure: bool,
}

/// How a step ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Done,
    Failed,
    /// It is not over, and is performed again after [`Job::retry`].
    Waiting,
}

/// A [`Dag`] on its way through the pool.
pub struct Job {
    work: Box<dyn Work>,
    dag: Arc<Dag>,
    own_lock: u32,
    counters: Box<[AtomicU32]>,
    /// The padding also keeps what every step reads away from the job's reference count.
    sinks: CachePadded<AtomicU32>,
    owner: Arc<Shared>,
}

pub struct Ready(Arc<Job>, ReadyStep);

/// What a queue shares with its jobs.
struct Shared {
    queues: Arc<Queues<Ready>>,
    locks: Vec<Arc<FifoLock>>,
    /// It also keeps two jobs from being submitted at once.
    unfinished: Mutex<usize>,
    job_ended: Condvar,
}

/// A reader-writer lock that jobs queue for without blocking a thread.
#[derive(Default)]
pub struct FifoLock(Mutex<LockState>);

#[derive(Default)]
struct LockState {
    holders: u32,
    shared: bool,
    waiting: VecDeque<(Ready, bool)>,
}

/// A [`FifoLock`] that a thread holds itself.
pub struct Held<'a>(&'a FifoLock);

impl LockState {
    /// Lets in the jobs at the front of the queue that can hold the lock now.
    fn admit(&mut self, admitted: &mut Vec<Ready>) {
        while let Some(&(_, shared)) = self.waiting.front()
            && (self.holders == 0 || (shared && self.shared))
        {
            (self.holders, self.shared) = (self.holders + 1, shared);
            admitted.extend(self.waiting.pop_front().map(|waiter| waiter.0));
        }
    }
}

impl FifoLock {
    /// Takes the lock if no job holds it or waits for it. The caller can then work at once, with no job.
    #[inline]
    pub fn try_hold(&self) -> Option<Held<'_>> {
        let mut state = lock(&self.0);
        (state.holders == 0).then(|| {
            (state.holders, state.shared) = (1, false);
            Held(self)
        })
    }

    /// Returns the jobs that hold it now.
    fn release(&self) -> Vec<Ready> {
        let (mut state, mut admitted) = (lock(&self.0), Vec::new());
        state.holders -= 1;
        state.admit(&mut admitted);
        admitted
    }
}

impl Drop for Held<'_> {
    fn drop(&mut self) {
        self.0
            .release()
            .into_iter()
            .for_each(|ready| ready.0.retry(ready.1));
    }
}

/// A pool, and the locks that its jobs may ask for. Dropping it waits for its jobs.
pub struct JobQueue {
    shared: Arc<Shared>,
    _pool: Pool<Ready>,
}

impl JobQueue {
    /// With no threads, a step runs on the thread that makes it ready.
    pub fn new(threads: usize, locks: Vec<Arc<FifoLock>>) -> std::io::Result<Self> {
        let pool = Pool::new(threads)?;
        let shared = Shared {
            queues: pool.queues.clone(),
            locks,
            unfinished: Mutex::new(0),
            job_ended: Condvar::new(),
        };
        Ok(Self {
            shared: Arc::new(shared),
            _pool: pool,
        })
    }

    /// Queues a job of at least one step behind those so far. `own_lock` takes the place of its lock 0.
    pub fn submit(&self, dag: &Arc<Dag>, own_lock: u32, work: impl Work + 'static) {
        let job = Arc::new(Job {
            work: Box::new(work),
            dag: dag.clone(),
            own_lock,
            counters: dag.counters.iter().copied().map(AtomicU32::new).collect(),
            sinks: AtomicU32::new(dag.sinks).into(),
            owner: self.shared.clone(),
        });
        let start = |index| {
            Ready(
                job.clone(),
                ReadyStep {
                    index,
                    after_failure: false,
                },
            )
        };
        let mut ready: Vec<_> = dag.roots.iter().copied().map(start).collect();
        let mut unfinished = lock(&self.shared.unfinished);
        *unfinished += 1;
        for (request, entry) in dag.locks.iter().zip((dag.steps..).step_by(2)) {
            let mut state = lock(&job.lock_for(request).0);
            state.waiting.push_back((start(entry), request.shared));
            state.admit(&mut ready);
        }
        drop(unfinished);
        self.shared.queues.submit(ready);
    }

    /// Blocks until at most `jobs` are unfinished. In a browser it cannot, and returns.
    pub fn wait_for_at_most(&self, jobs: usize) {
        let mut unfinished = lock(&self.shared.unfinished);
        while *unfinished > jobs && HAS_THREADS {
            let woken = self.shared.job_ended.wait(unfinished);
            unfinished = woken.unwrap_or_else(PoisonError::into_inner);
        }
    }
}

impl Drop for JobQueue {
    fn drop(&mut self) {
        self.wait_for_at_most(0);
    }
}

impl Job {
    /// Queues a step again after it was [waiting](Outcome::Waiting).
    pub fn retry(self: Arc<Self>, step: ReadyStep) {
        // The caller gives up its reference first, so that it is never the thread that drops a device.
        self.owner.queues.clone().submit([Ready(self, step)]);
    }

    fn lock_for(&self, request: &LockRequest) -> &FifoLock {
        let number = if request.lock == 0 {
            self.own_lock
        } else {
            request.lock
        };
        &self.owner.locks[number as usize]
    }

    /// Even nodes only wait for a lock, and odd ones release it.
    fn pass_lock_node(&self, node: u32, worker: &Worker<'_, Ready>) {
        if node % 2 == 1 {
            for ready in self.lock_for(&self.dag.locks[node as usize / 2]).release() {
                if Arc::ptr_eq(&ready.0.owner, &self.owner) {
                    worker.push(ready);
                    worker.announce(1);
                } else {
                    ready.0.retry(ready.1);
                }
            }
        }
    }

    /// Counts an edge off. If it was the last into its node, this gives that node.
    #[inline]
    fn cross(&self, edge: Edge, mut after_failure: bool) -> Option<ReadyStep> {
        if edge.counter != Edge::ONLY {
            let counter = &self.counters[edge.counter as usize];
            // Whoever sees that it is the last has the counter to itself, and need not write it.
            let mut left = counter.load(Acquire);
            if left & !AFTER_FAILURE != 1 {
                if after_failure {
                    counter.fetch_or(AFTER_FAILURE, Relaxed);
                }
                left = counter.fetch_sub(1, AcqRel);
                if left & !AFTER_FAILURE != 1 {
                    return None;
                }
            }
            after_failure |= left & AFTER_FAILURE != 0;
        }
        Some(ReadyStep {
            index: edge.to,
            after_failure,
        })
    }

    /// Counts a node off its successors. The most urgent that becomes ready is returned, and the rest are queued.
    #[inline]
    fn release(self: &Arc<Self>, done: ReadyStep, worker: &Worker<'_, Ready>) -> Option<ReadyStep> {
        let edges = self.dag.edges_from(done.index);
        if edges.is_empty() && self.sinks.fetch_sub(1, AcqRel) == 1 {
            *lock(&self.owner.unfinished) -= 1;
            self.owner.job_ended.notify_all();
        }
        let (mut next, mut queued) = (None, 0);
        for &edge in edges {
            if let Some(step) = self.cross(edge, done.after_failure)
                && let Some(other) = next.replace(step)
            {
                worker.push(Ready(self.clone(), other));
                queued += 1;
            }
        }
        if queued > 0 {
            worker.announce(queued);
        }
        next
    }
}

impl Item for Ready {
    fn run(self, worker: &Worker<'_, Self>) {
        self.0.work.perform_from(&self.0, self.1, worker);
    }
}
