"""Plain NDJSON as a Dask DataFrame."""

from collections.abc import Iterable
from functools import partial
from typing import Any, NamedTuple

import streamfold
from streamfold._engine.decoder import MAX_RECORD_BYTES, limits
from streamfold._engine.records import OnError
from streamfold._engine.tables import Shape
from streamfold._extras import require
from streamfold._fields import Field
from streamfold._files.blocks import Block, blocks_of
from streamfold._files.find import Paths
from streamfold._tables.passes import Pass, ignore
from streamfold._tables.schema import Inference, Request, Schema, Types, request_for
from streamfold._tables.table import Batches
from streamfold.dask._stores import bytes_in, frame_from, pandas_frame, stored_logs


def read_ndjson(
    urlpath: Paths,
    columns: Iterable[Field] | None = None,
    types: Types | None = None,
    *,
    on_error: OnError | None = None,
    blocksize: int | str = "128MiB",
    storage_options: dict[str, Any] | None = None,
    max_record_bytes: int = MAX_RECORD_BYTES,
) -> Any:
    """A Dask DataFrame with the rows and columns of `scan_ndjson`, over local paths or fsspec URLs.

    A plain file gives a partition for every `blocksize` bytes, and a compressed file is one. Unless every column
    has a type, the workers survey all records during this call. `on_error` runs on the workers.
    `storage_options` go to fsspec.
    """
    dask = require("dask")
    job, step = _Job(request_for(columns, types), limits(max_record_bytes)[0], on_error), bytes_in(blocksize)
    files = (file for log in stored_logs(urlpath, storage_options or {}) for file in log)
    blocks = [block for file in files for block in blocks_of(file, step)]
    task, inference = partial(dask.delayed, traverse=False), Inference(job.request)
    lines_before: list[int | None] = [None if block.start else 0 for block in blocks]
    if not all(job.request.types):
        lines = 0
        surveys = dask.compute(*(task(partial(job.survey, block))() for block in blocks))
        for number, (block, (shapes, line_count)) in enumerate(zip(blocks, surveys, strict=True)):
            inference.add(shapes)
            lines_before[number] = lines = lines if block.start else 0
            lines += line_count
    schema = inference.schema()
    partitions = [task(partial(job.frame, schema, *place))() for place in zip(blocks, lines_before, strict=True)]
    return frame_from(partitions, job.frame(schema, None, None))


class _Job(NamedTuple):
    request: Request
    limit: int
    on_error: OnError | None

    def survey(self, block: Block) -> tuple[list[Shape], int]:
        """With the number of its lines. Bad ones are left to `frame`, which knows where they stand."""
        inference, line_count = Inference(self.request), 0
        for piece in Pass(streamfold._loaded, self.request, None, self.limit, ignore).read(block):
            inference.add(piece.result)
            line_count = piece.line_count or 0
        return inference.shapes(), line_count

    def frame(self, schema: Schema, block: Block | None, lines_before: int | None) -> Any:
        reading = Pass(streamfold._loaded, self.request, schema, self.limit, self.on_error)
        batches = []
        for piece in reading.read(block) if block else ():
            reading.report(piece, lines_before)
            batches.append(piece.result)
        return pandas_frame(Batches(streamfold._loaded, reading.new_reader().take(), batches))
