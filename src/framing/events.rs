//! Server-Sent Events, by the WHATWG standard, except that nothing is lost in silence.

use super::{BOM, Fault, Position, ReadValue, Step, bom_length, head};
use crate::json::{self, plain_text, text};

const MAX_LOOKAHEAD: usize = 4096;
const MAX_RETRY_DIGITS: usize = 4300;

/// Whether input that starts with `data` is SSE; `None` while it is too soon to tell.
pub fn looks_like_events(data: &[u8], last: bool) -> Option<bool> {
    let (data, last) = (head(data, MAX_LOOKAHEAD), last || data.len() >= MAX_LOOKAHEAD);
    let text = data.trim_prefix(BOM);
    let first = &text[text.iter().take_while(|byte| b" \t\r\n".contains(byte)).count()..];
    let fields: [&[u8]; 6] = [b"data:", b"event:", b"id:", b"retry:", b"error:", b":"];
    let may_become = BOM.starts_with(data) || fields.iter().any(|field| field.starts_with(first));
    let is_events = fields.iter().any(|field| first.starts_with(field));
    (is_events || last || !may_become).then_some(is_events)
}

/// Valid UTF-8. Only the framer makes one, so an unchecked copy may trust its flag.
#[derive(Clone, Copy)]
pub struct Data<'a> {
    bytes: &'a [u8],
    is_ascii: bool,
}

impl<'a> Data<'a> {
    fn of(text: &'a str) -> Self {
        Self { bytes: text.as_bytes(), is_ascii: text.is_ascii() }
    }

    pub fn bytes(self) -> &'a [u8] {
        self.bytes
    }

    pub fn is_ascii(self) -> bool {
        self.is_ascii
    }
}

/// All of it is valid UTF-8.
pub struct Event<'a> {
    pub name: &'a [u8],
    pub data: Data<'a>,
    pub id: &'a [u8],
    /// Digits, or empty if no retry time was set.
    pub retry: &'a [u8],
    pub at: Position,
}

/// What the lines so far have been.
#[derive(Clone, Copy)]
enum Content {
    Nothing,
    /// Only lines that the standard ignores, from this place on.
    Ignored(Position),
    /// A field or a comment, or a fault that has been reported.
    Events,
}

pub struct Events {
    pub at: Position,
    limit: usize,
    /// Whether events hold JSON. A line that the standard ignores may then hold some too.
    for_payloads: bool,
    name: Vec<u8>,
    /// Each data line so far, with an LF after it.
    data: Vec<u8>,
    id: Vec<u8>,
    /// The id as of the last blank line.
    pub last_id: Vec<u8>,
    /// Digits, or empty if no retry time was set.
    pub retry: Vec<u8>,
    /// Where the pending event began, and its size so far.
    start: Position,
    size: usize,
    searched: usize,
    after_cr: bool,
    skipping_line: bool,
    skipping_event: bool,
    content: Content,
}

impl Events {
    pub fn new(limit: usize, for_payloads: bool) -> Self {
        let (at, [name, data, id, last_id, retry]) = (Position::START, [const { Vec::new() }; 5]);
        let [after_cr, skipping_line, skipping_event] = [false; 3];
        let (start, size, searched) = (at, 0, 0);
        Self {
            at,
            limit,
            for_payloads,
            name,
            data,
            id,
            last_id,
            retry,
            start,
            size,
            searched,
            after_cr,
            skipping_line,
            skipping_event,
            content: Content::Nothing,
        }
    }

