"""What an engine offers for any NDJSON or SSE."""

from collections.abc import Callable
from typing import Protocol

from streamfold._engine.decoder import Decoder
from streamfold._engine.query import Filter, Subject
from streamfold._engine.tables import TableEngine
from streamfold._errors import StreamfoldError

type OnFault = Callable[[str, str, bytes, int, int], None]
"""Gets a kind, a detail, the record's bytes, its line and its offset. Reading goes on unless it raises.

At the end it gets the kind `unfound_field` for each of the filter's fields that no record had, with its place.
"""
type OnError = Callable[[StreamfoldError], object]


class RecordEngine(TableEngine, Protocol):
    def records(
        self,
        framing: str,
        fields: list[Subject] | None,
        where: Filter | None,
        path: str,
        max_record_bytes: int,
        on_fault: OnFault,
        /,
    ) -> Decoder:
        """A decoder of `ndjson` values or their `frames`, `sse` events, the `sse_payloads` of those, or the `payloads`
        of NDJSON or SSE. With `fields`, each value gives a tuple.
        """

    def reconnection(self, decoder: Decoder, /) -> tuple[str, int | None]:
        """Of a decoder of `sse`: the id as of the last blank line, and the retry time."""
