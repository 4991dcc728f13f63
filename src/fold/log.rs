//! Input that holds many responses: which of the open ones each record belongs to, and when each ends.

use std::collections::VecDeque;

use hashlink::LinkedHashMap;

use super::boundary::is_hollow;
use super::problems::{Flaw, Status};
use super::response::{Fold, string};
use super::seam::Trace;
use super::window::{Journal, Span};
use crate::formats::{Ending, Format, Op, Reading};
use crate::framing::{Action, Aside, Envelope, Position, Record, Sink};
use crate::json::{Cache, same, text};

/// A response that stays silent while this many others end is given up.
pub const MAX_SILENCE: u64 = 1024;
const MAX_OPEN: usize = 4096;
/// How many of the latest responses a record without an id is offered to.
const MAX_CANDIDATES: usize = 64;
/// More events of unknown types than this, before any known one, are a stream of their own.
const MAX_LEADING_UNKNOWN: u64 = 3;

/// A format, then the id or the model that tells its responses apart.
type Key = Vec<u8>;
const NO_FORMAT: u8 = u8::MAX;

#[derive(Default)]
pub(super) struct Open {
    pub fold: Fold,
    journal: Option<Journal>,
    /// How many responses had ended at its last record.
    ends_seen: u64,
    /// Responses of its format that were open when it began, and may still be.
    shadowed: Vec<Fold>,
    /// Another id followed its lone role chunk.
    is_superseded: bool,
}

impl Open {
    fn offset(&self) -> u64 {
        self.fold.latest.map_or(0, |at| at.offset)
    }
}

pub struct Log {
    pub ready: VecDeque<Box<Fold>>,
    /// Whether reading pauses as soon as a response is ready.
    pub pauses: bool,
    pub trace: Option<Trace>,
    limit: u64,
    /// From the longest silent to the latest.
    pub(super) open: LinkedHashMap<Key, Box<Open>>,
    /// What came outside any response: the next one's HTTP head, or a response's only remains.
    lobby: Option<Box<Fold>>,
    pub(super) ends: u64,
    /// Where the latest of the ended responses began. Those silent since before it were overtaken.
    overtaking_offset: u64,
    /// The latest damage that could be any response's.
    suspicion: Option<Flaw>,
    /// A response has been given out that may still send `[DONE]`.
    is_done_owed: bool,
    /// By key, the ids and the times of responses that were given up or mixed, with the count of ends then.
    pub(super) lost: LinkedHashMap<Key, (Option<Span>, u64)>,
    has_given: bool,
    /// Where a response starts whose first record was the last thing read, if it owes nothing to what came before.
    pub(super) fresh_start: Option<Position>,
    key: Key,
    spare_journals: Vec<Journal>,
    cache: Option<Box<Cache<Reading>>>,
}

fn name_of<'a>(format: Format, record: &Record<'a>) -> std::borrow::Cow<'a, [u8]> {
    let node =
        if format.is_ollama() { record.reading.model } else { record.reading.id.filter(|_| !format.has_events()) };
    string(record.json, node)
}

fn tag_of(format: Format) -> u8 {
    (if format.has_choices() { format.family() } else { format }) as u8
}

impl Log {
    /// `limit` is the most input that one response may have.
    pub fn new(limit: u64) -> Self {
        Self {
            ready: VecDeque::new(),
            pauses: true,
            trace: None,
            limit,
            open: LinkedHashMap::new(),
            lobby: None,
            ends: 0,
            overtaking_offset: 0,
            suspicion: None,
            is_done_owed: false,
            lost: LinkedHashMap::new(),
            has_given: false,
            fresh_start: None,
            key: Vec::new(),
            spare_journals: Vec::new(),
            cache: None,
        }
    }

    /// Gives out all that is still open. `has_content` says that the input was not blank.
    pub fn close(&mut self, has_content: bool, here: Position) {
        self.retire_all();
        let lobby = self.lobby.take().unwrap_or_default();
        if stands_alone(&lobby) || lobby.head.is_some() || has_content && !self.has_given {
            self.give(lobby, here);
        }
    }

    pub(super) fn is_active(&self, open: &Open) -> bool {
        !open.fold.has_ended && open.offset() >= self.overtaking_offset
    }

