//! Rule 4: whether a response has its start, which `tail` or rotation may have cut off.

use super::fold::Fold;
use crate::formats::{Dialect, Format};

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
    pub(super) fn shows_opening(&self) -> bool {
        let Opening { is_shown, has_role, is_blank, is_call_first, .. } = self.opening;
        let begins_with_call = is_call_first && (self.has_request_window() || has_role);
        is_shown || self.http_status.is_some() || has_role && (is_blank || !self.had_role) || begins_with_call
    }
}
