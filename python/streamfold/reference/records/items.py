"""What `RecordFinder` finds, and who it tells."""

from typing import Literal, NamedTuple, Protocol, runtime_checkable

from streamfold._noise import Noise
from streamfold.reference.formats.reading import Reading
from streamfold.reference.framing import Position

Carrier = Literal["bare", "event", "first_element", "element"]
IN_ARRAY = ("first_element", "element")


class Record(NamedTuple):
    source: bytes
    reading: Reading
    carrier: Carrier
    at: Position

    def is_part_of_message(self, prefix: bytes) -> bool:
        """Whether it is only some JSON that a program has put in a log line of its own."""
        return bool(prefix) and self.reading.format is None and not self.reading.fails and self.carrier != "event"


class Sink(Protocol):
    def record(self, record: Record) -> None: ...

    def done_marker(self) -> None: ...

    def array_end(self) -> None: ...

    def noise(self, noise: Noise, at: Position) -> None: ...

    def is_full(self) -> bool:
        """Whether to stop reading until the sink has been attended to."""


@runtime_checkable
class UnwrappingSink(Sink, Protocol):
    """One that looks inside envelopes."""

    def record_in_line(self, record: Record, prefix: bytes) -> None:
        """A record, with the prefix of its line."""

    def read_in_envelope(self, fragment: bytes) -> Noise | None:
        """Explains text that is no record, if lines come in an envelope just now."""
