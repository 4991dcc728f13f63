"""Records beneath a client of httpx or httpx2. Neither is imported: a response shows which one it came from."""

import sys
import warnings
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, Self

from streamfold._io.decoding import Decompressor
from streamfold._recorder.log_file import LogFile
from streamfold._recorder.writer import Meta, ReplyWriter, meta_field

_ENDPOINTS = (
    *("/completions", "/responses", "/v1/messages", "/api/chat", "/api/generate", "/v2/chat", "/converse"),
    *(":generateContent", ":streamGenerateContent", ":rawPredict", ":streamRawPredict"),
)
_CODINGS = ("gzip", "deflate", "br", "zstd")
"""The clients leave a body with any other as it is."""


def is_call_to_model(request: Any) -> bool:
    """Other replies may hold secrets, as that of OpenAI's `/realtime/client_secrets` does."""
    return bool(request.method == "POST" and request.url.path.removesuffix("/").endswith(_ENDPOINTS))


def _warn(failure: Exception) -> None:
    try:
        warnings.warn(f"streamfold could not record all of a call: {failure!r}", RuntimeWarning, stacklevel=2)
    except RuntimeWarning as warning:  # `-W error` must not cost the application its answer either
        warnings.showwarning(warning, RuntimeWarning, __file__, 0)


@contextmanager
def _only_warning() -> Iterator[None]:
    try:
        yield
    except Exception as failure:
        _warn(failure)


class Transport:
    def __init__(
        self, inner: Any, file: LogFile, meta: Callable[[Any], Meta | None] | None, when: Callable[[Any], object]
    ) -> None:
        self._inner, self._file, self._meta, self._when = inner, file, meta, when

    def handle_request(self, request: Any) -> Any:
        with self._sending(request) as record:
            return record(self._inner.handle_request(request))

    async def handle_async_request(self, request: Any) -> Any:
        with self._sending(request) as record:
            return record(await self._inner.handle_async_request(request))

    @contextmanager
    def _sending(self, request: Any) -> Iterator[Callable[[Any], Any]]:
        """Gives the function that a response must go through."""
        is_wanted, fields = False, ""
        with _only_warning():
            is_wanted = bool(self._when(request))
            fields = meta_field(self._meta(request)) if is_wanted and self._meta else ""
        if not is_wanted:
            yield lambda response: response
            return
        writer = ReplyWriter(self._file, fields, _warn)
        try:
            yield lambda response: _recorded(response, writer)
        except BaseException as error:
            writer.stop(error)
            raise

    def close(self) -> None:
        self._inner.close()

    async def aclose(self) -> None:
        await self._inner.aclose()

    def __enter__(self) -> Self:
        self._inner.__enter__()
        return self

    def __exit__(self, *exception: object) -> None:
        self._inner.__exit__(*exception)

    async def __aenter__(self) -> Self:
        await self._inner.__aenter__()
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self._inner.__aexit__(*exception)


def _recorded(response: Any, writer: ReplyWriter) -> Any:
    with _only_warning():
        writer.write_status(response.status_code)
        if response.is_closed:  # as a mock's or a cache's is, whose content has been read and decoded
            writer.decompressors = []
            list(writer.passing([response.content]))
        else:
            codings = (name.strip().lower() for name in response.headers.get("content-encoding", "").split(","))
            writer.decompressors = [Decompressor(name) for name in codings if name in _CODINGS][::-1]
            response.stream = _stream_class(response.__class__)(response.stream, writer)
    return response


class _Stream:
    def __init__(self, inner: Any, writer: ReplyWriter) -> None:
        self._inner, self._writer = inner, writer

    def __iter__(self) -> Iterator[bytes]:
        return self._writer.passing(self._inner)

    def __aiter__(self) -> AsyncIterator[bytes]:
        return self._writer.passing_async(self._inner)

    def close(self) -> None:
        self._writer.stop(None)
        self._inner.close()

    async def aclose(self) -> None:
        self._writer.stop(None)
        await self._inner.aclose()


@cache
def _stream_class(response_class: type) -> type:
    """A client takes only a stream that derives from its own library's classes."""
    library = sys.modules[response_class.__mro__[-2].__module__.partition(".")[0]]
    return type("RecordedStream", (_Stream, library.SyncByteStream, library.AsyncByteStream), {})
