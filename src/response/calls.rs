//! Tool calls, joined from pieces whose indexes may be missing, reused or repeated.

use std::collections::HashMap;

use super::choice::{Delta, Text};
use crate::formats::PartialArguments;
use crate::formats::{CallKind, CallPiece};
use crate::json::{self, Json, Kind, NodeId, Parsed, text};

/// What a call's arguments turned out to be.
#[derive(Clone, Copy, PartialEq, Eq, Default, Debug)]
pub enum Arguments {
    Object,
    Blank,
    Text,
    #[default]
    Invalid,
}

#[derive(Clone, Default)]
pub struct Call {
    pub id: String,
    pub name: String,
    pub raw_arguments: Text,
    pub kind: CallKind,
    pub arguments: Arguments,
    default_arguments: Vec<u8>,
    partial: Option<Box<PartialArguments>>,
    is_closed: bool,
    /// Its place among the client's calls.
    number: usize,
    is_announced: bool,
    /// It replaces a call that deltas have carried.
    is_muted: bool,
}

impl Call {
    pub fn delta(&mut self, choice: i64, is_end: bool) -> Option<Delta> {
        if self.kind == CallKind::Server || self.is_muted {
            return None;
        }
        let text = self.raw_arguments.unsent(is_end);
        let is_news = !text.is_empty() || !self.is_announced && !self.name.is_empty();
        self.is_announced |= is_news;
        is_news.then(|| Delta { channel: None, text, choice, call: Some((self.number, self.name.clone())) })
    }

    fn close(&mut self) {
        let arguments = &mut self.raw_arguments.bytes;
        if let Some(partial) = self.partial.take() {
            partial.close(arguments);
        }
        if arguments.is_empty() && self.default_arguments != b"{}" {
            arguments.append(&mut self.default_arguments);
        }
        self.is_closed = true;
    }
}

#[derive(Clone, Default)]
pub struct Calls {
    pub list: Vec<Call>,
    pub current: Option<usize>,
    index: Option<Box<Index>>,
}

#[derive(Clone, Default)]
struct Index {
    by_key: HashMap<i64, usize>,
    by_id: HashMap<String, usize>,
    /// The key of the current call, which saves most look-ups.
    current_key: Option<i64>,
    client_calls: usize,
    forgotten_calls: usize,
}

/// Arguments that came as a value, not as text, are written out.
fn append_arguments(json: &Json, node: NodeId, out: &mut Vec<u8>) {
    match json.kind(node) {
        Kind::String => json.append_string(node, out),
        _ => json::dump(json.raw(node), out),
    }
}

impl Calls {
    /// Tells whether the piece brought anything new.
    pub fn add(&mut self, piece: &CallPiece, json: &Json) -> bool {
        let string =
            |node: Option<NodeId>| node.map(|id| text::clean(&json.string(id)).into_owned()).unwrap_or_default();
        // Mistral spells a missing id "null".
        let (id, name) = (Some(string(piece.id)).filter(|id| id != "null").unwrap_or_default(), string(piece.name));
        let index = self.index.get_or_insert_default();
        let found = match piece.key {
            _ if piece.opens => None,
            Some(key) if index.current_key == Some(key) => self.current,
            Some(key) => index.by_key.get(&key).copied(),
            None => self.current,
        };
        let opens_object = || {
            piece.arguments.is_some_and(|node| json.kind(node) != Kind::String || json.string(node).starts_with(b"{"))
        };
        let found = match found.map(|number| (number, &self.list[number])) {
            Some((_, call)) if !id.is_empty() && !call.id.is_empty() && id != call.id => index.by_id.get(&id).copied(),
            Some((_, call)) if id.is_empty() && !name.is_empty() && !call.name.is_empty() => {
                found.filter(|_| name == call.name && !(call.raw_arguments.bytes.ends_with(b"}") && opens_object()))
            }
            _ => found,
        };
        let has_arguments = piece.arguments.is_some_and(|node| json.raw(node) != b"\"\"");
        if found.is_none() && !piece.opens && id.is_empty() && name.is_empty() && !has_arguments {
            return false;
        }

        let number = found.unwrap_or_else(|| {
            let (number, is_muted) = (index.client_calls, index.client_calls < index.forgotten_calls);
            index.client_calls += usize::from(piece.kind != CallKind::Server);
            self.list.push(Call { kind: piece.kind, number, is_muted, ..Call::default() });
            self.list.len() - 1
        });
        if (self.current, index.current_key) != (Some(number), piece.key) {
            index.by_key.extend(piece.key.map(|key| (key, number)));
            (self.current, index.current_key) = (Some(number), piece.key);
        }
        let call = &mut self.list[number];
        if call.id.is_empty() && !id.is_empty() {
            index.by_id.insert(id.clone(), number);
            call.id = id;
        }
        if call.name.is_empty() {
            call.name = name;
        }
        if let Some(arguments) = piece.arguments {
            append_arguments(json, arguments, &mut call.raw_arguments.bytes);
        }
        found.is_none() || has_arguments
    }

