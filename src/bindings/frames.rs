//! The steps that make frames of wrapped lines and of documents, without the GIL.

use pyo3::prelude::*;
use pyo3::types::PyBytes;

use super::without_gil_if_large;
use crate::framing::{Carry, Documents};
use crate::unwrap::Unwrapper;

enum Step {
    Documents(Documents),
    Unwrapper(Box<Unwrapper>),
}

#[pyclass(module = "streamfold._native")]
pub struct Framer {
    step: Step,
    carry: Carry,
    out: Vec<u8>,
}

#[pyfunction]
pub fn documents(max_record_bytes: usize) -> Framer {
    Framer { step: Step::Documents(Documents::new(max_record_bytes)), carry: Carry::default(), out: Vec::new() }
}

#[pyfunction]
pub fn unwrapper(max_record_bytes: usize, wants_time: bool) -> Framer {
    let step = Step::Unwrapper(Box::new(Unwrapper::new(max_record_bytes, wants_time)));
    Framer { step, carry: Carry::default(), out: Vec::new() }
}

#[pyfunction]
pub fn count_lines(chunk: &[u8]) -> usize {
    memchr::memchr_iter(b'\n', chunk).count()
}

#[pymethods]
impl Framer {
    fn start_file(&mut self, is_framed: bool) {
        self.carry = Carry::default();
        if let Step::Unwrapper(unwrapper) = &mut self.step {
            unwrapper.start_file(is_framed);
        }
    }

    fn feed<'py>(&mut self, py: Python<'py>, chunk: Option<&[u8]>) -> Bound<'py, PyBytes> {
        let (Self { step, carry, out }, mut bytes) = (self, chunk.unwrap_or_default());
        out.clear();
        without_gil_if_large(py, bytes.len(), || {
            carry.run(&mut bytes, chunk.is_none(), |data, last| match step {
                Step::Documents(documents) => (documents.step(data, last, out), None::<()>),
                Step::Unwrapper(unwrapper) => (unwrapper.step(data, last, out), None),
            })
        });
        PyBytes::new(py, out)
    }

    fn close<'py>(&mut self, py: Python<'py>) -> Bound<'py, PyBytes> {
        self.out.clear();
        if let Step::Unwrapper(unwrapper) = &mut self.step {
            unwrapper.close(&mut self.out);
        }
        PyBytes::new(py, &self.out)
    }
}
