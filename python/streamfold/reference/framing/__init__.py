"""Finds the records in a stream of bytes. No result depends on where the chunks were cut."""

from codecs import BOM_UTF8
from typing import NamedTuple

NOTHING = object()
"""What a step gives when it needs more input."""

WHITESPACE = b" \t\r\n"


class Position(NamedTuple):
    line: int
    offset: int


class FaultError(Exception):
    """Its arguments are a kind of problem, the record's bytes, and its position."""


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
