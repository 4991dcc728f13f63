"""Rule 4: whether a response has its start, which `tail` or rotation may have cut off."""

from typing import Literal

from streamfold.reference.formats.rules import Dialect, Format
from streamfold.reference.response.fold import Fold
from streamfold.reference.response.ollama import window

Start = Literal["shown", "unsure", "lost"]


def start_of(fold: Fold, rules: Format) -> Start:
    opening = fold.opening
    if opening.is_doubted:
        return "shown" if window.vouches_for_start(fold) else "lost"
    if shows_opening(fold):
        return "shown"
    if window.began_late(fold):
        return "lost"
    # llama.cpp loses the role with a first token that ends inside a character.
    was_held_back = not opening.first_piece.isascii()
    was_held_back &= 0 < (fold.figures.completion_tokens() or 0) <= window.most_tokens_in(fold, fold.chunk_count) + 2
    # Azure's first choice has only its filter's results.
    needs_no_role = opening.is_blank or was_held_back or Dialect.OMITS_ROLE in fold.dialect
    if opening.has_role or needs_no_role or not rules.opens_with_role:
        return "shown"
    return "lost" if opening.follows_loss else "unsure"


def shows_opening(fold: Fold) -> bool:
    """Whether nothing can have come before its first record. OpenRouter's role on every chunk does not say so."""
    opening = fold.opening
    has_telling_role = opening.has_role and (opening.is_blank or not fold.had_role)
    # Ollama may swallow the text before a call.
    begins_with_call = opening.is_call_first and (fold.has_request_window or opening.has_role)
    return opening.is_shown or fold.http_status is not None or has_telling_role or begins_with_call
