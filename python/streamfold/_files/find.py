"""Paths, folders, globs, bytes and open files, as logs."""

import errno
import glob
import os
from collections.abc import Buffer, Callable, Iterable, Iterator
from fnmatch import fnmatch
from typing import Any

from streamfold._files.file import File, file_at, file_from
from streamfold._files.rotation import logs_of, without_drafts
from streamfold._io.kinds import File as OpenFile

type Path = str | os.PathLike[str]
type Paths = Path | Iterable[Path]
type Sources = Path | Buffer | OpenFile | Iterable[Path | Buffer | OpenFile]
type Log = list[File]
"""A file, or those of a rotated set that follow each other with no gap."""


def listed(sources: Sources) -> list[str | File]:
    """The patterns, and the files that have none."""
    each: Any = [sources] if isinstance(sources, str | os.PathLike | Buffer) or hasattr(sources, "read") else sources
    if not isinstance(each, Iterable):
        raise TypeError(f"a table is read from paths, bytes or open files, not from {type(sources).__name__}")
    return [file_from(one) if isinstance(one, Buffer) or hasattr(one, "read") else os.fspath(one) for one in each]


def logs_in(sources: list[str | File]) -> list[Log]:
    """Each file once. A folder gives every file under it but the hidden ones.

    The parts of a rotated log come together, oldest first.
    """
    if not sources:
        raise ValueError("no path was given")
    files: dict[str, File] = {}
    seen = set[object]()
    for number, source in enumerate(sources):
        if isinstance(source, File):
            files[f"\0{number}"] = source
            continue
        for path in _paths_matching(source):
            status = os.stat(path)
            identity = (status.st_dev, status.st_ino) if status.st_ino else os.path.realpath(path)
            if identity not in seen:
                seen.add(identity)
                files[path] = file_at(path, status)
    return grouped(files, _names_in)


def grouped(files: dict[str, File], names_in: Callable[[str], Iterable[str]]) -> list[Log]:
    """`names_in` lists a folder, in which there may be other parts of the same logs."""
    return [[files[path] for path in log] for log in logs_of(without_drafts(files), names_in)]


def is_hidden(name: str) -> bool:
    """As Spark and Hadoop have it: `_SUCCESS` and `_temporary` are, but a partition such as `_day=1` is not."""
    return name.startswith(".") or (name.startswith("_") and "=" not in name) or name.endswith("._COPYING_")


def is_hidden_match(path: str, pattern: str) -> bool:
    """Whether it has a hidden name that only a wildcard has matched."""
    meant = [part for part in pattern.replace(os.sep, "/").split("/") if is_hidden(part)]
    names = filter(is_hidden, path.replace(os.sep, "/").split("/"))
    return any(not any(fnmatch(name, part) for part in meant) for name in names)


def _paths_matching(pattern: str) -> list[str]:
    if os.path.exists(pattern):
        matches = [pattern]
    else:
        matches = [path for path in sorted(glob.glob(pattern, recursive=True)) if not is_hidden_match(path, pattern)]
    found = [file for match in matches for file in _files_under(match)]
    if not found and "://" in pattern:
        raise ValueError("a URL cannot be read here, only local files: use streamfold.dask for URLs")
    if not found and pattern.lstrip().startswith(("{", "[{")):
        raise TypeError("a str is taken as a path, but this looks like content: pass bytes, as in text.encode()")
    if not found:
        raise FileNotFoundError(errno.ENOENT, "No file matches", pattern)
    return found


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
        folders[:] = sorted(name for name in folders if not is_hidden(name))
        yield from filter(os.path.isfile, (os.path.join(folder, name) for name in sorted(names) if not is_hidden(name)))


def _raise(error: OSError) -> None:
    raise error


def _names_in(folder: str) -> list[str]:
    try:
        return os.listdir(folder or ".")
    except OSError:
        return []
