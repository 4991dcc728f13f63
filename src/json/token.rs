//! A validated scalar, and its value. Common numbers are read with no branch on their sign or length.

use wide::u8x16;

use super::scan::block;
use super::text;

pub const ESCAPED: u8 = 1;
pub const NON_ASCII: u8 = 2;
pub const FLOAT: u8 = 4;
/// A float with a point and no exponent.
pub const DECIMAL: u8 = 8;
/// A string with a `\u`.
pub const CODE_POINTS: u8 = 16;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Kind {
    Null,
    False,
    True,
    Number,
    String,
    Array,
    Object,
}

impl Kind {
    /// The kind of the valid value that starts with `byte`.
    #[inline(always)]
    pub fn of(byte: u8) -> Self {
        static KINDS: [Kind; 256] = {
            let mut kinds = [Kind::Number; 256];
            (kinds[b'n' as usize], kinds[b'f' as usize], kinds[b't' as usize]) = (Kind::Null, Kind::False, Kind::True);
            (kinds[b'"' as usize], kinds[b'[' as usize], kinds[b'{' as usize]) =
                (Kind::String, Kind::Array, Kind::Object);
            kinds
        };
        KINDS[usize::from(byte)]
    }

    #[inline(always)]
    pub fn is_container(self) -> bool {
        matches!(self, Self::Array | Self::Object)
    }
}

/// Only this module's parser and layouts make one, so its bytes are valid and its flags true.
#[derive(Clone, Copy)]
pub struct Token<'a> {
    /// Starts with the token, and may run on past it.
    pub(super) bytes: &'a [u8],
    pub(super) len: usize,
    pub(super) kind: Kind,
    pub(super) flags: u8,
}

const MAX_QUICK_DIGITS: usize = 15;
const POWERS: [i64; 16] = {
    let (mut powers, mut exponent) = ([1; 16], 1);
    while exponent < powers.len() {
        powers[exponent] = powers[exponent - 1] * 10;
        exponent += 1;
    }
    powers
};

#[inline(never)]
fn long_integer(digits: &[u8]) -> Option<i64> {
    str::from_utf8(digits).ok()?.parse().ok()
}

impl<'a> Token<'a> {
    #[inline(always)]
    pub fn kind(self) -> Kind {
        self.kind
    }

    #[inline(always)]
    pub fn flags(self) -> u8 {
        self.flags
    }

    /// Appends what a string stands for.
    #[inline(always)]
    pub fn append_to(self, out: &mut Vec<u8>) {
        text::append(&self.bytes[1..], self.len - 2, self.flags, out);
    }

    #[inline(always)]
    pub fn raw(self) -> &'a [u8] {
        &self.bytes[..self.len]
    }

    /// The token, and perhaps what follows it.
    #[inline(always)]
    pub fn onwards(self) -> &'a [u8] {
        self.bytes
    }

    /// What a string stands for. `scratch` holds it if it has escapes.
    #[inline(always)]
    pub fn decoded<'b>(self, scratch: &'b mut Vec<u8>) -> &'b [u8]
    where
        'a: 'b,
    {
        if self.flags & ESCAPED == 0 {
            return self.content();
        }
        scratch.clear();
        self.append_to(scratch);
        scratch
    }

    /// What stands between a string's quotes.
    #[inline(always)]
    pub fn content(self) -> &'a [u8] {
        &self.bytes[1..self.len - 1]
    }

    /// Sixteen bytes from `at`, which may run on past the token.
    #[inline(always)]
    pub fn block(self, at: usize) -> [u8; 16] {
        block(self.bytes, at)
    }

    /// The value of the `count` digits at `at`, from 1 to 16 of them.
    #[inline(always)]
    fn digits(self, at: usize, count: usize) -> i64 {
        let up_to_eight = |word: u64, count: usize| {
            let pairs = (word << (64 - 8 * count) & 0x0F0F_0F0F_0F0F_0F0F).wrapping_mul(10 << 8 | 1) >> 8;
            let fours = (pairs & 0x00FF_00FF_00FF_00FF).wrapping_mul(100 << 16 | 1) >> 16;
            ((fours & 0x0000_FFFF_0000_FFFF).wrapping_mul(10_000 << 32 | 1) >> 32) as i64
        };
        let words = u128::from_le_bytes(self.block(at));
        match count {
            ..=8 => up_to_eight(words as u64, count),
            _ => up_to_eight(words as u64, 8) * POWERS[(count - 8) % 16] + up_to_eight((words >> 64) as u64, count - 8),
        }
    }

    /// The value of a number that is written as an integer and fits.
    #[inline(always)]
    pub fn integer(self) -> Option<i64> {
        let sign = usize::from(self.bytes[0] == b'-');
        let size = match self.len - sign {
            _ if self.flags & FLOAT != 0 => return None,
            count @ ..=16 => self.digits(sign, count),
            _ => long_integer(&self.raw()[sign..])?,
        };
        Some(size * (1 - 2 * sign as i64))
    }

    /// The value of any number, quickest for a count.
    #[inline(always)]
    pub fn number(self) -> f64 {
        #[inline(never)]
        fn other(token: Token) -> f64 {
            token.integer().map_or_else(|| token.float(), |whole| whole as f64)
        }
        if self.flags == 0 && self.len <= 8 && self.bytes[0] != b'-' {
            self.digits(0, self.len) as f64
        } else {
            other(self)
        }
    }

    #[inline(always)]
    pub fn float(self) -> f64 {
        let sign = usize::from(self.bytes[0] == b'-');
        let size = if self.flags & DECIMAL != 0 && self.len - sign - 1 <= MAX_QUICK_DIGITS {
            let at = u8x16::from_array(self.block(sign)).simd_eq(u8x16::splat(b'.')).to_bitmask().trailing_zeros()
                as usize
                + sign;
            let whole = self.digits(sign, at - sign);
            let places = self.len - at - 1;
            // Both operands are exact, so the division rounds correctly.
            (whole * POWERS[places % 16] + self.digits(at + 1, places)) as f64 / POWERS[places % 16] as f64
        } else {
            fast_float2::parse(&self.raw()[sign..]).expect("the scanner has validated the number")
        };
        f64::from_bits(size.to_bits() | (sign as u64) << 63)
    }
}
