"""The iterator behind every reader."""

import threading
from collections.abc import Iterable, Iterator
from typing import Any, Protocol

from streamfold._noise import Noise
from streamfold._response import Response
from streamfold.reference.framing import NOTHING, Input
from streamfold.reference.response.one import OneResponse


class Machine(Protocol):
    reads_torn_end: bool
    """Whether it reads the unended line before an interruption."""

    def step(self) -> Any:
        """The next result from the input so far, or `NOTHING`."""

    def close(self, interruption: Noise | None) -> None: ...


class Decoder:
    def __init__(self, source: Input, machine: Machine) -> None:
        self._input, self.machine = source, machine
        self._chunks: Iterator[bytes | Noise | None] | None = None
        self._interruption: Noise | None = None
        self._has_ended = self._is_closed = self._is_stopped = False
        self._running = threading.Lock()

    def push(self, chunk: bytes | Noise | None, /) -> None:
        self._enter()
        self._take_in(chunk)
        self._running.release()

    def pull_from(self, chunks: Iterable[bytes | Noise | None], /) -> None:
        self._chunks = iter(chunks)

    def step(self, chunk: bytes, /) -> Decoder:
        self.push(chunk)
        return self

    def wants_input(self) -> bool:
        is_satisfied = isinstance(self.machine, OneResponse) and not self.machine.wants_input
        return not (self._has_ended or self._is_stopped or is_satisfied)

    def stop(self) -> None:
        self._is_stopped = True

    def response(self) -> Response:
        assert isinstance(self.machine, OneResponse)
        return Response(self.machine.state())

    def is_done(self) -> bool:
        assert isinstance(self.machine, OneResponse)
        return self.machine.is_done

    def __iter__(self) -> Decoder:
        return self

    def __next__(self) -> Any:
        self._enter()
        try:
            while not self._is_stopped:
                if (item := self.machine.step()) is not NOTHING:
                    return item
                if self._has_ended and not self._is_closed:
                    self._is_closed = True
                    self.machine.close(self._interruption)
                elif self._chunks is not None and self.wants_input():
                    self._take_in(next(self._chunks, None))
                else:
                    break
            raise StopIteration
        finally:
            self._running.release()

    def _enter(self) -> None:
        if not self._running.acquire(blocking=False):
            raise RuntimeError("this reader is already running, in another thread or in one of its own callbacks")

    def _take_in(self, chunk: bytes | Noise | None) -> None:
        if not self.wants_input():
            return
        if isinstance(chunk, bytes):
            self._input.unread += chunk
            return
        self._has_ended, self._interruption = True, chunk
        # The unended line before an interruption is no record, even if it parses.
        self._input.is_last = chunk is None or self.machine.reads_torn_end
