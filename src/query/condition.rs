//! One test of one value, with the meaning that Python gives it on what `json.loads` decodes.

use std::cmp::Ordering;

use hashbrown::HashSet;
use memchr::memmem::Finder;

use crate::json::{CODE_POINTS, FLOAT, Kind, Token, items};
use crate::time::{self, Iso};

#[derive(Clone)]
pub enum Number {
    Integer(i64),
    Float(f64),
    /// The digits of an integer past int64, with its sign.
    Huge(Vec<u8>),
}

impl Number {
    #[inline(always)]
    pub fn of(token: Token) -> Self {
        match token.integer() {
            Some(integer) => Self::Integer(integer),
            None if token.flags() & FLOAT != 0 => Self::Float(token.float()),
            None => Self::Huge(token.raw().to_vec()),
        }
    }

    /// Exact, also between an integer and a float.
    #[inline(always)]
    fn compare(&self, other: &Self) -> Option<Ordering> {
        const EXACT: std::ops::Range<i64> = -(1 << 53)..1 << 53;
        match (self, other) {
            (Self::Integer(a), Self::Integer(b)) => Some(a.cmp(b)),
            (Self::Float(a), Self::Float(b)) => a.partial_cmp(b),
            (Self::Integer(a), Self::Float(b)) if EXACT.contains(a) => (*a as f64).partial_cmp(b),
            (Self::Float(a), Self::Integer(b)) if EXACT.contains(b) => a.partial_cmp(&(*b as f64)),
            (Self::Float(a), _) if !a.is_finite() => a.partial_cmp(&0.0),
            (_, Self::Float(b)) if !b.is_finite() => 0.0.partial_cmp(b),
            _ => Some(compare_digits(&self.digits(), &other.digits())),
        }
    }

    /// A float that is near a large integer has no fraction to lose.
    #[cold]
    fn digits(&self) -> Vec<u8> {
        match self {
            Self::Integer(integer) => integer.to_string().into(),
            Self::Float(float) => format!("{float:.0}").into(),
            Self::Huge(digits) => digits.clone(),
        }
    }
}

fn compare_digits(a: &[u8], b: &[u8]) -> Ordering {
    match (a.strip_prefix(b"-"), b.strip_prefix(b"-")) {
        (Some(a), Some(b)) => compare_digits(b, a),
        (None, None) => (a.len(), a).cmp(&(b.len(), b)),
        (a, b) => b.is_some().cmp(&a.is_some()),
    }
}

/// Scalars, of which there may be many.
#[derive(Clone, Default)]
pub struct OneOf {
    strings: HashSet<Vec<u8>>,
    integers: HashSet<i64>,
    /// The numbers that equal no int64.
    others: Vec<Number>,
    /// Null, false and true.
    words: Vec<Kind>,
}

impl OneOf {
    pub fn add(&mut self, token: Token) {
        match token.kind() {
            Kind::String => _ = self.strings.insert(token.decoded(&mut Vec::new()).to_vec()),
            Kind::Number => match Self::normal(token) {
                Number::Integer(integer) => _ = self.integers.insert(integer),
                other => self.others.push(other),
            },
            word => self.words.push(word),
        }
    }

    #[inline(always)]
    fn normal(token: Token) -> Number {
        match Number::of(token) {
            Number::Float(float) if float.fract() == 0.0 && float.abs() < i64::MAX as f64 => {
                Number::Integer(float as i64)
            }
            number => number,
        }
    }

    #[inline(always)]
    fn has(&self, token: Token, scratch: &mut Vec<u8>) -> bool {
        match token.kind() {
            Kind::String => self.strings.contains(token.decoded(scratch)),
            Kind::Number => match Self::normal(token) {
                Number::Integer(integer) => self.integers.contains(&integer),
                number => self.others.iter().any(|other| number.compare(other) == Some(Ordering::Equal)),
            },
            kind => self.words.contains(&kind),
        }
    }
}

#[derive(Clone)]
pub enum Operand {
    Number(Number),
    String(Vec<u8>),
    Time(i64),
}

#[derive(Clone)]
pub enum Test {
    In(OneOf),
    /// With a searcher for each of the strings.
    Contains(OneOf, Vec<Finder<'static>>),
    /// With whether less, equal and greater pass.
    Order(Operand, [bool; 3]),
}

impl Test {
    pub fn contains(values: OneOf) -> Self {
        let finders = values.strings.iter().map(|string| Finder::new(string).into_owned()).collect();
        Self::Contains(values, finders)
    }

    #[inline(always)]
    pub fn holds(&self, token: Option<Token>, scratch: &mut Vec<u8>) -> bool {
        let Some(token) = token else { return matches!(self, Self::In(values) if values.words.contains(&Kind::Null)) };
        match (self, token.kind()) {
            (Self::In(values), _) => values.has(token, scratch),
            (Self::Contains(values, _), Kind::Array) => items(token).any(|item| values.has(item, scratch)),
            (Self::Contains(_, finders), Kind::String) => {
                // Without a `\u`, a text that JSON need not escape can only stand in the string as it is.
                let is_absent = |finder: &Finder| finder.find(token.content()).is_none() && is_plain(finder.needle());
                if token.flags() & CODE_POINTS == 0 && finders.iter().all(is_absent) {
                    return false;
                }
                let text = token.decoded(scratch);
                finders.iter().any(|finder| finder.find(text).is_some())
            }
            (Self::Contains(..), _) => false,
            (Self::Order(operand, passes), kind) => {
                let order = match (operand, kind) {
                    (Operand::Number(number), Kind::Number) => Number::of(token).compare(number),
                    (Operand::String(string), Kind::String) => Some(token.decoded(scratch).cmp(string)),
                    (Operand::Time(time), Kind::Number) => time::since_1970(token.raw()).map(|own| own.cmp(time)),
                    (Operand::Time(time), Kind::String) => {
                        let text = token.decoded(scratch);
                        Iso::whole(text)
                            .map(|own| own.utc())
                            .or_else(|| time::since_1970(text))
                            .map(|own| own.cmp(time))
                    }
                    _ => None,
                };
                order.is_some_and(|order| passes[(order as i8 + 1) as usize])
            }
        }
    }
}

fn is_plain(text: &[u8]) -> bool {
    !text.iter().any(|byte| matches!(byte, b'"' | b'\\' | b'/' | ..b' '))
}
