"""Which response of a log each record belongs to."""

from __future__ import annotations

from streamfold._engine.noise import Noise
from streamfold._json import clean
from streamfold.reference.formats.reading import OLLAMA, WITH_CHOICES, WITH_EVENTS, Reading
from streamfold.reference.framing import Position
from streamfold.reference.log import replay, strays
from streamfold.reference.log.state import MAX_CANDIDATES, MAX_OPEN, Key, Log, Open, stands_alone
from streamfold.reference.records.items import Record
from streamfold.reference.response import boundary
from streamfold.reference.response.fold import Fold
from streamfold.reference.response.problems import Status


def _key_of(reading: Reading) -> Key:
    name = reading.model if reading.format in OLLAMA else None if reading.format in WITH_EVENTS else reading.id
    return "openai-chat" if reading.format in WITH_CHOICES else reading.format, name or ""


class Router(Log):
    def is_full(self) -> bool:
        return bool(self.ready)

    def record(self, record: Record) -> None:
        if boundary.is_misplaced(record):
            self.noise(Noise("corrupt", kind="not_an_object"), record.at)
        elif record.reading.format:
            self._route(_key_of(record.reading), record)
            self._apply_to_latest(record)
        elif self._route_formatless(record):
            self._apply_to_latest(record)

    def done_marker(self) -> None:
        self._end_by_marker(strays.owner_of_done(self))

    def array_end(self) -> None:
        self._end_by_marker(self.latest_active(lambda fold: fold.format == "gemini"))

    def noise(self, noise: Noise, at: Position) -> None:
        owner = None
        if noise.action == "skip":
            return
        if noise.action == "head":
            self.retire_oldest(len(self.open))
            if self.unassigned and (self.unassigned.head or stands_alone(self.unassigned)):
                self.emit(self.unassigned, at)
                self.unassigned = None
        elif noise.action == "error":
            owner = strays.owner_of_error(self)
        elif noise.action not in ("same_head", "content_type"):
            owner = strays.owner_of_damage(self, noise, at)
        if owner:
            self.open[owner].fold.noise(noise, at)
        else:
            self.unassigned = self.unassigned or Fold()
            self.unassigned.noise(noise, at)

    def _end_by_marker(self, key: Key | None) -> None:
        if key:
            self.open.move_to_end(key)
            strays.suspect(self, self.open[key])
            self.open[key].fold.end()
            self.end_latest(None)

    def _apply_to_latest(self, record: Record) -> None:
        entry = next(reversed(self.open.values()))
        fold = entry.fold
        strays.suspect(self, entry)
        if entry.buffer is not None and fold.size <= self.limit:
            was_overtaken = fold.latest is not None and entry.offset < self.overtaking_offset
            entry.buffer.append(replay.Entry(record, list(fold.pending), was_overtaken))
        if entry.maybe_concurrent and boundary.is_out_of_turn(fold, record):
            entry.flag_as_mixed(record.at)
        entry.ends_seen = self.ends
        fold.apply(record, self.limit)
        if fold.has_ended or boundary.has_failed_for_good(fold, record):
            self.end_latest(record)

    def _route(self, key: Key, record: Record) -> None:
        """Makes the response that the record belongs to the latest, opening one if need be."""
        if key not in self.open:
            if not self._adopt(key, record):
                self._begin(key, record)
            return
        self.open.move_to_end(key)
        entry = self.open[key]
        is_left = boundary.is_ended_by(entry.fold, record, entry.offset < self.overtaking_offset)
        if entry.fold.has_ended and not boundary.opens(record):
            self._resume_concurrent(entry, record)
        elif entry.fold.has_ended or is_left or not boundary.shares_format(entry.fold, record):
            self._replace_latest(key, record)

    def _route_formatless(self, record: Record) -> bool:
        """An error, or something unknown. Tells whether the latest response takes it."""
        if record.reading.fails:
            if owner := strays.owner_of_error(self):
                self.open.move_to_end(owner)
            else:
                self._begin((None, ""), record)
            return True
        key = None if self.unassigned else self.latest_active()
        if key and not (self.open[key].fold.format in OLLAMA and record.carrier == "event"):
            self.open.move_to_end(key)
            return True
        self.unassigned = self.unassigned or Fold()
        if not record.reading.is_ping:
            self.unassigned.apply(record, self.limit)
        return False

    def _adopt(self, key: Key, record: Record) -> bool:
        """Finds a response that takes the record although its key is another."""
        reading, name = record.reading, key[1]

        def takes(fold: Fold) -> bool:
            if fold.format is None:
                return reading.ending == "marker" and reading.format in WITH_EVENTS
            if not boundary.shares_format(fold, record) or boundary.is_ended_by(fold, record):
                return False
            if reading.format in OLLAMA:
                return not name or not fold.model or (reading.only_family_known and fold.model == name)
            return boundary.takes_other_id(fold, name, record)

        found = None if boundary.opens(record) else self.latest_active(takes)
        if found is None:
            return False
        entry = self.open.pop(found)
        if name and entry.fold.id:
            entry.fold.problems.note("id_changed", clean(name), record.at)
            if any(takes(other.fold) and other.offset > entry.began for _, other in self.active()):
                entry.fold.flag(Status.MALFORMED, "mixed_responses", record.at)
        keeps_key = (not name or (reading.only_family_known and reading.format in OLLAMA)) and found[0] is not None
        self.open[found if keeps_key else key] = entry
        return True

    def _resume_concurrent(self, entry: Open, record: Record) -> None:
        """A delta has followed the end of a response that began while others were open: they were concurrent."""
        entry.flag_as_mixed(record.at)
        self.emit(entry.fold, record.at)
        entry.fold = entry.maybe_concurrent.pop()

    def _replace_latest(self, key: Key, record: Record) -> None:
        """The record begins a response under the key of the latest."""
        old, maybe_concurrent = self.open[key], []
        is_whole_body = record.reading.ending != "no" and boundary.opens(record)
        if old.fold.format in WITH_EVENTS and not (old.fold.has_ended or old.fold.has_failed or is_whole_body):
            maybe_concurrent = [*self.open.pop(key).maybe_concurrent, old.fold]
            if len(maybe_concurrent) > MAX_CANDIDATES:
                self.emit(maybe_concurrent.pop(0), record.at)
        elif old.fold.has_ended and old.fold.problems.has("mixed_responses"):
            # Those that it was mixed with may go on during the next.
            maybe_concurrent, old.maybe_concurrent = old.maybe_concurrent, []
            self.retire(self.open.pop(key), None)
        elif not boundary.has_last_candidate(old.fold):
            self.retire(self.open.pop(key), None)
        self._begin(key, record)
        self.open[key].maybe_concurrent = maybe_concurrent

    def _begin(self, key: Key, record: Record) -> None:
        reading, latest = record.reading, self.latest
        if (
            latest
            and not latest.fold.has_ended
            and (latest.fold.has_failed or boundary.has_last_candidate(latest.fold))
        ):
            self.end_latest(None)
        self.is_done_owed = False
        is_ollama = reading.format in OLLAMA and not reading.opens
        if self.unassigned and stands_alone(self.unassigned) and not strays.claims(self.unassigned, record, is_ollama):
            self.emit(self.unassigned, record.at)
            self.unassigned = None
        entry, previous, self.unassigned = Open(self.unassigned or Fold()), self.latest, None
        if (
            previous
            and boundary.is_lone_role(previous.fold)
            and self.is_active(previous)
            and reading.format in WITH_CHOICES
        ):
            previous.is_superseded = True
            entry.fold.http_status = (
                previous.fold.http_status if entry.fold.http_status is None else entry.fold.http_status
            )
        if reading.format == "openai-chat" and reading.has_choice and not reading.has_role and key in self.lost:
            entry.fold.flag(Status.MALFORMED, "missing_start", record.at)
        if is_ollama and (reading.ending == "no" or entry.fold.pending or not reading.has_content()):
            entry.buffer = []
        displaced = self.open.pop(key, None)
        self.open[key] = entry
        if displaced:
            self.retire(displaced, None)
        self.retire_oldest(len(self.open) - MAX_OPEN)
