//! Where the parts of a response stand in a line that wraps it. `streamfold/_envelopes.py` explains each.

use std::borrow::Cow;
use std::ops::Range;

use crate::formats::Reading;
use crate::json::text::{self, append_bytes};
use crate::json::{self, Json, NodeId, Path};

/// In the order of Python's `Parts`.
#[derive(Clone, Copy)]
pub enum Part {
    Body,
    Key,
    Time,
    Status,
    Error,
    Outcome,
    FirstTokenTime,
    Number,
    End,
    Meta,
}

pub const PARTS: usize = Part::Meta as usize + 1;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Unit {
    Line,
    Piece,
    Response,
}

pub struct Envelope {
    pub marks: Vec<(Path, Option<Vec<u8>>)>,
    pub unit: Unit,
    /// One for each `Part`, and then one for each kept field.
    pub paths: Vec<Option<Path>>,
    pub kept_names: Vec<Vec<u8>>,
}

impl Envelope {
    /// Whether a fully parsed line is in this envelope.
    pub fn wraps(&self, json: &Json) -> bool {
        self.marks.iter().all(|(path, text)| {
            find(path, json).is_some_and(|node| text.as_ref().is_none_or(|text| json.raw(node) == text))
        })
    }

    /// The node that each path leads to.
    pub fn nodes<'a>(&'a self, json: &'a Json) -> impl Iterator<Item = Option<NodeId>> + 'a {
        self.paths.iter().map(|path| find(path.as_ref()?, json))
    }

    pub fn has(&self, part: Part) -> bool {
        self.paths[part as usize].is_some()
    }
}

pub fn find(path: &Path, json: &Json) -> Option<NodeId> {
    path.find(json, &mut |_, _| {})
}

/// A line in an envelope.
#[derive(Clone, Copy)]
pub struct Line<'a> {
    pub envelope: &'a Envelope,
    pub source: &'a [u8],
    /// One for each of the envelope's paths, empty if it leads nowhere.
    pub spans: &'a [Range<usize>],
    pub prefix: &'a [u8],
    /// Its body, if that is a record and has been read already.
    pub record: Option<&'a (Json<'a>, &'a Reading)>,
}

impl<'a> Line<'a> {
    /// The JSON text of a part.
    #[inline(always)]
    pub fn raw(&self, index: usize) -> &'a [u8] {
        &self.source[self.spans[index].clone()]
    }

    /// The same, unless it is absent or null.
    #[inline(always)]
    pub fn get(&self, part: Part) -> Option<&'a [u8]> {
        let span = &self.spans[part as usize];
        (span.start < span.end && self.source[span.start] != b'n').then(|| &self.source[span.clone()])
    }

    #[inline(always)]
    pub fn key(&self) -> Option<Cow<'a, [u8]>> {
        self.get(Part::Key).map(|raw| match raw {
            [b'"', content @ .., b'"'] if !content.iter().fold(false, |any, &byte| any | (byte == b'\\')) => {
                Cow::Borrowed(content)
            }
            _ => Cow::Owned(as_text(raw).into_bytes()),
        })
    }

    #[inline(always)]
    pub fn integer(&self, part: Part) -> Option<u64> {
        let digits = unquoted(self.get(part)?);
        let is_small = (1..=18).contains(&digits.len()) && digits.iter().all(u8::is_ascii_digit);
        is_small.then(|| digits.iter().fold(0, |sum, digit| sum * 10 + u64::from(digit - b'0')))
    }

    #[inline(always)]
    pub fn status(&self) -> Option<i64> {
        self.integer(Part::Status).filter(|status| (100..600).contains(status)).map(|status| status as i64)
    }

    /// Whether it has an error, or a body that is more than plain words.
    #[cold]
    pub fn has_json_or_error(&self) -> bool {
        let (body, mut text) = (self.get(Part::Body).unwrap_or_default(), Vec::new());
        let text = if append_bytes(body, &mut text) { &text } else { body };
        text.contains(&b'{') && text.contains(&b'"') || self.get(Part::Error).is_some()
    }

    /// The text that says when it was written.
    #[inline(always)]
    pub fn time(&self) -> &'a [u8] {
        self.get(Part::Time).unwrap_or(self.prefix)
    }
}

#[inline(always)]
fn unquoted(raw: &[u8]) -> &[u8] {
    if let [b'"', content @ .., b'"'] = raw { content } else { raw }
}

#[cold]
fn as_text(raw: &[u8]) -> String {
    let mut bytes = Vec::new();
    match raw {
        [b'"', content @ .., b'"'] => text::unescape(content, &mut bytes),
        _ => json::dump(raw, &mut bytes),
    }
    text::clean(&bytes).into_owned()
}
