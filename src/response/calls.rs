//! Tool calls, joined from pieces whose indexes and ids may be missing, reused or repeated.
//! `calls.py` of the reference lists the rules.

use std::collections::{HashMap, HashSet, VecDeque};

use hashlink::DefaultHashBuilder;

use super::call::{Call, Sent};
use super::choice::{Delta, DeltaKind};
use crate::formats::{CallKind, CallPiece};
use crate::json::{self, Json, Kind, NodeId, text};

#[derive(Clone, Default)]
pub struct Calls {
    pub list: Vec<Call>,
    pub current: Option<usize>,
    /// Boxed, since most responses have no call.
    index: Option<Box<Index>>,
}

#[derive(Clone, Default)]
struct Index {
    by_key: HashMap<i64, usize, DefaultHashBuilder>,
    by_id: HashMap<String, usize, DefaultHashBuilder>,
    /// The key of the current call, which saves most look-ups.
    current_key: Option<i64>,
    /// The call that was current until the latest piece.
    left: Option<usize>,
    final_lists: u32,
    withdrawn_up_to: usize,
    /// How many calls are offered before each, as far as that has been counted.
    offered_before: Vec<usize>,
}

/// Arguments that came as a value, not as text, are written out.
fn append_arguments(json: &Json, node: NodeId, out: &mut Vec<u8>) {
    match json.kind(node) {
        Kind::String => json.append_string(node, out),
        _ => json::dump(json.raw(node), out),
    }
}

impl Calls {
    fn index(&mut self) -> &mut Index {
        self.index.get_or_insert_default()
    }

    /// Tells whether the piece brought anything new.
    pub fn add(&mut self, piece: &CallPiece, json: &Json) -> bool {
        let string =
            |node: Option<NodeId>| node.map(|id| text::clean(&json.string(id)).into_owned()).unwrap_or_default();
        // Some servers spell a missing id "null".
        let (id, name) = (Some(string(piece.id)).filter(|id| id != "null").unwrap_or_default(), string(piece.name));
        let arguments = piece.arguments.filter(|&node| json.raw(node) != b"\"\"");
        let opens_object =
            || arguments.is_some_and(|node| json.kind(node) != Kind::String || json.string(node).starts_with(b"{"));
        let is_empty_object = || {
            arguments.is_some_and(|node| {
                let mut text = Vec::new();
                append_arguments(json, node, &mut text);
                text == b"{}"
            })
        };
        let found = match piece.place {
            Some(place) => self.find_listed(place, &id, &name),
            None if piece.opens => None,
            None => self.find(piece, (&id, &name), (opens_object, is_empty_object)).or_else(|| {
                let last = self.list.len().checked_sub(1).filter(|_| name.is_empty() && arguments.is_some())?;
                (!self.list[last].has_closed()).then_some(last)
            }),
        };
        if found.is_none() && !piece.opens && id.is_empty() && name.is_empty() && arguments.is_none() {
            return false;
        }
        let number = found.unwrap_or_else(|| {
            self.list.push(Call::default());
            self.list.len() - 1
        });
        self.select(number, piece.key);
        if found.is_none() || piece.place.is_some() || piece.kind == CallKind::Server {
            self.set_kind(number, piece.kind);
        }
        let own_id = &self.list[number].id;
        if !id.is_empty() && (own_id.is_empty() || (piece.restates || piece.place.is_some()) && *own_id != id) {
            self.set_id(number, id);
        }
        let (call, index) = (&mut self.list[number], self.index.get_or_insert_default());
        if piece.place.is_some() {
            call.listed_in = index.final_lists;
        }
        if call.name.is_empty() {
            call.name = name;
        } else if !name.is_empty() && call.raw_arguments.bytes.is_empty() && !call.is_closed {
            // A name may come again, grow, or come in pieces.
            if name.starts_with(&call.name) { call.name = name } else { call.name += &name }
        }
        if call.namespace.is_empty() {
            call.namespace = string(piece.namespace);
        }
        if !call.is_offered() || call.sent == Sent::Nothing {
            index.offered_before.truncate(number + 1);
        }
        arguments.into_iter().for_each(|node| append_arguments(json, node, &mut call.raw_arguments.bytes));
        found.is_none() || arguments.is_some()
    }

    fn find(
        &mut self,
        &CallPiece { key, restates, .. }: &CallPiece,
        (id, name): (&str, &str),
        (opens_object, is_empty_object): (impl Fn() -> bool, impl Fn() -> bool),
    ) -> Option<usize> {
        let index = self.index.get_or_insert_default();
        let mut found = match key {
            Some(key) if index.current_key != Some(key) => *index.by_key.get(&key)?,
            _ => self.current?,
        };
        let call = &mut self.list[found];
        if !id.is_empty() && !call.id.is_empty() && id != call.id {
            let is_open = name == call.name && !call.is_closed;
            let has_begun = !call.raw_arguments.bytes.is_empty() && call.kind != CallKind::Custom;
            let goes_on = is_open && (restates || has_begun && !call.has_closed() && !opens_object());
            found = index.by_id.get(id).copied().or(goes_on.then_some(found))?;
        }
        let call = &mut self.list[found];
        let goes_on = if name.is_empty() || call.name.is_empty() {
            true
        } else if name == call.name {
            let is_placeholder = !id.is_empty() && call.raw_arguments.bytes == b"{}" && !is_empty_object();
            !(opens_object() && call.has_closed()) || is_placeholder
        } else if id.is_empty() {
            (key.is_some() || !call.id.is_empty()) && call.raw_arguments.bytes.is_empty() && !call.is_closed
        } else {
            !call.id.is_empty()
        };
        goes_on.then_some(found)
    }

