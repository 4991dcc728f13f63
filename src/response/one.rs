//! Input that should hold one response.

use std::collections::VecDeque;
use std::sync::Arc;

use super::{Delta, Fold, ReplayBuffer, Status};
use crate::formats::{Ending, EndsBy, Meaning};
use crate::framing::{Position, Step};
use crate::json::same;
use crate::records::{Action, Following, Noise, NoiseReader, Record, RecordFinder, Run, Sink};

pub enum Snapshot {
    Concluded(Box<Fold>),
    /// A healthy response in progress, shared with its reader. A verdict would only judge its calls.
    InProgress(Arc<Fold>),
}

pub struct ResponseReader {
    pub finder: RecordFinder,
    pub one: OneResponse,
    pub max_response_bytes: u64,
}

impl ResponseReader {
    /// Has a result when there are deltas to take, or when no more input is wanted.
    #[inline]
    pub fn step(&mut self, data: &[u8], last: bool, noise: &mut dyn NoiseReader) -> Step<()> {
        let Self { finder, one, max_response_bytes } = self;
        one.take_back();
        let room = (data.len() as u64).min(*max_response_bytes - finder.at.offset) as usize;
        let used = finder.step(&data[..room], last && room == data.len(), noise, one);
        if room < data.len() && !one.is_full() {
            one.refuse("response_too_large", finder.at);
        }
        if !one.wants_input() {
            one.send_the_rest();
        }
        (used, one.is_full().then_some(()))
    }

    pub fn close(&mut self, interruption: Option<Noise>) {
        self.one.take_back();
        interruption.into_iter().for_each(|noise| self.one.noise(noise, self.finder.at));
        self.one.is_closed = true;
        self.one.send_the_rest();
    }
}

#[derive(Default)]
pub struct OneResponse {
    fold: Fold,
    /// The fold, while snapshots share it. It is copied only if one of them outlives the next record.
    lent: Option<Arc<Fold>>,
    buffer: ReplayBuffer,
    stops_at_end: bool,
    stops_at_fault: bool,
    pub deltas: Option<VecDeque<Delta>>,
    name: Vec<u8>,
    has_bystanders: bool,
    /// The server has said its last word, good or bad.
    is_over: bool,
    /// Reading has stopped, so a missing end is not the input's fault.
    is_halted: bool,
    pub is_closed: bool,
}

impl OneResponse {
    pub fn new(http_status: Option<i64>, content_type: String, wants_deltas: bool, stops: [bool; 2]) -> Self {
        let (fold, [stops_at_end, stops_at_fault]) = (Fold { http_status, content_type, ..Fold::default() }, stops);
        Self { fold, stops_at_end, stops_at_fault, deltas: wants_deltas.then(VecDeque::new), ..Self::default() }
    }

    #[inline(always)]
    fn take_back(&mut self) {
        if let Some(lent) = self.lent.take() {
            self.fold = Arc::unwrap_or_clone(lent);
        }
    }

    pub fn is_done(&self) -> bool {
        self.is_over || self.is_halted || self.is_closed || self.fold.has_failed()
    }

    pub fn wants_input(&self) -> bool {
        !(self.is_halted || self.is_closed || self.is_over && self.stops_at_end)
    }

    pub fn has_deltas(&self) -> bool {
        self.deltas.as_ref().is_some_and(|deltas| !deltas.is_empty())
    }

    /// Once it is closed, the next snapshot takes its fold, and must be the last.
    pub fn snapshot(&mut self) -> Snapshot {
        let (fold, is_done) = (&self.fold, self.is_done());
        let fails = fold.has_http_error() || fold.choices.iter().any(|choice| choice.meaning == Meaning::Failure);
        if self.lent.is_some() || !(is_done || fails) && fold.format.is_some() && fold.pending.is_empty() {
            let lent = self.lent.get_or_insert_with(|| Arc::new(std::mem::take(&mut self.fold)));
            return Snapshot::InProgress(lent.clone());
        }
        let mut fold = Box::new(if self.is_closed { std::mem::take(&mut self.fold) } else { fold.clone() });
        // Until the next record or the end, only corruption is known to be a fault.
        fold.pending.retain(|held| is_done || held.noise.action == Action::Corrupt);
        fold.unknown_count += u64::from(self.has_bystanders);
        Snapshot::Concluded(fold.conclude(self.is_halted || !is_done, Position::START))
    }

