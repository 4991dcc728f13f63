//! Hands text that is no record to `streamfold._noise.captures`, which serves both engines.

use pyo3::exceptions::PyValueError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;

use super::objects::slots::Shared;
use super::shared::NOISE_READER;
use crate::framing::Position;
use crate::records::{Action, Noise, NoiseReader};

static DIAGNOSE: Shared = Shared::new("streamfold._noise.wrapped", "diagnose");
static ADVICE_ON: Shared = Shared::new("streamfold._noise.wrapped", "advice_on");

#[derive(Default)]
pub struct SharedNoiseReader {
    /// Made at first need, so that clean input pays nothing.
    object: Option<Py<PyAny>>,
    /// The `Envelope` that was given.
    envelope: Option<Py<PyAny>>,
    /// What it raised: a `KeyboardInterrupt`, say.
    error: Option<PyErr>,
}

pub fn extract_noise(object: &Bound<PyAny>) -> PyResult<Noise> {
    let (action, length, kind, detail, body, id, time, key): (PyBackedStr, _, _, _, _, _, _, _) = object.extract()?;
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
    Ok(Noise { length, action, kind, detail, body, id, time, key })
}

impl SharedNoiseReader {
    pub fn new(envelope: Option<Py<PyAny>>) -> Self {
        Self { envelope, ..Self::default() }
    }

    #[inline(always)]
    pub fn raise(&mut self) -> PyResult<()> {
        if self.error.is_some() { self.error.take().map_or(Ok(()), Err) } else { Ok(()) }
    }

    /// Whether HTTP's chunk framing is being followed, which a reader that starts later could not do.
    pub fn is_in_chunks(&self, py: Python) -> PyResult<bool> {
        self.object.as_ref().map_or(Ok(false), |object| object.getattr(py, "in_chunks")?.is_truthy(py))
    }

    /// Calls shared Python, unless that has raised. `None` stops the reading until the error has been passed on.
    fn ask<T>(&mut self, call: impl FnOnce(&mut Self, Python) -> PyResult<T>) -> Option<T> {
        if self.error.is_some() {
            return None;
        }
        Python::attach(|py| call(self, py)).map_err(|error| self.error = Some(error)).ok()
    }
}

impl NoiseReader for SharedNoiseReader {
    fn read(&mut self, fragment: &[u8], at: Position, after_record: bool, failing: bool) -> Option<Noise> {
        self.ask(|this, py| {
            let object = match &mut this.object {
                Some(object) => object,
                none => none.insert(NOISE_READER.get(py)?.call0()?.unbind()),
            };
            let read = object.bind(py).getattr(intern!(py, "read"))?;
            extract_noise(&read.call1((fragment, at.line, at.offset, after_record, failing))?)
        })
    }

    fn read_in_envelope(&mut self, fragment: &[u8], number: usize) -> Option<Noise> {
        self.ask(|this, py| extract_noise(&DIAGNOSE.get(py)?.call1((fragment, this.envelope.as_ref(), number))?))
    }

    fn advice_on(&mut self, record: &[u8]) -> Option<String> {
        self.ask(|_, py| ADVICE_ON.get(py)?.call1((record,))?.extract())?
    }
}
