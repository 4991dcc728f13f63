//! One column's values, laid out as Arrow wants them, and which values fit a type.

use crate::json::{ESCAPED, FLOAT, Kind, Token, dump_token, text};
use crate::time::parse_rfc3339;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Type {
    Null,
    Bool,
    Int,
    Float,
    Timestamp,
    String,
    /// Any value, as its JSON text.
    Json,
    List,
    Struct,
}

impl Type {
    /// The bits of a value that fits a type of fixed width.
    #[inline(always)]
    pub fn cell(self, token: Token) -> Option<u64> {
        match (self, token.kind()) {
            (Self::Int, Kind::Number) => integer(token).map(|number| number as u64),
            (Self::Float, Kind::Number) if token.flags() & FLOAT != 0 => Some(token.float().to_bits()),
            (Self::Float, Kind::Number) => exact_float(token).map(f64::to_bits),
            (Self::Bool, kind @ (Kind::True | Kind::False)) => Some(u64::from(kind == Kind::True)),
            (Self::Timestamp, Kind::String) => timestamp(token).map(|time| time as u64),
            _ => None,
        }
    }

    /// For a type that holds no other.
    #[inline(always)]
    pub fn fits(self, token: Token) -> bool {
        matches!((self, token.kind()), (_, Kind::Null) | (Self::Json, _) | (Self::String, Kind::String))
            || self.cell(token).is_some()
    }
}

#[inline(always)]
pub fn integer(token: Token) -> Option<i64> {
    token.integer().or_else(|| (token.raw() == b"-9223372036854775808").then_some(i64::MIN))
}

/// An integer as a float, if no digit changes.
#[inline(never)]
pub fn exact_float(token: Token) -> Option<f64> {
    match integer(token) {
        Some(whole) => Some(whole as f64).filter(|&float| float as i128 == i128::from(whole)),
        None => Some(token.float()).filter(|float| format!("{float:.0}").as_bytes() == token.raw()),
    }
}

#[inline(never)]
fn timestamp(token: Token) -> Option<i64> {
    if token.flags() & ESCAPED == 0 {
        return parse_rfc3339(token.content());
    }
    let mut text = Vec::new();
    token.append_to(&mut text);
    parse_rfc3339(&text)
}

pub struct Column {
    pub kind: Type,
    /// A zero, and then for each row its bits, or where its text or its items end. A null repeats the cell before.
    pub cells: Vec<u64>,
    /// One bit for each row, up to the last null.
    pub nulls: Vec<u64>,
    /// UTF-8, but for lone surrogates until `finish`.
    pub text: Vec<u8>,
}

impl Column {
    pub fn new(kind: Type) -> Self {
        Self { kind, cells: vec![0], nulls: Vec::new(), text: Vec::new() }
    }

    #[inline(always)]
    pub fn rows(&self) -> usize {
        self.cells.len() - 1
    }

    /// How many rows the columns inside it have, nulls that are still to be added included.
    pub fn inner_rows(&self) -> usize {
        if self.kind == Type::List { self.last_cell() as usize } else { self.rows() }
    }

    #[inline(always)]
    pub fn last_cell(&self) -> u64 {
        self.cells[self.rows()]
    }

    #[inline(always)]
    pub fn push_null(&mut self) {
        self.pad_to(self.rows() + 1);
    }

    /// Adds nulls until there are that many rows.
    #[inline(never)]
    pub fn pad_to(&mut self, rows: usize) {
        let mut row = self.rows();
        self.cells.resize(rows + 1, self.last_cell());
        while row < rows {
            if self.nulls.len() <= row / 64 {
                self.nulls.resize(self.cells.capacity() / 64 + 1, 0);
            }
            let count = (rows - row).min(64 - row % 64);
            self.nulls[row / 64] |= u64::MAX >> (64 - count) << (row % 64);
            row += count;
        }
    }

    #[inline(always)]
    pub fn push_string(&mut self, token: Token) {
        token.append_to(&mut self.text);
        self.cells.push(self.text.len() as u64);
    }

    /// `None` if the value does not fit. The column's type must hold no other.
    #[inline(always)]
    pub fn push(&mut self, token: Token) -> Option<()> {
        match (self.kind, token.kind()) {
            (Type::String, Kind::String) => self.push_string(token),
            (_, Kind::Null) => self.push_null(),
            (Type::Json, _) => {
                dump_token(token, &mut self.text);
                self.cells.push(self.text.len() as u64);
            }
            (kind, _) => self.cells.push(kind.cell(token)?),
        }
        Some(())
    }

    pub fn truncate(&mut self, rows: usize) {
        for row in rows..self.rows().min(64 * self.nulls.len()) {
            self.nulls[row / 64] &= !(1 << (row % 64));
        }
        self.cells.truncate(rows + 1);
        if matches!(self.kind, Type::String | Type::Json) {
            self.text.truncate(self.last_cell() as usize);
        }
    }

    /// Brings it to that many rows, with valid UTF-8 in each.
    pub fn finish(&mut self, rows: usize) {
        self.pad_to(rows);
        text::replace_surrogates(&mut self.text);
    }

    /// Keeps room for about as many rows again.
    pub fn clear(&mut self) {
        self.cells.shrink_to(4 * self.cells.len());
        self.text.shrink_to(4 * self.text.len());
        self.cells.truncate(1);
        self.nulls.clear();
        self.text.clear();
    }
}
