//! The state of one response, and how a record changes it.

use std::borrow::Cow;
use std::collections::VecDeque;

use super::choice::{Choice, Delta};
use super::figures::Figures;
use super::operations::Effect;
use super::problems::{PendingNoise, Problems, Status};
use super::start::Start;
use crate::formats::{Dialect, Ending, EndsBy, Figure, Format, describe_error};
use crate::framing::Position;
use crate::json::{Json, NodeId, same, text};
use crate::records::{Action, Carrier, Noise, Record};
use crate::time::{self, Time};

/// Buffers start at this size, since growing one costs more than reading a record.
pub const USUAL_BYTES: usize = 512;

pub type Deltas<'a> = Option<&'a mut VecDeque<Delta>>;

#[derive(Clone, Default)]
pub struct Fold {
    pub format: Option<Format>,
    /// No record has shown more than the format's family yet.
    pub only_family_known: bool,
    pub id: Vec<u8>,
    pub model: Vec<u8>,
    pub started: Option<i64>,
    pub http_status: Option<i64>,
    pub content_type: String,
    /// The first text of an HTTP error's body.
    pub body: String,
    pub error: Option<String>,
    pub error_code: Option<String>,
    /// What its envelope says of it. `meta` is a JSON object.
    pub key: Option<String>,
    pub meta: Option<String>,
    pub first_token_seconds: Option<f64>,
    pub choices: Vec<Choice>,
    pub figures: Figures,
    pub problems: Problems,
    pub pending: Vec<PendingNoise>,

    pub head: Option<Position>,
    pub first: Option<Position>,
    pub latest: Option<Position>,
    pub record_count: u64,
    /// The records that added to the answer, without the one that ended it; and those that added only thinking.
    pub chunk_count: u64,
    pub thinking_count: u64,
    pub unknown_count: u64,
    pub size: u64,
    pub last_record: Vec<u8>,
    /// The earlier records that the unstreamed body needs, each with a comma after it.
    pub kept_records: Vec<u8>,
    pub is_last_worth_keeping: bool,
    pub last_time: Time,
    pub carrier: Carrier,
    pub last_block: Option<i64>,
    pub open_blocks: u32,

    pub has_ended: bool,
    pub finished_choices: usize,
    /// Counts have come that were no running ones, and no content since.
    pub has_final_counts: bool,
    pub dialect: Dialect,
    /// The last record had an empty model.
    pub is_unnamed: bool,
    pub has_repeated_id: bool,
    /// Its opening event has come a second time.
    pub was_reopened: bool,
    /// The last record that had a choice had a role.
    pub had_role: bool,
    pub start: Start,
    /// For its first choice's text, thinking and kept values.
    pub spare_buffers: [Vec<u8>; 3],
}

/// The string at `node`; empty if there is none.
#[inline(always)]
pub fn string<'a>(json: &Json<'a>, node: Option<NodeId>) -> Cow<'a, [u8]> {
    let Some(id) = node else { return Cow::Borrowed(b"") };
    json.string(id)
}

impl Fold {
    pub fn last_time(&self) -> Option<i64> {
        match &self.last_time {
            Time::Unknown => None,
            Time::Known(time) => Some(*time),
            Time::InLastRecord(span) => time::from_json(&self.last_record[span.clone()]),
        }
    }

