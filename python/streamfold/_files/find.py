"""Files, folders and globs, as a list of files."""

import errno
import glob
import os
from collections.abc import Iterable, Iterator

from streamfold._files.file import File, file_at
from streamfold._files.rotation import logs_of

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]
type Log = list[File]
"""A file, or those of a rotated set that follow each other with no gap."""


def patterns_in(paths: Paths) -> list[str]:
    if isinstance(paths, (bytes, bytearray, memoryview)):
        raise TypeError("a table is read from paths; for bytes, use iter_responses")
    return [os.fspath(path) for path in ([paths] if isinstance(paths, (str, os.PathLike)) else paths)]


def logs_in(paths: Paths) -> list[Log]:
    """Each file once, checked for being readable. A folder gives every file under it but the hidden ones.

    The parts of a rotated log come together, oldest first.
    """
    files: dict[str, str] = {}
    for pattern in patterns_in(paths):
        matches = [pattern] if os.path.exists(pattern) else sorted(glob.glob(pattern, recursive=True))
        found = [file for match in matches for file in _files_under(match)]
        if not found and "://" in pattern:
            raise ValueError("a URL cannot be read here, only local files: use streamfold.dask for URLs")
        if not found:
            raise FileNotFoundError(errno.ENOENT, "No file matches", pattern)
        for file in found:
            if not os.access(file, os.R_OK):
                raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), file)
            files.setdefault(os.path.realpath(file), file)
    if not files:
        raise ValueError("no path was given")
    return [list(map(file_at, log)) for log in logs_of(files.values())]


def _files_under(path: str) -> Iterator[str]:
    if not os.path.isdir(path):
        yield path
        return
    seen = set[str]()
    for folder, folders, names in os.walk(path, onerror=_raise, followlinks=True):
        # A link may lead back to a folder that has been listed.
        if (real := os.path.realpath(folder)) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        yield from filter(os.path.isfile, (os.path.join(folder, name) for name in sorted(names) if name[0] != "."))


def _raise(error: OSError) -> None:
    raise error
