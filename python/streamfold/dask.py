"""Logs as a Dask DataFrame, for more of them than one machine can read."""

from __future__ import annotations

import errno
import os
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

import streamfold
from streamfold import _logs, _split
from streamfold._columns import table_of
from streamfold._engine import MAX_RECORD_BYTES, MAX_RESPONSE_BYTES, Limits, Table, limits
from streamfold._extras import require
from streamfold._paths import Paths, files_in, patterns_in
from streamfold._scan import Batches

__all__ = ["read_responses"]

_BLOCK_BYTES = 8 * 2**20


def read_responses(
    paths: Paths,
    *,
    columns: Iterable[str] | None = None,
    blocksize: int = 128 * 2**20,
    storage_options: dict[str, Any] | None = None,
    max_record_bytes: int = MAX_RECORD_BYTES,
    max_response_bytes: int = MAX_RESPONSE_BYTES,
) -> Any:
    """A Dask DataFrame with the rows and columns of `scan`, over local paths or fsspec URLs.

    A plain file gives a partition for every `blocksize` bytes, and is then read twice: once to show where it
    can be cut. A compressed file is one partition. `storage_options` go to fsspec.
    """
    dask, dataframe = require("dask"), require("dask.dataframe")
    if blocksize < 2:
        raise ValueError(f"blocksize must be at least 2, not {blocksize!r}")
    table, both = table_of(columns), limits(max_record_bytes, max_response_bytes)
    task, partitions = partial(dask.delayed, traverse=False), []
    for label, system, path in _files(paths, storage_options or {}):
        size, read = system.size(path), partial(_read, system, path)
        if size < blocksize * 3 // 2 or not _split.is_plain(read(0, 8)):
            partitions.append(task(partial(_whole_frame, table, both, label, partial(system.open, path)))())
            continue
        file = _split.PlainFile(streamfold._loaded, both, read, _BLOCK_BYTES)
        surveys = [task(partial(_survey, stretch))() for stretch in _split.stretches_of(file, size, blocksize)]
        plan = task(_plan)(surveys)
        partitions += [task(partial(_stretch_frame, table, label, number))(plan) for number in range(len(surveys))]
    # Dask would otherwise turn the lists into strings.
    with dask.config.set({"dataframe.convert-string": False}):
        return dataframe.from_delayed(partitions, meta=_frame(table, []))


def _files(paths: Paths, options: dict[str, Any]) -> Iterator[tuple[str, Any, str]]:
    """Each file once: its label, its file system and its path there."""
    fsspec = require("fsspec")
    patterns = patterns_in(paths)
    urls, local = [pattern for pattern in patterns if "://" in pattern], [p for p in patterns if "://" not in p]
    for path in files_in(local) if local or not urls else []:
        yield _logs.label_of(path), fsspec.filesystem("file"), os.path.abspath(path)
    found: dict[str, tuple[Any, str]] = {}
    for url in urls:
        system, pattern = fsspec.url_to_fs(url, **options)
        files = [
            path
            for match in system.glob(pattern)
            for path in (system.find(match) if system.isdir(match) else [match])
            if "/." not in path.removeprefix(match)
        ]
        if not files:
            raise FileNotFoundError(errno.ENOENT, "No file matches", url)
        found |= {system.unstrip_protocol(path): (system, path) for path in files}
    yield from ((label, *place) for label, place in found.items())


def _read(system: Any, path: str, offset: int, size: int) -> bytes:
    # Some stores refuse a range that starts past the end.
    end = min(offset + size, system.size(path))
    return bytes(system.cat_file(path, start=offset, end=end)) if offset < end else b""


def _survey(stretch: _split.Stretch) -> _split.Stretch:
    return stretch.read().copy()


def _plan(surveys: list[_split.Stretch]) -> list[_split.Stretch]:
    """The stretches whose cuts hold, each extended over those that follow it and whose cuts do not."""
    plan = []
    for stretch in _split.in_order(map(_split.Stretch.copy, surveys)):
        if stretch.is_over:
            plan.append(stretch.copy())
        else:
            stretch.take()
    return plan


def _stretch_frame(table: Table, label: str, number: int, plan: list[_split.Stretch]) -> Any:
    return _frame(table, [_logs.Piece(label, stretch.copy().take(), 0) for stretch in plan[number : number + 1]])


def _whole_frame(table: Table, both: Limits, label: str, open_file: Any) -> Any:
    return _frame(table, (piece for piece, _ in _logs.read_whole(streamfold._loaded, both, label, open_file)))


def _frame(table: Table, pieces: Iterable[_logs.Piece]) -> Any:
    batches = require("pyarrow").RecordBatchReader.from_stream(Batches(streamfold._loaded, table, pieces))
    return batches.read_pandas(types_mapper=require("pandas").ArrowDtype)
