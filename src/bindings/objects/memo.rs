//! The values of one hole, shared between records when they repeat. A model's name stays for long, a level
//! or a status is one of a few, and a time never comes again; each hole finds out which it is.

use pyo3::prelude::*;

use super::Object;
use super::values::Values;
use crate::json::{Token, same};

/// A way is given up once it has missed more than about a quarter of the time.
const MISS_COST: i16 = 3;
const MAX_KEPT_BYTES: usize = 1024;

#[derive(Clone, Copy, PartialEq)]
enum Way {
    SameAsLast,
    AmongRecent,
    Fresh,
}

impl Way {
    fn credit(self) -> i16 {
        match self {
            Self::SameAsLast => 24,
            Self::AmongRecent => 200,
            Self::Fresh => 10_000,
        }
    }
}

pub struct Memo {
    way: Way,
    credit: i16,
    last_json: Vec<u8>,
    last: Option<Py<PyAny>>,
}

impl Default for Memo {
    fn default() -> Self {
        Self { way: Way::SameAsLast, credit: Way::SameAsLast.credit(), last_json: Vec::new(), last: None }
    }
}

impl Memo {
    /// Whether the latest value is likely to come again at once.
    #[inline(always)]
    pub fn is_steady(&self) -> bool {
        self.way == Way::SameAsLast && self.credit == Way::SameAsLast.credit()
    }

    /// The token must be a scalar.
    #[inline(always)]
    pub fn get<'py>(&mut self, py: Python<'py>, token: Token, values: &mut Values) -> Object<'py> {
        match self.way {
            Way::SameAsLast => match &self.last {
                Some(last) if same(token.raw(), &self.last_json) => {
                    self.credit = Way::SameAsLast.credit().min(self.credit + 1);
                    return Ok(last.bind(py).clone());
                }
                _ => {}
            },
            Way::AmongRecent => {
                if let Some(value) = values.recent.get(token) {
                    self.credit = Way::AmongRecent.credit().min(self.credit + 1);
                    return Ok(value.bind(py).clone());
                }
            }
            Way::Fresh => {}
        }
        let value = values.scalar(py, token)?;
        self.credit -= MISS_COST;
        if self.way != Way::Fresh || self.credit < 0 {
            self.remember(token, &value, values);
        }
        Ok(value)
    }

    #[inline(never)]
    fn remember(&mut self, token: Token, value: &Bound<PyAny>, values: &mut Values) {
        if self.way == Way::AmongRecent {
            values.recent.insert(token, value);
        } else if token.raw().len() <= MAX_KEPT_BYTES {
            token.raw().clone_into(&mut self.last_json);
            self.last.replace(value.clone().unbind()).into_iter().for_each(|old| old.drop_ref(value.py()));
        }
        if self.credit < 0 {
            self.way = match self.way {
                Way::SameAsLast => Way::AmongRecent,
                Way::AmongRecent => Way::Fresh,
                Way::Fresh => Way::SameAsLast,
            };
            self.credit = self.way.credit();
        }
    }
}

const SLOTS: usize = 1024;
/// A token's bytes and then zeros, which no token holds.
type Padded = [u64; 4];

/// Short values that were made of late.
#[derive(Default)]
pub struct Recent(Vec<(Padded, Option<Py<PyAny>>)>);

impl Recent {
    #[inline(always)]
    fn place(token: Token) -> Option<(Padded, usize)> {
        static MASKS: [[u8; 32]; 2] = [[0xFF; 32], [0; 32]];
        let mask = MASKS.as_flattened()[32_usize.checked_sub(token.raw().len())?..].first_chunk::<32>()?;
        let words = |bytes: &[u8; 32]| wide::bytemuck::cast::<_, Padded>(*bytes);
        let (text, mask) = (words(token.onwards().first_chunk()?), words(mask));
        let padded: Padded = std::array::from_fn(|index| text[index] & mask[index]);
        let mixed = padded[0] ^ padded[1].rotate_left(13) ^ padded[2].rotate_left(29) ^ padded[3].rotate_left(43);
        Some((padded, (mixed.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> (64 - SLOTS.ilog2())) as usize))
    }

    #[inline(always)]
    fn get(&self, token: Token) -> Option<&Py<PyAny>> {
        let (padded, slot) = Self::place(token)?;
        self.0.get(slot).filter(|(known, _)| *known == padded)?.1.as_ref()
    }

    fn insert(&mut self, token: Token, value: &Bound<PyAny>) {
        let Some((padded, slot)) = Self::place(token) else { return };
        self.0.resize_with(SLOTS, Default::default);
        let (_, old) = std::mem::replace(&mut self.0[slot], (padded, Some(value.clone().unbind())));
        old.into_iter().for_each(|old| old.drop_ref(value.py()));
    }
}
