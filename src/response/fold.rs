//! The state of one response, and how a record changes it.

use std::collections::VecDeque;

use super::continuity::{Opening, Order};
use super::figures::Figures;
use super::problems::{PendingNoise, Problems, Status};
use super::{Call, Choice, Delta};
use crate::formats::{Dialect, Ending, EndsBy, Figure, Format, describe_error};
use crate::framing::Position;
use crate::json::{same, text};
use crate::records::{Action, Carrier, Noise, Record};
use crate::time::{self, Time};

/// Buffers start at this size, since growing one costs more than reading a record.
pub const USUAL_BYTES: usize = 512;

pub type Deltas<'a> = Option<&'a mut VecDeque<Delta>>;

/// What a recorder's lines say: when each thing came, and why they end.
#[derive(Clone, Default)]
pub struct Clock {
    pub began: Option<i64>,
    pub sent: Option<i64>,
    pub first_token: Option<i64>,
    pub last_token: Option<i64>,
    pub latest: Option<i64>,
    pub problem: Option<(&'static str, String)>,
}

pub fn seconds_between(start: Option<i64>, end: Option<i64>) -> Option<f64> {
    Some((end? - start?).max(0) as f64 / 1e6)
}

/// What an envelope or a prefix says of a response, at its first line.
#[derive(Clone, Default)]
pub struct Label {
    pub time: Option<i64>,
    pub status: Option<i64>,
    /// The JSON text of the whole `meta`, and then of each kept field. An absent one is empty.
    pub fields: Vec<Vec<u8>>,
}

/// `fold.py` and `answer.py` of the reference explain the fields.
#[derive(Clone, Default)]
pub struct Fold {
    pub http_status: Option<i64>,
    pub content_type: String,
    pub head: Option<Position>,
    pub body: String,
    pub label: Option<Label>,
    pub key: Option<String>,
    pub meta: Option<String>,
    pub first_token_seconds: Option<f64>,
    pub clock: Option<Box<Clock>>,

    pub choices: Vec<Choice>,
    pub figures: Figures,
    pub problems: Problems,
    pub pending: Vec<PendingNoise>,
    pub error: Option<String>,
    pub error_code: Option<String>,
    pub opening: Opening,
    pub order: Order,

    pub format: Option<Format>,
    pub(super) only_family_known: bool,
    pub dialect: Dialect,
    pub id: Vec<u8>,
    pub model: Vec<u8>,
    pub started: Option<i64>,
    pub(super) last_time: Time,
    pub first: Option<Position>,
    pub latest: Option<Position>,
    pub carrier: Carrier,
    pub record_count: u64,
    pub chunk_count: u64,
    pub thinking_count: u64,
    pub unknown_count: u64,
    pub size: u64,
    pub last_record: Vec<u8>,
    /// The earlier records that the unstreamed body needs, each with a comma after it.
    pub kept_records: Vec<u8>,
    pub is_last_worth_keeping: bool,

    pub(super) finished_choices: usize,
    pub(super) has_opened: bool,
    pub has_ended: bool,
    pub(super) is_restated: bool,
    pub has_final_counts: bool,
    pub has_repeated_id: bool,
    pub(super) is_unnamed: bool,
    pub had_role: bool,
    pub(super) spare_buffers: [Vec<u8>; 3],
}

impl Fold {
    pub fn last_time(&self) -> Option<i64> {
        match &self.last_time {
            Time::Unknown => None,
            Time::Known(time) => Some(*time),
            Time::InLastRecord(span) => time::from_json(&self.last_record[span.clone()]),
        }
    }

    pub fn texts(&self) -> impl Iterator<Item = &[u8]> {
        self.choices.iter().flat_map(|choice| &choice.texts).map(|text| &text.bytes[..])
    }

    pub fn calls(&self) -> impl Iterator<Item = &Call> {
        self.choices.iter().flat_map(|choice| &choice.calls.list)
    }

    pub fn argument_bytes(&self) -> usize {
        self.calls().map(|call| call.arguments.bytes.len()).sum()
    }

    pub fn format_is(&self, test: impl FnOnce(Format) -> bool) -> bool {
        self.format.is_some_and(test)
    }

    pub fn ends_by(&self, end: EndsBy) -> bool {
        self.format_is(|format| format.ends_by == end)
    }

    pub fn has_request_window(&self) -> bool {
        self.format_is(|format| format.has_request_window)
    }

    pub fn is_empty(&self) -> bool {
        self.choices.iter().all(Choice::is_empty)
    }

    pub fn is_finished(&self) -> bool {
        self.finished_choices > 0 && self.finished_choices == self.choices.len()
    }

    pub fn ends_on_reasons(&self) -> bool {
        self.is_finished() && !self.choices.iter().any(|choice| choice.is_reopened)
    }

    pub fn has_failed(&self) -> bool {
        self.error.is_some()
    }

