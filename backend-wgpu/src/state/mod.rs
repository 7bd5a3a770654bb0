//! Where persistent resources live between runs.

pub mod coherence;
mod contents;
pub mod migration;
pub mod saved;

use std::{fmt, sync::Arc};

use coherence::Coherence;
pub(crate) use contents::Contents;
use parking_lot::Mutex;

use crate::pool::FifoLock;

/// The contents of one graph's persistent resources on one device.
///
/// Give the same state to several compiles, such as one for each phase, and their executables share the
/// resources without copying, in the order of their calls. Clones are the same state.
///
/// With host tasks or several devices, this is the first device. What lies elsewhere is copied when one executable
/// takes over from another, if it may have changed.
#[derive(Clone, Default)]
pub struct State {
    /// Every call that uses the first device holds this, which orders the calls of all executables.
    pub(crate) lock: Arc<FifoLock>,
    pub(crate) contents: Arc<Mutex<Contents>>,
    pub(crate) coherence: Arc<Mutex<Coherence>>,
    pub(crate) inherited: Arc<Mutex<saved::Inherited>>,
}

impl State {
    /// A state in which every resource is as it starts. It takes memory only as resources are needed.
    pub fn new() -> Self {
        Self::default()
    }
}

impl fmt::Debug for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("State")
            .field("resources", &self.contents.lock().residents.len())
            .finish()
    }
}
