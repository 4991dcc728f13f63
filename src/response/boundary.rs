//! Whether a record continues a response or begins another. One response and a log ask alike.
//! `boundary.py` of the reference lists the rules.

use super::figures::number_at;
use super::fold::{Fold, string};
use crate::formats::{Dialect, Ending, EndsBy, Figure, Op, ToldApartBy};
use crate::json::same;
use crate::records::{Carrier, Record};
use crate::time;

/// Under a reused id, a pause of this many microseconds splits an overtaken response. A long one leaves no doubt.
const PAUSE: u64 = 30_000_000;
const LONG_PAUSE: u64 = 600_000_000;

impl Record<'_> {
    /// Whether it can only be the first of its response.
    #[inline(always)]
    pub fn opens(&self) -> bool {
        self.reading.opens
            || self.carrier == Carrier::FirstElement
            || self.reading.is_whole && self.carrier != Carrier::Event
    }

    pub fn has_content(&self) -> bool {
        let is_filled = |node| self.json.raw(node) != b"\"\"";
        self.reading.ops.iter().any(|op| match *op {
            Op::Add(_, text) => is_filled(text),
            Op::Call(piece) => piece.opens || piece.arguments.is_some_and(is_filled),
            _ => false,
        })
    }

    /// Whether it is a chunk that gives the role and nothing else.
    pub fn is_blank_opening(&self) -> bool {
        let says_more = |op: &Op| match *op {
            Op::Finish(reason) => self.json.raw(reason) != b"\"\"",
            _ => matches!(op, Op::Call(_) | Op::Fail(..)),
        };
        self.reading.has_role
            && !(self.reading.is_whole || self.has_content() || self.reading.ops.iter().any(says_more))
            && self.figure(Figure::Completion).is_none_or(|tokens| tokens <= 1.0)
    }

    /// Whether it has no choice, and so could be a vendor's afterthought to a response that has ended.
    pub fn is_afterthought(&self) -> bool {
        let reading = self.reading;
        !reading.fails
            && reading.format.map_or(self.carrier == Carrier::Event || reading.is_ping, |format| {
                format.told_apart_by == ToldApartBy::Id && !reading.has_choice && reading.ending == Ending::Never
            })
    }

    pub fn time(&self) -> Option<i64> {
        time::from_json(self.json.raw(self.reading.time?))
    }

    fn figure(&self, wanted: Figure) -> Option<f64> {
        self.reading.ops.iter().rev().find_map(|op| match *op {
            Op::Figure(figure, id, _) if figure == wanted => Some(number_at(self.json, id)),
            _ => None,
        })?
    }
}

impl Fold {
    pub fn has_choice(&self, index: i64) -> bool {
        self.choices.binary_search_by_key(&index, |choice| choice.index).is_ok()
    }

    /// Whether it has a choice, but nothing in it yet.
    pub fn is_still_blank(&self) -> bool {
        self.format_is(|format| format.ends_by == EndsBy::DoneMarker)
            && self.finished_choices == 0
            && !(self.choices.is_empty() || self.has_failed())
            && self.choices.iter().all(|choice| choice.is_empty())
    }

    /// Whether it has finished, and has its counts or was blocked, so that nothing more need come.
    fn looks_over(&self) -> bool {
        let has_usage = || self.figures.get(Figure::Prompt).or(self.figures.completion_tokens()).is_some();
        self.is_finished()
            && self.choices.iter().all(|choice| !choice.is_reopened)
            && (has_usage() || self.choices.iter().all(|choice| choice.is_empty()))
    }

    /// Whether it looks over, in a format that has no other end.
    pub fn has_last_candidate(&self) -> bool {
        self.format_is(|format| format.ends_by == EndsBy::FinishReason && !format.has_trailing_counts)
            && self.looks_over()
    }

    /// Blocks count up, and only the latest gets content, so a record that breaks that order is another response's.
    pub fn is_out_of_turn(&self, record: &Record) -> bool {
        let is_early = |op: &Op| matches!(*op, Op::Block(index) if self.last_block > Some(index) || self.last_block == Some(index) && self.open_blocks > 0);
        let is_stray = |index| {
            self.open_blocks == 0
                || Some(index) > self.last_block
                || Some(index) < self.last_block && record.has_content()
        };
        record.reading.within.is_some_and(is_stray) || record.reading.ops.iter().any(is_early)
    }

    /// Whether an error has ended it: only a few formats send more after one.
    #[inline(always)]
    pub fn has_failed_for_good(&self, record: &Record) -> bool {
        self.has_failed()
            && !(record.carrier == Carrier::Event && self.format.is_none_or(|format| format.goes_on_after_error))
    }

