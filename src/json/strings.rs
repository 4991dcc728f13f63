//! Strings that are long, or hold escapes or more than ASCII. They are read in the widest vectors
//! that the CPU has, with no branch for a common escape.

use wide::u8x16;

use super::token::{ESCAPED, NON_ASCII};

/// For each of 64 bytes, one bit.
struct Marks {
    quotes: u64,
    backslashes: u64,
    controls: u64,
    non_ascii: u64,
    /// The letter of the commonest escape.
    letters_n: u64,
}

/// The bytes that a backslash escapes. `carry` is 1 if the first one is, and is set for the next block.
#[inline(always)]
fn escaped(backslashes: u64, carry: &mut u64) -> u64 {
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
#[inline(never)]
pub fn scan_rest(bytes: &[u8], start: usize) -> Option<(usize, u8)> {
    #[cfg(target_arch = "x86_64")]
    if x86::has_avx512() {
        // SAFETY: the CPU has the features.
        return unsafe { x86::scan_avx512(bytes, start) };
    } else if is_x86_feature_detected!("avx2") {
        // SAFETY: the CPU has the feature.
        return unsafe { x86::scan_avx2(bytes, start) };
    }
    scan(bytes, start, portable_marks)
}

#[inline(always)]
fn scan(bytes: &[u8], start: usize, marks_of: impl Fn(&[u8; 64]) -> Marks) -> Option<(usize, u8)> {
    let (mut at, mut carry, mut escapes, mut non_ascii) = (start, 0, 0, 0);
    let end = loop {
        let marks = match bytes[at..].first_chunk() {
            Some(block) => marks_of(block),
            None => marks_of(&padded(&bytes[at..])),
        };
        let escaped = escaped(marks.backslashes, &mut carry);
        let stops = marks.quotes & !escaped | marks.controls;
        let inside = stops.wrapping_sub(1) & !stops;
        let mut rare = escaped & inside & !(marks.quotes | marks.backslashes | marks.letters_n);
        while rare != 0 {
            match bytes[at + rare.trailing_zeros() as usize..] {
                [b'/' | b'b' | b'f' | b'r' | b't', ..] => {}
                [b'u', a, b, c, d, ..] if [a, b, c, d].iter().all(u8::is_ascii_hexdigit) => {}
                _ => return None,
            }
            rare &= rare - 1;
        }
        (escapes, non_ascii) = (escapes | marks.backslashes & inside, non_ascii | marks.non_ascii & inside);
        if stops != 0 {
            break at + stops.trailing_zeros() as usize;
        }
        at += 64;
    };
    let is_valid =
        bytes.get(end) == Some(&b'"') && (non_ascii == 0 || simdutf8::basic::from_utf8(&bytes[start..end]).is_ok());
    is_valid.then_some((end + 1, (u8::from(escapes != 0) * ESCAPED) | (u8::from(non_ascii != 0) * NON_ASCII)))
}

/// Zeros are control characters, so they end the string.
#[cold]
fn padded(rest: &[u8]) -> [u8; 64] {
    let mut block = [0; 64];
    block[..rest.len()].copy_from_slice(rest);
    block
}

#[inline(always)]
fn portable_marks(block: &[u8; 64]) -> Marks {
    let bits = |test: &dyn Fn(u8x16) -> u8x16| {
        let parts = block.as_chunks::<16>().0.iter().rev();
        parts.fold(0, |bits, &part| bits << 16 | u64::from(test(u8x16::from_array(part)).to_bitmask()))
    };
    let equal = |byte| bits(&|part| part.simd_eq(u8x16::splat(byte)));
    Marks {
        quotes: equal(b'"'),
        backslashes: equal(b'\\'),
        controls: bits(&|part| part.min(u8x16::splat(0x1F)).simd_eq(part)),
        non_ascii: bits(&|part| part),
        letters_n: equal(b'n'),
    }
}

/// What each letter stands for after a backslash.
const UNESCAPED: [u8; 256] = {
    let (mut table, mut index) = ([0; 256], 0);
    while index < 8 {
        table[b"\"\\/bfnrt"[index] as usize] = b"\"\\/\x08\x0C\n\r\t"[index];
        index += 1;
    }
    table
};

/// Appends what the validated content of a JSON string stands for.
pub fn unescape(content: &[u8], out: &mut Vec<u8>) {
    unescape_telling_of_code_points(content, out);
}

/// As `unescape`. Without a `\u`, the result is ASCII if the content is, and holds no surrogate.
#[inline]
pub fn unescape_telling_of_code_points(content: &[u8], out: &mut Vec<u8>) -> bool {
    #[cfg(target_arch = "x86_64")]
    if x86::has_avx512() {
        // SAFETY: the CPU has the features.
        return unsafe { x86::unescape_avx512(content, out) };
    }
    portable_unescape(content, out)
}

fn portable_unescape(mut content: &[u8], out: &mut Vec<u8>) -> bool {
    let mut has_code_points = false;
    out.reserve(content.len() + 16);
    while !content.is_empty() {
        // Copying a whole block and then taking some back spares a search and a copy of unknown length.
        let block = super::scan::block(content, 0);
        let backslashes = u8x16::from_array(block).simd_eq(u8x16::splat(b'\\')).to_bitmask();
        let end = out.len();
        out.extend_from_slice(&block);
        if backslashes == 0 && content.len() >= 16 {
            content = &content[16..];
            continue;
        }
        let plain = content.len().min(backslashes.trailing_zeros() as usize);
        out.truncate(end + plain);
        content = &content[plain..];
        let Some(&letter) = content.get(1) else { break };
        has_code_points |= letter == b'u';
        content = take_code_points(content, out).unwrap_or_else(|| {
            out.push(UNESCAPED[usize::from(letter)]);
            &content[2..]
        });
    }
    has_code_points
}

/// Appends the run of `\u` escapes that `content` starts with, if it does, and returns the rest.
#[inline(always)]
fn take_code_points<'a>(mut content: &'a [u8], out: &mut Vec<u8>) -> Option<&'a [u8]> {
    let mut unit = code_unit(content)?;
    loop {
        let pair =
            if unit & 0xFC00 == 0xD800 { code_unit(&content[6..]).and_then(|low| join(unit, low)) } else { None };
        push_code_point(pair.unwrap_or(unit), out);
        content = &content[if pair.is_some() { 12 } else { 6 }..];
        let Some(next) = code_unit(content) else { return Some(content) };
        unit = next;
    }
}