    fn current(&mut self) -> Option<&mut Call> {
        self.current.map(|number| &mut self.list[number])
    }

    pub fn set_default_arguments(&mut self, json: &Json, node: NodeId) {
        if let Some(call) = self.current() {
            append_arguments(json, node, &mut call.default_arguments);
        }
    }

    pub fn replace_arguments(&mut self, json: &Json, node: NodeId) {
        let mut whole = Vec::new();
        append_arguments(json, node, &mut whole);
        if let Some(call) = self.current() {
            call.raw_arguments.replace(&whole, true);
        }
    }

    /// Tells whether the values could be placed.
    pub fn add_partial_arguments(&mut self, raw: &[u8]) -> bool {
        self.current().is_some_and(|call| call.partial.get_or_insert_default().add(raw, &mut call.raw_arguments.bytes))
    }

    /// Closes the call with this key, which becomes the current one, or else the current one.
    pub fn close(&mut self, key: Option<i64>) {
        if let Some(key) = key {
            let Some(index) = &mut self.index else { return };
            let Some(&number) = index.by_key.get(&key) else { return };
            (self.current, index.current_key) = (Some(number), Some(key));
        }
        self.current().into_iter().for_each(Call::close);
    }

    pub fn mark_answered(&mut self, id: &[u8]) {
        if let Some(&number) = self.index.as_ref().and_then(|index| index.by_id.get(&*text::clean(id))) {
            self.list[number].kind = CallKind::Server;
        }
    }

    pub fn forget(&mut self) {
        if let Some(index) = self.index.take() {
            let forgotten_calls = index.client_calls.max(index.forgotten_calls);
            *self = Self { index: Some(Box::new(Index { forgotten_calls, ..Index::default() })), ..Self::default() };
        }
    }

    pub fn for_client(&self) -> impl Iterator<Item = &Call> {
        self.list.iter().filter(|call| call.kind != CallKind::Server)
    }

    /// Judges each call's arguments. Blank ones and free text are good only if the call was finished.
    pub fn judge(&mut self, has_stopped: bool, was_cut_short: bool) {
        let count = self.list.len();
        for (number, call) in self.list.iter_mut().enumerate() {
            let is_finished = (call.is_closed || has_stopped) && !(was_cut_short && number + 1 == count);
            let raw = call.raw_arguments.clean();
            let is_object = || Parsed::default().whole(raw.as_bytes()).is_some_and(|json| json.kind(0) == Kind::Object);
            call.arguments = match text::trim(raw.as_bytes()) {
                _ if call.kind == CallKind::Custom && is_finished => Arguments::Text,
                b"" | b"null" if is_finished => Arguments::Blank,
                _ if call.kind != CallKind::Custom && is_object() => Arguments::Object,
                _ => Arguments::Invalid,
            };
        }
    }
}
