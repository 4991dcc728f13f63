"""Reads the responses of a log from bytes."""

from __future__ import annotations

from typing import Any

from streamfold._engine.decoder import Limits
from streamfold._engine.noise import Noise
from streamfold._response import Response
from streamfold.reference.framing import NOTHING, Input
from streamfold.reference.log.routing import Router
from streamfold.reference.records.finder import RecordFinder


class LogReader:
    reads_torn_end = True

    def __init__(self, source: Input, limits: Limits) -> None:
        self._input, self._log = source, Router(limits[1])
        self._finder = RecordFinder(source, limits[0], self._log)

    def step(self) -> Any:
        self._finder.step()
        return Response(self._log.ready.popleft()) if self._log.ready else NOTHING

    def close(self, interruption: Noise | None) -> None:
        """`interruption` says why the input ended before its time."""
        if interruption:
            self._log.noise(interruption, self._input.at)
        self._log.close(self._finder.has_content, self._input.at)
