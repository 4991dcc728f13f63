"""Whether a record continues a response or begins another. One response and a log ask alike."""

from __future__ import annotations

from streamfold.reference import time
from streamfold.reference.formats.reading import WITH_CHOICES, family
from streamfold.reference.records.items import IN_ARRAY, Record
from streamfold.reference.response.fold import Fold


def opens(record: Record) -> bool:
    """Whether it can only be the first of its response."""
    reading, carrier = record.reading, record.carrier
    return reading.opens or carrier == "first_element" or (reading.is_whole and carrier != "event")


def is_misplaced(record: Record) -> bool:
    """Only Gemini sends its records as an array."""
    return record.carrier in IN_ARRAY and not record.reading.fails and record.reading.format != "gemini"


def has_no_choice(record: Record) -> bool:
    """Whether a record with no choice could be a vendor's afterthought."""
    reading = record.reading
    if reading.format is None:
        return reading.is_typed and not reading.fails
    return (
        reading.format in (*WITH_CHOICES, "gemini")
        and not (reading.has_choice or reading.fails)
        and reading.ending == "no"
    )


def is_lone_role(fold: Fold) -> bool:
    """Whether it holds one chunk that gave the role and nothing else."""
    return fold.opened_blank and fold.record_count == 1 and not fold.has_failed


def has_last_candidate(fold: Fold) -> bool:
    """Whether it is a Gemini response that can have no more candidates."""
    has_usage = "prompt" in fold.figures or fold.completion_tokens is not None
    was_blocked = all(choice.is_empty for choice in fold.choices.values())
    return fold.format == "gemini" and fold.is_finished and (has_usage or was_blocked)


def is_out_of_turn(fold: Fold, record: Record) -> bool:
    """Blocks come one at a time and count up, so a record that breaks that order is another response's."""
    last, started = fold.last_block, [op[1] for op in record.reading.ops if op[0] == "block"]
    if started:
        return fold.is_in_block or (last is not None and last >= started[0])
    return record.reading.within not in (None, last if fold.is_in_block else None)


def has_failed_for_good(fold: Fold, record: Record) -> bool:
    """Whether an error has ended it: only a few formats send more after one."""
    may_go_on = record.carrier == "event" and fold.format in (None, "openai-responses", *WITH_CHOICES)
    return fold.has_failed and not may_go_on


def shares_format(fold: Fold, record: Record) -> bool:
    own, other = fold.format, record.reading.format
    if own is None or other is None or own == other:
        return True
    return family(own) == family(other) and (fold.only_family_known or record.reading.only_family_known)


def is_ended_by(fold: Fold, record: Record, was_overtaken: bool = False) -> bool:
    """Whether a record of the same format, with no id that says otherwise, begins another response.

    `was_overtaken` says that another response came and went since this one's last record.
    """
    reading = record.reading
    if opens(record):
        return fold.format is not None and not (fold.only_family_known and not fold.choices)
    if fold.format == "gemini":
        return reading.has_choice and has_last_candidate(fold)
    if fold.format not in WITH_CHOICES:
        return False
    if any(index in fold.choices and fold.choices[index].reason for index in reading.choices_added_to()):
        return True
    is_known = any(op[0] == "choice" and op[1] in fold.choices for op in reading.ops)
    if not reading.has_role or (fold.had_role and not was_overtaken) or not is_known:
        return False
    # Ollama has only 999 ids. Elsewhere it takes a second opening chunk.
    is_reused_id = fold.from_ollama and time.parse(reading.time) != fold.last_time
    opens_again = not fold.had_role and fold.opened_blank and len(fold.choices) == 1 and reading.is_blank_opening()
    return is_reused_id or opens_again


def takes_other_id(fold: Fold, other_id: str, record: Record) -> bool:
    """Whether a record whose id is not this response's belongs to it all the same."""
    if not other_id or not fold.id:
        return not fold.choices or not record.reading.has_role
    # Groq changes ids within a response.
    from_groq = fold.from_groq or fold.model.startswith("groq/")
    return from_groq and not record.reading.has_role and fold.model == (record.reading.model or "")