    /// The latest response that passes `test` and has not been overtaken.
    fn latest_active(&self, test: impl Fn(&Fold) -> bool) -> Option<Key> {
        let mut latest = self.open.iter().rev().take(MAX_CANDIDATES);
        latest.find(|(_, open)| self.is_active(open) && test(&open.fold)).map(|(key, _)| key.clone())
    }

    fn give(&mut self, mut fold: Box<Fold>, here: Position) {
        fold.conclude(false, here);
        self.has_given = true;
        self.ready.push_back(fold);
    }

    fn retire_all(&mut self) {
        while let Some((key, open)) = self.open.pop_front() {
            self.retire(open, Some(key));
        }
    }

    /// Gives out a response that will get no more records.
    fn retire(&mut self, open: Box<Open>, key: Option<Key>) {
        let Open { fold, journal, shadowed, is_superseded, .. } = *open;
        let here = fold.latest.unwrap_or(Position::START);
        shadowed.into_iter().for_each(|fold| self.give(Box::new(fold), here));
        let has_fault = fold.is_damaged() || fold.status() > Status::Complete || fold.has_http_error();
        let is_hollow =
            fold.choices.is_empty() && fold.format.is_some_and(|format| !format.has_events()) && self.has_given;
        if (is_superseded && fold.is_lone_role() || is_hollow && fold.head.is_none()) && !has_fault {
            return;
        }
        if let Some(key) =
            key.filter(|key| fold.format == Some(Format::OpenAiChat) && key.len() > 1 && !fold.is_finished())
        {
            self.lose(key, None);
        }
        match &journal {
            Some(journal) if journal.has_gaps() && fold.size <= self.limit => {
                let pieces = journal.split(fold, None, self.cache.get_or_insert_default());
                pieces.into_iter().for_each(|piece| self.give(Box::new(piece), here));
            }
            _ => self.give(Box::new(fold), here),
        }
        self.recycle(journal);
    }

    fn recycle(&mut self, journal: Option<Journal>) {
        self.spare_journals.extend(journal.filter(|_| self.spare_journals.len() < 4));
    }

    fn lose(&mut self, key: Key, span: Option<Span>) {
        self.lost.insert(key, (span, self.ends));
        if self.lost.len() > MAX_OPEN {
            self.lost.pop_front();
        }
    }

    /// Counts the end of a response that began at `first`, and gives up the ones that were silent for too long.
    fn count_end(&mut self, first: Option<Position>) {
        self.ends += 1;
        self.overtaking_offset = self.overtaking_offset.max(first.map_or(0, |at| at.offset));
        while self.open.front().is_some_and(|(_, open)| self.ends - open.ends_seen >= MAX_SILENCE) {
            self.retire_oldest();
        }
        while self.lost.front().is_some_and(|(_, &(_, ends))| self.ends - ends >= MAX_SILENCE) {
            self.lost.pop_front();
        }
    }

    fn retire_oldest(&mut self) {
        if let Some((key, open)) = self.open.pop_front() {
            self.retire(open, Some(key));
        }
    }

    /// The latest response has ended, with `record` if by one.
    #[inline(never)]
    fn end_latest(&mut self, record: Option<&Record>) {
        let Some((key, mut open)) = self.open.pop_back() else { return };
        let (mut first, format) = (open.fold.first, open.fold.format);
        self.is_done_owed = record.is_some() && !format.is_some_and(Format::is_ollama);
        if !open.shadowed.is_empty() {
            // It waits: the format's next record shows whether the others were cut off or concurrent.
            open.fold.has_ended = true;
            self.open.insert(key, open);
        } else if let Some(done) =
            record.filter(|_| open.journal.is_some() && open.fold.has_ended && open.fold.size <= self.limit)
        {
            first = self.end_by_window(key, *open, done);
        } else {
            self.retire(open, Some(key));
        }
        self.count_end(first);
    }

