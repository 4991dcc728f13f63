//! The few operations that every wire format comes down to.

use super::{Dialect, Format, Meaning, Rules, Value};
use crate::json::{Kind, NodeId};

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Channel {
    Text,
    Thinking,
    Refusal,
}

/// The numbers that servers report: counts, the cost, then seconds.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd)]
pub enum Figure {
    Prompt,
    Cached,
    CacheWrites,
    Completion,
    Reasoning,
    Total,
    /// The prompt without what was read from or written to a cache.
    Uncached,
    /// What the server's own tools added to the prompt, where it is counted apart.
    ToolPrompt,
    /// The completion without the reasoning.
    Answer,
    /// The completion so far, in an opening event. It stands only if the response ends without another.
    OpeningCompletion,
    /// The counts of a `timings` object.
    TimedPrompt,
    TimedCache,
    TimedCompletion,
    Cost,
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
    /// A tool of the provider's, which the client runs unless the server turns out to.
    BuiltIn,
    /// The provider runs it.
    Server,
    /// It was taken back, or is a copy of another.
    Withdrawn,
}

#[derive(Clone, Copy, Default)]
pub struct CallPiece {
    /// It begins a call, whatever its key.
    pub opens: bool,
    /// It restates the open call with its key, and its id holds if that had another.
    pub restates: bool,
    /// Its place in a final list of all calls, some of which may have been streamed before.
    pub place: Option<usize>,
    pub key: Option<i64>,
    pub id: Option<NodeId>,
    pub name: Option<NodeId>,
    pub namespace: Option<NodeId>,
    pub arguments: Option<NodeId>,
    pub kind: CallKind,
}

/// `reading.py` of the reference explains each.
#[derive(Clone)]
pub enum Op {
    Choice(i64),
    Add(Channel, NodeId),
    Replace {
        channel: Channel,
        parts: Vec<NodeId>,
        everything: bool,
    },
    Fragments,
    ThinkingField(&'static str),
    Media,
    Call(CallPiece),
    DefaultArguments(NodeId),
    ReplaceArguments(NodeId),
    /// The keys of the members that make up the arguments.
    ArgumentsFrom(Vec<NodeId>),
    PartialArguments(NodeId),
    AbandonCall,
    CloseCall(Option<i64>),
    CallAnswered(NodeId),
    WithdrawUnlistedCalls,
    WithdrawCalls,
    Block(i64),
    CloseBlock(i64),
    DropBlock(Option<i64>),
    Finish(NodeId),
    FinishAs(&'static str),
    NativeFinish(NodeId),
    Figure(Figure, NodeId, f64),
    Keep(&'static str, NodeId),
    /// `Keep`, with a member's key for the tag.
    KeepMember(NodeId),
    KeepInPlace(&'static str, NodeId),
    /// The error, and a code that stands beside it.
    Fail(NodeId, Option<NodeId>),
    WrongType(&'static str),
}

/// When a record ends its response.
#[derive(Clone, Copy, PartialEq, Eq, Default)]
pub enum Ending {
    #[default]
    Never,
    /// It is the record that marks the end.
    Marker,
    /// If every choice has finished.
    IfFinished,
    /// If it is the response's only record, and came in no event.
    IfAlone,
    IfAloneAndFinished,
}

#[derive(Clone, Default)]
pub struct Reading {
    /// `None` for an error or an unknown record.
    pub format: Option<Format>,
    /// The record could as well be of the format's sibling.
    pub only_family_known: bool,
    pub id: Option<NodeId>,
    pub model: Option<NodeId>,
    pub time: Option<NodeId>,
    /// It stays a node, or each fingerprint would need a layout of its own.
    pub fingerprint: Option<NodeId>,
    /// The habits that the record's shape shows.
    pub dialect: Dialect,
    /// The record can only be the first of a response.
    pub opens: bool,
    /// It holds whole messages, so it opens a response unless it came as an event.
    pub is_whole: bool,
    /// If it is a response's first record, nothing of the answer came before it.
    pub shows_start: bool,
    pub has_role: bool,
    pub has_choice: bool,
    pub fails: bool,
    /// It names its type, as an event does.
    pub is_typed: bool,
    pub is_ping: bool,
    /// A line of the program's own log, or a request: it belongs to no response.
    pub is_bystander: bool,
    /// It has fields of the unstreamed body that no operation carries.
    pub is_worth_keeping: bool,
    /// The block that it continues or closes.
    pub within: Option<i64>,
    /// That block needs no start event.
    pub may_open_block: bool,
    /// Its place among the events. Deltas give none, so a run need not read it: the next event shows the same gap.
    pub number: Option<NodeId>,
    pub ending: Ending,
    pub ops: Vec<Op>,
}

impl Reading {
    pub fn is_of(&mut self, rules: &'static Rules) {
        self.format = Some(Format(rules));
    }

    pub fn meaning_of(&self, reason: &str) -> Meaning {
        self.format.map_or(Meaning::Other, |format| format.meaning_of(reason))
    }

    pub fn hides_tokens_if(&mut self, condition: bool) {
        self.dialect = self.dialect | if condition { Dialect::HIDES_TOKENS } else { Dialect::NONE };
    }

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
        for &(figure, key) in keys.iter().filter(|_| parent.exists()) {
            let value = parent.get(key);
            self.push(value.of_kind(Kind::Number).or(value.string()).map(|id| Op::Figure(figure, id, divisor)));
        }
    }

    pub fn keep(&mut self, tag: &'static str, value: Value) {
        self.push(value.operand().map(|id| Op::Keep(tag, id)));
    }

    pub fn keep_in_place(&mut self, tag: &'static str, value: Value) {
        self.push(value.operand().map(|id| Op::KeepInPlace(tag, id)));
    }

    /// Fails the response if `error` says anything, and tells whether it did.
    pub fn fail_on(&mut self, error: Value, code: Value) -> bool {
        let says = |value: Value| match value.kind() {
            Kind::Null | Kind::False => false,
            Kind::String => value.filled().is_some(),
            Kind::Number => value.integer() != Some(0),
            Kind::Array => value.items().next().is_some(),
            _ => true,
        };
        let fails =
            if error.kind() == Kind::Object { error.members().any(|(_, value)| says(value)) } else { says(error) };
        self.push(error.operand().filter(|_| fails).map(|error| Op::Fail(error, code.code())));
        self.fails |= fails;
        fails
    }
}
