//! One of a response's answers: its texts, its calls, and what its unstreamed body needs.

use std::collections::VecDeque;

use super::call::Call;
use super::calls::Calls;
use super::text::Text;
use crate::formats::{Channel, Meaning};
use crate::json::{dump_string, text};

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

#[derive(Clone, Default)]
pub struct Choice {
    pub index: i64,
    /// Indexed by channel.
    pub texts: [Text; 3],
    pub calls: Calls,
    /// The server's own word; empty until it comes.
    pub reason: String,
    /// What a relay's upstream said, where that overrules it.
    pub native_reason: Option<String>,
    pub meaning: Meaning,
    /// Content has followed a finish reason; and it has followed the latest one.
    pub has_gone_on: bool,
    pub is_reopened: bool,
    /// It has an image, audio, or what the server's tools gave.
    pub has_media: bool,
    /// Its text comes in pieces that look like whole messages.
    pub is_in_fragments: bool,
    pub thinking_field: Option<&'static str>,
    /// `[tag, value, number of the current call],` for each kept value, as JSON.
    pub kept: Vec<u8>,
}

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

    /// `tag` is the content of a JSON string.
    #[inline]
    pub fn keep(&mut self, tag: &[u8], raw: &[u8]) {
        if !matches!(raw, [b'[' | b'{', rest @ ..] if text::trim(rest).len() == 1) {
            write_kept(&mut self.kept, tag, self.calls.current, |out| out.extend_from_slice(raw));
        }
    }

    /// Keeps a value after the thinking and the text that came before it.
    pub fn keep_in_place(&mut self, tag: &str, raw: &[u8]) {
        for (channel, name) in [(Channel::Thinking, "thinking"), (Channel::Text, "text")] {
            let Text { bytes, settled, .. } = &mut self.texts[channel as usize];
            let new = &bytes[std::mem::replace(settled, bytes.len())..];
            if !new.is_empty() {
                write_kept(&mut self.kept, name.as_bytes(), self.calls.current, |out| {
                    dump_string(text::clean(new).as_bytes(), out)
                });
            }
        }
        self.keep(tag.as_bytes(), raw);
    }

    /// Sends what its texts and calls hold that no delta has carried.
    #[inline(always)]
    pub fn send(&mut self, is_end: bool, deltas: &mut VecDeque<Delta>) {
        let choice = self.index;
        for channel in [Channel::Thinking, Channel::Text, Channel::Refusal] {
            let buffer = &mut self.texts[channel as usize];
            if buffer.has_unsent() {
                let text = buffer.unsent(is_end);
                deltas.extend((!text.is_empty()).then_some(Delta { kind: DeltaKind::Of(channel), text, choice }));
            }
        }
        if !self.calls.list.is_empty() {
            self.calls.send(choice, is_end, deltas);
        }
    }
}
