//! The only part that knows Python. `python/streamfold/_engine` describes what it offers.

mod arrow;
mod decoder;
mod envelope;
mod frames;
mod log;
mod noise;
mod objects;
mod part;
mod paths;
mod query;
mod records;
mod response;
mod rows;
mod shared;
mod state;
mod table;

use pyo3::prelude::*;

/// Getting the GIL back can take milliseconds, so it is kept for a few bytes.
fn without_gil_if_large<T: Send>(py: Python, size: usize, work: impl FnOnce() -> T + Send) -> T {
    if size > 32 * 1024 { py.detach(work) } else { work() }
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::arrow::stream::{batch_schema, batch_stream};
    #[pymodule_export]
    use super::arrow::widen::widened;
    #[pymodule_export]
    use super::decoder::Decoder;
    #[pymodule_export]
    use super::frames::{count_lines, documents, unwrapper};
    #[pymodule_export]
    use super::records::{reconnection, records};
    #[pymodule_export]
    use super::table::TableReader;
    #[pymodule_export]
    use super::{log::log, response::response};
    #[pymodule_export]
    use super::{part::LogPart, rows::Rows};
}
