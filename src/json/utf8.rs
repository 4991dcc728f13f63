//! UTF-8 to characters of one width, as Python's strings hold them. Surrogates are allowed throughout.

use std::hint::select_unpredictable;

#[cfg(target_arch = "x86_64")]
use wide::bytemuck::cast;
use wide::{i8x16, u8x16};

/// How many characters `text` has, and its highest byte.
pub fn measure(text: &[u8]) -> (usize, u8) {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        #[target_feature(enable = "avx2")]
        fn with_wide_vectors(text: &[u8]) -> (usize, u8) {
            portable_measure(text)
        }
        // SAFETY: the CPU has the feature.
        return unsafe { with_wide_vectors(text) };
    }
    portable_measure(text)
}

#[inline(always)]
fn portable_measure(text: &[u8]) -> (usize, u8) {
    let (mut length, mut highest) = (0, 0);
    for block in text.chunks(224) {
        length += usize::from(block.iter().fold(0_u8, |count, &byte| count + u8::from(byte as i8 >= -0x40)));
        highest = block.iter().fold(highest, |highest, &byte| byte.max(highest));
    }
    (length, highest)
}

/// Writes each character of `text` to `out`.
///
/// # Safety
/// `out` must have room for as many as `measure` counts.
pub unsafe fn decode<T>(text: &[u8], out: *mut T, unit: impl Fn(u32) -> T) {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("popcnt") {
        #[target_feature(enable = "avx2,popcnt")]
        unsafe fn with_wide_vectors<T>(text: &[u8], out: *mut T, unit: impl Fn(u32) -> T) {
            // `wide` picks its instructions when it is compiled, and the oldest x86-64 has no shuffle.
            let shuffle = |bytes, picks| cast(std::arch::x86_64::_mm_shuffle_epi8(cast(bytes), cast(picks)));
            // SAFETY: the caller vouches for the room.
            unsafe { decode_with(text, out, shuffle, unit) }
        }
        // SAFETY: the CPU has these features, and the caller vouches for the room.
        return unsafe { with_wide_vectors(text, out, unit) };
    }
    // SAFETY: the caller vouches for the room.
    unsafe { decode_with(text, out, portable_shuffle, unit) }
}

#[inline(always)]
fn portable_shuffle(bytes: [u8; 16], picks: [u8; 16]) -> [u8; 16] {
    u8x16::from_array(bytes).shuffle(u8x16::from_array(picks)).to_array()
}

/// # Safety
/// As for `decode`.
#[inline(always)]
unsafe fn decode_with<T>(text: &[u8], mut out: *mut T, shuffle: impl Shuffle, unit: impl Fn(u32) -> T) {
    // No branch depends on a character's width, which in most languages cannot be predicted. The four bytes
    // from each lead byte on are gathered first, and then decoded in vectors.
    let (mut words, mut last) = ([[0; 4]; 320], [0x80; 72]);
    for batch in (0..text.len()).step_by(words.len() - 64) {
        let mut count = 0;
        for start in (batch..text.len().min(batch + words.len() - 64)).step_by(64) {
            let rest = &text[start..];
            let window = rest.first_chunk::<72>().unwrap_or_else(|| {
                last = [0x80; 72];
                last[..rest.len()].copy_from_slice(rest);
                &last
            });
            count += gather(window, words[count..].first_chunk_mut().expect("a batch leaves room"), shuffle);
        }
        for (index, word) in words[..count].iter().copied().map(u32::from_le_bytes).enumerate() {
            let two = word << 6 | word >> 8 & 0x3F;
            let three = two << 6 | word >> 16 & 0x3F;
            let four = (three & 0x7FFF) << 6 | word >> 24 & 0x3F;
            let wide = select_unpredictable(word & 0x10 == 0 || size_of::<T>() < 4, three & 0xFFFF, four);
            let wide = select_unpredictable(word & 0x20 == 0, two & 0x7FF, wide);
            // SAFETY: each lead byte is one of the characters that `out` has room for.
            unsafe { out.add(index).write(unit(select_unpredictable(word & 0x80 == 0, word & 0x7F, wide))) };
        }
        // SAFETY: that many have just been written.
        out = unsafe { out.add(count) };
    }
}

/// For each pattern of lead bytes among eight, the places of the four bytes from each of them on.
static PICKS: [[[u8; 16]; 2]; 256] = {
    let (mut table, mut leads) = ([[[0; 16]; 2]; 256], 0_usize);
    while leads < 256 {
        let (mut rest, mut at) = (leads, 0);
        while rest != 0 {
            table[leads][at / 16][at % 16] = (rest.trailing_zeros() as usize + at % 4) as u8;
            at += 1;
            rest &= if at % 4 == 0 { rest - 1 } else { rest };
        }
        leads += 1;
    }
    table
};

/// Picks among the first sixteen bytes by the second.
trait Shuffle: Fn([u8; 16], [u8; 16]) -> [u8; 16] + Copy {}
impl<F: Fn([u8; 16], [u8; 16]) -> [u8; 16] + Copy> Shuffle for F {}

/// Copies the four bytes at each lead byte among the first 64, and returns how many there are.
#[inline(always)]
fn gather(window: &[u8; 72], words: &mut [[u8; 4]; 64], shuffle: impl Shuffle) -> usize {
    let mut count = 0;
    for at in (0..64).step_by(8) {
        let bytes = *window[at..].first_chunk().expect("the window is wider");
        let leads = i8x16::from_array(bytes.map(|byte: u8| byte as i8)).simd_gt(i8x16::splat(-0x41)).to_bitmask() as u8;
        let picked = PICKS[usize::from(leads)].map(|picks| shuffle(bytes, picks));
        words[count..count + 8].as_flattened_mut().copy_from_slice(picked.as_flattened());
        count += leads.count_ones() as usize;
    }
    count
}

#[test]
fn every_width_of_vector_decodes_as_the_standard_library_does() {
    for length in 0..700 {
        let letters = ['a', 'é', '한', '🙂'];
        let letter =
            |index: usize| if index.is_multiple_of(1 + length % 150) { letters[index * index / 7 % 4] } else { 'z' };
        let text: String = (0..length).map(letter).collect();
        assert_eq!(measure(text.as_bytes()), (length, text.bytes().max().unwrap_or(0)));
        assert_eq!(portable_measure(text.as_bytes()), measure(text.as_bytes()));
        let (mut widest, mut portable) = (vec![0; length], vec![0; length]);
        // SAFETY: both have room for `length` characters.
        unsafe {
            decode(text.as_bytes(), widest.as_mut_ptr(), |point| point);
            decode_with(text.as_bytes(), portable.as_mut_ptr(), portable_shuffle, |point| point);
        }
        assert_eq!(widest, text.chars().map(u32::from).collect::<Vec<_>>());
        assert_eq!(portable, widest);
    }
}
