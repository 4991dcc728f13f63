"""The open responses of a log, and how each comes to be given out."""

from collections import OrderedDict, deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

from streamfold._response.state import State
from streamfold.reference.formats.rules import Format
from streamfold.reference.framing import Position
from streamfold.reference.records.items import Record
from streamfold.reference.response import boundary, replay, window
from streamfold.reference.response.conclusion import conclude
from streamfold.reference.response.fold import Fold
from streamfold.reference.response.problems import PendingNoise, Status

MAX_SILENCE = 1024
"""A response that stays silent while this many others end is given up."""
MAX_OPEN = 4096
MAX_CANDIDATES = 64
"""How many of the latest responses a record without an id is offered to."""
_MAX_LEADING_UNKNOWN = 3
"""More events of unknown types than this, before any known one, are a stream of their own."""


class Key(NamedTuple):
    format: Format | None = None
    """`None` for a response that is only an error so far."""
    name: str = ""
    """The id or the model that tells the format's responses apart."""


@dataclass
class Open:
    fold: Fold = field(default_factory=Fold)
    buffer: list[replay.Entry] | None = None
    ends_seen: int = 0
    """How many responses had ended at its last record."""
    maybe_concurrent: list[Fold] = field(default_factory=list)
    """Responses of its format that were open when it began: they were cut off, or are concurrent."""
    is_superseded: bool = False
    """Another id followed while it was still blank."""

    @property
    def began(self) -> int:
        return self.fold.first.offset if self.fold.first else 0

    @property
    def offset(self) -> int:
        return self.fold.latest.offset if self.fold.latest else 0

    def flag_as_mixed(self, at: Position) -> None:
        """It and those that were open when it began have turned out to be concurrent."""
        for fold in (*self.maybe_concurrent, self.fold):
            if not fold.problems.has("mixed_responses"):
                fold.flag(Status.MALFORMED, "mixed_responses", at)


def stands_alone(unassigned: Fold) -> bool:
    """Whether what came outside any response is worth a response of its own."""
    return (
        unassigned.is_damaged
        or unassigned.status > Status.COMPLETE
        or bool(unassigned.body)
        or unassigned.unknown_count > _MAX_LEADING_UNKNOWN
    )


