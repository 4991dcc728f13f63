//! JSON that is not one record a line: lists of objects, indented objects, and objects in a row. It gives frames.

use super::{BOM, End, Extent, Fault, Position, frames, head};
use crate::json::{Kind, Parser, Validator, append_without_spaces};

/// An item of a list that is no container is only a bad line, and is not waited for beyond this.
const MAX_SCALAR_BYTES: usize = 64 * 1024;
/// How much of what is lost goes into the fault.
const MAX_QUOTED_BYTES: usize = 64 * 1024;

pub struct Documents {
    at: Position,
    limit: usize,
    line_start: u64,
    /// How far the first record was indented.
    indentation: Option<usize>,
    is_in_list: bool,
    /// The scan of a document that has not arrived whole.
    extent: Option<Extent>,
    damage: Option<Box<Fault>>,
}

impl Documents {
    pub fn new(limit: usize) -> Self {
        let (at, indentation, extent, damage) = (Position::START, None, None, None);
        Self { at, limit, line_start: 0, indentation, is_in_list: false, extent, damage }
    }

    /// Appends a frame for each record, and returns how many bytes it is done with.
    pub fn step(&mut self, data: &[u8], last: bool, out: &mut Vec<u8>) -> usize {
        let mut used = 0;
        while let rest @ [first, ..] = &data[used..] {
            let length = match first {
                _ if self.damage.is_some() => self.skip_damage(rest, last, out),
                b' ' | b'\t' | b'\r' | b'\n' | b',' | 0x1E => Some(1),
                b'[' | b']' if self.is_in_list == (*first == b']') => {
                    self.is_in_list = !self.is_in_list;
                    Some(1)
                }
                _ if rest.starts_with(BOM) => {
                    self.line_start += BOM.len() as u64;
                    Some(BOM.len())
                }
                _ if !last && BOM.starts_with(rest) => None,
                _ => self.document(rest, last, out),
            };
            let Some(length) = length else { return used };
            self.advance(&rest[..length]);
            used += length;
        }
        if last && (self.damage.is_some() || self.is_in_list) {
            let mut fault = self.damage.take().unwrap_or_else(|| Fault::new("torn_document", b"", self.at));
            fault.detail = (self.at.offset - fault.place.at.offset).to_string();
            frames::append_fault(out, &fault);
            self.is_in_list = false;
        }
        used
    }

    #[inline(always)]
    fn advance(&mut self, bytes: &[u8]) {
        if let Some(line_end) =
            if let [byte] = bytes { (*byte == b'\n').then_some(0) } else { memchr::memrchr(b'\n', bytes) }
        {
            self.at.line += memchr::memchr_iter(b'\n', bytes).count() as u64;
            self.line_start = self.at.offset + line_end as u64 + 1;
        }
        self.at.offset += bytes.len() as u64;
    }

    /// Reads the value that `rest` starts with, and returns its length; `None` if that takes more bytes.
    fn document(&mut self, rest: &[u8], last: bool, out: &mut Vec<u8>) -> Option<usize> {
        self.indentation.get_or_insert((self.at.offset - self.line_start) as usize);
        let is_container = Kind::of(rest[0]).is_container();
        let view = head(rest, if is_container { self.limit } else { MAX_SCALAR_BYTES.min(self.limit) });
        let is_all = last || view.len() < rest.len();
        let is_pending = |extent: &mut Extent| extent.scan(view, |_| Some(0)).is_none();
        if !is_all && (self.extent.as_mut().is_some_and(is_pending) || !is_container && !view.contains(&b'\n')) {
            return None;
        }
        let mut parser = Parser::new(view, Validator, true);
        if let Some((length, ())) = (is_container || self.is_in_list).then(|| parser.value(0, 0)).flatten() {
            frames::append(out, self.at.into(), |out| match parser.is_multiline {
                true => _ = append_without_spaces(view, length, out),
                false => out.extend_from_slice(&view[..length]),
            });
            self.extent = None;
            return Some(length);
        }
        let end = is_container.then(|| self.extent.get_or_insert_default().scan(view, |_| Some(0)));
        let kind = match end {
            Some(None) if view.len() < rest.len() => "record_too_large",
            Some(None) => last.then_some("torn_document")?,
            Some(Some(End::Balanced(_) | End::Broken(_))) | None => "damaged_document",
        };
        (self.extent, self.damage) = (None, Some(Fault::new(kind, b"", self.at)));
        Some(0)
    }

    /// Passes over bytes, up to the next line that opens an object where the first record stood.
    #[cold]
    fn skip_damage(&mut self, rest: &[u8], last: bool, out: &mut Vec<u8>) -> Option<usize> {
        let (damage, indentation) = (self.damage.as_mut()?, self.indentation?);
        let mut length = memchr::memchr(b'\n', rest).map_or(rest.len(), |at| at + 1);
        if self.at.offset == self.line_start && self.at != damage.place.at {
            let spaces = rest.iter().take(indentation).take_while(|byte| b" \t".contains(byte)).count();
            match rest.get(spaces) {
                None if !last => return None,
                // `[{` may have opened a list whose other items begin their lines.
                Some(b'{') if spaces == indentation || spaces + indentation == 1 => length = 0,
                _ => {}
            }
        }
        damage.bytes.extend(head(&rest[..length], MAX_QUOTED_BYTES - damage.bytes.len()));
        if length == 0 {
            damage.detail = (self.at.offset - damage.place.at.offset).to_string();
            frames::append_fault(out, damage);
            self.damage = None;
        }
        Some(length)
    }
}
