//! Writes JSON as `json.dumps(value, ensure_ascii=False, separators=(",", ":"))` does, so that a
//! value that must become text reads the same from both engines.

use std::io::Write;

use hashlink::LinkedHashMap;

use super::tape::{Json, NodeId, Parsed};
use super::token::{FLOAT, Kind};

/// Rewrites `raw`, which is one valid JSON value.
pub fn dump(raw: &[u8], out: &mut Vec<u8>) {
    let mut parsed = Parsed::default();
    write(&parsed.whole(raw).expect("the value has been validated"), 0, out);
}

fn write(json: &Json, id: NodeId, out: &mut Vec<u8>) {
    match json.kind(id) {
        Kind::String => dump_string(&json.string(id), out),
        Kind::Number if json.flags(id) & FLOAT != 0 => out.extend(float(json.token(id).float()).bytes()),
        Kind::Number if json.raw(id) == b"-0" => out.push(b'0'),
        Kind::Array => {
            out.push(b'[');
            for (index, item) in json.children(id).enumerate() {
                out.extend((index > 0).then_some(b','));
                write(json, item, out);
            }
            out.push(b']');
        }
        Kind::Object => {
            let mut members = LinkedHashMap::new();
            for (key, value) in json.members(id) {
                members.replace(json.string(key), value);
            }
            out.push(b'{');
            for (index, (key, value)) in members.into_iter().enumerate() {
                out.extend((index > 0).then_some(b','));
                dump_string(&key, out);
                out.push(b':');
                write(json, value, out);
            }
            out.push(b'}');
        }
        _ => out.extend_from_slice(json.raw(id)),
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
    for &byte in text {
        match byte {
            b'"' | b'\\' => out.extend([b'\\', byte]),
            b'\n' => out.extend(b"\\n"),
            b'\r' => out.extend(b"\\r"),
            b'\t' => out.extend(b"\\t"),
            8 => out.extend(b"\\b"),
            12 => out.extend(b"\\f"),
            ..0x20 => write!(out, "\\u{byte:04x}").expect("a Vec takes every write"),
            _ => out.push(byte),
        }
    }
    out.push(b'"');
}
