"""What is asked of a record before anything is built: `where`, and the fields that say where it came from."""

import json
import operator
from typing import Any

from streamfold._engine.query import Condition, Filter, Subject, datetime_at
from streamfold._fields import ABSENT
from streamfold.reference import time
from streamfold.reference.framing.records import Record
from streamfold.reference.spelling import Float, Integer, spelt

_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def values_of(fields: list[Subject], record: Record, paths: list[str]) -> list[Any]:
    """Their numbers keep their spelling, and what is absent is `ABSENT`."""
    value, place = spelt(record.text), record.place
    stamp = datetime_at(place.time)
    provenance = {
        "@path": paths[place.file] or None,
        "@line": Integer(str(place.at.line)),
        "@record": record.text.decode(),
        "@time": stamp and stamp.isoformat(timespec="microseconds").replace("+00:00", "Z"),
    }
    return [provenance[field] if isinstance(field, str) else field.find(value, ABSENT) for field in fields]


class Findings:
    """For each of some fields, whether any record has had it."""

    found: list[bool] | None = None

    def note(self, fields: list[Subject], values: list[Any]) -> None:
        had = zip(self.found or [False] * len(fields), fields, values, strict=True)
        self.found = [was or not (isinstance(field, str) or value is ABSENT) for was, field, value in had]


class Matcher(Findings):
    def __init__(self, where: Filter) -> None:
        self._fields = where.fields
        self._alternatives = [[(each, json.loads(each.operand)) for each in tests] for tests in where.alternatives]

    def matches(self, record: Record, paths: list[str]) -> bool:
        self.note(self._fields, values := values_of(self._fields, record, paths))
        return any(
            all(
                _holds(condition, values[condition.field], operand) != condition.is_negated
                for condition, operand in tests
            )
            for tests in self._alternatives
        )


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _are_alike(value: Any, other: Any) -> bool:
    return (_is_number(value) and _is_number(other)) or type(value) is type(other)


def _is_among(value: Any, values: list[Any]) -> bool:
    return any(_are_alike(value, other) and value == other for other in values)


def _holds(condition: Condition, value: Any, operand: Any) -> bool:
    if condition.operator == "in":
        return _is_among(None if value is ABSENT else value, operand)
    if condition.operator == "contains" and isinstance(value, list):
        return any(_is_among(item, operand) for item in value)
    if condition.operator == "contains":
        return isinstance(value, str) and any(isinstance(part, str) and part in value for part in operand)
    if condition.is_time:
        text = value.text if isinstance(value, Float | Integer) else value if isinstance(value, str) else ""
        value = iso.utc if (iso := time.iso(text)) else time.since_1970(text)
    return _are_alike(value, operand) and bool(_ORDERS[condition.operator](value, operand))
