//! What went wrong, as a kind and a position. The wording lives in Python.

use std::borrow::Cow;

use crate::framing::Position;
use crate::records::{Action, Noise};

/// Later ones of a kind add nothing, and a million bad lines must not fill the memory.
const MAX_OF_A_KIND: usize = 10;

type Kind = Cow<'static, str>;

/// From best to worst.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Default, Debug)]
pub enum Status {
    #[default]
    InProgress,
    Complete,
    Truncated,
    Malformed,
    Error,
}

impl Status {
    pub fn name(self) -> &'static str {
        ["in_progress", "complete", "truncated", "malformed", "error"][self as usize]
    }
}

#[derive(Clone, PartialEq, Debug)]
pub struct Problem {
    pub kind: Kind,
    pub detail: String,
    pub at: Position,
}

#[derive(Clone, Default)]
pub struct Problems {
    pub list: Vec<Problem>,
    /// The worst that they make the response.
    pub status: Status,
}

impl Problems {
    pub fn flag(&mut self, status: Status, kind: impl Into<Kind>, detail: impl Into<String>, at: Position) {
        let kind = kind.into();
        self.status = self.status.max(status);
        if self.list.iter().filter(|problem| problem.kind == kind).count() < MAX_OF_A_KIND {
            self.list.push(Problem { kind, detail: detail.into(), at });
        }
    }

    /// A problem that leaves the status alone.
    pub fn note(&mut self, kind: impl Into<Kind>, detail: impl Into<String>, at: Position) {
        self.flag(Status::InProgress, kind, detail, at);
    }

    pub fn has(&self, kind: &str) -> bool {
        self.list.iter().any(|problem| problem.kind == kind)
    }
}

/// Text after a response's latest record. What it means depends on whether the response goes on.
#[derive(Clone)]
pub struct PendingNoise {
    pub noise: Noise,
    pub at: Position,
    /// It is reported on another response, and matters here only if this one goes on.
    pub is_unowned: bool,
}

impl PendingNoise {
    pub fn is_damage(&self) -> bool {
        matches!(self.noise.action, Action::Torn | Action::Glued | Action::Corrupt | Action::Cut)
    }

    /// A run of NULs harms no response that ends before it, but lines were lost there.
    pub fn is_loss(&self) -> bool {
        self.is_damage() || self.noise.kind == "lost_bytes"
    }

    pub fn join(self, pending: &mut Vec<PendingNoise>) {
        let is_alike =
            |other: &&PendingNoise| other.noise.action == self.noise.action && other.noise.kind == self.noise.kind;
        if pending.iter().filter(is_alike).count() < MAX_OF_A_KIND {
            pending.push(self);
        }
    }

    /// Reports it as standing between two records of the response, or outside them.
    #[cold]
    pub fn report(&self, is_inside: bool, problems: &mut Problems) {
        let PendingNoise { noise, at, is_unowned } = self.clone();
        match noise.action {
            Action::Note => problems.note(noise.kind, noise.detail, at),
            _ if is_inside => problems.flag(Status::Malformed, noise.kind, noise.detail, at),
            _ if is_unowned => {}
            Action::Text => problems.note("outside_text", noise.detail, at),
            Action::Torn | Action::Glued => problems.flag(Status::Truncated, "torn_record", noise.detail, at),
            Action::Cut => problems.flag(Status::Truncated, noise.kind, noise.detail, at),
            _ => problems.flag(Status::Malformed, noise.kind, noise.detail, at),
        }
    }
}
