//! Python strings from decoded JSON strings.

use std::hint::select_unpredictable;

use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::PyString;
#[cfg(target_arch = "x86_64")]
use wide::bytemuck::cast;
use wide::{i8x16, u8x16};

use super::Object;
use crate::json::{ESCAPED, NON_ASCII, Token, same, text};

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

/// Decodes `text` into `out`.
///
/// # Safety
/// `text` must be UTF-8, surrogates allowed, and `out` must have room for its characters.
#[inline(always)]
unsafe fn decode<T>(text: &[u8], mut out: *mut T, shuffle: impl Shuffle, unit: impl Fn(u32) -> T) {
    // No branch depends on a character's width, which in most languages cannot be predicted. The four bytes
    // from each lead byte on are gathered first, and then decoded in vectors.
    let (mut words, mut last) = ([[0; 4]; 320], [0x80; 72]);
    for batch in (0..text.len()).step_by(words.len() - 64) {
        let mut count = 0;
        for start in (batch..text.len().min(batch + words.len() - 64)).step_by(64) {
            let rest = &text[start..];
            let window = rest.first_chunk::<72>().unwrap_or_else(|| {
                last = [0x80; 72];
                last[..rest.len()].copy_from_slice(rest);
                &last
            });
            count += gather(window, words[count..].first_chunk_mut().expect("a batch leaves room"), shuffle);
        }
        for (index, word) in words[..count].iter().copied().map(u32::from_le_bytes).enumerate() {
            let two = word << 6 | word >> 8 & 0x3F;
            let three = two << 6 | word >> 16 & 0x3F;
            let four = (three & 0x7FFF) << 6 | word >> 24 & 0x3F;
            let wide = select_unpredictable(word & 0x10 == 0 || size_of::<T>() < 4, three & 0xFFFF, four);
            let wide = select_unpredictable(word & 0x20 == 0, two & 0x7FF, wide);
            // SAFETY: each lead byte is one of the characters that `out` has room for.
            unsafe { out.add(index).write(unit(select_unpredictable(word & 0x80 == 0, word & 0x7F, wide))) };
        }
        // SAFETY: that many have just been written.
        out = unsafe { out.add(count) };
    }
}

/// For each pattern of lead bytes among eight, the places of the four bytes from each of them on.
static PICKS: [[[u8; 16]; 2]; 256] = {
    let (mut table, mut leads) = ([[[0; 16]; 2]; 256], 0_usize);
    while leads < 256 {
        let (mut rest, mut at) = (leads, 0);
        while rest != 0 {
            table[leads][at / 16][at % 16] = (rest.trailing_zeros() as usize + at % 4) as u8;
            at += 1;
            rest &= if at % 4 == 0 { rest - 1 } else { rest };
        }
        leads += 1;
    }
    table
};

/// Picks among the first sixteen bytes by the second.
trait Shuffle: Fn([u8; 16], [u8; 16]) -> [u8; 16] + Copy {}
impl<F: Fn([u8; 16], [u8; 16]) -> [u8; 16] + Copy> Shuffle for F {}

/// Copies the four bytes at each lead byte among the first 64, and returns how many there are.
#[inline(always)]
fn gather(window: &[u8; 72], words: &mut [[u8; 4]; 64], shuffle: impl Shuffle) -> usize {
    let mut count = 0;
    for at in (0..64).step_by(8) {
        let bytes = *window[at..].first_chunk().expect("the window is wider");
        let leads = i8x16::from_array(bytes.map(|byte: u8| byte as i8)).simd_gt(i8x16::splat(-0x41)).to_bitmask() as u8;
        let picked = PICKS[usize::from(leads)].map(|picks| shuffle(bytes, picks));
        words[count..count + 8].as_flattened_mut().copy_from_slice(picked.as_flattened());
        count += leads.count_ones() as usize;
    }
    count
}

/// # Safety
/// `text` must be UTF-8, in which surrogates are allowed.
unsafe fn from_utf8<'py>(py: Python<'py>, text: &[u8]) -> Object<'py> {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("popcnt") {
        #[target_feature(enable = "avx2,popcnt")]
        unsafe fn with_wide_vectors<'py>(py: Python<'py>, text: &[u8]) -> Object<'py> {
            // `wide` picks its instructions when it is compiled, and the oldest x86-64 has no shuffle.
            let shuffle = |bytes, picks| cast(std::arch::x86_64::_mm_shuffle_epi8(cast(bytes), cast(picks)));
            // SAFETY: the caller vouches for the text.
            unsafe { measure_and_decode(py, text, shuffle) }
        }
        // SAFETY: the CPU has these features, and the caller vouches for the text.
        return unsafe { with_wide_vectors(py, text) };
    }
    let shuffle = |bytes, picks| u8x16::from_array(bytes).shuffle(u8x16::from_array(picks)).to_array();
    // SAFETY: the caller vouches for the text.
    unsafe { measure_and_decode(py, text, shuffle) }
}

/// # Safety
/// As for `from_utf8`.
#[inline(always)]
unsafe fn measure_and_decode<'py>(py: Python<'py>, text: &[u8], shuffle: impl Shuffle) -> Object<'py> {
    // Measuring first spares the widening and the shrinking that CPython's decoder does.
    let (mut length, mut highest) = (0, 0);
    for block in text.chunks(224) {
        length += usize::from(block.iter().fold(0_u8, |count, &byte| count + u8::from(byte as i8 >= -0x40)));
        highest = block.iter().fold(highest, |highest, &byte| byte.max(highest));
    }
    // SAFETY: the highest byte leads the widest character, so it picks the unit; `length` counts the lead bytes.
    unsafe {
        match highest {
            ..0x80 => from_ascii(py, text),
            0x80..0xC4 => filled(
                py,
                length,
                0xFF,
                #[inline(always)]
                |out| decode(text, out, shuffle, |point| point as u8),
            ),
            0xC4..0xF0 => filled(
                py,
                length,
                0xFFFF,
                #[inline(always)]
                |out| decode(text, out, shuffle, |point| point as u16),
            ),
            _ => filled(
                py,
                length,
                0x10FFFF,
                #[inline(always)]
                |out| decode(text, out, shuffle, |point| point),
            ),
        }
    }
}

#[inline]
pub fn from_str<'py>(py: Python<'py>, text: &str) -> Object<'py> {
    // SAFETY: a `str` is UTF-8, and the first branch has checked for ASCII.
    unsafe { if text.is_ascii() { from_ascii(py, text.as_bytes()) } else { from_utf8(py, text.as_bytes()) } }
}

/// `scratch` saves an allocation for each string with escapes.
#[inline(always)]
pub fn from_json<'py>(py: Python<'py>, token: Token, scratch: &mut Vec<u8>) -> Object<'py> {
    let (content, flags) = (token.content(), token.flags);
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
