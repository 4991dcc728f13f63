//! The responses of a log.

use pyo3::prelude::*;

use super::decoder::{Decoder, Item, Machine};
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
pub fn log(limits: (usize, u64)) -> Decoder {
    Decoder::new(Machine::Log(Box::new(Responses::new(limits, Position::START))))
}

impl Responses {
    pub fn new(limits: (usize, u64), start: Position) -> Self {
        let reader = LogReader::new(RecordFinder::new(limits.0, start, Box::default()), limits.1);
        Self { reader, noise_reader: SharedNoiseReader::default() }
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
