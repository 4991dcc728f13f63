"""Times, as microseconds since 1970."""

import re
from datetime import date
from typing import NamedTuple

DAY = 86_400_000_000
_END_OF_YEAR_9999 = 253_402_300_800_000_000
_HOURS, _MINUTES = r"([01]\d|2[0-3])", r"([0-5]\d)"
_CLOCK = rf"[Tt ]{_HOURS}:{_MINUTES}(?::([0-5]\d|60)(?:[.,](\d+))?)?+"
_ZONE = rf"( ?(?:[Zz]|UTC|([+-]){_HOURS}(?::?{_MINUTES})?+(?!\d)))"
_ISO = re.compile(rf"(\d{{4}})-(\d\d)-(\d\d)(?:{_CLOCK}{_ZONE}?)?", re.ASCII)
_IN_TEXT = re.compile(
    rf"(?=(\d{{4}})(?:-|/(?=\d\d/))(\d\d)(?:(?<=-\d\d)-|(?<=/\d\d)/)(\d\d){_CLOCK}{_ZONE}?)", re.ASCII
)
_COUNT = re.compile(r"\d+(?:\.\d*)?(?:[eE][-+]?\d+)?", re.ASCII)
_UNITS = ((1e11, 1_000_000), (1e14, 1000), (1e17, 1), (1e20, 1e-3))


class Iso(NamedTuple):
    """An ISO 8601 date, and perhaps a time and a zone."""

    utc: int
    """Without a zone, it is taken as UTC."""
    has_clock: bool
    has_zone: bool


def _iso_from(match: re.Match[str]) -> Iso | None:
    year, month, day, hours, minutes, seconds, fraction, _, sign, zone_hours, zone_minutes = match.groups("0")
    try:
        days = (date(int(year), int(month), int(day)) - date(1970, 1, 1)).days
    except ValueError:
        return None
    zone = (int(zone_hours) * 60 + int(zone_minutes)) * (-1 if sign == "-" else 1)
    whole_seconds = ((days * 24 + int(hours)) * 60 + int(minutes) - zone) * 60 + int(seconds)
    return Iso(whole_seconds * 1_000_000 + int(fraction[:6].ljust(6, "0")), bool(match[4]), bool(match[8]))


def iso(text: str) -> Iso | None:
    return _iso_from(match) if (match := _ISO.fullmatch(text)) else None


def since_1970(digits: str) -> int | None:
    """Seconds, or thousandths, millionths or billionths of one: no log is from the year 5000, so size tells which."""
    if not _COUNT.fullmatch(digits):
        return None
    if digits.isdigit() and len(digits.lstrip("0")) <= 20 and (whole := int(digits[-20:])) < 2**64:
        return next((whole * int(factor) for end, factor in _UNITS[:3] if whole < end), whole // 1000)
    return next((int(float(digits) * factor + 0.5) for end, factor in _UNITS if float(digits) < end), None)


def timestamp(text: str) -> int | None:
    """A date and time with its zone, or a count since 1970."""
    if time := iso(text):
        return time.utc if time.has_zone else None
    return since_1970(text)


def _known(time: int | None) -> int | None:
    """A server's time before 1970 is a placeholder, such as Go's zero time, and counts as unknown."""
    return time if time and 1 <= time < _END_OF_YEAR_9999 else None


def parse(time: str | float | None) -> int | None:
    """A time in a response."""
    return _known(timestamp(time if isinstance(time, str) else repr(time)))


def time_in(text: str) -> int | None:
    """The time in a prefix or in a wrapper's field: the first date and time in it, or else a count since 1970."""
    time = next(filter(None, map(_iso_from, _IN_TEXT.finditer(text))), None)
    return _known(time.utc if time else since_1970(text.strip(" \t\n\f\r").removeprefix('"').removesuffix('"')))
