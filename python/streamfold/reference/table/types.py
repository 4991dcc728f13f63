"""Which values fit a type, and how Arrow holds them."""

import re
from contextlib import suppress
from decimal import Decimal
from fractions import Fraction
from typing import Any

from streamfold._engine.tables import Column
from streamfold._extras import require
from streamfold._json import clean
from streamfold.reference import time
from streamfold.reference.spelling import Float, Integer, json_of

_NUMBER = re.compile(r"([-+]?[0-9]+(?:\.[0-9]+)?)(?:[eE]([-+]?[0-9]+))?")


class UnfitError(Exception):
    """Its arguments are the keys and indexes that lead to the value."""


def is_int64(number: int) -> bool:
    return -(2**63) <= number < 2**63


def is_uint64(number: int) -> bool:
    return 0 <= number < 2**64


def is_exact_as_float(number: int) -> bool:
    with suppress(OverflowError):
        return float(number) == number
    return False


def cell_of(value: Any, column: Column) -> Any:
    """The value as its column holds it."""
    text = value.text if isinstance(value, Float | Integer) else value if isinstance(value, str) else ""
    match column.kind, value:
        case (_, None) | ("ignored", _):
            return None
        case "bool", bool():
            return value
        case "string" | "text", str():
            return clean(value)
        case "text" | "json", _:
            return clean(json_of(value))
        case "int", Integer() if is_int64(value):
            return int(value)
        case "uint", Integer() if is_uint64(value):
            return int(value)
        case "float", Float() | Integer() if isinstance(value, Float) or is_exact_as_float(value):
            return float(value)
        case "date", str() if (iso := time.iso(value)) and not iso.has_clock:
            return iso.utc // time.DAY
        case "datetime", str() if (iso := time.iso(value)) and not iso.has_zone:
            return iso.utc
        case "timestamp", _ if (stamp := time.timestamp(text)) is not None:
            return stamp
        case kind, _ if kind.startswith("decimal") and (number := _decimal(text, *_digits_of(kind))) is not None:
            return number
        case "list", list():
            return [_inner(str(index), item, column.children[0]) for index, item in enumerate(value)]
        case "map", dict():
            return [(clean(key), _inner(key, item, column.children[1])) for key, item in value.items()]
        case "struct" | "subset", dict():
            fields = {field.key: field for field in column.children}
            if column.kind == "subset" or value.keys() <= fields.keys():
                kept = (key for key in value if key in fields and fields[key].kind != "ignored")
                return {fields[key].name: _inner(key, value[key], fields[key]) for key in kept}
    raise UnfitError


def _inner(name: str, value: Any, column: Column) -> Any:
    try:
        return cell_of(value, column)
    except UnfitError as error:
        raise UnfitError(name, *error.args) from None


def _digits_of(decimal: str) -> tuple[int, int]:
    precision, scale = decimal.removeprefix("decimal(").removesuffix(")").split(",")
    return int(precision), int(scale)


def _decimal(text: str, precision: int, scale: int) -> Decimal | None:
    if not (match := _NUMBER.fullmatch(text)):
        return None
    mantissa, exponent = Fraction(Decimal(match[1])), Decimal(match[2] or 0)
    if mantissa and abs(exponent) > len(text) + precision:
        return None
    units = mantissa and mantissa * Fraction(10) ** (int(exponent) + scale)
    return Decimal(f"{units.numerator}e-{scale}") if units.denominator == 1 and abs(units) < 10**precision else None


def cell_count(cell: Any, column: Column) -> int:
    """Roughly how many cells it takes, nulls included."""
    if column.kind == "list":
        return 1 + sum(cell_count(item, column.children[0]) for item in cell or ())
    if column.kind == "map":
        return 1 + sum(1 + cell_count(item, column.children[1]) for _, item in cell or ())
    return 1 + sum(
        cell_count(cell and cell.get(field.name), field) if field.children else 1 for field in column.children
    )


def arrow_type(column: Column) -> Any:
    arrow = require("pyarrow")
    match column.kind:
        case "struct" | "subset":
            return arrow.struct(
                [(field.name, arrow_type(field)) for field in column.children if field.kind != "ignored"]
            )
        case "list":
            return arrow.list_(arrow_type(column.children[0]))
        case "map":
            return arrow.map_(*map(arrow_type, column.children))
        case kind if kind.startswith("decimal"):
            return arrow.decimal128(*_digits_of(kind))
    return {
        "null": arrow.null(),
        "bool": arrow.bool_(),
        "int": arrow.int64(),
        "uint": arrow.uint64(),
        "float": arrow.float64(),
        "date": arrow.date32(),
        "datetime": arrow.timestamp("us"),
        "timestamp": arrow.timestamp("us", "UTC"),
    }.get(column.kind, arrow.large_string())
