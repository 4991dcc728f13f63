//! The only part that knows Python. `python/streamfold/_native.pyi` describes what it offers.

mod capture;
mod decoder;
mod part;
mod records;
mod responses;
mod slots;
mod state;
mod stream;
mod strings;
mod table;
mod templates;
mod values;

use pyo3::prelude::*;

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::decoder::Decoder;
    #[pymodule_export]
    use super::part::{Part, Rows};
    #[pymodule_export]
    use super::records::records;
    #[pymodule_export]
    use super::responses::{log, response};
    #[pymodule_export]
    use super::stream::{export_schema, export_stream};
}

/// The error is boxed so that the result travels in registers.
type Object<'py> = Result<Bound<'py, PyAny>, Box<PyErr>>;
