//! What a record means. A format turns one record into a [`Reading`], and keeps no state.
//!
//! Formats see records only through [`Value`], which notes what they relied on. A reading
//! therefore holds for every record of the same layout, and no format has a fast path of its own.

mod anthropic;
mod chat;
mod gemini;
mod ollama;
mod partial_arguments;
mod reading;
mod responses;
mod value;

pub use partial_arguments::PartialArguments;
pub use reading::{CallKind, CallPiece, Channel, Ending, Figure, Format, Op, Reading};
pub use value::Value;

use crate::json::{Json, Kind, Pin, Plan};

impl Plan for Reading {
    const HIT_GAIN: i32 = 12;

    fn prepare(&mut self, json: &Json, pins: &mut Vec<Pin>) {
        let mut ops = std::mem::take(&mut self.ops);
        ops.clear();
        *self = Reading { ops, ..Reading::default() };
        read(Value::pinning(json, pins), b"", self);
    }

    fn for_layout(&self) -> Self {
        self.clone()
    }
}

/// Whether the name of its event could change how a record was read without it.
#[inline(always)]
pub fn depends_on(reading: &Reading, name: &[u8]) -> bool {
    !reading.is_typed
        && (reading.format.is_none() || name.starts_with(b"response.") || anthropic::EVENTS.contains(&name))
}

/// Reads a record whose meaning may depend on the name of its event.
pub fn read_event(json: &Json, name: &[u8]) -> Reading {
    let mut reading = Reading::default();
    read(Value::root(json), name, &mut reading);
    reading
}

fn read(record: Value, event: &[u8], out: &mut Reading) {
    let own_type = record.get("type").text();
    let kind = if own_type.is_empty() { event } else { &own_type };
    let object = record.get("object").text();
    let has = |keys: &[&str]| keys.iter().any(|key| record.get(key).exists());
    out.is_typed = !kind.is_empty();

    if let Some(name) = kind.strip_prefix(b"response.") {
        responses::read_event(record, name, out);
    } else if anthropic::EVENTS.contains(&kind) {
        anthropic::read_event(record, kind, out);
    } else if has(&["choices", "x_groq"]) || object.starts_with(b"chat.completion") {
        chat::read(record, &object, out);
    } else if has(&["candidates", "promptFeedback", "usageMetadata"]) {
        gemini::read(record, out);
    } else if has(&["done"]) || ollama::lacks_done(record) {
        ollama::read(record, out);
    } else if *object == *b"response" {
        responses::read_whole(record, out);
    } else if *own_type == *b"message" && record.get("content").kind() == Kind::Array {
        anthropic::read_whole(record, out);
    } else if own_type.is_empty() && has(&["usage"]) {
        chat::read(record, &object, out);
    } else {
        out.is_ping = kind == b"ping";
    }

    if !out.fail_on(record.get("error")) && (kind == b"error" || event == b"error" || *object == *b"error") {
        out.fail_on(record);
    }
}
