"""The open responses of a log, and how each comes to its end."""

from collections import OrderedDict, deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

from streamfold.reference.formats.rules import Format
from streamfold.reference.framing import Position
from streamfold.reference.response.fold import Fold
from streamfold.reference.response.ollama import replay, window
from streamfold.reference.response.problems import PendingNoise, Status

MAX_SILENCE = 1024
"""A response that stays silent while this many others end is given up."""
MAX_OPEN = 4096
MAX_CANDIDATES = 64
"""How many of the latest responses a record without an id is offered to."""
_MAX_LEADING_UNKNOWN = 3
"""More events of unknown types than this, before any known one, are a stream of their own."""


class ResponseKey(NamedTuple):
    format: Format | None = None
    """`None` for a response that is only an error so far."""
    name: str = ""


@dataclass
class Open:
    fold: Fold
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
        for fold in (*self.maybe_concurrent, self.fold):
            fold.flag("mixed_responses", at)


def stands_alone(unassigned: Fold) -> bool:
    """Whether what came outside any response is worth a response of its own."""
    has_fault = unassigned.is_damaged or unassigned.problems.status > Status.COMPLETE
    return has_fault or bool(unassigned.body) or unassigned.unknown_count > _MAX_LEADING_UNKNOWN


class Log:
    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.ready: deque[Fold] = deque()
        """Those that will get no more records, and await their verdict."""
        self.open: OrderedDict[ResponseKey, Open] = OrderedDict()
        """From the longest silent to the latest."""
        self.unassigned: Fold | None = None
        """What came outside any response: the next one's HTTP head, or a response's only remains."""
        self.ends = self.overtaking_offset = 0
        """The offset is where the latest of the ended responses began. Those silent since before it were overtaken."""
        self.unowned_damage: PendingNoise | None = None
        """The latest damage that could be any response's."""
        self.is_after_loss = True
        """What came last is nothing, damage, or a record of a response that has not finished."""
        self.is_done_owed = False
        """A response has been given out that may still send `[DONE]`."""
        self.lost: OrderedDict[ResponseKey, tuple[range, int]] = OrderedDict()
        """The responses that were cut off or mixed, each with its times and the count of ends then."""
        self.has_emitted = self.has_bystanders = False

    @property
    def latest(self) -> Open | None:
        return next(reversed(self.open.values()), None)

    def is_active(self, entry: Open) -> bool:
        return not entry.fold.has_ended and entry.offset >= self.overtaking_offset

    def active(self) -> Iterator[tuple[ResponseKey, Open]]:
        """The latest responses that have not been overtaken, latest first."""
        return (item for item in islice(reversed(self.open.items()), MAX_CANDIDATES) if self.is_active(item[1]))

    def latest_active(self, test: Callable[[Fold], object] = lambda fold: True) -> ResponseKey | None:
        return next((key for key, entry in self.active() if test(entry.fold)), None)

    def close(self, is_owed: bool) -> None:
        """Gives out all that is still open. `is_owed` makes an empty log give a response, as for a batch's item."""
        self.retire_oldest(len(self.open))
        unassigned, self.unassigned = self.unassigned or Fold(), None
        unassigned.unknown_count = max(unassigned.unknown_count, self.has_bystanders)
        if stands_alone(unassigned) or unassigned.head or (is_owed and not self.has_emitted):
            self.emit(unassigned)

    def emit(self, *folds: Fold) -> None:
        self.has_emitted |= bool(folds)
        self.ready += folds

    def retire_oldest(self, count: int) -> None:
        for _ in range(count):
            self.retire(*self.open.popitem(last=False))

    def retire(self, key: ResponseKey, entry: Open) -> Position | None:
        """Gives out a response that will get no more records, and returns where it began."""
        fold = entry.fold
        self.emit(*entry.maybe_concurrent)
        has_fault = fold.is_damaged or fold.problems.status > Status.COMPLETE or fold.has_http_error
        is_stray = not (fold.choices or fold.head) and bool(key.format and key.format.told_apart_by != "opening_event")
        if not has_fault and ((is_stray and self.has_emitted) or (entry.is_superseded and fold.is_still_blank)):
            return fold.first
        *lost, fold = replay.split(entry.buffer, fold) if entry.buffer and fold.size <= self.limit else [fold]
        self.emit(*lost, fold)
        served = window.window_of(fold) if entry.buffer and fold.has_ended else None
        if served and fold.latest:
            # The chunks that were taken for a cut-off response's may have been this one's.
            times, _ = self.lost.get(key, (range(0), 0))
            holds_lost = max(times.start, served.start) < min(times.stop, served.stop) and not fold.is_unstreamed
            if holds_lost or window.has_too_many_chunks(fold):
                fold.flag("mixed_responses", fold.latest)
                lost.append(fold)
            if stamps := [time for piece in lost for time in (piece.started, piece.last_time) if time]:
                self._lose(key, range(min(stamps), max(stamps) + 1))
        elif key.name and fold.format and fold.format.opens_with_role and not fold.is_finished:
            self._lose(key, range(0))
        return fold.first

    def _lose(self, key: ResponseKey, times: range) -> None:
        self.lost.pop(key, None)
        self.lost[key] = times, self.ends
        if len(self.lost) > MAX_OPEN:
            self.lost.popitem(last=False)

    def end_latest(self, is_done_owed: bool = False) -> None:
        """Counts its end, and gives up the responses that were silent for too long."""
        key, entry = next(reversed(self.open.items()))
        # If others were open when it began, it waits: the format's next record shows whether they were cut off.
        entry.fold.has_ended |= bool(entry.maybe_concurrent)
        first = entry.fold.first if entry.maybe_concurrent else self.retire(key, self.open.pop(key))
        self.ends, self.is_done_owed = self.ends + 1, is_done_owed
        self.overtaking_offset = max(self.overtaking_offset, first.offset if first else 0)
        while self.open and self.ends - next(iter(self.open.values())).ends_seen >= MAX_SILENCE:
            self.retire_oldest(1)
        while self.lost and self.ends - next(iter(self.lost.values()))[1] >= MAX_SILENCE:
            self.lost.popitem(last=False)
