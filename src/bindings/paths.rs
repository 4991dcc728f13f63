//! Paths and keys, which cross to and from Python with any lone surrogate kept.

use pyo3::prelude::*;

use crate::json::Path;

pub fn key_from(key: &Bound<PyAny>) -> PyResult<Vec<u8>> {
    key.call_method1("encode", ("utf-8", "surrogatepass"))?.extract()
}

/// From a `streamfold._fields.FieldPath`.
pub fn path_from(path: &Bound<PyAny>) -> PyResult<Path> {
    let (names, is_dotted): (Vec<Bound<PyAny>>, bool) = path.extract()?;
    Ok(Path::new(&names.iter().map(key_from).collect::<PyResult<Vec<_>>>()?, is_dotted))
}
