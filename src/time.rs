//! Times, as microseconds since 1970. Anything earlier is a placeholder, and counts as unknown.

use std::ops::Range;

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

pub fn from_seconds(seconds: f64) -> Option<i64> {
    known((seconds * 1e6) as i64)
}

fn number(digits: &[u8]) -> Option<i64> {
    digits.iter().try_fold(0, |sum, digit| digit.is_ascii_digit().then(|| sum * 10 + i64::from(digit - b'0')))
}

pub fn from_rfc3339(text: &[u8]) -> Option<i64> {
    let (clock, mut rest) = text.split_first_chunk::<19>()?;
    let [_, _, _, _, b'-', _, _, b'-', _, _, b'T', _, _, b':', _, _, b':', _, _] = clock else { return None };
    let field = |at: usize| number(&clock[at..at + 2]);
    let days = days_before(number(&clock[..4])?, field(5)?)? + field(8)? - 1;
    let mut fraction = 0;
    if let [b'.', digits @ ..] = rest {
        let count = digits.iter().take_while(|digit| digit.is_ascii_digit()).count();
        fraction = number(&digits[..count.min(6)])? * 10_i64.pow(6 - count.min(6) as u32);
        rest = &digits[count..];
    }
    let zone_minutes = match *rest {
        [b'Z'] => 0,
        [b'+', a, b, b':', c, d] => number(&[a, b])? * 60 + number(&[c, d])?,
        [b'-', a, b, b':', c, d] => -number(&[a, b])? * 60 - number(&[c, d])?,
        _ => return None,
    };
    let seconds = ((days * 24 + field(11)?) * 60 + field(14)? - zone_minutes) * 60 + field(17)?;
    known(seconds * 1_000_000 + fraction)
}

/// Days from the start of 1970 to the first of the month.
fn days_before(year: i64, month: i64) -> Option<i64> {
    // A year that starts in March has its leap day last.
    let (years, months) = if month > 2 { (year, month - 3) } else { (year - 1, month + 9) };
    let days = years * 365 + years / 4 - years / 100 + years / 400 + (153 * months + 2) / 5 - 719_468;
    (year >= 1970 && (1..=12).contains(&month)).then_some(days)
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
