"""OpenAI's Responses."""

from __future__ import annotations

from collections import Counter
from typing import Any

from streamfold._json import clean
from streamfold._response.answer import (
    Answer,
    Json,
    arguments_text,
    as_object,
    filled,
    joined_base64,
    objects_in,
    result_text,
)
from streamfold._types import ToolCall

_CALLS = ("function_call", "custom_tool_call", "mcp_approval_request")


def body(answers: list[Answer]) -> Json:
    answer = answers[0]
    audio = filled(
        data=joined_base64(answer.tagged("audio_data", str)),
        transcript=clean("".join(answer.tagged("audio_transcript", str))),
    )
    whole = {"object": "response", "status": "completed"} | _final(answer)
    return whole | {"output": _output(answer)} | filled(audio=audio)


def _final(answer: Answer) -> Json:
    last = answer.records[-1]
    return as_object(last.get("response")) or (last if last.get("object") == "response" else {})


def _id_of(item: Json) -> str:
    return str(item.get("id") if item.get("type") == "mcp_approval_request" else item.get("call_id"))


def _output(answer: Answer) -> list[Json]:
    # Some backends leave the final output, or a part of it, empty.
    items = max(objects_in(_final(answer).get("output")), answer.tagged("item", dict), key=len)
    said = [part for item in items if item.get("type") == "message" for part in objects_in(item.get("content"))]
    if rest := answer.text[sum(len(str(part.get("text") or "")) for part in said) :]:
        items.append(
            {
                "type": "message",
                "role": "assistant",
                "content": [{"type": "output_text", "text": rest, "annotations": []}],
            }
        )
    unsent = {str(call.id): call for number, call in answer.to_send.items() if answer.kinds[number] == "function"}
    for item in items:
        call = unsent.pop(_id_of(item), None)
        if call and item.get("type") == "function_call" and item.get("arguments") in (None, "", "{}"):
            item["arguments"] = arguments_text(call)
    return items + [
        {"type": "function_call", "call_id": call.id, "name": call.name, "arguments": arguments_text(call)}
        | filled(namespace=call.namespace)
        for call in unsent.values()
    ]


def messages(answer: Answer) -> list[Json]:
    waiting = Counter(str(call.id) for call in answer.to_send.values())
    not_for_client = {str(call.id) for call, kind in zip(answer.calls, answer.kinds, strict=True) if kind == "server"}
    left_out = {str(call.id) for call in answer.calls} - not_for_client
    items = []
    for item in _output(answer):
        name, is_call = _id_of(item), item.get("type") in _CALLS or str(item.get("type")).endswith("_call")
        if not is_call or name not in left_out or waiting[name] > 0:
            items.append(item)
            waiting[name] -= is_call
    # The API refuses reasoning without the item that followed it.
    while answer.state.status != "complete" and items and items[-1].get("type") == "reasoning":
        items.pop()
    return items


def results(turn: list[Json], pairs: list[tuple[ToolCall, Any]]) -> list[Json]:
    kinds = {_id_of(item): str(item.get("type")) for item in turn}
    return [_result(kinds.get(str(call.id), "function_call"), call.id, result) for call, result in pairs]


def _result(kind: str, call_id: str | None, result: Any) -> Json:
    if kind == "mcp_approval_request":
        if not isinstance(result, bool):
            raise TypeError(f"the result of an approval request must be True or False, not {type(result).__name__}")
        return {"type": "mcp_approval_response", "approval_request_id": call_id, "approve": result}
    if kind == "tool_search_call":
        return {"type": "tool_search_output", "call_id": call_id, "execution": "client", "tools": result}
    output = {"type": f"{kind}_output", "call_id": call_id, "output": result_text(result) if kind in _CALLS else result}
    required: dict[str, Json] = {
        "local_shell_call": {"id": call_id},
        "apply_patch_call": {"status": "completed"},
        "video_read_call": {"execution": "client", "status": "completed"},
    }
    return output | required.get(kind, {})
