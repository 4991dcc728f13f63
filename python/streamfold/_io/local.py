"""Paths, open files and buffers."""

import codecs
import contextlib
import io
import os
import stat
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator
from functools import partial
from typing import Any

from streamfold._io import system
from streamfold._io.body import Body
from streamfold._io.decoding import BLOCK_BYTES, DecodingError
from streamfold._noise import Noise

_PIPE_BYTES = 64 * 1024


class QuietFile(io.FileIO):
    """Closes without a warning when its reader is dropped half way. Meanwhile, its log can be rotated."""

    def __init__(self, file: str | int) -> None:
        super().__init__(file, opener=system.open_shared)

    def __del__(self) -> None:
        self.close()


def of_path(path: str | os.PathLike[str]) -> Body:
    try:
        file = QuietFile(os.fspath(path))
    except IsADirectoryError as error:
        raise IsADirectoryError(
            error.errno, "This is a folder; read it with scan or read_ndjson", error.filename
        ) from None
    except OSError, ValueError:
        if isinstance(path, str) and ("\n" in path or path.lstrip().startswith(("{", "[", "data:", "event:"))):
            message = "a str is taken as a path, but this looks like content: pass bytes, as in text.encode()"
            raise TypeError(message) from None
        raise
    body = _of_binary(file)
    return body._replace(chunks=_in_one_process(body.chunks or ()), is_stored=True, close=file.close)


def refuse_after_fork(process: int) -> None:
    """A child shares its parent's place in each file, and has none of its threads."""
    if os.getpid() != process:
        raise RuntimeError("this read began in another process, and cannot go on after a fork; begin a new one")


def _in_one_process(chunks: Iterable[bytes]) -> Iterator[bytes]:
    process = os.getpid()
    for chunk in chunks:
        yield chunk
        refuse_after_fork(process)


def of_buffer(source: Any) -> Body | None:
    try:
        view = memoryview(source)
    except TypeError:
        return None
    # A view of a `bytearray` would stop its owner from resizing it.
    view = view.cast("B") if view.readonly and view.c_contiguous else memoryview(view.tobytes())
    return Body(blocks_of(view), is_stored=True)


def blocks_of(view: memoryview) -> Iterator[bytes]:
    return (view[at : at + BLOCK_BYTES].tobytes() for at in range(0, len(view), BLOCK_BYTES))


def of_file(file: Any) -> Body:
    # Its iterator would give lines, whose length asyncio and aiohttp limit.
    if hasattr(file, "__aiter__") or hasattr(file, "__aenter__"):
        return Body(async_chunks=partial(_awaited, getattr(file, "read1", file.read)))
    if hasattr(file, "buffer") and _can_read_beneath(file):
        return _of_binary(file.buffer, owner=file)
    if getattr(file, "encoding", None):
        return Body(_encoded_again(file), is_stored=_is_stored(file))
    if isinstance(file, io.TextIOBase):
        raise TypeError("a text stream has no bytes to read: pass bytes, or a file opened in binary mode")
    return _of_binary(file)


def _of_binary(file: Any, owner: object = None) -> Body:
    """`owner` is the text file around it, which would close it on being dropped."""
    is_stored = _is_stored(file)
    method, size = getattr(file, "read1", file.read), BLOCK_BYTES if is_stored else _PIPE_BYTES

    def read(_kept: object = owner) -> Any:
        return method(size)

    return Body(
        iter(read, b""), is_stored=is_stored, pipe=(file, read) if not is_stored and _has_number(file) else None
    )


def _is_stored(file: Any) -> bool:
    """On Windows a pipe claims to be seekable, and seeking then drops what it has buffered."""
    binary = getattr(file, "buffer", file)
    if isinstance(raw := getattr(binary, "raw", binary), io.FileIO):
        return stat.S_ISREG(os.fstat(raw.fileno()).st_mode)
    return hasattr(file, "seekable") and bool(file.seekable())


def _has_number(file: Any) -> bool:
    try:
        return isinstance(file.fileno(), int)
    except AttributeError, io.UnsupportedOperation:
        return False


def _can_read_beneath(file: Any) -> bool:
    """Whether a text file's buffer stands where the file does. Reading a line takes more than the line."""
    if not hasattr(file, "reconfigure"):
        return True
    # UTF-16 is known by its first bytes only, so the rest of such a file cannot go on as bytes.
    if _is_stored(file) and not codecs.lookup(file.encoding).name.startswith("utf-16"):
        with contextlib.suppress(OSError):  # it is being iterated over
            file.seek(file.tell())
    try:
        file.reconfigure(errors=file.errors)
    except io.UnsupportedOperation:  # which is how it says that it has read ahead
        return False
    return True


def _encoded_again(file: Any) -> Iterator[bytes]:
    try:
        yield from codecs.iterencode(iter(partial(file.readline, BLOCK_BYTES), ""), file.encoding, file.errors)
    except UnicodeError as error:
        detail = f"it is not {file.encoding}; opened in binary mode, it would lose only the bad lines"
        raise DecodingError(Noise("corrupt", kind="corrupt_file", detail=detail)) from error


async def _awaited(read: Callable[[int], Awaitable[Any]]) -> AsyncIterator[Any]:
    while chunk := await read(_PIPE_BYTES):
        yield chunk
