//! The forgiving framing of responses: JSON objects, bare, in SSE fields or in an array.
//!
//! A record is taken at its closing brace, whatever follows. All other text goes to the
//! [`NoiseReader`], which says what it is and where reading resumes.

mod between;
mod long_lines;

use super::event::{Data, Event, is_self_evident};
use super::run::Backoff;
use super::{Carrier, Following, NoiseReader, Record, Run, Sink};
use crate::formats::{self, Reading};
use crate::framing::{BOM, End, Extent, Position, head};
use crate::json::{Cache, Json, Parsed};
use crate::unwrap::Pieces;
use crate::unwrap::containers::PIECE_BYTES;
use crate::unwrap::prefix::{self, Prefix};

const MAX_FIELD_SPACES: usize = 16;
/// What stands before each record of a JSON text sequence.
const RS: u8 = 0x1E;

pub struct RecordFinder {
    pub at: Position,
    /// Made at first need. Finders that take turns may hand one around.
    pub cache: Option<Box<Cache<Reading>>>,
    pub prefix: Prefix,
    /// Whether anything but whitespace has been read.
    pub has_content: bool,
    pub limit: usize,
    /// The scan of a pending document.
    extent: Option<Extent>,
    event: Event,
    /// The last byte that has been read.
    previous: u8,
    in_array: bool,
    /// The latest record was of a response's format.
    had_format: bool,
    /// The carrier of a bare record, should one come next.
    next_carrier: Carrier,
    after_record: bool,
    /// Nothing has come since the start of the input, or since an HTTP head.
    is_before_body: bool,
    /// How many lines of plain text have come since the latest record or HTTP head.
    stray_lines: u32,
    /// The rest of the line is being dropped; it began here, and its length is not reported yet.
    skipping: Option<Option<Position>>,
    backoff: Backoff,
    pieces: Pieces,
    /// Up to which offset a line that may hold pieces is known to hold no LF.
    searched_to: u64,
    is_in_joined_line: bool,
}

impl RecordFinder {
    pub fn new(limit: usize, at: Position, cache: impl Into<Option<Box<Cache<Reading>>>>) -> Self {
        let [has_content, in_array, had_format, after_record] = [false; 4];
        Self {
            at,
            cache: cache.into(),
            prefix: Prefix::default(),
            had_format,
            has_content,
            limit,
            extent: None,
            event: Event::none(),
            previous: b'\n',
            in_array,
            next_carrier: Carrier::Bare,
            after_record,
            is_before_body: at.offset == 0,
            stray_lines: 0,
            skipping: None,
            backoff: Backoff::default(),
            pieces: Pieces::new(limit),
            searched_to: 0,
            is_in_joined_line: false,
        }
    }

    /// Gives up the layouts, for another reader to start with.
    pub fn take_cache(&mut self) -> Option<Box<Cache<Reading>>> {
        self.cache.take()
    }

    /// Reads until `sink` is full or the bytes run out, and returns how many it is done with.
    pub fn step(&mut self, data: &[u8], last: bool, noise_reader: &mut dyn NoiseReader, sink: &mut impl Sink) -> usize {
        let used = self.read(data, last, noise_reader, sink);
        if last && used == data.len() {
            self.end_long_lines(noise_reader, sink);
            self.event.end_input(sink);
        }
        used
    }

    fn read(&mut self, data: &[u8], last: bool, noise_reader: &mut dyn NoiseReader, sink: &mut impl Sink) -> usize {
        let mut used = 0;
        while let Some(&byte) = data.get(used) {
            let length = match byte {
                _ if self.skipping.is_some() => self.skip_line(&data[used..], sink),
                b'\n' | b'\r' => self.line_end(byte, sink),
                b' ' | b'\t' | RS => 1,
                _ if sink.is_full() && !self.is_in_joined_line => break,
                _ => match self.item(data, used, last, noise_reader, sink) {
                    Some(0) => continue,
                    Some(length) => {
                        self.has_content |= byte != BOM[0];
                        length
                    }
                    None => break,
                },
            };
            let start = used;
            (used, self.previous) = (used + length, data[used + length - 1]);
            // Nearly every item ends its line, and a turn of the outer loop costs several times as much.
            while data.get(used) == Some(&b'\n') && self.skipping.is_none() {
                (used, self.previous) = (used + self.line_end(b'\n', sink), b'\n');
            }
            self.at.offset += (used - start) as u64;
        }
        used
    }

