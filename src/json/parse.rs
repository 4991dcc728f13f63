//! The full parser: validates one value, UTF-8 included, and tells a builder what it finds.

use super::scan;
use super::token::{Kind, Token};

pub const MAX_DEPTH: usize = 512;
/// Recursion is quicker, but a thread's stack may be as small as 128 KB.
pub(super) const MAX_RECURSION: usize = 48;

/// Returning `None` stops the parser.
pub trait Builder {
    type Value;
    type Open;
    /// Whether it may be told of only some items of a list.
    const MAY_SKIP: bool = false;

    fn scalar(&mut self, token: Token, start: usize) -> Option<Self::Value>;
    fn key(&mut self, token: Token, start: usize) -> Option<Self::Value>;
    fn open(&mut self, kind: Kind, start: usize) -> Option<Self::Open>;
    fn add(&mut self, open: &Self::Open, key: Option<Self::Value>, value: Self::Value) -> Option<()>;
    fn close(&mut self, open: Self::Open, end: usize) -> Option<Self::Value>;
}

/// Builds nothing.
pub struct Validator;

impl Builder for Validator {
    type Value = ();
    type Open = ();
    const MAY_SKIP: bool = true;

    fn scalar(&mut self, _: Token, _: usize) -> Option<()> {
        Some(())
    }

    fn key(&mut self, _: Token, _: usize) -> Option<()> {
        Some(())
    }

    fn open(&mut self, _: Kind, _: usize) -> Option<()> {
        Some(())
    }

    fn add(&mut self, (): &(), _: Option<()>, (): ()) -> Option<()> {
        Some(())
    }

    fn close(&mut self, (): (), _: usize) -> Option<()> {
        Some(())
    }
}

/// Where the value at `at` ends, and its flags. It stands inside `depth` containers.
#[inline(always)]
pub fn skip_value(bytes: &[u8], at: usize, depth: usize, may_span_lines: bool) -> Option<(usize, u8)> {
    match Kind::of(*bytes.get(at)?) {
        Kind::String => scan::string::<32>(bytes, at + 1),
        Kind::Number => scan::number(bytes, at),
        _ => Some((Parser::new(bytes, Validator, may_span_lines).value(at, depth)?.0, 0)),
    }
}

/// The items of a list. For scalars, this is much quicker than a tape.
#[inline(always)]
pub fn items<'a>(list: Token<'a>) -> impl Iterator<Item = Token<'a>> {
    let (bytes, mut at) = (list.bytes, 1);
    std::iter::from_fn(
        #[inline(always)]
        move || {
            while matches!(bytes[at], b',' | ..=b' ') {
                at += 1;
            }
            if at + 1 == list.len {
                return None;
            }
            let (start, flags);
            (start, (at, flags)) = (at, skip_value(bytes, at, 0, true)?);
            Some(Token { bytes: &bytes[start..], len: at - start, kind: Kind::of(bytes[start]), flags })
        },
    )
}

pub struct Parser<'a, B> {
    bytes: &'a [u8],
    pub builder: B,
    /// Whether CR and LF count as whitespace, and whether one was met.
    may_span_lines: bool,
    pub is_multiline: bool,
}

impl<'a, B: Builder> Parser<'a, B> {
    pub fn new(bytes: &'a [u8], builder: B, may_span_lines: bool) -> Self {
        Self { bytes, builder, may_span_lines, is_multiline: false }
    }

