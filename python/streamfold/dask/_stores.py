"""What both readers need: local paths and fsspec URLs as files to read, and Arrow tables as frames."""

import errno
import os
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import Any

from streamfold._extras import require
from streamfold._files.file import File, ReadAt
from streamfold._files.find import Log, Paths, grouped, is_hidden_match, listed, logs_in


class StoredFile(File):
    """Its `size` is `None` if the store tells none, or serves no ranges."""

    chunk_bytes = 8 * 2**20

    def __init__(self, label: str, system: Any, path: str) -> None:
        self.label, self.size, self._system, self._path = label, _size_of(system, path), system, path

    def open(self) -> ReadAt:
        return self._read

    def _read(self, offset: int, size: int) -> bytes:
        # Some stores refuse a range that starts past the end.
        end = min(offset + size, self.size or 0)
        return bytes(self._system.cat_file(self._path, start=offset, end=end)) if offset < end else b""

    def chunks(self) -> Iterator[bytes]:
        # With no block size, HTTP is read as a stream.
        with self._system.open(self._path, "rb", **({"block_size": 0} if self.size is None else {})) as file:
            yield from iter(partial(file.read, self.chunk_bytes), b"")


def stored_logs(paths: Paths, options: dict[str, Any]) -> list[Log]:
    """Each file once."""
    sources, found = listed(paths), dict[str, File]()
    urls = [source for source in sources if isinstance(source, str) and "://" in source]
    for url in urls:
        system, pattern = require("fsspec.core").url_to_fs(url, **options)
        if not (files := _files_matching(system, pattern)):
            raise FileNotFoundError(errno.ENOENT, "No file matches", url)
        # What follows `::` says where an archive lies, so two may hold files of one name.
        protocol, container = url.partition("://")[0], "".join(url.partition("://")[2].partition("::")[1:])
        for path in files:
            label = (path if "://" in path else f"{protocol}://{path}") + container
            found[label] = StoredFile(label, system, path)
    local = [source for source in sources if source not in urls]
    names = defaultdict[str, list[str]](list)
    for folder, name in map(os.path.split, found):
        names[folder].append(name)
    return (logs_in(local) if local or not urls else []) + grouped(found, names.__getitem__)


def _files_matching(system: Any, pattern: str) -> list[str]:
    # Over HTTP, `isdir` reads the whole file, and takes one with an address in it for a list of links.
    def is_file(path: str) -> bool:
        return not path.endswith("/") and system.isfile(path)

    return [
        path
        for match in ([pattern] if is_file(pattern) else sorted(system.glob(pattern)))
        for path in ([match] if is_file(match) else sorted(system.find(match)))
        if not is_hidden_match(path, pattern)
    ]


def _size_of(system: Any, path: str) -> int | None:
    size: int | None = system.size(path)
    if size and path.startswith(("http://", "https://")):
        try:
            with system.open(path, "rb", cache_type="none") as file:
                # A server that ignores ranges makes fsspec refuse any that is not at the start.
                file.seek(size - 1)
                file.read(1)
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
    reader, _ = require("pyarrow").RecordBatchReader.from_stream(table), require("pandas")
    from streamfold.dask._nested import dtype_for

    return reader.read_pandas(types_mapper=dtype_for)


def frame_from(partitions: list[Any], empty: Any) -> Any:
    # Dask would otherwise turn the lists into strings.
    with require("dask").config.set({"dataframe.convert-string": False}):
        return require("dask.dataframe").from_delayed(partitions, meta=empty)
