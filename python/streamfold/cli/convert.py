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
from streamfold._engine.decoder import MAX_RECORD_BYTES
from streamfold._engine.records import opens_document
from streamfold._errors import StreamfoldError
from streamfold._extras import require
from streamfold._files.find import Log
from streamfold._tables.columns import columns_named, row_of
from streamfold._tables.ndjson import RecordTable
from streamfold._tables.responses import FileRows
from streamfold._tables.schema import request_for
from streamfold._types import Problem
from streamfold.cli import files
from streamfold.cli.check import describe
from streamfold.cli.contents import Contents
from streamfold.cli.envelope import add_envelope_arguments, envelope_from
from streamfold.cli.terminal import counted, one_line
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
        help="a .parquet, .jsonl or .csv file, or - for standard output",
    )
    parser.add_argument(
        "--format", choices=["parquet", *TEXT_WRITERS], help="default: by the file's name, and jsonl for -"
    )
    parser.add_argument("--records", action="store_true", help="write one row for each line of any NDJSON")
    parser.add_argument("--columns", metavar="A,B", help="only these; with --records, paths such as http.status")
    files.add_path_arguments(parser)
    add_envelope_arguments(parser)


def run(arguments: Namespace) -> int:
    is_standard = arguments.output == files.STANDARD
    form = arguments.format or ("jsonl" if is_standard else _FORMATS[files.suffix_of(arguments.output, (*_FORMATS,))])
    if arguments.records and envelope_from(arguments):
        raise ValueError("an envelope is for responses; with --records, choose fields with --columns")
    if form == "parquet":
        require("pyarrow.parquet")
    if is_standard and form != "jsonl" and sys.stdout.isatty():
        raise ValueError(f"{form} could hold control characters, so it is not written to a terminal; redirect it")
    columns = None if arguments.columns is None else [name.strip() for name in arguments.columns.split(",")]
    logs = files.logs_in(arguments.paths)
    conversion = _Records() if arguments.records else _Responses()
    with nullcontext(sys.stdout.buffer) if is_standard else files.written_whole(arguments.output, logs) as file:
        conversion.write(logs, columns, arguments, form, file)
    sys.stdout.flush()
    rows, faults = conversion.summary()
    output = "standard output" if is_standard else one_line(arguments.output)
    print(f"Wrote {rows} to {output}" + (f" ({faults})" if faults else ""), file=sys.stderr)
    return int(arguments.records and bool(faults))


class _Records:
    def __init__(self) -> None:
        self._rows = self._bad_lines = 0

    def write(
        self, logs: list[Log], columns: list[str] | None, arguments: Namespace, form: str, file: BinaryIO
    ) -> None:
        inputs, request = chain(*logs), request_for(columns, None)
        with files.progress(logs, passes=2) as advance:
            engine, threads = streamfold._loaded, arguments.threads
            table = RecordTable(engine, inputs, request, threads, MAX_RECORD_BYTES, self._report, advance)
            try:
                names = table.column_names()
            except StreamfoldError as error:
                raise ValueError(str(error)) from error
            if form == "parquet":
                batches = require("pyarrow").RecordBatchReader.from_stream(table)
                write_parquet(batches.schema, (self._counted(batch, len(batch)) for batch in batches), file)
            else:
                TEXT_WRITERS[form](names, (self._counted(row, 1) for row in table.rows()), file)
        if not names:
            raise ValueError("no line holds a JSON object with a key, so there is no table to write")

    def _counted(self, item: Any, rows: int) -> Any:
        self._rows += rows
        return item

    def _report(self, error: StreamfoldError) -> None:
        if opens_document(error.record, error.line):
            raise ValueError(describe(error))
        self._bad_lines += 1
        print(describe(error), file=sys.stderr)

    def summary(self) -> tuple[str, str]:
        left_out = f"{counted(self._bad_lines, 'bad line')} left out" if self._bad_lines else ""
        return counted(self._rows, "record"), left_out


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
