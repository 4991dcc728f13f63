"""When a request was being served, as its last record tells."""

from __future__ import annotations

from streamfold.reference.records.items import Record
from streamfold.reference.response.fold import Fold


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
