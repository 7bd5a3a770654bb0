//! Work on the host: typed tasks, the order among their steps, and the pool that runs them.

mod dag;
mod flow;
mod linger;
mod pool;
mod task;

pub use dag::{Dag, DagBuilder, Hold};
pub use flow::{Flow, Job, Outcome, Turn, Work};
pub use linger::look_for_result;
pub(crate) use task::TaskDraft;
pub use task::{Body, HostData, HostTask, HostValue, TaskContext, TaskResult, Views, catch_panic};

/// What `pool` and `flow` synchronise with. `tests/pool-check` compiles both over shuttle's instead.
mod sync {
    pub use std::sync::{Condvar, Mutex, MutexGuard, atomic};

    pub use super::linger::{count_asleep, count_awake, look_for_work};
    use crate::crew::Crew;
    pub use crate::crew::Shift;

    pub fn spawn(work: impl FnOnce() + Send + 'static) -> std::io::Result<Shift> {
        static WORKERS: Crew = Crew::new("kernelgraph-host", None);
        WORKERS.spawn(work)
    }
}
