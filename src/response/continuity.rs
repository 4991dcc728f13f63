//! Rules 1 to 4: whether a response shows that a part of it is missing.

use std::collections::BTreeSet;

use super::figures::number_at;
use super::ollama::TOKENS_AROUND_A_CALL;
use super::{Choice, Fold};
use crate::formats::{Channel, Dialect, Figure, Format, Meaning, Op, PROMISES_OF_A_CALL};
use crate::records::Record;

const SPARE_TOKENS: f64 = 32.0;

/// What shows, record by record, that some are missing. `order.py` of the reference explains each.
#[derive(Clone, Default)]
pub struct Order {
    open_blocks: BTreeSet<i64>,
    pub has_stray_piece: bool,
    was_reopened: bool,
    has_gap: bool,
    has_jump: bool,
    number_ahead: f64,
    count_ahead: Option<f64>,
    has_just_jumped: bool,
}

impl Order {
    #[inline(always)]
    pub(super) fn note(&mut self, Record { json, reading, .. }: &Record, record_count: u64, has_content: bool) {
        self.was_reopened |= reading.opens && has_content;
        if let Some(block) = reading.within {
            self.open_blocks.extend(reading.may_open_block.then_some(block));
            self.has_stray_piece |= !self.open_blocks.contains(&block);
        }
        if let Some(ahead) = reading.number.and_then(|id| Some(number_at(json, id)? - record_count as f64)) {
            self.has_gap |= ahead > std::mem::replace(&mut self.number_ahead, ahead) && !reading.opens;
        }
    }

    /// Whether the operation opens a block that is open, or the first one after a second opening event.
    pub(super) fn is_repeated_by(&mut self, op: &Op) -> bool {
        if let Op::CloseBlock(index) = op {
            self.open_blocks.remove(index);
        }
        matches!(*op, Op::Block(index) if !self.open_blocks.insert(index) || index == 0 && self.was_reopened)
    }

    pub(super) fn note_count(&mut self, ahead: f64) {
        let jumps = ahead > self.count_ahead.unwrap_or(0.0) + SPARE_TOKENS;
        self.has_jump |= self.has_just_jumped || jumps && self.count_ahead.is_none();
        (self.count_ahead, self.has_just_jumped) = (Some(ahead), jumps);
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Start {
    Shown,
    Unsure,
    Lost,
}

/// What a response's first records show. `opening.py` of the reference explains each.
#[derive(Clone, Default)]
pub struct Opening {
    pub is_shown: bool,
    pub has_role: bool,
    pub is_blank: bool,
    /// The size of the first piece of text, and whether that goes beyond ASCII.
    pub first_bytes: usize,
    pub is_wide: bool,
    pub is_call_first: bool,
    pub follows_loss: bool,
    pub is_doubted: bool,
}

impl Fold {
    pub(super) fn start(&self, format: Format) -> Start {
        let Opening { has_role, is_blank, is_wide, follows_loss, is_doubted, .. } = self.opening;
        // llama.cpp loses the role with a first token that ends inside a character.
        let fits = |tokens| tokens > 0.0 && tokens <= self.most_tokens_in(self.chunk_count) + 2.0;
        let was_held_back = || is_wide && self.figures.completion_tokens().is_some_and(fits);
        let needs_role = || format.opens_with_role && !(is_blank || self.dialect.has(Dialect::OMITS_ROLE));
        match () {
            _ if is_doubted && !self.vouches_for_start() => Start::Lost,
            _ if is_doubted || self.shows_opening() => Start::Shown,
            _ if self.began_late() => Start::Lost,
            _ if has_role || !needs_role() || was_held_back() => Start::Shown,
            _ if follows_loss => Start::Lost,
            _ => Start::Unsure,
        }
    }

    /// Whether nothing can have come before its first record. A role on every chunk, as OpenRouter's, does not say so.
    fn shows_opening(&self) -> bool {
        let Opening { is_shown, has_role, is_blank, is_call_first, .. } = self.opening;
        let begins_with_call = is_call_first && (self.has_request_window() || has_role);
        is_shown || self.http_status.is_some() || has_role && (is_blank || !self.had_role) || begins_with_call
    }

    /// The kind of problem, if a response that has ended has a loss.
    pub(super) fn loss(&self, format: Format) -> Option<&'static str> {
        let (order, choices) = (&self.order, || self.choices.iter());
        let counts_chunks = || self.dialect.has(Dialect::COUNTS_EXACTLY) || self.window().is_some();
        let is_left_open = !order.open_blocks.is_empty() && choices().any(|choice| choice.meaning == Meaning::Stop);
        let promises =
            |choice: &Choice| PROMISES_OF_A_CALL.iter().any(|word| word.eq_ignore_ascii_case(&choice.reason));
        match () {
            _ if counts_chunks() && self.has_too_many_chunks() => Some("mixed_responses"),
            _ if self.is_restated || self.is_unstreamed() => None,
            _ if self.lacks_tokens(format) => {
                Some(if self.shows_opening() { "missing_tokens" } else { "missing_start" })
            }
            _ if order.has_gap || order.has_stray_piece || is_left_open => Some("missing_events"),
            _ => choices().any(|choice| choice.calls.list.is_empty() && promises(choice)).then_some("missing_call"),
        }
    }

    /// Whether the server counted more than what arrived can explain. `continuity.py` gives each margin's reason.
    fn lacks_tokens(&self, format: Format) -> bool {
        let (figures, calls, has_role) = (&self.figures, self.calls().count(), self.opening.has_role);
        let is_withheld = |choice: &Choice| {
            let is_usual = choice.meaning == Meaning::Stop || choice.meaning == Meaning::Length && !choice.is_empty();
            choice.has_media || !(is_usual || choice.reason.is_empty())
        };
        if self.dialect.has(Dialect::HIDES_TOKENS) || self.choices.iter().any(is_withheld) {
            return false;
        }
        if figures.get(Figure::Answer).is_some() && calls == 0 && self.choices.len() == 1 {
            return self.order.has_jump;
        }
        let has = |channel| self.choices.iter().any(|choice| choice.has(channel));
        let counts_reasoning = figures.get(Figure::Reasoning).is_some() || self.dialect.has(Dialect::COUNTS_EXACTLY);
        let (is_all_shown, has_start) = (!format.may_hide_reasoning || counts_reasoning, self.shows_opening());
        let is_countable =
            if has_start { is_all_shown && calls == 0 && has(Channel::Text) } else { is_all_shown || !has_role };
        let calls = calls + usize::from(format.has_request_window && self.record_count == 1);
        let size = self.texts().map(<[u8]>::len).sum::<usize>() + self.argument_bytes();
        let lacks_role = format.opens_with_role && !(has_role || has_start);
        let tokens =
            if lacks_role && has(Channel::Thinking) { figures.completion_tokens() } else { figures.answer_tokens() };
        let spare = if lacks_role || size == 0 && !has_start { SPARE_TOKENS / 2.0 } else { SPARE_TOKENS };
        format.has_request_window && self.has_too_few_chunks()
            || is_countable && tokens > Some(size as f64 + spare + TOKENS_AROUND_A_CALL * calls as f64)
    }
}
