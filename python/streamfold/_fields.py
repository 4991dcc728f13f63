"""Paths to the values inside a record.

A path is names joined by dots, and digits index a list. A key that is there with its dots wins, the longest
first. A tuple of names is taken literally.
"""

from typing import Any, Final, NamedTuple

from streamfold._json import MAX_DEPTH

Field = str | tuple[str | int, ...]
"""A path as users write it."""

ABSENT: Final[Any] = object()


class FieldPath(NamedTuple):
    names: tuple[str, ...]
    is_dotted: bool = False
    """Whether neighbouring names may be one key with dots in it."""

    def __str__(self) -> str:
        return ".".join(self.names)

    def find(self, record: Any, default: Any = None) -> Any:
        value = _find(record, self.names, self.is_dotted)
        return default if value is ABSENT else value


def path_of(field: Field) -> FieldPath:
    if isinstance(field, str):
        path = FieldPath(tuple(field.split(".")), is_dotted=True)
    elif isinstance(field, tuple) and field and all(isinstance(name, str) or _is_index(name) for name in field):
        path = FieldPath(tuple(map(str, field)))
    else:
        raise TypeError(f'a path is a str such as "http.status", or a tuple of keys and indexes from 0, not {field!r}')
    if len(path.names) > MAX_DEPTH:
        raise ValueError(f"a path may have {MAX_DEPTH} names at most, which is as deep as records go")
    return path


def _is_index(name: object) -> bool:
    return type(name) is int and name >= 0


def _find(value: Any, names: tuple[str, ...], is_dotted: bool) -> Any:
    if not names:
        return value
    if isinstance(value, dict):
        for count in range(len(names) if is_dotted else 1, 0, -1):
            key = ".".join(names[:count])
            if key in value and (found := _find(value[key], names[count:], is_dotted)) is not ABSENT:
                return found
    elif isinstance(value, list) and names[0].isascii() and names[0].isdigit() and int(names[0]) < len(value):
        return _find(value[int(names[0])], names[1:], is_dotted)
    return ABSENT
