"""Types as users write them, which are plain literals, and as engines take them."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from streamfold._engine.tables import Column
from streamfold._fields import Field
from streamfold._json import clean

type Type = str | Sequence[Type] | Mapping[str, Type]
"""A scalar's name, `[item]` for a list, `{"*": value}` for a map, or any other dict for a struct."""
type Types = Mapping[str, Any] | Mapping[Field, Any]

SCALARS = ("string", "int", "uint", "float", "bool", "text", "json", "date", "datetime", "timestamp", "null")
MAX_NESTING = 32
_DECIMAL = re.compile(r"decimal\( *([0-9]{1,3}) *, *([0-9]{1,3}) *\)")


def list_of(key: str, item: Column) -> Column:
    return Column(key, key, "list", [item._replace(name="item")])


def map_of(key: str, value: Column) -> Column:
    return Column(key, key, "map", [Column("key", "", "string"), value._replace(name="value")])


def column_for(key: str, kind: object, path: str, depth: int = 0) -> Column:
    """From a type that a user has written for `path`."""
    if depth > MAX_NESTING:
        raise ValueError(f"the type of {path!r} is nested more than {MAX_NESTING} deep; use 'json' for what is deeper")
    match kind:
        case str() if kind in SCALARS:
            return Column(key, key, kind)
        case str() if decimal := _DECIMAL.fullmatch(kind):
            precision, scale = map(int, decimal.groups())
            if not (1 <= precision <= 38 and scale <= precision):
                raise ValueError(
                    f"{kind!r} for {path!r} needs 1 to 38 digits, and no more after the point, as in decimal(10,2)"
                )
            return Column(key, key, f"decimal({precision},{scale})")
        case [item]:
            return list_of(key, column_for("", item, f"{path}.*", depth + 1))
        case {"*": value, **others} if not others:
            return map_of(key, column_for("", value, f"{path}.*", depth + 1))
        case Mapping() if kind and all(isinstance(name, str) for name in kind):
            fields = (column_for(name, inner, f"{path}.{name}", depth + 1) for name, inner in kind.items())
            return Column(key, key, "subset", named(fields))
    raise ValueError(
        f"{kind!r} is no type for {path!r}; choose from: {', '.join(SCALARS)}, decimal(10,2), "
        'or nest them, as in ["string"], {"status": "int"} and {"*": "float"}'
    )


def type_of(column: Column) -> Type:
    match column.kind:
        case "list":
            return [type_of(column.children[0])]
        case "map":
            return {"*": type_of(column.children[1])}
        case "struct" | "subset":
            return {field.key: type_of(field) for field in column.children}
    return column.kind


def width_of(columns: Sequence[Column]) -> int:
    """How many cells each row takes, the items of its lists and maps aside."""
    return sum(1 + (0 if column.kind in ("list", "map") else width_of(column.children)) for column in columns)


def named(columns: Iterable[Column]) -> list[Column]:
    """Arrow's names hold no NUL and no lone surrogate. Names that become equal without them are told apart."""
    names, result = set[str](), []
    for place, column in enumerate(columns):
        name = (column.name if column.name.isascii() else clean(column.name)).replace("\0", "\ufffd")
        if column.kind != "ignored":
            while name in names:
                name += f"_{place}"
            names.add(name)
        result.append(column if name == column.name else column._replace(name=name))
    return result


def only_adds_nulls(narrow: Sequence[Column], wide: Sequence[Column]) -> bool:
    """Whether a batch of the `narrow` columns becomes one of the `wide` ones with no value built anew."""
    by_name = {column.name: column for column in wide}
    return all(
        (other := by_name.get(column.name)) is not None
        and other.key == column.key
        and (column.kind == "null" or (column.kind == other.kind and only_adds_nulls(column.children, other.children)))
        for column in narrow
    )
