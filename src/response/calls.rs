//! Tool calls, joined from pieces whose indexes and ids may be missing, reused or repeated.

use std::collections::{BTreeMap, HashSet, VecDeque};

use super::call::{Call, Sent};
use super::choice::{Delta, DeltaKind};
use crate::formats::{CallKind, CallPiece, Op, as_text};
use crate::json::{self, Json, Kind, NodeId};

/// `calls.py` of the reference lists the rules, and explains the fields.
#[derive(Clone, Default)]
pub struct Calls {
    pub list: Vec<Call>,
    pub current: Option<usize>,
    pub(super) left: Option<usize>,
    by_key: BTreeMap<i64, usize>,
    by_id: BTreeMap<String, usize>,
    final_lists: u32,
    withdrawn_up_to: usize,
    places: Vec<usize>,
}

/// Arguments that came as a value, not as text, are written out.
fn append_arguments(json: &Json, node: NodeId, out: &mut Vec<u8>) {
    if json.kind(node) == Kind::String { json.append_string(node, out) } else { json::dump(json.raw(node), out) }
}

impl Calls {
    /// Tells whether the piece brought anything new.
    pub fn add(&mut self, piece: &CallPiece, json: &Json) -> bool {
        let string = |node: Option<NodeId>| node.map_or_default(|node| as_text(json, node));
        // Some servers spell a missing id "null".
        let (id, name) = (Some(string(piece.id)).filter(|id| id != "null").unwrap_or_default(), string(piece.name));
        let (arguments, is_listed) = (piece.arguments.filter(|&node| json.raw(node) != b"\"\""), piece.place.is_some());
        self.final_lists += u32::from(piece.place == Some(0));
        let fits = |call: &Call| call.listed_in != self.final_lists && call.name == name;
        let found = match piece.place {
            Some(place) => {
                self.by_id.get(&id).into_iter().chain([&place]).copied().find(|&it| self.list.get(it).is_some_and(fits))
            }
            None if piece.opens => None,
            None => self.find(piece, &id, &name, json).or_else(|| {
                let last = self.list.len().checked_sub(1).filter(|_| name.is_empty() && arguments.is_some())?;
                (!self.list[last].has_closed()).then_some(last)
            }),
        };
        if found.is_none() && !piece.opens && id.is_empty() && name.is_empty() && arguments.is_none() {
            return false;
        }
        let number = found.unwrap_or(self.list.len());
        self.list.extend(found.is_none().then(Call::default));
        self.select(number, piece.key);
        if found.is_none() || is_listed || piece.kind == CallKind::Server {
            self.set_kind(number, piece.kind);
        }
        let own_id = &self.list[number].id;
        if !id.is_empty() && *own_id != id && (own_id.is_empty() || piece.restates || is_listed) {
            let other = self.by_id.insert(id.clone(), number).filter(|&other| other != number);
            let twin = other.and_then(|other| if self.is_copy(other) { self.list[other].twin } else { Some(other) });
            (self.list[number].id, self.list[number].twin, self.list[number].matched) = (id, twin, 0);
        }
        let call = &mut self.list[number];
        call.listed_in = if is_listed { self.final_lists } else { call.listed_in };
        self.places.truncate(if call.is_offered() { usize::MAX } else { number + 1 });
        if call.name.is_empty() || call.arguments.bytes.is_empty() && !call.is_closed {
            // A name may come again, grow, or come in pieces.
            if name.starts_with(&call.name) { call.name = name } else { call.name += &name }
        }
        call.namespace += &string(piece.namespace.filter(|_| call.namespace.is_empty()));
        arguments.into_iter().for_each(|node| append_arguments(json, node, &mut call.arguments.bytes));
        !is_listed && (found.is_none() || arguments.is_some())
    }

