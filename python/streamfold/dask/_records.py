"""Plain NDJSON as a Dask DataFrame."""

from collections import deque
from collections.abc import Iterable
from functools import partial
from typing import Any, NamedTuple

import streamfold
from streamfold._engine.decoder import MAX_RECORD_BYTES
from streamfold._engine.records import OnError
from streamfold._engine.tables import Survey
from streamfold._extras import require
from streamfold._fields import Field
from streamfold._files.blocks import Part, Span
from streamfold._files.find import Paths
from streamfold._query import Where
from streamfold._tables import passes
from streamfold._tables.ndjson import check_paths, model_of
from streamfold._tables.request import Request, Schema
from streamfold._tables.table import Batches
from streamfold._tables.types import Types
from streamfold.dask._stores import bytes_in, frame_from, pandas_frame, stored_logs


def read_ndjson(
    urlpath: Paths,
    columns: Iterable[Field] | None = None,
    types: Types | None = None,
    *,
    where: Where | None = None,
    unwrap: bool = False,
    on_error: OnError | None = None,
    blocksize: int | str = "128MiB",
    storage_options: dict[str, Any] | None = None,
    max_record_bytes: int = MAX_RECORD_BYTES,
) -> Any:
    """A Dask DataFrame with the rows and columns of `scan_ndjson`, over local paths or fsspec URLs.

    A plain file gives a partition for every `blocksize` bytes, and any other file is one at most. Unless every column
    and every tested path has a type, the workers survey all records during this call. `on_error` runs on the workers.
    `storage_options` go to fsspec.
    """
    engine, request = streamfold._loaded, Request(columns, types, where, None, unwrap, max_record_bytes)
    logs, step = stored_logs(urlpath, storage_options or {}), bytes_in(blocksize)
    parts = list(passes.Pass(engine, request, None, None).cutter(step).parts_of(logs, step))
    if request.asks_for("@line"):
        parts = _numbered(parts, _on_workers(partial(_line_count, part) for part in parts))
    surveys = []
    if request.needs_survey or (request.where and request.first_unfound([False] * len(request.where.fields), True)):
        findings = _on_workers(partial(_survey, request, *numbered) for numbered in enumerate(parts))
        surveys = [survey for each in findings for survey in each.surveys]
        parts = _numbered(parts, [each.line_count for each in findings])
        check_paths(
            engine,
            request,
            logs,
            passes.found_by_any(each.found for each in findings),
            any(each[1] for each in surveys),
        )
    frame = partial(_frame, request, request.schema(surveys), on_error)
    return frame_from([require("dask").delayed(partial(frame, [part]), traverse=False)() for part in parts], frame([]))


def _on_workers(tasks: Iterable[partial[Any]]) -> list[Any]:
    dask = require("dask")
    return list(dask.compute(*(dask.delayed(task, traverse=False)() for task in tasks)))


def _line_count(part: Part) -> int:
    return sum(map(streamfold._loaded.count_lines, part.read()[1])) if isinstance(part, Span) else 0


def _numbered(parts: list[Part], line_counts: list[int]) -> list[Part]:
    numbered, line = [], 1
    for part, count in zip(parts, line_counts, strict=True):
        if isinstance(part, Span):
            part = part._replace(line=line if part.start else 1)
            line = (part.line or 1) + count
        numbered.append(part)
    return numbered


class _Findings(NamedTuple):
    surveys: list[Survey]
    found: list[bool] | None
    line_count: int


def _survey(request: Request, number: int, part: Part) -> _Findings:
    """Bad lines are left to `_frame`, which knows where they stand."""
    survey = passes.survey_pass(streamfold._loaded, request, passes.ignore)
    last = deque(survey.over_parts(survey.cutter(passes.STEP_BYTES), [part], 1, first_part=number), 1)
    return _Findings(survey.surveys(), survey.found(), last[0].line_count)


def _frame(request: Request, schema: Schema, on_error: OnError | None, parts: list[Part]) -> Any:
    engine = streamfold._loaded
    reading = passes.filling_pass(engine, request, schema, on_error)
    batches = [result.output for result in reading.over_parts(reading.cutter(passes.STEP_BYTES), parts, 1)]
    return pandas_frame(Batches(engine, model_of(engine, request, schema), batches))
