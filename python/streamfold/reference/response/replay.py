"""Where records name no response, chunks are taken to be one response until a last record says which can be its own.

The chunks are kept, to be folded again if not all can. Their times come from a wall clock, which may step, so
time alone splits nothing: chunks from before the request's window are another response's only if the count agrees.
"""

from typing import NamedTuple

from streamfold.reference import time
from streamfold.reference.records.items import Record
from streamfold.reference.response.fold import Fold
from streamfold.reference.response.problems import PendingNoise
from streamfold.reference.response.start import has_enough_chunks, lead_tokens, vouches_for_start
from streamfold.reference.response.window import counts_exactly, exact_tokens, has_too_many_chunks, window_of

_SPARE_MICROSECONDS = 100_000
_STEADY_TOKENS = 3


class Entry(NamedTuple):
    record: Record
    held_noise: list[PendingNoise]
    """What came since the chunk before."""
    was_overtaken: bool
    """Another response came and went since then."""


def own_start(buffer: list[Entry], whole: Fold, window: range) -> int:
    """The first entry that is the last record's own; `whole` has them all."""
    if whole.started is None or whole.started in window or len(buffer) < 2:
        return 0
    times = [time.parse(entry.record.reading.time) for entry in buffer[:-1]]
    start = next((index for index, at in enumerate(times) if at is None or at in window), len(times))
    if has_too_many_chunks(whole):
        return start
    tail = Fold()
    for entry in buffer[start:]:
        tail.apply(entry.record)
    older_end = times[max(start, 1) - 1]
    load, prompt, generation = (
        int(min(whole.figures.get(f"{part}_seconds", 0), 1e9) * 1e6) for part in ("load", "prompt", "generation")
    )
    # The window begins among chunks that keep their pace, with no pause in which a request could have been read.
    steady_gap = _STEADY_TOKENS * generation // max(whole.chunk_count, 1)
    if tail.started and older_end and 0 < tail.started - older_end < min(steady_gap, load + prompt):
        return 0
    # Had the clock only stepped, the older chunks would fit between the start of the window and the tail.
    older_span = (older_end or whole.started) - whole.started
    if tail.started and older_span > tail.started - window.start - load + _SPARE_MICROSECONDS:
        return start
    is_exact = not counts_exactly(whole, tail.chunk_count) and (
        counts_exactly(whole, whole.chunk_count)
        or exact_tokens(whole) == whole.chunk_count
        or (
            tail.thinking_count > 0
            and not counts_exactly(whole, tail.chunk_count - tail.thinking_count)
            and counts_exactly(whole, whole.chunk_count - whole.thinking_count)
        )
    )
    # Or the tail began about as late as the older chunks took, at one to three tokens each.
    lead, older_chunks = lead_tokens(tail), max(whole.chunk_count - tail.chunk_count, 0)
    has_room = lead is not None and 0.75 * older_chunks + 0.75 <= lead < 3 * older_chunks + 16
    has_room = has_room and not counts_exactly(whole, tail.chunk_count)
    # An exact count is chance if a call hides tokens, or if the tail began too early for any chunk to precede it.
    began_on_time = lead is not None and -2 <= lead < 0.9 * older_chunks - 0.5
    is_one_response = (is_exact and not (tail.all_calls or began_on_time)) or (
        not vouches_for_start(tail) and (has_room or start == len(times) or has_enough_chunks(whole))
    )
    return 0 if is_one_response else start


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
            piece.fail(detail, whole.error_code, at)
    piece.start.is_doubted = bool(start)
    return [*pieces, piece]


def _is_own(held: PendingNoise, start: int, whole: Fold) -> bool:
    """Whether damage just before the first chunk of a response was a chunk of it too."""
    at, window = time.parse(held.noise.time), window_of(whole)
    if at is not None and window is not None:
        return at in window
    has_every_token = whole.chunk_count >= (exact_tokens(whole) or float("inf"))
    return held.is_damage and start == 0 and held.noise.action != "glued" and not has_every_token
