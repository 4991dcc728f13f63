//! Strings that are long, or hold escapes or more than ASCII. They are read 64 bytes at a time, with no branch for a
//! common escape.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, mask8x64, u8x64};

use super::scan::out_of_line;
use super::token::{CODE_POINTS, ESCAPED, NON_ASCII};
use super::vectors::{self, window};

/// The bytes that a backslash escapes. `carry` is 1 if the first one is, and is set for the next block.
#[inline(always)]
pub(super) fn escaped(backslashes: u64, carry: &mut u64) -> u64 {
    const ODD: u64 = 0xAAAA_AAAA_AAAA_AAAA;
    // In a run of backslashes every second one escapes the next byte. The subtraction borrows through each run,
    // which leaves set those that escape, and the byte after the run if it is escaped.
    let candidates = backslashes & !*carry;
    let alternate = (candidates << 1 | ODD).wrapping_sub(candidates) ^ ODD;
    let escaped = alternate ^ (backslashes | *carry);
    *carry = (alternate & backslashes) >> 63;
    escaped
}

/// The end and the flags of a string, from a place in its content that is not inside an escape or a character.
#[inline(always)]
pub fn scan_rest(bytes: &[u8], start: usize) -> Option<(usize, u8)> {
    scan_in(vectors::chosen(), bytes, start)
}

#[inline(always)]
pub(super) fn scan_in(level: Level, bytes: &[u8], start: usize) -> Option<(usize, u8)> {
    out_of_line(|| dispatch!(level, simd => scan(simd, bytes, start)))
}

#[inline(always)]
fn scan(simd: impl Simd, bytes: &[u8], start: usize) -> Option<(usize, u8)> {
    let (mut at, mut carry, mut escapes, mut flags, mut padding) = (start, 0, 0, 0, None);
    // The bytes of this block that a `\u` in the last one needs to be hexadecimal digits.
    let mut owed_digits = 0;
    let end = loop {
        let block = window::<64>(bytes, at, &mut padding);
        let lanes = u8x64::load_array_ref(simd, block);
        let (quotes, backslashes) = (lanes.simd_eq(b'"').to_bitmask(), lanes.simd_eq(b'\\').to_bitmask());
        let escaped = escaped(backslashes, &mut carry);
        let stops = quotes & !escaped;
        let inside = stops.wrapping_sub(1) & !stops;
        let unusual = lanes.cast_signed().simd_lt(0x20).to_bitmask() & inside;
        if unusual != 0 {
            if unusual & !lanes.cast_signed().simd_lt(0).to_bitmask() != 0 {
                return None;
            }
            flags |= NON_ASCII;
        }
        let mut rare = escaped & inside & !(quotes | backslashes | lanes.simd_eq(b'n').to_bitmask());
        if rare | owed_digits != 0 {
            // Python's `json.dumps` writes all other scripts as `\u`.
            let letters_u = rare & lanes.simd_eq(b'u').to_bitmask();
            let digits = letters_u << 1 | letters_u << 2 | letters_u << 3 | letters_u << 4 | owed_digits;
            if digits & !(among(lanes, b'0', 10) | among(lanes | 0x20, b'a', 6)).to_bitmask() != 0 {
                return None;
            }
            owed_digits = letters_u >> 63 | letters_u >> 62 | letters_u >> 61 | letters_u >> 60;
            (rare, flags) = (rare & !letters_u, flags | (u8::from(letters_u != 0) * CODE_POINTS));
            while rare != 0 {
                if !matches!(block[rare.trailing_zeros() as usize], b'/' | b'b' | b'f' | b'r' | b't') {
                    return None;
                }
                rare &= rare - 1;
            }
        }
        escapes |= backslashes & inside;
        if stops != 0 {
            break at + stops.trailing_zeros() as usize;
        }
        at += 64;
    };
    (flags & NON_ASCII == 0 || is_utf8(&bytes[start..], end - start))
        .then_some((end + 1, flags | (u8::from(escapes != 0) * ESCAPED)))
}

/// The bytes that are one of the `count` from `first` on.
#[inline(always)]
fn among<S: Simd>(lanes: u8x64<S>, first: u8, count: i8) -> mask8x64<S> {
    // Adding moves the range to the bottom of the signed bytes, where one comparison finds it.
    (lanes + (0x80 - first)).cast_signed().simd_lt(i8::MIN + count)
}

/// Of the first `length` bytes.
#[inline(always)]
fn is_utf8(bytes: &[u8], length: usize) -> bool {
    // simdutf8 leaves fewer than 64 bytes to the standard library, which takes several times as long.
    static KEPT: [[u8; 64]; 2] = [[0xFF; 64], [0; 64]];
    match bytes.first_chunk::<64>() {
        Some(block) if length < 64 => {
            let kept = &KEPT.as_flattened()[64 - length..][..64];
            simdutf8::basic::from_utf8(&std::array::from_fn::<_, 64, _>(|at| block[at] & kept[at])).is_ok()
        }
        _ => simdutf8::basic::from_utf8(&bytes[..length]).is_ok(),
    }
}
