"""The SSE event that is being read. Its name may stand before or after its data.

Data waits for the end of its event only if a name could change what it means. Loggers drop blank lines,
so a name that is followed by more data is that data's.
"""

import re
from typing import NamedTuple

from streamfold._json import loads
from streamfold._noise import Noise
from streamfold.reference import formats
from streamfold.reference.formats.reading import Reading
from streamfold.reference.framing import Position
from streamfold.reference.framing.extent import OTHER_FIELDS
from streamfold.reference.records.items import Record, Sink

_PINGS = ("ping", "keepalive", "keep-alive", "heartbeat")


class _Held(NamedTuple):
    data: bytes | Noise
    """A record, or the fault that plain text is unless its name excuses it."""
    name: str
    at: Position


def is_self_evident(reading: Reading) -> bool:
    """Whether a record says what it is by itself, and so need not wait for a name."""
    has_marks = reading.is_typed or reading.has_choice or reading.ending == "marker"
    return (reading.format is not None and has_marks) or reading.fails


class Event:
    def __init__(self, sink: Sink) -> None:
        self.name, self.at = "", Position(1, 0)
        """The name that no data has taken yet, and where it stood."""
        self.has_data = False
        self.held: _Held | None = None
        self._sink = sink

    def join(self, lines: bytes, at: Position) -> bytes:
        """The data in some lines of the event, which are at `at`, once a name among them has been noted."""
        data = []
        for line in re.split(rb"(?<=[\r\n])", lines):
            if line.startswith(b"event:"):
                self.name, self.at = line[6:].strip(b" \t\r\n\f").decode(errors="replace"), self.at if self.name else at
            elif not line.startswith(OTHER_FIELDS):
                data.append(line.removeprefix(b"data:"))
        return b"".join(data)

    def hold(self, data: bytes | Noise, at: Position) -> None:
        self.held, self.name, self.has_data = _Held(data, self.name, at), "", True

    def end(self) -> None:
        """A blank line has come."""
        if self.held:
            self.held = self.held._replace(name=self.name or self.held.name)
            self.release()
        elif self.has_data and self.name == "error":
            self._sink.noise(Noise("error", detail="an event named error"), self.at)
        self.name, self.has_data = "", False

    def end_input(self) -> None:
        """The input has ended. A second name is more likely the start of an event that was cut off."""
        if self.held and self.held.name:
            self.release()
        self.end()

    def release(self) -> None:
        """Gives the waiting data to the sink, under the name that it has."""
        if not self.held:
            return
        (data, name, at), self.held = self.held, None
        if isinstance(data, bytes):
            self._sink.record(Record(data, formats.read(loads(data), name), "event", at))
        elif name == "error":
            self._sink.noise(Noise("error", detail=data.body), at)
        elif name not in _PINGS:
            self._sink.noise(data, at)
