"""NDJSON values, SSE events, and the payloads of either."""

from typing import Any

from streamfold._engine.noise import Noise
from streamfold._engine.records import OnFault
from streamfold._fields import FieldPath
from streamfold.reference.engine.decoder import Decoder
from streamfold.reference.framing import NOTHING, FaultError, Input
from streamfold.reference.framing.events import Events, Payloads, looks_like_events
from streamfold.reference.framing.lines import Lines

_FRAMERS: dict[str, type[Lines | Events]] = {"ndjson": Lines, "sse": Events, "sse_payloads": Payloads}


class Records:
    reads_torn_end = False

    def __init__(
        self, source: Input, framing: str, paths: list[FieldPath] | None, limit: int, on_fault: OnFault
    ) -> None:
        self._input, self._paths, self._limit, self._on_fault = source, paths, limit, on_fault
        self._framer: Lines | Events | None = None
        if framing != "payloads":
            self._framer = _FRAMERS[framing](source, limit)
        self._is_stopped = False

    def step(self) -> Any:
        if self._framer is None:
            is_events = looks_like_events(self._input.unread, self._input.is_last)
            if is_events is None:
                return NOTHING
            self._framer = (Payloads if is_events else Lines)(self._input, self._limit)
        while not self._is_stopped:
            try:
                return self._picked(self._framer.step())
            except FaultError as error:
                kind, record, at = error.args
            self._is_stopped = True
            self._on_fault(kind, "", record, *at)
            self._is_stopped = False
        return NOTHING

    def _picked(self, value: Any) -> Any:
        return value if self._paths is None or value is NOTHING else tuple(path.find(value) for path in self._paths)

    def close(self, interruption: Noise | None) -> None:
        was_stopped, self._is_stopped = self._is_stopped, True
        if interruption and not was_stopped:
            self._on_fault(interruption.kind, interruption.detail, b"", *self._input.at)


def records(framing: str, paths: list[FieldPath] | None, max_record_bytes: int, on_fault: OnFault, /) -> Decoder:
    source = Input()
    return Decoder(source, Records(source, framing, paths, max_record_bytes, on_fault))
