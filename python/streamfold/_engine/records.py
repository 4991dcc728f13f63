"""What an engine offers for any NDJSON or SSE."""

from __future__ import annotations

from collections.abc import Callable
from typing import Protocol

from streamfold._engine.decoder import Decoder

OnFault = Callable[[str, str, bytes, int, int], None]
"""Gets a kind, a detail, the record's bytes, its line and its offset. Reading goes on unless it raises."""


class RecordEngine(Protocol):
    def records(self, framing: str, max_record_bytes: int, on_fault: OnFault, /) -> Decoder:
        """A decoder of `ndjson` values, `sse` events or `payloads`."""
