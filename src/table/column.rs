//! One column's values, laid out as Arrow wants them.

use super::types::{Type, decimal};
use crate::json::{CODE_POINTS, Dumper, Kind, Token, text};

pub struct Column {
    pub kind: Type,
    /// A zero, and then for each row its bits, or where its text or its items end. A null repeats the cell before.
    pub cells: Vec<u64>,
    /// One bit for each row, up to the last null.
    pub nulls: Vec<u64>,
    /// UTF-8, but for lone surrogates until `finish`; or the sixteen bytes of each decimal.
    pub text: Vec<u8>,
    /// Set by `finish` for a column that has had no value: how many nulls it stands for. They take no cells.
    pub only_nulls: usize,
    /// The flags of all the strings in `text`.
    flags: u8,
}

impl Column {
    pub fn new(kind: Type) -> Self {
        Self { kind, cells: vec![0], nulls: Vec::new(), text: Vec::new(), only_nulls: 0, flags: 0 }
    }

    #[inline(always)]
    pub fn rows(&self) -> usize {
        self.cells.len() - 1
    }

    /// How many rows the columns inside it have, nulls that are still to be added included.
    pub fn inner_rows(&self) -> usize {
        if self.kind.has_items() { self.last_cell() as usize } else { self.rows() + self.only_nulls }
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
        self.flags |= token.flags();
        self.cells.push(self.text.len() as u64);
    }

    /// `None` if the value does not fit. The column's type must hold no other.
    #[inline(always)]
    pub fn push(&mut self, token: Token, dumper: &mut Dumper) -> Option<()> {
        match (self.kind, token.kind()) {
            (Type::String | Type::Text, Kind::String) => self.push_string(token),
            (_, Kind::Null) => self.push_null(),
            (Type::Text | Type::Json, _) => {
                dumper.dump(token, &mut self.text);
                self.flags |= CODE_POINTS;
                self.cells.push(self.text.len() as u64);
            }
            (Type::Decimal(precision, scale), _) => self.push_bytes(&decimal(token, precision, scale)?.to_ne_bytes()),
            (kind, _) => self.cells.push(kind.cell(token)?),
        }
        Some(())
    }

    pub fn push_bytes(&mut self, bytes: &[u8]) {
        self.text.extend_from_slice(bytes);
        self.cells.push(self.text.len() as u64);
    }

    pub fn truncate(&mut self, rows: usize) {
        for row in rows..self.rows().min(64 * self.nulls.len()) {
            self.nulls[row / 64] &= !(1 << (row % 64));
        }
        self.cells.truncate(rows + 1);
        if self.kind.has_bytes() {
            self.text.truncate(self.last_cell() as usize);
        }
    }

    /// Brings it to that many rows, with valid UTF-8 in each.
    pub fn finish(&mut self, rows: usize) {
        if self.rows() == 0 {
            self.only_nulls = rows;
        } else {
            self.pad_to(rows);
        }
        // Only a `\u` can give a lone surrogate.
        if self.flags & CODE_POINTS != 0 {
            text::replace_surrogates(&mut self.text);
        }
    }

    /// Keeps room for about as many rows again.
    pub fn clear(&mut self) {
        self.cells.shrink_to(4 * self.cells.len());
        self.text.shrink_to(4 * self.text.len());
        self.cells.truncate(1);
        self.nulls.clear();
        self.text.clear();
        (self.only_nulls, self.flags) = (0, 0);
    }
}
