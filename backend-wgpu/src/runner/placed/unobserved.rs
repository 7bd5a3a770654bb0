//! The errors of runs whose results were dropped, which `finish` reports in their place.

use std::sync::Arc;

use kernelgraph::{Error, ErrorKind, Result};
use parking_lot::Mutex;

use crate::Profile;

/// The first such error since the last `finish`.
#[derive(Clone, Default)]
pub(super) struct UnobservedError(Arc<Mutex<Option<Error>>>);

/// A run's result on its way to the caller.
pub(super) struct Report {
    result: Result<Profile>,
    unobserved: UnobservedError,
}

impl UnobservedError {
    pub fn report(&self, result: Result<Profile>) -> Report {
        Report {
            result,
            unobserved: self.clone(),
        }
    }

    pub fn take(&self) -> Result<()> {
        self.0.lock().take().map_or(Ok(()), Err)
    }
}

impl Report {
    pub fn open(mut self) -> Result<Profile> {
        std::mem::replace(&mut self.result, Ok(Profile::default()))
    }
}

impl Drop for Report {
    fn drop(&mut self) {
        if let Err(error) = &self.result
            && error.kind() != ErrorKind::Cancelled
        {
            self.unobserved
                .0
                .lock()
                .get_or_insert_with(|| error.clone());
        }
    }
}
