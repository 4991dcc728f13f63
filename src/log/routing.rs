//! Which response of a log each record belongs to. `routing.py` of the reference lists the rules.

use std::collections::VecDeque;

use hashlink::LinkedHashMap;

use super::state::{Log, MAX_CANDIDATES, MAX_OPEN, Open, ResponseKey, stands_alone};
use super::strays::{claims, is_over, is_waiting, suspect};
use crate::formats::{Ending, EndsBy, Format, ToldApartBy};
use crate::framing::Position;
use crate::json::same;
use crate::records::{Action, Carrier, Following, Noise, Record, Run};
use crate::response::Fold;

impl Log {
    #[inline(always)]
    pub fn record(&mut self, record: &Record) {
        self.fresh_start = None;
        match record.reading.format {
            Some(_)
                if self.open.back().is_some_and(|(key, it)| is_next(key, &it.fold, record, self.overtaking_offset)) => {
            }
            Some(format) => self.route(format, record),
            None if self.route_formatless(record) => {}
            None => return,
        }
        let Some(open) = self.open.values_mut().next_back() else { return };
        suspect(open, &self.unowned_damage);
        if let Some(buffer) = open.buffer.as_mut().filter(|_| open.fold.size <= self.limit) {
            let was_overtaken = open.fold.latest.is_some_and(|at| at.offset < self.overtaking_offset);
            buffer.add(record, &open.fold.pending, was_overtaken);
        }
        open.fold.apply(record, self.limit, None);
        let is_mixed = |fold: &Fold| fold.order.has_stray_piece || fold.problems.has("mixed_responses");
        if !open.maybe_concurrent.is_empty() && is_mixed(&open.fold) {
            open.flag_as_mixed(record.at);
        }
        (open.ends_seen, self.is_after_loss) = (self.ends, !(open.fold.has_ended || is_waiting(&open.fold)));
        if open.fold.is_over_after(record) {
            let is_done_owed = !open.fold.has_request_window();
            self.end_latest(is_done_owed);
        }
    }

