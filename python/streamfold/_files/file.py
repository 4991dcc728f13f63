"""A file, wherever it lies: on disk, in memory, or behind a pipe."""

import io
import os
import stat
import threading
import weakref
import zlib
from collections.abc import Buffer, Callable, Iterable, Iterator
from contextlib import suppress
from functools import cache, partial
from typing import IO, Any

from streamfold._io import decoding, local, system
from streamfold._noise import Noise

_SAMPLE_BYTES = 2048

type ReadAt = Callable[[int, int], bytes]
"""Takes an offset and a size, from any thread. What it holds open is closed when it is dropped."""


class File:
    label = ""
    """Its name in rows and errors, as valid Unicode. It is empty for bytes."""
    size: int | None = None
    """No more than this is read. `None` if it is unknown; only `chunks` reads such a file."""
    chunk_bytes = decoding.BLOCK_BYTES
    """Small enough to be parsed while it is still in the CPU's cache."""
    is_live = False
    """Whether someone waits for each line as it comes."""
    is_pipe = False
    """Whether reading it may have to wait."""

    def open(self) -> ReadAt:
        raise NotImplementedError

    def chunks(self) -> Iterator[bytes]:
        """All of it, as it is stored."""
        yield from self.chunks_between(self.open(), 0, self.size or 0)

    def peek(self) -> Iterator[bytes]:
        """As `chunks`, for a look at its start that leaves it all to be read."""
        return self.chunks()

    def chunks_between(self, read: ReadAt, start: int, end: int) -> Iterator[bytes]:
        while start < end:
            if not (chunk := read(start, min(self.chunk_bytes, end - start))):
                raise _changed("truncated")
            yield chunk
            start += len(chunk)

    def is_plain(self) -> bool:
        """Whether it can be read in parts. One that cannot be opened is read whole, which reports that."""
        with suppress(OSError, decoding.DecodingError):
            return bool(self.size) and decoding.is_plain(self.open()(0, decoding.START_BYTES))
        return False


def _changed(how: str) -> decoding.DecodingError:
    return decoding.DecodingError(Noise("cut", kind="file_changed", detail=how))


def label_of(path: str) -> str:
    return os.fsencode(path).decode(errors="backslashreplace")


def file_at(path: str, status: os.stat_result) -> File:
    if stat.S_ISREG(status.st_mode):
        return LocalFile(path, status)
    return Pipe(label_of(path), lambda: _chunks_of_pipe(path))


def _chunks_of_pipe(path: str) -> Iterator[bytes]:
    import select

    with local.QuietFile(path) as file:
        # polars sets a handler for Ctrl-C under which the system resumes a read, but not a `select`.
        while (not system.CAN_SELECT_PIPES or select.select([file], [], [])) and (chunk := file.read(File.chunk_bytes)):
            yield chunk


def file_from(source: Any) -> File:
    """Of a buffer, or of what an open file has left to read."""
    if isinstance(source, Buffer):
        return InMemory(source)
    label = label_of(source.name) if isinstance(getattr(source, "name", None), str) else ""
    if type(source) is io.BytesIO:
        return InMemory(source.read())
    # A file that decompresses has the descriptor of what is beneath it.
    is_raw = (
        type(source) in (io.FileIO, io.BufferedReader, io.BufferedRandom)
        and type(getattr(source, "raw", source)) is io.FileIO
    )
    if is_raw and stat.S_ISREG((status := os.fstat(source.fileno())).st_mode):
        return _OpenFile(label, source, status)
    if (chunks := local.of_file(source).chunks) is None:
        raise TypeError("a table cannot be read from an asynchronous file; use iter_ndjson or iter_responses")
    return Pipe(label, lambda: chunks)


class InMemory(File):
    def __init__(self, data: Buffer) -> None:
        self._data = bytes(data)
        self.size = len(self._data)

    def open(self) -> ReadAt:
        return lambda offset, size: self._data[offset : offset + size]


class _Handle:
    def __init__(self, file: IO[bytes]) -> None:
        self.file, self._lock = file, threading.Lock()

    def __call__(self, offset: int, size: int) -> bytes:
        if hasattr(os, "pread"):
            return os.pread(self.file.fileno(), size, offset)
        with self._lock:
            self.file.seek(offset)
            return self.file.read(size)


