"""One JSON value after another, from lines or from frames."""

from typing import Any, NamedTuple

from streamfold._json import loads, without_marks
from streamfold.reference.framing import NOTHING, WHITESPACE, FaultError, Input, Place, frames
from streamfold.reference.framing.lines import Lines


class Record(NamedTuple):
    value: Any
    text: bytes
    """Its JSON, as it stands."""
    line: bytes
    """All of its line or frame."""
    place: Place


def parsed(text: bytes) -> Any:
    """`NOTHING` unless it is JSON."""
    try:
        return loads(text)
    except ValueError:
        return NOTHING


class Records:
    def __init__(self, source: Input, limit: int, is_framed: bool) -> None:
        self._input, self._lines = source, None if is_framed else Lines(source, limit)

    def next_text(self) -> Any:
        """The next line with its line end, or a frame's content; and its place."""
        return self._lines.next() if self._lines else frames.next_in(self._input)

    def step(self) -> Any:
        """The next `Record`."""
        while (found := self.next_text()) is not NOTHING:
            line, place = found
            if text := without_marks(line).strip(WHITESPACE):
                if (value := parsed(text)) is NOTHING:
                    raise FaultError(
                        "unreadable" if line.endswith(b"\n") or not self._lines else "unreadable_end", line, place
                    )
                return Record(value, text, line, place)
        return NOTHING
