"""Gemini's `generateContent`."""

import re
from typing import Any

from streamfold._json import clean
from streamfold._response.answer import Answer, Json, by_index, filled, latest, merged, without
from streamfold._types import ToolCall

_USERS_OWN = ("args", "response", "partMetadata")
_ADDED_BY_THE_SDK = ("sdkHttpResponse", "automaticFunctionCallingHistory", "parsed")


def _on_the_wire(value: Any) -> Any:
    """A dump of Google's SDK has its names in snake_case, and nulls for what is absent."""
    if isinstance(value, list):
        return list(map(_on_the_wire, value))
    if not isinstance(value, dict):
        return value
    fields = {}
    for key, member in value.items():
        name = re.sub(r"_([a-z])", lambda match: match[1].upper(), key)
        if member is not None:
            fields[name] = member if name in _USERS_OWN else _on_the_wire(member)
    return fields


def body(answers: list[Answer]) -> Json:
    records = _on_the_wire(answers[0].records)
    sent = by_index(records, "candidates", "content")
    extras = merged([without(record, "candidates", "usageMetadata", *_ADDED_BY_THE_SDK) for record in records])
    candidates = [_candidate(answer, sent[str(answer.index)]) for answer in answers if str(answer.index) in sent]
    state, counts = answers[0].state, answers[0].state.usage
    # A chunk in mid-stream may have a count that the last one lacks.
    folded = filled(
        promptTokenCount=counts.prompt_tokens,
        candidatesTokenCount=(counts.completion_tokens or 0) - (counts.reasoning_tokens or 0),
        thoughtsTokenCount=counts.reasoning_tokens,
    )
    usage = latest([folded, *(record.get("usageMetadata") for record in records)])
    sent_prompt = usage.get("promptTokenCount")
    if isinstance(sent_prompt, int) and (counts.prompt_tokens or 0) > sent_prompt:
        usage.setdefault("toolUsePromptTokenCount", (counts.prompt_tokens or 0) - sent_prompt)
    names = filled(modelVersion=state.model, responseId=state.id)
    return filled(candidates=candidates, usageMetadata=usage) | dict(extras) | names


def _candidate(answer: Answer, sent: list[Json]) -> Json:
    final = filled(
        finishReason=answer.reason or "STOP",
        safetyRatings=latest(sent).get("safetyRatings"),
        logprobsResult=_on_the_wire(answer.logprobs),
    )
    return {"content": {"role": "model", "parts": _parts(answer)}, **merged(sent), **final}


def _parts(answer: Answer) -> list[Json]:
    parts: list[Json] = []
    calls: dict[int, Json] = {}
    for tag, value, number in answer.in_order():
        if tag in ("text", "thinking"):
            parts.append({"text": value, **filled(thought=tag == "thinking")})
        elif tag != "part":
            continue
        elif not isinstance((part := _on_the_wire(value)).get("functionCall"), dict) or number is None:
            _take_back(clean(str(part.get("text") or "")), part.get("thought") is True, parts)
            parts.append(part)
        elif call := answer.to_send.get(number):
            if number not in calls:
                parts.append(calls.setdefault(number, {}))
            calls[number] |= part | {"functionCall": {**filled(id=call.id), "name": call.name, "args": call.arguments}}
    return parts


def _take_back(text: str, is_thought: bool, parts: list[Json]) -> None:
    """A signed part goes back as it came, so its text must leave the plain part that it was joined to."""
    for index in reversed(range(max(len(parts) - 2, 0), len(parts)) if text else ()):
        if parts[index].get("thought", False) == is_thought and isinstance(parts[index].get("text"), str):
            parts[index]["text"] = parts[index]["text"].removesuffix(text)
            if not parts[index]["text"]:
                del parts[index]
            return


def messages(answer: Answer) -> list[Json]:
    parts = _parts(answer)
    return [{"role": "model", "parts": parts}] if parts else []


def results(turn: list[Json], pairs: list[tuple[ToolCall, Any]]) -> list[Json]:
    return [{"role": "user", "parts": [_result(call, result) for call, result in pairs]}]


def _result(call: ToolCall, result: Any) -> Json:
    response = result if isinstance(result, dict) else {"result": result}
    return {"functionResponse": {**filled(id=call.id), "name": call.name, "response": response}}
