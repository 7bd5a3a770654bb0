//! Work on the host: typed tasks, the order among their steps, and the pool that runs them.

mod flow;
mod pool;
mod task;

pub use flow::{Dag, DagBuilder, Flow, Hold, Job, Outcome, Turn, Work};
pub(crate) use task::Recipe;
pub use task::{HostData, HostTask, TaskContext, TaskResult, Views};

/// What `pool` and `flow` synchronise with. `tests/pool-check` compiles both over shuttle's instead.
mod sync {
    pub use std::{
        sync::{Condvar, Mutex, MutexGuard, atomic},
        thread,
    };

    /// How often an idle worker looks for work before it parks: for about as long as waking it would take.
    pub const SEARCH_ROUNDS: u32 = 128;
}
