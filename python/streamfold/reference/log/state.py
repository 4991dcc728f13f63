"""The open responses of a log, and how each comes to its end."""

from collections import OrderedDict, deque
from dataclasses import dataclass, field
from itertools import islice

from streamfold.reference.formats.rules import Format
from streamfold.reference.framing import Position
from streamfold.reference.response.fold import Fold
from streamfold.reference.response.label import Label
from streamfold.reference.response.ollama import replay, window
from streamfold.reference.response.problems import PendingNoise

MAX_SILENCE = 1024
"""A response that stays silent while this many others end is given up."""
MAX_OPEN = 4096
MAX_CANDIDATES = 64
"""How many of the latest responses a record without an id is offered to."""
_MAX_LEADING_UNKNOWN = 3
"""More events of unknown types than this, before any known one, are a stream of their own."""

type ResponseKey = tuple[Format | None, str]
"""A format and a name. A response that is only an error so far has neither."""


@dataclass
class Open:
    key: ResponseKey
    fold: Fold
    buffer: list[replay.Entry] | None = None
    ends_seen: int = 0
    """How many responses had ended at its last record."""
    maybe_concurrent: list[Fold] = field(default_factory=list)
    """Responses of its format that were open when it began: they were cut off, or are concurrent."""
    is_superseded: bool = False
    """Another id followed while it was still blank."""

    def overlaps(self, later: Open) -> bool:
        """Whether it has had a record since the other began."""
        return offset_of(self.fold.latest) > offset_of(later.fold.first)


def offset_of(at: Position | None) -> int:
    return at.offset if at else 0


def stands_alone(unassigned: Fold) -> bool:
    """Whether what came outside any response is worth a response of its own."""
    has_fault = unassigned.is_damaged or unassigned.problems.fault or unassigned.body
    return bool(has_fault) or unassigned.unknown_count > _MAX_LEADING_UNKNOWN


class Log:
    def __init__(self, limit: int) -> None:
        self.limit, self.label, self.ready = limit, Label(), deque[Fold]()
        """The label is that of the line being read. Those that are ready await their verdict."""
        self.open = OrderedDict[ResponseKey, Open]()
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
        self.lost = OrderedDict[ResponseKey, tuple[range, int]]()
        """The responses that were cut off or mixed, each with its times and the count of ends then."""
        self.has_emitted = self.has_bystanders = False

    def is_active(self, entry: Open) -> bool:
        return not entry.fold.has_ended and offset_of(entry.fold.latest) >= self.overtaking_offset

    def active(self) -> list[Open]:
        """The latest responses that have not been overtaken, latest first."""
        return list(filter(self.is_active, islice(reversed(self.open.values()), MAX_CANDIDATES)))

    def hold(self) -> Fold:
        self.unassigned = self.unassigned or Fold(label=self.label)
        return self.unassigned

    def close(self, is_owed: bool) -> None:
        """Gives out all that is still open. `is_owed` makes an empty log give a response, as for a batch's item."""
        self.retire_oldest(len(self.open))
        self.hold().unknown_count = max(self.hold().unknown_count, self.has_bystanders)
        if (is_owed and not self.has_emitted) or self.hold().head or stands_alone(self.hold()):
            self.release()

    def release(self) -> None:
        self.emit(self.hold())
        self.unassigned = None

    def emit(self, *folds: Fold) -> None:
        self.has_emitted |= bool(folds)
        self.ready += folds

    def retire_oldest(self, count: int) -> None:
        for entry in list(islice(self.open.values(), max(count, 0))):
            self.retire(entry)

    def retire(self, entry: Open) -> int:
        """Gives out a response that will get no more records, and returns the offset where it began."""
        fold, key = entry.fold, self.open.pop(entry.key).key
        self.emit(*entry.maybe_concurrent)
        has_fault = fold.is_damaged or fold.problems.fault or fold.has_http_error
        is_stray = not (fold.choices or fold.head) and fold.format.told_apart_by != "opening_event"
        if not has_fault and ((is_stray and self.has_emitted) or (entry.is_superseded and fold.is_still_blank)):
            return offset_of(fold.first)
        *lost, fold = replay.split(entry.buffer, fold) if entry.buffer and fold.size <= self.limit else [fold]
        self.emit(*lost, fold)
        lost_times = range(0) if key[1] and fold.format.opens_with_role and not fold.is_finished else None
        if fold.latest and (served := window.window_of(fold)):
            # The chunks that were taken for a cut-off response's may have been this one's.
            times, _ = self.lost.get(key, (range(0), 0))
            holds_lost = max(times.start, served.start) < min(times.stop, served.stop) and not fold.is_unstreamed
            if holds_lost or window.has_too_many_chunks(fold):
                fold.flag("mixed_responses", fold.latest)
                lost.append(fold)
            stamps = [time for piece in lost for time in (piece.started, piece.last_time) if time]
            lost_times = range(min(stamps), max(stamps) + 1) if stamps else None
        if lost_times is not None:
            self.lost.pop(key, None)
            self.lost[key] = lost_times, self.ends
        if len(self.lost) > MAX_OPEN:
            self.lost.popitem(last=False)
        return offset_of(fold.first)

    def end(self, entry: Open, is_done_owed: bool = False) -> None:
        """Counts its end, and gives up the responses that were silent for too long."""
        # If others were open when it began, it waits: the format's next record shows whether they were cut off.
        entry.fold.has_ended |= bool(entry.maybe_concurrent)
        began = offset_of(entry.fold.first) if entry.maybe_concurrent else self.retire(entry)
        self.ends, self.is_done_owed = self.ends + 1, is_done_owed
        self.overtaking_offset = max(self.overtaking_offset, began)
        while self.open and self.ends - next(iter(self.open.values())).ends_seen >= MAX_SILENCE:
            self.retire_oldest(1)
        while self.lost and self.ends - next(iter(self.lost.values()))[1] >= MAX_SILENCE:
            self.lost.popitem(last=False)
