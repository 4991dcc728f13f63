"""What both readers need: local paths and fsspec URLs as files to read, and Arrow tables as frames."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

from streamfold._extras import require
from streamfold._io.paths import Paths, files_in, patterns_in
from streamfold._tables import logs
from streamfold._tables.stretches import File, ReadAt, read_at


class StoredFile(NamedTuple):
    label: str
    system: Any
    path: str
    size: int | None
    """`None` if the store tells no size or serves no ranges. The file can then be read only whole."""

    def open(self) -> Any:
        # With no block size, HTTP is read as a stream.
        return self.system.open(self.path, "rb", **({"block_size": 0} if self.size is None else {}))

    def read(self, offset: int, size: int) -> bytes:
        # Some stores refuse a range that starts past the end.
        end = min(offset + size, self.size or 0)
        return bytes(self.system.cat_file(self.path, start=offset, end=end)) if offset < end else b""

    def as_lines(self) -> File:
        return File(self.label, self.size, self._open_lines)

    @contextmanager
    def _open_lines(self) -> Iterator[ReadAt]:
        with self.open() as file:
            yield partial(read_at, file)


def stored_files(paths: Paths, options: dict[str, Any]) -> Iterator[StoredFile]:
    """Each file once."""
    fsspec = require("fsspec.core")
    patterns = patterns_in(paths)
    urls, local = [pattern for pattern in patterns if "://" in pattern], [p for p in patterns if "://" not in p]
    for path in files_in(local) if local or not urls else []:
        system, absolute = fsspec.filesystem("file"), os.path.abspath(path)
        yield StoredFile(logs.label_of(path), system, absolute, os.path.getsize(path))
    found: dict[str, tuple[Any, str]] = {}
    for url in urls:
        system, pattern = fsspec.url_to_fs(url, **options)
        if not (files := _files_matching(system, pattern)):
            raise FileNotFoundError(errno.ENOENT, "No file matches", url)
        protocol = url.partition("://")[0]
        found |= {path if "://" in path else f"{protocol}://{path}": (system, path) for path in files}
    yield from (StoredFile(label, system, path, _size_of(system, path)) for label, (system, path) in found.items())


def _files_matching(system: Any, pattern: str) -> list[str]:
    # Over HTTP, `isdir` reads the whole file, and takes one with an address in it for a list of links.
    def is_file(path: str) -> bool:
        return not path.endswith("/") and system.isfile(path)

    return [
        path
        for match in ([pattern] if is_file(pattern) else sorted(system.glob(pattern)))
        for path in ([match] if is_file(match) else sorted(system.find(match)))
        if "/." not in path.removeprefix(match)
    ]


def _size_of(system: Any, path: str) -> int | None:
    size: int | None = system.size(path)
    if size and path.startswith(("http://", "https://")):
        try:
            with system.open(path, "rb", cache_type="none") as file:
                # A server that ignores ranges makes fsspec refuse any that is not at the start.
                read_at(file, size - 1, 1)
        except ValueError:
            return None
    return size


def bytes_in(blocksize: int | str) -> int:
    """From a number, or from text such as `"4MB"`."""
    size: int = require("dask.utils").parse_bytes(blocksize)
    if size < 2:
        raise ValueError(f"blocksize must be at least 2, not {blocksize!r}")
    return size


def pandas_frame(table: Any) -> Any:
    """From anything with `__arrow_c_stream__`."""
    return (
        require("pyarrow").RecordBatchReader.from_stream(table).read_pandas(types_mapper=require("pandas").ArrowDtype)
    )


def frame_from(partitions: list[Any], empty: Any) -> Any:
    # Dask would otherwise turn the lists into strings.
    with require("dask").config.set({"dataframe.convert-string": False}):
        return require("dask.dataframe").from_delayed(partitions, meta=empty)