    pub fn has_http_error(&self) -> bool {
        self.http_status.is_some_and(|status| status >= 300)
    }

    pub fn is_damaged(&self) -> bool {
        self.pending.iter().any(PendingNoise::is_damage)
    }

    pub fn is_unstreamed(&self) -> bool {
        self.record_count == 1 && self.carrier != Carrier::Event && !(self.has_request_window() && self.is_empty())
    }

    /// Whether it has a choice, but nothing in it yet.
    pub fn is_still_blank(&self) -> bool {
        let is_stopped = self.finished_choices > 0 || self.has_failed();
        self.ends_by(EndsBy::DoneMarker) && !(is_stopped || self.choices.is_empty()) && self.is_empty()
    }

    /// Whether it has finished, and has its counts or was blocked, so that nothing more need come.
    pub fn looks_over(&self) -> bool {
        let has_usage = || self.figures.get(Figure::Prompt).or(self.figures.completion_tokens()).is_some();
        self.ends_on_reasons() && (has_usage() || self.is_empty())
    }

    /// Whether it looks over, in a format that has no other end, as Gemini's.
    pub fn has_last_candidate(&self) -> bool {
        self.ends_by(EndsBy::FinishReason) && self.format_is(|format| !format.has_trailing_counts) && self.looks_over()
    }

    /// Whether it has ended, or failed for good: only a few formats send more after an error.
    #[inline(always)]
    pub fn is_over_after(&self, record: &Record) -> bool {
        let is_event = record.carrier == Carrier::Event;
        let may_go_on = || is_event && self.format.is_none_or(|format| format.goes_on_after_error);
        self.has_ended || self.has_failed() && !may_go_on() && record.reading.format.is_none_or(|it| !it.fails_by_block)
    }

    /// Makes the response malformed, and says so once.
    pub fn flag(&mut self, kind: &'static str, at: Position) {
        if !self.problems.has(kind) {
            self.problems.flag(Status::Malformed, kind, "", at);
        }
    }

    pub fn fail(&mut self, (message, code): (String, Option<String>), at: Position) {
        if self.error.is_none() {
            self.problems.flag(Status::Error, "server_error", &message, at);
            (self.error, self.error_code) = (Some(message), code);
        }
    }

    pub fn noise(&mut self, noise: Noise, at: Position) {
        let is_error_body = self.has_http_error() && self.first.is_none();
        match noise.action {
            Action::Skip => {}
            Action::Head | Action::SameHead => {
                (self.http_status, self.head) = (noise.detail.parse().ok(), self.head.or(Some(at)));
                self.content_type.clear();
            }
            Action::ContentType => self.content_type = noise.detail,
            Action::Error => self.fail((noise.detail, None), at),
            Action::Text | Action::Torn | Action::Glued | Action::Corrupt if is_error_body => {
                self.head = self.head.or(Some(at));
                self.body += if self.body.is_empty() { &noise.body } else { "" };
            }
            _ => PendingNoise { noise, at, is_unowned: false }.join(&mut self.pending),
        }
    }

    /// The response goes on, so whatever came since its last record stands inside it.
    #[inline(always)]
    pub fn report_pending(&mut self) {
        while !self.pending.is_empty() {
            let held = self.pending.remove(0);
            held.report(held.is_damage() || self.first.is_some() && !self.has_ended, &mut self.problems);
        }
    }

    /// The stream has ended, with `[DONE]` or the bracket that closes an array.
    pub fn end(&mut self) {
        self.report_pending();
        self.has_ended |= !self.ends_by(EndsBy::OwnRecord) || self.has_failed();
    }

    /// To come back to the first id shows that the records between were another response's.
    pub fn note_other_id(&mut self, id: &[u8], at: Position) {
        self.problems.note("id_changed", text::clean(id), at);
        if id == self.id && !self.dialect.has(Dialect::CHANGES_IDS) {
            self.flag("mixed_responses", at);
        }
    }

    #[inline(always)]
    pub(super) fn set_last_record(&mut self, source: &[u8], is_worth_keeping: bool) {
        if std::mem::replace(&mut self.is_last_worth_keeping, is_worth_keeping) {
            self.kept_records.reserve(self.last_record.len() + USUAL_BYTES);
            self.kept_records.extend_from_slice(&self.last_record);
            self.kept_records.push(b',');
        }
        source.clone_into(&mut self.last_record);
    }

