//! The forgiving framing of responses: JSON objects, bare, in SSE fields or in an array.
//!
//! A record is taken at its closing brace, whatever follows. All other text goes to the
//! [`NoiseReader`], which says what it is and where reading resumes.

use super::event::{Data, Event, OTHER_FIELDS, is_self_evident};
use super::extent::{End, Extent};
use super::run::Backoff;
use super::{Action, Carrier, Following, Noise, NoiseReader, Record, Run, Sink};
use crate::formats::{self, Reading};
use crate::framing::{BOM, Position, head};
use crate::json::{Cache, Json, Parsed};

/// How much of a line past the point of failure the capture gets to see.
const WINDOW: usize = 64 * 1024;
const MAX_FIELD_SPACES: usize = 16;
/// What stands before each record of a JSON text sequence.
const RS: u8 = 0x1E;
/// What a crash or a truncated file leaves. Fewer NULs may be part of a wide character.
const HOLE: &[u8] = &[0; 8];

pub struct RecordFinder {
    pub at: Position,
    cache: Option<Box<Cache<Reading>>>,
    /// Whether anything but whitespace has been read.
    pub has_content: bool,
    limit: usize,
    /// The scan of a pending document.
    extent: Option<Extent>,
    event: Event,
    /// The last byte that has been read.
    previous: u8,
    in_array: bool,
    /// The envelope of a bare record, should one come next.
    next_carrier: Carrier,
    after_record: bool,
    /// The rest of the line is being dropped; it began here, and its length is not reported yet.
    skipping: Option<Option<Position>>,
    backoff: Backoff,
}

impl RecordFinder {
    pub fn new(limit: usize, at: Position, cache: Box<Cache<Reading>>) -> Self {
        let [has_content, in_array, after_record] = [false; 3];
        Self {
            at,
            cache: Some(cache),
            has_content,
            limit,
            extent: None,
            event: Event::none(),
            previous: b'\n',
            in_array,
            next_carrier: Carrier::Bare,
            after_record,
            skipping: None,
            backoff: Backoff::default(),
        }
    }

    /// Gives up the layouts, for another reader to start with.
    pub fn take_cache(&mut self) -> Option<Box<Cache<Reading>>> {
        self.cache.take()
    }

