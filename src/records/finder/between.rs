//! What stands between records: fields, markers, brackets, log lines and noise.

use super::RecordFinder;
use crate::framing::{BOM, OTHER_FIELDS, head};
use crate::json::text;
use crate::records::event::Data;
use crate::records::{Action, Carrier, Noise, NoiseReader, Sink};
use crate::unwrap::prefix::LineStart;

/// How much of a line past the point of failure the capture gets to see.
const WINDOW: usize = 64 * 1024;
/// What a crash or a truncated file leaves. Fewer NULs may be part of a wide character.
const HOLE: &[u8] = &[0; 8];
/// After this many, one more line of plain text tells nothing new, and asking about it would be slow.
const MAX_STRAY_LINES: u32 = 32;

impl RecordFinder {
    /// Anything but a document.
    pub(super) fn other(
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
                // In a log line, a list of other things ends no response.
                if self.had_format || self.prefix.line.is_none() {
                    sink.array_end();
                }
                self.note_record(Carrier::Bare);
            }
            _ if view.starts_with(BOM) => return Some(BOM.len()),
            _ => {
                let failing = field.is_some_and(|(_, failing)| failing || self.event.name == b"error");
                if let Some(length) = self.plain_field(rest) {
                    return Some(length);
                }
                if field.is_none()
                    && let Some(start) = self.log_line(view, last || view.len() < rest.len())?
                {
                    return Some(self.begin_log_line(start, rest, sink));
                }
                return self.noise(rest, 0, failing, last, noise_reader, sink);
            }
        }
        Some(1)
    }

    /// How a logger's line starts, if this is one; `None` if that takes more bytes.
    fn log_line(&self, view: &[u8], is_all: bool) -> Option<Option<LineStart>> {
        let line = &view[..memchr::memchr2(b'\n', b'\r', view).or(is_all.then_some(view.len()))?];
        let more_text =
            || (self.stray_lines >= MAX_STRAY_LINES && is_mere_text(line)).then_some(LineStart::OwnLine(line.len()));
        Some(self.prefix.read(line, self.at).or_else(more_text).filter(|start| match start {
            LineStart::Prefix(_) => true,
            _ if line.len() == WINDOW.min(self.limit) => false,
            // Plain words at the start of a body may be all that an HTTP error has to say.
            LineStart::OwnLine(_) => !self.is_before_body || line.iter().any(|byte| b"[]{}\"".contains(byte)),
            _ => true,
        }))
    }

    #[inline(always)]
    pub(super) fn begin_log_line(&mut self, start: LineStart, line: &[u8], sink: &mut impl Sink) -> usize {
        match start {
            LineStart::Prefix(length) => {
                line[..length].clone_into(&mut self.prefix.text);
                self.prefix.line = Some(self.at);
            }
            LineStart::Blank(_) => self.event.end(sink),
            LineStart::OwnLine(_) => {}
            LineStart::Torn(length) => self.torn_prefix(!matches!(line.get(length), None | Some(b'\r' | b'\n')), sink),
        }
        let (LineStart::Prefix(length)
        | LineStart::Blank(length)
        | LineStart::OwnLine(length)
        | LineStart::Torn(length)) = start;
        length
    }

    #[cold]
    fn torn_prefix(&mut self, is_glued: bool, sink: &mut impl Sink) {
        let action = if is_glued { Action::Glued } else { Action::Torn };
        self.event.release(sink);
        self.event.name.clear();
        sink.noise(Noise { action, kind: "lost_bytes".into(), ..Noise::default() }, self.at);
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
    pub(super) fn plain_field(&mut self, rest: &[u8]) -> Option<usize> {
        let view = head(rest, WINDOW.min(self.limit));
        let start =
            if view.starts_with(b"event: ") { 7 } else { OTHER_FIELDS.iter().find(|it| view.starts_with(it))?.len() };
        let end = start + crate::json::plain_text(&view[start..]);
        if !matches!(view.get(end)?, b'\r' | b'\n') {
            return None;
        }
        if view[0] == b'e' {
            let is_padded = view[start] == b' ' || view[end - 1] == b' ';
            self.event.name.clear();
            text::append(&view[start..], end - start, 0, &mut self.event.name);
            if is_padded {
                self.event.name = self.event.name.trim_ascii().to_vec();
            }
            self.event.at = self.place();
        }
        Some(end)
    }

    /// Asks the capture about `rest`, up to the end of the line that holds `stop`.
    #[cold]
    pub(super) fn noise(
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
        let noise = match sink.envelope() {
            Some(envelope) => noise_reader.read_in_envelope(fragment, envelope),
            None => noise_reader.read(fragment, self.at, self.after_record, failing),
        }?;
        let length = noise.length.clamp(1, fragment.len());
        if is_cut && length == fragment.len() {
            self.skipping = Some(Some(self.at));
        }
        self.is_before_body = match noise.action {
            Action::Skip | Action::ContentType => self.is_before_body,
            action => matches!(action, Action::Head | Action::SameHead),
        };
        self.stray_lines = match noise.action {
            Action::Head | Action::SameHead => 0,
            _ => self.stray_lines.saturating_add(matches!(&*noise.kind, "stray_text" | "not_an_object").into()),
        };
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
        (self.extent, self.after_record, self.prefix.line) = (None, false, None);
        Some(self.count_lines(&fragment[..length]))
    }

    pub(super) fn refuse(&mut self, start: &[u8], sink: &mut impl Sink) -> usize {
        self.event.release(sink);
        sink.noise(too_large(), self.at);
        (self.extent, self.skipping) = (None, Some(None));
        self.event.name.clear();
        self.count_lines(start)
    }

    #[cold]
    pub(super) fn skip_line(&mut self, rest: &[u8], sink: &mut impl Sink) -> usize {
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
}

/// Whether a line holds no part of a record, of a page, or of what curl prints.
fn is_mere_text(line: &[u8]) -> bool {
    let has = |word: &[u8]| line.windows(word.len()).any(|window| window == word);
    memchr::memchr3(b'{', b'}', b'<', line).is_none() && !has(b"HTTP/") && !has(b"curl:") && !has(b"data:")
}

fn too_large() -> Noise {
    Noise { action: Action::Corrupt, kind: "record_too_large".into(), ..Noise::default() }
}
