//! Which response of a log owns what names none: an error, a `[DONE]`, damage.

use super::state::{Key, Log, MAX_CANDIDATES};
use crate::formats::{self, Dialect, EndsBy, Format, ToldApartBy};
use crate::framing::Position;
use crate::records::{Action, Noise, Record};
use crate::response::PendingNoise;
use crate::response::{Fold, string};

fn ends_by_done(format: Format) -> bool {
    format.ends_by == EndsBy::DoneMarker
}

impl Log {
    /// Makes the response that an error belongs to the latest. If several are interleaved it is nobody's.
    pub(super) fn route_error(&mut self) -> bool {
        let Some(key) = self
            .latest_active(|_| true)
            .filter(|_| self.unassigned.as_ref().is_none_or(|unassigned| unassigned.head.is_none()))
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

    /// The response that a `[DONE]` ends.
    pub(super) fn owner_of_done(&mut self) -> Option<Key> {
        let is_waiting = |fold: &Fold| fold.is_finished() || fold.has_failed() || fold.has_final_counts;
        let sends_done = |fold: &Fold| !fold.has_ended && (fold.format_is(ends_by_done) || fold.has_failed());
        let mut candidates = self.open.iter().rev().filter(|(_, open)| sends_done(&open.fold));
        let latest = candidates.next().filter(|(_, open)| self.is_active(open));
        if let Some((key, open)) = latest.filter(|(key, open)| is_waiting(&open.fold) || key.name.is_empty()) {
            // Usage comes just before `[DONE]`, so a concurrent response that has it is further on.
            let began = open.fold.first.map_or(0, |at| at.offset);
            let has_usage = |fold: &Fold| fold.figures.completion_tokens().is_some();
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
        self.looked_for.iter_mut().for_each(|looked_for| looked_for.reaches_back = true);
        let finished = self.open.iter().rev().find(|(_, open)| sends_done(&open.fold) && is_waiting(&open.fold));
        finished.or(latest).map(|(key, _)| key.clone())
    }

    /// The response that damaged text stood in.
    pub(super) fn owner_of_damage(&mut self, noise: &Noise, at: Position) -> Option<Key> {
        let formats = formats::ALL.into_iter().filter(|&format| ends_by_done(format) && !noise.id.is_empty());
        let mut keys = formats.map(|format| Key { format: Some(format), name: noise.id.clone().into_bytes() });
        if let Some(named) = keys.find(|key| self.open.get(key).is_some_and(|open| self.is_active(open))) {
            return Some(named);
        }
        let held = PendingNoise { noise: noise.clone(), at, is_unowned: true };
        if held.is_damage() || noise.kind == "lost_bytes" {
            self.unowned_damage = Some(held);
        }
        let is_other = |fold: &Fold| {
            !noise.id.is_empty()
                && fold.format_is(ends_by_done)
                && !fold.id.is_empty()
                && !fold.dialect.has(Dialect::CHANGES_IDS)
        };
        let key = self.latest_active(|_| true).filter(|_| self.unassigned.is_none())?;
        let fold = &self.open[&key].fold;
        let is_over = (fold.has_last_candidate() || fold.has_failed())
            && noise.action != Action::Text
            && noise.action != Action::Note;
        (!is_other(fold) && !is_over).then_some(key)
    }
}

#[cold]
pub(super) fn suspect(fold: &mut Fold, held: &PendingNoise) {
    if fold.pending.iter().all(|own| own.at != held.at) {
        held.clone().join(&mut fold.pending);
    }
}

/// Whether the damage before a response's first record was the start of that response.
pub(super) fn claims(unassigned: &Fold, record: &Record, has_window: bool) -> bool {
    let reading = record.reading;
    if !unassigned.is_damaged() || unassigned.first.is_some() || unassigned.has_failed() {
        return false;
    }
    let id = string(record.json, reading.id);
    let is_named = |held: &PendingNoise| !id.is_empty() && held.noise.id.as_bytes() == &*id;
    let was_cut_off = unassigned
        .pending
        .iter()
        .rfind(|held| held.is_damage())
        .is_some_and(|held| held.noise.action == Action::Glued || held.is_torn() && !held.noise.id.is_empty());
    let may_be_first = reading.has_role
        || reading.format.is_some_and(|format| format.told_apart_by == ToldApartBy::Id && !format.opens_with_role);
    // Where there is a request window, the last record decides.
    has_window
        || unassigned.pending.iter().any(is_named)
        || !(record.opens()
            || record.is_blank_opening()
            || record.is_afterthought()
            || reading.fails
            || may_be_first && was_cut_off)
}
