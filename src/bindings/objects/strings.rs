//! Python strings from decoded JSON strings.

use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::PyString;

use super::Object;
use crate::json::{ESCAPED, NON_ASCII, Token, same, text, utf8};

/// A new string of `length` characters, none above `widest`, written by `fill`.
///
/// # Safety
/// `T` must be the unit that CPython picks for `widest`. `fill` must write every unit, and the
/// widest character that it writes must need that unit, as CPython's comparisons rely on it.
#[inline(always)]
unsafe fn filled<'py, T>(py: Python<'py>, length: usize, widest: u32, fill: impl FnOnce(*mut T)) -> Object<'py> {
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
pub unsafe fn from_ascii<'py>(py: Python<'py>, text: &[u8]) -> Object<'py> {
    // SAFETY: ASCII takes one byte a character, and all of them are copied.
    unsafe { filled(py, text.len(), 127, |data: *mut u8| data.copy_from_nonoverlapping(text.as_ptr(), text.len())) }
}

/// # Safety
/// `text` must be UTF-8, in which surrogates are allowed.
pub unsafe fn from_utf8<'py>(py: Python<'py>, text: &[u8]) -> Object<'py> {
    // Measuring first spares the widening and the shrinking that CPython's decoder does.
    let (length, highest) = utf8::measure(text);
    // SAFETY: the highest byte leads the widest character, so it picks the unit; `length` counts the characters.
    unsafe {
        match highest {
            ..0x80 => from_ascii(py, text),
            0x80..0xC4 => filled(py, length, 0xFF, |out| utf8::decode(text, out, |point| point as u8)),
            0xC4..0xF0 => filled(py, length, 0xFFFF, |out| utf8::decode(text, out, |point| point as u16)),
            _ => filled(py, length, 0x10FFFF, |out| utf8::decode(text, out, |point| point)),
        }
    }
}

#[inline]
pub fn from_str<'py>(py: Python<'py>, text: &str) -> Object<'py> {
    // SAFETY: a `str` is UTF-8, and the first branch has checked for ASCII.
    unsafe { if text.is_ascii() { from_ascii(py, text.as_bytes()) } else { from_utf8(py, text.as_bytes()) } }
}

/// Saves an allocation for each string with escapes.
#[derive(Default)]
pub struct Scratch {
    utf8: Vec<u8>,
    utf16: Vec<u16>,
}

#[inline(always)]
pub fn from_json<'py>(py: Python<'py>, token: Token, scratch: &mut Scratch) -> Object<'py> {
    // SAFETY: the scanner has validated the UTF-8 and set the flags; unescaping adds only whole characters.
    unsafe {
        match token.flags() {
            0 => from_ascii(py, token.content()),
            ESCAPED => from_ascii(py, token.decoded(&mut scratch.utf8)),
            flags if flags & NON_ASCII == 0 => from_code_points(py, token, &mut scratch.utf16),
            _ => from_utf8(py, token.decoded(&mut scratch.utf8)),
        }
    }
}

/// A string that is ASCII but for its `\u`, which are Python's characters already, unless they are surrogates.
#[inline(never)]
fn from_code_points<'py>(py: Python<'py>, token: Token, units: &mut Vec<u16>) -> Object<'py> {
    units.clear();
    text::to_utf16(&token.onwards()[1..], token.content().len(), units);
    let (bits, has_surrogate) =
        units.iter().fold((0, 0), |(bits, any), unit| (bits | unit, any | u16::from(unit & 0xF800 == 0xD800)));
    let points = || {
        char::decode_utf16(units.iter().copied())
            .map(|point| point.map_or_else(|lone| lone.unpaired_surrogate().into(), u32::from))
    };
    let length = if has_surrogate == 0 { units.len() } else { points().count() };
    // SAFETY: each branch picks the unit that its widest character needs, and writes one for each character. The widest
    // unit has the highest of `bits`, and only a pair of surrogates makes the string shorter.
    unsafe {
        match bits {
            _ if length < units.len() => filled(py, length, 0x10FFFF, |out: *mut u32| {
                points().enumerate().for_each(|(at, point)| out.add(at).write(point))
            }),
            ..0x100 => filled(py, length, u32::from(bits), |out: *mut u8| {
                units.iter().enumerate().for_each(|(at, &unit)| out.add(at).write(unit as u8))
            }),
            _ => filled(py, length, 0xFFFF, |out: *mut u16| out.copy_from_nonoverlapping(units.as_ptr(), length)),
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
            _ => self.learn(from_json(py, token, &mut Scratch::default())?, hash, start, rest),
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
