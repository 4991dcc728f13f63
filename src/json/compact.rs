//! Takes the whitespace from between the tokens of valid JSON, 64 bytes at a time.

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, u8x64};

use super::strings::escaped;
use super::vectors::{self, append_kept, window, within};

/// Appends the value that is the first `length` of `bytes`. Tells whether it has a `\u` or a `\/`.
pub fn append_without_spaces(bytes: &[u8], length: usize, out: &mut Vec<u8>) -> bool {
    dispatch!(vectors::chosen(), simd => without_spaces(simd, bytes, length, out))
}

#[inline(always)]
fn without_spaces(simd: impl Simd, bytes: &[u8], length: usize, out: &mut Vec<u8>) -> bool {
    let (mut carry, mut in_strings, mut optional_escapes, mut padding) = (0, 0_u64, 0, None);
    for at in (0..length).step_by(64) {
        let (lanes, inside) = (u8x64::load_array_ref(simd, window(bytes, at, &mut padding)), within(length - at));
        let escaped = escaped(lanes.simd_eq(b'\\').to_bitmask(), &mut carry);
        let quotes = lanes.simd_eq(b'"').to_bitmask() & !escaped;
        // A byte is in a string if an odd number of quotes comes before it.
        let odd = [1, 2, 4, 8, 16, 32].iter().fold(quotes, |odd, shift| odd ^ odd << shift);
        in_strings = odd ^ (in_strings.cast_signed() >> 63).cast_unsigned();
        optional_escapes |= escaped & inside & (lanes.simd_eq(b'u') | lanes.simd_eq(b'/')).to_bitmask();
        match inside & (in_strings | !lanes.simd_le(b' ').to_bitmask()) {
            u64::MAX => out.extend_from_slice(lanes.as_array()),
            kept => append_kept(simd, lanes, kept, out),
        }
    }
    optional_escapes != 0
}
