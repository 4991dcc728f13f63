"""Writes replies to a log as they pass. `docs/recording.md` describes the lines, and `_envelopes.py` reads them."""

import io
import json
import os
import stat
import time
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from json.encoder import encode_basestring_ascii
from typing import Any

from streamfold._envelopes import RECORDING_VERSION
from streamfold._io.body import Body
from streamfold._io.kinds import ReplySource
from streamfold._io.objects import as_chunk
from streamfold._io.opening import body_of

_OWNER_ONLY = 0o600
_MAX_PIECE_BYTES = 2**20
"""A larger chunk takes several lines, so that none comes near a reader's limit."""


class Recorder:
    """Appends replies to a log that keeps them apart. Threads, tasks and processes may share the file."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._path = os.path.abspath(path)
        self._file = self._open()
        self._is_line_torn = _ends_inside_line(self._path)

    def start(self, meta: Mapping[str, Any] | None = None) -> Recording:
        """Begin a recording. Call it before the request is sent, so that the wait for the first token is timed.

        `meta` is kept as JSON, and comes back as the response's `meta`.
        """
        if self._file.closed:
            raise ValueError("start() was called after close()")
        if meta is not None and not isinstance(meta, Mapping):
            raise TypeError(f"meta must be a dict, not {type(meta).__name__}")
        fields = "" if meta is None else ',"meta":' + json.dumps(dict(meta), separators=(",", ":"), allow_nan=False)
        self._follow_rotation()
        return Recording(self._append, fields)

    def close(self) -> None:
        """Close the file. A recording that has not ended stays truncated."""
        self._file.close()

    def __enter__(self) -> Recorder:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _open(self) -> io.FileIO:
        file = io.FileIO(self._path, "a", opener=lambda path, flags: os.open(path, flags, _OWNER_ONLY))
        mode = os.fstat(file.fileno()).st_mode
        if stat.S_ISREG(mode) and mode & 0o077:
            with suppress(PermissionError):  # it is another user's
                os.chmod(self._path, _OWNER_ONLY)
        return file

    def _follow_rotation(self) -> None:
        """Goes on in a new file if the old one has lost its name. If none can be made, the old one still serves."""
        with suppress(OSError):
            if not (
                os.path.exists(self._path) and os.path.samestat(os.stat(self._path), os.fstat(self._file.fileno()))
            ):
                with self._open() as file:
                    # The descriptor keeps its number, so that other threads may be writing meanwhile.
                    os.dup2(file.fileno(), self._file.fileno(), inheritable=False)

    def _append(self, line: bytes) -> None:
        """One call writes the line, so no other writer's can land inside it."""
        if self._is_line_torn:
            line, self._is_line_torn = b"\n" + line, False
        # Only a disk that fills up takes a part, and then the next call raises its error.
        while (written := self._file.write(line)) < len(line):
            line, self._is_line_torn = line[written:], True


def _ends_inside_line(path: str) -> bool:
    with suppress(OSError):
        if os.path.isfile(path):
            with open(path, "rb") as file:
                file.seek(-1, os.SEEK_END)
                return file.read(1) != b"\n"
    return False


class Recording:
    """One reply in a `Recorder`'s log. It ends with its reply, at `close()`, or with its `with` block."""

    def __init__(self, append: Callable[[bytes], None], fields: str) -> None:
        self._append = append
        self._start = f'{{"streamfold":{RECORDING_VERSION},"id":"{os.urandom(8).hex()}","n":'
        self._count = 0
        # Its times count on from its start, so that a clock that is set meanwhile spoils no duration.
        self._epoch = time.time() - time.perf_counter()
        self._failure: Exception | None = None
        self._has_reply = self._is_closed = False
        self._write(fields)

    def tee(self, reply: ReplySource, *, http_status: int | None = None) -> Tee:
        """The chunks of `reply`, each recorded as it passes. Iterate with `for` or `async for`, or give it to `stream`.

        `reply` is as for `collect`. `http_status` is for one that does not bring its own.
        """
        if self._has_reply or self._is_closed:
            raise ValueError("a recording holds one reply: call start() for each")
        body, self._has_reply = body_of(reply), True
        if status := http_status or body.status:
            self._write(f',"status":{status:d}')
        return Tee(self, body._replace(status=status))

    def close(self) -> None:
        """Mark the end of the reply, and raise what writing has met and has not been raised yet."""
        with suppress(ValueError):  # the recorder has been closed first
            self._write(',"end":true')
        self._is_closed = True
        self._raise_failure()

    def __enter__(self) -> Recording:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _write(self, fields: str) -> None:
        if self._is_closed:
            return
        line = f'{self._start}{self._count},"time":{self._epoch + time.perf_counter():.6f}{fields}}}\n'
        self._count += 1
        try:
            self._append(line.encode())
        except OSError as error:
            self._failure = self._failure or error

    def _write_chunk(self, chunk: Any) -> None:
        data = chunk if type(chunk) is bytes else as_chunk(chunk)
        for start in range(0, len(data), _MAX_PIECE_BYTES):
            text = data[start : start + _MAX_PIECE_BYTES].decode("utf-8", "surrogateescape")
            self._write(',"body":' + encode_basestring_ascii(text))

    def _raise_failure(self) -> None:
        if failure := self._failure:
            self._failure, self._is_closed = None, True
            raise failure


class Tee:
    """A reply whose chunks are recorded as they are read."""

    def __init__(self, recording: Recording, reply: Body) -> None:
        self._recording, self._reply = recording, reply
        self.body = reply._replace(
            chunks=None if reply.chunks is None else self._chunks(reply.chunks),
            async_chunks=reply.async_chunks and self._async_chunks,
            pipe=None,  # reading that directly would pass the recording by
            close=self._close,
        )

    def __iter__(self) -> Iterator[Any]:
        if self._reply.chunks is None:
            raise TypeError("this reply is asynchronous: read it with `async for`")
        return self._chunks(self._reply.chunks)

    def __aiter__(self) -> AsyncIterator[Any]:
        if self._reply.async_chunks is None:
            raise TypeError("this reply is not asynchronous: read it with `for`")
        return self._async_chunks()

    def _chunks(self, chunks: Iterable[Any]) -> Iterator[Any]:
        recording = self._recording
        try:
            for chunk in chunks:
                recording._write_chunk(chunk)
                yield chunk
                recording._raise_failure()
        finally:
            self._close()

    async def _async_chunks(self) -> AsyncIterator[Any]:
        recording, reply = self._recording, self._reply
        assert reply.async_chunks
        try:
            async for chunk in reply.async_chunks():
                recording._write_chunk(chunk)
                yield chunk
                recording._raise_failure()
        finally:
            try:
                self._close()
            finally:
                if reply.aclose:
                    await reply.aclose()

    def _close(self) -> None:
        with self._recording:
            if self._reply.close:
                self._reply.close()
