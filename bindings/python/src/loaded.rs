//! A graph that has been loaded, and all that can be asked of it before it is compiled.

use std::{
    collections::HashMap,
    path::PathBuf,
    pin::pin,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    task::{Context, Poll, Waker},
};

use kernelgraph::{
    KernelRef, Result, Tuning, error,
    file::{GraphFile, Loader},
    internal::{Scalar, Type, queries},
};
use numpy::{IntoPyArray, PyArray1};
use pyo3::{
    prelude::*,
    pybacked::PyBackedBytes,
    types::{PyBytes, PyDict},
};
use serde_json::{Value as Json, json};

use crate::{
    boundary::{call, call_interruptibly, check_process},
    device::Device,
    files::Overlay,
    pending::interrupted,
    phases::{Options, Phases},
    program::Program,
    tasks, value,
};

/// What to load. It comes from the attributes of a `_Request`.
#[derive(FromPyObject)]
struct Request<'py> {
    path: Option<PathBuf>,
    structure: Option<String>,
    files: HashMap<PathBuf, PyBackedBytes>,
    inputs: Vec<(String, PathBuf)>,
    values: Bound<'py, PyDict>,
    defines: Vec<(String, Option<String>)>,
    include: Vec<PathBuf>,
    outputs: Option<Vec<String>>,
    probes: Vec<(String, String)>,
    tasks: Vec<(String, Py<PyAny>)>,
}

#[pyclass(frozen, module = "kernelgraph._native")]
pub struct Loaded {
    number: u64,
    file: GraphFile,
    from_disk: HashMap<PathBuf, Vec<u8>>,
}

/// Each resource's item type, its item's size, its shape, and a texture's size at each mip level, as JSON.
pub fn layouts(file: &GraphFile) -> String {
    let graph = file.graph.data();
    let all = file.resources().map(|(name, named)| {
        let texture = graph
            .resource_key(named.handle)
            .ok()
            .and_then(|key| graph.resources[key].texture());
        let levels =
            texture.map(|it| Vec::from_iter((0..it.mip_levels).map(|level| it.mip_size(level))));
        let ((item, size), texel) = (
            queries::item(file, named),
            texture.map(|it| it.format.texel_size()),
        );
        let layout = json!({
            "item": item,
            "size": size,
            "shape": named.layout.shape,
            "levels": levels,
            "texel": texel,
            "is_2d": named.layout.image.is_some(),
        });
        (name, layout)
    });
    Json::from_iter(all).to_string()
}

/// What the arrays of a variable's type hold.
fn elements(mut ty: Type) -> Json {
    let mut is_padded = false;
    while let Some(array) = ty.sequence() {
        is_padded |= matches!(array.element, Type::Vector(_, 3));
        ty = array.element;
    }
    let (mut scalars, mut pending) = (Vec::<Scalar>::new(), vec![ty.clone()]);
    while let Some(part) = pending.pop() {
        match (&part, part.sequence()) {
            (Type::Struct(of), _) => pending.extend(of.members.iter().map(|it| it.ty.clone())),
            (_, Some(array)) => pending.push(array.element),
            _ => scalars.extend(part.scalar().filter(|it| !scalars.contains(it))),
        }
    }
    let structure = match &ty {
        Type::Struct(of) if ty.runtime_array().is_none() => Some(&of.name),
        _ => None,
    };
    json!({ "scalars": Vec::from_iter(scalars.iter().map(|it| it.name())), "struct": structure, "is_padded": is_padded })
}

