//! Decoded strings. They are UTF-8, except that a lone surrogate keeps its three bytes, as under
//! Python's `surrogatepass`: the other half of the pair may come in the next record.

use std::borrow::Cow;

use super::token::ESCAPED;
use super::unescape::{join, to_utf8};

/// Without the whitespace that JSON allows around a value.
pub fn trim(mut bytes: &[u8]) -> &[u8] {
    while let [b' ' | b'\t' | b'\r' | b'\n', rest @ ..] | [rest @ .., b' ' | b'\t' | b'\r' | b'\n'] = bytes {
        bytes = rest;
    }
    bytes
}

/// Appends what the validated content of a JSON string stands for.
#[inline]
pub fn unescape(content: &[u8], out: &mut Vec<u8>) {
    to_utf8(content, content.len(), out);
}

/// Appends the string whose validated content is the first `length` of `bytes`.
#[inline(always)]
pub fn append(bytes: &[u8], length: usize, flags: u8, out: &mut Vec<u8>) {
    match bytes.first_chunk::<32>() {
        _ if flags & ESCAPED != 0 => to_utf8(bytes, length, out),
        // A copy of fixed size has no branch on the token's length to mispredict.
        Some(block) if length <= 32 => {
            let end = out.len() + length;
            out.extend_from_slice(block);
            out.truncate(end);
        }
        _ => out.extend_from_slice(&bytes[..length]),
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

/// Makes valid UTF-8 of decoded strings that lie end to end. No byte moves, as U+FFFD is as long as a surrogate.
pub fn replace_surrogates(bytes: &mut [u8]) {
    let mut at = 0;
    while let Some(found) = memchr::memchr(0xED, &bytes[at..]) {
        // Korean has many such bytes, so after the first it is quicker to ask for the next fault.
        let Err(fault) = simdutf8::compat::from_utf8(&bytes[at + found..]) else { return };
        at += found + fault.valid_up_to();
        at += char::REPLACEMENT_CHARACTER.encode_utf8(&mut bytes[at..]).len();
    }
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

/// Appends the bytes that a JSON string or a list of bytes stands for, and tells whether `raw` is one of those.
pub fn append_bytes(raw: &[u8], out: &mut Vec<u8>) -> bool {
    match raw {
        [b'"', content @ .., b'"'] => {
            unescape(content, out);
            restore_escaped_bytes(out);
        }
        [b'[', items @ .., b']'] if items.trim_ascii_start().first().is_some_and(u8::is_ascii_digit) => {
            let byte = |item: &[u8]| str::from_utf8(item.trim_ascii()).ok()?.parse::<u8>().ok();
            let Some(bytes) = items.split(|&byte| byte == b',').map(byte).collect::<Option<Vec<_>>>() else {
                return false;
            };
            out.extend(bytes);
        }
        _ => return false,
    }
    true
}

/// A string holds a byte that is not UTF-8 as a lone surrogate, as under Python's `surrogateescape`.
fn restore_escaped_bytes(bytes: &mut Vec<u8>) {
    let Some(start) = memchr::memchr(0xED, bytes) else { return };
    let escaped = bytes.split_off(start);
    let mut rest = &escaped[..];
    while let Some(&first) = rest.first() {
        let point = surrogate(rest).filter(|point| (0xDC80..=0xDCFF).contains(point));
        bytes.push(point.map_or(first, |point| point as u8));
        rest = &rest[if point.is_some() { 3 } else { 1 }..];
    }
}
