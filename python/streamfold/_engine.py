"""What shared code asks of an engine. `_native` and `reference._engine` both offer it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from types import EllipsisType
from typing import Any, Final, Protocol

from streamfold._aside import Aside
from streamfold._response import Response

MAX_RECORD_BYTES = 64 * 2**20
MAX_RESPONSE_BYTES = 2**30

Limits = tuple[int, int]
"""`max_record_bytes` and `max_response_bytes`."""

STARVED: Final = ...
FINISHED: Final[Any] = NotImplemented
Input = bytes | Aside | EllipsisType | None

OnFault = Callable[[str, str, bytes, int, int], None]
"""Gets a kind, a detail, the record's bytes, its line and its offset. Reading goes on unless it raises."""


Table = tuple[list[str], dict[str, tuple[str, str]]]
"""The columns to build, and the severity and the message of each kind of problem."""


def limits(max_record_bytes: int, max_response_bytes: int = MAX_RESPONSE_BYTES) -> Limits:
    if not 1 <= max_record_bytes < 2**32:
        raise ValueError(f"max_record_bytes must be at least 1 and under 4 GiB, not {max_record_bytes!r}")
    if not 1 <= max_response_bytes < 2**64:
        raise ValueError(f"max_response_bytes must be at least 1 and under 2**64, not {max_response_bytes!r}")
    return max_record_bytes, max_response_bytes


class Decoder(Protocol):
    """Iterating gives what the input so far holds, and can be done again once more has been pushed."""

    def push(self, chunk: bytes | Aside | None, /) -> None:
        """Add input. `None` ends it, and an `Aside` ends it with a fault."""

    def pull_from(self, chunks: Iterable[bytes | Aside], /) -> None:
        """Take all further input from `chunks`, as iteration needs it."""

    def step(self, chunk: Input, /) -> Any:
        """`push`, unless `chunk` is `STARVED`, and then `next` in one call: an item, `STARVED` or `FINISHED`."""

    def stop(self) -> None:
        """Give nothing more."""

    def response(self) -> Response:
        """The state so far; only for a decoder of one response, as is `is_done`."""

    def is_done(self) -> bool: ...

    def __iter__(self) -> Decoder: ...

    def __next__(self) -> Any: ...


class Rows(Protocol):
    """Responses that have ended. Either method gives them up."""

    def __len__(self) -> int: ...

    def responses(self) -> list[Response]: ...

    def batch(self, path: str, table: Table, /) -> Any: ...


class Part(Protocol):
    """Reads a log from some offset on, counting lines from there. `_split.py` explains seams and traces."""

    def feed(self, block: bytes, /) -> None: ...

    def feed_to_seam(self, block: bytes, /) -> int | None:
        """Feed whole lines until a seam shows, and return how many bytes that took."""

    def close(self, interruption: Aside | None, /) -> None: ...

    def take(self, lines_before: int, before: int | None, /) -> Rows:
        """The responses that have ended, less any that begin at the offset `before` or later."""

    def seam(self) -> tuple[Any, ...] | None: ...

    def trace(self) -> tuple[Any, ...] | None: ...


class Engine(Protocol):
    @property
    def Part(self) -> Callable[[Limits, int], Part]: ...

    def export_schema(self, table: Table, /) -> object:
        """A capsule of the Arrow C interface, as is the result of `export_stream`."""

    def export_stream(self, table: Table, batches: Iterator[Any], /) -> object: ...

    def records(self, framing: str, max_record_bytes: int, on_fault: OnFault, /) -> Decoder:
        """A decoder of `ndjson` values, `sse` events or `payloads`."""

    def response(
        self,
        limits: Limits,
        http_status: int | None,
        content_type: str,
        deltas: bool,
        stop_at_end: bool,
        stop_at_fault: bool,
        /,
    ) -> Decoder:
        """A decoder of one response, which gives its deltas."""

    def log(self, limits: Limits, /) -> Decoder:
        """A decoder of responses."""
