"""What an envelope, a prefix or a recorder says of a response. Times are in microseconds since 1970."""

from typing import Any, NamedTuple


class Clock(NamedTuple):
    """When a recorder got each thing, and why its lines end. `sent` is unknown if the first line is missing."""

    began: int | None = None
    sent: int | None = None
    first_token: int | None = None
    last_token: int | None = None
    latest: int | None = None
    problem: tuple[str, str] | None = None


class Label(NamedTuple):
    key: str | None = None
    time: int | None = None
    status: int | None = None
    meta: dict[Any, Any] | None = None
    """The kept fields. Until the response ends, a whole `meta` stands under `None`."""
    first_token_seconds: float | None = None
    clock: Clock = Clock()


def seconds_between(start: int | None, end: int | None) -> float | None:
    return max(end - start, 0) / 1e6 if start and end else None
