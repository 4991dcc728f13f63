"""Any NDJSON or SSE, as values and events."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, ClassVar, TypeVar

from streamfold import _json
from streamfold._api.base import Bound, Feeder
from streamfold._api.readers import Reader
from streamfold._engine.decoder import MAX_RECORD_BYTES, limits
from streamfold._engine.records import OnFault
from streamfold._errors import StreamfoldError
from streamfold._io.sources import Source
from streamfold._problems import error_for
from streamfold._types import Event

T = TypeVar("T")
OnError = Callable[[StreamfoldError], object]


def fault_handler(on_error: OnError | None, source: Source | None = None) -> OnFault:
    def handle(kind: str, detail: str, record: bytes, line: int, offset: int) -> None:
        if kind.startswith("unreadable"):
            is_last = kind == "unreadable_end"
            kind, detail = _json.explain(record)
            if is_last and kind in ("invalid_json", "invalid_utf8"):
                kind = "torn_record"
        error = error_for(kind, detail, line, offset)
        error.__cause__ = source.cause if source else None
        try:
            if on_error is None:
                raise error
            on_error(error)
        except BaseException:
            if source:
                source.close()
            raise

    return handle


class RecordsApi(Bound):
    def iter_ndjson(
        self, source: Any, *, max_record_bytes: int = MAX_RECORD_BYTES, on_error: OnError | None = None
    ) -> Reader[Any]:
        """Iterate over the JSON values of `source`, one a line. Blank lines are skipped.

        `source` is bytes, a path, a file, an iterable of byte chunks, sync or async, or an HTTP response.
        A line longer than `max_record_bytes` is refused. A fault raises a `StreamfoldError` after the
        values before it; with `on_error`, that function gets the error and reading goes on.
        """
        return self._records("ndjson", source, max_record_bytes, on_error)

    def iter_sse(
        self, source: Any, *, max_record_bytes: int = MAX_RECORD_BYTES, on_error: OnError | None = None
    ) -> Reader[Event]:
        """Iterate over the Server-Sent Events of `source`. The arguments are those of `iter_ndjson`."""
        return self._records("sse", source, max_record_bytes, on_error)

    def iter_payloads(
        self, source: Any, *, max_record_bytes: int = MAX_RECORD_BYTES, on_error: OnError | None = None
    ) -> Reader[Any]:
        """Iterate over the JSON values of NDJSON or of SSE, whichever `source` is, without `[DONE]`.

        The arguments are those of `iter_ndjson`.
        """
        return self._records("payloads", source, max_record_bytes, on_error)

    def _records(self, framing: str, source: Any, max_record_bytes: int, on_error: OnError | None) -> Reader[Any]:
        limit, _ = limits(max_record_bytes)
        opened = Source(source)
        return Reader(self._engine.records(framing, limit, fault_handler(on_error, opened)), opened)


class _RecordFeeder(Feeder[T]):
    _framing: ClassVar[str]

    def __init__(self, *, max_record_bytes: int = MAX_RECORD_BYTES, on_error: OnError | None = None) -> None:
        self._decoder = self._engine.records(self._framing, limits(max_record_bytes)[0], fault_handler(on_error))


class NDJSONDecoder(_RecordFeeder[Any]):
    """Turns chunks of NDJSON into values. The options are those of `iter_ndjson`."""

    _framing = "ndjson"


class SSEDecoder(_RecordFeeder[Event]):
    """Turns chunks of Server-Sent Events into `Event`s. The options are those of `iter_sse`."""

    _framing = "sse"
