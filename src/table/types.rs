//! The types of columns, and which values fit them. `Column` of `_engine/tables.py` is the twin of `Schema`.

use crate::json::{FLOAT, Kind, Token};
use crate::time::{self, Iso};

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Type {
    Null,
    Bool,
    Int,
    Uint,
    Float,
    /// With its precision and scale.
    Decimal(u8, u8),
    Date,
    Datetime,
    Timestamp,
    String,
    /// A string as itself, and any other value as its JSON.
    Text,
    Json,
    List,
    Map,
    Struct,
    /// A struct that was declared, and so drops the fields that it does not name.
    Subset,
    /// Anything fits, and nothing is kept.
    Ignored,
}

/// A column's type, with the key under which its struct holds it.
#[derive(Clone)]
pub struct Schema {
    pub key: Vec<u8>,
    pub kind: Type,
    /// A struct's fields, a list's items, or a map's keys and values.
    pub children: Vec<Schema>,
}

impl Schema {
    /// How many cells one value takes, leaving aside the items of lists and maps.
    pub fn width(&self) -> usize {
        1 + if self.kind.is_struct() { self.children.iter().map(Self::width).sum() } else { 0 }
    }
}

impl Type {
    #[inline(always)]
    pub fn is_struct(self) -> bool {
        matches!(self, Self::Struct | Self::Subset)
    }

    #[inline(always)]
    pub fn has_items(self) -> bool {
        matches!(self, Self::List | Self::Map)
    }

    #[inline(always)]
    pub fn is_nested(self) -> bool {
        self.is_struct() || self.has_items()
    }

    /// Whether its values are bytes of any length.
    #[inline(always)]
    pub fn has_bytes(self) -> bool {
        matches!(self, Self::String | Self::Text | Self::Json | Self::Decimal(..))
    }

    /// The bits of a value that fits a type of fixed width.
    #[inline(always)]
    pub fn cell(self, token: Token) -> Option<u64> {
        match (self, token.kind()) {
            (Self::Int, Kind::Number) => integer(token).map(|number| number as u64),
            (Self::Float, Kind::Number) if token.flags() & FLOAT != 0 => Some(token.float().to_bits()),
            (Self::Float, Kind::Number) => exact_float(token).map(f64::to_bits),
            (Self::Bool, kind @ (Kind::True | Kind::False)) => Some(u64::from(kind == Kind::True)),
            (Self::Uint, Kind::Number) => unsigned(token),
            (Self::Timestamp, Kind::Number) => time::since_1970(token.raw()).map(|time| time as u64),
            (Self::Date | Self::Datetime | Self::Timestamp, Kind::String) => self.time(token).map(|time| time as u64),
            _ => None,
        }
    }

    #[inline(never)]
    fn time(self, token: Token) -> Option<i64> {
        let mut scratch = Vec::new();
        let text = token.decoded(&mut scratch);
        match self {
            Self::Date => Iso::whole(text).filter(|time| !time.has_clock).map(|time| time.local / time::DAY),
            Self::Datetime => Iso::whole(text).filter(|time| time.zone.is_none()).map(|time| time.local),
            _ => time::timestamp(text),
        }
    }
}

#[inline(always)]
pub fn integer(token: Token) -> Option<i64> {
    token.integer().or_else(|| (token.raw() == b"-9223372036854775808").then_some(i64::MIN))
}

#[inline]
pub fn unsigned(token: Token) -> Option<u64> {
    token.integer().map_or_else(|| str::from_utf8(token.raw()).ok()?.parse().ok(), |small| small.try_into().ok())
}

/// An integer as a float, if no digit changes.
#[inline]
pub fn exact_float(token: Token) -> Option<f64> {
    match integer(token) {
        Some(whole) => Some(whole as f64).filter(|&float| float as i128 == i128::from(whole)),
        None => Some(token.float()).filter(|float| format!("{float:.0}").as_bytes() == token.raw()),
    }
}

/// A number, or a string of one, in units of its last place, if it is exact there.
pub fn decimal(token: Token, precision: u8, scale: u8) -> Option<i128> {
    let mut scratch = Vec::new();
    let text =
        str::from_utf8(if token.kind() == Kind::String { token.decoded(&mut scratch) } else { token.raw() }).ok()?;
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let unsigned = mantissa.strip_prefix(['-', '+']).unwrap_or(mantissa);
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, "0"));
    let are_digits = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    if !(are_digits(whole) && are_digits(fraction) && are_digits(exponent.strip_prefix(['-', '+']).unwrap_or(exponent)))
    {
        return None;
    }
    let digits = [whole, fraction].concat();
    let significant = digits.trim_matches('0');
    if significant.is_empty() {
        return Some(0);
    }
    let zeros = digits.len() - digits.trim_end_matches('0').len();
    let shift = i64::from(exponent.parse::<i32>().ok()?) + i64::from(scale) + zeros as i64 - fraction.len() as i64;
    if shift < 0 || significant.len() as i64 + shift > i64::from(precision) {
        return None;
    }
    let size = significant.parse::<i128>().ok()? * 10_i128.pow(shift as u32);
    Some(if mantissa.starts_with('-') { -size } else { size })
}
