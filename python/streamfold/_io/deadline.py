"""Ends a read that would otherwise block past a deadline."""

import contextlib
import os
import select
import socket
import sys
import threading
import time
from collections.abc import AsyncIterator, Callable, Iterator
from typing import Any

from streamfold._io import system

_IDLE_SECONDS = 0.05
_NO_MORE: Any = object()


class DeadlineError(TimeoutError):
    pass


def checked(chunks: Iterator[bytes], deadline: float) -> Iterator[bytes]:
    """Looks at the clock between chunks, which is all that can be done for an arbitrary iterator."""
    while time.monotonic() < deadline:
        if (chunk := next(chunks, _NO_MORE)) is _NO_MORE:
            return
        yield chunk
    raise DeadlineError


def from_pipe(file: Any, read: Callable[[], bytes | None], deadline: float) -> Iterator[bytes]:
    """Waits with `select`, which takes pipes on Unix only."""
    # `select` cannot see what an earlier read left in the file's buffer.
    was_blocking = os.get_blocking(file.fileno())
    os.set_blocking(file.fileno(), False)
    try:
        buffered = read()
    finally:
        os.set_blocking(file.fileno(), was_blocking)
    yield buffered or b""
    while select.select([file], [], [], max(deadline - time.monotonic(), 0))[0]:
        if not (chunk := read()):
            return
        yield chunk
    raise DeadlineError


class Awaited(AsyncIterator[Any]):
    """Cancels the read that is waiting at the deadline, under asyncio or trio."""

    def __init__(self, chunks: AsyncIterator[Any], deadline: float) -> None:
        self._chunks, self._deadline = chunks, deadline

    async def __anext__(self) -> Any:
        # A timer may fire a little early, and a source that never waits gives it no chance to.
        seconds = self._deadline - time.monotonic()
        if seconds <= 0:
            raise DeadlineError
        seconds += 2 * time.get_clock_info("monotonic").resolution
        if (trio := sys.modules.get("trio")) and not _is_asyncio_task():
            with trio.move_on_after(seconds):
                return await anext(self._chunks)
            raise DeadlineError
        import asyncio

        # Unlike `wait_for`, this keeps the source in the caller's task.
        async with asyncio.timeout(seconds):
            return await anext(self._chunks)


async def let_others_run() -> None:
    """A turn for the other tasks of asyncio or trio, at which a timeout or a cancellation takes effect."""
    if _is_asyncio_task():
        await sys.modules["asyncio"].sleep(0)
    elif (trio := sys.modules.get("trio")) and trio.lowlevel.in_trio_task():
        await trio.lowlevel.checkpoint()


def _is_asyncio_task() -> bool:
    import asyncio

    try:
        return asyncio.current_task() is not None
    except RuntimeError:
        return False


class Watchdog:
    """Shuts a socket down if a read is still waiting on it at the deadline: closing it would wake no reader.

    Its thread runs only around reads, so a stream that is abandoned leaves none behind, and a connection
    that has gone back to its pool is never touched.
    """

    def __init__(self, find_socket: Callable[[], int | None], deadline: float) -> None:
        self._find_socket = find_socket
        self._deadline = deadline
        self._lock = threading.Lock()
        self._stopping = threading.Event()
        self._thread: threading.Thread | None = None
        self._is_reading = False
        self._has_fired = False

    def guard(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        while True:
            try:
                self._begin_read()
                chunk = next(chunks, None)
            except Exception:
                if not self._has_fired:
                    raise
                chunk = None
            finally:
                with self._lock:
                    self._is_reading = False
            if chunk is None:
                break
            yield chunk
        if self._has_fired:
            raise DeadlineError

    def stop(self) -> None:
        self._stopping.set()
        if (thread := self._thread) and thread is not threading.current_thread():
            thread.join()

    def _begin_read(self) -> None:
        with self._lock:
            self._is_reading = True
            if self._thread is None and (descriptor := self._find_socket()) is not None:
                # A duplicate, since the client may close its own at any time and the number be reused.
                duplicate = socket.socket(fileno=socket.dup(descriptor))
                self._thread = threading.Thread(target=self._watch, args=(duplicate,), name="streamfold", daemon=True)
                self._thread.start()

    def _watch(self, connection: socket.socket) -> None:
        with connection:
            while not self._stopping.wait(min(_IDLE_SECONDS, max(self._deadline - time.monotonic(), 0))):
                with self._lock:
                    if not self._is_reading:
                        self._thread = None
                        return
                    if time.monotonic() >= self._deadline:
                        self._has_fired = True
                        with contextlib.suppress(OSError):
                            connection.shutdown(socket.SHUT_RDWR)
                        system.cancel_reads(connection.fileno())
                        return
