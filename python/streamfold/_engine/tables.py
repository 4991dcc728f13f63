"""What an engine offers for tables of plain NDJSON."""

from collections.abc import Iterator, Sequence
from enum import IntFlag
from typing import Any, NamedTuple, Protocol

from streamfold._fields import FieldPath

RECORD = FieldPath(())
"""As the first path, it leads to the record itself. That must be an object, and its fields are columns."""

MAX_COLUMNS = 10_000
MAX_KEYS = 1000
MAX_NESTING = 32


class Seen(IntFlag):
    """The kinds of value that stood at one place."""

    NULL = 1
    BOOL = 2
    INT = 4
    FLOAT = 8
    STRING = 16
    LIST = 32
    OBJECT = 64
    HUGE = 128
    """An integer past int64."""
    INEXACT = 256
    """An integer that a float would round."""
    TOO_LARGE = 512
    """Too many keys, or too deep."""


Shape = tuple[int, dict[str | None, "Shape"]]
"""What was `Seen`, and the shapes inside: of each key in order of appearance, and under `None` of lists' items."""


class Column(NamedTuple):
    name: str
    key: str
    """Under which its struct holds it."""
    kind: str
    """A type that users may give, or `null`, `list` or `struct`."""
    children: Sequence[Column] = ()


class TableReader(Protocol):
    def start_at(self, offset: int, /) -> None:
        """Begin at the start of a line, and call it line 1."""

    def push(self, block: bytes | None, /) -> None:
        """Add input once `read` has used up the last. `None` ends it."""

    def read(self) -> tuple[str, bytes, int, int] | None:
        """Read on to a bad line: its kind, bytes, line and offset. The kind `full` only asks for `take`."""

    def line_count(self) -> int:
        """How many line ends have been read."""

    def take(self) -> Any:
        """Give up what has been read."""


class TableEngine(Protocol):
    def survey(self, paths: list[FieldPath], types: list[str | None], max_record_bytes: int, /) -> TableReader:
        """It gives a `Shape` for each path. One with a type is only checked, and its shape is empty."""

    def columns(self, paths: list[FieldPath], columns: list[Column], max_record_bytes: int, /) -> TableReader:
        """It gives batches."""

    def fits(self, kind: str, json: bytes, /) -> bool:
        """Whether a value fits a type that users may give."""

    def batch_schema(self, batch: Any, /) -> object:
        """A capsule of the Arrow C interface, as is the result of `batch_stream`."""

    def batch_stream(self, model: Any, batches: Iterator[Any], /) -> object:
        """The batches have the schema of the batch `model`."""

    def batch_values(self, batch: Any, /) -> list[list[Any]]:
        """Each column's values. None may be a timestamp."""
