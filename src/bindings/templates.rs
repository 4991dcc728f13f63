//! Records as Python values. Those of one layout are copied from a private template.

use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use super::Object;
use super::values::{Values, list, set_item};
use crate::json::{Cache, Json, Kind, NodeId, Pin, Plan, same};

/// A hole that has changed this often gets its present value put into the template, in case it now stays.
const REFRESH_PERIOD: u8 = 16;
/// A template pays only for a layout that is used again and again.
const USES_BEFORE_TEMPLATE: u8 = 2;

enum Shape {
    /// An immutable value, which is shared. Containers never are.
    Constant(Py<PyAny>),
    /// A hole for a string or a number, and one for anything.
    Scalar(NodeId),
    Any(NodeId),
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
struct Template {
    shape: Option<Shape>,
    uses: u8,
}

impl Plan for Template {
    const HIT_GAIN: i32 = 1;

    fn prepare(&mut self, _: &Json, _: &mut Vec<Pin>) {}

    fn for_layout(&self) -> Self {
        Self::default()
    }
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

#[derive(Default)]
pub struct Templates {
    cache: Cache<Template>,
    copier: Copier,
}

impl Templates {
    /// The value that `bytes` start with, and its length; `None` if it is invalid.
    #[inline(always)]
    pub fn read<'py>(&mut self, py: Python<'py>, bytes: &[u8], may_span_lines: bool) -> Option<(usize, Object<'py>)> {
        let (_pause, Self { cache, copier }) = (GcPause::new(py), self);
        if !cache.rests() {
            let (json, template) = cache.read(bytes, may_span_lines)?;
            if json.from_layout && template.shape.is_none() {
                template.uses = template.uses.saturating_add(1);
                template.shape =
                    (template.uses > USES_BEFORE_TEMPLATE).then(|| copier.shape(py, &json, 0).ok()).flatten();
            }
            if let Some(shape) = &mut template.shape {
                copier.parsed_bytes = 0;
                let (length, value) = (json.len, copier.copy(py, &json, shape));
                // What stands in holes for anything is read twice.
                if copier.parsed_bytes > length / 2 {
                    cache.count_miss();
                }
                return Some((length, value));
            }
        }
        copier.values.parse(py, bytes, may_span_lines)
    }
}

#[derive(Default)]
struct Copier {
    values: Values,
    parsed_bytes: usize,
}

impl Copier {
    #[cold]
    fn shape(&mut self, py: Python, json: &Json, id: NodeId) -> Result<Shape, Box<PyErr>> {
        Ok(match json.kind(id) {
            _ if json.takes_any(id) => Shape::Any(id),
            Kind::Array => {
                Shape::List(json.children(id).map(|item| self.shape(py, json, item)).collect::<Result<_, _>>()?)
            }
            Kind::Object => {
                let (base, mut members) = (PyDict::new(py), Vec::new());
                for (key, value) in json.members(id) {
                    let key = self.values.keys.get(py, json.token(key))?;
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
            _ if json.varies(id) => Shape::Scalar(id),
            _ => Shape::Constant(self.values.scalar(py, json.token(id))?.unbind()),
        })
    }

    fn any<'py>(&mut self, py: Python<'py>, raw: &[u8]) -> Object<'py> {
        self.parsed_bytes += raw.len();
        self.values.parse(py, raw, false).expect("the layout has validated the value").1
    }

    fn copy<'py>(&mut self, py: Python<'py>, json: &Json, shape: &mut Shape) -> Object<'py> {
        let (base, members) = match shape {
            Shape::Dict(base, members) => (base.bind(py), members),
            Shape::Constant(constant) => return Ok(constant.bind(py).clone()),
            Shape::Scalar(id) => return self.values.scalar(py, json.token(*id)),
            Shape::Any(id) => return self.any(py, json.raw(*id)),
            Shape::List(items) => return list(py, items.iter_mut().map(|item| self.copy(py, json, item))),
        };
        let dict = base.copy()?;
        for member in members {
            let key = member.key.bind(py);
            let (Shape::Scalar(id) | Shape::Any(id)) = member.shape else {
                set_item(&dict, key, &self.copy(py, json, &mut member.shape)?)?;
                continue;
            };
            let token = json.token(id);
            if same(token.raw(), &member.held) {
                continue;
            }
            let is_scalar = matches!(member.shape, Shape::Scalar(_));
            let value = if is_scalar { self.values.scalar(py, token) } else { self.any(py, token.raw()) }?;
            set_item(&dict, key, &value)?;
            member.changes = member.changes.wrapping_add(1);
            if member.changes % REFRESH_PERIOD == 1 && !matches!(token.raw(), [b'[' | b'{', ..]) {
                set_item(base, key, &value)?;
                token.raw().clone_into(&mut member.held);
            }
        }
        Ok(dict.into_any())
    }
}
