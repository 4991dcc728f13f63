//! Decoded strings. They are UTF-8, except that a lone surrogate keeps its three bytes, as under
//! Python's `surrogatepass`: the other half of the pair may come in the next record.

use std::borrow::Cow;

use super::strings::join;
pub use super::strings::{unescape, unescape_telling_of_code_points};
use super::token::ESCAPED;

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
    match bytes.first_chunk::<32>() {
        _ if flags & ESCAPED != 0 => unescape(&bytes[..length], out),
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
