//! Records as Python values. Those of one layout are copied from a private template.

use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use super::Object;
use super::memo::Memo;
use super::values::{Values, list, set_item};
use crate::bindings::shared::WITH_SHARED_KEYS;
use crate::json::{Cache, HoleId, Json, Kind, NodeId, Pin, Plan, Token};

/// A template pays only for a layout that is used again and again.
const USES_BEFORE_TEMPLATE: u8 = 2;
/// Sharing keys costs as much as a few hundred copies.
const COPIES_BEFORE_SHARED_KEYS: u64 = 1000;

/// Larger records are not kept for reuse, which would hold their memory.
const MAX_REUSED_BYTES: usize = 2048;

enum Shape {
    /// An immutable value, which is shared. Containers never are.
    Constant(Py<PyAny>),
    Hole(HoleId, Memo),
    List(Vec<Shape>),
    Dict(Base, Vec<Member>),
}

/// A private dict to copy.
struct Base {
    dict: Py<PyDict>,
    copies: u64,
}

impl Base {
    #[inline(always)]
    fn copy<'py>(&mut self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        self.copies += 1;
        if self.copies == COPIES_BEFORE_SHARED_KEYS {
            self.dict = WITH_SHARED_KEYS.get(py)?.call1((&self.dict,))?.extract()?;
        }
        self.dict.bind(py).copy()
    }
}

struct Member {
    key: Py<PyAny>,
    shape: Shape,
    /// What the private dict holds under the key.
    held: Py<PyAny>,
}

#[derive(Default)]
struct Template {
    shape: Option<Shape>,
    uses: u8,
    /// The last two records given out. A loop still holds the later one, but has mostly let go of the earlier.
    given: [Option<Py<PyAny>>; 2],
}

impl Plan for Template {
    const HIT_GAIN: i32 = 1;
    const MAX_LAYOUTS: usize = 128;

    fn prepare(&mut self, _: &Json, _: &mut Vec<Pin>) {}

    fn for_layout(&self) -> Self {
        Self::default()
    }
}

#[derive(Default)]
pub struct Templates {
    cache: Cache<Template>,
    copier: Copier,
}

impl Templates {
    /// The records that are kept for reuse. Their holders may have put anything into them, a cycle too.
    pub fn kept_records(&self) -> impl Iterator<Item = &Py<PyAny>> {
        self.cache.plans().flat_map(|template| template.given.iter().flatten())
    }

    /// The value that `bytes` start with, and its length; `None` if it is invalid.
    #[inline(always)]
    pub fn read<'py>(&mut self, py: Python<'py>, bytes: &[u8], may_span_lines: bool) -> Option<(usize, Object<'py>)> {
        let Self { cache, copier } = self;
        if !cache.rests() {
            let (json, template) = cache.read(bytes, may_span_lines)?;
            if json.from_layout && template.shape.is_none() {
                template.uses = template.uses.saturating_add(1);
                template.shape =
                    (template.uses > USES_BEFORE_TEMPLATE).then(|| copier.shape(py, &json, 0).ok()).flatten();
            }
            if let Some(shape) = &mut template.shape {
                prefetch(bytes, json.len);
                copier.parsed_bytes = 0;
                let spare = template.given[0].take().map(|spare| spare.into_bound(py));
                let (length, value) =
                    (json.len, copier.build(py, &json, shape, spare.as_ref().map(Bound::as_borrowed)));
                template.given[0] =
                    value.as_ref().ok().filter(|_| length <= MAX_REUSED_BYTES).map(|value| value.clone().unbind());
                template.given.swap(0, 1);
                // A container in a hole is read twice.
                if copier.parsed_bytes > length / 2 {
                    cache.count_waste(length);
                }
                return Some((length, value));
            }
        }
        copier.values.parse(py, bytes, may_span_lines)
    }
}

