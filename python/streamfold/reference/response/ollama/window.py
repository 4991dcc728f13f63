"""Ollama sends a chunk for each token, each with its time, and at last how long the request took and its count."""

from streamfold.reference.response.fold import Fold
from streamfold.reference.response.label import seconds_between

TOKENS_AROUND_A_CALL = 48
"""The most that a model's template puts around a call's name and arguments."""
_SPARE_LEAD = 5
"""In whole streams, the first chunk came at most 3.5 tokens' time after generation began."""


def window_of(fold: Fold) -> range | None:
    """When the request that has just ended was being served."""
    if not fold.format.has_request_window or fold.last_time is None or "total_seconds" not in fold.figures:
        return None
    return range(fold.last_time - int(fold.figures["total_seconds"] * 1e6) - 1, fold.last_time + 1)


def span_seconds(fold: Fold) -> float | None:
    return seconds_between(fold.started, fold.last_time) or None if fold.format.has_request_window else None


def tokens_of(fold: Fold) -> float:
    """The completion's count, of which 0 means unknown."""
    return fold.figures.get("completion", 0)


def most_tokens_in(fold: Fold, chunks: int) -> int:
    """The most tokens that so many chunks can have held: a token that ends inside a character waits for the next."""
    held = sum(byte & 0xC0 == 0x80 for data in fold.texts() for byte in data)
    return chunks + held + argument_bytes(fold) + TOKENS_AROUND_A_CALL * len(fold.calls)


def argument_bytes(fold: Fold) -> int:
    return sum(len(call.arguments.data) for call in fold.calls)


def has_too_many_chunks(fold: Fold) -> bool:
    """With `format`, Ollama thinks in a pass of its own and counts only the next, which the rest must account for."""
    tokens, answering = tokens_of(fold), fold.chunk_count - fold.thinking_count
    return answering > tokens > 0 or fold.chunk_count > tokens > 2 * most_tokens_in(fold, answering) + 8


def has_too_few_chunks(fold: Fold) -> bool:
    """Ollama's cloud, which gives no `eval_duration`, puts many tokens in a chunk, and a call hides those before it."""
    is_countable = fold.format.has_request_window and "generation_seconds" in fold.figures and not fold.calls
    return is_countable and fold.chunk_count > 0 and tokens_of(fold) > 1.5 * most_tokens_in(fold, fold.chunk_count) + 16


def has_enough_chunks(fold: Fold) -> bool:
    spare = 1 if lead_tokens(fold) is None else _SPARE_LEAD
    return 0 < tokens_of(fold) <= most_tokens_in(fold, fold.chunk_count) + spare


def lead_tokens(fold: Fold) -> float | None:
    """How many tokens' time passed between the start of generation and its first record."""
    tokens, span, seconds = tokens_of(fold), span_seconds(fold), fold.figures.get("generation_seconds")
    return tokens - tokens * span / seconds if tokens and span and seconds else None


def vouches_for_start(fold: Fold) -> bool:
    """Whether its first record came as generation began, or else its chunks account for its count."""
    lead, held_back = lead_tokens(fold), (len(fold.opening.first_piece) + argument_bytes(fold)) / 2
    fits = has_enough_chunks(fold) if lead is None else lead <= held_back + _SPARE_LEAD
    return fold.opening.is_shown or fold.opening.is_call_first or fits


def began_late(fold: Fold) -> bool:
    """A long lead is a loss only if the chunks kept the model's pace, and are too few for the count."""
    lead = lead_tokens(fold)
    has_kept_pace = lead is not None and tokens_of(fold) - lead >= fold.chunk_count / 2
    return has_kept_pace and not (vouches_for_start(fold) or has_enough_chunks(fold))
