"""Anthropic's Messages."""

from collections import Counter
from typing import Any

from streamfold._response.answer import Answer, Json, as_object, filled, latest, result_text, without
from streamfold._types import ToolCall, Usage

_OF_THE_OLD_MODEL = ("thinking", "redacted_thinking", "tool_use")
"""What a model that declined leaves before a `fallback` block, and the next request must not have."""


def body(answers: list[Answer]) -> Json:
    answer, state = answers[0], answers[0].state
    if answer.last_record.get("type") == "message":
        return answer.last_record
    parts = [
        without(record, "type", "message", "delta") | as_object(record.get("message")) | as_object(record.get("delta"))
        for record in answer.records
    ]
    usage = latest(part.get("usage") for part in parts) | _counts(state.usage)
    head = {"id": state.id or "", "type": "message", "role": "assistant", "model": state.model or ""}
    return head | latest(parts) | head | {"content": _blocks(answer), "stop_reason": answer.reason, "usage": usage}


def _counts(usage: Usage) -> Json:
    """The fold knows which of the counts in a stream's events stand."""
    cache = {"cache_read_input_tokens": usage.cached_tokens, "cache_creation_input_tokens": usage.cache_write_tokens}
    known = {name: count for name, count in cache.items() if count is not None}
    uncached = max((usage.prompt_tokens or 0) - sum(known.values()), 0)
    return {"input_tokens": uncached, **known, "output_tokens": usage.completion_tokens or 0}


def _blocks(answer: Answer) -> list[Json]:
    """While a block of text or thinking is open, it holds a list of its pieces."""
    blocks: list[Json] = []
    current: dict[str, Json] = {}
    for tag, value, number in answer.in_order():
        if tag in ("text", "thinking"):
            if tag not in current:
                blocks.append(current.setdefault(tag, {"type": tag, tag: []}))
            current[tag][tag].append(value)
        elif tag == "block" and isinstance(value, dict):
            kind = str(value.get("type"))
            if kind in ("text", "thinking"):
                value[kind] = []
            elif kind.endswith("tool_use") and number is not None:
                value["input"] = answer.calls[number].arguments or {}
            blocks.append(value)
            current[kind] = value
        elif tag == "dropped" and blocks:
            current.pop(str(blocks.pop().get("type")), None)
        elif tag == "delta" and isinstance(value, dict) and blocks:
            _apply_delta(value, current, blocks[-1])
    return list(map(_closed, blocks))


def _closed(block: Json) -> Json:
    kind = block.get("type")
    if kind == "thinking":
        block.setdefault("signature", "")
    return block | {kind: "".join(block[kind])} if kind in ("text", "thinking") else block


def _apply_delta(delta: Json, current: dict[str, Json], last: Json) -> None:
    kind, fields = delta.get("type"), without(delta, "type", "text", "thinking")
    if kind == "citations_delta":
        block = current.get("text", last)
        if not isinstance(block.get("citations"), list):
            block["citations"] = []
        block["citations"].append(delta.get("citation"))
    elif kind == "signature_delta":
        current.get("thinking", last).update(fields)
    elif kind == "compaction_delta":
        current.get("compaction", last).update(fields)


def messages(answer: Answer) -> list[Json]:
    blocks, is_whole = _blocks(answer), answer.state.status == "complete"
    fallback = max((at for at, block in enumerate(blocks) if block.get("type") == "fallback"), default=0)
    waiting = Counter(str(call.id or "") for call in answer.to_send.values())
    answered = {str(block.get("tool_use_id")) for block in blocks}
    content = []
    for at, block in enumerate(blocks):
        kind, name = str(block.get("type")), str(block.get("id") or "")
        if at < fallback and kind in _OF_THE_OLD_MODEL:
            is_sent = False
        elif kind == "tool_use":
            is_sent, waiting[name] = waiting[name] > 0, waiting[name] - 1
        elif kind.endswith("tool_use"):
            is_sent = name in answered or (is_whole and at >= fallback)
        else:
            is_sent = kind != "thinking" or is_whole or bool(block["signature"])
        content += [block] * is_sent
    return [{"role": "assistant", "content": content}] if (content := _without_blank_texts(content)) else []


def _without_blank_texts(blocks: list[Json]) -> list[Json]:
    """The API refuses a text block that is only white space, so that goes to the next text, or else to the last."""
    kept, texts, spaces = list[Json](), list[Json](), ""
    for block in blocks:
        if block.get("type") != "text":
            kept.append(block)
        elif block["text"].strip():
            texts.append(block | {"text": spaces + block["text"]})
            kept.append(texts[-1])
            spaces = ""
        else:
            spaces += block["text"]
    for last in texts[-1:]:
        last["text"] += spaces
    return kept


def results(turn: list[Json], pairs: list[tuple[ToolCall, Any]]) -> list[Json]:
    return [{"role": "user", "content": [_result(call, result) for call, result in pairs]}]


def _result(call: ToolCall, result: Any) -> Json:
    block = {"type": "tool_result", "tool_use_id": call.id, "content": result_text(result)}
    return block | filled(toolset_name=call.namespace)
