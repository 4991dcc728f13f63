//! The full parser: validates one value, UTF-8 included, and lists its nodes.

use super::scan;
use super::tape::{Json, Kind, NO_FILLS, Node};

pub const MAX_DEPTH: usize = 512;

/// Without `LISTS_NODES` it only validates.
pub struct Parser<'a, const LISTS_NODES: bool> {
    pub bytes: &'a [u8],
    pub tape: &'a mut Vec<Node>,
    /// Whether CR and LF count as whitespace, and whether one was met.
    pub may_span_lines: bool,
    pub is_multiline: bool,
}

impl<const LISTS_NODES: bool> Parser<'_, LISTS_NODES> {
    /// The first byte from `at` that is not whitespace, and its place.
    #[inline(always)]
    fn token(&mut self, mut at: usize) -> Option<(u8, usize)> {
        loop {
            match *self.bytes.get(at)? {
                byte @ b'!'.. => return Some((byte, at)),
                b' ' | b'\t' => {}
                b'\n' | b'\r' if self.may_span_lines => self.is_multiline = true,
                _ => return None,
            }
            at += 1;
        }
    }

    #[inline(always)]
    fn push(&mut self, kind: Kind, start: usize, (end, flags): (usize, u8)) -> usize {
        let (start, next) = (start as u32, self.tape.len() as u32 + 1);
        let (holes_before, holes_through) = (0, 0);
        if LISTS_NODES {
            self.tape.push(Node { start, end: end as u32, next, kind, flags, holes_before, holes_through });
        }
        end
    }

    /// Parses the value at `at`, which stands inside `depth` containers, and returns its end.
    #[inline(always)]
    pub fn value(&mut self, at: usize, depth: usize) -> Option<usize> {
        let bytes = self.bytes;
        let (kind, token) = match *bytes.get(at)? {
            b'"' => (Kind::String, scan::string(bytes, at + 1)?),
            b'{' => return self.container::<b'}'>(at, depth + 1),
            b'[' => return self.container::<b']'>(at, depth + 1),
            b'n' => (Kind::Null, (scan::word(bytes, at, b"null")?, 0)),
            b't' => (Kind::True, (scan::word(bytes, at, b"true")?, 0)),
            b'f' => (Kind::False, (scan::word(bytes, at, b"false")?, 0)),
            _ => (Kind::Number, scan::number(bytes, at)?),
        };
        Some(self.push(kind, at, token))
    }

    fn container<const CLOSE: u8>(&mut self, start: usize, depth: usize) -> Option<usize> {
        if depth > MAX_DEPTH {
            return None;
        }
        let index = self.tape.len();
        self.push(if CLOSE == b'}' { Kind::Object } else { Kind::Array }, start, (0, 0));
        let (mut byte, mut at) = self.token(start + 1)?;
        if byte != CLOSE {
            if CLOSE == b']' && !LISTS_NODES && byte.is_ascii_digit() {
                (byte, at) = self.token(scan::small_integers(self.bytes, at))?;
            }
            loop {
                if CLOSE == b'}' {
                    at = self.key(byte, at)?;
                }
                let end = self.value(at, depth)?;
                match self.token(end)? {
                    (b',', comma) => (byte, at) = self.token(comma + 1)?,
                    (byte, close) if byte == CLOSE => break at = close,
                    _ => return None,
                }
            }
        }
        if LISTS_NODES {
            (self.tape[index].end, self.tape[index].next) = (at as u32 + 1, self.tape.len() as u32);
        }
        Some(at + 1)
    }

    /// Parses a key and its colon, and returns where the value starts.
    #[inline(always)]
    fn key(&mut self, first: u8, at: usize) -> Option<usize> {
        if first != b'"' {
            return None;
        }
        let end = self.push(Kind::String, at, scan::string(self.bytes, at + 1)?);
        match self.token(end)? {
            (b':', colon) => Some(self.token(colon + 1)?.1),
            _ => None,
        }
    }
}

/// The nodes of a value that was parsed in full. Reusing it saves the allocation.
#[derive(Default)]
pub struct Parsed(pub(super) Vec<Node>);

impl Parsed {
    /// Parses the value that `bytes` start with. They must be fewer than 4 GiB.
    pub fn prefix<'a>(&'a mut self, bytes: &'a [u8], may_span_lines: bool) -> Option<Json<'a>> {
        self.0.clear();
        let mut parser = Parser::<true> { bytes, tape: &mut self.0, may_span_lines, is_multiline: false };
        let len = parser.value(0, 0)?;
        let is_multiline = parser.is_multiline;
        Some(Json {
            bytes,
            tape: &self.0,
            fills: &NO_FILLS,
            side_tape: &[],
            steps: &[],
            len,
            is_multiline,
            from_layout: false,
        })
    }

    /// Parses one value with nothing but whitespace around it.
    pub fn whole<'a>(&'a mut self, bytes: &'a [u8]) -> Option<Json<'a>> {
        let bytes = super::text::trim(bytes);
        self.prefix(bytes, true).filter(|json| json.len == bytes.len())
    }
}
