//! A parsed value: its bytes, and a flat list of nodes in document order.
//!
//! A record that matched a layout borrows the layout's nodes. Each hole moves what follows it,
//! so a node's true span is its learnt span plus the shift of the holes before it.

use std::borrow::Cow;
use std::ops::Range;

use hashlink::LinkedHashMap;

use super::hole::{Hole, Step};
use super::parse::{Builder, Parser};
use super::scan::same;
use super::text;
use super::token::{ESCAPED, Kind, Token};

pub type NodeId = u32;
/// Counts from 1.
pub type HoleId = u8;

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
    pub start: u32,
    pub len: u32,
}

/// Indexed by a count of holes, so entry 0 stays empty.
pub type Fills = [Fill; 256];
pub static NO_FILLS: Fills = [Fill { shift: 0, flags: 0, start: 0, len: 0 }; 256];

#[derive(Clone, Copy)]
pub struct Json<'a> {
    /// Starts with the value, and may run on past it.
    pub(super) bytes: &'a [u8],
    pub(super) tape: &'a [Node],
    pub(super) fills: &'a Fills,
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
    pub fn is_key(&self, id: NodeId, name: impl AsRef<[u8]>) -> bool {
        let (node, name) = (&self.tape[id as usize], name.as_ref());
        if node.flags & ESCAPED != 0 {
            return *self.string(id) == *name;
        }
        (node.end - node.start) as usize == name.len() + 2
            && same(&self.bytes[node.start as usize + 1..node.end as usize - 1], name)
    }

    /// The value of the last such key in a fully parsed object.
    pub fn member(&self, object: NodeId, name: impl AsRef<[u8]>) -> Option<NodeId> {
        let (mut key, mut found) = (object + 1, None);
        while key < self.tape[object as usize].next {
            if self.is_key(key, name.as_ref()) {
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

    /// Whether the whole node is one hole.
    #[inline(always)]
    pub fn is_hole(&self, id: NodeId) -> bool {
        self.takes_any(id) || self.varies(id) && !self.kind(id).is_container()
    }

    pub fn takes_any(&self, id: NodeId) -> bool {
        self.tape[id as usize].flags == Self::ANY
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
        self.token(id).append_to(out);
    }

    /// The node must be a hole.
    pub fn hole_of(&self, id: NodeId) -> HoleId {
        self.tape[id as usize].holes_through
    }

    /// What stands in a hole.
    #[inline(always)]
    pub fn filling(&self, hole: HoleId) -> Token<'a> {
        let Fill { start, len, flags, .. } = self.fills[usize::from(hole)];
        let bytes = &self.bytes[start as usize..];
        Token { bytes, len: len as usize, kind: Kind::of(bytes[0]), flags }
    }

    /// What stands in the holes that the node is or holds, but for padding.
    pub fn fillings_in(&self, id: NodeId) -> impl Iterator<Item = Token<'a>> {
        let Node { holes_before, holes_through, .. } = self.tape[id as usize];
        let holes = (holes_before..holes_through).filter(|&step| self.steps[usize::from(step)].hole != Hole::Padding);
        holes.map(|step| self.filling(step + 1))
    }

    #[inline(always)]
    pub fn token(&self, id: NodeId) -> Token<'a> {
        let span = self.span(id);
        let bytes = &self.bytes[span.start..];
        Token { bytes, len: span.len(), kind: Kind::of(bytes[0]), flags: self.flags(id) }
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

    /// The members as a dict holds them: a repeated key has its first place and its last value.
    #[inline]
    pub fn distinct_members(&self, id: NodeId) -> impl Iterator<Item = (NodeId, NodeId)> + use<'a> {
        let deduplicated = (!self.has_plainly_distinct_keys(id)).then(|| {
            let mut distinct = LinkedHashMap::new();
            for (key, value) in self.members(id) {
                distinct.replace(self.string(key), (key, value));
            }
            Vec::from_iter(distinct.values().copied())
        });
        let plain = self.members(id).take(if deduplicated.is_some() { 0 } else { usize::MAX });
        plain.chain(deduplicated.unwrap_or_default())
    }

    /// `false` if it is not quick to tell.
    #[inline]
    pub fn has_plainly_distinct_keys(&self, id: NodeId) -> bool {
        const FEW: usize = 64;
        let mut seen = [0_u64; 4];
        self.members(id).enumerate().all(|(index, (key, _))| {
            let raw = self.raw(key);
            let bit = (raw.len() * 7 + usize::from(raw[1]) * 3 + usize::from(raw[raw.len() - 2]) * 13) % 256;
            let is_new = seen[bit / 64] & 1 << (bit % 64) == 0
                || index < FEW && !self.members(id).take(index).any(|(earlier, _)| same(self.raw(earlier), raw));
            seen[bit / 64] |= 1 << (bit % 64);
            is_new && self.tape[key as usize].flags & ESCAPED == 0
        })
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

/// The nodes of a value that was parsed in full. Reusing it saves the allocation.
#[derive(Default)]
pub struct Parsed(pub(super) Vec<Node>);

impl Parsed {
    /// Parses the value that `bytes` start with. They must be fewer than 4 GiB.
    pub fn prefix<'a>(&'a mut self, bytes: &'a [u8], may_span_lines: bool) -> Option<Json<'a>> {
        self.0.clear();
        let mut parser = Parser::new(bytes, &mut self.0, may_span_lines);
        let ((len, ()), is_multiline) = (parser.value(0, 0)?, parser.is_multiline);
        Some(Json { bytes, tape: &self.0, fills: &NO_FILLS, steps: &[], len, is_multiline, from_layout: false })
    }

    /// Parses one value with nothing but whitespace around it.
    pub fn whole<'a>(&'a mut self, bytes: &'a [u8]) -> Option<Json<'a>> {
        let bytes = text::trim(bytes);
        self.prefix(bytes, true).filter(|json| json.len == bytes.len())
    }
}

impl Builder for &mut Vec<Node> {
    type Value = ();
    type Open = usize;

    #[inline(always)]
    fn scalar(&mut self, Token { len, kind, flags, .. }: Token, start: usize) -> Option<()> {
        let (start, end, next) = (start as u32, (start + len) as u32, self.len() as NodeId + 1);
        self.push(Node { start, end, next, kind, flags, holes_before: 0, holes_through: 0 });
        Some(())
    }

    #[inline(always)]
    fn key(&mut self, token: Token, start: usize) -> Option<()> {
        self.scalar(token, start)
    }

    #[inline(always)]
    fn open(&mut self, kind: Kind, start: usize) -> Option<usize> {
        self.scalar(Token { bytes: &[], len: 0, kind, flags: 0 }, start).map(|()| self.len() - 1)
    }

    fn add(&mut self, _: &usize, _: Option<()>, (): ()) -> Option<()> {
        Some(())
    }

    #[inline(always)]
    fn close(&mut self, index: usize, end: usize) -> Option<()> {
        (self[index].end, self[index].next) = (end as u32, self.len() as NodeId);
        Some(())
    }
}
