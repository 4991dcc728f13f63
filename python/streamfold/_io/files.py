"""Undoes compression and UTF-16, which the first bytes give away."""

from __future__ import annotations

import codecs
import io
import sys
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain
from typing import Any

from streamfold._engine.noise import Noise
from streamfold._json import COMPRESSIONS

BLOCK_BYTES = 256 * 1024
_UTF16_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
MARKS = (*COMPRESSIONS, *_UTF16_MARKS)


class DecodingError(Exception):
    """Its argument is the `Noise` that ends the input."""


class ChunkTypeError(TypeError):
    """The caller's mistake, which must not pass for a failure of the transport."""


def as_bytes(chunk: Any) -> bytes:
    """A copy of any other buffer, since its owner may change it."""
    try:
        return chunk if type(chunk) is bytes else bytes(memoryview(chunk))
    except TypeError:
        message = f"a chunk must be bytes, not {type(chunk).__name__}: pass the stream undecoded, with its line ends"
        raise ChunkTypeError(message) from None


def decoded(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """The chunks as UTF-8. Reading them raises `DecodingError` once no more can be decoded."""
    start, rest = _peek(iter(chunks))
    for magic, compression in COMPRESSIONS.items():
        if start.startswith(magic):
            start, rest = _peek(_decompressed(map(as_bytes, chain([start], rest)), compression))
            break
    whole = chain([start], rest)
    return _from_utf16(map(as_bytes, whole)) if start.startswith(_UTF16_MARKS) else whole


def _peek(chunks: Iterator[bytes]) -> tuple[bytes, Iterator[bytes]]:
    """Reads no more than it takes to rule the marks out, so a live stream is not held up."""
    start = b""
    for chunk in chunks:
        start += as_bytes(chunk)
        if len(start) > 5 or not any(mark.startswith(start) for mark in MARKS):
            break
    return start, chunks


class _ChunkFile(io.RawIOBase):
    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks = filter(None, chunks)
        self._chunk = io.BytesIO()

    def readable(self) -> bool:
        return True

    def read(self, size: int | None = -1) -> bytes:
        if not (data := self._chunk.read(size)):
            self._chunk = io.BytesIO(next(self._chunks, b""))
            data = self._chunk.read(size)
        return data


def _decompressed(chunks: Iterator[bytes], compression: str) -> Iterator[bytes]:
    blocks, corruptions = _open(_ChunkFile(chunks), compression)
    try:
        yield from blocks
    except EOFError as error:
        raise DecodingError(Noise("cut", kind="file_cut_short", detail=compression)) from error
    except corruptions as error:
        raise DecodingError(Noise("corrupt", kind="corrupt_file", detail=f"{compression}: {error}")) from error


def _open(file: Any, compression: str) -> tuple[Iterator[bytes], tuple[type[Exception], ...]]:
    """The decompressed blocks, and what reading them raises over corrupt data."""
    if compression == "gzip":
        import gzip
        import zlib

        return _blocks(gzip.open(file)), (gzip.BadGzipFile, zlib.error)
    if compression == "xz":
        import lzma

        return _from_xz(file), (lzma.LZMAError,)
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd
    return _blocks(zstd.open(file)), (zstd.ZstdError,)


def _blocks(file: Any) -> Iterator[bytes]:
    return iter(partial(file.read1, BLOCK_BYTES), b"")


def _from_xz(file: Any) -> Iterator[bytes]:
    # `lzma.open` takes a corrupt later stream for the end of the file, and says nothing.
    from lzma import LZMADecompressor

    data = b""
    while data := data or file.read(io.DEFAULT_BUFFER_SIZE):
        # Zeros may pad a stream.
        if data := data.lstrip(b"\0"):
            stream = LZMADecompressor()
            while not stream.eof:
                if stream.needs_input and not (data := data or file.read(io.DEFAULT_BUFFER_SIZE)):
                    raise EOFError
                yield stream.decompress(data, BLOCK_BYTES)
                data = stream.unused_data


def _from_utf16(chunks: Iterator[bytes]) -> Iterator[bytes]:
    # A lone surrogate is passed on, to be reported as invalid UTF-8 at its place.
    try:
        for text in codecs.iterdecode(chunks, "utf-16", "surrogatepass"):
            yield text.encode(errors="surrogatepass")
    except UnicodeDecodeError as error:
        raise DecodingError(Noise("cut", kind="file_cut_short", detail="UTF-16")) from error
