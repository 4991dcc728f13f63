//! Decoded strings. They are UTF-8, except that a lone surrogate keeps its three bytes, as under
//! Python's `surrogatepass`: the other half of the pair may come in the next record.

use std::borrow::Cow;

use wide::u8x16;

use super::scan;
use super::token::ESCAPED;

/// What each letter stands for after a backslash.
const UNESCAPED: [u8; 256] = {
    let (mut table, mut index) = ([0; 256], 0);
    while index < 8 {
        table[b"\"\\/bfnrt"[index] as usize] = b"\"\\/\x08\x0C\n\r\t"[index];
        index += 1;
    }
    table
};

/// Without the whitespace that JSON allows around a value.
pub fn trim(mut bytes: &[u8]) -> &[u8] {
    while let [b' ' | b'\t' | b'\r' | b'\n', rest @ ..] | [rest @ .., b' ' | b'\t' | b'\r' | b'\n'] = bytes {
        bytes = rest;
    }
    bytes
}

/// Appends the string whose validated content is the first `length` of `bytes`.
#[inline(always)]
pub fn append(bytes: &[u8], length: usize, flags: u8, out: &mut Vec<u8>) {
    match bytes.first_chunk::<16>() {
        _ if flags & ESCAPED != 0 => unescape(&bytes[..length], out),
        // A copy of fixed size has no branch on the token's length to mispredict.
        Some(block) if length <= 16 => {
            let end = out.len() + length;
            out.extend_from_slice(block);
            out.truncate(end);
        }
        _ => out.extend_from_slice(&bytes[..length]),
    }
}

/// Appends what the validated content of a JSON string stands for.
pub fn unescape(mut content: &[u8], out: &mut Vec<u8>) {
    out.reserve(content.len() + 16);
    while !content.is_empty() {
        // Copying a whole block and then taking some back spares a search and a copy of unknown length.
        let block = scan::block(content, 0);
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
        let Some(&letter) = content.get(1) else { return };
        if let Some(unit) = code_unit(content) {
            let pair = code_unit(&content[6..]).and_then(|low| join(unit, low));
            push_code_point(pair.unwrap_or(unit), out);
            content = &content[if pair.is_some() { 12 } else { 6 }..];
        } else {
            out.push(UNESCAPED[usize::from(letter)]);
            content = &content[2..];
        }
    }
}

fn code_unit(escape: &[u8]) -> Option<u32> {
    let hex = escape.strip_prefix(b"\\u")?.first_chunk::<4>()?;
    Some(hex.iter().fold(0, |unit, &digit| unit * 16 + u32::from((digit & 15) + 9 * (digit >> 6))))
}

fn join(high: u32, low: u32) -> Option<u32> {
    let is_pair = (0xD800..0xDC00).contains(&high) && (0xDC00..0xE000).contains(&low);
    is_pair.then(|| 0x10000 + ((high - 0xD800) << 10) + (low - 0xDC00))
}

fn push_code_point(point: u32, out: &mut Vec<u8>) {
    let tail = |shift: u32| 0x80 | (point >> shift & 0x3F) as u8;
    match point {
        ..0x80 => out.push(point as u8),
        0x80..0x800 => out.extend([0xC0 | (point >> 6) as u8, tail(0)]),
        0x800..0x10000 => out.extend([0xE0 | (point >> 12) as u8, tail(6), tail(0)]),
        _ => out.extend([0xF0 | (point >> 18) as u8, tail(12), tail(6), tail(0)]),
    }
}

/// The surrogate that `bytes` start with.
pub fn surrogate(bytes: &[u8]) -> Option<u32> {
    match *bytes {
        [0xED, second @ 0xA0..=0xBF, third, ..] => {
            Some(0xD000 | u32::from(second & 0x3F) << 6 | u32::from(third & 0x3F))
        }
        _ => None,
    }
}

#[inline(always)]
pub fn validated(bytes: &[u8]) -> Option<&str> {
    if bytes.len() < 64 && bytes.is_ascii() {
        // SAFETY: ASCII is UTF-8. For a short string this test is much the quicker.
        return Some(unsafe { str::from_utf8_unchecked(bytes) });
    }
    simdutf8::basic::from_utf8(bytes).ok()
}

/// Valid Unicode: neighbouring halves of a pair are joined, and a lone half becomes U+FFFD.
#[inline(always)]
pub fn clean(bytes: &[u8]) -> Cow<'_, str> {
    validated(bytes).map_or_else(|| Cow::Owned(mended(bytes)), Cow::Borrowed)
}

#[cold]
fn mended(mut bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    while let Some(chunk) = bytes.utf8_chunks().next() {
        text.push_str(chunk.valid());
        bytes = &bytes[chunk.valid().len()..];
        if !bytes.is_empty() {
            let pair = surrogate(bytes).and_then(|high| join(high, surrogate(&bytes[3..])?));
            text.push(pair.and_then(char::from_u32).unwrap_or(char::REPLACEMENT_CHARACTER));
            bytes = bytes.get(if pair.is_some() { 6 } else { 3 }..).unwrap_or_default();
        }
    }
    text
}
