"""Ollama's `/api/chat` and `/api/generate`."""

from dataclasses import replace
from typing import Any

from streamfold.reference.formats.reading import CallPiece, Reading
from streamfold.reference.formats.rules import Dialect, Format
from streamfold.reference.formats.value import (
    get,
    has_any,
    items,
    members,
    string,
    text,
)

_CHAT = Format(
    "ollama-chat",
    {"stop": "stop", "length": "length", "model_load": "load unload"},
    told_apart_by="model",
    has_request_window=True,
    dialect=lambda fingerprint, model: Dialect.STOPS_SILENTLY,
)
_GENERATE = replace(_CHAT, name="ollama-generate", sibling=_CHAT)
FORMATS = (_CHAT, _GENERATE)


def _has_marks(record: Any) -> bool:
    """A `done` or a `response` alone could be any program's."""
    has_text = string(record, "response") is not None or isinstance(get(record, "message"), dict)
    if has_any(record, "done"):
        return (
            has_text
            or has_any(record, "model", "response", "done_reason", "eval_count")
            or not members(record, "done", "created_at", "error")
        )
    # Some proxies leave `done` out while it is false.
    is_plain = not members(record, "model", "created_at", "message", "response", "thinking")
    return has_text and is_plain and string(record, "created_at") is not None


def read(record: Any, kind: str, out: Reading) -> bool:
    if not _has_marks(record):
        return False
    is_chat = out.expect(get(record, "message"), dict, "message")
    out.format = _CHAT if is_chat else _GENERATE
    out.only_family_known = not is_chat and get(record, "response") is None
    out.model, out.time = string(record, "model"), string(record, "created_at")

    body, text_key = (record["message"], "content") if is_chat else (record, "response")
    out.add("thinking", body, "thinking")
    out.add("text", body, text_key)
    for call in out.objects(body, "tool_calls"):
        name, arguments = string(call, "function", "name"), get(call, "function", "arguments")
        out.push("call", CallPiece(opens=True, id=string(call, "id"), name=name, arguments=arguments))
        out.push("close_call", None)
        out.push("keep", "call", call)
    out.offer("keep", "images", get(record, "message", "images"))
    if items(record, "message", "images") or text(record, "image"):
        out.push("media")
    out.offer("keep", "logprobs", get(record, "logprobs"))

    if out.expect(get(record, "done"), bool, "done") and record["done"]:
        _read_done(record, out)
    return True


def _read_done(record: Any, out: Reading) -> None:
    out.ending, out.is_worth_keeping = "marker", True
    out.opens = text(record, "done_reason") in ("load", "unload")
    out.offer("finish", get(record, "done_reason"))
    out.figures(record, 1, prompt="prompt_eval_count", cached="prompt_eval_cached_count", completion="eval_count")
    out.figures(record, 1e9, generation_seconds="eval_duration", prompt_seconds="prompt_eval_duration")
    out.figures(record, 1e9, load_seconds="load_duration", total_seconds="total_duration")
