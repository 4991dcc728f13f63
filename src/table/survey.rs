//! Finds out which kinds of value stand at each place in the records. `_tables/schema.py` makes types of them.
//!
//! Once a layout has been seen, only its holes can bring news, and of those only the ones not held to strings.

use super::column::{Type, exact_float, integer};
use super::keys::{Keys, Members};
use super::reader::Sink;
use crate::json::{FLOAT, HoleId, Json, Kind, NodeId, Parsed, Picks, Token, items};

const MAX_KEYS: usize = 1000;
const MAX_COLUMNS: usize = 10_000;
const MAX_DEPTH: usize = 32;
/// After this many, shared Python gets the chance to give up on a column.
const MAX_SHAPES: usize = 50_000;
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
    pub const HUGE: u16 = 128;
    pub const INEXACT: u16 = 256;
    pub const TOO_LARGE: u16 = 512;
}

/// What stood at one place. Shapes are known by their place in a survey's list.
#[derive(Default)]
pub struct Shape {
    pub seen: u16,
    pub fields: Keys,
    pub items: Option<usize>,
    /// 0 for the record itself, and 1 for a column.
    depth: usize,
}

#[inline(always)]
fn seen_in(token: Token) -> u16 {
    #[inline(never)]
    fn limits_passed(token: Token) -> u16 {
        (u16::from(integer(token).is_none()) * seen::HUGE) | (u16::from(exact_float(token).is_none()) * seen::INEXACT)
    }
    let kind = match token.kind() {
        Kind::Null => seen::NULL,
        Kind::True | Kind::False => seen::BOOL,
        Kind::Number => seen::INT,
        Kind::String => seen::STRING,
        Kind::Array => seen::LIST,
        Kind::Object => seen::OBJECT,
    };
    let kind = if (kind == seen::INT) & (token.flags() & FLOAT != 0) { seen::FLOAT } else { kind };
    if (kind == seen::INT) & (token.raw().len() > MAX_SMALL_INTEGER) { kind | limits_passed(token) } else { kind }
}

/// The holes to look at, each with its shape.
type Watched = Vec<(HoleId, usize)>;

pub struct Survey {
    /// For each path, the type that its values must fit; `None` if they are to be surveyed.
    types: Vec<Option<Type>>,
    has_types: bool,
    /// Whether the first path leads to the record itself, which must then be an object.
    is_whole: bool,
    /// First one for each path, and then those inside them.
    shapes: Vec<Shape>,
    parsed: Parsed,
    members: Members,
    reread_bytes: usize,
}

impl Survey {
    pub fn new(types: Vec<Option<Type>>, is_whole: bool) -> Self {
        let shape = |path| Shape { depth: usize::from(path > 0 || !is_whole), ..Shape::default() };
        let (shapes, has_types) = ((0..types.len()).map(shape).collect(), types.iter().any(Option::is_some));
        Self { types, has_types, is_whole, shapes, parsed: Parsed::default(), members: Vec::new(), reread_bytes: 0 }
    }

    pub fn path_count(&self) -> usize {
        self.types.len()
    }

    /// Gives up the shapes. Steps that were worked out before must be forgotten.
    pub fn take(&mut self) -> Vec<Shape> {
        let empty = Self::new(self.types.clone(), self.is_whole);
        std::mem::replace(self, empty).shapes
    }

    #[inline(always)]
    fn note(&mut self, json: &Json, node: NodeId, shape: usize, watched: &mut Watched) {
        if json.is_hole(node) {
            self.watch(json, node, shape, watched);
        } else if self.mark(json.token(node), shape) {
            self.note_inside(json, node, shape, watched);
        }
    }

    #[inline(never)]
    fn watch(&mut self, json: &Json, hole: NodeId, shape: usize, watched: &mut Watched) {
        if json.kind(hole) != Kind::String || json.takes_any(hole) {
            watched.push((json.hole_of(hole), shape));
        }
        self.note_token(json.filling(json.hole_of(hole)), shape);
    }

