//! A cell of CSV. `streamfold/_csv.py` has the rules.

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, u8x32, u8x64};
use wide::u8x16;

use crate::json::vectors::{self, append_kept, window, within};
use crate::json::{ESCAPED, Token, text};

/// Appends what a JSON string stands for. `scratch` holds that if it has escapes.
#[inline(always)]
pub fn append_string(token: Token, scratch: &mut Vec<u8>, out: &mut Vec<u8>) {
    if token.flags() & ESCAPED != 0 {
        return append_text(token.decoded(scratch), out);
    }
    // With no escape it has no quote, line end or NUL, so only a comma calls for quotes.
    let content = token.content();
    let is_quoted = (0..content.len()).step_by(16).any(|at| {
        let commas = u8x16::from_array(token.block(1 + at)).simd_eq(u8x16::splat(b',')).to_bitmask();
        u64::from(commas) & within(content.len() - at) != 0
    });
    out.extend(is_quoted.then_some(b'"'));
    out.extend(is_formula(content).then_some(b'\''));
    text::append(&token.onwards()[1..], content.len() + usize::from(is_quoted), 0, out);
}

#[inline(never)]
pub fn append_text(cell: &[u8], out: &mut Vec<u8>) {
    let start = out.len();
    out.push(b'"');
    out.extend(is_formula(cell).then_some(b'\''));
    let (is_quoted, has_nul) = dispatch!(vectors::chosen(), simd => append_with_quotes_doubled(simd, cell, out));
    if is_quoted {
        out.push(b'"');
    } else {
        out.remove(start);
    }
    if has_nul {
        let written = out.split_off(start);
        out.extend(Vec::from_iter(written.split(|&byte| byte == 0)).join(&b"\\x00"[..]));
    }
}

/// Tells whether it needs quotes round it, and whether it has a NUL.
#[inline(always)]
fn append_with_quotes_doubled<S: Simd>(simd: S, cell: &[u8], out: &mut Vec<u8>) -> (bool, bool) {
    let (mut separators, mut nuls, mut padding) = (0, 0, None);
    for at in (0..cell.len()).step_by(32) {
        let (lanes, count) = (u8x32::load_array_ref(simd, window(cell, at, &mut padding)), cell.len() - at);
        let quotes = lanes.simd_eq(b'"');
        separators |= (quotes | lanes.simd_eq(b',') | lanes.simd_eq(b'\n') | lanes.simd_eq(b'\r')).to_bitmask();
        nuls |= lanes.simd_eq(0).to_bitmask() & within(count);
        if quotes.any_true() {
            const FIRST_OF_EACH_PAIR: u64 = 0x5555_5555_5555_5555;
            let pairs: u8x64<S> = lanes.zip_low(lanes).combine(lanes.zip_high(lanes));
            append_kept(simd, pairs, (FIRST_OF_EACH_PAIR | pairs.simd_eq(b'"').to_bitmask()) & within(2 * count), out);
        } else {
            text::append(lanes.as_slice(), count.min(32), 0, out);
        }
    }
    (separators != 0, nuls != 0)
}

#[inline(always)]
fn is_formula(cell: &[u8]) -> bool {
    match cell.first() {
        Some(b'\t' | b'\r' | b'=' | b'+' | b'-' | b'@') => true,
        None | Some(b'!'..=b'~') => false,
        _ => begins_with_sign(cell),
    }
}

/// After any spaces. Other scripts have spaces and signs of their own.
#[inline(never)]
fn begins_with_sign(mut cell: &[u8]) -> bool {
    while let Some(letter) =
        cell[..cell.len().min(4)].utf8_chunks().next().and_then(|start| start.valid().chars().next())
    {
        if !letter.is_whitespace() && !matches!(letter, '\0' | '\x1C'..='\x1F') {
            return matches!(letter, '=' | '+' | '-' | '@' | '＝' | '＋' | '－' | '＠');
        }
        cell = &cell[letter.len_utf8()..];
    }
    false
}
