"""The responses of logs as a Dask DataFrame."""

from collections.abc import Iterable
from functools import partial
from typing import Any

import streamfold
from streamfold._engine.decoder import MAX_RECORD_BYTES, MAX_RESPONSE_BYTES, limits
from streamfold._envelopes import Envelope
from streamfold._extras import require
from streamfold._files.find import Log, Paths
from streamfold._tables import cuts
from streamfold._tables.columns import columns_named
from streamfold._tables.responses import FileRows, LogReading
from streamfold.dask._stores import bytes_in, frame_from, pandas_frame, stored_logs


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
    both, partitions = limits(max_record_bytes, max_response_bytes), []
    reading = LogReading(streamfold._loaded, both, envelope, columns_named(columns))
    for log in stored_logs(paths, storage_options or {}):
        if not (file := reading.to_cut(log, step * 3 // 2)):
            partitions.append(task(partial(_whole_frame, reading, log))())
            continue
        size = log[0].size or 0
        segments = cuts.segments_of(file, [*range(step, size - step // 2, step), size])
        plan = task(_plan)(surveys := [task(partial(_survey, segment))() for segment in segments])
        partitions += [task(partial(_segment_frame, reading, number))(plan) for number in range(len(surveys))]
    return frame_from(partitions, pandas_frame(reading.table_of([])))


def _survey(segment: cuts.Segment) -> cuts.Segment:
    return segment.read().copy()


def _plan(surveys: list[cuts.Segment]) -> list[cuts.Segment]:
    """The segments whose cuts hold, each extended over those that follow it and whose cuts do not."""
    plan = []
    for segment in cuts.in_order(map(cuts.Segment.copy, surveys)):
        if segment.is_over:
            plan.append(segment.copy())
        else:
            segment.take()
    return plan


def _segment_frame(reading: LogReading, number: int, plan: list[cuts.Segment]) -> Any:
    results = [FileRows(segment.file.file.label, segment.copy().take()) for segment in plan[number : number + 1]]
    return pandas_frame(reading.table_of(results))


def _whole_frame(reading: LogReading, log: Log) -> Any:
    return pandas_frame(reading.table_of(reading.over([log], 1)))
