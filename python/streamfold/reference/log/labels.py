"""What envelopes and prefixes say of responses. It is noted by offset, and put on each response as that comes out."""

from bisect import bisect_right
from typing import Any, NamedTuple

from streamfold import _json
from streamfold._response.state import State
from streamfold.reference.framing import Position
from streamfold.reference.log.envelope import Line
from streamfold.reference.log.state import Log
from streamfold.reference.records.items import Record
from streamfold.reference.time import time_in

_MIN_LABELS_TO_PRUNE = 64


class _Label(NamedTuple):
    """What holds from a place on. Its time holds for that line alone."""

    at: Position
    time: int | None
    status: int | None
    fields: dict[str, Any] | None


class Labels:
    def __init__(self, key: str | None, log: Log) -> None:
        self.status: int | None = None
        self.requested: int | None = None
        """When the request was sent, until its first token has come."""
        self._key, self._log = key, log
        self._first_token_seconds: float | None = None
        self._fields: dict[str, Any] | None = None
        self._names: list[str] = []
        self._has_changed = False
        self._list: list[_Label] = []
        self._prune_at = 0

    def note_line(self, line: Line, status: int | None) -> None:
        """Under a key, what one line has said holds until another says otherwise."""
        before = self.status, repr(self._fields)
        if self._key is None:
            self.status, self._fields = None, None
        self.status = status or self.status
        if line.kept:
            self._fields, self._names = (self._fields or {}) | line.kept, [name for name, _ in line.wrapping.keep]
        if isinstance(line.meta, dict):
            self._fields = line.meta
        self._has_changed |= before != (self.status, repr(self._fields))
        if line.first_token_time:
            self._first_token_seconds = _seconds_between(time_in(line.time), time_in(line.first_token_time))

    def note_record(self, record: Record, time: str) -> None:
        """Call it once the log has taken the record."""
        if self.requested and record.reading.has_content():
            self._first_token_seconds, self.requested = _seconds_between(self.requested, time_in(time)), None
        if self._has_changed or (time and self._may_have_begun_at(record.at)):
            self.mark(record.at, time)

    def mark(self, at: Position, time: str) -> None:
        """Notes what holds for a response that begins at `at`."""
        if len(self._list) >= max(self._prune_at, _MIN_LABELS_TO_PRUNE):
            del self._list[: max(self._count_up_to(min(self._open_offsets(), default=at.offset)) - 1, 0)]
            self._prune_at = 2 * len(self._list)
        # A joined line has its first piece's place, which may lie before lines that ended sooner.
        self._list.insert(self._count_up_to(at.offset), _Label(at, time_in(time), self.status, self._fields))
        self._has_changed = False

    def put_on(self, state: State) -> State:
        count = self._count_up_to(state.byte_offset or 0)
        at, time, status, fields = self._list[count - 1] if count else (None, None, None, None)
        if self._key is not None:  # its later lines may say what its first did not
            status, fields = status or self.status, self._fields if fields is None else (self._fields or {}) | fields
        if fields and self._names:
            fields = {name: fields[name] for name in self._names if name in fields}
        seconds, self._first_token_seconds = self._first_token_seconds, None
        return state._replace(
            http_status=state.http_status or (status if status and status < 300 else None),
            started_at=state.started_at or (time if at and at.line == (state.line or 1) else None),
            key=self._key,
            meta=None if fields is None else _json.clean(_json.dumps(fields)),
            timings=state.timings._replace(first_token_seconds=seconds if state.format else None),
        )

    def _count_up_to(self, offset: int) -> int:
        return bisect_right(self._list, offset, key=lambda label: label.at.offset)

    def _may_have_begun_at(self, at: Position) -> bool:
        latest = next(reversed(self._log.open.values()), None)
        return bool(self._log.ready) or (latest is not None and latest.fold.first == at)

    def _open_offsets(self) -> list[int]:
        """Where the responses begin that have not been given out."""
        folds = [fold for entry in self._log.open.values() for fold in (*entry.maybe_concurrent, entry.fold)]
        places = [fold.first or fold.head for fold in (*folds, self._log.unassigned) if fold]
        return [at.offset for at in places if at] + [state.byte_offset or 0 for state in self._log.ready]


def _seconds_between(start: int | None, end: int | None) -> float | None:
    return max(end - start, 0) / 1e6 if start and end else None
