"""What shared code asks of an engine. `_native` and `reference.engine` both offer it."""

from typing import Protocol

from streamfold._engine.decoder import Decoder, Limits
from streamfold._engine.logs import LogEngine
from streamfold._engine.records import RecordEngine


class Engine(RecordEngine, LogEngine, Protocol):
    def response(
        self,
        limits: Limits,
        http_status: int | None,
        content_type: str,
        deltas: bool,
        stop_at_end: bool,
        stop_at_fault: bool,
        /,
    ) -> Decoder:
        """A decoder of one response, which gives its deltas."""
