"""What `Documents` finds, and who it tells."""

from __future__ import annotations

from typing import Literal, NamedTuple, Protocol

from streamfold._aside import Aside
from streamfold.reference.formats.reading import Reading
from streamfold.reference.framing import Position

Envelope = Literal["bare", "event", "first_element", "element"]
IN_ARRAY = ("first_element", "element")


class Record(NamedTuple):
    source: bytes
    reading: Reading
    envelope: Envelope
    at: Position


class Sink(Protocol):
    def record(self, record: Record) -> None: ...

    def done_marker(self) -> None: ...

    def array_end(self) -> None: ...

    def aside(self, aside: Aside, at: Position) -> None: ...

    def is_full(self) -> bool:
        """Whether to stop reading until the sink has been attended to."""
