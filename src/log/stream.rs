//! The lines of one key: their bodies go to a log of their own, and the rest onto the responses that come out.

use super::Log;
use super::envelope::{Line, Part, Unit};
use super::labels::Labels;
use crate::formats::{self, Reading};
use crate::framing::{Carry, Position};
use crate::json::text::append_bytes;
use crate::json::{Cache, Parsed};
use crate::records::{Action, Carrier, Following, Noise, NoiseReader, Record, RecordFinder, Run, Sink};
use crate::response::{Fold, Status};
use crate::time::time_in;
use crate::unwrap;

/// A response that first shows within this many lines after a torn one may have begun there.
const MAX_LINES_AFTER_DAMAGE: u64 = 64;

/// What streams use in turn.
pub struct Shared {
    pub cache: Option<Box<Cache<Reading>>>,
    pub max_record_bytes: usize,
    pub text: Vec<u8>,
}

pub struct Stream {
    pub log: Log,
    pub labels: Labels,
    /// Where its latest line stands.
    pub latest: Option<Position>,
    /// Bytes were lost, so that its next response is not whole.
    loss: Option<(&'static str, Position)>,
    /// An earlier stream of its key was given up before its end.
    pub was_given_up: bool,
    has_emitted: bool,
    /// Damage that came while it had no response open, and so may have been the start of its next.
    early_damage: Option<Box<(Noise, Position)>>,
    /// Damage that has been reported already, and matters here only if a response claims it.
    suspected: Option<Position>,
    next_number: u64,
    text: Option<Box<(RecordFinder, Carry)>>,
}

impl Stream {
    pub fn new(key: Option<String>, limit: u64) -> Self {
        Self {
            log: Log::new(limit),
            labels: Labels::new(key),
            latest: None,
            loss: None,
            was_given_up: false,
            has_emitted: false,
            early_damage: None,
            suspected: None,
            next_number: 0,
            text: None,
        }
    }

    /// Takes in a record of a line that was written at `time`.
    #[inline(always)]
    pub fn record(&mut self, record: &Record, time: &[u8]) {
        if self.was_given_up || self.early_damage.is_some() {
            self.judge_start(record);
        }
        self.log.record(record);
        self.labels.note_record(&self.log, record, time);
    }

    /// Whatever was lost before a record that opens no response was the start of that response.
    #[cold]
    fn judge_start(&mut self, record: &Record) {
        if std::mem::take(&mut self.was_given_up) && !record.opens() {
            self.loss = self.loss.or(Some(("missing_start", record.at)));
        }
        let Some((noise, at)) = self.early_damage.take().map(|damage| *damage) else { return };
        match noise.key {
            Some(_) if record.opens() => self.log.noise(noise, at),
            None if record.opens() || record.is_blank_opening() => {}
            _ => self.loss = self.loss.or(Some(("lost_bytes", at))),
        }
    }

    /// Takes in all of a line but its body and its error.
    #[inline(always)]
    pub fn begin_line(&mut self, line: &Line, at: Position, status: Option<i64>) {
        if let Some(number) = line.integer(Part::Number) {
            self.count_line(number, line, at);
        }
        self.latest = Some(at);
        let before = self.labels.status;
        self.labels.note_line(line, status);
        if let Some(status) = status.filter(|&status| status >= 300 && before != Some(status)) {
            self.noise(Noise { action: Action::Head, detail: status.to_string(), ..Noise::default() }, line.time(), at);
        }
    }

    fn count_line(&mut self, number: u64, line: &Line, at: Position) {
        match self.latest {
            None if number == 0 => self.labels.requested = time_in(line.time()),
            // Line 0 has no body, so that one may be missing.
            None if number > 1 => self.loss = Some(("missing_start", at)),
            Some(_) if number != self.next_number => self.loss = self.loss.or(Some(("lost_bytes", at))),
            _ => {}
        }
        self.next_number = number + 1;
    }

