"""OpenAI's chat completions with their dialects, and the legacy completions."""

from __future__ import annotations

from typing import Any

from streamfold.reference.formats.reading import CallPiece, Reading
from streamfold.reference.formats.value import first, get, items, number, string, text

_RETURNED_FIELDS = ("reasoning_details", "thinking_blocks", "reasoning_opaque", "extra_content", "audio")
"""Fields of a message that some provider wants back in the next request."""


def read(record: Any, out: Reading) -> None:
    out.format = "openai-completions" if text(record, "object") == "text_completion" else "openai-chat"
    out.only_family_known = True
    out.id, out.model, out.time = string(record, "id"), string(record, "model"), number(record, "created")
    out.fingerprint = string(record, "system_fingerprint")
    for choice in out.objects(record, "choices"):
        _read_choice(choice, out)

    out.from_groq = get(record, "x_groq") is not None
    out.fail_on(get(record, "x_groq", "error"))
    for usage in (get(record, "x_groq", "usage"), get(record, "usage"), get(record, "time_info")):
        _read_usage(usage, out)
    timings = get(record, "timings")
    out.figures(timings, 1, timed_prompt="prompt_n", timed_cache="cache_n", timed_completion="predicted_n")
    out.figures(timings, 1, claimed_prompt_speed="prompt_per_second")
    out.figures(timings, 1e3, generation_seconds="predicted_ms", prompt_seconds="prompt_ms")


def _read_choice(choice: Any, out: Reading) -> None:
    out.push("choice", out.index(choice, "index") or 0)
    out.has_choice = True
    if out.expect(get(choice, "delta"), dict, "delta"):
        _read_message(choice["delta"], out)
    elif out.expect(get(choice, "message"), dict, "message"):
        out.is_whole, out.ending = True, "if_whole_body"
        out.push("forget_calls")
        _read_message(choice["message"], out)
    elif get(choice, "text") is not None:
        out.format, out.only_family_known, out.ending = "openai-completions", False, "if_whole_body"
        out.add("text", choice, "text")
    out.offer("keep", "logprobs", get(choice, "logprobs"))
    out.offer("finish", get(choice, "finish_reason"))
    out.fail_on(get(choice, "error"))


def _read_message(message: Any, out: Reading) -> None:
    out.format, out.only_family_known = "openai-chat", False
    out.has_role |= bool(text(message, "role"))
    parts = {"thinking": _read_thinking(message, out), "text": [], "refusal": []}
    if isinstance(get(message, "content"), list):
        for part in out.objects(message, "content"):
            _read_content_part(part, parts, out)
    else:
        parts["text"].append(out.string(message, "content"))
    parts["refusal"].append(out.string(message, "refusal"))
    for channel, pieces in parts.items():
        if out.is_whole:
            out.push("replace", channel, "".join(filter(None, pieces)), True)
        else:
            for piece in pieces:
                out.offer("add", channel, piece)

    for call in out.objects(message, "tool_calls"):
        _read_call(call, out)
    legacy = get(message, "function_call")
    if text(legacy, "name") or text(legacy, "arguments"):
        out.push("call", CallPiece(name=string(legacy, "name"), arguments=get(legacy, "arguments")))
        out.offer("keep", "function_call", get(legacy, "name"))
    for field in _RETURNED_FIELDS:
        out.offer("keep", field, get(message, field))


def _read_thinking(message: Any, out: Reading) -> list[str | None]:
    """Some servers send the same thinking under several names, so only one is taken."""
    for field in ("reasoning_content", "reasoning"):
        if thinking := out.string(message, field):
            out.push("thinking_field", field)
            return [thinking]
    return [
        string(first(get(detail, "text"), get(detail, "summary"))) for detail in items(message, "reasoning_details")
    ]


def _read_content_part(part: Any, parts: dict[str, list[str | None]], out: Reading) -> None:
    match text(part, "type"):
        case "text":
            parts["text"].append(out.string(part, "text"))
        case "thinking":
            parts["thinking"] += [
                string(part, "thinking"),
                *(string(piece, "text") for piece in items(part, "thinking")),
            ]
            out.push("thinking_field", "content")
            out.offer("keep", "thinking_signature", get(part, "signature"))
        case _:
            out.push("keep", "content_part", part)


def _read_call(call: dict[str, Any], out: Reading) -> None:
    function, custom = get(call, "function"), get(call, "custom")
    out.expect(function, dict, "function")
    piece = CallPiece(
        opens=out.is_whole,
        key=out.index(call, "index"),
        id=string(call, "id"),
        name=string(first(function, custom), "name"),
        arguments=first(get(function, "arguments"), get(custom, "input")),
        kind="function" if custom is None else "custom",
    )
    out.push("call", piece)
    if call.keys() - {"index", "id", "type", "function", "custom"}:
        out.push("keep", "call", call)


def _read_usage(usage: Any, out: Reading) -> None:
    # Vendors' names come first, so that the standard ones win.
    out.figures(usage, 1, cached="cached_tokens")
    out.figures(usage, 1, cached="prompt_cache_hit_tokens", reasoning="reasoning_tokens")
    out.figures(usage, 1, prompt="prompt_tokens", completion="completion_tokens")
    out.figures(
        usage, 1, generation_seconds="completion_time", prompt_seconds="prompt_time", total_seconds="total_time"
    )
    out.figures(get(usage, "prompt_tokens_details"), 1, cached="cached_tokens")
    out.figures(get(usage, "completion_tokens_details"), 1, reasoning="reasoning_tokens")
