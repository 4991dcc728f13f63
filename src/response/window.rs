//! Whether the chunks before a last record are its own, by its counts and by when its request was being served.

use std::ops::RangeInclusive;

use super::Fold;
use crate::formats::{Figure, Meaning};

pub type Span = RangeInclusive<i64>;

impl Fold {
    /// When the request that has just ended was being served.
    pub fn window(&self) -> Option<Span> {
        let (end, seconds) = (self.last_time()?, self.figures.get(Figure::TotalSeconds)?);
        Some(end - (seconds * 1e6) as i64 - 1..=end)
    }

    /// From the first record to the last, where their times are fine enough.
    pub fn span_seconds(&self) -> Option<f64> {
        let span = self.last_time().filter(|_| self.format_is(|format| format.has_request_window))? - self.started?;
        (span > 0).then(|| span as f64 / 1e6)
    }

    /// The completion's count, of which 0 means unknown.
    pub(super) fn exact_tokens(&self) -> Option<f64> {
        self.figures.get(Figure::Completion).filter(|&tokens| tokens > 0.0)
    }

    /// A server may think in a pass of its own and count only the next, which the rest must then account for.
    pub fn has_too_many_chunks(&self) -> bool {
        let answering = self.chunk_count - self.thinking_count;
        self.exact_tokens().is_some_and(|tokens| {
            answering as f64 > tokens
                || self.chunk_count as f64 > tokens && tokens > 2.0 * self.most_tokens_in(answering) + 8.0
        })
    }

    /// Whether so many chunks are one for each token, but for the token that stopped the answer.
    pub(super) fn counts_exactly(&self, chunks: u64) -> bool {
        let stop = u64::from(self.choices.iter().any(|choice| choice.meaning == Meaning::Stop));
        self.exact_tokens() == Some((chunks + stop) as f64)
    }
}
