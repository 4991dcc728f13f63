"""Ollama's `/api/chat` and `/api/generate`."""

from __future__ import annotations

from typing import Any

from streamfold.reference.formats.reading import CallPiece, Reading
from streamfold.reference.formats.value import get, string, text


def lacks_done(record: Any) -> bool:
    """Whether a record without `done` is Ollama's all the same."""
    return string(record, "response") is not None or string(record, "message", "content") is not None


def read(record: Any, out: Reading) -> None:
    is_chat = out.expect(get(record, "message"), dict, "message")
    out.format = "ollama-chat" if is_chat else "ollama-generate"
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
    out.offer("keep", "logprobs", get(record, "logprobs"))

    if out.expect(get(record, "done"), bool, "done") and record["done"]:
        _read_done(record, out)


def _read_done(record: Any, out: Reading) -> None:
    out.ending, out.opens = "marker", text(record, "done_reason") in ("load", "unload")
    out.offer("finish", get(record, "done_reason"))
    out.figures(record, 1, prompt="prompt_eval_count", cached="prompt_eval_cached_count", completion="eval_count")
    out.figures(record, 1e9, generation_seconds="eval_duration", prompt_seconds="prompt_eval_duration")
    out.figures(record, 1e9, load_seconds="load_duration", total_seconds="total_duration")
