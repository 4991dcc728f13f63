"""OpenAI's Responses.

Deltas are a preview: a finished item, and at last the finished output, replace what was streamed unless they are empty.
"""

from __future__ import annotations

from typing import Any

from streamfold.reference.formats.reading import CHANNELS, CallPiece, Reading
from streamfold.reference.formats.value import first, get, number, string, text


def read_event(record: Any, name: str, out: Reading) -> None:
    out.format = "openai-responses"
    match name:
        case "created" | "queued" | "in_progress":
            out.opens = name == "created"
            _read_head(get(record, "response"), out)
        case "completed" | "incomplete" | "failed":
            _read_end(get(record, "response"), name, out)
        case "output_text.delta":
            out.add("text", record, "delta")
            out.offer("keep", "logprobs", get(record, "logprobs"))
        case "refusal.delta":
            out.add("refusal", record, "delta")
        case "reasoning_text.delta" | "reasoning_summary_text.delta":
            out.add("thinking", record, "delta")
        case "function_call_arguments.delta" | "custom_tool_call_input.delta":
            out.push("call", CallPiece(key=out.index(record, "output_index"), arguments=out.string(record, "delta")))
        case "output_item.added":
            key = out.index(record, "output_index")
            if call := _call_of(get(record, "item")):
                out.push("call", call._replace(opens=True, key=key))
        case "output_item.done":
            _read_items([get(record, "item")], out.index(record, "output_index"), False, out)
            out.offer("keep", "item", get(record, "item"))


def read_whole(record: Any, out: Reading) -> None:
    out.format, out.opens = "openai-responses", True
    if text(record, "status") in ("queued", "in_progress"):
        _read_head(record, out)
    else:
        _read_end(record, "completed", out)


def _read_head(response: Any, out: Reading) -> None:
    out.id, out.model, out.time = string(response, "id"), string(response, "model"), number(response, "created_at")


def _read_end(response: Any, event: str, out: Reading) -> None:
    _read_head(response, out)
    items = out.objects(response, "output")
    if any(map(_call_of, items)):
        out.push("forget_calls")
    _read_items(items, None, True, out)
    out.offer("keep", "output", get(response, "output"))

    out.ending = "marker"
    out.push("finish", event)
    if event != "failed":
        out.offer("finish", get(response, "status"))
        out.offer("finish", get(response, "incomplete_details", "reason"))
    out.fail_on(get(response, "error"))
    usage = get(response, "usage")
    out.figures(usage, 1, prompt="input_tokens", completion="output_tokens")
    out.figures(get(usage, "input_tokens_details"), 1, cached="cached_tokens")
    out.figures(get(usage, "output_tokens_details"), 1, reasoning="reasoning_tokens")


def _read_items(items: list[Any], key: int | None, everything: bool, out: Reading) -> None:
    parts: dict[str, list[str | None]] = {channel: [] for channel in CHANNELS}
    for item in items:
        kind = text(item, "type")
        if kind == "message":
            for part in out.objects(item, "content"):
                parts["text"].append(out.string(part, "text"))
                parts["refusal"].append(out.string(part, "refusal"))
        elif kind == "reasoning":
            for part in out.objects(item, "summary") + out.objects(item, "content"):
                parts["thinking"].append(out.string(part, "text"))
        elif kind.endswith("_call_output"):
            out.offer("call_answered", string(item, "call_id"))
        elif call := _call_of(item):
            out.push("call", call._replace(opens=everything, key=key))
            fields = ("arguments", "input", "action", "operation", "actions")
            out.offer("replace_arguments", first(*(get(item, field) for field in fields)))
            out.push("close_call", None)
    for channel, pieces in parts.items():
        out.push("replace", channel, "".join(filter(None, pieces)), everything)


def _call_of(item: Any) -> CallPiece | None:
    """Only a call that the client must answer has a `call_id`. A built-in tool is named by its type."""
    kind, call_id = text(item, "type"), string(item, "call_id") or None
    if kind != "function_call" and not (kind.endswith("_call") and call_id and text(item, "execution") != "server"):
        return None
    name = string(first(get(item, "name"), kind))
    return CallPiece(id=call_id, name=name, kind="custom" if kind == "custom_tool_call" else "function")