class _DiskFile(File):
    """What a file held when it was found. It may grow, but any other change is an error."""

    def __init__(self, label: str, handle: _Handle, status: os.stat_result, start: int = 0) -> None:
        self.label, self.size, self.status, self._start = label, max(status.st_size - start, 0), status, start
        self._fingerprint = self._fingerprint_of(handle)
        self._checked = status.st_size, status.st_mtime_ns

    def _fingerprint_of(self, handle: _Handle) -> int:
        size = self.status.st_size
        ends = (0, size - _SAMPLE_BYTES) if size > _SAMPLE_BYTES else (0,)
        return zlib.crc32(b"".join(handle(end, min(size, _SAMPLE_BYTES)) for end in ends))

    def _read(self, handle: _Handle, offset: int, size: int) -> bytes:
        """The check comes after the read, since logrotate's `copytruncate` may strike at any time."""
        chunk, now = handle(self._start + offset, size), os.fstat(handle.file.fileno())
        if (now.st_size, now.st_mtime_ns) != self._checked:
            if now.st_size < self.status.st_size:
                raise _changed("truncated")
            is_same = self._fingerprint == self._fingerprint_of(handle)
            if not is_same or (now.st_size == self.status.st_size and self._is_on_same_machine()):
                raise _changed("replaced, or truncated and written again,")
            self._checked = now.st_size, now.st_mtime_ns
        return chunk

    def _is_on_same_machine(self) -> bool:
        return True


class _OpenFile(_DiskFile):
    """It has a descriptor of its own, so the caller may close theirs."""

    def __init__(self, label: str, file: IO[bytes], status: os.stat_result) -> None:
        start, self._handle = file.tell(), _Handle(local.QuietFile(os.dup(file.fileno())))
        super().__init__(label, self._handle, status, start)

    def open(self) -> ReadAt:
        return partial(self._read, self._handle)

    def __reduce__(self) -> Any:
        raise TypeError("a table of an open file cannot be pickled; make it from a path, or from bytes")


class LocalFile(_DiskFile):
    """A log that has been rotated since it was found is followed within its folder."""

    def __init__(self, path: str, status: os.stat_result) -> None:
        super().__init__(label_of(path), _Handle(local.QuietFile(path)), status)
        self._path, self._machine = os.path.abspath(path), _machine()
        self._shared: Callable[[], _Handle | None] | None = None
        """The handle of whoever is reading it, which stays good even if the file is removed."""

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_shared": None}

    def open(self) -> ReadAt:
        if not (handle := self._shared and self._shared()):
            self._shared = weakref.ref(handle := _Handle(self._open_same()))
        return partial(self._read, handle)

    def _is_on_same_machine(self) -> bool:
        """A Dask worker elsewhere may have a copy, which only its bytes can vouch for."""
        return self._machine == _machine()

    def _open_same(self) -> IO[bytes]:
        for name in self._names_to_try():
            with suppress(FileNotFoundError):
                file = local.QuietFile(name)
                if os.path.samestat(os.fstat(file.fileno()), self.status) or not self._is_on_same_machine():
                    return file
        raise _changed("removed or replaced")

    def _names_to_try(self) -> Iterator[str]:
        yield self._path
        with suppress(FileNotFoundError), os.scandir(os.path.dirname(os.path.realpath(self._path))) as entries:
            yield from [entry.path for entry in entries if entry.inode() == self.status.st_ino]


@cache
def _machine() -> str:
    return os.uname().nodename if hasattr(os, "uname") else os.environ.get("COMPUTERNAME", "")


class Pipe(File):
    """Bytes that come once. What is read while it `keeps` goes to a temporary file, and can be read again."""

    is_pipe = True

    def __init__(self, label: str, open_chunks: Callable[[], Iterable[bytes]]) -> None:
        self.label, self.keeps, self._open_chunks = label, False, open_chunks
        self._unread: Iterator[bytes] | None = None
        self._copy: _Handle | None = None
        self._kept_bytes, self._is_spent = 0, False
        self._failure: OSError | None = None

    def __reduce__(self) -> Any:
        raise TypeError("a table of a pipe cannot be pickled; make it from a path, or from bytes")

    def open(self) -> ReadAt:
        return self._copy or InMemory(b"").open()

    def peek(self) -> Iterator[bytes]:
        return self._chunks(keeps=True)

    def chunks(self) -> Iterator[bytes]:
        return self._chunks(self.keeps)

    def _chunks(self, keeps: bool) -> Iterator[bytes]:
        if self._is_spent:
            raise OSError("a pipe can be read only once")
        yield from self.chunks_between(self.open(), 0, self._kept_bytes)
        if self._failure:
            raise self._failure
        self._unread, self._is_spent = self._unread or iter(self._open_chunks()), not keeps
        while True:
            # Whatever stops the reading, a later one must not find an end that looks clean.
            self._failure = OSError("an earlier reading of the pipe was interrupted")
            try:
                if (chunk := next(self._unread, None)) is not None and keeps:
                    self._keep(chunk)
            except OSError as error:
                self._failure = error
                raise
            self._failure = None
            if chunk is None:
                break
            yield chunk
        if keeps:
            self.size, self.is_pipe = self._kept_bytes, False

    def _keep(self, chunk: bytes) -> None:
        if self._copy is None:
            import tempfile

            self._copy = _Handle(tempfile.TemporaryFile())  # noqa: SIM115
            weakref.finalize(self._copy, self._copy.file.close)
        self._copy.file.seek(self._kept_bytes)
        self._kept_bytes += self._copy.file.write(chunk)
        self._copy.file.flush()
