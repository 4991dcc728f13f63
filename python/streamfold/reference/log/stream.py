"""The lines of one key: their bodies go to a log of their own, and the rest onto the responses that come out."""

from collections.abc import Iterator
from typing import Any

from streamfold._noise import Noise
from streamfold._noise.captures import NoiseReader
from streamfold._response.state import State
from streamfold.reference import formats
from streamfold.reference.framing import Input, Position
from streamfold.reference.log.envelope import Line
from streamfold.reference.log.labels import Labels
from streamfold.reference.log.routing import Router
from streamfold.reference.records.finder import RecordFinder
from streamfold.reference.records.items import Record
from streamfold.reference.records.long_lines import noise_for
from streamfold.reference.response.fold import is_blank_opening, opens
from streamfold.reference.text import as_json, bytes_of
from streamfold.reference.time import time_in
from streamfold.reference.unwrap.pieces import JoinedLine

_MAX_LINES_AFTER_DAMAGE = 64
"""A response that first shows within this many lines after a torn one may have begun there."""


class Stream:
    def __init__(self, key: str | None, limits: tuple[int, int], noise_reader: NoiseReader) -> None:
        self.log = Router(limits[1])
        self.labels = Labels(key, self.log)
        self.latest: Position | None = None
        """Where its latest line stands."""
        self.was_given_up = False
        """An earlier stream of its key was given up before its end."""
        self._loss: tuple[str, Position] | None = None
        """Bytes were lost, so that its next response is not whole."""
        self._early_damage: tuple[Noise, Position] | None = None
        """Damage that came while it had no response open, and so may have been the start of its next."""
        self._suspected: Position | None = None
        """Damage that has been reported already, and matters here only if a response claims it."""
        self._next_number = 0
        self._has_emitted = False
        self._text, self._within = Input(), _Within(self)
        self._finder = RecordFinder(self._text, limits[0], self._within, noise_reader)

    def record(self, record: Record, time: str) -> None:
        """Takes in a record of a line that was written at `time`."""
        self._judge_start(record)
        self.log.record(record)
        self.labels.note_record(record, time)

    def _judge_start(self, record: Record) -> None:
        """Whatever was lost before a record that opens no response was the start of that response."""
        if self.was_given_up and not opens(record):
            self._loss = self._loss or ("missing_start", record.at)
        if self._early_damage:
            noise, at = self._early_damage
            if noise.key is not None and opens(record):
                self.log.noise(noise, at)
            elif noise.key is not None or not (opens(record) or is_blank_opening(record)):
                self._loss = self._loss or ("lost_bytes", at)
        self.was_given_up, self._early_damage = False, None

    def begin_line(self, line: Line, at: Position, status: int | None) -> None:
        """Takes in all of a line but its body and its error."""
        if line.number is not None:
            self._count_line(line.number, line, at)
        self.latest, before = at, self.labels.status
        self.labels.note_line(line, status)
        if status and status >= 300 and status != before:
            self.noise(Noise("head", detail=str(status)), line.time, at)

    def _count_line(self, number: int, line: Line, at: Position) -> None:
        if self.latest:
            self._loss = self._loss or (None if number == self._next_number else ("lost_bytes", at))
        elif number == 0:
            self.labels.requested = time_in(line.time)
        elif number > 1:  # line 0 has no body, so that one may be missing
            self._loss = "missing_start", at
        self._next_number = number + 1

    def noise(self, noise: Noise, time: str, at: Position) -> None:
        if noise.action != "skip":
            self.labels.mark(at, time)
            self.log.noise(noise, at)

    def own_damage(self, noise: Noise, at: Position) -> None:
        """Takes in a damaged line that shows its key."""
        if self.log.open:
            self.log.noise(noise, at)
        elif not self._early_damage or self._early_damage[0].key is None:
            self._early_damage = noise, at

    def suspect(self, noise: Noise, at: Position, here: Position) -> None:
        """Takes in damage that shows no key, if it could have been a line of its own before the one that is `here`."""
        if self.latest and self.latest.offset >= at.offset:
            return
        if self.log.open:
            self._suspected = at
            self.log.noise(noise, at)
        elif here.line - at.line <= _MAX_LINES_AFTER_DAMAGE:
            self._early_damage = self._early_damage or (noise, at)

    def body(self, line: Line, at: Position) -> None:
        if isinstance(line.body, dict):
            self.record(Record(as_json(line.body), formats.read(line.body, ""), "bare", at), line.time)
            return
        text, unit = bytes_of(line.body), line.wrapping.unit
        self._text.unread += text + b"\n" * (unit in ("line", "response") and not text.endswith(b"\n"))
        self._finder.prefix.is_implied = unit == "line"
        self._within.time = line.time
        self._finder.step()

    def output_line(self, line: JoinedLine) -> None:
        """Takes in a line of a program's output, which a container runtime had wrapped."""
        self.latest, self._within.time = line.place.at, line.stamp.decode("latin-1")
        if noise := noise_for(line):
            return self.noise(noise, self._within.time, line.place.at)
        self._text.unread += line.text + b"\n"
        self._finder.prefix.is_implied = True
        self._finder.step()

    def end_text(self) -> None:
        self._text.is_last, self._within.time = True, ""
        self._finder.step()

    def error(self, error: Any, line: Line) -> None:
        """Takes in an error, which may say nothing."""
        reading, at, ready = formats.read({"error": error}, ""), self.latest, self.log.ready
        if not (reading.fails and at):
            return
        has_ended_here = bool(ready)
        self.record(Record(as_json({"error": error}), reading, "bare", at), line.time)
        # The line's body may have ended its response, which has failed all the same.
        if has_ended_here and len(ready) > 1 and ready[-1].format is None:
            failure, answer = ready.pop(), ready[-1]
            if answer.error is None:
                problems = [*answer.problems, ("server_error", failure.error or "", *at)]
                ready[-1] = answer._replace(
                    status="error", error=failure.error, error_code=failure.error_code, problems=problems
                )

    def close(self, is_owed: bool) -> None:
        """With `is_owed`, a response comes out even if it held none."""
        self.end_text()
        if self._early_damage and self._early_damage[0].key is not None:
            self.log.noise(*self._early_damage)
        is_owed = is_owed or bool(self._loss or self.labels.requested)
        self.log.close(is_owed and not self._has_emitted, self.latest or Position(1, 0))

    def take(self) -> Iterator[State]:
        """The responses that have ended."""
        while self.log.ready:
            state = self.log.ready.popleft()
            if not state.record_count and (state.line, state.byte_offset) == self._suspected:
                continue
            self._has_emitted, state = True, self.labels.put_on(state)
            if self._loss and self._loss[0] not in [problem[0] for problem in state.problems]:
                state = as_malformed(state, *self._loss)
            # Numbered lines are all one reply's.
            self._loss = self._loss if self._next_number else None
            yield state


def as_malformed(state: State, kind: str, at: Position) -> State:
    status = "error" if state.status == "error" else "malformed"
    return state._replace(status=status, problems=[*state.problems, (kind, "", *at)])


class _Within:
    """Takes what is found in the text of a body, and places it in the line that holds that."""

    def __init__(self, stream: Stream) -> None:
        self._stream, self.time = stream, ""
        self.done_marker, self.array_end = stream.log.done_marker, stream.log.array_end

    def _next_place(self) -> Position:
        """A log orders by offset, so each item of the line stands a byte after the one before."""
        at = self._stream.latest or Position(1, 0)
        self._stream.latest = Position(at.line, at.offset + 1)
        return at

    def record(self, record: Record) -> None:
        self._stream.record(record._replace(at=self._next_place()), self.time)

    def noise(self, noise: Noise, at: Position) -> None:
        self._stream.noise(noise, self.time, self._next_place())

    def is_full(self) -> bool:
        return False
