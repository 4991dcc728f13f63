//! Records as rows. A record becomes steps, one for each value; a layout's steps are kept and serve all its records.
//!
//! A key that a record lacks costs nothing: its column gets its nulls when it next gets a value, or is taken.

use std::ops::Range;

use super::column::Column;
use super::keys::{Keys, Members};
use super::types::{Schema, Type, integer};
use crate::json::{Dumper, HoleId, Json, Kind, NodeId, Parsed, Token, items};

/// Nulls take room too, so a few short lines can fill a wide table.
const MAX_CELLS: usize = 1 << 22;

/// A value that does not fit its type.
#[derive(Debug, PartialEq)]
pub struct Unfit {
    /// The path whose value holds it.
    pub path: usize,
    /// The keys and indexes that lead to it from there.
    pub trail: Vec<Vec<u8>>,
}

/// The row that a column's next value belongs in.
#[derive(Clone, Copy)]
enum Row {
    OfRecord,
    /// The latest of this struct, which is in a list.
    OfStruct(u32),
    /// The column holds the items of lists or maps, so it has no gaps.
    Next,
}

/// How a column hangs together with others. They are known by their place in `Table::columns`.
struct Nesting {
    kind: Type,
    row: Row,
    children: Range<usize>,
    keys: Keys,
    /// Of one item of a list or a map.
    item_width: usize,
    /// Whether it is a list whose items hold no columns.
    is_flat: bool,
}

#[derive(Clone, Copy)]
enum Source {
    Null,
    Cell(u64),
    /// A list or a map of this length, whose items take that many cells each.
    Items(u32, u32),
    /// A list whose items hold no columns, and the column for them.
    Flat(NodeId, u32),
    Node(NodeId),
    Hole(HoleId),
    /// The commonest holes, whose kind of value is known to suit their column.
    String(HoleId),
    Int(HoleId),
    /// A hole whose column holds other columns.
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

    /// Whether a value that does not fit must be found exactly.
    fn needs_trail(&self) -> bool {
        false
    }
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
    /// The names that lead to a value that did not fit, the innermost first.
    trail: Vec<Vec<u8>>,
}

impl Planner {
    /// Gives the steps that put each path's node into its column, or else the first path whose value does not fit.
    #[inline(never)]
    fn plan_record(&mut self, json: &Json, nodes: &[Option<NodeId>], steps: &mut impl Steps) -> Result<(), usize> {
        let mut found = nodes.iter().enumerate().filter_map(|(column, node)| Some((column, (*node)?)));
        found.try_for_each(|(column, node)| self.plan(json, node, column, steps).ok_or(column))
    }

    #[inline(always)]
    fn plan(&mut self, json: &Json, node: NodeId, column: usize, steps: &mut impl Steps) -> Option<()> {
        let Nesting { kind, row, .. } = self.nestings[column];
        let source = match (kind, json.kind(node)) {
            (Type::Ignored, _) => return Some(()),
            found if json.is_hole(node) => match found {
                _ if kind.is_nested() => Source::Nested(json.hole_of(node)),
                (Type::String, Kind::String) if !json.takes_any(node) => Source::String(json.hole_of(node)),
                (Type::Int, Kind::Number) if !json.takes_any(node) => Source::Int(json.hole_of(node)),
                _ => Source::Hole(json.hole_of(node)),
            },
            (_, Kind::Null) if matches!(row, Row::Next) => Source::Null,
            (_, Kind::Null) => return Some(()),
            (Type::List, Kind::Array) => return self.plan_list(json, node, column, steps),
            (Type::Map, Kind::Object) => return self.plan_map(json, node, column, steps),
            (Type::Struct | Type::Subset, Kind::Object) => return self.plan_struct(json, node, column, steps),
            _ if kind.has_bytes() => Source::Node(node),
            _ => Source::Cell(kind.cell(json.token(node))?),
        };
        steps.add(json, Step { column: column as u32, row, source })
    }

    fn plan_list(&mut self, json: &Json, node: NodeId, column: usize, steps: &mut impl Steps) -> Option<()> {
        let Nesting { row, ref children, item_width, is_flat, .. } = self.nestings[column];
        let (items, column) = (children.start, column as u32);
        if is_flat && !json.varies(node) && !steps.needs_trail() {
            return steps.add(json, Step { column, row, source: Source::Flat(node, items as u32) });
        }
        steps.add(
            json,
            Step { column, row, source: Source::Items(json.children(node).count() as u32, item_width as u32) },
        )?;
        (0..).zip(json.children(node)).try_for_each(|(index, item): (u32, _)| {
            self.plan(json, item, items, steps).or_else(|| self.failed_at(index.to_string().as_bytes()))
        })
    }

    fn plan_map(&mut self, json: &Json, node: NodeId, column: usize, steps: &mut impl Steps) -> Option<()> {
        let Nesting { row, ref children, item_width, .. } = self.nestings[column];
        let (keys, mut count) = (children.start, 0);
        for (key, value) in json.distinct_members(node) {
            steps.add(json, Step { column: keys as u32, row: Row::Next, source: Source::Node(key) })?;
            self.plan(json, value, keys + 1, steps).or_else(|| self.failed_at(&json.string(key)))?;
            count += 1;
        }
        steps.add(json, Step { column: column as u32, row, source: Source::Items(count, item_width as u32) })
    }

