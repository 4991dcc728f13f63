//! Responses that have ended, on their way to Python objects or to Arrow columns.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{ArrayRef, ListArray, RecordBatch, StructArray};
use arrow_schema::{DataType, Fields};
use pyo3::prelude::*;

use super::arrow::responses::{Batch, Table};
use super::state;
use crate::framing::Position;
use crate::response::Fold;

#[pyclass(module = "streamfold._native")]
#[expect(clippy::vec_box, reason = "a fold is large, and each moves on into a Python object")]
pub struct Rows {
    folds: Vec<Box<Fold>>,
    /// What the folds have been made into, ahead of the call for it.
    built: Option<RecordBatch>,
}

impl FromIterator<Box<Fold>> for Rows {
    fn from_iter<I: IntoIterator<Item = Box<Fold>>>(folds: I) -> Self {
        Self { folds: folds.into_iter().collect(), built: None }
    }
}

#[pymethods]
impl Rows {
    fn __len__(&self) -> usize {
        self.built.as_ref().map_or(self.folds.len(), RecordBatch::num_rows)
    }

    fn split_off(&mut self, offset: u64, lines: u64) -> Self {
        let is_later = |fold: &mut Box<Fold>| fold.position().is_some_and(|at| at.offset >= offset);
        let mut later: Self = self.folds.extract_if(.., is_later).collect();
        for fold in &mut later.folds {
            let problems = fold.problems.list.iter_mut().map(|problem| &mut problem.at);
            for at in fold.first.iter_mut().chain(&mut fold.head).chain(problems) {
                *at = Position { line: at.line.saturating_sub(lines).max(1), offset: at.offset.saturating_sub(offset) };
            }
        }
        later
    }

    fn move_down(&mut self, lines: u64) {
        self.folds.iter_mut().for_each(|fold| fold.move_down(lines));
        self.built = self.built.take().map(|batch| {
            let columns = moved_down(batch.schema().fields(), batch.columns(), lines as i64);
            RecordBatch::try_new(batch.schema(), columns).expect("the columns keep their types and lengths")
        });
    }

    fn responses<'py>(&mut self, py: Python<'py>) -> PyResult<Vec<Bound<'py, PyAny>>> {
        self.folds.drain(..).map(|fold| state::response(py, fold)).collect()
    }

    fn build(&mut self, py: Python, path: &str, table: Table) -> PyResult<()> {
        self.built = Some(self.batch(py, path, table)?.0);
        Ok(())
    }

    fn batch(&mut self, py: Python, path: &str, table: Table) -> PyResult<Batch> {
        let folds = std::mem::take(&mut self.folds);
        self.built.take().map_or_else(|| py.detach(move || table.batch(path, &folds)), |built| Ok(Batch(built)))
    }
}

/// The columns, with `lines` added to each `line`: a response's own, and those in its lists.
fn moved_down(fields: &Fields, columns: &[ArrayRef], lines: i64) -> Vec<ArrayRef> {
    let moved = fields.iter().zip(columns).map(|(field, column)| match field.data_type() {
        DataType::Int64 if field.name() == "line" => {
            Arc::new(column.as_primitive::<Int64Type>().unary::<_, Int64Type>(|line| line + lines)) as ArrayRef
        }
        DataType::List(item) => {
            let items = column.as_list::<i32>().values().as_struct();
            let items =
                StructArray::new(items.fields().clone(), moved_down(items.fields(), items.columns(), lines), None);
            Arc::new(ListArray::new(item.clone(), column.as_list::<i32>().offsets().clone(), Arc::new(items), None))
        }
        _ => column.clone(),
    });
    moved.collect()
}
