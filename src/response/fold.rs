//! The state of one response, and how a record changes it.

use std::borrow::Cow;
use std::collections::VecDeque;

use super::choice::{Choice, Delta};
use super::figures::Figures;
use super::problems::{PendingNoise, Problems, Status};
use crate::formats::{Ending, Format, Op, Value};
use crate::framing::Position;
use crate::json::{self, Json, Kind, NodeId, Parsed, same, text};
use crate::records::{Action, Carrier, Noise, Record};
use crate::time::{self, Time};

const MAX_CHOICES: usize = 1024;
/// Buffers start at this size, since growing one costs more than reading a record.
const USUAL_BYTES: usize = 512;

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
    /// The records that added to the answer, without the one that ended it.
    pub chunk_count: u64,
    pub unknown_count: u64,
    pub size: u64,
    pub last_record: Vec<u8>,
    pub last_time: Time,
    pub carrier: Carrier,
    pub last_block: Option<i64>,
    pub is_in_block: bool,

    pub has_ended: bool,
    pub finished_choices: usize,
    pub from_ollama: bool,
    pub from_groq: bool,
    /// The last record had an empty model.
    pub is_unnamed: bool,
    /// The first record, and the last, that had a choice had a role; the first had no more than that.
    pub opened_blank: bool,
    pub had_role: bool,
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
            Action::Error => self.fail(noise.detail, at),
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

    pub fn end(&mut self) {
        self.report_pending();
        self.has_ended = true;
    }

    fn fail(&mut self, message: String, at: Position) {
        if self.error.is_none() {
            self.problems.flag(Status::Error, "server_error", &message, at);
            self.error = Some(message);
        }
    }

    /// `limit` is the most input that one response may have.
    #[inline(always)]
    pub fn apply(&mut self, record: &Record, limit: u64, mut deltas: Deltas) {
        let Record { json, reading, at, carrier } = *record;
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
        if self.id.is_empty() && reading.id.is_some() {
            self.id = string(json, reading.id).into_owned();
        }
        if self.started.is_none() {
            self.started = reading.time.and_then(|id| time::from_json(json.raw(id)));
        }
        self.from_groq |= reading.from_groq;
        self.had_role = if reading.has_choice { reading.has_role } else { self.had_role };
        self.record_count += u64::from(reading.format.is_some() || !reading.fails);
        (self.latest, self.carrier) = (Some(at), carrier);
        self.last_time = reading.time.map_or(Time::Unknown, |id| Time::InLastRecord(json.span(id)));
        self.last_record.clear();
        self.last_record.extend_from_slice(json.source());

        self.size += json.len as u64;
        let mut has_added = false;
        if self.size <= limit {
            let mut current = None;
            for op in &reading.ops {
                has_added |= self.run(op, &mut current, record, &mut deltas);
            }
        } else if !self.problems.has("response_too_large") {
            self.flag(Status::Malformed, "response_too_large", at);
        }
        self.has_ended |= match reading.ending {
            Ending::No => false,
            Ending::Marker => true,
            Ending::IfWholeBody => carrier != Carrier::Event && self.record_count == 1 && self.is_finished(),
        };
        self.chunk_count += u64::from(has_added && !self.has_ended);
    }

    /// Learns what only a response's first records, or an odd one, have to tell.
    #[inline(never)]
    fn note_first(&mut self, record: &Record) {
        let Record { json, reading, at, carrier } = *record;
        self.first = self.first.or(Some(at));
        self.last_record.reserve(USUAL_BYTES.saturating_sub(self.last_record.len()));
        self.from_ollama |= *string(json, reading.fingerprint) == *b"fp_ollama";
        if self.choices.is_empty() {
            self.opened_blank = record.is_blank_opening();
        }
        match reading.format {
            Some(format) if self.format.is_none() || self.only_family_known && !reading.only_family_known => {
                if self.format.is_none() && format == Format::Anthropic && !reading.opens {
                    // llama.cpp leaves the opening event out when the first token is half a character.
                    if reading.ops.iter().any(|op| matches!(op, Op::Block(0))) {
                        self.problems.note("no_opening_event", "", at);
                    } else {
                        self.flag(Status::Malformed, "missing_start", at);
                    }
                }
                (self.format, self.only_family_known) = (Some(format), reading.only_family_known);
            }
            Some(_) => {}
            None if reading.fails || reading.is_ping => {}
            None if self.has_http_error() => self.fail(message(json.source()), at),
            None if reading.is_typed || carrier == Carrier::Event && self.format.is_some() => self.unknown_count += 1,
            None => self.flag(
                Status::Malformed,
                if self.format.is_some() { "unknown_record" } else { "not_a_response" },
                at,
            ),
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

    /// The place of the choice with this index, which is added if it is new.
    #[inline(always)]
    fn select(&mut self, index: i64, at: Position) -> usize {
        match self.choices.first() {
            Some(first) if first.index == index => 0,
            _ => self.select_other(index, at),
        }
    }

    #[inline(never)]
    fn select_other(&mut self, index: i64, at: Position) -> usize {
        self.choices.binary_search_by_key(&index, |choice| choice.index).unwrap_or_else(|place| {
            if self.choices.len() == MAX_CHOICES {
                self.flag(Status::Malformed, "too_many_choices", at);
                return MAX_CHOICES - 1;
            }
            self.choices.reserve_exact(1);
            self.choices.insert(place, Choice { index, ..Choice::default() });
            place
        })
    }

    /// Applies one operation, and tells whether it added to the answer.
    #[inline(always)]
    fn run(&mut self, op: &Op, current: &mut Option<usize>, record: &Record, deltas: &mut Deltas) -> bool {
        let Record { json, at, .. } = *record;
        let place = match *op {
            Op::Choice(index) => {
                *current = Some(self.select(index, at));
                return false;
            }
            Op::Figure(figure, id, divisor) => {
                let number = json.token(id);
                self.figures.set(
                    figure,
                    number.integer().map_or_else(|| number.float(), |whole| whole as f64),
                    divisor,
                );
                return false;
            }
            Op::Fail(_) | Op::WrongType(_) => {
                self.run_fault(op, record);
                return false;
            }
            _ => *current.get_or_insert_with(|| self.select(0, at)),
        };
        let has_added = match *op {
            Op::Add(channel, id) => {
                let text = &mut self.choices[place].texts[channel as usize].bytes;
                if text.capacity() == 0 && !json.content(id).is_empty() {
                    *text = Vec::with_capacity(USUAL_BYTES);
                }
                let before = text.len();
                json.append_string(id, text);
                text.len() > before
            }
            _ => self.run_rare(op, place, record),
        };
        if let Some(deltas) = deltas {
            self.choices[place].send(false, *deltas);
        }
        has_added
    }

    #[cold]
    fn run_fault(&mut self, op: &Op, record: &Record) {
        match *op {
            Op::Fail(id) => self.fail(message(record.json.raw(id)), record.at),
            Op::WrongType(field) => self.problems.flag(Status::Malformed, "wrong_type", field, record.at),
            _ => {}
        }
    }

    #[inline(never)]
    fn run_rare(&mut self, op: &Op, place: usize, record: &Record) -> bool {
        let Record { json, at, .. } = *record;
        let choice = &mut self.choices[place];
        let was_finished = !choice.reason.is_empty();
        match *op {
            Op::Call(ref piece) => return choice.calls.add(piece, json),
            Op::Replace { channel, ref parts, everything } => {
                let mut whole = Vec::new();
                parts.iter().for_each(|&part| json.append_string(part, &mut whole));
                choice.texts[channel as usize].replace(&whole, everything);
            }
            Op::ThinkingField(field) => choice.thinking_field = choice.thinking_field.or(Some(field)),
            Op::DefaultArguments(id) => choice.calls.set_default_arguments(json, id),
            Op::ReplaceArguments(id) => choice.calls.replace_arguments(json, id),
            Op::PartialArguments(id) if !choice.calls.add_partial_arguments(json.raw(id)) => {
                self.problems.flag(Status::Malformed, "wrong_type", "partialArgs", at)
            }
            Op::CloseCall(key) => {
                choice.calls.close(key);
                self.is_in_block = false;
            }
            Op::CallAnswered(id) => choice.calls.mark_answered(&json.string(id)),
            Op::ForgetCalls => choice.calls.forget(),
            Op::Finish(id) if json.raw(id) != b"\"\"" && json.kind(id) != Kind::False => {
                choice.reason = as_text(json, id)
            }
            Op::FinishAs(reason) => choice.reason = reason.into(),
            Op::Keep(tag, id) => choice.keep(tag, json.raw(id)),
            Op::KeepInPlace(tag, id) => choice.keep_in_place(tag, json.raw(id)),
            Op::Block(index) => {
                if index == 0 && self.is_in_block && self.chunk_count > 0 {
                    self.problems.flag(Status::Malformed, "mixed_responses", "", at);
                }
                (self.last_block, self.is_in_block) = (Some(index), true);
            }
            _ => {}
        }
        self.finished_choices += usize::from(!was_finished && !choice.reason.is_empty());
        false
    }
}

fn as_text(json: &Json, id: NodeId) -> String {
    if json.kind(id) == Kind::String {
        return text::clean(&json.string(id)).into_owned();
    }
    let mut dumped = Vec::new();
    json::dump(json.raw(id), &mut dumped);
    text::clean(&dumped).into_owned()
}

/// An error's own words, or else all of it.
fn message(raw: &[u8]) -> String {
    let mut parsed = Parsed::default();
    let json = parsed.whole(raw).expect("the error has been validated");
    let error = Value::root(&json);
    as_text(&json, error.get("message").filled().or(error.get("detail").filled()).unwrap_or(0))
}
