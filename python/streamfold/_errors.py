"""The exceptions. Each says what kind of problem it is and where it stands."""

from typing import Any

import streamfold


class StreamfoldError(Exception):
    """The base of every error about a stream's content.

    `kind` is the problem's stable name. `line` counts from 1 and `byte_offset` from 0, in decompressed
    bytes. `response` holds what was read of a response, and is `None` at the level of records. At that
    level, `path` names the file if there is one, and `record` holds the bad line's bytes, with its line end.
    """

    path: str | None = None
    record: bytes | None = None

    def __init__(
        self,
        message: str,
        kind: str = "",
        line: int | None = None,
        byte_offset: int | None = None,
        response: streamfold.Response | None = None,
    ) -> None:
        super().__init__(message)
        self.kind = kind
        self.line = line
        self.byte_offset = byte_offset
        self.response = response

    def __str__(self) -> str:
        line = "" if self.line is None else f"line {self.line}, "
        place = "" if self.byte_offset is None else f" ({line}byte {self.byte_offset})"
        return f"{self.path}: {self.args[0]}{place}" if self.path else f"{self.args[0]}{place}"

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self.args, self.__dict__


class MalformedError(StreamfoldError, ValueError):
    """Something could not be read."""


class TruncatedError(StreamfoldError):
    """The input ended too soon. If the transport failed, its error is the `__cause__`."""


class ServerError(StreamfoldError):
    """The server reported a failure, in the stream or by its HTTP status."""

    @property
    def http_status(self) -> int | None:
        """The status of the HTTP response, if it is known."""
        return self.response.http_status if self.response else None


class LimitError(StreamfoldError):
    """The input passed a limit."""


class StreamTimeoutError(StreamfoldError, TimeoutError):
    """The response took longer than `timeout`."""