    fn plan_struct(&mut self, json: &Json, node: NodeId, column: usize, steps: &mut impl Steps) -> Option<()> {
        let (Nesting { kind, row, keys, .. }, start) = (&mut self.nestings[column], self.members.len());
        steps.add(json, Step { column: column as u32, row: *row, source: Source::Cell(0) })?;
        if !keys.resolve(json, node, &mut self.members, |_| None) && *kind == Type::Struct {
            return None;
        }
        for index in start..self.members.len() {
            let (field, value) = self.members[index];
            self.plan(json, value, field, steps).or_else(|| self.failed_at(&json.string(value - 1)))?;
        }
        self.members.truncate(start);
        Some(())
    }

    #[cold]
    fn failed_at(&mut self, name: &[u8]) -> Option<()> {
        self.trail.push(name.to_vec());
        None
    }
}

struct Table {
    /// First one for each path, and then those inside them.
    columns: Vec<Column>,
    row_count: usize,
    cell_count: usize,
    dumper: Dumper,
    needs_trail: bool,
}

impl Table {
    #[inline(never)]
    fn add_flat<'a>(&mut self, tokens: impl Iterator<Item = Token<'a>>, list: usize, items: usize) -> Option<()> {
        let items = &mut self.columns[items];
        for token in tokens {
            items.push(token, &mut self.dumper)?;
        }
        let end = items.rows() as u64;
        self.columns[list].cells.push(end);
        Some(())
    }
}

impl Steps for Table {
    fn needs_trail(&self) -> bool {
        self.needs_trail
    }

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
            Source::Node(node) => column.push(json.token(node), &mut self.dumper)?,
            Source::Hole(hole) => column.push(json.filling(hole), &mut self.dumper)?,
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
    parsed: Parsed,
    /// How much of the latest record had to be parsed again.
    pub reread_bytes: usize,
}

impl Rows {
    /// One schema for each path.
    pub fn new(schemas: &[Schema]) -> Self {
        let (mut all, mut nestings) =
            (Vec::from_iter(schemas.iter().map(|schema| (schema, Row::OfRecord))), Vec::new());
        while let Some(&(&Schema { kind, ref children, .. }, row)) = all.get(nestings.len()) {
            let (places, mut keys) = (all.len()..all.len() + children.len(), Keys::default());
            let inner_row = match (kind, row) {
                _ if kind.has_items() => Row::Next,
                (_, Row::OfRecord) => row,
                _ => Row::OfStruct(nestings.len() as u32),
            };
            for child in children {
                keys.insert(&child.key, all.len());
                all.push((child, inner_row));
            }
            let item_width = children.iter().filter(|_| kind.has_items()).map(Schema::width).sum();
            let is_flat = kind == Type::List && !children[0].kind.is_nested();
            nestings.push(Nesting { kind, row, children: places, keys, item_width, is_flat });
        }
        let columns = all.iter().map(|(schema, _)| Column::new(schema.kind)).collect();
        Self {
            table: Table { columns, row_count: 0, cell_count: 0, dumper: Dumper::default(), needs_trail: false },
            planner: Planner { nestings, members: Vec::new(), trail: Vec::new() },
            path_count: schemas.len(),
            record_width: schemas.iter().map(Schema::width).sum(),
            parsed: Parsed::default(),
            reread_bytes: 0,
        }
    }

    /// Gives up the rows. `read` gets their number and the columns: one for each path, and then level by level
    /// those inside them.
    pub fn take<T>(&mut self, read: impl FnOnce(usize, &[Column]) -> T) -> T {
        let Table { columns, row_count, cell_count, .. } = &mut self.table;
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

    /// Takes in the values that the paths lead to, and keeps the steps for their layout. `None` if one does not fit.
    /// Either way, `end_row` or `drop_row` must follow.
    #[inline(always)]
    pub fn add(&mut self, json: &Json, nodes: &[Option<NodeId>], steps: &mut Option<Vec<Step>>) -> Option<()> {
        self.reread_bytes = 0;
        let steps = match steps {
            Some(steps) => steps,
            _ if !json.from_layout => return self.planner.plan_record(json, nodes, &mut self.table).ok(),
            unplanned => {
                let mut steps = Vec::new();
                self.planner.plan_record(json, nodes, &mut steps).ok()?;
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
        self.planner.plan(&self.parsed.prefix(token.onwards(), true)?, 0, column, &mut self.table)
    }

    #[cold]
    fn truncate(&mut self, columns: Range<usize>, rows: usize) {
        for index in columns {
            self.table.columns[index].truncate(rows);
            self.truncate(self.planner.nestings[index].children.clone(), self.table.columns[index].inner_rows());
        }
    }

    /// The column of a path that leads nowhere, for a value from elsewhere. Each row must get one.
    pub fn column(&mut self, path: usize) -> (&mut Column, &mut Dumper) {
        (&mut self.table.columns[path], &mut self.table.dumper)
    }

    #[inline(always)]
    pub fn end_row(&mut self) {
        self.table.row_count += 1;
        self.table.cell_count += self.record_width;
    }

    /// Takes back what has been added since the last row.
    pub fn drop_row(&mut self) {
        self.planner.members.clear();
        self.planner.trail.clear();
        self.truncate(0..self.path_count, self.table.row_count);
    }

    /// Which value does not fit, in a record that was parsed in full.
    #[cold]
    pub fn find_unfit(&mut self, json: &Json, nodes: &[Option<NodeId>]) -> Option<Unfit> {
        self.table.needs_trail = true;
        let path = self.planner.plan_record(json, nodes, &mut self.table).err();
        let trail = self.planner.trail.drain(..).rev().collect();
        self.table.needs_trail = false;
        self.drop_row();
        Some(Unfit { path: path?, trail })
    }

    #[inline(always)]
    pub fn is_full(&self) -> bool {
        self.table.cell_count >= MAX_CELLS
    }
}
