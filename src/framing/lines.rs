//! NDJSON: one value a line.

use super::{BOM, Fault, Position, ReadValue, Step, bom_length, head};
use crate::json::text;

pub struct Lines {
    pub at: Position,
    limit: usize,
    /// How much of the pending line is known to hold no LF.
    searched: usize,
    /// The pending line has been refused.
    skipping: bool,
}

impl Lines {
    pub fn new(limit: usize) -> Self {
        Self { at: Position::START, limit, searched: 0, skipping: false }
    }

    pub fn start_at(&mut self, at: Position) {
        *self = Self { at, ..Self::new(self.limit) };
    }

    /// Whether `step` accepts a value of this length, given the two arguments that it passed to `read`.
    #[inline(always)]
    pub fn ends_after(bytes: &[u8], length: usize, is_trimmed: bool) -> bool {
        if is_trimmed { length == bytes.len() } else { matches!(bytes[length..], [b'\n', ..] | [b'\r', b'\n', ..]) }
    }

    /// A fault for the line that `step` has just accepted, given the bytes that it used.
    #[cold]
    pub fn refuse(&self, kind: &'static str, used: &[u8]) -> Box<Fault> {
        let content = used.trim_suffix(b"\n");
        let mut line = &used[memchr::memrchr(b'\n', content).map_or(0, |end| end + 1)..];
        if self.at.offset == line.len() as u64 {
            line = line.trim_prefix(BOM);
        }
        let (line_ends, length) = (u64::from(content.len() < used.len()), line.len() as u64);
        Fault::new(kind, line, Position { line: self.at.line - line_ends, offset: self.at.offset - length })
    }

    #[inline(always)]
    pub fn step<T>(&mut self, data: &[u8], last: bool, mut read: impl ReadValue<T>) -> Step<Result<T, Box<Fault>>> {
        // The common line needs no search for its end: the value ends there.
        if self.searched == 0
            && !self.skipping
            && let view = head(data, self.limit)
            && let Some((length, value)) = read(view, false)
            && let [b'\n', rest @ ..] | [b'\r', b'\n', rest @ ..] = &view[length..]
        {
            let used = view.len() - rest.len();
            self.at = Position { line: self.at.line + 1, offset: self.at.offset + used as u64 };
            return (used, Some(Ok(value)));
        }
        self.step_by_line(data, last, read)
    }

    #[inline(never)]
    fn step_by_line<T>(&mut self, data: &[u8], last: bool, mut read: impl ReadValue<T>) -> Step<Result<T, Box<Fault>>> {
        let Some(mut used) = bom_length(data, self.at, last) else { return (0, None) };
        self.at.offset += used as u64;
        self.searched = self.searched.saturating_sub(used);
        while used < data.len() {
            let (rest, at) = (&data[used..], self.at);
            let end = memchr::memchr(b'\n', &rest[self.searched..]).map(|found| self.searched + found + 1);
            let line = &rest[..end.unwrap_or(rest.len())];
            let was_refused = self.skipping;
            let is_refused = was_refused || line.len() > self.limit;
            if end.is_none() && !last && !is_refused {
                self.searched = rest.len();
                break;
            }
            (self.searched, self.skipping) = (0, is_refused && end.is_none());
            self.at = Position { line: at.line + u64::from(end.is_some()), offset: at.offset + line.len() as u64 };
            used += line.len();
            let value = text::trim(without_marks(line));
            let result = match (was_refused, is_refused) {
                (true, _) => continue,
                (_, true) => Err(Fault::new("record_too_large", b"", at)),
                _ if value.is_empty() => continue,
                _ => match read(value, true) {
                    Some((length, result)) if length == value.len() => Ok(result),
                    _ => Err(Fault::new(if end.is_some() { "unreadable" } else { "unreadable_end" }, line, at)),
                },
            };
            return (used, Some(result));
        }
        (used, None)
    }
}

/// Joining files leaves byte order marks at the starts of lines, and RFC 7464 puts a record separator there.
fn without_marks(mut line: &[u8]) -> &[u8] {
    while let Some(rest) = line.strip_prefix(BOM).or(line.strip_prefix(b"\x1E")) {
        line = rest;
    }
    line
}
