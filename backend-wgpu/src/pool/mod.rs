//! Runs jobs in order on a pool of threads. It knows nothing of devices or graphs.

mod dag;
mod jobs;
mod spin;
mod workers;

pub(crate) use dag::{Dag, DagBuilder, LockRequest};
pub(crate) use jobs::{FifoLock, Job, JobQueue, Outcome, ReadyStep, Work};
#[cfg(not(target_arch = "wasm32"))]
pub(crate) use spin::look_for_result;

/// What `workers` and `jobs` synchronise with. `tests/pool-check` compiles both over shuttle's instead.
mod sync {
    pub use std::sync::{Condvar, Mutex, MutexGuard, atomic};

    pub use super::spin::{count_asleep, count_awake, look_for_work};
    pub(crate) use crate::platform::{HAS_THREADS, JobHandle, MaybeSend, MaybeSync, spawn};
}
