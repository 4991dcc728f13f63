"""The fields and the `where` that users write, checked and made ready for an engine."""

import json
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from numbers import Integral
from typing import Any

from streamfold._engine.query import EPOCH, PROVENANCE, RECORD, Condition, Filter, Subject
from streamfold._fields import Field, FieldPath, path_of
from streamfold._noise.lines import UNWRAP

type Test = tuple[Field, str, object]
type Where = Sequence[Test | Sequence[Test]]
"""Tests such as `("level", "==", "error")`, of which all must hold; or lists of them, of which any must."""

ORDERS = ("<", "<=", ">", ">=")
OPERATORS = ("==", "!=", *ORDERS, "in", "not in", "contains", "not contains")
_EXAMPLE = 'where=[("level", "==", "error"), ("http.status", ">=", 500)]'
_WRAPPERS = ({"log", "stream", "time"}, {"MESSAGE", "__REALTIME_TIMESTAMP"})


class AnyOf(tuple[object, ...]):
    """Values of which any may match, in place of one. The command line cannot tell `123` from `"123"`."""


def subject_of(field: Field) -> Subject:
    if isinstance(field, str) and field in PROVENANCE:
        return field
    return RECORD if field == "*" else path_of(field)


def subjects_of(fields: str | Iterable[Field]) -> list[Subject]:
    return list(map(subject_of, [fields] if isinstance(fields, str) else fields))


def filter_for(where: Where | None) -> Filter | None:
    if where is not None and not isinstance(where, list | tuple):
        raise TypeError(f"where is a list of tests, as in {_EXAMPLE}, not {where!r}")
    if not where:
        return None
    fields: list[Subject] = []
    is_nested = all(isinstance(tests, list | tuple) and tests and not _is_test(tests) for tests in where)
    alternatives: Any = where if is_nested else [where]
    return Filter(fields, [[_condition(test, fields) for test in tests] for tests in alternatives])


def _is_test(test: object) -> bool:
    return isinstance(test, list | tuple) and len(test) == 3 and isinstance(test[1], str)


def _condition(test: Any, fields: list[Subject]) -> Condition:
    if not _is_test(test):
        raise TypeError(f"a test is a path, an operator and a value, as in {_EXAMPLE}, not {test!r}")
    field, operator, value = test
    if operator not in OPERATORS:
        raise ValueError(f"{operator!r} is no operator; choose from {', '.join(OPERATORS)}, as in {_EXAMPLE}")
    if (subject := subject_of(field)) == RECORD:
        raise ValueError('"*" cannot be tested; to search whole lines, write ("@record", "contains", "text")')
    if subject not in fields:
        fields.append(subject)
    is_time = operator in ORDERS and isinstance(value, datetime)
    operand = _bound(field, operator, value) if operator in ORDERS else _values(field, operator, value)
    name = operator if operator in ORDERS else "contains" if operator.endswith("contains") else "in"
    is_negated = operator == "!=" or operator.startswith("not")
    return Condition(fields.index(subject), name, json.dumps(operand).encode(), is_time, is_negated)


def _bound(field: Field, operator: str, value: object) -> object:
    if isinstance(value, datetime) and value.utcoffset() is not None:
        return (value - EPOCH) // timedelta(microseconds=1)
    if isinstance(value, str | float | Integral) and not isinstance(value, bool):
        return _scalar(field, value)
    example = f'({field!r}, "{operator}", datetime(2027, 1, 5, tzinfo=UTC))'
    raise TypeError(f"{operator} takes a number, a string or a datetime with a zone, as in {example}, not {value!r}")


def _values(field: Field, operator: str, value: object) -> list[object]:
    if operator not in ("in", "not in"):
        return [_scalar(field, each) for each in (value if isinstance(value, AnyOf) else [value])]
    if isinstance(value, str | bytes | dict) or not isinstance(value, Iterable):
        raise TypeError(f'{operator} takes a list, as in ({field!r}, "{operator}", [500, 503]), not {value!r}')
    return [_scalar(field, each) for each in value]


def _scalar(field: Field, value: object) -> object:
    if value is None or isinstance(value, bool | str | float):
        return value
    if isinstance(value, Integral):
        return int(value)
    raise TypeError(
        f"a value is a string, a number, a boolean or None, as in ({field!r}, '==', 500), not {value!r}. "
        "For one of several, use 'in'; for times, '>=' and '<'"
    )


def required_fields(where: Filter) -> set[FieldPath]:
    """Those that some record must have, or else they are misspelt. A test against `None` expects absence."""
    conditions = [condition for tests in where.alternatives for condition in tests]
    optional = {each.field for each in conditions if each.operator == "in" and None in json.loads(each.operand)}
    tested = (where.fields[field] for field in {each.field for each in conditions} - optional)
    return {field for field in tested if isinstance(field, FieldPath)}


def unfound(path: FieldPath, role: str, known: Iterable[str] = ()) -> ValueError:
    """The error for a path that no record has. `known` are some that records do have."""
    from difflib import get_close_matches

    names = set(known)
    if any(wrapper <= names for wrapper in _WRAPPERS):
        advice = f"the records are in a container runtime's wrapper, and {UNWRAP}"
    else:
        advice = next((f"did you mean {name!r}?" for name in get_close_matches(str(path), names)), "check its path")
    return ValueError(f"no record has the {role} {str(path)!r}; {advice}")
