"""Which response of a log each record belongs to.

1. A record's key is its format and, as the format's rules say, its id, its model or nothing more.
2. It goes on with the open response that has its key, if `boundary.py` says that it continues that.
3. If none has its key, it may continue a recent one that has no name yet, or whose ids change. Two such are mixed.
4. Otherwise it begins a response. That ends the latest one, if it has failed or needs nothing more.
5. Where only the opening event names a response, one that begins while another is open waits at its end for the
   format's next record. If that is no opening event, or its order is broken, they were concurrent and are mixed.
6. An error, a `[DONE]` and damage name no response: `strays.py` finds their owners.
7. An unknown record belongs to the latest response only if that is unfinished and framed as it is. Otherwise it waits
   with whatever else is unassigned, to become a response of its own. A program's own log lines are passed over.
8. An HTTP head ends every open response, and belongs to the next.
9. A response is overtaken once a later one has ended. It then owns nothing that does not name it.
"""

from streamfold._noise import Noise
from streamfold.reference.formats.rules import Format
from streamfold.reference.framing import Position
from streamfold.reference.log import strays
from streamfold.reference.log.state import MAX_CANDIDATES, MAX_OPEN, Log, Open, ResponseKey, stands_alone
from streamfold.reference.records.items import IN_ARRAY, Record
from streamfold.reference.response.boundary import continues, name_in
from streamfold.reference.response.fold import Fold
from streamfold.reference.response.ollama import quirks, replay
from streamfold.reference.response.opening import opens