#[inline(always)]
fn code_unit(escape: &[u8]) -> Option<u32> {
    let hex = escape.strip_prefix(b"\\u")?.first_chunk::<4>()?;
    Some(hex.iter().fold(0, |unit, &digit| unit * 16 + u32::from((digit & 15) + 9 * (digit >> 6))))
}

/// The character of a surrogate pair.
pub fn join(high: u32, low: u32) -> Option<u32> {
    let is_pair = (0xD800..0xDC00).contains(&high) && (0xDC00..0xE000).contains(&low);
    is_pair.then(|| 0x10000 + ((high - 0xD800) << 10) + (low - 0xDC00))
}

#[inline(always)]
fn push_code_point(point: u32, out: &mut Vec<u8>) {
    let tail = |shift: u32| 0x80 | (point >> shift & 0x3F) as u8;
    match point {
        ..0x80 => out.push(point as u8),
        0x80..0x800 => out.extend([0xC0 | (point >> 6) as u8, tail(0)]),
        0x800..0x10000 => out.extend([0xE0 | (point >> 12) as u8, tail(6), tail(0)]),
        _ => out.extend([0xF0 | (point >> 18) as u8, tail(12), tail(6), tail(0)]),
    }
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;
    use std::sync::LazyLock;

    use wide::bytemuck::cast;

    use super::{Marks, UNESCAPED, escaped, scan, take_code_points};

    #[inline(always)]
    pub fn has_avx512() -> bool {
        static HAS_ALL: LazyLock<bool> = LazyLock::new(|| {
            is_x86_feature_detected!("avx512bw")
                && is_x86_feature_detected!("avx512vbmi")
                && is_x86_feature_detected!("avx512vbmi2")
                && is_x86_feature_detected!("bmi1")
                && is_x86_feature_detected!("bmi2")
                && is_x86_feature_detected!("popcnt")
        });
        *HAS_ALL
    }

    #[target_feature(enable = "avx2")]
    pub fn scan_avx2(bytes: &[u8], start: usize) -> Option<(usize, u8)> {
        scan(bytes, start, |&block| {
            let halves: [__m256i; 2] = cast(block);
            let bits = |[low, high]: [__m256i; 2]| {
                u64::from(_mm256_movemask_epi8(low) as u32) | u64::from(_mm256_movemask_epi8(high) as u32) << 32
            };
            let equal = |byte: u8| {
                let byte = _mm256_set1_epi8(byte as i8);
                bits([_mm256_cmpeq_epi8(halves[0], byte), _mm256_cmpeq_epi8(halves[1], byte)])
            };
            let are_controls = |half| _mm256_cmpeq_epi8(_mm256_min_epu8(half, _mm256_set1_epi8(0x1F)), half);
            Marks {
                quotes: equal(b'"'),
                backslashes: equal(b'\\'),
                controls: bits([are_controls(halves[0]), are_controls(halves[1])]),
                non_ascii: bits(halves),
                letters_n: equal(b'n'),
            }
        })
    }

    #[target_feature(enable = "avx512bw")]
    fn equal(block: __m512i, byte: u8) -> u64 {
        _mm512_cmpeq_epi8_mask(block, _mm512_set1_epi8(byte as i8))
    }

    #[target_feature(enable = "avx512bw,bmi1,bmi2")]
    pub fn scan_avx512(bytes: &[u8], start: usize) -> Option<(usize, u8)> {
        scan(bytes, start, |&block| {
            let block: __m512i = cast(block);
            Marks {
                quotes: equal(block, b'"'),
                backslashes: equal(block, b'\\'),
                controls: _mm512_cmplt_epu8_mask(block, _mm512_set1_epi8(0x20)),
                non_ascii: _mm512_movepi8_mask(block),
                letters_n: equal(block, b'n'),
            }
        })
    }

    /// Translates the escaped letters in place, and squeezes the backslashes out.
    #[target_feature(enable = "avx512bw,avx512vbmi,avx512vbmi2,bmi1,bmi2,popcnt")]
    pub fn unescape_avx512(mut content: &[u8], out: &mut Vec<u8>) -> bool {
        let [low_letters, high_letters, ..]: [__m512i; 4] = cast(UNESCAPED);
        let (mut carry, mut has_code_points) = (0, false);
        while !content.is_empty() {
            let length = content.len().min(64);
            let present = _bzhi_u64(u64::MAX, length as u32);
            // SAFETY: the mask reads only bytes of `content`.
            let block = unsafe { _mm512_maskz_loadu_epi8(present, content.as_ptr().cast()) };
            let backslashes = equal(block, b'\\');
            let escaped = escaped(backslashes, &mut carry);
            let letters = _mm512_permutex2var_epi8(low_letters, block, high_letters);
            // The block is used up to the `u` of its first `\u`.
            let code_points = escaped & equal(block, b'u');
            let kept = present & !(backslashes & !escaped) & code_points.wrapping_sub(1) & !code_points;
            let text = _mm512_maskz_compress_epi8(kept, _mm512_mask_mov_epi8(block, escaped, letters));
            let end = out.len() + kept.count_ones() as usize;
            out.extend_from_slice(&cast::<_, [u8; 64]>(text));
            out.truncate(end);
            if code_points != 0 {
                has_code_points = true;
                let backslash = code_points.trailing_zeros() as usize - 1;
                (content, carry) = (take_code_points(&content[backslash..], out).unwrap_or_default(), 0);
            } else if carry == 1 && content.get(64) == Some(&b'u') {
                (content, carry) = (&content[63..], 0);
            } else {
                content = &content[length..];
            }
        }
        has_code_points
    }
}

