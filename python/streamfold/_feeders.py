"""The decoders that do no I/O: the caller feeds them chunks."""

from __future__ import annotations

from typing import Any, ClassVar, Generic, TypeVar

from streamfold._engine import MAX_RECORD_BYTES, MAX_RESPONSE_BYTES, Decoder, Engine, limits
from streamfold._files import as_bytes
from streamfold._readers import OnError, fault_handler
from streamfold._response import Response
from streamfold._types import Delta, Event

T = TypeVar("T")


class _Feeder(Generic[T]):
    _engine: ClassVar[Engine]
    _decoder: Decoder
    _error: Exception | None = None
    _is_closed = False

    def __init_subclass__(cls, engine: Engine | None = None) -> None:
        super().__init_subclass__()
        if engine is not None:
            cls._engine, cls.__doc__ = engine, cls.__mro__[1].__doc__

    def feed(self, chunk: bytes | bytearray | memoryview) -> list[T]:
        """Take in a chunk, and return what it completes.

        A decoder of records returns those before a fault first, and raises from its next call on.
        """
        if self._is_closed and not self._error:
            raise ValueError("feed() was called after close()")
        return self._take(chunk if type(chunk) is bytes else as_bytes(chunk))

    def close(self) -> list[T]:
        """End the input, and return what that completes."""
        self._is_closed = True
        return self._take(None)

    def _take(self, chunk: bytes | None) -> list[T]:
        if self._error:
            raise self._error.with_traceback(None)
        self._decoder.push(chunk)
        items: list[T] = []
        try:
            items += self._decoder
        except Exception as error:
            self._error = error
            if not items:
                raise
        return items


class _RecordFeeder(_Feeder[T]):
    _framing: ClassVar[str]

    def __init__(self, *, max_record_bytes: int = MAX_RECORD_BYTES, on_error: OnError | None = None) -> None:
        self._decoder = self._engine.records(self._framing, limits(max_record_bytes)[0], fault_handler(on_error))


class NDJSONDecoder(_RecordFeeder[Any]):
    """Turns chunks of NDJSON into values. The options are those of `iter_ndjson`."""

    _framing = "ndjson"


class SSEDecoder(_RecordFeeder[Event]):
    """Turns chunks of Server-Sent Events into `Event`s. The options are those of `iter_sse`."""

    _framing = "sse"


class Assembler(_Feeder[Delta]):
    """Turns the chunks of one response into `Delta`s, or with `deltas=False` only folds them.

    It raises nothing over content: look at `response.status` after `close()`.
    """

    def __init__(
        self,
        http_status: int | None = None,
        deltas: bool = True,
        *,
        max_record_bytes: int = MAX_RECORD_BYTES,
        max_response_bytes: int = MAX_RESPONSE_BYTES,
    ) -> None:
        both = limits(max_record_bytes, max_response_bytes)
        self._decoder = self._engine.response(both, http_status, "", bool(deltas), False, False)

    @property
    def response(self) -> Response:
        """The response so far, with the status `in_progress` until it has ended."""
        return self._decoder.response()

    @property
    def done(self) -> bool:
        """Whether the end has come: the server's, or that of the input."""
        return self._decoder.is_done()


class LogAssembler(_Feeder[Response]):
    """Turns the chunks of a log into `Response`s, each as soon as its end is known. It raises nothing over content."""

    def __init__(
        self, *, max_record_bytes: int = MAX_RECORD_BYTES, max_response_bytes: int = MAX_RESPONSE_BYTES
    ) -> None:
        self._decoder = self._engine.log(limits(max_record_bytes, max_response_bytes))
