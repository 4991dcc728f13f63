"""Anthropic's Messages."""

from __future__ import annotations

from typing import Any

from streamfold.reference.formats.reading import CallPiece, Reading
from streamfold.reference.formats.value import get, string, text

EVENTS = (
    "message_start",
    "content_block_start",
    "content_block_delta",
    "content_block_stop",
    "message_delta",
    "message_stop",
)


def read_event(record: Any, name: str, out: Reading) -> None:
    out.format = "anthropic"
    match name:
        case "message_start":
            _read_message(get(record, "message"), out)
        case "content_block_start":
            index = out.index(record, "index")
            out.offer("block", index)
            _read_block(get(record, "content_block"), index, out)
        case "content_block_delta":
            _read_delta(record, out)
        case "content_block_stop":
            out.within = out.index(record, "index")
            out.push("close_call", out.within)
        case "message_delta":
            out.offer("finish", get(record, "delta", "stop_reason"))
            _read_usage(get(record, "usage"), out)
        case _:
            out.ending = "marker"


def read_whole(record: Any, out: Reading) -> None:
    out.format, out.ending = "anthropic", "if_whole_body"
    _read_message(record, out)


def _read_message(message: Any, out: Reading) -> None:
    out.opens, out.id, out.model = True, string(message, "id"), string(message, "model")
    for block in out.objects(message, "content"):
        _read_block(block, None, out)
        out.push("close_call", None)
    out.offer("finish", get(message, "stop_reason"))
    _read_usage(get(message, "usage"), out)


def _read_block(block: Any, key: int | None, out: Reading) -> None:
    kind = text(block, "type")
    if kind == "fallback":
        out.model = string(block, "to", "model")
    elif kind.endswith("tool_use"):
        piece = CallPiece(opens=True, key=key, id=string(block, "id"), name=string(block, "name"))
        out.push("call", piece if kind == "tool_use" else piece._replace(kind="server"))
        out.offer("default_arguments", get(block, "input"))
    out.offer("keep_in_place", "block", block)
    if kind in ("text", "thinking"):
        out.add(kind, block, kind)


def _read_delta(record: Any, out: Reading) -> None:
    delta, out.within = get(record, "delta"), out.index(record, "index")
    out.expect(delta, dict, "delta")
    match text(delta, "type"):
        case "text_delta":
            out.add("text", delta, "text")
        case "thinking_delta":
            out.add("thinking", delta, "thinking")
        case "input_json_delta":
            out.push("call", CallPiece(key=out.within, arguments=out.string(delta, "partial_json")))
        case _:
            out.offer("keep", "delta", delta)


def _read_usage(usage: Any, out: Reading) -> None:
    out.figures(usage, 1, uncached="input_tokens", cached="cache_read_input_tokens")
    out.figures(usage, 1, cache_writes="cache_creation_input_tokens", completion="output_tokens")
    out.figures(get(usage, "output_tokens_details"), 1, reasoning="thinking_tokens")
