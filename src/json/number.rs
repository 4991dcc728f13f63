//! The values of validated numbers. The common ones are read with no branch on their sign or length.

use super::scan::block;

const MAX_QUICK_DIGITS: usize = 15;
const POWERS: [u64; 16] = {
    let mut powers = [1; 16];
    let mut exponent = 1;
    while exponent < powers.len() {
        powers[exponent] = powers[exponent - 1] * 10;
        exponent += 1;
    }
    powers
};

/// The value of the `count` digits at `at`, from 1 to 16 of them.
#[inline(always)]
fn digits(bytes: &[u8], at: usize, count: usize) -> u64 {
    let eight = |digits: u64| {
        let pairs = (digits & 0x0F0F_0F0F_0F0F_0F0F).wrapping_mul(10 << 8 | 1) >> 8;
        let fours = (pairs & 0x00FF_00FF_00FF_00FF).wrapping_mul(100 << 16 | 1) >> 16;
        (fours & 0x0000_FFFF_0000_FFFF).wrapping_mul(10_000 << 32 | 1) >> 32
    };
    let aligned = u128::from_le_bytes(block(bytes, at)) << (128 - 8 * count);
    eight(aligned as u64) * 100_000_000 + eight((aligned >> 64) as u64)
}

/// The integer in the first `length` bytes, if it fits.
#[inline(always)]
pub fn integer(bytes: &[u8], length: usize) -> Option<i64> {
    let sign = usize::from(bytes[0] == b'-');
    let size = match length - sign {
        count @ ..=16 => digits(bytes, sign, count),
        count @ 17..=19 => digits(bytes, sign, count - 16) * 10_u64.pow(16) + digits(bytes, length - 16, 16),
        _ => return None,
    };
    Some(i64::try_from(size).ok()? * (1 - 2 * sign as i64))
}

/// The number in the first `length` bytes. `is_decimal` says that it has a point and no exponent.
#[inline(always)]
pub fn float(bytes: &[u8], length: usize, is_decimal: bool) -> f64 {
    let sign = usize::from(bytes[0] == b'-');
    let size = if is_decimal && length - sign - 1 <= MAX_QUICK_DIGITS {
        // Both operands are exact, so the division rounds correctly.
        let (mut whole, mut at) = (0, sign);
        while bytes[at] != b'.' {
            (whole, at) = (whole * 10 + u64::from(bytes[at] - b'0'), at + 1);
        }
        let places = length - at - 1;
        (whole * POWERS[places] + digits(bytes, at + 1, places)) as i64 as f64 / POWERS[places] as i64 as f64
    } else {
        fast_float2::parse(&bytes[sign..length]).expect("the scanner has validated the number")
    };
    f64::from_bits(size.to_bits() | (sign as u64) << 63)
}
