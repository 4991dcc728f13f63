"""NDJSON values, SSE events, and the payloads of either."""

from typing import Any

from streamfold._engine.query import Filter, Subject, datetime_at
from streamfold._engine.records import OnFault
from streamfold._noise import Noise
from streamfold.reference.engine.decoder import Decoder
from streamfold.reference.framing import NOTHING, FaultError, Input, Place, Position
from streamfold.reference.framing.events import Events, Payloads, looks_like_events
from streamfold.reference.framing.records import Record, Records
from streamfold.reference.query import Matcher


class RecordMachine:
    reads_torn_end = False

    def __init__(
        self,
        source: Input,
        framing: str,
        fields: list[Subject] | None,
        where: Filter | None,
        path: str,
        limit: int,
        on_fault: OnFault,
    ) -> None:
        self._input, self._fields, self._path, self._limit, self._on_fault = source, fields, path, limit, on_fault
        self._matcher = where and Matcher(where)
        self.framer = None if framing == "payloads" else self._framer_for(framing)
        self._is_stopped = False

    def _framer_for(self, framing: str) -> Records | Events:
        if framing in ("ndjson", "frames"):
            return Records(self._input, self._limit, is_framed=framing == "frames")
        return (Events if framing == "sse" else Payloads)(self._input, self._limit)

    def step(self) -> Any:
        if self.framer is None:
            is_events = looks_like_events(self._input.unread, self._input.is_last)
            if is_events is None:
                return NOTHING
            self.framer = self._framer_for("sse_payloads" if is_events else "ndjson")
        while not self._is_stopped:
            try:
                item = self.framer.step()
            except FaultError as error:
                fault = error
            else:
                if item is NOTHING:
                    break
                record = item if isinstance(item, Record) else Record(item, b"", b"", Place(Position(1, 0)))
                if not self._matcher or self._matcher.matches(record, [self._path]):
                    return record.value if self._fields is None else self._tuple_of(record, self._fields)
                continue
            self._is_stopped = True
            self._on_fault(fault.kind, fault.detail, fault.record, *fault.place.at)
            self._is_stopped = False
        return NOTHING

    def _tuple_of(self, record: Record, fields: list[Subject]) -> tuple[Any, ...]:
        provenance = {
            "@path": self._path or None,
            "@line": record.place.at.line,
            "@record": record.text.decode(),
            "@time": datetime_at(record.place.time),
        }
        return tuple(provenance[field] if isinstance(field, str) else field.find(record.value) for field in fields)

    def close(self, interruption: Noise | None) -> None:
        was_stopped, self._is_stopped = self._is_stopped, True
        if interruption and not was_stopped:
            self._on_fault(interruption.kind, interruption.detail, b"", *self._input.at)
        elif self._matcher and not was_stopped:
            for field, is_found in enumerate(self._matcher.found or ()):
                if not is_found:
                    self._on_fault("unfound_field", str(field), b"", *self._input.at)


def records(
    framing: str, fields: list[Subject] | None, where: Filter | None, path: str, limit: int, on_fault: OnFault, /
) -> Decoder:
    source = Input()
    return Decoder(source, RecordMachine(source, framing, fields, where, path, limit, on_fault))


def reconnection(decoder: Any, /) -> tuple[str, int | None]:
    events: Events = decoder.machine.framer
    return events.last_id, events.retry
