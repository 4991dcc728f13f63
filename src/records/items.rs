//! What [`RecordFinder`](super::RecordFinder) finds, and who it tells.

use std::ops::Range;

use super::{Following, Run};
use crate::formats::Reading;
use crate::framing::Position;
use crate::json::{Json, NodeId};

impl Default for Position {
    fn default() -> Self {
        Self::START
    }
}

/// What a record came wrapped in.
#[derive(Clone, Copy, PartialEq, Eq, Default)]
pub enum Carrier {
    #[default]
    Bare,
    Event,
    FirstElement,
    Element,
}

#[derive(Clone, Copy)]
pub struct Record<'a> {
    pub json: &'a Json<'a>,
    /// The record's own node, which in an envelope is not the first.
    pub root: NodeId,
    pub reading: &'a Reading,
    pub carrier: Carrier,
    pub at: Position,
}

impl<'a> Record<'a> {
    #[inline(always)]
    pub fn source(&self) -> &'a [u8] {
        &self.json.source()[self.span()]
    }

    /// The first node is not looked up, since a layout's nodes are seldom in the nearest cache.
    #[inline(always)]
    pub fn span(&self) -> Range<usize> {
        if self.root == 0 { 0..self.json.len } else { self.json.span(self.root) }
    }

    /// Whether it is only some JSON that a program has put in a log line of its own.
    #[inline(always)]
    pub fn is_part_of_message(&self, prefix: &[u8]) -> bool {
        !prefix.is_empty() && self.reading.format.is_none() && !self.reading.fails && self.carrier != Carrier::Event
    }
}

/// What to do about text that is no record; `_noise/__init__.py` explains each.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
pub enum Action {
    #[default]
    Skip,
    Head,
    SameHead,
    ContentType,
    Error,
    Note,
    Text,
    Torn,
    Glued,
    Corrupt,
    Cut,
}

#[derive(Clone, Default, Debug)]
pub struct Noise {
    pub length: usize,
    pub action: Action,
    pub kind: String,
    pub detail: String,
    /// The text as an HTTP error's message.
    pub body: String,
    /// The response's id and the record's time, if the damage left them readable.
    pub id: String,
    pub time: String,
    /// The same of its envelope's key.
    pub key: Option<String>,
}

pub trait NoiseReader {
    /// Explains the start of `fragment`. `None` stops the reading for now, with nothing lost.
    fn read(&mut self, fragment: &[u8], at: Position, after_record: bool, failing: bool) -> Option<Noise>;

    /// The same, where lines come in the envelope with this number.
    fn read_in_envelope(&mut self, fragment: &[u8], _envelope: usize) -> Option<Noise> {
        self.read(fragment, Position::START, false, false)
    }

    /// What to tell the user, if a record of no format has a model's record inside it.
    fn advice_on(&mut self, _record: &[u8]) -> Option<String> {
        None
    }
}

pub trait Sink {
    fn record(&mut self, record: &Record);

    /// A record, with the prefix of its line.
    #[inline(always)]
    fn record_in_line(&mut self, record: &Record, prefix: &[u8], _: &mut dyn NoiseReader) {
        if !record.is_part_of_message(prefix) {
            self.record(record);
        }
    }

    /// Takes the line in an envelope that `bytes` start with, if it knows a quick way, and returns its length.
    #[inline(always)]
    fn take_line(&mut self, _bytes: &[u8], _prefix: &[u8], _: Position, _: &mut dyn NoiseReader) -> Option<usize> {
        None
    }

    /// The number of the envelope that lines come in just now.
    fn envelope(&self) -> Option<usize> {
        None
    }

    /// Takes in the run after `record`, which it has just been given, if that is safe.
    fn run<'a>(&mut self, record: &Record, following: &Following<'a>) -> Option<Run<'a>>;
    fn done_marker(&mut self);
    fn array_end(&mut self);
    fn noise(&mut self, noise: Noise, at: Position);
    /// Whether to stop reading until the sink has been attended to.
    fn is_full(&self) -> bool;
}
