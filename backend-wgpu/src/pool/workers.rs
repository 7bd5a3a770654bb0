//! A work-stealing pool whose idle workers park.
//!
//! # Why no item is stranded
//!
//! A worker is *running*, *searching* or *parked*. A running worker empties its own deque and then searches, so an
//! item could only be stranded if it were queued while every other worker went to park. Two rules exclude that:
//!
//! 1. Whoever queues an item then looks at the workers, and wakes a parked one if fewer search than it queued.
//! 2. A worker that stops searching, whether to run or to park, then looks at the queues, and applies rule 1 for
//!    the items there. One that parks is counted as parked first, so it may wake itself.
//!
//! Each side writes, passes a `SeqCst` fence, and reads what the other writes, so at least one sees the other. A
//! wake-up is a flag under the lock, which cannot be lost, and its worker counts as searching from that moment.
//! `tests/pool-check` runs this file under shuttle.

use std::sync::{Arc, PoisonError};

use crossbeam_deque::{Injector, Stealer, Worker as Deque};
use crossbeam_utils::CachePadded;

use super::sync::{
    Condvar, JobHandle, MaybeSend, Mutex, MutexGuard,
    atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst, fence},
    count_asleep, count_awake, look_for_work, spawn,
};

/// Waking a thread delays the waker by microseconds, so each wakes only this many, and those wake others.
const MOST_WOKEN: usize = 2;

/// Something to run. It must not unwind.
pub trait Item: Sized {
    fn run(self, worker: &Worker<'_, Self>);
}

/// The threads. Dropping this lets them finish what is queued, and joins them.
pub(super) struct Pool<T> {
    pub queues: Arc<Queues<T>>,
    threads: Vec<JobHandle>,
}

pub(super) struct Queues<T> {
    injector: Injector<T>,
    stealers: Vec<Stealer<T>>,
    searching: CachePadded<AtomicUsize>,
    /// How many sleepers there are. It changes only under the lock.
    parked: CachePadded<AtomicUsize>,
    sleepers: Mutex<Sleepers>,
    /// By worker.
    wake_ups: Vec<Condvar>,
    /// With no threads: whether some caller of `submit` is running the items.
    draining: AtomicBool,
}

struct Sleepers {
    /// The parked workers. The last to park is the first to wake, as its caches are the warmest.
    stack: Vec<usize>,
    /// By worker, whether it is among the sleepers.
    asleep: Vec<bool>,
    closing: bool,
}

/// The thread that an item runs on.
pub struct Worker<'a, T> {
    pub index: usize,
    deque: Deque<T>,
    queues: &'a Queues<T>,
}

/// No lock here guards anything that a panic could leave half changed.
pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl<T: Item> Pool<T> {
    /// With no threads, items run within `submit`.
    pub fn new(threads: usize) -> std::io::Result<Self>
    where
        T: MaybeSend + 'static,
    {
        let deques: Vec<_> = (0..threads).map(|_| Deque::new_lifo()).collect();
        let mut pool = Self::over(&deques);
        for (index, deque) in deques.into_iter().enumerate() {
            let queues = pool.queues.clone();
            let serve = move || {
                let queues = &*queues;
                Worker {
                    index,
                    deque,
                    queues,
                }
                .serve();
            };
            pool.threads.push(spawn(serve)?);
        }
        Ok(pool)
    }

    fn over(deques: &[Deque<T>]) -> Self {
        let queues = Queues {
            injector: Injector::new(),
            stealers: deques.iter().map(Deque::stealer).collect(),
            searching: AtomicUsize::new(0).into(),
            parked: AtomicUsize::new(0).into(),
            sleepers: Mutex::new(Sleepers {
                stack: Vec::with_capacity(deques.len()),
                asleep: vec![false; deques.len()],
                closing: false,
            }),
            wake_ups: deques.iter().map(|_| Condvar::new()).collect(),
            draining: AtomicBool::new(false),
        };
        Self {
            queues: Arc::new(queues),
            threads: Vec::new(),
        }
    }
}

impl<T> Drop for Pool<T> {
    fn drop(&mut self) {
        lock(&self.queues.sleepers).closing = true;
        self.queues.wake_ups.iter().for_each(Condvar::notify_one);
        self.threads.drain(..).for_each(JobHandle::join);
    }
}

