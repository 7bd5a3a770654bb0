//! The module `kernelgraph._native`. It takes a graph's structure as JSON, and arrays as bytes.
//!
//! `python/kernelgraph/` is the package that users see, and `_native.pyi` there has these types.

mod boundary;
mod device;
mod files;
mod loaded;
mod pending;
mod phases;
mod program;
mod tasks;
mod value;

#[pyo3::pymodule(name = "_native")]
mod native {
    #[pymodule_export]
    use super::{
        device::{Device, adapters},
        loaded::Loaded,
        pending::Pending,
        program::Program,
        tasks::stop_tasks,
    };
}
