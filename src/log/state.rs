//! The open responses of a log, and how each comes to be given out.

use std::collections::VecDeque;
use std::hash::{Hash, Hasher};

use hashlink::LinkedHashMap;

use super::cuts::LookedFor;
use crate::formats::{Format, Reading, ToldApartBy};
use crate::framing::Position;
use crate::json::{Cache, same};
use crate::records::Record;
use crate::response::Fold;
use crate::response::Span;
use crate::response::{PendingNoise, ReplayBuffer, Status};

/// A response that stays silent while this many others end is given up.
const MAX_SILENCE: u64 = 1024;
pub const MAX_OPEN: usize = 4096;
/// How many of the latest responses a record without an id is offered to.
pub const MAX_CANDIDATES: usize = 64;
/// More events of unknown types than this, before any known one, are a stream of their own.
const MAX_LEADING_UNKNOWN: u64 = 3;

#[derive(Clone, Default, Eq)]
pub struct Key {
    /// `None` for a response that is only an error so far.
    pub format: Option<Format>,
    /// The id or the model that tells the format's responses apart.
    pub name: Vec<u8>,
}

impl PartialEq for Key {
    fn eq(&self, other: &Self) -> bool {
        // With some CPUs' masked loads, `memcmp` is very slow on an empty `Vec`.
        self.format == other.format && same(&self.name, &other.name)
    }
}

impl Hash for Key {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.format, &self.name).hash(state);
    }
}

impl Key {
    pub fn has_id(&self) -> bool {
        !self.name.is_empty() && self.format.is_some_and(|format| format.told_apart_by == ToldApartBy::Id)
    }
}

pub(super) struct Open {
    pub fold: Box<Fold>,
    pub buffer: Option<ReplayBuffer>,
    /// How many responses had ended at its last record.
    pub ends_seen: u64,
    /// Responses of its format that were open when it began: they were cut off, or are concurrent.
    #[expect(clippy::vec_box, reason = "a fold is large, and moves on in its box")]
    pub maybe_concurrent: Vec<Box<Fold>>,
    /// Another id followed while it was still blank.
    pub is_superseded: bool,
}

impl Open {
    pub(super) fn new(fold: Box<Fold>) -> Self {
        Self { fold, buffer: None, ends_seen: 0, maybe_concurrent: Vec::new(), is_superseded: false }
    }

    pub(super) fn offset(&self) -> u64 {
        self.fold.latest.map_or(0, |at| at.offset)
    }

    /// It and those that were open when it began have turned out to be concurrent.
    #[cold]
    pub(super) fn flag_as_mixed(&mut self, at: Position) {
        for fold in self.maybe_concurrent.iter_mut().chain([&mut self.fold]) {
            if !fold.problems.has("mixed_responses") {
                fold.flag(Status::Malformed, "mixed_responses", at);
            }
        }
    }
}

pub struct Log {
    pub ready: VecDeque<Box<Fold>>,
    pub looked_for: Option<LookedFor>,
    pub(super) limit: u64,
    /// From the longest silent to the latest.
    pub(super) open: LinkedHashMap<Key, Open>,
    /// What came outside any response: the next one's HTTP head, or a response's only remains.
    pub(super) unassigned: Option<Box<Fold>>,
    pub(super) ends: u64,
    /// Where the latest of the ended responses began. Those silent since before it were overtaken.
    pub(super) overtaking_offset: u64,
    /// The latest damage that could be any response's.
    pub(super) unowned_damage: Option<PendingNoise>,
    /// A response has been given out that may still send `[DONE]`.
    pub(super) is_done_owed: bool,
    /// By key, the ids and the times of responses that were given up or mixed, with the count of ends then.
    pub(super) lost: LinkedHashMap<Key, (Option<Span>, u64)>,
    pub(super) has_emitted: bool,
    pub(super) has_bystanders: bool,
    /// Where a response starts whose first record was the last thing read, if it owes nothing to what came before.
    pub(super) fresh_start: Option<Position>,
    pub(super) key: Key,
    pub(super) spare_buffers: Vec<ReplayBuffer>,
    cache: Option<Box<Cache<Reading>>>,
}

impl Log {
    /// `limit` is the most input that one response may have.
    pub fn new(limit: u64) -> Self {
        Self {
            ready: VecDeque::new(),
            looked_for: None,
            limit,
            open: LinkedHashMap::new(),
            unassigned: None,
            ends: 0,
            overtaking_offset: 0,
            unowned_damage: None,
            is_done_owed: false,
            lost: LinkedHashMap::new(),
            has_emitted: false,
            has_bystanders: false,
            fresh_start: None,
            key: Key::default(),
            spare_buffers: Vec::new(),
            cache: None,
        }
    }

    /// Gives out all that is still open. `has_content` says that the input was not blank.
    pub fn close(&mut self, has_content: bool, here: Position) {
        self.retire_all();
        let mut unassigned = self.unassigned.take().unwrap_or_default();
        unassigned.unknown_count = unassigned.unknown_count.max(self.has_bystanders.into());
        if stands_alone(&unassigned) || unassigned.head.is_some() || has_content && !self.has_emitted {
            self.emit(unassigned, here);
        }
    }

    pub(super) fn is_active(&self, open: &Open) -> bool {
        !open.fold.has_ended && open.offset() >= self.overtaking_offset
    }

