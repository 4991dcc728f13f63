"""OpenAI's Responses."""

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

_WITH_TEXT_RESULTS = ("function_call", "custom_tool_call", "local_shell_call", "apply_patch_call")


def body(answers: list[Answer]) -> Json:
    answer = answers[0]
    audio = filled(
        data=joined_base64(answer.tagged("audio_data", str)),
        transcript=clean("".join(answer.tagged("audio_transcript", str))),
    )
    items = _items(answer)
    if rest := _text_in_no_item(answer, items):
        content = [{"type": "output_text", "text": rest, "annotations": []}]
        items.append({"type": "message", "role": "assistant", "content": content})
    whole = {"object": "response", "status": "completed"} | _final(answer)
    return whole | {"output": items + _calls_in_no_item(answer, items)} | filled(audio=audio)


def _final(answer: Answer) -> Json:
    last = answer.records[-1]
    return as_object(last.get("response")) or (last if last.get("object") == "response" else {})


def _is_call(item: Json) -> bool:
    return str(item.get("type")).endswith(("_call", "_approval_request"))


def _id_of(item: Json) -> str:
    return str(item.get("id" if item.get("type") == "mcp_approval_request" else "call_id") or "")


def _items(answer: Answer) -> list[Json]:
    """Some backends leave the final output empty, or a part of it, or a call's arguments."""
    items = max(objects_in(_final(answer).get("output")), answer.tagged("item", dict), key=len)
    calls = {call.id or "": call for call in answer.to_send.values()}
    for item in items:
        is_blank = item.get("type") == "function_call" and item.get("arguments") in (None, "", "{}")
        if is_blank and (call := calls.get(_id_of(item))):
            item["arguments"] = arguments_text(call)
    return items


def _text_in_no_item(answer: Answer, items: list[Json]) -> str:
    said = [part for item in items if item.get("type") == "message" for part in objects_in(item.get("content"))]
    return answer.text[sum(len(clean(str(part.get("text") or ""))) for part in said) :]


def _calls_in_no_item(answer: Answer, items: list[Json]) -> list[Json]:
    listed = set(map(_id_of, filter(_is_call, items)))
    return [
        {"type": "function_call", "call_id": call.id or "", "name": call.name, "arguments": arguments_text(call)}
        | filled(namespace=call.namespace)
        for number, call in answer.to_send.items()
        if answer.kinds[number] == "function" and (call.id or "") not in listed
    ]


def messages(answer: Answer) -> list[Json]:
    waiting = Counter(call.id or "" for call in answer.to_send.values())
    of_the_client = {call.id for call, kind in zip(answer.calls, answer.kinds, strict=True) if kind != "server"}
    finished, items = _items(answer), []
    for item in finished:
        name = _id_of(item)
        if _is_call(item) and name in of_the_client:
            waiting[name] -= 1
            if waiting[name] < 0:
                continue
        items.append(item)
    # The API refuses reasoning without the item that followed it.
    while answer.state.status != "complete" and items and items[-1].get("type") == "reasoning":
        items.pop()
    # Without an id, an answer can only go back as plain text.
    if rest := _text_in_no_item(answer, finished):
        items.append({"type": "message", "role": "assistant", "content": rest})
    return items + _calls_in_no_item(answer, finished)


def results(turn: list[Json], pairs: list[tuple[ToolCall, Any]]) -> list[Json]:
    items = {_id_of(item): item for item in turn if _is_call(item)}
    return [_result(items.get(call.id or "", {}), call.id or "", result) for call, result in pairs]


def _result(item: Json, call_id: str, result: Any) -> Json:
    kind = item.get("type", "function_call")
    if kind == "mcp_approval_request":
        if not isinstance(result, bool):
            raise TypeError(f"the result of an approval request must be True or False, not {type(result).__name__}")
        return {"type": "mcp_approval_response", "approval_request_id": call_id, "approve": result}
    if kind == "tool_search_call":
        return {"type": "tool_search_output", "call_id": call_id, "execution": "client", "tools": result}
    required: dict[str, Json] = {
        "local_shell_call": {"id": call_id},
        "apply_patch_call": {"status": "completed"},
        "video_read_call": {"execution": "client", "status": "completed"},
    }
    output = result_text(result) if kind in _WITH_TEXT_RESULTS else result
    # `caller` leads the result to the program that made the call.
    extras = required.get(kind, {}) | filled(caller=item.get("caller"))
    return {"type": f"{kind}_output", "call_id": call_id, "output": output, **extras}
