//! The way to a value inside a record. `streamfold/_fields.py` has the rules.

use super::layouts::Pin;
use super::tape::{Json, NodeId};
use super::token::Kind;

pub trait Member: Fn(NodeId, &[u8]) -> Option<NodeId> {}
impl<F: Fn(NodeId, &[u8]) -> Option<NodeId>> Member for F {}

#[derive(Clone)]
pub struct Path {
    /// The names, joined by dots.
    text: Vec<u8>,
    /// Where each name ends in `text`.
    ends: Vec<usize>,
    /// Whether neighbouring names may be one key with dots in it.
    is_dotted: bool,
    leads_nowhere: bool,
}

impl Path {
    /// With no names, it leads to the record itself.
    pub fn new(names: &[Vec<u8>], is_dotted: bool) -> Self {
        let ends = names.iter().scan(0, |start, name| {
            *start += name.len() + 1;
            Some(*start - 1)
        });
        Self { text: names.join(&b'.'), ends: ends.collect(), is_dotted, leads_nowhere: false }
    }

    /// It holds the place of a column that comes from elsewhere.
    pub fn nowhere() -> Self {
        Self { leads_nowhere: true, ..Self::new(&[], false) }
    }

    pub fn is_empty(&self) -> bool {
        self.ends.is_empty() && !self.leads_nowhere
    }

    /// The value in a fully parsed record. `pin` is told of each node that the search relied on, but not of the value.
    pub fn find(&self, json: &Json, pin: &mut impl FnMut(NodeId, Pin)) -> Option<NodeId> {
        self.find_with(json, &|object, name| json.member(object, name), pin)
    }

    /// As `find`, with another way to look up an object's member.
    pub fn find_with(&self, json: &Json, member: &impl Member, pin: &mut impl FnMut(NodeId, Pin)) -> Option<NodeId> {
        self.find_from(0, json, 0, member, pin).filter(|_| !self.leads_nowhere)
    }

    fn find_from(
        &self,
        first: usize,
        json: &Json,
        node: NodeId,
        member: &impl Member,
        pin: &mut impl FnMut(NodeId, Pin),
    ) -> Option<NodeId> {
        if first == self.ends.len() {
            return Some(node);
        }
        let start = first.checked_sub(1).map_or(0, |previous| self.ends[previous] + 1);
        let name = |last: usize| &self.text[start..self.ends[last]];
        match json.kind(node) {
            Kind::Object => {
                pin(node, Pin::Exact);
                let longest = if self.is_dotted { self.ends.len() - 1 } else { first };
                (first..=longest)
                    .rev()
                    .find_map(|last| self.find_from(last + 1, json, member(node, name(last))?, member, pin))
            }
            Kind::Array => {
                let index = index(name(first));
                pin(node, if index.is_some() { Pin::Exact } else { Pin::Kind });
                self.find_from(first + 1, json, json.children(node).nth(index?)?, member, pin)
            }
            _ => {
                pin(node, Pin::Kind);
                None
            }
        }
    }
}

fn index(name: &[u8]) -> Option<usize> {
    str::from_utf8(name).ok().filter(|_| name.iter().all(u8::is_ascii_digit))?.parse().ok()
}
