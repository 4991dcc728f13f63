"""Joins the pieces into which a runtime cuts a long line, each of stdout and stderr apart."""

from dataclasses import dataclass, field
from typing import NamedTuple

from streamfold.reference.framing import Place

_MAX_OPEN_LINES = 64
"""One journal may hold the output of many containers."""
_REPLACEMENT = "\ufffd".encode()


class Piece(NamedTuple):
    source: str
    """Its container and its stream."""
    text: bytes
    """Without the line end."""
    stamp: bytes
    """Text that holds the time."""
    is_last: bool
    ordinal: int | None = None
    """Which piece of its line it is, from 1, if the runtime says."""
    is_lossy: bool = False
    """Whether the runtime writes U+FFFD for the parts of a character that it has cut, as Docker's json-file does."""
    damage: str | None = None


class JoinedLine(NamedTuple):
    """With its first piece's stamp and place."""

    text: bytes
    stamp: bytes
    place: Place
    damage: str | None = None
    """A kind of problem. An `unfinished_line` may hold a whole record all the same."""


@dataclass
class _OpenLine:
    stamp: bytes
    place: Place
    text: bytearray = field(default_factory=bytearray)
    count: int = 0
    damage: str | None = None

    def line(self, is_finished: bool) -> JoinedLine:
        return JoinedLine(
            bytes(self.text), self.stamp, self.place, self.damage or (None if is_finished else "unfinished_line")
        )


class Pieces:
    def __init__(self, limit: int) -> None:
        self.open: dict[str, _OpenLine] = {}
        self._limit = limit

    def add(self, piece: Piece, place: Place) -> list[JoinedLine]:
        """The lines that it ends."""
        ended = []
        if piece.source in self.open and piece.ordinal == 1:
            ended.append(self.open.pop(piece.source).line(False))
        elif piece.source not in self.open and len(self.open) == _MAX_OPEN_LINES:
            ended.append(self.open.pop(next(iter(self.open))).line(False))
        line = self.open.setdefault(piece.source, _OpenLine(piece.stamp, place))
        line.count += 1
        faults = {
            "record_too_large": len(line.text) + len(piece.text) > self._limit,
            "cut_character": piece.is_lossy
            and line.text.endswith(_REPLACEMENT)
            and piece.text.startswith(_REPLACEMENT),
            "lost_piece": piece.ordinal not in (None, line.count),
        }
        line.damage = line.damage or piece.damage or next((kind for kind, is_so in faults.items() if is_so), None)
        line.text += piece.text
        if faults["record_too_large"] or line.damage == "record_too_large":
            line.text.clear()
        return [*ended, self.open.pop(piece.source).line(True)] if piece.is_last else ended

    def mark_as_incomplete(self) -> None:
        """Notes damage that may have been a piece of any open line."""
        for line in self.open.values():
            line.damage = line.damage or "lost_piece"

    def flush(self) -> list[JoinedLine]:
        """Gives up the open lines: at the end of the input, or at damage that may have been a piece of one."""
        lines, self.open = self.open.values(), {}
        return [line.line(False) for line in lines]
