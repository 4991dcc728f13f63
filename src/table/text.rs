//! Records as JSONL or CSV, with their own values. `streamfold/_csv.py` has the rules for a cell.

use crate::json::{Dumper, Kind, Token, escape_surrogates, text};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    Jsonl,
    Csv,
}

pub struct Text {
    form: Form,
    /// For each path that is written, its name as a JSON string. The record itself has an empty one.
    pub names: Vec<Vec<u8>>,
    pub out: Vec<u8>,
    dumper: Dumper,
    scratch: Vec<u8>,
}

impl Text {
    pub fn new(form: Form, names: Vec<Vec<u8>>) -> Self {
        Self { form, names, out: Vec::new(), dumper: Dumper::default(), scratch: Vec::new() }
    }

    /// Whether each record is written as it stands.
    #[inline(always)]
    pub fn is_verbatim(&self) -> bool {
        matches!(&self.names[..], [name] if name.is_empty())
    }

    #[inline(always)]
    pub fn add_verbatim(&mut self, record: &[u8]) {
        self.out.extend_from_slice(record);
        self.out.push(b'\n');
    }

    /// Appends a value of the row that begins at `start`.
    #[inline(always)]
    pub fn add(&mut self, start: usize, column: usize, token: Option<Token>) {
        match (self.form, token) {
            (Form::Jsonl, None) => {}
            (Form::Jsonl, Some(token)) => self.add_member(start, column, token),
            (Form::Csv, token) => {
                token.into_iter().for_each(|token| self.add_cell(token));
                self.out.push(b',');
            }
        }
    }

    #[inline(always)]
    pub fn end_row(&mut self, start: usize) {
        let out = &mut self.out;
        match self.form {
            Form::Jsonl => {
                out.extend(if out.len() == start { &b"{}\n"[..] } else { b"}\n" });
                escape_surrogates(out, start);
            }
            Form::Csv => {
                out.pop_if(|_| !self.names.is_empty());
                // A reader would take an empty line for no row.
                out.extend(if out.len() == start && self.names.len() == 1 { &b"\"\"\r\n"[..] } else { b"\r\n" });
                text::replace_surrogates(&mut out[start..]);
            }
        }
    }

    fn add_member(&mut self, start: usize, column: usize, token: Token) {
        let (name, at, out) = (&self.names[column], self.out.len(), &mut self.out);
        if name.is_empty() {
            self.dumper.dump(token, out);
            out.truncate(if out.len() == at + 2 { at } else { out.len() - 1 });
        } else {
            out.push(b'{');
            out.extend_from_slice(name);
            out.push(b':');
            self.dumper.dump(token, out);
        }
        if at > start && out.len() > at {
            out[at] = b',';
        }
    }

    #[inline(always)]
    fn add_cell(&mut self, token: Token) {
        match token.kind() {
            Kind::Null => {}
            Kind::String => append_cell(token.decoded(&mut self.scratch), &mut self.out),
            Kind::Array | Kind::Object => {
                self.scratch.clear();
                self.dumper.dump(token, &mut self.scratch);
                append_cell(&self.scratch, &mut self.out);
            }
            _ => self.dumper.dump(token, &mut self.out),
        }
    }
}

#[inline]
fn append_cell(cell: &[u8], out: &mut Vec<u8>) {
    let is_quoted = memchr::memchr3(b'"', b',', b'\n', cell).is_some() || memchr::memchr(b'\r', cell).is_some();
    out.extend(is_quoted.then_some(b'"'));
    out.extend(is_formula(cell).then_some(b'\''));
    let mut start = 0;
    for at in memchr::memchr2_iter(b'"', 0, cell) {
        text::append(&cell[start..], at - start, 0, out);
        if cell[at] == 0 {
            out.extend(b"\\x00")
        } else {
            out.extend(b"\"\"")
        }
        start = at + 1;
    }
    out.extend_from_slice(&cell[start..]);
    out.extend(is_quoted.then_some(b'"'));
}

#[inline(always)]
fn is_formula(cell: &[u8]) -> bool {
    match cell.first() {
        Some(b'\t' | b'\r' | b'=' | b'+' | b'-' | b'@') => true,
        // Other scripts have spaces and signs of their own.
        None | Some(b'!'..=b'~') => false,
        _ => {
            let start = cell.utf8_chunks().next().map_or_default(|chunk| chunk.valid());
            let is_space = |letter: char| letter.is_whitespace() || matches!(letter, '\0' | '\x1C'..='\x1F');
            start.trim_start_matches(is_space).starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠'])
        }
    }
}
