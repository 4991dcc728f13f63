//! What it takes to show that a log can be cut in two, and the parts read apart.
//!
//! The earlier part leaves an [`OpenAtCut`]: the little that later records could still meet. Each later
//! part leaves a [`LookedFor`]: what its records could have met. Python compares the two.

use std::collections::HashMap;

use super::LogReader;
use super::state::ResponseKey;
use super::strays::is_over;
use crate::formats::Dialect;
use crate::json::text;
use crate::records::Record;

/// In the order of Python's `OpenAtCut`, which explains each.
pub type OpenAtCut = (u64, u64, Vec<(String, Option<i64>)>, bool, Option<i64>);

#[derive(Default)]
pub struct LookedFor {
    /// The ids that began a response, each with its first time if it came with a role.
    pub openings: HashMap<String, Option<i64>>,
    /// A record looked for an earlier response by more than its id.
    pub reaches_back: bool,
    pub earliest_window: Option<i64>,
}

impl LookedFor {
    pub(super) fn note_opening(&mut self, key: &ResponseKey, record: &Record) {
        let reading = record.reading;
        if key.has_id() {
            let time = if reading.has_role { record.time() } else { None };
            self.openings.entry(text::clean(&key.name).into_owned()).or_insert(time);
            self.reaches_back |=
                reading.format.is_some_and(|format| format.opens_with_role) && reading.has_choice && !reading.has_role;
        }
    }
}

impl LogReader {
    /// Makes it the reader of a later part, which notes what its records look for.
    pub fn begin_at_cut(&mut self) {
        let log = &mut self.log.unkeyed.log;
        (log.looked_for, log.has_emitted, self.log.has_emitted) = (Some(LookedFor::default()), true, true);
    }

    /// What is open before the latest record, if a cut could lie there: the record began a response, and all others
    /// that are open have ids and have been overtaken. Lines in envelopes are read in order.
    pub fn open_at_cut(&self) -> Option<OpenAtCut> {
        let (log, mut silent) = (&self.log.unkeyed.log, Vec::new());
        let at =
            log.fresh_start.filter(|_| log.has_emitted && !(self.log.has_unwrapped || self.finder.has_open_line()))?;
        for (key, open) in log.open.iter().filter(|(_, open)| open.began() < at.offset) {
            let fold = Some(&open.fold).filter(|fold| key.has_id() && !(log.is_active(open) || is_over(fold)))?;
            let has_one_choice = matches!(&fold.choices[..], [only] if only.index == 0);
            let is_reusable =
                fold.dialect.has(Dialect::REUSES_IDS) && fold.opening.has_role && !fold.had_role && has_one_choice;
            silent.push((text::clean(&key.name).into_owned(), fold.last_time().filter(|_| is_reusable)));
        }
        let times = || log.lost.values().map(|(times, _)| times);
        let lost_until = times().filter(|times| !times.is_empty()).map(|times| times.end - 1).max();
        Some((at.offset, at.line, silent, times().any(|times| times.is_empty()), lost_until))
    }
}
