"""NDJSON: one value a line."""

import re
from typing import Any

from streamfold.reference.framing import NOTHING, FaultError, Input, Place

_GAP = bytes(4)
"""What a crash or logrotate's `copytruncate` leaves. Fewer NULs may be part of a wide character."""
_NULS = re.compile(rb"\0*")
_LINE_END = re.compile(rb"\n|\0{4}")


class Lines:
    def __init__(self, source: Input, limit: int) -> None:
        self._input, self._limit = source, limit
        self._searched = 0
        """How much of the pending line is known to hold no LF."""
        self._is_in_refused_line = self._is_in_gap = False

    def next(self) -> Any:
        """The next line with its line end, and its place. A gap of NULs ends a line too, and is a fault."""
        source = self._input
        if source.offset == 0 and not source.skip_bom():
            return NOTHING
        while source.unread:
            at, was_refused = source.at, self._is_in_refused_line
            if self._is_in_gap or source.unread.startswith(_GAP):
                is_new, nuls = not self._is_in_gap, _NULS.match(source.unread)
                source.take(nuls.end() if nuls else 0)
                self._searched, self._is_in_refused_line, self._is_in_gap = 0, False, not source.unread
                if is_new:
                    raise FaultError("nul_gap", b"", at)
                continue
            length, has_ended = self._measure()
            is_refused = was_refused or length > self._limit
            if not has_ended and not (is_refused and length):
                self._searched = length
                break
            self._searched, self._is_in_refused_line, line = 0, not has_ended, source.take(length)
            source.line += line.endswith(b"\n")
            if not is_refused:
                return line, Place(at)
            if not was_refused:
                raise FaultError("record_too_large", b"", at)
        return NOTHING

    def _measure(self) -> tuple[int, bool]:
        """How many bytes surely belong to the pending line, and whether that is all of it."""
        unread = self._input.unread
        if end := _LINE_END.search(unread, self._searched):
            return end.end() if end[0] == b"\n" else end.start(), True
        undecided = 0 if self._input.is_last else len(unread[-3:]) - len(unread[-3:].rstrip(b"\0"))
        return len(unread) - undecided, self._input.is_last
