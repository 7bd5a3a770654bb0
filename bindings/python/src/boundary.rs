//! Calls into Rust without the GIL, and turns errors and panics into `kernelgraph.Error`.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::OnceLock,
};

use kernelgraph::{Error, Result, ensure, internal::queries};
use pyo3::prelude::*;
use serde_json::{Value as Json, json};

use crate::tasks::Raised;

fn exception(py: Python<'_>, details: &Json) -> PyErr {
    let class = py
        .import("kernelgraph._errors")
        .and_then(|it| it.getattr("from_json"));
    let made = class.and_then(|it| it.call1((details.to_string(),)));
    made.map_or_else(|error| error, PyErr::from_value)
}

/// What a host task raised becomes the cause.
pub fn raise(py: Python<'_>, error: &Error) -> PyErr {
    let raised = exception(py, &queries::error(error));
    raised.set_cause(
        py,
        error
            .task_error::<Raised>()
            .map(|it| it.cause.clone_ref(py)),
    );
    raised
}

/// Does some work with the GIL released.
pub fn call<T: Send>(py: Python<'_>, work: impl FnOnce() -> Result<T> + Send) -> PyResult<T> {
    match py.detach(|| catch_unwind(AssertUnwindSafe(work))) {
        Ok(result) => result.map_err(|error| raise(py, &error)),
        Err(panic) => {
            let text = panic.downcast_ref::<String>().map(String::as_str);
            let text = text.or(panic.downcast_ref::<&str>().copied());
            let message = format!("a bug in kernelgraph: {}", text.unwrap_or("no message"));
            Err(exception(
                py,
                &json!({ "kind": "internal", "message": message }),
            ))
        }
    }
}

/// Does long work with the GIL released. The work should stop once the function that it is given says no, which it
/// does after Ctrl-C.
pub fn call_interruptibly<T: Send>(
    py: Python<'_>,
    work: impl FnOnce(&mut dyn FnMut() -> bool) -> Result<T> + Send,
) -> PyResult<T> {
    let mut interruption = None;
    let result = call(py, || {
        work(&mut || {
            interruption = (interruption.take())
                .or_else(|| Python::try_attach(|py| py.check_signals().err())?);
            interruption.is_none()
        })
    });
    interruption.map_or(result, Err)
}

/// A forked child has none of its parent's threads, and drivers hang or crash in it.
pub fn check_process() -> Result<()> {
    static OWNER: OnceLock<u32> = OnceLock::new();
    ensure!(
        *OWNER.get_or_init(std::process::id) == std::process::id(),
        Usage,
        "this process was forked from one that had used a device; start it with multiprocessing's \"spawn\" method"
    );
    Ok(())
}
