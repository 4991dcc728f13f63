//! Takes records out of their envelopes, and keeps the lines of each key apart.

use std::collections::VecDeque;
use std::sync::Arc;

use hashlink::{LinkedHashMap, LinkedHashSet};

use super::OpenAtCut;
use super::envelope::{Envelope, Line, Part, Unit};
use super::frame::Frames;
use super::stream::{Shared, Stream};
use crate::framing::Position;
use crate::json::{Parsed, same, text};
use crate::records::{Action, Carrier, Following, Noise, NoiseReader, Record, Run, Sink};
use crate::response::{Fold, Status};
use crate::unwrap::{Entries, Pieces};

/// With more keys than this, the one that has been silent the longest is given up.
const MAX_STREAMS: usize = 4096;
/// How many records are searched for a body that nobody asked for.
const MAX_SEARCHES: u32 = 256;
/// Reading several responses in a row, out of bytes that are there already, keeps the engine in the CPU's caches.
const READ_AHEAD: usize = 16;

pub struct Streams {
    pub ready: VecDeque<Box<Fold>>,
    /// Whether reading pauses once a few responses are ready.
    pub pauses: bool,
    /// What has no key, in an envelope or not.
    pub unkeyed: Stream,
    /// From the longest silent to the latest.
    keyed: LinkedHashMap<Vec<u8>, Box<Stream>>,
    given_up: LinkedHashSet<Vec<u8>>,
    envelopes: Arc<[Envelope]>,
    /// Its one envelope has no marks, so every line is in that.
    is_given: bool,
    /// The envelope of the latest record. One past the last stands for a container runtime's entries.
    current: Option<usize>,
    /// The latest damage that could be any key's.
    unowned_damage: Option<(Noise, Position)>,
    /// A record of a response's format, or a line that may hold one, has been found.
    has_found: bool,
    pub has_unwrapped: bool,
    has_emitted: bool,
    /// The envelope names a key that no line has had, and a response has taken more than one line.
    lacks_key: bool,
    has_met_key: bool,
    advice: Option<String>,
    searches: u32,
    limit: u64,
    shared: Shared,
    frames: Option<Box<Frames>>,
    entries: Option<Box<Entries>>,
    pieces: Pieces,
}

impl Streams {
    pub fn new(envelopes: Arc<[Envelope]>, max_record_bytes: usize, limit: u64) -> Self {
        let is_given = envelopes.first().is_some_and(|envelope| envelope.marks.is_empty());
        Self {
            ready: VecDeque::new(),
            pauses: true,
            unkeyed: Stream::new(None, limit),
            keyed: LinkedHashMap::new(),
            given_up: LinkedHashSet::new(),
            envelopes,
            is_given,
            current: is_given.then_some(0),
            unowned_damage: None,
            has_found: false,
            has_unwrapped: is_given,
            has_emitted: false,
            lacks_key: false,
            has_met_key: false,
            advice: None,
            searches: 0,
            limit,
            shared: Shared { cache: None, max_record_bytes, text: Vec::new() },
            frames: None,
            entries: None,
            pieces: Pieces::new(max_record_bytes),
        }
    }

    /// Makes it the reader of a part that begins at a cut.
    pub fn begin_at_cut(&mut self) {
        self.has_emitted = true;
        self.unkeyed.log.begin_at_cut();
    }

    /// As for a log. Lines in envelopes are read in order.
    pub fn open_at_cut(&self) -> Option<OpenAtCut> {
        self.unkeyed.log.open_at_cut().filter(|_| !self.has_unwrapped)
    }

    /// Reads what is left of the text in bodies, once no more will come.
    pub fn end_input(&mut self, noise_reader: &mut dyn NoiseReader) {
        if self.has_unwrapped {
            while let Some((_, stream)) = self.keyed.pop_front() {
                self.close_stream(stream, false, noise_reader);
            }
            self.pieces.flush(|line| self.unkeyed.output_line(line, &mut self.shared, noise_reader));
            self.unkeyed.read_text(None, b"", &mut self.shared, noise_reader);
            self.collect_unkeyed();
        }
    }

