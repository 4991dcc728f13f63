"""What is made of the records that a table takes: a batch, JSONL or CSV."""

import csv
import io
from typing import Any

from streamfold import _csv
from streamfold._engine.query import RECORD, Subject
from streamfold._engine.tables import MAX_CELLS, Column
from streamfold._extras import require
from streamfold._fields import ABSENT
from streamfold._json import clean
from streamfold.reference.spelling import json_of
from streamfold.reference.table.types import UnfitError, arrow_type, cell_count, cell_of


def cells_of(values: list[Any], columns: list[Column]) -> list[Any]:
    """An `UnfitError` has the field's place as its first argument."""
    cells = []
    for place, (value, column) in enumerate(zip(values, columns, strict=True)):
        try:
            cells.append(cell_of(None if value is ABSENT else value, column))
        except UnfitError as error:
            raise UnfitError(place, *error.args) from None
    return cells


class Rows:
    def __init__(self, fields: list[Subject], columns: list[Column]) -> None:
        self._fields, self._columns = fields, columns
        spread = (
            column.children if field == RECORD else [column] for field, column in zip(fields, columns, strict=True)
        )
        self._row = Column("", "", "struct", [column for some in spread for column in some])
        self._rows: list[dict[str, Any]] = []
        self._cell_count = 0

    @property
    def is_full(self) -> bool:
        return self._cell_count >= MAX_CELLS

    def add(self, values: list[Any], record: bytes) -> None:
        row: dict[str, Any] = {}
        for field, column, cell in zip(self._fields, self._columns, cells_of(values, self._columns), strict=True):
            row |= cell if field == RECORD else {} if column.kind == "ignored" else {column.name: cell}
        self._rows.append(row)
        self._cell_count += cell_count(row, self._row)

    def take(self) -> Any:
        rows, self._rows, self._cell_count = self._rows, [], 0
        arrow = require("pyarrow")
        return arrow.RecordBatch.from_struct_array(arrow.array(rows, arrow_type(self._row)))


class Text:
    is_full = False

    def __init__(self, form: str, names: list[bytes]) -> None:
        self._form, self._names, self._out = form, [name.decode() for name in names], io.StringIO()

    def add(self, values: list[Any], record: bytes) -> None:
        named = list(zip(self._names, values, strict=False))
        if self._names == [""]:
            self._out.write(record.decode() + "\n")
        elif self._form == "csv":
            csv.writer(self._out).writerow(_csv_cell(value) for _, value in named)
        else:
            members = (
                f"{name}:{json_of(value)}" if name else json_of(value)[1:-1]
                for name, value in named
                if value is not ABSENT
            )
            self._out.write("{" + ",".join(filter(None, members)) + "}\n")

    def take(self) -> bytes:
        text, self._out = self._out.getvalue(), io.StringIO()
        return text.encode(errors="backslashreplace")


def _csv_cell(value: Any) -> str:
    if value is None or value is ABSENT:
        return ""
    return clean(_csv.cell_of(value) if isinstance(value, str) else json_of(value))
