"""Which response of a log each record belongs to.

1. A record's key is its format and, as the format's rules say, its id, its model or nothing more.
2. It goes on with the open response that has its key, unless `boundary.py` says that it begins another.
3. If none has its key, a recent response may adopt it: one that has no id or model yet, or whose ids change.
   If two could, they are mixed.
4. Otherwise it begins a response. That ends the latest one, if it has failed or needs nothing more.
5. Where only the opening event names a response, one that begins while another is open waits at its end for the
   format's next record. If that is no opening event, or blocks come out of turn, they were concurrent and are mixed.
6. Where there is a request window, the last record says which chunks are its own: see `replay.py`.
7. An error, a `[DONE]` and damage name no response: `strays.py` finds their owners.
8. An unknown record belongs to the latest response only if that is unfinished and framed as it is. Otherwise it waits
   with whatever else is unassigned, to become a response of its own. A program's own log lines are passed over.
9. An HTTP head ends every open response, and belongs to the next.
10. A response is overtaken once a later one has ended. It then adopts nothing, and owns nothing that names none.
    It is given up after `MAX_SILENCE` ends.
"""

from streamfold._json import clean
from streamfold._noise import Noise
from streamfold.reference.formats.reading import Reading
from streamfold.reference.formats.rules import Dialect, Format
from streamfold.reference.framing import Position
from streamfold.reference.log import strays
from streamfold.reference.log.state import MAX_CANDIDATES, MAX_OPEN, Key, Log, Open, stands_alone
from streamfold.reference.records.items import IN_ARRAY, Record
from streamfold.reference.response import boundary, replay
from streamfold.reference.response.fold import Fold, opens
from streamfold.reference.response.problems import Status


def _key_of(rules: Format, reading: Reading) -> Key:
    # Siblings share their ids, but one model may serve both at once.
    if rules.told_apart_by == "id":
        return Key(rules.family, reading.id or "")
    return Key(rules, reading.model or "" if rules.told_apart_by == "model" else "")


class Router(Log):
    def is_full(self) -> bool:
        return bool(self.ready)

    def record(self, record: Record) -> None:
        if record.reading.format:
            self._route(_key_of(record.reading.format, record.reading), record)
            self._apply_to_latest(record)
        elif self._route_formatless(record):
            self._apply_to_latest(record)

    def done_marker(self) -> None:
        self._end_by_marker(strays.owner_of_done(self))
        # The few unknown events before it were a vendor's afterthoughts.
        if self.unassigned and self.has_emitted and not (self.unassigned.head or stands_alone(self.unassigned)):
            self.unassigned = None

    def array_end(self) -> None:
        self._end_by_marker(self.latest_active(lambda fold: fold.carrier in IN_ARRAY))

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
        if entry.fold.has_ended and not opens(record):
            self._resume_concurrent(entry, record)
        elif entry.fold.has_ended or is_left or not boundary.shares_format(entry.fold, record):
            self._replace_latest(key, record)

    def _route_formatless(self, record: Record) -> bool:
        """An error, or something unknown. Tells whether the latest response takes it."""
        reading = record.reading
        if reading.is_bystander and not (self.unassigned and self.unassigned.has_http_error):
            self.has_bystanders = True
            return False
        if reading.fails:
            if owner := strays.owner_of_error(self):
                self.open.move_to_end(owner)
            else:
                self._begin(Key(), record)
            return True
        if key := None if self.unassigned else self.latest_active():
            fold = self.open[key].fold
            is_framed_alike = (fold.carrier == "event") == (record.carrier == "event")
            if is_framed_alike and not (fold.is_finished and fold.ends_by != "own_record"):
                self.open.move_to_end(key)
                return True
        if not reading.is_ping:
            self.unassigned = self.unassigned or Fold()
            self.unassigned.apply(record, self.limit)
        return False

    def _adopt(self, key: Key, record: Record) -> bool:
        """Finds a response that takes the record although its key is another."""
        reading, name = record.reading, key.name
        told_apart_by = key.format.told_apart_by if key.format else None

        def takes(fold: Fold) -> bool:
            if fold.format is None:
                return reading.ending == "marker" and told_apart_by == "opening_event"
            if not boundary.shares_format(fold, record) or boundary.is_ended_by(fold, record):
                return False
            if told_apart_by == "model":
                return not name or not fold.model or (reading.only_family_known and fold.model == name)
            return boundary.takes_other_id(fold, name, record)

        # A response that has moved on from this id was wrong to: the records since were another's.
        earlier = self.latest_active(
            lambda fold: told_apart_by == "id" and fold.id == name != "" and boundary.shares_format(fold, record)
        )
        found = None if opens(record) else earlier or self.latest_active(takes)
        if found is None:
            return False
        entry = self.open.pop(found)
        if name and entry.fold.id:
            entry.fold.problems.note("id_changed", clean(name), record.at)
            has_rival = any(takes(other.fold) and other.offset > entry.began for _, other in self.active())
            if has_rival or (earlier and Dialect.CHANGES_IDS not in entry.fold.dialect):
                entry.fold.flag(Status.MALFORMED, "mixed_responses", record.at)
        keeps_key = (not name or (reading.only_family_known and told_apart_by == "model")) and found.format is not None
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
        is_whole_body = record.reading.ending != "never" and opens(record)
        rules, is_doubted = old.fold.format, boundary.may_go_on_in(old.fold, record)
        may_go_on = (
            rules
            and rules.told_apart_by == "opening_event"
            and not (rules.has_trailing_counts and old.fold.is_finished)
        )
        if may_go_on and not (old.fold.has_ended or old.fold.has_failed or is_whole_body):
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
        self.open[key].fold.start.is_doubted = is_doubted

    def _begin(self, key: Key, record: Record) -> None:
        reading, rules, latest = record.reading, record.reading.format, self.latest
        if (
            latest
            and not latest.fold.has_ended
            and (latest.fold.has_failed or boundary.has_last_candidate(latest.fold))
        ):
            self.end_latest(None)
        self.is_done_owed = False
        has_window = rules is not None and rules.has_request_window and not reading.opens
        if self.unassigned and stands_alone(self.unassigned) and not strays.claims(self.unassigned, record, has_window):
            self.emit(self.unassigned, record.at)
            self.unassigned = None
        entry, previous, self.unassigned = Open(self.unassigned or Fold()), self.latest, None
        if (
            previous
            and boundary.is_still_blank(previous.fold)
            and self.is_active(previous)
            and rules
            and rules.ends_by == "done_marker"
        ):
            previous.is_superseded = True
            entry.fold.http_status = (
                previous.fold.http_status if entry.fold.http_status is None else entry.fold.http_status
            )
        if rules and rules.opens_with_role and reading.has_choice and not reading.has_role and key in self.lost:
            entry.fold.flag(Status.MALFORMED, "missing_start", record.at)
        if has_window and (reading.ending == "never" or entry.fold.pending or not reading.has_content()):
            entry.buffer = []
        displaced = self.open.pop(key, None)
        self.open[key] = entry
        if displaced:
            self.retire(displaced, None)
        self.retire_oldest(len(self.open) - MAX_OPEN)
