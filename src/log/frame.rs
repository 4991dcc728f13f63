//! The frame of a line in an envelope: its keys and punctuation, with holes for its values.
//!
//! A line that fits a frame is valid JSON, in the same envelope, with its parts in the same holes. So it is read in
//! one pass, and a record in its body goes through the layouts as a bare one does.

use std::ops::Range;
use std::sync::Arc;

use super::envelope::{Envelope, Line, Part};
use crate::formats::Reading;
use crate::json::{Cache, Json, NodeId, Parser, Validator, literal};

const MAX_FRAMES: usize = 4;
const MAX_HOLES: usize = 256;

pub struct Frames {
    envelopes: Arc<[Envelope]>,
    /// The latest to fit comes first.
    list: Vec<Frame>,
    cache: Cache<Reading>,
}

impl Frames {
    pub fn new(envelopes: Arc<[Envelope]>) -> Self {
        Self { envelopes, list: Vec::new(), cache: Cache::default() }
    }

    /// Remembers the frame of a fully parsed line in the envelope with this number.
    pub fn learn(&mut self, json: &Json, number: usize) {
        if let Some(frame) = Frame::of(json, &self.envelopes[..=number]) {
            self.list.truncate(MAX_FRAMES - 1);
            self.list.insert(0, frame);
        }
    }

    /// If the line that `bytes` start with fits a frame, gives it to `take` with its envelope's number.
    #[inline(always)]
    pub fn read(&mut self, bytes: &[u8], prefix: &[u8], take: impl FnOnce(usize, &Line)) -> Option<usize> {
        for (index, frame) in self.list.iter_mut().enumerate() {
            if let Some((length, record)) = frame.read(bytes, &mut self.cache) {
                let (envelope, spans) = (&self.envelopes[frame.envelope], &frame.spans[..]);
                take(frame.envelope, &Line { envelope, source: bytes, spans, prefix, record: record.as_ref() });
                if index > 0 {
                    self.list[..=index].rotate_right(1);
                }
                return Some(length);
            }
        }
        None
    }
}

struct Hole {
    /// The bytes before it.
    run: Vec<u8>,
    depth: usize,
    /// The envelope's paths that lead to it.
    paths: Vec<usize>,
}

struct Frame {
    /// The number of its envelope.
    envelope: usize,
    /// Where each of the envelope's paths led in the latest line that fitted.
    spans: Vec<Range<usize>>,
    holes: Vec<Hole>,
    body: usize,
    tail: Vec<u8>,
}

impl Frame {
    /// That of a fully parsed line, which is in the last of `envelopes` and in none before it.
    fn of(json: &Json, envelopes: &[Envelope]) -> Option<Self> {
        // What a search relied on must stay as it is.
        let mut is_fixed = vec![false; json.node_count()];
        for (path, text) in envelopes.iter().flat_map(|envelope| &envelope.marks) {
            let node = path.find(json, &mut |node, _| is_fixed[node as usize] = true);
            node.filter(|_| text.is_some()).into_iter().for_each(|node| is_fixed[node as usize] = true);
        }
        let paths = envelopes.last()?.paths.iter();
        let nodes: Vec<_> =
            paths.map(|path| path.as_ref()?.find(json, &mut |node, _| is_fixed[node as usize] = true)).collect();
        let mut values = Vec::new();
        list_free_values(json, &is_fixed, (0, 0), &mut values);
        let is_free = |node: &NodeId| values.iter().any(|(value, _)| value == node);
        if json.is_multiline || values.len() > MAX_HOLES || !nodes.iter().flatten().all(is_free) {
            return None;
        }
        let (mut holes, mut end) = (Vec::new(), 0);
        for &(node, depth) in &values {
            let paths = (0..nodes.len()).filter(|&index| nodes[index] == Some(node)).collect();
            holes.push(Hole { run: json.source()[end..json.span(node).start].to_vec(), depth, paths });
            end = json.span(node).end;
        }
        let body = holes.iter().position(|hole| hole.paths.contains(&(Part::Body as usize))).unwrap_or(usize::MAX);
        let (spans, tail) = (vec![0..0; nodes.len()], json.source()[end..].to_vec());
        Some(Self { envelope: envelopes.len() - 1, spans, holes, body, tail })
    }

    /// The length of the line that `bytes` start with, if it fits, and its body if that is a record.
    #[inline(always)]
    fn read<'a>(
        &mut self,
        bytes: &'a [u8],
        cache: &'a mut Cache<Reading>,
    ) -> Option<(usize, Option<(Json<'a>, &'a Reading)>)> {
        let (mut at, mut record, mut cache) = (0, None, Some(cache));
        for (index, hole) in self.holes.iter().enumerate() {
            let start = literal(bytes, at, &hole.run)?;
            if index == self.body && bytes.get(start) == Some(&b'{') {
                let (json, reading) = cache.take()?.read(&bytes[start..], false)?;
                (at, record) = (start + json.len, Some((json, &*reading)));
            } else {
                at = Parser::new(bytes, Validator, false).value(start, hole.depth)?.0;
            }
            hole.paths.iter().for_each(|&path| self.spans[path] = start..at);
        }
        Some((literal(bytes, at, &self.tail)?, record))
    }
}

/// Lists the outermost values that are not fixed, each with its depth.
fn list_free_values(json: &Json, is_fixed: &[bool], (node, depth): (NodeId, usize), out: &mut Vec<(NodeId, usize)>) {
    if !is_fixed[node as usize] {
        return out.push((node, depth));
    }
    let stride = if json.raw(node)[0] == b'{' { 2 } else { 1 };
    for child in json.children(node).skip(stride - 1).step_by(stride) {
        list_free_values(json, is_fixed, (child, depth + 1), out);
    }
}
