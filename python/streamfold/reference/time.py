"""Times, as microseconds since 1970. Anything earlier is a placeholder, and counts as unknown."""

from __future__ import annotations

import calendar
import re

_END_OF_YEAR_9999 = 253_402_300_800_000_000
_RFC_3339 = re.compile(r"(\d{4})-(\d\d)-(\d\d)T(\d\d):(\d\d):(\d\d)(?:\.(\d*))?(?:Z|([+-])(\d\d):(\d\d))", re.ASCII)


def parse(time: str | float | None) -> int | None:
    """From RFC 3339, or from seconds."""
    if isinstance(time, str):
        microseconds: float = _from_rfc_3339(time)
    else:
        microseconds = time * 1e6 if time and abs(time) < 1e15 else 0
    return int(microseconds) if 1 <= microseconds < _END_OF_YEAR_9999 else None


def _from_rfc_3339(text: str) -> int:
    match = _RFC_3339.fullmatch(text)
    if not match or int(match[1]) < 1970 or not 1 <= int(match[2]) <= 12:
        return 0
    *clock, fraction, sign, zone_hours, zone_minutes = match.groups("0")
    zone = (int(zone_hours) * 60 + int(zone_minutes)) * (-60 if sign == "-" else 60)
    return (calendar.timegm(tuple(map(int, clock))) - zone) * 1_000_000 + int(fraction[:6].ljust(6, "0"))
