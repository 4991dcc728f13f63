"""Ollama's records name no response, so chunks are taken to be one until a last record says which can be its own.

The chunks are kept, to be folded again if not all can. Their times come from a wall clock, which may step, so
time alone splits nothing: chunks from before the request's window are another response's only if the count agrees.
"""

from typing import NamedTuple

from streamfold.reference import time
from streamfold.reference.records.items import Record
from streamfold.reference.response.fold import Fold
from streamfold.reference.response.ollama import window
from streamfold.reference.response.problems import PendingNoise, is_damage

_SPARE_MICROSECONDS = 100_000
_STEADY_TOKENS = 3


class Entry(NamedTuple):
    record: Record
    held_noise: list[PendingNoise]
    """What came since the chunk before."""
    follows_cut: bool
    """Since then another response came and went, or a torn line was glued to this one."""


def entry_for(record: Record, fold: Fold, was_overtaken: bool) -> Entry:
    is_glued = any(held.noise.action == "glued" and not held.is_unowned for held in fold.pending)
    return Entry(record, list(fold.pending), was_overtaken or is_glued)


def own_start(buffer: list[Entry], whole: Fold) -> int:
    """The first entry that is the last record's own; `whole` has them all."""
    served = window.window_of(whole)
    if served is None or whole.started is None:
        return 0
    times = [time.parse(entry.record.reading.time) for entry in buffer[:-1]]
    start = next((index for index, at in enumerate(times) if at is None or at in served), len(times))
    if start == 0 or buffer[start].follows_cut or window.has_too_many_chunks(whole):
        return start
    tail, older_end = Fold(), times[start - 1] or whole.started
    for entry in buffer[start:]:
        tail.apply(entry.record)
    seconds = (whole.figures.get(f"{part}_seconds", 0) for part in ("load", "prompt", "generation"))
    load, prompt, generation = (int(min(each, 1e9) * 1e6) for each in seconds)
    # The window begins among chunks that keep their pace, with no pause in which a request could have been read.
    steady_gap = _STEADY_TOKENS * generation // max(whole.chunk_count, 1)
    if tail.started and 0 < tail.started - older_end < min(steady_gap, load + prompt):
        return 0
    # Had the clock only stepped, the older chunks would fit between the start of the window and the tail.
    if tail.started and older_end - whole.started > tail.started - served.start - load + _SPARE_MICROSECONDS:
        return start
    return 0 if _count_joins(whole, tail, start == len(times)) else start


def _count_joins(whole: Fold, tail: Fold, is_tail_empty: bool) -> bool:
    """Whether the count is that of all the chunks, and not of those in the window."""
    tokens, older, lead = window.tokens_of(whole), whole.chunk_count - tail.chunk_count, window.lead_tokens(tail)
    # The token that stops an answer is in no chunk.
    chunks = tokens - any(choice.meaning == "stop" for choice in whole.choices.values())
    fits_answer = tail.thinking_count > 0 and chunks == whole.chunk_count - whole.thinking_count
    fits_answer &= chunks != tail.chunk_count - tail.thinking_count
    is_exact = chunks != tail.chunk_count and (whole.chunk_count in (chunks, tokens) or fits_answer)
    # An exact count is chance if a call hides tokens, or if the tail began too early for any chunk to precede it.
    if is_exact and not (tail.calls or (lead is not None and -2 <= lead < 0.9 * older - 0.5)):
        return True
    # Or the tail began about as late as the older chunks took, at one to three tokens each.
    has_room = chunks != tail.chunk_count and lead is not None and 0.75 * older + 0.75 <= lead < 3 * older + 16
    return not window.vouches_for_start(tail) and (has_room or is_tail_empty or window.has_enough_chunks(whole))


def split(buffer: list[Entry], whole: Fold) -> list[Fold]:
    """The responses that the entries are. If `whole` has ended, the last of them has that end."""
    start = own_start(buffer, whole) if whole.has_ended else len(buffer)
    if not any(entry.held_noise or entry.follows_cut for entry in buffer) and start in (0, len(buffer)):
        return [whole]
    pieces, piece = [], Fold(whole.http_status, whole.content_type, whole.head, label=whole.label)
    for index, (record, held_noise, follows_cut) in enumerate(buffer):
        if index in (0, start) or (index < start and follows_cut):
            own = [held for held in held_noise if _is_own(held, index, start, whole)]
            piece.pending = [held for held in held_noise if held not in own]
            if index > 0 or piece.pending:
                pieces.append(piece)
                piece = Fold(label=whole.label if index == 0 else None)
            piece.opening.is_doubted, held_noise = index > 0 and not follows_cut, own
        piece.pending = list(held_noise)
        piece.apply(record)
    # What followed the last record, or failed the response without being one.
    piece.pending = whole.pending
    for kind, detail, at in whole.problems:
        if kind == "server_error":
            piece.fail(detail, whole.error_code, at)
    return [*pieces, piece]


def _is_own(held: PendingNoise, index: int, start: int, whole: Fold) -> bool:
    """Whether noise just before the first chunk of a response was a part of it too."""
    at, served = time.parse(held.noise.time), window.window_of(whole)
    if index == start and at is not None and served is not None:
        return at in served
    has_every_token = whole.chunk_count >= window.tokens_of(whole) > 0
    may_be_chunk = index == start and held.noise.action != "glued" and not has_every_token
    return index == 0 and (may_be_chunk or not is_damage(held.noise) or held.noise.key is not None)
