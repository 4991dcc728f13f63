//! Which response of a log each record belongs to. `routing.py` of the reference lists the rules.

use std::borrow::Cow;

use super::state::{Key, Log, MAX_CANDIDATES, MAX_OPEN, Open, stands_alone};
use super::strays::{claims, suspect};
use crate::formats::{Dialect, Ending, EndsBy, Format, ToldApartBy};
use crate::framing::Position;
use crate::json::{same, text};
use crate::records::{Action, Carrier, Following, Noise, Record, Run, Sink};
use crate::response::{Fold, Status, string};

#[inline(always)]
fn name_of<'a>(format: Format, record: &Record<'a>) -> Cow<'a, [u8]> {
    let node = match format.told_apart_by {
        ToldApartBy::Id => record.reading.id,
        ToldApartBy::Model => record.reading.model,
        ToldApartBy::OpeningEvent => None,
    };
    string(record.json, node)
}

/// Siblings share their ids, but one model may serve both at once.
#[inline(always)]
fn key_format(format: Format) -> Option<Format> {
    Some(if format.told_apart_by == ToldApartBy::Id { format.family() } else { format })
}

impl Sink for Log {
    #[inline(always)]
    fn record(&mut self, record: &Record) {
        self.fresh_start = None;
        match record.reading.format {
            Some(format) => {
                let name = name_of(format, record);
                if !self.continues_latest(format, &name, record) {
                    self.route(format, &name, record);
                }
            }
            None if self.route_formatless(record) => {}
            None => return,
        }
        self.apply_to_latest(record);
    }

    #[inline(always)]
    fn run<'a>(&mut self, record: &Record, following: &Following<'a>) -> Option<Run<'a>> {
        record.reading.format.filter(|&format| self.continues_latest(format, &name_of(format, record), record))?;
        let open = self.open.values_mut().next_back().filter(|open| open.fold.latest == Some(record.at))?;
        if open.buffer.is_some() && !following.is_ndjson(record) {
            return None;
        }
        let run = open.fold.take_run(record, following, self.limit)?;
        open.buffer.iter_mut().for_each(|buffer| buffer.add_run(&run));
        self.fresh_start = None;
        Some(run)
    }

    fn done_marker(&mut self) {
        self.fresh_start = None;
        if let Some(key) = self.owner_of_done() {
            self.end_by_marker(&key);
        }
        // The few unknown events before it were a vendor's afterthoughts.
        self.unassigned.take_if(|fold| fold.head.is_none() && !stands_alone(fold) && self.has_emitted);
    }

    fn array_end(&mut self) {
        self.fresh_start = None;
        if let Some(key) = self.latest_active(|fold| matches!(fold.carrier, Carrier::FirstElement | Carrier::Element)) {
            self.end_by_marker(&key);
        }
    }

    fn noise(&mut self, noise: Noise, at: Position) {
        self.fresh_start = None;
        let owner = match noise.action {
            Action::Skip => return,
            Action::Head => {
                self.retire_all();
                if let Some(unassigned) =
                    self.unassigned.take_if(|unassigned| unassigned.head.is_some() || stands_alone(unassigned))
                {
                    self.emit(unassigned, at);
                }
                None
            }
            Action::SameHead | Action::ContentType => None,
            Action::Error => self.route_error().then(|| self.open.back().map(|(key, _)| key.clone())).flatten(),
            _ => self.owner_of_damage(&noise, at),
        };
        match owner.and_then(|key| self.open.get_mut(&key)) {
            Some(open) => open.fold.noise(noise, at),
            None => self.unassigned.get_or_insert_default().noise(noise, at),
        }
    }

    #[inline(always)]
    fn is_full(&self) -> bool {
        false
    }
}

impl Log {
    #[inline(always)]
    fn continues_latest(&self, format: Format, name: &[u8], record: &Record) -> bool {
        self.open.back().is_some_and(|(key, open)| {
            key.format == key_format(format)
                && same(&key.name, name)
                && open.fold.format == Some(format)
                && self.is_active(open)
                && !open.fold.is_ended_by(record, false)
        })
    }

    fn end_by_marker(&mut self, key: &Key) {
        if let Some(open) = self.open.to_back(key) {
            if let Some(held) = self.unowned_damage.as_ref().filter(|held| held.at.offset > open.offset()) {
                suspect(&mut open.fold, held);
            }
            open.fold.end();
            self.end_latest(None);
        }
    }

