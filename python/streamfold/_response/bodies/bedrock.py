"""Amazon Bedrock's Converse. Bytes stay in base64, as they are on the wire."""

from typing import Any

from streamfold._response.answer import (
    Answer,
    Json,
    Kept,
    as_object,
    filled,
    joined_base64,
    latest,
    objects_in,
    result_text,
    without,
)
from streamfold._types import ToolCall


def body(answers: list[Answer]) -> Json:
    answer = answers[0]
    if "output" in answer.last_record:
        return without(answer.last_record, "ResponseMetadata")
    message = {"role": "assistant", "content": _content(answer)}
    return {"output": {"message": message}} | latest(event for record in answer.records for event in record.values())


def _content(answer: Answer) -> list[Json]:
    """A block's pieces are gathered up to its end. In a whole body, the block itself comes first.

    Half an image or half a result is of no use, so a cut leaves it out.
    """
    groups: list[list[Kept]] = [[]]
    for tag, value, number in answer.in_order():
        if tag in ("block", "stop"):
            groups.append([])
        groups[-1].append((tag, value, number))
    blocks = [block for group in groups[:-1] for block in _blocks_of(group, answer)]
    last, is_whole = _blocks_of(groups[-1], answer), answer.state.status == "complete"
    return blocks + [block for block in last if is_whole or not block.keys() & {"image", "toolResult"}]


def _blocks_of(group: list[Kept], answer: Answer) -> list[Json]:
    tag, start, number = group[0] if group else ("", None, None)
    start = as_object(start) if tag == "block" else {}
    is_call, calls = bool(start.get("toolUse")), []
    if is_call and number is not None and (number in answer.to_send or answer.kinds[number] == "server"):
        calls = [{"toolUse": as_object(start["toolUse"]) | {"input": answer.calls[number].arguments or {}}}]
    if "output" in answer.last_record:
        return [start] if start and not is_call else calls
    text, thinking = ("".join(value for tag, value, _ in group if tag == kind) for kind in ("text", "thinking"))
    deltas = [as_object(value) for tag, value, _ in group if tag == "delta"]
    return [*calls, *_reasoning(thinking, deltas), *_said(text, deltas), *_other(start, deltas)]


def _reasoning(thinking: str, deltas: list[Json]) -> list[Json]:
    def pieces(key: str) -> list[str]:
        return [str(piece) for delta in deltas if (piece := as_object(delta.get("reasoningContent")).get(key))]

    signed = filled(signature="".join(pieces("signature")))
    forms = filled(
        reasoningText=(thinking or signed) and {"text": thinking, **signed},
        redactedContent=joined_base64(pieces("redactedContent")),
    )
    return [{"reasoningContent": {name: form}} for name, form in forms.items()]


def _said(text: str, deltas: list[Json]) -> list[Json]:
    if citations := [delta["citation"] for delta in deltas if delta.get("citation")]:
        return [{"citationsContent": {**filled(content=text and [{"text": text}]), "citations": citations}}]
    return [{"text": text}] if text else []


def _other(start: Json, deltas: list[Json]) -> list[Json]:
    if result := as_object(start.get("toolResult")):
        content = [item for delta in deltas for item in objects_in(delta.get("toolResult"))]
        return [{"toolResult": result | {"content": content}}]
    if image := as_object(start.get("image")):
        sources = [as_object(as_object(delta.get("image")).get("source")) for delta in deltas]
        data = joined_base64([str(source["bytes"]) for source in sources if source.get("bytes")])
        return [{"image": image | {"source": latest(sources) | filled(bytes=data)}}]
    return []


def messages(answer: Answer) -> list[Json]:
    def is_unfinished_thought(block: Json) -> bool:
        thought = as_object(as_object(block.get("reasoningContent")).get("reasoningText"))
        return answer.state.status != "complete" and bool(thought) and not thought.get("signature")

    content = [block for block in _content(answer) if block != {"text": ""} and not is_unfinished_thought(block)]
    return [{"role": "assistant", "content": content}] if content else []


def results(turn: list[Json], pairs: list[tuple[ToolCall, Any]]) -> list[Json]:
    return [{"role": "user", "content": [_result(call, result) for call, result in pairs]}]


def _result(call: ToolCall, result: Any) -> Json:
    content = {"json": result} if isinstance(result, dict) else {"text": result_text(result)}
    return {"toolResult": {"toolUseId": call.id, "content": [content]}}
