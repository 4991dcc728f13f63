//! UTF-8 to characters of one width, as Python's strings hold them. Surrogates are allowed throughout.

use std::mem::MaybeUninit;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, mask8x32, u8x32, u8x64};

use super::vectors::{self, window};

/// How many characters `text` has, and its highest byte.
#[inline]
pub fn measure(text: &[u8]) -> (usize, u8) {
    dispatch!(vectors::chosen(), simd => measure_with(simd, text))
}

#[inline(always)]
fn measure_with<S: Simd>(simd: S, text: &[u8]) -> (usize, u8) {
    let (mut length, mut highest, mut padding) = (text.len(), u8x64::splat(simd, 0), None);
    for at in (0..text.len()).step_by(64) {
        let lanes = u8x64::load_array_ref(simd, window(text, at, &mut padding));
        length -= lanes.cast_signed().simd_lt(-0x40).to_bitmask().count_ones() as usize;
        highest = highest.max(lanes);
    }
    (length, highest.reduce_max())
}

/// Fills `out` with the characters of `text`, each in `unit` bytes: 1, 2 or 4.
pub fn decode(text: &[u8], unit: usize, out: &mut [MaybeUninit<u8>]) {
    decode_in(vectors::chosen(), text, unit, out);
}

fn decode_in(level: Level, text: &[u8], unit: usize, out: &mut [MaybeUninit<u8>]) {
    match unit {
        1 => dispatch!(level, simd => decode_with::<_, 1>(simd, text, out)),
        2 => dispatch!(level, simd => decode_with::<_, 2>(simd, text, out)),
        _ => dispatch!(level, simd => decode_with::<_, 4>(simd, text, out)),
    }
}

#[inline(always)]
fn decode_with<S: Simd, const UNIT: usize>(simd: S, text: &[u8], mut out: &mut [MaybeUninit<u8>]) {
    let (mut padding, mut last) = (None, [MaybeUninit::uninit(); 4 * 32]);
    for at in (0..text.len()).step_by(32) {
        let window: &[u8; 35] = window(text, at, &mut padding);
        let (own, zeros) = (u8x32::from_slice(simd, &window[..32]), u8x32::splat(simd, 0));
        let (planes, count) = if own.cast_signed().simd_lt(0).any_true() {
            let leads = own.cast_signed().simd_ge(-0x40);
            (planes_of::<S, UNIT>(simd, window, leads), leads.to_bitmask().count_ones() as usize)
        } else {
            ([own, zeros, zeros], 32)
        };
        if out.len() >= 32 * UNIT {
            write_units::<S, UNIT>(planes, out);
        } else {
            write_units::<S, UNIT>(planes, &mut last);
            let size = out.len();
            out.copy_from_slice(&last[..size]);
        }
        let size = out.len().min(count * UNIT);
        out = &mut out[size..];
    }
}

/// The lowest, the middle and the highest byte of each character that begins at one of the `leads`. No branch depends
/// on a character's width, which in most languages cannot be predicted.
#[inline(always)]
fn planes_of<S: Simd, const UNIT: usize>(simd: S, window: &[u8; 35], leads: mask8x32<S>) -> [u8x32<S>; 3] {
    let (first, second) = (u8x32::from_slice(simd, &window[..32]), u8x32::from_slice(simd, &window[1..33]));
    let (third, fourth) = (u8x32::from_slice(simd, &window[2..34]), u8x32::from_slice(simd, &window[3..]));
    let (is_long, zeros) = (first.cast_signed().simd_lt(0), u8x32::splat(simd, 0));
    let (mut low, mut middle) =
        (is_long.select(first << 6 | second & 0x3F, first), is_long.select(first >> 2 & 7, zeros));
    if UNIT == 1 {
        return [low.compress(leads), zeros, zeros];
    }
    let has_three = first.simd_ge(0xE0);
    low = has_three.select(second << 6 | third & 0x3F, low);
    middle = has_three.select(first << 4 | second >> 2 & 15, middle);
    if UNIT == 2 {
        return [low.compress(leads), middle.compress(leads), zeros];
    }
    let has_four = first.simd_ge(0xF0);
    [
        has_four.select(third << 6 | fourth & 0x3F, low).compress(leads),
        has_four.select(second << 4 | third >> 2 & 15, middle).compress(leads),
        has_four.select((first & 7) << 2 | second >> 4 & 3, zeros).compress(leads),
    ]
}

/// Writes 32 of them.
#[inline(always)]
fn write_units<S: Simd, const UNIT: usize>([low, middle, high]: [u8x32<S>; 3], out: &mut [MaybeUninit<u8>]) {
    let (low, middle, high) = (low.as_array(), middle.as_array(), high.as_array());
    for (at, unit) in out[..32 * UNIT].as_chunks_mut::<UNIT>().0.iter_mut().enumerate() {
        let point = u32::from_le_bytes([low[at], middle[at], high[at], 0]);
        match UNIT {
            1 => unit.write_copy_of_slice(&[point as u8]),
            2 => unit.write_copy_of_slice(&(point as u16).to_ne_bytes()),
            _ => unit.write_copy_of_slice(&point.to_ne_bytes()),
        };
    }
}

#[test]
fn every_width_of_vector_decodes_as_the_standard_library_does() {
    for (length, (unit, kinds)) in (0..700).flat_map(|length| [(1, 2), (2, 4), (4, 6)].map(|each| (length, each))) {
        let letters = ['a', 'é', '한', 'ж', '🙂', '\u{10FFFF}'];
        let letter = |index: usize| {
            if index.is_multiple_of(1 + length % 150) { letters[index * index / 7 % kinds] } else { 'z' }
        };
        let text: String = (0..length).map(letter).collect();
        assert_eq!(measure(text.as_bytes()), (length, text.bytes().max().unwrap_or(0)));
        let expected =
            Vec::from_iter(text.chars().flat_map(|letter| u32::from(letter).to_le_bytes().into_iter().take(unit)));
        for level in vectors::levels() {
            let mut out = vec![MaybeUninit::new(0xAA); length * unit];
            decode_in(level, text.as_bytes(), unit, &mut out);
            // SAFETY: every byte had a value from the start.
            assert_eq!(unsafe { out.assume_init_ref() }, expected);
        }
    }
}