    /// The first byte from `at` that is not whitespace, and its place.
    #[inline(always)]
    fn next(&mut self, mut at: usize) -> Option<(u8, usize)> {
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

    /// Parses the value at `at`, which stands inside `depth` containers, and returns its end too.
    #[inline(always)]
    pub fn value(&mut self, at: usize, depth: usize) -> Option<(usize, B::Value)> {
        let bytes = self.bytes;
        match *bytes.get(at)? {
            b'"' => self.scalar(at, Kind::String, scan::string::<32>(bytes, at + 1)?),
            ..b'[' => self.scalar(at, Kind::Number, scan::number(bytes, at)?),
            b'{' => self.container::<b'}'>(at, depth + 1),
            b'[' => self.container::<b']'>(at, depth + 1),
            b't' => self.scalar(at, Kind::True, (scan::word(bytes, at, b"true")?, 0)),
            b'f' => self.scalar(at, Kind::False, (scan::word(bytes, at, b"false")?, 0)),
            _ => self.scalar(at, Kind::Null, (scan::word(bytes, at, b"null")?, 0)),
        }
    }

    #[inline(always)]
    fn scalar(&mut self, at: usize, kind: Kind, (end, flags): (usize, u8)) -> Option<(usize, B::Value)> {
        Some((end, self.builder.scalar(Token { bytes: &self.bytes[at..], len: end - at, kind, flags }, at)?))
    }

    fn container<const CLOSE: u8>(&mut self, start: usize, depth: usize) -> Option<(usize, B::Value)> {
        if depth > MAX_RECURSION {
            return self.deep_container(start, depth);
        }
        let open = self.builder.open(if CLOSE == b'}' { Kind::Object } else { Kind::Array }, start)?;
        let (mut byte, mut at) = self.next(start + 1)?;
        if byte != CLOSE {
            if CLOSE == b']' && B::MAY_SKIP && byte.is_ascii_digit() {
                (byte, at) = self.next(scan::small_integers(self.bytes, at))?;
            }
            loop {
                let mut key = None;
                if CLOSE == b'}' {
                    (at, key) = self.key(byte, at).map(|(at, key)| (at, Some(key)))?;
                }
                let (end, value) = self.value(at, depth)?;
                self.builder.add(&open, key, value)?;
                match self.next(end)? {
                    (b',', comma) => (byte, at) = self.next(comma + 1)?,
                    (byte, close) if byte == CLOSE => break at = close,
                    _ => return None,
                }
            }
        }
        Some((at + 1, self.builder.close(open, at + 1)?))
    }

    /// As `container`, with the open containers in a list instead of on the stack.
    #[cold]
    #[inline(never)]
    fn deep_container(&mut self, mut at: usize, depth: usize) -> Option<(usize, B::Value)> {
        // Each with its closing bracket, and the key whose value is being read.
        let mut stack: Vec<(B::Open, u8, Option<B::Value>)> = Vec::new();
        loop {
            let kind = Kind::of(*self.bytes.get(at)?);
            if !kind.is_container() {
                let (end, value) = self.value(at, depth)?;
                let (open, _, key) = stack.last_mut()?;
                self.builder.add(open, key.take(), value)?;
                at = end;
            } else if depth + stack.len() <= MAX_DEPTH {
                stack.push((self.builder.open(kind, at)?, if kind == Kind::Object { b'}' } else { b']' }, None));
                at += 1;
            } else {
                return None;
            }
            let mut needs_comma = !kind.is_container();
            let mut byte;
            (byte, at) = self.next(at)?;
            while let Some((closed, ..)) = stack.pop_if(|(_, close, _)| *close == byte) {
                let value = self.builder.close(closed, at + 1)?;
                let Some((open, _, key)) = stack.last_mut() else { return Some((at + 1, value)) };
                self.builder.add(open, key.take(), value)?;
                ((byte, at), needs_comma) = (self.next(at + 1)?, true);
            }
            if needs_comma {
                (byte, at) = self.next(at + 1).filter(|_| byte == b',')?;
            }
            if let (_, b'}', key) = stack.last_mut()? {
                (at, *key) = self.key(byte, at).map(|(at, key)| (at, Some(key)))?;
            }
        }
    }

    /// Parses a key and its colon, and returns where the value starts too.
    #[inline(always)]
    fn key(&mut self, first: u8, at: usize) -> Option<(usize, B::Value)> {
        if first != b'"' {
            return None;
        }
        let (end, flags) = scan::string::<32>(self.bytes, at + 1)?;
        let key = self.builder.key(Token { bytes: &self.bytes[at..], len: end - at, kind: Kind::String, flags }, at)?;
        match self.next(end)? {
            (b':', colon) => Some((self.next(colon + 1)?.1, key)),
            _ => None,
        }
    }
}
