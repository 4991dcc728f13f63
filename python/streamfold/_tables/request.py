"""What is asked of plain records: which columns, with which types, of which rows."""

from collections.abc import Iterable
from itertools import islice
from operator import index

from streamfold._engine.decoder import MAX_RECORD_BYTES, limits
from streamfold._engine.query import PROVENANCE, RECORD, Subject
from streamfold._engine.tables import Column, Shape, Survey
from streamfold._fields import Field, FieldPath, path_of
from streamfold._query import Where, filter_for, required_fields, subjects_of
from streamfold._tables.inference import columns_for, keys_of_records
from streamfold._tables.types import Types, column_for, named

IGNORED = Column("", "", "ignored")

type Schema = list[Column]
"""One column for each of a request's fields. That of `RECORD` is a struct."""


class Request:
    def __init__(
        self,
        columns: Iterable[Field] | None = None,
        types: Types | None = None,
        where: Where | None = None,
        limit: int | None = None,
        unwrap: bool = False,
        max_record_bytes: int = MAX_RECORD_BYTES,
    ) -> None:
        self.columns: list[Subject] = [RECORD] if columns is None else subjects_of(columns)
        self.names = ["*" if column == RECORD else str(column) for column in self.columns]
        if not self.names or len(set(self.names)) < len(self.names):
            raise ValueError(f"name one column or more, each once, not {self.names!r}")
        if limit is not None and (isinstance(limit, bool) or not hasattr(limit, "__index__")):
            raise TypeError(f"limit is a number of rows, as in limit=100, not {limit!r}")
        if limit is not None and limit < 0:
            raise ValueError(f"limit cannot be negative; for the first 100 rows, write limit=100, not {limit!r}")
        if not (types is None or hasattr(types, "items")):
            raise TypeError(f'types maps columns to types, as in types={{"time": "timestamp"}}, not {types!r}')
        self.limit = None if limit is None else min(index(limit), 2**63)
        self.unwrap, self.max_record_bytes = bool(unwrap), limits(max_record_bytes)[0]
        paths = {str(path := path_of(field)): (path, kind) for field, kind in (types or {}).items()}
        self.declared = {name: column_for(name, kind, name) for name, (_, kind) in paths.items()}
        for name in self.columns:
            if (
                isinstance(name, str)
                and self.declared.setdefault(name, Column(name, name, PROVENANCE[name])).kind != PROVENANCE[name]
            ):
                raise ValueError(f"{name!r} is always of the type {PROVENANCE[name]}")
        self.unlisted = [path for name, (path, _) in paths.items() if name not in self.names]
        """The keys of `types` that are not among the columns. Under `"*"` they are columns all the same."""
        self.fields: list[Subject] = [*self.columns, *self.unlisted]
        self.is_whole = RECORD in self.columns
        firsts = (field.names[0] for field in self.columns if isinstance(field, FieldPath) and field.names)
        self.indexes_record = not self.is_whole and any(name.isascii() and name.isdigit() for name in firsts)
        self.where = filter_for(where)
        self._tested = list(self.where.fields) if self.where else []
        if self.where:
            self.where.fields.extend(self._required_paths())

    @classmethod
    def of_nothing(cls, unwrap: bool) -> Request:
        """It only has each line validated, as any JSON value."""
        request = cls(["@path"], unwrap=unwrap)
        request.columns, request.names, request.fields = [], [], []
        return request

    @property
    def needs_object(self) -> bool:
        return not self.indexes_record and any(isinstance(field, FieldPath) for field in self.columns)

    @property
    def needs_survey(self) -> bool:
        return self.is_whole or bool(self._required_paths())

    def asks_for(self, provenance: str) -> bool:
        return provenance in self.columns or provenance in self._tested

    def _required_paths(self) -> dict[FieldPath, str]:
        """The columns and the keys of `types` that some record must have, each with its role."""
        own = (field for field in self.columns if isinstance(field, FieldPath) and field.names)
        tested = set(map(str, self._tested))
        paths = {path: "column" for path in own if str(path) not in self.declared}
        return paths | {path: "typed path" for path in self.unlisted if str(path) not in tested}

    def first_unfound(self, found: list[bool], has_rows: bool) -> tuple[FieldPath, str] | None:
        """A path that must be misspelt, with its role, given what a reader's `found` says of all the input."""
        fields = self.where.fields if self.where else self.fields
        had = {field for field, is_found in zip(fields, found, strict=True) if is_found}
        tested = required_fields(self.where) if self.where else set()
        required = {path: "tested path" for path in fields if path in tested and str(path) not in self.declared}
        required |= {path: role for path, role in self._required_paths().items() if has_rows or role != "column"}
        return next(
            ((path, role) for path, role in required.items() if path not in had and isinstance(path, FieldPath)), None
        )

    def declared_columns(self) -> Schema:
        """`IGNORED` for a field whose type is not declared, or whose values are not read."""
        kept = self.fields if self.is_whole else self.columns
        columns = [IGNORED if field == RECORD else self.declared.get(str(field), IGNORED) for field in kept]
        return columns + [IGNORED] * (len(self.fields) - len(kept))

    def passed_over(self) -> list[tuple[int, str | None]]:
        """What a survey need not look into."""
        places: list[tuple[int, str | None]] = [
            (place, None) for place, field in enumerate(self.fields) if field != RECORD and str(field) in self.declared
        ]
        if self.is_whole:
            places += [(self.columns.index(RECORD), key) for key in _keys_among(self.fields)]
        return places

    def schema(self, surveys: list[Survey]) -> Schema:
        def place_of(field: int) -> list[Shape]:
            return [survey[0][field] for survey in surveys]

        star = self.columns.index(RECORD) if self.is_whole else None
        keys = {} if star is None else keys_of_records(place_of(star))
        listed, unlisted = _keys_among(self.columns), _keys_among(self.unlisted)
        untyped = [field for field, name in enumerate(self.names) if field != star and name not in self.declared]
        places = [(self.names[field], place_of(field)) for field in untyped]
        places += [(key, place) for key, place in keys.items() if key not in listed and key not in unlisted]
        inferred = iter(columns_for(places, sum(each[1] for each in surveys), sum(each[2] for each in surveys)))
        columns, fields = self.declared_columns(), []
        for field in untyped:
            columns[field] = next(inferred)
        if star is None:
            return named(columns)
        for key in keys:
            fields.append(
                IGNORED._replace(key=key)
                if key in listed
                else self.declared[key]
                if key in unlisted
                else next(inferred)
            )
            if key in unlisted:
                columns[self.fields.index(unlisted[key])] = IGNORED
        # The columns that were asked for keep their names.
        others = iter(named([*columns[:star], *columns[star + 1 :], *fields]))
        before, after = list(islice(others, star)), list(islice(others, len(columns) - star - 1))
        return [*before, Column("", "", "struct", list(others)), *after]

    def top_columns(self, schema: Schema) -> list[Column]:
        spread = (
            column.children if field == RECORD else [column] for field, column in zip(self.fields, schema, strict=True)
        )
        return [column for columns in spread for column in columns if column.kind != "ignored"]


def _keys_among(fields: Iterable[Subject]) -> dict[str, FieldPath]:
    """The top-level keys that these would lead to, if records had them."""
    paths = (field for field in fields if isinstance(field, FieldPath))
    return {str(path): path for path in paths if path.is_dotted or len(path.names) == 1}
