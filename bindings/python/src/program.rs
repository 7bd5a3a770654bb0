//! A compiled graph, as Python calls it. Its lock is never held while it waits for a run.

use std::time::Duration;

use kernelgraph::{Region, Result, Tuning, error};
use kernelgraph_wgpu::SavedState;
use numpy::PyReadonlyArray1;
use parking_lot::Mutex;
use pyo3::prelude::*;
use serde_json::json;

use crate::{
    boundary::{call, call_interruptibly, check_process},
    loaded::layouts,
    pending::{Pending, interrupted, wait},
    phases::Phases,
    tasks, value,
};

#[pyclass(frozen, module = "kernelgraph._native")]
pub struct Program {
    /// The number that its host tasks know it by.
    graph: u64,
    phases: Mutex<Option<Phases>>,
}

impl Program {
    pub fn new(graph: u64, phases: Phases) -> Self {
        Self {
            graph,
            phases: Mutex::new(Some(phases)),
        }
    }

    fn with<T>(&self, work: impl FnOnce(&mut Phases) -> Result<T>) -> Result<T> {
        check_process()?;
        tasks::check_not_in(self.graph)?;
        let mut phases = self.phases.lock();
        work(
            phases
                .as_mut()
                .ok_or_else(|| error!(Usage, "the program is closed"))?,
        )
    }

    /// Waits for the calls so far, and then does some work.
    fn after_calls<T: Send>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&mut dyn FnMut() -> bool) -> Result<T> + Send,
    ) -> PyResult<T> {
        call_interruptibly(py, |go_on| {
            self.with(|it| Ok(it.finish()))?.result(go_on)?;
            work(go_on)
        })
    }
}

/// Bytes of a buffer, or mip levels of a texture.
fn region(phases: &Phases, name: &str, (start, end): (u64, u64)) -> Result<Region> {
    Ok(phases.file.resource(name)?.handle.region(start..end))
}

#[pymethods]
impl Program {
    fn run(&self, py: Python<'_>, phase: Option<&str>) -> PyResult<Pending> {
        call_interruptibly(py, |go_on| {
            if let Some(due) = self.with(|it| Ok(it.due()))? {
                // The next read gives its error.
                _ = due.wait(go_on)?;
            }
            let run = self.with(|it| it.run(it.phase(phase)?))?;
            Ok(Pending::new(Vec::new(), Some(run), None))
        })
    }

    fn read(&self, py: Python<'_>, name: &str, range: (u64, u64)) -> PyResult<Pending> {
        call(py, || {
            self.with(|it| Ok(it.read(it.file.resource(name)?.handle, region(it, name, range)?)))
        })
    }

    fn write(
        &self,
        py: Python<'_>,
        name: &str,
        range: (u64, u64),
        bytes: PyReadonlyArray1<'_, u8>,
    ) -> PyResult<()> {
        let bytes = bytes.as_slice()?;
        call(py, || {
            self.with(|it| {
                let (region, own) = (region(it, name, range)?, it.latest());
                it.executables[own].write(region, bytes)
            })
        })
    }

    fn set(&self, py: Python<'_>, name: &str, value: &Bound<'_, PyAny>) -> PyResult<()> {
        let value = value::from_python(value)?;
        call(py, || {
            self.with(|it| {
                let count = it.file.count(name).map(Into::into);
                it.set(count.or_else(|_| it.file.parameter(name))?, value)
            })
        })
    }

    fn swap(&self, py: Python<'_>, a: &str, b: &str) -> PyResult<()> {
        call(py, || {
            self.with(|it| it.swap(it.file.resource(a)?.handle, it.file.resource(b)?.handle))
        })
    }

    fn finish(&self, py: Python<'_>) -> PyResult<Pending> {
        call(py, || self.with(|it| Ok(it.finish())))
    }

    fn cancel(&self, py: Python<'_>) -> PyResult<()> {
        call(py, || {
            self.with(|it| {
                it.executables
                    .iter()
                    .for_each(kernelgraph_wgpu::Executable::cancel);
                Ok(())
            })
        })
    }

