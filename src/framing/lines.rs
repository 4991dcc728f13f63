//! NDJSON: one value a line.

use super::{BOM, Fault, Position, Step, Text, bom_length};

/// What a crash or logrotate's `copytruncate` leaves. Fewer NULs may be part of a wide character.
const GAP: &[u8] = &[0; 4];

pub struct Lines {
    pub at: Position,
    pub limit: usize,
    /// How much of the pending line is known to hold no LF.
    searched: usize,
    state: State,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Reading,
    InRefusedLine,
    InGap,
}

impl Lines {
    pub fn new(limit: usize, at: Position) -> Self {
        Self { at, limit, searched: 0, state: State::Reading }
    }

    #[inline(always)]
    pub fn is_at_line_start(&self) -> bool {
        self.searched == 0 && self.state == State::Reading
    }

    /// The next line with its line end, and its position. A gap of NULs ends a line too, and is a fault.
    #[inline]
    pub fn next(&mut self, data: &[u8], last: bool) -> Step<Text> {
        let Some(mut used) = bom_length(data, self.at, last) else { return (0, None) };
        self.at.offset += used as u64;
        self.searched = self.searched.saturating_sub(used);
        while used < data.len() {
            let (rest, at) = (&data[used..], self.at);
            if self.state == State::InGap || rest.starts_with(GAP) {
                let length = rest.iter().take_while(|&&byte| byte == 0).count();
                let is_new = self.state != State::InGap;
                (self.state, self.searched) = (if length < rest.len() { State::Reading } else { State::InGap }, 0);
                (used, self.at.offset) = (used + length, at.offset + length as u64);
                if is_new {
                    return (used, Some(Err(Fault::new("nul_gap", b"", at))));
                }
                continue;
            }
            let (length, has_ended) = self.measure(rest, last);
            let was_refused = self.state == State::InRefusedLine;
            let is_refused = was_refused || length > self.limit;
            if !has_ended && (!is_refused || length == 0) {
                self.searched = length;
                break;
            }
            (self.searched, self.state) = (0, if has_ended { State::Reading } else { State::InRefusedLine });
            self.at =
                Position { line: at.line + u64::from(rest[length - 1] == b'\n'), offset: at.offset + length as u64 };
            used += length;
            match (was_refused, is_refused) {
                (true, _) => {}
                (_, true) => return (used, Some(Err(Fault::new("record_too_large", b"", at)))),
                _ => return (used, Some(Ok((used - length..used, at.into())))),
            }
        }
        (used, None)
    }

    /// How many bytes surely belong to the line that `rest` starts with, and whether that is all of it.
    #[inline(always)]
    fn measure(&self, rest: &[u8], last: bool) -> (usize, bool) {
        for at in memchr::memchr2_iter(b'\n', 0, &rest[self.searched..]).map(|found| self.searched + found) {
            match &rest[at..] {
                [b'\n', ..] => return (at + 1, true),
                nuls if nuls.starts_with(GAP) => return (at, true),
                nuls if !last && GAP.starts_with(nuls) => return (at, false),
                _ => {}
            }
        }
        (rest.len(), last)
    }

    /// The line that has just been read, and its position, given the bytes that reading it used.
    #[cold]
    pub fn latest<'a>(&self, used: &'a [u8]) -> (&'a [u8], Position) {
        let content = used.trim_suffix(b"\n");
        let mut line = &used[memchr::memrchr2(b'\n', 0, content).map_or(0, |end| end + 1)..];
        if self.at.offset == line.len() as u64 {
            line = line.trim_prefix(BOM);
        }
        let (line_ends, length) = (u64::from(content.len() < used.len()), line.len() as u64);
        (line, Position { line: self.at.line - line_ends, offset: self.at.offset - length })
    }
}

/// Joining files leaves byte order marks at the starts of lines, and RFC 7464 puts a record separator there.
pub fn without_marks(mut line: &[u8]) -> &[u8] {
    while let Some(rest) = line.strip_prefix(BOM).or(line.strip_prefix(b"\x1E")) {
        line = rest;
    }
    line
}
