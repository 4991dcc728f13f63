"""Surveys and columns of plain NDJSON: `json.loads`, a few plain functions, and pyarrow for the arrays."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from streamfold._engine.tables import MAX_NESTING, RECORD, Column, Seen, Shape
from streamfold._extras import require
from streamfold._fields import ABSENT, FieldPath
from streamfold._json import clean, dumps, loads
from streamfold.reference.framing import NOTHING, FaultError, Input
from streamfold.reference.framing.lines import Lines
from streamfold.reference.time import parse_rfc3339

_SEEN = {
    type(None): Seen.NULL,
    bool: Seen.BOOL,
    float: Seen.FLOAT,
    str: Seen.STRING,
    list: Seen.LIST,
    dict: Seen.OBJECT,
}


class _UnfitError(Exception):
    pass


def _is_int64(number: int) -> bool:
    return -(2**63) <= number < 2**63


def _is_exact_as_float(number: int) -> bool:
    with suppress(OverflowError):
        return float(number) == number
    return False


def _cell(value: Any, column: Column) -> Any:
    """The value as its column holds it."""
    match column.kind, value:
        case (_, None) | ("bool", bool()) | ("float", float()):
            return value
        case "json", _:
            return clean(dumps(value))
        case "string", str():
            return clean(value)
        case "int", _ if type(value) is int and _is_int64(value):
            return value
        case "float", _ if type(value) is int and _is_exact_as_float(value):
            return float(value)
        case "timestamp", str() if (time := parse_rfc3339(value)) is not None:
            return time
        case "list", list():
            return [_cell(item, column.children[0]) for item in value]
        case "struct", dict() if value.keys() <= {field.key for field in column.children}:
            return {field.name: _cell(value.get(field.key), field) for field in column.children}
    raise _UnfitError


def _with(shape: Shape, value: Any, depth: int) -> Shape:
    """The shape of a place once `value` has stood there too."""
    seen, inner = shape
    seen |= _SEEN.get(type(value), Seen.INT)
    if type(value) is int:
        seen |= Seen.HUGE * (not _is_int64(value)) | Seen.INEXACT * (not _is_exact_as_float(value))
    elif isinstance(value, (list, dict)) and depth > MAX_NESTING:
        seen |= Seen.TOO_LARGE
    elif isinstance(value, (list, dict)):
        for key, item in value.items() if isinstance(value, dict) else ((None, item) for item in value):
            inner[key] = _with(inner.get(key, (0, {})), item, depth + 1)
    return int(seen), inner


class _Reader:
    """Keeps a row of what `convert` makes of each record, until `finish` gets them."""

    def __init__(
        self,
        paths: list[FieldPath],
        limit: int,
        convert: Callable[[list[Any]], Any],
        finish: Callable[[list[Any]], Any],
    ) -> None:
        self._paths, self._limit, self._convert, self._finish = paths, limit, convert, finish
        self._rows: list[Any] = []
        self.start_at(0)

    def start_at(self, offset: int, /) -> None:
        self._input = Input()
        self._input.offset = offset
        self._lines = Lines(self._input, self._limit)

    def push(self, block: bytes | None, /) -> None:
        self._input.unread += block or b""
        self._input.is_last = block is None

    def read(self) -> tuple[str, bytes, int, int] | None:
        try:
            while (record := self._lines.step()) is not NOTHING:
                if RECORD in self._paths and not isinstance(record, dict):
                    raise _UnfitError
                self._rows.append(self._convert([path.find(record, ABSENT) for path in self._paths]))
        except _UnfitError:
            return "unfit_value", self._lines.latest, *self._lines.latest_at
        except FaultError as error:
            kind, line, at = error.args
            return kind, line, at.line, at.offset
        return None

    def line_count(self) -> int:
        return self._input.line - 1

    def take(self) -> Any:
        rows, self._rows = self._rows, []
        return self._finish(rows)


def survey(paths: list[FieldPath], types: list[str | None], max_record_bytes: int, /) -> _Reader:
    def check(values: list[Any]) -> list[Any]:
        for value, kind in zip(values, types, strict=True):
            if kind and value is not ABSENT:
                _cell(value, Column("", "", kind))
        return values

    def shapes_of(rows: list[list[Any]]) -> list[Shape]:
        shapes: list[Shape] = [(0, {}) for _ in paths]
        for row in rows:
            for index, value in enumerate(row):
                if value is not ABSENT and not types[index]:
                    shapes[index] = _with(shapes[index], value, depth=0 if paths[index] == RECORD else 1)
        return shapes

    return _Reader(paths, max_record_bytes, check, shapes_of)


def columns(paths: list[FieldPath], columns: list[Column], max_record_bytes: int, /) -> _Reader:
    is_whole = paths[0] == RECORD
    row_type = _arrow_type(Column("", "", "struct", [*columns[0].children, *columns[1:]] if is_whole else columns))

    def row_of(values: list[Any]) -> dict[str, Any]:
        row: dict[str, Any] = {}
        for path, value, column in zip(paths, values, columns, strict=True):
            cell = _cell(None if value is ABSENT else value, column)
            row.update(cell if path == RECORD else {column.name: cell})
        return row

    def batch_of(rows: list[dict[str, Any]]) -> Any:
        arrow = require("pyarrow")
        return arrow.RecordBatch.from_struct_array(arrow.array(rows, row_type))

    return _Reader(paths, max_record_bytes, row_of, batch_of)


def _arrow_type(column: Column) -> Any:
    arrow = require("pyarrow")
    match column.kind:
        case "struct":
            return arrow.struct([(field.name, _arrow_type(field)) for field in column.children])
        case "list":
            return arrow.list_(_arrow_type(column.children[0]))
        case "timestamp":
            return arrow.timestamp("us", "UTC")
    plain = {"null": arrow.null(), "bool": arrow.bool_(), "int": arrow.int64(), "float": arrow.float64()}
    return plain.get(column.kind, arrow.large_string())


def fits(kind: str, json: bytes, /) -> bool:
    with suppress(_UnfitError):
        _cell(loads(json), Column("", "", kind))
        return True
    return False


def batch_schema(batch: Any, /) -> object:
    return batch.schema.__arrow_c_schema__()


def batch_stream(model: Any, batches: Iterator[Any], /) -> object:
    return require("pyarrow").RecordBatchReader.from_batches(model.schema, batches).__arrow_c_stream__()


def batch_values(batch: Any, /) -> list[list[Any]]:
    return [column.to_pylist() for column in batch.columns]
