"""Any NDJSON or SSE, as values and events."""

import os
from collections.abc import Iterable
from itertools import chain
from typing import Any

from streamfold._api.base import Feeder
from streamfold._api.readers import Reader
from streamfold._engine import Bound, Engine
from streamfold._engine.decoder import MAX_RECORD_BYTES, Decoder, limits
from streamfold._engine.records import OnError, OnFault, record_error
from streamfold._fields import Field, paths_of
from streamfold._files.find import Paths, logs_in
from streamfold._io.kinds import ByteSource
from streamfold._io.sources import Source
from streamfold._tables.ndjson import RecordTable
from streamfold._tables.schema import Types, request_for
from streamfold._types import Event


def fault_handler(on_error: OnError | None, source: Source | None = None, path: str | None = None) -> OnFault:
    def handle(kind: str, detail: str, record: bytes, line: int, offset: int) -> None:
        error = record_error(kind, detail, record, line, offset, path)
        error.__cause__ = source.cause if source else None
        try:
            if on_error is None:
                raise error
            on_error(error)
        except BaseException:
            if source:
                source.close()
            raise

    return handle


def _decoder(
    engine: Engine, framing: str, fields: Iterable[Field] | None, max_record_bytes: int, on_fault: OnFault
) -> Decoder:
    return engine.records(framing, None if fields is None else paths_of(fields), limits(max_record_bytes)[0], on_fault)


def _path_of(source: Any) -> str | None:
    """Of a path, or of a file that was opened by one."""
    name = source if isinstance(source, (str, os.PathLike)) else getattr(source, "name", None)
    return os.fsdecode(name) if isinstance(name, (str, os.PathLike)) else None


class RecordsApi(Bound):
    def iter_ndjson(
        self,
        source: ByteSource,
        *,
        fields: Iterable[Field] | None = None,
        max_record_bytes: int = MAX_RECORD_BYTES,
        on_error: OnError | None = None,
    ) -> Reader[Any]:
        """Iterate over the JSON values of `source`, one a line. Blank lines are skipped.

        `source` is bytes, a path, a file, an iterable of byte chunks, sync or async, or an HTTP response.
        With `fields`, paths such as `"http.status"`, each line gives a tuple of those, with `None` for one that is
        absent. A line longer than `max_record_bytes` is refused. A fault raises a `StreamfoldError` after the
        values before it; with `on_error`, that function gets the error and reading goes on.
        """
        return self._records("ndjson", source, fields, max_record_bytes, on_error)

    def iter_sse(
        self, source: ByteSource, *, max_record_bytes: int = MAX_RECORD_BYTES, on_error: OnError | None = None
    ) -> Reader[Event]:
        """Iterate over the Server-Sent Events of `source`. The arguments are those of `iter_ndjson`."""
        return self._records("sse", source, None, max_record_bytes, on_error)

    def iter_payloads(
        self,
        source: ByteSource,
        *,
        fields: Iterable[Field] | None = None,
        max_record_bytes: int = MAX_RECORD_BYTES,
        on_error: OnError | None = None,
    ) -> Reader[Any]:
        """Iterate over the JSON values of NDJSON or of SSE, whichever `source` is, without `[DONE]`.

        The arguments are those of `iter_ndjson`.
        """
        return self._records("payloads", source, fields, max_record_bytes, on_error)

    def scan_ndjson(
        self,
        paths: Paths,
        columns: Iterable[Field] | None = None,
        types: Types | None = None,
        threads: int | None = None,
        on_error: OnError | None = None,
        *,
        max_record_bytes: int = MAX_RECORD_BYTES,
    ) -> RecordTable:
        """A table with one row for each line of the files, folders and globs of `paths`, in order.

        polars, DuckDB, pyarrow and pandas read it through the Arrow C stream interface. `columns` are paths such as
        `"http.status"`; without them, every top-level key is one. `types` maps a column to `string`, `int`, `float`,
        `bool`, `timestamp` or `json`. The other columns' types are inferred from every record, during this call.
        Reading the table raises at a bad line; with `on_error`, that function gets the error and reading goes on.
        """
        request, limit = request_for(columns, types), limits(max_record_bytes)[0]
        return RecordTable(self._engine, chain(*logs_in(paths)), request, threads, limit, on_error)

    def _records(
        self, framing: str, source: Any, fields: Iterable[Field] | None, max_record_bytes: int, on_error: OnError | None
    ) -> Reader[Any]:
        opened = Source(source)
        on_fault = fault_handler(on_error, opened, _path_of(source))
        return Reader(_decoder(self._engine, framing, fields, max_record_bytes, on_fault), opened)


class NDJSONDecoder(Feeder[Any]):
    """Turns chunks of NDJSON into values. The options are those of `iter_ndjson`."""

    def __init__(
        self,
        *,
        fields: Iterable[Field] | None = None,
        max_record_bytes: int = MAX_RECORD_BYTES,
        on_error: OnError | None = None,
    ) -> None:
        self._decoder = _decoder(self._engine, "ndjson", fields, max_record_bytes, fault_handler(on_error))


class SSEDecoder(Feeder[Event]):
    """Turns chunks of Server-Sent Events into `Event`s. The options are those of `iter_sse`."""

    def __init__(self, *, max_record_bytes: int = MAX_RECORD_BYTES, on_error: OnError | None = None) -> None:
        self._decoder = _decoder(self._engine, "sse", None, max_record_bytes, fault_handler(on_error))
