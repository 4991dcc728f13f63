//! One tool call, and whether its arguments are whole.

use super::text::Text;
use crate::formats::{CallKind, PartialArguments};
use crate::json::{Parser, Validator, text};

/// Follows the brackets of growing JSON text, so that asking whether it has closed never reads a byte twice.
#[derive(Clone, Default)]
struct Nesting {
    read: usize,
    depth: i64,
    in_string: bool,
    is_escaped: bool,
    has_closed: bool,
}

impl Nesting {
    fn has_closed(&mut self, bytes: &[u8]) -> bool {
        while let Some(&byte) = bytes.get(self.read).filter(|_| !self.has_closed) {
            match byte {
                _ if self.is_escaped => self.is_escaped = false,
                b'\\' if self.in_string => self.is_escaped = true,
                b'"' => self.in_string = !self.in_string,
                b'{' if !self.in_string => self.depth += 1,
                b'}' if !self.in_string => (self.depth, self.has_closed) = (self.depth - 1, self.depth <= 1),
                _ => {}
            }
            self.read += 1;
        }
        self.has_closed
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Sent {
    #[default]
    Nothing,
    Name,
    /// Its arguments closed but did not parse, so only the end can tell more.
    Unparsed,
    Finished,
}

#[derive(Clone, Default)]
pub struct Call {
    pub id: String,
    pub name: String,
    pub namespace: String,
    pub raw_arguments: Text,
    pub kind: CallKind,
    pub is_valid: bool,
    pub(super) default_arguments: Vec<u8>,
    pub(super) partial: Option<Box<PartialArguments>>,
    pub(super) is_closed: bool,
    /// An earlier call with its id, of which it may be a copy.
    pub(super) twin: Option<usize>,
    /// How much of its arguments has been found in its twin's.
    pub(super) matched: usize,
    /// The latest final list that had it, counted from 1.
    pub(super) listed_in: u32,
    pub(super) sent: Sent,
    nesting: Nesting,
}

impl Call {
    pub fn is_offered(&self) -> bool {
        let is_stub = self.name.is_empty() && self.raw_arguments.bytes.is_empty();
        !(matches!(self.kind, CallKind::Server | CallKind::Withdrawn) || is_stub)
    }

    /// Whether its arguments have come to their closing brace.
    pub(super) fn has_closed(&mut self) -> bool {
        self.kind != CallKind::Custom && self.nesting.has_closed(&self.raw_arguments.bytes)
    }

    pub(super) fn is_blank(&self) -> bool {
        matches!(text::trim(&self.raw_arguments.bytes), b"" | b"null")
    }

    pub(super) fn is_object(&self) -> bool {
        let raw = self.raw_arguments.clean();
        let raw = text::trim(raw.as_bytes());
        raw.starts_with(b"{") && Parser::new(raw, Validator, true).value(0, 0).is_some_and(|(end, ())| end == raw.len())
    }

    /// Blank arguments and free text are good only if the call was finished.
    pub(super) fn judge(&mut self, is_finished: bool) {
        self.is_valid = if self.kind == CallKind::Custom || self.is_blank() { is_finished } else { self.is_object() };
    }

    /// Blank final arguments never replace sent ones.
    pub(super) fn replace_arguments(&mut self, whole: &[u8]) {
        if self.raw_arguments.bytes.is_empty() || !matches!(text::trim(whole), b"" | b"{}" | b"null") {
            let tail = self.raw_arguments.bytes.len();
            self.raw_arguments.bytes.extend_from_slice(whole);
            self.raw_arguments.replace_by_tail(tail, true);
            (self.nesting, self.matched) = (Nesting::default(), 0);
        }
    }

    pub(super) fn close(&mut self) {
        let arguments = &mut self.raw_arguments.bytes;
        if let Some(partial) = self.partial.take() {
            partial.close(arguments);
        }
        if arguments.is_empty() && self.default_arguments != b"{}" {
            arguments.append(&mut self.default_arguments);
        }
        self.is_closed = true;
    }
}
