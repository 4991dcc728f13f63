"""Ollama's native records name no response.

So chunks are taken to be one response until a done record says which of them can be its own. The chunks are
kept, to be folded again if not all can.
"""

from __future__ import annotations

from typing import NamedTuple

from streamfold.reference.fold import time
from streamfold.reference.fold.problems import Flaw
from streamfold.reference.fold.response import Fold
from streamfold.reference.framing.items import Record


def window_of(fold: Fold) -> range | None:
    """When the request that has just ended was being served."""
    if fold.last_time is None or "total_seconds" not in fold.figures:
        return None
    return range(fold.last_time - int(fold.figures["total_seconds"] * 1e6) - 1, fold.last_time + 1)


def has_too_many_chunks(fold: Fold) -> bool:
    return fold.chunk_count > fold.figures.get("completion", fold.chunk_count)


def starts_outside(fold: Fold, window: range, time_before_done: int | None, done: Record) -> bool:
    """Whether the first chunks are not the done record's own.

    Times alone do not show it: unless some chunk lies in the window or there are too many, the clock or the
    duration may be off.
    """
    if fold.started is None or fold.started in window:
        return False
    is_inside = time_before_done is not None and time_before_done in window
    return is_inside or done.reading.has_content() or has_too_many_chunks(fold)


class Entry(NamedTuple):
    record: Record
    flaws: list[Flaw]
    """What came since the chunk before."""
    is_seam: bool
    """Another response came and went since then."""


def own_start(journal: list[Entry], whole: Fold, window: range) -> int:
    """The first entry that is the done record's own; `whole` has them all, and the done record is the last."""
    times = [time.parse(entry.record.reading.time) for entry in journal[:-1]]
    if not times or not starts_outside(whole, window, times[-1], journal[-1].record):
        return 0
    return next((index for index, at in enumerate(times) if at is None or at in window), len(times))


def split(journal: list[Entry], whole: Fold, start: int | None) -> list[Fold]:
    """Folds the entries again, as the responses that they are. Those from `start` are one response."""
    pieces, piece = [], Fold(whole.http_status, whole.content_type, whole.head)
    for index, (record, flaws, is_seam) in enumerate(journal):
        is_older = start is None or index < start
        is_cut = is_seam or any(flaw.aside.action == "glued" and not flaw.is_suspicion for flaw in flaws)
        if index == start or (is_older and (is_cut or index == 0)):
            own = [
                flaw
                for flaw in flaws
                if (not is_older and _is_own(flaw, index, whole)) or (index == 0 and not flaw.is_damage)
            ]
            piece.pending = [flaw for flaw in flaws if flaw not in own]
            if index > 0 or piece.pending:
                pieces.append(piece)
                piece = Fold()
            flaws = own
        piece.pending = list(flaws)
        piece.apply(record)
    # What followed the last record, or failed the response without being one.
    piece.pending = whole.pending
    for kind, detail, at in whole.problems.list:
        if kind == "server_error":
            piece.fail(detail, at)
    return [*pieces, piece]


def _is_own(flaw: Flaw, start: int, whole: Fold) -> bool:
    """Whether damage just before the first chunk of a response was a chunk of it too."""
    at, window = time.parse(flaw.aside.time), window_of(whole)
    if at is not None and window is not None:
        return at in window
    has_every_token = whole.chunk_count >= whole.figures.get("completion", float("inf"))
    return flaw.is_damage and start == 0 and flaw.aside.action != "glued" and not has_every_token
