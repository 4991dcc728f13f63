"""Ollama's `/api/chat` and `/api/generate`."""

from typing import Any

from streamfold._response.answer import Answer, Json, as_object, filled, latest, result_text, without
from streamfold._types import ToolCall


def body(answers: list[Answer]) -> Json:
    answer = answers[0]
    done = latest(answer.records) | filled(logprobs=answer.logprobs)
    if answer.state.format == "ollama-chat":
        return done | {"message": _message(answer)}
    return done | {"response": answer.text} | filled(thinking=answer.thinking, tool_calls=_calls(answer))


def _calls(answer: Answer) -> list[Json]:
    return [
        sent | {"function": as_object(sent.get("function")) | {"arguments": answer.calls[number].arguments}}
        for tag, sent, number in answer.kept
        if tag == "call" and number is not None and number in answer.to_send
    ]


def _message(answer: Answer) -> Json:
    images = [image for some in answer.tagged("images", list) for image in some]
    return {"role": "assistant", "content": answer.text} | filled(
        thinking=answer.thinking, images=images, tool_calls=_calls(answer)
    )


def messages(answer: Answer) -> list[Json]:
    message = _message(answer)
    return [message] if any(without(message, "role").values()) else []


def results(turn: list[Json], pairs: list[tuple[ToolCall, Any]]) -> list[Json]:
    return [
        {"role": "tool", "content": result_text(result), "tool_name": call.name} | filled(tool_call_id=call.id)
        for call, result in pairs
    ]
