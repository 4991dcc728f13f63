//! What a logger puts before a line, and the lines that a program logs for itself.
//!
//! A prefix begins as log lines do and holds no quote or brace, so the remains of a record never pass for one.

use std::borrow::Cow;

use wide::u8x16;

use super::containers::after_docker_stamp;
use crate::framing::Position;
use crate::json::block;

/// How log lines begin, perhaps in a bracket. `0` stands for any digit, `A` and `a` for any letter of that case.
const CLOCKS: [&[u8]; 8] = [
    b"0000-00-00T00:00",
    b"0000-00-00 00:00",
    b"0000/00/00 00:00",
    b"00:00:00",
    b"Aaa 00 00:00:00",
    b"Aaa  0 00:00:00",
    b"A0000 00:00:00",
    b"0000000000.000",
];
const LEVELS: [&[u8]; 9] =
    [b"TRACE", b"DEBUG", b"INFO", b"NOTICE", b"WARN", b"WARNING", b"ERROR", b"CRITICAL", b"FATAL"];
/// The search for a prefix inside another takes time with the square of its length.
const MAX_SEARCHED_PREFIX: usize = 512;
const FIELDS: [&[u8]; 2] = [b"data:", b"event:"];

/// What a line starts with, and the length of that.
#[derive(Clone, Copy)]
pub enum LineStart {
    /// A stream's text follows it.
    Prefix(usize),
    /// A prefix with nothing after it.
    Blank(usize),
    OwnLine(usize),
    /// A line that breaks off in or just after its prefix.
    Torn(usize),
}

#[derive(Default)]
pub struct Prefix {
    /// That of the latest line of a stream. The next is likely to differ from it only in its digits.
    pub text: Vec<u8>,
    /// Where the present line began, if it has had a prefix.
    pub line: Option<Position>,
    /// Every line is a log line, however it begins.
    pub is_implied: bool,
}

impl Prefix {
    #[inline(always)]
    pub fn of_this_line(&self) -> &[u8] {
        if self.line.is_some() { &self.text } else { &[] }
    }

    /// What the later lines of a document that begins in this one may start with.
    pub fn of_later_lines(&self) -> &[u8] {
        Some(self.of_this_line()).filter(|text| begins_as_log_lines_do(text)).unwrap_or_default()
    }

    pub fn strip_from_later_lines<'a>(&self, document: &'a [u8]) -> Cow<'a, [u8]> {
        let prefix = self.of_later_lines();
        if prefix.is_empty() {
            return Cow::Borrowed(document);
        }
        let lines = document.split_inclusive(|&byte| byte == b'\n');
        lines.flat_map(|line| &line[length_in(line, prefix).unwrap_or(0)..]).copied().collect()
    }

    /// The latest prefix again, if what follows it is plainly a stream's.
    #[inline(always)]
    pub fn again(&self, line: &[u8]) -> Option<LineStart> {
        let (length, after) = (self.text.len(), line.get(self.text.len()..).filter(|_| !self.text.is_empty())?);
        let start = match after {
            [b'\n' | b'\r', ..] => LineStart::Blank(length),
            [b'd', b'a', b't', b'a', b':', ..] | [b'{', b'"', ..] | [b'e', b'v', b'e', b'n', b't', b':', ..] => {
                LineStart::Prefix(length)
            }
            _ => return None,
        };
        is_alike(&line[..length], &self.text).then_some(start)
    }

    /// Reads a line from `at` to its end, without that.
    pub fn read(&self, line: &[u8], at: Position) -> Option<LineStart> {
        if self.line.is_some_and(|start| at.offset == start.offset + self.text.len() as u64) {
            return None;
        }
        if let Some(length) = self.torn_start(line) {
            return Some(LineStart::Torn(length));
        }
        if !self.text.is_empty() && is_alike(line.trim_ascii_end(), self.text.trim_ascii_end()) {
            return Some(LineStart::Blank(line.len()));
        }
        if let Some((start, b"[DONE]" | b"]" | b",")) = line.split_at_checked(self.text.len())
            && !start.is_empty()
            && is_alike(start, &self.text)
        {
            return Some(LineStart::Prefix(start.len()));
        }
        if !(self.is_implied || self.line.is_some() || begins_as_log_lines_do(line)) || line.contains(&0) {
            return None;
        }
        match stream_start(line) {
            Some(length) => (length > 0).then_some(LineStart::Prefix(length)),
            None => (!holds_json(line)).then_some(LineStart::OwnLine(line.len())),
        }
    }

    /// The length of a start like the latest line's that breaks off, at the line's end or before another prefix.
    fn torn_start(&self, line: &[u8]) -> Option<usize> {
        if self.text.is_empty() && !self.is_implied || self.text.len() > MAX_SEARCHED_PREFIX {
            return None;
        }
        let shared = line.iter().zip(self.text.iter().chain(FIELDS[0])).take_while(|&(&a, &b)| fits(a, b)).count();
        let is_between_words = line.ends_with(b" ") || self.text.get(shared) == Some(&b' ');
        if shared == line.len() && shared != self.text.len() && !is_between_words {
            return Some(shared);
        }
        (1..=shared).find(|&at| !self.text.is_empty() && starts_alike(&line[at..], &self.text))
    }
}

#[inline(always)]
fn fits(a: u8, b: u8) -> bool {
    a == b || a.is_ascii_digit() && b.is_ascii_digit()
}

