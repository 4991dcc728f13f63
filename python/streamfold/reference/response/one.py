"""Input that should hold one response."""

from collections import deque
from copy import deepcopy
from typing import Any

from streamfold._engine.decoder import Limits
from streamfold._noise import Noise
from streamfold._response.state import State
from streamfold._types import Delta
from streamfold.reference.framing import NOTHING, Input, Position
from streamfold.reference.records.finder import RecordFinder
from streamfold.reference.records.items import Record
from streamfold.reference.response import boundary
from streamfold.reference.response.fold import Fold
from streamfold.reference.response.ollama import replay
from streamfold.reference.response.opening import is_blank, opens
from streamfold.reference.response.verdict import conclude, judge_calls


class OneResponse:
    reads_torn_end = True

    def __init__(self, source: Input, limits: Limits, fold: Fold, deltas: bool, stops: tuple[bool, bool]) -> None:
        self._input, self._max_bytes, self._finder = source, limits[1], RecordFinder(source, limits[0], self)
        self._fold, self._deltas, self._buffer = fold, deque[Delta]() if deltas else None, list[replay.Entry]()
        self._stops_at_end, self._stops_at_fault = stops
        self._name = ""
        self._is_over = False
        """The server has said its last word, good or bad."""
        self._is_halted = False
        """Reading has stopped, so a missing end is not the input's fault."""
        self._is_closed = self._has_bystanders = self._is_too_large = False

    @property
    def is_done(self) -> bool:
        return self._is_over or self._is_halted or self._is_closed or self._fold.has_failed

    @property
    def wants_input(self) -> bool:
        return not (self._is_halted or self._is_closed or (self._is_over and self._stops_at_end))

    def is_full(self) -> bool:
        return bool(self._deltas) or not self.wants_input

    def step(self) -> Any:
        if len(self._input.unread) > (room := self._max_bytes - self._input.offset):
            del self._input.unread[room:]
            self._is_too_large = True
        self._input.is_last &= not self._is_too_large
        if not self.is_full():
            self._finder.step()
        if self._is_too_large and not self.is_full():
            self._refuse("response_too_large", self._input.at)
        if not self.wants_input:
            self._send_the_rest()
        return self._deltas.popleft() if self._deltas else NOTHING

    def close(self, interruption: Noise | None) -> None:
        if interruption:
            self.noise(interruption, self._input.at)
        self._is_closed = True
        self._send_the_rest()

    def state(self) -> State:
        """The response so far. The verdict uses up a fold, so it gets a copy."""
        # The calls go first and in order, or a long chain of twins would be copied by recursion.
        _, fold = deepcopy((self._fold.calls, self._fold), {id(self._fold.format): self._fold.format})
        fold.unknown_count += self._has_bystanders
        # Until the next record or the end, only corruption is known to be a fault.
        fold.pending = [held for held in fold.pending if self.is_done or held.noise.action == "corrupt"]
        return conclude(fold, self._is_halted or not self.is_done, Position(1, 0))

    def record(self, record: Record) -> None:
        fold, reading, name = self._fold, record.reading, boundary.name_in(record.reading)
        if reading.is_bystander and not fold.has_http_error:
            self._has_bystanders = True
            return None
        trails_error = fold.has_failed and reading.ending in ("marker", "if_finished") and not opens(record)
        if self._is_over and not (reading.fails or trails_error or boundary.is_afterthought(record)):
            return self._refuse("second_response", record.at)
        if boundary.continues(fold, self._name, record):
            if name not in ("", self._name) and fold.id:
                fold.note_other_id(name, record.at)
        # A gateway may keep the line alive with blank chunks under an id of its own.
        elif name and fold.is_still_blank and boundary.continues(fold, name, record):
            fold.id, fold.has_repeated_id = "", False
            fold.opening.has_role, fold.opening.is_blank = reading.has_role, is_blank(record)
        else:
            return self._refuse("second_response", record.at)
        self._name = name or self._name
        if fold.pending:
            fold.report_pending()
            if self._halts_at_fault():
                return None
        fold.apply(record, deltas=self._deltas)
        if fold.format.has_request_window and reading.format:
            self._buffer.append(replay.Entry(record, [], False))
            if fold.has_ended and replay.own_start(self._buffer, fold):
                self._refuse("second_response", record.at)
        if fold.is_over_after(record):
            self._is_over = True
            self._send_the_rest()
        self._halts_at_fault()
        return None

    def done_marker(self) -> None:
        if self._fold.format.ends_by == "done_marker" or self._fold.has_failed:
            self.array_end()

    def array_end(self) -> None:
        self._fold.end()
        self._is_over = True
        self._send_the_rest()
        self._halts_at_fault()

    def noise(self, noise: Noise, at: Position) -> None:
        if noise.action == "head" and (self._fold.first or self._fold.head):
            self._refuse("second_response", at)
        else:
            self._is_halted |= self._stops_at_fault and noise.action == "corrupt" and not self._fold.has_http_error
            self._fold.noise(noise, at)
            self._halts_at_fault()

    def _refuse(self, kind: str, at: Position) -> None:
        self._fold.flag(kind, at)
        self._is_halted = True

    def _send_the_rest(self) -> None:
        if self._deltas is not None:
            judge_calls(self._fold)
            for choice in self._fold.choices.values():
                self._deltas += choice.deltas(True)

    def _halts_at_fault(self) -> bool:
        fault = self._fold.problems.fault
        self._is_halted |= self._stops_at_fault and (fault == "malformed" or (fault == "error" and self._stops_at_end))
        return self._is_halted
