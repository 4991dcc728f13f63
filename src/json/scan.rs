//! Scanners for single tokens. Each returns where its token ends and the token's flags, or `None`
//! if the token is invalid or the bytes end inside it.

use wide::bytemuck::cast;
use wide::{i8x16, u8x16};

use super::strings;
use super::token::{DECIMAL, FLOAT};

const MAX_INTEGER_DIGITS: usize = 4300;
/// Past this, wider vectors pay for the call that picks them.
const MAX_SHORT_STRING: usize = 256;

/// Sixteen bytes from `at`. Past the end they are zero, which ends every token.
#[inline(always)]
pub fn block(bytes: &[u8], at: usize) -> [u8; 16] {
    #[cold]
    fn padded(rest: &[u8]) -> [u8; 16] {
        let mut block = [0; 16];
        block[..rest.len()].copy_from_slice(rest);
        block
    }
    let rest = &bytes[at..];
    rest.first_chunk().copied().unwrap_or_else(|| padded(rest))
}

/// Calls a scanner that is too large to inline. An `Option` of its result would come back through memory, and take those
/// of the caller's quick paths there with it; a pair comes in registers.
#[inline(always)]
pub fn out_of_line(scan: impl FnOnce() -> Option<(usize, u8)>) -> Option<(usize, u8)> {
    #[inline(never)]
    fn call(scan: impl FnOnce() -> Option<(usize, u8)>) -> (usize, u8) {
        scan().unwrap_or_default()
    }
    Some(call(scan)).filter(|&(end, _)| end != 0)
}

/// One bit for each quote, backslash, control character and non-ASCII byte.
#[inline(always)]
fn specials(block: [u8; 16]) -> u32 {
    let signed = cast::<_, i8x16>(block);
    let quote = signed.simd_eq(i8x16::splat(b'"' as i8));
    let backslash = signed.simd_eq(i8x16::splat(b'\\' as i8));
    (quote | backslash | signed.simd_lt(i8x16::splat(0x20))).to_bitmask()
}

/// A string whose content starts at `start`, read in steps of `STEP` bytes: 16 or 32. With the larger, nearly every
/// key ends within one step, so that is predicted. A layout's holes each have their own habits, and take the smaller.
#[inline(always)]
pub fn string<const STEP: usize>(bytes: &[u8], start: usize) -> Option<(usize, u8)> {
    let mut at = start;
    while at < start + MAX_SHORT_STRING {
        let (found, step) = match bytes[at..].first_chunk::<32>().map(|both| cast::<_, [[u8; 16]; 2]>(*both)) {
            Some([low, high]) if STEP == 32 => (specials(low) | specials(high) << 16, 32),
            _ => (specials(block(bytes, at)), 16),
        };
        if found != 0 {
            at += found.trailing_zeros() as usize;
            if *bytes.get(at)? == b'"' {
                return Some((at + 1, 0));
            }
            break;
        }
        at += step;
    }
    strings::scan_rest(bytes, at)
}

#[inline(always)]
fn are_digits(block: u8x16) -> u8x16 {
    let values = block - u8x16::splat(b'0');
    values.min(u8x16::splat(9)).simd_eq(values)
}

/// The end of the run of one or more digits at `start`.
#[inline(always)]
fn digits(bytes: &[u8], start: usize) -> Option<usize> {
    let mut at = start;
    loop {
        let count = are_digits(u8x16::from_array(block(bytes, at))).to_bitmask().trailing_ones() as usize;
        at += count;
        if count < 16 {
            return (at > start).then_some(at);
        }
    }
}

/// A number, `NaN` or an infinity.
#[inline(always)]
pub fn number(bytes: &[u8], start: usize) -> Option<(usize, u8)> {
    // The sign counts as a digit, and one block serves both sides of the point, so that no step waits for a load.
    let sign = usize::from(*bytes.get(start)? == b'-');
    let found = are_digits(u8x16::from_array(block(bytes, start))).to_bitmask() | sign as u32;
    let (first, mut at) = (start + sign, start + found.trailing_ones() as usize);
    if at == first {
        return Some((word(bytes, first, b"Infinity").or_else(|| word(bytes, start, b"NaN"))?, FLOAT));
    } else if (bytes[first] == b'0') & (at > first + 1) {
        return Some((first + 1, 0));
    } else if at == start + 16 {
        at = digits(bytes, first)?;
    }
    let mut flags = 0;
    if bytes.get(at) == Some(&b'.') {
        let end = start + (found | (found + 1)).trailing_ones() as usize;
        (at, flags) = (if (at + 2..start + 16).contains(&end) { end } else { digits(bytes, at + 1)? }, FLOAT | DECIMAL);
    }
    if let Some(b'e' | b'E') = bytes.get(at) {
        let sign = usize::from(matches!(bytes.get(at + 1), Some(b'+' | b'-')));
        (at, flags) = (digits(bytes, at + 1 + sign)?, FLOAT);
    }
    (flags != 0 || at - first <= MAX_INTEGER_DIGITS).then_some((at, flags))
}

/// A whole number, not negative, of up to 15 digits. What follows it is for the caller to check.
#[inline(always)]
pub fn count(bytes: &[u8], start: usize) -> Option<(usize, u8)> {
    let block = block(bytes, start);
    let length = are_digits(u8x16::from_array(block)).to_bitmask().trailing_ones() as usize;
    ((1..16).contains(&length) & ((block[0] != b'0') | (length == 1))).then_some((start + length, 0))
}