    /// Gives out all that is still open. `has_content` says that the input was not blank.
    pub fn close(&mut self, has_content: bool, here: Position) {
        let is_refused = self.is_given && !self.has_found;
        self.unkeyed.log.close(has_content && !self.has_emitted && !is_refused, here);
        self.collect_unkeyed();
        if has_content && is_refused {
            self.advice.get_or_insert_with(|| "Check the path that was given for the body".into());
            self.give_all(Stream::new(None, self.limit), true);
        }
    }

    /// With `is_owed`, a response comes out even if the stream held none. Tells whether all were complete.
    fn close_stream(&mut self, mut stream: Box<Stream>, is_owed: bool, noise_reader: &mut dyn NoiseReader) -> bool {
        stream.read_text(None, b"", &mut self.shared, noise_reader);
        self.give_all(*stream, is_owed)
    }

    fn give_all(&mut self, mut stream: Stream, is_owed: bool) -> bool {
        stream.close(is_owed);
        let mut is_whole = true;
        while let Some(fold) = stream.take() {
            is_whole &= fold.status() == Status::Complete;
            self.give_out(fold);
        }
        is_whole
    }

    #[inline(always)]
    fn collect_unkeyed(&mut self) {
        while let Some(fold) = self.unkeyed.take() {
            self.give_out(fold);
        }
    }

    fn give_out(&mut self, mut fold: Box<Fold>) {
        let is_unknown =
            || fold.format.is_none() && ["not_a_response", "empty_input"].iter().any(|kind| fold.problems.has(kind));
        if let Some(advice) = self.advice.as_ref().filter(|_| !self.has_found && is_unknown()) {
            let at = fold.position().unwrap_or(Position::START);
            fold.problems.list.clear();
            fold.problems.flag(Status::Malformed, "unknown_envelope", advice, at);
        } else if self.lacks_key && !self.has_met_key {
            fold.flag(Status::Malformed, "missing_key", fold.position().unwrap_or(Position::START));
        }
        self.has_emitted = true;
        self.ready.push_back(fold);
    }

    /// A record that may be in an envelope or under a prefix.
    #[inline(never)]
    fn wrapped_record(&mut self, record: &Record, prefix: &[u8], noise_reader: &mut dyn NoiseReader) {
        if record.reading.format.is_some() && !self.is_given {
            (self.has_found, self.current) = (true, None);
        } else if record.carrier != Carrier::Event && self.unwrap(record, prefix, noise_reader)
            || self.is_given
            || record.is_part_of_message(prefix)
        {
            return;
        }
        self.unkeyed.record(record, prefix);
        self.collect_unkeyed();
    }

    /// Tells whether the record was a line in an envelope.
    #[inline(never)]
    fn unwrap(&mut self, record: &Record, prefix: &[u8], noise_reader: &mut dyn NoiseReader) -> bool {
        let (envelopes, source) = (self.envelopes.clone(), record.json.source());
        if !self.is_given && self.take_entry(source, true, record.at, noise_reader).is_some() {
            return true;
        }
        let mut parsed = Parsed::default();
        let json = parsed.whole(source).expect("the record has been validated");
        let number = envelopes.iter().position(|envelope| envelope.wraps(&json));
        if let Some(number) = number {
            let envelope = &envelopes[number];
            let spans: Vec<_> = envelope.nodes(&json).map(|node| node.map_or_default(|node| json.span(node))).collect();
            (self.current, self.has_unwrapped) = (Some(number), true);
            self.line(&Line { envelope, source, spans: &spans, prefix, record: None }, record.at, noise_reader);
            if self.has_found {
                self.frames.get_or_insert_with(|| Box::new(Frames::new(envelopes.clone()))).learn(&json, number);
            }
        }
        if !self.has_found && self.advice.is_none() && self.searches < MAX_SEARCHES {
            (self.advice, self.searches) = (noise_reader.advice_on(source), self.searches + 1);
        }
        number.is_some()
    }