    /// The JSON value of the next event that has one.
    #[inline(always)]
    pub fn step_payload<T>(
        &mut self,
        data: &[u8],
        last: bool,
        mut read: impl ReadValue<T>,
    ) -> Step<Result<T, Box<Fault>>> {
        let mut used = 0;
        loop {
            // The common event needs no search for its end: the value ends there.
            if let Some((length, _, value)) = self.common_event(&data[used..], |value| read(value, false)) {
                return (used + length, Some(Ok(value)));
            }
            let (length, result) =
                self.step_by_line(&data[used..], last, |event| match text::trim(event.data.bytes()) {
                    b"" | b"[DONE]" => None,
                    value => Some(match read(value, true) {
                        Some((length, result)) if length == value.len() => Ok(result),
                        _ => Err(Fault::new("unreadable", event.data.bytes(), event.at)),
                    }),
                });
            used += length;
            match result {
                Some(Ok(None)) => {}
                Some(Ok(Some(value))) => return (used, Some(value)),
                Some(Err(fault)) => return (used, Some(Err(fault))),
                None => return (used, None),
            }
        }
    }

    #[inline(always)]
    fn is_between_events(&self) -> bool {
        self.size + self.searched == 0 && !self.skipping_line && !self.skipping_event
    }

    /// Takes a whole event of one `data` line, after one `event` line at most. `read` gets the bytes
    /// from the data on, and returns the data's length and a result.
    #[inline(always)]
    fn common_event<'a, T>(
        &mut self,
        data: &'a [u8],
        read: impl FnOnce(&'a [u8]) -> Option<(usize, T)>,
    ) -> Option<(usize, &'a [u8], T)> {
        let view = self.is_between_events().then(|| head(data, self.limit))?;
        let (mut rest, mut name, mut lines) = (view, &view[..0], 2);
        if let Some(field) = view.strip_prefix(b"event: ") {
            (name, rest) = field.split_at(plain_text(field));
            (rest, lines) = (rest.strip_prefix(b"\n").or_else(|| rest.strip_prefix(b"\r\n"))?, 3);
        }
        let value = rest.strip_prefix(b"data: ")?;
        let (length, result) = read(value)?;
        let ([b'\n', b'\n', rest @ ..] | [b'\r', b'\n', b'\r', b'\n', rest @ ..]) = &value[length..] else {
            return None;
        };
        let used = view.len() - rest.len();
        (self.start, self.after_cr, self.content) = (self.at, false, Content::Events);
        self.at = Position { line: self.at.line + lines, offset: self.at.offset + used as u64 };
        Some((used, name, result))
    }

