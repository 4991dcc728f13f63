"""The types that hold every value exactly, in a table about as large as its input.

A place in the records is given as a list of shapes: one from each reader, and in a map one from each key. So the types
do not depend on who read what.
"""

from collections.abc import Sequence

from streamfold._engine.tables import MAX_COLUMNS, MAX_KEYS, Column, Seen, Shape
from streamfold._problems import error_for
from streamfold._tables.types import list_of, map_of, named

type Place = Sequence[Shape]

_FEW_FIELDS = 100
"""A struct with no more than this beneath it stays one, however sparse."""
_LIMITS = int(Seen.PAST_INT | Seen.PAST_UINT | Seen.INEXACT)
_KINDS = {0: "null", Seen.BOOL: "bool", Seen.STRING: "string", Seen.LIST: "list", Seen.OBJECT: "struct"}
_NULL, _INT, _FLOAT = int(Seen.NULL), int(Seen.INT), int(Seen.FLOAT)


def kind_at(place: Place) -> str:
    """`struct` for all objects."""
    seen = 0
    for shape in place:
        seen |= shape[0]
    kinds = seen & ~(_NULL | _LIMITS)
    if kinds == _INT:
        return "int" if not seen & Seen.PAST_INT else "text" if seen & Seen.PAST_UINT else "uint"
    if kinds | _INT == _FLOAT | _INT:
        return "text" if seen & Seen.INEXACT else "float"
    return _KINDS.get(kinds, "text")


def count_at(place: Place) -> int:
    return sum(shape[1] for shape in place)


def fields_at(place: Place, max_keys: int = MAX_KEYS) -> dict[str, list[Shape]] | None:
    """In order of first appearance; `None` if there are too many."""
    fields: dict[str, list[Shape]] = {}
    for *_, inner, _, values in place:
        if values:
            return None
        for key, shape in inner.items():
            fields.setdefault(key, []).append(shape)
    if len(fields) > max_keys:
        return None
    return dict(sorted(fields.items(), key=lambda field: min([shape[2] for shape in field[1]])))


def items_at(place: Place) -> list[Shape]:
    return [items for *_, items, _ in place if items]


def values_at(place: Place) -> list[Shape]:
    return [shape for *_, fields, _, values in place for shape in (*fields.values(), values) if shape]


def keys_of_records(place: Place) -> dict[str, list[Shape]]:
    if (fields := fields_at(place, MAX_COLUMNS)) is None:
        raise error_for("too_many_columns", "")
    return fields


class Inference:
    def __init__(self, record_bytes: int) -> None:
        self._max_cells = record_bytes

    def column(self, key: str, place: Place, rows: int) -> Column:
        """`rows` is how many it will have, nulls included."""
        kind = kind_at(place)
        if kind == "list":
            return list_of(key, self.column("", items := items_at(place), count_at(items)))
        if kind != "struct":
            return Column(key, key, kind)
        if self._width(place, rows):
            fields = fields_at(place) or {}
            return Column(key, key, kind, named(self.column(name, inner, rows) for name, inner in fields.items()))
        if values := values_at(place):
            return map_of(key, self.column("", values, count_at(values)))
        # DuckDB and Parquet refuse a struct without fields.
        return Column(key, key, "text")

    def _width(self, place: Place, rows: int) -> int:
        """How many fields it has beneath it: none, unless it is to be a struct."""
        if kind_at(place) != "struct" or not (fields := fields_at(place)) or list(fields) == ["*"]:
            return 0
        width = sum(1 + self._width(inner, rows) for inner in fields.values())
        is_sparse = width > _FEW_FIELDS and width * rows > self._max_cells
        return 0 if is_sparse or width > MAX_COLUMNS else width
