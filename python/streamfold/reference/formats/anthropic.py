"""Anthropic's Messages."""

from typing import Any

from streamfold.reference.formats.reading import CallPiece, Reading
from streamfold.reference.formats.rules import Dialect, Format
from streamfold.reference.formats.value import (
    get,
    string,
    text,
)

_FORMAT = Format(
    "anthropic",
    {
        "stop": "end_turn stop_sequence tool_use",
        "length": "max_tokens model_context_window_exceeded",
        "filter": "refusal",
        "failure": "schema_enforcement_failed",
        # After each of these the client may ask the server to go on.
        "other": "pause_turn compaction server_timeout",
    },
    needs_opening=True,
)
FORMATS = (_FORMAT,)


def read(record: Any, kind: str, out: Reading) -> bool:
    match kind:
        case "message" if isinstance(get(record, "content"), list):
            out.ending = "if_alone"
            _read_message(record, "completion", out)
        case "message_start":
            _read_message(get(record, "message"), "opening_completion", out)
        case "content_block_start":
            index = out.index(record, "index")
            # llama.cpp leaves the opening event out when the first token is half a character.
            out.shows_start = index == 0
            out.offer("block", index)
            _read_block(get(record, "content_block"), index, out)
        case "content_block_delta":
            _read_delta(record, out)
        case "content_block_stop":
            out.within = out.index(record, "index")
            if get(record, "incomplete") is True:
                out.push("drop_block", out.within)
            out.push("close_call", out.within)
            out.offer("close_block", out.within)
        case "message_delta":
            _read_end(get(record, "delta"), get(record, "usage"), "completion", out)
        case "message_stop":
            out.ending = "marker"
        case _:
            return False
    out.format = _FORMAT
    return True


def _read_message(message: Any, output: str, out: Reading) -> None:
    out.opens, out.id, out.model = True, string(message, "id"), string(message, "model")
    for block in out.objects(message, "content"):
        _read_block(block, None, out)
        out.push("close_call", None)
    _read_end(message, get(message, "usage"), output, out)


def _read_block(block: Any, key: int | None, out: Reading) -> None:
    if (kind := text(block, "type")) in ("thinking", "fallback"):
        out.dialect = Dialect.HIDES_TOKENS
    if kind == "fallback":
        out.model = string(block, "to", "model")
        out.push("withdraw_calls")
    elif kind.endswith("tool_use"):
        call_id, name, namespace = (string(block, field) for field in ("id", "name", "toolset_name"))
        piece = CallPiece(opens=True, key=key, id=call_id, name=name, namespace=namespace)
        out.push("call", piece if kind == "tool_use" else piece._replace(kind="server"))
        out.offer("default_arguments", get(block, "input"))
    out.offer("keep_in_place", "block", block)
    if kind in ("text", "thinking"):
        out.add(kind, block, kind)
    elif kind not in ("tool_use", "fallback"):
        out.push("media")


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


def _read_end(end: Any, usage: Any, output: str, out: Reading) -> None:
    out.is_worth_keeping = True
    if (explanation := string(end, "stop_details", "explanation")) is not None:
        out.push("replace", "refusal", explanation, True)
    out.offer("finish", get(end, "stop_reason"))
    out.figures(usage, 1, uncached="input_tokens", cached="cache_read_input_tokens")
    out.figures(usage, 1, cache_writes="cache_creation_input_tokens", cost="cost", **{output: "output_tokens"})
    out.figures(get(usage, "output_tokens_details"), 1, reasoning="thinking_tokens")