    /// The streamed call that an entry of a final list stands for.
    fn find_listed(&mut self, place: usize, id: &str, name: &str) -> Option<usize> {
        let index = self.index.get_or_insert_default();
        index.final_lists += u32::from(place == 0);
        let fits = |&number: &usize| {
            self.list.get(number).is_some_and(|call| call.listed_in != index.final_lists && call.name == name)
        };
        index.by_id.get(id).copied().filter(fits).or(Some(place).filter(fits))
    }

    fn select(&mut self, number: usize, key: Option<i64>) {
        let index = self.index.get_or_insert_default();
        if (self.current, index.current_key) != (Some(number), key) {
            index.by_key.extend(key.map(|key| (key, number)));
            index.left = self.current.filter(|&current| current != number);
            (self.current, index.current_key) = (Some(number), key);
        }
    }

    fn set_id(&mut self, number: usize, id: String) {
        let latest = self.index().by_id.insert(id.clone(), number).filter(|&latest| latest != number);
        let twin = latest.and_then(|latest| if self.is_copy(latest) { self.list[latest].twin } else { Some(latest) });
        let call = &mut self.list[number];
        (call.id, call.twin, call.matched) = (id, twin, 0);
    }

    fn set_kind(&mut self, number: usize, kind: CallKind) {
        if std::mem::replace(&mut self.list[number].kind, kind) != kind {
            self.index().offered_before.truncate(number + 1);
        }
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
        self.current().into_iter().for_each(|call| call.replace_arguments(&whole));
    }

    /// Makes the arguments an object of the members with these keys.
    pub fn take_arguments_from(&mut self, json: &Json, keys: &[NodeId]) {
        let members: Vec<_> = keys.iter().map(|&key| [json.raw(key), json.raw(key + 1)].join(&b':')).collect();
        let mut whole = Vec::new();
        json::dump(&[b"{", &*members.join(&b','), b"}"].concat(), &mut whole);
        self.current().into_iter().for_each(|call| call.replace_arguments(&whole));
    }

    /// Tells whether the values could be placed.
    pub fn add_partial_arguments(&mut self, raw: &[u8]) -> bool {
        self.current().is_some_and(|call| call.partial.get_or_insert_default().add(raw, &mut call.raw_arguments.bytes))
    }

    fn with_key(&self, key: Option<i64>) -> Option<usize> {
        key.map_or(self.current, |key| self.index.as_ref()?.by_key.get(&key).copied())
    }

    pub fn is_open(&self, block: Option<i64>) -> bool {
        block.and(self.with_key(block)).is_some_and(|number| !self.list[number].is_closed)
    }

    /// Closes the call with this key, which becomes the current one, or else the current one.
    pub fn close(&mut self, key: Option<i64>) {
        if let Some(number) = self.with_key(key) {
            key.into_iter().for_each(|key| self.select(number, Some(key)));
            self.list[number].close();
        }
    }

    /// The server says that the current call is unfinished. One whose arguments show that stays, as invalid.
    pub fn abandon(&mut self) {
        if let Some(number) = self.current {
            let call = &mut self.list[number];
            if call.kind == CallKind::Custom || call.has_closed() {
                self.set_kind(number, CallKind::Withdrawn);
            }
        }
    }

    pub fn withdraw(&mut self, key: Option<i64>) {
        if let Some(number) = self.with_key(key).filter(|&number| !self.list[number].is_closed) {
            self.set_kind(number, CallKind::Withdrawn);
        }
    }

    pub fn withdraw_all(&mut self) {
        let count = self.list.len();
        for number in std::mem::replace(&mut self.index().withdrawn_up_to, count)..count {
            if self.list[number].kind != CallKind::Server {
                self.set_kind(number, CallKind::Withdrawn);
            }
        }
    }

    /// Only the first final list does so, which keeps the time linear.
    pub fn withdraw_unlisted(&mut self) {
        for number in 0..if self.index().final_lists == 1 { self.list.len() } else { 0 } {
            if self.list[number].listed_in == 0 {
                self.set_kind(number, CallKind::Withdrawn);
            }
        }
    }

    pub fn mark_answered(&mut self, id: &[u8]) {
        if let Some(&number) = self.index.as_ref().and_then(|index| index.by_id.get(&*text::clean(id))) {
            self.set_kind(number, CallKind::Server);
        }
    }