class Router(Log):
    def record(self, record: Record) -> None:
        if rules := record.reading.format:
            self._route(rules, record)
        elif not self._route_formatless(record):
            return
        entry = next(reversed(self.open.values()))
        fold, entry.ends_seen = entry.fold, self.ends
        strays.suspect(self, entry)
        if entry.buffer is not None and fold.size <= self.limit:
            entry.buffer.append(replay.entry_for(record, fold, bool(entry.buffer) and not self.is_active(entry)))
        fold.apply(record, self.limit)
        if entry.maybe_concurrent and (fold.order.has_stray_piece or fold.problems.has("mixed_responses")):
            entry.flag_as_mixed(record.at)
        self.is_after_loss = not (fold.has_ended or strays.is_waiting(fold))
        if fold.is_over_after(record):
            self.end_latest(is_done_owed=not fold.has_request_window)

    def done_marker(self) -> None:
        self._end_by_marker(owner := strays.owner_of_done(self))
        if (held := self.unassigned) and held.is_damaged and not owner:
            held.end()
            self.emit(held)
            self.unassigned = None
        # The few unknown events before it were a vendor's afterthoughts.
        elif held and self.has_emitted and not (held.head or stands_alone(held)):
            self.unassigned = None

    def array_end(self) -> None:
        self._end_by_marker(self.latest_active(lambda fold: fold.carrier in IN_ARRAY))

    def noise(self, noise: Noise, at: Position) -> None:
        if noise.action == "head":
            self.retire_oldest(len(self.open))
            if self.unassigned and (self.unassigned.head or stands_alone(self.unassigned)):
                self.emit(self.unassigned)
                self.unassigned = None
        if noise.action != "skip":
            owner = strays.owner_of_noise(self, noise, at)
            (self.open[owner].fold if owner else self._hold()).noise(noise, at)

    def _hold(self) -> Fold:
        self.unassigned = self.unassigned or Fold()
        return self.unassigned

    def _end_by_marker(self, key: ResponseKey | None) -> None:
        if key:
            self.open.move_to_end(key)
            strays.suspect(self, self.open[key])
            self.open[key].fold.end()
            self.end_latest()

    def _route(self, rules: Format, record: Record) -> None:
        """Makes the response that the record belongs to the latest, opening one if need be."""
        # Chat and completions share their ids, but one model of Ollama's may serve both its endpoints at once.
        key = ResponseKey(rules.family if rules.told_apart_by == "id" else rules, name_in(record.reading))
        if (entry := self.open.get(key)) is None:
            if opens(record) or not self._adopt(key, rules, record):
                self._begin(key, record)
            return
        self.open.move_to_end(key)
        if entry.fold.has_ended and not opens(record):
            # A delta has followed the end of a response that began while others were open: they were concurrent.
            entry.flag_as_mixed(record.at)
            self.emit(entry.fold)
            entry.fold = entry.maybe_concurrent.pop()
        elif entry.fold.has_ended or not continues(entry.fold, key.name, record, not self.is_active(entry)):
            self._replace(key, rules, record)

    def _route_formatless(self, record: Record) -> bool:
        """An error, or something unknown. Tells whether the latest response takes it."""
        reading = record.reading
        if reading.is_bystander and not (self.unassigned and self.unassigned.has_http_error):
            self.has_bystanders = True
            return False
        if owner := strays.owner_of_error(self) if reading.fails else strays.owner_of_unknown(self, record):
            self.open.move_to_end(owner)
        elif reading.fails:
            self._begin(ResponseKey(), record)
        elif not reading.is_ping:
            self._hold().apply(record, self.limit)
        return bool(owner) or reading.fails

    def _adopt(self, key: ResponseKey, rules: Format, record: Record) -> bool:
        """Finds a response that the record continues although its key is another."""
        # An error may come before the last event of a response that has had no other.
        ends_error = record.reading.ending == "marker" and rules.told_apart_by == "opening_event"
        takers = [
            (own, entry)
            for own, entry in self.active()
            if (continues(entry.fold, own.name, record) if own.format else ends_error)
        ]
        if not takers:
            return False
        (own, entry), *rivals = takers
        if key.name and entry.fold.id:
            entry.fold.note_other_id(key.name, record.at)
            if any(rival.offset > entry.began for _, rival in rivals):
                entry.fold.flag("mixed_responses", record.at)
        keeps_key = own.format and (not key.name or (key.name == own.name and record.reading.only_family_known))
        self.open[own if keeps_key else key] = self.open.pop(own)
        return True

    def _replace(self, key: ResponseKey, rules: Format, record: Record) -> None:
        """The record begins a response under the key of the latest."""
        old, earlier = self.open[key], list[Fold]()
        fold, is_whole_body = old.fold, record.reading.ending != "never" and opens(record)
        is_over = fold.has_ended or fold.has_failed or (rules.has_trailing_counts and fold.is_finished)
        if rules.told_apart_by == "opening_event" and not (is_over or is_whole_body):
            earlier = [*self.open.pop(key).maybe_concurrent, fold]
            self.emit(*earlier[:-MAX_CANDIDATES])
        elif not fold.has_last_candidate:
            if fold.has_ended and fold.problems.has("mixed_responses"):
                # Those that it was mixed with may go on during the next.
                earlier, old.maybe_concurrent = old.maybe_concurrent, []
            self.retire(key, self.open.pop(key))
        entry = self._begin(key, record)
        entry.maybe_concurrent = earlier[-MAX_CANDIDATES:]
        entry.fold.opening.is_doubted = quirks.may_go_on_in(fold, record)

    def _begin(self, key: ResponseKey, record: Record) -> Open:
        if (latest := self.latest) and strays.is_over(latest.fold):
            self.end_latest()
        reading, rules, self.is_done_owed = record.reading, record.reading.format, False
        has_window = rules is not None and rules.has_request_window and not reading.opens
        if self.unassigned and stands_alone(self.unassigned) and not strays.claims(self.unassigned, record, has_window):
            self.emit(self.unassigned)
            self.unassigned = None
        entry, previous, self.unassigned = Open(self._hold(), [] if has_window else None), self.latest, None
        entry.fold.opening.follows_loss = self.is_after_loss or key in self.lost
        if (
            previous
            and previous.fold.is_still_blank
            and self.is_active(previous)
            and rules
            and rules.ends_by == "done_marker"
        ):
            previous.is_superseded = True
            entry.fold.http_status = entry.fold.http_status or previous.fold.http_status
        if key in self.open:
            self.retire(key, self.open.pop(key))
        self.open[key] = entry
        self.retire_oldest(len(self.open) - MAX_OPEN)
        return entry