    /// Gives out what an Ollama done record makes of the chunks before it, and returns where its own began.
    fn end_by_window(&mut self, key: Key, open: Open, done: &Record) -> Option<Position> {
        let Open { mut fold, journal, .. } = open;
        let (window, chunks) = (fold.window(), journal.as_ref()?);
        let mut older = Vec::new();
        if chunks.has_gaps() || window.as_ref().zip(fold.started).is_some_and(|(window, time)| !window.contains(&time))
        {
            let cache = self.cache.get_or_insert_default();
            let own_start = window.as_ref().map_or(0, |window| chunks.own_start(&fold, window, done, cache));
            older = chunks.split(fold, Some(own_start), cache);
            fold = older.pop()?;
        }
        if let Some(window) = window {
            let overlaps = |lost: &Span| lost.start() <= window.end() && lost.end() >= window.start();
            let is_whole_body = fold.record_count == 1 && done.has_content();
            let holds_lost = !self.lost.is_empty()
                && self.lost.get(&key).is_some_and(|(span, _)| span.as_ref().is_some_and(overlaps));
            let is_mixed = fold.has_too_many_chunks() || holds_lost && !is_whole_body;
            self.trace.iter_mut().for_each(|trace| trace.note_window(*window.start()));
            if is_mixed {
                fold.flag(Status::Malformed, "mixed_responses", done.at);
            }
            let lost = || older.iter().chain(is_mixed.then_some(&fold));
            if let Some((start, end)) =
                lost().filter_map(|fold| fold.started).min().zip(lost().filter_map(Fold::last_time).max())
            {
                self.lose(key, Some(start..=end));
            }
        }
        let first = fold.first;
        older.into_iter().chain([fold]).for_each(|fold| self.give(Box::new(fold), done.at));
        self.recycle(journal);
        first
    }

    /// Makes the response that the record belongs to the latest, opening one if need be.
    #[inline(never)]
    fn route(&mut self, format: Format, name: &[u8], record: &Record) {
        let mut key = std::mem::take(&mut self.key);
        key.clear();
        key.push(tag_of(format));
        key.extend_from_slice(name);
        let overtaking_offset = self.overtaking_offset;
        match self.open.to_back(&key) {
            Some(open) if open.fold.has_ended && !record.opens() => self.resume_shadowed(record),
            Some(open)
                if open.fold.has_ended
                    || open.fold.is_left_by(record, open.offset() < overtaking_offset)
                    || !open.fold.shares_format(record) =>
            {
                self.replace_latest(key.clone(), record)
            }
            Some(_) => {}
            None => {
                if !self.adopt(&key, format, record) {
                    self.begin(key.clone(), record)
                }
            }
        }
        self.key = key;
    }

    /// Finds a response that takes the record although its key is another.
    fn adopt(&mut self, key: &Key, format: Format, record: &Record) -> bool {
        if self.open.is_empty() || record.opens() {
            return false;
        }
        let name = &key[1..];
        let takes = |fold: &Fold| match fold.format {
            None => record.reading.ending == Ending::Marker && format.has_events(),
            _ if !fold.shares_format(record) || fold.is_left_by(record, false) => false,
            _ if format.is_ollama() => {
                name.is_empty() || fold.model.is_empty() || record.reading.is_vague && fold.model == name
            }
            _ => fold.takes_other_id(name, record),
        };
        let Some(found) = self.latest_active(takes) else { return false };
        let Some(mut open) = self.open.remove(&found) else { return false };
        if !name.is_empty() && !open.fold.id.is_empty() {
            open.fold.problems.note("id_changed", text::clean(name), record.at);
            let began = open.fold.first.map_or(0, |at| at.offset);
            if self.latest_active(|other| takes(other) && other.latest.is_some_and(|at| at.offset > began)).is_some() {
                open.fold.flag(Status::Malformed, "mixed_responses", record.at);
            }
        }
        self.trace.iter_mut().for_each(|trace| trace.note_opening(key, record));
        let keeps_key = (name.is_empty() || record.reading.is_vague && format.is_ollama()) && found[0] != NO_FORMAT;
        self.open.insert(if keeps_key { found } else { key.clone() }, open);
        true
    }

    /// A delta has followed the end of a response that began while others were open: they were concurrent.
    fn resume_shadowed(&mut self, record: &Record) {
        let Some(open) = self.open.values_mut().next_back() else { return };
        for fold in
            open.shadowed.iter_mut().chain([&mut open.fold]).filter(|fold| !fold.problems.has("mixed_responses"))
        {
            fold.flag(Status::Malformed, "mixed_responses", record.at);
        }
        if let Some(earlier) = open.shadowed.pop() {
            let ended = std::mem::replace(&mut open.fold, earlier);
            self.give(Box::new(ended), record.at);
        }
    }

