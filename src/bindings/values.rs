//! Python values from parsed JSON. Records of one layout are copied from a template.

use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyFloat, PyInt, PyList};

use super::Object;
use super::strings::{self, Keys};
use crate::json::{FLOAT, Json, Kind, NodeId, Pin, Plan, same};

/// A hole that has changed this often gets its present value put into the template, in case it now stays.
const REFRESH_PERIOD: u8 = 16;
/// A template pays only for a layout that is used again and again.
const USES_BEFORE_TEMPLATE: u8 = 2;

enum Shape {
    /// An immutable value, which is shared. Containers never are.
    Constant(Py<PyAny>),
    Hole(NodeId),
    List(Vec<Shape>),
    /// A private dict to copy, and the members to set in the copy.
    Dict(Py<PyDict>, Vec<Member>),
}

struct Member {
    key: Py<PyAny>,
    shape: Shape,
    /// The JSON of the scalar that the private dict holds under the key, if any.
    held: Vec<u8>,
    changes: u8,
}

#[derive(Default)]
pub struct Template {
    shape: Option<Shape>,
    uses: u8,
}

impl Plan for Template {
    const LOOKS_INTO_HOLES: bool = true;
    const HIT_GAIN: i32 = 1;

    fn prepare(&mut self, _: &Json, _: &mut Vec<Pin>) {}

    fn for_layout(&self) -> Self {
        Self::default()
    }
}

#[derive(Default)]
pub struct Values {
    keys: Keys,
    scratch: Vec<u8>,
}

/// Up to Python 3.11 the collector runs as containers are made, and `list(records)` would spend half its
/// time there. Later ones wait for the next bytecode by themselves.
struct GcPause(bool);

impl GcPause {
    #[inline(always)]
    fn new(_: Python) -> Self {
        // SAFETY: the thread is attached. It stays so until the drop and runs no Python code, so nobody sees the pause.
        Self(cfg!(not(Py_3_12)) && unsafe { ffi::PyGC_Disable() } == 1)
    }
}

impl Drop for GcPause {
    #[inline(always)]
    fn drop(&mut self) {
        if self.0 {
            // SAFETY: the thread is still attached.
            unsafe { ffi::PyGC_Enable() };
        }
    }
}

#[inline(always)]
fn set_item(dict: &Bound<PyDict>, key: &Bound<PyAny>, value: &Bound<PyAny>) -> Result<(), Box<PyErr>> {
    // SAFETY: all three are live objects. This skips the conversions of `set_item`, which show in profiles.
    match unsafe { ffi::PyDict_SetItem(dict.as_ptr(), key.as_ptr(), value.as_ptr()) } {
        0 => Ok(()),
        _ => Err(PyErr::fetch(dict.py()).into()),
    }
}

#[inline(always)]
fn list<'py>(py: Python<'py>, length: usize, mut next: impl FnMut(usize) -> Object<'py>) -> Object<'py> {
    // SAFETY: every slot of the new list is set once before it is returned; if an item fails, the list
    // is freed, and that allows empty slots.
    unsafe {
        let list = Bound::from_owned_ptr_or_err(py, ffi::PyList_New(length as ffi::Py_ssize_t))?;
        for index in 0..length {
            ffi::PyList_SET_ITEM(list.as_ptr(), index as ffi::Py_ssize_t, next(index)?.into_ptr());
        }
        Ok(list)
    }
}

