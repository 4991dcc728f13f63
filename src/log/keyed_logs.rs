//! Reads a log from bytes: takes records out of their envelopes, and keeps the lines of each key apart.

use std::collections::VecDeque;
use std::sync::Arc;

use hashlink::{LinkedHashMap, LinkedHashSet};

use super::envelope::{Envelope, EnvelopeField as Field, Line, Unit, Wrapped};
use super::key_log::{KeyLog, Shared};
use crate::framing::{Position, Step};
use crate::json::{Cache, same};
use crate::records::{Carrier, Following, Noise, NoiseReader, Record, RecordFinder, Run, Sink};
use crate::response::{Fold, PendingNoise, Problems, Status};
use crate::unwrap::{self, Entries, Pieces};

const RECENT_KEYS: usize = 4096;
const BYTES_OF_A_KEY: u64 = 4096;
const MAX_SEARCHES: u32 = 256;
/// Reading several responses in a row, out of bytes that are there already, keeps the engine in the CPU's caches.
const READ_AHEAD: usize = 16;

pub struct LogReader {
    pub finder: RecordFinder,
    pub log: KeyedLogs,
}

impl LogReader {
    /// `limit` is the most input that one response may have.
    pub fn new(finder: RecordFinder, limit: u64, envelopes: Arc<[Envelope]>) -> Self {
        let is_given = envelopes.first().is_some_and(|envelope| envelope.marks.is_empty());
        let (unkeyed, current, pieces) = (KeyLog::new(None, limit), is_given.then_some(0), Pieces::new(finder.limit));
        let mut log = KeyedLogs { unkeyed, envelopes, is_given, current, pieces, pauses: true, ..KeyedLogs::default() };
        (log.shared.max_record_bytes, log.has_unwrapped) = (finder.limit, is_given);
        Self { finder, log }
    }

    pub fn step(&mut self, data: &[u8], last: bool, noise: &mut dyn NoiseReader) -> Step<Box<Fold>> {
        let log = &mut self.log;
        if log.pauses && !log.ready.is_empty() {
            return (0, log.ready.pop_front());
        }
        let used = self.finder.step(data, last, noise, log);
        if last && used == data.len() {
            while let Some((_, keyed)) = log.parked.pop_front().or_else(|| log.recent.pop_front()) {
                log.close(keyed, false, noise);
            }
            log.pieces.flush(|line| take_output(line, &mut log.unkeyed, &mut log.shared, noise));
            log.unkeyed.written_at(b"").read(None, &mut log.shared, noise);
            log.give_out(None);
        }
        (used, log.ready.pop_front_if(|_| log.pauses))
    }

    /// `interruption` says why the input ended before its time.
    pub fn close(&mut self, interruption: Option<Noise>) {
        let (log, at, has_content) = (&mut self.log, self.finder.at, self.finder.has_content);
        interruption.into_iter().for_each(|noise| log.noise(noise, at));
        let is_refused = log.is_given && !log.has_found;
        log.unkeyed.latest = at;
        log.unkeyed.close(has_content && !(log.has_emitted || is_refused));
        log.give_out(None);
        if has_content && is_refused {
            log.advice.get_or_insert_with(|| "Check the path that was given for the body".into());
            let mut empty = log.new_log(None);
            empty.close(true);
            log.give_out(Some(&mut empty));
        }
    }
}

/// `keyed_logs.py` of the reference explains the fields that it shares.
#[derive(Default)]
pub struct KeyedLogs {
    pub ready: VecDeque<Box<Fold>>,
    /// Whether reading pauses once a few responses are ready.
    pub pauses: bool,
    pub unkeyed: Box<KeyLog>,
    recent: LinkedHashMap<Vec<u8>, Box<KeyLog>>,
    parked: LinkedHashMap<Vec<u8>, Box<KeyLog>>,
    parked_bytes: u64,
    given_up: LinkedHashSet<Vec<u8>>,
    envelopes: Arc<[Envelope]>,
    is_given: bool,
    current: Option<usize>,
    unowned_damage: Option<PendingNoise>,
    has_found: bool,
    pub has_unwrapped: bool,
    pub has_emitted: bool,
    lacks_key: bool,
    has_met_key: bool,
    advice: Option<String>,
    searches: u32,
    shared: Shared,
    lines: Option<Box<Cache<Wrapped>>>,
    entries: Option<Box<Entries>>,
    pieces: Pieces,
}

/// Takes in a line of a program's output, which a container runtime had wrapped.
#[inline]
fn take_output(line: unwrap::Line, log: &mut KeyLog, shared: &mut Shared, noise: &mut dyn NoiseReader) {
    log.written_at(line.stamp).latest = line.place.at;
    if let Some(damage) = Noise::for_damage_in(&line) {
        return log.log.noise(damage, line.place.at);
    }
    line.text.clone_into(&mut shared.text);
    shared.text.push(b'\n');
    log.read(Some(true), shared, noise);
}