    /// The record begins a response under the key of the latest.
    fn replace_latest(&mut self, key: Key, record: &Record) {
        let Some((_, mut old)) = self.open.pop_back() else { return };
        let is_whole_body = record.reading.ending != Ending::No && record.opens();
        let mut shadowed = Vec::new();
        if old.fold.format.is_some_and(Format::has_events)
            && !old.fold.has_ended
            && !old.fold.has_failed()
            && !is_whole_body
        {
            shadowed = std::mem::take(&mut old.shadowed);
            shadowed.push(old.fold);
            if shadowed.len() > MAX_CANDIDATES {
                self.give(Box::new(shadowed.remove(0)), record.at);
            }
        } else if old.fold.is_settled() {
            self.open.insert(key.clone(), old);
        } else {
            self.retire(old, None);
        }
        self.begin(key, record);
        self.fresh_start = self.fresh_start.filter(|_| shadowed.is_empty());
        self.open.values_mut().next_back().into_iter().for_each(|open| open.shadowed = std::mem::take(&mut shadowed));
    }

    fn begin(&mut self, key: Key, record: &Record) {
        let reading = record.reading;
        if self
            .open
            .back()
            .is_some_and(|(_, open)| !open.fold.has_ended && (open.fold.has_failed() || open.fold.is_settled()))
        {
            self.end_latest(None);
        }
        self.is_done_owed = false;
        let mut open = Box::<Open>::default();
        let is_ollama = reading.format.is_some_and(Format::is_ollama) && !reading.opens;
        match self.lobby.take() {
            Some(lobby) if stands_alone(&lobby) && !claims(&lobby, record, is_ollama) => self.give(lobby, record.at),
            Some(lobby) => open.fold = *lobby,
            None => {}
        }
        let is_plain = matches!(record.envelope, Envelope::Bare | Envelope::Event) && !is_hollow(record);
        if is_plain && open.fold.pending.is_empty() && open.fold.first.is_none() && !open.fold.has_failed() {
            self.fresh_start = open.fold.head.or(Some(record.at));
        }
        if let Some(previous) = self.open.values_mut().next_back()
            && previous.fold.is_lone_role()
            && previous.offset() >= self.overtaking_offset
            && reading.format.is_some_and(Format::has_choices)
        {
            previous.is_superseded = true;
            self.fresh_start = None;
            open.fold.http_status = open.fold.http_status.or(previous.fold.http_status);
        }
        if reading.format == Some(Format::OpenAiChat)
            && reading.has_choice
            && !reading.has_role
            && self.lost.contains_key(&key)
        {
            open.fold.flag(Status::Malformed, "missing_start", record.at);
        }
        if is_ollama && (reading.ending == Ending::No || !open.fold.pending.is_empty() || !record.has_content()) {
            let journal = open.journal.insert(self.spare_journals.pop().unwrap_or_default());
            journal.clear();
        }
        self.trace.iter_mut().for_each(|trace| trace.note_opening(&key, record));
        if let Some(displaced) = self.open.insert(key, open) {
            self.retire(displaced, None);
        }
        if self.open.len() > MAX_OPEN {
            self.retire_oldest();
        }
    }

    /// Makes the response that an error belongs to the latest. If several are interleaved it is nobody's.
    fn route_error(&mut self) -> bool {
        let Some(key) =
            self.latest_active(|_| true).filter(|_| self.lobby.as_ref().is_none_or(|lobby| lobby.head.is_none()))
        else {
            return false;
        };
        let began = self.open[&key].fold.first.map_or(0, |at| at.offset);
        let rivals = self
            .open
            .iter()
            .rev()
            .take(MAX_CANDIDATES)
            .filter(|(_, open)| self.is_active(open) && open.offset() >= began);
        rivals.count() == 1 && self.open.to_back(&key).is_some()
    }

