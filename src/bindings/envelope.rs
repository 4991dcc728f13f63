//! The envelopes that `streamfold._envelopes` describes.

use std::sync::Arc;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use pyo3::sync::PyOnceLock;

use super::objects::slots::Shared;
use super::paths::{key_from, path_from};
use crate::json::dump_string;
use crate::log::{Envelope, Unit};

static WRAPPINGS_OF: Shared = Shared::new("streamfold._envelopes", "wrappings_of");
static KNOWN: PyOnceLock<Arc<[Envelope]>> = PyOnceLock::new();

/// Those that lines may come in: the one given, or else all that are known.
pub fn envelopes_of(py: Python, given: Option<&Bound<PyAny>>) -> PyResult<Arc<[Envelope]>> {
    let convert =
        || WRAPPINGS_OF.get(py)?.call1((given,))?.try_iter()?.map(|wrapping| envelope_from(&wrapping?)).collect();
    if given.is_some() { convert() } else { KNOWN.get_or_try_init(py, convert).cloned() }
}

fn envelope_from(wrapping: &Bound<PyAny>) -> PyResult<Envelope> {
    type Any<'py> = Bound<'py, PyAny>;
    type Fields<'py> =
        (Vec<(Any<'py>, Option<Vec<u8>>)>, PyBackedStr, Vec<Option<Any<'py>>>, Vec<(Any<'py>, Any<'py>)>);
    let (marks, unit, parts, keep): Fields = wrapping.extract()?;
    let paths = parts.iter().map(Option::as_ref).chain(keep.iter().map(|(_, path)| Some(path)));
    let as_json = |name: Vec<u8>| {
        let mut json = Vec::new();
        dump_string(&name, &mut json);
        json
    };
    Ok(Envelope {
        marks: marks.into_iter().map(|(path, text)| Ok((path_from(&path)?, text))).collect::<PyResult<_>>()?,
        unit: match &*unit {
            "line" => Unit::Line,
            "piece" => Unit::Piece,
            "response" => Unit::Response,
            other => return Err(PyValueError::new_err(format!("unknown unit: {other}"))),
        },
        paths: paths.map(|path| path.map(path_from).transpose()).collect::<PyResult<_>>()?,
        kept_names: keep.iter().map(|(name, _)| key_from(name).map(as_json)).collect::<PyResult<_>>()?,
    })
}
