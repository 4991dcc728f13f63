//! Where holes come from: the values that were seen to change, as far as the reader of the
//! records allows them to.

use super::layout::{Layout, MAX_HOLES, padding};
use crate::json::hole::Hole;
use crate::json::parse::MAX_RECURSION;
use crate::json::scan::{count, same};
use crate::json::tape::{Json, Node, NodeId, children};
use crate::json::token::{ESCAPED, Kind};

const MAX_RECORD_BYTES: usize = 16 * 1024;
const MAX_KEYS: usize = 256;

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

/// Keeps every object from becoming a hole.
pub fn pin_keys(json: &Json, pins: &mut Vec<Pin>) {
    pins.resize(json.tape.len(), Pin::Free);
    pins.iter_mut().zip(json.tape).filter(|(_, node)| node.kind == Kind::Object).for_each(|(pin, _)| *pin = Pin::Exact);
}

pub fn is_learnable(json: &Json) -> bool {
    let mut keys: [&[u8]; MAX_KEYS] = [b""; MAX_KEYS];
    let has_plain_keys = |object: NodeId| {
        json.members(object).enumerate().all(|(index, (key, _))| {
            let raw = json.raw(key);
            let is_new = index < MAX_KEYS && !keys[..index].iter().any(|earlier| same(earlier, raw));
            keys[index % MAX_KEYS] = raw;
            is_new && json.flags(key) & ESCAPED == 0
        })
    };
    let mut objects = (0..json.tape.len() as NodeId).filter(|&id| json.kind(id) == Kind::Object);
    // With a duplicate key, however it is spelt, a hole could set the value that should lose.
    json.kind(0).is_container()
        && json.len <= MAX_RECORD_BYTES
        && !json.is_multiline
        && objects.all(has_plain_keys)
        && is_shallow(json)
}

/// Learning, and the plans of consumers, recurse through a layout's nodes.
fn is_shallow(json: &Json) -> bool {
    let mut open_until = [0; MAX_RECURSION];
    let mut depth = 0;
    json.tape.iter().zip(0..).filter(|(node, _)| node.kind.is_container()).all(|(node, id)| {
        depth = open_until[..depth].partition_point(|&next| next > id) + 1;
        open_until.get_mut(depth - 1).map(|slot| *slot = node.next).is_some()
    })
}

/// Equal for any two records that one layout could fit, which spares most comparisons: it covers the outermost
/// keys, and the values that the reader relied on.
pub fn outline(json: &Json, pins: &[Pin]) -> u64 {
    let mix = |sum: u64, part: u64| (sum.rotate_left(5) ^ part).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    let keys = json.children(0).step_by(2).filter(|_| json.kind(0) == Kind::Object);
    let lengths = keys.fold(0, |sum, key| mix(sum, json.span(key).len() as u64));
    let pinned = (0..).zip(pins).filter(|&(_, &pin)| pin != Pin::Free);
    pinned.fold(lengths, |sum, (id, &pin)| {
        let value = if pin == Pin::Exact && !json.kind(id).is_container() { json.raw(id) } else { b"" };
        value
            .iter()
            .rev()
            .take(12)
            .fold(mix(sum, json.kind(id) as u64), |sum, &byte| sum.rotate_left(5) ^ u64::from(byte))
    })
}

/// Opens the holes that make `layout` fit `json` too, if `pins` allow them all, and tells whether it opened any.
/// A part with another structure is better off in a layout of its own, unless `is_crowded`.
pub fn widen(layout: &mut Layout, pins: &[Pin], json: &Json, is_crowded: bool) -> bool {
    let mut comparison = Comparison { layout, pins, json, is_crowded, holes: Vec::new() };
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
    is_crowded: bool,
    holes: Vec<(NodeId, Hole)>,
}

impl Comparison<'_> {
    fn learnt(&self, id: NodeId) -> &[u8] {
        &self.layout.text[self.layout.tape[id as usize].span()]
    }

    fn fits(&mut self, old: NodeId, new: NodeId) -> bool {
        let (kind, pin) = (self.layout.tape[old as usize].kind, self.pins[old as usize]);
        let (same_kind, present) = (kind == self.json.kind(new), self.layout.holes[old as usize]);
        if present == Some(Hole::Any) || same(self.learnt(old), self.json.raw(new)) {
            return true;
        }
        if same_kind && kind.is_container() && present != Some(Hole::Container) && self.same_shape(old, new) {
            let (learnt, node) = (&self.layout.tape[old as usize], &self.json.tape[new as usize]);
            if present.is_none() && padding(&self.layout.text, learnt).len() != padding(self.json.bytes, node).len() {
                self.holes.push((old, Hole::Padding));
            }
            let layout = self.layout;
            return children(&layout.tape, old).zip(self.json.children(new)).all(|(old, new)| self.fits(old, new));
        }
        let hole = match (pin, kind) {
            _ if old == 0 => return false,
            _ if same_kind && !self.is_crowded && present.is_none() && self.has_structure(old, new) => return false,
            (Pin::Free | Pin::Kind, Kind::String) if same_kind => Hole::String,
            (Pin::Filled, _) if same_kind && self.json.raw(new) != b"\"\"" => Hole::FilledString,
            (Pin::Free | Pin::Kind, Kind::Number) if same_kind => {
                let is_count = |raw: &[u8]| count(raw, 0).is_some_and(|(end, _)| end == raw.len());
                let are_counts =
                    present != Some(Hole::Number) && is_count(self.learnt(old)) && is_count(self.json.raw(new));
                if are_counts { Hole::Count } else { Hole::Number }
            }
            (Pin::Kind, Kind::Array | Kind::Object) if same_kind => Hole::Container,
            (Pin::Free, _) => Hole::Any,
            _ => return false,
        };
        if present != Some(hole) {
            self.holes.push((old, hole));
        }
        true
    }

    /// Whether either is an object, or a list of containers.
    fn has_structure(&self, old: NodeId, new: NodeId) -> bool {
        let holds_containers =
            |tape: &[Node], id| children(tape, id).any(|item| tape[item as usize].kind.is_container());
        self.json.kind(new) == Kind::Object
            || holds_containers(&self.layout.tape, old)
            || holds_containers(self.json.tape, new)
    }

    /// Whether two containers of one kind are best compared child by child.
    fn same_shape(&self, old: NodeId, new: NodeId) -> bool {
        let (olds, news) = (children(&self.layout.tape, old), self.json.children(new));
        let same_length = || olds.clone().count() == news.clone().count();
        if self.json.kind(new) == Kind::Object {
            let mut keys = olds.clone().zip(news.clone()).step_by(2);
            return keys.all(|(old, new)| same(self.learnt(old), self.json.raw(new))) && same_length();
        }
        // A list of scalars is data, and will soon change its length.
        let holds_containers = || news.clone().any(|item| self.json.kind(item).is_container());
        same_length() && (self.pins[old as usize] == Pin::Exact || holds_containers())
    }
}
