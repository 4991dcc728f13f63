"""Whether the chunks before a last record are its own, by its counts and by when its request was being served."""

from streamfold.reference.response.fold import Fold

TOKENS_AROUND_A_CALL = 48
"""The most that a model's template puts around a call's name and arguments."""


def window_of(fold: Fold) -> range | None:
    """When the request that has just ended was being served."""
    if fold.last_time is None or "total_seconds" not in fold.figures:
        return None
    return range(fold.last_time - int(fold.figures["total_seconds"] * 1e6) - 1, fold.last_time + 1)


def span_seconds(fold: Fold) -> float | None:
    """From the first record to the last, where their times are fine enough."""
    span = fold.last_time - fold.started if fold.has_request_window and fold.last_time and fold.started else 0
    return span / 1e6 if span > 0 else None


def exact_tokens(fold: Fold) -> float | None:
    """The completion's count, of which 0 means unknown."""
    return fold.figures.get("completion") or None


def argument_bytes(fold: Fold) -> int:
    return sum(len(call.raw_arguments.data) for call in fold.all_calls)


def most_tokens_in(fold: Fold, chunks: int) -> int:
    """The most tokens that so many chunks can have held: a token that ends inside a character waits for the next."""
    texts = (text.data for choice in fold.choices.values() for text in choice.texts.values())
    held = sum(byte & 0xC0 == 0x80 for data in texts for byte in data)
    return chunks + held + argument_bytes(fold) + TOKENS_AROUND_A_CALL * len(fold.all_calls)


def has_too_many_chunks(fold: Fold) -> bool:
    """A server may think in a pass of its own and count only the next, which the rest must then account for."""
    tokens, answering = exact_tokens(fold), fold.chunk_count - fold.thinking_count
    return tokens is not None and (
        answering > tokens or fold.chunk_count > tokens > 2 * most_tokens_in(fold, answering) + 8
    )


def counts_exactly(fold: Fold, chunks: int) -> bool:
    """Whether so many chunks are one for each token, but for the token that stopped the answer."""
    return exact_tokens(fold) == chunks + any(choice.meaning == "stop" for choice in fold.choices.values())
