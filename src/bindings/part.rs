//! A segment of a log, read without the GIL.

use std::collections::HashMap;

use pyo3::prelude::*;

use super::log::Responses;
use super::noise::extract_noise;
use super::rows::Rows;
use super::without_gil_if_large;
use crate::framing::{Carry, Position};
use crate::log::OpenAtCut;
use crate::response::Fold;

/// Its lines are counted from its own start, since nobody knows yet how many come before.
#[pyclass(module = "streamfold._native")]
pub struct LogPart {
    responses: Responses,
    carry: Carry,
}

type LookedForFields = (u64, HashMap<String, Option<i64>>, bool, Option<i64>);

#[pymethods]
impl LogPart {
    #[new]
    fn new(py: Python, limits: (usize, u64), offset: u64, envelope: Option<Bound<PyAny>>) -> PyResult<Self> {
        let mut responses = Responses::new(py, limits, envelope, Position { line: 1, offset })?;
        responses.reader.log.pauses = false;
        if offset > 0 {
            responses.reader.begin_at_cut();
        }
        Ok(Self { responses, carry: Carry::default() })
    }

    fn feed(&mut self, py: Python, mut block: &[u8]) -> PyResult<()> {
        without_gil_if_large(py, block.len(), || drop(self.responses.read(&mut self.carry, &mut block, false)));
        self.responses.noise_reader.raise()
    }

    /// Feeds whole lines until a place for a cut shows, and returns how many bytes that took.
    fn feed_to_cut(&mut self, py: Python, block: &[u8]) -> PyResult<Option<usize>> {
        let used = py.detach(|| {
            let mut start = 0;
            for end in memchr::memchr_iter(b'\n', block).map(|at| at + 1).chain([block.len()]) {
                self.responses.read(&mut self.carry, &mut &block[std::mem::replace(&mut start, end)..end], false);
                if !self.carry.has_held() && self.responses.reader.open_at_cut().is_some() {
                    return Some(end);
                }
            }
            None
        });
        self.responses.noise_reader.raise().map(|()| used)
    }

    fn close(&mut self, interruption: Option<Bound<PyAny>>) -> PyResult<()> {
        self.responses.read(&mut self.carry, &mut &[][..], true);
        self.responses.noise_reader.raise()?;
        self.responses.reader.close(interruption.as_ref().map(extract_noise).transpose()?);
        Ok(())
    }

    /// The responses that have ended. Those that begin at `before` or later stay.
    fn take(&mut self, before: Option<u64>) -> Rows {
        let ready = &mut self.responses.reader.log.ready;
        let is_earlier = |fold: &Fold| before.zip(fold.position()).is_none_or(|(end, at)| at.offset < end);
        let (earlier, later): (Vec<_>, _) = ready.drain(..).partition(|fold| is_earlier(fold));
        ready.extend(later);
        earlier.into_iter().collect()
    }

    fn has_met_envelope(&self) -> bool {
        self.responses.reader.log.has_unwrapped
    }

    fn open_at_cut(&self, py: Python) -> PyResult<Option<OpenAtCut>> {
        let open_at_cut = self.responses.reader.open_at_cut().filter(|_| !self.carry.has_held());
        Ok(if open_at_cut.is_some() && self.responses.noise_reader.is_in_chunks(py)? { None } else { open_at_cut })
    }

    fn looked_for(&self) -> Option<LookedForFields> {
        let log = &self.responses.reader.log.unkeyed.log;
        log.looked_for.as_ref().map(|looked_for| {
            (log.ends, looked_for.openings.clone(), looked_for.reaches_back, looked_for.earliest_window)
        })
    }
}
