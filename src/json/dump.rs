//! Writes JSON as `json.dumps(value, ensure_ascii=False, separators=(",", ":"))` does, so that a
//! value that must become text reads the same from both engines.

use std::io::Write;

use super::compact::append_without_spaces;
use super::tape::{Json, NodeId, Parsed};
use super::text;
use super::token::{CODE_POINTS, ESCAPED, FLOAT, Kind, Token};

/// What is still to be written. A list of these takes the place of recursion, for which a stack may be too small.
enum Pending {
    Node(NodeId),
    Byte(u8),
}

/// Rewrites `raw`, which is one valid JSON value, with its numbers as Python spells them.
pub fn dump(raw: &[u8], out: &mut Vec<u8>) {
    let mut parsed = Parsed::default();
    let json = parsed.whole(raw).expect("the value has been validated");
    write_value(&json, 0, &mut Vec::new(), out, |token, out| match token.kind {
        Kind::Number if token.flags & FLOAT != 0 => out.extend(float(token.float()).bytes()),
        Kind::Number if token.raw() == b"-0" => out.push(b'0'),
        _ => write_scalar(token, &mut Vec::new(), out),
    });
}

/// As `dump`, but a number keeps its spelling. Reusing it saves the allocations.
#[derive(Default)]
pub struct Dumper {
    parsed: Parsed,
    pending: Vec<Pending>,
    text: Vec<u8>,
}

impl Dumper {
    #[inline]
    pub fn dump(&mut self, token: Token, out: &mut Vec<u8>) {
        if token.kind.is_container() {
            self.dump_container(token, out)
        } else {
            write_scalar(token, &mut self.text, out)
        }
    }

    /// As `dump`. What has been learnt of the record spares a second parse.
    #[inline]
    pub fn dump_node(&mut self, json: &Json, id: NodeId, out: &mut Vec<u8>) {
        let token = json.token(id);
        if !token.kind.is_container() {
            write_scalar(token, &mut self.text, out);
        } else if !self.has_distinct_keys(json, id) || !append_if_normal(token, out) {
            self.rewrite(token, out);
        }
    }

    /// `false` if it is not quick to tell.
    fn has_distinct_keys(&mut self, json: &Json, id: NodeId) -> bool {
        if !json.from_layout {
            return has_distinct_keys(json, id);
        }
        // No record with a repeated key becomes a layout.
        json.fillings_in(id).all(|token| !token.kind.is_container() || self.holds_distinct_keys(token))
    }

    fn holds_distinct_keys(&mut self, container: Token) -> bool {
        memchr::memchr(b'{', container.raw()).is_none() || has_distinct_keys(&reparsed(&mut self.parsed, container), 0)
    }

    #[inline(never)]
    fn dump_container(&mut self, token: Token, out: &mut Vec<u8>) {
        if !self.holds_distinct_keys(token) || !append_if_normal(token, out) {
            self.rewrite(token, out);
        }
    }

    #[inline(never)]
    fn rewrite(&mut self, container: Token, out: &mut Vec<u8>) {
        let Self { parsed, pending, text } = self;
        write_value(&reparsed(parsed, container), 0, pending, out, |token, out| write_scalar(token, text, out));
    }
}

fn reparsed<'a>(parsed: &'a mut Parsed, token: Token<'a>) -> Json<'a> {
    parsed.prefix(token.onwards(), true).expect("a token has been validated")
}

/// Of the objects in a value that was parsed in full.
fn has_distinct_keys(json: &Json, id: NodeId) -> bool {
    (id..json.tape[id as usize].next).all(|id| json.kind(id) != Kind::Object || json.has_plainly_distinct_keys(id))
}

/// Appends a container whose keys are distinct, unless it has an escape that may have to be respelt.
fn append_if_normal(token: Token, out: &mut Vec<u8>) -> bool {
    let start = out.len();
    let has_optional_escape = append_without_spaces(token.bytes, token.len, out);
    if has_optional_escape {
        out.truncate(start);
    }
    !has_optional_escape
}

