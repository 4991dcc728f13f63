//! A concluded response, seen from Python. Each value is built when it is asked for, so a response
//! that is only counted costs little. `_response/state.py` describes the attributes.

use std::sync::OnceLock;

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyList, PyTuple};

use super::objects::strings;
use super::shared::{RESPONSE, TIMINGS, USAGE};
use crate::formats::{CallKind, Channel, Figure};
use crate::json::text;
use crate::response::{Call, Choice, Fold, Snapshot};

const HUGE_BYTES: u64 = 16 << 20;

#[pyclass(frozen, module = "streamfold._native")]
pub struct State {
    /// `None` only while it is dropped.
    snapshot: Option<Snapshot>,
    /// A copy of a response in progress with its calls judged, made only if they are asked for.
    judged: OnceLock<Box<Fold>>,
    texts: [OnceLock<Py<PyAny>>; 3],
}

pub fn response(py: Python<'_>, fold: Box<Fold>) -> PyResult<Bound<'_, PyAny>> {
    from_snapshot(py, Snapshot::Concluded(fold))
}

pub fn from_snapshot(py: Python<'_>, snapshot: Snapshot) -> PyResult<Bound<'_, PyAny>> {
    RESPONSE
        .build(
            py,
            [Bound::new(
                py,
                State { snapshot: Some(snapshot), judged: OnceLock::new(), texts: [const { OnceLock::new() }; 3] },
            )?
            .into_any()],
        )
        .map_err(|error| *error)
}

pub fn name(bytes: &[u8]) -> Option<std::borrow::Cow<'_, str>> {
    (!bytes.is_empty()).then(|| text::clean(bytes))
}

type Object<'py> = PyResult<Bound<'py, PyAny>>;

/// A `CallState` of `state.py`.
pub fn call_state<'py>(py: Python<'py>, call: &Call) -> Object<'py> {
    let kind = match call.kind {
        CallKind::Server => "server",
        _ if !call.is_offered() => "withdrawn",
        CallKind::Custom => "custom",
        _ => "function",
    };
    let (id, namespace) = (name(call.id.as_bytes()), name(call.namespace.as_bytes()));
    (id, &call.name, call.arguments.clean(), kind, call.is_valid, namespace).into_bound_py_any(py)
}

fn calls<'py>(py: Python<'py>, choice: Option<&Choice>) -> Object<'py> {
    let calls = choice.map_or_default(|choice| &choice.calls.list[..]).iter().map(|call| call_state(py, call));
    Ok(PyList::new(py, calls.collect::<PyResult<Vec<_>>>()?)?.into_any())
}

/// `items` are JSON values with commas between them, and perhaps after the last.
fn json_list<'py>(py: Python<'py>, items: &[u8]) -> Bound<'py, PyBytes> {
    PyBytes::new(py, &[b"[", items.trim_suffix(b","), b"]"].concat())
}

impl Drop for State {
    fn drop(&mut self) {
        if let Some(Snapshot::Concluded(fold)) = self.snapshot.take() {
            let is_huge = fold.size > HUGE_BYTES;
            fold.recycle();
            if is_huge {
                return_free_memory();
            }
        }
    }
}

/// glibc keeps freed blocks of up to 32 MiB for as long as anything lives above them in its heap.
fn return_free_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    {
        // SAFETY: this is glibc's signature, and it may be called at any time, from any thread.
        unsafe extern "C" {
            safe fn malloc_trim(pad: usize) -> std::ffi::c_int;
        }
        malloc_trim(0);
    }
}

impl State {
    #[inline(always)]
    fn fold(&self) -> &Fold {
        match self.snapshot.as_ref().expect("it is alive") {
            Snapshot::Concluded(fold) => fold,
            Snapshot::InProgress(fold) => fold,
        }
    }

    fn judged(&self) -> &Fold {
        let Some(Snapshot::InProgress(fold)) = &self.snapshot else { return self.fold() };
        self.judged.get_or_init(|| {
            let mut copy = Box::new(Fold::clone(fold));
            copy.judge_calls();
            copy
        })
    }

    fn channel(&self, py: Python, channel: Channel) -> PyResult<&Py<PyAny>> {
        let cell = &self.texts[channel as usize];
        if let Some(text) = cell.get() {
            return Ok(text);
        }
        // Built outside the cell's lock, which so never waits for Python.
        let bytes = self.fold().choices.first().map_or_default(|choice| &choice.texts[channel as usize].bytes[..]);
        let text = strings::cleaned(py, bytes).map_err(|error| *error)?.unbind();
        Ok(cell.get_or_init(|| text))
    }
}

