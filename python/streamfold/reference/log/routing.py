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
from streamfold.reference.response.fold import UNKNOWN, Fold
from streamfold.reference.response.ollama import quirks, replay
from streamfold.reference.response.opening import opens


class Router(Log):
    def record(self, record: Record) -> None:
        rules = record.reading.format
        if not (entry := self._route(rules, record) if rules else self._route_formatless(record)):
            return
        fold, entry.ends_seen = self._resume(entry), self.ends
        if entry.buffer is not None and fold.size <= self.limit:
            entry.buffer.append(replay.entry_for(record, fold, not self.is_active(entry)))
        self._apply(record, fold)
        if entry.maybe_concurrent and (fold.order.has_stray_piece or fold.problems.count_of("mixed_responses")):
            _flag_as_mixed(entry, record.at)
        self.is_after_loss = not (fold.has_ended or strays.is_waiting(fold))
        if fold.is_over_after(record):
            self.end(entry, is_done_owed=not fold.format.has_request_window)

    def done_marker(self) -> None:
        self._end_by_marker(owner := strays.owner_of_done(self))
        if (held := self.unassigned) and held.is_damaged and not owner:
            held.end()
            self.release()
        # The few unknown events before it were a vendor's afterthoughts.
        elif held and self.has_emitted and not (held.head or stands_alone(held)):
            self.unassigned = None

    def array_end(self) -> None:
        self._end_by_marker(next((entry for entry in self.active() if entry.fold.carrier in IN_ARRAY), None))

    def noise(self, noise: Noise, at: Position) -> None:
        if noise.action == "head":
            self.retire_oldest(len(self.open))
            if self.hold().head or stands_alone(self.hold()):
                self.release()
        if noise.action != "skip":
            (owner.fold if (owner := strays.owner_of_noise(self, noise, at)) else self.hold()).noise(noise, at)

    def _apply(self, record: Record, fold: Fold) -> None:
        fold.label = fold.label if fold.first else self.label
        fold.apply(record, self.limit)

    def _resume(self, entry: Open) -> Fold:
        """The response goes on, so damage of unknown owner since its last record may have been its own."""
        self.open.move_to_end(entry.key)
        held, fold = self.unowned_damage, entry.fold
        if (
            held
            and fold.latest
            and held.at.offset > fold.latest.offset
            and all(it.at != held.at for it in fold.pending)
        ):
            held.join(fold.pending)
        return fold

    def _end_by_marker(self, entry: Open | None) -> None:
        if entry:
            self._resume(entry).end()
            self.end(entry)

    def _route(self, rules: Format, record: Record) -> Open:
        """The response that the record belongs to, which may be new."""
        # Chat and completions share their ids, but one model of Ollama's may serve both its endpoints at once.
        key = rules.family if rules.told_apart_by == "id" else rules, name_in(record.reading)
        if (entry := self.open.get(key)) is None:
            return (None if opens(record) else self._adopt(key, rules, record)) or self._begin(key, record)
        self.open.move_to_end(key)
        if entry.fold.has_ended and not opens(record):
            # A delta has followed the end of a response that began while others were open: they were concurrent.
            _flag_as_mixed(entry, record.at)
            self.emit(entry.fold)
            entry.fold = entry.maybe_concurrent.pop()
        elif entry.fold.has_ended or not continues(entry.fold, key[1], record, not self.is_active(entry)):
            return self._replace(entry, rules, record)
        return entry

    def _route_formatless(self, record: Record) -> Open | None:
        """The same for an error, or something unknown."""
        if record.reading.is_bystander and not (self.unassigned and self.unassigned.has_http_error):
            self.has_bystanders = True
            return None
        if record.reading.fails:
            return strays.owner_of_error(self) or self._begin((None, ""), record)
        if not ((owner := strays.owner_of_unknown(self, record)) or record.reading.is_ping):
            self._apply(record, self.hold())
        return owner

    def _adopt(self, key: ResponseKey, rules: Format, record: Record) -> Open | None:
        """Finds a response that the record continues although its key is another."""
        # An error may come before the last event of a response that has had no other.
        ends_error = record.reading.ending == "marker" and rules.told_apart_by == "opening_event"
        takers = [it for it in self.active() if (continues(it.fold, it.key[1], record) if it.key[0] else ends_error)]
        if not takers:
            return None
        entry, name = self.open.pop(takers[0].key), key[1]
        if name and entry.fold.id:
            entry.fold.note_other_id(name, record.at)
            if any(rival.overlaps(entry) for rival in takers[1:]):
                entry.fold.flag("mixed_responses", record.at)
        entry.key = key if name else entry.key
        return self.open.setdefault(entry.key, entry)

    def _replace(self, old: Open, rules: Format, record: Record) -> Open:
        """The record begins a response under the key of another."""
        fold, earlier, is_whole_body = old.fold, list[Fold](), record.reading.ending != "never"
        is_over = fold.has_ended or fold.has_failed or (rules.has_trailing_counts and fold.is_finished)
        if rules.told_apart_by == "opening_event" and not (is_over or is_whole_body):
            earlier = [*self.open.pop(old.key).maybe_concurrent, fold]
            self.emit(*earlier[:-MAX_CANDIDATES])
        elif not fold.has_last_candidate:
            if fold.has_ended and fold.problems.count_of("mixed_responses"):
                # Those that it was mixed with may go on during the next.
                earlier, old.maybe_concurrent = old.maybe_concurrent, []
            self.retire(old)
        entry = self._begin(old.key, record)
        entry.maybe_concurrent = earlier[-MAX_CANDIDATES:]
        entry.fold.opening.is_doubted = quirks.may_go_on_in(fold, record)
        return entry

    def _begin(self, key: ResponseKey, record: Record) -> Open:
        if (latest := next(reversed(self.open.values()), None)) and strays.is_over(latest.fold):
            self.end(latest)
        rules, self.is_done_owed = record.reading.format or UNKNOWN, False
        has_window = rules.has_request_window and not record.reading.opens
        if stands_alone(self.hold()) and not strays.claims(self.hold(), record, has_window):
            self.release()
        entry, self.unassigned = Open(key, self.hold(), [] if has_window else None), None
        entry.fold.opening.follows_loss = self.is_after_loss or key in self.lost
        previous, is_chat = next(reversed(self.open.values()), None), rules.ends_by == "done_marker" and bool(key[0])
        if is_chat and previous and previous.fold.is_still_blank and self.is_active(previous):
            previous.is_superseded, entry.fold.http_status = True, previous.fold.http_status
        if key in self.open:
            self.retire(self.open[key])
        self.open[key] = entry
        self.retire_oldest(len(self.open) - MAX_OPEN)
        return entry


def _flag_as_mixed(entry: Open, at: Position) -> None:
    for fold in (*entry.maybe_concurrent, entry.fold):
        fold.flag("mixed_responses", at)
