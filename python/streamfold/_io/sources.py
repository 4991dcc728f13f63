"""Turns whatever the caller passed into chunks of UTF-8, and a failure to read them into a `Noise`."""

import contextlib
import time
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from itertools import chain
from typing import TYPE_CHECKING, Any

from streamfold._io import decoding, local, opening, system
from streamfold._io.body import Body
from streamfold._io.objects import as_chunk
from streamfold._noise import Noise

if TYPE_CHECKING:
    from streamfold._io.deadline import Watchdog

_DRAIN_SECONDS = 0.25
_STORED = Body(is_stored=True)


def interruption_for(error: BaseException) -> Noise:
    if isinstance(error, decoding.DecodingError):
        noise: Noise = error.args[0]
        return noise
    detail = f"{type(error).__name__}: {error}".removesuffix(": ")
    return Noise("cut", kind="interrupted", detail=detail.encode(errors="replace").decode())


class Source:
    """One input, to be read once. With `objects` it is a model's reply, and may hold dicts and an SDK's objects."""

    body = _STORED
    cause: BaseException | None = None
    """The error that ended the reading."""
    escaped: BaseException | None = None
    """An exception that went through the reading to the caller, who must not find a clean end on reading on."""
    _content: bytes | None = None
    _async_iterator: AsyncIterator[Any] | None = None
    _watchdog: Watchdog | None = None
    _deadline: float | None = None
    _is_closed = False

    def __init__(self, source: Any, timeout: float | None = None, objects: bool = False) -> None:
        self._timeout, self._takes_objects = timeout, objects
        self.as_bytes: Callable[[Any], bytes] = as_chunk if objects else decoding.as_bytes
        if timeout is not None:
            if not timeout > 0:
                raise ValueError(f"timeout must be above zero, not {timeout!r}")
            self._deadline = time.monotonic() + min(timeout, 1e9)
        if type(source) is bytes and decoding.is_plain(source):
            self._content = source
        else:
            self.body = opening.body_of(source)
            if self._deadline and self.body.note_deadline:
                self.body.note_deadline(self._deadline)

    def __del__(self) -> None:
        """A reader that is dropped before its first item has no generator whose end would close the source."""
        if not self._is_closed:
            self.close()

    def http_head(self) -> tuple[int | None, str]:
        """The HTTP status, and the Content-Type as a problem's detail."""
        if not self.body.content_type:
            return self.body.status, ""
        from streamfold._noise.captures import name_content_type

        return self.body.status, name_content_type(self.body.content_type)

    def chunks(self, in_blocks: bool = False) -> Iterable[bytes | Noise | None]:
        """The chunks; if reading fails, the last item says why. Unless `in_blocks`, `bytes` come as one chunk."""
        if self.escaped:
            return self._after_exception()
        if self._content is not None:
            return local.blocks_of(memoryview(self._content)) if in_blocks else (self._content,)
        if self.body.chunks is None:
            raise TypeError("this source is asynchronous: read it with `async for` or `acollect`")
        return chain(self._guarded(self.body.chunks), self._after_exception())

    def _guarded(self, source: Iterable[Any]) -> Iterator[bytes | Noise | None]:
        as_bytes, has_begun = self.as_bytes, False
        try:
            chunks = (
                decoding.decoded(source, as_bytes) if self._deadline is None else self._timed(source, self._deadline)
            )
            if start := next(chunks, b""):
                has_begun = True
                yield start
            for chunk in chunks:
                yield chunk if type(chunk) is bytes else as_bytes(chunk)
        except GeneratorExit:
            raise
        except BaseException as error:
            yield from self.ending(error, has_begun)
        finally:
            self.close()

    def _after_exception(self) -> Iterator[Noise]:
        if self.escaped:
            self.cause = self.escaped
            yield interruption_for(self.escaped)

    def _timed(self, source: Iterable[Any], deadline: float) -> Iterator[bytes]:
        from streamfold._io import deadline as deadlines

        chunks = iter(source)
        if self.body.find_socket:
            self._watchdog = deadlines.Watchdog(self.body.find_socket, deadline)
            chunks = self._watchdog.guard(chunks)
        elif self.body.pipe and system.CAN_SELECT_PIPES:
            chunks = deadlines.from_pipe(*self.body.pipe, deadline)
        # Checked twice: a compressed stream may give much for one chunk, or nothing for many.
        return deadlines.checked(decoding.decoded(deadlines.checked(chunks, deadline), self.as_bytes), deadline)

    def ending(self, error: BaseException, has_begun: bool) -> list[bytes | Noise | None]:
        """What ends the input, now that reading it has raised `error`. One that is not the source's is raised again."""
        from streamfold._io import failures

        is_undecodable = isinstance(error, decoding.DecodingError)
        self.cause = error.__cause__ if is_undecodable else error
        fault = failures.underlying(error)
        if is_undecodable or self._is_closed or failures.is_cut(fault):
            if self._deadline is None or time.monotonic() < self._deadline:
                return [interruption_for(error)]
            self.cause = None
            return [Noise("cut", kind="timeout", detail=f"{self._timeout:g}")]
        if not self._takes_objects or (report := failures.report_in(fault)) is None:
            self.escaped = error
            raise error
        # An SDK that sends its request on the first read can only then show the status.
        head = b"HTTP/1.1 %d\n\n" % report.http_status if report.http_status and not has_begun else b""
        return [head + as_chunk(report.record), None]

    def async_chunks(self) -> AsyncIterator[Any] | None:
        """`None` if the source is to be read through `chunks`."""
        if self.body.async_chunks is None or self.escaped:
            return None
        chunks = self._async_iterator = self.body.async_chunks()
        if self._deadline is None:
            return chunks
        from streamfold._io.deadline import Awaited

        return Awaited(chunks, self._deadline)

    def drain(self) -> None:
        """Read what follows an HTTP response's end marker, briefly, so that its connection is reused."""
        if self.body.chunks and self.body.find_socket:
            from streamfold._io import deadline as deadlines

            deadline = time.monotonic() + _DRAIN_SECONDS
            self._stop_watching()
            self._watchdog = deadlines.Watchdog(self.body.find_socket, deadline)
            # The response is whole, so a failure now costs only the connection.
            with contextlib.suppress(Exception):
                for _ in deadlines.checked(self._watchdog.guard(iter(self.body.chunks)), deadline):
                    pass

    async def adrain(self) -> None:
        if self._async_iterator is None:
            return self.drain()
        from streamfold._io.deadline import Awaited

        with contextlib.suppress(Exception):
            async for _ in Awaited(self._async_iterator, time.monotonic() + _DRAIN_SECONDS):
                pass

    def close(self) -> None:
        self._is_closed = True
        self._stop_watching()
        if self.body.close:
            self.body.close()

    async def aclose(self) -> None:
        self.close()
        if self.body.aclose:
            await self.body.aclose()

    def _stop_watching(self) -> None:
        if self._watchdog:
            self._watchdog.stop()
