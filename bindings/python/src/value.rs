//! Parameters' values, to and from Python.

use kernelgraph::{Value, error};
use pyo3::{
    IntoPyObjectExt,
    prelude::*,
    types::{PyBytes, PyDict, PyFloat, PyList, PyString},
};

use crate::boundary::raise;

/// As deep as a shader's type can be, with room for arrays of matrices.
const DEEPEST: usize = 80;

pub fn from_python(object: &Bound<'_, PyAny>) -> PyResult<Value> {
    convert(object, 0)
}

fn convert(object: &Bound<'_, PyAny>, depth: usize) -> PyResult<Value> {
    let refuse = |what: &str| {
        raise(
            object.py(),
            &error!(Value, "{what} is not a number, a list or a dict"),
        )
    };
    if depth > DEEPEST {
        return Err(refuse("a value that holds itself"));
    }
    if let Ok(float) = object.cast::<PyFloat>() {
        return Ok(float.value().into());
    }
    if let Ok(fields) = object.cast::<PyDict>() {
        let fields = fields
            .iter()
            .map(|(name, it)| Ok((name.str()?.to_string(), convert(&it, depth + 1)?)));
        return fields.collect::<PyResult<_>>().map(Value::Fields);
    }
    if let Ok(integer) = object.extract() {
        return Ok(Value::Integer(integer));
    }
    // numpy's arrays and scalars become Python's own.
    if object.hasattr("tolist")? {
        return convert(&object.call_method0("tolist")?, depth + 1);
    }
    let is_text = object.is_instance_of::<PyString>() || object.is_instance_of::<PyBytes>();
    match (object.try_iter(), object.extract::<f64>()) {
        (Ok(items), _) if !is_text && object.len().is_ok() => {
            let items = items.map(|item| convert(&item?, depth + 1));
            items.collect::<PyResult<_>>().map(Value::List)
        }
        (_, Ok(float)) => Ok(float.into()),
        _ => Err(refuse(&format!("a `{}`", object.get_type().name()?))),
    }
}

pub fn to_python<'py>(py: Python<'py>, value: &Value) -> PyResult<Bound<'py, PyAny>> {
    match value {
        Value::Integer(number) => number.into_bound_py_any(py),
        Value::Float(number) => number.into_bound_py_any(py),
        Value::List(items) => {
            let items = items.iter().map(|it| to_python(py, it));
            PyList::new(py, items.collect::<PyResult<Vec<_>>>()?)?.into_bound_py_any(py)
        }
        Value::Fields(fields) => {
            let dict = PyDict::new(py);
            (fields.iter()).try_for_each(|(name, it)| dict.set_item(name, to_python(py, it)?))?;
            Ok(dict.into_any())
        }
        _ => unreachable!("a parameter's value holds no other"),
    }
}
