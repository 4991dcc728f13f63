"""Whether a response has lost its start, as after `tail` or rotation. No start, no complete.

A response that shows an opening of its own, or came with its HTTP status, is never doubted.
One that shows none has lost its start if

1. its answer has fewer bytes than tokens, reasoning aside, since no token is shorter than a byte; or
2. its first chunk came well after generation began, and its chunks are too few for its count; or
3. it was split from another on grounds that may be wrong, and its counts and times do not vouch for it.
"""

from streamfold.reference.formats.rules import Dialect
from streamfold.reference.response import window
from streamfold.reference.response.choice import Choice
from streamfold.reference.response.fold import Fold

_SPARE_TOKENS = 16
"""Servers count a few tokens that they never show: the end of the turn, and marks around thinking."""
_SPARE_RUNNING_TOKENS = 64
"""A running count may be ahead of the text."""
_SPARE_LEAD = 5
"""In whole streams, the first chunk came at most 3.5 tokens' time after generation began."""


def has_lost_start(fold: Fold) -> bool:
    if fold.start.is_doubted:
        return not vouches_for_start(fold)
    return not _shows_opening(fold) and (_has_too_few_bytes(fold) or _began_late(fold))


def is_start_unsure(fold: Fold) -> bool:
    """Whether its start may be lost, although nothing proves it."""
    is_short = (fold.figures.completion_tokens() or 0) > fold.streamed_bytes + _spare_tokens(fold)
    is_telling = fold.start.is_blank or not fold.had_role
    return not (
        fold.start.is_shown or fold.http_status is not None or (fold.start.has_role and (is_telling or not is_short))
    )


def _spare_tokens(fold: Fold) -> int:
    # A server that swallows a call which it cannot parse sends nothing but its last record.
    may_hide_call = fold.record_count == 1 and fold.has_request_window
    return _SPARE_TOKENS + window.TOKENS_AROUND_A_CALL * (len(fold.all_calls) + may_hide_call)


def vouches_for_start(fold: Fold) -> bool:
    """Whether it shows its start, or its counts and times vouch for it."""
    fits = has_enough_chunks(fold) if _spanned_tokens(fold) is None else not _has_long_lead(fold)
    return fold.start.is_shown or fold.start.is_call_first or fits


def has_enough_chunks(fold: Fold) -> bool:
    """Whether its chunks can account for its count."""
    tokens, spare = window.exact_tokens(fold), 1 if _spanned_tokens(fold) is None else _SPARE_LEAD
    return tokens is not None and tokens <= window.most_tokens_in(fold, fold.chunk_count) + spare


def _shows_opening(fold: Fold) -> bool:
    start = fold.start
    # A role on every chunk says nothing, but then hidden reasoning must be ruled out before counts can.
    can_count = Dialect.COUNTS_EXACTLY in fold.dialect or "reasoning" in fold.figures
    return (
        start.is_shown
        or fold.http_status is not None
        # A server may swallow the text before a call.
        or (start.is_call_first and (fold.has_request_window or start.has_role))
        or (start.has_role and (start.is_blank or not (fold.had_role and can_count)))
        or (fold.record_count == 1 and fold.carrier != "event" and not fold.has_request_window)
    )


def _has_too_few_bytes(fold: Fold) -> bool:
    spare, start = _spare_tokens(fold), fold.start
    # A running count on the first chunk shows at once what came before, unless the server's tools ran then.
    ahead = start.first_tokens - start.first_bytes - spare
    is_short = fold.shown_tokens > fold.streamed_bytes + spare and (not start.first_tokens or ahead > 0)
    is_late = ahead > _SPARE_RUNNING_TOKENS and "tool_prompt" not in fold.figures
    is_excused = Dialect.HIDES_REASONING in fold.dialect or any(map(_is_withheld, fold.choices.values()))
    return (is_short or is_late) and not is_excused


def _is_withheld(choice: Choice) -> bool:
    """Whether some of its tokens may be in no text."""
    was_stopped = choice.meaning == "filter" or (choice.meaning != "stop" and choice.is_empty and bool(choice.reason))
    return choice.has_media or was_stopped


def _spanned_tokens(fold: Fold) -> float | None:
    """How many tokens' time its records span."""
    tokens, span, seconds = window.exact_tokens(fold), window.span_seconds(fold), fold.figures.get("generation_seconds")
    return tokens * span / seconds if tokens and span and seconds else None


def lead_tokens(fold: Fold) -> float | None:
    """How many tokens' time passed between the start of generation and its first record."""
    tokens, spanned = window.exact_tokens(fold), _spanned_tokens(fold)
    return None if tokens is None or spanned is None else tokens - spanned


def _has_long_lead(fold: Fold) -> bool:
    """Whether the first record came well after generation began."""
    held_back = (fold.start.first_bytes + window.argument_bytes(fold)) / 2
    return (lead_tokens(fold) or 0) > held_back + _SPARE_LEAD


def _began_late(fold: Fold) -> bool:
    """A long lead is a loss only if the chunks kept the model's pace, and are too few for the count."""
    return _has_long_lead(fold) and (_spanned_tokens(fold) or 0) >= fold.chunk_count / 2 and not has_enough_chunks(fold)
