"""Cuts a plain file into segments that are read apart, yet give the rows that reading it in order would.

A probe guesses where a response begins. The segment before reads on through that response's first record, and
must see it begin too. What it still has open then is its `OpenAtCut`: the little that later records could meet.
Each later segment notes what its records `LookedFor`. If none of that touches what was open, the cut
holds. Otherwise the earlier segment reads on, and the work of the later one is dropped.
"""

import copy
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice, pairwise
from typing import NamedTuple

from streamfold._engine import Bound, Engine
from streamfold._engine.decoder import Limits
from streamfold._engine.logs import LogPart, Rows
from streamfold._files.file import File, ReadAt
from streamfold._io.decoding import DecodingError
from streamfold._io.sources import interruption_for
from streamfold._noise import Noise

_WARM_UP_BYTES = 64 * 1024
_SEARCH_BYTES = 2 * 2**20
_PROBE_BLOCK_BYTES = 64 * 1024
_FORGOTTEN_AFTER_ENDS = 2 * 1024 + 64
"""A silent response is given up after 1,024 ends, and its id is remembered for as many again."""
_MAX_LOOKAHEAD = 64
_END_OF_FILE = 2**63


class PlainFile(Bound):
    def __init__(self, engine: Engine, limits: Limits, file: File) -> None:
        self._engine, self._limits, self.file = engine, limits, file

    def part_at(self, offset: int) -> LogPart:
        return self._engine.LogPart(self._limits, offset, None)


class Mark(NamedTuple):
    cut: int | None
    """Where a response seems to begin, if the probe found one."""
    end: int
    """How far the segment before must read to see it."""


class OpenAtCut(NamedTuple):
    offset: int
    line: int
    silent: list[tuple[str, int | None]]
    """The ids of responses that are cut off so far, with a time if another time would begin the id anew."""
    has_lost_ids: bool
    lost_until: int | None
    """When the latest Ollama response that was cut off or mixed ended."""


class LookedFor(NamedTuple):
    ends: int
    openings: dict[str, int | None]
    reaches_back: bool
    """A record looked for an earlier response by more than its id."""
    earliest_window: int | None

    def touches(self, open_at_cut: OpenAtCut) -> bool:
        if self.reaches_back and (open_at_cut.silent or open_at_cut.has_lost_ids):
            return True
        if self.earliest_window is not None and self.earliest_window <= (open_at_cut.lost_until or -_END_OF_FILE):
            return True
        met = ((time, self.openings[name]) for name, time in open_at_cut.silent if name in self.openings)
        return any(old is None or new is None or old == new for old, new in met)


class Segment:
    """The bytes from a cut to the next mark. One with no cut at its start is left to the segment before."""

    def __init__(self, file: PlainFile, start: int | None, mark: Mark) -> None:
        self.file, self.start, self.mark = file, start, mark
        self.lines_before = 0
        self.position = start or 0
        self.open_at_cut: OpenAtCut | None = None
        self.looked_for: LookedFor | None = None
        self.is_over = False
        """Whether it has read all that is its own."""
        self.built: Rows | None = None
        """Those of `take_early`, made into columns."""
        self._fault: Noise | None = None
        self._part: LogPart | None = None

    @property
    def is_last(self) -> bool:
        return self.mark.end == _END_OF_FILE or self._fault is not None

    def read(self) -> Segment:
        if self.start is not None:
            looked_for = self._feed().looked_for()
            self.looked_for = LookedFor(*looked_for) if looked_for and not self._fault else None
        return self

    def read_on(self, mark: Mark) -> None:
        self.mark = mark
        self._feed()

    def take(self) -> Rows:
        """The rows so far."""
        part = self._part or self._feed()
        if self.is_over:
            part.close(self._fault)
        rows = part.take(self.mark.cut if self.is_over and not self.is_last else None)
        rows.move_down(self.lines_before)
        return rows

    def take_early(self) -> Rows | None:
        """The rows that are true if the cut at its start holds, with their lines counted from there."""
        return self._part.take(self.mark.cut) if self._part else None

    def copy(self) -> Segment:
        """One without the rows, which can be pickled. It reads its bytes again if they are needed."""
        other = copy.copy(self)
        other._part = None
        return other

    def _feed(self) -> LogPart:
        file = self.file.file
        if self._part is None:
            self.position, self._fault = self.start or 0, None
            self._part = self.file.part_at(self.position)
        try:
            end = min(self.mark.end, file.size or 0)
            for chunk in () if self._fault else file.chunks_between(file.open(), self.position, end):
                self._part.feed(chunk)
                self.position += len(chunk)
        except (OSError, DecodingError) as error:
            self._fault = interruption_for(error)
        open_at_cut = self._part.open_at_cut()
        self.open_at_cut = OpenAtCut(*open_at_cut) if open_at_cut and open_at_cut[0] == self.mark.cut else None
        return self._part


