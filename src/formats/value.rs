//! A forgiving view of a record that pins whatever it is asked about.

use std::borrow::Cow;
use std::cell::Cell;

use crate::json::{Json, Kind, NodeId, Pin};

/// A node of a fully parsed record, or an absent one, which behaves as `null` does.
#[derive(Clone, Copy)]
pub struct Value<'a> {
    json: &'a Json<'a>,
    pins: &'a [Cell<Pin>],
    node: Option<NodeId>,
}

impl<'a> Value<'a> {
    pub fn root(json: &'a Json<'a>) -> Self {
        Self { json, pins: &[], node: Some(0) }
    }

    pub fn pinning(json: &'a Json<'a>, pins: &'a mut Vec<Pin>) -> Self {
        pins.resize(json.node_count(), Pin::Free);
        Self { json, pins: Cell::from_mut(&mut pins[..]).as_slice_of_cells(), node: Some(0) }
    }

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

    #[inline]
    pub fn get(self, key: &str) -> Self {
        Self { node: self.exact(Kind::Object).and_then(|id| self.json.member(id, key)), ..self }
    }

    /// This value, or else the other.
    pub fn or(self, other: Self) -> Self {
        if self.exists() { self } else { other }
    }

    pub fn has_keys_beyond(self, known: &[&str]) -> bool {
        let mut members = self.exact(Kind::Object).into_iter().flat_map(|id| self.json.members(id));
        members.any(|(name, _)| !known.iter().any(|key| self.json.is_key(name, key)))
    }

    pub fn items(self) -> impl Iterator<Item = Self> {
        let ids = self.exact(Kind::Array).into_iter().flat_map(move |id| self.json.children(id));
        ids.map(move |id| Self { node: Some(id), ..self })
    }
}
