"""Turns whatever the caller passed into chunks of UTF-8, and a failure to read them into an `Noise`."""

from __future__ import annotations

import contextlib
import io
import os
import sys
import time
from collections.abc import AsyncIterable, AsyncIterator, Callable, Iterable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

from streamfold._engine.noise import Noise
from streamfold._io import files, http
from streamfold._io.files import ChunkTypeError, as_bytes

if TYPE_CHECKING:
    from streamfold._io.deadline import Watchdog

_PIPE_BYTES = 64 * 1024
_DRAIN_SECONDS = 0.25


def interruption_for(error: Exception) -> Noise:
    if isinstance(error, files.DecodingError):
        noise: Noise = error.args[0]
        return noise
    detail = f"{type(error).__name__}: {error}".removesuffix(": ")
    return Noise("cut", kind="interrupted", detail=detail.encode(errors="replace").decode())


class Source:
    """One input, to be read once. It closes only what it opened."""

    is_stored = False
    """Whether all of it is there already, so that reading on after an end marker cannot block."""
    cause: BaseException | None = None
    """The error that ended the reading."""
    body: http.Body | None = None
    _content: bytes | None = None
    _chunks: Iterable[bytes] | None = None
    _async_chunks: Callable[[], AsyncIterator[bytes]] | None = None
    _async_iterator: AsyncIterator[bytes] | None = None
    _opened: io.FileIO | None = None
    _watchdog: Watchdog | None = None
    _deadline: float | None = None

    def __init__(self, source: Any, timeout: float | None = None) -> None:
        self._timeout = timeout
        if timeout is not None:
            if not timeout > 0:
                raise ValueError(f"timeout must be above zero, not {timeout!r}")
            self._deadline = time.monotonic() + min(timeout, 1e9)
        if type(source) is bytes and not source.startswith(files.MARKS):
            self.is_stored, self._content = True, source
        else:
            self._open(source)

    def _open(self, source: Any) -> None:
        if isinstance(source, (str, os.PathLike)):
            self._opened = _open_path(source)
            self._read_file(self._opened)
            self.is_stored = True
        elif (view := _view(source)) is not None:
            blocks = range(0, len(view), files.BLOCK_BYTES)
            self.is_stored, self._chunks = True, (view[at : at + files.BLOCK_BYTES].tobytes() for at in blocks)
        elif body := http.body_of(source):
            self.body, self._chunks, self._async_chunks = body, body.chunks, body.async_chunks
        elif hasattr(source, "read") and not isinstance(source, AsyncIterable):
            if isinstance(source, io.TextIOBase) and not hasattr(source, "buffer"):
                raise TypeError("a text stream has no bytes to read: pass bytes, or a file opened in binary mode")
            self._read_file(getattr(source, "buffer", source))
        elif isinstance(source, (Iterable, AsyncIterable)) and not isinstance(source, dict):
            self._chunks = source if isinstance(source, Iterable) else None
            self._async_chunks = source.__aiter__ if isinstance(source, AsyncIterable) else None
        else:
            kinds = "bytes, a path, a file, an iterable of bytes or an HTTP response"
            raise TypeError(f"a source must be {kinds}, not {type(source).__name__}")

    def _read_file(self, file: Any) -> None:
        self.is_stored = hasattr(file, "seekable") and file.seekable()
        read = partial(getattr(file, "read1", file.read), files.BLOCK_BYTES if self.is_stored else _PIPE_BYTES)
        self._chunks = iter(read, b"")
        if self._deadline is not None and not self.is_stored and sys.platform != "win32":
            from streamfold._io import deadline as deadlines

            with contextlib.suppress(AttributeError, io.UnsupportedOperation):
                file.fileno()
                self._chunks = deadlines.from_pipe(file, read, self._deadline)

    def http_head(self) -> tuple[int | None, str]:
        """The HTTP status, and the Content-Type as a problem's detail."""
        if self.body is None:
            return None, ""
        from streamfold._engine.captures import name_content_type

        return self.body.status, name_content_type(self.body.content_type)

    def chunks(self) -> Iterable[bytes | Noise]:
        """The chunks; if reading fails, the last item says why."""
        if self._content is not None:
            return (self._content,)
        if self._chunks is None:
            raise TypeError("this source is asynchronous: read it with `async for` or `acollect`")
        return self._guarded(iter(self._chunks))

    def _guarded(self, chunks: Iterator[bytes]) -> Iterator[bytes | Noise]:
        try:
            chunks = files.decoded(chunks) if self._deadline is None else self._timed(chunks, self._deadline)
            for chunk in chunks:
                yield chunk if type(chunk) is bytes else as_bytes(chunk)
        except ChunkTypeError:
            raise
        except Exception as error:
            yield self.interruption(error)
        finally:
            self.close()

    def _timed(self, chunks: Iterator[bytes], deadline: float) -> Iterator[bytes]:
        from streamfold._io import deadline as deadlines

        if self.body and self.body.find_socket:
            self._watchdog = deadlines.Watchdog(self.body.find_socket, deadline)
            chunks = self._watchdog.guard(chunks)
        # Checked twice: a compressed stream may give much for one chunk, or nothing for many.
        return deadlines.checked(files.decoded(deadlines.checked(chunks, deadline)), deadline)

    def interruption(self, error: Exception) -> Noise:
        if self._deadline is not None and time.monotonic() >= self._deadline:
            return Noise("cut", kind="timeout", detail=f"{self._timeout:g}")
        self.cause = error.__cause__ if isinstance(error, files.DecodingError) else error
        return interruption_for(error)

    def async_chunks(self) -> AsyncIterator[Any] | None:
        """`None` if the source has only `chunks`."""
        if self._async_chunks is None:
            return None
        chunks = self._async_iterator = self._async_chunks()
        return _Timed(chunks, self._deadline) if self._deadline is not None else chunks

    def drain(self) -> None:
        """Read what follows an HTTP response's end marker, briefly, so that its connection is reused."""
        if self.body and self.body.chunks and self.body.find_socket:
            from streamfold._io import deadline as deadlines

            deadline = time.monotonic() + _DRAIN_SECONDS
            self.close()
            self._watchdog = deadlines.Watchdog(self.body.find_socket, deadline)
            # The response is whole, so a failure now costs only the connection.
            with contextlib.suppress(Exception):
                for _ in deadlines.checked(self._watchdog.guard(self.body.chunks), deadline):
                    pass

    async def adrain(self) -> None:
        if self._async_iterator is None:
            self.drain()
        else:
            with contextlib.suppress(Exception):
                async for _ in _Timed(self._async_iterator, time.monotonic() + _DRAIN_SECONDS):
                    pass

    def close(self) -> None:
        if self._opened:
            self._opened.close()
        if self._watchdog:
            self._watchdog.stop()


