"""`streamfold convert`: one row a response, or with `--records` one row a line."""

import sys
from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Iterator
from contextlib import nullcontext
from itertools import chain, islice
from types import SimpleNamespace
from typing import Any, BinaryIO

import streamfold
from streamfold._extras import require
from streamfold._files.find import Log
from streamfold._tables.columns import columns_named, row_of
from streamfold._tables.ndjson import RecordScan
from streamfold._tables.responses import FileRows
from streamfold._tables.table import Batches
from streamfold._types import Problem
from streamfold.cli import files
from streamfold.cli.bad_lines import BadLines, bad_lines
from streamfold.cli.contents import Contents
from streamfold.cli.envelope import add_envelope_arguments, envelope_from
from streamfold.cli.question import add_question_arguments, columns_in, has_question, request_from
from streamfold.cli.records import write_records
from streamfold.cli.terminal import counted, one_line, tell
from streamfold.cli.writers import TEXT_WRITERS, write_parquet

_FORMATS = {".parquet": "parquet", ".jsonl": "jsonl", ".ndjson": "jsonl", ".csv": "csv"}
_ROWS_HELD_BACK = 1000
"""So that input which is refused has mostly put nothing on standard output."""


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "-o",
        "--output",
        required=True,
        metavar="FILE",
        help="a .parquet, .jsonl or .csv file, perhaps with .gz or .zst; or - for standard output",
    )
    parser.add_argument(
        "--format", choices=["parquet", *TEXT_WRITERS], help="default: by the file's name, and jsonl for -"
    )
    parser.add_argument("--records", action="store_true", help="write one row for each line of any NDJSON")
    parser.add_argument("--columns", metavar="A,B", help="only these; with --records, paths such as http.status")
    files.add_path_arguments(parser)
    add_question_arguments(parser, "with --records")
    add_envelope_arguments(parser)


def run(arguments: Namespace) -> int:
    is_standard = arguments.output == files.STANDARD
    form = arguments.format or (
        "jsonl" if is_standard else _FORMATS[files.suffix_of(files.without_compression(arguments.output), (*_FORMATS,))]
    )
    if arguments.records and envelope_from(arguments):
        raise ValueError("an envelope is for responses; with --records, choose fields with --columns")
    if not arguments.records and has_question(arguments):
        raise ValueError("--where, --limit, --types, --unwrap and --rejects are for plain records: add --records")
    if form == "parquet":
        require("pyarrow.parquet")
    if is_standard and form != "jsonl" and sys.stdout.isatty():
        raise ValueError(f"{form} could hold control characters, so it is not written to a terminal; redirect it")
    logs = files.logs_in(arguments.paths)
    with nullcontext(sys.stdout.buffer) if is_standard else files.written_as_named(arguments.output, logs) as file:
        if arguments.records:
            rows, faults = _convert_records(logs, arguments, form, file)
        else:
            (responses := _Responses()).write(logs, columns_in(arguments.columns), arguments, form, file)
            rows, faults = responses.summary()
    sys.stdout.flush()
    output = "standard output" if is_standard else one_line(arguments.output)
    tell(f"Wrote {rows} to {output}" + (f" ({faults})" if faults else ""))
    return int(arguments.records and bool(faults))


def _convert_records(logs: list[Log], arguments: Namespace, form: str, file: BinaryIO) -> tuple[str, str]:
    """Says how many were written, and what was wrong."""
    with bad_lines(arguments.rejects, logs) as bad:
        if form == "parquet":
            count = _records_to_parquet(logs, arguments, file, bad)
        else:
            with files.progress(logs, is_hidden=file is sys.stdout.buffer and sys.stdout.isatty()) as advance:
                count = write_records(logs, arguments, form, file, bad, advance)
    if bad.line_count and not (count or arguments.where or arguments.types):
        raise ValueError("no line holds a JSON object, so there is no table to write")
    return counted(count, "record"), bad.summary()


def _records_to_parquet(logs: list[Log], arguments: Namespace, file: BinaryIO, bad: BadLines) -> int:
    request, arrow, count = request_from(arguments, columns_in(arguments.columns)), require("pyarrow"), 0

    def batches() -> Iterator[Any]:
        nonlocal count
        # One at a time, so that an error reaches the user as ours, and not inside one of pyarrow's.
        for batch in table._batches():
            count += len(batch)
            yield from arrow.RecordBatchReader.from_stream(Batches(streamfold._loaded, batch, [batch]))

    with files.progress(logs, passes=1 + request.needs_survey) as advance:
        table = RecordScan(streamfold._loaded, logs, request, arguments.threads, bad, advance)
        write_parquet(arrow.schema(table), batches(), file)
    return count


class _Responses:
    def __init__(self) -> None:
        self._statuses, self._contents = Counter[str](), Contents()

    def write(
        self, logs: list[Log], columns: list[str] | None, arguments: Namespace, form: str, file: BinaryIO
    ) -> None:
        reading = files.log_reading(envelope_from(arguments), columns_named(None) if form == "parquet" else None)
        names, results = columns_named(columns)[0], files.rows_of(logs, arguments.threads, reading)
        if form == "parquet":
            batches = require("pyarrow").RecordBatchReader.from_stream(reading.table_of(results))
            schema = batches.schema.empty_table().select(names).schema
            write_parquet(schema, (self._noted(batch).select(names) for batch in batches), file)
            self._refuse_if_no_response()
        else:
            rows = self._rows(results, names)
            TEXT_WRITERS[form](names, chain(list(islice(rows, _ROWS_HELD_BACK)), rows), file)

    def _rows(self, results: Iterator[FileRows], names: list[str]) -> Iterator[Iterator[Any]]:
        for path, rows, *_ in results:
            for response in rows.responses():
                self._statuses[response.status] += 1
                self._contents.add(response)
                yield map(row_of(path, response).__getitem__, names)
        self._refuse_if_no_response()

    def _noted(self, batch: Any) -> Any:
        self._statuses.update(batch["status"].to_pylist())
        if not self._contents.has_format:
            for row in batch.select(["format", "status", "problems"]).to_pylist():
                response: Any = SimpleNamespace(**row | {"problems": [Problem(**each) for each in row["problems"]]})
                self._contents.add(response)
        return batch

    def _refuse_if_no_response(self) -> None:
        if reason := self._contents.why_no_response:
            advice = "For a table of plain records, add --records."
            raise ValueError(f"no model response in the input: {reason.removesuffix('.')}. {advice}")

    def summary(self) -> tuple[str, str]:
        faults = [f"{count:,} {status}" for status, count in self._statuses.most_common() if status != "complete"]
        return counted(self._statuses.total(), "response"), ", ".join(faults)
