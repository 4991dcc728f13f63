"""Turns one reply into lines of the log."""

import json
import math
import os
import time
from collections.abc import AsyncGenerator, AsyncIterable, Callable, Iterable, Iterator, Mapping
from itertools import chain
from json.encoder import encode_basestring_ascii
from typing import Any

from streamfold._envelopes import RECORDING_VERSION
from streamfold._io.decoding import DecodingError, Decompressor
from streamfold._io.objects import as_chunk
from streamfold._json import COMPRESSIONS
from streamfold._recorder.log_file import LogFile

type Meta = Mapping[str, Any]

_MAX_PIECE_BYTES = 2**20
"""A larger chunk takes several lines, so that none comes near a reader's limit."""


def meta_field(meta: Meta | None) -> str:
    if meta is not None and not isinstance(meta, Mapping):
        raise TypeError(f"meta must be a dict, not {type(meta).__name__}")
    return "" if meta is None else ',"meta":' + json.dumps(dict(meta), separators=(",", ":"), allow_nan=False)


class ReplyWriter:
    """`on_failure` is told if a line cannot be written, once its chunk has been passed on. No more is written then."""

    def __init__(self, file: LogFile, first_fields: str, on_failure: Callable[[Exception], None]) -> None:
        self._file, self._on_failure = file, on_failure
        self._start = f'{{"streamfold":{RECORDING_VERSION},"id":"{os.urandom(8).hex()}","n":'
        self._count = 0
        # Its times count on from its start, so that a clock that is set meanwhile spoils no duration.
        self._epoch = time.time() - time.perf_counter()
        self.deadline = math.inf
        """After this, a reader that leaves has run out of time."""
        self.decompressors: list[Decompressor] | None = None
        """`None` until the reply's headers or its first bytes have shown which it needs."""
        self._first_bytes = b""
        self._failure: Exception | None = None
        self.is_closed = self._has_status = self._has_body = False
        self._write(first_fields)

    def write_status(self, status: int | None) -> None:
        if status and not (self._has_status or self._has_body):
            self._has_status = True
            self._write(f',"status":{status:d}')

    def passing(self, chunks: Iterable[Any]) -> Iterator[Any]:
        try:
            for chunk in chunks:
                self._write_chunk(chunk)
                yield chunk
                if self._failure:
                    self._report_failure()
        except BaseException as error:
            self.stop(error)
            raise
        self._finish()

    async def passing_async(self, chunks: AsyncIterable[Any]) -> AsyncGenerator[Any]:
        try:
            async for chunk in chunks:
                self._write_chunk(chunk)
                yield chunk
                if self._failure:
                    self._report_failure()
        except BaseException as error:
            self.stop(error)
            raise
        self._finish()

    def stop(self, error: BaseException | None) -> None:
        """The reply has failed with `error`, or else its reader has left."""
        if self.is_closed:
            return
        if time.monotonic() >= self.deadline:
            error = TimeoutError()
        if isinstance(error, Exception):
            self._write_report_in(error)
        # A caller who leaves before any byte has mostly given up on a server that hangs.
        elif self._has_body:
            return self._end(',"cause":"cancelled"')
        is_named = error is not None and not isinstance(error, GeneratorExit)
        self._end(',"cause":"failed"' + (f',"exception":{json.dumps(type(error).__name__)}' if is_named else ""))

    def _finish(self) -> None:
        for number, decompressor in enumerate(self.decompressors or (), 1):
            self._write_body(self._decoded(decompressor.close(), number))
        # A read that was woken at its deadline may look like the end of a body that has no length.
        return self._end("") if time.monotonic() < self.deadline else self.stop(None)

    def _end(self, fields: str) -> None:
        self._write_body([self._first_bytes])
        if not self._file.is_closed:
            self._write(',"end":true' + fields)
        self.is_closed = True
        self._report_failure()

    def _report_failure(self) -> None:
        if failure := self._failure:
            self._failure, self.is_closed = None, True
            self._on_failure(failure)

    def _write_report_in(self, error: Exception) -> None:
        """What the server said, if an SDK has made an exception of that."""
        from streamfold._io import failures

        fault = failures.underlying(error)
        if not failures.is_cut(fault) and (report := failures.report_in(fault)):
            self.write_status(report.http_status)
            # A client's own words for a status hold the URL, whose query may hold a key.
            if not failures.is_status_error(fault):
                self._write_body([as_chunk(report.record)])

    def _write_chunk(self, chunk: Any) -> None:
        data = chunk if type(chunk) is bytes else as_chunk(chunk)
        if self.decompressors is None:
            data, self._first_bytes = self._first_bytes + data, b""
            if any(magic.startswith(data) for magic in COMPRESSIONS):
                self._first_bytes = data
                return
            self.decompressors = [Decompressor(name) for magic, name in COMPRESSIONS.items() if data.startswith(magic)]
        self._write_body(self._decoded([data], 0) if self.decompressors else (data,))

    def _decoded(self, blocks: Iterable[bytes], first: int) -> Iterable[bytes]:
        for decompressor in (self.decompressors or [])[first:]:
            blocks = chain.from_iterable(map(decompressor.feed, blocks))
        return blocks

    def _write_body(self, blocks: Iterable[bytes]) -> None:
        try:
            for block in () if self.is_closed else blocks:
                for start in range(0, len(block), _MAX_PIECE_BYTES):
                    text = block[start : start + _MAX_PIECE_BYTES].decode("utf-8", "surrogateescape")
                    self._write(',"body":' + encode_basestring_ascii(text))
                    self._has_body = True
        except DecodingError as error:
            # A number that is left out tells readers that some of the body is missing, however whole it looks.
            self._count += 1
            self.stop(error)

    def _write(self, fields: str) -> None:
        if self.is_closed:
            return
        line = f'{self._start}{self._count},"time":{self._epoch + time.perf_counter():.6f}{fields}}}\n'
        self._count += 1
        try:
            self._file.append(line.encode())
        except (OSError, ValueError) as error:  # the disk is full, or the recorder has been closed
            self._failure = self._failure or error
