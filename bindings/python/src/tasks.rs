//! Python callables as host tasks.
//!
//! A task gets copies of its operands, since Python could keep an array for longer than the run lends the memory.

use std::{cell::Cell, fmt, sync::Arc};

use kernelgraph::{
    Result, TaskResult, ensure,
    file::{NamedTask, TaskOperand},
};
use parking_lot::RwLock;
use pyo3::{
    prelude::*,
    types::{PyByteArray, PyBytes},
};

use crate::value;

/// Whether the interpreter is about to exit. Each task holds it for as long as it runs.
static IS_STOPPED: RwLock<bool> = RwLock::new(false);

thread_local! {
    /// The graph whose task this thread is running.
    static RUNNING: Cell<Option<u64>> = const { Cell::new(None) };
}

/// What a task raised. It has its message ready, so that printing it needs no GIL.
#[derive(Debug)]
pub struct Raised {
    message: String,
    pub cause: PyErr,
}

impl fmt::Display for Raised {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Raised {}

/// Waits for the tasks that are running, and lets no other start. A thread that entered Python later would hang.
#[pyfunction]
pub fn stop_tasks(py: Python<'_>) {
    py.detach(|| *IS_STOPPED.write() = true);
}

/// A task that waited for its own program would wait for itself.
pub fn check_not_in(graph: u64) -> Result<()> {
    ensure!(
        RUNNING.get() != Some(graph),
        Usage,
        "a host task cannot call its own program"
    );
    Ok(())
}

/// `function` takes a list with a pair for each operand: a resource's name and its bytes, or `None` and a value.
pub fn task(graph: u64, function: Py<PyAny>) -> NamedTask {
    NamedTask(Arc::new(move |mut operands| -> TaskResult {
        let is_stopped = IS_STOPPED.read_recursive();
        if *is_stopped {
            return Err("Python is exiting".into());
        }
        let outer = RUNNING.replace(Some(graph));
        let result = Python::attach(|py| {
            call(function.bind(py), &mut operands).map_err(|cause| Raised {
                message: cause.to_string(),
                cause,
            })
        });
        RUNNING.set(outer);
        Ok(result?)
    }))
}

fn call(function: &Bound<'_, PyAny>, operands: &mut [TaskOperand<'_>]) -> PyResult<()> {
    let py = function.py();
    let arguments = operands.iter().map(|operand| {
        Ok(match operand {
            TaskOperand::Read(name, bytes) => (Some(*name), PyBytes::new(py, bytes).into_any()),
            TaskOperand::Write(name, bytes) => {
                (Some(*name), PyByteArray::new(py, bytes).into_any())
            }
            TaskOperand::Value(value) => (None, value::to_python(py, value)?),
        })
    });
    let arguments = arguments.collect::<PyResult<Vec<_>>>()?;
    function.call1((&arguments,))?;
    for (operand, (_, copy)) in operands.iter_mut().zip(arguments) {
        if let TaskOperand::Write(_, bytes) = operand {
            bytes.copy_from_slice(&copy.cast::<PyByteArray>()?.to_vec());
        }
    }
    Ok(())
}
