"""Files, folders and globs, as a list of files."""

from __future__ import annotations

import errno
import glob
import os
from collections.abc import Iterable, Iterator

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]


def patterns_in(paths: Paths) -> list[str]:
    if isinstance(paths, (bytes, bytearray, memoryview)):
        raise TypeError("a table is read from paths; for bytes, use iter_responses")
    return [os.fspath(path) for path in ([paths] if isinstance(paths, (str, os.PathLike)) else paths)]


def files_in(paths: Paths) -> list[str]:
    """Each file once, checked for being readable. A folder gives every file under it but the hidden ones."""
    files: dict[str, str] = {}
    for pattern in patterns_in(paths):
        matches = [pattern] if os.path.exists(pattern) else sorted(glob.glob(pattern, recursive=True))
        found = [file for match in matches for file in _files_under(match)]
        if not found:
            raise FileNotFoundError(errno.ENOENT, "No file matches", pattern)
        for file in found:
            if not os.access(file, os.R_OK):
                raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), file)
            files.setdefault(os.path.realpath(file), file)
    if not files:
        raise ValueError("no path was given")
    return list(files.values())


def _files_under(path: str) -> Iterator[str]:
    if not os.path.isdir(path):
        yield path
        return
    for folder, folders, names in os.walk(path, onerror=_raise):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        yield from filter(os.path.isfile, (os.path.join(folder, name) for name in sorted(names) if name[0] != "."))


def _raise(error: OSError) -> None:
    raise error
