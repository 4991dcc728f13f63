//! NDJSON values, SSE events, and the payloads of either.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyInt;

use super::decoder::{Decoder, Item, Machine};
use super::objects::Object;
use super::objects::strings::{self, Repeated};
use super::objects::templates::Templates;
use super::objects::tuples::Tuples;
use super::query::{fields_from, filter_from};
use super::shared::EVENT;
use super::table::json_of_path;
use crate::framing::{self, Carry, Event, Events, Place, Position, looks_like_events};
use crate::query::{Filter, Origin};
use crate::records::Noise;

enum Framing {
    Lines(framing::Records),
    Events(Events),
    Payloads(Events),
    /// Payloads, until the first bytes show their framing; it holds the limit.
    Unknown(usize),
}

/// What is made of each JSON value.
enum Maker {
    Values(Templates),
    Tuples(Tuples),
}

impl Maker {
    #[inline(always)]
    fn read<'py>(
        &mut self,
        py: Python<'py>,
        record: (&[u8], bool, Place),
        origin: &mut Origin,
    ) -> Option<(usize, Object<'py>)> {
        match self {
            Self::Values(templates) => templates.read(py, record.0, record.1),
            Self::Tuples(tuples) => tuples.read(py, record, origin),
        }
    }
}

fn lines(limit: usize, is_framed: bool) -> Framing {
    Framing::Lines(framing::Records::new(limit, Position::START, is_framed))
}

pub struct Records {
    framing: Framing,
    filter: Option<Filter>,
    origin: Origin,
    maker: Maker,
    fields: EventFields,
    /// Called with a fault's kind, detail, bytes, line and offset. It raises, or reading goes on.
    on_fault: Option<Py<PyAny>>,
    pub is_stopped: bool,
}

#[pyfunction]
pub fn records(
    framing: &str,
    fields: Option<Vec<Bound<PyAny>>>,
    filter: Option<Bound<PyAny>>,
    path: &str,
    max_record_bytes: usize,
    on_fault: Py<PyAny>,
) -> PyResult<Decoder> {
    let framing = match framing {
        "ndjson" | "frames" => lines(max_record_bytes, framing == "frames"),
        "sse" => Framing::Events(Events::new(max_record_bytes, false)),
        "sse_payloads" => Framing::Payloads(Events::new(max_record_bytes, true)),
        "payloads" => Framing::Unknown(max_record_bytes),
        other => return Err(PyValueError::new_err(format!("unknown framing: {other}"))),
    };
    let maker = match fields {
        Some(fields) => Maker::Tuples(Tuples::new(&fields_from(&fields)?)),
        None => Maker::Values(Templates::default()),
    };
    let (filter, mut origin) = (filter.as_ref().map(filter_from).transpose()?, Origin::default());
    origin.paths.push(json_of_path(path));
    let (fields, on_fault) = (EventFields::default(), Some(on_fault));
    let records = Records { framing, filter, origin, maker, fields, on_fault, is_stopped: false };
    Ok(Decoder::new(Machine::Records(Box::new(records))))
}

#[pyfunction]
pub fn reconnection<'py>(py: Python<'py>, decoder: &Decoder) -> PyResult<(String, Bound<'py, PyAny>)> {
    if let Machine::Records(records) = &decoder.machine
        && let Framing::Events(events) = &records.framing
    {
        return Ok((String::from_utf8_lossy(&events.last_id).into(), retry_from(py, &events.retry)?));
    }
    Err(PyValueError::new_err("this decoder does not read events"))
}

#[inline(always)]
fn retry_from<'py>(py: Python<'py>, digits: &[u8]) -> PyResult<Bound<'py, PyAny>> {
    if digits.is_empty() { Ok(py.None().into_bound(py)) } else { py.get_type::<PyInt>().call1((digits,)) }
}

