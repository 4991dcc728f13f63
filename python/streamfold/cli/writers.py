"""Writes a table as Parquet, JSONL or CSV."""

import codecs
import csv
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from typing import Any, BinaryIO

from streamfold._csv import cell_of
from streamfold._extras import require
from streamfold.cli.terminal import as_json

_ROW_GROUP_BYTES = 32 * 2**20
"""A dictionary may be as large, so that a long value which repeats, such as a stack trace, is compressed only once."""

Rows = Iterable[Iterable[Any]]


def write_parquet(schema: Any, batches: Iterable[Any], file: BinaryIO) -> None:
    arrow, parquet = require("pyarrow"), require("pyarrow.parquet")
    group, size = [], 0
    with parquet.ParquetWriter(file, schema, compression="zstd", dictionary_pagesize_limit=_ROW_GROUP_BYTES) as writer:
        for batch in batches:
            group.append(batch)
            size += batch.nbytes
            if size >= _ROW_GROUP_BYTES:
                writer.write_table(arrow.Table.from_batches(group))
                group, size = [], 0
        writer.write_table(arrow.Table.from_batches(group, schema))


def _write_jsonl(names: Sequence[str], rows: Rows, file: BinaryIO) -> None:
    file.writelines(f"{as_json(dict(zip(names, row, strict=True)))}\n".encode() for row in rows)


def _write_csv(names: Sequence[str], rows: Rows, file: BinaryIO) -> None:
    writer = csv.writer(codecs.getwriter("utf-8")(file))
    writer.writerow(map(_cell, names))
    writer.writerows(map(_cell, row) for row in rows)


def _cell(value: Any) -> Any:
    if isinstance(value, str):
        return cell_of(value)
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, (list, dict)):
        return as_json(value) if value else str(value)
    return value.isoformat() if isinstance(value, datetime) else value


TEXT_WRITERS: dict[str, Callable[[Sequence[str], Rows, BinaryIO], None]] = {"jsonl": _write_jsonl, "csv": _write_csv}