    /// A record of no format: an error, or something unknown. Tells whether the latest response takes it.
    #[cold]
    fn route_formatless(&mut self, record: &Record) -> bool {
        let is_event = record.envelope == Envelope::Event;
        if record.reading.fails {
            if !self.route_error() {
                self.begin(vec![NO_FORMAT], record);
            }
            return true;
        }
        let fits = |fold: &Fold| !fold.format.is_some_and(Format::is_ollama) || !is_event;
        if self.lobby.is_none()
            && self
                .latest_active(|_| true)
                .is_some_and(|key| fits(&self.open[&key].fold) && self.open.to_back(&key).is_some())
        {
            return true;
        }
        let lobby = self.lobby.get_or_insert_default();
        if !record.reading.is_ping {
            lobby.apply(record, self.limit, None);
        }
        false
    }

    #[inline(always)]
    fn apply_to_latest(&mut self, record: &Record) {
        let Some(open) = self.open.values_mut().next_back() else { return };
        let since = open.fold.latest.map_or(u64::MAX, |at| at.offset);
        if let Some(flaw) = self.suspicion.as_ref().filter(|flaw| flaw.at.offset > since) {
            suspect(&mut open.fold, flaw);
        }
        if let Some(journal) = open.journal.as_mut().filter(|_| open.fold.size <= self.limit) {
            journal.add(record, &open.fold.pending, since < self.overtaking_offset);
        }
        if !open.shadowed.is_empty() {
            check_block_order(&mut open.fold, record);
        }
        open.ends_seen = self.ends;
        open.fold.apply(record, self.limit, None);
        if open.fold.has_ended || open.fold.has_failed_for_good(record) {
            self.end_latest(Some(record));
        }
    }

    /// The response that a `[DONE]` ends.
    fn owner_of_done(&mut self) -> Option<Key> {
        let is_waiting = |fold: &Fold| fold.is_finished() || fold.has_failed();
        let sends_done =
            |fold: &Fold| !fold.has_ended && (fold.format.is_some_and(Format::has_choices) || fold.has_failed());
        let mut candidates = self.open.iter().rev().filter(|(_, open)| sends_done(&open.fold));
        let latest = candidates.next().filter(|(_, open)| self.is_active(open));
        if let Some((key, open)) = latest.filter(|(key, open)| is_waiting(&open.fold) || key.len() == 1) {
            // Usage comes just before `[DONE]`, so a concurrent response that has it is further on.
            let began = open.fold.first.map_or(0, |at| at.offset);
            let has_usage = |fold: &Fold| fold.completion_tokens().is_some();
            let mut rivals = candidates
                .take(MAX_CANDIDATES)
                .take_while(|(_, other)| other.offset() > began && !has_usage(&open.fold));
            return Some(
                rivals
                    .find(|(_, other)| other.fold.is_finished() && has_usage(&other.fold))
                    .map_or(key, |(key, _)| key)
                    .clone(),
            );
        }
        if std::mem::take(&mut self.is_done_owed) {
            return None;
        }
        self.trace.iter_mut().for_each(|trace| trace.reaches_back = true);
        let finished = self.open.iter().rev().find(|(_, open)| sends_done(&open.fold) && is_waiting(&open.fold));
        finished.or(latest).map(|(key, _)| key.clone())
    }

    fn end_by_marker(&mut self, key: &Key) {
        if let Some(open) = self.open.to_back(key) {
            if let Some(flaw) = self.suspicion.as_ref().filter(|flaw| flaw.at.offset > open.offset()) {
                suspect(&mut open.fold, flaw);
            }
            open.fold.end();
            self.end_latest(None);
        }
    }

    /// The response that damaged text stood in.
    fn owner_of_damage(&mut self, aside: &Aside, at: Position) -> Option<Key> {
        let named = [&[tag_of(Format::OpenAiChat)], aside.id.as_bytes()].concat();
        if !aside.id.is_empty() && self.open.get(&named).is_some_and(|open| self.is_active(open)) {
            return Some(named);
        }
        let flaw = Flaw { aside: aside.clone(), at, is_suspicion: true };
        if flaw.is_damage() {
            self.suspicion = Some(flaw);
        }
        let is_other = |fold: &Fold| {
            !aside.id.is_empty()
                && fold.format.is_some_and(Format::has_choices)
                && !fold.id.is_empty()
                && !fold.from_groq
        };
        let key = self.latest_active(|_| true).filter(|_| self.lobby.is_none())?;
        let fold = &self.open[&key].fold;
        let is_over =
            (fold.is_settled() || fold.has_failed()) && aside.action != Action::Text && aside.action != Action::Note;
        (!is_other(fold) && !is_over).then_some(key)
    }
}

