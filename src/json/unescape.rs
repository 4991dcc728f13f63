//! What the validated content of a JSON string stands for. In each block, every escape's meaning is written over some
//! of its own bytes, and the others are squeezed out, so no branch depends on where the escapes stand.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, mask8x64, u8x16, u8x64};

use super::strings::escaped;
use super::text::surrogate;
use super::vectors::{self, append_kept, window, within};

/// A block of 64 bytes, and the byte after it.
type Window = [u8; 65];
/// A `\u` that begins before this place ends within its block.
const LAST_WHOLE_ESCAPE: usize = 59;

/// Appends the first `length` of `bytes` as UTF-8, in which a lone surrogate keeps its three bytes.
/// It is quicker if they run on past that.
#[inline(always)]
pub fn to_utf8(bytes: &[u8], length: usize, out: &mut Vec<u8>) {
    to_utf8_in(vectors::chosen(), bytes, length, out);
}

#[inline(never)]
fn to_utf8_in(level: Level, bytes: &[u8], length: usize, out: &mut Vec<u8>) {
    dispatch!(level, simd => unescape(simd, bytes, length, out));
}

#[inline(always)]
fn unescape(simd: impl Simd, bytes: &[u8], length: usize, out: &mut Vec<u8>) {
    let (start, mut padding, mut read, mut carry, mut has_surrogate) = (out.len(), None, 0, 0, false);
    while read < length {
        let window: &Window = window(bytes, read, &mut padding);
        let (own, next) = (u8x64::from_slice(simd, &window[..64]), u8x64::from_slice(simd, &window[1..]));
        let inside = within(length - read);
        let backslashes = own.simd_eq(b'\\').to_bitmask() & inside;
        let letters = escaped(backslashes, &mut carry);
        let code_points = backslashes & !letters & next.simd_eq(b'u').to_bitmask();
        let (mut text, mut kept) = (with_letters_read(simd, own, next), inside & !letters);
        if code_points == 0 {
            read += 64;
        } else {
            // The block ends before the first escape that may not be whole in it.
            let used = (backslashes & !letters & u64::MAX << LAST_WHOLE_ESCAPE).trailing_zeros();
            let whole = u64::MAX >> (64 - used);
            let dropped;
            (text, dropped) = with_code_points_read(simd, [own, next, text], code_points & whole, &mut has_surrogate);
            (kept, read, carry) = (kept & whole & !dropped, read + used as usize, 0);
        }
        append_kept(simd, text, kept, out);
    }
    if has_surrogate {
        join_pairs(out, start);
    }
}

/// Each backslash becomes what the byte after it stands for.
#[inline(always)]
fn with_letters_read<S: Simd>(simd: S, own: u8x64<S>, next: u8x64<S>) -> u8x64<S> {
    // Halved, `b`, `f`, `n`, `r` and `t` differ in their low four bits. The other three stand for themselves.
    let controls = u8x64::block_splat(u8x16::load_array(simd, *b"\0\x08\0\x0C\0\0\0\n\0\r\t\0\0\0\0\0"));
    let is_letter = next.cast_signed().simd_gt(b'a' as i8);
    own.simd_eq(b'\\').select(is_letter.select(controls.swizzle_dyn_within_blocks(next >> 1 & 15), next), own)
}

/// The first three digits of each `\u` at `starts` become the three bytes that its character may have, aligned right.
/// It also gives the bytes that are no longer needed.
#[inline(always)]
fn with_code_points_read<S: Simd>(
    simd: S,
    [own, next, text]: [u8x64<S>; 3],
    starts: u64,
    has_surrogate: &mut bool,
) -> (u8x64<S>, u64) {
    let (digit, next_digit) = (digit_values(own), digit_values(next));
    let pair = digit << 4 | next_digit;
    let (first, below_8) = (starts << 2, digit.cast_signed().simd_lt(8).to_bitmask());
    let zeros = own.simd_eq(b'0').to_bitmask();
    let at_most_two = first & zeros & below_8 >> 1;
    let only_one = at_most_two & zeros >> 1 & below_8 >> 2;
    *has_surrogate |= first & (pair & 0xF8).simd_eq(0xD8).to_bitmask() != 0;
    let text = put(simd, first, digit | 0xE0, text);
    let text = put(simd, first << 1, digit << 2 | next_digit >> 2 | 0x80, text);
    let text = put(simd, at_most_two << 1, text | 0x40, text);
    let text = put(simd, first << 2, pair & 0x3F | 0x80, text);
    (put(simd, only_one << 2, pair, text), starts | starts << 5 | at_most_two | only_one << 1)
}

