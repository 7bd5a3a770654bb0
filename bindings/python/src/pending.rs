//! Results that Python can wait for, until Ctrl-C.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use kernelgraph::{Result, error};
use numpy::{IntoPyArray, PyArray1};
use parking_lot::Mutex;
use pyo3::prelude::*;

use crate::boundary::{call_interruptibly, check_process};

/// How long a wait goes on before it looks for a signal.
const PATIENCE: Duration = Duration::from_millis(50);

/// Waits until the result is there, or `go_on` says no.
pub fn wait<T>(
    pending: &mut kernelgraph_wgpu::Pending<T>,
    go_on: &mut dyn FnMut() -> bool,
) -> Option<Result<T>> {
    loop {
        match pending.wait_for(PATIENCE) {
            None if go_on() => {}
            result => return result,
        }
    }
}

/// What stands for the result of a wait that was given up. Python sees the signal's exception instead.
pub fn interrupted<T>() -> Result<T> {
    Err(error!(Cancelled, "the wait was interrupted"))
}

/// The end of some work, which any number of threads can wait for.
pub struct Completion {
    state: Mutex<(kernelgraph_wgpu::Pending<()>, Option<Result<()>>)>,
    /// Whether Python has been given the result.
    pub is_observed: AtomicBool,
}

impl Completion {
    pub fn new(pending: kernelgraph_wgpu::Pending<()>) -> Arc<Self> {
        Arc::new(Self {
            state: Mutex::new((pending, None)),
            is_observed: AtomicBool::new(false),
        })
    }

    /// The outer error is an interruption, and the inner one the work's own.
    pub fn wait(&self, go_on: &mut dyn FnMut() -> bool) -> Result<Result<()>> {
        loop {
            // The lock is not held while `go_on` runs signal handlers, which may wait too.
            if let Some(mut state) = self.state.try_lock_for(PATIENCE) {
                let (pending, result) = &mut *state;
                *result = result.take().or_else(|| pending.wait_for(PATIENCE));
                if let Some(result) = result {
                    return Ok(result.clone());
                }
            }
            if !go_on() {
                return interrupted();
            }
        }
    }
}

#[pyclass(frozen, module = "kernelgraph._native")]
pub struct Pending {
    /// What must have succeeded. The first failure that Python has not seen is the result.
    earlier: Vec<Arc<Completion>>,
    own: Option<Arc<Completion>>,
    read: Mutex<Option<kernelgraph_wgpu::Pending<Vec<u8>>>>,
}

impl Pending {
    pub fn new(
        earlier: Vec<Arc<Completion>>,
        own: Option<Arc<Completion>>,
        read: Option<kernelgraph_wgpu::Pending<Vec<u8>>>,
    ) -> Self {
        Self {
            earlier,
            own,
            read: Mutex::new(read),
        }
    }

    pub fn result(&self, go_on: &mut dyn FnMut() -> bool) -> Result<Option<Vec<u8>>> {
        check_process()?;
        for completion in &self.earlier {
            let result = completion.wait(go_on)?;
            if !completion.is_observed.swap(true, Relaxed) {
                result?;
            }
        }
        if let Some(own) = &self.own {
            let result = own.wait(go_on)?;
            own.is_observed.store(true, Relaxed);
            result?;
        }
        let Some(mut read) = self.read.lock().take() else {
            return Ok(None);
        };
        wait(&mut read, go_on)
            .map(|result| result.map(Some))
            .unwrap_or_else(|| {
                *self.read.lock() = Some(read);
                interrupted()
            })
    }
}

#[pymethods]
impl Pending {
    /// Waits. A read gives its bytes, once.
    fn wait<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyArray1<u8>>>> {
        let bytes = call_interruptibly(py, |go_on| self.result(go_on))?;
        Ok(bytes.map(|it| it.into_pyarray(py)))
    }
}
