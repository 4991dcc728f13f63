"""What each API wants back in the next request, built from the values that the fold kept."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from streamfold._json import clean
from streamfold._types import ToolCall

Message = dict[str, Any]


class Answer(NamedTuple):
    text: str
    thinking: str
    refusal: str
    thinking_field: str | None
    calls: list[tuple[str, ToolCall]]
    """Each with its kind, the provider's own included."""
    kept: list[tuple[str, Any, int | None]]

    def tagged(self, tag: str, kind: type = object) -> list[Any]:
        return [value for other, value, _ in self.kept if other == tag and isinstance(value, kind)]

    def last(self, tag: str) -> Any:
        return next(filter(None, reversed(self.tagged(tag))), None)

    def in_order(self) -> Iterator[tuple[str, Any, int | None]]:
        """The kept values, and after them the thinking and the text that came last."""
        yield from self.kept
        for tag, whole in (("thinking", self.thinking), ("text", self.text)):
            if rest := whole[sum(map(len, self.tagged(tag))) :]:
                yield tag, rest, None


def _filled(**fields: Any) -> Message:
    return {name: value for name, value in fields.items() if value}


def _arguments_text(call: ToolCall) -> str:
    # Servers refuse blank arguments that they sent themselves.
    return call.raw_arguments if call.arguments else "{}"


def _ollama(answer: Answer) -> list[Message]:
    calls = answer.tagged("call")
    for sent, (_, call) in zip(calls, answer.calls, strict=False):
        sent["function"]["arguments"] = call.arguments
    return [{"role": "assistant", "content": answer.text, **_filled(thinking=answer.thinking, tool_calls=calls)}]


def _chat(answer: Answer) -> list[Message]:
    content = answer.text or (None if answer.calls or answer.refusal else "")
    message: Message = {"role": "assistant", "content": content, **_filled(refusal=answer.refusal)}
    if answer.thinking_field == "content" or answer.tagged("content_part"):
        message["content"] = _content_parts(answer)
    if answer.thinking_field not in (None, "content"):
        message[str(answer.thinking_field)] = answer.thinking
    for field, text_key in (("reasoning_details", "text"), ("thinking_blocks", "thinking")):
        message |= _filled(**{field: _joined(answer.tagged(field, list), text_key)})
    for field in ("reasoning_opaque", "extra_content"):
        message |= _filled(**{field: answer.last(field)})
    if audio_ids := [audio["id"] for audio in answer.tagged("audio", dict) if audio.get("id")]:
        message["audio"] = {"id": audio_ids[-1]}

    if answer.tagged("function_call") and len(answer.calls) == 1:
        _, call = answer.calls[0]
        return [message | {"function_call": {"name": call.name, "arguments": _arguments_text(call)}}]
    calls = [_chat_call(kind, call) for kind, call in answer.calls]
    for tag, piece, number in answer.kept:
        if tag == "call" and number is not None and number < len(calls):
            extras = {
                key: value for key, value in piece.items() if key not in ("index", "id", "type", "function", "custom")
            }
            calls[number] |= {key: value for key, value in extras.items() if value is not None}
    return [message | _filled(tool_calls=calls)]


def _chat_call(kind: str, call: ToolCall) -> Message:
    body = {"input": call.raw_arguments} if kind == "custom" else {"arguments": _arguments_text(call)}
    return {"id": call.id or "", "type": kind, kind: {"name": call.name, **body}}


def _content_parts(answer: Answer) -> list[Message]:
    """Mistral's form, in which thinking is a part of the content."""
    parts = []
    if answer.thinking_field == "content":
        signatures = _filled(signature=answer.last("thinking_signature"))
        parts.append({"type": "thinking", "thinking": [{"type": "text", "text": answer.thinking}], **signatures})
    if answer.text:
        parts.append({"type": "text", "text": answer.text})
    return parts + answer.tagged("content_part")


