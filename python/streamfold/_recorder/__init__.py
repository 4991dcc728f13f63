"""Writes replies to a log as they pass. `docs/recording.md` describes the lines, and `_envelopes.py` reads them."""

import os
from collections.abc import Callable
from typing import Any, cast

from streamfold._recorder.log_file import LogFile
from streamfold._recorder.recording import Recording
from streamfold._recorder.writer import Meta, ReplyWriter, meta_field

__all__ = ["Recorder", "Recording"]


class Recorder:
    """Appends replies to a log that keeps them apart. Threads, tasks and processes may share the file."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._file = LogFile(path)

    def transport[T](
        self, inner: T, meta: Callable[[Any], Meta | None] | None = None, when: Callable[[Any], object] | None = None
    ) -> T:
        """Wrap a transport of httpx or httpx2, sync or async, so that its calls to models are recorded.

        `meta` and `when` are functions of the request. The first gives what `start` takes, and the second says whether
        to record it, in place of the default: a POST to an endpoint of a model.
        """
        from streamfold._recorder.transport import Transport, is_call_to_model

        if not (hasattr(inner, "handle_request") or hasattr(inner, "handle_async_request")):
            raise TypeError(f"inner is a transport, such as httpx.HTTPTransport(), not {type(inner).__name__}")
        if not all(function is None or callable(function) for function in (meta, when)):
            raise TypeError('meta and when are functions, as in meta=lambda request: {"path": request.url.path}')
        return cast(T, Transport(inner, self._file, meta, when or is_call_to_model))

    def start(self, meta: Meta | None = None) -> Recording:
        """Begin a recording. Call it before the request is sent, so that the wait for the first token is timed.

        `meta` is kept as JSON, and comes back as the response's `meta`.
        """
        if self._file.is_closed:
            raise ValueError("start() was called after close()")
        return Recording(ReplyWriter(self._file, meta_field(meta), _raise))

    def close(self) -> None:
        """Close the file. A recording that has not ended stays truncated."""
        self._file.close()

    def __enter__(self) -> Recorder:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _raise(failure: Exception) -> None:
    raise failure
