"""Cohere's chat, version 2."""

from __future__ import annotations

from typing import Any

from streamfold._response.answer import (
    Answer,
    Json,
    arguments_text,
    filled,
    latest,
    result_text,
)
from streamfold._types import ToolCall


def body(answers: list[Answer]) -> Json:
    answer = answers[0]
    if "finish_reason" in answer.last_record:
        return answer.last_record
    head = {"id": answer.state.id or "", "message": _message(answer)}
    return head | latest(record.get("delta") for record in answer.records) | filled(logprobs=answer.tagged("logprobs"))


def _message(answer: Answer) -> Json:
    plan: str = ""
    content: list[Json] = []
    for tag, value, _ in answer.in_order():
        if tag == "block" and value in ("text", "thinking"):
            content.append({"type": value, value: ""})
        elif tag in ("text", "thinking"):
            if block := next((block for block in reversed(content[-2:]) if block["type"] == tag), None):
                block[tag] += value
            elif tag == "thinking" and answer.thinking_field == "tool_plan":
                plan += value
            else:
                content.append({"type": tag, tag: value})
    calls = [
        {"id": call.id or "", "type": "function", "function": {"name": call.name, "arguments": arguments_text(call)}}
        for call in answer.to_send.values()
    ]
    content = [block for block in content if block[block["type"]]]
    return {"role": "assistant"} | filled(
        content=content, tool_plan=plan, tool_calls=calls, citations=answer.tagged("citation")
    )


def messages(answer: Answer) -> list[Json]:
    message = _message(answer)
    return [message] if "content" in message or "tool_calls" in message else []


def results(turn: list[Json], pairs: list[tuple[ToolCall, Any]]) -> list[Json]:
    return [{"role": "tool", "tool_call_id": call.id or "", "content": result_text(result)} for call, result in pairs]
