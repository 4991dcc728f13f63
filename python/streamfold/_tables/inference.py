"""The types that hold every value exactly, in a table about as large as its input.

A place in the records is given as a list of shapes: one from each reader, and in a map one from each key. So the types
do not depend on who read what.
"""

from collections.abc import Sequence
from math import prod
from operator import itemgetter

from streamfold._engine.tables import MAX_COLUMNS, MAX_KEYS, Column, Seen, Shape
from streamfold._problems import error_for
from streamfold._tables.types import list_of, map_of, named

type Place = Sequence[Shape]

_FEW_FIELDS = 100
"""A struct with no more than this beneath it stays one, however sparse."""
_FEW_CELLS = 2**22
_CELLS_OF_EMPTY_COLUMN = 64
"""What Arrow's own objects for a column take."""
_FIRST = itemgetter(2)
_KINDS = {0: "null", Seen.BOOL: "bool", Seen.STRING: "string", Seen.LIST: "list", Seen.OBJECT: "struct"}
# Arithmetic on a flag takes ten times as long as on an int.
_NULL, _INT, _FLOAT = map(int, (Seen.NULL, Seen.INT, Seen.FLOAT))
_PAST_INT, _PAST_UINT, _INEXACT = map(int, (Seen.PAST_INT, Seen.PAST_UINT, Seen.INEXACT))


def kind_at(place: Place) -> str:
    """`struct` for all objects."""
    seen = 0
    for shape in place:
        seen |= shape[0]
    kinds = seen & ~(_NULL | _PAST_INT | _PAST_UINT | _INEXACT)
    if kinds == _INT:
        return "int" if not seen & _PAST_INT else "text" if seen & _PAST_UINT else "uint"
    if kinds | _INT == _FLOAT | _INT:
        return "text" if seen & _INEXACT else "float"
    return _KINDS.get(kinds, "text")


def count_at(place: Place) -> int:
    return sum(shape[1] for shape in place)


def fields_at(place: Place, max_keys: int = MAX_KEYS) -> dict[str, list[Shape]] | None:
    """In order of first appearance; `None` if there are too many."""
    fields: dict[str, list[Shape]] = {}
    for _, _, _, _, inner, _, values in place:
        if values:
            return None
        for key, shape in inner.items():
            fields.setdefault(key, []).append(shape)
    if len(fields) > max_keys:
        return None
    return dict(sorted(fields.items(), key=lambda field: min(map(_FIRST, field[1]))))


def items_at(place: Place) -> list[Shape]:
    return [items for *_, items, _ in place if items]


def values_at(place: Place) -> list[Shape]:
    return [shape for *_, fields, _, values in place for shape in (*fields.values(), values) if shape]


def keys_of_records(place: Place) -> dict[str, list[Shape]]:
    if (fields := fields_at(place, MAX_COLUMNS)) is None:
        raise error_for("too_many_columns", "")
    return fields


class _Node:
    """A place, with what decides whether it is a struct. `rows` is how many it will have, nulls included."""

    __slots__ = ("fields", "kind", "place", "rows", "width")

    def __init__(self, place: Place, rows: int, max_cells: int) -> None:
        self.place, self.rows, self.kind = place, rows, kind_at(place)
        self.fields: dict[str, _Node] = {}
        self.width = 0
        """How many fields it has beneath it: none, unless it is to be a struct."""
        if self.kind == "struct" and (inner := fields_at(place)) and list(inner) != ["*"]:
            fields = {key: _Node(shapes, rows, max_cells) for key, shapes in inner.items()}
            width = len(fields) + sum([field.width for field in fields.values()])
            if width <= _FEW_FIELDS or (width * rows <= max_cells and width <= MAX_COLUMNS):
                self.fields, self.width = fields, width


class _Inference:
    def __init__(self, max_cells: int) -> None:
        self._max_cells = max_cells
        self.wide_structs: list[tuple[int, int]] = []
        """The width and the rows of each that could have been a map, and is in no other such."""

    def column(self, key: str, place: Place, rows: int) -> Column:
        node = _Node(place, rows, self._max_cells)
        if node.width > _FEW_FIELDS:
            self.wide_structs.append((node.width, rows))
        return self._column_of(key, node)

    def _column_of(self, key: str, node: _Node) -> Column:
        if node.fields:
            return Column(key, key, "struct", named(self._column_of(*field) for field in node.fields.items()))
        if node.kind == "list":
            return list_of(key, self.column("", items := items_at(node.place), count_at(items)))
        if node.kind == "struct" and (values := values_at(node.place)):
            return map_of(key, self.column("", values, count_at(values)))
        # DuckDB and Parquet refuse a struct without fields.
        return Column(key, key, "text" if node.kind == "struct" else node.kind)


def columns_for(places: Sequence[tuple[str, Place]], rows: int, record_bytes: int) -> list[Column]:
    """Each with its key. Many wide structs may be too large together, and the largest of them then become maps."""
    max_cells, max_total = record_bytes, max(2 * record_bytes, _FEW_CELLS)
    while True:
        inference = _Inference(max_cells)
        columns = [inference.column(key, place, rows) for key, place in places]
        total = 0
        for width, own_rows in sorted(inference.wide_structs, key=prod):
            if (total := total + width * (own_rows + _CELLS_OF_EMPTY_COLUMN)) > max_total:
                max_cells = min(width * own_rows - 1, max_cells * 3 // 4)
                break
        else:
            return columns
