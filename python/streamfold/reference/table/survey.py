"""Finds out which kinds of value stand at each place in the records."""

from dataclasses import dataclass, field
from typing import Any

from streamfold._engine.query import RECORD, Subject
from streamfold._engine.tables import MAX_COLUMNS, MAX_KEYS, Seen, Shape, Survey
from streamfold._fields import ABSENT
from streamfold.reference.spelling import Float, Integer, json_of
from streamfold.reference.table.types import is_exact_as_float, is_int64, is_uint64

_MAX_EXAMPLE_BYTES = 80
_SEEN = {
    type(None): Seen.NULL,
    bool: Seen.BOOL,
    Integer: Seen.INT,
    Float: Seen.FLOAT,
    str: Seen.STRING,
    list: Seen.LIST,
    dict: Seen.OBJECT,
}
_LIMITS = {Seen.PAST_INT: is_int64, Seen.PAST_UINT: is_uint64, Seen.INEXACT: is_exact_as_float}


@dataclass(slots=True)
class _Place:
    depth: int
    """0 for the record itself, and 1 for a column."""
    seen: int = 0
    count: int = 0
    first: tuple[int, int] = (2**64, 0)
    example: bytes = b""
    fields: dict[str, _Place] = field(default_factory=dict)
    items: _Place | None = None
    values: _Place | None = None

    def shape(self) -> Shape:
        fields = {key: place.shape() for key, place in self.fields.items() if place.count}
        items, values = (place.shape() if place else None for place in (self.items, self.values))
        return Shape(self.seen, self.count, self.first, self.example, fields, items, values)


class Surveyor:
    def __init__(self, fields: list[Subject], max_depth: int, passed_over: list[tuple[int, str | None]]) -> None:
        self._places, self._max_depth = [_Place(int(each != RECORD)) for each in fields], max_depth
        self.place_count = len(fields)
        self.job = self._firsts = self._record_count = self._record_bytes = 0
        for index, key in passed_over:
            place = self._places[index]
            (place if key is None else place.fields.setdefault(key, self._child_of(place))).seen = Seen.UNSEEN

    def result(self) -> Survey:
        return Survey([place.shape() for place in self._places], self._record_count, self._record_bytes)

    def add(self, fields: list[Subject], values: list[Any], record: bytes) -> None:
        self._record_count += 1
        self._record_bytes += len(record) + 1
        for place, subject, value in zip(self._places, fields, values, strict=True):
            if value is not ABSENT and not isinstance(subject, str):
                self._note(place, value)

    def _child_of(self, place: _Place) -> _Place:
        self.place_count += 1
        return _Place(place.depth + 1)

    def _note(self, place: _Place, value: Any) -> None:
        kind = _SEEN[type(value)]
        if place.first[0] > self.job:
            self._firsts += 1
            place.first = self.job, self._firsts
        place.seen, place.count = place.seen | int(kind), place.count + 1
        if isinstance(value, Integer):
            place.seen |= int(sum(limit for limit, is_within in _LIMITS.items() if not is_within(value)))
        if not isinstance(value, list | dict):
            if not place.example and value is not None:
                place.example = json_of(value).encode(errors="backslashreplace")[:_MAX_EXAMPLE_BYTES]
            return
        if place.depth > self._max_depth:
            place.seen |= int(Seen.UNSEEN)
        # Among mixed kinds a value becomes text, and what is inside it does not matter.
        if place.seen | Seen.NULL == kind | Seen.NULL:
            for inner, item in self._inside(place, value):
                self._note(inner, item)

    def _inside(self, place: _Place, value: list[Any] | dict[str, Any]) -> list[tuple[_Place, Any]]:
        if isinstance(value, list):
            items = place.items = place.items or self._child_of(place)
            return [(items, item) for item in value]
        new_keys = [key for key in value if key not in place.fields]
        if place.values or len(place.fields) + len(new_keys) > (MAX_KEYS if place.depth else MAX_COLUMNS):
            values = place.values = place.values or self._child_of(place)
            return [(values, item) for item in value.values()]
        place.fields |= {key: self._child_of(place) for key in new_keys}
        return [(place.fields[key], item) for key, item in value.items()]