    fn note_inside(&mut self, json: &Json, node: NodeId, shape: usize, watched: &mut Watched) {
        if json.kind(node) == Kind::Array {
            let (items, mut seen) = (self.items_of(shape), 0);
            for item in json.children(node) {
                match json.kind(item).is_container() || json.varies(item) {
                    true => self.note(json, item, items, watched),
                    false => seen |= seen_in(json.token(item)),
                }
            }
            self.shapes[items].seen |= seen;
            return;
        }
        let (start, mut shape_count) = (self.members.len(), self.shapes.len());
        let Shape { fields, depth, seen, .. } = &mut self.shapes[shape];
        let new_slot = |key_count| {
            (key_count < if *depth == 0 { MAX_COLUMNS } else { MAX_KEYS }).then(|| {
                shape_count += 1;
                shape_count - 1
            })
        };
        if fields.resolve(json, node, &mut self.members, new_slot).is_none() {
            *seen |= seen::TOO_LARGE;
        }
        while self.shapes.len() < shape_count {
            self.new_child(shape);
        }
        for index in start..self.members.len() {
            let (field, value) = self.members[index];
            self.note(json, value, field, watched);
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
        if token.kind() == Kind::Array {
            let inner = self.items_of(shape);
            for item in items(token) {
                self.note_token(item, inner);
            }
            return;
        }
        let mut parsed = std::mem::take(&mut self.parsed);
        self.note(
            &parsed.prefix(token.onwards(), false).expect("the layout has validated it"),
            0,
            shape,
            &mut Vec::new(),
        );
        self.parsed = parsed;
    }

    /// Notes the value's own kind, and says whether what is inside it matters.
    #[inline(always)]
    fn mark(&mut self, token: Token, shape: usize) -> bool {
        let (shape, kind) = (&mut self.shapes[shape], seen_in(token));
        shape.seen |= kind;
        if !token.kind().is_container() {
            return false;
        }
        shape.seen |= if shape.depth > MAX_DEPTH { seen::TOO_LARGE } else { 0 };
        shape.seen & !seen::NULL == kind
    }

    #[inline(always)]
    fn items_of(&mut self, list: usize) -> usize {
        let items = self.shapes[list].items.unwrap_or_else(|| self.new_child(list));
        *self.shapes[list].items.insert(items)
    }

    fn new_child(&mut self, parent: usize) -> usize {
        self.shapes.push(Shape { depth: self.shapes[parent].depth + 1, ..Shape::default() });
        self.shapes.len() - 1
    }

    fn fits(&self, json: &Json, nodes: &[Option<NodeId>]) -> bool {
        let mut typed = self.types.iter().zip(nodes).filter_map(|(&kind, &node)| kind.zip(node));
        typed.all(|(kind, node)| kind.fits(json.token(node)))
    }

    #[inline(never)]
    fn note_all(&mut self, json: &Json, nodes: &[Option<NodeId>]) -> Watched {
        let mut watched = Vec::new();
        for (path, node) in nodes.iter().enumerate() {
            if let (&Some(node), None) = (node, self.types[path]) {
                self.note(json, node, path, &mut watched);
            }
        }
        watched
    }
}

impl Sink for Survey {
    type Steps = Watched;

    #[inline(always)]
    fn add(&mut self, json: &Json, picks: &mut Picks<Watched>) -> Option<usize> {
        // A bad line leaves no trace in the schema.
        if self.is_whole && json.kind(0) != Kind::Object || self.has_types && !self.fits(json, &picks.nodes) {
            return None;
        }
        match &picks.steps {
            Some(watched) => {
                for &(hole, shape) in watched {
                    self.note_token(json.filling(hole), shape);
                }
            }
            None => picks.steps = Some(self.note_all(json, &picks.nodes)),
        }
        Some(std::mem::take(&mut self.reread_bytes))
    }

    fn is_full(&self) -> bool {
        self.shapes.len() >= self.path_count() + MAX_SHAPES
    }
}
