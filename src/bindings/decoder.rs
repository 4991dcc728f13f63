//! The iterator behind every reader. It takes chunks as they are pushed, or pulls them from a
//! Python iterator, so no Python frame runs for a record.

use pyo3::exceptions::{PyRuntimeError, PyTypeError};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyIterator, PyTuple};
use pyo3::{PyTraverseError, PyVisit};

use super::log::Responses;
use super::noise::extract_noise;
use super::records::Records;
use super::response::ResponseMachine;
use crate::framing::{Carry, head};
use crate::records::Noise;

pub type Item<'py> = Result<Option<Bound<'py, PyAny>>, Box<PyErr>>;

/// A larger chunk is read in windows of this size, with a look at signals between them: a loop in C, such as
/// `list(reader)`, runs no bytecode, and would not notice Ctrl-C.
const WINDOW_BYTES: usize = 1 << 20;

/// After a line if one ends soon, since a record that is cut is read far more slowly.
#[inline(always)]
fn window_end(chunk: &[u8], start: usize) -> usize {
    let line_end = chunk.get(start + WINDOW_BYTES..).and_then(|rest| memchr::memchr(b'\n', head(rest, WINDOW_BYTES)));
    start + WINDOW_BYTES + line_end.map_or(0, |at| at + 1)
}

pub enum Machine {
    Records(Box<Records>),
    Response(Box<ResponseMachine>),
    Log(Box<Responses>),
}

#[derive(PartialEq)]
enum Input {
    Open,
    Ended,
    Closed,
}

#[pyclass(module = "streamfold._native")]
pub struct Decoder {
    pub(super) machine: Machine,
    carry: Carry,
    chunk: Option<Py<PyBytes>>,
    read: usize,
    /// Where the present window ends in the chunk, or past it.
    window_end: usize,
    chunks: Option<Py<PyIterator>>,
    input: Input,
    interruption: Option<Noise>,
    /// One that `only_delta` took, and found not to be the only one.
    first_delta: Option<Py<PyAny>>,
}

fn exclusive<'py>(decoder: &Bound<'py, Decoder>) -> PyResult<PyRefMut<'py, Decoder>> {
    let message = "this reader is already running, in another thread or in one of its own callbacks";
    decoder.try_borrow_mut().map_err(|_| PyRuntimeError::new_err(message))
}

impl Decoder {
    pub fn new(machine: Machine) -> Self {
        Self {
            machine,
            carry: Carry::default(),
            chunk: None,
            read: 0,
            window_end: 0,
            chunks: None,
            input: Input::Open,
            interruption: None,
            first_delta: None,
        }
    }

    #[inline(always)]
    fn take_in(&mut self, chunk: Bound<PyAny>) -> PyResult<()> {
        let py = chunk.py();
        match chunk.cast_into_exact::<PyBytes>() {
            Ok(mut chunk) => {
                if let Some(old) = self.chunk.take().map(|old| old.into_bound(py))
                    && self.read < old.as_bytes().len()
                {
                    chunk = PyBytes::new(py, &[&old.as_bytes()[self.read..], chunk.as_bytes()].concat());
                }
                (self.window_end, self.read) = (window_end(chunk.as_bytes(), 0), 0);
                self.chunk = Some(chunk.unbind());
            }
            Err(other) => {
                let other = other.into_inner();
                if other.is_instance_of::<PyTuple>() {
                    self.interruption = Some(extract_noise(&other)?);
                } else if !other.is_none() {
                    return Err(PyTypeError::new_err("a chunk must be bytes"));
                }
                self.input = Input::Ended;
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn next<'py>(&mut self, py: Python<'py>) -> Item<'py> {
        loop {
            let chunk = self.chunk.as_ref().map_or_default(|chunk| chunk.as_bytes(py));
            let window = head(chunk, self.window_end);
            let has_more = window.len() < chunk.len();
            let (mut rest, last) = (&window[self.read..], self.input != Input::Open && !has_more);
            let item = match &mut self.machine {
                // The unended line before an interruption is no record, even if it parses.
                Machine::Records(records) => records.next(
                    py,
                    &mut self.carry,
                    &mut rest,
                    last && self.interruption.is_none() && self.input != Input::Closed,
                ),
                Machine::Response(response) => response.next(py, &mut self.carry, &mut rest, last),
                Machine::Log(log) => log.next(py, &mut self.carry, &mut rest, last),
            };
            self.read = window.len() - rest.len();
            if !matches!(item, Ok(None)) || self.input == Input::Closed {
                return item;
            }
            if last {
                self.close(py)?;
                continue;
            }
            if has_more {
                self.window_end = window_end(chunk, self.window_end);
                py.check_signals()?;
                continue;
            }
            if self.is_satisfied() {
                self.read = chunk.len();
                return Ok(None);
            }
            let Some(chunks) = &self.chunks else { return Ok(None) };
            match chunks.bind(py).clone().next().transpose()? {
                Some(chunk) => self.take_in(chunk)?,
                None => self.input = Input::Ended,
            }
        }
    }

    /// The delta of the latest chunk, if that is all that it holds, as it nearly always is in a live stream.
    #[inline(always)]
    fn only_delta<'py>(&mut self, py: Python<'py>) -> Item<'py> {
        let (Machine::Response(response), Some(chunk)) = (&mut self.machine, &self.chunk) else { return Ok(None) };
        let chunk = chunk.as_bytes(py);
        if chunk.len() > self.window_end {
            return Ok(None);
        }
        let mut rest = &chunk[self.read..];
        let delta = response.next(py, &mut self.carry, &mut rest, false);
        self.read = chunk.len() - rest.len();
        let one = &response.reader.one;
        if rest.is_empty() && !self.carry.has_unread() && !one.has_deltas() && one.wants_input() {
            return delta;
        }
        self.first_delta = delta?.map(Bound::unbind);
        Ok(None)
    }

    fn is_satisfied(&self) -> bool {
        matches!(&self.machine, Machine::Response(response) if !response.reader.one.wants_input())
    }

    fn close(&mut self, py: Python) -> PyResult<()> {
        (self.input, self.carry, self.chunk, self.read) = (Input::Closed, Carry::default(), None, 0);
        let interruption = self.interruption.take();
        match &mut self.machine {
            Machine::Records(records) => return records.close(py, interruption),
            Machine::Response(response) => response.reader.close(interruption),
            Machine::Log(log) => log.reader.close(interruption),
        }
        Ok(())
    }

    fn one_response(&mut self) -> PyResult<&mut ResponseMachine> {
        match &mut self.machine {
            Machine::Response(response) => Ok(response),
            _ => Err(PyTypeError::new_err("this decoder does not read one response")),
        }
    }
}

