//! Records as rows. A record becomes a list of steps, one for each cell; a layout's list serves all its records.

use std::ops::Range;

use hashlink::LinkedHashMap;

use super::column::{Column, Type, integer};
use super::reader::Sink;
use crate::json::{HoleId, Json, Kind, NodeId, Parsed, Picks, Token, items};

/// Nulls take room too, so a few short lines can fill a wide table.
const MAX_CELLS: usize = 1 << 22;

/// A column's type, with the key under which its struct holds it.
#[derive(Clone)]
pub struct Schema {
    pub key: Vec<u8>,
    pub kind: Type,
    /// A struct's fields, or a list's items.
    pub children: Vec<Schema>,
}

/// How a column hangs together with others. They are known by their place in `Rows::columns`.
struct Nesting {
    kind: Type,
    /// Whether it has a cell for each record, being in no list. Such a column gets its nulls only when it next
    /// gets a value, so that a key which a record lacks costs nothing.
    is_by_record: bool,
    children: Range<usize>,
    /// Each child's place among the children.
    by_key: LinkedHashMap<Vec<u8>, usize>,
}

#[derive(Clone, Copy)]
enum Source {
    Null,
    Cell(u64),
    /// A list of this length.
    Items(u32),
    Node(NodeId),
    Hole(HoleId),
    /// The commonest holes, whose kind of value is known to suit their column.
    String(HoleId),
    Int(HoleId),
    /// A hole whose column is a list or a struct.
    Nested(HoleId),
}

#[derive(Clone, Copy)]
pub struct Step {
    column: u32,
    is_by_record: bool,
    source: Source,
}

struct Planner {
    nestings: Vec<Nesting>,
    /// The values of the fields of the structs that are being planned.
    fields: Vec<Option<NodeId>>,
}

impl Planner {
    /// Adds the steps that put a node into a column. `None` if it does not fit.
    fn plan(&mut self, json: &Json, node: Option<NodeId>, column: usize, steps: &mut Vec<Step>) -> Option<()> {
        let Nesting { kind, is_by_record, ref children, .. } = self.nestings[column];
        let children = children.clone();
        let mut add = |source| steps.push(Step { column: column as u32, is_by_record, source });
        let Some(node) = node.filter(|&node| json.is_hole(node) || json.kind(node) != Kind::Null) else {
            if is_by_record {
                return Some(());
            }
            add(Source::Null);
            return children.filter(|_| kind == Type::Struct).try_for_each(|child| self.plan(json, None, child, steps));
        };
        match (kind, json.kind(node)) {
            (Type::List | Type::Struct, _) if json.is_hole(node) => add(Source::Nested(json.hole_of(node))),
            _ if json.takes_any(node) => add(Source::Hole(json.hole_of(node))),
            (Type::String, Kind::String) if json.varies(node) => add(Source::String(json.hole_of(node))),
            (Type::Int, Kind::Number) if json.varies(node) => add(Source::Int(json.hole_of(node))),
            _ if json.is_hole(node) => add(Source::Hole(json.hole_of(node))),
            (Type::List, Kind::Array) => {
                add(Source::Items(json.children(node).count() as u32));
                json.children(node).try_for_each(|item| self.plan(json, Some(item), children.start, steps))?;
            }
            (Type::Struct, Kind::Object) => {
                add(Source::Cell(0));
                let start = self.fields.len();
                self.fields.resize(start + children.len(), None);
                for (key, value) in json.members(node) {
                    self.fields[start + self.nestings[column].by_key.get(&*json.string(key))?] = Some(value);
                }
                for (field, child) in (start..).zip(children) {
                    self.plan(json, self.fields[field], child, steps)?;
                }
                self.fields.truncate(start);
            }
            (Type::String | Type::Json, _) => add(Source::Node(node)),
            _ => add(Source::Cell(kind.cell(json.token(node))?)),
        }
        Some(())
    }
}

pub struct Rows {
    /// First one for each path, and then those inside them.
    columns: Vec<Column>,
    planner: Planner,
    path_count: usize,
    /// Whether the first path leads to the record itself, which must then be an object.
    is_whole: bool,
    count: usize,
    /// How many steps have been run, which lists can make far more than records times columns.
    step_count: usize,
    /// Kept for their allocations.
    spare_steps: Vec<Vec<Step>>,
    parsed: Parsed,
}

impl Rows {
    /// One schema for each path.
    pub fn new(schemas: &[Schema], is_whole: bool) -> Self {
        let (mut all, mut nestings) = (Vec::from_iter(schemas.iter().map(|schema| (schema, true))), Vec::new());
        while let Some(&(&Schema { kind, ref children, .. }, is_by_record)) = all.get(nestings.len()) {
            let by_key = children.iter().map(|child| child.key.clone()).zip(0..).collect();
            nestings.push(Nesting { kind, is_by_record, children: all.len()..all.len() + children.len(), by_key });
            all.extend(children.iter().map(|child| (child, is_by_record && kind == Type::Struct)));
        }
        Self {
            columns: all.iter().map(|(schema, _)| Column::new(schema.kind)).collect(),
            planner: Planner { nestings, fields: Vec::new() },
            path_count: schemas.len(),
            is_whole,
            count: 0,
            step_count: 0,
            spare_steps: Vec::new(),
            parsed: Parsed::default(),
        }
    }

