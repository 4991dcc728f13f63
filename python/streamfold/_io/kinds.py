"""What may be passed as a source, for type checkers."""

import os
from collections.abc import AsyncIterable, Buffer, Iterable, Mapping
from contextlib import AbstractAsyncContextManager, AbstractContextManager
from typing import Any, Protocol


class File(Protocol):
    def read(self, size: int, /) -> Any: ...


class HTTPResponse(Protocol):
    @property
    def headers(self) -> Any: ...


class SDKObject(Protocol):
    def model_dump(self) -> Any: ...


type Chunk = Buffer | Mapping[str, Any] | SDKObject
type ByteSource = Buffer | str | os.PathLike[str] | File | HTTPResponse | Iterable[Buffer] | AsyncIterable[Buffer]
type ReplySource = (
    ByteSource
    | Chunk
    | Iterable[Chunk]
    | AsyncIterable[Chunk]
    | AbstractContextManager[Any]
    | AbstractAsyncContextManager[Any]
)
"""A model's reply may also be dicts, an SDK's objects, or what an SDK's `stream()` returns."""
