"""Cohere's chat, version 2. Its plan for calling tools counts as thinking."""

from typing import Any

from streamfold.reference.formats.reading import CallPiece, Reading
from streamfold.reference.formats.rules import Dialect, Format
from streamfold.reference.formats.value import (
    get,
    has_any,
    items,
    string,
    text,
)

_FORMAT = Format(
    "cohere",
    {"stop": "complete stop_sequence tool_call", "length": "max_tokens", "failure": "error timeout"},
    needs_opening=True,
)
FORMATS = (_FORMAT,)


def read(record: Any, kind: str, out: Reading) -> bool:
    message = get(record, "delta", "message")
    match kind:
        case "" if _is_whole(record):
            _read_whole(record, out)
        case "message-start":
            out.opens, out.id = True, string(record, "id")
        case "content-start":
            out.offer("block", out.index(record, "index"))
            out.offer("keep_in_place", "block", get(message, "content", "type"))
            _read_content(get(message, "content"), out)
        case "content-delta":
            out.within = out.index(record, "index")
            _read_content(get(message, "content"), out)
            out.offer("keep", "logprobs", get(record, "logprobs"))
        case "content-end":
            out.offer("close_block", out.index(record, "index"))
        case "tool-plan-delta":
            _read_plan(message, out)
        case "tool-call-start" | "tool-call-delta" | "tool-call-end":
            _read_call_event(get(message, "tool_calls"), kind, out.index(record, "index"), out)
        case "citation-start":
            out.offer("keep", "citation", get(message, "citations"))
        case "citation-end":
            pass
        case "message-end":
            out.ending, out.is_worth_keeping = "marker", True
            out.fail_on(get(record, "delta", "error"))
            _read_end(get(record, "delta"), out)
        case _:
            return False
    out.format = _FORMAT
    return True


def _is_whole(record: Any) -> bool:
    has_message = has_any(get(record, "message"), "role") and string(record, "message", "content") is None
    return has_message and string(record, "finish_reason") is not None and not has_any(record, "done")


def _read_whole(record: Any, out: Reading) -> None:
    out.opens, out.ending, out.id, message = True, "marker", string(record, "id"), record["message"]
    _read_plan(message, out)
    for content in out.objects(message, "content"):
        out.offer("keep_in_place", "block", get(content, "type"))
        _read_content(content, out)
    for call in out.objects(message, "tool_calls"):
        _read_call(call, True, None, out)
        out.push("close_call", None)
    for citation in items(message, "citations"):
        out.offer("keep", "citation", citation)
    out.offer("keep", "logprobs", get(record, "logprobs"))
    _read_end(record, out)


def _read_content(content: Any, out: Reading) -> None:
    out.expect(content, dict, "content")
    if has_any(content, "thinking"):
        out.dialect = Dialect.HIDES_TOKENS
    out.add("thinking", content, "thinking")
    out.add("text", content, "text")


def _read_plan(message: Any, out: Reading) -> None:
    if has_any(message, "tool_plan"):
        out.push("thinking_field", "tool_plan")
        out.add("thinking", message, "tool_plan")


def _read_call_event(call: Any, kind: str, key: int | None, out: Reading) -> None:
    # Calls are counted apart from the content, so their blocks get the numbers below 0.
    block = None if key is None else ~key
    if kind == "tool-call-end":
        out.push("close_call", key)
        out.offer("close_block", block)
    elif kind == "tool-call-start":
        out.offer("block", block)
        _read_call(call, True, key, out)
    else:
        out.within = block
        _read_call(call, False, key, out)


def _read_call(call: Any, opens: bool, key: int | None, out: Reading) -> None:
    out.expect(call, dict, "tool_calls")
    name, arguments = string(call, "function", "name"), get(call, "function", "arguments")
    out.push("call", CallPiece(opens=opens, key=key, id=string(call, "id"), name=name, arguments=arguments))


def _read_end(end: Any, out: Reading) -> None:
    out.offer("finish", get(end, "finish_reason"))
    # The count goes on past a stop sequence.
    if text(end, "finish_reason") == "STOP_SEQUENCE":
        out.dialect = Dialect.HIDES_TOKENS
    tokens = get(end, "usage", "tokens")
    out.figures(tokens, 1, prompt="input_tokens", completion="output_tokens", reasoning="reasoning_tokens")
    out.figures(get(end, "usage"), 1, cached="cached_tokens")
