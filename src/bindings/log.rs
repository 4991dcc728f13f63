//! The responses of a log.

use pyo3::prelude::*;

use super::decoder::{Decoder, Item, Machine};
use super::envelope::envelopes_of;
use super::noise::SharedNoiseReader;
use super::state;
use crate::framing::{Carry, Position};
use crate::log::LogReader;
use crate::records::RecordFinder;

pub struct Responses {
    pub reader: LogReader,
    pub noise_reader: SharedNoiseReader,
}

#[pyfunction]
#[pyo3(signature = (limits, envelope=None, /))]
pub fn log(py: Python, limits: (usize, u64), envelope: Option<Bound<PyAny>>) -> PyResult<Decoder> {
    Ok(Decoder::new(Machine::Log(Box::new(Responses::new(py, limits, envelope, Position::START)?))))
}

impl Responses {
    pub fn new(py: Python, limits: (usize, u64), envelope: Option<Bound<PyAny>>, start: Position) -> PyResult<Self> {
        let finder = RecordFinder::new(limits.0, start, None);
        let reader = LogReader::new(finder, limits.1, envelopes_of(py, envelope.as_ref())?);
        Ok(Self { reader, noise_reader: SharedNoiseReader::new(envelope.map(Bound::unbind)) })
    }

    pub fn read(&mut self, carry: &mut Carry, chunk: &mut &[u8], last: bool) -> Option<Box<crate::response::Fold>> {
        carry.run(chunk, last, |data, last| self.reader.step(data, last, &mut self.noise_reader))
    }

    pub fn next<'py>(&mut self, py: Python<'py>, carry: &mut Carry, chunk: &mut &[u8], last: bool) -> Item<'py> {
        let fold = self.read(carry, chunk, last);
        self.noise_reader.raise()?;
        Ok(fold.map(|fold| state::response(py, fold)).transpose()?)
    }
}
