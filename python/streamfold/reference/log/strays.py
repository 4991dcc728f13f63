"""Which response of a log owns what names none: an error, a `[DONE]`, an unknown record, damage."""

from itertools import chain, islice, takewhile

from streamfold._noise import Noise
from streamfold.reference import formats
from streamfold.reference.formats.rules import Dialect
from streamfold.reference.framing import Position
from streamfold.reference.log.state import MAX_CANDIDATES, Log, Open, ResponseKey
from streamfold.reference.records.items import Record
from streamfold.reference.response.boundary import is_afterthought
from streamfold.reference.response.fold import Fold
from streamfold.reference.response.opening import is_blank_opening, opens
from streamfold.reference.response.problems import PendingNoise


def owner_of_error(log: Log) -> ResponseKey | None:
    """If several responses are interleaved, an error is nobody's."""
    key = log.latest_active()
    if key is None or (log.unassigned and log.unassigned.head):
        return None
    return key if sum(entry.offset >= log.open[key].began for _, entry in log.active()) == 1 else None


def owner_of_unknown(log: Log, record: Record) -> ResponseKey | None:
    if log.unassigned or (key := log.latest_active()) is None:
        return None
    fold = log.open[key].fold
    is_framed_alike = (fold.carrier == "event") == (record.carrier == "event")
    return key if is_framed_alike and not (fold.is_finished and fold.ends_by != "own_record") else None


def is_over(fold: Fold) -> bool:
    """Whether it lacks only the proof of its end, which the start of another response gives."""
    return not fold.has_ended and (fold.has_failed or fold.has_last_candidate)


def is_waiting(fold: Fold) -> bool:
    """Whether its `[DONE]` is due."""
    return fold.is_finished or fold.has_failed or fold.has_final_counts


def owner_of_done(log: Log) -> ResponseKey | None:
    """A `[DONE]` goes to the first of these that there is:

    1. the latest response, if it waits for one or has no id; but to a concurrent one, if only that has its counts;
    2. nobody, if a response has just been given out that may still send one;
    3. the latest response that waits for one;
    4. the latest response, which is then cut off.
    """
    unended = ((key, entry) for key, entry in reversed(log.open.items()) if not entry.fold.has_ended)
    senders = ((key, entry) for key, entry in unended if entry.fold.ends_by == "done_marker" or entry.fold.has_failed)
    if not (latest := next(senders, None)):
        log.is_done_owed = False
        return None
    key, entry = latest
    if log.is_active(entry) and (is_waiting(entry.fold) or not key.name):
        # Usage comes just before `[DONE]`, so a concurrent response that has it is further on.
        rivals = takewhile(lambda other: other[1].offset > entry.began, islice(senders, MAX_CANDIDATES))
        further = (key for key, other in rivals if other.fold.is_finished and _has_count(other.fold))
        return key if _has_count(entry.fold) else next(further, key)
    if log.is_done_owed:
        log.is_done_owed = False
        return None
    waiting = (key for key, other in chain([latest], senders) if is_waiting(other.fold))
    return next(waiting, key if log.is_active(entry) else None)


def _has_count(fold: Fold) -> bool:
    return fold.figures.completion_tokens() is not None


def owner_of_noise(log: Log, noise: Noise, at: Position) -> ResponseKey | None:
    """The response whose id is readable in it, or else the latest, unless that is over or has another id.

    Damage that names no open response also counts against every response that goes on across it.
    """
    if noise.action in ("head", "same_head", "content_type", "error"):
        return owner_of_error(log) if noise.action == "error" else None
    held = PendingNoise(noise, at, is_unowned=True)
    log.is_after_loss |= held.is_loss
    for named in (ResponseKey(rules, noise.id) for rules in formats.ALL if rules.ends_by == "done_marker" and noise.id):
        if named in log.open and log.is_active(log.open[named]):
            return named
    if held.is_loss:
        log.unowned_damage = held
    if log.unassigned or (key := log.latest_active()) is None:
        return None
    fold = log.open[key].fold
    is_other = noise.id and fold.ends_by == "done_marker" and fold.id and Dialect.CHANGES_IDS not in fold.dialect
    return None if is_other or (held.is_damage and is_over(fold)) else key


def suspect(log: Log, entry: Open) -> None:
    """The response goes on, so damage of unknown owner since its last record may have been its own."""
    held, pending = log.unowned_damage, entry.fold.pending
    if held and entry.fold.latest and held.at.offset > entry.offset and all(own.at != held.at for own in pending):
        held.join(pending)


def claims(unassigned: Fold, record: Record, has_window: bool) -> bool:
    """Whether the damage before a response's first record was the start of that response.

    It was if it has that response's id or key. Otherwise it was, unless the record is plainly a first one, or could
    be one and the damage looks like the torn end of another response. With a request window, the last record decides.
    """
    reading, damage = record.reading, [held.noise for held in unassigned.pending if held.is_damage]
    if not damage or unassigned.first or unassigned.has_failed:
        return False
    if has_window or any(
        noise.id == reading.id != "" or (noise.key is not None and not opens(record)) for noise in damage
    ):
        return True
    was_cut_off = damage[-1].action == "glued" or (damage[-1].action == "torn" and bool(damage[-1].id))
    has_no_opening = reading.format and reading.format.told_apart_by == "id" and not reading.format.opens_with_role
    # Azure's first chunk has no choice, and unlike a last one no counts.
    is_preamble = is_afterthought(record) and not reading.ops
    is_first = opens(record) or is_blank_opening(record) or is_preamble or reading.fails
    return not (is_first or ((reading.has_role or has_no_opening) and was_cut_off))