/// Passes over integers that each have a comma after them, many at a time. It may stop before any of them.
#[inline(always)]
pub fn small_integers(bytes: &[u8], mut at: usize) -> usize {
    loop {
        let (low, high) = (block(bytes, at), block(bytes, bytes.len().min(at + 16)));
        let mask = |test: fn(u8x16) -> u8x16| {
            test(u8x16::from_array(low)).to_bitmask() | test(u8x16::from_array(high)).to_bitmask() << 16
        };
        let digits = mask(are_digits);
        let commas = mask(|block| block.simd_eq(u8x16::splat(b',')));
        let zeros = mask(|block| block.simd_eq(u8x16::splat(b'0')));
        let starts = commas << 1 | 1;
        let faults = !(digits | commas) | starts & (commas | zeros & digits >> 1);
        let passed = commas & faults.wrapping_sub(1) & !faults;
        at += 32 - passed.leading_zeros() as usize;
        if faults != 0 || passed == 0 {
            return at;
        }
    }
}

#[inline(always)]
pub fn word(bytes: &[u8], at: usize, word: &[u8]) -> Option<usize> {
    bytes[at..].starts_with(word).then_some(at + word.len())
}

/// The end of `true` or `false`, with no branch on which it is. It may miss one at the very end of `bytes`.
#[inline(always)]
pub fn boolean(bytes: &[u8], at: usize) -> Option<usize> {
    let word = u64::from_le_bytes(*bytes[at..].first_chunk()?);
    let is_false = word << 24 == u64::from_le_bytes(*b"\0\0\0false");
    let length = 4 * usize::from(word as u32 == u32::from_le_bytes(*b"true")) + 5 * usize::from(is_false);
    (length > 0).then_some(at + length)
}

/// The end of `run`, if it stands at `at`.
#[inline(always)]
pub fn literal(bytes: &[u8], at: usize, run: &[u8]) -> Option<usize> {
    let end = at + run.len();
    same(bytes.get(at..end)?, run).then_some(end)
}

/// The end of the run of spaces at `at`, which may be empty.
#[inline(always)]
pub fn spaces(bytes: &[u8], mut at: usize) -> usize {
    loop {
        let is_space = u8x16::from_array(block(bytes, at)).simd_eq(u8x16::splat(b' '));
        let count = is_space.to_bitmask().trailing_ones() as usize;
        at += count;
        if count < 16 {
            return at;
        }
    }
}

/// `a == b`, inlined: for a few dozen bytes the call to `memcmp` costs more than the comparison.
#[inline(always)]
pub fn same(a: &[u8], b: &[u8]) -> bool {
    #[inline(always)]
    fn ends<const N: usize>(a: &[u8], b: &[u8]) -> bool {
        (a.first_chunk::<N>() == b.first_chunk()) & (a.last_chunk::<N>() == b.last_chunk())
    }
    match a.len() {
        length if length != b.len() => false,
        65.. => {
            let (blocks, others) = (a.as_chunks::<32>().0, b.as_chunks::<32>().0);
            blocks.iter().zip(others).all(|(x, y)| x == y) && a.last_chunk::<32>() == b.last_chunk()
        }
        33.. => ends::<32>(a, b),
        16.. => ends::<16>(a, b),
        8.. => ends::<8>(a, b),
        4.. => ends::<4>(a, b),
        2.. => ends::<2>(a, b),
        _ => a.first() == b.first(),
    }
}

/// The length of the run of printable ASCII that holds no quote, backslash, slash, `{` or `[`.
#[inline(always)]
pub fn plain_text(bytes: &[u8]) -> usize {
    let mut at = 0;
    loop {
        let block = block(bytes, at);
        let is = |byte: u8| u8x16::from_array(block).simd_eq(u8x16::splat(byte));
        let found = specials(block) | (is(b'{') | is(b'[') | is(b'/')).to_bitmask();
        if found != 0 {
            return at + found.trailing_zeros() as usize;
        }
        at += 16;
    }
}

/// Where the first CR or LF stands, and whether all before it is ASCII.
#[inline(always)]
pub fn line(bytes: &[u8]) -> Option<(usize, bool)> {
    let mut high = 0;
    for at in (0..bytes.len()).step_by(16) {
        let block = u8x16::from_array(block(bytes, at));
        let ends = (block.simd_eq(u8x16::splat(b'\n')) | block.simd_eq(u8x16::splat(b'\r'))).to_bitmask();
        if ends != 0 {
            return Some((at + ends.trailing_zeros() as usize, high | block.to_bitmask() & (ends ^ (ends - 1)) == 0));
        }
        high |= block.to_bitmask();
    }
    None
}

/// Where the first quote, backslash or control character stands.
#[inline]
pub fn first_to_escape(text: &[u8]) -> Option<usize> {
    (0..text.len()).step_by(16).find_map(|at| {
        let block = block(text, at);
        let found = specials(block) & !u8x16::from_array(block).to_bitmask();
        (found != 0).then(|| at + found.trailing_zeros() as usize).filter(|&at| at < text.len())
    })
}