class Log:
    def __init__(self, limit: int) -> None:
        self.ready: deque[State] = deque()
        self.limit = limit
        """The most input that one response may have."""
        self.open: OrderedDict[Key, Open] = OrderedDict()
        """From the longest silent to the latest."""
        self.unassigned: Fold | None = None
        """What came outside any response: the next one's HTTP head, or a response's only remains."""
        self.ends = 0
        self.overtaking_offset = 0
        """Where the latest of the ended responses began. Those silent since before it were overtaken."""
        self.unowned_damage: PendingNoise | None = None
        """The latest damage that could be any response's."""
        self.is_done_owed = False
        """A response has been given out that may still send `[DONE]`."""
        self.lost: OrderedDict[Key, tuple[tuple[int, int] | None, int]] = OrderedDict()
        """The ids and the times of responses that were given up or mixed, with the count of ends then."""
        self.has_emitted = self.has_bystanders = False

    @property
    def latest(self) -> Open | None:
        return next(reversed(self.open.values()), None)

    def is_active(self, entry: Open) -> bool:
        return not entry.fold.has_ended and entry.offset >= self.overtaking_offset

    def active(self) -> Iterator[tuple[Key, Open]]:
        """The latest responses that have not been overtaken, latest first."""
        return (item for item in islice(reversed(self.open.items()), MAX_CANDIDATES) if self.is_active(item[1]))

    def latest_active(self, test: Callable[[Fold], object] = lambda fold: True) -> Key | None:
        return next((key for key, entry in self.active() if test(entry.fold)), None)

    def close(self, has_content: bool, here: Position) -> None:
        """Gives out all that is still open. `has_content` says that the input was not blank."""
        self.retire_oldest(len(self.open))
        unassigned, self.unassigned = self.unassigned or Fold(), None
        unassigned.unknown_count = max(unassigned.unknown_count, self.has_bystanders)
        if stands_alone(unassigned) or unassigned.head or (has_content and not self.has_emitted):
            self.emit(unassigned, here)

    def emit(self, fold: Fold, here: Position) -> None:
        self.has_emitted = True
        self.ready.append(conclude(fold, False, here))

    def retire_oldest(self, count: int) -> None:
        for _ in range(count):
            key, entry = self.open.popitem(last=False)
            self.retire(entry, key)

    def retire(self, entry: Open, key: Key | None) -> None:
        """Gives out a response that will get no more records."""
        fold, here = entry.fold, entry.fold.latest or Position(1, 0)
        for maybe_concurrent in entry.maybe_concurrent:
            self.emit(maybe_concurrent, here)
        has_fault = fold.is_damaged or fold.status > Status.COMPLETE or fold.has_http_error
        is_empty = (
            not fold.choices
            and fold.format is not None
            and fold.format.told_apart_by != "opening_event"
            and self.has_emitted
            and not fold.head
        )
        if (is_empty or (entry.is_superseded and boundary.is_still_blank(fold))) and not has_fault:
            return
        if key and key.name and fold.format and fold.format.opens_with_role and not fold.is_finished:
            self._lose(key, None)
        buffer = entry.buffer or []
        has_gaps = any(held_noise or was_overtaken for _, held_noise, was_overtaken in buffer)
        for piece in replay.split(buffer, fold, None) if has_gaps and fold.size <= self.limit else [fold]:
            self.emit(piece, here)

    def end_latest(self, record: Record | None) -> None:
        """The latest response has ended, with `record` if by one."""
        key, entry = self.open.popitem()
        first = entry.fold.first
        self.is_done_owed = record is not None and not entry.fold.has_request_window
        if entry.maybe_concurrent:
            # It waits: the format's next record shows whether the others were cut off or concurrent.
            entry.fold.has_ended, self.open[key] = True, entry
        elif record and entry.buffer and entry.fold.has_ended and entry.fold.size <= self.limit:
            first = self._end_by_window(key, entry.fold, entry.buffer, record)
        else:
            self.retire(entry, key)
        self._count_end(first)

    def _count_end(self, first: Position | None) -> None:
        """Counts the end of a response that began at `first`, and gives up the ones that were silent for too long."""
        self.ends += 1
        self.overtaking_offset = max(self.overtaking_offset, first.offset if first else 0)
        while self.open and self.ends - next(iter(self.open.values())).ends_seen >= MAX_SILENCE:
            self.retire_oldest(1)
        while self.lost and self.ends - next(iter(self.lost.values()))[1] >= MAX_SILENCE:
            self.lost.popitem(last=False)

    def _lose(self, key: Key, span: tuple[int, int] | None) -> None:
        self.lost[key] = span, self.ends
        self.lost.move_to_end(key)
        if len(self.lost) > MAX_OPEN:
            self.lost.popitem(last=False)

    def _end_by_window(self, key: Key, fold: Fold, buffer: list[replay.Entry], done: Record) -> Position | None:
        """Gives out what a last record makes of the chunks before it, and returns where its own began."""
        times, older = window.window_of(fold), list[Fold]()
        start = replay.own_start(buffer, fold, times) if times else 0
        if start or any(held_noise or was_overtaken for _, held_noise, was_overtaken in buffer):
            *older, fold = replay.split(buffer, fold, start)
        if times:
            span, _ = self.lost.get(key, (None, 0))
            holds_lost = span is not None and span[0] < times.stop and span[1] >= times.start
            is_whole_body = fold.record_count == 1 and done.reading.has_content()
            is_mixed = window.has_too_many_chunks(fold) or (holds_lost and not is_whole_body)
            if is_mixed:
                fold.flag(Status.MALFORMED, "mixed_responses", done.at)
            lost = [*older, fold] if is_mixed else older
            starts, ends = (
                [piece.started for piece in lost if piece.started],
                [piece.last_time for piece in lost if piece.last_time],
            )
            if starts and ends:
                self._lose(key, (min(starts), max(ends)))
        for piece in (*older, fold):
            self.emit(piece, done.at)
        return fold.first
