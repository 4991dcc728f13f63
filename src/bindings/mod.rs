//! The only part that knows Python. `python/streamfold/_engine` describes what it offers.

mod arrow;
mod decoder;
mod envelope;
mod log;
mod noise;
mod objects;
mod part;
mod paths;
mod records;
mod response;
mod rows;
mod shared;
mod state;
mod table;

use pyo3::prelude::*;

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::arrow::stream::{batch_schema, batch_stream};
    #[pymodule_export]
    use super::arrow::values::batch_values;
    #[pymodule_export]
    use super::decoder::Decoder;
    #[pymodule_export]
    use super::records::records;
    #[pymodule_export]
    use super::table::{columns, fits, survey};
    #[pymodule_export]
    use super::{log::log, response::response};
    #[pymodule_export]
    use super::{part::LogPart, rows::Rows};
}
