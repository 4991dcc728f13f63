//! The Arrow C stream interface, over a Python iterator of batches.

use arrow_array::ffi::FFI_ArrowSchema;
use arrow_array::ffi_stream::FFI_ArrowArrayStream;
use arrow_array::{RecordBatch, RecordBatchReader};
use arrow_schema::{ArrowError, SchemaRef};
use pyo3::exceptions::{PyKeyboardInterrupt, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyCapsule, PyIterator};

use super::responses::{Batch, Table};

/// The consumer may drop it on any thread: PyO3 then puts off releasing the iterator.
struct Batches {
    batches: Py<PyIterator>,
    schema: SchemaRef,
}

impl Iterator for Batches {
    type Item = Result<RecordBatch, ArrowError>;

    fn next(&mut self) -> Option<Self::Item> {
        Python::try_attach(|py| {
            let batch =
                self.batches.bind(py).clone().next()?.and_then(|batch| Ok(batch.cast::<Batch>()?.get().0.clone()));
            Some(batch.map_err(|error| for_consumer(py, error)))
        })
        .unwrap_or_else(|| Some(Err(ArrowError::ExternalError("Python is shutting down".into()))))
    }
}

/// The consumer raises its own type of error, so an interrupt is armed again for the caller to see.
fn for_consumer(py: Python<'_>, error: PyErr) -> ArrowError {
    let (message, is_interrupt) = (error.to_string(), error.is_instance_of::<PyKeyboardInterrupt>(py));
    // Any Python code that runs once it is armed would swallow it, and dropping an error may run some.
    drop(error);
    if is_interrupt {
        // SAFETY: it may be called from any thread, at any time.
        unsafe { pyo3::ffi::PyErr_SetInterrupt() };
    }
    ArrowError::ExternalError(message.replace('\0', " ").into())
}

impl RecordBatchReader for Batches {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }
}

#[pyfunction]
pub fn export_schema(py: Python<'_>, table: Table) -> PyResult<Bound<'_, PyCapsule>> {
    let schema = FFI_ArrowSchema::try_from(&*table.batch("", &[])?.0.schema());
    PyCapsule::new_with_value(py, schema.map_err(|error| PyValueError::new_err(error.to_string()))?, c"arrow_schema")
}

#[pyfunction]
pub fn export_stream<'py>(table: Table, batches: Bound<'py, PyIterator>) -> PyResult<Bound<'py, PyCapsule>> {
    let (py, schema) = (batches.py(), table.batch("", &[])?.0.schema());
    let reader = Batches { batches: batches.unbind(), schema };
    PyCapsule::new_with_value(py, FFI_ArrowArrayStream::new(Box::new(reader)), c"arrow_array_stream")
}
