//! What it takes to show that a log can be cut in two, and the parts read apart.
//!
//! The earlier part leaves an [`OpenAtCut`]: the little that later records could still meet. Each later
//! part leaves a [`LookedFor`]: what its records could have met. Python compares the two.

use std::collections::HashMap;

use super::state::{Key, Log};
use crate::formats::Dialect;
use crate::framing::Position;
use crate::json::text;
use crate::records::Record;

pub struct OpenAtCut {
    /// Where the response that has just begun starts; the cut lies there.
    pub at: Position,
    /// The ids of responses that were cut off earlier. One that its server may reuse comes with its time, since
    /// a role and another time begin it anew.
    pub silent: Vec<(String, Option<i64>)>,
    /// Whether some response that opens with a role was given up, so that its remains would be known.
    pub has_lost_ids: bool,
    /// The end of the latest response with a request window that was cut off or mixed.
    pub lost_until: Option<i64>,
}

#[derive(Default)]
pub struct LookedFor {
    /// The ids that began a response, each with its first time if it came with a role.
    pub openings: HashMap<String, Option<i64>>,
    /// A record looked for an earlier response by more than its id.
    pub reaches_back: bool,
    pub earliest_window: Option<i64>,
}

impl LookedFor {
    pub(super) fn note_opening(&mut self, key: &Key, record: &Record) {
        let reading = record.reading;
        if key.has_id() {
            let time = if reading.has_role { record.time() } else { None };
            self.openings.entry(text::clean(&key.name).into_owned()).or_insert(time);
            self.reaches_back |=
                reading.format.is_some_and(|format| format.opens_with_role) && reading.has_choice && !reading.has_role;
        }
    }

    pub(super) fn note_window(&mut self, start: i64) {
        self.earliest_window = Some(self.earliest_window.map_or(start, |earliest| earliest.min(start)));
    }
}

impl Log {
    /// Makes it the log of a later part, which notes what its records look for.
    pub fn begin_at_cut(&mut self) {
        (self.looked_for, self.has_emitted) = (Some(LookedFor::default()), true);
    }

    /// How many responses have ended.
    pub fn ends(&self) -> u64 {
        self.ends
    }

    /// What is open before the latest record, if a cut could lie there: the record began a response, and
    /// all others that are open have ids and have been overtaken.
    pub fn open_at_cut(&self) -> Option<OpenAtCut> {
        let at = self.fresh_start.filter(|_| self.has_emitted)?;
        let mut silent = Vec::new();
        for (key, open) in
            self.open.iter().filter(|(_, open)| open.fold.first.is_none_or(|first| first.offset < at.offset))
        {
            let fold = &open.fold;
            if !key.has_id() || self.is_active(open) || fold.has_failed() || fold.has_last_candidate() {
                return None;
            }
            let is_reusable = fold.dialect.has(Dialect::REUSES_IDS)
                && fold.start.has_role
                && !fold.had_role
                && fold.choices.len() == 1
                && fold.has_choice(0);
            silent.push((text::clean(&key.name).into_owned(), fold.last_time().filter(|_| is_reusable)));
        }
        let spans = || self.lost.values().map(|(span, _)| span.as_ref());
        Some(OpenAtCut {
            at,
            silent,
            has_lost_ids: spans().any(|span| span.is_none()),
            lost_until: spans().flatten().map(|span| *span.end()).max(),
        })
    }
}
