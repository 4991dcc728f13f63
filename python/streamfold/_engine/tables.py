"""What an engine offers for tables of plain NDJSON."""

from collections.abc import Callable, Iterator, Sequence
from enum import IntFlag
from typing import Any, Literal, NamedTuple, Protocol

from streamfold._engine.query import Filter, Subject

MAX_COLUMNS = 10_000
MAX_KEYS = 1000
MAX_SHAPES = 1_000_000
MAX_CELLS = 2**22
"""In one batch, roughly."""


class Seen(IntFlag):
    """The kinds of value that stood at one place."""

    NULL = 1
    BOOL = 2
    INT = 4
    FLOAT = 8
    STRING = 16
    LIST = 32
    OBJECT = 64
    PAST_INT = 128
    """An integer outside int64."""
    PAST_UINT = 256
    INEXACT = 512
    """An integer that a float would round."""
    UNSEEN = 1024
    """A value that was not looked into: it is too deep, or has a declared type."""


class Shape(NamedTuple):
    """What one reader has met at one place in the records."""

    seen: int
    value_count: int
    first: tuple[int, int]
    """It orders the places as they first appear in the input, whichever reader met them."""
    example: bytes
    """The start of a scalar's JSON."""
    fields: dict[str, Shape]
    items: Shape | None
    values: Shape | None
    """Once the objects have had too many keys, the values of all of them."""


class Survey(NamedTuple):
    shapes: list[Shape]
    """One for each field."""
    record_count: int
    record_bytes: int


class Column(NamedTuple):
    """A type, with its name."""

    name: str
    key: str
    """Under which its struct holds it."""
    kind: str
    """A scalar type that users may give, `list`, `map` or `struct`. A `subset` is a struct that drops the fields which
    it does not name, and of what is `ignored` nothing is kept."""
    children: Sequence[Column] = ()
    """A struct's fields, a list's items, or a map's keys and values."""


class Fault(NamedTuple):
    kind: str
    detail: str
    record: bytes
    line: int
    offset: int
    file: int = 0
    """Which of the paths that were given to `start_at`."""
    unfit: tuple[int, list[str]] | None = None
    """The field whose value does not fit, and the keys and indexes that lead on from there."""


class TableReader(Protocol):
    """`check`, `survey`, and `build` or `write` say what it does with each record that matches."""

    def check(self, columns: list[Column], /) -> None:
        """Refuse the records whose values do not fit. There is one column for each field, as for `build`."""

    def survey(self, max_depth: int, passed_over: list[tuple[int, str | None]], /) -> None:
        """Note the shapes, but not inside these fields, or these keys of them."""

    def build(self, columns: list[Column], /) -> None:
        """Make batches. In a job that is surveyed, the types are a guess, and `take` gives `None` if that fails."""

    def write(self, form: str, names: list[bytes], /) -> None:
        """Make `jsonl` or `csv` of the first fields. Their names are JSON strings, and empty for the record itself."""

    def begin(self, order: int | None, max_rows: int | None, /) -> None:
        """Begin a job. It is surveyed if its place in the input's order is given."""

    def start_at(self, line: int, offset: int, paths: list[str], is_framed: bool, /) -> None:
        """Go on at the start of a line, or of a frame."""

    def push(self, chunk: bytes | None, /) -> None:
        """Add input once `read` has used up the last. `None` ends it."""

    def read(self) -> tuple[Any, ...] | Literal["full", "enough"] | None:
        """Read on to a `Fault`, until `take` is due, or to the job's last row."""

    def position(self) -> tuple[int, int]:
        """The line and the offset that reading has got to."""

    def row_count(self) -> int:
        """Of the job so far."""

    def take(self) -> Any:
        """Give up what has been made."""

    def shapes(self) -> Survey:
        """Of all jobs so far."""

    def found(self) -> list[bool] | None:
        """For each of the filter's fields, or else of its own, whether any record has had it; `None` before any."""


class Framer(Protocol):
    """A decoding step that gives frames: records, each behind a header that says where it stood."""

    def start_file(self, is_framed: bool, /) -> None:
        """Go on in the next file of a rotated log."""

    def feed(self, chunk: bytes | None, /) -> bytes:
        """`None` ends the file."""

    def close(self) -> bytes:
        """End the log."""


class TableEngine(Protocol):
    @property
    def TableReader(self) -> Callable[[list[Subject], Filter | None, bool, int], TableReader]:
        """It takes the fields, the filter, whether a record must be an object, and `max_record_bytes`."""

    def documents(self, max_record_bytes: int, /) -> Framer:
        """For lists of objects, indented objects and objects in a row."""

    def unwrapper(self, max_record_bytes: int, wants_time: bool, /) -> Framer: ...

    def count_lines(self, chunk: bytes, /) -> int: ...

    def widened(self, batch: Any, model: Any, /) -> Any:
        """The batch with the schema of `model`, which differs from its own only where it has nulls or nothing."""

    def batch_schema(self, batch: Any, /) -> object:
        """A capsule of the Arrow C interface, as is the result of `batch_stream`."""

    def batch_stream(self, model: Any, batches: Iterator[Any], /) -> object:
        """The batches have the schema of the batch `model`."""
