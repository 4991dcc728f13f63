//! Python strings from decoded JSON strings.

use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::PyString;

use crate::json::{ESCAPED, Json, NON_ASCII, NodeId, same, text};

/// A new string of `length` characters, none above `widest`, written by `fill`.
///
/// # Safety
/// `T` must be the unit that CPython picks for `widest`. `fill` must write every unit, and the
/// widest character that it writes must need that unit, as CPython's comparisons rely on it.
#[inline(always)]
unsafe fn filled<'py, T>(
    py: Python<'py>,
    length: usize,
    widest: u32,
    fill: impl FnOnce(*mut T),
) -> PyResult<Bound<'py, PyAny>> {
    // SAFETY: the thread is attached, and the new string has room for `length` units and is not shared yet.
    unsafe {
        let string = Bound::from_owned_ptr_or_err(py, ffi::PyUnicode_New(length as ffi::Py_ssize_t, widest))?;
        fill(ffi::PyUnicode_DATA(string.as_ptr()).cast());
        Ok(string)
    }
}

/// # Safety
/// `text` must be ASCII.
#[inline(always)]
unsafe fn from_ascii<'py>(py: Python<'py>, text: &[u8]) -> PyResult<Bound<'py, PyAny>> {
    // SAFETY: ASCII takes one byte a character, and all of them are copied.
    unsafe { filled(py, text.len(), 127, |data: *mut u8| data.copy_from_nonoverlapping(text.as_ptr(), text.len())) }
}

/// Decodes `length` characters into `out`.
///
/// # Safety
/// `text` must be UTF-8, surrogates allowed, of exactly `length` characters, and `out` must have room for them.
#[inline(always)]
unsafe fn decode<T>(mut text: &[u8], length: usize, out: *mut T, unit: impl Fn(u32) -> T) {
    let tail = |byte: u8| u32::from(byte & 0x3F);
    let mut count = 0;
    while count < length {
        if let Some(block) =
            text.first_chunk::<8>().filter(|block| u64::from_ne_bytes(**block) & 0x8080_8080_8080_8080 == 0)
        {
            // SAFETY: these are eight of the `length` characters.
            unsafe { out.add(count).cast::<[T; 8]>().write_unaligned(block.map(|byte| unit(byte.into()))) };
            (text, count) = (&text[8..], count + 8);
            continue;
        }
        let point;
        (point, text) = match *text {
            [a @ ..0x80, ref rest @ ..] => (u32::from(a), rest),
            [a @ ..0xE0, b, ref rest @ ..] => (u32::from(a & 0x1F) << 6 | tail(b), rest),
            [a @ ..0xF0, b, c, ref rest @ ..] => (u32::from(a & 0x0F) << 12 | tail(b) << 6 | tail(c), rest),
            [a, b, c, d, ref rest @ ..] => (u32::from(a & 0x07) << 18 | tail(b) << 12 | tail(c) << 6 | tail(d), rest),
            _ => unreachable!("the text is UTF-8"),
        };
        // SAFETY: `count` is below `length`.
        unsafe { out.add(count).write(unit(point)) };
        count += 1;
    }
}

/// # Safety
/// `text` must be UTF-8, in which surrogates are allowed.
unsafe fn from_utf8<'py>(py: Python<'py>, text: &[u8]) -> PyResult<Bound<'py, PyAny>> {
    // Measuring first spares the widening and the shrinking that CPython's decoder does.
    let (mut length, mut highest) = (0, 0);
    for block in text.chunks(240) {
        length += usize::from(block.iter().fold(0_u8, |count, &byte| count + u8::from(byte as i8 >= -0x40)));
        highest = block.iter().fold(highest, |highest, &byte| byte.max(highest));
    }
    // SAFETY: the highest byte leads the widest character, so it picks the unit; `length` counts the lead bytes.
    unsafe {
        match highest {
            ..0x80 => from_ascii(py, text),
            0x80..0xC4 => filled(py, length, 0xFF, |out| decode(text, length, out, |point| point as u8)),
            0xC4..0xF0 => filled(py, length, 0xFFFF, |out| decode(text, length, out, |point| point as u16)),
            _ => filled(py, length, 0x10FFFF, |out| decode(text, length, out, |point| point)),
        }
    }
}

