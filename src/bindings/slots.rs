//! Builds instances of the result classes that both engines share, without running their `__init__`.

use pyo3::exceptions::PyTypeError;
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyType;

struct Class<const N: usize> {
    class: Py<PyType>,
    slots: Vec<(Py<PyAny>, ffi::descrsetfunc)>,
}

/// A Python class whose instances are nothing but `N` slots.
pub struct Slots<const N: usize> {
    module: &'static str,
    name: &'static str,
    fields: [&'static str; N],
    found: PyOnceLock<Class<N>>,
}

pub static EVENT: Slots<4> = Slots::new("streamfold._types", "Event", ["event", "data", "id", "retry"]);
pub static DELTA: Slots<5> = Slots::new("streamfold._types", "Delta", ["kind", "text", "choice", "index", "name"]);
pub static RESPONSE: Slots<1> = Slots::new("streamfold._response", "Response", ["_state"]);

impl<const N: usize> Slots<N> {
    const fn new(module: &'static str, name: &'static str, fields: [&'static str; N]) -> Self {
        Self { module, name, fields, found: PyOnceLock::new() }
    }

    fn find(&self, py: Python) -> PyResult<Class<N>> {
        let class = py.import(self.module)?.getattr(self.name)?.cast_into::<PyType>()?;
        let slot = |field: &&str| {
            let descriptor = class.getattr(field)?;
            // SAFETY: the descriptor is live, and so is its type.
            let set = unsafe { (*descriptor.get_type_ptr()).tp_descr_set };
            Ok((descriptor.unbind(), set.ok_or_else(|| PyTypeError::new_err(format!("{field} is not a slot")))?))
        };
        let slots = self.fields.iter().map(slot).collect::<PyResult<_>>()?;
        Ok(Class { class: class.unbind(), slots })
    }

    #[inline(always)]
    pub fn build<'py>(&self, py: Python<'py>, values: [&Bound<'py, PyAny>; N]) -> PyResult<Bound<'py, PyAny>> {
        let Class { class, slots } = self.found.get_or_try_init(py, || self.find(py))?;
        // SAFETY: the class derives from `object` alone, so a zeroed instance is valid, and each
        // descriptor's own setter checks the instance's type.
        unsafe {
            let instance = Bound::from_owned_ptr_or_err(py, ffi::PyType_GenericAlloc(class.as_ptr().cast(), 0))?;
            for ((descriptor, set), value) in slots.iter().zip(values) {
                if set(descriptor.as_ptr(), instance.as_ptr(), value.as_ptr()) != 0 {
                    return Err(PyErr::fetch(py));
                }
            }
            Ok(instance)
        }
    }
}
