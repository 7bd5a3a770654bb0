//! Lets a run that is submitted in chunks stop between two of them.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering::Relaxed},
};

use kernelgraph::{Result, ensure};

/// Counts the calls of `cancel`.
#[derive(Clone, Default)]
pub(crate) struct Cancellation(Arc<AtomicU64>);

/// The count when a run was queued.
#[derive(Clone, Copy)]
pub(crate) struct Ticket(u64);

impl Cancellation {
    pub fn cancel(&self) {
        self.0.fetch_add(1, Relaxed);
    }

    pub fn ticket(&self) -> Ticket {
        Ticket(self.0.load(Relaxed))
    }

    pub fn check(&self, ticket: Ticket) -> Result<()> {
        ensure!(
            self.ticket().0 == ticket.0,
            Cancelled,
            "the run was cancelled"
        );
        Ok(())
    }
}