def _joined(lists: list[list[Any]], text_key: str) -> list[Message]:
    """Joins neighbouring pieces of one thought. Its signature may come alone and last."""
    groups: list[tuple[Message, list[str]]] = []
    for item in (item for items in lists for item in items if isinstance(item, dict)):
        is_text = item.get("type") in ("reasoning.text", "thinking")
        latest = groups[-1][0] if groups else {}
        fits = all(not latest.get(key) or not item.get(key) or latest[key] == item[key] for key in ("id", "signature"))
        if is_text and fits and (latest.get("type"), latest.get("index")) == (item["type"], item.get("index")):
            latest |= {key: value for key, value in item.items() if value and not latest.get(key)}
        else:
            groups.append((item, []))
        if is_text and isinstance(item.get(text_key), str):
            groups[-1][1].append(item[text_key])
    return [item | {text_key: clean("".join(texts))} if texts else item for item, texts in groups]


def _responses(answer: Answer) -> list[Message]:
    # Some backends leave the final output empty.
    items: list[Message] = max([*answer.tagged("output", list)[-1:], answer.tagged("item", dict)], key=len)
    items = [item for item in items if isinstance(item, dict)]
    if answer.text and not any(item.get("type") == "message" and item.get("content") for item in items):
        items.append({"type": "message", "role": "assistant", "content": answer.text})
    sent = [item.get("call_id") for item in items]
    return items + [
        {"type": "function_call", "call_id": call.id, "name": call.name, "arguments": _arguments_text(call)}
        for kind, call in answer.calls
        if kind == "function" and call.id not in sent
    ]


def _anthropic(answer: Answer) -> list[Message]:
    blocks: list[Message] = []
    latest: dict[str, Message] = {}
    for tag, value, number in answer.in_order():
        if tag in ("text", "thinking"):
            if tag not in latest:
                blocks.append(latest.setdefault(tag, {"type": tag, tag: ""}))
            latest[tag][tag] += value
        elif tag == "block" and isinstance(value, dict):
            kind = str(value.get("type"))
            if kind in ("text", "thinking"):
                value[kind] = ""
            elif kind.endswith("tool_use") and number is not None:
                value["input"] = answer.calls[number][1].arguments or {}
            blocks.append(value)
            latest[kind] = value
        elif tag == "delta" and isinstance(value, dict) and blocks:
            _apply_delta(value, latest, blocks[-1])
    if "thinking" in latest:
        latest["thinking"].setdefault("signature", "")
    # The API refuses an empty text block.
    return [
        {"role": "assistant", "content": [block for block in blocks if block.get("type") != "text" or block["text"]]}
    ]


def _apply_delta(delta: Message, latest: dict[str, Message], last: Message) -> None:
    kind = delta.pop("type", None)
    if kind == "citations_delta":
        block = latest.get("text", last)
        if not isinstance(block.get("citations"), list):
            block["citations"] = []
        block["citations"].append(delta.get("citation"))
    elif kind == "signature_delta":
        latest.get("thinking", last).update(delta)
    elif kind == "compaction_delta":
        latest.get("compaction", last).update(delta)


def _gemini(answer: Answer) -> list[Message]:
    parts: list[Message] = []
    calls: dict[int, Message] = {}
    for tag, value, number in answer.in_order():
        if tag in ("text", "thinking"):
            parts.append({"text": value, **_filled(thought=tag == "thinking")})
        elif tag == "part" and isinstance(value.get("functionCall"), dict) and number is not None:
            if number not in calls:
                parts.append(calls.setdefault(number, {}))
            _, call = answer.calls[number]
            calls[number] |= value | {
                "functionCall": {**_filled(id=call.id), "name": call.name, "args": call.arguments}
            }
        elif tag == "part":
            _take_back(clean(value.get("text") or ""), value.get("thought") is True, parts)
            parts.append(value)
    return [{"role": "model", "parts": parts}]


def _take_back(text: str, is_thought: bool, parts: list[Message]) -> None:
    """A signed part goes back as it came, so its text must leave the plain part that it was joined to."""
    for index in reversed(range(max(len(parts) - 2, 0), len(parts)) if text else ()):
        if parts[index].get("thought", False) == is_thought:
            parts[index]["text"] = parts[index]["text"].removesuffix(text)
            if not parts[index]["text"]:
                del parts[index]
            return


BUILDERS: dict[str | None, Callable[[Answer], list[Message]]] = {
    "ollama-chat": _ollama,
    "openai-chat": _chat,
    "openai-responses": _responses,
    "anthropic": _anthropic,
    "gemini": _gemini,
}
