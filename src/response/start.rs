//! Whether a response has lost its start, as after `tail` or rotation. `start.py` of the reference has the reasons.

use super::fold::Fold;
use super::problems::Status;
use crate::formats::{Channel, Dialect, Figure, Format, Meaning};
use crate::records::{Carrier, Record};

const SPARE_TOKENS: f64 = 16.0;
const TOKENS_AROUND_A_CALL: f64 = 48.0;
const SPARE_RUNNING_TOKENS: f64 = 64.0;
const SPARE_LEAD: f64 = 5.0;

/// What a response's first records showed.
#[derive(Clone, Default)]
pub struct Start {
    /// Nothing can have come before its first record.
    pub is_shown: bool,
    /// Its first record with a choice had a role; and no more than that.
    pub has_role: bool,
    pub is_blank: bool,
    /// It was split from another response on grounds that may be wrong.
    pub is_doubted: bool,
    /// The size of the answer after the first content, and the count that came with that.
    pub first_bytes: usize,
    pub first_tokens: Option<f64>,
    pub is_call_first: bool,
    /// The bytes that came only in a final form of the text, and so were never streamed.
    pub restated_bytes: usize,
}

impl Fold {
    pub(super) fn note_start(&mut self, format: Format, record: &Record) {
        let reading = record.reading;
        if self.format.is_none() {
            self.start.is_shown = reading.opens || reading.shows_start || reading.is_whole && record.opens();
            match (format.needs_opening && !reading.opens, reading.shows_start) {
                (true, true) => self.problems.note("no_opening_event", "", record.at),
                (true, false) => self.flag(Status::Malformed, "missing_start", record.at),
                _ => {}
            }
        }
        if self.choices.is_empty() {
            (self.start.has_role, self.start.is_blank) = (reading.has_role, record.is_blank_opening());
        }
    }

    #[inline(never)]
    pub(super) fn note_first_content(&mut self) {
        self.start.is_shown |= self.has_ended && self.record_count == 1;
        self.start.is_call_first =
            self.choices.iter().flat_map(|choice| &choice.calls.list).any(|call| !call.name.is_empty());
        self.start.first_bytes = self.answer_bytes();
        self.start.first_tokens = self.shown_tokens().filter(|&tokens| tokens > 0.0);
    }

    /// The tokens that should be in its texts and calls.
    fn shown_tokens(&self) -> Option<f64> {
        let shows_thinking = || self.choices.iter().any(|choice| !choice.text(Channel::Thinking).bytes.is_empty());
        if self.format_is(|format| format.opens_with_role) && !self.start.has_role && shows_thinking() {
            return self.figures.completion_tokens();
        }
        self.figures.answer_tokens()
    }

    /// Whether its start may be lost, although nothing proves it.
    pub(super) fn is_start_unsure(&self) -> bool {
        let is_short = || self.figures.completion_tokens() > Some(self.answer_bytes() as f64 + self.spare_tokens());
        let is_telling = self.start.is_blank || !self.had_role;
        !(self.start.is_shown || self.http_status.is_some() || self.start.has_role && (is_telling || !is_short()))
    }

    fn spare_tokens(&self) -> f64 {
        let may_hide_call = self.record_count == 1 && self.format_is(|format| format.has_request_window);
        SPARE_TOKENS + TOKENS_AROUND_A_CALL * (self.call_count() + f64::from(may_hide_call))
    }

    fn answer_bytes(&self) -> usize {
        self.choices.iter().map(|choice| choice.size()).sum::<usize>().saturating_sub(self.start.restated_bytes)
    }

    fn argument_bytes(&self) -> usize {
        self.choices.iter().flat_map(|choice| &choice.calls.list).map(|call| call.raw_arguments.bytes.len()).sum()
    }

    fn call_count(&self) -> f64 {
        self.choices.iter().map(|choice| choice.calls.list.len()).sum::<usize>() as f64
    }

