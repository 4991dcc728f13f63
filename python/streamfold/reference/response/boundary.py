"""Whether a record continues a response or begins another. One response and a log ask alike. Split only on proof:

1. A record that can only be a first begins a response, unless it repeats the opening event under the same id.
   One that only could be a first does so if it names another response after content, or follows the finish reason.
2. Under one id, neither a finish reason nor a repeated role ends anything. A role begins a new response only if
   the old one had finished and another has come and gone since, or if the server reuses ids and the time shows it.
3. Without ids, a choice that starts again after the response has finished begins a new one, unless its counts run on.
4. A chunk without a role, under a new id, goes on with a response that showed its role and has never repeated an id.
"""

from streamfold.reference import time
from streamfold.reference.formats.rules import Dialect
from streamfold.reference.records.items import Record
from streamfold.reference.response.fold import Fold, figure_in, is_blank_opening, opens

_PAUSE, _LONG_PAUSE = 30_000_000, 600_000_000
"""Under a reused id, a pause of this many microseconds splits an overtaken response. A long one leaves no doubt."""


def is_afterthought(record: Record) -> bool:
    """Whether it has no choice, and so could be a vendor's afterthought to a response that has ended."""
    reading = record.reading
    if reading.format is None:
        return not reading.fails and (record.carrier == "event" or reading.is_ping)
    return (
        reading.format.told_apart_by == "id" and not (reading.has_choice or reading.fails) and reading.ending == "never"
    )


def is_still_blank(fold: Fold) -> bool:
    """Whether it has a choice, but nothing in it yet."""
    is_blank = all(choice.is_empty and not choice.reason for choice in fold.choices.values())
    return fold.ends_by == "done_marker" and bool(fold.choices) and is_blank and not fold.has_failed


def _looks_over(fold: Fold) -> bool:
    """Whether it has finished, and has its counts or was blocked, so that nothing more need come."""
    choices = fold.choices.values()
    has_usage = "prompt" in fold.figures or fold.figures.completion_tokens() is not None
    is_finished = fold.is_finished and not any(choice.is_reopened for choice in choices)
    return is_finished and (has_usage or all(choice.is_empty for choice in choices))


def has_last_candidate(fold: Fold) -> bool:
    """Whether it looks over, in a format that has no other end."""
    rules = fold.format
    return (
        rules is not None and rules.ends_by == "finish_reason" and not rules.has_trailing_counts and _looks_over(fold)
    )


def is_out_of_turn(fold: Fold, record: Record) -> bool:
    """Blocks count up, and only the latest gets content, so a record that breaks that order is another response's."""
    last, index = fold.last_block, record.reading.within
    if index is None:
        return last is not None and any(
            op[0] == "block" and op[1] < last + bool(fold.open_blocks) for op in record.reading.ops
        )
    return not fold.open_blocks or last is None or index > last or (index < last and record.reading.has_content())


def has_failed_for_good(fold: Fold, record: Record) -> bool:
    """Whether an error has ended it: only a few formats send more after one."""
    may_go_on = record.carrier == "event" and (fold.format is None or fold.format.goes_on_after_error)
    return fold.has_failed and not may_go_on


def shares_format(fold: Fold, record: Record) -> bool:
    own, other = fold.format, record.reading.format
    if own is None or other is None or own == other:
        return True
    return own.family == other.family and (fold.only_family_known or record.reading.only_family_known)


def is_ended_by(fold: Fold, record: Record, was_overtaken: bool = False) -> bool:
    """Whether a record of the same format, with no id that says otherwise, begins another response.

    `was_overtaken` says that another response came and went since this one's last record.
    """
    reading, has_reason = record.reading, any(choice.reason for choice in fold.choices.values())
    if opens(record):
        is_repeat = reading.opens and reading.ending == "never" and fold.id == reading.id != ""
        goes_on = (is_repeat and not (fold.has_failed or has_reason)) or (fold.only_family_known and not fold.choices)
        return fold.format is not None and not goes_on
    if reading.shows_start and reading.ending == "never":
        is_other = reading.id not in (None, "", fold.id) and not all(
            choice.is_empty for choice in fold.choices.values()
        )
        return is_other or (fold.format is not None and fold.format.needs_opening and fold.is_finished)
    if not (has_reason or reading.has_role) or not any(
        op[0] == "choice" and op[1] in fold.choices for op in reading.ops
    ):
        return False
    if not fold.id:
        return _starts_again(fold, record)
    pause = (_pause_before(fold, record) or 0) if Dialect.REUSES_IDS in fold.dialect else 0
    # Where only the first chunk has a role, all have the same time. Elsewhere the clock may have stepped.
    has_waited = was_overtaken and (pause > _PAUSE or is_still_blank(fold))
    is_reused = pause > 0 and (not fold.had_role or fold.is_finished or has_waited)
    return reading.has_role and ((was_overtaken and fold.is_finished) or is_reused)


def _starts_again(fold: Fold, record: Record) -> bool:
    reading, answer = record.reading, figure_in(record, "answer")
    is_running = figure_in(record, "prompt") == fold.figures.get("prompt") and (answer or 0) > fold.figures.get(
        "answer", float("inf")
    )
    may_begin = reading.has_role or reading.has_content() or has_last_candidate(fold)
    opens_again = (fold.start.is_blank and len(fold.choices) == 1) or fold.is_finished
    return (
        (_looks_over(fold) and may_begin and not is_running)
        or (reading.has_role and fold.is_finished and reading.has_content())
        or (opens_again and is_blank_opening(record) and not fold.had_role)
    )


def _pause_before(fold: Fold, record: Record) -> int | None:
    now = time.parse(record.reading.time)
    return None if now is None or fold.last_time is None else abs(now - fold.last_time)


def may_go_on_in(fold: Fold, record: Record) -> bool:
    """Whether only a pause says that the record, which has ended this response, begins another."""
    pause = _pause_before(fold, record)
    is_proved = not fold.had_role or opens(record) or fold.is_finished or is_still_blank(fold)
    return Dialect.REUSES_IDS in fold.dialect and not is_proved and pause is not None and pause <= _LONG_PAUSE


def takes_other_id(fold: Fold, other_id: str, record: Record) -> bool:
    """Whether a record whose id is not this response's belongs to it all the same."""
    reading = record.reading
    if not fold.choices:
        return not other_id or not fold.id
    is_same_model = not reading.model or fold.model in ("", reading.model)
    if reading.has_role or not is_same_model or (fold.is_finished and reading.has_content()):
        return False
    if not other_id or not fold.id:
        return fold.start.has_role if other_id else not reading.has_content() or fold.ends_by == "done_marker"
    return Dialect.CHANGES_IDS in fold.dialect or (fold.start.has_role and not fold.has_repeated_id)
