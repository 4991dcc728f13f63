//! Finds where a JSON document ends, in time linear in its length however it arrives.
//!
//! It follows just enough grammar to notice soon that a document was torn and something else follows.

use crate::json::MAX_DEPTH;

/// How the lines of an event that are not its data begin.
pub const OTHER_FIELDS: [&[u8]; 4] = [b"event:", b":", b"id:", b"retry:"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum End {
    /// The brackets balance after this many bytes.
    Balanced(usize),
    /// The byte here cannot belong to the document.
    Broken(usize),
}

#[derive(Clone)]
pub struct Extent {
    at: usize,
    depth: usize,
    in_string: bool,
    /// The last byte outside strings that was no whitespace.
    previous: u8,
    /// Lines after the first may start with `data:`, or be other fields of the event.
    in_event: bool,
    in_other_field: bool,
    end: Option<End>,
}

impl Default for Extent {
    fn default() -> Self {
        Self::new(0, false)
    }
}

impl Extent {
    pub fn new(start: usize, in_event: bool) -> Self {
        Self { at: start, depth: 0, in_string: false, previous: b'[', in_event, in_other_field: false, end: None }
    }

    /// Goes on from where it stopped; `None` if the end is not in `bytes` yet.
    /// `prefix_in` gives the length of a line's prefix, or `None` while it is too soon to tell.
    pub fn scan(&mut self, bytes: &[u8], prefix_in: impl Fn(&[u8]) -> Option<usize>) -> Option<End> {
        while self.end.is_none() {
            let rest = bytes.get(self.at..)?;
            let byte = *rest.first()?;
            let awaits_value = matches!(self.previous, b'[' | b',' | b':');
            let (mut width, mut fits) = (1, true);
            match byte {
                ..b' ' if self.in_string => fits = false,
                b'\\' if self.in_string => width += usize::from(*rest.get(1)? >= b' '),
                _ if self.in_string => self.in_string = byte != b'"',
                b'\n' | b'\r' => {
                    width += if byte == b'\n' { prefix_in(&rest[1..])? } else { 0 };
                    width += if self.in_event { self.begin_line(&rest[width..])? } else { 0 };
                }
                _ if self.in_other_field => {}
                b' ' | b'\t' => {}
                _ => {
                    match byte {
                        b'"' => (fits, self.in_string) = (awaits_value || self.previous == b'{', true),
                        b'{' | b'[' => (fits, self.depth) = (awaits_value && self.depth < MAX_DEPTH, self.depth + 1),
                        b'}' | b']' => (fits, self.depth) = (self.depth > 0, self.depth.saturating_sub(1)),
                        b',' | b':' => {}
                        _ => fits = !matches!(self.previous, b'"' | b'{' | b'}' | b']'),
                    }
                    self.previous = byte;
                }
            }
            if !fits {
                self.end = Some(End::Broken(self.at));
            } else if self.depth == 0 && !self.in_string && matches!(byte, b'}' | b']') {
                self.end = Some(End::Balanced(self.at + 1));
            }
            self.at += width;
        }
        self.end
    }

    /// How many bytes of an event's next line are its `data:`; `None` while it is too soon to tell.
    fn begin_line(&mut self, line: &[u8]) -> Option<usize> {
        if OTHER_FIELDS.iter().chain([&&b"data:"[..]]).any(|field| field.len() > line.len() && field.starts_with(line))
        {
            return None;
        }
        self.in_other_field = OTHER_FIELDS.iter().any(|field| line.starts_with(field));
        Some(if line.starts_with(b"data:") { 5 } else { 0 })
    }
}
