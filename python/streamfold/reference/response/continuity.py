"""Rules 1 to 4, for a response that has ended: whether it shows that a part of it is missing."""

from typing import Literal

from streamfold.reference.formats.rules import PROMISES_OF_A_CALL, Dialect
from streamfold.reference.response.choice import Choice
from streamfold.reference.response.fold import Fold
from streamfold.reference.response.ollama import window
from streamfold.reference.response.order import SPARE_TOKENS


def start_of(fold: Fold) -> Literal["shown", "unsure", "lost"]:
    """`tail` or rotation may have cut the start off."""
    opening = fold.opening
    if opening.is_doubted:
        return "shown" if window.vouches_for_start(fold) else "lost"
    if _shows_opening(fold) or window.began_late(fold):
        return "shown" if _shows_opening(fold) else "lost"
    # llama.cpp loses the role with a first token that ends inside a character.
    was_held_back = not opening.first_piece.isascii()
    was_held_back &= 0 < (fold.figures.completion_tokens() or 0) <= window.most_tokens_in(fold, fold.chunk_count) + 2
    # Azure's first choice has only its filter's results.
    needs_no_role = opening.is_blank or was_held_back or Dialect.OMITS_ROLE in fold.dialect
    if opening.has_role or needs_no_role or not fold.format.opens_with_role:
        return "shown"
    return "lost" if opening.follows_loss else "unsure"


def _shows_opening(fold: Fold) -> bool:
    """Whether nothing can have come before its first record. OpenRouter's role on every chunk does not say so."""
    opening = fold.opening
    has_telling_role = opening.has_role and (opening.is_blank or not fold.had_role)
    # Ollama may swallow the text before a call.
    begins_with_call = opening.is_call_first and (fold.format.has_request_window or opening.has_role)
    return opening.is_shown or fold.http_status is not None or has_telling_role or begins_with_call


def loss_in(fold: Fold) -> str | None:
    """The kind of problem, if there is a loss."""
    choices = fold.choices.values()
    if (Dialect.COUNTS_EXACTLY in fold.dialect or window.window_of(fold)) and window.has_too_many_chunks(fold):
        return "mixed_responses"
    if fold.is_restated or fold.is_unstreamed:
        return None
    if not (Dialect.HIDES_TOKENS in fold.dialect or any(map(_is_withheld, choices))) and _lacks_tokens(fold):
        return "missing_tokens" if _shows_opening(fold) else "missing_start"
    is_left_open = fold.order.open_blocks and any(choice.meaning == "stop" for choice in choices)
    if fold.order.has_gap or fold.order.has_stray_piece or is_left_open:
        return "missing_events"
    return "missing_call" if any(it.reason.lower() in PROMISES_OF_A_CALL and not it.calls for it in choices) else None


def _lacks_tokens(fold: Fold) -> bool:
    """Whether the server counted more than what arrived can explain. No token is shorter than a byte."""
    rules, calls, has_start = fold.format, len(fold.calls), _shows_opening(fold)
    if "answer" in fold.figures and not calls and len(fold.choices) == 1:
        return fold.order.has_jump
    is_all_shown = not rules.may_hide_reasoning or "reasoning" in fold.figures or Dialect.COUNTS_EXACTLY in fold.dialect
    is_plain = is_all_shown and not calls and bool(fold.texts("text"))
    is_countable = is_plain if has_start else is_all_shown or not fold.opening.has_role
    # Ollama swallows a call that it cannot parse, and then sends nothing but its last record.
    calls += rules.has_request_window and fold.record_count == 1
    size = sum(map(len, fold.texts())) + window.argument_bytes(fold)
    # A chat stream that starts in the middle of its thinking, where a role should stand, is not hiding that.
    lacks_role = rules.opens_with_role and not (fold.opening.has_role or has_start)
    shows_reasoning = lacks_role and fold.texts("thinking")
    tokens = (fold.figures.completion_tokens() or 0) if shows_reasoning else fold.figures.answer_tokens()
    # A stream without its role, or with neither an opening nor any text, is likely a tail, and gets half the margin.
    spare = SPARE_TOKENS // (2 if lacks_role or not (size or has_start) else 1) + window.TOKENS_AROUND_A_CALL * calls
    return (is_countable and tokens > size + spare) or window.has_too_few_chunks(fold)


def _is_withheld(choice: Choice) -> bool:
    """Whether some of its tokens may be in no text."""
    is_unusual = bool(choice.reason) and choice.meaning != "stop" and (choice.meaning != "length" or choice.is_empty)
    return choice.has_media or is_unusual
