"""Ollama's native records name no response.

So chunks are taken to be one response until a done record says which of them can be its own. The chunks are
kept, to be folded again if not all can.
"""

from __future__ import annotations

from typing import NamedTuple

from streamfold.reference import time
from streamfold.reference.records.items import Record
from streamfold.reference.response.fold import Fold
from streamfold.reference.response.problems import PendingNoise
from streamfold.reference.response.window import starts_outside, window_of


class Entry(NamedTuple):
    record: Record
    held_noise: list[PendingNoise]
    """What came since the chunk before."""
    was_overtaken: bool
    """Another response came and went since then."""


def own_start(buffer: list[Entry], whole: Fold, window: range) -> int:
    """The first entry that is the done record's own; `whole` has them all, and the done record is the last."""
    times = [time.parse(entry.record.reading.time) for entry in buffer[:-1]]
    if not times or not starts_outside(whole, window, times[-1], buffer[-1].record):
        return 0
    return next((index for index, at in enumerate(times) if at is None or at in window), len(times))


def split(buffer: list[Entry], whole: Fold, start: int | None) -> list[Fold]:
    """Folds the entries again, as the responses that they are. Those from `start` are one response."""
    pieces, piece = [], Fold(whole.http_status, whole.content_type, whole.head)
    for index, (record, held_noise, was_overtaken) in enumerate(buffer):
        is_older = start is None or index < start
        is_cut = was_overtaken or any(held.noise.action == "glued" and not held.is_unowned for held in held_noise)
        if index == start or (is_older and (is_cut or index == 0)):
            own = [
                held
                for held in held_noise
                if (not is_older and _is_own(held, index, whole)) or (index == 0 and not held.is_damage)
            ]
            piece.pending = [held for held in held_noise if held not in own]
            if index > 0 or piece.pending:
                pieces.append(piece)
                piece = Fold()
            held_noise = own
        piece.pending = list(held_noise)
        piece.apply(record)
    # What followed the last record, or failed the response without being one.
    piece.pending = whole.pending
    for kind, detail, at in whole.problems.list:
        if kind == "server_error":
            piece.fail(detail, at)
    return [*pieces, piece]


def _is_own(held: PendingNoise, start: int, whole: Fold) -> bool:
    """Whether damage just before the first chunk of a response was a chunk of it too."""
    at, window = time.parse(held.noise.time), window_of(whole)
    if at is not None and window is not None:
        return at in window
    has_every_token = whole.chunk_count >= whole.figures.get("completion", float("inf"))
    return held.is_damage and start == 0 and held.noise.action != "glued" and not has_every_token
