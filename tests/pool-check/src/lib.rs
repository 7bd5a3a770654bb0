//! Runs the backend's own `workers.rs` and `jobs.rs` under shuttle, which picks the order of every lock, atomic and
//! wake-up, and reports a deadlock. It treats atomics as sequentially consistent, and each deque call as one step.
#![cfg(test)]
#![allow(dead_code)]

#[path = "../../../backend-wgpu/src/pool/dag.rs"]
mod dag;
#[path = "../../../backend-wgpu/src/pool/jobs.rs"]
mod jobs;
#[path = "../../../backend-wgpu/src/pool/workers.rs"]
mod workers;

mod sync {
    pub use shuttle::{
        sync::{Condvar, Mutex, MutexGuard, atomic},
        thread,
    };

    pub use std::marker::{Send as MaybeSend, Sync as MaybeSync};

    pub const HAS_THREADS: bool = true;

    pub struct JobHandle(thread::JoinHandle<()>);

    impl JobHandle {
        pub fn join(self) {
            self.0.join().unwrap();
        }
    }

    pub fn spawn(work: impl FnOnce() + Send + 'static) -> std::io::Result<JobHandle> {
        Ok(JobHandle(thread::spawn(work)))
    }

    pub fn count_awake() {}
    pub fn count_asleep() {}

    /// One look is the hardest case: every worker that finds nothing goes to park.
    pub fn look_for_work<T>(
        mut look: impl FnMut() -> Option<T>,
        _: impl Fn() -> bool,
    ) -> Option<T> {
        look()
    }
}

use std::sync::Arc;

use dag::{Dag, DagBuilder, LockRequest};
use jobs::{FifoLock, Job, JobQueue, Outcome, ReadyStep, Work};
use sync::{Condvar, Mutex, thread};

const SCHEDULES: usize = 1000;

struct Steps(Box<dyn Fn(&Arc<Job>, ReadyStep) -> Outcome + Send + Sync>);

impl Work for Steps {
    fn perform(&self, job: &Arc<Job>, step: ReadyStep, _: usize) -> Outcome {
        (self.0)(job, step)
    }
}

fn queue(threads: usize, locks: usize) -> JobQueue {
    JobQueue::new(threads, (0..locks).map(|_| Arc::default()).collect()).unwrap()
}

fn check(test: fn()) {
    shuttle::check_random(test, SCHEDULES);
    shuttle::check_pct(test, SCHEDULES, 4);
}

/// 0 before 1 and 2, and those before 3. Steps 1 and 3 hold lock 1.
fn diamond(shared: bool) -> Arc<Dag> {
    let (mut dag, request) = (DagBuilder::default(), LockRequest { lock: 1, shared });
    let top = dag.add([], []);
    let sides = [dag.add([top], [request]), dag.add([top], [])];
    dag.add(sides, [request]);
    Arc::new(dag.build())
}

#[test]
fn steps_run_once_in_order_and_locks_keep_jobs_in_order() {
    check(|| {
        let (jobs, log) = (queue(2, 2), Arc::new(Mutex::new(Vec::new())));
        for (job, shared) in [false, true, true, false].into_iter().enumerate() {
            let log = log.clone();
            let step = move |_: &_, step: ReadyStep| {
                log.lock()
                    .unwrap()
                    .push((job, step.index, step.after_failure));
                if (job, step.index) == (0, 2) {
                    Outcome::Failed
                } else {
                    Outcome::Done
                }
            };
            jobs.submit(&diamond(shared), 0, Steps(Box::new(step)));
        }
        drop(jobs);
        let log = log.lock().unwrap();
        let at = |job, step| {
            log.iter()
                .position(|entry| (entry.0, entry.1) == (job, step))
                .unwrap()
        };
        assert_eq!(log.len(), 16);
        for job in 0..4 {
            assert!(
                [1, 2]
                    .iter()
                    .all(|&side| at(job, 0) < at(job, side) && at(job, side) < at(job, 3))
            );
        }
        for reader in [1, 2] {
            assert!(at(0, 3) < at(reader, 1) && at(reader, 3) < at(3, 1));
        }
        assert!(
            log.iter()
                .all(|&(job, step, after_failure)| after_failure == ((job, step) == (0, 3)))
        );
    });
}

/// Three steps that end only once all have started, so a worker that slept through its wake-up is a deadlock.
#[test]
fn every_ready_step_gets_an_idle_worker() {
    check(|| {
        let (jobs, mut dag) = (queue(3, 0), DagBuilder::default());
        let top = dag.add([], []);
        (0..3).for_each(|_| _ = dag.add([top], []));
        let (started, all) = (Mutex::new(0), Condvar::new());
        let meet = move |_: &_, step: ReadyStep| {
            if step.index != top {
                let mut started = started.lock().unwrap();
                *started += 1;
                all.notify_all();
                drop(all.wait_while(started, |started| *started < 3));
            }
            Outcome::Done
        };
        jobs.submit(&Arc::new(dag.build()), 0, Steps(Box::new(meet)));
    });
}

#[test]
fn a_waiting_step_resumes_from_another_thread_and_frees_its_worker() {
    check(|| {
        let (jobs, log) = (queue(1, 2), Arc::new(Mutex::new(Vec::new())));
        for number in 0..2 {
            let (log, asked) = (log.clone(), Mutex::new(false));
            let step = move |job: &Arc<Job>, step: ReadyStep| {
                if step.index == 1 && !std::mem::replace(&mut *asked.lock().unwrap(), true) {
                    let job = job.clone();
                    thread::spawn(move || job.retry(step));
                    return Outcome::Waiting;
                }
                log.lock()
                    .unwrap()
                    .extend((step.index % 2 == 1).then_some((number, step.index)));
                Outcome::Done
            };
            jobs.submit(&diamond(false), 0, Steps(Box::new(step)));
        }
        jobs.wait_for_at_most(0);
        assert_eq!(*log.lock().unwrap(), [(0, 1), (0, 3), (1, 1), (1, 3)]);
    });
}

/// As with the executables of one state: a queue with threads, one with none, and callers that take the lock themselves.
#[test]
fn queues_and_callers_that_share_a_lock_go_in_order() {
    check(|| {
        let (lock, log) = (
            Arc::new(FifoLock::default()),
            Arc::new(Mutex::new(Vec::new())),
        );
        let queues =
            [1, 0].map(|threads| JobQueue::new(threads, vec![lock.clone(), lock.clone()]).unwrap());
        for (number, queue) in [0, 1, 1, 0, 1].into_iter().enumerate() {
            if let Some(_held) = lock.try_hold().filter(|_| number == 2) {
                log.lock().unwrap().extend([number; 2]);
                continue;
            }
            let log = log.clone();
            let step = move |_: &_, step: ReadyStep| {
                log.lock()
                    .unwrap()
                    .extend((step.index % 2 == 1).then_some(number));
                Outcome::Done
            };
            queues[queue].submit(&diamond(false), 0, Steps(Box::new(step)));
        }
        drop(queues);
        assert_eq!(*log.lock().unwrap(), [0, 0, 1, 1, 2, 2, 3, 3, 4, 4]);
    });
}
