//! Hands text that is no record to `streamfold._captures`, which serves both engines.

use pyo3::exceptions::PyValueError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyType;

use crate::framing::{Action, Aside, Capture, Position};

#[derive(Default)]
pub struct SharedCapture {
    /// Made at first need, so that clean input pays nothing.
    object: Option<Py<PyAny>>,
    /// What it raised: a `KeyboardInterrupt`, say.
    error: Option<PyErr>,
}

pub fn extract_aside(object: &Bound<PyAny>) -> PyResult<Aside> {
    let (action, length, kind, detail, body, id, time): (PyBackedStr, _, _, _, _, _, _) = object.extract()?;
    let action = match &*action {
        "skip" => Action::Skip,
        "head" => Action::Head,
        "same_head" => Action::SameHead,
        "content_type" => Action::ContentType,
        "error" => Action::Error,
        "note" => Action::Note,
        "text" => Action::Text,
        "torn" => Action::Torn,
        "glued" => Action::Glued,
        "corrupt" => Action::Corrupt,
        "cut" => Action::Cut,
        other => return Err(PyValueError::new_err(format!("unknown action: {other}"))),
    };
    Ok(Aside { length, action, kind, detail, body, id, time })
}

impl SharedCapture {
    #[inline(always)]
    pub fn raise(&mut self) -> PyResult<()> {
        if self.error.is_some() { self.error.take().map_or(Ok(()), Err) } else { Ok(()) }
    }

    /// Whether HTTP's chunk framing is being followed, which a reader that starts later could not do.
    pub fn is_in_chunks(&self, py: Python) -> PyResult<bool> {
        self.object.as_ref().map_or(Ok(false), |object| object.getattr(py, "in_chunks")?.is_truthy(py))
    }

    fn ask(&mut self, py: Python, arguments: (&[u8], u64, u64, bool, bool)) -> PyResult<Aside> {
        static CLASS: PyOnceLock<Py<PyType>> = PyOnceLock::new();
        let object = match &mut self.object {
            Some(object) => object,
            none => none.insert(CLASS.import(py, "streamfold._captures", "Capture")?.call0()?.unbind()),
        };
        extract_aside(&object.bind(py).call_method1(intern!(py, "read"), arguments)?)
    }
}

impl Capture for SharedCapture {
    fn read(&mut self, fragment: &[u8], at: Position, after_record: bool, failing: bool) -> Option<Aside> {
        if self.error.is_some() {
            return None;
        }
        let aside = Python::attach(|py| self.ask(py, (fragment, at.line, at.offset, after_record, failing)));
        aside.map_err(|error| self.error = Some(error)).ok()
    }
}