/// Whether two texts differ in nothing but their digits.
#[inline(always)]
fn is_alike(a: &[u8], b: &[u8]) -> bool {
    let shape = |text: &[u8], at: usize| {
        let bytes = u8x16::from_array(block(text, at));
        let digits = bytes - u8x16::splat(b'0');
        bytes - (digits & digits.min(u8x16::splat(9)).simd_eq(digits))
    };
    // The last block overlaps the one before it.
    let mut starts = (0..a.len()).step_by(16).map(|at| at.min(a.len().saturating_sub(16)));
    a.len() == b.len() && starts.all(|at| shape(a, at) == shape(b, at))
}

/// How many bytes of `line` are the prefix: all of it or none. `None` while it is too soon to tell.
pub fn length_in(line: &[u8], prefix: &[u8]) -> Option<usize> {
    match line.len() < prefix.len() {
        true => (!starts_alike(prefix, line)).then_some(0),
        false => Some(if starts_alike(line, prefix) { prefix.len() } else { 0 }),
    }
}

#[inline(always)]
pub fn starts_alike(line: &[u8], prefix: &[u8]) -> bool {
    line.get(..prefix.len()).is_some_and(|start| is_alike(start, prefix))
}

/// The length of the prefix before a line's JSON object, or before nothing; 0 if it has none. `latest` is the one
/// before, and is brought up to date.
#[inline]
pub fn before_record(line: &[u8], latest: &mut Vec<u8>) -> usize {
    if line.starts_with(b"{") {
        return 0;
    } else if starts_alike(line, latest) && line[latest.len()..].starts_with(b"{\"") {
        return latest.len();
    }
    let start = memchr::memchr3(b'{', b'}', b'"', line).unwrap_or(line.len());
    let (prefix, rest) = line.split_at(start);
    // What is torn off a record may begin like a prefix, but not like a log line.
    if rest.starts_with(b"{") && !prefix.contains(&b'\'') && begins_as_log_lines_do(prefix) {
        prefix.clone_into(latest);
        return start;
    }
    let is_bare =
        is_alike(line.trim_ascii_end(), latest.trim_ascii_end()) || after_docker_stamp(line) == Some(line.len());
    if is_bare { line.len() } else { 0 }
}

/// Where a record, an end marker or an event's name begins, if no quote or brace comes before it.
fn stream_start(line: &[u8]) -> Option<usize> {
    let (head, rest) = line.split_at(memchr::memchr3(b'{', b'}', b'"', line).unwrap_or(line.len()));
    // After a single quote it may stand in a `repr`, whose doubled backslashes would change the answer.
    if head.contains(&b'\'') {
        return None;
    }
    let before = |text: &[u8], mark: &[u8]| text.trim_ascii_end().strip_suffix(mark).map(<[u8]>::len);
    match rest {
        [b'{', inside @ ..] if matches!(inside.trim_ascii_start(), [] | [b'"', ..]) => {
            before(head, FIELDS[0]).or(before(head, b"[")).or(Some(head.len()))
        }
        [] => match head.strip_suffix(b"[DONE]") {
            Some(head) => before(head, FIELDS[0]),
            None => {
                let name = head.iter().rev().take_while(|byte| byte.is_ascii_alphanumeric() || b"_.-".contains(byte));
                before(&head[..head.len() - name.count()], FIELDS[1])
            }
        },
        _ => None,
    }
}

/// Whether a line holds the start of a record, or the end of one.
fn holds_json(line: &[u8]) -> bool {
    let [opened, closed] = (*b"{}").map(|brace| memchr::memchr_iter(brace, line).count());
    let has = |text: &[u8]| memchr::memmem::find(line, text).is_some();
    closed > opened || opened > 0 && has(b"{\"") || closed > 0 && has(b"\":")
}

fn begins_as_log_lines_do(mut line: &[u8]) -> bool {
    while let [0x1B, b'[', colour @ ..] = line
        && let [b'm', rest @ ..] = after(colour, |byte| byte.is_ascii_digit() || byte == b';')
    {
        line = rest;
    }
    let inside = line.trim_prefix(b"[");
    let after_name = after(inside, |byte| byte.is_ascii_alphanumeric() || b"_./-".contains(&byte));
    let name = &inside[..inside.len() - after_name.len()];
    let is_address = || name.contains(&b'.') && after(name, |byte| byte.is_ascii_digit() || byte == b'.').is_empty();
    CLOCKS.iter().any(|clock| has_form(inside, clock))
        || match after_name {
            _ if name.is_empty() => false,
            [b']', b' ', ..] => inside.len() < line.len(),
            [b'=', ..] => matches!(name, b"time" | b"ts" | b"level"),
            [b' ' | b':' | b'\t', ..] if LEVELS.contains(&name) => true,
            [b' ', b'-' | b'[', ..] => is_address(),
            [b' ', rest @ ..] => after(rest, |byte| byte == b' ').starts_with(b"|"),
            _ => false,
        }
}

fn after(text: &[u8], test: impl Fn(u8) -> bool) -> &[u8] {
    &text[text.iter().take_while(|&&byte| test(byte)).count()..]
}

pub(super) fn has_form(text: &[u8], form: &[u8]) -> bool {
    let is_of_class = |(byte, class): (&u8, &u8)| match class {
        b'A' => byte.is_ascii_uppercase(),
        b'a' => byte.is_ascii_lowercase(),
        _ => fits(*byte, *class),
    };
    text.len() >= form.len() && text.iter().zip(form).all(is_of_class)
}