    /// Whether a record of the same format, with no id that says otherwise, begins another response.
    /// `was_overtaken` says that another response came and went since this one's last record.
    #[inline(always)]
    pub fn is_ended_by(&self, record: &Record, was_overtaken: bool) -> bool {
        if record.opens() {
            return self.format.is_some()
                && !(self.only_family_known && self.choices.is_empty() || self.is_opened_again_by(record));
        }
        if record.reading.shows_start && record.reading.ending == Ending::Never {
            return self.is_other_head(record) || self.format_is(|format| format.needs_opening) && self.is_finished();
        }
        (self.finished_choices > 0 || record.reading.has_role) && self.is_restarted_by(record, was_overtaken)
    }

    /// Whether a record that could be a first one names another response, after content.
    fn is_other_head(&self, record: &Record) -> bool {
        let id = string(record.json, record.reading.id);
        !(id.is_empty() || same(&id, &self.id) || self.choices.iter().all(|choice| choice.is_empty()))
    }

    fn is_opened_again_by(&self, record: &Record) -> bool {
        let reading = record.reading;
        reading.opens
            && reading.ending == Ending::Never
            && !(self.id.is_empty() || self.has_failed() || self.finished_choices > 0)
            && *string(record.json, reading.id) == *self.id
    }

    #[inline(never)]
    fn is_restarted_by(&self, record: &Record, was_overtaken: bool) -> bool {
        let reading = record.reading;
        if !reading.ops.iter().any(|op| matches!(*op, Op::Choice(index) if self.has_choice(index))) {
            return false;
        }
        if self.id.is_empty() {
            let is_running = || {
                let count = |figure| (record.figure(figure), self.figures.get(figure));
                let ((prompt, own_prompt), (answer, own_answer)) = (count(Figure::Prompt), count(Figure::Answer));
                prompt == own_prompt && own_answer.is_some() && answer > own_answer
            };
            let opens_again = !self.had_role && self.start.is_blank && self.choices.len() == 1;
            return self.looks_over()
                && (reading.has_role || record.has_content() || self.has_last_candidate())
                && !is_running()
                || reading.has_role && self.is_finished() && record.has_content()
                || (opens_again || self.is_finished()) && record.is_blank_opening() && !self.had_role;
        }
        let is_reused = || {
            self.dialect.has(Dialect::REUSES_IDS)
                && self.pause_before(record).is_some_and(|pause| {
                    pause > 0
                        && (!self.had_role
                            || self.is_finished()
                            || was_overtaken && (pause > PAUSE || self.is_still_blank()))
                })
        };
        reading.has_role && (was_overtaken && self.is_finished() || is_reused())
    }

    fn pause_before(&self, record: &Record) -> Option<u64> {
        Some(record.time()?.abs_diff(self.last_time()?))
    }

    /// Whether only a pause says that the record, which has ended this response, begins another.
    pub fn may_go_on_in(&self, record: &Record) -> bool {
        self.dialect.has(Dialect::REUSES_IDS)
            && self.had_role
            && !(record.opens() || self.is_finished() || self.is_still_blank())
            && self.pause_before(record).is_some_and(|pause| pause <= LONG_PAUSE)
    }

    /// Whether a record whose id is not this response's belongs to it all the same.
    pub fn takes_other_id(&self, id: &[u8], record: &Record) -> bool {
        let reading = record.reading;
        if self.choices.is_empty() {
            return id.is_empty() || self.id.is_empty();
        }
        let model = string(record.json, reading.model);
        let is_same_model = model.is_empty() || self.model.is_empty() || same(&model, &self.model);
        if reading.has_role || !is_same_model || self.is_finished() && record.has_content() {
            return false;
        }
        match (id.is_empty(), self.id.is_empty()) {
            (true, _) => !record.has_content() || self.format_is(|format| format.ends_by == EndsBy::DoneMarker),
            (_, true) => self.start.has_role,
            _ => self.dialect.has(Dialect::CHANGES_IDS) || self.start.has_role && !self.has_repeated_id,
        }
    }

    /// Whether the record, which has a format, is of this response's.
    pub fn shares_format(&self, record: &Record) -> bool {
        match (self.format, record.reading.format) {
            (Some(own), Some(other)) => {
                own == other
                    || own.family() == other.family() && (self.only_family_known || record.reading.only_family_known)
            }
            _ => true,
        }
    }
}
