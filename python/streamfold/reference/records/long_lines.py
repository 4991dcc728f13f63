"""Lines that Kubernetes' CRI or `docker logs -t` has cut into pieces. Each is joined, and then read as any other."""

import re
from collections.abc import Callable

from streamfold._noise import Noise
from streamfold.reference.framing import Input, Place
from streamfold.reference.unwrap import containers
from streamfold.reference.unwrap.pieces import JoinedLine, Piece, Pieces

_LINE_END = re.compile(rb"[\r\n]")
_START_BYTES = 256


def noise_for(line: JoinedLine) -> Noise | None:
    """A line without its end needs none: its text shows whether a record is torn."""
    return Noise("corrupt", kind=line.damage) if line.damage and line.damage != "unfinished_line" else None


class LongLines:
    """`read` gets each joined line with its prefix, and `refuse` the length of one that is too long."""

    def __init__(
        self, source: Input, limit: int, read: Callable[[JoinedLine], None], refuse: Callable[[int], int]
    ) -> None:
        self._input, self._limit, self._read, self._refuse = source, limit, read, refuse
        self._pieces, self._searched_to = Pieces(limit), 0

    @property
    def has_open_line(self) -> bool:
        return bool(self._pieces.open)

    def may_begin(self) -> bool:
        """Whether the line that the input starts with may be in pieces."""
        start = bytes(self._input.unread[:_START_BYTES])
        if piece := containers.cri(start):
            return not piece.is_last
        is_long = not _LINE_END.search(self._input.unread, 0, containers.PIECE_BYTES)
        return is_long and containers.after_docker_stamp(start) is not None

    def take(self) -> int | None:
        """Takes the next line, and returns its length, or 0 if it has no pieces. `None` if that takes more bytes."""
        if (whole := self._whole_line()) is None:
            return None
        line = whole.removesuffix(b"\n").removesuffix(b"\r")
        pieces: list[Piece] = []
        if piece := containers.cri(line):
            pieces = [piece._replace(stamp=piece.stamp + b"F ")]
        elif not self.has_open_line:
            pieces = containers.docker_pieces(line)
        is_too_long = len(whole) == self._limit and not whole.endswith(b"\n")
        # Any other line may be what is left of a piece.
        if not pieces or is_too_long:
            self.end()
            return self._refuse(len(whole)) if pieces else 0
        for joined in [line for piece in pieces for line in self._pieces.add(piece, Place(self._input.at))]:
            self._read(joined)
        return len(whole)

    def end(self) -> None:
        for line in self._pieces.flush():
            self._read(line)

    def _whole_line(self) -> bytes | None:
        """With its line end, unless the limit or the input's end comes first."""
        unread = self._input.unread
        end = unread.find(b"\n", max(self._searched_to - self._input.offset, 0), self._limit) + 1
        if not (end or self._input.is_last or len(unread) > self._limit):
            self._searched_to = self._input.offset + len(unread)
            return None
        return bytes(unread[: end or self._limit])
