//! Python values, built as the parser goes.

use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyFloat, PyInt};

use super::Object;
use super::memo::Recent;
use super::strings::{self, Keys};
use crate::json::{Builder, FLOAT, Kind, Parser, Token, Validator};

#[derive(Default)]
pub struct Values {
    pub keys: Keys,
    pub recent: Recent,
    scratch: Vec<u8>,
    /// The items of the lists that are being parsed.
    items: Vec<Py<PyAny>>,
}

#[inline(always)]
pub fn set_item(dict: &Bound<PyDict>, key: &Bound<PyAny>, value: &Bound<PyAny>) -> Result<(), Box<PyErr>> {
    // SAFETY: all three are live objects. This skips the conversions of `set_item`, which show in profiles.
    match unsafe { ffi::PyDict_SetItem(dict.as_ptr(), key.as_ptr(), value.as_ptr()) } {
        0 => Ok(()),
        _ => Err(PyErr::fetch(dict.py()).into()),
    }
}

#[inline(always)]
pub fn list<'py>(py: Python<'py>, mut items: impl ExactSizeIterator<Item = Object<'py>>) -> Object<'py> {
    let length = items.len() as ffi::Py_ssize_t;
    // SAFETY: every slot of the new list is set once before it is returned; if an item fails, the list
    // is freed, and that allows empty slots.
    unsafe {
        let list = Bound::from_owned_ptr_or_err(py, ffi::PyList_New(length))?;
        for index in 0..length {
            ffi::PyList_SET_ITEM(list.as_ptr(), index, items.next().expect("the length is exact")?.into_ptr());
        }
        Ok(list)
    }
}

impl Values {
    #[inline(always)]
    pub fn scalar<'py>(&mut self, py: Python<'py>, token: Token) -> Object<'py> {
        match token.kind() {
            Kind::String => strings::from_json(py, token, &mut self.scratch),
            Kind::Number if token.flags() & FLOAT != 0 => Ok(PyFloat::new(py, token.float()).into_any()),
            Kind::Number => match token.integer() {
                Some(number) => Ok(PyInt::new(py, number).into_any()),
                None => Ok(py.get_type::<PyInt>().call1((token.raw(),))?),
            },
            Kind::Null => Ok(py.None().into_bound(py)),
            kind => Ok(PyBool::new(py, kind == Kind::True).to_owned().into_any()),
        }
    }

    #[inline(always)]
    pub fn container<'py>(&mut self, py: Python<'py>, token: Token) -> Object<'py> {
        self.parse(py, token.onwards(), true).expect("a token has been validated").1
    }

    /// The value that `bytes` start with, and its length; `None` if it is invalid.
    #[inline(never)]
    pub fn parse<'py>(&mut self, py: Python<'py>, bytes: &[u8], may_span_lines: bool) -> Option<(usize, Object<'py>)> {
        let mut parser = Parser::new(bytes, Objects { py, values: self, error: None }, may_span_lines);
        if let Some((length, value)) = parser.value(0, 0) {
            return Some((length, Ok(value)));
        }
        let error = parser.builder.error;
        self.items = Vec::new();
        // The record's length is still needed, to read on after it.
        let error = error?;
        Some((Parser::new(bytes, Validator, may_span_lines).value(0, 0)?.0, Err(error)))
    }
}

struct Objects<'a, 'py> {
    py: Python<'py>,
    values: &'a mut Values,
    error: Option<Box<PyErr>>,
}

impl Objects<'_, '_> {
    #[inline(always)]
    fn ok<T>(&mut self, result: Result<T, Box<PyErr>>) -> Option<T> {
        result.map_err(|error| self.error = Some(error)).ok()
    }
}

impl<'py> Builder for Objects<'_, 'py> {
    type Value = Bound<'py, PyAny>;
    /// A dict, or else where a list's items begin.
    type Open = (Option<Bound<'py, PyDict>>, usize);

    #[inline(always)]
    fn scalar(&mut self, token: Token, _: usize) -> Option<Self::Value> {
        let value = self.values.scalar(self.py, token);
        self.ok(value)
    }

    #[inline(always)]
    fn key(&mut self, token: Token, _: usize) -> Option<Self::Value> {
        let key = self.values.keys.get(self.py, token);
        self.ok(key)
    }

    #[inline(always)]
    fn open(&mut self, kind: Kind, _: usize) -> Option<Self::Open> {
        Some(((kind == Kind::Object).then(|| PyDict::new(self.py)), self.values.items.len()))
    }

    #[inline(always)]
    fn add(&mut self, (dict, _): &Self::Open, key: Option<Self::Value>, value: Self::Value) -> Option<()> {
        match dict.as_ref().zip(key) {
            Some((dict, key)) => return self.ok(set_item(dict, &key, &value)),
            None => self.values.items.push(value.unbind()),
        }
        Some(())
    }

    #[inline(always)]
    fn close(&mut self, (dict, start): Self::Open, _: usize) -> Option<Self::Value> {
        let py = self.py;
        let value = match dict {
            Some(dict) => Ok(dict.into_any()),
            None => list(py, self.values.items.drain(start..).map(|item| Ok(item.into_bound(py)))),
        };
        self.ok(value)
    }
}
