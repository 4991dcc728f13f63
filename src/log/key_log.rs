//! The lines of one key: their bodies go to a log of their own, and the rest onto the responses in it.

use std::sync::Arc;

use super::envelope::{EnvelopeField as Field, Line, Unit};
use super::state::Log;
use crate::formats::{self, Reading, describe_error};
use crate::framing::{Carry, Position};
use crate::json::{self, Cache, Parsed, same, text};
use crate::records::{Action, Carrier, Following, Noise, NoiseReader, Record, RecordFinder, Run, Sink};
use crate::response::{Clock, Fold, PendingNoise, seconds_between};
use crate::time::time_in;

const MAX_LINES_AFTER_DAMAGE: u64 = 64;

/// What the keys' logs use in turn.
#[derive(Default)]
pub struct Shared {
    cache: Option<Box<Cache<Reading>>>,
    pub max_record_bytes: usize,
    pub text: Vec<u8>,
}

/// `key_log.py` of the reference explains the fields.
#[derive(Default)]
pub struct KeyLog {
    pub log: Log,
    pub key: Option<String>,
    kept_names: Option<Arc<[Vec<u8>]>>,
    first_token_seconds: Option<f64>,
    pub latest: Position,
    pub size: u64,
    pub doubt: Option<(&'static str, Position)>,
    loss: Option<(&'static str, Position)>,
    next_number: u64,
    clock: Option<Box<Clock>>,
    text: Option<Box<(RecordFinder, Carry)>>,
}

impl KeyLog {
    pub fn new(key: Option<&[u8]>, limit: u64) -> Box<Self> {
        let (log, key) = (Log { limit, is_after_loss: true, ..Log::default() }, key.map(|key| text::clean(key).into()));
        Box::new(Self { log, key, ..Self::default() })
    }

    /// Whether no response needs more of its lines.
    pub fn is_at_rest(&self) -> bool {
        let has_half = self.next_number > 0 || self.text.as_ref().is_some_and(|text| text.1.has_held());
        let is_over = |fold: &Fold| fold.looks_over() && fold.carrier == Carrier::Bare;
        !has_half && self.log.unassigned.is_none() && self.log.open.values().all(|open| is_over(&open.fold))
    }

    #[inline(always)]
    pub fn take_line(&mut self, line: &Line, status: Option<i64>, shared: &mut Shared, noise: &mut dyn NoiseReader) {
        let (at, time, unit, number) = (line.at, line.time(), line.envelope.unit, line.integer(Field::Number));
        if let Some(number) = number {
            // Line 0 is written as the request is sent. It has no body, so it may be missing.
            let now = time_in(time);
            let new = || Box::new(Clock { began: now, sent: now.filter(|_| number == 0), ..Clock::default() });
            let clock = self.clock.get_or_insert_with(new);
            clock.latest = now;
            let exception = || line.text(Field::Exception).filter(|name| !name.is_empty());
            match line.text(Field::Cause).as_deref() {
                Some("cancelled") => clock.problem = Some(("cancelled", String::new())),
                Some("failed") => clock.problem = Some(("interrupted", exception().unwrap_or("no answer came".into()))),
                _ => {}
            }
            if std::mem::replace(&mut self.next_number, number + 1) != number && (self.size > 0 || number > 1) {
                self.loss.get_or_insert((if self.size > 0 { "lost_bytes" } else { "missing_start" }, at));
            }
        }
        self.log.is_after_loss &= number.is_none() && unit != Unit::Response;
        // Under a key, what one line has said holds until another says otherwise.
        let (before, has_key) = (self.log.label.status, self.key.is_some());
        self.log.label.status = status.or(before.filter(|_| has_key));
        for (index, new) in line.kept().enumerate().filter(|(_, new)| !(has_key && new.is_empty())) {
            if !same(new, self.log.label.fields.get(index).map_or_default(|old| &old[..])) {
                self.log.label.fields.resize(line.envelope.kept_names.len() + 1, Vec::new());
                (self.log.label.fields[index], self.kept_names) =
                    (new.to_vec(), Some(line.envelope.kept_names.clone()));
            }
        }
        self.first_token_seconds =
            line.get(Field::FirstTokenTime).and_then(|at| seconds_between(time_in(time), time_in(at)));
        self.written_at(time);
        (self.latest, self.size) = (at, self.size + line.json.len as u64);
        if let Some(status) = status.filter(|&status| status >= 300 && before != Some(status)) {
            self.log.noise(Noise { action: Action::Head, detail: status.to_string(), ..Noise::default() }, at);
        }
        match (line.record(), line.get(Field::Body)) {
            (Some(record), _) => self.take_record(&record),
            (_, Some(body)) if line.has_body() || body == b"\"\"" => {
                shared.text.clear();
                if !text::append_bytes(body, &mut shared.text) {
                    shared.text.extend_from_slice(body);
                }
                shared.text.extend((unit != Unit::Piece && !shared.text.ends_with(b"\n")).then_some(b'\n'));
                self.read(Some(unit == Unit::Line), shared, noise);
            }
            _ => {}
        }
        if let Some(error) = line.get(Field::Error).or(line.get(Field::Outcome).filter(|_| !line.has_body())) {
            self.take_error(error);
        }
    }

    /// Reads the shared text, whose lines may have an implied prefix; or with `None`, what is left of the earlier text.
    pub fn read(&mut self, implied: Option<bool>, shared: &mut Shared, noise: &mut dyn NoiseReader) {
        let new = |_| Box::new((RecordFinder::new(shared.max_record_bytes, Position::START, None), Carry::default()));
        let Some(mut reader) = self.text.take().or_else(|| implied.map(new)) else { return };
        let (finder, carry) = &mut *reader;
        (finder.cache, finder.prefix.is_implied) = (shared.cache.take(), implied.unwrap_or(finder.prefix.is_implied));
        let mut text = implied.map_or_default(|_| &shared.text[..]);
        carry.run(&mut text, implied.is_none(), |data, last| (finder.step(data, last, noise, self), None::<()>));
        (shared.cache, self.text) = (finder.cache.take(), implied.map(|_| reader));
    }

    #[cold]
    fn take_error(&mut self, error: &[u8]) {
        let (source, mut parsed, at) = ([b"{\"error\":", error, b"}"].concat(), Parsed::default(), self.latest);
        let Some(json) = &parsed.whole(&source) else { return };
        let reading = &formats::read_event(json, b"");
        // The line's body may have ended its response, which has failed all the same.
        match self.log.ready.back_mut().filter(|_| self.log.open.is_empty()) {
            _ if !reading.fails => {}
            Some(ended) => ended.fail(describe_error(error), at),
            None => self.take_record(&Record { json, root: 0, reading, carrier: Carrier::Bare, at }),
        }
    }

    #[inline(always)]
    pub fn take_record(&mut self, record: &Record) {
        if self.doubt.is_some() {
            self.loss = self.loss.or(self.doubt.take().filter(|_| !(record.opens() || record.is_blank_opening())));
        }
        if let Some(clock) = self.clock.as_mut().filter(|_| record.has_content()) {
            (clock.first_token, clock.last_token) = (clock.first_token.or(clock.latest), clock.latest);
        }
        self.log.record(record);
    }

    /// What comes next stands in a line with this time.
    #[inline(always)]
    pub fn written_at(&mut self, time: &[u8]) -> &mut Self {
        self.log.time.clear();
        // Most records have no prefix, and even an empty copy is a call.
        if !time.is_empty() {
            self.log.time.extend_from_slice(time);
        }
        self
    }

    /// Takes in damage that shows no key, if it could have been a line of this key before the one that is `here`.
    pub fn suspect(&mut self, held: &PendingNoise, here: Position) {
        let is_new = self.size == 0 || self.latest.offset < held.at.offset;
        if is_new && !self.log.open.is_empty() {
            self.log.unowned_damage = Some(held.clone());
        } else if is_new && here.line.saturating_sub(held.at.line) <= MAX_LINES_AFTER_DAMAGE {
            self.doubt.get_or_insert(("lost_bytes", held.at));
        }
    }

    /// Its text must have been read to the end.
    pub fn close(&mut self, is_owed: bool) {
        self.log.close(is_owed || self.next_number > 0);
    }

    /// The next response that has ended, with all that its lines say of it.
    pub fn take(&mut self) -> Option<Box<Fold>> {
        let mut fold = self.log.ready.pop_front()?;
        // A key's later lines may say what its first did not.
        let (label, now) =
            (fold.label.get_or_insert_with(|| self.log.label()), self.key.as_ref().map(|_| &self.log.label));
        label.status = label.status.or(now.and_then(|now| now.status)).filter(|&status| status < 300);
        let field = |index: usize| {
            [&*label].into_iter().chain(now).find_map(|it| it.fields.get(index).filter(|it| !it.is_empty()))
        };
        let names = self.kept_names.iter().flat_map(|names| names.iter().enumerate());
        let members: Vec<_> =
            names.filter_map(|(index, name)| Some([&name[..], field(index + 1)?].join(&b':'))).collect();
        let kept = || (!members.is_empty()).then(|| [b"{", &*members.join(&b','), b"}"].concat());
        let mut dumped = Vec::new();
        fold.meta = field(0).cloned().or_else(kept).map(|meta| {
            json::dump(&meta, &mut dumped);
            text::clean(&dumped).into_owned()
        });
        (fold.key, fold.first_token_seconds) = (self.key.clone(), fold.format.and(self.first_token_seconds));
        fold.clock = self.clock.clone();
        // Numbered lines are all one reply's.
        self.loss.into_iter().for_each(|(kind, at)| fold.flag(kind, at));
        self.loss.take_if(|_| self.next_number == 0);
        Some(fold)
    }

    /// A log orders by offset, so each item of a line stands a byte after the one before.
    fn next_place(&mut self) -> Position {
        self.latest.offset += 1;
        Position { offset: self.latest.offset - 1, ..self.latest }
    }
}

/// It takes what is found in the text of a body, and places that in the line that holds it.
impl Sink for KeyLog {
    #[inline(always)]
    fn record(&mut self, record: &Record) {
        let at = self.next_place();
        self.take_record(&Record { at, ..*record });
    }

    fn run<'a>(&mut self, record: &Record, following: &Following<'a>) -> Option<Run<'a>> {
        let KeyLog { log, latest, .. } = self;
        let fold = &mut log.open.values_mut().next_back().filter(|open| open.buffer.is_none())?.fold;
        // The run counts its places within the text, so the response does too until it is read.
        let own = fold.latest.filter(|at| at.offset + 1 == latest.offset).map(|_| fold.latest.replace(record.at))??;
        let run = log.run(record, following);
        let count = run.as_ref().map_or(0, |run| run.count);
        log.open.values_mut().next_back()?.fold.latest = Some(Position { offset: own.offset + count, ..own });
        latest.offset += count;
        run
    }

    fn done_marker(&mut self) {
        self.log.done_marker();
    }

    fn array_end(&mut self) {
        self.log.array_end();
    }

    fn noise(&mut self, noise: Noise, _: Position) {
        let at = self.next_place();
        self.log.noise(noise, at);
    }

    fn is_full(&self) -> bool {
        false
    }
}
