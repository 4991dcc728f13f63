//! The few operations that every wire format comes down to.

use super::Value;
use crate::json::{Kind, NodeId};

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub enum Format {
    OllamaChat,
    OllamaGenerate,
    OpenAiChat,
    OpenAiCompletions,
    OpenAiResponses,
    Anthropic,
    Gemini,
}

impl Format {
    pub fn name(self) -> &'static str {
        match self {
            Self::OllamaChat => "ollama-chat",
            Self::OllamaGenerate => "ollama-generate",
            Self::OpenAiChat => "openai-chat",
            Self::OpenAiCompletions => "openai-completions",
            Self::OpenAiResponses => "openai-responses",
            Self::Anthropic => "anthropic",
            Self::Gemini => "gemini",
        }
    }

    pub fn is_ollama(self) -> bool {
        matches!(self, Self::OllamaChat | Self::OllamaGenerate)
    }

    /// Whether it is one of the two formats with `choices` and `[DONE]`.
    pub fn has_choices(self) -> bool {
        matches!(self, Self::OpenAiChat | Self::OpenAiCompletions)
    }

    /// Whether a response opens with an event, and its deltas then name no response.
    pub fn has_events(self) -> bool {
        matches!(self, Self::OpenAiResponses | Self::Anthropic)
    }

    /// One format stands for both of a pair that some records cannot tell apart.
    pub fn family(self) -> Self {
        match self {
            Self::OllamaGenerate => Self::OllamaChat,
            Self::OpenAiCompletions => Self::OpenAiChat,
            other => other,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Channel {
    Text,
    Thinking,
    Refusal,
}

/// The numbers that servers report: counts, then seconds.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd)]
pub enum Figure {
    Prompt,
    Cached,
    Completion,
    Reasoning,
    /// Parts of the prompt and of the completion, where a server gives no sum.
    Uncached,
    CacheWrites,
    Answer,
    /// The counts of a `timings` object.
    TimedPrompt,
    TimedCache,
    TimedCompletion,
    GenerationSeconds,
    PromptSeconds,
    LoadSeconds,
    TotalSeconds,
    ClaimedPromptSpeed,
}

#[derive(Clone, Copy, PartialEq, Eq, Default, Debug)]
pub enum CallKind {
    #[default]
    Function,
    /// Its input is free text.
    Custom,
    /// The provider runs it.
    Server,
}

#[derive(Clone, Copy, Default)]
pub struct CallPiece {
    pub opens: bool,
    pub key: Option<i64>,
    pub id: Option<NodeId>,
    pub name: Option<NodeId>,
    pub arguments: Option<NodeId>,
    pub kind: CallKind,
}

#[derive(Clone)]
pub enum Op {
    /// What follows is about this choice. Until then it is about choice 0.
    Choice(i64),
    Add(Channel, NodeId),
    /// The final form of what was added since the last `Replace`, or of everything.
    Replace {
        channel: Channel,
        parts: Vec<NodeId>,
        everything: bool,
    },
    ThinkingField(&'static str),
    /// Adds to a call; the next four are about that call.
    Call(CallPiece),
    /// Arguments that count if no others come.
    DefaultArguments(NodeId),
    ReplaceArguments(NodeId),
    PartialArguments(NodeId),
    /// Closes the call with this key, or the current one.
    CloseCall(Option<i64>),
    /// The provider has run the call with this id.
    CallAnswered(NodeId),
    ForgetCalls,
    Finish(NodeId),
    FinishAs(&'static str),
    /// A number, and what to divide it by.
    Figure(Figure, NodeId, f64),
    /// A value that the next request or the caller may need, under a tag.
    Keep(&'static str, NodeId),
    /// The same, and its place in the text matters.
    KeepInPlace(&'static str, NodeId),
    Block(i64),
    Fail(NodeId),
    WrongType(&'static str),
}

#[derive(Clone, Copy, PartialEq, Eq, Default)]
pub enum Ending {
    #[default]
    No,
    Marker,
    /// A whole body has no marker: it has ended if every choice has finished.
    IfWholeBody,
}

#[derive(Clone, Default)]
pub struct Reading {
    /// `None` for an error or an unknown record.
    pub format: Option<Format>,
    /// The record shows only the format's family.
    pub only_family_known: bool,
    pub id: Option<NodeId>,
    pub model: Option<NodeId>,
    pub time: Option<NodeId>,
    pub fingerprint: Option<NodeId>,
    /// The record can only be the first of a response.
    pub opens: bool,
    /// It holds whole messages, so it opens a response unless it came as an event.
    pub is_whole: bool,
    pub has_role: bool,
    pub has_choice: bool,
    pub from_groq: bool,
    pub fails: bool,
    /// It names its type, as an event does.
    pub is_typed: bool,
    pub is_ping: bool,
    /// The block that it continues or closes.
    pub within: Option<i64>,
    pub ending: Ending,
    pub ops: Vec<Op>,
}

impl Reading {
    pub fn push(&mut self, op: impl Into<Option<Op>>) {
        self.ops.extend(op.into());
    }

    /// Whether the value is present and of this kind. Another kind is a fault.
    pub fn expect(&mut self, value: Value, kind: Kind, name: &'static str) -> bool {
        if value.exists() && value.kind() != kind {
            self.push(Op::WrongType(name));
        }
        value.kind() == kind
    }

    /// The objects in a list. Anything else in it, or in its place, is a fault.
    pub fn objects<'a>(&mut self, parent: Value<'a>, key: &'static str) -> Vec<Value<'a>> {
        let list = parent.get(key);
        self.expect(list, Kind::Array, key);
        list.items().filter(|&item| self.expect(item, Kind::Object, key)).collect()
    }

    pub fn string(&mut self, parent: Value, key: &'static str) -> Option<NodeId> {
        let value = parent.get(key);
        self.expect(value, Kind::String, key);
        value.string()
    }

    pub fn index(&mut self, parent: Value, key: &'static str) -> Option<i64> {
        let value = parent.get(key);
        if value.exists() && value.integer().is_none() {
            self.push(Op::WrongType(key));
        }
        value.integer()
    }

    pub fn add(&mut self, channel: Channel, parent: Value, key: &'static str) {
        let text = self.string(parent, key);
        self.push(text.map(|text| Op::Add(channel, text)));
    }

    pub fn replace(&mut self, channel: Channel, parts: Vec<NodeId>, everything: bool) {
        self.push(Op::Replace { channel, parts, everything });
    }

    pub fn finish(&mut self, reason: Value) {
        self.push(reason.operand().map(Op::Finish));
    }

    pub fn figures(&mut self, parent: Value, divisor: f64, keys: &[(Figure, &str)]) {
        for &(figure, key) in keys {
            self.push(parent.get(key).of_kind(Kind::Number).map(|id| Op::Figure(figure, id, divisor)));
        }
    }

    pub fn keep(&mut self, tag: &'static str, value: Value) {
        self.push(value.operand().map(|id| Op::Keep(tag, id)));
    }

    pub fn keep_in_place(&mut self, tag: &'static str, value: Value) {
        self.push(value.operand().map(|id| Op::KeepInPlace(tag, id)));
    }

    /// Fails the response if `error` says anything, and tells whether it did.
    pub fn fail_on(&mut self, error: Value) -> bool {
        let message = match error.kind() {
            Kind::Null | Kind::False => None,
            Kind::String => error.filled(),
            _ => error.operand(),
        };
        self.push(message.map(Op::Fail));
        self.fails |= message.is_some();
        message.is_some()
    }
}
