//! What a response amounts to, once no more of it will come.

use std::borrow::Cow;

use super::calls::Arguments;
use super::choice::Choice;
use super::fold::Fold;
use super::problems::Status;
use crate::formats::{Channel, Figure, Format};
use crate::framing::Position;
use crate::records::{Action, Carrier};

/// Ollama stops without a word once a token has come more often than this.
const MAX_REPEATS: usize = 30;
const MAX_TOKEN_BYTES: usize = 32;

/// `stop`, `length`, `content_filter` or `other`; or `error`, which callers see as `other`.
fn meaning(reason: &str) -> &'static str {
    let lowered;
    let has_capitals = reason.bytes().any(|byte| byte.is_ascii_uppercase());
    match if has_capitals {
        lowered = reason.to_ascii_lowercase();
        &lowered
    } else {
        reason
    } {
        "stop" | "end_turn" | "stop_sequence" | "completed" | "eos" | "eos_token" | "tool_calls" | "tool_use"
        | "function_call" => "stop",
        "length" | "max_tokens" | "max_output_tokens" | "model_length" | "model_context_window_exceeded" => "length",
        "content_filter"
        | "refusal"
        | "sensitive"
        | "safety"
        | "recitation"
        | "language"
        | "blocklist"
        | "prohibited_content"
        | "spii"
        | "image_safety"
        | "image_prohibited_content"
        | "image_recitation"
        | "model_armor"
        | "jailbreak" => "content_filter",
        "error"
        | "failed"
        | "abort"
        | "aborted"
        | "cancelled"
        | "network_error"
        | "insufficient_system_resource"
        | "malformed_function_call"
        | "unexpected_tool_call"
        | "too_many_tool_calls"
        | "no_image" => "error",
        _ => "other",
    }
}

fn ends_in_repeats(choice: &Choice) -> bool {
    choice.texts.iter().map(|text| &text.bytes).any(|text| {
        let widest = MAX_TOKEN_BYTES.min(text.len() / MAX_REPEATS);
        (1..=widest).any(|width| text.rchunks(width).take(MAX_REPEATS).all(|token| text.ends_with(token)))
    })
}

impl Fold {
    pub fn status(&self) -> Status {
        self.problems.status
    }

    /// Where the response stands in its input.
    pub fn position(&self) -> Option<Position> {
        self.first.or(self.head).or(self.problems.list.first().map(|problem| problem.at))
    }

