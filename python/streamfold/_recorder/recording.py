"""The recording of one reply that the caller reads."""

from collections.abc import AsyncIterator, Iterable, Iterator
from typing import Any

from streamfold._io.body import Body
from streamfold._io.kinds import ReplySource
from streamfold._io.opening import body_of
from streamfold._recorder.writer import ReplyWriter


class Recording:
    """One reply in a `Recorder`'s log. It ends with its reply, at `close()`, or with its `with` block."""

    def __init__(self, writer: ReplyWriter) -> None:
        self._writer, self._has_reply = writer, False

    def tee(self, reply: ReplySource, *, http_status: int | None = None) -> Tee:
        """The chunks of `reply`, each recorded as it passes. Iterate with `for` or `async for`, or give it to `stream`.

        `reply` is as for `collect`. `http_status` is for one that does not bring its own.
        """
        if self._has_reply or self._writer.is_closed:
            raise ValueError("a recording holds one reply: call start() for each")
        body, self._has_reply = body_of(reply), True
        self._writer.write_status(status := http_status or body.status)
        return Tee(self._writer, body._replace(status=status))

    def close(self) -> None:
        """End the recording, and raise what writing has met and has not been raised yet."""
        self._writer.stop(None)

    def __enter__(self) -> Recording:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._writer.stop(error)


class Tee:
    """A reply whose chunks are recorded as they are read."""

    def __init__(self, writer: ReplyWriter, reply: Body) -> None:
        self._writer, self._reply = writer, reply
        self.body = reply._replace(
            chunks=None if reply.chunks is None else self._chunks(reply.chunks),
            async_chunks=reply.async_chunks and self._async_chunks,
            pipe=None,  # reading that directly would pass the recording by
            close=self._close,
            note_deadline=self._note_deadline,
        )

    def __iter__(self) -> Iterator[Any]:
        if self._reply.chunks is None:
            raise TypeError("this reply is asynchronous: read it with `async for`")
        return self._chunks(self._reply.chunks)

    def __aiter__(self) -> AsyncIterator[Any]:
        if self._reply.async_chunks is None:
            raise TypeError("this reply is not asynchronous: read it with `for`")
        return self._async_chunks()

    def _chunks(self, chunks: Iterable[Any]) -> Iterator[Any]:
        try:
            yield from self._writer.passing(chunks)
        finally:
            self._close()

    async def _async_chunks(self) -> AsyncIterator[Any]:
        assert self._reply.async_chunks
        chunks = self._writer.passing_async(self._reply.async_chunks())
        try:
            async for chunk in chunks:
                yield chunk
        finally:
            try:
                await chunks.aclose()
                self._close()
            finally:
                if self._reply.aclose:
                    await self._reply.aclose()

    def _note_deadline(self, deadline: float) -> None:
        self._writer.deadline = deadline

    def _close(self) -> None:
        try:
            self._writer.stop(None)
        finally:
            if self._reply.close:
                self._reply.close()
