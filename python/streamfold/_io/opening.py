"""Tells what kind of source the caller passed."""

import os
from collections.abc import AsyncIterable, Awaitable, Iterable
from types import AsyncGeneratorType, GeneratorType
from typing import Any

from streamfold._io import http, local, objects, sdks
from streamfold._io.body import Body


def body_of(source: Any) -> Body:
    # The commonest kinds come first: a short stream takes hardly longer than the tests below.
    if type(source) is list:
        return Body(source)
    if type(source) is GeneratorType:
        return sdks.of_generator(source)
    if type(source) is AsyncGeneratorType:
        return sdks.of_async_generator(source)
    if isinstance(source, str):
        return local.of_path(source)
    # A recording of a reply brings its own.
    if isinstance(own := getattr(source, "__dict__", {}).get("body"), Body):
        return own
    if body := sdks.body_of(source) or local.of_buffer(source) or http.body_of(source):
        return body
    if isinstance(source, os.PathLike):
        return local.of_path(source)
    if objects.is_record(source):
        return Body([source], is_stored=True)
    if hasattr(source, "read"):
        return local.of_file(source)
    if isinstance(source, Awaitable):
        raise TypeError("this source has to be awaited first, as in `await client.chat.completions.create(...)`")
    chunks = source if isinstance(source, Iterable) else None
    if chunks is None and not isinstance(source, AsyncIterable):
        kinds = "bytes, a path, a file, an iterable of bytes, an HTTP response or an SDK's stream"
        raise TypeError(f"a source must be {kinds}, not {type(source).__name__}")
    return Body(chunks, getattr(source, "__aiter__", None))