    /// Reads until `sink` is full or the bytes run out, and returns how many it is done with.
    pub fn step(&mut self, data: &[u8], last: bool, noise_reader: &mut dyn NoiseReader, sink: &mut impl Sink) -> usize {
        let mut used = 0;
        while let Some(&byte) = data.get(used) {
            let length = match byte {
                _ if self.skipping.is_some() => self.skip_line(&data[used..], sink),
                b'\n' | b'\r' => {
                    if self.previous == b'\n' || self.previous == byte {
                        self.event.end(sink);
                    }
                    self.at.line += u64::from(byte == b'\n');
                    1
                }
                b' ' | b'\t' | RS => 1,
                _ if sink.is_full() => break,
                _ => match self.item(data, used, last, noise_reader, sink) {
                    Some(0) => continue,
                    Some(length) => {
                        self.has_content |= byte != BOM[0];
                        length
                    }
                    None => break,
                },
            };
            used += length;
            self.at.offset += length as u64;
            self.previous = data[used - 1];
        }
        if last && used == data.len() {
            self.event.end_input(sink);
        }
        used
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
            [b'{', ..] => (0, false),
            [b'd', b'a', b't', b'a', b':', b' ', b'{', ..] => (6, false),
            _ => match field_value(rest) {
                Some((start, failing)) if rest.get(start) == Some(&b'{') => (start, failing),
                field => return self.other(rest, field, last, noise_reader, sink),
            },
        };
        if self.event.is_holding() {
            return self.release(sink);
        }
        // A record needs room for its line end within the limit.
        let view = head(rest, self.limit - 1);
        let failing = failing || start > 0 && self.event.name == b"error";
        let is_event = start > 0 && !self.event.name.is_empty();
        if self.extent.is_none()
            && !failing
            && let Some((json, reading)) =
                self.cache.get_or_insert_default().read(view.get(start..).unwrap_or_default(), true)
            && !(is_event && formats::depends_on(reading, &self.event.name))
            && (start == 0 || is_self_evident(reading) || rest[start + json.len..].starts_with(b"\n\n"))
        {
            let carrier = if start > 0 { Carrier::Event } else { self.next_carrier };
            let at = if is_event { self.event.at } else { self.at };
            let record = Record { json: &json, reading, carrier, at };
            sink.record(&record);
            let (mut length, is_multiline) = (start + json.len, json.is_multiline);
            if json.from_layout
                && rest.len() > 2 * length
                && self.backoff.is_due()
                && let Some(framing) = framing_before(&data[..used], self.at.offset - at.offset)
            {
                let following = Following { bytes: &data[used - framing..], start: framing + start, limit: self.limit };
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
        let stop = match self.extent.get_or_insert(Extent::new(start, start > 0)).scan(view) {
            Some(End::Balanced(end)) => {
                let joined = (start > 0).then(|| self.event.join(&rest[start..end], self.at));
                if let Some(json) = Parsed::default().whole(joined.as_deref().unwrap_or(&rest[..end])) {
                    self.named_record(&json, start > 0, failing, sink);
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

    fn named_record(&mut self, json: &Json, in_field: bool, failing: bool, sink: &mut impl Sink) {
        let name = if in_field { &self.event.name[..] } else { b"" };
        let reading = &formats::read_event(json, if failing { b"error" } else { name });
        let carrier = if in_field { Carrier::Event } else { self.next_carrier };
        let at = if name.is_empty() { self.at } else { self.event.at };
        if in_field && !is_self_evident(reading) {
            self.event.hold(Data::Record(json.source().to_vec()), at);
        } else {
            sink.record(&Record { json, reading, carrier, at });
        }
        self.note_record(carrier);
        self.extent = None;
    }

    #[inline(always)]
    fn note_record(&mut self, carrier: Carrier) {
        self.event.name.clear();
        self.event.has_data = carrier == Carrier::Event;
        self.in_array = matches!(carrier, Carrier::FirstElement | Carrier::Element);
        (self.next_carrier, self.after_record) = (Carrier::Bare, true);
    }

    /// Anything but a document.
    fn other(
        &mut self,
        rest: &[u8],
        field: Option<(usize, bool)>,
        last: bool,
        noise_reader: &mut dyn NoiseReader,
        sink: &mut impl Sink,
    ) -> Option<usize> {
        let view = head(rest, WINDOW.min(self.limit));
        let done_end = match field {
            Some((start, _)) if matches!(view.get(start), Some(b'\r' | b'\n')) => return Some(start),
            Some((start, false)) => view.get(start..start + 6).filter(|value| value == b"[DONE]").map(|_| start + 6),
            _ => view
                .strip_prefix(b"[DONE]")
                .filter(|after| after.first().map_or(last, |end| b"\r\n".contains(end)))
                .map(|_| 6),
        };
        let is_hole = view.starts_with(HOLE) || view[0] == 0 && self.previous == 0;
        match view {
            _ if self.event.is_holding() && (done_end.is_some() || is_hole) => return self.release(sink),
            _ if done_end.is_some() => {
                sink.done_marker();
                self.note_record(Carrier::Event);
                return done_end;
            }
            _ if is_hole => return Some(self.hole(rest, sink)),
            [b'[', b'{' | b' ' | b'\r' | b'\n', ..] => {
                (self.in_array, self.next_carrier) = (true, Carrier::FirstElement)
            }
            [b',', ..] if self.in_array => self.next_carrier = Carrier::Element,
            [b']', ..] if self.in_array && self.event.is_holding() => return self.release(sink),
            [b']', ..] if self.in_array => {
                sink.array_end();
                self.note_record(Carrier::Bare);
            }
            _ if view.starts_with(BOM) => return Some(BOM.len()),
            _ => {
                let failing = field.is_some_and(|(_, failing)| failing || self.event.name == b"error");
                return self.plain_field(view).or_else(|| self.noise(rest, 0, failing, last, noise_reader, sink));
            }
        }
        Some(1)
    }

    /// A run of NULs stands for whole lines that were lost, which matters to a response that goes on after it.
    #[cold]
    fn hole(&mut self, rest: &[u8], sink: &mut impl Sink) -> usize {
        if self.previous != 0 {
            let (kind, detail) = ("lost_bytes".into(), " (a run of NUL bytes)".into());
            sink.noise(Noise { action: Action::Text, kind, detail, ..Noise::default() }, self.at);
            self.event.name.clear();
        }
        rest.iter().take_while(|&&byte| byte == 0).count()
    }

    /// A whole comment or a field other than `data`, with no sign of a record glued to it.
    #[inline(always)]
    fn plain_field(&mut self, view: &[u8]) -> Option<usize> {
        let start = OTHER_FIELDS.iter().find(|field| view.starts_with(field))?.len();
        let end = start + crate::json::plain_text(&view[start..]);
        if !matches!(view.get(end)?, b'\r' | b'\n') {
            return None;
        }
        if view[0] == b'e' {
            view[start..end].trim_ascii().clone_into(&mut self.event.name);
            self.event.at = self.at;
        }
        Some(end)
    }

    /// Asks the capture about `rest`, up to the end of the line that holds `stop`.
    #[cold]
    fn noise(
        &mut self,
        rest: &[u8],
        stop: usize,
        failing: bool,
        last: bool,
        noise_reader: &mut dyn NoiseReader,
        sink: &mut impl Sink,
    ) -> Option<usize> {
        let reach = self.limit.min(stop + WINDOW);
        let window = head(rest, reach);
        let line_end = memchr::memchr(b'\n', &window[stop..]).map(|found| stop + found + 1);
        let is_cut = line_end.is_none() && rest.len() > reach;
        if is_cut && reach == self.limit {
            return Some(self.refuse(window, sink));
        }
        let fragment = &window[..line_end.or((is_cut || last).then_some(window.len()))?];
        let noise = noise_reader.read(fragment, self.at, self.after_record, failing)?;
        let length = noise.length.clamp(1, fragment.len());
        if is_cut && length == fragment.len() {
            self.skipping = Some(Some(self.at));
        }
        let is_data = fragment.starts_with(b"data:");
        let is_plain = is_data && !fragment.iter().any(|byte| b"{}\0".contains(byte));
        if noise.action == Action::Skip && !is_data {
            sink.noise(noise, self.at);
        } else {
            self.event.release(sink);
            if is_plain && noise.action != Action::Error && !is_cut && length == fragment.len() {
                self.event.hold(Data::Text(noise), self.at);
            } else {
                self.event.name.clear();
                sink.noise(noise, self.at);
            }
        }
        (self.extent, self.after_record) = (None, false);
        Some(self.count_lines(&fragment[..length]))
    }

    fn refuse(&mut self, start: &[u8], sink: &mut impl Sink) -> usize {
        self.event.release(sink);
        sink.noise(too_large(), self.at);
        (self.extent, self.skipping) = (None, Some(None));
        self.event.name.clear();
        self.count_lines(start)
    }

    #[cold]
    fn skip_line(&mut self, rest: &[u8], sink: &mut impl Sink) -> usize {
        let line_end = memchr::memchr(b'\n', rest);
        let length = line_end.map_or(rest.len(), |at| at + 1);
        if let Some(Some(start)) = self.skipping
            && self.at.offset + length as u64 - start.offset > self.limit as u64
        {
            sink.noise(too_large(), start);
            self.skipping = Some(None);
        }
        self.skipping = self.skipping.filter(|_| line_end.is_none());
        self.count_lines(&rest[..length])
    }

    fn count_lines(&mut self, item: &[u8]) -> usize {
        self.at.line += memchr::memchr_iter(b'\n', item).count() as u64;
        item.len()
    }
}

/// `length`, if that many bytes end `before` and are nothing but the line of an event's name.
#[inline(always)]
fn framing_before(before: &[u8], length: u64) -> Option<usize> {
    let framing = &before[before.len().checked_sub(length.try_into().ok()?)?..];
    let is_one_line = || memchr::memchr2(b'\n', b'\r', framing.trim_ascii_end()).is_none();
    (framing.is_empty() || is_one_line()).then_some(framing.len())
}

fn too_large() -> Noise {
    Noise { action: Action::Corrupt, kind: "record_too_large".into(), ..Noise::default() }
}

/// Where the value of a `data` or `error` field starts, and whether it is the latter.
#[inline(always)]
fn field_value(rest: &[u8]) -> Option<(usize, bool)> {
    let failing = rest.starts_with(b"error:");
    let start = if failing { 6 } else { rest.starts_with(b"data:").then_some(5)? };
    let spaces = rest[start..].iter().take(MAX_FIELD_SPACES).take_while(|byte| b" \t".contains(byte));
    Some((start + spaces.count(), failing))
}
