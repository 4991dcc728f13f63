//! A forgiving view of a record that pins whatever it is asked about.

use std::borrow::Cow;
use std::cell::Cell;

use hashlink::LinkedHashMap;

use crate::json::{ESCAPED, Json, Kind, NodeId, Pin};

/// A node of a fully parsed record, or an absent one, which behaves as `null` does.
#[derive(Clone, Copy)]
pub struct Value<'a> {
    json: &'a Json<'a>,
    pins: &'a [Cell<Pin>],
    node: Option<NodeId>,
    /// For an object, the `bit_of` each key. Most keys that formats ask for are absent, and this shows it at once.
    keys: u64,
}

#[inline(always)]
fn bit_of(key: &[u8]) -> u64 {
    let (first, last) = (key.first().copied().unwrap_or(0), key.last().copied().unwrap_or(0));
    1 << ((key.len() * 7 + usize::from(first) * 3 + usize::from(last) * 5) % 64)
}

#[derive(Clone, Copy)]
pub struct Key<'a>(&'a Json<'a>, pub NodeId);

impl Key<'_> {
    pub fn is_among(self, names: &[&str]) -> bool {
        names.iter().any(|name| self.0.is_key(self.1, name))
    }
}

impl<'a> Value<'a> {
    pub fn root(json: &'a Json<'a>) -> Self {
        Self { json, pins: &[], node: None, keys: 0 }.at(0)
    }

    pub fn pinning(json: &'a Json<'a>, root: NodeId, pins: &'a mut Vec<Pin>) -> Self {
        pins.resize(json.node_count(), Pin::Free);
        Self { json, pins: Cell::from_mut(&mut pins[..]).as_slice_of_cells(), node: None, keys: 0 }.at(root)
    }

    #[inline]
    fn at(self, id: NodeId) -> Self {
        let json = self.json;
        let bit = |(key, _)| if json.flags(key) & ESCAPED == 0 { bit_of(json.content(key)) } else { u64::MAX };
        let keys =
            if json.kind(id) == Kind::Object { json.members(id).map(bit).fold(0, |all, bit| all | bit) } else { 0 };
        Self { node: Some(id), keys, ..self }
    }

    #[inline(always)]
    fn pin(self, pin: Pin) {
        if let Some(cell) = self.node.and_then(|id| self.pins.get(id as usize)) {
            cell.set(cell.get().max(pin));
        }
    }

    pub fn kind(self) -> Kind {
        self.pin(Pin::Kind);
        self.node.map_or(Kind::Null, |id| self.json.kind(id))
    }

    pub fn exists(self) -> bool {
        self.kind() != Kind::Null
    }

    /// The node, for an operation that takes its value from each record anew.
    pub fn operand(self) -> Option<NodeId> {
        self.node.filter(|_| self.exists())
    }

    pub fn of_kind(self, kind: Kind) -> Option<NodeId> {
        self.node.filter(|_| self.kind() == kind)
    }

    pub fn string(self) -> Option<NodeId> {
        self.of_kind(Kind::String)
    }

    /// The node, if it is a string and not empty.
    pub fn filled(self) -> Option<NodeId> {
        let id = self.string()?;
        let is_empty = self.json.content(id).is_empty();
        self.pin(if is_empty { Pin::Exact } else { Pin::Filled });
        (!is_empty).then_some(id)
    }

    fn exact(self, kind: Kind) -> Option<NodeId> {
        self.of_kind(kind).inspect(|_| self.pin(Pin::Exact))
    }

    /// A string's value; empty for anything else.
    pub fn text(self) -> Cow<'a, [u8]> {
        self.exact(Kind::String).map(|id| self.json.string(id)).unwrap_or_default()
    }

    pub fn integer(self) -> Option<i64> {
        self.json.token(self.exact(Kind::Number)?).integer()
    }

    #[inline(always)]
    pub fn get(self, key: &str) -> Self {
        match self.exact(Kind::Object) {
            Some(object) if self.keys & bit_of(key.as_bytes()) != 0 => self.look_up(object, key),
            _ => self.absent(),
        }
    }

    #[inline(never)]
    fn look_up(self, object: NodeId, key: &str) -> Self {
        self.json.member(object, key).map_or(self.absent(), |id| self.at(id))
    }

    /// This value, or else the other.
    pub fn or(self, other: Self) -> Self {
        if self.exists() { self } else { other }
    }

    pub fn absent(self) -> Self {
        Self { node: None, keys: 0, ..self }
    }

    /// The first of these fields that is present.
    pub fn first_of(self, keys: &[&str]) -> Self {
        keys.iter().map(|key| self.get(key)).find(|value| value.exists()).unwrap_or(self.absent())
    }

    pub fn has_any(self, keys: &[&str]) -> bool {
        self.first_of(keys).node.is_some()
    }

    pub fn is_container(self) -> bool {
        matches!(self.kind(), Kind::Array | Kind::Object)
    }

    /// The node, if it is a number or a string that is not empty.
    pub fn code(self) -> Option<NodeId> {
        self.filled().or(self.of_kind(Kind::Number))
    }

    /// An object's keys and values, without those that are `null` or that a later duplicate replaces.
    pub fn members(self) -> impl Iterator<Item = (Key<'a>, Self)> {
        self.members_beyond(&[])
    }

    /// The same, without the `known` ones.
    pub fn members_beyond(self, known: &[&str]) -> impl Iterator<Item = (Key<'a>, Self)> {
        let (json, object) = (self.json, self.exact(Kind::Object));
        let all = object.into_iter().flat_map(|id| json.members(id));
        let mut others: Vec<_> = all.filter(|&(key, _)| !Key(json, key).is_among(known)).collect();
        if others.len() > 1 {
            let mut last = LinkedHashMap::new();
            for member in others.drain(..) {
                last.replace(json.string(member.0), member);
            }
            others.extend(last.into_iter().map(|(_, member)| member));
        }
        let members = others.into_iter().map(move |(key, id)| (Key(json, key), self.at(id)));
        members.filter(|(_, value)| value.exists())
    }

    pub fn has_keys_beyond(self, known: &[&str]) -> bool {
        self.members_beyond(known).next().is_some()
    }

    pub fn items(self) -> impl Iterator<Item = Self> {
        let ids = self.exact(Kind::Array).into_iter().flat_map(move |id| self.json.children(id));
        ids.map(move |id| self.at(id))
    }
}
