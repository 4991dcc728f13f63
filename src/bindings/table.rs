//! Surveys, columns and text of plain NDJSON, read without the GIL. `_engine/tables.py` describes them.

use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::pybacked::{PyBackedBytes, PyBackedStr};
use pyo3::types::{PyBytes, PyDict, PyTuple};

use super::arrow::records::{Columns, NamedSchema};
use super::arrow::responses::Batch;
use super::paths::{key_from, string_from};
use super::query::{fields_from, filter_from};
use super::without_gil_if_large;
use crate::framing::Position;
use crate::json::dump_string;
use crate::table::{Form, Output, Reader, Rows, Schema, Shape, Stop, Survey, Text, Type};

#[pyclass(module = "streamfold._native")]
pub struct TableReader {
    reader: Reader,
    are_records: Vec<bool>,
    columns: Option<Columns>,
    /// `None` at the end of the input.
    chunk: Option<PyBackedBytes>,
    read: usize,
}

fn type_named(name: &str) -> PyResult<Type> {
    let decimal = || {
        let (precision, scale) = name.strip_circumfix("decimal(", ")")?.split_once(',')?;
        Some(Type::Decimal(precision.parse().ok()?, scale.parse().ok()?))
    };
    Ok(match name {
        "null" => Type::Null,
        "bool" => Type::Bool,
        "int" => Type::Int,
        "uint" => Type::Uint,
        "float" => Type::Float,
        "date" => Type::Date,
        "datetime" => Type::Datetime,
        "timestamp" => Type::Timestamp,
        "string" => Type::String,
        "text" => Type::Text,
        "json" => Type::Json,
        "list" => Type::List,
        "map" => Type::Map,
        "struct" => Type::Struct,
        "subset" => Type::Subset,
        "ignored" => Type::Ignored,
        _ => decimal().ok_or_else(|| PyValueError::new_err(format!("unknown type: {name}")))?,
    })
}

/// From a `Column` of `_engine/tables.py`.
fn schema_from(column: Bound<PyAny>) -> PyResult<NamedSchema> {
    let (name, key, kind, children): (String, Bound<PyAny>, PyBackedStr, Vec<Bound<PyAny>>) = column.extract()?;
    let children = children.into_iter().map(schema_from).collect::<PyResult<_>>()?;
    Ok(NamedSchema { name, key: key_from(&key)?, kind: type_named(&kind)?, children })
}

fn rows_for(schemas: &[NamedSchema]) -> Rows {
    fn plain(named: &NamedSchema) -> Schema {
        Schema { key: named.key.clone(), kind: named.kind, children: named.children.iter().map(plain).collect() }
    }
    Rows::new(&Vec::from_iter(schemas.iter().map(plain)))
}

/// The JSON text of a path, of which an empty one is none.
pub fn json_of_path(path: &str) -> Vec<u8> {
    let mut json = Vec::new();
    dump_string(path.as_bytes(), &mut json);
    if path.is_empty() { b"null".into() } else { json }
}

fn shape_for_python<'py>(py: Python<'py>, shapes: &[Shape], index: usize) -> PyResult<Bound<'py, PyTuple>> {
    let (Shape { seen, count, first, example, fields, items, values, .. }, inner) = (&shapes[index], PyDict::new(py));
    for (key, field) in fields.slots().filter(|&(_, field)| shapes[field].count > 0) {
        inner.set_item(string_from(py, key)?, shape_for_python(py, shapes, field)?)?;
    }
    let optional = |index: &Option<usize>| index.map(|index| shape_for_python(py, shapes, index)).transpose();
    (seen, count, first, PyBytes::new(py, example), inner, optional(items)?, optional(values)?).into_pyobject(py)
}

#[pymethods]
impl TableReader {
    #[new]
    fn new(
        fields: Vec<Bound<PyAny>>,
        filter: Option<Bound<PyAny>>,
        needs_object: bool,
        max_record_bytes: usize,
    ) -> PyResult<Self> {
        let (fields, filter) = (fields_from(&fields)?, filter.as_ref().map(filter_from).transpose()?);
        let are_records = fields.iter().map(|field| field.path().is_empty()).collect();
        let reader = Reader::new(&fields, filter, needs_object, max_record_bytes);
        Ok(Self { reader, are_records, columns: None, chunk: None, read: 0 })
    }

