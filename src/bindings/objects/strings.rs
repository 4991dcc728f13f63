//! Python strings from decoded JSON strings.

use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::PyString;

use super::Object;
use crate::json::{ESCAPED, Token, same, text, utf8};

/// A new string of `length` characters, none above `widest`.
///
/// # Safety
/// Every character must be written before the string is used, and the widest must need the unit that CPython picks for
/// `widest`, as its comparisons rely on that.
#[inline(always)]
unsafe fn unfilled<'py>(py: Python<'py>, length: usize, widest: u32) -> Object<'py> {
    // SAFETY: the thread is attached.
    Ok(unsafe { Bound::from_owned_ptr_or_err(py, ffi::PyUnicode_New(length as ffi::Py_ssize_t, widest))? })
}

/// # Safety
/// `text` must be ASCII.
#[inline(always)]
pub unsafe fn from_ascii<'py>(py: Python<'py>, text: &[u8]) -> Object<'py> {
    // SAFETY: a new ASCII string has one byte a character right after its header, which is where the C API's
    // `PyUnicode_DATA` looks. From Rust that is a call, and took 4% of the time for small dicts.
    unsafe {
        let string = unfilled(py, text.len(), 127)?;
        let data = string.as_ptr().cast::<ffi::PyASCIIObject>().add(1).cast::<u8>();
        data.copy_from_nonoverlapping(text.as_ptr(), text.len());
        Ok(string)
    }
}

/// # Safety
/// `text` must be UTF-8, in which surrogates are allowed.
pub unsafe fn from_utf8<'py>(py: Python<'py>, text: &[u8]) -> Object<'py> {
    // Measuring first spares the widening and the shrinking that CPython's decoder does.
    let (length, highest) = utf8::measure(text);
    // SAFETY: the highest byte leads the widest character, so it picks the unit. `length` counts the characters, and
    // `decode` writes each of them to the new string, which is not shared yet.
    unsafe {
        let (widest, unit) = match highest {
            ..0x80 => return from_ascii(py, text),
            0x80..0xC4 => (0xFF, 1),
            0xC4..0xF0 => (0xFFFF, 2),
            _ => (0x10FFFF, 4),
        };
        let string = unfilled(py, length, widest)?;
        let data = std::slice::from_raw_parts_mut(ffi::PyUnicode_DATA(string.as_ptr()).cast(), length * unit);
        utf8::decode(text, unit, data);
        Ok(string)
    }
}

#[inline]
pub fn from_str<'py>(py: Python<'py>, text: &str) -> Object<'py> {
    // SAFETY: a `str` is UTF-8, and the first branch has checked for ASCII.
    unsafe { if text.is_ascii() { from_ascii(py, text.as_bytes()) } else { from_utf8(py, text.as_bytes()) } }
}

/// Text that may hold halves of surrogate pairs.
#[inline]
pub fn cleaned<'py>(py: Python<'py>, text: &[u8]) -> Object<'py> {
    // SAFETY: the first branch has checked for ASCII, and a `str` is UTF-8.
    unsafe { if text.is_ascii() { from_ascii(py, text) } else { from_utf8(py, text::clean(text).as_bytes()) } }
}

/// `scratch` saves an allocation for each string with escapes.
#[inline(always)]
pub fn from_json<'py>(py: Python<'py>, token: Token, scratch: &mut Vec<u8>) -> Object<'py> {
    // SAFETY: the scanner has validated the UTF-8 and set the flags; unescaping adds only whole characters.
    unsafe {
        match token.flags() {
            0 => from_ascii(py, token.content()),
            ESCAPED => from_ascii(py, token.decoded(scratch)),
            _ => from_utf8(py, token.decoded(scratch)),
        }
    }
}

const MAX_KEY_BYTES: usize = 64;
const FEW_SLOTS: usize = 32;
const MANY_SLOTS: usize = 2048;

struct Key {
    string: Py<PyAny>,
    start: u128,
    rest: Box<[u8]>,
}

/// Recently seen keys, whose hashes Python has therefore worked out already.
#[derive(Default)]
pub struct Keys {
    slots: Vec<Option<Key>>,
    misses: usize,
}

impl Keys {
    #[inline(always)]
    pub fn get<'py>(&mut self, py: Python<'py>, token: Token) -> Object<'py> {
        let (content, length) = (token.content(), token.content().len());
        // A key holds no zero byte, so its first 16 bytes, padded with zeros, need no length beside them.
        let start = u128::from_le_bytes(token.block(1)) & !u128::MAX.unbounded_shl(8 * length.min(16) as u32);
        let mixed = start as u64 ^ ((start >> 64) as u64).rotate_left(29) ^ length as u64;
        let hash = ((mixed ^ mixed >> 32).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 48) as usize;
        let rest = &content[length.min(16)..];
        match self.slots.get(hash & self.slots.len().wrapping_sub(1)) {
            Some(Some(key)) if key.start == start && same(&key.rest, rest) => Ok(key.string.bind(py).clone()),
            _ => self.learn(from_json(py, token, &mut Vec::new())?, hash, start, rest),
        }
    }

    #[inline(never)]
    fn learn<'py>(&mut self, string: Bound<'py, PyAny>, hash: usize, start: u128, rest: &[u8]) -> Object<'py> {
        // A short input should not pay for a large table.
        self.misses += 1;
        let size = if self.misses > 2 * FEW_SLOTS { MANY_SLOTS } else { FEW_SLOTS };
        self.slots.resize_with(size, || None);
        if rest.len() <= MAX_KEY_BYTES {
            let key = Key { string: string.clone().unbind(), start, rest: rest.into() };
            self.slots[hash & (size - 1)].replace(key).into_iter().for_each(|old| old.string.drop_ref(string.py()));
        }
        Ok(string)
    }
}

/// A string that rarely changes from one event to the next.
#[derive(Default)]
pub struct Repeated(Option<(Vec<u8>, Py<PyString>)>);

impl Repeated {
    #[inline(always)]
    pub fn get<'py>(&mut self, py: Python<'py>, bytes: &[u8]) -> Bound<'py, PyAny> {
        if self.0.as_ref().is_some_and(|(known, _)| !same(known, bytes)) {
            self.0 = None;
        }
        let (_, string) =
            self.0.get_or_insert_with(|| (bytes.to_vec(), PyString::new(py, &text::clean(bytes)).unbind()));
        string.bind(py).clone().into_any()
    }
}
