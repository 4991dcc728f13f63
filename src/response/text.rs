//! Text that arrives in pieces.

use std::borrow::Cow;

use crate::json::text;

#[derive(Clone, Default)]
pub struct Text {
    pub bytes: Vec<u8>,
    /// How much has gone out in deltas.
    sent: usize,
    /// How much is final, or has been copied to the kept values.
    pub settled: usize,
}

impl Text {
    pub fn clean(&self) -> Cow<'_, str> {
        text::clean(&self.bytes)
    }

    #[inline(always)]
    pub fn has_unsent(&self) -> bool {
        self.sent < self.bytes.len()
    }

    /// Takes back what is not final.
    pub fn drop_unsettled(&mut self) {
        self.bytes.truncate(self.settled);
        self.sent = self.sent.min(self.settled);
    }

    /// What no delta has carried yet. Half a surrogate pair waits for the other, unless it is the end.
    #[inline]
    pub fn unsent(&mut self, is_end: bool) -> String {
        let unsent = match &self.bytes[self.sent..] {
            [start @ .., 0xED, 0xA0..0xB0, _] if !is_end => start,
            all => all,
        };
        self.sent += unsent.len();
        text::clean(unsent).into_owned()
    }

    /// Whether the bytes from `tail` on begin with those from `start` to there.
    pub fn is_restated_from(&self, start: usize, tail: usize) -> bool {
        start == tail || self.bytes[tail..].starts_with(&self.bytes[start..tail])
    }

    /// The bytes from `tail` on, which have just been added, replace what is not final yet, or everything.
    /// Deltas cannot be taken back, so they go on only if those bytes continue them.
    pub fn replace_by_tail(&mut self, tail: usize, everything: bool) {
        let start = if everything { 0 } else { self.settled };
        if tail < self.bytes.len() {
            let continues = self.is_restated_from(start, tail);
            self.bytes.drain(start..tail);
            self.settled = self.bytes.len();
            self.sent = if continues { self.sent } else { self.settled };
        }
    }
}
