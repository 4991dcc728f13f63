//! Framing joined to a fold: the two things that read responses from bytes.

use super::{Fold, Log, Single};
use crate::framing::{Aside, Capture, Documents, Sink, Step};

pub struct LogReader {
    pub documents: Documents,
    pub log: Log,
}

impl LogReader {
    pub fn step(&mut self, data: &[u8], last: bool, capture: &mut dyn Capture) -> Step<Box<Fold>> {
        let used = self.documents.step(data, last, capture, &mut self.log);
        (used, if self.log.pauses { self.log.ready.pop_front() } else { None })
    }

    /// `interruption` says why the input ended before its time.
    pub fn close(&mut self, interruption: Option<Aside>) {
        interruption.into_iter().for_each(|aside| self.log.aside(aside, self.documents.at));
        self.log.close(self.documents.has_content, self.documents.at);
    }
}

pub struct ResponseReader {
    pub documents: Documents,
    pub single: Single,
    pub max_response_bytes: u64,
}

impl ResponseReader {
    /// Has a result when there are deltas to take, or when no more input is wanted.
    #[inline]
    pub fn step(&mut self, data: &[u8], last: bool, capture: &mut dyn Capture) -> Step<()> {
        let room = self.max_response_bytes - self.documents.at.offset;
        let is_within = data.len() as u64 <= room;
        let data = if is_within { data } else { &data[..room as usize] };
        let used = self.documents.step(data, last && is_within, capture, &mut self.single);
        if !is_within && !self.single.is_full() {
            self.single.refuse_size(self.documents.at);
        }
        if !self.single.wants_input() {
            self.single.send_the_rest();
        }
        (used, self.single.is_full().then_some(()))
    }

    pub fn close(&mut self, interruption: Option<Aside>) {
        interruption.into_iter().for_each(|aside| self.single.aside(aside, self.documents.at));
        self.single.close();
    }
}
