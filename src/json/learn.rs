//! Where holes come from: the values that were seen to change, as far as the reader of the
//! records allows them to.

use super::layout::{Hole, Layout, MAX_HOLES, padding};
use super::tape::{ESCAPED, Json, Kind, NodeId, children};

const MAX_RECORD_BYTES: usize = 16 * 1024;
const MAX_KEYS: usize = 64;

/// How much of a node a reader relied on. Whatever it relied on must not become a hole.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Pin {
    Free,
    Kind,
    /// It is a string, and not empty.
    Filled,
    /// A scalar's value, an array's length or an object's keys.
    Exact,
}

pub fn is_learnable(json: &Json) -> bool {
    let has_plain_keys = |object: NodeId| {
        let keys = || json.members(object).map(|(key, _)| key);
        keys().enumerate().all(|(index, key)| {
            let is_new = || keys().take(index).all(|earlier| json.raw(earlier) != json.raw(key));
            index < MAX_KEYS && json.flags(key) & ESCAPED == 0 && is_new()
        })
    };
    let mut objects = (0..json.tape.len() as NodeId).filter(|&id| json.kind(id) == Kind::Object);
    // With a duplicate key, however it is spelt, a hole could set the value that should lose.
    is_container(json.kind(0)) && json.len <= MAX_RECORD_BYTES && !json.is_multiline && objects.all(has_plain_keys)
}

fn is_container(kind: Kind) -> bool {
    matches!(kind, Kind::Array | Kind::Object)
}

/// Opens the holes that make `layout` fit `json` too, if `pins` allow them all.
pub fn widen(layout: &mut Layout, pins: &[Pin], json: &Json) -> bool {
    let mut comparison = Comparison { layout, pins, json, holes: Vec::new() };
    let fits = comparison.fits(0, 0);
    let holes = comparison.holes;
    // With no hole to open, the records differ in whitespace that no hole covers.
    if !fits || holes.is_empty() || holes.len() + layout.holes.iter().flatten().count() > MAX_HOLES {
        return false;
    }
    for (id, hole) in holes {
        if hole != Hole::Padding {
            layout.holes[id as usize..layout.tape[id as usize].next as usize].fill(None);
        }
        layout.holes[id as usize] = Some(hole);
    }
    layout.compile();
    true
}

struct Comparison<'a> {
    layout: &'a Layout,
    pins: &'a [Pin],
    json: &'a Json<'a>,
    holes: Vec<(NodeId, Hole)>,
}

impl Comparison<'_> {
    fn learnt(&self, id: NodeId) -> &[u8] {
        &self.layout.text[self.layout.tape[id as usize].span()]
    }

    fn fits(&mut self, old: NodeId, new: NodeId) -> bool {
        let (kind, pin) = (self.layout.tape[old as usize].kind, self.pins[old as usize]);
        let (same_kind, present) = (kind == self.json.kind(new), self.layout.holes[old as usize]);
        if present == Some(Hole::Any) || self.learnt(old) == self.json.raw(new) {
            return true;
        }
        if same_kind && is_container(kind) && present != Some(Hole::Container) && self.same_shape(old, new) {
            let (learnt, node) = (&self.layout.tape[old as usize], &self.json.tape[new as usize]);
            if present.is_none() && padding(&self.layout.text, learnt).len() != padding(self.json.bytes, node).len() {
                self.holes.push((old, Hole::Padding));
            }
            let layout = self.layout;
            return children(&layout.tape, old).zip(self.json.children(new)).all(|(old, new)| self.fits(old, new));
        }
        let hole = match (pin, kind) {
            _ if old == 0 => return false,
            (Pin::Free | Pin::Kind, Kind::String) if same_kind => Hole::String,
            (Pin::Filled, _) if same_kind && self.json.raw(new) != b"\"\"" => Hole::FilledString,
            (Pin::Free | Pin::Kind, Kind::Number) if same_kind => Hole::Number,
            (Pin::Kind, Kind::Array | Kind::Object) if same_kind => Hole::Container,
            (Pin::Free, _) => Hole::Any,
            _ => return false,
        };
        if present != Some(hole) {
            self.holes.push((old, hole));
        }
        true
    }

    /// Whether two containers of one kind are best compared child by child.
    fn same_shape(&self, old: NodeId, new: NodeId) -> bool {
        let (olds, news) = (children(&self.layout.tape, old), self.json.children(new));
        let same_length = || olds.clone().count() == news.clone().count();
        if self.json.kind(new) == Kind::Object {
            let mut keys = olds.clone().zip(news.clone()).step_by(2);
            return keys.all(|(old, new)| self.learnt(old) == self.json.raw(new)) && same_length();
        }
        // A list of scalars is data, and will soon change its length.
        let holds_containers = || news.clone().any(|item| is_container(self.json.kind(item)));
        same_length() && (self.pins[old as usize] == Pin::Exact || holds_containers())
    }
}
