//! What went wrong, as a kind and a position. The wording lives in Python.

use std::borrow::Cow;

use crate::framing::{Action, Aside, Position};

/// Later ones of a kind add nothing, and a million bad lines must not fill the memory.
const MAX_OF_A_KIND: usize = 10;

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
    pub kind: Cow<'static, str>,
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
    pub fn flag(
        &mut self,
        status: Status,
        kind: impl Into<Cow<'static, str>>,
        detail: impl Into<String>,
        at: Position,
    ) {
        let kind = kind.into();
        self.status = self.status.max(status);
        if self.list.iter().filter(|problem| problem.kind == kind).count() < MAX_OF_A_KIND {
            self.list.push(Problem { kind, detail: detail.into(), at });
        }
    }

    /// A problem that leaves the status alone.
    pub fn note(&mut self, kind: impl Into<Cow<'static, str>>, detail: impl Into<String>, at: Position) {
        self.flag(Status::InProgress, kind, detail, at);
    }

    pub fn has(&self, kind: &str) -> bool {
        self.list.iter().any(|problem| problem.kind == kind)
    }
}

/// Text after a response's latest record. What it means depends on whether the response goes on.
#[derive(Clone)]
pub struct Flaw {
    pub aside: Aside,
    pub at: Position,
    /// It is reported on another response, and matters here only if this one goes on.
    pub is_suspicion: bool,
}

impl Flaw {
    pub fn is_damage(&self) -> bool {
        matches!(self.aside.action, Action::Torn | Action::Glued | Action::Corrupt | Action::Cut)
    }

    pub fn is_torn(&self) -> bool {
        matches!(self.aside.action, Action::Torn | Action::Glued)
    }

    pub fn join(self, pending: &mut Vec<Flaw>) {
        let is_alike = |other: &&Flaw| other.aside.action == self.aside.action && other.aside.kind == self.aside.kind;
        if pending.iter().filter(is_alike).count() < MAX_OF_A_KIND {
            pending.push(self);
        }
    }

    /// Reports it as standing between two records of the response, or outside them.
    pub fn report(self, is_inside: bool, problems: &mut Problems) {
        let Flaw { aside, at, is_suspicion } = self;
        match aside.action {
            Action::Note => problems.note(aside.kind, aside.detail, at),
            _ if is_inside => problems.flag(Status::Malformed, aside.kind, aside.detail, at),
            _ if is_suspicion => {}
            Action::Text => problems.note("outside_text", aside.detail, at),
            Action::Torn | Action::Glued => problems.flag(Status::Truncated, "torn_record", "", at),
            Action::Cut => problems.flag(Status::Truncated, aside.kind, aside.detail, at),
            _ => problems.flag(Status::Malformed, aside.kind, aside.detail, at),
        }
    }
}
