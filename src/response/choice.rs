//! One of a response's answers: its texts, its calls, and what its unstreamed body needs.

use std::collections::VecDeque;

use super::call::Call;
use super::calls::Calls;
use super::fold::USUAL_BYTES;
use super::text::Text;
use crate::formats::{Channel, Meaning, Op, as_text};
use crate::json::{Kind, NodeId, dump_string, text};
use crate::records::Record;

pub enum DeltaKind {
    Of(Channel),
    /// The call's place among those offered, its name and its id, and all of it once it is finished.
    Call(usize, String, String, Option<Box<Call>>),
}

pub struct Delta {
    pub kind: DeltaKind,
    pub text: String,
    pub choice: i64,
}

/// `choice.py` of the reference explains the fields.
#[derive(Clone, Default)]
pub struct Choice {
    pub index: i64,
    /// Indexed by channel.
    pub texts: [Text; 3],
    pub calls: Calls,
    pub reason: String,
    native_reason: Option<String>,
    pub meaning: Meaning,
    pub has_gone_on: bool,
    pub is_reopened: bool,
    pub has_media: bool,
    is_in_fragments: bool,
    pub thinking_field: Option<&'static str>,
    /// `[tag, value, number of the current call],` for each kept value, as JSON.
    pub kept: Vec<u8>,
}

/// `tag` is the content of a JSON string.
fn write_kept(kept: &mut Vec<u8>, tag: &[u8], call: Option<usize>, write_value: impl FnOnce(&mut Vec<u8>)) {
    [b"[\"", tag, b"\","].iter().for_each(|piece| kept.extend_from_slice(piece));
    write_value(kept);
    match call {
        Some(number @ ..10) => kept.extend_from_slice(&[b',', b'0' + number as u8, b']', b',']),
        Some(number) => kept.extend(format!(",{number}],").bytes()),
        None => kept.extend_from_slice(b",null],"),
    }
}

impl Choice {
    pub fn has(&self, channel: Channel) -> bool {
        !self.texts[channel as usize].bytes.is_empty()
    }

    /// The word that has its meaning.
    pub fn cause(&self) -> &str {
        self.native_reason.as_deref().unwrap_or(&self.reason)
    }

    pub fn raw_finish_reason(&self) -> Option<&str> {
        Some(&*self.reason).filter(|reason| !reason.is_empty())
    }

    pub fn is_empty(&self) -> bool {
        self.texts.iter().all(|text| text.bytes.is_empty()) && self.calls.list.is_empty() && !self.has_media
    }

    /// Tells whether the string added to the answer.
    #[inline(always)]
    pub fn add(&mut self, channel: Channel, string: NodeId, record: &Record) -> bool {
        let text = &mut self.texts[channel as usize].bytes;
        if text.capacity() == 0 && !record.json.content(string).is_empty() {
            *text = Vec::with_capacity(USUAL_BYTES);
        }
        let (before, call) = (text.len(), || self.calls.with_key(Some(record.reading.within?)));
        record.json.append_string(string, text);
        // White space in a call's block, as some servers send between two calls, begins no text.
        if before == 0 && call().is_some_and(|call| !self.calls.list[call].is_closed) && text::trim(text).is_empty() {
            text.clear();
        }
        text.len() > before
    }

    /// Runs any other operation, and tells the same.
    pub fn run(&mut self, op: &Op, record: &Record) -> bool {
        let Record { json, reading, .. } = *record;
        match *op {
            Op::Call(ref piece) => return self.calls.add(piece, json),
            Op::Replace { channel, ref parts, everything } => {
                let text = &mut self.texts[channel as usize];
                let before = text.bytes.len();
                parts.iter().for_each(|&part| json.append_string(part, &mut text.bytes));
                if !self.is_in_fragments || text.is_restated_from(0, before) {
                    text.replace_by_tail(before, everything);
                }
            }
            Op::Fragments => self.is_in_fragments = true,
            Op::ThinkingField(field) => self.thinking_field = self.thinking_field.or(Some(field)),
            Op::Media => self.has_media = true,
            Op::DropBlock(_) => {
                self.texts.iter_mut().for_each(Text::drop_unsettled);
                self.keep(b"dropped", b"true");
            }
            Op::NativeFinish(id) => {
                let reason = as_text(json, id);
                let meaning = reading.meaning_of(&reason);
                if matches!(meaning, Meaning::Failure | Meaning::Length) && meaning != self.meaning {
                    (self.native_reason, self.meaning) = (Some(reason), meaning);
                }
            }
            Op::Finish(id) if json.kind(id) != Kind::False => self.finish(as_text(json, id), record),
            Op::FinishAs(reason) => self.finish(reason.into(), record),
            Op::Keep(tag, id) => self.keep(tag.as_bytes(), json.raw(id)),
            Op::KeepMember(key) => self.keep(&[b".", json.content(key)].concat(), json.raw(key + 1)),
            Op::KeepInPlace(tag, id) => {
                for (channel, name) in [(Channel::Thinking, "thinking"), (Channel::Text, "text")] {
                    let Text { bytes, settled, .. } = &mut self.texts[channel as usize];
                    let new = &bytes[std::mem::replace(settled, bytes.len())..];
                    let write = |out: &mut _| dump_string(text::clean(new).as_bytes(), out);
                    if !new.is_empty() {
                        write_kept(&mut self.kept, name.as_bytes(), self.calls.current, write);
                    }
                }
                self.keep(tag.as_bytes(), json.raw(id));
            }
            _ => {}
        }
        false
    }

    fn finish(&mut self, reason: String, record: &Record) {
        // Some servers spell a missing reason out.
        if !matches!(&*reason, "" | "null" | "None") {
            (self.reason, self.is_reopened, self.calls.left) = (reason, false, self.calls.current);
            self.meaning = record.reading.meaning_of(self.cause());
        }
    }

    fn keep(&mut self, tag: &[u8], raw: &[u8]) {
        if !matches!(raw, [b'[' | b'{', rest @ ..] if text::trim(rest).len() == 1) {
            write_kept(&mut self.kept, tag, self.calls.current, |out| out.extend_from_slice(raw));
        }
    }

    /// Sends what its texts and calls hold that no delta has carried.
    #[inline(always)]
    pub fn send(&mut self, is_end: bool, deltas: &mut VecDeque<Delta>) {
        let choice = self.index;
        for channel in [Channel::Thinking, Channel::Text, Channel::Refusal] {
            if self.texts[channel as usize].has_unsent() {
                let text = self.texts[channel as usize].unsent(is_end);
                deltas.extend((!text.is_empty()).then_some(Delta { kind: DeltaKind::Of(channel), text, choice }));
            }
        }
        if !self.calls.list.is_empty() {
            self.calls.send(choice, is_end, deltas);
        }
    }
}