impl Values {
    #[inline(always)]
    pub fn record<'py>(&mut self, py: Python<'py>, json: &Json, template: &mut Template) -> Object<'py> {
        let _pause = GcPause::new(py);
        match &mut template.shape {
            Some(shape) => self.copy(py, json, shape),
            None if json.from_layout && template.uses == USES_BEFORE_TEMPLATE => {
                let shape = template.shape.insert(self.shape(py, json, 0)?);
                self.copy(py, json, shape)
            }
            None => {
                template.uses += u8::from(json.from_layout);
                // A layout's nodes do not describe what its holes hold now.
                if json.from_layout { self.value::<true>(py, json, 0) } else { self.value::<false>(py, json, 0) }
            }
        }
    }

    #[inline(always)]
    fn value<'py, const HOLES: bool>(&mut self, py: Python<'py>, json: &Json, id: NodeId) -> Object<'py> {
        if HOLES && let Some((side, root)) = json.subtree(id) {
            return self.subtree(py, &side, root);
        }
        match json.kind(id) {
            Kind::String => strings::from_json(py, json, id, &mut self.scratch),
            Kind::Number if json.flags(id) & FLOAT != 0 => Ok(PyFloat::new(py, json.float(id)).into_any()),
            Kind::Number => match json.integer(id) {
                Some(number) => Ok(PyInt::new(py, number).into_any()),
                None => Ok(py.get_type::<PyInt>().call1((json.raw(id),))?),
            },
            Kind::Null => Ok(py.None().into_bound(py)),
            kind @ (Kind::True | Kind::False) => Ok(PyBool::new(py, kind == Kind::True).to_owned().into_any()),
            Kind::Array => self.array::<HOLES>(py, json, id),
            Kind::Object => self.object::<HOLES>(py, json, id),
        }
    }

    #[inline(never)]
    fn subtree<'py>(&mut self, py: Python<'py>, json: &Json, id: NodeId) -> Object<'py> {
        self.value::<false>(py, json, id)
    }

    fn array<'py, const HOLES: bool>(&mut self, py: Python<'py>, json: &Json, id: NodeId) -> Object<'py> {
        let mut items = json.children(id);
        list(py, items.clone().count(), |_| self.value::<HOLES>(py, json, items.next().expect("they were counted")))
    }

    fn object<'py, const HOLES: bool>(&mut self, py: Python<'py>, json: &Json, id: NodeId) -> Object<'py> {
        let dict = PyDict::new(py);
        for (key, value) in json.members(id) {
            set_item(&dict, &self.keys.get(py, json, key)?, &self.value::<HOLES>(py, json, value)?)?;
        }
        Ok(dict.into_any())
    }

    fn shape(&mut self, py: Python, json: &Json, id: NodeId) -> Result<Shape, Box<PyErr>> {
        Ok(match json.kind(id) {
            _ if json.subtree(id).is_some() => Shape::Hole(id),
            Kind::Array => {
                Shape::List(json.children(id).map(|item| self.shape(py, json, item)).collect::<Result<_, _>>()?)
            }
            Kind::Object => {
                let (base, mut members) = (PyDict::new(py), Vec::new());
                for (key, value) in json.members(id) {
                    let key = self.keys.get(py, json, key)?;
                    match self.shape(py, json, value)? {
                        Shape::Constant(constant) => base.set_item(key, constant)?,
                        shape => {
                            base.set_item(&key, py.None())?;
                            members.push(Member { key: key.unbind(), shape, held: Vec::new(), changes: 0 });
                        }
                    }
                }
                Shape::Dict(base.unbind(), members)
            }
            _ if json.varies(id) => Shape::Hole(id),
            _ => Shape::Constant(self.value::<true>(py, json, id)?.unbind()),
        })
    }

    fn copy<'py>(&mut self, py: Python<'py>, json: &Json, shape: &mut Shape) -> Object<'py> {
        let (base, members) = match shape {
            Shape::Constant(constant) => return Ok(constant.bind(py).clone()),
            Shape::Hole(id) => return self.value::<true>(py, json, *id),
            Shape::List(items) => return list(py, items.len(), |index| self.copy(py, json, &mut items[index])),
            Shape::Dict(base, members) => (base.bind(py), members),
        };
        let dict = base.copy()?;
        for member in members {
            let key = member.key.bind(py);
            let Shape::Hole(id) = member.shape else {
                set_item(&dict, key, &self.copy(py, json, &mut member.shape)?)?;
                continue;
            };
            let raw = json.raw(id);
            if same(raw, &member.held) {
                continue;
            }
            let value = self.value::<true>(py, json, id)?;
            set_item(&dict, key, &value)?;
            member.changes = member.changes.wrapping_add(1);
            if member.changes % REFRESH_PERIOD == 1
                && !value.is_instance_of::<PyDict>()
                && !value.is_instance_of::<PyList>()
            {
                set_item(base, key, &value)?;
                raw.clone_into(&mut member.held);
            }
        }
        Ok(dict.into_any())
    }
}
