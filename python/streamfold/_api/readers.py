"""The iterators that `stream` and every `iter_*` return, for `for` and `async for` alike."""

import time
import weakref
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Iterator
from itertools import chain
from typing import Any, Self

from streamfold._engine.decoder import Decoder
from streamfold._errors import StreamfoldError
from streamfold._io.decoding import refusal
from streamfold._io.sources import Source
from streamfold._response import Response
from streamfold._types import Delta

_TURN_SECONDS = 0.005
"""How long a source that never waits, such as a file, may keep the event loop to itself."""


class Reader[T]:
    """An iterator, sync or async, over what a source holds. It can be closed, or used in `with`."""

    def __init__(self, decoder: Decoder, source: Source) -> None:
        self._decoder = decoder
        self._source = source
        self._items: Iterator[T] | None = None
        self._async_items: _AsyncItems | None = None

    def _start(self) -> Iterator[T]:
        self._decoder.pull_from(self._source.chunks())
        return iter(self._decoder)

    def _start_async(self) -> _AsyncItems:
        return _AsyncItems(self._decoder, self._source, None)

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
        """Stop reading, and close the file of a path or an SDK's stream. What else the caller opened stays open."""
        self._decoder.stop()
        self._source.close()

    async def aclose(self) -> None:
        """Like `close`, for an `async for` that was left early."""
        if self._async_items is not None:
            await self._async_items.generator.aclose()
        self._decoder.stop()
        await self._source.aclose()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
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

    def _start_async(self) -> _AsyncItems:
        return _AsyncItems(self._decoder, self._source, self._check)


def finish(decoder: Decoder, source: Source, check: bool, drains: bool = True) -> Response:
    """The response of a decoder that has given its last delta."""
    response = decoder.response()
    try:
        if drains and source.body.is_http and _is_drainable(response):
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


class _AsyncItems:
    """An asynchronous generator that is replaced when an exception, such as a cancellation, has ended it.

    The next read then reports the cut, where the dead generator would look like a clean end.
    """

    # With the generator's own method in a slot, a loop runs no further Python frame for an item.
    __slots__ = ("__anext__", "__weakref__", "generator")
    __anext__: Callable[[], Awaitable[Any]]

    def __init__(self, decoder: Decoder, source: Source, check: bool | None) -> None:
        """`check` is `None` unless the decoder reads one response."""
        self.start(decoder, source, check)

    def start(self, decoder: Decoder, source: Source, check: bool | None) -> None:
        self.generator = _read_async(decoder, source, check, weakref.ref(self))
        self.__anext__ = self.generator.__anext__

    def __aiter__(self) -> _AsyncItems:
        return self


async def _read_async(
    decoder: Decoder, source: Source, check: bool | None, owner: weakref.ref[_AsyncItems]
) -> AsyncGenerator[Any]:
    try:
        if not decoder.wants_input():
            pass
        elif (chunks := source.async_chunks()) is None:
            turn_ends = time.monotonic() + _TURN_SECONDS
            for block in chain(source.chunks(in_blocks=True), [None]):
                decoder.push(block)
                for item in decoder:
                    yield item
                if not decoder.wants_input():
                    break
                if time.monotonic() > turn_ends:
                    from streamfold._io.deadline import let_others_run

                    await let_others_run()
                    turn_ends = time.monotonic() + _TURN_SECONDS
        else:
            step, is_decoding = decoder.step, False
            # Until the first bytes have been looked at, no type of chunk can go straight in.
            ready: type[bytes] | None = None
            try:
                async for chunk in chunks:
                    if type(chunk) is not ready:
                        chunk = source.as_bytes(chunk)
                        if chunk and not ready:
                            ready = bytes
                            if noise := refusal(chunk):
                                decoder.push(noise)
                    item = step(chunk)
                    if item is not decoder:
                        yield item
                        continue
                    is_decoding = True
                    for item in decoder:
                        yield item
                    is_decoding = False
                    if not decoder.wants_input():
                        break
                else:
                    decoder.push(None)
            except Exception as error:
                if is_decoding:
                    raise
                for last in source.ending(error, has_begun=bool(ready)):
                    decoder.push(last)
        for item in decoder:
            yield item
        if source.body.is_http and check is not None and not source.cause and _is_drainable(decoder.response()):
            await source.adrain()
    except BaseException as error:
        if not isinstance(error, GeneratorExit) and (items := owner()):
            source.escaped = error
            items.start(decoder, source, check)
        raise
    finally:
        await source.aclose()
    if check is not None:
        finish(decoder, source, check, drains=False)