    fn send_the_rest(&mut self) {
        if let Some(deltas) = &mut self.deltas {
            self.fold.judge_calls();
            self.fold.choices.iter_mut().for_each(|choice| choice.send(true, deltas));
        }
    }

    fn refuse(&mut self, kind: &'static str, at: Position) {
        self.fold.flag(kind, at);
        self.is_halted = true;
    }

    #[inline(always)]
    fn halts_at_fault(&mut self) -> bool {
        let is_fault = self.fold.status() == Status::Malformed || self.fold.has_failed() && self.stops_at_end;
        self.is_halted |= self.stops_at_fault && is_fault;
        self.is_halted
    }

    /// Whether the response goes on with a record that has another name.
    #[cold]
    fn takes_name(&mut self, name: &[u8], record: &Record, goes_on: bool) -> bool {
        let fold = &mut self.fold;
        // A gateway may keep the line alive with blank chunks under an id of its own.
        let replaces = !goes_on && fold.is_still_blank() && fold.continues(name, record, false);
        if replaces {
            (fold.id, fold.has_repeated_id) = (Vec::new(), false);
            (fold.opening.has_role, fold.opening.is_blank) = (record.reading.has_role, record.is_blank());
        } else if goes_on && !fold.id.is_empty() {
            fold.note_other_id(name, record.at);
        }
        name.clone_into(&mut self.name);
        goes_on || replaces
    }
}

impl Sink for OneResponse {
    #[inline(always)]
    fn record(&mut self, record: &Record) {
        let (reading, name) = (record.reading, record.name());
        if reading.is_bystander && !self.fold.has_http_error() {
            return self.has_bystanders = true;
        }
        let is_last = || matches!(reading.ending, Ending::Marker | Ending::IfFinished) && !record.opens();
        let may_trail = || reading.fails || self.fold.has_failed() && is_last() || record.is_afterthought();
        let is_renamed = !(same(&name, &self.name) || name.is_empty());
        let (is_late, goes_on) = (self.is_over && !may_trail(), self.fold.continues(&self.name, record, false));
        if is_late || !if is_renamed { self.takes_name(&name, record, goes_on) } else { goes_on } {
            return self.refuse("second_response", record.at);
        }
        if !self.fold.pending.is_empty() {
            self.fold.report_pending();
            if self.halts_at_fault() {
                return;
            }
        }
        self.fold.apply(record, u64::MAX, self.deltas.as_mut());
        if reading.format.is_some_and(|format| format.has_request_window) {
            self.buffer.add(record, &[], false);
            if self.fold.has_ended && self.buffer.own_start(&self.fold) > 0 {
                self.refuse("second_response", record.at);
            }
        }
        if self.fold.is_over_after(record) {
            self.is_over = true;
            self.send_the_rest();
        }
        self.halts_at_fault();
    }

    #[inline(always)]
    fn run<'a>(&mut self, record: &Record, following: &Following<'a>) -> Option<Run<'a>> {
        let buffer = self.fold.has_request_window().then_some(&mut self.buffer);
        let is_steady = self.deltas.is_none() && !(self.is_over || self.is_halted);
        self.fold.take_run(record, following, (u64::MAX, buffer), |_| is_steady && same(&record.name(), &self.name))
    }

    fn done_marker(&mut self) {
        if self.fold.format.is_none() || self.fold.ends_by(EndsBy::DoneMarker) || self.fold.has_failed() {
            self.array_end();
        }
    }

    fn array_end(&mut self) {
        self.fold.end();
        self.is_over = true;
        self.send_the_rest();
        self.halts_at_fault();
    }

    fn noise(&mut self, noise: Noise, at: Position) {
        if noise.action == Action::Head && self.fold.first.or(self.fold.head).is_some() {
            return self.refuse("second_response", at);
        }
        self.is_halted |= self.stops_at_fault && noise.action == Action::Corrupt && !self.fold.has_http_error();
        self.fold.noise(noise, at);
        self.halts_at_fault();
    }

    #[inline(always)]
    fn is_full(&self) -> bool {
        !self.wants_input() || self.has_deltas()
    }
}
