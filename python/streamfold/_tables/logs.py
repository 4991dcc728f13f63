"""Reads log files on several threads, in bounded memory."""

import io
import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from functools import partial
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from streamfold._engine import Engine
from streamfold._engine.decoder import Limits
from streamfold._engine.logs import LogPart, Rows, Table
from streamfold._engine.noise import Noise
from streamfold._envelopes import Envelope
from streamfold._io import files
from streamfold._io.local import QuietFile
from streamfold._io.rotation import logs_of
from streamfold._io.sources import interruption_for
from streamfold._tables import split, workers

BLOCK_BYTES = 512 * 1024
STEP_BYTES = 16 * 2**20
"""The most input that one job reads."""
MIN_STEP_BYTES = 2 * 2**20

Opener = Callable[[], AbstractContextManager[Any]]


class FileRows(NamedTuple):
    path: str
    rows: Rows
    size: int
    """How many more of the file's own bytes have been read."""


def read_logs(
    engine: Engine,
    paths: list[str],
    threads: int,
    limits: Limits,
    envelope: Envelope | None = None,
    table: Table | None = None,
) -> Iterator[FileRows]:
    """Large plain files are split among the threads, and the other logs are shared out whole.

    With a `table`, the threads build its columns too, and the rows serve only for `batch`.
    """
    whole: deque[list[str]] = deque()
    for log in logs_of(paths):
        if threads > 1 and len(log) == 1 and envelope is None and (file := _open_to_split(engine, limits, log[0])):
            with file:
                yield from _read_split(
                    split.PlainFile(engine, limits, _reader(file), BLOCK_BYTES), file, threads, table
                )
        else:
            whole.append(log)
    lanes = [_lane(engine, limits, whole, envelope) for _ in range(min(threads, len(whole)))]
    for pieces in lanes[0] if len(lanes) == 1 else workers.merged([_built(lane, table) for lane in lanes]):
        yield from pieces


def size_of(path: str) -> int:
    """0 for a pipe, and for a file that has gone: reading it says so."""
    try:
        return os.path.getsize(path)
    except OSError:
        return 0


def label_of(path: str) -> str:
    """The path as valid Unicode, which a file's name need not be."""
    return os.fsencode(path).decode(errors="backslashreplace")


def _open_to_split(engine: Engine, limits: Limits, path: str) -> io.FileIO | None:
    if size_of(path) < 2 * MIN_STEP_BYTES:
        return None
    try:
        file = QuietFile(path)
        return file if split.may_be_cut(split.PlainFile(engine, limits, _reader(file), BLOCK_BYTES)) else None
    except OSError:
        return None


def _reader(file: io.FileIO) -> Callable[[int, int], bytes]:
    """One descriptor serves every thread, so a file that is rotated meanwhile stays the same file."""
    if hasattr(os, "pread"):
        return lambda offset, size: os.pread(file.fileno(), size, offset)
    lock = threading.Lock()

    def read(offset: int, size: int) -> bytes:
        with lock:
            file.seek(offset)
            return file.read(size)

    return read


def _read_split(plain: split.PlainFile, file: io.FileIO, threads: int, table: Table | None) -> Iterator[FileRows]:
    label, done = label_of(str(file.name)), 0
    built: WeakKeyDictionary[split.Segment, Rows] = WeakKeyDictionary()

    def read(segment: split.Segment) -> split.Segment:
        segment.read()
        if table and (rows := segment.take_early()):
            rows.build(label, table)
            built[segment] = rows
        return segment

    segments = split.segments_of(plain, _ends(os.fstat(file.fileno()).st_size, threads))
    for segment in split.in_order(workers.ahead((partial(read, segment) for segment in segments), threads)):
        if rows := built.pop(segment, None):
            rows.move_down(segment.lines_before)
            yield FileRows(label, rows, 0)
        yield FileRows(label, segment.take(), segment.position - done)
        done = segment.position


