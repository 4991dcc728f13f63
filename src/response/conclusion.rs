//! What a response amounts to, once no more of it will come. `conclusion.py` of the reference has the table.

use std::borrow::Cow;

use super::choice::Choice;
use super::fold::Fold;
use super::problems::Status;
use crate::formats::{Channel, Dialect, EndsBy, Figure, Format, Meaning};
use crate::framing::Position;
use crate::records::{Action, Carrier};

/// A server that stops silently does so once a token has come more often than this.
const MAX_REPEATS: usize = 30;
const MAX_TOKEN_BYTES: usize = 32;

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
        let has_calls = || choice.calls.offered().next().is_some();
        Some(match choice.meaning {
            _ if choice.reason.is_empty() => {
                (self.status() == Status::Complete && has_calls()).then_some("tool_calls")?
            }
            Meaning::Stop if has_calls() => "tool_calls",
            Meaning::Stop => "stop",
            Meaning::Length => "length",
            Meaning::Filter => "content_filter",
            _ => "other",
        })
    }

    /// The first choice's.
    pub fn text(&self, channel: Channel) -> Cow<'_, str> {
        self.choices.first().map(|choice| choice.text(channel).clean()).unwrap_or_default()
    }

    /// In the order of Python's `Usage`.
    pub fn usage(&self) -> [Option<i64>; 5] {
        let figures = &self.figures;
        let opening = || figures.get(Figure::OpeningCompletion).filter(|_| self.has_ended);
        let (mut prompt, mut completion) = (figures.prompt_tokens(), figures.completion_tokens().or_else(opening));
        if self.dialect.has(Dialect::COUNTS_EXACTLY) && [prompt, completion] == [Some(0.0); 2] {
            (prompt, completion) = (None, None);
        }
        [prompt, figures.cached_tokens(), completion, figures.get(Figure::Reasoning), figures.get(Figure::CacheWrites)]
            .map(|count| count.map(|count| count as i64))
    }

    pub fn cost(&self) -> Option<f64> {
        self.figures.get(Figure::Cost)
    }

    /// By its place in Python's `Timings`.
    pub fn timing(&self, index: usize) -> Option<f64> {
        let reported = [Figure::GenerationSeconds, Figure::PromptSeconds, Figure::LoadSeconds, Figure::TotalSeconds];
        match index {
            0 => self.figures.tokens_per_second(),
            1 => self.figures.prompt_tokens_per_second(),
            2..=5 => self.figures.get(reported[index - 2]),
            6 => self.span_seconds(),
            _ => self.first_token_seconds,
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
        let stops_silently = self.dialect.has(Dialect::STOPS_SILENTLY);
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
                if self.status() == Status::Complete {
                    self.judge_start(at);
                }
                self.advise(format, at);
            }
            Some(_) if stops_silently && self.is_unnamed => self.flag(Status::Truncated, "runner_died", at),
            Some(_) if stops_silently && self.choices.iter().any(ends_in_repeats) => {
                self.flag(Status::Truncated, "repeated_token", at)
            }
            Some(_) => self.flag(Status::Truncated, "no_end", at),
        }
    }

    pub fn judge_calls(&mut self) {
        for choice in &mut self.choices {
            let has_reason = !choice.reason.is_empty();
            let has_stopped = has_reason && !choice.is_reopened || self.has_ended && self.error.is_none();
            choice.calls.judge(has_stopped, has_reason && choice.meaning != Meaning::Stop);
        }
    }

    fn judge_choices(&mut self, at: Position) {
        self.judge_calls();
        let failed = self.choices.iter().find(|choice| choice.meaning == Meaning::Failure);
        if let Some(choice) = failed.filter(|_| self.error.is_none()) {
            self.problems.flag(Status::Error, "failed_finish", &choice.reason, at);
            self.error = Some(choice.reason.clone());
        }
    }

    fn judge_start(&mut self, at: Position) {
        if self.has_lost_start() {
            self.flag(Status::Malformed, "missing_start", self.first.unwrap_or(at));
        } else if self.dialect.has(Dialect::COUNTS_EXACTLY) && self.has_too_many_chunks() {
            self.flag(Status::Malformed, "mixed_responses", at);
        }
    }

    fn has_whole_end(&self, format: Format) -> bool {
        let is_in_open_array = !self.has_ended && matches!(self.carrier, Carrier::FirstElement | Carrier::Element);
        let is_reopened = self.choices.iter().any(|choice| choice.is_reopened);
        match format.ends_by {
            EndsBy::OwnRecord => self.has_ended,
            _ if is_in_open_array => false,
            EndsBy::FinishReason => {
                // No stream spreads a bare chunk over several lines.
                let is_whole_body = || self.is_lone_record() && self.last_record.contains(&b'\n');
                self.is_finished() && !is_reopened || !self.choices.is_empty() && is_whole_body()
            }
            EndsBy::DoneMarker if self.has_ended => {
                let is_whole_body = self.is_lone_record() && self.start.is_shown;
                self.is_finished()
                    || is_whole_body && !self.dialect.has(Dialect::STOPS_SILENTLY)
                    || self.is_ended_by_counts()
            }
            _ if self.status() >= Status::Truncated || self.problems.has("curl_error") => false,
            // Outside SSE there is no `[DONE]` to wait for.
            _ if self.carrier == Carrier::Bare => self.is_finished() && !is_reopened || self.is_ended_by_counts(),
            _ => {
                self.is_finished()
                    && !(self.dialect.has(Dialect::ALWAYS_SENDS_DONE)
                        || self.choices.iter().any(|choice| choice.has_gone_on))
            }
        }
    }

    fn is_lone_record(&self) -> bool {
        self.record_count == 1 && self.carrier != Carrier::Event
    }

    /// Whether final counts stand in for a finish reason. If any choice has one, the first must.
    fn is_ended_by_counts(&self) -> bool {
        self.has_final_counts
            && self.choices.first().is_some_and(|first| self.finished_choices == 0 || !first.reason.is_empty())
            && self.choices.iter().flat_map(|choice| choice.calls.offered()).all(|call| call.is_valid)
    }

    /// Warnings and notes about a response that did end.
    fn advise(&mut self, format: Format, at: Position) {
        if let Some(choice) = self.choices.first().filter(|choice| choice.meaning == Meaning::ModelLoad) {
            return self.problems.note("model_loaded", &choice.reason, at);
        }
        let mut note = |kind: &'static str, detail: &str| self.problems.note(kind, detail, at);
        for choice in &self.choices {
            let only_thought =
                !choice.text(Channel::Thinking).bytes.is_empty() && choice.text(Channel::Text).bytes.is_empty();
            match choice.meaning {
                Meaning::Length if only_thought && choice.calls.list.is_empty() => {
                    note("limit_spent_thinking", &choice.reason)
                }
                Meaning::Length => note("token_limit", &choice.reason),
                Meaning::Filter => note("content_filter", &choice.reason),
                Meaning::Other if !choice.reason.is_empty() => note("other_finish", &choice.reason),
                _ => {}
            }
            for call in choice.calls.offered() {
                if !call.is_valid {
                    note("invalid_arguments", &call.name);
                }
                if call.name.is_empty() {
                    note("unnamed_call", "");
                }
            }
        }
        let is_whole_body = self.record_count == 1 && self.carrier == Carrier::Bare;
        let (figures, sends_done) = (&self.figures, format.ends_by == EndsBy::DoneMarker);
        let lacks_counts =
            format.ends_by == EndsBy::FinishReason && !self.has_ended && figures.prompt_tokens().is_none();
        let may_lack_start = format.opens_with_role && !is_whole_body && self.status() == Status::Complete;
        let notes = [
            ("no_done_marker", sends_done && !self.has_ended && self.carrier == Carrier::Event),
            ("unsure_start", may_lack_start && self.is_start_unsure()),
            ("unsure_end", lacks_counts && !format.has_trailing_counts),
            ("no_final_counts", lacks_counts && format.has_trailing_counts),
            ("no_finish_reason", !self.is_finished()),
            ("empty_output", self.choices.iter().all(Choice::is_empty)),
            ("several_choices", self.choices.len() > 1),
            ("not_streamed", is_whole_body),
            ("no_usage", sends_done && !is_whole_body && self.usage()[2].is_none()),
            ("inflated_prompt_speed", figures.claim_is_inflated()),
            ("cache_unknown", figures.cached_tokens().is_none() && figures.prompt_tokens_per_second().is_some()),
        ];
        for (kind, _) in notes.into_iter().filter(|&(_, applies)| applies) {
            self.problems.note(kind, "", at);
        }
    }
}
