//! The open responses of a log, and how each comes to its end.

use std::collections::VecDeque;
use std::ops::Range;

use hashlink::LinkedHashMap;

use super::cuts::LookedFor;
use crate::formats::{Format, ToldApartBy};
use crate::framing::Position;
use crate::response::{Fold, Label, PendingNoise, ReplayBuffer, Status};
use crate::time::time_in;

const MAX_SILENCE: u64 = 1024;
pub const MAX_OPEN: usize = 4096;
pub const MAX_CANDIDATES: usize = 64;
const MAX_LEADING_UNKNOWN: u64 = 3;

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct ResponseKey {
    pub format: Option<Format>,
    pub name: Vec<u8>,
}

impl ResponseKey {
    pub fn has_id(&self) -> bool {
        !self.name.is_empty() && self.format.is_some_and(|format| format.told_apart_by == ToldApartBy::Id)
    }
}

pub struct Open {
    pub fold: Box<Fold>,
    pub buffer: Option<Box<ReplayBuffer>>,
    pub ends_seen: u64,
    pub maybe_concurrent: VecDeque<Box<Fold>>,
    pub is_superseded: bool,
}

impl Open {
    pub fn began(&self) -> u64 {
        self.fold.first.map_or(0, |at| at.offset)
    }

    pub fn offset(&self) -> u64 {
        self.fold.latest.map_or(0, |at| at.offset)
    }

    pub fn flag_as_mixed(&mut self, at: Position) {
        self.maybe_concurrent.iter_mut().chain([&mut self.fold]).for_each(|fold| fold.flag("mixed_responses", at));
    }
}

/// `state.py` of the reference explains the fields that it shares.
#[derive(Default)]
pub struct Log {
    pub limit: u64,
    pub label: Label,
    /// The text that says when the line being read was written.
    pub time: Vec<u8>,
    pub ready: VecDeque<Box<Fold>>,
    pub open: LinkedHashMap<ResponseKey, Open>,
    pub unassigned: Option<Box<Fold>>,
    pub ends: u64,
    pub overtaking_offset: u64,
    pub unowned_damage: Option<PendingNoise>,
    pub is_after_loss: bool,
    pub is_done_owed: bool,
    pub lost: LinkedHashMap<ResponseKey, (Range<i64>, u64)>,
    pub has_emitted: bool,
    pub has_bystanders: bool,
    pub looked_for: Option<LookedFor>,
    /// Where a response starts whose first record was the last thing read, if it owes nothing to what came before.
    pub fresh_start: Option<Position>,
    pub spare_key: ResponseKey,
    pub spare_buffer: Option<Box<ReplayBuffer>>,
}

impl Log {
    pub fn is_active(&self, open: &Open) -> bool {
        !open.fold.has_ended && open.offset() >= self.overtaking_offset
    }

    /// The latest responses that have not been overtaken, latest first.
    pub fn active(&self) -> impl Iterator<Item = (&ResponseKey, &Open)> {
        self.open.iter().rev().take(MAX_CANDIDATES).filter(|(_, open)| self.is_active(open))
    }

    /// Gives out all that is still open. `is_owed` makes an empty log give a response, as for a batch's item.
    pub fn close(&mut self, is_owed: bool) {
        self.retire_oldest(self.open.len());
        let (is_owed, has_bystanders) = (is_owed && !self.has_emitted, u64::from(self.has_bystanders));
        if let Some(held) = is_owed.then(|| self.hold()) {
            held.unknown_count = held.unknown_count.max(has_bystanders);
        }
        self.release_if(|held| is_owed || held.head.is_some() || stands_alone(held));
    }

    pub fn label(&self) -> Label {
        Label { time: time_in(&self.time), ..self.label.clone() }
    }

    pub fn hold(&mut self) -> &mut Fold {
        let (label, held) = (self.label(), self.unassigned.get_or_insert_with(Fold::recycled));
        held.label.get_or_insert(label);
        held
    }

    pub fn release_if(&mut self, test: impl FnOnce(&mut Box<Fold>) -> bool) {
        self.unassigned.take_if(test).into_iter().for_each(|held| self.emit([held]));
    }

