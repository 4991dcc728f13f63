"""Times, as microseconds since 1970. Anything earlier is a placeholder, and counts as unknown."""

import re
from datetime import date

_END_OF_YEAR_9999 = 253_402_300_800_000_000
_HOURS, _MINUTES = r"([01]\d|2[0-3])", r"([0-5]\d)"
_RFC_3339 = re.compile(
    rf"(\d{{4}}-\d\d-\d\d)[Tt ]{_HOURS}:{_MINUTES}:([0-5]\d|60)(?:\.(\d+))?(?:[Zz]|([+-]){_HOURS}:{_MINUTES})", re.ASCII
)


def parse(time: str | float | None) -> int | None:
    """From RFC 3339, or from seconds. Some servers count milliseconds, and those would lie past the year 5000."""
    if isinstance(time, str):
        microseconds: float = parse_rfc3339(time) or 0
    else:
        microseconds = time * (1e6 if time < 1e11 else 1e3) if time and abs(time) < 1e15 else 0
    return int(microseconds) if 1 <= microseconds < _END_OF_YEAR_9999 else None


def parse_rfc3339(text: str) -> int | None:
    """Any RFC 3339 time, one before 1970 too."""
    if not (match := _RFC_3339.fullmatch(text)):
        return None
    day, hours, minutes, seconds, fraction, sign, zone_hours, zone_minutes = match.groups("0")
    try:
        days = (date.fromisoformat(day) - date(1970, 1, 1)).days
    except ValueError:
        return None
    zone = (int(zone_hours) * 60 + int(zone_minutes)) * (-1 if sign == "-" else 1)
    whole_seconds = ((days * 24 + int(hours)) * 60 + int(minutes) - zone) * 60 + int(seconds)
    return whole_seconds * 1_000_000 + int(fraction[:6].ljust(6, "0"))
