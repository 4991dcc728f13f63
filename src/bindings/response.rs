//! One response with its deltas.

use std::cell::Cell;

use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::PyInt;

use super::decoder::{Decoder, Item, Machine};
use super::noise::SharedNoiseReader;
use super::objects::{Object, strings};
use super::shared::{DELTA, TOOL_CALL};
use super::state;
use crate::formats::{Channel, Reading};
use crate::framing::{Carry, Position};
use crate::json::Cache;
use crate::records::{RecordFinder, Sink};
use crate::response::{Delta, DeltaKind, OneResponse, ResponseReader};

thread_local! {
    /// A short stream is over before its layouts are learnt, but the next one will have the same.
    static SPARE_CACHE: Cell<Option<Box<Cache<Reading>>>> = const { Cell::new(None) };
}

pub struct ResponseMachine {
    pub reader: ResponseReader,
    noise_reader: SharedNoiseReader,
    /// The response, once the input has ended.
    last: Option<Py<PyAny>>,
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
    let cache = SPARE_CACHE.take().unwrap_or_default();
    let reader = ResponseReader {
        finder: RecordFinder::new(limits.0, Position::START, cache),
        one: OneResponse::new(http_status, content_type, deltas, [stop_at_end, stop_at_fault]),
        max_response_bytes: limits.1,
    };
    Decoder::new(Machine::Response(Box::new(ResponseMachine {
        reader,
        noise_reader: SharedNoiseReader::default(),
        last: None,
    })))
}

impl Drop for ResponseMachine {
    fn drop(&mut self) {
        let mut cache = self.reader.finder.take_cache();
        cache.iter_mut().for_each(|cache| cache.refresh());
        // The thread may be ending, and then the cache simply goes.
        let _ = SPARE_CACHE.try_with(|spare| spare.set(cache));
    }
}

impl ResponseMachine {
    #[inline(always)]
    pub fn next<'py>(&mut self, py: Python<'py>, carry: &mut Carry, chunk: &mut &[u8], last: bool) -> Item<'py> {
        let Self { reader, noise_reader, .. } = self;
        if !reader.one.is_full() && (last || !chunk.is_empty() || carry.has_unread()) {
            carry.run(chunk, last, |data, last| reader.step(data, last, noise_reader));
            noise_reader.raise()?;
        }
        let delta = reader.one.deltas.as_mut().and_then(|deltas| deltas.pop_front());
        delta.map(|delta| build_delta(py, delta)).transpose()
    }

    pub fn response<'py>(&mut self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        if let Some(last) = &self.last {
            return Ok(last.bind(py).clone());
        }
        let response = state::from_snapshot(py, self.reader.one.snapshot())?;
        self.last = self.reader.one.is_closed.then(|| response.clone().unbind());
        Ok(response)
    }
}

#[inline]
fn build_delta(py: Python<'_>, delta: Delta) -> Object<'_> {
    let none = || py.None().into_bound(py);
    let (text, choice) = (strings::from_str(py, &delta.text)?, PyInt::new(py, delta.choice).into_any());
    let (kind, [index, name, id, call]) = match delta.kind {
        DeltaKind::Of(Channel::Text) => (intern!(py, "text"), [none(), none(), none(), none()]),
        DeltaKind::Of(Channel::Thinking) => (intern!(py, "thinking"), [none(), none(), none(), none()]),
        DeltaKind::Of(Channel::Refusal) => (intern!(py, "refusal"), [none(), none(), none(), none()]),
        DeltaKind::Call(index, name, id, finished) => {
            let id = if id.is_empty() { none() } else { strings::from_str(py, &id)? };
            let call = match finished {
                Some(call) => TOOL_CALL.get(py)?.call1((state::call_state(py, &call)?,))?,
                None => none(),
            };
            (intern!(py, "tool_call"), [PyInt::new(py, index).into_any(), strings::from_str(py, &name)?, id, call])
        }
    };
    DELTA.build(py, [kind.clone().into_any(), text, choice, index, name, id, call])
}