    #[inline(always)]
    pub fn step<'a, T>(
        &mut self,
        data: &'a [u8],
        last: bool,
        build: impl FnOnce(Event) -> T,
    ) -> Step<Result<T, Box<Fault>>> {
        let line = |value: &'a [u8]| {
            let (length, is_ascii) = json::line(value)?;
            let bytes = &value[..length];
            (is_ascii || text::validated(bytes).is_some()).then_some((length, Data { bytes, is_ascii }))
        };
        match self.common_event(data, line) {
            Some((used, name, data)) => {
                (used, Some(Ok(build(Event { name, data, id: &self.id, retry: &self.retry, at: self.start }))))
            }
            None => self.step_by_line(data, last, build),
        }
    }

    #[inline(never)]
    fn step_by_line<T>(
        &mut self,
        data: &[u8],
        last: bool,
        build: impl FnOnce(Event) -> T,
    ) -> Step<Result<T, Box<Fault>>> {
        let Some(mut used) = bom_length(data, self.at, last) else { return (0, None) };
        self.at.offset += used as u64;
        while used < data.len() {
            if std::mem::take(&mut self.after_cr) && data[used] == b'\n' {
                (used, self.at.offset) = (used + 1, self.at.offset + 1);
                continue;
            }
            let (rest, at) = (&data[used..], self.at);
            let end = match rest[0] {
                b'\n' => Some(0),
                _ => memchr::memchr2(b'\n', b'\r', &rest[self.searched..]).map(|found| self.searched + found),
            };
            let line = &rest[..end.unwrap_or(rest.len())];
            let (length, is_comment) = (line.len() + usize::from(end.is_some()), line.starts_with(b":"));
            let is_blank = line.is_empty() && !self.skipping_line;
            let is_skipped = self.skipping_line || self.skipping_event;
            let is_refused = !is_skipped && !is_blank && length + if is_comment { 0 } else { self.size } > self.limit;
            if end.is_none() && !last && !is_skipped && !is_refused {
                self.searched = rest.len();
                return (used, None);
            }
            used += length;
            self.at = Position { line: at.line + u64::from(end.is_some()), offset: at.offset + length as u64 };
            (self.searched, self.skipping_line) = (0, end.is_none());
            self.after_cr = rest.get(line.len()) == Some(&b'\r');
            if self.size == 0 {
                self.start = at;
            }

            if is_blank {
                self.last_id.clone_from(&self.id);
                let has_data = self.data.pop().is_some();
                if has_data {
                    let event = build(Event {
                        name: &self.name,
                        data: Data::of(&text::clean(&self.data)),
                        id: &self.id,
                        retry: &self.retry,
                        at: self.start,
                    });
                    self.forget_event(false);
                    return (used, Some(Ok(event)));
                }
                self.forget_event(false);
            } else if !is_skipped && let Some(kind) = self.read_line(line, at, end.is_some(), is_refused) {
                self.content = Content::Events;
                let place = if is_comment || kind == "invalid_utf8" || kind == "stray_text" { at } else { self.start };
                if !is_comment && kind != "stray_text" {
                    self.forget_event(true);
                }
                return (used, Some(Err(Fault::new(kind, b"", place))));
            }
        }
        if last && let Content::Ignored(at) = std::mem::replace(&mut self.content, Content::Events) {
            return (used, Some(Err(Fault::new("unreadable_body", b"", at))));
        }
        let is_lost = last && !self.data.is_empty() && !(self.for_payloads && text::trim(&self.data) == b"[DONE]");
        if is_lost {
            self.forget_event(false);
        }
        (used, is_lost.then(|| Err(Fault::new("torn_record", b"", self.start))))
    }

    fn forget_event(&mut self, skip_its_rest: bool) {
        self.name.clear();
        self.data.clear();
        (self.size, self.skipping_event) = (0, skip_its_rest);
    }

    /// Takes in a line that is not blank, or names its fault.
    fn read_line(&mut self, line: &[u8], at: Position, has_end: bool, is_refused: bool) -> Option<&'static str> {
        if is_refused {
            return Some("record_too_large");
        }
        let (field, value) = match line.iter().position(|&byte| byte == b':') {
            Some(colon) => (&line[..colon], line[colon + 1..].strip_prefix(b" ").unwrap_or(&line[colon + 1..])),
            None => (line, &line[line.len()..]),
        };
        if !has_end && (b"data".starts_with(line) || field == b"data" && !(self.for_payloads && value == b"[DONE]")) {
            return Some("torn_record");
        }
        if simdutf8::basic::from_utf8(line).is_err() {
            return Some(if has_end { "invalid_utf8" } else { "torn_record" });
        }
        self.content = match (field, self.content) {
            (b"" | b"data" | b"event" | b"id" | b"retry", _) => Content::Events,
            (_, Content::Nothing) if !text::trim(line).is_empty() => Content::Ignored(at),
            (_, content) => content,
        };
        match field {
            b"" => return None,
            b"data" => {
                self.data.extend_from_slice(value);
                self.data.push(b'\n');
            }
            b"event" => value.clone_into(&mut self.name),
            b"id" if !value.contains(&0) => value.clone_into(&mut self.id),
            b"retry"
                if has_end && (1..=MAX_RETRY_DIGITS).contains(&value.len()) && value.iter().all(u8::is_ascii_digit) =>
            {
                value.clone_into(&mut self.retry)
            }
            b"id" | b"retry" => {}
            _ if self.for_payloads && !text::trim(line).is_empty() => return Some("stray_text"),
            _ => {}
        }
        self.size += line.len() + 1;
        None
    }
}