impl Records {
    #[inline(always)]
    pub fn next<'py>(&mut self, py: Python<'py>, carry: &mut Carry, chunk: &mut &[u8], last: bool) -> Item<'py> {
        while !self.is_stopped {
            let Self { filter, origin, maker, fields, .. } = self;
            let result = match &mut self.framing {
                Framing::Lines(lines) if let Some(filter) = filter => {
                    let mut read =
                        |bytes: &[u8], is_trimmed, place| match filter.read((bytes, is_trimmed, place), origin)? {
                            (_, true) => maker
                                .read(py, (bytes, is_trimmed, place), origin)
                                .map(|(length, value)| (length, Some(value))),
                            (json, false) => Some((json.len, None)),
                        };
                    match carry.run(chunk, last, |data, last| lines.step(data, last, &mut read)).map(Result::transpose)
                    {
                        Some(None) => continue,
                        result => result.flatten(),
                    }
                }
                Framing::Lines(lines) => carry.run(chunk, last, |data, last| {
                    lines.step(
                        data,
                        last,
                        #[inline(always)]
                        |bytes: &[u8], is_trimmed, place| maker.read(py, (bytes, is_trimmed, place), origin),
                    )
                }),
                Framing::Payloads(events) => carry.run(chunk, last, |data, last| {
                    events.step_payload(
                        data,
                        last,
                        #[inline(always)]
                        |bytes: &[u8], may_span_lines| {
                            maker.read(py, (bytes, may_span_lines, Position::START.into()), origin)
                        },
                    )
                }),
                Framing::Events(events) => {
                    carry.run(chunk, last, |data, last| events.step(data, last, |event| fields.build(py, event)))
                }
                &mut Framing::Unknown(limit) => {
                    self.framing = match carry.run(chunk, last, |data, last| (0, looks_like_events(data, last))) {
                        Some(true) => Framing::Payloads(Events::new(limit, true)),
                        Some(false) => lines(limit, false),
                        None => break,
                    };
                    continue;
                }
            };
            match result {
                Some(Ok(value)) => return value.map(Some),
                Some(Err(fault)) => self.report(py, fault.kind, &fault.detail, &fault.bytes, fault.place.at)?,
                None => break,
            }
        }
        Ok(None)
    }

    pub fn traverse(&self, visit: &pyo3::PyVisit) -> Result<(), pyo3::PyTraverseError> {
        if let Maker::Values(templates) = &self.maker {
            templates.kept_records().try_for_each(|record| visit.call(record))?;
        }
        visit.call(&self.on_fault)
    }

    pub fn clear(&mut self) {
        (self.on_fault, self.maker, self.is_stopped) = (None, Maker::Values(Templates::default()), true);
    }

    /// Says why the input ended early, or else which of the filter's fields no record had.
    pub fn close(&mut self, py: Python, interruption: Option<Noise>) -> PyResult<()> {
        let at = match &self.framing {
            Framing::Lines(lines) => lines.lines.at,
            Framing::Events(events) | Framing::Payloads(events) => events.at,
            Framing::Unknown(_) => Position::START,
        };
        if std::mem::replace(&mut self.is_stopped, true) {
            return Ok(());
        } else if let Some(noise) = interruption {
            return self.report(py, &noise.kind, &noise.detail, b"", at);
        }
        let found = self.filter.take().and_then(|filter| filter.found).unwrap_or_default();
        let mut unfound = found.iter().enumerate().filter(|(_, is_found)| !**is_found);
        unfound.try_for_each(|(field, _)| self.report(py, "unfound_field", &field.to_string(), b"", at))
    }

    #[cold]
    fn report(&mut self, py: Python, kind: &str, detail: &str, bytes: &[u8], at: Position) -> PyResult<()> {
        let Some(on_fault) = &self.on_fault else { return Ok(()) };
        let outcome = on_fault.bind(py).call1((kind, detail, bytes, at.line, at.offset));
        self.is_stopped |= outcome.is_err();
        outcome.map(drop)
    }
}

#[derive(Default)]
struct EventFields {
    name: Repeated,
    id: Repeated,
}

impl EventFields {
    #[inline]
    fn build<'py>(&mut self, py: Python<'py>, event: Event) -> Object<'py> {
        let name = self.name.get(py, if event.name.is_empty() { b"message" } else { event.name });
        let retry = retry_from(py, event.retry)?;
        let text = event.data.bytes();
        // SAFETY: the framer has looked at every byte.
        let data =
            unsafe { if event.data.is_ascii() { strings::from_ascii(py, text) } else { strings::from_utf8(py, text) } };
        EVENT.build(py, [name, data?, self.id.get(py, event.id), retry])
    }
}
