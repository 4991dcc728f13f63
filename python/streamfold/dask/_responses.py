"""The responses of logs as a Dask DataFrame."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial
from typing import Any

import streamfold
from streamfold._engine.decoder import MAX_RECORD_BYTES, MAX_RESPONSE_BYTES, Limits, limits
from streamfold._engine.logs import Table
from streamfold._extras import require
from streamfold._io.paths import Paths
from streamfold._tables import logs, split
from streamfold._tables.columns import table_of
from streamfold._tables.scan import Batches
from streamfold.dask._files import files_at, read_range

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
    for label, system, path in files_at(paths, storage_options or {}):
        size, read = system.size(path), partial(read_range, system, path)
        if size < blocksize * 3 // 2 or not split.is_plain(read(0, 8)):
            partitions.append(task(partial(_whole_frame, table, both, label, partial(system.open, path)))())
            continue
        file = split.PlainFile(streamfold._loaded, both, read, _BLOCK_BYTES)
        surveys = [task(partial(_survey, segment))() for segment in split.segments_of(file, size, blocksize)]
        plan = task(_plan)(surveys)
        partitions += [task(partial(_segment_frame, table, label, number))(plan) for number in range(len(surveys))]
    # Dask would otherwise turn the lists into strings.
    with dask.config.set({"dataframe.convert-string": False}):
        return dataframe.from_delayed(partitions, meta=_frame(table, []))


def _survey(segment: split.Segment) -> split.Segment:
    return segment.read().copy()


def _plan(surveys: list[split.Segment]) -> list[split.Segment]:
    """The segments whose cuts hold, each extended over those that follow it and whose cuts do not."""
    plan = []
    for segment in split.in_order(map(split.Segment.copy, surveys)):
        if segment.is_over:
            plan.append(segment.copy())
        else:
            segment.take()
    return plan


def _segment_frame(table: Table, label: str, number: int, plan: list[split.Segment]) -> Any:
    return _frame(table, [logs.FileRows(label, segment.copy().take(), 0) for segment in plan[number : number + 1]])


def _whole_frame(table: Table, both: Limits, label: str, open_file: Any) -> Any:
    return _frame(table, (piece for piece, _ in logs.read_whole(streamfold._loaded, both, label, open_file)))


def _frame(table: Table, pieces: Iterable[logs.FileRows]) -> Any:
    batches = require("pyarrow").RecordBatchReader.from_stream(Batches(streamfold._loaded, table, pieces))
    return batches.read_pandas(types_mapper=require("pandas").ArrowDtype)