def _ends(size: int, threads: int) -> Iterator[int]:
    """Where segments end. They shrink towards the file's end, so that the threads finish together."""
    end = 0
    while (
        end := end + max(MIN_STEP_BYTES, min(STEP_BYTES, (size - end) // (2 * threads)))
    ) < size - MIN_STEP_BYTES // 2:
        yield end
    yield size


def _lane(
    engine: Engine, limits: Limits, logs: deque[list[str]], envelope: Envelope | None
) -> Iterator[list[FileRows]]:
    """Takes log after log from those that the lanes share. Small ones come several at a time."""
    pieces, size = [], 0
    while True:
        try:
            parts = [(path, partial(QuietFile, path)) for path in logs.popleft()]
        except IndexError:
            break
        for piece, decoded_size in read_parts(engine, limits, parts, envelope):
            pieces.append(piece)
            size += max(decoded_size, STEP_BYTES // 256)
            if size >= STEP_BYTES:
                yield pieces
                pieces, size = [], 0
    yield pieces


def _built(lane: Iterator[list[FileRows]], table: Table | None) -> Iterator[list[FileRows]]:
    for pieces in lane:
        for path, rows, _ in pieces:
            if table and rows:
                rows.build(path, table)
        yield pieces


def read_whole(
    engine: Engine, limits: Limits, path: str, open_file: Opener, envelope: Envelope | None = None
) -> Iterator[tuple[FileRows, int]]:
    """Reads any file in order. Each piece comes with the number of decompressed bytes behind it."""
    return read_parts(engine, limits, [(path, open_file)], envelope)


def read_parts(
    engine: Engine, limits: Limits, parts: Sequence[tuple[str, Opener]], envelope: Envelope | None
) -> Iterator[tuple[FileRows, int]]:
    """The same for the files of a rotated log, which are read as one up to any that cannot be read to its end."""
    log = None
    for number, (path, open_file) in enumerate(parts, 1):
        log, is_last = log or _JoinedFiles(engine.LogPart(limits, 0, envelope)), number == len(parts)
        try:
            yield from log.read(label_of(path), open_file, is_last)
        except (OSError, files.DecodingError) as error:
            yield from log.close(interruption_for(error))
            log = None
    if log:
        yield from log.close(None)


class _JoinedFiles:
    """Reads files as if they were one, and places each response in the file where it begins."""

    def __init__(self, part: LogPart) -> None:
        self._part = part
        self._starts: list[tuple[str, int, int]] = []
        """Each file's label, and how many bytes and lines came before it."""
        self._offset = self._lines = 0
        self._stored = self._decoded = 0
        """The bytes behind the rows that have not been taken, as they are on disk and decompressed."""

    def read(self, label: str, open_file: Opener, is_last: bool) -> Iterator[tuple[FileRows, int]]:
        self._starts.append((label, self._offset, self._lines))
        for block in files.decoded(self._blocks(open_file)):
            self._part.feed(block)
            self._offset += len(block)
            self._lines += 0 if is_last else block.count(b"\n")
            self._decoded += len(block)
            if self._decoded >= STEP_BYTES:
                yield from self._take()

    def close(self, fault: Noise | None) -> Iterator[tuple[FileRows, int]]:
        self._part.close(fault)
        return self._take()

    def _blocks(self, open_file: Opener) -> Iterator[bytes]:
        with open_file() as file:
            while block := file.read(BLOCK_BYTES):
                self._stored += len(block)
                yield block

    def _take(self) -> Iterator[tuple[FileRows, int]]:
        rows = self._part.take(None)
        later = [FileRows(label, rows.split_off(offset, lines), 0) for label, offset, lines in self._starts[:0:-1]]
        yield FileRows(self._starts[0][0], rows, self._stored), self._decoded
        self._stored = self._decoded = 0
        yield from ((piece, 0) for piece in reversed(later))