#[pymethods]
impl Loaded {
    #[new]
    fn new(py: Python<'_>, request: Request<'_>) -> PyResult<Self> {
        static NUMBERS: AtomicU64 = AtomicU64::new(0);
        let values = request
            .values
            .iter()
            .map(|(name, it)| Ok((name.extract()?, value::from_python(&it)?)));
        let (values, number) = (
            values.collect::<PyResult<Vec<(String, _)>>>()?,
            NUMBERS.fetch_add(1, Relaxed),
        );
        call(py, || {
            let files = Overlay {
                held: (request.files.into_iter())
                    .map(|it| (it.0, it.1.to_vec()))
                    .collect(),
                read: Default::default(),
            };
            let mut loader = Loader::with_files(&files);
            values.into_iter().for_each(|it| _ = loader.set(it.0, it.1));
            (request.inputs.into_iter()).for_each(|it| _ = loader.input(it.0, it.1));
            (request.defines.into_iter()).for_each(|it| _ = loader.define(it.0, it.1.as_deref()));
            (request.include.into_iter()).for_each(|it| _ = loader.include(it));
            (request.tasks.into_iter())
                .for_each(|it| _ = loader.task(it.0, tasks::task(number, it.1)));
            let mut file = match request.path {
                Some(path) => loader.load(path)?,
                None => loader.load_structure(&request.structure.unwrap_or_default())?,
            };
            (request.outputs).map_or(Ok(()), |names| file.set_outputs(names))?;
            (request.probes.iter()).try_for_each(|it| file.probe(&it.0, &it.1).map(drop))?;
            Ok(Self {
                number,
                file,
                from_disk: files.read.into_inner(),
            })
        })
    }

    /// The files that it had to read from the disk.
    fn files<'py>(&self, py: Python<'py>) -> Vec<(&std::ffi::OsStr, Bound<'py, PyBytes>)> {
        let all = self.from_disk.iter();
        all.map(|it| (it.0.as_os_str(), PyBytes::new(py, it.1)))
            .collect()
    }

    fn layouts(&self, py: Python<'_>) -> PyResult<String> {
        call(py, || Ok(layouts(&self.file)))
    }

    /// For each kernel, what each of its buffer variables holds, as JSON.
    fn variables(&self, py: Python<'_>) -> PyResult<String> {
        call(py, || {
            let all = self.file.kernels().map(|(name, kernel)| {
                let bindings = kernel.find(self.file.graph.data())?.bindings.iter();
                let buffers =
                    bindings.filter_map(|it| Some((&it.name, elements(it.layout.clone()?))));
                Ok((name, Json::from_iter(buffers)))
            });
            Ok(all.collect::<Result<Json>>()?.to_string())
        })
    }

    fn plan(&self, py: Python<'_>) -> PyResult<String> {
        call(py, || Ok(queries::plan(&self.file)?.to_string()))
    }

    fn kernel_info(&self, py: Python<'_>, device: &Device) -> PyResult<String> {
        call(py, || {
            let all = self.file.kernels().map(|(name, kernel)| {
                Ok(queries::kernel_info(
                    name,
                    device.get().kernel_info(&self.file.graph, kernel)?,
                ))
            });
            Ok(all.collect::<Result<Json>>()?.to_string())
        })
    }

    fn check<'py>(
        &self,
        py: Python<'py>,
        options: &str,
    ) -> PyResult<(String, Vec<Bound<'py, PyArray1<u8>>>)> {
        let (report, arrays) = call_interruptibly(py, |go_on| {
            let options = serde_json::from_str(options)
                .map_err(|cause| error!(Usage, "the options of the check: {cause}"))?;
            let mut steps = pin!(queries::check(&self.file, options));
            while go_on() {
                if let Poll::Ready(report) =
                    steps.as_mut().poll(&mut Context::from_waker(Waker::noop()))
                {
                    return report;
                }
            }
            interrupted()
        })?;
        Ok((
            report.to_string(),
            arrays.into_iter().map(|it| it.into_pyarray(py)).collect(),
        ))
    }

    fn compile(
        &self,
        py: Python<'_>,
        devices: Vec<PyRef<'_, Device>>,
        optimize: &str,
        checked: bool,
        tuning: Option<&str>,
    ) -> PyResult<Program> {
        let devices = Vec::from_iter(devices.iter().map(|it| it.get().clone()));
        call(py, || {
            check_process()?;
            let options = Options {
                devices,
                checked,
                optimize: queries::optimize(optimize)?,
                tuning: tuning
                    .map_or(Ok(Tuning::default()), |it| Tuning::from_json(it.as_bytes()))?,
            };
            Ok(Program::new(
                self.number,
                Phases::new(self.file.snapshot(), options)?,
            ))
        })
    }
}
