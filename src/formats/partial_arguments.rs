//! Turns Vertex's `partialArgs`, values that come in document order with a path each, into JSON text.

use std::collections::HashSet;

use super::Value;
use crate::json::{self, Kind, MAX_DEPTH, Parsed};

#[derive(Clone, PartialEq, Eq, Hash)]
enum Step {
    Key(Vec<u8>),
    Index(u64),
}

#[derive(Clone, Default)]
pub struct PartialArguments {
    /// The way to the latest value, with the steps taken so far in each open container.
    path: Vec<(Step, HashSet<Step>)>,
    in_string: bool,
}

/// Reads `$.key[0]['other key']`.
fn steps(path: &[u8]) -> Option<Vec<Step>> {
    let mut rest = path.strip_prefix(b"$")?;
    let mut steps = Vec::new();
    while !rest.is_empty() {
        let end = |text: &[u8], stops: &[u8]| text.iter().position(|byte| stops.contains(byte));
        let (step, after) = match rest {
            [b'.', text @ ..] => {
                let (key, after) = text.split_at(end(text, b".[").unwrap_or(text.len()));
                (Step::Key(key.to_vec()), after)
            }
            [b'[', quote @ (b'\'' | b'"'), text @ ..] => {
                let (key, after) = quoted_name(text, *quote)?;
                (Step::Key(key), after.strip_prefix(b"]")?)
            }
            [b'[', text @ ..] => {
                let (digits, after) = text.split_at(end(text, b"]")?);
                let is_number = digits.len() <= 9 && digits.iter().all(u8::is_ascii_digit);
                (Step::Index(str::from_utf8(digits).ok().filter(|_| is_number)?.parse().ok()?), &after[1..])
            }
            _ => return None,
        };
        steps.push(step);
        rest = after;
    }
    (1..=MAX_DEPTH).contains(&steps.len()).then_some(steps)
}

/// The name before the closing `quote`, and what follows that. RFC 9535 has JSON's escapes, and `\'`.
fn quoted_name(mut text: &[u8], quote: u8) -> Option<(Vec<u8>, &[u8])> {
    let mut as_json = vec![b'"'];
    loop {
        let (piece, length) = match *text {
            [first, ..] if first == quote => break,
            [b'\\', b'\'', ..] => (&b"'"[..], 2),
            [b'\\', _, ..] => (&text[..2], 2),
            [b'"', ..] => (&b"\\\""[..], 1),
            _ => (text.get(..1)?, 1),
        };
        as_json.extend_from_slice(piece);
        text = &text[length..];
    }
    as_json.push(b'"');
    Some((Parsed::default().whole(&as_json)?.string(0).into_owned(), &text[1..]))
}

impl PartialArguments {
    /// Writes the values of a `partialArgs` list, and tells whether each had a place.
    pub fn add(&mut self, raw: &[u8], out: &mut Vec<u8>) -> bool {
        let mut parsed = Parsed::default();
        let json = parsed.whole(raw).expect("the list has been validated");
        Value::root(&json).items().all(|item| {
            let Some(steps) = steps(&item.first_of(&["jsonPath", "json_path"]).text()) else { return false };
            let text = item.first_of(&["stringValue", "string_value"]);
            let is_string = text.kind() == Kind::String;
            let continues = is_string && self.in_string && self.path.iter().map(|(step, _)| step).eq(&steps);
            if !continues && !self.move_to(steps, out) {
                return false;
            }
            if is_string {
                // The string stays open: its closing quote is written when the path moves on.
                let mut quoted = Vec::new();
                json::dump_string(&text.text(), &mut quoted);
                out.extend_from_slice(&quoted[usize::from(continues)..quoted.len() - 1]);
                self.in_string = true;
            } else {
                let value = item.first_of(&["numberValue", "number_value", "boolValue", "bool_value"]).operand();
                json::dump(value.map_or(b"null", |id| json.raw(id)), out);
            }
            true
        })
    }

    fn close_to(&mut self, depth: usize, out: &mut Vec<u8>) {
        out.extend(std::mem::take(&mut self.in_string).then_some(b'"'));
        let closed = self.path.drain(depth.min(self.path.len())..).rev();
        out.extend(closed.map(|(step, _)| if matches!(step, Step::Key(_)) { b'}' } else { b']' }));
    }

    /// Fails on a path that goes back, or that skips an item.
    fn move_to(&mut self, steps: Vec<Step>, out: &mut Vec<u8>) -> bool {
        let shared = self.path.iter().zip(&steps).take_while(|((old, _), new)| old == *new).count();
        if shared == steps.len() || shared > 0 && shared == self.path.len() {
            return false;
        }
        self.close_to(shared + 1, out);
        for (depth, step) in steps.into_iter().enumerate().skip(shared) {
            if depth == self.path.len() {
                out.push(if matches!(step, Step::Key(_)) { b'{' } else { b'[' });
                self.path.push((step.clone(), HashSet::new()));
            } else {
                out.push(b',');
            }
            let (latest, taken) = &mut self.path[depth];
            match (&step, &*latest) {
                (Step::Key(key), Step::Key(_)) if !taken.contains(&step) => {
                    json::dump_string(key, out);
                    out.push(b':');
                }
                (Step::Index(index), Step::Index(_)) if *index == taken.len() as u64 => {}
                _ => return false,
            }
            taken.insert(step.clone());
            *latest = step;
        }
        true
    }

    pub fn close(mut self, out: &mut Vec<u8>) {
        self.close_to(0, out);
    }
}
