//! Responses as Arrow columns.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::builder::LargeStringBuilder;
use arrow_array::{
    ArrayRef, BooleanArray, Float64Array, Int64Array, ListArray, RecordBatch, StructArray, TimestampMicrosecondArray,
};
use arrow_buffer::OffsetBuffer;
use arrow_schema::Field;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::bindings::state::name;
use crate::formats::{Channel, Figure};
use crate::response::{Call, Choice, Fold, Problem};

const USAGE: [&str; 5] =
    ["prompt_tokens", "cached_tokens", "completion_tokens", "reasoning_tokens", "cache_write_tokens"];
const TIMINGS: [&str; 8] = [
    "tokens_per_second",
    "prompt_tokens_per_second",
    "generation_seconds",
    "prompt_seconds",
    "load_seconds",
    "total_seconds",
    "span_seconds",
    "first_token_seconds",
];

/// The columns that are wanted, and each kind of problem's severity and message, from Python.
#[derive(FromPyObject)]
pub struct Table(Vec<String>, HashMap<String, (String, String)>);

#[pyclass(frozen, module = "streamfold._native")]
pub struct Batch(pub RecordBatch);

#[pymethods]
impl Batch {
    fn __len__(&self) -> usize {
        self.0.num_rows()
    }

    #[getter]
    fn nbytes(&self) -> usize {
        self.0.columns().iter().map(|column| column.to_data().get_slice_memory_size().unwrap_or(0)).sum()
    }
}

fn strings<T: AsRef<str>>(values: impl Iterator<Item = Option<T>>) -> ArrayRef {
    let mut builder = LargeStringBuilder::with_capacity(values.size_hint().0, 0);
    values.for_each(|value| builder.append_option(value));
    Arc::new(builder.finish())
}

fn integers(values: impl Iterator<Item = Option<i64>>) -> ArrayRef {
    Arc::new(Int64Array::from_iter(values))
}

fn lists(lengths: impl Iterator<Item = usize>, fields: Vec<(&str, ArrayRef)>) -> ArrayRef {
    let field = |name: &str, array: &ArrayRef| Arc::new(Field::new(name, array.data_type().clone(), true));
    let fields: Vec<_> = fields.into_iter().map(|(name, array)| (field(name, &array), array)).collect();
    let items: ArrayRef = Arc::new(StructArray::from(fields));
    Arc::new(ListArray::new(field("item", &items), OffsetBuffer::from_lengths(lengths), items, None))
}

fn calls(fold: &Fold) -> impl Iterator<Item = &Call> {
    fold.choices.first().into_iter().flat_map(|choice| choice.calls.offered())
}

impl Table {
    pub fn batch(&self, path: &str, folds: &[Box<Fold>]) -> PyResult<Batch> {
        let columns = self.0.iter().map(|name| Ok((name, self.column(name, path, folds)?, true)));
        let batch = RecordBatch::try_from_iter_with_nullable(columns.collect::<PyResult<Vec<_>>>()?);
        batch.map(Batch).map_err(|error| PyValueError::new_err(error.to_string()))
    }

    fn column(&self, column: &str, path: &str, folds: &[Box<Fold>]) -> PyResult<ArrayRef> {
        let rows = folds.iter().map(|fold| &**fold);
        if let Some(index) = USAGE.iter().position(|name| *name == column) {
            return Ok(integers(rows.map(|fold| fold.usage()[index])));
        }
        if let Some(index) = TIMINGS.iter().position(|name| *name == column) {
            return Ok(Arc::new(Float64Array::from_iter(rows.map(|fold| fold.timing(index)))));
        }
        Ok(match column {
            "path" => strings(rows.map(|_| Some(path).filter(|path| !path.is_empty()))),
            "format" => strings(rows.map(|fold| fold.format.map(|format| format.name))),
            "status" => strings(rows.map(|fold| Some(fold.status().name()))),
            "error" => strings(rows.map(|fold| fold.error.as_ref())),
            "error_code" => strings(rows.map(|fold| fold.error_code.as_ref())),
            "key" => strings(rows.map(|fold| fold.key.as_ref())),
            "meta" => strings(rows.map(|fold| fold.meta.as_ref())),
            "cost" => Arc::new(Float64Array::from_iter(rows.map(|fold| fold.figures.get(Figure::Cost)))),
            "id" => strings(rows.map(|fold| name(&fold.id))),
            "model" => strings(rows.map(|fold| name(&fold.model))),
            "http_status" => integers(rows.map(|fold| fold.http_status)),
            "started_at" => {
                Arc::new(TimestampMicrosecondArray::from_iter(rows.map(|fold| fold.started_at())).with_timezone("UTC"))
            }
            "record_count" => integers(rows.map(|fold| Some(fold.record_count as i64))),
            "line" => integers(rows.map(|fold| Some(fold.position()?.line as i64))),
            "byte_offset" => integers(rows.map(|fold| Some(fold.position()?.offset as i64))),
            "text" => strings(rows.map(|fold| Some(fold.text(Channel::Text)))),
            "thinking" => strings(rows.map(|fold| Some(fold.text(Channel::Thinking)))),
            "refusal" => strings(rows.map(|fold| Some(fold.text(Channel::Refusal)))),
            "raw_finish_reason" => strings(rows.map(|fold| fold.choices.first().and_then(Choice::raw_finish_reason))),
            "finish_reason" => strings(rows.map(|fold| fold.finish_reason(fold.choices.first()?))),
            "tool_calls" => {
                let all = || rows.clone().flat_map(calls);
                let fields = vec![
                    ("id", strings(all().map(|call| name(call.id.as_bytes())))),
                    ("name", strings(all().map(|call| Some(&call.name)))),
                    ("raw_arguments", strings(all().map(|call| Some(call.arguments.clean())))),
                    ("valid", Arc::new(BooleanArray::from_iter(all().map(|call| Some(call.is_valid)))) as _),
                ];
                lists(rows.clone().map(|fold| calls(fold).count()), fields)
            }
            "problems" => {
                let all = || rows.clone().flat_map(|fold| &fold.problems.list);
                let fields = vec![
                    ("kind", strings(all().map(|problem| Some(&problem.kind)))),
                    ("severity", strings(all().map(|problem| Some(&self.1.get(&*problem.kind)?.0)))),
                    ("message", strings(all().map(|problem| self.message(problem)))),
                    ("line", integers(all().map(|problem| Some(problem.at.line as i64)))),
                    ("byte_offset", integers(all().map(|problem| Some(problem.at.offset as i64)))),
                ];
                lists(rows.clone().map(|fold| fold.problems.list.len()), fields)
            }
            unknown => return Err(PyValueError::new_err(format!("unknown column: {unknown}"))),
        })
    }

    fn message(&self, problem: &Problem) -> Option<Cow<'_, str>> {
        let (_, template) = self.1.get(&*problem.kind)?;
        Some(if template.contains("{}") { template.replace("{}", &problem.detail).into() } else { template.into() })
    }
}
