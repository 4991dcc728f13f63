//! Whether a record continues a response or begins another. One response and a log ask alike.

use super::fold::{Fold, string};
use crate::formats::{Ending, Figure, Format, Op};
use crate::json::same;
use crate::records::{Carrier, Record};
use crate::time;

impl Record<'_> {
    /// Whether it can only be the first of its response.
    #[inline(always)]
    pub fn opens(&self) -> bool {
        self.reading.opens
            || self.carrier == Carrier::FirstElement
            || self.reading.is_whole && self.carrier != Carrier::Event
    }

    /// Whether it adds to the answer of a choice for which `test` holds.
    pub fn adds_to(&self, test: impl Fn(i64) -> bool) -> bool {
        let is_filled = |node| self.json.raw(node) != b"\"\"";
        let mut index = 0;
        self.reading.ops.iter().any(|op| match *op {
            Op::Choice(selected) => {
                index = selected;
                false
            }
            Op::Add(_, text) => is_filled(text) && test(index),
            Op::Call(piece) => {
                !self.reading.is_whole && (piece.opens || piece.arguments.is_some_and(is_filled)) && test(index)
            }
            _ => false,
        })
    }

    pub fn has_content(&self) -> bool {
        self.adds_to(|_| true)
    }

    /// Whether it is a chunk that gives the role and nothing else.
    pub fn is_blank_opening(&self) -> bool {
        let says_more = |op: &Op| match *op {
            Op::Finish(reason) => self.json.raw(reason) != b"\"\"",
            _ => matches!(op, Op::Call(_) | Op::Fail(_)),
        };
        self.reading.has_role
            && !self.reading.is_whole
            && !self.has_content()
            && !self.reading.ops.iter().any(says_more)
    }

    pub fn time(&self) -> Option<i64> {
        time::from_json(self.json.raw(self.reading.time?))
    }

    /// Only Gemini sends its records as an array.
    #[inline(always)]
    pub fn is_misplaced(&self) -> bool {
        matches!(self.carrier, Carrier::FirstElement | Carrier::Element)
            && !self.reading.fails
            && self.reading.format != Some(Format::Gemini)
    }
}

impl Fold {
    pub fn has_choice(&self, index: i64) -> bool {
        self.choices.binary_search_by_key(&index, |choice| choice.index).is_ok()
    }

    fn has_finished(&self, index: i64) -> bool {
        self.choices
            .binary_search_by_key(&index, |choice| choice.index)
            .is_ok_and(|place| !self.choices[place].reason.is_empty())
    }

    /// Whether it holds one chunk that gave the role and nothing else.
    pub fn is_lone_role(&self) -> bool {
        self.opened_blank && self.record_count == 1 && !self.has_failed()
    }

    /// Whether it is a Gemini response that can have no more candidates.
    pub fn has_last_candidate(&self) -> bool {
        let has_usage = self.figures.get(Figure::Prompt).or(self.completion_tokens()).is_some();
        let was_blocked = self.choices.iter().all(|choice| choice.is_empty());
        self.format == Some(Format::Gemini) && self.is_finished() && (has_usage || was_blocked)
    }

    /// Blocks come one at a time and count up, so a record that breaks that order is another response's.
    pub fn is_out_of_turn(&self, record: &Record) -> bool {
        let current = self.last_block.filter(|_| self.is_in_block);
        let is_early = |op: &Op| matches!(*op, Op::Block(index) if self.is_in_block || self.last_block >= Some(index));
        record.reading.within.is_some_and(|index| Some(index) != current) || record.reading.ops.iter().any(is_early)
    }

    /// Whether an error has ended it: only a few formats send more after one.
    pub fn has_failed_for_good(&self, record: &Record) -> bool {
        let goes_on = |format: Format| format.has_choices() || format == Format::OpenAiResponses;
        self.has_failed() && !(record.carrier == Carrier::Event && self.format.is_none_or(goes_on))
    }

    /// Whether a record of the same format, with no id that says otherwise, begins another response.
    /// `was_overtaken` says that another response came and went since this one's last record.
    #[inline(always)]
    pub fn is_ended_by(&self, record: &Record, was_overtaken: bool) -> bool {
        if record.opens() {
            return self.format.is_some() && !(self.only_family_known && self.choices.is_empty());
        }
        (self.finished_choices > 0 || record.reading.has_role) && self.is_restarted_by(record, was_overtaken)
    }

    #[inline(never)]
    fn is_restarted_by(&self, record: &Record, was_overtaken: bool) -> bool {
        match self.format {
            Some(Format::Gemini) => return record.reading.has_choice && self.has_last_candidate(),
            Some(format) if format.has_choices() => {}
            _ => return false,
        }
        if self.finished_choices > 0 && record.adds_to(|index| self.has_finished(index)) {
            return true;
        }
        let is_known = |op: &Op| matches!(*op, Op::Choice(index) if self.has_choice(index));
        if !record.reading.has_role || self.had_role && !was_overtaken || !record.reading.ops.iter().any(is_known) {
            return false;
        }
        // Ollama has only 999 ids. Elsewhere it takes a second opening chunk.
        let is_reused_id = self.from_ollama && record.time() != self.last_time();
        let opens_again = !self.had_role && self.opened_blank && self.choices.len() == 1 && record.is_blank_opening();
        is_reused_id || opens_again
    }

    /// Whether a record whose id is not this response's belongs to it all the same.
    pub fn takes_other_id(&self, id: &[u8], record: &Record) -> bool {
        let reading = record.reading;
        if id.is_empty() || self.id.is_empty() {
            return self.choices.is_empty() || !reading.has_role;
        }
        // Groq changes ids within a response.
        let from_groq = self.from_groq || self.model.starts_with(b"groq/");
        from_groq && !reading.has_role && same(&self.model, &string(record.json, reading.model))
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

/// Whether a record with no id and no choice could be a vendor's afterthought.
pub fn has_no_choice(record: &Record) -> bool {
    let reading = record.reading;
    match reading.format {
        None => !reading.fails && reading.is_typed,
        Some(format) => {
            (format.has_choices() || format == Format::Gemini)
                && !reading.has_choice
                && !reading.fails
                && reading.ending == Ending::No
        }
    }
}