    /// Gives up the rows: their number, and for each path what `build` makes of a column and of its children.
    pub fn take<T>(&mut self, build: &impl Fn(Column, Vec<T>) -> T) -> (usize, Vec<T>) {
        for (column, nesting) in self.columns.iter_mut().zip(&self.planner.nestings) {
            column.pad_to(if nesting.is_by_record { self.count } else { column.rows() });
        }
        self.step_count = 0;
        (std::mem::take(&mut self.count), self.take_columns(0..self.path_count, build))
    }

    fn take_columns<T>(&mut self, columns: Range<usize>, build: &impl Fn(Column, Vec<T>) -> T) -> Vec<T> {
        let take = |column: usize| {
            let children = self.take_columns(self.planner.nestings[column].children.clone(), build);
            build(self.columns[column].take(), children)
        };
        columns.map(take).collect()
    }

    #[inline(always)]
    fn run(&mut self, json: &Json, steps: &[Step]) -> Option<()> {
        self.step_count += steps.len();
        for step in steps {
            let column = &mut self.columns[step.column as usize];
            if (column.rows() < self.count) & step.is_by_record {
                column.pad_to(self.count);
            }
            match step.source {
                Source::Null => column.push_null(),
                Source::Cell(cell) => column.cells.push(cell),
                Source::Items(count) => column.cells.push(column.last_cell() + u64::from(count)),
                Source::Node(node) => column.push(json.token(node))?,
                Source::String(hole) => column.push_string(json.filling(hole)),
                Source::Int(hole) => column.cells.push(integer(json.filling(hole))? as u64),
                Source::Hole(hole) => column.push(json.filling(hole))?,
                Source::Nested(hole) => self.add_nested(json.filling(hole), step.column as usize)?,
            }
        }
        Some(())
    }

    #[inline(never)]
    fn add_nested(&mut self, token: Token, column: usize) -> Option<()> {
        let Nesting { kind, ref children, .. } = self.planner.nestings[column];
        if (kind, token.kind()) == (Type::List, Kind::Array)
            && let inner = &mut self.columns[children.start]
            && !matches!(inner.kind, Type::List | Type::Struct)
        {
            for item in items(token) {
                inner.push(item)?;
            }
            let end = inner.rows() as u64;
            self.columns[column].cells.push(end);
            return Some(());
        }
        let mut parsed = std::mem::take(&mut self.parsed);
        let added = self.add_once(&parsed.prefix(token.onwards(), false)?, &[Some(0)], column);
        self.parsed = parsed;
        added
    }

    /// For a value that has no layout. The nodes go to the columns from `first` on.
    #[inline(never)]
    fn add_once(&mut self, json: &Json, nodes: &[Option<NodeId>], first: usize) -> Option<()> {
        let mut steps = self.spare_steps.pop().unwrap_or_default();
        let added = self.plan(json, nodes, first, &mut steps).and_then(|()| self.run(json, &steps));
        self.spare_steps.push(steps);
        added
    }

    fn plan(&mut self, json: &Json, nodes: &[Option<NodeId>], first: usize, steps: &mut Vec<Step>) -> Option<()> {
        steps.clear();
        self.planner.fields.clear();
        nodes.iter().zip(first..).try_for_each(|(&node, column)| self.planner.plan(json, node, column, steps))
    }

    #[inline(always)]
    fn try_add(&mut self, json: &Json, picks: &mut Picks<Vec<Step>>) -> Option<()> {
        let steps = match &mut picks.steps {
            Some(steps) => steps,
            _ if self.is_whole && json.kind(0) != Kind::Object => return None,
            _ if !json.from_layout => return self.add_once(json, &picks.nodes, 0),
            unplanned => {
                let mut steps = Vec::new();
                self.plan(json, &picks.nodes, 0, &mut steps)?;
                unplanned.insert(steps)
            }
        };
        self.run(json, steps)
    }

    #[cold]
    fn truncate(&mut self, columns: Range<usize>, rows: usize) {
        for index in columns {
            let column = &mut self.columns[index];
            column.truncate(rows);
            let inner_rows = if column.kind == Type::List { column.last_cell() as usize } else { rows };
            self.truncate(self.planner.nestings[index].children.clone(), inner_rows);
        }
    }
}

impl Sink for Rows {
    type Steps = Vec<Step>;

    #[inline(always)]
    fn add(&mut self, json: &Json, picks: &mut Picks<Vec<Step>>) -> bool {
        let fits = self.try_add(json, picks).is_some();
        if fits {
            self.count += 1;
        } else {
            self.truncate(0..self.path_count, self.count);
        }
        fits
    }

    #[inline(always)]
    fn is_full(&self) -> bool {
        self.step_count + self.count * self.columns.len() >= MAX_CELLS
    }
}