    #[cold]
    pub fn noise(&mut self, noise: Noise, time: &[u8], at: Position) {
        if noise.action != Action::Skip {
            self.labels.mark(&self.log, at, time);
            self.log.noise(noise, at);
        }
    }

    /// Takes in a damaged line that shows its key.
    pub fn own_damage(&mut self, noise: Noise, at: Position) {
        if self.log.is_idle() {
            self.early_damage.take_if(|early| early.0.key.is_none());
            self.early_damage.get_or_insert(Box::new((noise, at)));
        } else {
            self.log.noise(noise, at);
        }
    }

    /// Takes in damage that shows no key, if it could have been a line of its own before the one that is `here`.
    #[inline(always)]
    pub fn suspect(&mut self, (noise, at): &(Noise, Position), here: Position) {
        if self.latest.is_some_and(|latest| latest.offset >= at.offset) {
            return;
        }
        if !self.log.is_idle() {
            self.suspected = Some(*at);
            self.log.noise(noise.clone(), *at);
        } else if here.line.saturating_sub(at.line) <= MAX_LINES_AFTER_DAMAGE {
            self.early_damage.get_or_insert_with(|| Box::new((noise.clone(), *at)));
        }
    }

    #[inline(always)]
    pub fn body(&mut self, line: &Line, at: Position, shared: &mut Shared, noise_reader: &mut dyn NoiseReader) {
        match line.record {
            Some((json, reading)) => self.record(&Record { json, reading, carrier: Carrier::Bare, at }, line.time()),
            None => self.read_body(line, at, shared, noise_reader),
        }
    }

    fn read_body(&mut self, line: &Line, at: Position, shared: &mut Shared, noise_reader: &mut dyn NoiseReader) {
        let Some(body) = line.get(Part::Body) else { return };
        if body[0] == b'{' {
            if let Some((json, reading)) = shared.cache.get_or_insert_default().read(body, true) {
                self.record(&Record { json: &json, reading, carrier: Carrier::Bare, at }, line.time());
            }
            return;
        }
        let mut text = std::mem::take(&mut shared.text);
        text.clear();
        if !append_bytes(body, &mut text) {
            text.extend_from_slice(body);
        }
        let unit = line.envelope.unit;
        if matches!(unit, Unit::Line | Unit::Response) && !text.ends_with(b"\n") {
            text.push(b'\n');
        }
        self.finder(shared).prefix.is_implied = unit == Unit::Line;
        self.read_text(Some(&text), line.time(), shared, noise_reader);
        shared.text = text;
    }

    /// Takes in a line of a program's output, which a container runtime had wrapped.
    #[inline]
    pub fn output_line(&mut self, line: unwrap::Line, shared: &mut Shared, noise_reader: &mut dyn NoiseReader) {
        self.latest = Some(line.place.at);
        if let Some(noise) = Noise::for_damage_in(&line) {
            return self.noise(noise, line.stamp, line.place.at);
        }
        let mut text = std::mem::take(&mut shared.text);
        line.text.clone_into(&mut text);
        text.push(b'\n');
        self.finder(shared).prefix.is_implied = true;
        self.read_text(Some(&text), line.stamp, shared, noise_reader);
        shared.text = text;
    }

    #[inline(always)]
    fn finder(&mut self, shared: &Shared) -> &mut RecordFinder {
        let new = || Box::new((RecordFinder::new(shared.max_record_bytes, Position::START, None), Carry::default()));
        &mut self.text.get_or_insert_with(new).0
    }

