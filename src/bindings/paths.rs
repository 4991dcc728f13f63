//! Paths and keys, which cross to and from Python with any lone surrogate kept.

use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyString};

use crate::json::Path;

pub fn key_from(key: &Bound<PyAny>) -> PyResult<Vec<u8>> {
    if let Ok(key) = key.extract::<&str>() {
        return Ok(key.into());
    }
    key.call_method1("encode", ("utf-8", "surrogatepass"))?.extract()
}

/// From a `streamfold._fields.FieldPath`.
pub fn path_from(path: &Bound<PyAny>) -> PyResult<Path> {
    let (names, is_dotted): (Vec<Bound<PyAny>>, bool) = path.extract()?;
    Ok(Path::new(&names.iter().map(key_from).collect::<PyResult<Vec<_>>>()?, is_dotted))
}

pub fn string_from<'py>(py: Python<'py>, key: &[u8]) -> PyResult<Bound<'py, PyString>> {
    match str::from_utf8(key) {
        Ok(key) => Ok(PyString::new(py, key)),
        Err(_) => PyString::from_encoded_object(&PyBytes::new(py, key), Some(c"utf-8"), Some(c"surrogatepass")),
    }
}