impl KeyedLogs {
    fn new_log(&self, key: Option<&[u8]>) -> Box<KeyLog> {
        KeyLog::new(key, self.unkeyed.log.limit)
    }

    fn close(&mut self, mut log: Box<KeyLog>, is_owed: bool, noise: &mut dyn NoiseReader) {
        log.written_at(b"").read(None, &mut self.shared, noise);
        log.close(is_owed);
        self.give_out(Some(&mut log));
    }

    /// Gives the verdict on what has ended in this log, or else in the one without a key and the latest with one.
    #[inline(always)]
    fn give_out(&mut self, mut log: Option<&mut KeyLog>) {
        while let Some((mut fold, here)) = {
            let latest = self.recent.values_mut().next_back().filter(|latest| !latest.log.ready.is_empty());
            let log = log.as_deref_mut().unwrap_or(latest.unwrap_or(&mut self.unkeyed));
            (!log.log.ready.is_empty()).then(|| log.take()).flatten().zip(Some(log.latest))
        } {
            let at = fold.position().unwrap_or(Position::START);
            let is_unknown =
                || fold.format.is_none() && !(fold.has_failed() || fold.has_http_error() || fold.is_damaged());
            if let Some(advice) = self.advice.as_ref().filter(|_| !self.has_found && is_unknown()) {
                (fold.problems, fold.pending) = (Problems::default(), Vec::new());
                fold.problems.flag(Status::Malformed, "unknown_envelope", advice, at);
            } else if self.lacks_key && !self.has_met_key {
                fold.flag("missing_key", at);
            }
            self.has_emitted = true;
            self.ready.push_back(fold.conclude(false, here));
        }
    }

    /// Takes the entry of a container runtime's that `bytes` start with, if it is one, and returns its length.
    #[inline(always)]
    fn take_entry(&mut self, bytes: &[u8], is_whole: bool, at: Position, noise: &mut dyn NoiseReader) -> Option<usize> {
        let (length, piece) = self.entries.get_or_insert_default().read(bytes, is_whole)?;
        self.pieces.add(piece?, at.into(), |line| take_output(line, &mut self.unkeyed, &mut self.shared, noise));
        (self.current, self.has_unwrapped, self.has_found) = (Some(self.envelopes.len()), true, true);
        self.give_out(None);
        Some(length)
    }

    /// The same for a line in an envelope.
    #[inline(never)]
    fn take_wrapped(
        &mut self,
        bytes: &[u8],
        is_whole: bool,
        (prefix, at): (&[u8], Position),
        noise: &mut dyn NoiseReader,
    ) -> Option<usize> {
        let new = || Box::new(Cache::with_plan(Wrapped { envelopes: self.envelopes.clone(), ..Wrapped::default() }));
        let mut lines = self.lines.take().unwrap_or_else(new);
        let length = lines.read(bytes, is_whole).and_then(|(ref json, plan)| {
            (self.current, self.has_unwrapped) = (Some(plan.number?), true);
            self.line(&Line { envelope: &plan.envelopes[plan.number?], json, plan, prefix, at }, noise);
            Some(json.len)
        });
        self.lines = Some(lines);
        length
    }

    #[inline(always)]
    fn line(&mut self, line: &Line, noise: &mut dyn NoiseReader) {
        let (envelope, key, has_body) = (line.envelope, line.key(), line.has_body());
        let status =
            line.integer(Field::Status).filter(|status| (100..600).contains(status)).map(|status| status as i64);
        let is_failure = status.is_some_and(|status| status >= if has_body { 300 } else { 400 });
        self.has_met_key |= key.is_some();
        self.has_found = self.has_found || !self.is_given || is_failure || line.has_json_or_error();
        let is_alone = envelope.unit == Unit::Response || key.is_none() && is_failure;
        let (mut alone, key) = (is_alone.then(|| self.new_log(key.as_deref())), key.filter(|_| !is_alone));
        key.iter().for_each(|key| self.make_latest(key, line.at));
        let keyed = self.recent.values_mut().next_back().filter(|_| key.is_some());
        let log = alone.as_mut().or(keyed).unwrap_or(&mut self.unkeyed);
        // Numbered lines show by themselves whether one is missing.
        let damage = self.unowned_damage.as_ref().filter(|_| key.is_some() && !envelope.has(Field::Number));
        damage.into_iter().for_each(|damage| log.suspect(damage, line.at));
        log.take_line(line, status.filter(|&status| status < 300 || is_failure), &mut self.shared, noise);
        self.lacks_key |=
            !is_alone && key.is_none() && has_body && envelope.has(Field::Key) && log.log.ready.is_empty();
        match alone.or_else(|| key.and(line.get(Field::End)).and_then(|_| Some(self.recent.pop_back()?.1))) {
            Some(log) => self.close(log, true, noise),
            None => self.give_out(None),
        }
        while self.recent.len() > RECENT_KEYS {
            self.make_room(noise);
        }
    }

