"""Cohere's chat, version 2."""

from streamfold._response.answer import Answer, Json, filled, latest, without
from streamfold._response.bodies import chat


def body(answers: list[Answer]) -> Json:
    answer = answers[0]
    if "finish_reason" in answer.last_record:
        return answer.last_record
    head = {"id": answer.state.id or "", "message": _message(answer)}
    return head | latest(record.get("delta") for record in answer.records) | filled(logprobs=answer.logprobs)


def _message(answer: Answer) -> Json:
    plan: list[str] = []
    blocks: list[tuple[str, list[str]]] = []
    for tag, value, _ in answer.in_order():
        if tag == "block" and value in ("text", "thinking"):
            blocks.append((value, []))
        elif tag in ("text", "thinking"):
            if block := next((block for block in reversed(blocks[-2:]) if block[0] == tag), None):
                block[1].append(value)
            elif tag == "thinking" and answer.thinking_field == "tool_plan":
                plan.append(value)
            else:
                blocks.append((tag, [value]))
    calls = [chat.call_entry("function", call) for call in answer.to_send.values()]
    content = [{"type": kind, kind: "".join(pieces)} for kind, pieces in blocks if pieces]
    return {"role": "assistant"} | filled(
        content=content, tool_plan="".join(plan), tool_calls=calls, citations=answer.tagged("citation")
    )


def messages(answer: Answer) -> list[Json]:
    message = _message(answer)
    if "tool_calls" in message:
        return [message]
    return [without(message, "tool_plan")] if "content" in message else []


results = chat.results
