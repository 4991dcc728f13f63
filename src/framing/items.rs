//! What [`Documents`](super::Documents) finds, and who it tells.

use super::{Following, Position, Run};
use crate::formats::Reading;
use crate::json::Json;

/// What a record came wrapped in.
#[derive(Clone, Copy, PartialEq, Eq, Default)]
pub enum Envelope {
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
    pub envelope: Envelope,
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
pub struct Aside {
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

pub trait Capture {
    /// Explains the start of `fragment`. `None` stops the reading for now, with nothing lost.
    fn read(&mut self, fragment: &[u8], at: Position, after_record: bool, failing: bool) -> Option<Aside>;
}

pub trait Sink {
    fn record(&mut self, record: &Record);
    /// Takes in the run after `record`, which it has just been given, if that is safe.
    fn run<'a>(&mut self, record: &Record, following: &Following<'a>) -> Option<Run<'a>>;
    fn done_marker(&mut self);
    fn array_end(&mut self);
    fn aside(&mut self, aside: Aside, at: Position);
    /// Whether to stop reading until the sink has been attended to.
    fn is_full(&self) -> bool;
}
