//! Token counts and times, from whichever of them a server reports.

use crate::formats::Figure;

/// Below this, counts and their sums are exact as floats.
const TOO_LARGE: f64 = 1e15;

#[derive(Clone, Default)]
pub struct Figures {
    values: [f64; Figure::ClaimedPromptSpeed as usize + 1],
    known: u16,
}

fn sum(parts: &[Option<f64>]) -> Option<f64> {
    parts.iter().flatten().copied().reduce(|sum, part| sum + part)
}

impl Figures {
    /// A count must be whole, and a time of zero means that it was not taken.
    #[inline]
    pub fn set(&mut self, figure: Figure, value: f64, divisor: f64) {
        let is_sound = if figure < Figure::GenerationSeconds {
            value >= 0.0 && value == value as i64 as f64
        } else {
            value > 1e-9
        };
        if is_sound && value < TOO_LARGE {
            self.values[figure as usize] = value.abs() / divisor;
            self.known |= 1 << figure as u16;
        }
    }

    pub fn forget(&mut self, figure: Figure) {
        self.known &= !(1 << figure as u16);
    }

    pub fn get(&self, figure: Figure) -> Option<f64> {
        (self.known >> figure as u16 & 1 == 1).then(|| self.values[figure as usize])
    }

    pub fn prompt_tokens(&self) -> Option<f64> {
        let parts = || sum(&[Figure::Uncached, Figure::Cached, Figure::CacheWrites].map(|part| self.get(part)));
        let timed = || Some(self.get(Figure::TimedPrompt)? + self.get(Figure::TimedCache).unwrap_or(0.0));
        self.get(Figure::Prompt).or_else(|| self.get(Figure::Uncached).and_then(|_| parts())).or_else(timed)
    }

    pub fn cached_tokens(&self) -> Option<f64> {
        self.get(Figure::Cached).or(self.get(Figure::TimedCache))
    }

    /// `answer_apart` says that the answer's count leaves the thinking out.
    pub fn completion_tokens(&self, answer_apart: bool) -> Option<f64> {
        if answer_apart {
            return sum(&[self.get(Figure::Answer), self.get(Figure::Reasoning)]);
        }
        self.get(Figure::Completion).or(self.get(Figure::TimedCompletion))
    }

    pub fn tokens_per_second(&self) -> Option<f64> {
        Some(
            self.get(Figure::TimedCompletion).or(self.get(Figure::Completion))?
                / self.get(Figure::GenerationSeconds)?,
        )
    }

    /// The prompt's time covers only the tokens that were not cached.
    pub fn prompt_tokens_per_second(&self) -> Option<f64> {
        let counted = self.get(Figure::TimedPrompt).or(self.get(Figure::Prompt))?;
        // llama.cpp, which sends `cache_n`, has left the cached tokens out of `prompt_n` already.
        let cached = self.get(Figure::Cached).filter(|_| self.get(Figure::TimedCache).is_none());
        let uncached = counted - cached.unwrap_or(0.0);
        (uncached > 0.0).then_some(uncached / self.get(Figure::PromptSeconds)?)
    }

    /// Whether the server's own prompt speed counts cached tokens.
    pub fn claim_is_inflated(&self) -> bool {
        let has_cached = self.get(Figure::Cached).is_some_and(|cached| cached > 0.0);
        has_cached && self.get(Figure::ClaimedPromptSpeed).is_some() && self.get(Figure::TimedCache).is_none()
    }
}
