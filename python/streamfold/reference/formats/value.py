"""A forgiving view of a record: whatever is absent, or of another type, is `None`."""

from __future__ import annotations

from typing import Any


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
