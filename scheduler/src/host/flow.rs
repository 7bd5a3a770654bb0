//! Jobs on the pool. Counters order the steps of a job, and gates order the jobs.
//!
//! A job is an acyclic graph of steps. A step counts what it still waits for, and whoever ends the last of that
//! runs or queues it. A *gate* stands for something that jobs share. A job holds it from before the first of
//! its steps that names it until after the last, and jobs get it in the order that they were submitted.
//!
//! # Why it cannot deadlock
//!
//! - No worker blocks on another step: a step is queued only when it is ready, and one that waits for a device
//!   returns [`Outcome::Waiting`] and is queued again when the device is done or lost. The same goes for
//!   one that waits for the calls that other executables made earlier on a shared state.
//! - A job joins the queues of all its gates under one lock, so it only ever waits for earlier jobs.
//! - So the earliest unfinished job holds all its gates. Its steps have no cycle, so one is ready, running, or with a
//!   device, and the pool strands no ready step. A failure is passed along the same edges as a success, so every
//!   step gets its turn and every gate is given back. The job ends, and the next is the earliest.
//!
//! What is left to the user is that each task returns, and waits for nothing that its own executable has yet to do.

use std::{
    collections::VecDeque,
    sync::{Arc, PoisonError},
};

use crossbeam_utils::CachePadded;

use super::{
    dag::{Dag, Edge, Hold},
    pool::{Item, Pool, Queues, Worker, lock},
    sync::{
        Condvar, Mutex,
        atomic::{
            AtomicU32,
            Ordering::{AcqRel, Acquire, Relaxed},
        },
    },
};

/// The bit of a counter that says that something before the step failed.
const DOOMED: u32 = 1 << 31;

/// What the steps of a job do.
pub trait Work: Sized {
    /// Does a step, or skips it if it is doomed. It must not unwind.
    fn perform(job: &Arc<Job<Self>>, turn: Turn, worker: usize) -> Outcome;
}

/// A step that is ready.
#[derive(Clone, Copy, Debug)]
pub struct Turn {
    /// The step.
    pub step: u32,
    /// Whether a step before it failed. That passes on to the steps after it.
    pub doomed: bool,
}

/// How a step ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// It is over.
    Done,
    /// It is over, and dooms the steps after it.
    Failed,
    /// This turn did not end it. Another will, after [`Job::retry`].
    Waiting,
}

/// A [`Dag`] on its way through the pool.
pub struct Job<W> {
    /// What its steps do.
    pub work: W,
    dag: Arc<Dag>,
    own_gate: u32,
    counters: Box<[AtomicU32]>,
    /// The padding also keeps what every step reads away from the job's reference count.
    sinks: CachePadded<AtomicU32>,
    board: Arc<Board<W>>,
}

struct Ready<W>(Arc<Job<W>>, Turn);

struct Board<W> {
    queues: Arc<Queues<Ready<W>>>,
    ledger: Mutex<Ledger<W>>,
    job_ended: Condvar,
}

struct Ledger<W> {
    gates: Vec<Gate<W>>,
    unfinished: usize,
}

struct Gate<W> {
    holders: u32,
    shared: bool,
    waiting: VecDeque<(Ready<W>, bool)>,
}

impl<W> Gate<W> {
    /// Lets in the jobs at the front of the queue that can hold the gate now.
    fn admit(&mut self, admitted: &mut Vec<Ready<W>>) {
        while let Some(&(_, shared)) = self.waiting.front()
            && (self.holders == 0 || (shared && self.shared))
        {
            (self.holders, self.shared) = (self.holders + 1, shared);
            admitted.extend(self.waiting.pop_front().map(|waiter| waiter.0));
        }
    }
}

/// A pool and its gates. Dropping it waits for its jobs.
pub struct Flow<W: Work> {
    board: Arc<Board<W>>,
    _pool: Pool<Ready<W>>,
}

impl<W: Work> Flow<W> {
    /// Runs steps on the thread that makes them ready, for a target that has only one.
    pub fn inline(gates: usize) -> Self {
        Self::on(Pool::inline(), gates)
    }

    /// Runs steps on threads of its own.
    pub fn with_threads(threads: usize, gates: usize) -> std::io::Result<Self>
    where
        W: Send + Sync + 'static,
    {
        Ok(Self::on(Pool::with_threads(threads)?, gates))
    }

    fn on(pool: Pool<Ready<W>>, gates: usize) -> Self {
        let open = |_| Gate {
            holders: 0,
            shared: false,
            waiting: VecDeque::new(),
        };
        let board = Board {
            queues: pool.queues.clone(),
            ledger: Mutex::new(Ledger {
                gates: (0..gates).map(open).collect(),
                unfinished: 0,
            }),
            job_ended: Condvar::new(),
        };
        Self {
            board: Arc::new(board),
            _pool: pool,
        }
    }

