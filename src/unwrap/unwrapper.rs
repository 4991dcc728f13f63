//! Turns wrapped lines into frames of plain records.

use super::containers::{self, Entries};
use super::pieces::{Line, Piece, Pieces};
use super::prefix;
use crate::framing::{Fault, Place, Position, Records, frames, without_marks};
use crate::json::{Parsed, text};
use crate::time::time_in;

pub struct Unwrapper {
    records: Records,
    file: Option<u32>,
    entries: Entries,
    pieces: Pieces,
    output: Output,
}

struct Output {
    wants_time: bool,
    /// The latest prefix. The next is likely to differ from it only in its digits.
    prefix: Vec<u8>,
}

impl Unwrapper {
    pub fn new(limit: usize, wants_time: bool) -> Self {
        let (records, output) =
            (Records::new(limit, Position::START, false), Output { wants_time, prefix: Vec::new() });
        Self { records, file: None, entries: Entries::default(), pieces: Pieces::new(limit), output }
    }

    /// Goes on in the next file of a rotated log, with the lines that are open.
    pub fn start_file(&mut self, is_framed: bool) {
        self.records = Records::new(self.records.lines.limit, Position::START, is_framed);
        self.file = Some(self.file.map_or(0, |file| file + 1));
    }

    /// Appends a frame for each line, and returns how many bytes it is done with.
    pub fn step(&mut self, data: &[u8], last: bool, out: &mut Vec<u8>) -> usize {
        let (mut used, file) = (0, self.file.unwrap_or(0));
        loop {
            let rest = &data[used..];
            let (length, text) = self.records.next_text(rest, last);
            used += length;
            match text {
                Some(Ok((span, place))) => self.line(without_marks(&rest[span]), Place { file, ..place }, out),
                Some(Err(mut fault)) => {
                    self.close(out);
                    fault.place.file = file;
                    frames::append_fault(out, &fault);
                }
                None => return used,
            }
        }
    }

    /// Gives up the lines that are open.
    pub fn close(&mut self, out: &mut Vec<u8>) {
        self.pieces.flush(|line| self.output.append(line, out));
    }

    #[inline(always)]
    fn line(&mut self, whole: &[u8], place: Place, out: &mut Vec<u8>) {
        let Self { entries, pieces, output, .. } = self;
        let line = whole.trim_suffix(b"\n").trim_suffix(b"\r");
        let mut take = |line: Line| output.append(line, out);
        let record = text::trim(line);
        let (is_whole, entry) = match record.starts_with(b"{").then(|| entries.read(record, true)).flatten() {
            Some((length, entry)) if length == record.len() => (true, entry),
            _ => (record.is_empty(), containers::cri(line)),
        };
        if let Some(piece) = entry {
            return pieces.add(piece, place, take);
        }
        if !is_whole {
            pieces.flush(&mut take);
        }
        match containers::docker_pieces(line) {
            Some(all) => all.into_iter().for_each(|piece: Piece| pieces.add(piece, place, &mut take)),
            None => take(Line { text: line, stamp: &[], place, damage: None }),
        }
    }
}

impl Output {
    #[inline]
    fn append(&mut self, Line { text, stamp, place, mut damage }: Line, out: &mut Vec<u8>) {
        let (prefix, record) = text.split_at(prefix::before_record(text, &mut self.prefix));
        damage.take_if(|kind| *kind == "unfinished_line" && Parsed::default().whole(record).is_some());
        if let Some(kind) = damage {
            frames::append_fault(out, &Fault::new(kind, text, place));
        } else if !text::trim(without_marks(record)).is_empty() {
            let time = self.wants_time.then(|| time_in(stamp).or_else(|| time_in(prefix))).flatten();
            frames::append(out, Place { time, ..place }, |out| out.extend_from_slice(record));
        }
    }
}
