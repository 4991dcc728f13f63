"""`streamfold convert`: one row a response, as Parquet, JSONL or CSV."""

from __future__ import annotations

import codecs
import csv
import re
import sys
from argparse import ArgumentParser, Namespace
from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from typing import Any, BinaryIO

import streamfold
from streamfold._extras import require
from streamfold._io.paths import files_in
from streamfold._tables.columns import COLUMNS, row_of, table_of
from streamfold._tables.logs import FileRows
from streamfold._tables.scan import Batches
from streamfold.cli.files import add_path_arguments, pieces_of, suffix_of, written_whole
from streamfold.cli.terminal import as_json, one_line

_ROW_GROUP_BYTES = 4 * 2**20
_FORMULA = re.compile(r"[\t\r]|[\s\0]*[=+\-@\uff1d\uff0b\uff0d\uff20]")


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("-o", "--output", required=True, metavar="FILE", help="a .parquet, .jsonl or .csv file")
    add_path_arguments(parser)


def run(arguments: Namespace) -> int:
    writers = {".parquet": _write_parquet, ".jsonl": _write_jsonl, ".csv": _write_csv}
    write, paths = writers[suffix_of(arguments.output, tuple(writers))], files_in(arguments.paths)
    with written_whole(arguments.output, paths) as file:
        statuses = write(pieces_of(paths, arguments.threads), file)
    faults = [f"{count:,} {status}" for status, count in statuses.most_common() if status != "complete"]
    total = f"{statuses.total():,} response{'' if statuses.total() == 1 else 's'}"
    print(
        f"Wrote {total} to {one_line(arguments.output)}" + (f" ({', '.join(faults)})" if faults else ""),
        file=sys.stderr,
    )
    return 0


def _write_parquet(pieces: Iterator[FileRows], file: BinaryIO) -> Counter[str]:
    arrow, parquet, statuses = require("pyarrow"), require("pyarrow.parquet"), Counter[str]()
    batches = arrow.RecordBatchReader.from_stream(Batches(streamfold._loaded, table_of(None), pieces))
    group, size = [], 0
    with parquet.ParquetWriter(file, batches.schema, compression="zstd") as writer:
        for batch in batches:
            statuses.update(batch["status"].to_pylist())
            group.append(batch)
            size += batch.nbytes
            if size >= _ROW_GROUP_BYTES:
                writer.write_table(arrow.Table.from_batches(group))
                group, size = [], 0
        writer.write_table(arrow.Table.from_batches(group, batches.schema))
    return statuses


def _rows(pieces: Iterator[FileRows], statuses: Counter[str]) -> Iterator[dict[str, Any]]:
    for path, rows, _ in pieces:
        for response in rows.responses():
            statuses[response.status] += 1
            yield row_of(path, response)


def _write_jsonl(pieces: Iterator[FileRows], file: BinaryIO) -> Counter[str]:
    statuses = Counter[str]()
    file.writelines(f"{as_json(row)}\n".encode() for row in _rows(pieces, statuses))
    return statuses


def _write_csv(pieces: Iterator[FileRows], file: BinaryIO) -> Counter[str]:
    statuses, writer = Counter[str](), csv.writer(codecs.getwriter("utf-8")(file))
    writer.writerow(COLUMNS)
    writer.writerows(map(_cell, row.values()) for row in _rows(pieces, statuses))
    return statuses


def _cell(value: Any) -> Any:
    if isinstance(value, str):
        # Many readers, and Python 3.10's writer, stop at a NUL.
        return ("'" + value if _FORMULA.match(value) else value).replace("\0", "\\x00")
    if isinstance(value, list):
        return as_json(value) if value else "[]"
    return value.isoformat() if isinstance(value, datetime) else value
