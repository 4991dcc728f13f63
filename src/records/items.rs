//! What [`RecordFinder`](super::RecordFinder) finds, and who it tells.

use super::{Following, Run};
use crate::formats::Reading;
use crate::framing::Position;
use crate::json::Json;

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
    pub reading: &'a Reading,
    pub carrier: Carrier,
    pub at: Position,
}

/// What to do about text that is no record; `_captures.py` explains each.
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
}

pub trait NoiseReader {
    /// Explains the start of `fragment`. `None` stops the reading for now, with nothing lost.
    fn read(&mut self, fragment: &[u8], at: Position, after_record: bool, failing: bool) -> Option<Noise>;
}

pub trait Sink {
    fn record(&mut self, record: &Record);
    /// Takes in the run after `record`, which it has just been given, if that is safe.
    fn run<'a>(&mut self, record: &Record, following: &Following<'a>) -> Option<Run<'a>>;
    fn done_marker(&mut self);
    fn array_end(&mut self);
    fn noise(&mut self, noise: Noise, at: Position);
    /// Whether to stop reading until the sink has been attended to.
    fn is_full(&self) -> bool;
}
