//! Masks of 64 bytes, in the widest vectors that the CPU has. `STREAMFOLD_VECTORS=portable` asks for the baseline's.

use std::sync::LazyLock;

use wide::bytemuck::cast;
use wide::{i8x16, u8x16};

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Width {
    Portable,
    /// Only `Width::all` makes one, on a CPU that has AVX2, BMI1, BMI2 and POPCNT.
    #[cfg(target_arch = "x86_64")]
    Avx2(Detected),
}

#[cfg(target_arch = "x86_64")]
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Detected(());

impl Width {
    /// Those that the CPU has, the widest last.
    pub fn all() -> Vec<Self> {
        #[cfg(target_arch = "x86_64")]
        if is_x86_feature_detected!("avx2")
            && is_x86_feature_detected!("bmi1")
            && is_x86_feature_detected!("bmi2")
            && is_x86_feature_detected!("popcnt")
        {
            return vec![Self::Portable, Self::Avx2(Detected(()))];
        }
        vec![Self::Portable]
    }

    #[inline(always)]
    pub fn chosen() -> Self {
        static CHOSEN: LazyLock<Width> = LazyLock::new(|| match std::env::var("STREAMFOLD_VECTORS").as_deref() {
            Ok("portable") => Width::Portable,
            _ => Width::all().pop().unwrap_or(Width::Portable),
        });
        *CHOSEN
    }
}

/// Each method gives one bit for each byte.
pub trait Masks: Copy {
    fn equal(self, block: &[u8; 64], byte: u8) -> u64;
    /// The bytes that are less than this one, which must be ASCII, or are not ASCII.
    fn below_or_high(self, block: &[u8; 64], byte: u8) -> u64;
    fn hex_digits(self, block: &[u8; 64]) -> u64;
}

/// Runs `$body` with `$masks` of that `$width`, compiled for its instructions. The arguments are named with their types.
macro_rules! with_masks {
    ($width:expr, |$masks:ident $(, $name:ident: $kind:ty)*| -> $result:ty $body:block) => {
        match $width {
            $crate::json::vectors::Width::Portable => {
                #[inline(never)]
                fn portable($masks: $crate::json::vectors::Portable $(, $name: $kind)*) -> $result $body
                portable($crate::json::vectors::Portable $(, $name)*)
            }
            #[cfg(target_arch = "x86_64")]
            $crate::json::vectors::Width::Avx2(detected) => {
                #[target_feature(enable = "avx2,bmi1,bmi2,popcnt")]
                fn avx2($masks: $crate::json::vectors::Detected $(, $name: $kind)*) -> $result $body
                // SAFETY: a `Detected` shows that the CPU has these features.
                unsafe { avx2(detected $(, $name)*) }
            }
        }
    };
}
pub(super) use with_masks;

#[derive(Clone, Copy)]
pub struct Portable;

impl Portable {
    #[inline(always)]
    fn bits(block: &[u8; 64], test: impl Fn(u8x16) -> u8x16) -> u64 {
        let parts = block.as_chunks::<16>().0.iter().rev();
        parts.fold(0, |bits, &part| bits << 16 | u64::from(test(u8x16::from_array(part)).to_bitmask()))
    }
}

impl Masks for Portable {
    #[inline(always)]
    fn equal(self, block: &[u8; 64], byte: u8) -> u64 {
        Self::bits(block, |part| part.simd_eq(u8x16::splat(byte)))
    }

    #[inline(always)]
    fn below_or_high(self, block: &[u8; 64], byte: u8) -> u64 {
        Self::bits(block, |part| cast(cast::<_, i8x16>(part).simd_lt(i8x16::splat(byte as i8))))
    }

    #[inline(always)]
    fn hex_digits(self, block: &[u8; 64]) -> u64 {
        // Adding moves a range to the bottom of the signed bytes, where one comparison finds it.
        let within = |part: u8x16, first: u8, count: i8| {
            cast::<_, i8x16>(part + u8x16::splat(0x80 - first)).simd_lt(i8x16::splat(i8::MIN + count))
        };
        Self::bits(block, |part| cast(within(part, b'0', 10) | within(part | u8x16::splat(0x20), b'a', 6)))
    }
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    use super::{Detected, Masks, cast};

    /// The bits that `$test` gives for each `$half` of the block.
    macro_rules! bits {
        ($block:expr, |$half:ident| $test:expr) => {{
            let [low, high]: [__m256i; 2] = cast(*$block);
            // SAFETY: each use is in a method of `Detected`, which shows that the CPU has AVX2.
            unsafe {
                let $half = low;
                let low = _mm256_movemask_epi8($test) as u32;
                let $half = high;
                u64::from(low) | u64::from(_mm256_movemask_epi8($test) as u32) << 32
            }
        }};
    }

    impl Masks for Detected {
        #[inline(always)]
        fn equal(self, block: &[u8; 64], byte: u8) -> u64 {
            bits!(block, |half| _mm256_cmpeq_epi8(half, _mm256_set1_epi8(byte as i8)))
        }

        #[inline(always)]
        fn below_or_high(self, block: &[u8; 64], byte: u8) -> u64 {
            bits!(block, |half| _mm256_cmpgt_epi8(_mm256_set1_epi8(byte as i8), half))
        }

        #[inline(always)]
        fn hex_digits(self, block: &[u8; 64]) -> u64 {
            bits!(block, |half| {
                let digits = _mm256_add_epi8(half, _mm256_set1_epi8((0x80 - b'0') as i8));
                let lower = _mm256_or_si256(half, _mm256_set1_epi8(0x20));
                let letters = _mm256_add_epi8(lower, _mm256_set1_epi8((0x80 - b'a') as i8));
                let are_digits = _mm256_cmpgt_epi8(_mm256_set1_epi8(i8::MIN + 10), digits);
                _mm256_or_si256(are_digits, _mm256_cmpgt_epi8(_mm256_set1_epi8(i8::MIN + 6), letters))
            })
        }
    }
}
