"""Reads log files on several threads, in bounded memory."""

from __future__ import annotations

import io
import math
import os
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from functools import partial
from typing import Any, NamedTuple

from streamfold._engine import Engine
from streamfold._engine.decoder import Limits
from streamfold._engine.logs import Rows
from streamfold._io import files
from streamfold._io.sources import QuietFile, interruption_for
from streamfold._tables import split, workers

BLOCK_BYTES = 512 * 1024
STEP_BYTES = 16 * 2**20
"""The most input that one job reads."""
MIN_STEP_BYTES = 2 * 2**20


class FileRows(NamedTuple):
    path: str
    rows: Rows
    size: int
    """How many more of the file's own bytes have been read."""


def read_logs(engine: Engine, paths: list[str], threads: int, limits: Limits) -> Iterator[FileRows]:
    """Large plain files are split among the threads, and the other files are shared out whole."""
    whole: deque[str] = deque()
    for path in paths:
        if threads > 1 and (file := _open_to_split(path)):
            with file:
                yield from _read_split(split.PlainFile(engine, limits, _reader(file), BLOCK_BYTES), file, threads)
        else:
            whole.append(path)
    lanes = [_lane(engine, limits, whole) for _ in range(min(threads, len(whole)))]
    for pieces in lanes[0] if len(lanes) == 1 else workers.merged(lanes):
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


def _open_to_split(path: str) -> io.FileIO | None:
    if size_of(path) < 2 * MIN_STEP_BYTES:
        return None
    try:
        file = QuietFile(path)
        return file if split.is_plain(file.read(8)) else None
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


def _read_split(plain: split.PlainFile, file: io.FileIO, threads: int) -> Iterator[FileRows]:
    size, done = os.fstat(file.fileno()).st_size, 0
    # Each thread gets as many segments as the others, so that all finish together.
    rounds = max(2, math.ceil(size / (STEP_BYTES * threads)))
    step = max(MIN_STEP_BYTES, size // (rounds * threads))
    jobs = (segment.read for segment in split.segments_of(plain, size, step))
    for segment in split.in_order(workers.ahead(jobs, threads)):
        yield FileRows(label_of(str(file.name)), segment.take(), segment.position - done)
        done = segment.position


def _lane(engine: Engine, limits: Limits, paths: deque[str]) -> Iterator[list[FileRows]]:
    """Takes file after file from those that the lanes share. Small ones come several at a time."""
    pieces, size = [], 0
    while True:
        try:
            path = paths.popleft()
        except IndexError:
            break
        for piece, decoded_size in read_whole(engine, limits, path, partial(QuietFile, path)):
            pieces.append(piece)
            size += max(decoded_size, STEP_BYTES // 256)
            if size >= STEP_BYTES:
                yield pieces
                pieces, size = [], 0
    yield pieces


def read_whole(
    engine: Engine, limits: Limits, path: str, open_file: Callable[[], AbstractContextManager[Any]]
) -> Iterator[tuple[FileRows, int]]:
    """Reads any file in order. Each piece comes with the number of decompressed bytes behind it."""
    part, label, fault = engine.LogPart(limits, 0), label_of(path), None
    stored = decoded = 0

    def blocks() -> Iterator[bytes]:
        nonlocal stored
        with open_file() as file:
            while block := file.read(BLOCK_BYTES):
                stored += len(block)
                yield block

    try:
        for block in files.decoded(blocks()):
            part.feed(block)
            decoded += len(block)
            if decoded >= STEP_BYTES:
                yield FileRows(label, part.take(0, None), stored), decoded
                stored = decoded = 0
    except (OSError, files.DecodingError) as error:
        fault = interruption_for(error)
    part.close(fault)
    yield FileRows(label, part.take(0, None), stored), decoded
