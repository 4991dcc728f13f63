//! Records as rows. A record becomes steps, one for each value; a layout's steps are kept and serve all its records.
//!
//! A key that a record lacks costs nothing: its column gets its nulls when it next gets a value, or is taken.

use std::ops::Range;

use super::column::{Column, Type, integer};
use super::keys::{Keys, Members};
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

impl Schema {
    /// How many cells one value takes, leaving aside the items of lists.
    fn width(&self) -> usize {
        1 + if self.kind == Type::Struct { self.children.iter().map(Self::width).sum() } else { 0 }
    }
}

/// The row that a column's next value belongs in.
#[derive(Clone, Copy)]
enum Row {
    OfRecord,
    /// The latest of this struct, which is in a list.
    OfStruct(u32),
    /// The column holds a list's items, so it has no gaps.
    Next,
}

/// How a column hangs together with others. They are known by their place in `Table::columns`.
struct Nesting {
    kind: Type,
    row: Row,
    children: Range<usize>,
    keys: Keys,
    /// Of one of a list's items.
    item_width: usize,
    /// Whether it is a list whose items hold no columns.
    is_flat: bool,
}

#[derive(Clone, Copy)]
enum Source {
    Null,
    Cell(u64),
    /// A list of this length, whose items take that many cells each.
    Items(u32, u32),
    /// A list whose items hold no columns, and the column for them.
    Flat(NodeId, u32),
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
    row: Row,
    source: Source,
}

/// Gets steps, to keep them or to run them at once. `None` means that a value does not fit.
trait Steps {
    fn add(&mut self, json: &Json, step: Step) -> Option<()>;
}

impl Steps for Vec<Step> {
    fn add(&mut self, _: &Json, step: Step) -> Option<()> {
        self.push(step);
        Some(())
    }
}

struct Planner {
    nestings: Vec<Nesting>,
    members: Members,
}

impl Planner {
    /// Gives the steps that put each path's node into its column.
    #[inline(never)]
    fn plan_record(&mut self, json: &Json, nodes: &[Option<NodeId>], steps: &mut impl Steps) -> Option<()> {
        (nodes.iter().zip(0..))
            .try_for_each(|(node, column)| node.map_or(Some(()), |node| self.plan(json, node, column, steps)))
    }

    #[inline(always)]
    fn plan(&mut self, json: &Json, node: NodeId, column: usize, steps: &mut impl Steps) -> Option<()> {
        let Nesting { kind, row, .. } = self.nestings[column];
        let source = match (kind, json.kind(node)) {
            found if json.is_hole(node) => match found {
                (Type::List | Type::Struct, _) => Source::Nested(json.hole_of(node)),
                (Type::String, Kind::String) if !json.takes_any(node) => Source::String(json.hole_of(node)),
                (Type::Int, Kind::Number) if !json.takes_any(node) => Source::Int(json.hole_of(node)),
                _ => Source::Hole(json.hole_of(node)),
            },
            (_, Kind::Null) if matches!(row, Row::Next) => Source::Null,
            (_, Kind::Null) => return Some(()),
            (Type::List, Kind::Array) | (Type::Struct, Kind::Object) => {
                return self.plan_container(json, node, column, steps);
            }
            (Type::String | Type::Json, _) => Source::Node(node),
            _ => Source::Cell(kind.cell(json.token(node))?),
        };
        steps.add(json, Step { column: column as u32, row, source })
    }

    fn plan_container(&mut self, json: &Json, node: NodeId, column: usize, steps: &mut impl Steps) -> Option<()> {
        let Nesting { kind, row, ref children, ref mut keys, item_width, is_flat } = self.nestings[column];
        let mut add = |source| steps.add(json, Step { column: column as u32, row, source });
        if is_flat && !json.varies(node) {
            return add(Source::Flat(node, children.start as u32));
        } else if kind == Type::List {
            let items = children.start;
            add(Source::Items(json.children(node).count() as u32, item_width as u32))?;
            return json.children(node).try_for_each(|item| self.plan(json, item, items, steps));
        }
        add(Source::Cell(0))?;
        let start = self.members.len();
        keys.resolve(json, node, &mut self.members, |_| None)?;
        for index in start..self.members.len() {
            let (field, value) = self.members[index];
            self.plan(json, value, field, steps)?;
        }
        self.members.truncate(start);
        Some(())
    }
}

struct Table {
    /// First one for each path, and then those inside them.
    columns: Vec<Column>,
    row_count: usize,
    cell_count: usize,
}

impl Table {
    #[inline(never)]
    fn add_flat<'a>(&mut self, tokens: impl Iterator<Item = Token<'a>>, list: usize, items: usize) -> Option<()> {
        let items = &mut self.columns[items];
        for token in tokens {
            items.push(token)?;
        }
        let end = items.rows() as u64;
        self.columns[list].cells.push(end);
        Some(())
    }
}

