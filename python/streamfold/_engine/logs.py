"""What an engine offers for logs of responses."""

from collections.abc import Callable
from typing import Any, Protocol

from streamfold._engine.decoder import Decoder, Limits
from streamfold._envelopes import Envelope
from streamfold._noise import Noise
from streamfold._response import Response

Columns = tuple[list[str], dict[str, tuple[str, str]]]
"""The columns to build, and the severity and the message of each kind of problem."""


class Rows(Protocol):
    """Responses that have ended. Each method gives up those that it returns."""

    def __len__(self) -> int: ...

    def responses(self) -> list[Response]: ...

    def split_off(self, offset: int, lines: int, /) -> Rows:
        """Those that begin at `offset` or later, placed in a file that starts there, after that many lines."""

    def move_down(self, lines: int, /) -> None:
        """Renumber their lines, now that it is known how many came before their part."""

    def build(self, path: str, columns: Columns, /) -> None:
        """Do the work of `batch` now, in this thread. Only that and `move_down` may follow."""

    def batch(self, path: str, columns: Columns, /) -> Any: ...


class LogPart(Protocol):
    """Reads a log from some offset on, counting lines from there. `_tables/cuts.py` explains how it is cut."""

    def feed(self, block: bytes, /) -> None: ...

    def feed_to_cut(self, block: bytes, /) -> int | None:
        """Feed whole lines until a place for a cut shows, and return how many bytes that took."""

    def close(self, interruption: Noise | None, /) -> None: ...

    def take(self, before: int | None, /) -> Rows:
        """The responses that have ended, but for any that begin at the offset `before` or later, which stay."""

    def has_met_envelope(self) -> bool: ...

    def open_at_cut(self) -> tuple[Any, ...] | None: ...

    def looked_for(self) -> tuple[Any, ...] | None: ...


class LogEngine(Protocol):
    @property
    def LogPart(self) -> Callable[[Limits, int, Envelope | None], LogPart]: ...

    def log(self, limits: Limits, envelope: Envelope | None = None, /) -> Decoder:
        """A decoder of responses."""
