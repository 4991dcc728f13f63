//! Input that should hold one response.

use std::collections::VecDeque;

use super::boundary::has_no_choice;
use super::choice::Delta;
use super::fold::{Fold, string};
use super::problems::Status;
use crate::formats::{Ending, Format};
use crate::framing::Position;
use crate::json::{same, text};
use crate::records::{Action, Following, Noise, Record, Run, Sink};

/// When to stop reading before the input ends.
#[derive(Clone, Copy, Default)]
pub struct Stop {
    pub at_end: bool,
    pub at_fault: bool,
}

pub struct OneResponse {
    fold: Fold,
    stop: Stop,
    pub deltas: Option<VecDeque<Delta>>,
    /// The id of the latest record, where it is no longer the first.
    latest_id: Vec<u8>,
    /// The server has said its last word, good or bad.
    is_over: bool,
    /// Reading has stopped, so a missing end is not the input's fault.
    is_halted: bool,
    is_closed: bool,
}

impl OneResponse {
    pub fn new(http_status: Option<i64>, content_type: String, wants_deltas: bool, stop: Stop) -> Self {
        let fold = Fold { http_status, content_type, ..Fold::default() };
        let [is_over, is_halted, is_closed] = [false; 3];
        Self {
            fold,
            stop,
            deltas: wants_deltas.then(VecDeque::new),
            latest_id: Vec::new(),
            is_over,
            is_halted,
            is_closed,
        }
    }

    pub fn is_done(&self) -> bool {
        self.is_over || self.is_halted || self.is_closed || self.fold.has_failed()
    }

    #[inline]
    pub fn wants_input(&self) -> bool {
        !(self.is_halted || self.is_closed || self.is_over && self.stop.at_end)
    }

    #[inline]
    pub fn has_deltas(&self) -> bool {
        self.deltas.as_ref().is_some_and(|deltas| !deltas.is_empty())
    }

    pub fn refuse_size(&mut self, at: Position) {
        self.fold.flag(Status::Malformed, "response_too_large", at);
        self.is_halted = true;
    }

    pub fn close(&mut self) {
        self.is_closed = true;
        self.send_the_rest();
    }

    /// The response so far.
    pub fn response(&self) -> Fold {
        let mut fold = self.fold.clone();
        let may_go_on = self.is_halted || !self.is_done();
        if !self.is_done() {
            // Until the next record or the end, only corruption is known to be a fault.
            fold.pending.retain(|held| held.noise.action == Action::Corrupt);
        }
        fold.conclude(may_go_on, Position::START);
        fold
    }

    pub fn send_the_rest(&mut self) {
        if let Some(deltas) = &mut self.deltas {
            self.fold.choices.iter_mut().for_each(|choice| choice.send(true, deltas));
        }
    }

    fn refuse_second(&mut self, at: Position) {
        self.fold.flag(Status::Malformed, "second_response", at);
        self.is_halted = true;
    }

    #[inline(always)]
    fn halt_at_fault(&mut self) {
        let status = self.fold.status();
        self.is_halted |=
            self.stop.at_fault && (status == Status::Malformed || status == Status::Error && self.stop.at_end);
    }

    /// Whether the record, which has a format, is part of the response.
    #[inline(always)]
    fn takes(&mut self, record: &Record) -> bool {
        let fold = &self.fold;
        if !fold.shares_format(record) || fold.is_ended_by(record, false) {
            return false;
        }
        let Some(format) = fold.format.filter(|format| !format.has_events()) else { return true };
        if format.is_ollama() {
            let model = string(record.json, record.reading.model);
            return same(&model, &fold.model) || model.is_empty() || fold.model.is_empty();
        }
        let id = string(record.json, record.reading.id);
        same(&id, if self.latest_id.is_empty() { &fold.id } else { &self.latest_id })
            || self.takes_other_id(&id, record)
    }

    #[cold]
    fn takes_other_id(&mut self, id: &[u8], record: &Record) -> bool {
        if self.fold.is_lone_role() && !id.is_empty() {
            self.fold.id.clear();
        } else if !self.fold.takes_other_id(id, record) {
            return false;
        } else if !id.is_empty() && !self.fold.id.is_empty() {
            self.fold.problems.note("id_changed", text::clean(id), record.at);
            id.clone_into(&mut self.latest_id);
        }
        true
    }

    #[cold]
    fn check_window(&mut self, time_before_done: Option<i64>, done: &Record) {
        let Some(window) = self.fold.window() else { return };
        if self.fold.starts_outside(&window, time_before_done, done) {
            self.refuse_second(done.at);
        } else if self.fold.has_too_many_chunks() {
            self.fold.flag(Status::Malformed, "mixed_responses", done.at);
        }
    }
}

impl Sink for OneResponse {
    #[inline(always)]
    fn record(&mut self, record: &Record) {
        let reading = record.reading;
        if record.is_misplaced() {
            self.fold.flag(Status::Malformed, "not_an_object", record.at);
            return self.halt_at_fault();
        }
        let is_afterthought = || {
            reading.fails
                || has_no_choice(record)
                || self.fold.has_failed() && reading.ending == Ending::Marker && !record.opens()
        };
        if self.is_over && !is_afterthought() || reading.format.is_some() && !self.takes(record) {
            return self.refuse_second(record.at);
        }
        if !self.fold.pending.is_empty() {
            self.fold.report_pending();
            self.halt_at_fault();
            if self.is_halted {
                return;
            }
        }
        let is_done_record = reading.ending == Ending::Marker && reading.format.is_some_and(Format::is_ollama);
        let time_before = if is_done_record { self.fold.last_time() } else { None };
        self.fold.apply(record, u64::MAX, self.deltas.as_mut());
        if is_done_record {
            self.check_window(time_before, record);
        }
        if self.fold.has_ended || self.fold.has_failed_for_good(record) {
            self.is_over = true;
            self.send_the_rest();
        }
        self.halt_at_fault();
    }

    #[inline(always)]
    fn run<'a>(&mut self, record: &Record, following: &Following<'a>) -> Option<Run<'a>> {
        let has_own_id = || same(&string(record.json, record.reading.id), &self.fold.id) && self.latest_id.is_empty();
        let is_steady = self.deltas.is_none() && !self.is_done() && self.fold.latest == Some(record.at) && has_own_id();
        is_steady.then(|| self.fold.take_run(record, following, u64::MAX))?
    }

    fn done_marker(&mut self) {
        if self.fold.format.is_none_or(Format::has_choices) || self.fold.has_failed() {
            self.array_end();
        }
    }

    fn array_end(&mut self) {
        self.fold.end();
        self.is_over = true;
        self.send_the_rest();
        self.halt_at_fault();
    }

    fn noise(&mut self, noise: Noise, at: Position) {
        let has_begun = self.fold.first.is_some() || self.fold.head.is_some();
        if noise.action == Action::Head && has_begun {
            return self.refuse_second(at);
        }
        self.is_halted |= self.stop.at_fault && noise.action == Action::Corrupt && !self.fold.has_http_error();
        self.fold.noise(noise, at);
        self.halt_at_fault();
    }

    #[inline(always)]
    fn is_full(&self) -> bool {
        !self.wants_input() || self.has_deltas()
    }
}
