//! Which vectors long strings are read with. `STREAMFOLD_VECTORS=portable` asks for those of 128 bits, which Arm has.

use std::sync::LazyLock;

use fearless_simd::prelude::*;
use fearless_simd::{Level, u8x16, u8x64, u64x2};

/// Those that the CPU has, the widest last. AVX-512 is left unused: few laptops have it, and so few tests would run it.
pub fn levels() -> Vec<Level> {
    let wider = cfg_select! {
        target_arch = "x86_64" => [Level::new().as_sse4_2().map(Level::Sse4_2), Level::new().as_avx2().map(Level::Avx2)],
        _ => [None],
    };
    [Level::baseline()].into_iter().chain(wider.into_iter().flatten()).collect()
}

#[inline(always)]
pub fn chosen() -> Level {
    static CHOSEN: LazyLock<Level> = LazyLock::new(|| {
        let is_portable = std::env::var("STREAMFOLD_VECTORS").is_ok_and(|name| name == "portable");
        levels().into_iter().take(if is_portable { 2 } else { usize::MAX }).next_back().unwrap_or(Level::baseline())
    });
    *CHOSEN
}

/// The `N` bytes from `at`. Past the end they are zero, which no valid string holds.
#[inline(always)]
pub fn window<'a, const N: usize>(bytes: &'a [u8], at: usize, padding: &'a mut Option<[u8; N]>) -> &'a [u8; N] {
    #[cold]
    fn padded<const N: usize>(rest: &[u8]) -> [u8; N] {
        let mut window = [0; N];
        window[..rest.len()].copy_from_slice(rest);
        window
    }
    bytes[at..].first_chunk().unwrap_or_else(|| padding.insert(padded(&bytes[at..])))
}

/// For each set of eight bits, the places of those that are set: among the first eight of sixteen bytes, and the last.
static PLACES: [[u64; 256]; 2] = {
    let (mut table, mut bits) = ([[0; 256]; 2], 1_usize);
    while bits < 256 {
        table[0][bits] = table[0][bits & (bits - 1)] << 8 | bits.trailing_zeros() as u64;
        table[1][bits] = table[0][bits] | 0x0808_0808_0808_0808;
        bits += 1;
    }
    table
};

/// Appends those of the bytes that are kept. `compress` joins its parts in a vector first, at twice the cost.
#[inline(always)]
pub fn append_kept<S: Simd>(simd: S, lanes: u8x64<S>, kept: u64, out: &mut Vec<u8>) {
    out.reserve(64);
    let room: &mut [_; 64] = out.spare_capacity_mut().first_chunk_mut().expect("it has been reserved");
    let mut written = 0;
    for (part, [low, high]) in lanes.as_array().as_chunks::<16>().0.iter().zip(kept.to_le_bytes().as_chunks::<2>().0) {
        let places = u64x2::load_array(simd, [PLACES[0][usize::from(*low)], PLACES[1][usize::from(*high)]]);
        let picked = u8x16::load_array_ref(simd, part).swizzle_dyn(places.to_bytes());
        for (half, bits) in picked.as_array().as_chunks::<8>().0.iter().zip([low, high]) {
            room[written..][..8].write_copy_of_slice(half);
            written += bits.count_ones() as usize;
        }
    }
    // SAFETY: each eight bytes begin with those that are kept, and were written where the kept ones before them end.
    unsafe { out.set_len(out.len() + written) };
}

/// One bit for each of the next 64 bytes that is among the `count` that are left, which must be 1 or more.
#[inline(always)]
pub fn within(count: usize) -> u64 {
    u64::MAX >> 64_usize.saturating_sub(count)
}