    #[inline(always)]
    pub fn run<'a>(&mut self, record: &Record, following: &Following<'a>) -> Option<Run<'a>> {
        let (key, Open { fold, buffer, .. }) = self.open.iter_mut().next_back()?;
        let goes_on = |fold: &Fold| is_next(key, fold, record, self.overtaking_offset);
        fold.take_run(record, following, (self.limit, buffer.as_deref_mut()), goes_on)
            .inspect(|_| self.fresh_start = None)
    }

    pub fn done_marker(&mut self) {
        let owner = self.owner_of_done();
        self.end_by_marker(owner.as_ref());
        if let Some(mut held) = self.unassigned.take_if(|held| held.is_damaged() && owner.is_none()) {
            held.end();
            self.emit([held]);
        }
        // The few unknown events before it were a vendor's afterthoughts.
        self.unassigned.take_if(|held| self.has_emitted && !(held.head.is_some() || stands_alone(held)));
    }

    pub fn array_end(&mut self) {
        let owner =
            self.active().find(|(_, open)| matches!(open.fold.carrier, Carrier::FirstElement | Carrier::Element));
        self.end_by_marker(owner.map(|(key, _)| key.clone()).as_ref());
    }

    pub fn noise(&mut self, noise: Noise, at: Position) {
        self.fresh_start = None;
        if noise.action == Action::Head {
            self.retire_oldest(self.open.len());
            self.release_if(|held| held.head.is_some() || stands_alone(held));
        }
        match self.owner_of_noise(&noise, at) {
            _ if noise.action == Action::Skip => {}
            Some(owner) => self.open[&owner].fold.noise(noise, at),
            None => self.hold().noise(noise, at),
        }
    }

    fn end_by_marker(&mut self, key: Option<&ResponseKey>) {
        self.fresh_start = None;
        if let Some(open) = key.and_then(|key| to_back(&mut self.open, key)) {
            suspect(open, &self.unowned_damage);
            open.fold.end();
            self.end_latest(false);
        }
    }

    /// Makes the response that the record belongs to the latest, opening one if need be.
    #[inline(never)]
    fn route(&mut self, format: Format, record: &Record) {
        let (mut key, overtaking_offset) = (std::mem::take(&mut self.spare_key), self.overtaking_offset);
        key.format = Some(key_format(format));
        (*record.name()).clone_into(&mut key.name);
        match to_back(&mut self.open, &key) {
            // A delta has followed the end of a response that began while others were open: they were concurrent.
            Some(open) if open.fold.has_ended && !record.opens() => {
                open.flag_as_mixed(record.at);
                let ended = open.maybe_concurrent.pop_back().map(|earlier| std::mem::replace(&mut open.fold, earlier));
                self.emit(ended);
            }
            Some(open) => {
                if open.fold.has_ended || !open.fold.continues(&key.name, record, open.offset() < overtaking_offset) {
                    return self.replace(key, format, record);
                }
            }
            None => {
                if record.opens() || !self.adopt(&key, format, record) {
                    return self.begin(key, record, VecDeque::new(), false);
                }
            }
        }
        self.spare_key = key;
    }

    /// An error, or something unknown. Tells whether the latest response takes it.
    #[cold]
    fn route_formatless(&mut self, record: &Record) -> bool {
        let reading = record.reading;
        if reading.is_bystander && self.unassigned.as_ref().is_none_or(|held| !held.has_http_error()) {
            self.has_bystanders = true;
            return false;
        }
        match if reading.fails { self.owner_of_error() } else { self.owner_of_unknown(record) } {
            Some(owner) => return to_back(&mut self.open, &owner).is_some(),
            None if reading.fails => self.begin(ResponseKey::default(), record, VecDeque::new(), false),
            None if reading.is_ping => {}
            None => {
                let (label, limit, held) = (self.label(), self.limit, self.hold());
                held.label = held.first.and(held.label.take()).or(Some(label));
                held.apply(record, limit, None)
            }
        }
        reading.fails
    }

    /// Finds a response that the record continues although its key is another.
    fn adopt(&mut self, key: &ResponseKey, format: Format, record: &Record) -> bool {
        // An error may come before the last event of a response that has had no other.
        let ends_error = record.reading.ending == Ending::Marker && format.told_apart_by == ToldApartBy::OpeningEvent;
        let takes = |(own, open): &(&ResponseKey, &Open)| {
            own.format.map_or(ends_error, |_| open.fold.continues(&own.name, record, false))
        };
        let Some((own, began)) = self.active().find(takes).map(|(own, open)| (own.clone(), open.began())) else {
            return false;
        };
        let has_rival = self.active().filter(takes).skip(1).any(|(_, rival)| rival.offset() > began);
        let Some(mut open) = self.open.remove(&own) else { return false };
        if !(key.name.is_empty() || open.fold.id.is_empty()) {
            open.fold.note_other_id(&key.name, record.at);
            if has_rival {
                open.fold.flag("mixed_responses", record.at);
            }
        }
        self.looked_for.iter_mut().for_each(|looked_for| looked_for.note_opening(key, record));
        self.open.insert(if key.name.is_empty() { own } else { key.clone() }, open);
        true
    }

    /// The record begins a response under the key of the latest.
    fn replace(&mut self, key: ResponseKey, format: Format, record: &Record) {
        let Some((old_key, mut old)) = self.open.pop_back() else { return };
        let (fold, mut earlier, is_doubted) = (&old.fold, VecDeque::new(), old.fold.may_go_on_in(record));
        let is_whole_body = record.reading.ending != Ending::Never;
        let is_over = fold.has_ended || fold.has_failed() || format.has_trailing_counts && fold.is_finished();
        if format.told_apart_by == ToldApartBy::OpeningEvent && !(is_over || is_whole_body) {
            earlier = old.maybe_concurrent;
            earlier.push_back(old.fold);
            self.emit(earlier.drain(..earlier.len().saturating_sub(MAX_CANDIDATES)));
        } else if fold.has_last_candidate() {
            self.open.insert(old_key, old);
        } else {
            // Those that it was mixed with may go on during the next.
            if fold.has_ended && fold.problems.has("mixed_responses") {
                earlier = std::mem::take(&mut old.maybe_concurrent);
            }
            self.retire((old_key, old));
        }
        self.begin(key, record, earlier, is_doubted);
    }

    fn begin(&mut self, key: ResponseKey, record: &Record, maybe_concurrent: VecDeque<Box<Fold>>, is_doubted: bool) {
        if self.open.back().is_some_and(|(_, open)| is_over(&open.fold)) {
            self.end_latest(false);
        }
        let (reading, format_is) = (record.reading, |test: fn(Format) -> bool| record.reading.format.is_some_and(test));
        let has_window = format_is(|format| format.has_request_window) && !reading.opens;
        self.release_if(|held| stands_alone(held) && !claims(held, record, has_window));
        let mut fold = self.unassigned.take().unwrap_or_else(Fold::recycled);
        fold.label = fold.first.and(fold.label.take()).or_else(|| Some(self.label()));
        (self.is_done_owed, fold.opening.follows_loss) = (false, self.is_after_loss || self.lost(&key).is_some());
        // A cut lies only before a response whose verdict cannot depend on what came before it.
        let is_plain = matches!(record.carrier, Carrier::Bare | Carrier::Event) && !record.is_afterthought();
        let is_sure =
            (reading.has_role || !format_is(|it| it.opens_with_role)) && maybe_concurrent.is_empty() && !is_doubted;
        if is_plain && is_sure && fold.pending.is_empty() && fold.first.is_none() && !fold.has_failed() {
            self.fresh_start = fold.head.or(Some(record.at));
        }
        if let Some(previous) = self.open.values_mut().next_back().filter(|open| open.fold.is_still_blank())
            && previous.offset() >= self.overtaking_offset
            && format_is(|format| format.ends_by == EndsBy::DoneMarker)
        {
            (previous.is_superseded, fold.http_status, self.fresh_start) = (true, previous.fold.http_status, None);
        }
        let buffer = has_window.then(|| self.spare_buffer.take().unwrap_or_default().emptied());
        self.looked_for.iter_mut().for_each(|looked_for| looked_for.note_opening(&key, record));
        if !self.open.is_empty()
            && let Some(displaced) = self.open.remove_entry(&key)
        {
            self.retire(displaced);
        }
        self.retire_oldest((self.open.len() + 1).saturating_sub(MAX_OPEN));
        fold.opening.is_doubted = is_doubted;
        self.open.insert(key, Open { fold, buffer, ends_seen: 0, maybe_concurrent, is_superseded: false });
    }
}

/// Makes the response with this key the latest. It usually is already, and then the key is not hashed.
fn to_back<'a>(open: &'a mut LinkedHashMap<ResponseKey, Open>, key: &ResponseKey) -> Option<&'a mut Open> {
    if open.back()?.0 == key { open.values_mut().next_back() } else { open.to_back(key) }
}

/// The usual case of `route`, with no look-up: whether the record goes on with the latest response.
#[inline(always)]
fn is_next(key: &ResponseKey, fold: &Fold, record: &Record, overtaking_offset: u64) -> bool {
    let is_own = fold.format == record.reading.format && key.format == record.reading.format.map(key_format);
    let is_active = !fold.has_ended && fold.latest.is_some_and(|at| at.offset >= overtaking_offset);
    is_own && is_active && same(&key.name, &record.name()) && !fold.is_left_by(record, false)
}

/// Chat and completions share their ids, but one model of Ollama's may serve both its endpoints at once.
#[inline(always)]
fn key_format(format: Format) -> Format {
    if format.told_apart_by == ToldApartBy::Id { format.family() } else { format }
}
