"""What every reader of an engine offers, and its limits."""

from collections.abc import Iterable
from typing import Any, Protocol

from streamfold._noise import Noise
from streamfold._response import Response

MAX_RECORD_BYTES = 64 * 2**20
MAX_RESPONSE_BYTES = 2**30

Limits = tuple[int, int]
"""`max_record_bytes` and `max_response_bytes`."""


def limits(max_record_bytes: int, max_response_bytes: int = MAX_RESPONSE_BYTES) -> Limits:
    if not 1 <= max_record_bytes < 2**32:
        raise ValueError(f"max_record_bytes must be at least 1 and under 4 GiB, not {max_record_bytes!r}")
    if not 1 <= max_response_bytes < 2**64:
        raise ValueError(f"max_response_bytes must be at least 1 and under 2**64, not {max_response_bytes!r}")
    return max_record_bytes, max_response_bytes


class Decoder(Protocol):
    """Iterating gives what the input so far holds, and can be done again once more has been pushed."""

    def push(self, chunk: bytes | Noise | None, /) -> None:
        """Add input. `None` ends it, and a `Noise` ends it with a fault."""

    def pull_from(self, chunks: Iterable[bytes | Noise | None], /) -> None:
        """Take all further input from `chunks`, as iteration needs it."""

    def step(self, chunk: bytes, /) -> Any:
        """`push`, and then return the decoder itself, to be iterated over.

        As a shortcut it may return an item instead, if the chunk gives only that one and more input is wanted.
        """

    def wants_input(self) -> bool:
        """False once the input has ended, or the one response that is being read has."""

    def stop(self) -> None:
        """Give nothing more."""

    def response(self) -> Response:
        """The state so far; only for a decoder of one response, as is `is_done`."""

    def is_done(self) -> bool: ...

    def __iter__(self) -> Decoder: ...

    def __next__(self) -> Any: ...
