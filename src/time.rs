//! Times, as microseconds since 1970. Anything earlier is a placeholder, and counts as unknown.

use std::ops::Range;

use chrono::NaiveDate;

/// A record's time is parsed only if it is needed.
#[derive(Clone, Default)]
pub enum Time {
    #[default]
    Unknown,
    Known(i64),
    InLastRecord(Range<usize>),
}

const END_OF_YEAR_9999: i64 = 253_402_300_800_000_000;

fn known(microseconds: i64) -> Option<i64> {
    (1..END_OF_YEAR_9999).contains(&microseconds).then_some(microseconds)
}

/// Some servers count milliseconds, and those would lie past the year 5000.
pub fn from_seconds(seconds: f64) -> Option<i64> {
    known((seconds * if seconds < 1e11 { 1e6 } else { 1e3 }) as i64)
}

fn number(digits: &[u8]) -> Option<i64> {
    digits.iter().try_fold(0, |sum, digit| digit.is_ascii_digit().then(|| sum * 10 + i64::from(digit - b'0')))
}

/// Any RFC 3339 time, one before 1970 too.
pub fn parse_rfc3339(text: &[u8]) -> Option<i64> {
    let (clock, mut rest) = text.split_first_chunk::<19>()?;
    let [_, _, _, _, b'-', _, _, b'-', _, _, b'T' | b't' | b' ', _, _, b':', _, _, b':', _, _] = clock else {
        return None;
    };
    let field = |at: usize, most: i64| number(&clock[at..at + 2]).filter(|&value| value <= most);
    let date = NaiveDate::from_ymd_opt(
        number(&clock[..4]).filter(|&year| year > 0)? as i32,
        field(5, 12)? as u32,
        field(8, 31)? as u32,
    )?;
    let mut fraction = 0;
    if let [b'.', b'0'..=b'9', ..] = rest {
        let digits = &rest[1..];
        let count = digits.iter().take_while(|digit| digit.is_ascii_digit()).count();
        fraction = number(&digits[..count.min(6)])? * 10_i64.pow(6 - count.min(6) as u32);
        rest = &digits[count..];
    }
    let zone_minutes = match *rest {
        [b'Z' | b'z'] => 0,
        [sign @ (b'+' | b'-'), a, b, b':', c @ ..=b'5', d] => {
            (number(&[a, b]).filter(|&hours| hours < 24)? * 60 + number(&[c, d])?) * if sign == b'-' { -1 } else { 1 }
        }
        _ => return None,
    };
    let hours = i64::from(date.to_epoch_days()) * 24 + field(11, 23)?;
    Some(((hours * 60 + field(14, 59)? - zone_minutes) * 60 + field(17, 60)?) * 1_000_000 + fraction)
}

pub fn from_rfc3339(text: &[u8]) -> Option<i64> {
    known(parse_rfc3339(text)?)
}

/// The time that the raw text of a JSON string or number stands for.
pub fn from_json(raw: &[u8]) -> Option<i64> {
    match raw {
        [b'"', content @ .., b'"'] => from_rfc3339(content).or_else(|| {
            let mut decoded = Vec::new();
            crate::json::text::unescape(content, &mut decoded);
            from_rfc3339(&decoded)
        }),
        _ => from_seconds(fast_float2::parse(raw).ok()?),
    }
}
