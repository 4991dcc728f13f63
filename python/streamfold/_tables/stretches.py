"""Files that stay as they were first seen, cut into stretches of whole lines that can be read apart."""

import os
import stat
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

from streamfold._io import files
from streamfold._tables.logs import label_of

BLOCK_BYTES = 256 * 1024
"""Small enough to be parsed while it is still in the CPU's cache."""
_SEARCH_BYTES = 16 * 1024

ReadAt = Callable[[int, int], bytes]
"""Reads up to some number of bytes, the second argument, at an offset."""


class File(NamedTuple):
    label: str
    size: int | None
    """No more than this is read. `None` if it is unknown; the file is then read in order."""
    open: Callable[[], AbstractContextManager[ReadAt]]


def local_file(path: str) -> File:
    status = os.stat(path)
    if stat.S_ISREG(status.st_mode):
        return File(label_of(path), status.st_size, partial(_open_same, os.path.abspath(path), status))
    return stream_file(label_of(path), partial(open, path, "rb"))


def stream_file(label: str, open_file: Callable[[], AbstractContextManager[Any]]) -> File:
    """For a pipe, which can be read once."""
    unread = [open_file]

    @contextmanager
    def open_once() -> Iterator[ReadAt]:
        if not unread:
            raise OSError("a pipe can be read only once")
        with unread.pop()() as file:
            yield lambda _, size: file.read1(size)

    return File(label, None, open_once)


def stored(file: File) -> File:
    """The file itself, or a temporary copy of one that could not be read twice."""
    if file.size is not None:
        return file
    import tempfile

    copy, lock = tempfile.TemporaryFile(), threading.Lock()  # noqa: SIM115

    def read(offset: int, size: int) -> bytes:
        with lock:
            return read_at(copy, offset, size)

    weakref.finalize(read, copy.close)
    with file.open() as read_once:
        copy.writelines(blocks_in(read_once, 0, None))
    return File(file.label, copy.tell(), lambda: nullcontext(read))


def read_at(file: Any, offset: int, size: int) -> bytes:
    if file.tell() != offset:
        file.seek(offset)
    block: bytes = file.read(size)
    return block


@contextmanager
def _open_same(path: str, status: os.stat_result) -> Iterator[ReadAt]:
    """A log that has been rotated meanwhile is found under its new name, in the same folder."""
    for name in _names_to_try(path, status):
        with suppress(FileNotFoundError):
            file = open(name, "rb", buffering=0)  # noqa: SIM115
            if os.path.samestat(os.fstat(file.fileno()), status):
                break
            file.close()
    else:
        raise OSError("the file has been removed or replaced")
    with file:
        yield partial(read_at, file)


def _names_to_try(path: str, status: os.stat_result) -> Iterator[str]:
    yield path
    with os.scandir(os.path.dirname(os.path.realpath(path))) as entries:
        yield from [entry.path for entry in entries if entry.inode() == status.st_ino]


def blocks_in(read: ReadAt, start: int, end: int | None, size: int | None = None) -> Iterator[bytes]:
    size = size or BLOCK_BYTES
    while end is None or start < end:
        if not (block := read(start, size if end is None else min(size, end - start))):
            if end is None:
                return
            raise OSError("the file has become shorter")
        yield block
        start += len(block)


class Stretch(NamedTuple):
    """The lines of a plain file that begin from `start` up to `end`; with no `end`, all of any file."""

    file: File
    start: int = 0
    end: int | None = None

    def extent(self, read: ReadAt) -> tuple[int, int | None]:
        """Where its first line begins, and where its last one ends."""
        if self.end is None or self.file.size is None:
            return 0, self.file.size
        start = _line_start(read, self.start, self.end)
        return start, start if start == self.end else _line_start(read, self.end, self.file.size)


def _line_start(read: ReadAt, start: int, end: int) -> int:
    """The first from `start` on, or else `end`."""
    if start in (0, end):
        return start
    at = start - 1
    for block in blocks_in(read, at, end, _SEARCH_BYTES):
        if (found := block.find(b"\n")) >= 0:
            return at + found + 1
        at += len(block)
    return end


def stretches_of(file: File, step: int) -> Iterator[Stretch]:
    """Of about `step` bytes each, if the file can be cut."""
    count = round((file.size or 0) / step)
    if file.size and count > 1 and _is_plain(file):
        cuts = (file.size * number // count for number in range(count + 1))
        yield from (Stretch(file, start, end) for start, end in pairwise(cuts))
    else:
        yield Stretch(file)


def _is_plain(file: File) -> bool:
    # Reading a file that cannot be opened will say so.
    with suppress(OSError), file.open() as read:
        return files.is_plain(read(0, files.START_BYTES))
    return False
