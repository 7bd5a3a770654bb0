//! Runs the scheduler's own `pool.rs` and `flow.rs` under shuttle, which picks the order of every lock, atomic and
//! wake-up, and reports a deadlock. It treats atomics as sequentially consistent, and each deque call as one step.
#![cfg(test)]
#![allow(dead_code)]

#[path = "../../../scheduler/src/host/dag.rs"]
mod dag;
#[path = "../../../scheduler/src/host/flow.rs"]
mod flow;
#[path = "../../../scheduler/src/host/pool.rs"]
mod pool;

mod sync {
    pub use shuttle::{
        sync::{Condvar, Mutex, MutexGuard, atomic},
        thread,
    };

    pub struct Shift(thread::JoinHandle<()>);

    impl Shift {
        pub fn join(self) {
            self.0.join().unwrap();
        }
    }

    pub fn spawn(work: impl FnOnce() + Send + 'static) -> std::io::Result<Shift> {
        Ok(Shift(thread::spawn(work)))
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

use dag::{Dag, DagBuilder, Hold};
use flow::{Flow, Job, Outcome, Turn, Work};
use sync::{Condvar, Mutex, thread};

const SCHEDULES: usize = 1000;

struct Steps(Box<dyn Fn(&Arc<Job<Steps>>, Turn) -> Outcome + Send + Sync>);

impl Work for Steps {
    fn perform(job: &Arc<Job<Self>>, turn: Turn, _: usize) -> Outcome {
        (job.work.0)(job, turn)
    }
}

fn check(test: fn()) {
    shuttle::check_random(test, SCHEDULES);
    shuttle::check_pct(test, SCHEDULES, 4);
}

/// 0 before 1 and 2, and those before 3. Steps 1 and 3 hold gate 1.
fn diamond(shared: bool) -> Arc<Dag> {
    let (mut dag, hold) = (DagBuilder::default(), Hold { gate: 1, shared });
    let top = dag.add([], []);
    let sides = [dag.add([top], [hold]), dag.add([top], [])];
    dag.add(sides, [hold]);
    Arc::new(dag.build())
}

#[test]
fn steps_run_once_in_order_and_gates_keep_jobs_in_order() {
    check(|| {
        let (flow, log) = (
            Flow::with_threads(2, 2).unwrap(),
            Arc::new(Mutex::new(Vec::new())),
        );
        for (job, shared) in [false, true, true, false].into_iter().enumerate() {
            let log = log.clone();
            let step = move |_: &_, turn: Turn| {
                log.lock().unwrap().push((job, turn.step, turn.doomed));
                if (job, turn.step) == (0, 2) {
                    Outcome::Failed
                } else {
                    Outcome::Done
                }
            };
            flow.submit(&diamond(shared), 0, Steps(Box::new(step)));
        }
        drop(flow);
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
                .all(|&(job, step, doomed)| doomed == ((job, step) == (0, 3)))
        );
    });
}

/// Three steps that end only once all have started, so a worker that slept through its wake-up is a deadlock.
#[test]
fn every_ready_step_gets_an_idle_worker() {
    check(|| {
        let (flow, mut dag) = (Flow::with_threads(3, 0).unwrap(), DagBuilder::default());
        let top = dag.add([], []);
        (0..3).for_each(|_| _ = dag.add([top], []));
        let (started, all) = (Mutex::new(0), Condvar::new());
        let meet = move |_: &_, turn: Turn| {
            if turn.step != top {
                let mut started = started.lock().unwrap();
                *started += 1;
                all.notify_all();
                drop(all.wait_while(started, |started| *started < 3));
            }
            Outcome::Done
        };
        flow.submit(&Arc::new(dag.build()), 0, Steps(Box::new(meet)));
    });
}

#[test]
fn a_waiting_step_resumes_from_another_thread_and_frees_its_worker() {
    check(|| {
        let (flow, log) = (
            Flow::with_threads(1, 2).unwrap(),
            Arc::new(Mutex::new(Vec::new())),
        );
        for number in 0..2 {
            let (log, asked) = (log.clone(), Mutex::new(false));
            let step = move |job: &Arc<Job<Steps>>, turn: Turn| {
                if turn.step == 1 && !std::mem::replace(&mut *asked.lock().unwrap(), true) {
                    let job = job.clone();
                    thread::spawn(move || job.retry(turn));
                    return Outcome::Waiting;
                }
                log.lock()
                    .unwrap()
                    .extend((turn.step % 2 == 1).then_some((number, turn.step)));
                Outcome::Done
            };
            flow.submit(&diamond(false), 0, Steps(Box::new(step)));
        }
        flow.wait_for_at_most(0);
        assert_eq!(*log.lock().unwrap(), [(0, 1), (0, 3), (1, 1), (1, 3)]);
    });
}
