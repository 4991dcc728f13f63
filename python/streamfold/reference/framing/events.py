"""Server-Sent Events, by the WHATWG standard, except that nothing is lost in silence."""

import re
from codecs import BOM_UTF8
from typing import Any

from streamfold._json import MAX_INTEGER_DIGITS, loads
from streamfold._types import Event
from streamfold.reference.framing import NOTHING, WHITESPACE, FaultError, Input, Position

_MAX_LOOKAHEAD = 4096
_SSE_FIELDS = (b"data:", b"event:", b"id:", b"retry:", b"error:", b":")
_LF, _CR, _COLON = b"\n\r:"
_LINE_END = re.compile(rb"[\r\n]")


def looks_like_events(data: bytes | bytearray, is_last: bool) -> bool | None:
    """Whether input that starts with `data` is SSE; `None` while it is too soon to tell."""
    start = bytes(data[:_MAX_LOOKAHEAD])
    first = start.removeprefix(BOM_UTF8).lstrip(WHITESPACE)
    if first.startswith(_SSE_FIELDS):
        return True
    may_become = BOM_UTF8.startswith(start) or any(field.startswith(first) for field in _SSE_FIELDS)
    return None if may_become and not is_last and len(start) < _MAX_LOOKAHEAD else False


class Events:
    for_payloads = False
    """Whether events hold JSON. A line that the standard ignores may then hold some too."""

    def __init__(self, source: Input, limit: int) -> None:
        self._input, self._limit = source, limit
        self._name = self._last_name = self._id = ""
        self.last_id = ""
        """The id as of the last blank line."""
        self.retry: int | None = None
        self._data: list[bytes] = []
        self._start, self._size = source.at, 0
        """Where the pending event began, and its size so far."""
        self._searched = 0
        self._first_ignored: Position | None = None
        self._is_recognised = False
        """Whether a field or a comment has been met, or a fault reported."""
        self._is_after_cr = self._is_skipping_line = self._is_skipping_event = False

    def step(self) -> Any:
        data = self._next_data()
        return NOTHING if data is None else Event(self._last_name or "message", data.decode(), self._id, self.retry)

    def _next_data(self) -> bytes | None:
        """Reads on to the end of the next event that has data."""
        source = self._input
        if source.offset == 0 and not source.skip_bom():
            return None
        while source.unread:
            first = source.unread[0]
            if first == _LF and self._is_after_cr:
                source.take(1)
                self._is_after_cr = False
            elif first in (_LF, _CR) and not self._is_skipping_line:
                source.take(1)
                source.line += 1
                self._is_after_cr, self._last_name, lines = first == _CR, self._name, self._data
                self.last_id = self._id
                self._forget_event(skip_its_rest=False)
                if lines:
                    return b"\n".join(lines)
            elif not self._take_line():
                return None
        if source.is_last and self._first_ignored and not self._is_recognised:
            self._is_recognised = True
            raise FaultError("unreadable_body", b"", self._first_ignored)
        if (
            source.is_last
            and self._data
            and not (self.for_payloads and b"\n".join(self._data).strip(WHITESPACE) == b"[DONE]")
        ):
            self._forget_event(skip_its_rest=False)
            raise FaultError("torn_record", b"", self._start)
        return None

    def _take_line(self) -> bool:
        """Takes a line that is not blank, or a piece of one that is skipped. `False` if that needs more input."""
        source = self._input
        found = _LINE_END.search(source.unread, self._searched)
        end, length = found.span() if found else (len(source.unread), len(source.unread))
        is_skipped = self._is_skipping_line or self._is_skipping_event
        size = length + (0 if source.unread[0] == _COLON else self._size)
        is_refused = not is_skipped and size > self._limit
        if not (found or source.is_last or is_skipped or is_refused):
            self._searched, self._is_after_cr = length, False
            return False
        at, line = source.at, source.take(length)
        source.line += length > end
        self._searched, self._is_skipping_line, self._is_after_cr = 0, length == end, line[-1] == _CR
        if self._size == 0:
            self._start = at
        if is_refused:
            raise self._fault("record_too_large", line, at)
        if not is_skipped and (kind := self._read_line(line[:end], has_end=length > end)):
            raise self._fault(kind, line, at)
        if line[:end].partition(b":")[0] in (b"", b"data", b"event", b"id", b"retry"):
            self._is_recognised = True
        elif line.strip(WHITESPACE):
            self._first_ignored = self._first_ignored or at
        return True

    def _forget_event(self, skip_its_rest: bool) -> None:
        self._name, self._data, self._size, self._is_skipping_event = "", [], 0, skip_its_rest

    def _fault(self, kind: str, line: bytes, at: Position) -> FaultError:
        self._is_recognised = True
        spares_event = line.startswith(b":") or kind == "stray_text"
        if not spares_event:
            self._forget_event(skip_its_rest=True)
        return FaultError(kind, b"", at if spares_event or kind == "invalid_utf8" else self._start)

    def _read_line(self, line: bytes, has_end: bool) -> str | None:
        """Takes in a line that is not blank, or names its fault."""
        field, _, value = line.partition(b":")
        value = value.removeprefix(b" ")
        if not has_end and (
            b"data".startswith(line) or (field == b"data" and not (self.for_payloads and value == b"[DONE]"))
        ):
            return "torn_record"
        try:
            line.decode()
        except UnicodeDecodeError:
            return "invalid_utf8" if has_end else "torn_record"
        match field:
            case b"":
                return None
            case b"data":
                self._data.append(value)
            case b"event":
                self._name = value.decode()
            case b"id":
                self._id = self._id if b"\0" in value else value.decode()
            case b"retry" if has_end:
                self.retry = int(value) if value.isdigit() and len(value) <= MAX_INTEGER_DIGITS else self.retry
            case _ if self.for_payloads and line.strip(WHITESPACE):
                return "stray_text"
        self._size += len(line) + 1
        return None


class Payloads(Events):
    for_payloads = True

    def step(self) -> Any:
        """The JSON value of the next event that has one."""
        while (data := self._next_data()) is not None:
            if data.strip(WHITESPACE) not in (b"", b"[DONE]"):
                try:
                    return loads(data)
                except ValueError:
                    raise FaultError("unreadable", data, self._start) from None
        return NOTHING
