//! The Arrow C stream interface, over a Python iterator of batches.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicUsize, fence};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use arrow_array::ffi::FFI_ArrowSchema;
use arrow_array::ffi_stream::FFI_ArrowArrayStream;
use arrow_array::{RecordBatch, RecordBatchReader};
use arrow_schema::{ArrowError, SchemaRef};
use pyo3::exceptions::{PyKeyboardInterrupt, PyValueError};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyCapsule, PyIterator};

use super::responses::Batch;

/// The consumer may drop it on any thread: PyO3 then puts off releasing the iterator.
struct Batches {
    batches: Py<PyIterator>,
    schema: SchemaRef,
}

impl Iterator for Batches {
    type Item = Result<RecordBatch, ArrowError>;

    fn next(&mut self) -> Option<Self::Item> {
        PULLS.fetch_add(1, SeqCst);
        let is_too_late = EXITING_THREAD.get().is_some_and(|&exiting| exiting != thread::current().id());
        let pulled = (!is_too_late).then(|| Python::try_attach(|py| self.pull(py))).flatten();
        PULLS.fetch_sub(1, SeqCst);
        pulled.unwrap_or_else(|| Some(Err(ArrowError::ExternalError("Python is shutting down".into()))))
    }
}

impl Batches {
    fn pull(&self, py: Python) -> Option<Result<RecordBatch, ArrowError>> {
        let batch = self.batches.bind(py).clone().next()?.and_then(|batch| Ok(batch.cast::<Batch>()?.get().0.clone()));
        Some(batch.map_err(|error| for_consumer(py, error)))
    }
}

/// How many threads are inside a pull.
static PULLS: AtomicUsize = AtomicUsize::new(0);
static EXITING_THREAD: OnceLock<ThreadId> = OnceLock::new();
/// A pull from a silent pipe never ends.
const MAX_WAIT_AT_EXIT: Duration = Duration::from_secs(5);

/// DuckDB and pyarrow read ahead on threads of their own, after a query has ended too. Python parks a thread
/// that wants the GIL while it shuts down, and the process would hang when the consumer joins that thread.
/// So before that, later pulls are refused and the running ones are awaited.
#[pyfunction]
fn end_pulls(py: Python) {
    EXITING_THREAD.get_or_init(|| thread::current().id());
    fence(SeqCst);
    let start = Instant::now();
    while PULLS.load(SeqCst) > 0 && start.elapsed() < MAX_WAIT_AT_EXIT {
        py.detach(|| thread::sleep(Duration::from_millis(1)));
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
pub fn batch_schema<'py>(py: Python<'py>, model: &Batch) -> PyResult<Bound<'py, PyCapsule>> {
    let schema = FFI_ArrowSchema::try_from(&*model.0.schema());
    PyCapsule::new_with_value(py, schema.map_err(|error| PyValueError::new_err(error.to_string()))?, c"arrow_schema")
}

#[pyfunction]
pub fn batch_stream<'py>(model: &Batch, batches: Bound<'py, PyIterator>) -> PyResult<Bound<'py, PyCapsule>> {
    static AT_EXIT: PyOnceLock<()> = PyOnceLock::new();
    let py = batches.py();
    AT_EXIT.get_or_try_init(py, || {
        py.import("atexit")?.call_method1("register", (wrap_pyfunction!(end_pulls, py)?,)).map(drop)
    })?;
    let reader = Batches { batches: batches.unbind(), schema: model.0.schema() };
    PyCapsule::new_with_value(py, FFI_ArrowArrayStream::new(Box::new(reader)), c"arrow_array_stream")
}
