"""OpenAI's chat completions with their dialects, and the legacy completions."""

from typing import Any

from streamfold._json import clean
from streamfold._response.answer import (
    Answer,
    Json,
    arguments_text,
    as_object,
    by_index,
    filled,
    grouped,
    joined_base64,
    latest,
    merged,
    objects_in,
    result_text,
    without,
)
from streamfold._types import ToolCall

_SENT_BACK = (
    *("role", "content", "refusal", "tool_calls", "function_call", "audio", "images", "extra_content"),
    *("reasoning_details", "thinking_blocks", "reasoning_items", "reasoning_opaque", "reasoning_encrypted"),
)
"""The fields of a message that some provider wants in the next request."""


def body(answers: list[Answer]) -> Json:
    state, records = answers[0].state, answers[0].records
    is_chat, last = state.format == "openai-chat", answers[0].last_record
    if state.record_count == 1 and all("delta" not in choice for choice in objects_in(last.get("choices"))):
        return last
    created = (state.started_at or 0) // 1_000_000
    head = {"id": state.id or "", "object": "chat.completion" if is_chat else "text_completion", "created": created}
    extras = merged([without(record, *head, "model", "choices", "usage", "obfuscation") for record in records])
    sent = by_index(records, "choices", "delta", "message", "text", "logprobs")
    choices = [merged(sent.get(str(answer.index), [])) | _choice(answer, is_chat) for answer in answers]
    return head | {"model": state.model or "", "choices": choices} | filled(usage=_usage(answers[0])) | dict(extras)


def _usage(answer: Answer) -> Json:
    sent = latest(as_object(record.get("x_groq")).get("usage") or record.get("usage") for record in answer.records)
    # The counts may have come only beside some text, or under a vendor's names.
    prompt, cached, completion, reasoning, *_ = answer.state.usage
    if sent or prompt is None or completion is None:
        return sent
    return {"prompt_tokens": prompt, "completion_tokens": completion, "total_tokens": prompt + completion} | filled(
        prompt_tokens_details=filled(cached_tokens=cached), completion_tokens_details=filled(reasoning_tokens=reasoning)
    )


def _choice(answer: Answer, is_chat: bool) -> Json:
    said = {"message": _message(answer)} if is_chat else {"text": answer.text}
    # A stream may end without a reason, but a body must have one.
    reason = answer.reason or ("tool_calls" if answer.to_send else "stop")
    return {"index": answer.index, **said, "logprobs": answer.logprobs, "finish_reason": reason}


def _message(answer: Answer) -> Json:
    content = answer.text or (None if answer.to_send or answer.refusal else "")
    message: Json = {"role": "assistant", "content": content} | filled(refusal=answer.refusal)
    if answer.thinking_field == "content" or answer.tagged("content_part"):
        message["content"] = _content_parts(answer)
    if answer.thinking_field not in (None, "content"):
        message[str(answer.thinking_field)] = answer.thinking
    pieces = grouped((tag[1:], value) for tag, value, _ in answer.kept if tag.startswith("."))
    return message | {field: _joined_field(field, values) for field, values in pieces.items()} | _calls(answer)


def _joined_field(field: str, values: list[Any]) -> Any:
    if field == "audio":
        return _audio(objects_in(values))
    if field in ("reasoning_details", "thinking_blocks"):
        thoughts = [item for value in values for item in objects_in(value)]
        return _joined_thoughts(thoughts, "text" if field == "reasoning_details" else "thinking")
    return merged(values)


def _audio(pieces: list[Json]) -> Json:
    def texts(key: str) -> list[str]:
        return [piece[key] for piece in pieces if isinstance(piece.get(key), str)]

    return latest(pieces) | {"data": joined_base64(texts("data")), "transcript": clean("".join(texts("transcript")))}


def _calls(answer: Answer) -> Json:
    if answer.tagged("function_call") and len(answer.to_send) == 1:
        (call,) = answer.to_send.values()
        return {"function_call": call_entry("function", call)["function"]}
    calls = {number: call_entry(answer.kinds[number], call) for number, call in answer.to_send.items()}
    for tag, piece, number in answer.kept:
        if tag == "call" and number is not None and number in calls:
            extras = without(piece, "index", "id", "type", "function", "custom")
            calls[number] |= {key: value for key, value in extras.items() if value is not None}
    return filled(tool_calls=list(calls.values()))


def call_entry(kind: str, call: ToolCall) -> Json:
    given = {"input": call.raw_arguments} if kind == "custom" else {"arguments": arguments_text(call)}
    return {"id": call.id or "", "type": kind, kind: {"name": call.name, **given}}


def _content_parts(answer: Answer) -> list[Json]:
    """Mistral's form, in which thinking is a part of the content."""
    parts = []
    if answer.thinking_field == "content":
        signatures = filled(signature=merged(answer.tagged("thinking_signature") or [None]))
        parts.append({"type": "thinking", "thinking": [{"type": "text", "text": answer.thinking}], **signatures})
    if answer.text:
        parts.append({"type": "text", "text": answer.text})
    return parts + answer.tagged("content_part")


def _joined_thoughts(items: list[Json], text_key: str) -> list[Json]:
    """Joins neighbouring pieces of one thought. Its signature may come alone and last."""
    groups: list[tuple[Json, list[str]]] = []
    for item in items:
        is_text = item.get("type") in ("reasoning.text", "thinking")
        last = groups[-1][0] if groups else {}
        fits = all(not last.get(key) or not item.get(key) or last[key] == item[key] for key in ("id", "signature"))
        if is_text and fits and (last.get("type"), last.get("index")) == (item["type"], item.get("index")):
            last |= {key: value for key, value in item.items() if value and not last.get(key)}
        else:
            groups.append((item, []))
        if is_text and isinstance(item.get(text_key), str):
            groups[-1][1].append(item[text_key])
    return [item | {text_key: clean("".join(texts))} if texts else item for item, texts in groups]


def messages(answer: Answer) -> list[Json]:
    whole = _message(answer)
    message = {field: value for field, value in whole.items() if field in (*_SENT_BACK, answer.thinking_field)}
    # Audio goes back as its id alone.
    if audio_id := as_object(message.pop("audio", None)).get("id"):
        message["audio"] = {"id": audio_id}
    return [message] if any(without(message, "role").values()) else []


def results(turn: list[Json], pairs: list[tuple[ToolCall, Any]]) -> list[Json]:
    if "function_call" in turn[0]:
        return [{"role": "function", "name": call.name, "content": result_text(result)} for call, result in pairs]
    return [{"role": "tool", "tool_call_id": call.id or "", "content": result_text(result)} for call, result in pairs]
