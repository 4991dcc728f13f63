//! Which response of a log owns what names none: an error, a `[DONE]`, an unknown record, damage.

use super::state::{Log, MAX_CANDIDATES, Open, ResponseKey};
use crate::formats::{self, Dialect, EndsBy, ToldApartBy};
use crate::framing::Position;
use crate::records::{Action, Carrier, Noise, Record};
use crate::response::{Fold, PendingNoise};

/// Whether it lacks only the proof of its end, which the start of another response gives.
pub fn is_over(fold: &Fold) -> bool {
    fold.has_failed() || fold.has_last_candidate()
}

/// Whether its `[DONE]` is due.
pub fn is_waiting(fold: &Fold) -> bool {
    fold.is_finished() || fold.has_failed() || fold.has_final_counts
}

impl Log {
    /// If several responses are interleaved, an error is nobody's.
    pub fn owner_of_error(&self) -> Option<ResponseKey> {
        let (key, open) =
            self.active().next().filter(|_| self.unassigned.as_ref().is_none_or(|it| it.head.is_none()))?;
        (self.active().filter(|(_, other)| other.offset() >= open.began()).count() == 1).then(|| key.clone())
    }

    pub fn owner_of_unknown(&self, record: &Record) -> Option<ResponseKey> {
        let (key, Open { fold, .. }) = self.active().next().filter(|_| self.unassigned.is_none())?;
        let is_framed_alike = (fold.carrier == Carrier::Event) == (record.carrier == Carrier::Event);
        (is_framed_alike && (!fold.is_finished() || fold.ends_by(EndsBy::OwnRecord))).then(|| key.clone())
    }

    pub fn owner_of_done(&mut self) -> Option<ResponseKey> {
        let sends_done = |fold: &Fold| !fold.has_ended && (fold.ends_by(EndsBy::DoneMarker) || fold.has_failed());
        let senders = || self.open.iter().rev().filter(|(_, open)| sends_done(&open.fold));
        let latest = senders().next().filter(|(_, open)| self.is_active(open));
        if let Some((key, open)) = latest.filter(|(key, open)| is_waiting(&open.fold) || key.name.is_empty()) {
            // Usage comes just before `[DONE]`, so a concurrent response that has it is further on.
            let has_count = |open: &Open| open.fold.figures.completion_tokens().is_some();
            let rivals = senders().skip(1).take(MAX_CANDIDATES).take_while(|(_, other)| other.offset() > open.began());
            let mut finished = [(key, open)].into_iter().chain(rivals.filter(|(_, other)| other.fold.is_finished()));
            return Some(finished.find(|(_, it)| has_count(it)).map_or(key, |(key, _)| key).clone());
        }
        if std::mem::take(&mut self.is_done_owed) {
            return None;
        }
        self.looked_for.iter_mut().for_each(|looked_for| looked_for.reaches_back = true);
        senders().find(|(_, open)| is_waiting(&open.fold)).or(latest).map(|(key, _)| key.clone())
    }

    pub fn owner_of_noise(&mut self, noise: &Noise, at: Position) -> Option<ResponseKey> {
        if noise.action == Action::Error {
            return self.owner_of_error();
        }
        let (held, has_id) = (PendingNoise { noise: noise.clone(), at, is_unowned: true }, !noise.id.is_empty());
        self.is_after_loss |= held.is_loss();
        let formats = formats::ALL.into_iter().filter(|_| has_id);
        let mut keys = formats.map(|format| ResponseKey { format: Some(format), name: noise.id.clone().into_bytes() });
        if let Some(named) = keys.find(|key| self.open.get(key).is_some_and(|open| self.is_active(open))) {
            return Some(named);
        }
        let is_damage = held.is_damage();
        self.unowned_damage = held.is_loss().then_some(held).or(self.unowned_damage.take());
        let (key, Open { fold, .. }) = self.active().next().filter(|_| self.unassigned.is_none())?;
        let has_own_id =
            fold.ends_by(EndsBy::DoneMarker) && !(fold.id.is_empty() || fold.dialect.has(Dialect::CHANGES_IDS));
        (!(has_id && has_own_id || is_damage && is_over(fold))).then(|| key.clone())
    }
}

/// The response goes on, so damage of unknown owner since its last record may have been its own.
#[inline(always)]
pub fn suspect(Open { fold, .. }: &mut Open, unowned: &Option<PendingNoise>) {
    let is_since = |held: &&PendingNoise| fold.latest.is_some_and(|at| held.at.offset > at.offset);
    let unseen = unowned.as_ref().filter(|held| is_since(held) && fold.pending.iter().all(|own| own.at != held.at));
    if let Some(held) = unseen {
        held.clone().join(&mut fold.pending);
    }
}

/// Whether the damage before a response's first record was the start of that response.
pub fn claims(unassigned: &Fold, record: &Record, has_window: bool) -> bool {
    let (reading, id) = (record.reading, record.string(record.reading.id));
    let mut damage = unassigned.pending.iter().filter(|held| held.is_damage()).map(|held| &held.noise);
    let Some(last) = damage.clone().next_back() else { return false };
    let is_named =
        |noise: &Noise| !id.is_empty() && *noise.id.as_bytes() == *id || noise.key.is_some() && !record.opens();
    let was_cut_off = last.action == Action::Glued || last.action == Action::Torn && !last.id.is_empty();
    let has_no_opening = reading.format.is_some_and(|it| it.told_apart_by == ToldApartBy::Id && !it.opens_with_role);
    let is_preamble = record.is_afterthought() && reading.ops.is_empty();
    let is_first = record.opens() || record.is_blank_opening() || is_preamble || reading.fails;
    let is_own =
        has_window || damage.any(is_named) || !(is_first || (reading.has_role || has_no_opening) && was_cut_off);
    is_own && unassigned.first.is_none() && !unassigned.has_failed()
}
