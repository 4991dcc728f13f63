"""Input that should hold one response."""

import copy
from collections import deque

from streamfold._json import clean
from streamfold._noise import Noise
from streamfold._response.state import State
from streamfold._types import Delta
from streamfold.reference.formats.rules import Dialect
from streamfold.reference.framing import Position
from streamfold.reference.records.items import Record
from streamfold.reference.response import boundary, replay, window
from streamfold.reference.response.conclusion import conclude, judge_calls
from streamfold.reference.response.fold import Fold, opens
from streamfold.reference.response.problems import Status


class OneResponse:
    def __init__(
        self, http_status: int | None, content_type: str, deltas: bool, stop_at_end: bool, stop_at_fault: bool
    ) -> None:
        self.deltas: deque[Delta] | None = deque() if deltas else None
        self._fold = Fold(http_status, content_type)
        self._stops_at_end, self._stops_at_fault = stop_at_end, stop_at_fault
        self._latest_id = ""
        """The id of the latest record, where it is no longer the first."""
        self._is_over = False
        """The server has said its last word, good or bad."""
        self._is_halted = False
        """Reading has stopped, so a missing end is not the input's fault."""
        self._is_closed = self._has_bystanders = False
        self._buffer: list[replay.Entry] = []

    @property
    def is_done(self) -> bool:
        return self._is_over or self._is_halted or self._is_closed or self._fold.has_failed

    @property
    def wants_input(self) -> bool:
        return not (self._is_halted or self._is_closed or (self._is_over and self._stops_at_end))

    def is_full(self) -> bool:
        return bool(self.deltas) or not self.wants_input

    def refuse(self, kind: str, at: Position) -> None:
        self._fold.flag(Status.MALFORMED, kind, at)
        self._is_halted = True

    def close(self) -> None:
        self._is_closed = True
        self.send_the_rest()

    def state(self) -> State:
        """The response so far."""
        # The conclusion changes only the problems and the calls.
        fold = copy.copy(self._fold)
        fold.problems, fold.choices = (
            copy.deepcopy(fold.problems),
            {index: copy.copy(choice) for index, choice in fold.choices.items()},
        )
        for choice in fold.choices.values():
            choice.calls = copy.deepcopy(choice.calls)
        fold.unknown_count += self._has_bystanders
        if not self.is_done:
            # Until the next record or the end, only corruption is known to be a fault.
            fold.pending = [held for held in fold.pending if held.noise.action == "corrupt"]
        return conclude(fold, self._is_halted or not self.is_done, Position(1, 0))

    def record(self, record: Record) -> None:
        fold, reading = self._fold, record.reading
        if reading.is_bystander and not fold.has_http_error:
            self._has_bystanders = True
            return None
        trails_error = fold.has_failed and reading.ending in ("marker", "if_finished") and not opens(record)
        is_afterthought = reading.fails or boundary.is_afterthought(record) or trails_error
        if (self._is_over and not is_afterthought) or (reading.format and not self._takes(record)):
            return self.refuse("second_response", record.at)
        if fold.pending:
            fold.report_pending()
            self._halt_at_fault()
            if self._is_halted:
                return None
        fold.apply(record, deltas=self.deltas)
        if reading.format and reading.format.has_request_window:
            self._buffer.append(replay.Entry(record, [], False))
            if reading.ending == "marker":
                self._check_window(record.at)
        if fold.has_ended or boundary.has_failed_for_good(fold, record):
            self._is_over = True
            self.send_the_rest()
        return self._halt_at_fault()

    def done_marker(self) -> None:
        if self._fold.ends_by in (None, "done_marker") or self._fold.has_failed:
            self.array_end()

    def array_end(self) -> None:
        self._fold.end()
        self._is_over = True
        self.send_the_rest()
        self._halt_at_fault()

    def noise(self, noise: Noise, at: Position) -> None:
        if noise.action == "head" and (self._fold.first or self._fold.head):
            return self.refuse("second_response", at)
        self._is_halted |= self._stops_at_fault and noise.action == "corrupt" and not self._fold.has_http_error
        self._fold.noise(noise, at)
        return self._halt_at_fault()

    def send_the_rest(self) -> None:
        if self.deltas is not None:
            judge_calls(self._fold)
            for choice in self._fold.choices.values():
                choice.send(True, self.deltas)

    def _halt_at_fault(self) -> None:
        status = self._fold.status
        is_fault = status == Status.MALFORMED or (status == Status.ERROR and self._stops_at_end)
        self._is_halted |= self._stops_at_fault and is_fault

    def _takes(self, record: Record) -> bool:
        """Whether the record, which has a format, is part of the response."""
        fold, record_id = self._fold, record.reading.id or ""
        if not boundary.shares_format(fold, record) or boundary.is_ended_by(fold, record):
            return False
        told_apart_by = fold.format.told_apart_by if fold.format else "opening_event"
        if told_apart_by == "model":
            return not record.reading.model or fold.model in ("", record.reading.model)
        if told_apart_by == "opening_event" or record_id == (self._latest_id or fold.id):
            return True
        if record_id and boundary.is_still_blank(fold):
            fold.id, self._latest_id, fold.has_repeated_id = "", "", False
            fold.start.has_role |= record.reading.has_role
        elif not boundary.takes_other_id(fold, record_id, record) or (
            record_id == fold.id != "" and Dialect.CHANGES_IDS not in fold.dialect
        ):
            return False
        elif record_id and fold.id:
            fold.problems.note("id_changed", clean(record_id), record.at)
            self._latest_id = record_id
        return True

    def _check_window(self, at: Position) -> None:
        if (times := window.window_of(self._fold)) is None:
            return
        if replay.own_start(self._buffer, self._fold, times):
            self.refuse("second_response", at)
        elif window.has_too_many_chunks(self._fold):
            self._fold.flag(Status.MALFORMED, "mixed_responses", at)