    fn check(&mut self, columns: Vec<Bound<PyAny>>) -> PyResult<()> {
        let schemas: Vec<_> = columns.into_iter().map(schema_from).collect::<PyResult<_>>()?;
        self.reader.sinks.declared = Some(rows_for(&schemas));
        Ok(())
    }

    fn survey(&mut self, max_depth: usize, passed_over: Vec<(usize, Option<Bound<PyAny>>)>) -> PyResult<()> {
        let survey = self.reader.sinks.survey.insert(Survey::new(self.are_records.iter().copied(), max_depth));
        for (path, key) in passed_over {
            survey.pass_over(path, key.as_ref().map(key_from).transpose()?.as_deref());
        }
        Ok(())
    }

    fn build(&mut self, columns: Vec<Bound<PyAny>>) -> PyResult<()> {
        let schemas: Vec<_> = columns.into_iter().map(schema_from).collect::<PyResult<_>>()?;
        self.reader.set_output(Output::Rows(rows_for(&schemas)));
        self.columns = Some(Columns::new(schemas, &self.are_records));
        Ok(())
    }

    fn write(&mut self, form: &str, names: Vec<Vec<u8>>) {
        self.reader.set_output(Output::Text(Text::new(if form == "csv" { Form::Csv } else { Form::Jsonl }, names)));
    }

    fn begin(&mut self, job: Option<u64>, max_rows: Option<u64>) {
        self.reader.begin(job, max_rows.unwrap_or(u64::MAX));
    }

    fn start_at(&mut self, line: u64, offset: u64, paths: Vec<PyBackedStr>, is_framed: bool) {
        self.reader.origin.paths = paths.iter().map(|path| json_of_path(path)).collect();
        self.reader.start_at(Position { line, offset }, is_framed);
    }

    fn position(&self) -> (u64, u64) {
        (self.reader.position().line, self.reader.position().offset)
    }

    fn row_count(&self) -> u64 {
        self.reader.sinks.row_count
    }

    fn push(&mut self, chunk: Option<PyBackedBytes>) {
        (self.chunk, self.read) = (chunk, 0);
    }

    fn read<'py>(&mut self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let (chunk, last) = (self.chunk.as_deref().unwrap_or_default(), self.chunk.is_none());
        let mut rest = &chunk[self.read..];
        let stop = without_gil_if_large(py, rest.len(), || self.reader.read(&mut rest, last));
        self.read = chunk.len() - rest.len();
        let (fault, unfit) = match stop {
            None => return Ok(py.None().into_bound(py)),
            Some(Stop::Full) => return "full".into_bound_py_any(py),
            Some(Stop::Enough) => return "enough".into_bound_py_any(py),
            Some(Stop::Fault(fault, unfit)) => (fault, unfit),
        };
        let unfit = unfit.map(|unfit| -> PyResult<_> {
            Ok((unfit.path, unfit.trail.iter().map(|name| string_from(py, name)).collect::<PyResult<Vec<_>>>()?))
        });
        let (place, at) = (fault.place, fault.place.at);
        (fault.kind, fault.detail, fault.bytes, at.line, at.offset, place.file, unfit.transpose()?)
            .into_bound_py_any(py)
    }

    fn take<'py>(&mut self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let is_outgrown = self.reader.sinks.is_outgrown;
        match (self.reader.output(), &self.columns) {
            (Output::Rows(rows), Some(columns)) if !is_outgrown => {
                Batch(py.detach(|| columns.batch(rows))).into_bound_py_any(py)
            }
            (Output::Text(text), _) => {
                let written = PyBytes::new(py, &text.out);
                text.out.clear();
                Ok(written.into_any())
            }
            (output, _) => {
                if let Output::Rows(rows) = output {
                    rows.take(|_, _| ());
                }
                Ok(py.None().into_bound(py))
            }
        }
    }

    fn shapes<'py>(&mut self, py: Python<'py>) -> PyResult<(Vec<Bound<'py, PyTuple>>, u64, u64)> {
        let survey = self.reader.sinks.survey.as_mut().ok_or_else(|| PyValueError::new_err("it does not survey"))?;
        let (count, size, shapes) = (survey.record_count, survey.record_bytes, survey.shapes());
        Ok((
            (0..self.are_records.len()).map(|path| shape_for_python(py, shapes, path)).collect::<PyResult<_>>()?,
            count,
            size,
        ))
    }

    fn found(&self) -> Option<Vec<bool>> {
        self.reader.filter.as_ref().map_or(&self.reader.sinks.found, |filter| &filter.found).clone()
    }
}
