"""Finds the records in a stream of bytes. No result depends on where the chunks were cut."""

from codecs import BOM_UTF8
from typing import NamedTuple

NOTHING = object()
"""What a step gives when it needs more input."""

WHITESPACE = b" \t\r\n"


class Position(NamedTuple):
    line: int
    offset: int


class Place(NamedTuple):
    """Where a record came from."""

    at: Position
    file: int = 0
    """Which of a rotated log's files."""
    time: int | None = None
    """What its wrapper says."""


class FaultError(Exception):
    def __init__(self, kind: str, record: bytes, place: Place | Position, detail: str = "") -> None:
        self.kind, self.record, self.detail = kind, record, detail
        self.place = place if isinstance(place, Place) else Place(place)


class Input:
    """The unread bytes, and where they start."""

    def __init__(self) -> None:
        self.unread = bytearray()
        self.is_last = False
        self.line = 1
        self.offset = 0

    @property
    def at(self) -> Position:
        return Position(self.line, self.offset)

    def add(self, chunk: bytes | None) -> None:
        """`None` ends it."""
        self.unread += chunk or b""
        self.is_last = chunk is None

    def take(self, length: int) -> bytes:
        """The caller counts the lines."""
        taken = bytes(self.unread[:length])
        del self.unread[:length]
        self.offset += length
        return taken

    def skip_bom(self) -> bool:
        """Drops a byte order mark at the very start. `False` while it is too soon to tell."""
        if self.offset == 0 and self.unread.startswith(BOM_UTF8):
            self.take(len(BOM_UTF8))
        return self.offset > 0 or self.is_last or not BOM_UTF8.startswith(self.unread)