    /// The latest response that passes `test` and has not been overtaken.
    pub(super) fn latest_active(&self, test: impl Fn(&Fold) -> bool) -> Option<Key> {
        let mut latest = self.open.iter().rev().take(MAX_CANDIDATES);
        latest.find(|(_, open)| self.is_active(open) && test(&open.fold)).map(|(key, _)| key.clone())
    }

    pub(super) fn emit(&mut self, mut fold: Box<Fold>, here: Position) {
        fold.conclude(false, here);
        self.has_emitted = true;
        self.ready.push_back(fold);
    }

    pub(super) fn retire_all(&mut self) {
        while let Some((key, open)) = self.open.pop_front() {
            self.retire(open, Some(key));
        }
    }

    /// Gives out a response that will get no more records.
    pub(super) fn retire(&mut self, open: Open, key: Option<Key>) {
        let Open { fold, mut buffer, maybe_concurrent, is_superseded, .. } = open;
        let here = fold.latest.unwrap_or(Position::START);
        maybe_concurrent.into_iter().for_each(|fold| self.emit(fold, here));
        let has_fault = fold.is_damaged() || fold.status() > Status::Complete || fold.has_http_error();
        let is_empty = fold.choices.is_empty()
            && fold.format_is(|format| format.told_apart_by != ToldApartBy::OpeningEvent)
            && self.has_emitted;
        if (is_superseded && fold.is_still_blank() || is_empty && fold.head.is_none()) && !has_fault {
            return;
        }
        if let Some(key) =
            key.filter(|key| fold.format_is(|format| format.opens_with_role) && key.has_id() && !fold.is_finished())
        {
            self.lose(key, None);
        }
        match &mut buffer {
            Some(buffer) if buffer.has_gaps() && fold.size <= self.limit => {
                let pieces = buffer.split(fold, None, self.cache.get_or_insert_default());
                pieces.into_iter().for_each(|piece| self.emit(piece, here));
            }
            _ => self.emit(fold, here),
        }
        self.recycle(buffer);
    }

    fn recycle(&mut self, buffer: Option<ReplayBuffer>) {
        self.spare_buffers.extend(buffer.filter(|_| self.spare_buffers.len() < 4));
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

    pub(super) fn retire_oldest(&mut self) {
        if let Some((key, open)) = self.open.pop_front() {
            self.retire(open, Some(key));
        }
    }

    /// The latest response has ended, with `record` if by one.
    #[inline(never)]
    pub(super) fn end_latest(&mut self, record: Option<&Record>) {
        let Some((key, mut open)) = self.open.pop_back() else { return };
        let (mut first, format) = (open.fold.first, open.fold.format);
        self.is_done_owed = record.is_some() && !format.is_some_and(|format| format.has_request_window);
        if !open.maybe_concurrent.is_empty() {
            // It waits: the format's next record shows whether the others were cut off or concurrent.
            open.fold.has_ended = true;
            self.open.insert(key, open);
        } else if let Some(done) =
            record.filter(|_| open.buffer.is_some() && open.fold.has_ended && open.fold.size <= self.limit)
        {
            first = self.end_by_window(key, open, done);
        } else {
            self.retire(open, Some(key));
        }
        self.count_end(first);
    }

    /// Gives out what the last record of a request window makes of the chunks before it, and returns where its own began.
    fn end_by_window(&mut self, key: Key, open: Open, done: &Record) -> Option<Position> {
        let Open { mut fold, mut buffer, .. } = open;
        let (window, chunks) = (fold.window(), buffer.as_mut()?);
        let mut older = Vec::new();
        if chunks.has_gaps() || window.as_ref().zip(fold.started).is_some_and(|(window, time)| !window.contains(&time))
        {
            let cache = self.cache.get_or_insert_default();
            let own_start = window.as_ref().map_or(0, |window| chunks.own_start(&fold, window, cache));
            older = chunks.split(fold, Some(own_start), cache);
            fold = older.pop()?;
        }
        if let Some(window) = window {
            let overlaps = |lost: &Span| lost.start() <= window.end() && lost.end() >= window.start();
            let is_whole_body = fold.record_count == 1 && done.has_content();
            let holds_lost = !self.lost.is_empty()
                && self.lost.get(&key).is_some_and(|(span, _)| span.as_ref().is_some_and(overlaps));
            let is_mixed = fold.has_too_many_chunks() || holds_lost && !is_whole_body;
            self.looked_for.iter_mut().for_each(|looked_for| looked_for.note_window(*window.start()));
            if is_mixed {
                fold.flag(Status::Malformed, "mixed_responses", done.at);
            }
            let lost = || older.iter().chain(is_mixed.then_some(&fold));
            if let Some((start, end)) =
                lost().filter_map(|fold| fold.started).min().zip(lost().filter_map(|fold| fold.last_time()).max())
            {
                self.lose(key, Some(start..=end));
            }
        }
        let first = fold.first;
        older.into_iter().chain([fold]).for_each(|fold| self.emit(fold, done.at));
        self.recycle(buffer);
        first
    }
}

/// Whether what came outside any response is worth a response of its own.
pub(super) fn stands_alone(unassigned: &Fold) -> bool {
    unassigned.is_damaged()
        || unassigned.status() > Status::Complete
        || !unassigned.body.is_empty()
        || unassigned.unknown_count > MAX_LEADING_UNKNOWN
}