def may_be_cut(file: PlainFile) -> bool:
    """Whether its start is plain text in no envelope. Other files are read in order."""
    with suppress(OSError, DecodingError):
        if file.file.is_plain():
            (part := file.part_at(0)).feed(file.file.open()(0, _WARM_UP_BYTES))
            return not part.has_met_envelope()
    return False


def segments_of(file: PlainFile, ends: Iterable[int]) -> Iterator[Segment]:
    """Segments that end near these offsets, of which the last is the file's size. None is read yet."""

    def marks() -> Iterator[Mark]:
        # While it is held open, the file can be rotated and removed with no harm.
        read = file.file.open()
        yield Mark(0, 0)
        for (before, offset), (_, after) in pairwise(pairwise([0, *ends])):
            yield _probe(file, read, offset, min(offset - before, after - offset) // 2)
        yield Mark(None, _END_OF_FILE)

    return (Segment(file, first.cut, last) for first, last in pairwise(marks()))


def _probe(file: PlainFile, read: ReadAt, offset: int, reach: int) -> Mark:
    start = offset - min(reach, _WARM_UP_BYTES)
    try:
        warm_up = read(start, offset - start)
        line_start = warm_up.find(b"\n") + 1
        part = file.part_at(start + line_start)
        part.feed(warm_up[line_start:])
        end = offset + min(reach, _SEARCH_BYTES)
        for at in range(offset, end, _PROBE_BLOCK_BYTES):
            used = part.feed_to_cut(read(at, min(_PROBE_BLOCK_BYTES, end - at)))
            if used is not None and (open_at_cut := part.open_at_cut()):
                return Mark(open_at_cut[0], at + used)
            if used is not None:
                break
    except OSError, DecodingError:
        pass  # the segment that holds these bytes will meet it too, and report it
    return Mark(None, offset)


def in_order(segments: Iterable[Segment]) -> Iterator[Segment]:
    """Of segments that have been read, those whose rows are true: each comes again until it `is_over`."""
    rest, ahead = iter(segments), deque[Segment]()

    def later() -> Iterator[Segment]:
        yield from list(ahead)
        for segment in rest:
            ahead.append(segment)
            yield segment

    current = next(rest)
    while not current.is_last:
        following, open_at_cut = next(later()), current.open_at_cut
        current.is_over = open_at_cut is not None and _holds(open_at_cut, later())
        yield current
        ahead.popleft()
        if open_at_cut and current.is_over:
            following.lines_before, current = current.lines_before + open_at_cut.line - 1, following
        else:
            current.read_on(following.mark)
    current.is_over = True
    yield current


def _holds(open_at_cut: OpenAtCut, later: Iterator[Segment]) -> bool:
    if not (open_at_cut.silent or open_at_cut.has_lost_ids or open_at_cut.lost_until):
        return True
    ends = 0
    for segment in islice(later, _MAX_LOOKAHEAD):
        if segment.looked_for is None or segment.looked_for.touches(open_at_cut):
            return False
        ends += segment.looked_for.ends
        if ends >= _FORGOTTEN_AFTER_ENDS or segment.is_last:
            return True
    return False