    /// Reads more of the text, or with `None` what is left of it.
    pub fn read_text(
        &mut self,
        text: Option<&[u8]>,
        time: &[u8],
        shared: &mut Shared,
        noise_reader: &mut dyn NoiseReader,
    ) {
        let (Some(mut reader), Some(at)) = (self.text.take(), self.latest) else { return };
        let ((finder, carry), mut sink) = (&mut *reader, Within { stream: self, at, time });
        finder.cache = shared.cache.take();
        carry.run(&mut text.unwrap_or_default(), text.is_none(), |data, last| {
            (finder.step(data, last, noise_reader, &mut sink), None::<()>)
        });
        shared.cache = finder.cache.take();
        self.latest = Some(sink.at);
        self.text = text.map(|_| reader);
    }

    /// Takes in the JSON text of an error, which may say nothing.
    #[cold]
    pub fn error(&mut self, error: &[u8], line: &Line) {
        let (source, mut parsed) = ([b"{\"error\":", error, b"}"].concat(), Parsed::default());
        let (Some(json), Some(at)) = (&parsed.whole(&source), self.latest) else { return };
        let reading = &formats::read_event(json, b"");
        if !reading.fails {
            return;
        }
        let has_ended_here = !self.log.ready.is_empty();
        self.record(&Record { json, reading, carrier: Carrier::Bare, at }, line.time());
        // The line's body may have ended its response, which has failed all the same.
        if let [.., answer, failure] = self.log.ready.make_contiguous()
            && failure.format.is_none()
            && has_ended_here
        {
            if answer.error.is_none() {
                let message = failure.error.take().unwrap_or_default();
                answer.problems.flag(Status::Error, "server_error", &message, at);
                (answer.error, answer.error_code) = (Some(message), failure.error_code.take());
            }
            self.log.ready.pop_back();
        }
    }

    /// With `is_owed`, a response comes out even if it held none.
    pub fn close(&mut self, is_owed: bool) {
        if let Some(early) = self.early_damage.take().filter(|early| early.0.key.is_some()) {
            self.log.noise(early.0, early.1);
        }
        let is_owed = is_owed || self.loss.is_some() || self.labels.requested.is_some();
        self.log.close(is_owed && !self.has_emitted, self.latest.unwrap_or(Position::START));
    }

    /// The next response that has ended.
    #[inline(always)]
    pub fn take(&mut self) -> Option<Box<Fold>> {
        if self.log.ready.is_empty() { None } else { self.take_ready() }
    }

    fn take_ready(&mut self) -> Option<Box<Fold>> {
        let mut fold = self.log.ready.pop_front()?;
        if fold.record_count == 0 && self.suspected.is_some() && fold.position() == self.suspected {
            return self.take();
        }
        self.has_emitted = true;
        self.labels.put_on(&mut fold);
        if let Some((kind, at)) = self.loss.filter(|(kind, _)| !fold.problems.has(kind)) {
            fold.flag(Status::Malformed, kind, at);
        }
        // Numbered lines are all one reply's.
        self.loss = self.loss.filter(|_| self.next_number > 0);
        Some(fold)
    }
}

/// Takes what is found in the text of a body, and places it in the line that holds that.
struct Within<'a> {
    stream: &'a mut Stream,
    at: Position,
    time: &'a [u8],
}

impl Within<'_> {
    /// A log orders by offset, so each item of the line stands a byte after the one before.
    #[inline(always)]
    fn next_place(&mut self) -> Position {
        self.at.offset += 1;
        Position { offset: self.at.offset - 1, ..self.at }
    }
}

impl Sink for Within<'_> {
    #[inline(always)]
    fn record(&mut self, record: &Record) {
        let at = self.next_place();
        self.stream.record(&Record { at, ..*record }, self.time);
    }

    fn run<'a>(&mut self, _: &Record, _: &Following<'a>) -> Option<Run<'a>> {
        None
    }

    fn done_marker(&mut self) {
        self.stream.log.done_marker();
    }

    fn array_end(&mut self) {
        self.stream.log.array_end();
    }

    fn noise(&mut self, noise: Noise, _: Position) {
        let at = self.next_place();
        self.stream.noise(noise, self.time, at);
    }

    fn is_full(&self) -> bool {
        false
    }
}