/// Whether what came outside any response is worth a response of its own.
fn stands_alone(lobby: &Fold) -> bool {
    lobby.is_damaged()
        || lobby.status() > Status::Complete
        || !lobby.body.is_empty()
        || lobby.unknown_count > MAX_LEADING_UNKNOWN
}

/// Whether the damage before a response's first record was the start of that response.
fn claims(lobby: &Fold, record: &Record, is_ollama: bool) -> bool {
    let reading = record.reading;
    if !lobby.is_damaged() || lobby.first.is_some() || lobby.has_failed() {
        return false;
    }
    let id = string(record.json, reading.id);
    let is_named = |flaw: &Flaw| !id.is_empty() && flaw.aside.id.as_bytes() == &*id;
    let was_cut_off = lobby
        .pending
        .iter()
        .rfind(|flaw| flaw.is_damage())
        .is_some_and(|flaw| flaw.aside.action == Action::Glued || flaw.is_torn() && !flaw.aside.id.is_empty());
    let may_be_first = reading.has_role || matches!(reading.format, Some(Format::OpenAiCompletions | Format::Gemini));
    // Ollama's done record decides later.
    is_ollama
        || lobby.pending.iter().any(is_named)
        || !(record.opens()
            || record.is_blank_opening()
            || is_hollow(record)
            || reading.fails
            || may_be_first && was_cut_off)
}

#[cold]
fn suspect(fold: &mut Fold, flaw: &Flaw) {
    if fold.pending.iter().all(|own| own.at != flaw.at) {
        flaw.clone().join(&mut fold.pending);
    }
}

/// Blocks count up within a response, so one that does not is another's.
#[cold]
fn check_block_order(fold: &mut Fold, record: &Record) {
    if record.reading.ops.iter().any(|op| matches!(*op, Op::Block(index) if fold.last_block >= Some(index))) {
        fold.flag(Status::Malformed, "mixed_responses", record.at);
    }
}

impl Sink for Log {
    #[inline(always)]
    fn record(&mut self, record: &Record) {
        self.fresh_start = None;
        match record.reading.format {
            _ if record.is_misplaced() => {
                let aside = Aside { action: Action::Corrupt, kind: "not_an_object".into(), ..Aside::default() };
                return self.aside(aside, record.at);
            }
            Some(format) => {
                let name = name_of(format, record);
                let continues_latest = self.open.back().is_some_and(|(key, open)| {
                    key[0] == tag_of(format)
                        && same(&key[1..], &name)
                        && open.fold.format == Some(format)
                        && self.is_active(open)
                        && !open.fold.is_left_by(record, false)
                });
                if !continues_latest {
                    self.route(format, &name, record);
                }
            }
            None if self.route_formatless(record) => {}
            None => return,
        }
        self.apply_to_latest(record);
    }

    fn done_marker(&mut self) {
        self.fresh_start = None;
        if let Some(key) = self.owner_of_done() {
            self.end_by_marker(&key);
        }
    }

    fn array_end(&mut self) {
        self.fresh_start = None;
        if let Some(key) = self.latest_active(|fold| fold.format == Some(Format::Gemini)) {
            self.end_by_marker(&key);
        }
    }

    fn aside(&mut self, aside: Aside, at: Position) {
        self.fresh_start = None;
        let owner = match aside.action {
            Action::Skip => return,
            Action::Head => {
                self.retire_all();
                if let Some(lobby) = self.lobby.take_if(|lobby| lobby.head.is_some() || stands_alone(lobby)) {
                    self.give(lobby, at);
                }
                None
            }
            Action::SameHead | Action::ContentType => None,
            Action::Error => self.route_error().then(|| self.open.back().map(|(key, _)| key.clone())).flatten(),
            _ => self.owner_of_damage(&aside, at),
        };
        match owner.and_then(|key| self.open.get_mut(&key)) {
            Some(open) => open.fold.aside(aside, at),
            None => self.lobby.get_or_insert_default().aside(aside, at),
        }
    }

    #[inline(always)]
    fn is_full(&self) -> bool {
        self.pauses && !self.ready.is_empty()
    }
}
