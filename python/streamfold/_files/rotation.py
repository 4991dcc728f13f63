"""Which files are parts of one log that has been rotated."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable

_ROTATED = re.compile(
    r"(?P<log>.+?)(?:\.(?P<age>\d{1,4})|[.-](?P<date>\d{4}-?\d\d-?\d\d(?:[\d_-]*\d)?))(?:\.(?:gz|zst|xz|bz2))?",
    re.DOTALL,
)


def logs_of(files: Iterable[str], exists: Callable[[str], bool] = os.path.isfile) -> list[list[str]]:
    """Each log as its files, oldest first.

    `NAME.2.gz` and `NAME-20270102` are parts of `NAME` if that exists: numbered files need not be rotated ones.
    """
    parts: dict[str, list[tuple[str, int | None, str]]] = defaultdict(list)
    for file in files:
        match = _ROTATED.fullmatch(file)
        if match and exists(match["log"]):
            parts[match["log"]].append((match["date"] or "~", int(match["age"]) if match["age"] else None, file))
        else:
            parts[file].append(("~", -1, file))
    logs: list[list[str]] = []
    for own in parts.values():
        own.sort(key=lambda part: (part[0], -(part[1] or 0)))
        for number, (_, age, file) in enumerate(own):
            if number and _follows(age, own[number - 1][1]):
                logs[-1].append(file)
            else:
                logs.append([file])
    return logs


def _follows(age: int | None, earlier: int | None) -> bool:
    """Whether no file is missing between two. The log itself is -1, since numbers may start at 0 or at 1."""
    return earlier is None or age == earlier - 1 or (age, earlier) == (-1, 1)
