"""Whether a record continues a response. One response and a log ask alike, and split only on proof:

1. A record that can only be a first begins a response, unless it repeats the opening event under the same id.
   One that only could be a first does so if it names another response after content, or follows the finish reason.
2. Under one id, neither a finish reason nor a repeated role ends anything. A role begins a new response only if
   the old one had finished and another has come and gone since, or if the server reuses ids and the time shows it.
3. Without ids, a choice that starts again after the response has finished begins a new one, unless its counts run on.
4. A chunk without a role, under a new id, goes on with a response that showed its role and has never repeated an id.
"""

from streamfold.reference.formats.reading import Reading
from streamfold.reference.formats.rules import Dialect
from streamfold.reference.records.items import Record
from streamfold.reference.response.figures import figures_in
from streamfold.reference.response.fold import UNKNOWN, Fold
from streamfold.reference.response.ollama import quirks
from streamfold.reference.response.opening import is_blank_opening, opens


def name_in(reading: Reading) -> str:
    """The id or the model that tells the responses of its format apart."""
    return {"id": reading.id, "model": reading.model}.get((reading.format or UNKNOWN).told_apart_by) or ""


def continues(fold: Fold, name: str, record: Record, was_overtaken: bool = False) -> bool:
    """`name` is what the response goes by, and `was_overtaken` says that another has come and gone since."""
    own, other = fold.format, record.reading.format
    if own is UNKNOWN or other is None:
        return True
    is_sibling = own.family == other.family and (fold.only_family_known or record.reading.only_family_known)
    new_name, is_by_model = name_in(record.reading), own.told_apart_by == "model"
    takes_name = not (name and new_name) if is_by_model else _takes_other_id(fold, new_name, record.reading)
    is_alike = (own == other or is_sibling) and (new_name == name or takes_name)
    return is_alike and not _begins_another(fold, record, was_overtaken)


def _begins_another(fold: Fold, record: Record, was_overtaken: bool) -> bool:
    reading, choices = record.reading, fold.choices.values()
    if opens(record):
        is_repeat = reading.opens and reading.ending == "never" and fold.id == reading.id != ""
        # A gateway may keep the line alive with a bare `response.in_progress` before the opening event.
        is_idle = not choices and (fold.only_family_known or (fold.opening.is_shown and not fold.has_opened))
        return not (is_idle or (is_repeat and not (fold.has_failed or any(choice.reason for choice in choices))))
    if reading.shows_start and reading.ending == "never":
        return fold.is_finished or (reading.id not in (None, "", fold.id) and not fold.is_empty)
    if not any(op[0] == "choice" and op[1] in fold.choices for op in reading.ops):
        return False
    if fold.id:
        has_left = was_overtaken and fold.is_finished
        return reading.has_role and (has_left or quirks.reuses_id(fold, record, was_overtaken))
    if is_blank_opening(record) and not fold.had_role:
        return fold.is_finished or (fold.opening.has_role and fold.opening.is_blank and len(choices) == 1)
    if not fold.looks_over:
        return reading.has_role and fold.is_finished and reading.has_content()
    counts = {name: value for name, value, _ in figures_in(reading)}
    runs_on = counts.get("prompt") == fold.figures.get("prompt")
    runs_on &= counts.get("answer", 0) > fold.figures.get("answer", float("inf"))
    return (reading.has_role or reading.has_content() or fold.has_last_candidate) and not runs_on


def _takes_other_id(fold: Fold, other_id: str, reading: Reading) -> bool:
    if other_id == fold.id != "" or not fold.choices:
        return other_id in ("", fold.id) or not fold.id
    is_same_model = not reading.model or fold.model in ("", reading.model)
    if reading.has_role or not is_same_model or (fold.is_finished and reading.has_content()):
        return False
    if not other_id:
        return not reading.has_content() or fold.format.ends_by == "done_marker"
    return Dialect.CHANGES_IDS in fold.dialect or (fold.opening.has_role and not fold.has_repeated_id)


def is_afterthought(record: Record) -> bool:
    """Whether it has no choice, and so could be a vendor's afterthought to a response that has ended."""
    reading = record.reading
    if reading.format is None:
        return record.carrier == "event" or reading.is_ping
    return reading.format.told_apart_by == "id" and not reading.has_choice
