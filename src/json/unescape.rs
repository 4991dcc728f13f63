//! What the validated content of a JSON string stands for. One mask finds the escapes in 64 bytes, and the text before
//! each is moved by a copy of fixed size, so no branch depends on its length.

use std::hint::select_unpredictable;
use std::mem::MaybeUninit;

use super::strings::escaped;
use super::vectors::{Masks, Width, with_masks};

/// A block, and as much again as a copy or a pair of surrogates may read past its end.
const WINDOW: usize = 128;

/// What each letter stands for after a backslash.
const UNESCAPED: [u8; 256] = {
    let (mut table, mut index) = ([0; 256], 0);
    while index < 8 {
        table[b"\"\\/bfnrt"[index] as usize] = b"\"\\/\x08\x0C\n\r\t"[index];
        index += 1;
    }
    table
};

/// What a string is decoded to.
trait Unit: Copy + From<u8> {
    /// Writes a character to the first of these, and returns how many it took.
    fn write(point: u32, out: &mut [MaybeUninit<Self>; 4]) -> usize;
}

/// UTF-8, in which a lone surrogate keeps its three bytes.
impl Unit for u8 {
    #[inline(always)]
    fn write(point: u32, out: &mut [MaybeUninit<u8>; 4]) -> usize {
        let tail = |shift: u32| 0x80 | point >> shift & 0x3F;
        let two = (0xC0 | point >> 6 | tail(0) << 8, 2);
        let (bytes, length) = match point {
            ..0x80 => (point, 1),
            0x10000.. => (0xF0 | point >> 18 | tail(12) << 8 | tail(6) << 16 | tail(0) << 24, 4),
            _ => select_unpredictable(point < 0x800, two, (0xE0 | point >> 12 | tail(6) << 8 | tail(0) << 16, 3)),
        };
        *out = bytes.to_le_bytes().map(MaybeUninit::new);
        length
    }
}

/// UTF-16, of content that is ASCII.
impl Unit for u16 {
    #[inline(always)]
    fn write(point: u32, out: &mut [MaybeUninit<u16>; 4]) -> usize {
        if let Some(above) = point.checked_sub(0x10000) {
            out[..2].write_copy_of_slice(&[0xD800 | (above >> 10) as u16, 0xDC00 | (above & 0x3FF) as u16]);
            return 2;
        }
        out[0].write(point as u16);
        1
    }
}

/// Appends the first `length` of `bytes` as UTF-8. It is quicker if they run on past that.
#[inline(always)]
pub fn to_utf8(bytes: &[u8], length: usize, out: &mut Vec<u8>) {
    to_utf8_in(Width::chosen(), bytes, length, out);
}

fn to_utf8_in(width: Width, bytes: &[u8], length: usize, out: &mut Vec<u8>) {
    with_masks!(width, |masks, bytes: &[u8], length: usize, out: &mut Vec<u8>| -> () {
        unescape(masks, bytes, length, out)
    });
}

/// The same as UTF-16, for content that is ASCII.
pub fn to_utf16(bytes: &[u8], length: usize, out: &mut Vec<u16>) {
    with_masks!(Width::chosen(), |masks, bytes: &[u8], length: usize, out: &mut Vec<u16>| -> () {
        unescape(masks, bytes, length, out)
    });
}

#[inline(always)]
fn unescape<U: Unit>(masks: impl Masks, bytes: &[u8], length: usize, out: &mut Vec<U>) {
    out.reserve(length + WINDOW);
    let (room, mut read, mut written, mut padding) = (out.spare_capacity_mut(), 0, 0, None);
    while read < length {
        let window = bytes[read..].first_chunk().unwrap_or_else(|| padding.insert(padded(&bytes[read..length])));
        // No escape is shorter than what it stands for, so the output never gets ahead of the input.
        let room = room[written..].first_chunk_mut().expect("a window's room has been reserved");
        let (used, made) = unescape_block(masks, window, length - read, room);
        (read, written) = (read + used, written + made);
    }
    // SAFETY: each block has written as many units as it said, one block after another.
    unsafe { out.set_len(out.len() + written) };
}

#[cold]
fn padded(rest: &[u8]) -> [u8; WINDOW] {
    let mut window = [0; WINDOW];
    window[..rest.len()].copy_from_slice(rest);
    window
}

/// Decodes what begins in the first 64 bytes and within `length`. Returns how much it read, and how much it wrote.
#[inline(always)]
fn unescape_block<U: Unit>(
    masks: impl Masks,
    window: &[u8; WINDOW],
    length: usize,
    out: &mut [MaybeUninit<U>; WINDOW],
) -> (usize, usize) {
    // Both places are under 64 wherever they are used, and saying so spares the checks of bounds.
    let copy = |out: &mut [MaybeUninit<U>; WINDOW], from: usize, to: usize, count: usize| {
        let (from, to) = (&window[from % 64..][..64], &mut out[to % 64..][..64]);
        let mut part = |range: std::ops::Range<usize>| range.for_each(|at| _ = to[at].write(from[at].into()));
        part(0..32 / size_of::<U>());
        if count > 32 / size_of::<U>() {
            part(32 / size_of::<U>()..64);
        }
    };
    let end = length.min(64);
    let backslashes = masks.equal(window.first_chunk().expect("it is wider"), b'\\') & u64::MAX >> (64 - end);
    let (mut escapes, mut read, mut written) = (backslashes & !escaped(backslashes, &mut 0), 0, 0);
    while escapes != 0 {
        let at = escapes.trailing_zeros() as usize;
        copy(out, read, written, at - read);
        written += at - read;
        escapes &= escapes - 1;
        if window[at + 1] != b'u' {
            out[written % 64].write(UNESCAPED[usize::from(window[at + 1])].into());
            (read, written) = (at + 2, written + 1);
            continue;
        }
        let mut point = code_unit(window, at);
        read = at + 6;
        if point & 0xFC00 == 0xD800
            && read < length
            && window[at + 6..][..2] == *b"\\u"
            && let Some(pair) = join(point, code_unit(window, at + 6))
        {
            (point, read, escapes) = (pair, at + 12, escapes & escapes.wrapping_sub(1));
        }
        written += U::write(point, out[written % 64..].first_chunk_mut().expect("it is wider"));
    }
    if read < end {
        copy(out, read, written, end - read);
        (read, written) = (end, written + end - read);
    }
    (read, written)
}

/// Of the `\u` at `at`.
#[inline(always)]
fn code_unit(window: &[u8; WINDOW], at: usize) -> u32 {
    let digits = u32::from_be_bytes(*window[at + 2..].first_chunk().expect("it is wider"));
    let values = (digits & 0x0F0F_0F0F) + 9 * (digits >> 6 & 0x0101_0101);
    let pairs = (values | values >> 4) & 0x00FF_00FF;
    (pairs | pairs >> 8) & 0xFFFF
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
        (br"\t", b"\t"),
        (br"\u00E9\u0041\u6f6e", "éA潮".as_bytes()),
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
        for width in Width::all() {
            let end = super::strings::scan_in(width, &string, 0).map(|(end, _)| end);
            assert_eq!(end, is_valid.then_some(content.len() + 1));
            if is_valid {
                let mut text = Vec::new();
                to_utf8_in(width, &string, content.len(), &mut text);
                assert_eq!(text, meaning);
            }
        }
    }
}