    #[inline(always)]
    fn line_end(&mut self, byte: u8, sink: &mut impl Sink) -> usize {
        if self.previous == b'\n' || self.previous == byte {
            self.event.end(sink);
        }
        (self.at.line, self.prefix.line) = (self.at.line + u64::from(byte == b'\n'), None);
        1
    }

    /// Reads what stands at `used`, counting its lines, and returns its length; `None` if that takes more bytes.
    #[inline(always)]
    fn item(
        &mut self,
        data: &[u8],
        used: usize,
        last: bool,
        noise_reader: &mut dyn NoiseReader,
        sink: &mut impl Sink,
    ) -> Option<usize> {
        let rest = &data[used..];
        let (start, failing) = match rest {
            _ if self.pieces.has_open_line() && self.extent.is_none() => {
                return self.piece(rest, last, noise_reader, sink);
            }
            [b'{', ..] => (0, false),
            [b'd', b'a', b't', b'a', b':', b' ', b'{', ..] => (6, false),
            [b'e', b'v', b'e', b'n', b't', b':', ..] => {
                return self.plain_field(rest).or_else(|| self.other(rest, None, last, noise_reader, sink));
            }
            _ if let Some(length) = self.long_line(rest, last, noise_reader, sink)? => return Some(length),
            _ => match (self.prefix.again(head(rest, self.limit)), field_value(rest)) {
                (Some(start), _) => return Some(self.begin_log_line(start, rest, sink)),
                (_, Some((start, failing))) if rest.get(start) == Some(&b'{') => (start, failing),
                (_, field) => return self.other(rest, field, last, noise_reader, sink),
            },
        };
        if self.event.is_holding() {
            return self.release(sink);
        }
        // A record needs room for its line end within the limit.
        let view = head(rest, self.limit - 1);
        if sink.envelope().is_some()
            && start == 0
            && self.extent.is_none()
            && let Some(length) = sink.take_line(view, self.prefix.of_this_line(), self.place(), noise_reader)
        {
            self.had_format = false;
            self.note_record(self.next_carrier);
            return Some(length);
        }
        let failing = failing || start > 0 && self.event.name == b"error";
        let is_event = start > 0 && !self.event.name.is_empty();
        if self.extent.is_none()
            && !failing
            && let Some((json, reading)) =
                self.cache.get_or_insert_default().read(view.get(start..).unwrap_or_default(), true)
            && !(is_event && formats::depends_on(reading, &self.event.name))
            && (start == 0 || !json.is_multiline)
            && (start == 0 || is_self_evident(reading) || rest[start + json.len..].starts_with(b"\n\n"))
        {
            let carrier = if start > 0 { Carrier::Event } else { self.next_carrier };
            let at = if is_event { self.event.at } else { self.prefix.line.unwrap_or(self.at) };
            let record = Record { json: &json, root: 0, reading, carrier, at };
            sink.record_in_line(&record, self.prefix.of_this_line(), noise_reader);
            self.had_format = reading.format.is_some();
            let (mut length, is_multiline) = (start + json.len, json.is_multiline);
            if json.from_layout
                && rest.len() > 2 * length
                && self.backoff.is_due()
                // Before the record stands a prefix, or the line of its event's name, but not both.
                && self.at.line.wrapping_sub(at.line) <= u64::from(self.prefix.line.is_none())
                && let Some(framing) = usize::try_from(self.at.offset.wrapping_sub(at.offset)).ok().filter(|&it| it <= used)
            {
                let (bytes, prefix) = (&data[used - framing..], if is_event { 0 } else { framing });
                // Under `docker logs -t`, a longer line has the time inside it.
                let limit = if self.prefix.line.is_some() { self.limit.min(PIECE_BYTES) } else { self.limit };
                let following =
                    Following { bytes, prefix, start: framing + start, lines_before: self.at.line - at.line, limit };
                let run = sink.run(&record, &following);
                self.backoff.note(run.as_ref().map_or(0, |run| run.count));
                if let Some(Run { end, .. }) = run {
                    (self.at.line, length) = (end.line, (end.offset - self.at.offset) as usize);
                    self.cache.iter_mut().for_each(|cache| cache.expect_change());
                }
            }
            self.note_record(carrier);
            return Some(if is_multiline { self.count_lines(&rest[..length]) } else { length });
        }
        self.awkward_document(rest, (start, failing), last, noise_reader, sink)
    }

