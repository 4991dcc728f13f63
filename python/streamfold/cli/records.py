"""Writes plain records as JSONL or CSV, each with its own values."""

import csv
import io
import sys
from argparse import Namespace
from collections import deque
from itertools import chain, islice
from typing import BinaryIO

import streamfold
from streamfold._csv import cell_of
from streamfold._engine.query import RECORD
from streamfold._fields import Field
from streamfold._files.find import Log
from streamfold._files.scheduler import thread_count
from streamfold._json import clean
from streamfold._tables.ndjson import keep_pipes, run_to_end
from streamfold._tables.passes import Advance, ignore, survey_pass, writing_pass
from streamfold._tables.request import Request
from streamfold.cli.bad_lines import BadLines
from streamfold.cli.question import columns_in, request_from
from streamfold.cli.terminal import as_json, safe_json


def write_records(
    logs: list[Log], arguments: Namespace, form: str, file: BinaryIO, bad: BadLines, advance: Advance
) -> int:
    """Returns how many there were."""
    request, threads = request_from(arguments, columns_in(arguments.columns)), thread_count(arguments.threads)
    header, names = b"", [b"" if name == "*" else as_json(name).encode() for name in request.names]
    if form == "csv":
        if request.is_whole:
            advance = _halved(advance)
            request = _with_keys_listed(logs, arguments, request, advance)
        # Records without any key make no table.
        header, names = (b"", []) if request.is_whole else (_csv_header(request), [b'""'] * len(request.names))
    reading = writing_pass(streamfold._loaded, request, form, names, bad)
    results, is_live = run_to_end(reading, logs, threads, advance), any(log[0].is_live for log in logs)
    is_on_terminal = file is sys.stdout.buffer and sys.stdout.isatty()
    # A misspelt path shows only at the end, by when a small input has thus put nothing on standard output.
    for result in results if is_live else chain(list(islice(results, 2)), results):
        if result.row_count and names:
            file.writelines([header, safe_json(result.output.decode()).encode() if is_on_terminal else result.output])
            file.flush()
            header = b""
    file.write(b"" if bad.line_count else header)
    return reading.row_count


def _csv_header(request: Request) -> bytes:
    """Keys are text from the input, which `@line` and the like are not."""
    names = (column if isinstance(column, str) else cell_of(clean(str(column))) for column in request.columns)
    csv.writer(header := io.StringIO()).writerow(names)
    return header.getvalue().encode()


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
    listed = request_from(arguments, columns) if columns else request
    listed.indexes_record = False  # a key of digits is a key here
    return listed
