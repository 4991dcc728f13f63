"""The reference engine's decoders: the twin of `src/bindings`."""

from __future__ import annotations

import threading
from collections.abc import Iterable, Iterator
from types import EllipsisType
from typing import Any, Protocol

from streamfold._aside import Aside
from streamfold._engine import FINISHED, STARVED, Limits, OnFault
from streamfold._response import Response
from streamfold.reference._table import Part as Part
from streamfold.reference._table import export_schema as export_schema
from streamfold.reference._table import export_stream as export_stream
from streamfold.reference.fold.reader import LogReader, ResponseReader
from streamfold.reference.fold.single import Single
from streamfold.reference.framing import NOTHING, FaultError, Input
from streamfold.reference.framing.events import Events, Payloads, looks_like_events
from streamfold.reference.framing.lines import Lines


class Machine(Protocol):
    def step(self) -> Any:
        """The next result from the input so far, or `NOTHING`."""

    def close(self, interruption: Aside | None) -> None: ...


class Records:
    def __init__(self, source: Input, framing: str, limit: int, on_fault: OnFault) -> None:
        self._input, self._limit, self._on_fault = source, limit, on_fault
        self._framer: Lines | Events | None = None
        if framing != "payloads":
            self._framer = Lines(source, limit) if framing == "ndjson" else Events(source, limit)
        self._is_stopped = False

    def step(self) -> Any:
        if self._framer is None:
            is_events = looks_like_events(self._input)
            if is_events is None:
                return NOTHING
            self._framer = (Payloads if is_events else Lines)(self._input, self._limit)
        while not self._is_stopped:
            try:
                return self._framer.step()
            except FaultError as error:
                kind, record, at = error.args
            self._is_stopped = True
            self._on_fault(kind, "", record, *at)
            self._is_stopped = False
        return NOTHING

    def close(self, interruption: Aside | None) -> None:
        was_stopped, self._is_stopped = self._is_stopped, True
        if interruption and not was_stopped:
            self._on_fault(interruption.kind, interruption.detail, b"", *self._input.at)


class Decoder:
    def __init__(self, source: Input, machine: Machine) -> None:
        self._input, self._machine = source, machine
        self._chunks: Iterator[bytes | Aside] | None = None
        self._interruption: Aside | None = None
        self._has_ended = self._is_closed = self._is_stopped = False
        self._running = threading.Lock()

    def push(self, chunk: bytes | Aside | None, /) -> None:
        self._enter()
        self._take_in(chunk)
        self._running.release()

    def pull_from(self, chunks: Iterable[bytes | Aside], /) -> None:
        self._chunks = iter(chunks)

    def step(self, chunk: bytes | Aside | EllipsisType | None, /) -> Any:
        if not isinstance(chunk, EllipsisType):
            self.push(chunk)
        item = next(self, FINISHED)
        return STARVED if item is FINISHED and self._wants_input() else item

    def _wants_input(self) -> bool:
        is_satisfied = isinstance(self._machine, ResponseReader) and not self._machine.single.wants_input
        return not (self._has_ended or self._is_stopped or is_satisfied)

    def stop(self) -> None:
        self._is_stopped = True

    def response(self) -> Response:
        assert isinstance(self._machine, ResponseReader)
        return Response(self._machine.single.state())

    def is_done(self) -> bool:
        assert isinstance(self._machine, ResponseReader)
        return self._machine.single.is_done

    def __iter__(self) -> Decoder:
        return self

    def __next__(self) -> Any:
        self._enter()
        try:
            while not self._is_stopped:
                if (item := self._machine.step()) is not NOTHING:
                    return item
                if self._has_ended and not self._is_closed:
                    self._is_closed = True
                    self._machine.close(self._interruption)
                elif self._chunks is not None and self._wants_input():
                    self._take_in(next(self._chunks, None))
                else:
                    break
            raise StopIteration
        finally:
            self._running.release()

    def _enter(self) -> None:
        if not self._running.acquire(blocking=False):
            raise RuntimeError("this reader is already running, in another thread or in one of its own callbacks")

    def _take_in(self, chunk: bytes | Aside | None) -> None:
        if not self._wants_input():
            return
        if isinstance(chunk, bytes):
            self._input.unread += chunk
            return
        self._has_ended, self._interruption = True, chunk
        # The unended line before an interruption is no record, even if it parses.
        self._input.is_last = chunk is None or not isinstance(self._machine, Records)


def records(framing: str, max_record_bytes: int, on_fault: OnFault, /) -> Decoder:
    source = Input()
    return Decoder(source, Records(source, framing, max_record_bytes, on_fault))


def response(
    limits: Limits, http_status: int | None, content_type: str, deltas: bool, stop_at_end: bool, stop_at_fault: bool, /
) -> Decoder:
    source, single = Input(), Single(http_status, content_type, deltas, stop_at_end, stop_at_fault)
    return Decoder(source, ResponseReader(source, limits, single))


def log(limits: Limits, /) -> Decoder:
    source = Input()
    return Decoder(source, LogReader(source, limits))