#[pymethods]
impl Decoder {
    fn push(this: &Bound<Self>, chunk: Bound<PyAny>) -> PyResult<()> {
        let mut decoder = exclusive(this)?;
        if decoder.input == Input::Open { decoder.take_in(chunk) } else { Ok(()) }
    }

    fn pull_from(this: &Bound<Self>, chunks: &Bound<PyAny>) -> PyResult<()> {
        let chunks = chunks.try_iter()?.unbind();
        exclusive(this)?.chunks = Some(chunks);
        Ok(())
    }

    fn stop(this: &Bound<Self>) -> PyResult<()> {
        let mut decoder = exclusive(this)?;
        (decoder.input, decoder.carry, decoder.chunk, decoder.read) = (Input::Closed, Carry::default(), None, 0);
        decoder.first_delta = None;
        decoder.machine.forget_output();
        Ok(())
    }

    fn response<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
        exclusive(this)?.one_response()?.response(this.py())
    }

    fn is_done(this: &Bound<Self>) -> PyResult<bool> {
        Ok(exclusive(this)?.one_response()?.reader.one.is_done())
    }

    #[pyo3(signature = (chunk, /))]
    fn step<'py>(this: &Bound<'py, Self>, chunk: Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        let mut decoder = exclusive(this)?;
        if decoder.input == Input::Open {
            decoder.take_in(chunk)?;
            if let Some(delta) = decoder.only_delta(this.py()).map_err(|error| *error)? {
                return Ok(delta);
            }
        }
        Ok(this.clone().into_any())
    }

    fn wants_input(this: &Bound<Self>) -> PyResult<bool> {
        let decoder = exclusive(this)?;
        Ok(decoder.input == Input::Open && !decoder.is_satisfied())
    }

    fn __iter__(this: Bound<Self>) -> Bound<Self> {
        this
    }

    fn __next__<'py>(this: &Bound<'py, Self>) -> PyResult<Option<Bound<'py, PyAny>>> {
        let mut decoder = exclusive(this)?;
        if let Some(delta) = decoder.first_delta.take() {
            return Ok(Some(delta.into_bound(this.py())));
        }
        decoder.next(this.py()).map_err(|error| *error)
    }

    fn __traverse__(&self, visit: PyVisit) -> Result<(), PyTraverseError> {
        visit.call(&self.chunks)?;
        match &self.machine {
            Machine::Records(records) => records.traverse(&visit),
            _ => Ok(()),
        }
    }

    fn __clear__(&mut self) {
        self.chunks = None;
        if let Machine::Records(records) = &mut self.machine {
            records.clear();
        }
    }
}

impl Machine {
    fn forget_output(&mut self) {
        match self {
            Self::Records(records) => records.is_stopped = true,
            Self::Response(response) => response.reader.one.deltas = None,
            Self::Log(log) => log.reader.log.ready.clear(),
        }
    }
}
