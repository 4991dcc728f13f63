"""Any NDJSON or SSE, as values and events."""

import os
from collections.abc import Iterable
from typing import Any

from streamfold._api.base import Feeder
from streamfold._api.readers import Reader, Stream
from streamfold._api.unwrapping import Unwrapping
from streamfold._engine import Bound, Engine
from streamfold._engine.decoder import MAX_RECORD_BYTES, Decoder, limits
from streamfold._engine.records import OnError
from streamfold._fields import Field, FieldPath
from streamfold._files.file import label_of
from streamfold._files.find import Sources, listed, logs_in
from streamfold._io.kinds import ByteSource
from streamfold._io.sources import Source
from streamfold._noise.lines import record_error
from streamfold._query import Where, filter_for, required_fields, subjects_of, unfound
from streamfold._tables.ndjson import RecordScan, RecordTable
from streamfold._tables.request import Request
from streamfold._tables.types import Types
from streamfold._types import Event


def _decoder(
    engine: Engine,
    framing: str,
    max_record_bytes: int,
    on_error: OnError | None,
    fields: Iterable[Field] | None = None,
    where: Where | None = None,
    source: Source | None = None,
    path: str | None = None,
) -> Decoder:
    subjects, tests, limit = (
        None if fields is None else subjects_of(fields),
        filter_for(where),
        limits(max_record_bytes)[0],
    )

    if framing == "payloads" and any(isinstance(subject, str) for subject in subjects or ()):
        raise ValueError('only iter_ndjson has fields such as "@line"; for a key of that name, write ("@line",)')

    def report(kind: str, detail: str, record: bytes, line: int, offset: int) -> None:
        if tests and kind == "unfound_field":
            if isinstance(field := tests.fields[int(detail)], FieldPath) and field in required_fields(tests):
                raise unfound(field, "tested path")
            return
        error = record_error(kind, detail, record, line, offset, path)
        error.__cause__ = source.cause if source else None
        if on_error is None:
            raise error
        on_error(error)

    def on_fault(kind: str, detail: str, record: bytes, line: int, offset: int) -> None:
        try:
            report(kind, detail, record, line, offset)
        except BaseException:
            if source:
                source.close()
            raise

    decoder = engine.records(framing, subjects, tests, label_of(path or ""), limit, on_fault)
    if framing != "frames":
        return decoder
    wants_time = "@time" in [*(subjects or ()), *(tests.fields if tests else ())]
    return Unwrapping(decoder, engine.unwrapper(limit, wants_time))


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
        where: Where | None = None,
        unwrap: bool = False,
        max_record_bytes: int = MAX_RECORD_BYTES,
        on_error: OnError | None = None,
    ) -> Reader[Any]:
        """Iterate over the JSON values of `source`, one a line. Blank lines are skipped.

        `source` is bytes, a path, a file, an iterable of byte chunks, sync or async, or an HTTP response.
        With `fields`, paths such as `"http.status"`, each line gives a tuple of those, with `None` for one that is
        absent. `where` and `unwrap` are as for `read_ndjson`.
        A line longer than `max_record_bytes` is refused. A fault raises a `StreamfoldError` after the
        values before it; with `on_error`, that function gets the error and reading goes on.
        """
        return self._records("frames" if unwrap else "ndjson", source, max_record_bytes, on_error, fields, where)

    def iter_sse(
        self, source: ByteSource, *, max_record_bytes: int = MAX_RECORD_BYTES, on_error: OnError | None = None
    ) -> Reader[Event]:
        """Iterate over the Server-Sent Events of `source`. The arguments are those of `iter_ndjson`."""
        return self._records("sse", source, max_record_bytes, on_error)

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
        return self._records("payloads", source, max_record_bytes, on_error, fields)

    def read_ndjson(
        self,
        paths: Sources,
        columns: Iterable[Field] | None = None,
        types: Types | None = None,
        threads: int | None = None,
        on_error: OnError | None = None,
        *,
        where: Where | None = None,
        limit: int | None = None,
        unwrap: bool = False,
        max_record_bytes: int = MAX_RECORD_BYTES,
    ) -> RecordTable:
        """A table in memory, with one row for each record of `paths`: files, folders, globs, bytes or open files.

        polars, DuckDB, pyarrow and pandas take it through the Arrow C stream interface.

        - `columns` are paths such as `"http.status"`, `"*"` for every top-level key, which is the default, and
          `@path`, `@line`, `@record` and `@time` for where a row came from.
        - `types` maps columns to types such as `"timestamp"` or `["string"]`. The others are inferred from every row.
        - `where` keeps the rows that pass all of some tests, such as `[("http.status", ">=", 500)]`, and `limit` the
          first so many.
        - `unwrap` takes off a logger's prefix, and the wrappers of Docker, Kubernetes and journald.
        - A bad line raises; with `on_error`, that function gets the error and reading goes on.
        """
        request = Request(columns, types, where, limit, unwrap, max_record_bytes)
        return RecordTable(self._engine, logs_in(listed(paths)), request, threads, on_error)

    def scan_ndjson(
        self,
        paths: Sources,
        columns: Iterable[Field] | None = None,
        types: Types | None = None,
        threads: int | None = None,
        on_error: OnError | None = None,
        *,
        where: Where | None = None,
        limit: int | None = None,
        unwrap: bool = False,
        max_record_bytes: int = MAX_RECORD_BYTES,
    ) -> RecordScan:
        """The table of `read_ndjson` as a stream, in memory that does not grow with the input.

        This call infers the types, and each use of the table reads the files again. A bad line raises then.
        """
        request = Request(columns, types, where, limit, unwrap, max_record_bytes)
        return RecordScan(self._engine, logs_in(listed(paths)), request, threads, on_error)

    def _records(
        self,
        framing: str,
        source: Any,
        max_record_bytes: int,
        on_error: OnError | None,
        fields: Iterable[Field] | None = None,
        where: Where | None = None,
    ) -> Reader[Any]:
        opened = Source(source)
        decoder = _decoder(self._engine, framing, max_record_bytes, on_error, fields, where, opened, _path_of(source))
        if (opened.body.status or 0) >= 400:
            # Its body is the server's excuse, and no records. Read as a response, it gives nothing and then raises.
            failure = self._engine.response(limits(max_record_bytes), *opened.http_head(), False, True, True)
            return Stream(failure, opened, check=True)
        return Reader(decoder, opened)


class NDJSONDecoder(Feeder[Any]):
    """Turns chunks of NDJSON into values. The options are those of `iter_ndjson`."""

    def __init__(
        self,
        *,
        fields: Iterable[Field] | None = None,
        max_record_bytes: int = MAX_RECORD_BYTES,
        on_error: OnError | None = None,
    ) -> None:
        self._decoder = _decoder(self._engine, "ndjson", max_record_bytes, on_error, fields)


class SSEDecoder(Feeder[Event]):
    """Turns chunks of Server-Sent Events into `Event`s. The options are those of `iter_sse`."""

    def __init__(self, *, max_record_bytes: int = MAX_RECORD_BYTES, on_error: OnError | None = None) -> None:
        self._decoder = _decoder(self._engine, "sse", max_record_bytes, on_error)

    @property
    def last_event_id(self) -> str:
        """What to send as `Last-Event-ID` on reconnecting, unless it is empty. An event that was cut does not count."""
        return self._engine.reconnection(self._decoder)[0]

    @property
    def retry(self) -> int | None:
        """How many milliseconds the server has asked to wait before reconnecting."""
        return self._engine.reconnection(self._decoder)[1]
