"""Which files are parts of one log that has been rotated, and which are copies that are being compressed."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from functools import cache
from typing import NamedTuple

from streamfold._files.file import File
from streamfold._io import decoding

_PACKED = re.compile(r"(?:\.(?:gz|zst|xz|bz2))?(?:\.tmp)?\Z")
_ROTATED = re.compile(
    r"""(?P<stem>.+?)(?:
        \.(?P<age>\d{1,4})
      | [._-](?P<date>\d{4}-?\d\d-?\d\d(?:[\d_T-]*\d)?(?:\.\d{3})?)(?P<extension>\.[A-Za-z]+)?
    )""",
    re.DOTALL | re.VERBOSE,
)
"""logrotate's `app.log.1` and `app.log-20270105`, the kubelet's `0.log.20270105-100000`, and lumberjack's
`app-2027-01-05T10-00-00.000.log`."""
_PERIODS = {8: ("%Y%m%d", timedelta(days=1)), 10: ("%Y%m%d%H", timedelta(hours=1))}


class _Part(NamedTuple):
    """They sort from the oldest to the log itself."""

    date: str
    newness: int
    """The number in its name, negated; 1 for the log itself."""
    name: str


def _unpacked(path: str) -> str:
    return _PACKED.sub("", path, count=1) if path.endswith(("z", "t", "2", "p")) else path


def _log_and_part(name: str, names: Callable[[], set[str]]) -> tuple[str, _Part]:
    """Numbered and dated files need not be rotated ones, unless the log itself exists."""
    if (match := _ROTATED.fullmatch(_unpacked(name))) and (
        log := match["stem"] + (match["extension"] or "")
    ) in names():
        return log, _Part(re.sub(r"\D", "", match["date"] or "") or "~", -int(match["age"] or 0), name)
    return name, _Part("~", 1, name)


def logs_of(paths: Iterable[str], names_in: Callable[[str], Iterable[str]]) -> list[list[str]]:
    """Each log as its files, oldest first. Where a gap may part two of them, another log begins."""
    names_beside = cache(lambda folder: set(names_in(folder)))

    @cache
    def latest_dates(folder: str) -> dict[str, str]:
        parts = sorted(_log_and_part(name, lambda: names_beside(folder)) for name in names_beside(folder))
        return {log: part.date for log, part in parts if part.date != "~"}

    sets: dict[tuple[str, str], list[tuple[_Part, str]]] = defaultdict(list)
    for path in paths:
        folder, name = os.path.split(path)
        log, part = _log_and_part(name, lambda: names_beside(folder))  # noqa: B023
        sets[folder, log].append((part, path))
    logs: list[list[str]] = []
    for (folder, log), parts in sets.items():
        earlier = None
        for part, path in sorted(parts):
            if earlier and _follows(part, earlier, lambda: latest_dates(folder)[log]):  # noqa: B023
                logs[-1].append(path)
            else:
                logs.append([path])
            earlier = part
    return logs


def _follows(part: _Part, earlier: _Part, latest_date: Callable[[], str]) -> bool:
    if earlier.date == "~":
        # Numbers may start at 0 or at 1.
        return part.newness == earlier.newness + 1 or (earlier.newness, part.newness) == (-1, 1)
    if part.date == "~":
        return part.newness == 1 and earlier.date == latest_date()
    # Only days and hours show that none is missing between them.
    with suppress(KeyError, ValueError):
        form, period = _PERIODS[len(earlier.date)]
        return (datetime.strptime(earlier.date, form) + period).strftime(form) == part.date
    return False


def without_drafts(files: dict[str, File]) -> list[str]:
    """Of `X` and `X.gz` or `X.tmp`, only the longer, if one is the start of the other once decompressed."""
    namesakes, dropped = defaultdict[str, list[str]](list), set[str]()
    for path, file in files.items():
        if not file.is_pipe:
            namesakes[_unpacked(path)].append(path)
    for paths in namesakes.values():
        kept, *others = sorted(paths, key=len)
        for other in others:
            if (excess := _excess(files[other], files[kept])) is not None:
                kept, shorter = (other, kept) if excess else (kept, other)
                dropped.add(shorter)
    return [path for path in files if path not in dropped]


def _excess(file: File, other: File) -> bool | None:
    """Whether it goes on past the end of the other; `None` if they differ before that."""
    own_chunks, other_chunks, own, others = _readable(file), _readable(other), b"", b""
    try:
        while (own := own or next(own_chunks, b"")) and (others := others or next(other_chunks, b"")):
            length = min(len(own), len(others))
            if own[:length] != others[:length]:
                return None
            own, others = own[length:], others[length:]
    except OSError, decoding.DecodingError:
        return None
    return bool(own)


def _readable(file: File) -> Iterator[bytes]:
    """A file that is still being compressed is cut short."""
    try:
        yield from filter(None, decoding.decoded(file.chunks()))
    except decoding.DecodingError as error:
        if error.args[0].kind != "file_cut_short":
            raise
