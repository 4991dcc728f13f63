"""What a record means. A format turns one record into a `Reading`, and keeps no state."""

from __future__ import annotations

from typing import Any

from streamfold.reference.formats import anthropic, chat, gemini, ollama, responses
from streamfold.reference.formats.reading import Reading
from streamfold.reference.formats.value import get, text


def read(record: dict[str, Any], event: str) -> Reading:
    """`event` is the name of the record's event, if it has one."""
    own_type, shape = text(record, "type"), text(record, "object")
    kind = own_type or event
    out = Reading(is_typed=bool(kind))

    def has(*keys: str) -> bool:
        return any(get(record, key) is not None for key in keys)

    if kind.startswith("response."):
        responses.read_event(record, kind.removeprefix("response."), out)
    elif kind in anthropic.EVENTS:
        anthropic.read_event(record, kind, out)
    elif has("choices", "x_groq") or shape.startswith("chat.completion"):
        chat.read(record, out)
    elif has("candidates", "promptFeedback", "usageMetadata"):
        gemini.read(record, out)
    elif has("done") or ollama.lacks_done(record):
        ollama.read(record, out)
    elif shape == "response":
        responses.read_whole(record, out)
    elif own_type == "message" and isinstance(get(record, "content"), list):
        anthropic.read_whole(record, out)
    elif not own_type and has("usage"):
        chat.read(record, out)
    else:
        out.is_ping = kind == "ping"

    if not out.fail_on(get(record, "error")) and "error" in (kind, event, shape):
        out.fail_on(record)
    return out
