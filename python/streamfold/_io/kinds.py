"""What may be passed as a source, for type checkers."""

from __future__ import annotations

import os
from collections.abc import AsyncIterable, Iterable, Mapping
from contextlib import AbstractAsyncContextManager, AbstractContextManager
from typing import Any, Protocol, TypeAlias


class File(Protocol):
    def read(self, size: int, /) -> Any: ...


class HTTPResponse(Protocol):
    @property
    def headers(self) -> Any: ...


class SDKObject(Protocol):
    def model_dump(self) -> Any: ...


Bytes: TypeAlias = bytes | bytearray | memoryview
Chunk: TypeAlias = Bytes | Mapping[str, Any] | SDKObject
ByteSource: TypeAlias = Bytes | str | os.PathLike[str] | File | HTTPResponse | Iterable[Bytes] | AsyncIterable[Bytes]
ReplySource: TypeAlias = (
    ByteSource
    | Chunk
    | Iterable[Chunk]
    | AsyncIterable[Chunk]
    | AbstractContextManager[Any]
    | AbstractAsyncContextManager[Any]
)
"""A model's reply may also be dicts, an SDK's objects, or what an SDK's `stream()` returns."""
