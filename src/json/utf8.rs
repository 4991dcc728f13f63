//! UTF-8 to characters of one width, as Python's strings hold them. Surrogates are allowed throughout.

use std::hint::select_unpredictable;

use wide::bytemuck::cast;
use wide::{i8x16, u8x16};

#[cfg(target_arch = "x86_64")]
use super::vectors::Width;

/// How many characters `text` has, and its highest byte.
#[inline]
pub fn measure(text: &[u8]) -> (usize, u8) {
    let (blocks, tail) = text.as_chunks::<16>();
    let (mut length, mut highest) = (text.len(), u8x16::splat(0));
    let mut count = |blocks: &[[u8; 16]]| {
        let mut followers = u8x16::splat(0);
        for &block in blocks {
            followers -= cast::<_, u8x16>(cast::<_, i8x16>(block).simd_lt(i8x16::splat(-0x40)));
            highest = highest.max(u8x16::from_array(block));
        }
        length -= followers.to_array().iter().map(|&count| usize::from(count)).sum::<usize>();
    };
    // No more blocks at once than a byte can count.
    blocks.chunks(255).for_each(&mut count);
    count(&[super::scan::block(tail, 0)]);
    (length, highest.to_array().into_iter().fold(0, u8::max))
}

/// Writes each character of `text` to `out`.
///
/// # Safety
/// `out` must have room for as many as `measure` counts.
pub unsafe fn decode<T>(text: &[u8], out: *mut T, unit: impl Fn(u32) -> T) {
    #[cfg(target_arch = "x86_64")]
    if let Width::Avx2(_) = Width::chosen() {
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
unsafe fn decode_with<T>(mut text: &[u8], mut out: *mut T, shuffle: impl Shuffle, unit: impl Fn(u32) -> T) {
    // No branch depends on a character's width, which in most languages cannot be predicted. The four bytes
    // from each lead byte on are gathered first, and then decoded in vectors.
    let (mut words, mut last) = ([[0; 4]; 320], [0x80; 72]);
    let is_ascii = |window: &[u8; 64]| window.iter().fold(0, |all, byte| all | byte) < 0x80;
    while !text.is_empty() {
        while let Some((window, rest)) = text.split_first_chunk().filter(|(window, _)| is_ascii(window)) {
            // SAFETY: each of these bytes is one of the characters that `out` has room for.
            unsafe {
                out.cast::<[T; 64]>().write(std::array::from_fn(|index| unit(window[index].into())));
                (text, out) = (rest, out.add(64));
            }
        }
        let mut count = 0;
        while count + 64 <= words.len() && !text.is_empty() && !text.first_chunk().is_some_and(is_ascii) {
            let window = text.first_chunk::<72>().unwrap_or_else(|| {
                last = [0x80; 72];
                last[..text.len()].copy_from_slice(text);
                &last
            });
            count += gather(window, words[count..].first_chunk_mut().expect("there is room"), shuffle);
            text = &text[text.len().min(64)..];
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
        let bytes: [u8; 16] = *window[at..].first_chunk().expect("the window is wider");
        let leads = cast::<_, i8x16>(bytes).simd_gt(i8x16::splat(-0x41)).to_bitmask() as u8;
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
