"""NDJSON: one value a line."""

from typing import Any

from streamfold._json import loads, without_marks
from streamfold.reference.framing import NOTHING, WHITESPACE, FaultError, Input


class Lines:
    def __init__(self, source: Input, limit: int) -> None:
        self._input, self._limit = source, limit
        self._searched = 0
        """How much of the pending line is known to hold no LF."""
        self._is_skipping = False
        self.latest, self.latest_at = b"", source.at
        """The line that was taken last."""

    def step(self) -> Any:
        source = self._input
        if source.offset == 0 and not source.skip_bom():
            return NOTHING
        while source.unread:
            end = source.unread.find(b"\n", self._searched) + 1
            length, was_refused = end or len(source.unread), self._is_skipping
            is_refused = was_refused or length > self._limit
            if not (end or source.is_last or is_refused):
                self._searched = length
                break
            self._searched, self._is_skipping = 0, is_refused and not end
            self.latest_at, self.latest = source.at, source.take(length)
            source.line += end > 0
            if is_refused and not was_refused:
                raise FaultError("record_too_large", b"", self.latest_at)
            if not is_refused and (value := without_marks(self.latest)).strip(WHITESPACE):
                try:
                    return loads(value)
                except ValueError:
                    raise FaultError("unreadable" if end else "unreadable_end", self.latest, self.latest_at) from None
        return NOTHING
