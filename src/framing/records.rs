//! One JSON value after another, from lines or from frames.

use super::{Fault, Lines, Place, Position, Step, Text, frames, head, without_marks};
use crate::json::text;

/// Reads the value that some bytes start with, and gives its length too. If they are *trimmed*, they hold nothing else
/// and may span lines.
pub trait ReadRecord<T>: FnMut(&[u8], bool, Place) -> Option<(usize, T)> {}
impl<T, F: FnMut(&[u8], bool, Place) -> Option<(usize, T)>> ReadRecord<T> for F {}

pub struct Records {
    /// Of frames, it only keeps the position of the latest.
    pub lines: Lines,
    pub is_framed: bool,
}

impl Records {
    pub fn new(limit: usize, at: Position, is_framed: bool) -> Self {
        Self { lines: Lines::new(limit, at), is_framed }
    }

    /// Whether `step` accepts a value of this length, given what it passed to `read`.
    #[inline(always)]
    pub fn ends_after(bytes: &[u8], length: usize, is_trimmed: bool) -> bool {
        if is_trimmed { length == bytes.len() } else { matches!(bytes[length..], [b'\n', ..] | [b'\r', b'\n', ..]) }
    }

    /// The next line with its line end, or a frame's content.
    #[inline(always)]
    pub fn next_text(&mut self, data: &[u8], last: bool) -> Step<Text> {
        if !self.is_framed {
            return self.lines.next(data, last);
        }
        let (used, frame) = frames::next(data);
        if let Some(Ok((_, place))) = frame {
            self.lines.at = place.at;
        }
        (used, frame)
    }

    #[inline(always)]
    pub fn step<T>(&mut self, data: &[u8], last: bool, mut read: impl ReadRecord<T>) -> Step<Result<T, Box<Fault>>> {
        // The common line needs no search for its end: the value ends there.
        if !self.is_framed
            && self.lines.is_at_line_start()
            && let (view, at) = (head(data, self.lines.limit), self.lines.at)
            && let Some((length, value)) = read(view, false, at.into())
            && let [b'\n', rest @ ..] | [b'\r', b'\n', rest @ ..] = &view[length..]
        {
            let used = view.len() - rest.len();
            self.lines.at = Position { line: at.line + 1, offset: at.offset + used as u64 };
            return (used, Some(Ok(value)));
        }
        self.step_by_text(data, last, read)
    }

    #[inline(never)]
    fn step_by_text<T>(
        &mut self,
        data: &[u8],
        last: bool,
        mut read: impl ReadRecord<T>,
    ) -> Step<Result<T, Box<Fault>>> {
        let mut used = 0;
        loop {
            let rest = &data[used..];
            let (length, text) = self.next_text(rest, last);
            used += length;
            let (line, place) = match text {
                Some(Ok((span, place))) => (&rest[span], place),
                Some(Err(fault)) => return (used, Some(Err(fault))),
                None => return (used, None),
            };
            let value = text::trim(without_marks(line));
            if !value.is_empty() {
                let kind = if self.is_framed || line.ends_with(b"\n") { "unreadable" } else { "unreadable_end" };
                let result = read(value, true, place).filter(|(length, _)| *length == value.len());
                return (used, Some(result.map(|(_, result)| result).ok_or_else(|| Fault::new(kind, line, place))));
            }
        }
    }

    /// A fault for the record that `step` has just accepted, given the bytes that it used.
    #[cold]
    pub fn refuse(&self, kind: &'static str, used: &[u8]) -> Box<Fault> {
        if let Some(Ok((span, place))) = self.is_framed.then(|| frames::next(used).1).flatten() {
            return Fault::new(kind, &used[span], place);
        }
        let (line, at) = self.lines.latest(used);
        Fault::new(kind, line, at)
    }
}