    #[inline(always)]
    fn apply_to_latest(&mut self, record: &Record) {
        let Some(open) = self.open.values_mut().next_back() else { return };
        let since = open.fold.latest.map_or(u64::MAX, |at| at.offset);
        if let Some(held) = self.unowned_damage.as_ref().filter(|held| held.at.offset > since) {
            suspect(&mut open.fold, held);
        }
        if let Some(buffer) = open.buffer.as_mut().filter(|_| open.fold.size <= self.limit) {
            buffer.add(record, &open.fold.pending, since < self.overtaking_offset);
        }
        if !open.maybe_concurrent.is_empty() && open.fold.is_out_of_turn(record) {
            open.flag_as_mixed(record.at);
        }
        open.ends_seen = self.ends;
        open.fold.apply(record, self.limit, None);
        if open.fold.has_ended || open.fold.has_failed_for_good(record) {
            self.end_latest(Some(record));
        }
    }

    /// Makes the response that the record belongs to the latest, opening one if need be.
    #[inline(never)]
    fn route(&mut self, format: Format, name: &[u8], record: &Record) {
        let mut key = std::mem::take(&mut self.key);
        key.format = key_format(format);
        name.clone_into(&mut key.name);
        let overtaking_offset = self.overtaking_offset;
        match self.open.to_back(&key) {
            Some(open) if open.fold.has_ended && !record.opens() => self.resume_concurrent(record),
            Some(open)
                if open.fold.has_ended
                    || open.fold.is_ended_by(record, open.offset() < overtaking_offset)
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

    /// A record of no format: an error, or something unknown. Tells whether the latest response takes it.
    #[cold]
    fn route_formatless(&mut self, record: &Record) -> bool {
        let reading = record.reading;
        if reading.is_bystander && self.unassigned.as_ref().is_none_or(|fold| !fold.has_http_error()) {
            self.has_bystanders = true;
            return false;
        }
        if reading.fails {
            if !self.route_error() {
                self.begin(Key::default(), record);
            }
            return true;
        }
        let stands_inside = |fold: &Fold| {
            (fold.carrier == Carrier::Event) == (record.carrier == Carrier::Event)
                && !(fold.is_finished() && fold.format_is(|format| format.ends_by != EndsBy::OwnRecord))
        };
        if self.unassigned.is_none()
            && let Some(key) = self.latest_active(|_| true).filter(|key| stands_inside(&self.open[key].fold))
        {
            return self.open.to_back(&key).is_some();
        }
        if !reading.is_ping {
            self.unassigned.get_or_insert_default().apply(record, self.limit, None);
        }
        false
    }

    /// Finds a response that takes the record although its key is another.
    fn adopt(&mut self, key: &Key, format: Format, record: &Record) -> bool {
        if self.open.is_empty() || record.opens() {
            return false;
        }
        let (name, is_by_model) = (&key.name[..], format.told_apart_by == ToldApartBy::Model);
        let takes = |fold: &Fold| match fold.format {
            None => record.reading.ending == Ending::Marker && format.told_apart_by == ToldApartBy::OpeningEvent,
            _ if !fold.shares_format(record) || fold.is_ended_by(record, false) => false,
            _ if is_by_model => {
                name.is_empty() || fold.model.is_empty() || record.reading.only_family_known && fold.model == name
            }
            _ => fold.takes_other_id(name, record),
        };
        // A response that has moved on from this id was wrong to: the records since were another's.
        let earlier = self.latest_active(|fold| key.has_id() && fold.id == name && fold.shares_format(record));
        let Some(found) = earlier.clone().or_else(|| self.latest_active(takes)) else { return false };
        let Some(mut open) = self.open.remove(&found) else { return false };
        if !name.is_empty() && !open.fold.id.is_empty() {
            open.fold.problems.note("id_changed", text::clean(name), record.at);
            let began = open.fold.first.map_or(0, |at| at.offset);
            let is_rival = |other: &Fold| takes(other) && other.latest.is_some_and(|at| at.offset > began);
            if earlier.is_some() && !open.fold.dialect.has(Dialect::CHANGES_IDS)
                || self.latest_active(is_rival).is_some()
            {
                open.fold.flag(Status::Malformed, "mixed_responses", record.at);
            }
        }
        self.looked_for.iter_mut().for_each(|looked_for| looked_for.note_opening(key, record));
        let keeps_key = (name.is_empty() || record.reading.only_family_known && is_by_model) && found.format.is_some();
        self.open.insert(if keeps_key { found } else { key.clone() }, open);
        true
    }

    /// A delta has followed the end of a response that began while others were open: they were concurrent.
    fn resume_concurrent(&mut self, record: &Record) {
        let Some(open) = self.open.values_mut().next_back() else { return };
        open.flag_as_mixed(record.at);
        if let Some(earlier) = open.maybe_concurrent.pop() {
            let ended = std::mem::replace(&mut open.fold, earlier);
            self.emit(ended, record.at);
        }
    }

    /// The record begins a response under the key of the latest.
    fn replace_latest(&mut self, key: Key, record: &Record) {
        let Some((_, mut old)) = self.open.pop_back() else { return };
        let is_whole_body = record.reading.ending != Ending::Never && record.opens();
        let (mut maybe_concurrent, is_doubted) = (Vec::new(), old.fold.may_go_on_in(record));
        if old.fold.format_is(|format| {
            format.told_apart_by == ToldApartBy::OpeningEvent && !(format.has_trailing_counts && old.fold.is_finished())
        }) && !old.fold.has_ended
            && !old.fold.has_failed()
            && !is_whole_body
        {
            maybe_concurrent = std::mem::take(&mut old.maybe_concurrent);
            maybe_concurrent.push(old.fold);
            if maybe_concurrent.len() > MAX_CANDIDATES {
                self.emit(maybe_concurrent.remove(0), record.at);
            }
        } else if old.fold.has_ended && old.fold.problems.has("mixed_responses") {
            // Those that it was mixed with may go on during the next.
            maybe_concurrent = std::mem::take(&mut old.maybe_concurrent);
            self.retire(old, None);
        } else if old.fold.has_last_candidate() {
            self.open.insert(key.clone(), old);
        } else {
            self.retire(old, None);
        }
        self.begin(key, record);
        self.fresh_start = self.fresh_start.filter(|_| maybe_concurrent.is_empty() && !is_doubted);
        if let Some(open) = self.open.values_mut().next_back() {
            (open.maybe_concurrent, open.fold.start.is_doubted) = (maybe_concurrent, is_doubted);
        }
    }

    fn begin(&mut self, key: Key, record: &Record) {
        let reading = record.reading;
        if self
            .open
            .back()
            .is_some_and(|(_, open)| !open.fold.has_ended && (open.fold.has_failed() || open.fold.has_last_candidate()))
        {
            self.end_latest(None);
        }
        self.is_done_owed = false;
        let has_window = reading.format.is_some_and(|format| format.has_request_window) && !reading.opens;
        if let Some(unassigned) =
            self.unassigned.take_if(|fold| stands_alone(fold) && !claims(fold, record, has_window))
        {
            self.emit(unassigned, record.at);
        }
        let mut open = Open::new(self.unassigned.take().unwrap_or_else(Fold::recycled));
        let is_plain = matches!(record.carrier, Carrier::Bare | Carrier::Event) && !record.is_afterthought();
        if is_plain && open.fold.pending.is_empty() && open.fold.first.is_none() && !open.fold.has_failed() {
            self.fresh_start = open.fold.head.or(Some(record.at));
        }
        if let Some(previous) = self.open.values_mut().next_back()
            && previous.fold.is_still_blank()
            && previous.offset() >= self.overtaking_offset
            && reading.format.is_some_and(|format| format.ends_by == EndsBy::DoneMarker)
        {
            previous.is_superseded = true;
            self.fresh_start = None;
            open.fold.http_status = open.fold.http_status.or(previous.fold.http_status);
        }
        if reading.format.is_some_and(|format| format.opens_with_role)
            && reading.has_choice
            && !reading.has_role
            && self.lost.contains_key(&key)
        {
            open.fold.flag(Status::Malformed, "missing_start", record.at);
        }
        if has_window && (reading.ending == Ending::Never || !open.fold.pending.is_empty() || !record.has_content()) {
            let buffer = open.buffer.insert(self.spare_buffers.pop().unwrap_or_default());
            buffer.clear();
        }
        self.looked_for.iter_mut().for_each(|looked_for| looked_for.note_opening(&key, record));
        if let Some(displaced) = self.open.insert(key, open) {
            self.retire(displaced, None);
        }
        if self.open.len() > MAX_OPEN {
            self.retire_oldest();
        }
    }
}
