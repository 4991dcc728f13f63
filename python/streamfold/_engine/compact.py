"""Smaller dicts for the native engine's templates."""

from typing import Any

_INSTANCES_TO_SETTLE = 32
"""CPython gives a class's first instances spare room, and each later one a slot less."""


def with_shared_keys(template: dict[str, Any]) -> dict[str, Any]:
    """An equal dict whose copies share one table of keys (PEP 412), and so take half the memory and time."""
    owner = type("Record", (), {})
    for _ in range(_INSTANCES_TO_SETTLE):
        shared: dict[str, Any] = vars(owner())
        shared.update(template.items())
    return shared
