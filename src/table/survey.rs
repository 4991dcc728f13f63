//! Finds out which kinds of value stand at each place in the records. `_tables/inference.py` makes types of them.
//!
//! Once a layout has been seen, only its holes can bring news, and of those only the ones not held to strings.

use super::keys::{Keys, Members};
use super::types::{exact_float, integer, unsigned};
use crate::framing::head;
use crate::json::{FLOAT, HoleId, Json, Kind, NodeId, Parsed, Token, items};

const MAX_KEYS: usize = 1000;
const MAX_COLUMNS: usize = 10_000;
const MAX_SHAPES: usize = 1_000_000;
const MAX_EXAMPLE_BYTES: usize = 80;
/// An integer of this many characters is exact as a float.
const MAX_SMALL_INTEGER: usize = 15;

/// The bits of `Shape::seen`, as in `Seen` of `_engine/tables.py`.
mod seen {
    pub const NULL: u16 = 1;
    pub const BOOL: u16 = 2;
    pub const INT: u16 = 4;
    pub const FLOAT: u16 = 8;
    pub const STRING: u16 = 16;
    pub const LIST: u16 = 32;
    pub const OBJECT: u16 = 64;
    pub const PAST_INT: u16 = 128;
    pub const PAST_UINT: u16 = 256;
    pub const INEXACT: u16 = 512;
    pub const UNSEEN: u16 = 1024;
}

/// What stood at one place. Shapes are known by their place in a survey's list.
pub struct Shape {
    pub seen: u16,
    pub count: u64,
    /// The earliest job that met it, and how many others were first met before it.
    pub first: (u64, u64),
    /// The start of the first scalar's JSON, nulls aside.
    pub example: Vec<u8>,
    pub fields: Keys,
    pub items: Option<usize>,
    /// Once it has had too many keys, the values of all of them.
    pub values: Option<usize>,
    /// 0 for the record itself, and 1 for a column.
    depth: usize,
}

impl Shape {
    fn at(depth: usize) -> Self {
        let (example, fields) = (Vec::new(), Keys::default());
        Self { seen: 0, count: 0, first: (u64::MAX, 0), example, fields, items: None, values: None, depth }
    }
}

#[inline(always)]
fn seen_in(token: Token) -> u16 {
    #[inline(never)]
    fn limits_passed(token: Token) -> u16 {
        (u16::from(integer(token).is_none()) * seen::PAST_INT)
            | (u16::from(unsigned(token).is_none()) * seen::PAST_UINT)
            | (u16::from(exact_float(token).is_none()) * seen::INEXACT)
    }
    match (token.kind(), token.raw()) {
        (Kind::Null, _) => seen::NULL,
        (Kind::True | Kind::False, _) => seen::BOOL,
        (Kind::Number, _) if token.flags() & FLOAT != 0 => seen::FLOAT,
        (Kind::Number, raw) if raw.len() > MAX_SMALL_INTEGER => seen::INT | limits_passed(token),
        (Kind::Number, raw) => seen::INT | (u16::from(raw[0] == b'-' && raw != b"-0") * seen::PAST_UINT),
        (Kind::String, _) => seen::STRING,
        (Kind::Array, _) => seen::LIST,
        (Kind::Object, _) => seen::OBJECT,
    }
}

/// What a survey keeps for a layout.
pub struct Steps {
    /// The holes to look at, each with its shape.
    watched: Vec<(HoleId, usize)>,
    tally: usize,
}

/// The shapes that have the same kind of value in every record of a layout, and how often it has come again.
#[derive(Default)]
struct Tally {
    shapes: Vec<usize>,
    repeats: u64,
}

/// Is told of each node that is marked: with its hole, if that must be watched.
trait Notes: FnMut(Option<HoleId>, usize) {}
impl<F: FnMut(Option<HoleId>, usize)> Notes for F {}

pub struct Survey {
    /// First one for each path, and then those inside them.
    shapes: Vec<Shape>,
    tallies: Vec<Tally>,
    max_depth: usize,
    job: u64,
    firsts: u64,
    pub record_count: u64,
    pub record_bytes: u64,
    /// How much of the latest record had to be parsed again.
    pub reread_bytes: usize,
    parsed: Vec<Parsed>,
    members: Members,
}

impl Survey {
    /// For each path, whether it leads to the record itself. It does not look inside values past `max_depth`.
    pub fn new(are_records: impl Iterator<Item = bool>, max_depth: usize) -> Self {
        let shapes = are_records.map(|is_record| Shape::at(usize::from(!is_record))).collect();
        let (tallies, parsed, members) = (Vec::new(), Vec::new(), Vec::new());
        let [job, firsts, record_count, record_bytes] = [0; 4];
        Self { shapes, tallies, max_depth, job, firsts, record_count, record_bytes, reread_bytes: 0, parsed, members }
    }

    /// Does not look inside the values of a path, or of this key in them, since their type has been declared.
    pub fn pass_over(&mut self, path: usize, key: Option<&[u8]>) {
        let shape = key.map_or(path, |key| {
            let child = self.new_child(path);
            self.shapes[path].fields.insert(key, child);
            child
        });
        self.shapes[shape].seen = seen::UNSEEN;
    }

    /// Goes on with the job that has this place in the input's order. All `Steps` must be forgotten.
    pub fn begin(&mut self, job: u64) {
        self.shapes();
        self.tallies.clear();
        self.job = job;
    }

    pub fn shapes(&mut self) -> &[Shape] {
        for Tally { shapes, repeats } in &mut self.tallies {
            shapes.iter().for_each(|&shape| self.shapes[shape].count += *repeats);
            *repeats = 0;
        }
        &self.shapes
    }

