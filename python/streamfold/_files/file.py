"""A file, wherever it lies: on disk, in memory, or behind a pipe."""

import os
import stat
import threading
import weakref
from collections.abc import Buffer, Callable, Iterable, Iterator
from contextlib import suppress
from typing import IO, Any

from streamfold._io import decoding, local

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
                raise OSError("the file has become shorter")
            yield chunk
            start += len(chunk)

    def is_plain(self) -> bool:
        """Whether it can be read in parts. One that cannot be opened is read whole, which reports that."""
        with suppress(OSError):
            return bool(self.size) and decoding.is_plain(self.open()(0, decoding.START_BYTES))
        return False


def label_of(path: str) -> str:
    return os.fsencode(path).decode(errors="backslashreplace")


def file_at(path: str) -> File:
    status = os.stat(path)
    if stat.S_ISREG(status.st_mode):
        return LocalFile(path, status)
    return Pipe(label_of(path), lambda: _chunks_of_pipe(path))


def _chunks_of_pipe(path: str) -> Iterator[bytes]:
    import select

    with local.QuietFile(path) as file:
        # polars sets a handler for Ctrl-C under which the system resumes a read, but not a `select`.
        while (os.name == "nt" or select.select([file], [], [])) and (chunk := file.read(File.chunk_bytes)):
            yield chunk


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


class LocalFile(File):
    """What a path held when it was found. A log that has been rotated since is followed within its folder."""

    def __init__(self, path: str, status: os.stat_result) -> None:
        self.label, self.size = label_of(path), status.st_size
        self._path, self.status = os.path.abspath(path), status
        self._shared: Callable[[], _Handle | None] | None = None
        """The handle of whoever is reading it, which stays good even if the file is removed."""

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_shared": None}

    def open(self) -> ReadAt:
        if not (handle := self._shared and self._shared()):
            self._shared = weakref.ref(handle := _Handle(self._open_same()))
        return handle

    def _open_same(self) -> IO[bytes]:
        for name in self._names_to_try():
            with suppress(FileNotFoundError):
                if os.path.samestat(os.fstat((file := local.QuietFile(name)).fileno()), self.status):
                    return file
        raise OSError("the file has been removed or replaced")

    def _names_to_try(self) -> Iterator[str]:
        yield self._path
        with os.scandir(os.path.dirname(os.path.realpath(self._path))) as entries:
            yield from [entry.path for entry in entries if entry.inode() == self.status.st_ino]


class Pipe(File):
    """Bytes that come once. What is read while it `keeps` goes to a temporary file, and can be read again."""

    def __init__(self, label: str, open_chunks: Callable[[], Iterable[bytes]], is_live: bool = False) -> None:
        self.label, self.is_live, self.keeps = label, is_live, False
        self._open_chunks = open_chunks
        self._unread: Iterator[bytes] | None = None
        self._copy: _Handle | None = None
        self._kept_bytes, self._is_spent = 0, False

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
        self._unread = self._unread or iter(self._open_chunks())
        while (chunk := self._next_chunk(self._unread, keeps)) is not None:
            yield chunk
        self.size = self._kept_bytes if keeps else None

    def _next_chunk(self, unread: Iterator[bytes], keeps: bool) -> bytes | None:
        # After Ctrl-C or a failure, a later reading must not find an end that looks clean.
        self._is_spent = True
        chunk = next(unread, None)
        if keeps and chunk:
            if self._copy is None:
                import tempfile

                self._copy = _Handle(tempfile.TemporaryFile())  # noqa: SIM115
                weakref.finalize(self._copy, self._copy.file.close)
            self._copy.file.seek(self._kept_bytes)
            self._kept_bytes += self._copy.file.write(chunk)
            self._copy.file.flush()
        self._is_spent = not keeps
        return chunk