    /// Takes the entry of a container runtime's that `bytes` start with, if it is one, and returns its length.
    #[inline(always)]
    fn take_entry(
        &mut self,
        bytes: &[u8],
        may_span_lines: bool,
        at: Position,
        noise_reader: &mut dyn NoiseReader,
    ) -> Option<usize> {
        let (length, piece) = self.entries.get_or_insert_default().read(bytes, may_span_lines)?;
        self.pieces.add(piece?, at.into(), |line| self.unkeyed.output_line(line, &mut self.shared, noise_reader));
        (self.current, self.has_unwrapped, self.has_found) = (Some(self.envelopes.len()), true, true);
        self.collect_unkeyed();
        Some(length)
    }

    fn line(&mut self, line: &Line, at: Position, noise_reader: &mut dyn NoiseReader) {
        let (envelope, key, status) = (line.envelope, line.key(), line.status());
        let has_body = line.get(Part::Body).is_some_and(|body| !is_empty(body));
        self.has_met_key |= key.is_some();
        let is_failure = status.is_some_and(|status| status >= if has_body { 300 } else { 400 });
        self.has_found = self.has_found || !self.is_given || is_failure || line.has_json_or_error();
        let is_alone = envelope.unit == Unit::Response || key.is_none() && is_failure;
        let mut alone = is_alone.then(|| Box::new(Stream::new(key.as_deref().map(name_of), self.limit)));
        if let Some(key) = key.as_ref().filter(|_| !is_alone) {
            self.open_stream(key, noise_reader);
        }
        let stream = match (&mut alone, self.keyed.values_mut().next_back().filter(|_| key.is_some())) {
            (Some(stream), _) | (None, Some(stream)) => stream,
            (None, None) => &mut self.unkeyed,
        };
        // Numbered lines show by themselves whether one is missing.
        if let Some(damage) = &self.unowned_damage
            && key.is_some()
            && !is_alone
            && !envelope.has(Part::Number)
        {
            stream.suspect(damage, at);
        }
        stream.begin_line(line, at, status.filter(|&status| status < 300 || is_failure));
        if has_body || line.get(Part::Body) == Some(b"\"\"") {
            stream.body(line, at, &mut self.shared, noise_reader);
        }
        if let Some(error) = line.get(Part::Error).or(line.get(Part::Outcome).filter(|_| !has_body)) {
            stream.error(error, line);
        }
        if let Some(stream) = alone {
            self.close_stream(stream, true, noise_reader);
        } else if key.is_none() {
            self.lacks_key |= has_body && envelope.has(Part::Key) && self.unkeyed.log.ready.is_empty();
            self.collect_unkeyed();
        } else if line.get(Part::End).is_some() {
            let stream = self.keyed.pop_back();
            stream.into_iter().for_each(|(_, stream)| _ = self.close_stream(stream, true, noise_reader));
        } else {
            self.collect_latest();
        }
    }

    #[inline(always)]
    fn collect_latest(&mut self) {
        while let Some(fold) = self.keyed.values_mut().next_back().and_then(|stream| stream.take()) {
            self.give_out(fold);
        }
    }

    /// Makes the stream of this key the latest.
    #[inline(always)]
    fn open_stream(&mut self, key: &[u8], noise_reader: &mut dyn NoiseReader) {
        if !self.keyed.back().is_some_and(|(latest, _)| same(latest, key)) && self.keyed.to_back(key).is_none() {
            self.make_room(noise_reader);
            self.add_stream(key);
        }
    }

