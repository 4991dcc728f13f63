//! One of a response's answers: its texts, its calls, and what the next request needs.

use std::borrow::Cow;

use super::calls::Calls;
use crate::formats::Channel;
use crate::json::{dump_string, text};

#[derive(Debug, PartialEq)]
pub struct Delta {
    /// `None` for a tool call.
    pub channel: Option<Channel>,
    pub text: String,
    pub choice: i64,
    pub call: Option<(usize, String)>,
}

#[derive(Clone, Default)]
pub struct Text {
    pub bytes: Vec<u8>,
    /// How much has gone out in deltas.
    sent: usize,
    /// How much is final, or has been copied to the kept values.
    settled: usize,
}

impl Text {
    pub fn clean(&self) -> Cow<'_, str> {
        text::clean(&self.bytes)
    }

    /// What no delta has carried yet. Half a surrogate pair waits for the other, unless it is the end.
    #[inline]
    pub fn unsent(&mut self, is_end: bool) -> String {
        let mut unsent = &self.bytes[self.sent..];
        if let [start @ .., 0xED, 0xA0..0xB0, _] = unsent
            && !is_end
        {
            unsent = start;
        }
        self.sent += unsent.len();
        text::clean(unsent).into_owned()
    }

    /// Replaces what is not final yet, or everything. Deltas cannot be taken back, so they go on
    /// only if `whole` continues them.
    pub fn replace(&mut self, whole: &[u8], everything: bool) {
        let start = if everything { 0 } else { self.settled };
        if !whole.is_empty() {
            if !whole.starts_with(&self.bytes[start..]) {
                self.sent = start + whole.len();
            }
            self.bytes.truncate(start);
            self.bytes.extend_from_slice(whole);
            self.settled = self.bytes.len();
        }
    }
}

#[derive(Clone, Default)]
pub struct Choice {
    pub index: i64,
    /// Indexed by channel.
    pub texts: [Text; 3],
    pub calls: Calls,
    /// The server's own word; empty until it comes.
    pub reason: String,
    pub thinking_field: Option<&'static str>,
    /// `[tag, value, number of the current call],` for each kept value, as JSON.
    pub kept: Vec<u8>,
}

impl Choice {
    pub fn text(&self, channel: Channel) -> &Text {
        &self.texts[channel as usize]
    }

    pub fn raw_finish_reason(&self) -> Option<&str> {
        Some(&*self.reason).filter(|reason| !reason.is_empty())
    }

    pub fn is_empty(&self) -> bool {
        self.texts.iter().all(|text| text.bytes.is_empty()) && self.calls.list.is_empty()
    }

    #[inline]
    pub fn keep(&mut self, tag: &str, raw: &[u8]) {
        if !matches!(raw, [b'[' | b'{', rest @ ..] if text::trim(rest).len() == 1) {
            self.write_kept(tag, raw);
        }
    }

    fn write_kept(&mut self, tag: &str, raw: &[u8]) {
        for piece in [b"[\"", tag.as_bytes(), b"\",", raw] {
            self.kept.extend_from_slice(piece);
        }
        match self.calls.current {
            Some(number) => self.kept.extend(format!(",{number}],").bytes()),
            None => self.kept.extend_from_slice(b",null],"),
        }
    }

    /// Keeps a value after the thinking and the text that came before it.
    pub fn keep_in_place(&mut self, tag: &str, raw: &[u8]) {
        for (channel, name) in [(Channel::Thinking, "thinking"), (Channel::Text, "text")] {
            let Text { bytes, settled, .. } = &mut self.texts[channel as usize];
            let new = &bytes[std::mem::replace(settled, bytes.len())..];
            if !new.is_empty() {
                let mut quoted = Vec::new();
                dump_string(text::clean(new).as_bytes(), &mut quoted);
                self.write_kept(name, &quoted);
            }
        }
        self.keep(tag, raw);
    }

    /// Sends what the texts and calls hold that no delta has carried. Before the end, only the current call can hold any.
    pub fn send(&mut self, is_end: bool, deltas: &mut impl Extend<Delta>) {
        let choice = self.index;
        for channel in [Channel::Thinking, Channel::Text, Channel::Refusal] {
            let buffer = &mut self.texts[channel as usize];
            if buffer.sent < buffer.bytes.len() {
                let text = buffer.unsent(is_end);
                deltas.extend((!text.is_empty()).then_some(Delta { channel: Some(channel), text, choice, call: None }));
            }
        }
        let calls = match self.calls.current {
            Some(current) if !is_end => &mut self.calls.list[current..=current],
            _ => &mut self.calls.list[..],
        };
        deltas.extend(calls.iter_mut().filter_map(|call| call.delta(choice, is_end)));
    }
}
