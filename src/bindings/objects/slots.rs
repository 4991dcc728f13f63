//! Builds instances of the result classes that both engines share, without running their `__init__`.

use pyo3::exceptions::PyTypeError;
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyType;

use super::Object;

struct Class<const N: usize> {
    class: Py<PyType>,
    /// Where each slot lies in an instance.
    offsets: [usize; N],
}

/// A Python class whose instances are nothing but `N` slots.
pub struct Slots<const N: usize> {
    module: &'static str,
    name: &'static str,
    fields: [&'static str; N],
    found: PyOnceLock<Class<N>>,
}

impl<const N: usize> Slots<N> {
    pub const fn new(module: &'static str, name: &'static str, fields: [&'static str; N]) -> Self {
        Self { module, name, fields, found: PyOnceLock::new() }
    }

    fn find(&self, py: Python) -> PyResult<Class<N>> {
        let class = py.import(self.module)?.getattr(self.name)?.cast_into::<PyType>()?;
        let mut offsets = [0; N];
        for (field, offset) in self.fields.iter().zip(&mut offsets) {
            let descriptor = class.getattr(field)?;
            // SAFETY: the descriptor is live, and is read as a member's only once its type says that it is one.
            *offset = unsafe {
                let is_member = descriptor.get_type_ptr() == &raw mut ffi::PyMemberDescr_Type;
                let member = is_member.then(|| &*descriptor.as_ptr().cast::<ffi::PyMemberDescrObject>());
                let own = member.filter(|member| member.d_common.d_type == class.as_type_ptr());
                let definition = own.map(|member| &*member.d_member.cast::<ffi::PyMemberDef>());
                let slot = definition.filter(|definition| definition.type_code == ffi::Py_T_OBJECT_EX);
                slot.ok_or_else(|| PyTypeError::new_err(format!("{field} is not a slot")))?.offset as usize
            };
        }
        Ok(Class { class: class.unbind(), offsets })
    }

    #[inline(always)]
    pub fn build<'py>(&self, py: Python<'py>, values: [Bound<'py, PyAny>; N]) -> Object<'py> {
        let Class { class, offsets } = self.found.get_or_try_init(py, || self.find(py))?;
        // SAFETY: the class has nothing but slots, so a zeroed instance is valid. Each offset is that of
        // one of its own slots, which is empty and takes over the reference; nobody else has the instance yet.
        unsafe {
            let instance = Bound::from_owned_ptr_or_err(py, ffi::PyType_GenericAlloc(class.as_ptr().cast(), 0))?;
            for (&offset, value) in offsets.iter().zip(values) {
                instance.as_ptr().byte_add(offset).cast::<*mut ffi::PyObject>().write(value.into_ptr());
            }
            Ok(instance)
        }
    }
}

/// A class or a function of shared Python, which is imported at first need.
pub struct Shared {
    module: &'static str,
    name: &'static str,
    found: PyOnceLock<Py<PyAny>>,
}

impl Shared {
    pub const fn new(module: &'static str, name: &'static str) -> Self {
        Self { module, name, found: PyOnceLock::new() }
    }

    pub fn get<'py>(&self, py: Python<'py>) -> PyResult<&Bound<'py, PyAny>> {
        self.found.import(py, self.module, self.name)
    }

    /// An instance of a `NamedTuple`, made without its `__new__`.
    pub fn build_tuple<'py>(&self, py: Python<'py>, values: impl IntoPyObject<'py>) -> PyResult<Bound<'py, PyAny>> {
        let (class, arguments) = (self.get(py)?.cast::<PyType>()?, (values,).into_pyobject(py)?);
        // SAFETY: this is `tuple.__new__(class, values)`; the class derives from `tuple`, which has a `tp_new`.
        unsafe {
            let new = ffi::PyTuple_Type.tp_new.expect("tuples can be made");
            Bound::from_owned_ptr_or_err(py, new(class.as_type_ptr(), arguments.as_ptr(), std::ptr::null_mut()))
        }
    }
}