    /// `limit` is the most input that one response may have.
    #[inline(always)]
    pub fn apply(&mut self, record: &Record, limit: u64, deltas: Deltas) {
        let (Record { json, reading, at, carrier, .. }, source) = (*record, record.span());
        self.report_pending();
        if self.choices.is_empty() || self.only_family_known || reading.format.is_none() || self.format.is_none() {
            self.note_format(record);
        }
        self.note_names(record);
        self.order.note(record, self.record_count, self.chunk_count > 0);
        self.dialect = self.dialect | reading.dialect;
        self.has_opened |= reading.opens;
        self.had_role = if reading.has_choice { reading.has_role } else { self.had_role };
        self.record_count += u64::from(reading.format.is_some() || !reading.fails);
        (self.latest, self.carrier, self.size) = (Some(at), carrier, self.size + source.len() as u64);
        let time = reading.time.map(|id| json.span(id));
        self.last_time =
            time.map_or(Time::Unknown, |at| Time::InLastRecord(at.start - source.start..at.end - source.start));
        self.set_last_record(record.source(), reading.is_worth_keeping && self.size <= limit);

        let had_count = self.figures.get(Figure::Completion).is_some();
        let [has_count, has_added, has_answered] =
            if self.size <= limit { self.run_all(record, deltas) } else { [false; 3] };
        if self.size > limit {
            self.flag("response_too_large", at)
        }
        let is_alone = || carrier != Carrier::Event && self.record_count == 1;
        self.has_ended |= match reading.ending {
            Ending::Never => false,
            Ending::Marker => true,
            Ending::IfFinished => self.is_finished(),
            Ending::IfAlone => is_alone(),
            Ending::IfAloneAndFinished => is_alone() && self.is_finished(),
        };
        if self.has_ended && self.has_request_window() {
            // The verdict asks for it several times.
            self.last_time = record.time().map_or(Time::Unknown, Time::Known);
        }
        self.is_restated |= reading.shows_start && reading.ending != Ending::Never;
        if has_count || has_added {
            self.has_final_counts = has_count && (!has_added || !had_count && self.record_count > 1);
        }
        if has_added && self.chunk_count == 0 {
            self.note_first_content();
        }
        self.chunk_count += u64::from(has_added && !self.has_ended);
        self.thinking_count += u64::from(has_added && !self.has_ended && !has_answered);
    }

    #[inline(never)]
    fn note_first_content(&mut self) {
        let is_call_first = self.calls().any(|call| !call.name.is_empty());
        let (first_bytes, is_wide) = (self.texts().map(<[u8]>::len).sum(), !self.texts().all(<[u8]>::is_ascii));
        let is_shown = self.opening.is_shown || self.has_ended && self.record_count == 1;
        self.opening = Opening { is_shown, is_call_first, first_bytes, is_wide, ..self.opening };
    }

    #[inline(always)]
    fn note_names(&mut self, record: &Record) {
        let (reading, model) = (record.reading, record.string(record.reading.model));
        self.is_unnamed = if reading.model.is_some() { model.is_empty() } else { self.is_unnamed };
        if !(model.is_empty() || same(&model, &self.model)) {
            if !self.model.is_empty() {
                self.problems.note("model_changed", text::clean(&self.model), record.at);
            }
            (*model).clone_into(&mut self.model);
        }
        if reading.id.is_some() && (!self.has_repeated_id || reading.ending == Ending::Marker) {
            match &*record.string(reading.id) {
                [] => {}
                id if self.id.is_empty() => self.id.extend_from_slice(id),
                id if same(id, &self.id) => self.has_repeated_id = true,
                // Rule 3: a final record is its response's. Copilot, which gives each event a new id, repeats none.
                _ if self.has_repeated_id => self.flag("mixed_responses", record.at),
                _ => {}
            }
        }
        self.started = self.started.or_else(|| record.time());
    }

    /// Learns what only a response's first records, or an odd one, have to tell.
    #[inline(never)]
    fn note_format(&mut self, record: &Record) {
        let Record { reading, at, carrier, .. } = *record;
        self.first = self.first.or(Some(at));
        self.last_record.reserve(USUAL_BYTES.saturating_sub(self.last_record.len()));
        let Some(format) = reading.format else {
            return match () {
                _ if reading.fails || reading.is_ping => {}
                _ if self.has_http_error() => self.fail(describe_error(record.source()), at),
                _ if carrier == Carrier::Event || reading.is_typed && self.format.is_some() => self.unknown_count += 1,
                _ => self.flag(if self.format.is_some() { "unknown_record" } else { "not_a_response" }, at),
            };
        };
        if self.choices.is_empty() {
            let habits = (format.dialect)(&record.string(reading.fingerprint), &record.string(reading.model));
            self.dialect = self.dialect | habits;
            (self.opening.has_role, self.opening.is_blank) = (reading.has_role, record.is_blank());
        }
        if self.format.is_none() {
            self.opening.is_shown = reading.opens || reading.shows_start || reading.is_whole && record.opens();
            match (format.needs_opening && !reading.opens, reading.shows_start) {
                (true, true) => self.problems.note("no_opening_event", "", at),
                (true, false) => self.flag("missing_start", at),
                _ => {}
            }
        }
        if self.format.is_none() || self.only_family_known && !reading.only_family_known {
            (self.format, self.only_family_known) = (Some(format), reading.only_family_known);
        }
    }
}
