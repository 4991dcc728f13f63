//! Python objects from JSON. Nearly all `unsafe` is here.

mod memo;
pub mod slots;
pub mod strings;
pub mod templates;
pub mod tuples;
mod values;

use pyo3::prelude::*;

/// The error is boxed so that the result travels in registers.
pub type Object<'py> = Result<Bound<'py, PyAny>, Box<PyErr>>;
