"""Local paths and fsspec URLs, as files to read."""

from __future__ import annotations

import errno
import os
from collections.abc import Iterator
from typing import Any

from streamfold._extras import require
from streamfold._io.paths import Paths, files_in, patterns_in
from streamfold._tables import logs


def files_at(paths: Paths, options: dict[str, Any]) -> Iterator[tuple[str, Any, str]]:
    """Each file once: its label, its file system and its path there."""
    fsspec = require("fsspec")
    patterns = patterns_in(paths)
    urls, local = [pattern for pattern in patterns if "://" in pattern], [p for p in patterns if "://" not in p]
    for path in files_in(local) if local or not urls else []:
        yield logs.label_of(path), fsspec.filesystem("file"), os.path.abspath(path)
    found: dict[str, tuple[Any, str]] = {}
    for url in urls:
        system, pattern = fsspec.url_to_fs(url, **options)
        files = [
            path
            for match in system.glob(pattern)
            for path in (system.find(match) if system.isdir(match) else [match])
            if "/." not in path.removeprefix(match)
        ]
        if not files:
            raise FileNotFoundError(errno.ENOENT, "No file matches", url)
        found |= {system.unstrip_protocol(path): (system, path) for path in files}
    yield from ((label, *place) for label, place in found.items())


def read_range(system: Any, path: str, offset: int, size: int) -> bytes:
    # Some stores refuse a range that starts past the end.
    end = min(offset + size, system.size(path))
    return bytes(system.cat_file(path, start=offset, end=end)) if offset < end else b""
