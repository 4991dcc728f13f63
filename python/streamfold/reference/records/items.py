"""What `RecordFinder` finds, and who it tells."""

from __future__ import annotations

from typing import Literal, NamedTuple, Protocol

from streamfold._engine.noise import Noise
from streamfold.reference.formats.reading import Reading
from streamfold.reference.framing import Position

Carrier = Literal["bare", "event", "first_element", "element"]
IN_ARRAY = ("first_element", "element")


class Record(NamedTuple):
    source: bytes
    reading: Reading
    carrier: Carrier
    at: Position


class Sink(Protocol):
    def record(self, record: Record) -> None: ...

    def done_marker(self) -> None: ...

    def array_end(self) -> None: ...

    def noise(self, noise: Noise, at: Position) -> None: ...

    def is_full(self) -> bool:
        """Whether to stop reading until the sink has been attended to."""
