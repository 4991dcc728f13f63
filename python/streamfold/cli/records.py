"""Writes plain records as JSONL or CSV, each with its own values."""

import json
import sys
from argparse import Namespace
from collections import deque
from typing import BinaryIO

import streamfold
from streamfold._engine.query import RECORD
from streamfold._fields import Field
from streamfold._files.find import Log
from streamfold._files.scheduler import thread_count
from streamfold._json import clean
from streamfold._tables.ndjson import keep_pipes, run_to_end
from streamfold._tables.passes import Advance, Pass, ignore, survey_pass
from streamfold._tables.request import Request
from streamfold.cli.bad_lines import BadLines
from streamfold.cli.question import columns_in, request_from
from streamfold.cli.terminal import safe_json
from streamfold.cli.writers import TEXT_WRITERS


def write_records(
    logs: list[Log], arguments: Namespace, form: str, file: BinaryIO, bad: BadLines, advance: Advance
) -> int:
    """Returns how many there were."""
    request, threads = request_from(arguments, columns_in(arguments.columns)), thread_count(arguments.threads)
    names, header = (
        [
            b"" if name == "*" else json.dumps(name, ensure_ascii=False).encode(errors="backslashreplace")
            for name in request.names
        ],
        [],
    )
    if form == "csv":
        if request.is_whole:
            request, advance = _with_keys_listed(logs, arguments, request, halved := _halved(advance)), halved
        header = [] if request.is_whole else request.names
        names = [b"cell"] * len(header)
    reading = Pass(streamfold._loaded, request, lambda reader: reader.write(form, names), bad)
    is_on_terminal = file is sys.stdout.buffer and sys.stdout.isatty()
    is_live = any(log[0].is_live for log in logs)
    for result in run_to_end(reading, logs, threads, advance):
        if header and result.row_count:
            TEXT_WRITERS[form](list(map(clean, header)), [], file)
            header = []
        if names:
            file.write(safe_json(result.output.decode()).encode() if is_on_terminal else result.output)
        if is_live:
            file.flush()
    if header and not bad.line_count:
        TEXT_WRITERS[form](list(map(clean, header)), [], file)
    return reading.row_count


def _halved(advance: Advance) -> Advance:
    return lambda size: advance(size / 2)


def _with_keys_listed(logs: list[Log], arguments: Namespace, request: Request, advance: Advance) -> Request:
    """The request with every top-level key in place of `"*"`, which takes a pass of its own."""
    keep_pipes(logs)
    survey = survey_pass(streamfold._loaded, request, ignore, depth=0)
    deque(run_to_end(survey, logs, thread_count(arguments.threads), advance), 0)
    schema, columns = request.schema(survey.surveys()), list[Field]()
    for field, column in zip(request.fields, schema, strict=True):
        if field == RECORD:
            columns += [(inner.key,) for inner in column.children if inner.kind != "ignored"]
        elif column.kind != "ignored":
            columns.append(str(field) if isinstance(field, str) or field.is_dotted else field.names)
    return request_from(arguments, columns) if columns else request
