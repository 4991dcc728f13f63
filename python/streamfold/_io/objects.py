"""Dicts and an SDK's objects, as the lines of JSON that they were made from. No SDK is imported."""

import binascii
import enum
import json
import os
from collections.abc import Mapping
from typing import Any

from streamfold._io.decoding import as_bytes

_HTTP_DETAILS = frozenset(("ResponseMetadata", "sdkHttpResponse", "sdk_http_response"))
"""Where boto3 and google-genai keep the HTTP headers, which are no part of a record."""
_WIRE_EVENTS = ("response.", "message_", "content_block_", "error")


def is_record(value: object) -> bool:
    return isinstance(value, Mapping) or hasattr(value, "model_dump")


def as_chunk(value: Any) -> bytes:
    """A buffer's bytes, or a record's line."""
    if type(value) is bytes:
        return value
    if isinstance(value, os.PathLike):
        raise TypeError("a source is one file: for several, use scan")
    if isinstance(value, str):
        raise TypeError(
            "a chunk cannot be a str, since a line and a piece of one look alike: pass the response itself, "
            "its bytes with their line ends, or dicts. For several files, use scan"
        )
    if not is_record(value):
        return as_bytes(value)
    if ".lib.streaming." in type(value).__module__:
        return _of_helpers_event(value)
    record = value if isinstance(value, dict) else _plain(value)
    # Bedrock's invoke_model_with_response_stream wraps each of the model's own records.
    if isinstance(inner := record.get("chunk"), dict) and isinstance(inner.get("bytes"), bytes):
        return b"%b\n" % inner["bytes"]
    if not _HTTP_DETAILS.isdisjoint(record):
        record = {key: item for key, item in record.items() if key not in _HTTP_DETAILS}
    return _line(record)


def _of_helpers_event(event: Any) -> bytes:
    """The `stream()` helpers of openai and anthropic add events and snapshots of their own to the server's."""
    if event.type == "chunk":
        return as_chunk(event.chunk)
    if not event.type.startswith(_WIRE_EVENTS):
        return b""
    return _line(event.model_dump(by_alias=True, exclude_none=True, exclude={"snapshot"}, warnings=False))


def _plain(value: Any) -> Any:
    """One step from what `json` does not know towards what it does."""
    if isinstance(value, Mapping):
        return dict(value)
    # pydantic's aliases are the names on the wire.
    if hasattr(value, "__pydantic_serializer__"):
        return value.model_dump(by_alias=True, exclude_none=True, warnings=False)
    if hasattr(value, "model_dump"):
        return value.model_dump()
    if isinstance(value, (bytes, bytearray)):
        return binascii.b2a_base64(value, newline=False).decode()
    if isinstance(value, enum.Enum):
        return value.value
    if hasattr(value, "isoformat"):
        return value.isoformat()
    raise TypeError(f"a record holds a {type(value).__name__}, which JSON has no form for")


_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=_plain).encode


def _line(record: Any) -> bytes:
    # Half a surrogate pair becomes the escape that JSON has for it.
    return f"{_encode(record)}\n".encode(errors="backslashreplace")
