//! What a record means. A format declares its [`Rules`], turns one record into a [`Reading`], and keeps no state.
//!
//! Formats see records only through [`Value`], which notes what they relied on. A reading
//! therefore holds for every record of the same layout, and no format has a fast path of its own.

mod anthropic;
mod bedrock;
mod chat;
mod cohere;
mod errors;
mod gemini;
mod ollama;
mod partial_arguments;
mod reading;
mod responses;
mod rules;
mod value;

pub use errors::{as_text, describe_error};
pub use partial_arguments::PartialArguments;
pub use reading::{CallKind, CallPiece, Channel, Ending, Figure, Op, Reading};
pub use rules::{Dialect, EndsBy, Format, Meaning, PROMISES_OF_A_CALL, Rules, ToldApartBy};
pub use value::Value;

use crate::json::{Json, NodeId, Pin, Plan};

pub const ALL: [Format; 9] = [
    Format(&responses::RULES),
    Format(&anthropic::RULES),
    Format(&cohere::RULES),
    Format(&chat::CHAT),
    Format(&chat::COMPLETIONS),
    Format(&gemini::RULES),
    Format(&ollama::CHAT),
    Format(&ollama::GENERATE),
    Format(&bedrock::RULES),
];

/// Each takes a record and its type, and reads it if it bears that format's own marks.
type Reader = fn(Value, &[u8], &mut Reading) -> bool;
const READERS: [Reader; 7] =
    [responses::read, anthropic::read, cohere::read, chat::read, gemini::read, ollama::read, bedrock::read];

impl Plan for Reading {
    const HIT_GAIN: i32 = 12;
    /// A gateway's log has many providers, each with a dozen.
    const MAX_LAYOUTS: usize = 1024;

    fn prepare(&mut self, json: &Json, pins: &mut Vec<Pin>) {
        self.read_anew(json, 0, pins);
    }

    fn for_layout(&self) -> Self {
        self.clone()
    }
}

impl Reading {
    /// Becomes the reading of the record at `root`, and pins what that relies on.
    pub fn read_anew(&mut self, json: &Json, root: NodeId, pins: &mut Vec<Pin>) {
        let mut ops = std::mem::take(&mut self.ops);
        ops.clear();
        *self = Reading { ops, ..Reading::default() };
        read(Value::pinning(json, root, pins), b"", self);
    }
}

/// Whether the name of its event could change how a record was read without it.
#[inline(always)]
pub fn depends_on(reading: &Reading, name: &[u8]) -> bool {
    !name.is_empty() && !reading.is_typed && (reading.format.is_none() || reading.only_family_known)
}

/// Reads a record whose meaning may depend on the name of its event.
pub fn read_event(json: &Json, name: &[u8]) -> Reading {
    let read_as = |name| {
        let mut reading = Reading::default();
        read(Value::root(json), name, &mut reading);
        reading
    };
    Some(read_as(b"")).filter(|plain| name != b"error" && !depends_on(plain, name)).unwrap_or_else(|| read_as(name))
}

fn read(record: Value, event: &[u8], out: &mut Reading) {
    let own_type = record.get("type").text();
    // SSE calls every event without a name "message".
    let kind = if own_type.is_empty() && event != b"message" { event } else { &own_type };
    out.is_typed = !kind.is_empty();
    if !READERS.iter().any(|read| read(record, kind, out)) {
        out.is_ping = kind == b"ping";
        out.is_bystander = event != b"error" && is_bystander(record);
    }
    if !out.is_bystander {
        errors::read(record, kind == b"error" || event == b"error", out);
    }
}

/// Whether a record of no format is a line of the program's own log, or a request.
fn is_bystander(record: Value) -> bool {
    let is_request = record.has_any(&["messages", "contents"])
        || record.get("model").exists() && record.has_any(&["prompt", "input"]);
    record.has_any(&["level", "levelname", "severity", "log.level", "@level"])
        || is_request && !record.has_any(&["response", "output", "completion", "error"])
}
