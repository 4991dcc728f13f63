//! Joins a record that was cut by the end of a chunk. Whole records are read where they lie.

use super::{Step, head};

/// A chunk with no line end is added in pieces, so that a limit is met before much is copied.
const MAX_TOP_UP: usize = 64 * 1024;

#[derive(Default)]
pub struct Carry {
    held: Vec<u8>,
    read: usize,
    starved: bool,
}

impl Carry {
    /// Runs `step` until it has a result, or until `chunk` is used up.
    /// With `last`, it goes on to read whatever is left.
    #[inline(always)]
    pub fn run<T>(&mut self, chunk: &mut &[u8], last: bool, mut step: impl FnMut(&[u8], bool) -> Step<T>) -> Option<T> {
        loop {
            let in_place = !self.has_held();
            if !in_place && self.starved && !self.top_up(chunk) && !last {
                return None;
            }
            let is_last = last && (in_place || chunk.is_empty());
            let (used, result) = step(if in_place { chunk } else { &self.held[self.read..] }, is_last);
            if in_place {
                *chunk = &chunk[used..];
            } else {
                self.read += used;
            }
            self.starved = result.is_none();
            if result.is_some() || is_last {
                return result;
            }
            if in_place {
                self.hold(std::mem::take(chunk));
                return None;
            }
        }
    }

    pub fn has_held(&self) -> bool {
        self.read < self.held.len()
    }

    /// Whether `run` has something to do even with no new bytes.
    pub fn has_unread(&self) -> bool {
        self.has_held() && !self.starved
    }

    fn top_up(&mut self, chunk: &mut &[u8]) -> bool {
        let piece = head(chunk, MAX_TOP_UP);
        let length = memchr::memchr(b'\n', piece).map_or(piece.len(), |at| at + 1);
        self.hold(&chunk[..length]);
        *chunk = &chunk[length..];
        length > 0
    }

    #[inline(always)]
    fn hold(&mut self, bytes: &[u8]) {
        if !bytes.is_empty() {
            self.held.drain(..std::mem::take(&mut self.read));
            self.held.extend_from_slice(bytes);
        }
    }
}
