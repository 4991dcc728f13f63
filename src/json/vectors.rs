//! Which vectors long strings are read with. `STREAMFOLD_VECTORS=portable` asks for those of 128 bits, which Arm has.

use std::sync::LazyLock;

use fearless_simd::prelude::*;
use fearless_simd::{Level, mask8x32, u8x64};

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

/// Appends those of the bytes that are kept.
#[inline(always)]
pub fn append_kept<S: Simd>(simd: S, lanes: u8x64<S>, kept: u64, out: &mut Vec<u8>) {
    out.reserve(64);
    let (room, (low, high)) = (out.spare_capacity_mut(), lanes.split());
    room[..32].write_copy_of_slice(low.compress(mask8x32::from_bitmask(simd, kept)).as_slice());
    let rest = &mut room[(kept as u32).count_ones() as usize..][..32];
    rest.write_copy_of_slice(high.compress(mask8x32::from_bitmask(simd, kept >> 32)).as_slice());
    // SAFETY: each half has written its kept bytes first, and the second half begins where those of the first end.
    unsafe { out.set_len(out.len() + kept.count_ones() as usize) };
}

/// One bit for each of the next 64 bytes that is among the `count` that are left, which must be 1 or more.
#[inline(always)]
pub fn within(count: usize) -> u64 {
    u64::MAX >> 64_usize.saturating_sub(count)
}
