"""What responses can be grouped by. `--by` and `--where` share it, so the name of a row selects just that row."""

from argparse import ArgumentTypeError
from collections.abc import Callable
from datetime import datetime, timedelta
from functools import lru_cache
from typing import NamedTuple

from streamfold import Response
from streamfold._fields import FieldPath, path_of
from streamfold.cli.terminal import as_json

CHOICES = "model, minute, hour, day, path or meta.NAME"
_PERIODS = {"minute": timedelta(minutes=1), "hour": timedelta(hours=1), "day": timedelta(days=1)}

NameOf = Callable[[str, Response], str | None]
"""The group of a response, given its path. `None` is the group of those that lack the field."""


class Grouping(NamedTuple):
    by: str
    name_of: NameOf
    period: timedelta | None = None

    @property
    def field(self) -> str:
        return self.by.removeprefix("meta.")

    @property
    def is_meta(self) -> bool:
        return self.field != self.by

    def label(self, name: str | None) -> str:
        return f"(no {'time' if self.period else self.field})" if name is None else name


def grouping_by(by: str) -> Grouping:
    if by == "model":
        return Grouping(by, lambda path, response: response.model)
    if by == "path":
        return Grouping(by, lambda path, response: path)
    if by in _PERIODS:
        return Grouping(by, _by_time(_PERIODS[by]), _PERIODS[by])
    if by.startswith("meta.") and by != "meta.":
        return Grouping(by, _by_meta(path_of(by.removeprefix("meta."))))
    raise ArgumentTypeError(f"{by!r} is not {CHOICES}")


def _by_time(period: timedelta) -> NameOf:
    microseconds = period // timedelta(microseconds=1)

    @lru_cache
    def name_at(periods: int) -> str:
        start = datetime(1970, 1, 1) + periods * period
        return start.date().isoformat() if period.days else start.isoformat(timespec="minutes") + "Z"

    def name_of(path: str, response: Response) -> str | None:
        # Making a `datetime` of each response's time would slow `stats` by a fifth.
        time = response._state.started_at
        return None if time is None else name_at(time // microseconds)

    return name_of


def _by_meta(field: FieldPath) -> NameOf:
    def name_of(path: str, response: Response) -> str | None:
        value = field.find(response.meta)
        return (value or None) if value is None or isinstance(value, str) else as_json(value)

    return name_of
