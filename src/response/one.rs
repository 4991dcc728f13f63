//! Input that should hold one response.

use std::collections::VecDeque;
use std::sync::Arc;

use super::choice::Delta;
use super::fold::{Fold, string};
use super::problems::Status;
use super::replay::ReplayBuffer;
use crate::formats::{Dialect, Ending, EndsBy, Meaning, ToldApartBy};
use crate::framing::Position;
use crate::json::{Cache, same, text};
use crate::records::{Action, Following, Noise, Record, Run, Sink};

pub enum Snapshot {
    Concluded(Box<Fold>),
    /// A healthy response in progress, shared with its reader. A conclusion would only judge its calls.
    InProgress(Arc<Fold>),
}

/// When to stop reading before the input ends.
#[derive(Clone, Copy, Default)]
pub struct Stop {
    pub at_end: bool,
    pub at_fault: bool,
}

#[derive(Default)]
pub struct OneResponse {
    fold: Fold,
    /// The fold, while snapshots share it. It is copied only if one of them outlives the next record.
    lent: Option<Arc<Fold>>,
    buffer: ReplayBuffer,
    stop: Stop,
    has_bystanders: bool,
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
        Self { fold, stop, deltas: wants_deltas.then(VecDeque::new), ..Self::default() }
    }

    /// Must be called before more is read.
    #[inline(always)]
    pub fn take_back(&mut self) {
        if let Some(lent) = self.lent.take() {
            self.fold = Arc::unwrap_or_clone(lent);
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

    pub fn snapshot(&mut self) -> Snapshot {
        let is_healthy = |fold: &Fold| {
            fold.format.is_some()
                && fold.pending.is_empty()
                && !fold.has_http_error()
                && fold.choices.iter().all(|choice| choice.meaning != Meaning::Failure)
        };
        if self.lent.is_some() || !self.is_done() && is_healthy(&self.fold) {
            let lent = self.lent.get_or_insert_with(|| Arc::new(std::mem::take(&mut self.fold)));
            return Snapshot::InProgress(lent.clone());
        }
        let mut fold = Box::new(self.fold.clone());
        if !self.is_done() {
            // Until the next record or the end, only corruption is known to be a fault.
            fold.pending.retain(|held| held.noise.action == Action::Corrupt);
        }
        fold.unknown_count += u64::from(self.has_bystanders);
        fold.conclude(self.is_halted || !self.is_done(), Position::START);
        Snapshot::Concluded(fold)
    }

    pub fn send_the_rest(&mut self) {
        if let Some(deltas) = &mut self.deltas {
            self.fold.judge_calls();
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
        let Some(format) = fold.format.filter(|format| format.told_apart_by != ToldApartBy::OpeningEvent) else {
            return true;
        };
        if format.told_apart_by == ToldApartBy::Model {
            let model = string(record.json, record.reading.model);
            return same(&model, &fold.model) || model.is_empty() || fold.model.is_empty();
        }
        let id = string(record.json, record.reading.id);
        same(&id, if self.latest_id.is_empty() { &fold.id } else { &self.latest_id })
            || self.takes_other_id(&id, record)
    }

    #[cold]
    fn takes_other_id(&mut self, id: &[u8], record: &Record) -> bool {
        if self.fold.is_still_blank() && !id.is_empty() {
            self.fold.id.clear();
            self.latest_id.clear();
            self.fold.has_repeated_id = false;
            self.fold.start.has_role |= record.reading.has_role;
        } else if !self.fold.takes_other_id(id, record)
            || !self.fold.dialect.has(Dialect::CHANGES_IDS) && !id.is_empty() && *id == *self.fold.id
        {
            return false;
        } else if !id.is_empty() && !self.fold.id.is_empty() {
            self.fold.problems.note("id_changed", text::clean(id), record.at);
            id.clone_into(&mut self.latest_id);
        }
        true
    }

    #[inline(never)]
    fn check_window(&mut self, at: Position) {
        let Some(window) = self.fold.window() else { return };
        let starts_outside = self.fold.started.is_some_and(|time| !window.contains(&time));
        if starts_outside && self.buffer.own_start(&self.fold, &window, &mut Cache::default()) > 0 {
            self.refuse_second(at);
        } else if self.fold.has_too_many_chunks() {
            self.fold.flag(Status::Malformed, "mixed_responses", at);
        }
    }
}

impl Sink for OneResponse {
    #[inline(always)]
    fn record(&mut self, record: &Record) {
        let reading = record.reading;
        if reading.is_bystander && !self.fold.has_http_error() {
            self.has_bystanders = true;
            return;
        }
        let is_afterthought = || {
            reading.fails
                || record.is_afterthought()
                || self.fold.has_failed()
                    && matches!(reading.ending, Ending::Marker | Ending::IfFinished)
                    && !record.opens()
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
        self.fold.apply(record, u64::MAX, self.deltas.as_mut());
        if reading.format.is_some_and(|format| format.has_request_window) {
            self.buffer.add(record, &[], false);
            if reading.ending == Ending::Marker {
                self.check_window(record.at);
            }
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
        let is_buffered = self.fold.format_is(|format| format.has_request_window);
        if !is_steady || is_buffered && !following.is_ndjson(record) {
            return None;
        }
        let run = self.fold.take_run(record, following, u64::MAX)?;
        if is_buffered {
            self.buffer.add_run(&run);
        }
        Some(run)
    }

    fn done_marker(&mut self) {
        if self.fold.format.is_none_or(|format| format.ends_by == EndsBy::DoneMarker) || self.fold.has_failed() {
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