    pub fn is_finished(&self) -> bool {
        self.finished_choices > 0 && self.finished_choices == self.choices.len()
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

    pub fn flag(&mut self, status: Status, kind: &'static str, at: Position) {
        self.problems.flag(status, kind, "", at);
    }

    /// Takes in text that is no record.
    pub fn noise(&mut self, noise: Noise, at: Position) {
        match noise.action {
            Action::Skip => {}
            Action::Head | Action::SameHead => {
                (self.http_status, self.head) = (noise.detail.parse().ok(), self.head.or(Some(at)));
                self.content_type.clear();
            }
            Action::ContentType => self.content_type = noise.detail,
            Action::Error => self.fail((noise.detail, None), at),
            Action::Text | Action::Torn | Action::Glued | Action::Corrupt
                if self.has_http_error() && self.first.is_none() =>
            {
                self.head = self.head.or(Some(at));
                if self.body.is_empty() {
                    self.body = noise.body;
                }
            }
            _ => PendingNoise { noise, at, is_unowned: false }.join(&mut self.pending),
        }
    }

    /// The response goes on, so whatever came since its last record stands inside it.
    #[cold]
    pub fn report_pending(&mut self) {
        for held in std::mem::take(&mut self.pending) {
            let is_inside = held.is_damage() || self.first.is_some() && !self.has_ended;
            held.report(is_inside, &mut self.problems);
        }
    }

    /// The stream has ended, with `[DONE]` or the bracket that closes an array.
    pub fn end(&mut self) {
        self.report_pending();
        self.has_ended |= self.format.is_none_or(|format| format.ends_by != EndsBy::OwnRecord) || self.has_failed();
    }

    pub fn fail(&mut self, (message, code): (String, Option<String>), at: Position) {
        if self.error.is_none() {
            self.problems.flag(Status::Error, "server_error", &message, at);
            (self.error, self.error_code) = (Some(message), code);
        }
    }

    /// Whether its format is known, and passes `test`.
    #[inline(always)]
    pub fn format_is(&self, test: impl FnOnce(Format) -> bool) -> bool {
        self.format.is_some_and(test)
    }

    #[inline(always)]
    pub(super) fn set_last_record(&mut self, source: &[u8], is_worth_keeping: bool) {
        if std::mem::replace(&mut self.is_last_worth_keeping, is_worth_keeping) {
            self.kept_records.reserve(self.last_record.len() + USUAL_BYTES);
            self.kept_records.extend_from_slice(&self.last_record);
            self.kept_records.push(b',');
        }
        self.last_record.clear();
        self.last_record.extend_from_slice(source);
    }

    /// `limit` is the most input that one response may have.
    #[inline(always)]
    pub fn apply(&mut self, record: &Record, limit: u64, deltas: Deltas) {
        let Record { json, reading, at, carrier, .. } = *record;
        if !self.pending.is_empty() {
            self.report_pending();
        }
        if self.format != reading.format
            || self.only_family_known
            || self.choices.is_empty()
            || reading.format.is_none()
        {
            self.note_first(record);
        }
        if let Some(id) = reading.model {
            let model = json.string(id);
            self.is_unnamed = model.is_empty();
            if !same(&model, &self.model) {
                self.rename(&model, at);
            }
        }
        if !self.has_repeated_id && reading.id.is_some() {
            self.note_id(&string(json, reading.id));
        }
        if self.started.is_none() {
            self.started = reading.time.and_then(|id| time::from_json(json.raw(id)));
        }
        self.dialect = self.dialect | reading.dialect;
        self.was_reopened |= reading.opens && self.chunk_count > 0;
        self.had_role = if reading.has_choice { reading.has_role } else { self.had_role };
        self.record_count += u64::from(reading.format.is_some() || !reading.fails);
        (self.latest, self.carrier) = (Some(at), carrier);
        self.last_time = reading.time.map_or(Time::Unknown, |id| Time::InLastRecord(json.span(id)));

        self.size += json.len as u64;
        self.set_last_record(json.source(), reading.is_worth_keeping && self.size <= limit);
        let had_count = self.figures.get(Figure::Completion).is_some();
        let effect = if self.size <= limit { self.run_all(record, deltas) } else { self.refuse_size(at) };
        let is_alone = || carrier != Carrier::Event && self.record_count == 1;
        self.has_ended |= match reading.ending {
            Ending::Never => false,
            Ending::Marker => true,
            Ending::IfFinished => self.is_finished(),
            Ending::IfAlone => is_alone(),
            Ending::IfAloneAndFinished => is_alone() && self.is_finished(),
        };
        if effect.has_count || effect.has_added {
            self.has_final_counts = effect.has_count && (!effect.has_added || !had_count && self.record_count > 1);
        }
        if effect.has_added {
            if self.chunk_count == 0 {
                self.note_first_content();
            }
            self.chunk_count += u64::from(!self.has_ended);
            self.thinking_count += u64::from(!self.has_ended && !effect.has_answered);
        }
    }

    #[cold]
    fn refuse_size(&mut self, at: Position) -> Effect {
        if !self.problems.has("response_too_large") {
            self.flag(Status::Malformed, "response_too_large", at);
        }
        Effect::default()
    }

    fn note_id(&mut self, id: &[u8]) {
        if self.id.is_empty() {
            self.id.extend_from_slice(id);
        } else {
            self.has_repeated_id = same(&self.id, id);
        }
    }

    /// Learns what only a response's first records, or an odd one, have to tell.
    #[inline(never)]
    fn note_first(&mut self, record: &Record) {
        let Record { json, reading, at, carrier, .. } = *record;
        self.first = self.first.or(Some(at));
        self.last_record.reserve(USUAL_BYTES.saturating_sub(self.last_record.len()));
        match reading.format {
            Some(format) => {
                let habits = (format.dialect)(&string(json, reading.fingerprint), &string(json, reading.model));
                self.dialect = self.dialect | habits;
                self.note_start(format, record);
                if self.format.is_none() || self.only_family_known && !reading.only_family_known {
                    (self.format, self.only_family_known) = (Some(format), reading.only_family_known);
                }
            }
            None if reading.fails || reading.is_ping => {}
            None if self.has_http_error() => self.fail(describe_error(json.source()), at),
            None if carrier == Carrier::Event || reading.is_typed && self.format.is_some() => self.unknown_count += 1,
            None if self.format.is_some() => self.flag(Status::Malformed, "unknown_record", at),
            None => self.flag(Status::Malformed, "not_a_response", at),
        }
    }

    #[cold]
    fn rename(&mut self, model: &[u8], at: Position) {
        if !model.is_empty() {
            if !self.model.is_empty() {
                self.problems.note("model_changed", text::clean(&self.model), at);
            }
            model.clone_into(&mut self.model);
        }
    }
}
