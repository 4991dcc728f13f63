//! One response with its deltas, and the responses of a log.

use std::cell::Cell;

use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::PyInt;

use super::capture::SharedCapture;
use super::decoder::{Decoder, Item, Machine};
use super::slots::DELTA;
use super::{Object, state, strings};
use crate::fold::{Delta, Log, LogReader, ResponseReader, Single, Stop};
use crate::formats::{Channel, Reading};
use crate::framing::{Carry, Documents, Position};
use crate::json::Cache;

thread_local! {
    /// A short stream is over before its layouts are learnt, but the next one will have the same.
    static SPARE_CACHE: Cell<Option<Box<Cache<Reading>>>> = const { Cell::new(None) };
}

pub struct OneResponse {
    pub reader: ResponseReader,
    capture: SharedCapture,
}

#[pyfunction]
pub fn response(
    limits: (usize, u64),
    http_status: Option<i64>,
    content_type: String,
    deltas: bool,
    stop_at_end: bool,
    stop_at_fault: bool,
) -> Decoder {
    let mut cache = SPARE_CACHE.take().unwrap_or_default();
    cache.refresh();
    let reader = ResponseReader {
        documents: Documents::new(limits.0, Position::START, cache),
        single: Single::new(http_status, content_type, deltas, Stop { at_end: stop_at_end, at_fault: stop_at_fault }),
        max_response_bytes: limits.1,
    };
    Decoder::new(Machine::Response(Box::new(OneResponse { reader, capture: SharedCapture::default() })))
}

impl Drop for OneResponse {
    fn drop(&mut self) {
        let cache = self.reader.documents.take_cache();
        // The thread may be ending, and then the cache simply goes.
        let _ = SPARE_CACHE.try_with(|spare| spare.set(cache));
    }
}

impl OneResponse {
    #[inline(always)]
    pub fn next<'py>(&mut self, py: Python<'py>, carry: &mut Carry, chunk: &mut &[u8], last: bool) -> Item<'py> {
        let Self { reader, capture } = self;
        if !reader.single.has_deltas()
            && reader.single.wants_input()
            && (last || !chunk.is_empty() || carry.has_unread())
        {
            carry.run(chunk, last, |data, last| reader.step(data, last, capture));
            capture.raise()?;
        }
        let delta = reader.single.deltas.as_mut().and_then(|deltas| deltas.pop_front());
        delta.map(|delta| build_delta(py, delta)).transpose()
    }

    pub fn response<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        state::response(py, Box::new(self.reader.single.response()))
    }
}

#[inline]
fn build_delta(py: Python<'_>, delta: Delta) -> Object<'_> {
    let kind = match delta.channel {
        Some(Channel::Text) => intern!(py, "text"),
        Some(Channel::Thinking) => intern!(py, "thinking"),
        Some(Channel::Refusal) => intern!(py, "refusal"),
        None => intern!(py, "tool_call"),
    };
    let (index, name) = match delta.call {
        Some((index, name)) => (PyInt::new(py, index).into_any(), strings::from_str(py, &name)?),
        None => (py.None().into_bound(py), py.None().into_bound(py)),
    };
    DELTA.build(
        py,
        [
            kind.clone().into_any(),
            strings::from_str(py, &delta.text)?,
            PyInt::new(py, delta.choice).into_any(),
            index,
            name,
        ],
    )
}

pub struct Responses {
    pub reader: LogReader,
    pub capture: SharedCapture,
}

#[pyfunction]
pub fn log(limits: (usize, u64)) -> Decoder {
    Decoder::new(Machine::Log(Box::new(Responses::new(limits, Position::START))))
}

impl Responses {
    pub fn new(limits: (usize, u64), start: Position) -> Self {
        let reader = LogReader { documents: Documents::new(limits.0, start, Box::default()), log: Log::new(limits.1) };
        Self { reader, capture: SharedCapture::default() }
    }

    pub fn read(&mut self, carry: &mut Carry, chunk: &mut &[u8], last: bool) -> Option<Box<crate::fold::Fold>> {
        carry.run(chunk, last, |data, last| self.reader.step(data, last, &mut self.capture))
    }

    pub fn next<'py>(&mut self, py: Python<'py>, carry: &mut Carry, chunk: &mut &[u8], last: bool) -> Item<'py> {
        let fold = self.read(carry, chunk, last);
        self.capture.raise()?;
        Ok(fold.map(|fold| state::response(py, fold)).transpose()?)
    }
}
