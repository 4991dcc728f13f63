"""Cuts files into blocks of whole lines, which can be read apart and on any thread.

A large plain file is cut by offset, and each `Span` is read by whoever gets it. All else must be read in order, to be
inflated, unwrapped or counted, and is cut as it comes.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, pairwise
from typing import NamedTuple

from streamfold._engine import Bound, Engine
from streamfold._engine.tables import Framer
from streamfold._files.documents import holds_documents
from streamfold._files.file import File
from streamfold._files.find import Log
from streamfold._io import decoding
from streamfold._io.sources import interruption_for
from streamfold._noise import Noise

_SEARCH_BYTES = 4 * 1024
_LINE_END, _GAP_END = re.compile(rb"\n|\0{4}"), re.compile(rb"[^\0]")


class Span(NamedTuple):
    """The lines of a plain file that begin from `start` up to `end`."""

    file: File
    start: int
    end: int
    line: int | None = None
    """The number of the first, if the lines before have been counted."""

    def read(self) -> tuple[int, Iterator[bytes]]:
        """Where its first line begins, and its bytes."""
        read, size, offset = self.file.open(), self.file.size or 0, max(self.start - 1, 0)
        chunks, first = self.file.chunks_between(read, offset, self.end), b""
        for chunk in chunks if self.start else ():
            skipped = chunk.find(b"\n") + 1
            offset += skipped or len(chunk)
            if skipped:
                first = chunk[skipped:]
                break

        def to_line_end(at: int) -> Iterator[bytes]:
            last, step = b"\n", _SEARCH_BYTES
            for last in filter(None, chain([first], chunks)):
                yield last
            while at < size and not last.endswith(b"\n"):
                last = next(self.file.chunks_between(read, at, min(at + step, size)))
                yield (last := last[: last.find(b"\n") + 1 or None])
                at, step = at + len(last), 2 * step

        return offset, to_line_end(self.end)


class Block(NamedTuple):
    """Lines or frames that are in memory."""

    paths: list[str]
    """That of its file. Frames may be of any file of a rotated log, and have the paths of all."""
    chunks: list[bytes]
    line: int = 1
    offset: int = 0
    is_framed: bool = False
    stored_size: int = 0
    """How many more of the file's own bytes have been read."""
    fault: Noise | None = None
    """Why its file ends here, before its time."""


class Run(NamedTuple):
    """Logs that are read in order, and the size of their first job. Later ones grow to the full size."""

    logs: list[Log]
    first_step: int


type Part = Span | Run


