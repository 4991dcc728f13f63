//! Surveys and columns of plain NDJSON, read without the GIL. `_engine/tables.py` describes them.

use arrow_schema::Field;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::{PyBytes, PyDict, PyString};

use super::arrow::records::{Columns, field};
use super::arrow::responses::Batch;
use super::paths::{key_from, path_from};
use crate::json::{Parsed, Path, Picks};
use crate::table::{LineReader, Rows, Schema, Shape, Stop, Survey, Type};

/// Getting the GIL back can take milliseconds, so it is kept for a small block.
const MAX_BYTES_WITH_GIL: usize = 32 * 1024;

enum Reader {
    Survey(LineReader<Survey>),
    Rows(LineReader<Rows>, Columns),
}

#[pyclass(module = "streamfold._native")]
pub struct TableReader {
    reader: Reader,
    /// `None` at the end of the input.
    block: Option<PyBackedBytes>,
    read: usize,
}

fn type_named(name: &str) -> PyResult<Type> {
    Ok(match name {
        "null" => Type::Null,
        "bool" => Type::Bool,
        "int" => Type::Int,
        "float" => Type::Float,
        "timestamp" => Type::Timestamp,
        "string" => Type::String,
        "json" => Type::Json,
        "list" => Type::List,
        "struct" => Type::Struct,
        other => return Err(PyValueError::new_err(format!("unknown type: {other}"))),
    })
}

/// The paths, and whether the first leads to the record itself.
fn paths_from(paths: &[Bound<PyAny>]) -> PyResult<(Vec<Path>, bool)> {
    let paths: Vec<_> = paths.iter().map(path_from).collect::<PyResult<_>>()?;
    let is_whole = paths.first().is_some_and(Path::is_empty);
    Ok((paths, is_whole))
}

/// From `Column`s of `_engine/tables.py`.
fn schemas_from(columns: Vec<Bound<PyAny>>) -> PyResult<(Vec<Schema>, Vec<Field>)> {
    let both = |column: Bound<PyAny>| {
        let (name, key, kind, children): (String, Bound<PyAny>, String, _) = column.extract()?;
        let (kind, (children, fields)) = (type_named(&kind)?, schemas_from(children)?);
        Ok((Schema { key: key_from(&key)?, kind, children }, field(name, kind, fields)))
    };
    columns.into_iter().map(both).collect()
}

#[pyfunction]
pub fn survey(paths: Vec<Bound<PyAny>>, types: Vec<Option<String>>, max_record_bytes: usize) -> PyResult<TableReader> {
    let (paths, is_whole) = paths_from(&paths)?;
    let types = types.iter().map(|name| name.as_deref().map(type_named).transpose()).collect::<PyResult<_>>()?;
    let reader = LineReader::new(Picks::cache(paths), Survey::new(types, is_whole), max_record_bytes);
    Ok(TableReader { reader: Reader::Survey(reader), block: None, read: 0 })
}

#[pyfunction]
pub fn columns(paths: Vec<Bound<PyAny>>, columns: Vec<Bound<PyAny>>, max_record_bytes: usize) -> PyResult<TableReader> {
    let ((paths, is_whole), (schemas, fields)) = (paths_from(&paths)?, schemas_from(columns)?);
    let reader = LineReader::new(Picks::cache(paths), Rows::new(&schemas, is_whole), max_record_bytes);
    Ok(TableReader { reader: Reader::Rows(reader, Columns::new(fields.into(), is_whole)), block: None, read: 0 })
}

#[pyfunction]
pub fn fits(kind: &str, json: &[u8]) -> PyResult<bool> {
    let kind = type_named(kind)?;
    Ok(Parsed::default().whole(json).is_some_and(|json| kind.fits(json.token(0))))
}

fn shape_for_python<'py>(py: Python<'py>, shapes: &[Shape], index: usize) -> PyResult<(u16, Bound<'py, PyDict>)> {
    let (Shape { seen, fields, items, .. }, inner) = (&shapes[index], PyDict::new(py));
    for (key, field) in fields.slots() {
        let key = PyString::from_encoded_object(&PyBytes::new(py, key), Some(c"utf-8"), Some(c"surrogatepass"))?;
        inner.set_item(key, shape_for_python(py, shapes, field)?)?;
    }
    if let &Some(items) = items {
        inner.set_item(py.None(), shape_for_python(py, shapes, items)?)?;
    }
    Ok((*seen, inner))
}

#[pymethods]
impl TableReader {
    fn start_at(&mut self, offset: u64) {
        match &mut self.reader {
            Reader::Survey(reader) => reader.start_at(offset),
            Reader::Rows(reader, _) => reader.start_at(offset),
        }
    }

    fn line_count(&self) -> u64 {
        match &self.reader {
            Reader::Survey(reader) => reader.line_count(),
            Reader::Rows(reader, _) => reader.line_count(),
        }
    }

    fn push(&mut self, block: Option<PyBackedBytes>) {
        (self.block, self.read) = (block, 0);
    }

    fn read(&mut self, py: Python) -> Option<(&'static str, Vec<u8>, u64, u64)> {
        let (block, last) = (self.block.as_deref().unwrap_or_default(), self.block.is_none());
        let mut rest = &block[self.read..];
        let is_small = rest.len() <= MAX_BYTES_WITH_GIL;
        let mut read = || match &mut self.reader {
            Reader::Survey(reader) => reader.read(&mut rest, last),
            Reader::Rows(reader, _) => reader.read(&mut rest, last),
        };
        let stop = if is_small { read() } else { py.detach(read) };
        self.read = block.len() - rest.len();
        Some(match stop? {
            Stop::Full => ("full", Vec::new(), 0, 0),
            Stop::Fault(fault) => (fault.kind, fault.bytes, fault.at.line, fault.at.offset),
        })
    }

    fn take<'py>(&mut self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        match &mut self.reader {
            Reader::Survey(reader) => {
                reader.cache.plans_mut().for_each(|picks| picks.steps = None);
                let (count, shapes) = (reader.sink.path_count(), reader.sink.take());
                (0..count)
                    .map(|path| shape_for_python(py, &shapes, path))
                    .collect::<PyResult<Vec<_>>>()?
                    .into_pyobject(py)
            }
            Reader::Rows(reader, columns) => {
                Ok(Bound::new(py, Batch(py.detach(|| columns.batch(&mut reader.sink))))?.into_any())
            }
        }
    }
}
