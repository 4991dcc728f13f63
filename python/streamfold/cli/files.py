"""Reading files with a progress bar, and writing a result whole or not at all. `-` is standard input or output."""

import os
import signal
import sys
import threading
from argparse import ArgumentParser
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from itertools import chain, groupby
from typing import BinaryIO

import streamfold
from streamfold._engine.decoder import MAX_RECORD_BYTES, limits
from streamfold._io.paths import files_in
from streamfold._tables import workers
from streamfold._tables.lines import Advance
from streamfold._tables.logs import FileRows, read_logs, read_whole, size_of
from streamfold._tables.stretches import File, local_file, stream_file
from streamfold.cli.terminal import console

STANDARD = "-"


def add_path_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("paths", nargs="+", metavar="PATH", help="a file, a folder, a glob, or - for standard input")
    parser.add_argument("--threads", type=int, metavar="N", help="default: every core")


def paths_in(patterns: list[str]) -> list[str]:
    """Each file once, and `-` as it is."""
    groups = groupby(patterns, lambda pattern: pattern == STANDARD)
    return list(dict.fromkeys(chain.from_iterable(group if is_kept else files_in(group) for is_kept, group in groups)))


def _standard_input() -> nullcontext[BinaryIO]:
    return nullcontext(sys.stdin.buffer)


def file_at(path: str) -> File:
    return stream_file(path, _standard_input) if path == STANDARD else local_file(path)


def pieces_of(paths: list[str], threads: int | None, envelope: streamfold.Envelope | None = None) -> Iterator[FileRows]:
    """The responses of logs."""
    engine, both, count = streamfold._loaded, limits(MAX_RECORD_BYTES), workers.count(threads)
    pieces = read_logs(engine, [path for path in paths if path != STANDARD], count, both, envelope)
    if STANDARD in paths:
        pieces = chain((piece for piece, _ in read_whole(engine, both, STANDARD, _standard_input, envelope)), pieces)
    with progress(paths) as advance:
        for piece in pieces:
            yield piece
            advance(piece.size)


@contextmanager
def progress(paths: list[str], passes: int = 1) -> Iterator[Advance]:
    """A bar on a terminal, and a function to tell it of bytes that have been read."""
    if not sys.stderr.isatty():
        yield lambda size: None
        return
    from rich.progress import BarColumn, DownloadColumn, Progress, TimeRemainingColumn, TransferSpeedColumn

    total = 0 if STANDARD in paths else sum(map(size_of, paths))
    columns = BarColumn(), DownloadColumn(), TransferSpeedColumn(), TimeRemainingColumn()
    # Lines for the terminal are printed above the bar; any other output is left alone.
    with Progress(*columns, console=console(stderr=True), transient=True, redirect_stdout=sys.stdout.isatty()) as bar:
        task = bar.add_task("", total=total or None)
        yield lambda size: bar.advance(task, size / passes)


def suffix_of(path: str, known: tuple[str, ...]) -> str:
    suffix = os.path.splitext(path)[1].lower()
    if suffix not in known:
        raise ValueError(
            f"cannot tell how to write {path}: its name must end in {', '.join(known[:-1])} or {known[-1]}"
        )
    return suffix


@contextmanager
def written_whole(path: str, inputs: list[str]) -> Iterator[BinaryIO]:
    """A file that takes the name `path` only once all of it is written."""
    if os.path.exists(path):
        if not os.path.isfile(path):
            raise ValueError(f"{path} is not a regular file; choose another name")
        if any(os.path.samestat(os.stat(path), status) for status in _statuses(inputs)):
            raise ValueError(f"{path} is one of the inputs; choose another name")
    target = os.path.realpath(path)
    draft = os.path.join(os.path.dirname(target), f".streamfold-{os.urandom(6).hex()}")
    try:
        with _removed_afterwards(draft):
            with open(draft, "xb") as file:
                with suppress(FileNotFoundError):
                    os.chmod(draft, os.stat(target).st_mode)
                yield file
                file.flush()
                os.fsync(file.fileno())
            os.replace(draft, target)
    except OSError as error:
        error.filename = path if error.filename in (None, draft) else error.filename
        raise


def _statuses(paths: list[str]) -> Iterator[os.stat_result]:
    for path in paths:
        with suppress(OSError):
            yield os.stat(sys.stdin.fileno() if path == STANDARD else path)


@contextmanager
def _removed_afterwards(path: str) -> Iterator[None]:
    """Also when the process is told to end, which by default runs no `finally`."""

    def remove() -> None:
        with suppress(OSError):
            os.remove(path)

    def end(number: int, frame: object) -> None:
        remove()
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)

    endings = [number for number in signal.Signals if number.name in ("SIGTERM", "SIGHUP")]
    may_handle = threading.current_thread() is threading.main_thread()
    handled = [number for number in endings if may_handle and signal.getsignal(number) == signal.SIG_DFL]
    for number in handled:
        signal.signal(number, end)
    try:
        yield
    finally:
        remove()
        for number in handled:
            signal.signal(number, signal.SIG_DFL)