fn write_value(
    json: &Json,
    node: NodeId,
    pending: &mut Vec<Pending>,
    out: &mut Vec<u8>,
    mut write_scalar: impl FnMut(Token, &mut Vec<u8>),
) {
    pending.push(Pending::Node(node));
    while let Some(next) = pending.pop() {
        match next {
            Pending::Byte(byte) => out.push(byte),
            Pending::Node(id) if json.kind(id).is_container() => {
                let start = pending.len();
                list_parts(json, id, pending);
                pending[start..].reverse();
            }
            Pending::Node(id) => write_scalar(json.token(id), out),
        }
    }
}

fn list_parts(json: &Json, container: NodeId, parts: &mut Vec<Pending>) {
    use Pending::{Byte, Node};
    let [open, close] = if json.kind(container) == Kind::Array { *b"[]" } else { *b"{}" };
    parts.push(Byte(open));
    if open == b'[' {
        parts.extend(json.children(container).flat_map(|item| [Node(item), Byte(b',')]));
    } else {
        let members = json.distinct_members(container);
        parts.extend(members.flat_map(|(key, value)| [Node(key), Byte(b':'), Node(value), Byte(b',')]));
    }
    parts.pop_if(|last| matches!(last, Byte(b',')));
    parts.push(Byte(close));
}

#[inline]
fn write_scalar(token: Token, text: &mut Vec<u8>, out: &mut Vec<u8>) {
    if token.kind == Kind::String && token.flags & ESCAPED != 0 && has_optional_escape(token) {
        text.clear();
        token.append_to(text);
        dump_string(text, out);
    } else {
        text::append(token.bytes, token.len, 0, out);
    }
}

/// `true` for some that have none.
fn has_optional_escape(string: Token) -> bool {
    string.flags & CODE_POINTS != 0 || memchr::memchr_iter(b'/', string.raw()).any(|at| string.bytes[at - 1] == b'\\')
}

fn float(value: f64) -> String {
    // Rust and Python agree on the digits and on when to use an exponent, but not on its spelling.
    let text = format!("{value:?}");
    match text.split_once('e').and_then(|(digits, power)| Some((digits, power.parse::<i32>().ok()?))) {
        Some((digits, power)) => format!("{digits}e{power:+03}"),
        None => text.replace("inf", "Infinity"),
    }
}

pub fn dump_string(text: &[u8], out: &mut Vec<u8>) {
    out.push(b'"');
    let mut rest = text;
    while let Some(plain) = super::scan::first_to_escape(rest) {
        out.extend_from_slice(&rest[..plain]);
        let byte = rest[plain];
        rest = &rest[plain + 1..];
        match byte {
            b'"' | b'\\' => out.extend([b'\\', byte]),
            b'\n' => out.extend(b"\\n"),
            b'\r' => out.extend(b"\\r"),
            b'\t' => out.extend(b"\\t"),
            8 => out.extend(b"\\b"),
            12 => out.extend(b"\\f"),
            _ => write!(out, "\\u{byte:04x}").expect("a Vec takes every write"),
        }
    }
    out.extend_from_slice(rest);
    out.push(b'"');
}

/// Writes the lone surrogates from `start` on as escapes again, which makes it UTF-8 with no loss.
pub fn escape_surrogates(out: &mut Vec<u8>, start: usize) {
    if memchr::memchr(0xED, &out[start..]).is_some() && text::validated(&out[start..]).is_none() {
        let mut rest = &out.split_off(start)[..];
        while let [first, ..] = *rest {
            match text::surrogate(rest) {
                Some(point) => write!(out, "\\u{point:04x}").expect("a Vec takes every write"),
                None => out.push(first),
            }
            rest = &rest[text::surrogate(rest).map_or(1, |_| 3)..];
        }
    }
}