    fn find(&mut self, piece: &CallPiece, id: &str, name: &str, json: &Json) -> Option<usize> {
        let opens = |node| json.kind(node) != Kind::String || json.string(node).starts_with(b"{");
        let (mut found, opens_object) = (self.with_key(piece.key)?, || piece.arguments.is_some_and(opens));
        let call = &mut self.list[found];
        if !(id.is_empty() || call.id.is_empty() || id == call.id) {
            let has_begun = !call.arguments.bytes.is_empty() && call.kind != CallKind::Custom;
            let goes_on = piece.restates || has_begun && !(call.has_closed() || opens_object());
            found =
                self.by_id.get(id).copied().or((name == call.name && !call.is_closed && goes_on).then_some(found))?;
        }
        let call = &mut self.list[found];
        let fills = || !id.is_empty() && piece.arguments.is_some_and(|node| as_text(json, node) != "{}");
        let goes_on = match () {
            _ if name.is_empty() || call.name.is_empty() => true,
            _ if name == call.name => {
                call.arguments.bytes == b"{}" && fills() || !(opens_object() && call.has_closed())
            }
            _ if !id.is_empty() => !call.id.is_empty(),
            _ => (piece.key.is_some() || !call.id.is_empty()) && call.arguments.bytes.is_empty() && !call.is_closed,
        };
        goes_on.then_some(found)
    }

    pub fn with_key(&self, key: Option<i64>) -> Option<usize> {
        key.map_or(self.current, |key| self.by_key.get(&key).copied())
    }

    fn select(&mut self, number: usize, key: Option<i64>) {
        self.by_key.extend(key.map(|key| (key, number)));
        self.left = self.current.replace(number).filter(|&current| current != number);
    }

    fn set_kind(&mut self, number: usize, kind: CallKind) {
        if std::mem::replace(&mut self.list[number].kind, kind) != kind {
            self.places.truncate(number + 1);
        }
    }

    /// Runs an operation on the calls that have come. Fails on partial arguments that have no place.
    #[inline(always)]
    pub fn run(&mut self, op: &Op, json: &Json) -> bool {
        let key = if let Op::CloseCall(key) | Op::DropBlock(key) = *op { key } else { None };
        let (count, number) = (self.list.len(), self.with_key(key));
        let Some((number, call)) = number.map(|number| (number, &mut self.list[number])) else {
            return !matches!(op, Op::PartialArguments(_));
        };
        match *op {
            Op::DefaultArguments(node) => append_arguments(json, node, &mut call.default_arguments),
            Op::ReplaceArguments(node) => call.replace_arguments(|out| append_arguments(json, node, out)),
            Op::ArgumentsFrom(ref keys) => {
                let members: Vec<_> = keys.iter().map(|&key| [json.raw(key), json.raw(key + 1)].join(&b':')).collect();
                call.replace_arguments(|out| json::dump(&[b"{", &*members.join(&b','), b"}"].concat(), out))
            }
            Op::PartialArguments(node) => {
                return call.partial.get_or_insert_default().add(json.raw(node), &mut call.arguments.bytes);
            }
            Op::CloseCall(_) => {
                call.close();
                self.select(number, key);
            }
            // A call whose arguments show that it is unfinished stays, as invalid.
            Op::AbandonCall if call.kind == CallKind::Custom || call.has_closed() => self.withdraw([number], |_| true),
            Op::DropBlock(_) => self.withdraw([number], |call| !call.is_closed),
            Op::CallAnswered(id) if let Some(&it) = self.by_id.get(&as_text(json, id)) => {
                self.set_kind(it, CallKind::Server)
            }
            Op::WithdrawCalls => {
                let start = std::mem::replace(&mut self.withdrawn_up_to, count);
                self.withdraw(start..count, |call| call.kind != CallKind::Server)
            }
            // Only the first final list withdraws, which keeps the time linear.
            Op::WithdrawUnlistedCalls if self.final_lists == 1 => self.withdraw(0..count, |call| call.listed_in == 0),
            _ => {}
        }
        true
    }