    #[inline(always)]
    fn make_latest(&mut self, key: &[u8], at: Position) {
        if self.recent.back().is_some_and(|(latest, _)| same(latest, key)) || self.recent.to_back(key).is_some() {
            return;
        }
        let parked = self.parked.remove(key).inspect(|log| self.parked_bytes -= log.size + BYTES_OF_A_KEY);
        let mut log = parked.unwrap_or_else(|| self.new_log(Some(key)));
        log.doubt = self.given_up.remove(key).then_some(("missing_start", at)).or(log.doubt);
        self.recent.insert(key.to_vec(), log);
    }

    #[cold]
    fn make_room(&mut self, noise: &mut dyn NoiseReader) {
        let Some((oldest, silent)) = self.recent.pop_front() else { return };
        if silent.is_at_rest() {
            return self.close(silent, false, noise);
        }
        self.parked_bytes += silent.size + BYTES_OF_A_KEY;
        self.parked.insert(oldest, silent);
        while self.parked_bytes > self.unkeyed.log.limit
            && let Some((oldest, log)) = self.parked.pop_front()
        {
            self.parked_bytes -= log.size + BYTES_OF_A_KEY;
            self.close(log, false, noise);
            self.given_up.insert(oldest);
        }
        while self.given_up.len() > RECENT_KEYS {
            self.given_up.pop_front();
        }
    }

    #[inline(always)]
    fn take_bare(&mut self, record: &Record, prefix: &[u8]) {
        if !self.is_given {
            self.has_found |= record.reading.format.is_some();
            self.current.take_if(|_| record.reading.format.is_some());
            self.unkeyed.written_at(prefix).take_record(record);
            self.give_out(None);
        }
    }

    /// Tells whether the record was a line in an envelope.
    #[inline(never)]
    fn unwrap(&mut self, record: &Record, prefix: &[u8], noise: &mut dyn NoiseReader) -> bool {
        let (source, at) = (record.source(), record.at);
        let length = (!self.is_given).then(|| self.take_entry(source, true, at, noise)).flatten();
        let length = length.or_else(|| self.take_wrapped(source, true, (prefix, at), noise));
        if !self.has_found && self.advice.is_none() && self.searches < MAX_SEARCHES {
            (self.advice, self.searches) = (noise.advice_on(source), self.searches + 1);
        }
        length.is_some()
    }
}

impl Sink for KeyedLogs {
    /// An event that waited for its name, which is never a line in an envelope.
    fn record(&mut self, record: &Record) {
        self.take_bare(record, b"");
    }

    #[inline(always)]
    fn record_in_line(&mut self, record: &Record, prefix: &[u8], noise: &mut dyn NoiseReader) {
        let may_be_wrapped = record.carrier != Carrier::Event && (self.is_given || record.reading.format.is_none());
        if !(may_be_wrapped && (self.unwrap(record, prefix, noise) || record.is_part_of_message(prefix))) {
            self.take_bare(record, prefix);
        }
    }

    #[inline(never)]
    fn take_line(&mut self, bytes: &[u8], prefix: &[u8], at: Position, noise: &mut dyn NoiseReader) -> Option<usize> {
        if self.current == Some(self.envelopes.len()) {
            return self.take_entry(bytes, false, at, noise);
        }
        self.has_found.then(|| self.take_wrapped(bytes, false, (prefix, at), noise))?
    }

    fn envelope(&self) -> Option<usize> {
        self.current
    }

    #[inline(always)]
    fn run<'a>(&mut self, record: &Record, following: &Following<'a>) -> Option<Run<'a>> {
        if self.current.is_none() { self.unkeyed.log.run(record, following) } else { None }
    }

    fn done_marker(&mut self) {
        if !self.is_given {
            self.unkeyed.log.done_marker();
            self.give_out(None);
        }
    }

    fn array_end(&mut self) {
        if self.current.is_none() {
            self.unkeyed.log.array_end();
            self.give_out(None);
        }
    }

    fn noise(&mut self, noise: Noise, at: Position) {
        let held = PendingNoise { noise: noise.clone(), at, is_unowned: true };
        let envelope = self.current.and_then(|number| self.envelopes.get(number));
        let unit = envelope.filter(|it| held.is_damage() && it.has(Field::Key)).map(|it| it.unit);
        let key = noise.key.as_ref().map(String::as_bytes);
        if held.is_loss() {
            self.pieces.mark_as_incomplete();
            self.unowned_damage = key.map_or(Some(held), |_| self.unowned_damage.take());
        }
        let mut alone = unit.filter(|&unit| unit == Unit::Response || key.is_none()).map(|_| self.new_log(key));
        let keyed = key.filter(|_| unit.is_some() && alone.is_none()).inspect(|key| self.make_latest(key, at));
        let log = alone.as_mut().or(keyed.and(self.recent.values_mut().next_back())).unwrap_or(&mut self.unkeyed);
        log.written_at(b"").log.noise(noise, at);
        alone.iter_mut().for_each(|log| log.close(false));
        self.give_out(alone.as_deref_mut());
    }

    fn is_full(&self) -> bool {
        self.pauses && self.ready.len() >= READ_AHEAD
    }
}
