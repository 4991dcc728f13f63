"""The iterators that `stream` and every `iter_*` return, for `for` and `async for` alike."""

from __future__ import annotations

from collections.abc import AsyncGenerator, AsyncIterator, Iterator
from itertools import chain
from typing import Any, Generic, TypeVar

from streamfold._engine.decoder import FINISHED, STARVED, Decoder
from streamfold._errors import StreamfoldError
from streamfold._io.files import as_bytes
from streamfold._io.sources import Source
from streamfold._response import Response
from streamfold._types import Delta

T = TypeVar("T")
R = TypeVar("R", bound="Reader[Any]")


class Reader(Generic[T]):
    """An iterator, sync or async, over what a source holds. It can be closed, or used in `with`."""

    def __init__(self, decoder: Decoder, source: Source) -> None:
        self._decoder = decoder
        self._source = source
        self._items: Iterator[T] | None = None
        self._async_items: AsyncGenerator[T, None] | None = None

    def _start(self) -> Iterator[T]:
        self._decoder.pull_from(self._source.chunks())
        return self._decoder

    def _start_async(self) -> AsyncGenerator[T, None]:
        return _read_async(self._decoder, self._source, None)

    def __iter__(self) -> Iterator[T]:
        # The engine's own iterator, so that a loop runs no Python frame for an item.
        if self._items is None:
            self._items = self._start()
        return self._items

    def __next__(self) -> T:
        return next(self._items or self.__iter__())

    def __aiter__(self) -> AsyncIterator[T]:
        if self._async_items is None:
            self._async_items = self._start_async()
        return self._async_items

    async def __anext__(self) -> T:
        return await anext(self.__aiter__())

    def close(self) -> None:
        """Stop reading, and close the file if a path was given. What the caller opened stays open."""
        self._decoder.stop()
        self._source.close()

    async def aclose(self) -> None:
        """Like `close`, for an `async for` that was left early."""
        if self._async_items is not None:
            await self._async_items.aclose()
        self.close()

    def __enter__(self: R) -> R:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    async def __aenter__(self: R) -> R:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.aclose()


class Stream(Reader[Delta]):
    """The deltas of one response as they arrive. After the last, it raises as `collect` does."""

    def __init__(self, decoder: Decoder, source: Source, check: bool) -> None:
        super().__init__(decoder, source)
        self._check = check

    @property
    def response(self) -> Response:
        """The response so far, with the status `in_progress` until it has ended."""
        return self._decoder.response()

    def _start(self) -> Iterator[Delta]:
        return chain(super()._start(), _finish_later(self._decoder, self._source, self._check))

    def _start_async(self) -> AsyncGenerator[Delta, None]:
        return _read_async(self._decoder, self._source, self._check)


def finish(decoder: Decoder, source: Source, check: bool, drains: bool = True) -> Response:
    """The response of a decoder that has given its last delta."""
    response = decoder.response()
    try:
        if drains and source.body and _is_drainable(response):
            source.drain()
    finally:
        source.close()
    if check and response.status not in ("complete", "in_progress"):
        try:
            response.check()
        except StreamfoldError as error:
            raise error from source.cause
    return response


def _is_drainable(response: Response) -> bool:
    return response.status == "complete" or (response.status == "error" and not _was_cut(response))


def _was_cut(response: Response) -> bool:
    return any(problem.kind in ("timeout", "interrupted") for problem in response.problems)


def _finish_later(decoder: Decoder, source: Source, check: bool) -> Iterator[Any]:
    finish(decoder, source, check)
    yield from ()


async def _read_async(decoder: Decoder, source: Source, check: bool | None) -> AsyncGenerator[Any, None]:
    """`check` is `None` unless the decoder reads one response."""
    try:
        if (chunks := source.async_chunks()) is None:
            decoder.pull_from(source.chunks())
        elif decoder.step(b"") is STARVED:
            step, is_waiting = decoder.step, True
            try:
                async for chunk in chunks:
                    is_waiting = False
                    item = step(chunk if type(chunk) is bytes else as_bytes(chunk))
                    while item is not STARVED and item is not FINISHED:
                        yield item
                        item = step(STARVED)
                    if item is FINISHED:
                        break
                    is_waiting = True
                else:
                    decoder.push(None)
            except Exception as error:
                # Only a failure of the source is an interruption.
                if not is_waiting:
                    raise
                decoder.push(source.interruption(error))
        for item in decoder:
            yield item
        if check is not None:
            if source.body and _is_drainable(decoder.response()):
                await source.adrain()
            finish(decoder, source, check, drains=False)
    finally:
        source.close()
