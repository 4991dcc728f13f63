//! Writes JSON as `json.dumps(value, ensure_ascii=False, separators=(",", ":"))` does, so that a
//! value that must become text reads the same from both engines.

use std::io::Write;

use super::tape::{Json, NodeId, Parsed};
use super::token::{ESCAPED, FLOAT, Kind, Token};

/// What is still to be written. A list of these takes the place of recursion, for which a stack may be too small.
enum Pending {
    Node(NodeId),
    Byte(u8),
}

/// Rewrites `raw`, which is one valid JSON value.
pub fn dump(raw: &[u8], out: &mut Vec<u8>) {
    let mut parsed = Parsed::default();
    let json = parsed.whole(raw).expect("the value has been validated");
    let mut pending = vec![Pending::Node(0)];
    while let Some(next) = pending.pop() {
        match next {
            Pending::Byte(byte) => out.push(byte),
            Pending::Node(id) if json.kind(id).is_container() => {
                let start = pending.len();
                list_parts(&json, id, &mut pending);
                pending[start..].reverse();
            }
            Pending::Node(id) => dump_token(json.token(id), out),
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
        parts.extend(members.into_iter().flat_map(|(key, value)| [Node(key), Byte(b':'), Node(value), Byte(b',')]));
    }
    parts.pop_if(|last| matches!(last, Byte(b',')));
    parts.push(Byte(close));
}

/// As `dump`, which a scalar need not be parsed again for.
pub fn dump_token(token: Token, out: &mut Vec<u8>) {
    match token.kind {
        Kind::Array | Kind::Object => dump(token.raw(), out),
        Kind::String if token.flags & ESCAPED != 0 => {
            let mut text = Vec::new();
            token.append_to(&mut text);
            dump_string(&text, out);
        }
        Kind::Number if token.flags & FLOAT != 0 => out.extend(float(token.float()).bytes()),
        Kind::Number if token.raw() == b"-0" => out.push(b'0'),
        _ => out.extend_from_slice(token.raw()),
    }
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
    while let Some(plain) = rest.iter().position(|&byte| matches!(byte, b'"' | b'\\' | ..0x20)) {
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
