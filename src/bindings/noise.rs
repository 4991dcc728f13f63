//! Hands text that is no record to `streamfold._engine.captures`, which serves both engines.

use pyo3::exceptions::PyValueError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;

use super::shared::NOISE_READER;
use crate::framing::Position;
use crate::records::{Action, Noise, NoiseReader};

#[derive(Default)]
pub struct SharedNoiseReader {
    /// Made at first need, so that clean input pays nothing.
    object: Option<Py<PyAny>>,
    /// What it raised: a `KeyboardInterrupt`, say.
    error: Option<PyErr>,
}

pub fn extract_noise(object: &Bound<PyAny>) -> PyResult<Noise> {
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
    Ok(Noise { length, action, kind, detail, body, id, time })
}

impl SharedNoiseReader {
    #[inline(always)]
    pub fn raise(&mut self) -> PyResult<()> {
        if self.error.is_some() { self.error.take().map_or(Ok(()), Err) } else { Ok(()) }
    }

    /// Whether HTTP's chunk framing is being followed, which a reader that starts later could not do.
    pub fn is_in_chunks(&self, py: Python) -> PyResult<bool> {
        self.object.as_ref().map_or(Ok(false), |object| object.getattr(py, "in_chunks")?.is_truthy(py))
    }

    fn ask(&mut self, py: Python, arguments: (&[u8], u64, u64, bool, bool)) -> PyResult<Noise> {
        let object = match &mut self.object {
            Some(object) => object,
            none => none.insert(NOISE_READER.get(py)?.call0()?.unbind()),
        };
        extract_noise(&object.bind(py).call_method1(intern!(py, "read"), arguments)?)
    }
}

impl NoiseReader for SharedNoiseReader {
    fn read(&mut self, fragment: &[u8], at: Position, after_record: bool, failing: bool) -> Option<Noise> {
        if self.error.is_some() {
            return None;
        }
        let noise = Python::attach(|py| self.ask(py, (fragment, at.line, at.offset, after_record, failing)));
        noise.map_err(|error| self.error = Some(error)).ok()
    }
}
