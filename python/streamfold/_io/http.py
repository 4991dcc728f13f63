"""The right way to read each HTTP client's response. They are known by their attributes, and none is imported."""

from __future__ import annotations

from collections.abc import AsyncIterator, Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

_READ_BYTES = 64 * 1024


class Body(NamedTuple):
    status: int | None
    content_type: str | None
    chunks: Iterator[bytes] | None = None
    async_chunks: Callable[[], AsyncIterator[bytes]] | None = None
    find_socket: Callable[[], int | None] | None = None
    """The descriptor that a read would wait on, if it is this response's alone."""


def body_of(response: Any) -> Body | None:
    """`None` if it is no HTTP response."""
    if not hasattr(response, "headers"):
        return None
    content_type = response.headers.get("content-type")
    if hasattr(response, "aiter_bytes"):
        return _httpx(response, content_type)
    if hasattr(response, "iter_content"):
        if not hasattr(response.raw, "release_conn"):
            return Body(response.status_code, content_type, response.iter_content(_READ_BYTES))
        chunks = _urllib3(response.raw, lambda: response.content)
        return Body(response.status_code, content_type, chunks, find_socket=partial(_descriptor, response.raw))
    if hasattr(response, "read1"):
        chunks = _urllib3(response, lambda: response.data) if hasattr(response, "release_conn") else _standard(response)
        return Body(response.status, content_type, chunks, find_socket=partial(_descriptor, response))
    if hasattr(getattr(response, "content", None), "iter_any"):
        return Body(response.status, content_type, async_chunks=partial(_aiohttp, response))
    return None


def _descriptor(file: Any) -> int | None:
    try:
        return int(file.fileno())
    except (OSError, AttributeError, ValueError):  # the body has been read, and the socket given back
        return None


def _httpx(response: Any, content_type: str | None) -> Body:
    def find_socket() -> int | None:
        stream = response.extensions.get("network_stream")
        return None if stream is None or response.is_closed else _descriptor(stream.get_extra_info("socket"))

    def can(method: str) -> bool:
        return response.is_closed or hasattr(response.stream, method)

    return Body(
        response.status_code,
        content_type,
        response.iter_bytes() if can("__iter__") else None,
        response.aiter_bytes if can("__aiter__") else None,
        # Other requests share an HTTP/2 socket.
        find_socket if response.http_version.startswith("HTTP/1") else None,
    )


def _urllib3(raw: Any, preloaded: Callable[[], bytes | None]) -> Iterator[bytes]:
    # `stream()` and `iter_content()` would wait for the end of a body that is not chunked.
    chunks = iter(partial(raw.read1, _READ_BYTES, decode_content=True), b"")
    yield next(chunks, None) or preloaded() or b""
    yield from chunks


def _standard(response: Any) -> Iterator[bytes]:
    yield from iter(partial(response.read1, _READ_BYTES), b"")
    if response.length:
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
