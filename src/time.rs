//! Times, as microseconds since 1970.

use std::io::Write;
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
const MINUTE: i64 = 60_000_000;
pub const DAY: i64 = 24 * 60 * MINUTE;

/// An ISO 8601 date, and perhaps a time and a zone.
pub struct Iso {
    /// What a clock in its zone shows.
    pub local: i64,
    pub has_clock: bool,
    /// How far its zone is ahead of UTC.
    pub zone: Option<i64>,
}

impl Iso {
    /// Reads what `text` starts with, and gives the rest too.
    pub fn at_start(text: &[u8]) -> Option<(Self, &[u8])> {
        let [a, b, c, d, b'-', e, f, b'-', g, h, ref rest @ ..] = *text else { return None };
        let year = number(&[a, b, c, d]).filter(|&year| year > 0)?;
        let date = NaiveDate::from_ymd_opt(year as i32, number(&[e, f])? as u32, number(&[g, h])? as u32)?;
        let midnight = i64::from(date.to_epoch_days()) * DAY;
        let Some((clock, rest)) = clock(rest) else {
            return Some((Self { local: midnight, has_clock: false, zone: None }, rest));
        };
        let (zone, rest) = zone(rest).map_or((None, rest), |(zone, rest)| (Some(zone), rest));
        Some((Self { local: midnight + clock, has_clock: true, zone }, rest))
    }

    pub fn whole(text: &[u8]) -> Option<Self> {
        Self::at_start(text).and_then(|(time, rest)| rest.is_empty().then_some(time))
    }

    /// Without a zone, it is taken as UTC.
    pub fn utc(&self) -> i64 {
        self.local - self.zone.unwrap_or(0)
    }
}

fn number(digits: &[u8]) -> Option<i64> {
    digits.iter().try_fold(0, |sum, digit| digit.is_ascii_digit().then(|| sum * 10 + i64::from(digit - b'0')))
}

fn two_digits(text: &[u8], most: i64) -> Option<(i64, &[u8])> {
    let (digits, rest) = text.split_first_chunk::<2>()?;
    Some((number(digits).filter(|&value| value <= most)?, rest))
}

fn clock(text: &[u8]) -> Option<(i64, &[u8])> {
    let [b'T' | b't' | b' ', rest @ ..] = text else { return None };
    let (hours, rest) = two_digits(rest, 23)?;
    let (minutes, rest) = two_digits(rest.strip_prefix(b":")?, 59)?;
    let time = (hours * 60 + minutes) * MINUTE;
    let Some((seconds, rest)) = rest.strip_prefix(b":").and_then(|rest| two_digits(rest, 60)) else {
        return Some((time, rest));
    };
    let time = time + seconds * 1_000_000;
    let [b'.' | b',', b'0'..=b'9', ..] = rest else { return Some((time, rest)) };
    let (digits, rest) = rest[1..].split_at(rest[1..].iter().take_while(|digit| digit.is_ascii_digit()).count());
    let kept = digits.len().min(6);
    Some((time + number(&digits[..kept])? * 10_i64.pow(6 - kept as u32), rest))
}

fn zone(text: &[u8]) -> Option<(i64, &[u8])> {
    let (sign, rest) = match text.trim_prefix(b" ") {
        [b'Z' | b'z', rest @ ..] | [b'U', b'T', b'C', rest @ ..] => return Some((0, rest)),
        [b'+', rest @ ..] => (1, rest),
        [b'-', rest @ ..] => (-1, rest),
        _ => return None,
    };
    let (hours, rest) = two_digits(rest, 23)?;
    let (minutes, rest) = two_digits(rest.trim_prefix(b":"), 59).unwrap_or((0, rest));
    (!rest.first().is_some_and(u8::is_ascii_digit)).then_some((sign * (hours * 60 + minutes) * MINUTE, rest))
}

/// Seconds since 1970, or thousandths, millionths or billionths of one: no log is from the year 5000, so the size of
/// the number tells which.
pub fn since_1970(digits: &[u8]) -> Option<i64> {
    let text = str::from_utf8(digits).ok().filter(|_| digits.first().is_some_and(u8::is_ascii_digit))?;
    match text.parse::<u64>() {
        Ok(microseconds @ 100_000_000_000_000..100_000_000_000_000_000) => Some(microseconds as i64),
        Ok(nanoseconds @ 100_000_000_000_000_000..) => Some((nanoseconds / 1000) as i64),
        Ok(milliseconds @ 100_000_000_000..) => Some(milliseconds as i64 * 1000),
        Ok(seconds) => Some(seconds as i64 * 1_000_000),
        Err(_) => {
            let count: f64 = text.parse().ok()?;
            let units = [(1e11, 1e6), (1e14, 1e3), (1e17, 1.0), (1e20, 1e-3)];
            units.into_iter().find(|unit| count < unit.0).map(|(_, factor)| (count * factor + 0.5) as i64)
        }
    }
}

/// A date and time with its zone, or a count since 1970.
pub fn timestamp(text: &[u8]) -> Option<i64> {
    Iso::whole(text).map_or_else(|| since_1970(text), |time| time.zone.map(|_| time.utc()))
}

/// A server's time before 1970 is a placeholder, such as Go's zero time, and counts as unknown.
pub fn known(time: Option<i64>) -> Option<i64> {
    time.filter(|time| (1..END_OF_YEAR_9999).contains(time))
}

/// The time that the raw text of a JSON string or number in a response stands for.
pub fn from_json(raw: &[u8]) -> Option<i64> {
    known(match raw {
        [b'"', content @ .., b'"'] => timestamp(content).or_else(|| {
            let mut decoded = Vec::new();
            crate::json::text::unescape(content, &mut decoded);
            timestamp(&decoded)
        }),
        _ => since_1970(raw),
    })
}

/// The time in a prefix or in a wrapper's field: the first date and time in it, or else a count since 1970.
pub fn time_in(text: &[u8]) -> Option<i64> {
    let date_at = |at: usize| match text[at..] {
        [_, _, _, _, b'-', ..] => Iso::at_start(&text[at..]).map(|(time, _)| time),
        // Go's `log` and nginx write slashes.
        [a, b, c, d, b'/', e, f, b'/', ..] => {
            let rest = crate::framing::head(&text[at + 8..], 64);
            Iso::at_start(&[&[a, b, c, d, b'-', e, f, b'-'], rest].concat()).map(|(time, _)| time)
        }
        _ => None,
    };
    let date = (0..text.len()).filter_map(date_at).find(|time| time.has_clock);
    known(date.map(|time| time.utc()).or_else(|| since_1970(text.trim_ascii().trim_prefix(b"\"").trim_suffix(b"\""))))
}

/// As a JSON string.
pub fn write_iso(time: i64, out: &mut Vec<u8>) {
    let date = NaiveDate::from_epoch_days((time / DAY) as i32).unwrap_or_default();
    let (minutes, micros) = (time % DAY / MINUTE, time % MINUTE);
    let (hours, minutes, seconds, micros) = (minutes / 60, minutes % 60, micros / 1_000_000, micros % 1_000_000);
    write!(out, "\"{date}T{hours:02}:{minutes:02}:{seconds:02}.{micros:06}Z\"").expect("a Vec takes every write");
}