    fn withdraw(&mut self, numbers: impl IntoIterator<Item = usize>, test: impl Fn(&Call) -> bool) {
        let chosen: Vec<_> = numbers.into_iter().filter(|&number| test(&self.list[number])).collect();
        chosen.into_iter().for_each(|number| self.set_kind(number, CallKind::Withdrawn));
    }

    pub fn offered(&self) -> impl Iterator<Item = &Call> {
        self.list.iter().filter(|call| call.is_offered())
    }

    /// Whether all that the call has so far is in its twin too.
    fn may_be_copy(&mut self, number: usize) -> bool {
        let Call { twin, name, arguments: own, matched, .. } = &self.list[number];
        let twin = twin.map(|twin| &self.list[twin]).filter(|twin| twin.is_offered() && twin.name == *name);
        let theirs = twin.and_then(|twin| twin.arguments.bytes.get(*matched..own.bytes.len()));
        let is_alike = theirs == Some(&own.bytes[*matched..]);
        self.list[number].matched = if is_alike { own.bytes.len() } else { *matched };
        is_alike
    }

    fn is_copy(&mut self, number: usize) -> bool {
        let size = |number: usize| self.list[number].arguments.bytes.len();
        self.list[number].twin.is_some_and(|twin| size(twin) == size(number)) && self.may_be_copy(number)
    }

    /// Drops the copies, and judges each call's arguments.
    pub fn judge(&mut self, has_stopped: bool, was_cut_short: bool) {
        let count = self.list.len();
        if self.list.iter().any(|call| call.twin.is_some()) {
            let mut copies: Vec<_> = (0..count).filter(|&number| !has_stopped && self.may_be_copy(number)).collect();
            let (mut seen, calls) = (HashSet::new(), self.list.iter().zip(0..));
            let named = calls.filter(|(call, _)| call.is_offered() && !call.id.is_empty());
            copies.extend(named.filter(|(it, _)| !seen.insert((&it.id, &it.name, &it.arguments.bytes))).map(|it| it.1));
            self.withdraw(copies, Call::is_offered);
        }
        for (number, call) in self.list.iter_mut().enumerate() {
            let is_finished = (call.is_closed || has_stopped) && !(was_cut_short && number + 1 == count);
            call.is_valid = if call.is_free() { is_finished } else { call.is_object() };
        }
    }

    /// At the end, the calls must have been judged. Before it, only two of them can have news.
    pub fn send(&mut self, choice: i64, is_end: bool, deltas: &mut VecDeque<Delta>) {
        let (left, count) = (self.left.take(), self.list.len());
        let with_news = [left, self.current].into_iter().flatten().filter(|_| !is_end);
        for number in with_news.chain(0..if is_end { count } else { 0 }) {
            let (call, is_new) = (&self.list[number], self.list[number].sent == Sent::Nothing);
            let is_over = left == Some(number) || call.is_closed;
            if !call.is_offered() || call.kind == CallKind::BuiltIn && !is_end {
                continue;
            }
            if !is_end && is_new && self.may_be_copy(number) {
                let is_copy = is_over && self.is_copy(number);
                self.withdraw([number], |_| is_copy);
                continue;
            }
            let call = &mut self.list[number];
            let (is_finished, text) =
                (call.finishes(is_over, is_end, number + 1 == count), call.arguments.unsent(is_end));
            call.is_valid |= is_finished;
            call.sent = call.sent.max(if is_finished { Sent::Finished } else { Sent::Name });
            if is_new || is_finished || !text.is_empty() {
                let (name, id, whole) =
                    (call.name.clone(), call.id.clone(), is_finished.then(|| Box::new(call.clone())));
                deltas.push_back(Delta { kind: DeltaKind::Call(self.place_of(number), name, id, whole), text, choice });
            }
        }
    }

    /// A call's place among those that are offered.
    fn place_of(&mut self, number: usize) -> usize {
        for next in self.places.len()..=number {
            let after = |before: usize| self.places[before] + usize::from(self.list[before].is_offered());
            self.places.push(next.checked_sub(1).map_or(0, after));
        }
        self.places[number]
    }
}
