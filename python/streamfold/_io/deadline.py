"""Ends a read that would otherwise block past a deadline."""

from __future__ import annotations

import contextlib
import os
import select
import socket
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

_IDLE_SECONDS = 0.05


class DeadlineError(Exception):
    pass


def checked(chunks: Iterator[bytes], deadline: float) -> Iterator[bytes]:
    """Looks at the clock between chunks, which is all that can be done for an arbitrary iterator."""
    while time.monotonic() < deadline:
        if (chunk := next(chunks, None)) is None:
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
                        return
