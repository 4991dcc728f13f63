"""Reads one response from bytes."""

from typing import Any

from streamfold._engine.decoder import Limits
from streamfold._noise import Noise
from streamfold.reference.framing import NOTHING, Input
from streamfold.reference.records.finder import RecordFinder
from streamfold.reference.response.one import OneResponse


class ResponseReader:
    reads_torn_end = True

    def __init__(self, source: Input, limits: Limits, one: OneResponse) -> None:
        self.one = one
        self._input, self._max_response_bytes = source, limits[1]
        self._finder = RecordFinder(source, limits[0], one)
        self._is_too_large = False

    def step(self) -> Any:
        room = self._max_response_bytes - self._input.offset
        if len(self._input.unread) > room:
            del self._input.unread[room:]
            self._is_too_large = True
        self._input.is_last &= not self._is_too_large
        if not self.one.is_full():
            self._finder.step()
        if self._is_too_large and not self.one.is_full():
            self.one.refuse("response_too_large", self._input.at)
        if not self.one.wants_input:
            self.one.send_the_rest()
        return self.one.deltas.popleft() if self.one.deltas else NOTHING

    def close(self, interruption: Noise | None) -> None:
        if interruption:
            self.one.noise(interruption, self._input.at)
        self.one.close()