    pub fn offered(&self) -> impl Iterator<Item = &Call> {
        self.list.iter().filter(|call| call.is_offered())
    }

    /// Whether all that the call has so far is in its twin too.
    fn may_be_copy(&mut self, number: usize) -> bool {
        let call = &self.list[number];
        let twin = call.twin.map(|twin| &self.list[twin]).filter(|twin| twin.is_offered() && twin.name == call.name);
        let Some(rest) = twin.and_then(|twin| twin.raw_arguments.bytes.get(call.matched..)) else { return false };
        let unmatched = call.raw_arguments.bytes.get(call.matched..).unwrap_or_default();
        let shared = rest.iter().zip(unmatched).take_while(|(theirs, own)| theirs == own).count();
        let is_all_shared = shared == unmatched.len();
        self.list[number].matched += shared;
        is_all_shared
    }

    fn is_copy(&mut self, number: usize) -> bool {
        let size = |number: usize| self.list[number].raw_arguments.bytes.len();
        self.list[number].twin.is_some_and(|twin| size(twin) == size(number)) && self.may_be_copy(number)
    }

    /// Drops the copies, and judges each call's arguments.
    pub fn judge(&mut self, has_stopped: bool, was_cut_short: bool) {
        if self.list.iter().any(|call| call.twin.is_some()) {
            let is_cut_copy: Vec<_> =
                (0..self.list.len()).map(|number| !has_stopped && self.may_be_copy(number)).collect();
            let mut seen = HashSet::new();
            let is_copy = |&number: &usize| {
                let call = &self.list[number];
                let is_new = call.id.is_empty() || seen.insert((&call.id, &call.name, &call.raw_arguments.bytes));
                !is_new || is_cut_copy[number]
            };
            let offered = (0..self.list.len()).filter(|&number| self.list[number].is_offered());
            let copies: Vec<_> = offered.filter(is_copy).collect();
            copies.into_iter().for_each(|number| self.set_kind(number, CallKind::Withdrawn));
        }
        let count = self.list.len();
        for (number, call) in self.list.iter_mut().enumerate() {
            call.judge((call.is_closed || has_stopped) && !(was_cut_short && number + 1 == count));
        }
    }

    /// A finish reason has come, so the current call is left too.
    pub fn leave_current(&mut self) {
        if let Some(current) = self.current {
            self.index().left = Some(current);
        }
    }

    /// At the end, the calls must have been judged. Before it, only two of them can have news.
    pub fn send(&mut self, choice: i64, is_end: bool, deltas: &mut VecDeque<Delta>) {
        let left = self.index().left.take();
        if is_end {
            return (0..self.list.len()).for_each(|number| deltas.extend(self.delta(number, choice, true, true)));
        }
        deltas.extend(left.and_then(|left| self.delta(left, choice, true, false)));
        deltas.extend(self.current.and_then(|current| self.delta(current, choice, false, false)));
    }

    fn delta(&mut self, number: usize, choice: i64, is_left: bool, is_end: bool) -> Option<Delta> {
        let (call, is_last) = (&self.list[number], number + 1 == self.list.len());
        let is_over = is_left || call.is_closed;
        if !is_end && call.sent == Sent::Nothing && self.may_be_copy(number) {
            if is_over && self.is_copy(number) {
                self.set_kind(number, CallKind::Withdrawn);
            }
            return None;
        }
        let call = &mut self.list[number];
        if !call.is_offered() || call.kind == CallKind::BuiltIn && !is_end {
            return None;
        }
        let has_closed = is_over && call.has_closed();
        let is_finished = match call.sent {
            _ if call.name.is_empty() => false,
            Sent::Finished => false,
            _ if is_end => call.is_valid,
            Sent::Unparsed => false,
            _ if has_closed => {
                call.sent = Sent::Unparsed;
                call.is_object()
            }
            _ => call.is_closed && !is_last && (call.kind == CallKind::Custom || call.is_blank()),
        };
        let text = call.raw_arguments.unsent(is_end);
        if !is_finished && text.is_empty() && call.sent != Sent::Nothing {
            return None;
        }
        call.is_valid |= is_finished;
        call.sent = match call.sent {
            _ if is_finished => Sent::Finished,
            Sent::Nothing => Sent::Name,
            sent => sent,
        };
        let (name, id, finished) = (call.name.clone(), call.id.clone(), is_finished.then(|| Box::new(call.clone())));
        Some(Delta { kind: DeltaKind::Call(self.place_of(number), name, id, finished), text, choice })
    }

    /// A call's place among those that are offered.
    fn place_of(&mut self, number: usize) -> usize {
        let counts = &mut self.index.get_or_insert_default().offered_before;
        while counts.len() <= number {
            let before = counts.len().checked_sub(1);
            counts.push(before.map_or(0, |before| counts[before] + usize::from(self.list[before].is_offered())));
        }
        counts[number]
    }
}