    pub fn emit(&mut self, folds: impl IntoIterator<Item = Box<Fold>>) {
        self.ready.extend(folds);
        self.has_emitted |= !self.ready.is_empty();
    }

    pub fn retire_oldest(&mut self, count: usize) {
        (0..count).for_each(|_| _ = self.open.pop_front().map(|oldest| self.retire(oldest)));
    }

    /// Gives out a response that will get no more records, and returns where it began.
    pub fn retire(&mut self, (key, open): (ResponseKey, Open)) -> Option<Position> {
        let Open { fold, mut buffer, maybe_concurrent, is_superseded, .. } = open;
        self.emit(maybe_concurrent);
        let has_fault = fold.is_damaged() || fold.status() > Status::Complete || fold.has_http_error();
        let is_named = key.format.is_some_and(|format| format.told_apart_by != ToldApartBy::OpeningEvent);
        let is_stray = fold.choices.is_empty() && fold.head.is_none() && is_named;
        if !has_fault && (is_stray && self.has_emitted || is_superseded && fold.is_still_blank()) {
            return fold.first;
        }
        let chunks = buffer.as_mut().filter(|_| fold.size <= self.limit);
        let (lost, mut fold) = if let Some(chunks) = chunks { chunks.split(fold) } else { (Vec::new(), fold) };
        let mut lost_times =
            (key.has_id() && fold.format_is(|it| it.opens_with_role) && !fold.is_finished()).then_some(0..0);
        if let Some((served, at)) = fold.window().zip(fold.latest) {
            if let Some(LookedFor { earliest_window, .. }) = &mut self.looked_for {
                *earliest_window = Some(served.start.min(earliest_window.unwrap_or(i64::MAX)));
            }
            // The chunks that were taken for a cut-off response's may have been this one's.
            let overlaps = |times: &Range<i64>| times.start.max(served.start) < times.end.min(served.end);
            let is_mixed = self.lost(&key).is_some_and(overlaps) && !fold.is_unstreamed() || fold.has_too_many_chunks();
            if is_mixed {
                fold.flag("mixed_responses", at);
            }
            let pieces = lost.iter().chain(is_mixed.then_some(&fold));
            let stamps = pieces.flat_map(|piece| [piece.started, piece.last_time()]).flatten();
            lost_times = stamps.clone().min().zip(stamps.max()).map(|(start, end)| start..end + 1);
        }
        self.lost.extend(lost_times.map(|times| (key.clone(), (times, self.ends))));
        if self.lost.len() > MAX_OPEN {
            self.lost.pop_front();
        }
        let first = fold.first;
        self.emit(lost.into_iter().chain([fold]));
        (self.spare_key, self.spare_buffer) = (key, buffer.or(self.spare_buffer.take()));
        first
    }

    pub fn lost(&self, key: &ResponseKey) -> Option<&Range<i64>> {
        if self.lost.is_empty() { None } else { self.lost.get(key).map(|(times, _)| times) }
    }

    /// Counts its end, and gives up the responses that were silent for too long.
    #[inline(never)]
    pub fn end_latest(&mut self, is_done_owed: bool) {
        // If others were open when it began, it waits: the format's next record shows whether they were cut off.
        let first = match self.open.values_mut().next_back().filter(|open| !open.maybe_concurrent.is_empty()) {
            Some(Open { fold, .. }) => {
                fold.has_ended = true;
                fold.first
            }
            None => self.open.pop_back().and_then(|latest| self.retire(latest)),
        };
        (self.ends, self.is_done_owed) = (self.ends + 1, is_done_owed);
        self.overtaking_offset = self.overtaking_offset.max(first.map_or(0, |at| at.offset));
        while self.open.front().is_some_and(|(_, open)| self.ends - open.ends_seen >= MAX_SILENCE) {
            self.retire_oldest(1);
        }
        while self.lost.front().is_some_and(|(_, &(_, ends))| self.ends - ends >= MAX_SILENCE) {
            self.lost.pop_front();
        }
    }
}

/// Whether what came outside any response is worth a response of its own.
pub fn stands_alone(unassigned: &Fold) -> bool {
    let has_fault = unassigned.is_damaged() || unassigned.status() > Status::Complete;
    has_fault || !unassigned.body.is_empty() || unassigned.unknown_count > MAX_LEADING_UNKNOWN
}
