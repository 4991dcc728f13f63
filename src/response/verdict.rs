//! What a response amounts to, once no more of it will come. `verdict.py` of the reference opens with the five rules.

use std::borrow::Cow;

use super::continuity::Start;
use super::fold::{Clock, seconds_between};
use super::problems::Problem;
use super::{Choice, Fold, Status};
use crate::formats::{Channel, Dialect, EndsBy, Figure, Format, Meaning};
use crate::framing::Position;
use crate::records::{Action, Carrier};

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
            _ if choice.reason.is_empty() && self.status() != Status::Complete => return None,
            _ if choice.reason.is_empty() => has_calls().then_some("tool_calls")?,
            Meaning::Stop if has_calls() => "tool_calls",
            Meaning::Stop => "stop",
            Meaning::Length => "length",
            Meaning::Filter => "content_filter",
            _ => "other",
        })
    }

    /// The first choice's.
    pub fn text(&self, channel: Channel) -> Cow<'_, str> {
        self.choices.first().map(|choice| choice.texts[channel as usize].clean()).unwrap_or_default()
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

    /// By its place in Python's `Timings`.
    pub fn timing(&self, index: usize) -> Option<f64> {
        let (figures, clock) = (&self.figures, self.clock.as_deref());
        // A recorder's times stand in for those that the server does not give.
        let since_sent = |end: fn(&Clock) -> Option<i64>| seconds_between(clock?.sent, end(clock?));
        let generation = || seconds_between(clock?.first_token, clock?.last_token).filter(|&seconds| seconds > 0.0);
        match index {
            0 if figures.get(Figure::GenerationSeconds).is_some() => figures.tokens_per_second(),
            0 => {
                // Reasoning that is not shown took its time before the first token.
                let is_shown = self.choices.iter().any(|choice| choice.has(Channel::Thinking));
                let tokens = if is_shown { figures.completion_tokens() } else { figures.answer_tokens() };
                Some(tokens.filter(|&tokens| tokens > 0.0)? / generation()?)
            }
            1 => figures.prompt_tokens_per_second(),
            2 => figures.get(Figure::GenerationSeconds).or_else(generation),
            3 => figures.get(Figure::PromptSeconds),
            4 => figures.get(Figure::LoadSeconds),
            5 => figures.get(Figure::TotalSeconds).or_else(|| since_sent(|clock| clock.latest)),
            6 => self.span_seconds(),
            _ => since_sent(|clock| clock.first_token).or(self.first_token_seconds),
        }
    }

    /// The recorder's clock outranks the server's, and that an envelope's.
    pub fn started_at(&self) -> Option<i64> {
        self.clock.as_ref().and_then(|clock| clock.began).or(self.started).or_else(|| self.label.as_ref()?.time)
    }

    /// Renumbers its lines, once it is known how many came before its part of the log.
    pub fn move_down(&mut self, lines: u64) {
        let problems = self.problems.list.iter_mut().map(|problem| &mut problem.at);
        self.first.iter_mut().chain(&mut self.head).chain(problems).for_each(|at| at.line += lines);
    }

    /// With `may_go_on`, a missing end is no fault. `here` stands in for the position of a response that has none.
    pub fn conclude(mut self: Box<Self>, may_go_on: bool, here: Position) -> Box<Self> {
        let has_text = self.pending.iter().any(|held| matches!(held.noise.action, Action::Text | Action::Corrupt));
        self.pending.iter().for_each(|held| held.report(false, &mut self.problems));
        let at = self.latest.or(self.position()).unwrap_or(here);
        self.judge_calls();
        if let Some(choice) = self.choices.iter().find(|it| it.meaning == Meaning::Failure && self.error.is_none()) {
            self.problems.flag(Status::Error, "failed_finish", choice.cause(), at);
            self.error = Some(choice.cause().into());
        }
        if let Some(status) = self.http_status.filter(|_| self.has_http_error()) {
            self.problems.flag(Status::Error, "http_error", status.to_string(), self.head.unwrap_or(at));
            self.error.get_or_insert(if self.body.is_empty() { format!("HTTP {status}") } else { self.body.clone() });
        }
        match self.format {
            _ if self.has_failed() => {}
            None if has_text && self.first.is_none() && (!may_go_on || self.status() == Status::Malformed) => {
                self.problems.flag(Status::Malformed, "unreadable_body", &self.content_type, at)
            }
            _ if may_go_on && !self.has_ended => {}
            None if self.status() >= Status::Truncated => {}
            None if self.unknown_count > 0 => self.flag("not_a_response", at),
            None => self.problems.flag(Status::Truncated, "empty_input", "", at),
            Some(format) if self.has_whole_end(format) => self.judge_ended(format, at),
            Some(_) => self.problems.flag(Status::Truncated, self.silent_stop().unwrap_or("no_end"), "", at),
        }
        self.http_status = self.http_status.or(self.label.as_ref().and_then(|label| label.status));
        let cause = self.clock.as_ref().and_then(|clock| clock.problem.clone());
        if let Some((kind, detail)) = cause.filter(|_| self.status() == Status::Truncated) {
            self.problems.list.insert(0, Problem { kind: kind.into(), detail, at });
        }
        self
    }

    pub fn judge_calls(&mut self) {
        for choice in &mut self.choices {
            let has_reason = !choice.reason.is_empty();
            let has_stopped = has_reason && !choice.is_reopened || self.has_ended && self.error.is_none();
            choice.calls.judge(has_stopped, has_reason && choice.meaning != Meaning::Stop);
        }
    }

    fn has_whole_end(&self, format: Format) -> bool {
        // Final counts stand in for a finish reason. If any choice has one, the first must.
        let has_counts = || {
            let is_fair = self.choices.first().is_some_and(|it| self.finished_choices == 0 || !it.reason.is_empty());
            self.has_final_counts && is_fair && self.calls().all(|call| call.is_valid || !call.is_offered())
        };
        let is_whole_body =
            || self.is_unstreamed() && self.opening.is_shown && !self.dialect.has(Dialect::STOPS_SILENTLY);
        // No stream spreads a bare chunk over several lines.
        let is_indented = || !self.choices.is_empty() && self.is_unstreamed() && self.last_record.contains(&b'\n');
        let is_torn = || self.pending.iter().any(|held| held.is_damage() && !held.is_unowned);
        let needs_done =
            || self.dialect.has(Dialect::ALWAYS_SENDS_DONE) || self.choices.iter().any(|it| it.has_gone_on);
        match format.ends_by {
            EndsBy::OwnRecord => self.has_ended,
            _ if !self.has_ended && matches!(self.carrier, Carrier::FirstElement | Carrier::Element) => false,
            EndsBy::FinishReason => self.ends_on_reasons() || is_indented(),
            _ if self.has_ended => self.is_finished() || is_whole_body() || has_counts(),
            _ if is_torn() || self.problems.has("curl_error") => false,
            // Outside SSE there is no `[DONE]` to wait for.
            _ if self.carrier == Carrier::Bare => self.ends_on_reasons() || has_counts(),
            _ => self.is_finished() && !needs_done(),
        }
    }

    fn judge_ended(&mut self, format: Format, at: Position) {
        let start = self.start(format);
        self.problems.status = self.status().max(Status::Complete);
        let loss = || if start == Start::Lost { Some("missing_start") } else { self.loss(format) };
        if let Some(kind) = (self.status() == Status::Complete).then(loss).flatten() {
            self.flag(kind, self.first.filter(|_| kind == "missing_start").unwrap_or(at));
        }
        let mut note = |kind: &'static str, detail: &str| self.problems.note(kind, detail, at);
        for choice in &self.choices {
            let only_thought =
                !choice.has(Channel::Text) && choice.has(Channel::Thinking) && choice.calls.list.is_empty();
            match choice.meaning {
                Meaning::ModelLoad => return note("model_loaded", choice.cause()),
                Meaning::Length if only_thought => note("limit_spent_thinking", choice.cause()),
                Meaning::Length => note("token_limit", choice.cause()),
                Meaning::Filter => note("content_filter", choice.cause()),
                Meaning::Other if !choice.reason.is_empty() => note("other_finish", choice.cause()),
                _ => {}
            }
            for call in choice.calls.offered() {
                let faults = [("invalid_arguments", !call.is_valid), ("unnamed_call", call.name.is_empty())];
                faults.iter().filter(|(_, applies)| *applies).for_each(|(kind, _)| note(kind, &call.name));
            }
        }
        let is_bare_body = self.record_count == 1 && self.carrier == Carrier::Bare;
        let (figures, sends_done) = (&self.figures, format.ends_by == EndsBy::DoneMarker);
        let lacks_counts = self.ends_by(EndsBy::FinishReason) && !self.has_ended && figures.prompt_tokens().is_none();
        let notes = [
            ("no_done_marker", sends_done && !self.has_ended && self.carrier == Carrier::Event),
            ("unsure_start", start == Start::Unsure && self.status() == Status::Complete),
            (if format.has_trailing_counts { "no_final_counts" } else { "unsure_end" }, lacks_counts),
            ("no_finish_reason", !self.is_finished()),
            ("empty_output", self.is_empty()),
            ("several_choices", self.choices.len() > 1),
            ("not_streamed", is_bare_body),
            ("no_usage", sends_done && !is_bare_body && self.usage()[2].is_none()),
            ("inflated_prompt_speed", figures.claim_is_inflated()),
            ("cache_unknown", figures.cached_tokens().is_none() && figures.prompt_tokens_per_second().is_some()),
        ];
        notes.iter().filter(|(_, applies)| *applies).for_each(|&(kind, _)| self.problems.note(kind, "", at));
    }
}