    /// Queues a job of at least one step behind those so far. `own_gate` takes the place of its gate 0.
    pub fn submit(&self, dag: &Arc<Dag>, own_gate: u32, work: W) {
        let job = Arc::new(Job {
            work,
            dag: dag.clone(),
            own_gate,
            counters: dag.counters.iter().copied().map(AtomicU32::new).collect(),
            sinks: AtomicU32::new(dag.sinks).into(),
            board: self.board.clone(),
        });
        let doomed = false;
        let start = |step| Ready(job.clone(), Turn { step, doomed });
        let mut ready: Vec<_> = dag.roots.iter().copied().map(start).collect();
        let mut ledger = lock(&self.board.ledger);
        ledger.unfinished += 1;
        for (hold, enter) in dag.holds.iter().zip((dag.steps..).step_by(2)) {
            let gate = &mut ledger.gates[job.gate(hold)];
            gate.waiting.push_back((start(enter), hold.shared));
            gate.admit(&mut ready);
        }
        drop(ledger);
        self.board.queues.submit(ready);
    }

    /// Blocks until at most `jobs` are unfinished. With no threads it cannot, and returns.
    pub fn wait_for_at_most(&self, jobs: usize) {
        let mut ledger = lock(&self.board.ledger);
        while ledger.unfinished > jobs && !self.board.queues.is_inline() {
            let woken = self.board.job_ended.wait(ledger);
            ledger = woken.unwrap_or_else(PoisonError::into_inner);
        }
    }
}

impl<W: Work> Drop for Flow<W> {
    fn drop(&mut self) {
        self.wait_for_at_most(0);
    }
}

impl<W: Work> Job<W> {
    /// Queues a step again after it was [waiting](Outcome::Waiting).
    pub fn retry(self: &Arc<Self>, turn: Turn) {
        self.board.queues.submit([Ready(self.clone(), turn)]);
    }

    fn gate(&self, hold: &Hold) -> usize {
        (if hold.gate == 0 {
            self.own_gate
        } else {
            hold.gate
        }) as usize
    }

    fn pass_gate(&self, node: u32, worker: &Worker<'_, Ready<W>>) {
        if node % 2 == 1 {
            let (mut ledger, mut admitted) = (lock(&self.board.ledger), Vec::new());
            let gate = &mut ledger.gates[self.gate(&self.dag.holds[node as usize / 2])];
            gate.holders -= 1;
            gate.admit(&mut admitted);
            drop(ledger);
            if !admitted.is_empty() {
                let count = admitted.len();
                admitted.into_iter().for_each(|ready| worker.push(ready));
                worker.announce(count);
            }
        }
    }

    /// Counts an edge off. If it was the last into its node, this gives the node's turn.
    #[inline]
    fn cross(&self, edge: Edge, mut doomed: bool) -> Option<Turn> {
        if edge.counter != Edge::ONLY {
            let counter = &self.counters[edge.counter as usize];
            // Whoever sees that it is the last has the counter to itself, and need not write it.
            let mut left = counter.load(Acquire);
            if left & !DOOMED != 1 {
                if doomed {
                    counter.fetch_or(DOOMED, Relaxed);
                }
                left = counter.fetch_sub(1, AcqRel);
                if left & !DOOMED != 1 {
                    return None;
                }
            }
            doomed |= left & DOOMED != 0;
        }
        let step = edge.to;
        Some(Turn { step, doomed })
    }

    /// Counts a node off its successors. The most urgent that becomes ready is returned, and the rest are queued.
    #[inline]
    fn release(self: &Arc<Self>, done: Turn, worker: &Worker<'_, Ready<W>>) -> Option<Turn> {
        let edges = self.dag.edges_from(done.step);
        if edges.is_empty() && self.sinks.fetch_sub(1, AcqRel) == 1 {
            lock(&self.board.ledger).unfinished -= 1;
            self.board.job_ended.notify_all();
        }
        let (mut next, mut queued) = (None, 0);
        for &edge in edges {
            if let Some(turn) = self.cross(edge, done.doomed)
                && let Some(other) = next.replace(turn)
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

impl<W: Work> Item for Ready<W> {
    fn run(self, worker: &Worker<'_, Self>) {
        let (job, mut next) = (self.0, Some(self.1));
        while let Some(mut turn) = next {
            match turn.step.checked_sub(job.dag.steps) {
                Some(node) => job.pass_gate(node, worker),
                None => match W::perform(&job, turn, worker.index) {
                    Outcome::Done => {}
                    Outcome::Failed => turn.doomed = true,
                    Outcome::Waiting => return,
                },
            }
            next = job.release(turn, worker);
        }
    }
}
