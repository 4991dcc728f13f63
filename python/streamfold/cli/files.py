"""Reading files with a progress bar, and writing a result whole or not at all. `-` is standard input or output."""

import importlib
import os
import signal
import sys
import threading
from argparse import ArgumentParser
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import chain
from types import SimpleNamespace
from typing import BinaryIO

import streamfold
from streamfold._engine.decoder import MAX_RECORD_BYTES, limits
from streamfold._engine.logs import Columns
from streamfold._files import find
from streamfold._files.file import File, LocalFile, Pipe, file_from
from streamfold._files.find import Log
from streamfold._files.scheduler import thread_count
from streamfold._io.system import is_terminal
from streamfold._tables.passes import Advance
from streamfold._tables.responses import FileRows, LogReading
from streamfold.cli.paste import read_paste
from streamfold.cli.terminal import console

STANDARD = "-"
_COMPRESSORS = {".gz": "isal.igzip", ".zst": "compression.zstd", ".xz": "lzma", ".bz2": "bz2"}


def add_path_arguments(parser: ArgumentParser, reads_pipe_by_default: bool = False) -> None:
    is_optional = reads_pipe_by_default and sys.stdin is not None and not is_terminal(sys.stdin)
    meaning = "a file, a folder, a glob, or - for standard input"
    parser.add_argument("paths", nargs="*" if is_optional else "+", default=[STANDARD], metavar="PATH", help=meaning)
    parser.add_argument("--threads", type=int, metavar="N", help="default: every core")


def logs_in(patterns: list[str], is_live: bool = False) -> list[Log]:
    """Each file once. With `is_live`, pipes give what they have at once, and a terminal is asked for a paste."""
    sources: list[str | File] = list(dict.fromkeys(patterns))
    if STANDARD in sources:
        file = (
            Pipe(STANDARD, lambda: [read_paste()])
            if is_live and is_terminal(sys.stdin)
            else file_from(sys.stdin.buffer)
        )
        file.label, sources[sources.index(STANDARD)] = STANDARD, file
    logs = find.logs_in(sources)
    for file in chain(*logs):
        file.is_live = is_live and file.is_pipe
    return logs


def log_reading(envelope: streamfold.Envelope | None, columns: Columns | None = None) -> LogReading:
    return LogReading(streamfold._loaded, limits(MAX_RECORD_BYTES), envelope, columns)


def rows_of(logs: list[Log], threads: int | None, reading: LogReading) -> Iterator[FileRows]:
    """The responses of logs, with a progress bar."""
    with progress(logs) as advance:
        for result in reading.over(logs, thread_count(threads)):
            yield result
            advance(result.size)


@contextmanager
def progress(logs: list[Log], passes: int = 1, is_hidden: bool = False) -> Iterator[Advance]:
    """A bar on a terminal, and a function to tell it of bytes that have been read."""
    if is_hidden or not sys.stderr.isatty():
        yield lambda size: None
        return
    from rich.progress import BarColumn, DownloadColumn, Progress, TimeRemainingColumn, TransferSpeedColumn

    sizes = [file.size for log in logs for file in log]
    total = 0 if None in sizes else sum(filter(None, sizes))
    columns = BarColumn(), DownloadColumn(), TransferSpeedColumn(), TimeRemainingColumn()
    # Lines for the terminal are printed above the bar; any other output is left alone.
    with Progress(*columns, console=console(stderr=True), transient=True, redirect_stdout=sys.stdout.isatty()) as bar:
        task = bar.add_task("", total=total or None)
        yield lambda size: bar.advance(task, size / passes)


def without_compression(path: str) -> str:
    stem, suffix = os.path.splitext(path)
    return stem if suffix.lower() in _COMPRESSORS else path


@contextmanager
def written_as_named(path: str, inputs: list[Log]) -> Iterator[BinaryIO]:
    """As `written_whole`, compressed if its name says so."""
    module = _COMPRESSORS.get(os.path.splitext(path)[1].lower())
    with written_whole(path, inputs) as file:
        if module:
            # gzip would keep the draft's name in its header.
            with importlib.import_module(module).open(
                SimpleNamespace(write=file.write, flush=file.flush), "wb"
            ) as packed:
                yield packed
        else:
            yield file


def suffix_of(path: str, known: tuple[str, ...]) -> str:
    suffix = os.path.splitext(path)[1].lower()
    if suffix not in known:
        raise ValueError(
            f"cannot tell how to write {path}: its name must end in {', '.join(known[:-1])} or {known[-1]}"
        )
    return suffix


@contextmanager
def written_whole(path: str, inputs: list[Log]) -> Iterator[BinaryIO]:
    """A file that takes the name `path` only once all of it is written. As with `cp`, nobody waits for the disk."""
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
            os.replace(draft, target)
    except OSError as error:
        error.filename = path if error.filename in (None, draft) else error.filename
        raise


def _statuses(logs: list[Log]) -> Iterator[os.stat_result]:
    for file in chain(*logs):
        with suppress(OSError):
            yield file.status if isinstance(file, LocalFile) else os.stat(sys.stdin.fileno())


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