impl<T: Item> Queues<T> {
    /// Queues items from any thread.
    pub fn submit(&self, items: impl IntoIterator<Item = T>) {
        let count = items
            .into_iter()
            .map(|item| self.injector.push(item))
            .count();
        if !self.stealers.is_empty() {
            return self.wake_for(count);
        }
        // A caller that finds another at work leaves its items to that one, which looks again after it has stopped.
        fence(SeqCst);
        while !self.injector.is_empty() && !self.draining.swap(true, SeqCst) {
            let worker = Worker {
                index: 0,
                deque: Deque::new_lifo(),
                queues: self,
            };
            while let Some(item) = worker.deque.pop().or_else(|| worker.steal()) {
                item.run(&worker);
            }
            self.draining.store(false, SeqCst);
            fence(SeqCst);
        }
    }

    /// Rule 1.
    #[inline]
    fn wake_for(&self, items: usize) {
        fence(SeqCst);
        for _ in 0..MOST_WOKEN {
            if self.parked.load(SeqCst) == 0 || self.searching.load(SeqCst) >= items {
                return;
            }
            self.wake_one();
        }
    }

    #[cold]
    fn wake_one(&self) {
        let mut sleepers = lock(&self.sleepers);
        if let Some(worker) = sleepers.stack.pop() {
            sleepers.asleep[worker] = false;
            count_awake();
            self.parked.fetch_sub(1, SeqCst);
            self.searching.fetch_add(1, SeqCst);
            drop(sleepers);
            self.wake_ups[worker].notify_one();
        }
    }

    /// Rule 2.
    fn stop_searching(&self) {
        self.searching.fetch_sub(1, SeqCst);
        fence(SeqCst);
        if self.parked.load(SeqCst) > 0 {
            let in_deques: usize = self.stealers.iter().map(Stealer::len).sum();
            self.wake_for(in_deques + self.injector.len());
        }
    }

    /// Whether a worker may soon queue more. This is only a hint.
    fn any_running(&self) -> bool {
        self.searching.load(SeqCst) + self.parked.load(SeqCst) < self.stealers.len()
    }

    /// Whether the worker was woken to search again, and not to end.
    fn park(&self, worker: usize) -> bool {
        let mut sleepers = lock(&self.sleepers);
        sleepers.stack.push(worker);
        sleepers.asleep[worker] = true;
        count_asleep();
        self.parked.fetch_add(1, SeqCst);
        drop(sleepers);
        self.stop_searching();
        let sleeps = |sleepers: &mut Sleepers| sleepers.asleep[worker] && !sleepers.closing;
        let sleepers = self.wake_ups[worker].wait_while(lock(&self.sleepers), sleeps);
        !sleepers.unwrap_or_else(PoisonError::into_inner).asleep[worker]
    }
}

impl<T: Item> Worker<'_, T> {
    /// Queues an item here. Call [`announce`](Self::announce) after the last of a batch.
    #[inline]
    pub fn push(&self, item: T) {
        self.deque.push(item);
    }

    #[inline]
    pub fn announce(&self, items: usize) {
        self.queues.wake_for(items);
    }

    fn serve(&self) {
        count_awake();
        while let Some(item) = self.deque.pop().or_else(|| self.search()) {
            item.run(self);
        }
    }

    fn search(&self) -> Option<T> {
        self.queues.searching.fetch_add(1, SeqCst);
        loop {
            if let Some(item) = look_for_work(|| self.steal(), || self.queues.any_running()) {
                self.queues.stop_searching();
                return Some(item);
            }
            if !self.queues.park(self.index) {
                return None;
            }
        }
    }

    /// Work that has begun comes before new work. A steal that loses a race is made up for by rule 2.
    fn steal(&self) -> Option<T> {
        let (before, after) = self.queues.stealers.split_at(self.index);
        (after.iter().skip(1).chain(before))
            .filter(|deque| !deque.is_empty())
            .find_map(|deque| deque.steal_batch_and_pop(&self.deque).success())
            .or_else(|| self.queues.injector.steal().success())
    }
}
