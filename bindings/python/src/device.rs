//! Adapters and devices.

use kernelgraph_wgpu::Adapter;
use pyo3::prelude::*;
use serde_json::{Value as Json, json};

use crate::boundary::{call, check_process};

/// Each adapter's info, as JSON.
#[pyfunction]
pub fn adapters(py: Python<'_>) -> PyResult<String> {
    call(py, || {
        check_process()?;
        Ok(Json::from_iter(Adapter::all().iter().map(|it| json!(it.info()))).to_string())
    })
}

#[pyclass(frozen, module = "kernelgraph._native")]
pub struct Device(Option<kernelgraph_wgpu::Device>);

#[pymethods]
impl Device {
    #[new]
    fn new(py: Python<'_>, which: Option<String>) -> PyResult<Self> {
        call(py, || {
            check_process()?;
            let opened = which.map_or_else(kernelgraph_wgpu::Device::best, |it| {
                kernelgraph_wgpu::Device::select(&it)
            });
            opened.map(|it| Self(Some(it)))
        })
    }

    fn info(&self) -> String {
        json!(self.get().info()).to_string()
    }

    fn pipelines_built(&self) -> usize {
        self.get().pipelines_built()
    }
}

impl Device {
    pub fn get(&self) -> &kernelgraph_wgpu::Device {
        self.0.as_ref().expect("it is taken only when dropped")
    }
}

impl Drop for Device {
    fn drop(&mut self) {
        if check_process().is_err() {
            std::mem::forget(self.0.take());
        }
    }
}
