//! One tool call, and whether its arguments are whole.

use super::text::Text;
use crate::formats::{CallKind, PartialArguments};
use crate::framing::{End, Extent};
use crate::json::{Parser, Validator, text};

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Sent {
    #[default]
    Nothing,
    Name,
    Unparsed,
    Finished,
}

/// `call.py` of the reference explains the fields.
#[derive(Clone, Default)]
pub struct Call {
    pub id: String,
    pub name: String,
    pub namespace: String,
    pub arguments: Text,
    pub kind: CallKind,
    pub is_valid: bool,
    pub(super) default_arguments: Vec<u8>,
    pub(super) partial: Option<Box<PartialArguments>>,
    pub(super) is_closed: bool,
    pub(super) twin: Option<usize>,
    pub(super) matched: usize,
    pub(super) listed_in: u32,
    pub(super) sent: Sent,
    extent: Extent,
}

impl Call {
    pub fn is_offered(&self) -> bool {
        let is_stub = self.name.is_empty() && self.arguments.bytes.is_empty();
        !(matches!(self.kind, CallKind::Server | CallKind::Withdrawn) || is_stub)
    }

    /// Whether its arguments have come to their closing brace. Where they are no JSON, any brace at the end does.
    pub(super) fn has_closed(&mut self) -> bool {
        let is_closed = |end| matches!(end, End::Balanced(_)) || self.arguments.bytes.ends_with(b"}");
        self.kind != CallKind::Custom && self.extent.scan(&self.arguments.bytes, |_| Some(0)).is_some_and(is_closed)
    }

    /// Whether its arguments are blank or free text, which are good only if the call was finished.
    pub(super) fn is_free(&self) -> bool {
        self.kind == CallKind::Custom || matches!(text::trim(&self.arguments.bytes), b"" | b"null")
    }

    pub(super) fn is_object(&self) -> bool {
        let raw = self.arguments.clean();
        let raw = text::trim(raw.as_bytes());
        raw.starts_with(b"{") && Parser::new(raw, Validator, true).value(0, 0).is_some_and(|(end, ())| end == raw.len())
    }

    /// Whether it has just become certain to be valid. A blank last call may yet turn out to be cut short.
    pub(super) fn finishes(&mut self, is_over: bool, is_end: bool, is_last: bool) -> bool {
        if self.name.is_empty() || self.sent == Sent::Finished || self.sent == Sent::Unparsed && !is_end {
            return false;
        }
        if is_over && !is_end && self.has_closed() {
            self.sent = Sent::Unparsed;
            return self.is_object();
        }
        if is_end { self.is_valid } else { self.is_closed && !is_last && self.is_free() }
    }

    /// Blank final arguments never replace sent ones.
    pub(super) fn replace_arguments(&mut self, write: impl FnOnce(&mut Vec<u8>)) {
        let tail = self.arguments.bytes.len();
        write(&mut self.arguments.bytes);
        if tail > 0 && matches!(text::trim(&self.arguments.bytes[tail..]), b"" | b"{}" | b"null") {
            return self.arguments.bytes.truncate(tail);
        }
        self.arguments.replace_by_tail(tail, true);
        (self.extent, self.matched) = (Extent::default(), 0);
    }

    pub(super) fn close(&mut self) {
        self.partial.take().into_iter().for_each(|partial| partial.close(&mut self.arguments.bytes));
        if self.arguments.bytes.is_empty() && self.default_arguments != b"{}" {
            self.arguments.bytes.append(&mut self.default_arguments);
        }
        self.is_closed = true;
    }
}
