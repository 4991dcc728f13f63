"""Reading logs with a progress bar, and writing a result whole or not at all."""

from __future__ import annotations

import os
import sys
from argparse import ArgumentParser
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

import streamfold
from streamfold._engine.decoder import MAX_RECORD_BYTES, limits
from streamfold._tables import workers
from streamfold._tables.logs import FileRows, read_logs, size_of
from streamfold.cli.terminal import console


def add_path_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("paths", nargs="+", metavar="PATH", help="a file, a folder or a glob")
    parser.add_argument("--threads", type=int, metavar="N", help="default: every core")


def pieces_of(paths: list[str], threads: int | None) -> Iterator[FileRows]:
    pieces = read_logs(streamfold._loaded, paths, workers.count(threads), limits(MAX_RECORD_BYTES))
    return _with_progress(pieces, sum(map(size_of, paths))) if sys.stderr.isatty() else pieces


def _with_progress(pieces: Iterator[FileRows], total: int) -> Iterator[FileRows]:
    from rich.progress import BarColumn, DownloadColumn, Progress, TimeRemainingColumn, TransferSpeedColumn

    columns = BarColumn(), DownloadColumn(), TransferSpeedColumn(), TimeRemainingColumn()
    with Progress(*columns, console=console(stderr=True), transient=True, redirect_stdout=False) as progress:
        task = progress.add_task("", total=total or None)
        for piece in pieces:
            yield piece
            progress.advance(task, piece.size)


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
        if any(os.path.samefile(path, other) for other in inputs):
            raise ValueError(f"{path} is one of the inputs; choose another name")
    target = os.path.realpath(path)
    draft = os.path.join(os.path.dirname(target), f".streamfold-{os.urandom(6).hex()}")
    try:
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
    finally:
        with suppress(OSError):
            os.remove(draft)
