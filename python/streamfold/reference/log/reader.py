"""Reads the responses of a log from bytes."""

from typing import Any

from streamfold._engine.decoder import Limits
from streamfold._envelopes import Envelope
from streamfold._noise import Noise
from streamfold._noise.captures import NoiseReader
from streamfold._response import Response
from streamfold.reference.framing import NOTHING, Input
from streamfold.reference.log.streams import Streams
from streamfold.reference.records.finder import RecordFinder


class LogReader:
    reads_torn_end = True

    def __init__(self, source: Input, limits: Limits, envelope: Envelope | None) -> None:
        noise_reader = NoiseReader()
        self._input, self._log = source, Streams(envelope, limits, noise_reader)
        self._finder = RecordFinder(source, limits[0], self._log, noise_reader)

    def step(self) -> Any:
        self._finder.step()
        if self._input.is_last and not self._input.unread:
            self._log.end_input()
        return Response(self._log.ready.popleft()) if self._log.ready else NOTHING

    def close(self, interruption: Noise | None) -> None:
        """`interruption` says why the input ended before its time."""
        if interruption:
            self._log.noise(interruption, self._input.at)
        self._log.close(self._finder.has_content, self._input.at)