/// Asks for as many bytes as a long record has, some way past it, to arrive while its objects are made.
/// That saves a fifth of the time for records of long strings.
#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
fn prefetch(bytes: &[u8], length: usize) {
    #[cfg(target_arch = "x86_64")]
    if let (512..4096, Some(ahead)) = (length, bytes.get(4096..4096 + length)) {
        use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        for line in ahead.chunks(64) {
            // SAFETY: every x86-64 has the instruction, which is only a hint.
            unsafe { _mm_prefetch::<_MM_HINT_T1>(line.as_ptr().cast()) };
        }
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
            _ if json.is_hole(id) => Shape::Hole(json.hole_of(id), Memo::default()),
            Kind::Array => {
                Shape::List(json.children(id).map(|item| self.shape(py, json, item)).collect::<Result<_, _>>()?)
            }
            Kind::Object => {
                let (base, mut members) = (PyDict::new(py), Vec::new());
                for (key, value) in json.members(id) {
                    let key = self.values.keys.get(py, json.token(key))?;
                    let shape = self.shape(py, json, value)?;
                    let held = if let Shape::Constant(constant) = &shape { constant.clone_ref(py) } else { py.None() };
                    base.set_item(&key, &held)?;
                    members.push(Member { key: key.unbind(), shape, held });
                }
                Shape::Dict(Base { dict: base.unbind(), copies: 0 }, members)
            }
            _ => Shape::Constant(self.values.scalar(py, json.token(id))?.unbind()),
        })
    }

    #[inline(always)]
    fn hole<'py>(&mut self, py: Python<'py>, token: Token, memo: &mut Memo) -> Object<'py> {
        if !token.kind().is_container() {
            return memo.get(py, token, &mut self.values);
        }
        self.parsed_bytes += token.raw().len();
        self.values.container(py, token)
    }

    /// `spare` is a value that was given out earlier.
    fn build<'py>(&mut self, py: Python<'py>, json: &Json, shape: &mut Shape, spare: Spare<'_, 'py>) -> Object<'py> {
        let (base, members) = match shape {
            Shape::Dict(base, members) => (base, members),
            Shape::Constant(constant) => return Ok(constant.bind(py).clone()),
            Shape::Hole(id, memo) => return self.hole(py, json.filling(*id), memo),
            Shape::List(items) => {
                return list(py, items.iter_mut().map(|item| self.build(py, json, item, None)));
            }
        };
        if let Some(dict) = unshared_dict(spare, members.len())
            && self.refill(json, &dict, base.dict.bind(py), members)?
        {
            return Ok(dict.into_any());
        }
        let dict = base.copy(py)?;
        for member in members {
            self.set(json, &dict, base.dict.bind(py), member, None)?;
        }
        Ok(dict.into_any())
    }

    /// Makes a dict that was given out stand for this record, unless its keys have been changed.
    #[inline(always)]
    fn refill<'py>(
        &mut self,
        json: &Json,
        dict: &Bound<'py, PyDict>,
        base: &Bound<'py, PyDict>,
        members: &mut [Member],
    ) -> Result<bool, Box<PyErr>> {
        let mut position = 0;
        for member in members {
            match next_member(dict, &mut position) {
                Some((key, present)) if key.is(&member.key) => self.set(json, dict, base, member, Some(present))?,
                _ => return Ok(false),
            }
        }
        Ok(true)
    }

    /// `present` is what `dict` holds now, unless that is what the private dict does.
    #[inline(always)]
    fn set<'py>(
        &mut self,
        json: &Json,
        dict: &Bound<'py, PyDict>,
        base: &Bound<'py, PyDict>,
        member: &mut Member,
        present: Spare<'_, 'py>,
    ) -> Result<(), Box<PyErr>> {
        let (py, key) = (dict.py(), member.key.bind(dict.py()));
        let value = match &mut member.shape {
            Shape::Constant(_) if present.is_none_or(|present| present.is(&member.held)) => return Ok(()),
            Shape::Hole(id, memo) => {
                let token = json.filling(*id);
                let value = self.hole(py, token, memo)?;
                // Later copies then have it already.
                if present.is_none() && memo.is_steady() && !value.is(&member.held) && !token.kind().is_container() {
                    set_item(base, key, &value)?;
                    std::mem::replace(&mut member.held, value.clone().unbind()).drop_ref(py);
                    return set_item(dict, key, &value);
                }
                value
            }
            shape => self.build(py, json, shape, present)?,
        };
        if value.is(present.unwrap_or(member.held.bind_borrowed(py))) { Ok(()) } else { set_item(dict, key, &value) }
    }
}

type Spare<'a, 'py> = Option<Borrowed<'a, 'py, PyAny>>;

/// A dict that nobody else holds can be used again unseen, as `zip` does with its tuples. That saves
/// a third of a small record's time. Without the GIL, a count of one proves nothing.
#[inline(always)]
fn unshared_dict<'py>(spare: Spare<'_, 'py>, length: usize) -> Option<Bound<'py, PyDict>> {
    // SAFETY: the object is live.
    let spare = spare.filter(|spare| cfg!(not(Py_GIL_DISABLED)) && unsafe { ffi::Py_REFCNT(spare.as_ptr()) } == 1)?;
    spare.cast_exact::<PyDict>().ok().filter(|dict| dict.len() == length).map(Borrowed::to_owned)
}

#[inline(always)]
fn next_member<'a, 'py>(
    dict: &'a Bound<'py, PyDict>,
    position: &mut ffi::Py_ssize_t,
) -> Option<(Borrowed<'a, 'py, PyAny>, Borrowed<'a, 'py, PyAny>)> {
    let (mut key, mut value) = (std::ptr::null_mut(), std::ptr::null_mut());
    // SAFETY: no other code can reach the dict, and the caller replaces only a value that it is done with,
    // which `PyDict_Next` allows.
    unsafe {
        (ffi::PyDict_Next(dict.as_ptr(), position, &mut key, &mut value) != 0)
            .then(|| (Borrowed::from_ptr(dict.py(), key), Borrowed::from_ptr(dict.py(), value)))
    }
}
