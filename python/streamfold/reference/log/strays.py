"""Which response of a log owns what names none: an error, a `[DONE]`, damage."""

from collections.abc import Iterator
from itertools import islice, takewhile

from streamfold._noise import Noise
from streamfold.reference import formats
from streamfold.reference.formats.rules import Dialect
from streamfold.reference.framing import Position
from streamfold.reference.log.state import MAX_CANDIDATES, Key, Log, Open
from streamfold.reference.records.items import Record
from streamfold.reference.response import boundary
from streamfold.reference.response.fold import Fold, is_blank_opening, opens
from streamfold.reference.response.problems import PendingNoise


def owner_of_error(log: Log) -> Key | None:
    """If several responses are interleaved, an error is nobody's."""
    key = log.latest_active()
    if key is None or (log.unassigned and log.unassigned.head):
        return None
    return key if sum(entry.offset >= log.open[key].began for _, entry in log.active()) == 1 else None


def owner_of_done(log: Log) -> Key | None:
    """A `[DONE]` goes to the first of these that there is:

    1. the latest response, if it waits for one or has no id; but to a concurrent one, if only that has its counts;
    2. nobody, if a response has just been given out that may still send one;
    3. the latest response that waits for one;
    4. the latest response, which is then cut off.
    """

    def senders() -> Iterator[tuple[Key, Open]]:
        return (item for item in reversed(log.open.items()) if _sends_done(item[1].fold))

    others = senders()
    latest = next(others, None)
    latest = latest if latest and log.is_active(latest[1]) else None
    if latest and (_is_waiting(latest[1].fold) or not latest[0].name):
        key, entry = latest
        # Usage comes just before `[DONE]`, so a concurrent response that has it is further on.
        rivals = takewhile(lambda other: other[1].offset > entry.began, islice(others, MAX_CANDIDATES))
        further = (
            key
            for key, other in rivals
            if other.fold.is_finished and other.fold.figures.completion_tokens() is not None
        )
        return next(further, key) if entry.fold.figures.completion_tokens() is None else key
    if log.is_done_owed:
        log.is_done_owed = False
        return None
    return next((key for key, entry in senders() if _is_waiting(entry.fold)), latest[0] if latest else None)


def _sends_done(fold: Fold) -> bool:
    return not fold.has_ended and (fold.ends_by == "done_marker" or fold.has_failed)


def _is_waiting(fold: Fold) -> bool:
    return fold.is_finished or fold.has_failed or fold.has_final_counts


def owner_of_damage(log: Log, noise: Noise, at: Position) -> Key | None:
    """The response whose id is readable in it, or else the latest, unless that is over or has another id.

    Damage that names no open response also counts against every response that goes on across it.
    """
    for named in (Key(rules, noise.id) for rules in formats.ALL if rules.ends_by == "done_marker" and noise.id):
        if named in log.open and log.is_active(log.open[named]):
            return named
    if (held := PendingNoise(noise, at, is_unowned=True)).is_damage or noise.kind == "lost_bytes":
        log.unowned_damage = held
    key = log.latest_active()
    if key is None or log.unassigned:
        return None
    fold = log.open[key].fold
    is_other = noise.id and fold.ends_by == "done_marker" and fold.id and Dialect.CHANGES_IDS not in fold.dialect
    is_over = (boundary.has_last_candidate(fold) or fold.has_failed) and noise.action not in ("text", "note")
    return None if is_other or is_over else key


def suspect(log: Log, entry: Open) -> None:
    """The response goes on, so damage of unknown owner since its last record may have been its own."""
    held, pending = log.unowned_damage, entry.fold.pending
    if held and entry.fold.latest and held.at.offset > entry.offset and all(own.at != held.at for own in pending):
        held.join(pending)


def claims(unassigned: Fold, record: Record, has_window: bool) -> bool:
    """Whether the damage before a response's first record was the start of that response.

    It was if it has that response's id. Otherwise it was, unless the record is plainly a first one, or could be one
    and the damage looks like the torn end of another response.
    """
    reading, damage = record.reading, [held for held in unassigned.pending if held.is_damage]
    if not damage or unassigned.first or unassigned.has_failed:
        return False
    # Where there is a request window, the last record decides.
    if has_window or (reading.id and any(held.noise.id == reading.id for held in unassigned.pending)):
        return True
    was_cut_off = damage[-1].noise.action == "glued" or (damage[-1].is_torn and bool(damage[-1].noise.id))
    may_be_first = reading.has_role or bool(
        reading.format and reading.format.told_apart_by == "id" and not reading.format.opens_with_role
    )
    is_first = opens(record) or is_blank_opening(record) or boundary.is_afterthought(record) or reading.fails
    return not (is_first or (may_be_first and was_cut_off))
