"""Rules 1 to 3, for a response that has ended: whether its own figures show that a part of it is missing."""

from streamfold.reference.formats.rules import PROMISES_OF_A_CALL, Dialect, Format
from streamfold.reference.response.choice import Choice
from streamfold.reference.response.fold import Fold
from streamfold.reference.response.ollama import window
from streamfold.reference.response.order import SPARE_TOKENS
from streamfold.reference.response.start import shows_opening


def loss_in(fold: Fold, rules: Format) -> str | None:
    """The kind of problem, if there is a loss."""
    choices = fold.choices.values()
    counts_chunks = Dialect.COUNTS_EXACTLY in fold.dialect or window.window_of(fold)
    if counts_chunks and window.has_too_many_chunks(fold):
        return "mixed_responses"
    if fold.is_restated or fold.is_unstreamed:
        return None
    if _lacks_tokens(fold, rules):
        return "missing_tokens" if shows_opening(fold) else "missing_start"
    is_left_open = fold.order.open_blocks and any(choice.meaning == "stop" for choice in choices)
    if fold.order.has_gap or fold.order.has_stray_piece or is_left_open:
        return "missing_events"
    is_owed = any(choice.reason.lower() in PROMISES_OF_A_CALL and not choice.calls.list for choice in choices)
    return "missing_call" if is_owed else None


def _lacks_tokens(fold: Fold, rules: Format) -> bool:
    """Whether the server counted more than what arrived can explain. No token is shorter than a byte."""
    choices, calls = fold.choices.values(), len(fold.all_calls)
    if Dialect.HIDES_TOKENS in fold.dialect or any(map(_is_withheld, choices)):
        return False
    if "answer" in fold.figures and not calls and len(choices) == 1:
        return fold.order.has_jump
    if rules.has_request_window and window.has_too_few_chunks(fold):
        return True
    is_all_shown = not rules.may_hide_reasoning or "reasoning" in fold.figures or Dialect.COUNTS_EXACTLY in fold.dialect
    if shows_opening(fold):
        is_countable = is_all_shown and not calls and any(choice.texts["text"].data for choice in choices)
    else:
        is_countable = is_all_shown or not fold.opening.has_role
    # Ollama swallows a call that it cannot parse, and then sends nothing but its last record.
    calls += rules.has_request_window and fold.record_count == 1
    size = sum(choice.text_bytes for choice in choices) + window.argument_bytes(fold)
    # A chat stream that starts in the middle of its thinking, where a role should stand, is not hiding that.
    lacks_role = rules.opens_with_role and not (fold.opening.has_role or shows_opening(fold))
    shows_reasoning = lacks_role and any(choice.texts["thinking"].data for choice in choices)
    tokens = (fold.figures.completion_tokens() or 0) if shows_reasoning else fold.figures.answer_tokens()
    # A stream with neither an opening nor any text is likely the last chunk of one, as `tail` leaves it.
    spare = SPARE_TOKENS if size or shows_opening(fold) else SPARE_TOKENS // 2
    return is_countable and tokens > size + spare + window.TOKENS_AROUND_A_CALL * calls


def _is_withheld(choice: Choice) -> bool:
    """Whether some of its tokens may be in no text."""
    is_unusual = bool(choice.reason) and choice.meaning != "stop" and (choice.meaning != "length" or choice.is_empty)
    return choice.has_media or is_unusual
