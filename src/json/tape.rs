//! A parsed value: its bytes, and a flat list of nodes in document order.
//!
//! A record that matched a layout borrows the layout's nodes. Each hole moves what follows it,
//! so a node's true span is its learnt span plus the shift of the holes before it.

use std::borrow::Cow;
use std::ops::Range;

use super::layout::Step;
use super::scan::same;
use super::{number, text};

pub type NodeId = u32;

pub const ESCAPED: u8 = 1;
pub const NON_ASCII: u8 = 2;
pub const FLOAT: u8 = 4;
/// A float with a point and no exponent.
pub const DECIMAL: u8 = 8;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Kind {
    Null,
    False,
    True,
    Number,
    String,
    Array,
    Object,
}

#[derive(Clone, Copy)]
pub struct Node {
    pub start: u32,
    pub end: u32,
    /// The node after this one's last descendant. An object's children alternate key and value.
    pub next: NodeId,
    pub kind: Kind,
    pub flags: u8,
    /// How many holes lie before `start`, and before `end`.
    pub holes_before: u8,
    pub holes_through: u8,
}

impl Node {
    pub fn span(&self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

/// What the latest match found in one hole.
#[derive(Clone, Copy, Default)]
pub struct Fill {
    /// How far the bytes after this hole have moved; it wraps when they moved left.
    pub shift: u32,
    pub flags: u8,
    /// Where the nodes of a hole that takes any value begin, on the side tape.
    pub subtree: Option<NodeId>,
}

/// Indexed by a count of holes, so entry 0 stays empty.
pub type Fills = [Fill; 256];
pub static NO_FILLS: Fills = [Fill { shift: 0, flags: 0, subtree: None }; 256];

#[derive(Clone, Copy)]
pub struct Json<'a> {
    /// Starts with the value, and may run on past it.
    pub(super) bytes: &'a [u8],
    pub(super) tape: &'a [Node],
    pub(super) fills: &'a Fills,
    pub(super) side_tape: &'a [Node],
    /// Those of the layout that it matched, if any.
    pub(super) steps: &'a [Step],
    pub len: usize,
    pub is_multiline: bool,
    pub from_layout: bool,
}

impl<'a> Json<'a> {
    pub fn source(&self) -> &'a [u8] {
        &self.bytes[..self.len]
    }

    pub fn node_count(&self) -> usize {
        self.tape.len()
    }

    /// Whether a key of a fully parsed value is `name`.
    #[inline(always)]
    pub fn is_key(&self, id: NodeId, name: &str) -> bool {
        let node = &self.tape[id as usize];
        if node.flags & ESCAPED != 0 {
            return *self.string(id) == *name.as_bytes();
        }
        (node.end - node.start) as usize == name.len() + 2
            && same(&self.bytes[node.start as usize + 1..node.end as usize - 1], name.as_bytes())
    }

    /// The value of the last such key in a fully parsed object.
    pub fn member(&self, object: NodeId, name: &str) -> Option<NodeId> {
        let (mut key, mut found) = (object + 1, None);
        while key < self.tape[object as usize].next {
            if self.is_key(key, name) {
                found = Some(key + 1);
            }
            key = self.tape[key as usize + 1].next;
        }
        found
    }

    #[inline(always)]
    pub fn kind(&self, id: NodeId) -> Kind {
        self.tape[id as usize].kind
    }

    #[inline(always)]
    pub fn span(&self, id: NodeId) -> Range<usize> {
        let node = &self.tape[id as usize];
        let moved = |at: u32, holes: u8| at.wrapping_add(self.fills[holes as usize].shift) as usize;
        moved(node.start, node.holes_before)..moved(node.end, node.holes_through)
    }

    #[inline(always)]
    pub fn raw(&self, id: NodeId) -> &'a [u8] {
        &self.bytes[self.span(id)]
    }

    /// The flags of a string or a number.
    #[inline(always)]
    pub fn flags(&self, id: NodeId) -> u8 {
        let node = &self.tape[id as usize];
        if self.varies(id) { self.fills[node.holes_through as usize].flags } else { node.flags }
    }

    /// Whether the node is a hole or holds one.
    #[inline(always)]
    pub fn varies(&self, id: NodeId) -> bool {
        let node = &self.tape[id as usize];
        node.holes_before != node.holes_through
    }

    /// If the node is a hole that takes any value: what stands there now, parsed.
    #[inline(always)]
    pub fn subtree(&self, id: NodeId) -> Option<(Json<'a>, NodeId)> {
        let node = &self.tape[id as usize];
        let root = self.fills[node.holes_through as usize].subtree?;
        let side = Json { tape: self.side_tape, fills: &NO_FILLS, steps: &[], from_layout: false, ..*self };
        (node.flags == Self::ANY).then_some((side, root))
    }

    /// The flags of a layout's node that takes any value.
    pub(super) const ANY: u8 = 0x80;

    /// What stands between a string's quotes.
    #[inline(always)]
    pub fn content(&self, id: NodeId) -> &'a [u8] {
        let span = self.span(id);
        &self.bytes[span.start + 1..span.end - 1]
    }

    #[inline(always)]
    pub fn string(&self, id: NodeId) -> Cow<'a, [u8]> {
        if self.flags(id) & ESCAPED == 0 {
            return Cow::Borrowed(self.content(id));
        }
        let mut decoded = Vec::new();
        text::unescape(self.content(id), &mut decoded);
        Cow::Owned(decoded)
    }

    #[inline(always)]
    pub fn append_string(&self, id: NodeId, out: &mut Vec<u8>) {
        let (bytes, length) = self.content_onward(id);
        text::append(bytes, length, self.flags(id), out);
    }

    /// The value of a number that is written as an integer and fits.
    #[inline(always)]
    pub fn integer(&self, id: NodeId) -> Option<i64> {
        let span = self.span(id);
        (self.flags(id) & FLOAT == 0).then(|| number::integer(&self.bytes[span.start..], span.len()))?
    }

    #[inline(always)]
    pub fn float(&self, id: NodeId) -> f64 {
        let span = self.span(id);
        number::float(&self.bytes[span.start..], span.len(), self.flags(id) & DECIMAL != 0)
    }

    /// The bytes from a string's content on, and the content's length.
    #[inline(always)]
    pub fn content_onward(&self, id: NodeId) -> (&'a [u8], usize) {
        let span = self.span(id);
        (&self.bytes[span.start + 1..], span.len() - 2)
    }

    #[inline(always)]
    pub fn children(&self, id: NodeId) -> impl Iterator<Item = NodeId> + Clone + use<'a> {
        children(self.tape, id)
    }

    /// An object's keys and values, duplicates included.
    #[inline(always)]
    pub fn members(&self, id: NodeId) -> impl Iterator<Item = (NodeId, NodeId)> + use<'a> {
        let mut children = self.children(id);
        std::iter::from_fn(move || children.next().zip(children.next()))
    }
}

#[inline(always)]
pub fn children(tape: &[Node], parent: NodeId) -> impl Iterator<Item = NodeId> + Clone {
    let (mut child, end) = (parent + 1, tape[parent as usize].next);
    std::iter::from_fn(move || {
        let current = (child < end).then_some(child)?;
        child = tape[current as usize].next;
        Some(current)
    })
}