class _Timed(AsyncIterator[Any]):
    def __init__(self, chunks: AsyncIterator[Any], deadline: float) -> None:
        self._chunks, self._deadline = chunks, deadline

    async def __anext__(self) -> Any:
        import asyncio

        # A timer may fire a little early, and a source that never waits gives it no chance to.
        seconds = self._deadline - time.monotonic()
        if seconds <= 0:
            raise TimeoutError
        return await asyncio.wait_for(anext(self._chunks), seconds + 2 * time.get_clock_info("monotonic").resolution)


def _view(source: Any) -> memoryview | None:
    try:
        view = memoryview(source)
    except TypeError:
        return None
    # A view of a `bytearray` would stop its owner from resizing it.
    return view.cast("B") if view.readonly and view.c_contiguous else memoryview(view.tobytes())


def _open_path(path: str | os.PathLike[str]) -> io.FileIO:
    try:
        return QuietFile(path)
    except (OSError, ValueError):
        if isinstance(path, str) and ("\n" in path or path.lstrip().startswith(("{", "[", "data:", "event:"))):
            raise TypeError(
                "a str is taken as a path, but this looks like content: pass bytes, as in text.encode()"
            ) from None
        raise


class QuietFile(io.FileIO):
    """Closes without a warning when its reader is dropped half way."""

    def __del__(self) -> None:
        self.close()
