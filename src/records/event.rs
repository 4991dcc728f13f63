//! The SSE event that is being read. Its name may stand before or after its data.
//!
//! Data waits for the end of its event only if a name could change what it means. Loggers drop blank lines,
//! so a name that is followed by more data is that data's.

use super::{Action, Carrier, Noise, Record, Sink};
use crate::formats::{self, Ending, Reading};
use crate::framing::{OTHER_FIELDS, Position};
use crate::json::Parsed;

const PINGS: [&[u8]; 4] = [b"ping", b"keepalive", b"keep-alive", b"heartbeat"];

pub enum Data {
    Record(Vec<u8>),
    /// Plain text, and the fault that it is unless its name excuses it.
    Text(Noise),
}

struct Held {
    data: Data,
    /// The name that came before it.
    name: Vec<u8>,
    at: Position,
}

pub struct Event {
    /// The name that no data has taken yet, and where it stood.
    pub name: Vec<u8>,
    pub at: Position,
    pub has_data: bool,
    held: Option<Box<Held>>,
}

/// Whether a record says what it is by itself, and so need not wait for a name.
#[inline(always)]
pub fn is_self_evident(reading: &Reading) -> bool {
    reading.format.is_some() && (reading.is_typed || reading.has_choice || reading.ending == Ending::Marker)
        || reading.fails
}

impl Event {
    pub fn none() -> Self {
        Self { name: Vec::new(), at: Position::START, has_data: false, held: None }
    }

    /// The data in some lines of the event, which are at `at`, once a name among them has been noted.
    pub fn join(&mut self, lines: &[u8], at: Position) -> Vec<u8> {
        let mut data = Vec::new();
        for line in lines.split_inclusive(|byte| b"\r\n".contains(byte)) {
            if let Some(name) = line.strip_prefix(b"event:") {
                (self.name, self.at) = (name.trim_ascii().to_vec(), if self.name.is_empty() { at } else { self.at });
            } else if !OTHER_FIELDS.iter().any(|field| line.starts_with(field)) {
                data.extend_from_slice(line.trim_prefix(b"data:"));
            }
        }
        data
    }

    pub fn hold(&mut self, data: Data, at: Position) {
        self.held = Some(Box::new(Held { data, name: std::mem::take(&mut self.name), at }));
        self.has_data = true;
    }

    #[inline(always)]
    pub fn is_holding(&self) -> bool {
        self.held.is_some()
    }

    /// A blank line has come.
    #[inline(always)]
    pub fn end(&mut self, sink: &mut impl Sink) {
        if self.is_holding() || !self.name.is_empty() {
            self.name_its_data(sink);
        }
        self.has_data = false;
    }

    /// The input has ended. A second name is more likely the start of an event that was cut off.
    pub fn end_input(&mut self, sink: &mut impl Sink) {
        if self.held.as_ref().is_some_and(|held| !held.name.is_empty()) {
            self.release(sink);
        }
        self.end(sink);
    }

    #[cold]
    fn name_its_data(&mut self, sink: &mut impl Sink) {
        let name = std::mem::take(&mut self.name);
        match &mut self.held {
            Some(held) if !name.is_empty() => held.name = name,
            None if self.has_data && name == b"error" => sink.noise(failure("an event named error".into()), self.at),
            _ => {}
        }
        self.release(sink);
    }

    /// Gives the waiting data to the sink, under the name that it has.
    #[cold]
    pub fn release(&mut self, sink: &mut impl Sink) {
        let Some(Held { data, name, at }) = self.held.take().map(|held| *held) else { return };
        match data {
            Data::Record(source) => {
                let mut parsed = Parsed::default();
                let json = &parsed.whole(&source).expect("the record has been validated");
                sink.record(&Record {
                    json,
                    root: 0,
                    reading: &formats::read_event(json, &name),
                    carrier: Carrier::Event,
                    at,
                });
            }
            Data::Text(noise) if name == b"error" => sink.noise(failure(noise.body), at),
            Data::Text(_) if PINGS.contains(&&name[..]) => {}
            Data::Text(noise) => sink.noise(noise, at),
        }
    }
}

fn failure(detail: String) -> Noise {
    Noise { action: Action::Error, detail, ..Noise::default() }
}
