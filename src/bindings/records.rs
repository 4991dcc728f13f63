//! NDJSON values, SSE events, and the payloads of either.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyInt;

use super::decoder::{Decoder, Item, Machine};
use super::objects::Object;
use super::objects::strings::{self, Repeated};
use super::objects::templates::Templates;
use super::objects::tuples::Tuples;
use super::paths::path_from;
use super::shared::EVENT;
use crate::framing::{Carry, Event, Events, Lines, Position, looks_like_events};
use crate::records::Noise;

enum Framing {
    Lines(Lines),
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
    fn read<'py>(&mut self, py: Python<'py>, bytes: &[u8], may_span_lines: bool) -> Option<(usize, Object<'py>)> {
        match self {
            Self::Values(templates) => templates.read(py, bytes, may_span_lines),
            Self::Tuples(tuples) => tuples.read(py, bytes, may_span_lines),
        }
    }
}

pub struct Records {
    framing: Framing,
    maker: Maker,
    fields: EventFields,
    /// Called with a fault's kind, detail, bytes, line and offset. It raises, or reading goes on.
    on_fault: Option<Py<PyAny>>,
    pub is_stopped: bool,
}

#[pyfunction]
pub fn records(
    framing: &str,
    paths: Option<Vec<Bound<PyAny>>>,
    max_record_bytes: usize,
    on_fault: Py<PyAny>,
) -> PyResult<Decoder> {
    let framing = match framing {
        "ndjson" => Framing::Lines(Lines::new(max_record_bytes)),
        "sse" => Framing::Events(Events::new(max_record_bytes, false)),
        "sse_payloads" => Framing::Payloads(Events::new(max_record_bytes, true)),
        "payloads" => Framing::Unknown(max_record_bytes),
        other => return Err(PyValueError::new_err(format!("unknown framing: {other}"))),
    };
    let maker = match paths {
        Some(paths) => Maker::Tuples(Tuples::new(paths.iter().map(path_from).collect::<PyResult<_>>()?)),
        None => Maker::Values(Templates::default()),
    };
    let records =
        Records { framing, maker, fields: EventFields::default(), on_fault: Some(on_fault), is_stopped: false };
    Ok(Decoder::new(Machine::Records(Box::new(records))))
}

impl Records {
    #[inline(always)]
    pub fn next<'py>(&mut self, py: Python<'py>, carry: &mut Carry, chunk: &mut &[u8], last: bool) -> Item<'py> {
        while !self.is_stopped {
            let Self { maker, fields, .. } = self;
            let result = match &mut self.framing {
                Framing::Lines(lines) => carry.run(chunk, last, |data, last| {
                    lines.step(
                        data,
                        last,
                        #[inline(always)]
                        |bytes: &[u8], may_span_lines| maker.read(py, bytes, may_span_lines),
                    )
                }),
                Framing::Payloads(events) => carry.run(chunk, last, |data, last| {
                    events.step_payload(
                        data,
                        last,
                        #[inline(always)]
                        |bytes: &[u8], may_span_lines| maker.read(py, bytes, may_span_lines),
                    )
                }),
                Framing::Events(events) => {
                    carry.run(chunk, last, |data, last| events.step(data, last, |event| fields.build(py, event)))
                }
                &mut Framing::Unknown(limit) => {
                    self.framing = match carry.run(chunk, last, |data, last| (0, looks_like_events(data, last))) {
                        Some(true) => Framing::Payloads(Events::new(limit, true)),
                        Some(false) => Framing::Lines(Lines::new(limit)),
                        None => break,
                    };
                    continue;
                }
            };
            match result {
                Some(Ok(value)) => return value.map(Some),
                Some(Err(fault)) => self.report(py, fault.kind, "", &fault.bytes, fault.at)?,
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

    pub fn interrupt(&mut self, py: Python, noise: Noise) -> PyResult<()> {
        let at = match &self.framing {
            Framing::Lines(lines) => lines.at,
            Framing::Events(events) | Framing::Payloads(events) => events.at,
            Framing::Unknown(_) => Position::START,
        };
        self.is_stopped = true;
        self.report(py, &noise.kind, &noise.detail, b"", at)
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
        let retry = match event.retry {
            [] => py.None().into_bound(py),
            digits => py.get_type::<PyInt>().call1((digits,))?,
        };
        let text = event.data.bytes();
        // SAFETY: the framer has looked at every byte.
        let data =
            unsafe { if event.data.is_ascii() { strings::from_ascii(py, text) } else { strings::from_utf8(py, text) } };
        EVENT.build(py, [name, data?, self.id.get(py, event.id), retry])
    }
}
