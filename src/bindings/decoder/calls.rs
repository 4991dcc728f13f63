//! Calls into Python code that a daemon thread may be inside when the interpreter exits.
//!
//! Before 3.14, CPython ends such a thread with `pthread_exit` as soon as it asks for the GIL. That unwinds the stack,
//! and unwinding through an ordinary foreign call aborts the process. These calls let the unwinding reach a guard that
//! parks the thread for good, which is what 3.14 does by itself.

use std::hint::black_box;
use std::mem::{forget, transmute};

use pyo3::ffi::{self, PyObject};
use pyo3::prelude::*;
use pyo3::types::{PyIterator, PyTuple};

struct ParksOnUnwind;

impl Drop for ParksOnUnwind {
    fn drop(&mut self) {
        loop {
            std::thread::park();
        }
    }
}

#[inline(always)]
fn guarded(call: impl FnOnce() -> *mut PyObject) -> *mut PyObject {
    let guard = ParksOnUnwind;
    let result = call();
    forget(guard);
    result
}

#[inline(always)]
pub fn next<'py>(iterator: &Bound<'py, PyIterator>) -> PyResult<Option<Bound<'py, PyAny>>> {
    type Next = unsafe extern "C-unwind" fn(*mut PyObject) -> *mut PyObject;
    // SAFETY: the signatures differ only in that this one may unwind. `black_box` keeps the compiler from going back
    // to the declaration. The GIL is held, the argument is an iterator, and the result is a new reference or null.
    let item = unsafe {
        let next = black_box(transmute::<*const (), Next>(ffi::PyIter_Next as *const ()));
        Bound::from_owned_ptr_or_opt(iterator.py(), guarded(|| next(iterator.as_ptr())))
    };
    match item {
        None => PyErr::take(iterator.py()).map_or(Ok(None), Err),
        item => Ok(item),
    }
}

pub fn call<'py>(
    function: &Bound<'py, PyAny>,
    arguments: impl IntoPyObject<'py, Target = PyTuple, Output = Bound<'py, PyTuple>, Error = PyErr>,
) -> PyResult<Bound<'py, PyAny>> {
    type Call = unsafe extern "C-unwind" fn(*mut PyObject, *mut PyObject) -> *mut PyObject;
    let arguments = arguments.into_pyobject(function.py())?;
    // SAFETY: as in `next`; the second argument is a tuple.
    unsafe {
        let call = black_box(transmute::<*const (), Call>(ffi::PyObject_CallObject as *const ()));
        Bound::from_owned_ptr_or_err(function.py(), guarded(|| call(function.as_ptr(), arguments.as_ptr())))
    }
}
