//! The chosen fields of records, as tuples.

use pyo3::ffi;
use pyo3::prelude::*;

use super::Object;
use super::memo::Memo;
use super::values::Values;
use crate::bindings::shared::DATETIME_AT;
use crate::framing::Place;
use crate::json::{Cache, HoleId, Json, NodeId, Picks};
use crate::query::{Field, Origin, Provenance};

/// Where an item of the tuple comes from.
enum Slot {
    /// An immutable value, which is shared.
    Constant(Py<PyAny>),
    Hole(HoleId, Memo),
    Container(NodeId),
    Provenance(Provenance, Memo),
}

pub struct Tuples {
    cache: Cache<Picks<Vec<Slot>>>,
    provenances: Vec<Option<Provenance>>,
    values: Values,
}

impl Tuples {
    pub fn new(fields: &[Field]) -> Self {
        let (provenances, paths) = fields.iter().map(|field| (field.provenance(), field.path())).unzip();
        Self { cache: Picks::cache(paths), provenances, values: Values::default() }
    }

    /// The fields of the value that `bytes` start with, and its length; `None` if it is invalid.
    #[inline(always)]
    pub fn read<'py>(
        &mut self,
        py: Python<'py>,
        (bytes, may_span_lines, place): (&[u8], bool, Place),
        origin: &mut Origin,
    ) -> Option<(usize, Object<'py>)> {
        let (json, Picks { nodes, steps, .. }) = self.cache.read(bytes, may_span_lines)?;
        let slots = match steps {
            Some(slots) => slots,
            None => match slots(py, &json, nodes, &self.provenances, &mut self.values) {
                Ok(slots) => steps.insert(slots),
                Err(error) => return Some((json.len, Err(error))),
            },
        };
        Some((json.len, tuple(py, &json, slots, &mut self.values, (place, origin))))
    }
}

#[inline(never)]
fn slots(
    py: Python,
    json: &Json,
    nodes: &[Option<NodeId>],
    provenances: &[Option<Provenance>],
    values: &mut Values,
) -> Result<Vec<Slot>, Box<PyErr>> {
    let slot = |(node, provenance): (&Option<NodeId>, &Option<Provenance>)| {
        Ok(match *node {
            _ if let Some(provenance) = *provenance => Slot::Provenance(provenance, Memo::default()),
            None => Slot::Constant(py.None()),
            Some(node) if json.is_hole(node) => Slot::Hole(json.hole_of(node), Memo::default()),
            Some(node) if json.kind(node).is_container() => Slot::Container(node),
            Some(node) => Slot::Constant(values.scalar(py, json.token(node))?.unbind()),
        })
    };
    nodes.iter().zip(provenances).map(slot).collect()
}

#[inline(always)]
fn tuple<'py>(
    py: Python<'py>,
    json: &Json,
    slots: &mut [Slot],
    values: &mut Values,
    (place, origin): (Place, &mut Origin),
) -> Object<'py> {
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
            Slot::Provenance(Provenance::Time, _) => DATETIME_AT.get(py)?.call1((place.time,))?,
            Slot::Provenance(provenance, ref mut memo) => {
                memo.get(py, origin.token(provenance, json, place), values)?
            }
        };
        // SAFETY: each slot of the new tuple is set once. If an item fails the tuple is freed, which allows empty ones.
        unsafe { ffi::PyTuple_SET_ITEM(tuple.as_ptr(), index as ffi::Py_ssize_t, item.into_ptr()) };
    }
    Ok(tuple)
}
