//! When a request was being served, as its last record tells.

use std::ops::RangeInclusive;

use super::Fold;
use crate::formats::Figure;
use crate::records::Record;

pub type Span = RangeInclusive<i64>;

impl Fold {
    /// When the request that has just ended was being served.
    pub fn window(&self) -> Option<Span> {
        let (end, seconds) = (self.last_time()?, self.figures.get(Figure::TotalSeconds)?);
        Some(end - (seconds * 1e6) as i64 - 1..=end)
    }

    pub fn has_too_many_chunks(&self) -> bool {
        self.figures.get(Figure::Completion).is_some_and(|tokens| self.chunk_count as f64 > tokens)
    }

    /// Whether the first chunks are not the done record's own. Times alone do not show it: unless
    /// some chunk lies in the window or there are too many, the clock or the duration may be off.
    pub fn starts_outside(&self, window: &Span, time_before_done: Option<i64>, done: &Record) -> bool {
        self.started.is_some_and(|time| !window.contains(&time))
            && (time_before_done.is_some_and(|time| window.contains(&time))
                || done.has_content()
                || self.has_too_many_chunks())
    }
}
