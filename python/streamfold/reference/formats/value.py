"""A forgiving view of a record: whatever is absent, or of another type, is `None`."""

from typing import Any

from streamfold._json import clean, dumps


def get(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def first(*values: Any) -> Any:
    """The first that is present."""
    return next((value for value in values if value is not None), None)


def string(value: Any, *keys: str) -> str | None:
    found = get(value, *keys)
    return found if isinstance(found, str) else None


def text(value: Any, *keys: str) -> str:
    return string(value, *keys) or ""


def number(value: Any, *keys: str) -> float | None:
    found = get(value, *keys)
    return found if type(found) in (int, float) else None


def integer(value: Any, *keys: str) -> int | None:
    found = get(value, *keys)
    return found if type(found) is int and abs(found) < 2**63 else None


def items(value: Any, *keys: str) -> list[Any]:
    found = get(value, *keys)
    return found if isinstance(found, list) else []


def first_of(value: Any, *keys: str) -> Any:
    """The first of these fields that is present."""
    return first(*(get(value, key) for key in keys))


def has_any(value: Any, *keys: str) -> bool:
    return first_of(value, *keys) is not None


def members(value: Any, *known: str) -> dict[str, Any]:
    """An object's members that are present, without the `known` ones."""
    pairs = value.items() if isinstance(value, dict) else ()
    return {key: member for key, member in pairs if member is not None and key not in known}


def is_container(value: Any) -> bool:
    return isinstance(value, (list, dict))


def as_text(value: Any) -> str:
    """What came as a value, not as text, is written out."""
    return value if isinstance(value, str) else dumps(value)


def code_of(value: Any) -> str | None:
    """A number, or a string that is not empty, as text."""
    return clean(as_text(value)) if text(value) or number(value) is not None else None