    fn make_room(&mut self, noise_reader: &mut dyn NoiseReader) {
        while self.keyed.len() >= MAX_STREAMS
            && let Some((oldest, stream)) = self.keyed.pop_front()
        {
            if !self.close_stream(stream, false, noise_reader) {
                self.given_up.insert(oldest);
            }
            if self.given_up.len() > MAX_STREAMS {
                self.given_up.pop_front();
            }
        }
    }

    fn add_stream(&mut self, key: &[u8]) {
        let mut stream = Box::new(Stream::new(Some(name_of(key)), self.limit));
        stream.was_given_up = self.given_up.remove(key);
        self.keyed.insert(key.to_vec(), stream);
    }

    /// Damage among lines that have keys.
    fn keyed_noise(&mut self, noise: Noise, at: Position, unit: Unit) {
        let key = noise.key.clone();
        if let Some(key) = key.as_ref().filter(|_| unit != Unit::Response) {
            if self.keyed.to_back(key.as_bytes()).is_none() {
                self.add_stream(key.as_bytes());
            }
            if let Some(stream) = self.keyed.values_mut().next_back() {
                stream.own_damage(noise, at);
            }
            return self.collect_latest();
        }
        let mut alone = Stream::new(key, self.limit);
        alone.log.noise(noise, at);
        self.give_all(alone, false);
    }
}

fn name_of(key: &[u8]) -> String {
    text::clean(key).into_owned()
}

#[inline(always)]
fn is_empty(body: &[u8]) -> bool {
    matches!(body, b"\"\"") || matches!(body, [b'{' | b'[', inside @ .., _] if inside.trim_ascii_start().is_empty())
}

impl Sink for Streams {
    fn record(&mut self, record: &Record) {
        if !self.is_given {
            self.unkeyed.log.record(record);
            self.collect_unkeyed();
        }
    }

    #[inline(always)]
    fn record_in_line(&mut self, record: &Record, prefix: &[u8], noise_reader: &mut dyn NoiseReader) {
        if record.reading.format.is_none() || !prefix.is_empty() || self.has_unwrapped {
            return self.wrapped_record(record, prefix, noise_reader);
        }
        self.has_found = true;
        self.unkeyed.log.record(record);
        self.collect_unkeyed();
    }

    #[inline(never)]
    fn take_line(
        &mut self,
        bytes: &[u8],
        prefix: &[u8],
        at: Position,
        noise_reader: &mut dyn NoiseReader,
    ) -> Option<usize> {
        if self.current == Some(self.envelopes.len()) {
            return self.take_entry(bytes, false, at, noise_reader);
        }
        let mut frames = self.frames.take()?;
        let length = frames.read(bytes, prefix, |number, line| {
            self.current = Some(number);
            self.line(line, at, noise_reader);
        });
        self.frames = Some(frames);
        length
    }

    #[inline(always)]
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
            self.collect_unkeyed();
        }
    }

    fn array_end(&mut self) {
        if self.current.is_none() {
            self.unkeyed.log.array_end();
            self.collect_unkeyed();
        }
    }

    fn noise(&mut self, noise: Noise, at: Position) {
        let is_damage = matches!(noise.action, Action::Torn | Action::Glued | Action::Corrupt);
        if noise.key.is_none() && (is_damage || noise.action == Action::Text && noise.kind == "lost_bytes") {
            self.unowned_damage = Some((noise.clone(), at));
        }
        if is_damage || noise.kind == "lost_bytes" {
            self.pieces.mark_as_incomplete();
        }
        let envelope = self.current.and_then(|number| self.envelopes.get(number));
        match envelope.filter(|envelope| is_damage && envelope.has(Part::Key)) {
            Some(envelope) => self.keyed_noise(noise, at, envelope.unit),
            None => {
                self.unkeyed.log.noise(noise, at);
                self.collect_unkeyed();
            }
        }
    }

    #[inline(always)]
    fn is_full(&self) -> bool {
        self.pauses && self.ready.len() >= READ_AHEAD
    }
}