    pub fn is_too_large(&self) -> bool {
        self.shapes.len() > MAX_SHAPES
    }

    #[inline(always)]
    pub fn add(&mut self, json: &Json, nodes: &[Option<NodeId>], steps: &mut Option<Steps>) {
        (self.record_count, self.record_bytes) = (self.record_count + 1, self.record_bytes + json.len as u64 + 1);
        self.reread_bytes = 0;
        match steps {
            Some(Steps { watched, tally }) => {
                self.tallies[*tally].repeats += 1;
                for &(hole, shape) in &*watched {
                    self.note_token(json.filling(hole), shape);
                }
            }
            None if json.from_layout => {
                let (mut watched, mut shapes) = (Vec::new(), Vec::new());
                self.note_all(json, nodes, &mut |hole, shape| match hole {
                    Some(hole) => watched.push((hole, shape)),
                    None => shapes.push(shape),
                });
                self.tallies.push(Tally { shapes, repeats: 0 });
                *steps = Some(Steps { watched, tally: self.tallies.len() - 1 });
            }
            None => self.note_all(json, nodes, &mut no_notes),
        }
    }

    #[inline(never)]
    fn note_all(&mut self, json: &Json, nodes: &[Option<NodeId>], notes: &mut impl Notes) {
        for (path, node) in nodes.iter().enumerate() {
            node.iter().for_each(|&node| self.note(json, node, path, notes));
        }
    }

    #[inline(always)]
    fn note(&mut self, json: &Json, node: NodeId, shape: usize, notes: &mut impl Notes) {
        if json.from_layout && json.is_hole(node) {
            let is_watched = json.kind(node) != Kind::String || json.takes_any(node);
            notes(is_watched.then(|| json.hole_of(node)), shape);
            return self.note_token(json.filling(json.hole_of(node)), shape);
        }
        notes(None, shape);
        if self.mark(json.token(node), shape) {
            self.note_inside(json, node, shape, notes);
        }
    }

    fn note_inside(&mut self, json: &Json, node: NodeId, shape: usize, notes: &mut impl Notes) {
        if json.kind(node) == Kind::Array {
            let items = self.items_of(shape);
            return json.children(node).for_each(|item| self.note(json, item, items, notes));
        }
        let (start, mut shape_count) = (self.members.len(), self.shapes.len());
        let Shape { fields, depth, values, .. } = &mut self.shapes[shape];
        let new_slot = |key_count| {
            (key_count < if *depth == 0 { MAX_COLUMNS } else { MAX_KEYS }).then(|| {
                shape_count += 1;
                shape_count - 1
            })
        };
        let has_few_keys = values.is_none() && fields.resolve(json, node, &mut self.members, new_slot);
        while self.shapes.len() < shape_count {
            self.new_child(shape);
        }
        if !has_few_keys {
            let values = self.shapes[shape].values.unwrap_or_else(|| self.new_child(shape));
            self.shapes[shape].values = Some(values);
            self.members.truncate(start);
            return json.distinct_members(node).for_each(|(_, value)| self.note(json, value, values, notes));
        }
        for index in start..self.members.len() {
            let (field, value) = self.members[index];
            self.note(json, value, field, notes);
        }
        self.members.truncate(start);
    }

    #[inline(always)]
    fn note_token(&mut self, token: Token, shape: usize) {
        if self.mark(token, shape) {
            self.reread_bytes += token.raw().len();
            self.note_container(token, shape);
        }
    }

    #[inline(never)]
    fn note_container(&mut self, token: Token, shape: usize) {
        if token.kind() == Kind::Array && !matches!(token.raw()[1..].trim_ascii_start(), [b'[' | b'{', ..]) {
            let inner = self.items_of(shape);
            return items(token).for_each(|item| self.note_token(item, inner));
        }
        let mut parsed = self.parsed.pop().unwrap_or_default();
        let json = parsed.prefix(token.onwards(), true).expect("the layout has validated it");
        self.note_inside(&json, 0, shape, &mut no_notes);
        self.parsed.push(parsed);
    }

    /// Notes the value's own kind, and says whether what is inside it matters.
    #[inline(always)]
    fn mark(&mut self, token: Token, shape: usize) -> bool {
        let (is_too_large, kind) = (self.is_too_large(), seen_in(token));
        let shape = &mut self.shapes[shape];
        if shape.first.0 > self.job {
            self.firsts += 1;
            shape.first = (self.job, self.firsts);
        }
        if shape.seen & kind != kind && shape.example.is_empty() && kind & (seen::NULL | seen::LIST | seen::OBJECT) == 0
        {
            shape.example = head(token.raw(), MAX_EXAMPLE_BYTES).to_vec();
        }
        (shape.seen, shape.count) = (shape.seen | kind, shape.count + 1);
        if !token.kind().is_container() {
            return false;
        }
        shape.seen |= if shape.depth > self.max_depth { seen::UNSEEN } else { 0 };
        shape.seen & !seen::NULL == kind && !is_too_large
    }

    #[inline(always)]
    fn items_of(&mut self, list: usize) -> usize {
        let items = self.shapes[list].items.unwrap_or_else(|| self.new_child(list));
        *self.shapes[list].items.insert(items)
    }

    fn new_child(&mut self, parent: usize) -> usize {
        self.shapes.push(Shape::at(self.shapes[parent].depth + 1));
        self.shapes.len() - 1
    }
}

fn no_notes(_: Option<HoleId>, _: usize) {}
