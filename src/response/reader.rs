//! Reads one response from bytes.

use super::OneResponse;
use crate::framing::Step;
use crate::records::{Noise, NoiseReader, RecordFinder, Sink};

pub struct ResponseReader {
    pub finder: RecordFinder,
    pub one: OneResponse,
    pub max_response_bytes: u64,
}

impl ResponseReader {
    /// Has a result when there are deltas to take, or when no more input is wanted.
    #[inline]
    pub fn step(&mut self, data: &[u8], last: bool, noise_reader: &mut dyn NoiseReader) -> Step<()> {
        self.one.take_back();
        let room = self.max_response_bytes - self.finder.at.offset;
        let is_within = data.len() as u64 <= room;
        let data = if is_within { data } else { &data[..room as usize] };
        let used = self.finder.step(data, last && is_within, noise_reader, &mut self.one);
        if !is_within && !self.one.is_full() {
            self.one.refuse_size(self.finder.at);
        }
        if !self.one.wants_input() {
            self.one.send_the_rest();
        }
        (used, self.one.is_full().then_some(()))
    }

    pub fn close(&mut self, interruption: Option<Noise>) {
        self.one.take_back();
        interruption.into_iter().for_each(|noise| self.one.noise(noise, self.finder.at));
        self.one.close();
    }
}
