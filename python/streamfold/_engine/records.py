"""What an engine offers for any NDJSON or SSE."""

from __future__ import annotations

from codecs import BOM_UTF8
from collections.abc import Callable
from typing import Protocol

from streamfold import _json
from streamfold._engine.decoder import Decoder
from streamfold._engine.tables import TableEngine
from streamfold._errors import StreamfoldError
from streamfold._fields import FieldPath
from streamfold._problems import error_for

OnFault = Callable[[str, str, bytes, int, int], None]
"""Gets a kind, a detail, the record's bytes, its line and its offset. Reading goes on unless it raises."""

OnError = Callable[[StreamfoldError], object]

_MAX_LOOKAHEAD = 4096
_SSE_FIELDS = (b"data:", b"event:", b"id:", b"retry:", b"error:", b":")


class RecordEngine(TableEngine, Protocol):
    def records(
        self, framing: str, paths: list[FieldPath] | None, max_record_bytes: int, on_fault: OnFault, /
    ) -> Decoder:
        """A decoder of `ndjson` values, `sse` events or `payloads`. With `paths`, each value gives a tuple."""


def looks_like_events(data: bytes | bytearray, is_last: bool) -> bool | None:
    """Whether input that starts with `data` is SSE; `None` while it is too soon to tell."""
    start = bytes(data[:_MAX_LOOKAHEAD])
    first = start.removeprefix(BOM_UTF8).lstrip(b" \t\r\n")
    if first.startswith(_SSE_FIELDS):
        return True
    may_become = BOM_UTF8.startswith(start) or any(field.startswith(first) for field in _SSE_FIELDS)
    return None if may_become and not is_last and len(start) < _MAX_LOOKAHEAD else False


def record_error(
    kind: str, detail: str, record: bytes, line: int | None, offset: int, path: str | None
) -> StreamfoldError:
    """The error for a fault. An engine calls a record only `unreadable`, or `unreadable_end` if it has no line end."""
    if kind in ("unreadable", "unreadable_end"):
        is_last = kind == "unreadable_end"
        kind, detail = _json.explain(record if _json.encoding_of(record) else _json.without_marks(record))
        if is_last and kind in ("invalid_json", "invalid_utf8"):
            kind = "torn_record"
    error = error_for(kind, detail, line, offset)
    error.path, error.record = path, record
    return error