    /// Gives out the data that waited for a name. It may fill the sink, so nothing is read with it.
    fn release(&mut self, sink: &mut impl Sink) -> Option<usize> {
        self.event.release(sink);
        Some(0)
    }

    /// A document that is unfinished, damaged, spread over several `data` lines, or read by its event's name.
    #[inline(never)]
    fn awkward_document(
        &mut self,
        rest: &[u8],
        (start, failing): (usize, bool),
        last: bool,
        noise_reader: &mut dyn NoiseReader,
        sink: &mut impl Sink,
    ) -> Option<usize> {
        let view = head(rest, self.limit - 1);
        let known = self.prefix.of_later_lines();
        let extent = self.extent.get_or_insert(Extent::new(start, start > 0));
        let stop = match extent.scan(view, |line| prefix::length_in(line, known)) {
            Some(End::Balanced(end)) => {
                let lines = self.prefix.strip_from_later_lines(&rest[start..end]);
                let joined = (start > 0).then(|| self.event.join(&lines, self.place()));
                if let Some(json) = Parsed::default().whole(joined.as_deref().unwrap_or(&lines)) {
                    self.named_record(&json, (start > 0, failing), noise_reader, sink);
                    return Some(self.count_lines(&rest[..end]));
                }
                end
            }
            Some(End::Broken(at)) => at,
            None if rest.len() >= self.limit => return Some(self.refuse(view, sink)),
            None => last.then_some(rest.len())?,
        };
        self.noise(rest, stop, failing, last, noise_reader, sink)
    }

    fn named_record(
        &mut self,
        json: &Json,
        (in_field, failing): (bool, bool),
        noise_reader: &mut dyn NoiseReader,
        sink: &mut impl Sink,
    ) {
        let name = if in_field { &self.event.name[..] } else { b"" };
        let reading = &formats::read_event(json, if failing { b"error" } else { name });
        let carrier = if in_field { Carrier::Event } else { self.next_carrier };
        let at = if name.is_empty() { self.place() } else { self.event.at };
        if in_field && !is_self_evident(reading) {
            self.event.hold(Data::Record(json.source().to_vec()), at);
        } else {
            sink.record_in_line(
                &Record { json, root: 0, reading, carrier, at },
                self.prefix.of_this_line(),
                noise_reader,
            );
        }
        self.had_format = reading.format.is_some();
        self.note_record(carrier);
        self.extent = None;
    }

    #[inline(always)]
    fn note_record(&mut self, carrier: Carrier) {
        self.event.name.clear();
        self.event.has_data = carrier == Carrier::Event;
        if self.prefix.line.is_none() {
            self.prefix.text.clear();
        }
        self.in_array = matches!(carrier, Carrier::FirstElement | Carrier::Element);
        (self.next_carrier, self.after_record, self.is_before_body) = (Carrier::Bare, true, false);
        self.stray_lines = 0;
    }

    /// Where what is being read is said to stand: a prefix is part of it.
    #[inline(always)]
    fn place(&self) -> Position {
        self.prefix.line.unwrap_or(self.at)
    }

    fn count_lines(&mut self, item: &[u8]) -> usize {
        self.at.line += memchr::memchr_iter(b'\n', item).count() as u64;
        if item.ends_with(b"\n") {
            self.prefix.line = None;
        }
        item.len()
    }
}

/// Where the value of a `data` or `error` field starts, and whether it is the latter.
#[inline(always)]
fn field_value(rest: &[u8]) -> Option<(usize, bool)> {
    let failing = rest.starts_with(b"error:");
    let start = if failing { 6 } else { rest.starts_with(b"data:").then_some(5)? };
    let spaces = rest[start..].iter().take(MAX_FIELD_SPACES).take_while(|byte| b" \t".contains(byte));
    Some((start + spaces.count(), failing))
}
