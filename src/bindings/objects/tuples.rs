//! The chosen fields of records, as tuples.

use pyo3::ffi;
use pyo3::prelude::*;

use super::Object;
use super::memo::Memo;
use super::values::Values;
use crate::json::{Cache, HoleId, Json, NodeId, Path, Picks};

/// Where an item of the tuple comes from.
enum Slot {
    /// An immutable value, which is shared.
    Constant(Py<PyAny>),
    Hole(HoleId, Memo),
    Container(NodeId),
}

pub struct Tuples {
    cache: Cache<Picks<Vec<Slot>>>,
    values: Values,
}

impl Tuples {
    pub fn new(paths: Vec<Path>) -> Self {
        Self { cache: Picks::cache(paths), values: Values::default() }
    }

    /// The fields of the value that `bytes` start with, and its length; `None` if it is invalid.
    #[inline(always)]
    pub fn read<'py>(&mut self, py: Python<'py>, bytes: &[u8], may_span_lines: bool) -> Option<(usize, Object<'py>)> {
        let (json, Picks { nodes, steps, .. }) = self.cache.read(bytes, may_span_lines)?;
        let slots = match steps {
            Some(slots) => slots,
            None => match slots(py, &json, nodes, &mut self.values) {
                Ok(slots) => steps.insert(slots),
                Err(error) => return Some((json.len, Err(error))),
            },
        };
        Some((json.len, tuple(py, &json, slots, &mut self.values)))
    }
}

#[inline(never)]
fn slots(py: Python, json: &Json, nodes: &[Option<NodeId>], values: &mut Values) -> Result<Vec<Slot>, Box<PyErr>> {
    let slot = |node: &Option<NodeId>| {
        Ok(match *node {
            None => Slot::Constant(py.None()),
            Some(node) if json.is_hole(node) => Slot::Hole(json.hole_of(node), Memo::default()),
            Some(node) if json.kind(node).is_container() => Slot::Container(node),
            Some(node) => Slot::Constant(values.scalar(py, json.token(node))?.unbind()),
        })
    };
    nodes.iter().map(slot).collect()
}

#[inline(always)]
fn tuple<'py>(py: Python<'py>, json: &Json, slots: &mut [Slot], values: &mut Values) -> Object<'py> {
    // SAFETY: the thread is attached.
    let tuple = unsafe { Bound::from_owned_ptr_or_err(py, ffi::PyTuple_New(slots.len() as ffi::Py_ssize_t))? };
    for (index, slot) in slots.iter_mut().enumerate() {
        let item = match *slot {
            Slot::Constant(ref constant) => constant.bind(py).clone(),
            Slot::Hole(hole, ref mut memo) => match json.filling(hole) {
                token if token.kind().is_container() => values.container(py, token)?,
                token => memo.get(py, token, values)?,
            },
            Slot::Container(node) => values.container(py, json.token(node))?,
        };
        // SAFETY: each slot of the new tuple is set once. If an item fails the tuple is freed, which allows empty ones.
        unsafe { ffi::PyTuple_SET_ITEM(tuple.as_ptr(), index as ffi::Py_ssize_t, item.into_ptr()) };
    }
    Ok(tuple)
}