    /// Gives the new layouts.
    fn resize(&self, py: Python<'_>, name: &str, size: Vec<usize>) -> PyResult<String> {
        self.after_calls(py, |_| {
            self.with(|it| it.resize(name, &size).map(|()| layouts(&it.file)))
        })
    }

    fn save_state(&self, py: Python<'_>) -> PyResult<Vec<u8>> {
        self.after_calls(py, |go_on| {
            let saved = wait(&mut self.with(|it| Ok(it.save_state()))?, go_on);
            Ok(saved.unwrap_or_else(interrupted)?.to_bytes())
        })
    }

    fn restore_state(&self, py: Python<'_>, saved: &[u8]) -> PyResult<()> {
        call(py, || {
            let saved = SavedState::from_bytes(saved)?;
            self.with(|it| (it.executables.iter_mut()).try_for_each(|it| it.restore_state(&saved)))
        })
    }

    fn exhausted_loops(&self, py: Python<'_>) -> PyResult<Vec<String>> {
        self.after_calls(py, |go_on| {
            let mut loops = self.with(|it| Ok(it.executables[it.latest()].exhausted_loops()))?;
            let loops = wait(&mut loops, go_on).unwrap_or_else(interrupted)?;
            Ok(loops.into_iter().map(|it| it.name).collect())
        })
    }

    /// A phase's stats as JSON. It also has the persistent resources that the phase writes.
    fn describe(&self, py: Python<'_>, phase: Option<&str>) -> PyResult<String> {
        call(py, || {
            self.with(|it| {
                let (executable, graph) = (&it.executables[it.phase(phase)?], &it.file.graph);
                let (stats, written) = (executable.stats(), graph.persistent_writes_in(phase)?);
                let written = written.into_iter().map(|it| graph.resource_name(it));
                let json = json!({
                    "kernels": stats.compiled,
                    "dispatches": stats.dispatches,
                    "device_bytes": stats.device_bytes,
                    "rewrites": executable.rewrites().to_string(),
                    "warnings": executable.warnings(),
                    "persistent_writes": written.collect::<Result<Vec<_>>>()?,
                    "counts_runs": graph.data().run_number.is_some(),
                });
                Ok(json.to_string())
            })
        })
    }

    /// Gives the stored form of all its tunings.
    fn tune(&self, py: Python<'_>, phase: Option<&str>, seconds: f64) -> PyResult<Vec<u8>> {
        self.after_calls(py, |go_on| {
            let budget = Duration::try_from_secs_f64(seconds)
                .map_err(|cause| error!(Value, "`seconds`: {cause}"))?;
            self.with(|it| {
                let phase = it.phase(phase)?;
                let tuning: Tuning =
                    pollster::block_on(it.executables[phase].retune(budget, go_on))?;
                it.options.tuning.merge(tuning);
                Ok(it.options.tuning.to_json())
            })
        })
    }

    fn capture(
        &self,
        py: Python<'_>,
        phase: Option<&str>,
        title: String,
        timed: bool,
    ) -> PyResult<Vec<u8>> {
        self.after_calls(py, |go_on| {
            // The lock is held throughout, so that no other thread's run comes before the outputs are read.
            self.with(|it| {
                let phase = it.phase(phase)?;
                it.note_run(phase);
                let executable = &mut it.executables[phase];
                let profile =
                    match timed && executable.devices().iter().all(|it| it.info().timestamps) {
                        true => Some(
                            wait(&mut executable.profile(), go_on).unwrap_or_else(interrupted)?,
                        ),
                        false => executable.run().map(|_| None)?,
                    };
                let mut capture = wait(&mut executable.capture(profile.as_ref()), go_on)
                    .unwrap_or_else(interrupted)?;
                capture.title = title;
                capture.describe_file(&it.file);
                Ok(capture.to_json())
            })
        })
    }

    /// Frees it. Its runs go on in the background.
    fn close(&self, py: Python<'_>) -> PyResult<()> {
        call(py, || {
            check_process()?;
            drop(self.phases.lock().take());
            Ok(())
        })
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        if check_process().is_err() {
            std::mem::forget(self.phases.get_mut().take());
        }
    }
}