    pub fn finish_reason(&self, choice: &Choice) -> Option<&'static str> {
        let has_calls = || choice.calls.for_client().next().is_some();
        match meaning(&choice.reason) {
            _ if choice.reason.is_empty() => (self.status() == Status::Complete && has_calls()).then_some("tool_calls"),
            "stop" if has_calls() => Some("tool_calls"),
            "error" => Some("other"),
            meaning => Some(meaning),
        }
    }

    pub fn completion_tokens(&self) -> Option<f64> {
        self.figures.completion_tokens(self.format == Some(Format::Gemini))
    }

    /// The first choice's.
    pub fn text(&self, channel: Channel) -> Cow<'_, str> {
        self.choices.first().map(|choice| choice.text(channel).clean()).unwrap_or_default()
    }

    /// In the order of Python's `Usage`.
    pub fn usage(&self) -> [Option<i64>; 5] {
        let figures = &self.figures;
        let counts = [
            figures.prompt_tokens(),
            figures.cached_tokens(),
            self.completion_tokens(),
            figures.get(Figure::Reasoning),
            figures.get(Figure::CacheWrites),
        ];
        counts.map(|count| count.map(|count| count as i64))
    }

    pub fn cost(&self) -> Option<f64> {
        None
    }

    /// By its place in Python's `Timings`.
    pub fn timing(&self, index: usize) -> Option<f64> {
        let reported = [Figure::GenerationSeconds, Figure::PromptSeconds, Figure::LoadSeconds, Figure::TotalSeconds];
        match index {
            0 => self.figures.tokens_per_second(),
            1 => self.figures.prompt_tokens_per_second(),
            2..=5 => self.figures.get(reported[index - 2]),
            7 => self.first_token_seconds,
            _ => {
                // Only Ollama's records have times fine enough.
                let span = self.last_time().filter(|_| self.format.is_some_and(Format::is_ollama))? - self.started?;
                (span > 0).then(|| span as f64 / 1e6)
            }
        }
    }

    /// Renumbers its lines, once it is known how many came before its part of the log.
    pub fn move_down(&mut self, lines: u64) {
        let problems = self.problems.list.iter_mut().map(|problem| &mut problem.at);
        self.first.iter_mut().chain(&mut self.head).chain(problems).for_each(|at| at.line += lines);
    }

    /// Settles the status and the problems. With `may_go_on`, a missing end is no fault.
    /// `here` stands in for the position of a response that has none.
    pub fn conclude(&mut self, may_go_on: bool, here: Position) {
        let has_text = self.pending.iter().any(|held| matches!(held.noise.action, Action::Text | Action::Corrupt));
        for held in std::mem::take(&mut self.pending) {
            held.report(false, &mut self.problems);
        }
        let at = self.latest.or(self.position()).unwrap_or(here);
        self.judge_choices(at);
        if let Some(status) = self.http_status.filter(|_| self.has_http_error()) {
            self.problems.flag(Status::Error, "http_error", status.to_string(), self.head.unwrap_or(at));
            let body = std::mem::take(&mut self.body);
            self.error.get_or_insert(if body.is_empty() { format!("HTTP {status}") } else { body });
        }
        // Ollama's `/v1` fills in zeros where it has no counts.
        if self.from_ollama
            && [Figure::Prompt, Figure::Completion].iter().all(|&count| self.figures.get(count) == Some(0.0))
        {
            [Figure::Prompt, Figure::Completion].into_iter().for_each(|count| self.figures.forget(count));
        }

        match self.format {
            _ if self.has_failed() => {}
            None if has_text && self.first.is_none() && (!may_go_on || self.status() == Status::Malformed) => {
                self.problems.flag(Status::Malformed, "unreadable_body", &self.content_type, at)
            }
            _ if may_go_on && !self.has_ended => {}
            None if self.status() >= Status::Truncated => {}
            None if self.unknown_count > 0 => self.flag(Status::Malformed, "not_a_response", at),
            None => self.flag(Status::Truncated, "empty_input", at),
            Some(format) if self.has_whole_end(format) => {
                self.problems.status = self.status().max(Status::Complete);
                self.advise(format, at);
            }
            Some(_) if self.from_ollama && self.is_unnamed => self.flag(Status::Truncated, "runner_died", at),
            Some(_) if self.choices.iter().any(ends_in_repeats) => self.flag(Status::Truncated, "repeated_token", at),
            Some(_) => self.flag(Status::Truncated, "no_end", at),
        }
    }

    fn judge_choices(&mut self, at: Position) {
        for choice in &mut self.choices {
            let meaning = meaning(&choice.reason);
            let has_reason = !choice.reason.is_empty();
            choice.calls.judge(has_reason || self.has_ended && self.error.is_none(), has_reason && meaning != "stop");
            if meaning == "error" && self.error.is_none() {
                self.problems.flag(Status::Error, "failed_finish", &choice.reason, at);
                self.error = Some(choice.reason.clone());
            }
        }
    }

    fn has_whole_end(&self, format: Format) -> bool {
        let is_clean = || self.status() < Status::Truncated && !self.problems.has("curl_error");
        match format {
            Format::Gemini => {
                self.is_finished()
                    && (self.has_ended || !matches!(self.carrier, Carrier::FirstElement | Carrier::Element))
            }
            _ if !format.has_choices() => self.has_ended,
            _ if self.from_ollama && self.is_unnamed && !self.is_finished() => false,
            _ if self.has_ended => {
                let mut calls = self.choices.iter().flat_map(|choice| choice.calls.for_client());
                self.is_finished() || !self.choices.is_empty() && calls.all(|call| call.arguments != Arguments::Invalid)
            }
            _ => self.is_finished() && !self.from_ollama && is_clean(),
        }
    }

    /// Warnings and notes about a response that did end.
    fn advise(&mut self, format: Format, at: Position) {
        let is_model_load = self.choices.first().is_some_and(|choice| matches!(&*choice.reason, "load" | "unload"));
        let (has_usage, is_finished) = (self.completion_tokens().is_some(), self.is_finished());
        let mut note = |kind: &'static str, detail: &str| self.problems.note(kind, detail, at);
        if is_model_load {
            return note("model_loaded", &self.choices[0].reason);
        }
        for choice in &self.choices {
            let only_thought =
                !choice.text(Channel::Thinking).bytes.is_empty() && choice.text(Channel::Text).bytes.is_empty();
            match meaning(&choice.reason) {
                "length" if only_thought && choice.calls.list.is_empty() => {
                    note("limit_spent_thinking", &choice.reason)
                }
                "length" => note("token_limit", &choice.reason),
                "content_filter" => note("content_filter", &choice.reason),
                "other" if !choice.reason.is_empty() => note("other_finish", &choice.reason),
                _ => {}
            }
            for call in choice.calls.for_client() {
                if call.arguments == Arguments::Invalid {
                    note("invalid_arguments", &call.name);
                }
                if call.name.is_empty() {
                    note("unnamed_call", "");
                }
            }
        }
        let is_whole_body = self.record_count == 1 && self.carrier == Carrier::Bare;
        let figures = &self.figures;
        let notes = [
            ("no_done_marker", format.has_choices() && !self.has_ended),
            ("unsure_end", format == Format::Gemini && !self.has_ended && figures.prompt_tokens().is_none()),
            ("no_finish_reason", !is_finished),
            ("empty_output", self.choices.iter().all(Choice::is_empty)),
            ("several_choices", self.choices.len() > 1),
            ("not_streamed", is_whole_body),
            ("no_usage", format.has_choices() && !is_whole_body && !has_usage),
            ("inflated_prompt_speed", figures.claim_is_inflated()),
            ("cache_unknown", figures.cached_tokens().is_none() && figures.prompt_tokens_per_second().is_some()),
        ];
        notes.into_iter().filter(|&(_, applies)| applies).for_each(|(kind, _)| note(kind, ""));
    }
}
