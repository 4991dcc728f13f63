"""How an engine is told of fields and of `where`."""

from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from streamfold._fields import FieldPath

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
PROVENANCE = {"@path": "string", "@line": "int", "@record": "string", "@time": "timestamp"}
"""The names that say where a record came from, with their types."""
RECORD = FieldPath(())
"""It leads to the record itself. In a table that is an object, whose fields are columns."""

type Subject = FieldPath | str
"""A record's own value, or a name of `PROVENANCE`."""


class Condition(NamedTuple):
    field: int
    """Its place among the filter's fields."""
    operator: str
    """`in` or `contains`, whose operand is a list of which any may match; or `<`, `<=`, `>` or `>=`."""
    operand: bytes
    """As JSON."""
    is_time: bool
    """Whether the operand is microseconds since 1970, to be compared with times."""
    is_negated: bool


class Filter(NamedTuple):
    fields: list[Subject]
    """Those that no condition tests are only looked for."""
    alternatives: list[list[Condition]]
    """A record matches if all the conditions of any of these hold."""


def datetime_at(microseconds: int | None) -> datetime | None:
    return None if microseconds is None else EPOCH + timedelta(microseconds=microseconds)
