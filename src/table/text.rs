//! Records as JSONL or CSV, with their own values.

use super::csv;
use crate::json::{Dumper, Json, Kind, NodeId, Token, escape_surrogates, text};

/// A value of a row.
#[derive(Clone, Copy)]
pub enum Cell<'a> {
    Own(&'a Json<'a>, NodeId),
    Provenance(Token<'a>),
}

impl Cell<'_> {
    #[inline(always)]
    fn dump(self, dumper: &mut Dumper, out: &mut Vec<u8>) {
        match self {
            Self::Own(json, node) => dumper.dump_node(json, node, out),
            Self::Provenance(token) => dumper.dump(token, out),
        }
    }
}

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
    pub fn add(&mut self, start: usize, column: usize, cell: Option<Cell>) {
        match (self.form, cell) {
            (Form::Jsonl, None) => {}
            (Form::Jsonl, Some(cell)) => self.add_member(start, column, cell),
            (Form::Csv, None) => self.out.push(b','),
            (Form::Csv, Some(cell)) => {
                self.add_csv(cell);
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

    fn add_member(&mut self, start: usize, column: usize, cell: Cell) {
        let (name, at, out) = (&self.names[column], self.out.len(), &mut self.out);
        if name.is_empty() {
            cell.dump(&mut self.dumper, out);
            out.truncate(if out.len() == at + 2 { at } else { out.len() - 1 });
        } else {
            out.push(b'{');
            out.extend_from_slice(name);
            out.push(b':');
            cell.dump(&mut self.dumper, out);
        }
        if at > start && out.len() > at {
            out[at] = b',';
        }
    }

    #[inline(always)]
    fn add_csv(&mut self, cell: Cell) {
        let token = match cell {
            Cell::Own(json, node) => json.token(node),
            Cell::Provenance(token) => token,
        };
        match token.kind() {
            Kind::Null => {}
            Kind::String => csv::append_string(token, &mut self.scratch, &mut self.out),
            Kind::Array | Kind::Object => {
                self.scratch.clear();
                cell.dump(&mut self.dumper, &mut self.scratch);
                csv::append_text(&self.scratch, &mut self.out);
            }
            _ => text::append(token.onwards(), token.raw().len(), 0, &mut self.out),
        }
    }
}
