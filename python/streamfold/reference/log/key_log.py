"""The lines of one key: their bodies go to a log of their own, and the rest onto the responses in it."""

from collections.abc import Iterator
from copy import copy
from typing import Any

from streamfold._engine.decoder import Limits
from streamfold._noise import Noise
from streamfold._noise.captures import NoiseReader
from streamfold.reference import formats
from streamfold.reference.formats.errors import describe_error
from streamfold.reference.framing import Input, Position
from streamfold.reference.log.envelope import Line
from streamfold.reference.log.routing import Router
from streamfold.reference.records.finder import RecordFinder
from streamfold.reference.records.items import Record
from streamfold.reference.response.fold import Clock, Fold, Label, seconds_between
from streamfold.reference.response.opening import is_blank_opening, opens
from streamfold.reference.response.problems import PendingNoise
from streamfold.reference.text import as_json, bytes_of
from streamfold.reference.time import time_in

_MAX_LINES_AFTER_DAMAGE = 64
"""A response that first shows within this many lines after a torn one may have begun there."""


class KeyLog:
    """It is the sink for what is found in the text of its bodies, and places that in the line that holds it."""

    def __init__(self, key: str | None, limits: Limits, noise_reader: NoiseReader) -> None:
        self.log, self.label = Router(limits[1]), Label(key)
        self.done_marker, self.array_end = self.log.done_marker, self.log.array_end
        self.latest, self.time, self.size = Position(1, 0), "", 0
        """Where its latest line stands, the text that says when that was written, and the bytes of all its lines."""
        self.doubt: tuple[str, Position] | None = None
        """Something was lost. Unless the next record opens a response, it was the start of one."""
        self._loss: tuple[str, Position] | None = None
        self._next_number = 0
        self._clock: Clock | None = None
        self._kept_names: list[str] = []
        self._text = Input()
        self._finder = RecordFinder(self._text, limits[0], self, noise_reader)

    @property
    def is_at_rest(self) -> bool:
        """Whether no response needs more of its lines."""
        folds = [entry.fold for entry in self.log.open.values()]
        has_half = self._next_number or self._text.unread or self.log.unassigned
        return not has_half and all(fold.looks_over and fold.carrier == "bare" for fold in folds)

    def take_line(self, line: Line, at: Position, status: int | None) -> None:
        if line.number is not None:
            # Line 0 is written as the request is sent. It has no body, so it may be missing.
            self._clock = clock = self._clock or Clock(time_in(line.time), line.number == 0)
            clock.latest = time_in(line.time)
            if line.cause in ("cancelled", "failed"):
                failure = "interrupted", line.exception or "no answer came"
                clock.problem = ("cancelled", "") if line.cause == "cancelled" else failure
            if line.number != self._next_number and (self.size or line.number > 1):
                self._loss = self._loss or ("lost_bytes" if self.size else "missing_start", at)
            self._next_number = line.number + 1
        self.log.is_after_loss &= line.number is None and line.wrapping.unit != "response"
        # Under a key, what one line has said holds until another says otherwise.
        before, self._kept_names = self.label, [name for name, _ in line.wrapping.keep]
        old = Label() if before.key is None else before
        meta = (old.meta or {}) | line.kept | ({None: line.meta} if isinstance(line.meta, dict) else {})
        seconds = seconds_between(time_in(line.time), time_in(line.first_token_time))
        self.label = Label(
            old.key, None, status or old.status, meta, old.first_token_seconds if seconds is None else seconds
        )
        self.latest, self.time, self.size = at, line.time, self.size + line.size
        if status and status >= 300 and status != before.status:
            self.take_noise(Noise("head", detail=str(status)), at)
        if isinstance(line.body, dict) and line.has_body:
            self.take_record(Record(as_json(line.body), formats.read(line.body, ""), "bare", at))
        elif line.has_body or line.body == "":
            text, unit = bytes_of(line.body), line.wrapping.unit
            self.read(text + b"\n" * (unit != "piece" and not text.endswith(b"\n")), unit == "line")
        self._take_error(line.outcome if line.error is None and not line.has_body else line.error)

    def read(self, text: bytes, has_implied_prefix: bool) -> None:
        self._text.unread += text
        self._finder.prefix.is_implied = has_implied_prefix
        self._finder.step()

    def end_text(self) -> None:
        self._text.is_last, self.time = True, ""
        self._finder.step()

    def _take_error(self, error: Any) -> None:
        reading = formats.read({"error": error}, "")
        # The line's body may have ended its response, which has failed all the same.
        if reading.fails and self.log.ready and not self.log.open:
            self.log.ready[-1].fail(*describe_error(error), self.latest)
        elif reading.fails:
            self.take_record(Record(as_json({"error": error}), reading, "bare", self.latest))

    def take_record(self, record: Record) -> None:
        if not (opens(record) or is_blank_opening(record)):
            self._loss = self._loss or self.doubt
        if (clock := self._clock) and record.reading.has_content():
            clock.first_token, clock.last_token = clock.first_token or clock.latest, clock.latest
        self.doubt = None
        self.log.record(record)
        self._stamp(record.at)

    def take_noise(self, noise: Noise, at: Position) -> None:
        self.log.noise(noise, at)
        self._stamp(at)

    def _stamp(self, at: Position) -> None:
        """Labels what has just begun."""
        latest = self.log.latest
        for fold in filter(None, (latest.fold if latest else None, self.log.unassigned, *self.log.ready)):
            if fold.label is None or fold.first == at:
                fold.label = self.label._replace(time=time_in(self.time))

    def suspect(self, noise: Noise, at: Position, here: Position) -> None:
        """Takes in damage that shows no key, if it could have been a line of this key before the one that is `here`."""
        if self.size and self.latest.offset >= at.offset:
            return
        if self.log.open:
            self.log.unowned_damage = PendingNoise(noise, at, is_unowned=True)
        elif here.line - at.line <= _MAX_LINES_AFTER_DAMAGE:
            self.doubt = self.doubt or ("lost_bytes", at)

    def close(self, is_owed: bool) -> None:
        self.end_text()
        self.log.close(is_owed or bool(self._loss or self._clock))
        self._stamp(self.latest)

    def take(self) -> Iterator[Fold]:
        """The responses that have ended, with all that their lines say of them."""
        while self.log.ready:
            fold = self.log.ready.popleft()
            label, now = fold.label or Label(), Label() if self.label.key is None else self.label
            # A key's later lines may say what its first did not.
            status, fields = label.status or now.status, (now.meta or {}) | (label.meta or {})
            meta = fields.get(None, {name: fields[name] for name in self._kept_names if name in fields} or None)
            seconds = self.label.first_token_seconds if fold.format else None
            fold.label = Label(
                now.key, label.time, status if status and status < 300 else None, meta, seconds, copy(self._clock)
            )
            self.label = self.label._replace(first_token_seconds=None)
            if self._loss:
                fold.flag(*self._loss)
            # Numbered lines are all one reply's.
            self._loss = self._loss if self._next_number else None
            yield fold

    def record(self, record: Record) -> None:
        self.take_record(record._replace(at=self._next_place()))

    def noise(self, noise: Noise, at: Position) -> None:
        self.take_noise(noise, self._next_place())

    def _next_place(self) -> Position:
        """A log orders by offset, so each item of a line stands a byte after the one before."""
        at, self.latest = self.latest, self.latest._replace(offset=self.latest.offset + 1)
        return at

    def is_full(self) -> bool:
        return False
