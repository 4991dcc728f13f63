//! Reads the responses of a log from bytes.

use std::sync::Arc;

use super::OpenAtCut;
use super::envelope::Envelope;
use super::streams::Streams;
use crate::framing::Step;
use crate::records::{Noise, NoiseReader, RecordFinder, Sink};
use crate::response::Fold;

pub struct LogReader {
    pub finder: RecordFinder,
    pub log: Streams,
}

impl LogReader {
    /// `limit` is the most input that one response may have.
    pub fn new(finder: RecordFinder, limit: u64) -> Self {
        Self::with_envelopes(finder, limit, Arc::default())
    }

    pub fn with_envelopes(finder: RecordFinder, limit: u64, envelopes: Arc<[Envelope]>) -> Self {
        Self { log: Streams::new(envelopes, finder.limit, limit), finder }
    }

    pub fn step(&mut self, data: &[u8], last: bool, noise_reader: &mut dyn NoiseReader) -> Step<Box<Fold>> {
        if self.log.pauses && !self.log.ready.is_empty() {
            return (0, self.log.ready.pop_front());
        }
        let used = self.finder.step(data, last, noise_reader, &mut self.log);
        if last && used == data.len() {
            self.log.end_input(noise_reader);
        }
        (used, if self.log.pauses { self.log.ready.pop_front() } else { None })
    }

    pub fn open_at_cut(&self) -> Option<OpenAtCut> {
        self.log.open_at_cut().filter(|_| !self.finder.has_open_line())
    }

    /// `interruption` says why the input ended before its time.
    pub fn close(&mut self, interruption: Option<Noise>) {
        interruption.into_iter().for_each(|noise| self.log.noise(noise, self.finder.at));
        self.log.close(self.finder.has_content, self.finder.at);
    }
}