    /// The most tokens that `chunks` of a token each can have held: one that ends inside a character waits for the next.
    pub(super) fn most_tokens_in(&self, chunks: u64) -> f64 {
        let texts = self.choices.iter().flat_map(|choice| &choice.texts).flat_map(|text| &text.bytes);
        let held = texts.filter(|&&byte| byte & 0xC0 == 0x80).count() + self.argument_bytes();
        chunks as f64 + held as f64 + TOKENS_AROUND_A_CALL * self.call_count()
    }

    /// Whether its chunks can account for its count.
    pub(super) fn has_enough_chunks(&self) -> bool {
        let spare = if self.spanned_tokens().is_some() { SPARE_LEAD } else { 1.0 };
        self.exact_tokens().is_some_and(|tokens| tokens <= self.most_tokens_in(self.chunk_count) + spare)
    }

    /// Whether it shows its start, or its counts and times vouch for it.
    pub(super) fn vouches_for_start(&self) -> bool {
        self.start.is_shown
            || self.start.is_call_first
            || self.spanned_tokens().map_or_else(|| self.has_enough_chunks(), |_| !self.has_long_lead())
    }

    pub(super) fn has_lost_start(&self) -> bool {
        if self.start.is_doubted {
            return !self.vouches_for_start();
        }
        !self.shows_opening() && (self.has_too_few_bytes() || self.began_late())
    }

    fn shows_opening(&self) -> bool {
        // A role on every chunk says nothing, but then hidden reasoning must be ruled out before counts can.
        let can_count = self.dialect.has(Dialect::COUNTS_EXACTLY) || self.figures.get(Figure::Reasoning).is_some();
        let is_role_telling = self.start.is_blank || !(self.had_role && can_count);
        let has_window = self.format_is(|format| format.has_request_window);
        self.start.is_shown
            || self.http_status.is_some()
            || self.start.is_call_first && (has_window || self.start.has_role)
            || self.start.has_role && is_role_telling
            || self.record_count == 1 && self.carrier != Carrier::Event && !has_window
    }

    fn has_too_few_bytes(&self) -> bool {
        let spare = self.spare_tokens();
        let exceeds = |tokens: Option<f64>, bytes: usize, spare| tokens > Some(bytes as f64 + spare);
        let Start { first_tokens, first_bytes, .. } = self.start;
        let is_too_few = exceeds(self.shown_tokens(), self.answer_bytes(), spare)
            && (first_tokens.is_none() || exceeds(first_tokens, first_bytes, spare))
            || exceeds(first_tokens, first_bytes, spare + SPARE_RUNNING_TOKENS)
                && self.figures.get(Figure::ToolPrompt).is_none();
        let is_withheld = |choice: &super::Choice| match choice.meaning {
            _ if choice.has_media => true,
            Meaning::Stop => false,
            meaning => meaning == Meaning::Filter || choice.is_empty() && !choice.reason.is_empty(),
        };
        is_too_few && !self.dialect.has(Dialect::HIDES_REASONING) && !self.choices.iter().any(is_withheld)
    }

    /// How many tokens' time its records span.
    fn spanned_tokens(&self) -> Option<f64> {
        Some(self.exact_tokens()? * self.span_seconds()? / self.figures.get(Figure::GenerationSeconds)?)
    }

    /// How many tokens' time passed between the start of generation and its first record.
    pub(super) fn lead_tokens(&self) -> Option<f64> {
        Some(self.exact_tokens()? - self.spanned_tokens()?)
    }

    /// Whether the first record came well after generation began.
    fn has_long_lead(&self) -> bool {
        let held_back = (self.start.first_bytes + self.argument_bytes()) as f64 / 2.0;
        self.lead_tokens() > Some(held_back + SPARE_LEAD)
    }

    /// A long lead is a loss only if the chunks kept the model's pace, and are too few for the count.
    fn began_late(&self) -> bool {
        self.has_long_lead()
            && self.spanned_tokens() >= Some(self.chunk_count as f64 / 2.0)
            && !self.has_enough_chunks()
    }
}
