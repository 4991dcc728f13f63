"""What an engine offers for any NDJSON or SSE."""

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

_NOT_ONE_A_LINE = (
    "The input is JSON that spans lines, not one value a line. `jq -c .` rewrites it, and `jq -c '.[]'` a list's items"
)


class RecordEngine(TableEngine, Protocol):
    def records(
        self, framing: str, paths: list[FieldPath] | None, max_record_bytes: int, on_fault: OnFault, /
    ) -> Decoder:
        """A decoder of `ndjson` values, `sse` events, the `sse_payloads` of those, or the `payloads` of either.

        With `paths`, each value gives a tuple.
        """


def opens_document(record: bytes | None, line: int | None) -> bool:
    """Whether a bad line shows that its file is indented JSON, the commonest thing to be taken for NDJSON."""
    return line == 1 and (record or b"").strip() in (b"[", b"{")


def record_error(
    kind: str, detail: str, record: bytes, line: int | None, offset: int, path: str | None
) -> StreamfoldError:
    """The error for a fault. An engine calls a record only `unreadable`, or `unreadable_end` if it has no line end."""
    if kind in ("unreadable", "unreadable_end"):
        is_last = kind == "unreadable_end"
        kind, detail = _json.explain(record if _json.encoding_of(record) else _json.without_marks(record))
        if kind == "invalid_json" and b"}\r{" in record:
            detail = "Its lines end in CR alone, where NDJSON needs LF or CRLF"
        elif is_last and kind in ("invalid_json", "invalid_utf8"):
            kind = "torn_record"
        elif opens_document(record, line):
            detail = _NOT_ONE_A_LINE
    error = error_for(kind, detail, line, offset)
    error.path, error.record = path, record
    return error
