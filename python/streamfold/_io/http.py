"""The right way to read each HTTP client's response. They are known by their attributes, and none is imported."""

from collections.abc import AsyncIterator, Callable, Iterator
from functools import partial
from typing import Any

from streamfold._io.body import Body

_READ_BYTES = 64 * 1024


def body_of(response: Any) -> Body | None:
    """`None` if it is no HTTP response."""
    if not hasattr(response, "headers"):
        return None
    if hasattr(response, "aiter_bytes"):
        return _httpx(response)
    if hasattr(response, "iter_content"):
        if not hasattr(response.raw, "release_conn"):
            return _body(response, response.status_code, response.iter_content(_READ_BYTES))
        chunks = _urllib3(response.raw, lambda: response.content)
        return _body(response, response.status_code, chunks, find_socket=partial(_descriptor, response.raw))
    if hasattr(response, "release_conn"):
        chunks = _urllib3(response, lambda: response.data)
        return _body(response, response.status, chunks, find_socket=partial(_descriptor, response))
    if hasattr(response, "read1"):
        return _body(response, response.status, _standard(response), find_socket=partial(_descriptor, response))
    if hasattr(getattr(response, "content", None), "iter_any"):
        return _body(response, response.status, async_chunks=partial(_aiohttp, response))
    return None


def _body(
    response: Any,
    status: object,
    chunks: Iterator[bytes] | None = None,
    async_chunks: Callable[[], AsyncIterator[bytes]] | None = None,
    find_socket: Callable[[], int | None] | None = None,
) -> Body:
    # A mock has every attribute.
    if not isinstance(status, int | None):
        raise TypeError(f"this {type(response).__name__} is no HTTP response: in a test, pass the body's bytes")
    content_type = response.headers.get("content-type")
    return Body(chunks, async_chunks, is_http=True, status=status, content_type=content_type, find_socket=find_socket)


def _descriptor(file: Any) -> int | None:
    try:
        return int(file.fileno())
    except OSError, AttributeError, ValueError:  # the body has been read, and the socket given back
        return None


def _httpx(response: Any) -> Body:
    def find_socket() -> int | None:
        stream = response.extensions.get("network_stream")
        return None if stream is None or response.is_closed else _descriptor(stream.get_extra_info("socket"))

    def can(method: str) -> bool:
        return response.is_closed or hasattr(response.stream, method)

    # With nothing to decode, `iter_raw` gives the same bytes in half the time.
    is_raw = not response.is_closed and "content-encoding" not in response.headers
    chunks, async_chunks = (
        (response.iter_raw, response.aiter_raw) if is_raw else (response.iter_bytes, response.aiter_bytes)
    )
    return _body(
        response,
        response.status_code,
        chunks() if can("__iter__") else None,
        async_chunks if can("__aiter__") else None,
        # Other requests share an HTTP/2 socket.
        find_socket if response.http_version.startswith("HTTP/1") else None,
    )


def _urllib3(raw: Any, preloaded: Callable[[], bytes | None]) -> Iterator[bytes]:
    # `stream()` and `iter_content()` would wait for the end of a body that is not chunked.
    chunks = (
        iter(partial(raw.read1, _READ_BYTES, decode_content=True), b"") if hasattr(raw, "read1") else _old_urllib3(raw)
    )
    yield next(chunks, None) or preloaded() or b""
    yield from chunks


def _old_urllib3(raw: Any) -> Iterator[bytes]:
    """Before 2.2 there is no `read1`, except on the `http.client` response beneath."""
    if raw.chunked or "content-encoding" in raw.headers or not hasattr(raw._fp, "read1") or raw.isclosed():
        yield from raw.stream(_READ_BYTES, decode_content=True)
    else:
        yield from _standard(raw._fp)
        raw._fp.close()
        raw.release_conn()


def _standard(response: Any) -> Iterator[bytes]:
    yield from iter(partial(response.read1, _READ_BYTES), b"")
    if getattr(response, "length", None):
        raise ConnectionError(f"the body ended {response.length} bytes short of its Content-Length")


async def _aiohttp(response: Any) -> AsyncIterator[bytes]:
    # A body that was read before is kept here, and `read()` refuses to give it once the response is released.
    if (cached := getattr(response, "_body", None)) is not None:
        yield cached
        return
    try:
        async for chunk in response.content.iter_any():
            yield chunk
    except Exception as error:
        # aiohttp raises before it hands over what it had buffered.
        if response.content.exception() is error:
            response.content.set_exception(None)
            buffered = response.content.read_nowait()
            response.content.set_exception(error)
            yield buffered
        raise