#[inline]
pub fn from_str<'py>(py: Python<'py>, text: &str) -> PyResult<Bound<'py, PyAny>> {
    // SAFETY: a `str` is UTF-8, and the first branch has checked for ASCII.
    unsafe { if text.is_ascii() { from_ascii(py, text.as_bytes()) } else { from_utf8(py, text.as_bytes()) } }
}

/// `scratch` saves an allocation for each string with escapes.
#[inline(always)]
pub fn from_json<'py>(py: Python<'py>, json: &Json, id: NodeId, scratch: &mut Vec<u8>) -> PyResult<Bound<'py, PyAny>> {
    let (content, flags) = (json.content(id), json.flags(id));
    // SAFETY: the scanner has validated the UTF-8 and set the flags; unescaping adds only whole characters.
    unsafe {
        if flags & ESCAPED != 0 {
            scratch.clear();
            text::unescape(content, scratch);
            from_utf8(py, scratch)
        } else if flags & NON_ASCII != 0 {
            from_utf8(py, content)
        } else {
            from_ascii(py, content)
        }
    }
}

const MAX_KEY_BYTES: usize = 38;
const FEW_SLOTS: usize = 32;
const MANY_SLOTS: usize = 2048;

struct Key {
    string: Py<PyAny>,
    length: u8,
    bytes: [u8; MAX_KEY_BYTES],
}

/// Recently seen keys, whose hashes Python has therefore worked out already.
#[derive(Default)]
pub struct Keys {
    slots: Vec<Option<Key>>,
    misses: usize,
}

impl Keys {
    #[inline(always)]
    pub fn get<'py>(&mut self, py: Python<'py>, json: &Json, id: NodeId) -> PyResult<Bound<'py, PyAny>> {
        let raw = json.content(id);
        let word = |bytes: &[u8; 4]| u64::from(u32::from_le_bytes(*bytes));
        let ends = match raw.first_chunk().zip(raw.last_chunk()) {
            Some((first, last)) => word(first) << 32 | word(last),
            None => raw.iter().fold(0, |word, &byte| word << 8 | u64::from(byte)),
        };
        let hash = ((ends ^ raw.len() as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 48) as usize;
        match self.slots.get(hash & self.slots.len().wrapping_sub(1)) {
            Some(Some(key)) if same(&key.bytes[..key.length.into()], raw) => Ok(key.string.bind(py).clone()),
            _ => self.learn(py, json, id, hash),
        }
    }

    #[inline(never)]
    fn learn<'py>(&mut self, py: Python<'py>, json: &Json, id: NodeId, hash: usize) -> PyResult<Bound<'py, PyAny>> {
        let (string, raw) = (from_json(py, json, id, &mut Vec::new())?, json.content(id));
        // A short input should not pay for a large table.
        self.misses += 1;
        let size = if self.misses > 2 * FEW_SLOTS { MANY_SLOTS } else { FEW_SLOTS };
        self.slots.resize_with(size, || None);
        let mut bytes = [0; MAX_KEY_BYTES];
        if let Some(start) = bytes.get_mut(..raw.len()) {
            start.copy_from_slice(raw);
            let key = Key { string: string.clone().unbind(), length: raw.len() as u8, bytes };
            self.slots[hash & (size - 1)].replace(key).into_iter().for_each(|old| old.string.drop_ref(py));
        }
        Ok(string)
    }
}

/// A string that rarely changes from one event to the next.
#[derive(Default)]
pub struct Repeated(Option<(Vec<u8>, Py<PyString>)>);

impl Repeated {
    #[inline]
    pub fn get<'py>(&mut self, py: Python<'py>, bytes: &[u8]) -> Bound<'py, PyAny> {
        if self.0.as_ref().is_some_and(|(known, _)| !same(known, bytes)) {
            self.0 = None;
        }
        let (_, string) =
            self.0.get_or_insert_with(|| (bytes.to_vec(), PyString::new(py, &text::clean(bytes)).unbind()));
        string.bind(py).clone().into_any()
    }
}