impl Steps for Table {
    /// For a `Nested` hole, it only brings the column up to its row.
    #[inline(always)]
    fn add(&mut self, json: &Json, step: Step) -> Option<()> {
        let row = match step.row {
            Row::OfRecord => self.row_count,
            Row::OfStruct(parent) => self.columns[parent as usize].rows() - 1,
            Row::Next => 0,
        };
        let column = &mut self.columns[step.column as usize];
        if column.rows() < row {
            column.pad_to(row);
        }
        match step.source {
            Source::Null => column.push_null(),
            Source::Cell(cell) => column.cells.push(cell),
            Source::Items(count, width) => {
                self.cell_count += count as usize * width as usize;
                column.cells.push(column.last_cell() + u64::from(count));
            }
            Source::Flat(node, items) => {
                self.add_flat(json.children(node).map(|item| json.token(item)), step.column as usize, items as usize)?
            }
            Source::Node(node) => column.push(json.token(node))?,
            Source::Hole(hole) => column.push(json.filling(hole))?,
            Source::String(hole) => column.push_string(json.filling(hole)),
            Source::Int(hole) => column.cells.push(integer(json.filling(hole))? as u64),
            Source::Nested(_) => {}
        }
        Some(())
    }
}

pub struct Rows {
    table: Table,
    planner: Planner,
    path_count: usize,
    record_width: usize,
    /// Whether the first path leads to the record itself, which must then be an object.
    is_whole: bool,
    parsed: Parsed,
    reread_bytes: usize,
}

impl Rows {
    /// One schema for each path.
    pub fn new(schemas: &[Schema], is_whole: bool) -> Self {
        let (mut all, mut nestings) =
            (Vec::from_iter(schemas.iter().map(|schema| (schema, Row::OfRecord))), Vec::new());
        while let Some(&(&Schema { kind, ref children, .. }, row)) = all.get(nestings.len()) {
            let (places, mut keys) = (all.len()..all.len() + children.len(), Keys::default());
            let inner_row = match (kind, row) {
                (Type::List, _) => Row::Next,
                (_, Row::OfRecord) => row,
                _ => Row::OfStruct(nestings.len() as u32),
            };
            for child in children {
                keys.insert(&child.key, all.len());
                all.push((child, inner_row));
            }
            let item_width = children.first().filter(|_| kind == Type::List).map_or(0, Schema::width);
            let is_flat = kind == Type::List && !matches!(children[0].kind, Type::List | Type::Struct);
            nestings.push(Nesting { kind, row, children: places, keys, item_width, is_flat });
        }
        let columns = all.iter().map(|(schema, _)| Column::new(schema.kind)).collect();
        Self {
            table: Table { columns, row_count: 0, cell_count: 0 },
            planner: Planner { nestings, members: Vec::new() },
            path_count: schemas.len(),
            record_width: schemas.iter().map(Schema::width).sum(),
            is_whole,
            parsed: Parsed::default(),
            reread_bytes: 0,
        }
    }

    /// Gives up the rows. `read` gets their number and the columns: one for each path, and then level by level
    /// those inside them.
    pub fn take<T>(&mut self, read: impl FnOnce(usize, &[Column]) -> T) -> T {
        let Table { columns, row_count, cell_count } = &mut self.table;
        columns[..self.path_count].iter_mut().for_each(|column| column.finish(*row_count));
        for (index, nesting) in self.planner.nestings.iter().enumerate() {
            let rows = columns[index].inner_rows();
            columns[nesting.children.clone()].iter_mut().for_each(|column| column.finish(rows));
        }
        let result = read(*row_count, columns);
        columns.iter_mut().for_each(Column::clear);
        (*row_count, *cell_count) = (0, 0);
        result
    }

    #[inline(always)]
    fn try_add(&mut self, json: &Json, picks: &mut Picks<Vec<Step>>) -> Option<()> {
        let steps = match &mut picks.steps {
            Some(steps) => steps,
            _ if self.is_whole && json.kind(0) != Kind::Object => return None,
            _ if !json.from_layout => return self.planner.plan_record(json, &picks.nodes, &mut self.table),
            unplanned => {
                let mut steps = Vec::new();
                self.planner.plan_record(json, &picks.nodes, &mut steps)?;
                unplanned.insert(steps)
            }
        };
        for &step in &*steps {
            self.table.add(json, step)?;
            if let Source::Nested(hole) = step.source {
                self.add_nested(json.filling(hole), step.column as usize)?;
            }
        }
        Some(())
    }

    #[inline(never)]
    fn add_nested(&mut self, token: Token, column: usize) -> Option<()> {
        self.reread_bytes += token.raw().len();
        let Nesting { is_flat, ref children, .. } = self.planner.nestings[column];
        if is_flat && token.kind() == Kind::Array {
            return self.table.add_flat(items(token), column, children.start);
        }
        self.planner.plan(&self.parsed.prefix(token.onwards(), false)?, 0, column, &mut self.table)
    }

    #[cold]
    fn truncate(&mut self, columns: Range<usize>, rows: usize) {
        for index in columns {
            self.table.columns[index].truncate(rows);
            self.truncate(self.planner.nestings[index].children.clone(), self.table.columns[index].inner_rows());
        }
    }
}

impl Sink for Rows {
    type Steps = Vec<Step>;

    #[inline(always)]
    fn add(&mut self, json: &Json, picks: &mut Picks<Vec<Step>>) -> Option<usize> {
        if self.try_add(json, picks).is_none() {
            self.planner.members.clear();
            self.truncate(0..self.path_count, self.table.row_count);
            return None;
        }
        self.table.row_count += 1;
        self.table.cell_count += self.record_width;
        Some(std::mem::take(&mut self.reread_bytes))
    }

    #[inline(always)]
    fn is_full(&self) -> bool {
        self.table.cell_count >= MAX_CELLS
    }
}