/// Of hexadecimal digits.
#[inline(always)]
fn digit_values<S: Simd>(lanes: u8x64<S>) -> u8x64<S> {
    lanes.cast_signed().simd_gt(b'9' as i8).select(lanes + 9, lanes) & 15
}

#[inline(always)]
fn put<S: Simd>(simd: S, places: u64, new: u8x64<S>, old: u8x64<S>) -> u8x64<S> {
    mask8x64::from_bitmask(simd, places).select(new, old)
}

/// Makes one character of each pair of surrogates from `start` on.
#[inline(never)]
fn join_pairs(text: &mut Vec<u8>, start: usize) {
    let (mut read, mut written, mut at) = (start, start, start);
    while let Some(found) = memchr::memchr(0xED, &text[at..]) {
        at += found + 3;
        let pair = surrogate(&text[at - 3..]).and_then(|high| join(high, surrogate(&text[at..])?));
        if let Some(character) = pair.and_then(char::from_u32) {
            text.copy_within(read..at - 3, written);
            written += at - 3 - read;
            written += character.encode_utf8(&mut text[written..]).len();
            (read, at) = (at + 3, at + 3);
        }
    }
    text.drain(written..read);
}

/// The character of a surrogate pair.
pub fn join(high: u32, low: u32) -> Option<u32> {
    let is_pair = (0xD800..0xDC00).contains(&high) && (0xDC00..0xE000).contains(&low);
    is_pair.then(|| 0x10000 + ((high - 0xD800) << 10) + (low - 0xDC00))
}

#[test]
fn every_width_of_vector_reads_strings_as_they_are_spelt() {
    let pieces: [(&[u8], &[u8]); 13] = [
        (b"a", b"a"),
        (br"\\", b"\\"),
        (br#"\""#, b"\""),
        (br"\n", b"\n"),
        (br"\t\b\f\r\/", b"\t\x08\x0C\r/"),
        (br"\u00E9\u0041\u6f6e\u007f\u0080\u07FF\u0800\ud55c", "éA潮\x7F\u{80}\u{7FF}\u{800}한".as_bytes()),
        (br"\ud83d\ude42", "🙂".as_bytes()),
        (br"\ud800", b"\xED\xA0\x80"),
        (b"u", b"u"),
        ("é".as_bytes(), "é".as_bytes()),
        (br"\x", b""),
        (br"\u12g4", b""),
        (b"\n", b""),
    ];
    let mut seed = 1_u64;
    for round in 0..20_000 {
        let (mut content, mut meaning, mut is_valid) = (vec![b'a'; round % 70], vec![b'a'; round % 70], true);
        for _ in 0..round % 41 {
            seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            let (spelling, text) = pieces[(seed >> 33) as usize % if round % 5 == 0 { 13 } else { 10 }];
            content.extend(spelling);
            meaning.extend(text);
            is_valid &= !text.is_empty();
        }
        let string = [&content[..], br#"","\x":"#, &[b' '; 200][..round % 200]].concat();
        for level in vectors::levels() {
            let end = super::strings::scan_in(level, &string, 0).map(|(end, _)| end);
            assert_eq!(end, is_valid.then_some(content.len() + 1));
            if is_valid {
                let mut text = Vec::new();
                to_utf8_in(level, &string, content.len(), &mut text);
                assert_eq!(text, meaning);
            }
        }
    }
}
