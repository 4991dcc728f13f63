"""Which response of a log owns what names none: an error, a `[DONE]`, an unknown record, damage."""

from itertools import chain, islice, takewhile

from streamfold._noise import Noise
from streamfold.reference import formats
from streamfold.reference.formats.rules import Dialect
from streamfold.reference.framing import Position
from streamfold.reference.log.state import MAX_CANDIDATES, Log, Open
from streamfold.reference.records.items import Record
from streamfold.reference.response.boundary import is_afterthought
from streamfold.reference.response.fold import Fold
from streamfold.reference.response.opening import is_blank_opening, opens
from streamfold.reference.response.problems import PendingNoise, is_damage, is_loss


def owner_of_error(log: Log) -> Open | None:
    """If several responses are interleaved, an error is nobody's."""
    active = [] if log.unassigned and log.unassigned.head else log.active()
    return active[0] if active and not any(other.overlaps(active[0]) for other in active[1:]) else None


def owner_of_unknown(log: Log, record: Record) -> Open | None:
    if log.unassigned or not (active := log.active()):
        return None
    fold = active[0].fold
    is_framed_alike = (fold.carrier == "event") == (record.carrier == "event")
    return active[0] if is_framed_alike and not (fold.is_finished and fold.format.ends_by != "own_record") else None


def is_over(fold: Fold) -> bool:
    """Whether it lacks only the proof of its end, which the start of another response gives."""
    return fold.has_failed or fold.has_last_candidate


def is_waiting(fold: Fold) -> bool:
    """Whether its `[DONE]` is due."""
    return fold.is_finished or fold.has_failed or fold.has_final_counts


def owner_of_done(log: Log) -> Open | None:
    """A `[DONE]` goes to the first of these that there is:

    1. the latest response, if it waits for one or has no id; but to a concurrent one, if only that has its counts;
    2. nobody, if a response has just been given out that may still send one;
    3. the latest response that waits for one;
    4. the latest response, which is then cut off.
    """
    unended = (entry for entry in reversed(log.open.values()) if not entry.fold.has_ended)
    senders = (entry for entry in unended if entry.fold.format.ends_by == "done_marker" or entry.fold.has_failed)
    latest = next(senders, None)
    if latest and log.is_active(latest) and (is_waiting(latest.fold) or not latest.key[1]):
        # Usage comes just before `[DONE]`, so a concurrent response that has it is further on.
        rivals = takewhile(lambda other: other.overlaps(latest), islice(senders, MAX_CANDIDATES))
        finished = (other for other in rivals if other.fold.is_finished)
        return next((it for it in (latest, *finished) if it.fold.figures.completion_tokens() is not None), latest)
    if log.is_done_owed or not latest:
        log.is_done_owed = False
        return None
    waiting = (entry for entry in chain([latest], senders) if is_waiting(entry.fold))
    return next(waiting, latest if log.is_active(latest) else None)


def owner_of_noise(log: Log, noise: Noise, at: Position) -> Open | None:
    """The response whose id is readable in it, or else the latest, unless that is over or has another id.

    Damage that names no open response also counts against every response that goes on across it.
    """
    if noise.action == "error":
        return owner_of_error(log)
    log.is_after_loss |= is_loss(noise)
    for named in (log.open.get((rules, noise.id)) for rules in formats.ALL):
        if noise.id and named and log.is_active(named):
            return named
    log.unowned_damage = PendingNoise(noise, at, is_unowned=True) if is_loss(noise) else log.unowned_damage
    if log.unassigned or not (active := log.active()):
        return None
    fold = active[0].fold
    has_own_id = fold.format.ends_by == "done_marker" and fold.id and Dialect.CHANGES_IDS not in fold.dialect
    return None if (noise.id and has_own_id) or (is_damage(noise) and is_over(fold)) else active[0]


def claims(unassigned: Fold, record: Record, has_window: bool) -> bool:
    """Whether the damage before a response's first record was the start of that response.

    It was if it has that response's id or key. Otherwise it was, unless the record is plainly a first one, or could
    be one and the damage looks like the torn end of another response. With a request window, the last record decides.
    """
    reading, damage = record.reading, [held.noise for held in unassigned.pending if is_damage(held.noise)]
    if not damage or unassigned.first or unassigned.has_failed:
        return False
    is_named = any(noise.id == reading.id != "" or (noise.key is not None and not opens(record)) for noise in damage)
    was_cut_off = damage[-1].action == "glued" or (damage[-1].action == "torn" and bool(damage[-1].id))
    has_no_opening = reading.format and reading.format.told_apart_by == "id" and not reading.format.opens_with_role
    # Azure's first chunk has no choice, and unlike a last one no counts.
    is_preamble = is_afterthought(record) and not reading.ops
    is_first = opens(record) or is_blank_opening(record) or is_preamble or reading.fails
    return has_window or is_named or not (is_first or ((reading.has_role or has_no_opening) and was_cut_off))
