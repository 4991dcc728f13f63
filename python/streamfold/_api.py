"""The public functions, written once and bound to each engine."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from streamfold._engine import MAX_RECORD_BYTES, MAX_RESPONSE_BYTES, Decoder, Engine, limits
from streamfold._readers import OnError, Reader, Stream, fault_handler, finish
from streamfold._response import Response
from streamfold._sources import Source
from streamfold._types import Event

if TYPE_CHECKING:
    from streamfold._paths import Paths
    from streamfold._scan import Scan


class Api:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def iter_ndjson(
        self, source: Any, *, max_record_bytes: int = MAX_RECORD_BYTES, on_error: OnError | None = None
    ) -> Reader[Any]:
        """Iterate over the JSON values of `source`, one a line. Blank lines are skipped.

        `source` is bytes, a path, a file, an iterable of byte chunks, sync or async, or an HTTP response.
        A line longer than `max_record_bytes` is refused. A fault raises a `StreamfoldError` after the
        values before it; with `on_error`, that function gets the error and reading goes on.
        """
        return self._records("ndjson", source, max_record_bytes, on_error)

    def iter_sse(
        self, source: Any, *, max_record_bytes: int = MAX_RECORD_BYTES, on_error: OnError | None = None
    ) -> Reader[Event]:
        """Iterate over the Server-Sent Events of `source`. The arguments are those of `iter_ndjson`."""
        return self._records("sse", source, max_record_bytes, on_error)

    def iter_payloads(
        self, source: Any, *, max_record_bytes: int = MAX_RECORD_BYTES, on_error: OnError | None = None
    ) -> Reader[Any]:
        """Iterate over the JSON values of NDJSON or of SSE, whichever `source` is, without `[DONE]`.

        The arguments are those of `iter_ndjson`.
        """
        return self._records("payloads", source, max_record_bytes, on_error)

    def collect(
        self,
        source: Any,
        *,
        check: bool = True,
        timeout: float | None = None,
        max_record_bytes: int = MAX_RECORD_BYTES,
        max_response_bytes: int = MAX_RESPONSE_BYTES,
    ) -> Response:
        """Read one model response from `source`, and raise a `StreamfoldError` unless it arrived whole.

        `source` is as for `iter_ndjson`. With `check=False` reading goes on after a fault, and the
        response's `status` and `problems` tell of it. `timeout` is in seconds, for all of the response.
        """
        both = limits(max_record_bytes, max_response_bytes)
        opened = Source(source, timeout)
        decoder = self._response_decoder(opened, both, False, check)
        decoder.pull_from(opened.chunks())
        next(decoder, None)
        return finish(decoder, opened, check)

    async def acollect(
        self,
        source: Any,
        *,
        check: bool = True,
        timeout: float | None = None,
        max_record_bytes: int = MAX_RECORD_BYTES,
        max_response_bytes: int = MAX_RESPONSE_BYTES,
    ) -> Response:
        """Like `collect`, for a source that is read with `await`."""
        both = limits(max_record_bytes, max_response_bytes)
        opened = Source(source, timeout)
        stream = Stream(self._response_decoder(opened, both, False, check), opened, check)
        await anext(aiter(stream), None)
        return stream.response

    def stream(
        self,
        source: Any,
        *,
        check: bool = True,
        timeout: float | None = None,
        max_record_bytes: int = MAX_RECORD_BYTES,
        max_response_bytes: int = MAX_RESPONSE_BYTES,
    ) -> Stream:
        """Iterate over the `Delta`s of one response as they arrive, then raise as `collect` does.

        The arguments are those of `collect`. The result's `response` is the state so far.
        """
        both = limits(max_record_bytes, max_response_bytes)
        opened = Source(source, timeout)
        return Stream(self._response_decoder(opened, both, True, check), opened, check)

    def iter_responses(
        self, source: Any, *, max_record_bytes: int = MAX_RECORD_BYTES, max_response_bytes: int = MAX_RESPONSE_BYTES
    ) -> Reader[Response]:
        """Iterate over the responses in a log, each as soon as its end is known.

        `source` is as for `iter_ndjson`. Nothing is raised over content: look at each `status`.
        """
        decoder = self._engine.log(limits(max_record_bytes, max_response_bytes))
        opened = Source(source)
        return Reader(decoder, opened)

    def scan(
        self,
        paths: Paths,
        *,
        columns: Iterable[str] | None = None,
        threads: int | None = None,
        max_record_bytes: int = MAX_RECORD_BYTES,
        max_response_bytes: int = MAX_RESPONSE_BYTES,
    ) -> Scan:
        """A table with one row for each response in the files, folders and globs of `paths`.

        polars, DuckDB, pyarrow and pandas read it through the Arrow C stream interface. `columns` picks
        the columns to build. `threads` defaults to every core; it changes the rows' order, never the rows.
        """
        from streamfold._scan import Scan

        return Scan(self._engine, paths, columns, threads, limits(max_record_bytes, max_response_bytes))

    def _records(self, framing: str, source: Any, max_record_bytes: int, on_error: OnError | None) -> Reader[Any]:
        limit, _ = limits(max_record_bytes)
        opened = Source(source)
        return Reader(self._engine.records(framing, limit, fault_handler(on_error, opened)), opened)

    def _response_decoder(self, source: Source, both: tuple[int, int], deltas: bool, check: bool) -> Decoder:
        status, content_type = source.http_head()
        return self._engine.response(both, status, content_type, deltas, not source.is_stored, bool(check))
