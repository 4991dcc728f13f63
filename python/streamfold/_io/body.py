"""What every kind of source is turned into."""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from typing import Any, NamedTuple


class Body(NamedTuple):
    """A source's chunks as it gives them: they may be any buffers or an SDK's objects, and raise its own errors."""

    chunks: Iterable[Any] | None = None
    async_chunks: Callable[[], AsyncIterator[Any]] | None = None
    is_stored: bool = False
    """Whether all of it is there already, so that reading on after an end marker cannot block."""
    is_http: bool = False
    """Whether it must be read to its end for its connection to be reused."""
    status: int | None = None
    content_type: str | None = None
    find_socket: Callable[[], int | None] | None = None
    """The descriptor that a read would wait on, if it is this response's alone."""
    pipe: tuple[Any, Callable[[], bytes]] | None = None
    """The file that a read would wait on, and that read."""
    close: Callable[[], object] | None = None
    """Set only where the caller has nothing to close, or would not think to; likewise `aclose`."""
    aclose: Callable[[], Awaitable[object]] | None = None
    note_deadline: Callable[[float], object] | None = None
    """Is told when the reader will give up, so that a recording can tell that from a caller who left."""
