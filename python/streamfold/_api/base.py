"""How the public functions and classes are bound to an engine."""

from typing import ClassVar

from streamfold._engine import Engine
from streamfold._engine.decoder import Decoder
from streamfold._io.decoding import as_bytes, refusal
from streamfold._io.kinds import Chunk
from streamfold._io.objects import as_chunk


class Feeder[T]:
    """A decoder that does no I/O: the caller feeds it chunks."""

    _engine: ClassVar[Engine]
    _decoder: Decoder
    _error: Exception | None = None
    _has_begun = _is_closed = _takes_objects = False

    def __init_subclass__(cls, engine: Engine | None = None) -> None:
        super().__init_subclass__()
        if engine is not None:
            cls._engine, cls.__doc__ = engine, cls.__mro__[1].__doc__

    def feed(self, chunk: Chunk) -> list[T]:
        """Take in a chunk, and return what it completes.

        An assembler also takes a dict or an SDK's object. A decoder of records returns those before a fault
        first, and raises from its next call on.
        """
        if self._is_closed and not self._error:
            raise ValueError("feed() was called after close()")
        if type(chunk) is not bytes:
            chunk = as_chunk(chunk) if self._takes_objects else as_bytes(chunk)
        if not self._has_begun and chunk:
            self._has_begun = True
            if noise := refusal(chunk):
                self._decoder.push(noise)
        return self._take(chunk)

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
