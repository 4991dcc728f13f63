"""Which response of a log owns what names none: an error, a `[DONE]`, damage."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice, takewhile

from streamfold._aside import Aside
from streamfold.reference.fold import boundary
from streamfold.reference.fold.log import MAX_CANDIDATES, Key, Log, Open
from streamfold.reference.fold.problems import Flaw
from streamfold.reference.fold.response import Fold
from streamfold.reference.formats.reading import WITH_CHOICES
from streamfold.reference.framing import Position
from streamfold.reference.framing.items import Record


def owner_of_error(log: Log) -> Key | None:
    """If several responses are interleaved, an error is nobody's."""
    key = log.latest_active()
    if key is None or (log.lobby and log.lobby.head):
        return None
    return key if sum(entry.offset >= log.open[key].began for _, entry in log.active()) == 1 else None


def owner_of_done(log: Log) -> Key | None:
    def senders() -> Iterator[tuple[Key, Open]]:
        return (item for item in reversed(log.open.items()) if _sends_done(item[1].fold))

    others = senders()
    latest = next(others, None)
    latest = latest if latest and log.is_active(latest[1]) else None
    if latest and (_is_waiting(latest[1].fold) or not latest[0][1]):
        key, entry = latest
        # Usage comes just before `[DONE]`, so a concurrent response that has it is further on.
        rivals = takewhile(lambda other: other[1].offset > entry.began, islice(others, MAX_CANDIDATES))
        further = (key for key, other in rivals if other.fold.is_finished and other.fold.completion_tokens is not None)
        return next(further, key) if entry.fold.completion_tokens is None else key
    if log.is_done_owed:
        log.is_done_owed = False
        return None
    return next((key for key, entry in senders() if _is_waiting(entry.fold)), latest[0] if latest else None)


def _sends_done(fold: Fold) -> bool:
    return not fold.has_ended and (fold.format in WITH_CHOICES or fold.has_failed)


def _is_waiting(fold: Fold) -> bool:
    return fold.is_finished or fold.has_failed


def owner_of_damage(log: Log, aside: Aside, at: Position) -> Key | None:
    named = ("openai-chat", aside.id)
    if aside.id and named in log.open and log.is_active(log.open[named]):
        return named
    if (flaw := Flaw(aside, at, is_suspicion=True)).is_damage:
        log.suspicion = flaw
    key = log.latest_active()
    if key is None or log.lobby:
        return None
    fold = log.open[key].fold
    is_other = aside.id and fold.format in WITH_CHOICES and fold.id and not fold.from_groq
    is_over = (boundary.is_settled(fold) or fold.has_failed) and aside.action not in ("text", "note")
    return None if is_other or is_over else key


def suspect(log: Log, entry: Open) -> None:
    """The response goes on, so damage of unknown owner since its last record may have been its own."""
    flaw, pending = log.suspicion, entry.fold.pending
    if flaw and entry.fold.latest and flaw.at.offset > entry.offset and all(own.at != flaw.at for own in pending):
        flaw.join(pending)


def claims(lobby: Fold, record: Record, is_ollama: bool) -> bool:
    """Whether the damage before a response's first record was the start of that response."""
    reading, damage = record.reading, [flaw for flaw in lobby.pending if flaw.is_damage]
    if not damage or lobby.first or lobby.has_failed:
        return False
    # Ollama's done record decides later.
    if is_ollama or (reading.id and any(flaw.aside.id == reading.id for flaw in lobby.pending)):
        return True
    was_cut_off = damage[-1].aside.action == "glued" or (damage[-1].is_torn and bool(damage[-1].aside.id))
    may_be_first = reading.has_role or reading.format in ("openai-completions", "gemini")
    is_first = boundary.opens(record) or reading.is_blank_opening() or boundary.is_hollow(record) or reading.fails
    return not (is_first or (may_be_first and was_cut_off))
