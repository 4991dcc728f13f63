"""The columns of a table of plain records: those that were asked for, and the types that hold every value exactly."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from streamfold._engine.tables import MAX_COLUMNS, MAX_KEYS, RECORD, Column, Seen, Shape
from streamfold._fields import Field, FieldPath, path_of, paths_of
from streamfold._json import clean
from streamfold._problems import error_for

Types = Mapping[str, str] | Mapping[Field, str]
TYPES = ("string", "int", "float", "bool", "timestamp", "json")

MAX_FIELDS = 100_000
"""In a whole table, nested ones included. Past it, the largest column becomes JSON text."""

_KINDS = {
    0: "null",
    Seen.BOOL: "bool",
    Seen.INT: "int",
    Seen.INT | Seen.INEXACT: "int",
    Seen.FLOAT: "float",
    Seen.FLOAT | Seen.INT: "float",
    Seen.FLOAT | Seen.INT | Seen.HUGE: "float",
    Seen.STRING: "string",
    Seen.LIST: "list",
    Seen.OBJECT: "struct",
}
"""By what was seen, nulls aside. All else is JSON text."""
_NOT_NULL = ~int(Seen.NULL)


class Request(NamedTuple):
    """What was asked for. With no columns chosen, the first path is `RECORD` and the others are those with a type."""

    paths: list[FieldPath]
    types: list[str | None]

    @property
    def is_whole(self) -> bool:
        return self.paths[:1] == [RECORD]


def request_for(columns: Iterable[Field] | None, types: Types | None) -> Request:
    typed = {path_of(field): kind for field, kind in (types or {}).items()}
    for path, kind in typed.items():
        if kind not in TYPES:
            raise ValueError(f"{kind!r} is no type for {str(path)!r}; choose from: {', '.join(TYPES)}")
    if columns is None:
        return Request([RECORD, *typed], [None, *typed.values()])
    paths, by_name = paths_of(columns), {str(path): kind for path, kind in typed.items()}
    names = list(map(str, paths))
    if not names or len(set(names)) < len(names):
        raise ValueError(f"name one column or more, each once, not {names!r}")
    if strays := by_name.keys() - names:
        raise ValueError(f"{min(strays)!r} has a type, but is not among the columns")
    return Request(paths, [by_name.get(name) for name in names])


class _Place:
    """All the shapes that one place in the records has had."""

    __slots__ = ("inner", "seen", "size")

    def __init__(self) -> None:
        self.seen, self.size = 0, 1
        self.inner: dict[str | None, _Place] = {}

    @property
    def kind(self) -> str:
        return _KINDS.get(self.seen & _NOT_NULL, "json")

    def add(self, shape: Shape, max_keys: int = MAX_KEYS) -> None:
        self.seen |= shape[0]
        if not (shape[1] or self.inner):
            return
        if self.kind == "json" or len(self.inner.keys() | shape[1].keys()) > max_keys:
            return self.make_text()
        for key, inner in shape[1].items():
            (self.inner.get(key) or self.inner.setdefault(key, _Place())).add(inner)
        self.size = 1 + sum(place.size for place in self.inner.values())

    def shape(self) -> Shape:
        return self.seen, {key: place.shape() for key, place in self.inner.items()}

    def make_text(self) -> None:
        self.seen, self.inner, self.size = self.seen | Seen.TOO_LARGE.value, {}, 1

    def column(self, key: str) -> Column:
        if self.kind == "list":
            return Column(key, key, "list", [self.inner.get(None, _Place()).column("item")])
        if self.kind == "struct":
            # DuckDB and Parquet refuse a struct without fields.
            return Column(key, key, "struct", _named(self.fields())) if self.inner else Column(key, key, "json")
        return Column(key, key, self.kind)

    def fields(self) -> list[Column]:
        return [place.column(key) for key, place in self.inner.items() if key is not None]


def _named(columns: Iterable[Column]) -> list[Column]:
    """Arrow's names hold no NUL and no lone surrogate. Names that become equal without them are told apart."""
    named: dict[str, Column] = {}
    for place, column in enumerate(columns):
        name = clean(column.name).replace("\0", "\ufffd")
        while name in named:
            name += f"_{place}"
        named[name] = column._replace(name=name)
    return list(named.values())


class Schema(NamedTuple):
    """One column for each path; that of `RECORD` is a struct."""

    paths: list[FieldPath]
    columns: list[Column]

    @property
    def top_columns(self) -> list[Column]:
        return [*self.columns[0].children, *self.columns[1:]] if self.paths[0] == RECORD else self.columns


class Inference:
    """Joins surveys, which must come in the records' order."""

    def __init__(self, request: Request) -> None:
        self._request, self._places = request, [_Place() for _ in request.paths]

    def add(self, shapes: list[Shape]) -> None:
        for path, place, shape in zip(self._request.paths, self._places, shapes, strict=True):
            place.add(shape, MAX_COLUMNS if path == RECORD else MAX_KEYS)
        if self._request.is_whole and self._places[0].kind == "json":
            raise error_for("too_many_columns", "")
        columns = self._places[0].inner.values() if self._request.is_whole else self._places
        size = 0
        for place in sorted(columns, key=lambda place: place.size):
            if place.size > 1 and (size := size + place.size) > MAX_FIELDS:
                place.make_text()

    def shapes(self) -> list[Shape]:
        """All that has been added, as one survey."""
        return [place.shape() for place in self._places]

    def schema(self) -> Schema:
        if self._request.is_whole:
            return self._whole_schema()
        columns = []
        for path, kind, place in zip(*self._request, self._places, strict=True):
            if not (kind or place.seen):
                raise ValueError(f"no record has the column {str(path)!r}; check its path")
            columns.append(Column(str(path), "", kind) if kind else place.column(str(path)))
        return Schema(self._request.paths, _named(columns))

    def _whole_schema(self) -> Schema:
        fields = {column.key: column for column in self._places[0].fields()}
        paths, others = [RECORD], []
        for path, kind in zip(*self._request, strict=True):
            name = str(path)
            if kind and name in fields and (path.is_dotted or len(path.names) == 1):
                fields[name] = Column(name, name, kind)
            elif kind:
                paths.append(path)
                others.append(Column(name, "", kind))
        named = _named([*fields.values(), *others])
        return Schema(paths, [Column("", "", "struct", named[: len(fields)]), *named[len(fields) :]])
