//! Ollama sends a chunk for each token, each with its time, and at last how long the request took and its count.

use std::ops::Range;

use crate::formats::Figure;
use crate::response::Fold;

pub const TOKENS_AROUND_A_CALL: f64 = 48.0;
const SPARE_LEAD: f64 = 5.0;

impl Fold {
    /// When the request that has just ended was being served.
    pub fn window(&self) -> Option<Range<i64>> {
        let seconds = self.figures.get(Figure::TotalSeconds).filter(|_| self.has_request_window())?;
        self.last_time().map(|end| end.saturating_sub((seconds * 1e6) as i64 + 1)..end + 1)
    }

    pub fn span_seconds(&self) -> Option<f64> {
        let span = self.last_time().filter(|_| self.has_request_window())? - self.started?;
        (span > 0).then(|| span as f64 / 1e6)
    }

    /// The completion's count, of which 0 means unknown.
    pub(super) fn tokens(&self) -> f64 {
        self.figures.or_zero(Figure::Completion)
    }

    /// The most tokens that so many chunks can have held: a token that ends inside a character waits for the next.
    pub fn most_tokens_in(&self, chunks: u64) -> f64 {
        let held = self.texts().flatten().filter(|&&byte| byte & 0xC0 == 0x80).count() + self.argument_bytes();
        chunks as f64 + held as f64 + TOKENS_AROUND_A_CALL * self.calls().count() as f64
    }

    pub fn has_too_many_chunks(&self) -> bool {
        let (tokens, answering) = (self.tokens(), self.chunk_count - self.thinking_count);
        answering as f64 > tokens && tokens > 0.0
            || self.chunk_count as f64 > tokens && tokens > 2.0 * self.most_tokens_in(answering) + 8.0
    }

    pub fn has_too_few_chunks(&self) -> bool {
        let is_countable = self.figures.get(Figure::GenerationSeconds).is_some() && self.calls().next().is_none();
        // The first test spares most responses the walk through their text.
        let exceeds = |most: f64| self.chunk_count > 0 && self.tokens() > 1.5 * most + 16.0;
        is_countable && exceeds(self.chunk_count as f64) && exceeds(self.most_tokens_in(self.chunk_count))
    }

    pub(super) fn has_enough_chunks(&self) -> bool {
        let spare = if self.lead_tokens().is_some() { SPARE_LEAD } else { 1.0 };
        self.tokens() > 0.0 && self.tokens() <= self.most_tokens_in(self.chunk_count) + spare
    }

    /// How many tokens' time passed between the start of generation and its first record.
    pub(super) fn lead_tokens(&self) -> Option<f64> {
        let tokens = Some(self.tokens()).filter(|&tokens| tokens > 0.0 && self.has_request_window())?;
        Some(tokens - tokens * self.span_seconds()? / self.figures.get(Figure::GenerationSeconds)?)
    }

    pub fn vouches_for_start(&self) -> bool {
        let held_back = (self.opening.first_bytes + self.argument_bytes()) as f64 / 2.0;
        let fits = self.lead_tokens().map_or_else(|| self.has_enough_chunks(), |lead| lead <= held_back + SPARE_LEAD);
        self.opening.is_shown || self.opening.is_call_first || fits
    }

    pub fn began_late(&self) -> bool {
        let has_kept_pace =
            self.lead_tokens().is_some_and(|lead| self.tokens() - lead >= self.chunk_count as f64 / 2.0);
        has_kept_pace && !(self.vouches_for_start() || self.has_enough_chunks())
    }
}
