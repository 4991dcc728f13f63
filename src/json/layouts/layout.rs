//! A layout: one validated record, seen as literal runs with holes where values vary.
//!
//! Matching is a full validation, because
//! - bytes equal to a run are bytes that the full parser accepted in the same place;
//! - a hole is one whole value, or spaces before a closing bracket, never a key or part of a token;
//! - a hole is ended by its own scanner, never by searching for the next run;
//! - a hole crosses no line end, and counts depth from where it stands.

use std::ops::Range;

use super::check::{self, After, Check, Difference};
use crate::json::hole::{Hole, Step};
use crate::json::tape::{Fills, Json, Node, NodeId, children};
use crate::json::token::Kind;

pub struct Layout {
    pub text: Vec<u8>,
    pub tape: Vec<Node>,
    /// One for each node.
    pub holes: Vec<Option<Hole>>,
    pub steps: Vec<Step>,
    checks: Vec<Check>,
}

pub const MAX_HOLES: usize = 255;

impl Layout {
    pub fn new(json: &Json) -> Self {
        let (text, holes, mut checks) = (json.source(), vec![None; json.tape.len()], Vec::new());
        check::add(&mut checks, text, text.len(), After::default());
        Self { text: text.to_vec(), tape: json.tape.to_vec(), holes, steps: Vec::new(), checks }
    }

    /// Brings the steps, the checks and the nodes' hole counts up to date with `holes`.
    pub fn compile(&mut self) {
        self.steps.clear();
        self.checks.clear();
        self.compile_node(0, 0);
        let tail = &self.text[self.steps.last().map_or(0, |step| step.end as usize)..];
        check::add(&mut self.checks, tail, tail.len(), After::default());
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
            let after = After { hole: Some(hole), id: self.steps.len() as u8 + 1, end: span.end, depth };
            check::add(&mut self.checks, &self.text[run.start..], run.len(), after);
            self.steps.push(Step { run, hole, node: id, end: span.end as u32 });
        }
        self.tape[id as usize].holes_through = self.steps.len() as u8;
    }

    /// The length of the record that `bytes` start with, if it has this layout.
    #[inline(always)]
    pub fn matches(&self, bytes: &[u8], fills: &mut Fills) -> Result<usize, Difference> {
        check::run(&self.checks, bytes, fills)
    }
}

/// The spaces before a container's closing bracket.
pub fn padding(text: &[u8], node: &Node) -> Range<usize> {
    debug_assert!(matches!(node.kind, Kind::Array | Kind::Object));
    let close = node.end as usize - 1;
    close - text[..close].iter().rev().take_while(|&&byte| byte == b' ').count()..close
}
