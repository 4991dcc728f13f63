//! A layout: one validated record, seen as literal runs with holes where values vary.
//!
//! Matching is a full validation, because
//! - bytes equal to a run are bytes that the full parser accepted in the same place;
//! - a hole is one whole value, or spaces before a closing bracket, never a key or part of a token;
//! - a hole is ended by its own scanner, never by searching for the next run;
//! - a hole crosses no line end, and counts depth from where it stands.

use std::ops::Range;

use crate::json::hole::{Hole, RunStart, Step};
use crate::json::parse::skip_value;
use crate::json::scan;
use crate::json::tape::{Fills, Json, Node, NodeId, children};
use crate::json::token::Kind;

pub struct Layout {
    pub text: Vec<u8>,
    pub tape: Vec<Node>,
    /// One for each node.
    pub holes: Vec<Option<Hole>>,
    pub steps: Vec<Step>,
}

pub const MAX_HOLES: usize = 255;

impl Layout {
    pub fn new(json: &Json) -> Self {
        let holes = vec![None; json.tape.len()];
        Self { text: json.source().to_vec(), tape: json.tape.to_vec(), holes, steps: Vec::new() }
    }

    /// Brings the steps and the nodes' hole counts up to date with `holes`.
    pub fn compile(&mut self) {
        self.steps.clear();
        self.compile_node(0, 0);
    }

    fn compile_node(&mut self, id: NodeId, depth: usize) {
        let (node, hole) = (self.tape[id as usize], self.holes[id as usize]);
        self.tape[id as usize].holes_before = self.steps.len() as u8;
        if matches!(hole, None | Some(Hole::Padding)) {
            for child in children(&self.tape, id).collect::<Vec<_>>() {
                self.compile_node(child, depth + 1);
            }
        }
        if let Some(hole) = hole {
            let span = match hole {
                Hole::Padding => padding(&self.text, &node),
                Hole::String | Hole::FilledString => node.start as usize + 1..node.end as usize,
                _ => node.span(),
            };
            if matches!(hole, Hole::Any | Hole::Container) {
                self.tape[id as usize].flags = Json::ANY;
            }
            let run = self.steps.last().map_or(0, |step| step.end as usize)..span.start;
            self.steps.push(Step {
                start: RunStart::of(&self.text[run.clone()]),
                run,
                hole,
                node: id,
                end: span.end as u32,
                depth,
            });
        }
        self.tape[id as usize].holes_through = self.steps.len() as u8;
    }

    /// The length of the record that `bytes` start with, if it has this layout.
    #[inline(always)]
    pub fn matches(&self, bytes: &[u8], fills: &mut Fills) -> Result<usize, Mismatch> {
        let (mut at, mut learnt_at) = (0, 0);
        for (step, fill) in self.steps.iter().zip(&mut fills[1..]) {
            let mismatch = Mismatch { at: at as u32, learnt_at: learnt_at as u32 };
            let start = step.start.matches(bytes, at, &self.text, &step.run).ok_or(mismatch)?;
            let filling = match step.hole {
                Hole::Container if bytes.get(start) != self.text.get(step.run.end) => None,
                Hole::Container | Hole::Any => any_value(bytes, start, step.depth),
                scalar => scalar.scan_scalar(bytes, start),
            };
            (at, fill.flags) = filling.ok_or(mismatch)?;
            fill.start = start as u32 - u32::from(matches!(step.hole, Hole::String | Hole::FilledString));
            fill.len = at as u32 - fill.start;
            (fill.shift, learnt_at) = ((at as u32).wrapping_sub(step.end), step.end as usize);
        }
        scan::literal(bytes, at, &self.text[learnt_at..]).ok_or(Mismatch { at: at as u32, learnt_at: learnt_at as u32 })
    }

    /// Where `bytes` first leave the learnt text, and with which byte. Records of one shape mostly give the same.
    #[inline]
    pub fn difference(&self, bytes: &[u8], Mismatch { at, learnt_at }: Mismatch) -> u32 {
        let (found, learnt) = (&bytes[at as usize..], &self.text[learnt_at as usize..]);
        let words = found.as_chunks::<8>().0.iter().zip(learnt.as_chunks::<8>().0);
        let mut shared = 8 * words.take_while(|(found, learnt)| found == learnt).count();
        shared += found[shared..].iter().zip(&learnt[shared..]).take_while(|(found, learnt)| found == learnt).count();
        (learnt_at + shared as u32) << 8 | u32::from(found.get(shared).copied().unwrap_or(0))
    }
}

/// Where the run began that did not match, or whose hole did not: in the record, and in the learnt text.
#[derive(Clone, Copy)]
pub struct Mismatch {
    at: u32,
    learnt_at: u32,
}

/// Where the value ends, and its flags.
#[inline(always)]
fn any_value(bytes: &[u8], at: usize, depth: usize) -> Option<(usize, u8)> {
    #[inline(never)]
    fn other_value(bytes: &[u8], at: usize, depth: usize) -> Option<(usize, u8)> {
        skip_value(bytes, at, depth, false)
    }
    scan::boolean(bytes, at).map(|end| (end, 0)).or_else(|| other_value(bytes, at, depth))
}

/// The spaces before a container's closing bracket.
pub fn padding(text: &[u8], node: &Node) -> Range<usize> {
    debug_assert!(matches!(node.kind, Kind::Array | Kind::Object));
    let close = node.end as usize - 1;
    close - text[..close].iter().rev().take_while(|&&byte| byte == b' ').count()..close
}
