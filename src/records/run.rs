//! A run: the records that follow one and repeat it, framing and all, but for a piece of text and
//! values that mean nothing. Nearly all of a stream is runs, and they are read in one tight loop.

use std::ops::Range;

use super::Record;
use crate::framing::{Position, head};
use crate::json::{NodeId, Pattern};
use crate::unwrap::prefix::starts_alike;

const MAX_GAP: usize = 8;

/// The bytes from the start of a record's framing on.
pub struct Following<'a> {
    pub bytes: &'a [u8],
    /// The length of the logger's prefix that they start with, whose digits may change.
    pub prefix: usize,
    /// Where the record itself starts in them.
    pub start: usize,
    /// How many line ends stand before that.
    pub lines_before: u64,
    /// The most that one record may take.
    pub limit: usize,
}

pub struct Run<'a> {
    /// All of it, up to the end of its last record.
    pub bytes: &'a [u8],
    pub first: Position,
    pub last: Position,
    /// The position after it.
    pub end: Position,
    pub count: u64,
    /// How many records had text.
    pub filled: u64,
    /// The size of the records without their framing.
    pub size: u64,
    pub last_record: &'a [u8],
    /// Where the last record's time stands in it, unless all have the same.
    pub last_time: Option<Range<usize>>,
}

impl<'a> Following<'a> {
    /// Whether each record stands alone on a line.
    pub fn is_ndjson(&self, record: &Record) -> bool {
        self.start == 0 && matches!(self.gap(record), b"\n" | b"\r\n")
    }

    fn gap(&self, record: &Record) -> &'a [u8] {
        let rest = head(&self.bytes[self.start + record.json.len..], MAX_GAP);
        &rest[..rest.iter().take_while(|byte| matches!(byte, b'\n' | b'\r' | b' ')).count()]
    }

    /// Reads at most `room` bytes of records that repeat `record`, and appends their `text` to `out`.
    #[inline]
    pub fn read(
        &self,
        record: &Record,
        text: NodeId,
        is_fixed: impl Fn(NodeId) -> bool,
        room: u64,
        out: &mut Vec<u8>,
    ) -> Option<Run<'a>> {
        let (gap, Record { json, reading, at, .. }) = (self.gap(record), record);
        let (unit, rest) = self.bytes.split_at(self.start + json.len + gap.len());
        let (prefix, fixed) = unit.split_at(self.prefix);
        let pattern = Pattern::new(json, (fixed, self.start - prefix.len()), (text, reading.time), is_fixed)?;
        let rest = head(rest, room.try_into().unwrap_or(usize::MAX));
        // The blank line between two events has a prefix too, and so is no part of the gap.
        let has_blank = !prefix.is_empty() && rest.get(prefix.len()) == Some(&b'\n');
        let blank = if has_blank { prefix.len() + 1 } else { 0 };
        let repeats = if prefix.is_empty() {
            pattern.read(rest, Some, self.limit, out)
        } else {
            let lead = &[prefix, b"\n", prefix].concat()[prefix.len() + 1 - blank..];
            pattern.read(rest, |at| starts_alike(&rest[at..], lead).then_some(at + lead.len()), self.limit, out)
        };
        if repeats.count == 0 {
            return None;
        }
        let (lines_before, lines_after) =
            (self.lines_before, gap.iter().filter(|&&byte| byte == b'\n').count() as u64 + u64::from(has_blank));
        let place = |units: u64, offset: usize| Position {
            line: at.line + units * (lines_before + lines_after),
            offset: at.offset + (unit.len() + offset) as u64,
        };
        let (start, end) = (repeats.last.start + blank + self.start, repeats.last.end - gap.len());
        let after = place(repeats.count, end);
        Some(Run {
            bytes: &rest[..end],
            first: place(1, blank),
            last: place(repeats.count, repeats.last.start + blank),
            end: Position { line: after.line + lines_before, ..after },
            count: repeats.count,
            filled: repeats.filled,
            size: repeats.last.end as u64 - repeats.count * (blank + self.start + gap.len()) as u64,
            last_record: &rest[start..end],
            last_time: repeats.time.map(|time| time.start - start..time.end - start),
        })
    }
}

/// Looks for runs ever less often while there are none, as in a log of interleaved responses.
#[derive(Default)]
pub struct Backoff {
    failures: u64,
    wait: u64,
}

impl Backoff {
    #[inline(always)]
    pub fn is_due(&mut self) -> bool {
        self.wait = self.wait.saturating_sub(1);
        self.wait == 0
    }

    #[inline(always)]
    pub fn note(&mut self, found: u64) {
        self.failures = 256.min(self.failures + 1).saturating_sub(2 * found);
        self.wait = self.failures / 16;
    }
}
