"""What responses can be grouped by. `--by` and `--where` share it, so the name of a row selects just that row."""

from __future__ import annotations

from argparse import ArgumentTypeError
from collections.abc import Callable
from datetime import timedelta
from typing import NamedTuple

from streamfold import Response
from streamfold.cli.terminal import as_json

CHOICES = "model, minute, hour, day, path or meta.NAME"
_PERIODS = {
    # How long it is, how many characters of an ISO 8601 time name it, and what completes that name.
    "minute": (timedelta(minutes=1), 16, "Z"),
    "hour": (timedelta(hours=1), 13, ":00Z"),
    "day": (timedelta(days=1), 10, ""),
}

NameOf = Callable[[str, Response], str | None]
"""The group of a response, given its path. `None` is the group of those that lack the field."""


class Grouping(NamedTuple):
    by: str
    name_of: NameOf
    period: timedelta | None = None

    @property
    def field(self) -> str:
        return self.by.removeprefix("meta.")

    def label(self, name: str | None) -> str:
        return f"(no {'time' if self.period else self.field})" if name is None else name


def grouping_by(by: str) -> Grouping:
    if by == "model":
        return Grouping(by, lambda path, response: response.model)
    if by == "path":
        return Grouping(by, lambda path, response: path)
    if by in _PERIODS:
        period, length, ending = _PERIODS[by]
        return Grouping(by, _by_time(length, ending), period)
    if by.startswith("meta.") and by != "meta.":
        return Grouping(by, _by_meta(by.removeprefix("meta.")))
    raise ArgumentTypeError(f"{by!r} is not {CHOICES}")


def _by_time(length: int, ending: str) -> NameOf:
    def name_of(path: str, response: Response) -> str | None:
        time = response.started_at
        return None if time is None else time.isoformat()[:length] + ending

    return name_of


def _by_meta(field: str) -> NameOf:
    def name_of(path: str, response: Response) -> str | None:
        value = (response.meta or {}).get(field)
        return (value or None) if value is None or isinstance(value, str) else as_json(value)

    return name_of
