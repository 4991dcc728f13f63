"""The responses of logs as a Dask DataFrame."""

import os
from collections.abc import Iterable
from functools import partial
from typing import Any

import streamfold
from streamfold._engine.decoder import MAX_RECORD_BYTES, MAX_RESPONSE_BYTES, Limits, limits
from streamfold._engine.logs import Table
from streamfold._envelopes import Envelope, wrappings_of
from streamfold._extras import require
from streamfold._io.paths import Paths
from streamfold._io.rotation import logs_of
from streamfold._tables import logs, split
from streamfold._tables.columns import table_of
from streamfold._tables.scan import Batches
from streamfold.dask._files import StoredFile, bytes_in, frame_from, pandas_frame, stored_files

_BLOCK_BYTES = 8 * 2**20


def read_responses(
    paths: Paths,
    *,
    columns: Iterable[str] | None = None,
    envelope: Envelope | None = None,
    blocksize: int | str = 128 * 2**20,
    storage_options: dict[str, Any] | None = None,
    max_record_bytes: int = MAX_RECORD_BYTES,
    max_response_bytes: int = MAX_RESPONSE_BYTES,
) -> Any:
    """A Dask DataFrame with the rows and columns of `scan`, over local paths or fsspec URLs.

    A plain file gives a partition for every `blocksize` bytes, and is then read twice: once to show where it
    can be cut. A compressed file, a rotated log and one in an `envelope` are one partition each.
    `storage_options` go to fsspec.
    """
    task, step = partial(require("dask").delayed, traverse=False), bytes_in(blocksize)
    table, both = table_of(columns), limits(max_record_bytes, max_response_bytes)
    wrappings_of(envelope)
    stored, partitions = {file.label: file for file in stored_files(paths, storage_options or {})}, []
    for labels in logs_of(stored, lambda label: label in stored or os.path.isfile(label)):
        first, *rest = log = [stored[label] for label in labels]
        size, file = first.size or 0, split.PlainFile(streamfold._loaded, both, first.read, _BLOCK_BYTES)
        if rest or envelope or size < step * 3 // 2 or not split.may_be_cut(file):
            partitions.append(task(partial(_whole_frame, table, both, envelope, log))())
            continue
        ends = [*range(step, size - step // 2, step), size]
        surveys = [task(partial(_survey, segment))() for segment in split.segments_of(file, ends)]
        plan = task(_plan)(surveys)
        partitions += [
            task(partial(_segment_frame, table, first.label, number))(plan) for number in range(len(surveys))
        ]
    return frame_from(partitions, _frame(table, []))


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


def _whole_frame(table: Table, both: Limits, envelope: Envelope | None, log: list[StoredFile]) -> Any:
    pieces = logs.read_parts(streamfold._loaded, both, [(file.label, file.open) for file in log], envelope)
    return _frame(table, (piece for piece, _ in pieces))


def _frame(table: Table, pieces: Iterable[logs.FileRows]) -> Any:
    return pandas_frame(Batches(streamfold._loaded, table, pieces))
