//! Where the parts of a response stand in a line that wraps it. `streamfold/_envelopes.py` explains each.

use std::borrow::Cow;
use std::sync::Arc;

use crate::formats::{Reading, as_text};
use crate::framing::Position;
use crate::json::{ESCAPED, Json, Kind, NodeId, Path, Pin, Plan, text};
use crate::records::{Carrier, Record};

/// In the order of Python's `Parts`.
#[derive(Clone, Copy)]
pub enum EnvelopeField {
    Body,
    Key,
    Time,
    Status,
    Error,
    Outcome,
    FirstTokenTime,
    Number,
    End,
    Cause,
    Exception,
    Meta,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Unit {
    Line,
    Piece,
    Response,
}

pub struct Envelope {
    pub marks: Vec<(Path, Option<Vec<u8>>)>,
    pub unit: Unit,
    /// One for each `EnvelopeField`, and then one for each kept field, whose name is given as JSON.
    pub paths: Vec<Option<Path>>,
    pub kept_names: Arc<[Vec<u8>]>,
}

impl Envelope {
    pub fn has(&self, field: EnvelopeField) -> bool {
        self.paths[field as usize].is_some()
    }
}

/// The plan for a line: its envelope, the node of each of that one's paths, and the reading of a body that is a record.
/// So one layout covers the line and its body.
#[derive(Clone, Default)]
pub struct Wrapped {
    pub envelopes: Arc<[Envelope]>,
    pub number: Option<usize>,
    pub nodes: Vec<Option<NodeId>>,
    pub reading: Reading,
}

impl Plan for Wrapped {
    const HIT_GAIN: i32 = Reading::HIT_GAIN;
    const MAX_LAYOUTS: usize = Reading::MAX_LAYOUTS;

    fn prepare(&mut self, json: &Json, pins: &mut Vec<Pin>) {
        self.reading.read_anew(json, 0, pins);
        let mut find = |path: &Path, least: Pin| {
            let mut pin = |node: NodeId, pin: Pin| pins[node as usize] = pin.max(pins[node as usize]);
            path.find(json, &mut pin).inspect(|&node| pin(node, least))
        };
        let mut is_met = |(path, text): &(Path, Option<Vec<u8>>)| match text {
            Some(text) => find(path, Pin::Exact).is_some_and(|node| json.raw(node) == text),
            None => find(path, Pin::Free).is_some(),
        };
        // Only an envelope that was given, and so has no marks, takes a model's own record for a line.
        let is_open_to = |envelope: &Envelope| envelope.marks.is_empty() || self.reading.format.is_none();
        self.number = self.envelopes.iter().position(|it| is_open_to(it) && it.marks.iter().all(&mut is_met));
        let Some(number) = self.number else { return };
        let paths = self.envelopes[number].paths.iter().enumerate();
        self.nodes =
            paths.map(|(index, path)| find(path.as_ref()?, if index == 0 { Pin::Kind } else { Pin::Free })).collect();
        if let Some(body) = self.nodes[0].filter(|&body| json.kind(body) == Kind::Object) {
            self.reading.read_anew(json, body, pins);
        }
    }

    fn for_layout(&self) -> Self {
        self.clone()
    }
}

pub struct Line<'a> {
    pub envelope: &'a Envelope,
    pub json: &'a Json<'a>,
    pub plan: &'a Wrapped,
    pub prefix: &'a [u8],
    pub at: Position,
}

impl<'a> Line<'a> {
    /// The JSON text of a field, unless it is absent or null.
    #[inline(always)]
    pub fn get(&self, field: EnvelopeField) -> Option<&'a [u8]> {
        Some(self.json.raw(self.plan.nodes[field as usize]?)).filter(|raw| raw[0] != b'n')
    }

    /// The JSON text of the whole `meta`, and then of each kept field. An absent one is empty.
    pub fn kept(&self) -> impl Iterator<Item = &'a [u8]> {
        let whole = self.get(EnvelopeField::Meta).filter(|raw| raw[0] == b'{').unwrap_or_default();
        let nodes = self.plan.nodes[EnvelopeField::Meta as usize + 1..].iter();
        std::iter::once(whole).chain(nodes.map(|node| node.map_or_default(|node| self.json.raw(node))))
    }

    #[inline(always)]
    pub fn has_body(&self) -> bool {
        let is_empty =
            |body: &[u8]| matches!(body, [b'{' | b'[', inside @ .., _] if inside.trim_ascii_start().is_empty());
        self.get(EnvelopeField::Body).is_some_and(|body| body != b"\"\"" && !is_empty(body))
    }

    /// Its body, if that is a record.
    #[inline(always)]
    pub fn record(&self) -> Option<Record<'a>> {
        let root = self.plan.nodes[0].filter(|&body| self.json.kind(body) == Kind::Object && self.has_body())?;
        Some(Record { json: self.json, root, reading: &self.plan.reading, carrier: Carrier::Bare, at: self.at })
    }

    #[inline(always)]
    pub fn key(&self) -> Option<Cow<'a, [u8]>> {
        let token = self.json.token(self.plan.nodes[EnvelopeField::Key as usize]?);
        let is_plain = token.kind() == Kind::String && token.flags() & ESCAPED == 0;
        if is_plain { Some(token.content().into()) } else { Some(self.text(EnvelopeField::Key)?.into_bytes().into()) }
    }

    /// A string's text, or any other value as JSON.
    pub fn text(&self, field: EnvelopeField) -> Option<String> {
        self.get(field).and(self.plan.nodes[field as usize]).map(|node| as_text(self.json, node))
    }

    #[inline(always)]
    pub fn integer(&self, field: EnvelopeField) -> Option<u64> {
        let digits = self.get(field)?.trim_prefix(b"\"").trim_suffix(b"\"");
        let is_small = (1..=18).contains(&digits.len()) && digits.iter().all(u8::is_ascii_digit);
        is_small.then(|| digits.iter().fold(0, |sum, digit| sum * 10 + u64::from(digit - b'0')))
    }

    /// Whether it has an error, or a body that is more than plain words.
    pub fn has_json_or_error(&self) -> bool {
        let (body, mut text) = (self.get(EnvelopeField::Body).unwrap_or_default(), Vec::new());
        let text = if text::append_bytes(body, &mut text) { &text } else { body };
        text.contains(&b'{') && text.contains(&b'"') || self.get(EnvelopeField::Error).is_some()
    }

    /// The text that says when it was written.
    #[inline(always)]
    pub fn time(&self) -> &'a [u8] {
        self.get(EnvelopeField::Time).unwrap_or(self.prefix)
    }
}