#[test]
fn every_width_of_vector_reads_strings_alike() {
    let pieces: [&[u8]; 12] = [
        b"a",
        br"\\",
        br#"\""#,
        br"\n",
        br"\t",
        br"\u00e9",
        br"\ud83d\ude42",
        br"\ud800",
        b"u",
        "é".as_bytes(),
        br"\x",
        b"\n",
    ];
    let mut seed = 1_u64;
    for round in 0..20_000 {
        let mut content = vec![b'a'; round % 70];
        for _ in 0..round % 41 {
            seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            content.extend(pieces[(seed >> 33) as usize % if round % 5 == 0 { 12 } else { 10 }]);
        }
        let string = [&content[..], br#"","\x":"#].concat();
        let scanned = scan(&string, 0, portable_marks);
        assert_eq!(scan_rest(&string, 0), scanned);
        #[cfg(target_arch = "x86_64")]
        if is_x86_feature_detected!("avx2") {
            // SAFETY: the CPU has the feature.
            assert_eq!(unsafe { x86::scan_avx2(&string, 0) }, scanned);
        }
        if round % 5 != 0 {
            assert_eq!(scanned.map(|(end, _)| end), Some(content.len() + 1));
            let (mut widest, mut portable) = (Vec::new(), Vec::new());
            assert_eq!(
                unescape_telling_of_code_points(&content, &mut widest),
                portable_unescape(&content, &mut portable)
            );
            assert_eq!(widest, portable);
        }
    }
}
