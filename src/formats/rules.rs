//! What a format declares about itself. The folds and the logs ask these rules, and know no format by name.

use std::hash::{Hash, Hasher};
use std::ops::{BitOr, Deref};

/// What shows which of several concurrent responses a record belongs to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ToldApartBy {
    Id,
    Model,
    /// Only the first event names the response.
    OpeningEvent,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum EndsBy {
    /// `[DONE]`, after a finish reason or final counts.
    DoneMarker,
    OwnRecord,
    /// A finish reason, and no content after it.
    FinishReason,
}

/// What a finish reason says.
#[derive(Clone, Copy, PartialEq, Eq, Default, Debug)]
pub enum Meaning {
    Stop,
    Length,
    Filter,
    Failure,
    /// The request only loaded or unloaded a model.
    ModelLoad,
    #[default]
    Other,
}

pub const PROMISES_OF_A_CALL: [&str; 4] = ["tool_calls", "tool_use", "tool_call", "function_call"];
/// A finish reason that no format knows is a failure if it holds one of these.
const OF_A_FAILURE: [&str; 5] = ["error", "fail", "timeout", "abort", "malformed"];

/// The habits of one server, among those that speak a format.
#[derive(Clone, Copy, PartialEq, Eq, Default)]
pub struct Dialect(u8);

impl Dialect {
    pub const NONE: Self = Self(0);
    /// Ollama's `/v1` ids are `chatcmpl-` and a number below 999, so two responses in a log may share one.
    pub const REUSES_IDS: Self = Self(1);
    pub const CHANGES_IDS: Self = Self(1 << 1);
    pub const ALWAYS_SENDS_DONE: Self = Self(1 << 2);
    /// When it fails, or a token keeps repeating, it stops without an error.
    pub const STOPS_SILENTLY: Self = Self(1 << 3);
    /// Each chunk holds a token or more, no token is hidden, and a count of 0 is unknown.
    pub const COUNTS_EXACTLY: Self = Self(1 << 4);
    /// Its count has tokens in it that it neither shows nor reports, as with Anthropic's summarised thinking.
    pub const HIDES_TOKENS: Self = Self(1 << 5);
    pub const OMITS_ROLE: Self = Self(1 << 6);

    pub fn has(self, habit: Self) -> bool {
        self.0 & habit.0 != 0
    }
}

impl BitOr for Dialect {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

pub struct Rules {
    pub name: &'static str,
    /// A format that some of this one's records cannot be told from.
    pub sibling: Option<&'static Rules>,
    pub told_apart_by: ToldApartBy,
    pub ends_by: EndsBy,
    /// Events may follow an error, such as `[DONE]`.
    pub goes_on_after_error: bool,
    /// An error inside one of its records is one block's, such as an image's, and the other blocks still come.
    pub fails_by_block: bool,
    /// Unless there is a count of the reasoning, the completion's may include some that was never sent.
    pub may_hide_reasoning: bool,
    /// The first chunk gives the role.
    pub opens_with_role: bool,
    /// A stream without its opening event has lost its start, whatever its counts say.
    pub needs_opening: bool,
    /// Each record has a fine time, and the last says how long the request took.
    pub has_request_window: bool,
    /// A record with the counts follows the finish reason.
    pub has_trailing_counts: bool,
    /// Its finish reasons, in lower case.
    pub reasons: &'static [(Meaning, &'static [&'static str])],
    /// The server's habits, from the fingerprint and the model that a record names.
    pub dialect: fn(&[u8], &[u8]) -> Dialect,
}

impl Rules {
    /// What a format's own rules start from.
    pub const PLAIN: Self = Self {
        name: "",
        sibling: None,
        told_apart_by: ToldApartBy::OpeningEvent,
        ends_by: EndsBy::OwnRecord,
        goes_on_after_error: false,
        fails_by_block: false,
        may_hide_reasoning: false,
        opens_with_role: false,
        needs_opening: false,
        has_request_window: false,
        has_trailing_counts: false,
        reasons: &[],
        dialect: |_, _| Dialect::NONE,
    };
}

/// A format is its rules, which stand in a `static`, so their address tells formats apart.
#[derive(Clone, Copy)]
pub struct Format(pub(super) &'static Rules);

impl Format {
    /// One format stands for both of a pair of siblings.
    #[inline(always)]
    pub fn family(self) -> Self {
        self.0.sibling.map_or(self, Self)
    }

    /// A gateway may pass another format's reason on, so all formats are asked, this one first.
    pub fn meaning_of(self, reason: &str) -> Meaning {
        let class_in = |format: Self| {
            format.0.reasons.iter().find(|(_, words)| words.iter().any(|word| word.eq_ignore_ascii_case(reason)))
        };
        match class_in(self).or_else(|| super::ALL.into_iter().find_map(class_in)) {
            Some(class) => class.0,
            None if OF_A_FAILURE.iter().any(|part| reason.to_ascii_lowercase().contains(part)) => Meaning::Failure,
            None => Meaning::Other,
        }
    }
}

impl Deref for Format {
    type Target = Rules;

    fn deref(&self) -> &Rules {
        self.0
    }
}

impl PartialEq for Format {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.0, other.0)
    }
}

impl Eq for Format {}

impl Hash for Format {
    fn hash<H: Hasher>(&self, state: &mut H) {
        std::ptr::hash(self.0, state);
    }
}