#[pymethods]
impl State {
    #[getter]
    fn format(&self) -> Option<&'static str> {
        self.fold().format.map(|format| format.name)
    }

    #[getter]
    fn status<'py>(&self, py: Python<'py>) -> Object<'py> {
        strings::from_str(py, self.fold().status().name()).map_err(|error| *error)
    }

    #[getter]
    fn error(&self) -> Option<&str> {
        self.fold().error.as_deref()
    }

    #[getter]
    fn error_code(&self) -> Option<&str> {
        self.fold().error_code.as_deref()
    }

    #[getter]
    fn key(&self) -> Option<&str> {
        self.fold().key.as_deref()
    }

    #[getter]
    fn meta(&self) -> Option<&str> {
        self.fold().meta.as_deref()
    }

    #[getter]
    fn id<'py>(&self, py: Python<'py>) -> Object<'py> {
        name(&self.fold().id).into_bound_py_any(py)
    }

    #[getter]
    fn model<'py>(&self, py: Python<'py>) -> Object<'py> {
        name(&self.fold().model).into_bound_py_any(py)
    }

    #[getter]
    fn http_status(&self) -> Option<i64> {
        self.fold().http_status
    }

    #[getter]
    fn started_at(&self) -> Option<i64> {
        self.fold().started_at()
    }

    #[getter]
    fn record_count(&self) -> u64 {
        self.fold().record_count
    }

    #[getter]
    fn line(&self) -> Option<u64> {
        self.fold().position().map(|at| at.line)
    }

    #[getter]
    fn byte_offset(&self) -> Option<u64> {
        self.fold().position().map(|at| at.offset)
    }

    #[getter]
    fn text(&self, py: Python) -> PyResult<&Py<PyAny>> {
        self.channel(py, Channel::Text)
    }

    #[getter]
    fn thinking(&self, py: Python) -> PyResult<&Py<PyAny>> {
        self.channel(py, Channel::Thinking)
    }

    #[getter]
    fn refusal(&self, py: Python) -> PyResult<&Py<PyAny>> {
        self.channel(py, Channel::Refusal)
    }

    #[getter]
    fn calls<'py>(&self, py: Python<'py>) -> Object<'py> {
        calls(py, self.judged().choices.first())
    }

    #[getter]
    fn raw_finish_reason(&self) -> Option<&str> {
        self.fold().choices.first().and_then(Choice::raw_finish_reason)
    }

    #[getter]
    fn finish_reason(&self) -> Option<&'static str> {
        self.judged().finish_reason(self.judged().choices.first()?)
    }

    #[getter]
    fn usage<'py>(&self, py: Python<'py>) -> Object<'py> {
        let [prompt, cached, completion, reasoning, cache_writes] = self.fold().usage();
        USAGE.build_tuple(
            py,
            (prompt, cached, completion, reasoning, cache_writes, self.fold().figures.get(Figure::Cost)),
        )
    }

    #[getter]
    fn timings<'py>(&self, py: Python<'py>) -> Object<'py> {
        TIMINGS.build_tuple(py, PyTuple::new(py, (0..8).map(|index| self.fold().timing(index)))?)
    }

    #[getter]
    fn problems(&self) -> Vec<(&str, &str, u64, u64)> {
        let problems = self.fold().problems.list.iter();
        problems.map(|problem| (&*problem.kind, &*problem.detail, problem.at.line, problem.at.offset)).collect()
    }

    #[getter]
    fn last_record<'py>(&self, py: Python<'py>) -> Bound<'py, PyBytes> {
        PyBytes::new(py, &self.fold().last_record)
    }

    #[getter]
    fn kept_records<'py>(&self, py: Python<'py>) -> Bound<'py, PyBytes> {
        let fold = self.fold();
        let last = if fold.is_last_worth_keeping { &fold.last_record[..] } else { b"" };
        json_list(py, &[&fold.kept_records, last].concat())
    }

    #[getter]
    fn choices<'py>(&self, py: Python<'py>) -> PyResult<Vec<Bound<'py, PyAny>>> {
        let build = |choice: &Choice| {
            let [text, thinking, refusal] = choice.texts.each_ref().map(|text| text.clean());
            let (raw_reason, reason) = (choice.raw_finish_reason(), self.fold().finish_reason(choice));
            let (calls, kept) = (calls(py, Some(choice))?, json_list(py, &choice.kept));
            (choice.index, text, thinking, refusal, calls, raw_reason, reason, choice.thinking_field, kept)
                .into_bound_py_any(py)
        };
        self.judged().choices.iter().map(build).collect()
    }
}