class Cutter(Bound):
    def __init__(
        self, engine: Engine, step: int, max_record_bytes: int, takes_documents: bool, unwrap: bool, wants_time: bool
    ) -> None:
        self._engine, self._step, self._limit = engine, step, max_record_bytes
        self._takes_documents, self._unwrap, self._wants_time = takes_documents, unwrap, wants_time

    def parts_of(self, logs: Iterable[Log], first_step: int, has_spans: bool = True) -> Iterator[Part]:
        """Small files come several to a part."""
        small, size, steps = list[Log](), 0, _steps(first_step, self._step)
        for log in logs if self._unwrap else ([file] for file in chain.from_iterable(logs)):
            own_size = sum(self._step if file.size is None else max(file.size, self._step // 256) for file in log)
            if small and size + own_size > self._step // 2:
                yield Run(small, next(steps))
                small, size, steps = [], 0, _steps(self._step, self._step)
            if has_spans and not self._unwrap and own_size >= self._step * 3 // 2 and self._holds_lines(log[0]):
                yield from (
                    Span(log[0], start, end, None if start else 1) for start, end in pairwise(_cuts(own_size, steps))
                )
            else:
                small.append(log)
                size += own_size
        if small:
            yield Run(small, next(steps))

    def _holds_lines(self, file: File) -> bool:
        try:
            return file.is_plain() and not (
                self._takes_documents and holds_documents(_growing_chunks(file), self._limit)[0]
            )
        except OSError, decoding.DecodingError:
            return False

    def jobs_of(self, part: Part) -> Iterator[list[Span] | list[Block]]:
        """They are the same each time, unless a file is live."""
        if isinstance(part, Span):
            yield [part]
            return
        # Blocks wait in memory until their job runs, and smaller ones are then still in the CPU's cache.
        most = (self._step + 1) // 2
        steps, job, size = _steps(part.first_step, most), list[Block](), 0
        step = next(steps)
        for log in part.logs:
            for block in self._blocks_of(log, _steps(step, most)):
                job.append(block)
                if (size := size + sum(map(len, block.chunks))) >= step or log[0].is_live:
                    yield job
                    job, size, step = [], 0, next(steps)
        if job:
            yield job

    def _blocks_of(self, log: Log, steps: Iterator[int]) -> Iterator[Block]:
        paths = [file.label for file in log]
        unwrapper = self._engine.unwrapper(self._limit, self._wants_time) if self._unwrap else None
        for file in log:
            reading = _FileReading(self._engine, file, self._limit)
            chunks, framers, is_framed = reading.chunks(), [], False
            if self._takes_documents:
                is_framed, chunks = holds_documents(chunks, self._limit)
                framers += [self._engine.documents(self._limit)] if is_framed else []
            if unwrapper:
                unwrapper.start_file(is_framed)
                framers.append(unwrapper)
            yield from reading.frames(paths, chunks, framers, steps) if framers else reading.lines(chunks, steps)
            if unwrapper and (reading.fault or file is log[-1]):
                yield Block(paths, [unwrapper.close()], is_framed=True)
            if reading.fault:
                yield Block([file.label], [], reading.line, reading.offset, fault=reading.fault)


class _FileReading:
    """One file, read in order. Its `chunks` end at a fault, and the unended line before that is no record."""

    def __init__(self, engine: Engine, file: File, limit: int) -> None:
        self._engine, self._file, self._limit = engine, file, limit
        self.fault: Noise | None = None
        self.line, self.offset, self._stored_size = 1, 0, 0

    def chunks(self) -> Iterator[bytes]:
        try:
            yield from decoding.decoded(map(self._counted, self._file.chunks()))
        except (OSError, decoding.DecodingError) as error:
            self.fault = interruption_for(error)

    def _counted(self, chunk: bytes) -> bytes:
        self._stored_size += len(chunk)
        return chunk

    def _advance(self, chunk: bytes) -> None:
        self.line, self.offset = self.line + self._engine.count_lines(chunk), self.offset + len(chunk)

    def _block(self, paths: list[str], chunks: list[bytes], start: tuple[int, int] | None) -> Block:
        size, self._stored_size = self._stored_size, 0
        return Block(paths, chunks, *(start or (1, 0)), is_framed=start is None, stored_size=size)

    def lines(self, chunks: Iterator[bytes], steps: Iterator[int]) -> Iterator[Block]:
        """A block ends at the first line end after its step, or at once in a live file."""
        paths, held, start, step = [self._file.label], list[bytes](), (1, 0), next(steps)
        for chunk in chunks:
            while chunk:
                room = start[1] + step - self.offset
                end = (chunk.rfind(b"\n") if self._file.is_live else chunk.find(b"\n", max(room - 1, 0))) + 1
                held.append(chunk[: end or None])
                self._advance(held[-1])
                chunk = chunk[end:] if end else b""
                if end or len(held[-1]) - room > self._limit:
                    yield self._block(paths, held, start)
                    if not end:
                        chunk = self._rest_after_long_line(chunks, is_gap=b"".join(held[-4:]).endswith(bytes(4)))
                    held, start, step = [], (self.line, self.offset), next(steps)
        while self.fault and held and not held[-1].endswith(b"\n"):
            last = held.pop()
            held += filter(None, [last[: last.rfind(b"\n") + 1]])
        yield self._block(paths, held, start)

    def _rest_after_long_line(self, chunks: Iterator[bytes], is_gap: bool) -> bytes:
        """An engine has got enough of the line, or of the gap of NULs, to report it."""
        for chunk in chunks:
            found = (_GAP_END if is_gap else _LINE_END).search(chunk)
            end = len(chunk) if not found else found.end() if found[0] == b"\n" else found.start()
            self._advance(chunk[:end])
            if found:
                return chunk[end:]
        return b""

    def frames(
        self, paths: list[str], chunks: Iterator[bytes], framers: list[Framer], steps: Iterator[int]
    ) -> Iterator[Block]:
        def framed(chunk: bytes | None) -> bytes:
            frames = framers[0].feed(chunk)
            return framers[1].feed(frames) if framers[1:] else frames

        held, end = [], next(steps)
        for chunk in chunks:
            # Cutting by the input's own offsets makes the same blocks however it arrives.
            while chunk:
                start, chunk = chunk[: end - self.offset], chunk[end - self.offset :]
                held.append(framed(start))
                self._advance(start)
                if self.offset == end or self._file.is_live:
                    yield self._block(paths, held, None)
                    held, end = [], self.offset + next(steps)
        yield self._block(paths, held if self.fault else [*held, framed(None)], None)


def _steps(first: int, most: int) -> Iterator[int]:
    while True:
        yield min(first, most)
        first = min(2 * first, most)


def _cuts(size: int, steps: Iterator[int]) -> Iterator[int]:
    cut = 0
    for step in steps:
        yield cut
        if (cut := cut + step) > size - step // 2:
            yield size
            return


def _growing_chunks(file: File) -> Iterator[bytes]:
    """For a look at the start of a file that may be far away."""
    read, size, start = file.open(), file.size or 0, 0
    while start < size and (chunk := read(start, min(max(start, _SEARCH_BYTES), size - start))):
        yield chunk
        start += len(chunk)
