//! Token counts and times, from whichever of them a server reports.

use crate::formats::Figure;
use crate::json::{Json, Kind, NodeId};

/// Below this, counts and their sums are exact as floats.
const TOO_LARGE: f64 = 1e15;

#[derive(Clone, Default)]
pub struct Figures {
    values: [f64; Figure::ClaimedPromptSpeed as usize + 1],
    known: u32,
}

/// A number, or a string of digits with perhaps a point among them.
#[inline(always)]
pub fn number_at(json: &Json, id: NodeId) -> Option<f64> {
    if json.kind(id) == Kind::Number {
        return Some(json.token(id).number());
    }
    let text = json.string(id);
    text.iter().all(|byte| byte.is_ascii_digit() || *byte == b'.').then(|| fast_float2::parse(&*text).ok())?
}

impl Figures {
    /// A count must be whole, and a 0 replaces none, unless the whole prompt has just been counted anew.
    /// A time of zero means that it was not taken.
    #[inline]
    pub fn set(&mut self, figure: Figure, value: f64, divisor: f64, is_recount: bool) {
        let is_sound = match figure {
            _ if figure > Figure::Cost => value > 1e-9,
            _ if value == 0.0 => {
                self.get(figure).is_none() || is_recount && matches!(figure, Figure::Cached | Figure::CacheWrites)
            }
            _ => value > 0.0 && (figure == Figure::Cost || value == value as i64 as f64),
        };
        if is_sound && value < TOO_LARGE {
            self.values[figure as usize] = value.abs() / divisor;
            self.known |= 1 << figure as u32;
        }
    }

    pub fn get(&self, figure: Figure) -> Option<f64> {
        (self.known >> figure as u32 & 1 == 1).then(|| self.values[figure as usize])
    }

    pub fn or_zero(&self, figure: Figure) -> f64 {
        self.get(figure).unwrap_or(0.0)
    }

    pub fn prompt_tokens(&self) -> Option<f64> {
        let whole = self.get(Figure::Prompt).map(|prompt| prompt + self.or_zero(Figure::ToolPrompt));
        let cache = || self.or_zero(Figure::Cached) + self.or_zero(Figure::CacheWrites);
        let timed = || Some(self.get(Figure::TimedPrompt)? + self.or_zero(Figure::TimedCache));
        whole.or_else(|| Some(self.get(Figure::Uncached)? + cache())).or_else(timed)
    }

    pub fn cached_tokens(&self) -> Option<f64> {
        self.get(Figure::Cached).or(self.get(Figure::TimedCache))
    }

    /// With the reasoning, wherever that was counted.
    pub fn completion_tokens(&self) -> Option<f64> {
        let reasoning = self.or_zero(Figure::Reasoning);
        let Some(count) = self.get(Figure::Completion).or(self.get(Figure::TimedCompletion)) else {
            return self.get(Figure::Answer).map(|answer| answer + reasoning).or(self.get(Figure::Reasoning));
        };
        let is_apart = self.get(Figure::Total) == Some(self.or_zero(Figure::Prompt) + count + reasoning);
        Some(if is_apart { count + reasoning } else { count })
    }

    /// The fewest tokens that the answer itself can have had, however the server counts reasoning.
    pub fn answer_tokens(&self) -> Option<f64> {
        let by_total = self.get(Figure::Total).zip(self.prompt_tokens()).map(|(total, prompt)| total - prompt);
        let count = self.completion_tokens()?;
        Some(by_total.map_or(count, |other| count.min(other)) - self.or_zero(Figure::Reasoning))
    }

    pub fn tokens_per_second(&self) -> Option<f64> {
        let tokens = self.get(Figure::TimedCompletion).or(self.get(Figure::Completion))?;
        Some(tokens / self.get(Figure::GenerationSeconds)?)
    }

    /// The prompt's time covers only the tokens that were not cached.
    pub fn prompt_tokens_per_second(&self) -> Option<f64> {
        let counted = self.get(Figure::TimedPrompt).or(self.get(Figure::Prompt))?;
        // A server that sends `cache_n` has left the cached tokens out of `prompt_n` already.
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
