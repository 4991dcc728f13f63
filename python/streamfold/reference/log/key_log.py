"""The lines of one key: their bodies go to a log of their own, and the rest onto the responses in it."""

from collections.abc import Iterator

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
from streamfold.reference.response.fold import UNKNOWN, Fold
from streamfold.reference.response.label import Clock, Label, seconds_between
from streamfold.reference.response.opening import is_blank_opening, opens
from streamfold.reference.response.problems import PendingNoise
from streamfold.reference.text import as_json, bytes_of
from streamfold.reference.time import time_in

_MAX_LINES_AFTER_DAMAGE = 64
"""A response that first shows within this many lines after a torn one may have begun there."""


class KeyLog:
    """It is the sink for what is found in the text of its bodies, and places that in the line that holds it."""

    def __init__(self, key: str | None, limits: Limits, noise_reader: NoiseReader) -> None:
        self.key, self.log, self._text, self._clock = key, Router(limits[1]), Input(), Clock()
        self._finder = RecordFinder(self._text, limits[0], self, noise_reader)
        self.done_marker, self.array_end = self.log.done_marker, self.log.array_end
        self.latest, self.size, self._next_number, self._kept_names = Position(1, 0), 0, 0, list[str]()
        """Where its latest line stands, the bytes of all its lines, and the number that the next should have."""
        self.doubt: tuple[str, Position] | None = None
        """Something was lost. Unless the next record opens a response, it was the start of one."""
        self._loss: tuple[str, Position] | None = None

    @property
    def is_at_rest(self) -> bool:
        """Whether no response needs more of its lines."""
        has_half = self._next_number or self._text.unread or self.log.unassigned
        return not has_half and all(it.fold.looks_over and it.fold.carrier == "bare" for it in self.log.open.values())

    def written_at(self, time: str) -> KeyLog:
        """What comes next stands in a line with this time."""
        self.log.label = self.log.label._replace(time=time_in(time))
        return self

    def take_line(self, line: Line, at: Position, status: int | None) -> None:
        log, now, before = self.log, time_in(line.time), self.log.label
        if line.number is not None:
            # Line 0 is written as the request is sent. It has no body, so it may be missing.
            clock = self._clock if self._next_number else Clock(now, now if line.number == 0 else None)
            causes = {"cancelled": ("cancelled", ""), "failed": ("interrupted", line.exception or "no answer came")}
            self._clock = clock._replace(latest=now, problem=causes.get(line.cause or "", clock.problem))
            if line.number != self._next_number and (self.size or line.number > 1):
                self._loss = self._loss or ("lost_bytes" if self.size else "missing_start", at)
            self._next_number = line.number + 1
        log.is_after_loss &= line.number is None and line.wrapping.unit != "response"
        # Under a key, what one line has said holds until another says otherwise.
        old, self._kept_names = Label() if self.key is None else before, [name for name, _ in line.wrapping.keep]
        wait = seconds_between(now, time_in(line.first_token_time))
        log.label = Label(None, now, status or old.status, (old.meta or {}) | line.kept, wait)
        self.latest, self.size = at, self.size + line.size
        if status and status >= 300 and status != before.status:
            log.noise(Noise("head", detail=str(status)), at)
        if isinstance(line.body, dict) and line.has_body:
            self.take_record(Record(as_json(line.body), formats.read(line.body, ""), "bare", at))
        elif line.has_body or line.body == "":
            text, unit = bytes_of(line.body), line.wrapping.unit
            self.read(text + b"\n" * (unit != "piece" and not text.endswith(b"\n")), unit == "line")
        reading = formats.read({"error": line.error}, "")
        # The line's body may have ended its response, which has failed all the same.
        if reading.fails and log.ready and not log.open:
            log.ready[-1].fail(*describe_error(line.error), self.latest)
        elif reading.fails:
            self.take_record(Record(as_json({"error": line.error}), reading, "bare", self.latest))

    def read(self, text: bytes, has_implied_prefix: bool) -> None:
        self._text.unread += text
        self._finder.prefix.is_implied = has_implied_prefix
        self._finder.step()

    def end_text(self) -> None:
        self._text.is_last = True
        self.written_at("")._finder.step()

    def take_record(self, record: Record) -> None:
        self._loss, self.doubt = self._loss or (None if opens(record) or is_blank_opening(record) else self.doubt), None
        if record.reading.has_content():
            now = self._clock.latest
            self._clock = self._clock._replace(first_token=self._clock.first_token or now, last_token=now)
        self.log.record(record)

    def suspect(self, held: PendingNoise, here: Position) -> None:
        """Takes in damage that shows no key, if it could have been a line of this key before the one that is `here`."""
        is_new = not self.size or self.latest.offset < held.at.offset
        if is_new and self.log.open:
            self.log.unowned_damage = held
        elif is_new and here.line - held.at.line <= _MAX_LINES_AFTER_DAMAGE:
            self.doubt = self.doubt or ("lost_bytes", held.at)

    def close(self, is_owed: bool) -> KeyLog:
        self.end_text()
        self.log.close(is_owed or self._next_number > 0)
        return self

    def take(self) -> Iterator[Fold]:
        """The responses that have ended, with all that their lines say of them."""
        while self.log.ready:
            fold = self.log.ready.popleft()
            # A key's later lines may say what its first did not.
            label, now = fold.label or self.log.label, Label() if self.key is None else self.log.label
            status, fields = label.status or now.status, (now.meta or {}) | (label.meta or {})
            meta = fields.get(None, {name: fields[name] for name in self._kept_names if name in fields} or None)
            wait = None if fold.format is UNKNOWN else label.first_token_seconds
            fold.label = Label(self.key, label.time, status if (status or 0) < 300 else None, meta, wait, self._clock)
            if self._loss:
                fold.flag(*self._loss)
            # Numbered lines are all one reply's.
            self._loss = self._loss if self._next_number else None
            yield fold

    def record(self, record: Record) -> None:
        self.take_record(record._replace(at=self._next_place()))

    def noise(self, noise: Noise, at: Position) -> None:
        self.log.noise(noise, self._next_place())

    def _next_place(self) -> Position:
        """A log orders by offset, so each item of a line stands a byte after the one before."""
        at, self.latest = self.latest, self.latest._replace(offset=self.latest.offset + 1)
        return at

    def is_full(self) -> bool:
        return False
