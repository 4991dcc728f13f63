"""Writes an answer as each server does, in the layouts of real captures."""

import json
import random
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import count
from typing import Any, NamedTuple

from benchmarks.answers import Answer, letters, tokens


class Chunk(NamedTuple):
    data: bytes
    text: str = ""
    """What it adds to the answer's text."""


Writer = Callable[[random.Random, Answer], Iterator[Chunk]]
compact = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode
_GO_ESCAPES = str.maketrans({"<": "\\u003c", ">": "\\u003e", "&": "\\u0026"})


def _ollama(rng: random.Random, answer: Answer, is_chat: bool) -> Iterator[Chunk]:
    ticks = count(3)
    answer = answer if is_chat else replace(answer, arguments=[])

    def chunk(text: str, extra: dict[str, Any], **end: Any) -> Chunk:
        seconds, fraction = divmod(answer.started_ns + next(ticks) * answer.token_ns + rng.randrange(10**6), 10**9)
        stamp = time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(seconds)) + f".{fraction:09}".rstrip("0").rstrip(".")
        body = {"message": {"role": "assistant", "content": text, **extra}} if is_chat else {"response": text, **extra}
        record = {"model": answer.model, "created_at": f"{stamp}Z", **body, "done": False, **end}
        return Chunk(f"{compact(record).translate(_GO_ESCAPES)}\n".encode(), text)

    yield from (chunk("", {"thinking": token}) for token in answer.thinking)
    yield from (chunk(token, {}) for token in answer.text)
    if answer.arguments:
        ticks = count(next(ticks) + len(answer.arguments) - 1)
        function = {"index": 0, "name": "search", "arguments": json.loads("".join(answer.arguments))}
        yield chunk("", {"tool_calls": [{"id": f"call_{letters(rng, 8)}", "function": function}]})
    context = {} if is_chat else {"context": rng.choices(range(50_000), k=answer.tokens + 30)}
    figures = {
        "total_duration": (answer.tokens + 3) * answer.token_ns,
        "load_duration": rng.randrange(answer.token_ns),
        "prompt_eval_count": answer.prompt_tokens,
        "prompt_eval_duration": 2 * answer.token_ns,
        "eval_count": answer.tokens,
        "eval_duration": answer.tokens * answer.token_ns,
    }
    yield chunk("", {}, done=True, done_reason="stop", **context, **figures)


def ollama_chat(rng: random.Random, answer: Answer) -> Iterator[Chunk]:
    return _ollama(rng, answer, is_chat=True)


def ollama_generate(rng: random.Random, answer: Answer) -> Iterator[Chunk]:
    return _ollama(rng, answer, is_chat=False)


def _head(rng: random.Random, answer: Answer, shape: str) -> dict[str, Any]:
    created = answer.started_ns // 10**9
    return {"id": f"chatcmpl-{letters(rng, 29)}", "object": shape, "created": created, "model": answer.model}


def _usage(answer: Answer) -> dict[str, Any]:
    prompt, completion = answer.prompt_tokens, answer.tokens
    return {
        "prompt_tokens": prompt,
        "completion_tokens": completion,
        "total_tokens": prompt + completion,
        "prompt_tokens_details": {"cached_tokens": 0, "audio_tokens": 0},
        "completion_tokens_details": {"reasoning_tokens": len(answer.thinking), "audio_tokens": 0},
    }


def _data(record: dict[str, Any], text: str = "") -> Chunk:
    return Chunk(f"data: {compact(record)}\n\n".encode(), text)


def _logprobs(rng: random.Random, token: str) -> dict[str, Any]:
    def entry(token: str) -> dict[str, Any]:
        return {"token": token, "logprob": -rng.expovariate(1), "bytes": list(token.encode())}

    return {"content": [entry(token) | {"top_logprobs": list(map(entry, tokens(rng, 2)))}], "refusal": None}


def openai_chat(rng: random.Random, answer: Answer, logprobs: bool = False) -> Iterator[Chunk]:
    head = _head(rng, answer, "chat.completion.chunk") | {"service_tier": "default", "system_fingerprint": "fp_5a1c07"}

    def chunk(choices: list[Any], text: str = "", usage: Any = None) -> Chunk:
        return _data(head | {"choices": choices, "usage": usage, "obfuscation": letters(rng, rng.randrange(16))}, text)

    def delta(reason: str | None = None, **fields: Any) -> Chunk:
        text = fields.get("content", "")
        scores = _logprobs(rng, text) if logprobs and text else None
        return chunk([{"index": 0, "delta": fields, "logprobs": scores, "finish_reason": reason}], text)

    yield delta(role="assistant", content="", refusal=None)
    yield from (delta(reasoning_content=token) for token in answer.thinking)
    yield from (delta(content=token) for token in answer.text)
    if answer.arguments:
        call = {"index": 0, "id": f"call_{letters(rng, 24)}", "type": "function"}
        yield delta(tool_calls=[call | {"function": {"name": "search", "arguments": ""}}])
        yield from (delta(tool_calls=[{"index": 0, "function": {"arguments": piece}}]) for piece in answer.arguments)
    yield delta("tool_calls" if answer.arguments else "stop")
    yield chunk([], usage=_usage(answer))
    yield Chunk(b"data: [DONE]\n\n")


def openai_completions(rng: random.Random, answer: Answer) -> Iterator[Chunk]:
    head = _head(rng, answer, "text_completion")
    for token, reason in [*((token, None) for token in answer.text), ("", "stop")]:
        yield _data(head | {"choices": [{"text": token, "index": 0, "logprobs": None, "finish_reason": reason}]}, token)
    yield _data(head | {"choices": [], "usage": _usage(answer)})
    yield Chunk(b"data: [DONE]\n\n")


def anthropic(rng: random.Random, answer: Answer) -> Iterator[Chunk]:
    def event(kind: str, text: str = "", **fields: Any) -> Chunk:
        padded = compact({"type": kind, **fields})[:-1] + " " * rng.randrange(16)
        return Chunk(f"event: {kind}\ndata: {padded}}}\n\n".encode(), text)

    usage = {"input_tokens": answer.prompt_tokens, "cache_creation_input_tokens": 0, "cache_read_input_tokens": 0}
    message = {"model": answer.model, "id": f"msg_{letters(rng, 24)}", "type": "message", "role": "assistant"}
    rest = {"content": [], "stop_reason": None, "stop_sequence": None, "usage": usage | {"output_tokens": 1}}
    yield event("message_start", message=message | rest)
    call = {"type": "tool_use", "id": f"toolu_{letters(rng, 24)}", "name": "search", "input": {}}
    blocks: list[tuple[dict[str, Any], str, str, list[str]]] = [
        ({"type": "thinking", "thinking": "", "signature": ""}, "thinking_delta", "thinking", answer.thinking),
        ({"type": "text", "text": ""}, "text_delta", "text", answer.text),
        (call, "input_json_delta", "partial_json", answer.arguments),
    ]
    for index, (block, kind, key, pieces) in enumerate(block for block in blocks if block[-1]):
        yield event("content_block_start", index=index, content_block=block)
        if index == 0:
            yield Chunk(b'event: ping\ndata: {"type": "ping"}\n\n')
        for piece in pieces:
            yield event("content_block_delta", piece * (key == "text"), index=index, delta={"type": kind, key: piece})
        if key == "thinking":
            signature = {"type": "signature_delta", "signature": letters(rng, 300)}
            yield event("content_block_delta", index=index, delta=signature)
        yield event("content_block_stop", index=index)
    end = {"stop_reason": "tool_use" if answer.arguments else "end_turn", "stop_sequence": None}
    yield event("message_delta", delta=end, usage=usage | {"output_tokens": answer.tokens})
    yield event("message_stop")


def openai_responses(rng: random.Random, answer: Answer) -> Iterator[Chunk]:
    numbers, output = count(), list[dict[str, Any]]()

    def event(name: str, adds: str = "", **fields: Any) -> Chunk:
        record = {"type": f"response.{name}", "sequence_number": next(numbers), **fields}
        return Chunk(f"event: response.{name}\ndata: {compact(record)}\n\n".encode(), adds)

    def item(start: dict[str, Any], name: str, pieces: list[str], end: dict[str, Any], **extra: Any) -> Iterator[Chunk]:
        start = {"id": f"item_{letters(rng, 50)}", "status": "in_progress", **start}
        place = {"item_id": start["id"], "output_index": len(output)}
        yield event("output_item.added", output_index=len(output), item=start)
        for piece in pieces:
            fields = place | {"delta": piece, **extra, "obfuscation": letters(rng, rng.randrange(16))}
            yield event(f"{name}.delta", piece * (name == "output_text"), **fields)
        yield event(f"{name}.done", **place, text="".join(pieces))
        output.append(start | {"status": "completed", **end})
        yield event("output_item.done", output_index=len(output) - 1, item=output[-1])

    head = {"id": f"resp_{letters(rng, 50)}", "object": "response", "created_at": answer.started_ns // 10**9}
    response = head | {"status": "in_progress", "error": None, "incomplete_details": None, "model": answer.model}
    response |= {"output": [], "reasoning": {"effort": "medium", "summary": None}, "temperature": 1, "usage": None}
    yield event("created", response=response)
    yield event("in_progress", response=response)
    if answer.thinking:
        summary = {"summary": [{"type": "summary_text", "text": "".join(answer.thinking)}]}
        yield from item({"type": "reasoning"}, "reasoning_summary_text", answer.thinking, summary, summary_index=0)
    content = {"content": [{"type": "output_text", "annotations": [], "logprobs": [], "text": "".join(answer.text)}]}
    message = {"type": "message", "content": [], "role": "assistant"}
    yield from item(message, "output_text", answer.text, content, content_index=0, logprobs=[])
    if answer.arguments:
        call = {"type": "function_call", "arguments": "", "call_id": f"call_{letters(rng, 24)}", "name": "search"}
        yield from item(call, "function_call_arguments", answer.arguments, {"arguments": "".join(answer.arguments)})
    usage = {"input_tokens": answer.prompt_tokens, "output_tokens": answer.tokens}
    yield event("completed", response=response | {"status": "completed", "output": output, "usage": usage})


def gemini(rng: random.Random, answer: Answer) -> Iterator[Chunk]:
    """Gemini sends a dozen tokens or so at a time."""
    parts: list[dict[str, Any]] = [
        {"text": "".join(pieces[at : at + 12]), **extra}
        for pieces, extra in ((answer.thinking, {"thought": True}), (answer.text, {}))
        for at in range(0, len(pieces), 12)
    ]
    if answer.arguments:
        call = {"name": "search", "args": json.loads("".join(answer.arguments))}
        parts.append({"functionCall": call, "thoughtSignature": letters(rng, 200)})
    names = {"modelVersion": answer.model, "responseId": letters(rng, 23)}
    for number, part in enumerate(parts, 1):
        end, written = {"finishReason": "STOP"} if number == len(parts) else {}, answer.tokens * number // len(parts)
        usage = {
            "promptTokenCount": answer.prompt_tokens,
            "candidatesTokenCount": written,
            "totalTokenCount": answer.prompt_tokens + written,
            "promptTokensDetails": [{"modality": "TEXT", "tokenCount": answer.prompt_tokens}],
        }
        candidate = {"content": {"parts": [part], "role": "model"}, **end, "index": 0}
        record = json.dumps({"candidates": [candidate], "usageMetadata": usage, **names}, ensure_ascii=False)
        yield Chunk(f"data: {record}\r\n\r\n".encode(), "" if "thought" in part else part.get("text", ""))


def bedrock_converse(rng: random.Random, answer: Answer) -> Iterator[Chunk]:
    """The dicts that boto3 yields, as `json.dumps` writes them."""

    def event(name: str, adds: str = "", **fields: Any) -> Chunk:
        return Chunk(f"{json.dumps({name: fields})}\n".encode(), adds)

    thought: list[dict[str, Any]] = [{"reasoningContent": {"text": token}} for token in answer.thinking]
    if thought:
        thought.append({"reasoningContent": {"signature": letters(rng, 300)}})
    said: list[dict[str, Any]] = [{"text": token} for token in answer.text]
    called: list[dict[str, Any]] = [{"toolUse": {"input": piece}} for piece in answer.arguments]
    yield event("messageStart", role="assistant")
    for index, deltas in enumerate(filter(None, (thought, said, called))):
        if deltas is called:
            call = {"toolUseId": f"tooluse_{letters(rng, 22)}", "name": "search"}
            yield event("contentBlockStart", start={"toolUse": call}, contentBlockIndex=index)
        for delta in deltas:
            yield event("contentBlockDelta", delta.get("text", ""), delta=delta, contentBlockIndex=index)
        yield event("contentBlockStop", contentBlockIndex=index)
    yield event("messageStop", stopReason="tool_use" if called else "end_turn")
    usage = {"inputTokens": answer.prompt_tokens, "outputTokens": answer.tokens}
    metrics = {"latencyMs": (answer.tokens + 3) * answer.token_ns // 10**6}
    yield event("metadata", usage=usage | {"totalTokens": sum(usage.values())}, metrics=metrics)


def cohere(rng: random.Random, answer: Answer) -> Iterator[Chunk]:
    def event(kind: str, adds: str = "", **fields: Any) -> Chunk:
        return Chunk(f"event: {kind}\ndata: {compact({'type': kind, **fields})}\n\n".encode(), adds)

    def part(kind: str, index: int, adds: str = "", **message: Any) -> Chunk:
        return event(kind, adds, index=index, delta={"message": message})

    message = {"role": "assistant", "content": [], "tool_plan": "", "tool_calls": [], "citations": []}
    yield event("message-start", id=letters(rng, 36), delta={"message": message})
    blocks = [("thinking", answer.thinking), ("text", answer.text)]
    for index, (kind, pieces) in enumerate(block for block in blocks if block[1]):
        yield part("content-start", index, content={"type": kind, kind: ""})
        yield from (part("content-delta", index, piece * (kind == "text"), content={kind: piece}) for piece in pieces)
        yield event("content-end", index=index)
    if answer.arguments:
        call = {"id": f"search_{letters(rng, 12)}", "type": "function", "function": {"name": "search", "arguments": ""}}
        yield part("tool-call-start", 0, tool_calls=call)
        for piece in answer.arguments:
            yield part("tool-call-delta", 0, tool_calls={"function": {"arguments": piece}})
        yield event("tool-call-end", index=0)
    counts = {"input_tokens": answer.prompt_tokens, "output_tokens": answer.tokens}
    reason = "TOOL_CALL" if answer.arguments else "COMPLETE"
    yield event("message-end", delta={"finish_reason": reason, "usage": {"billed_units": counts, "tokens": counts}})
    yield Chunk(b"data: [DONE]\n\n")


WRITERS: dict[str, Writer] = {
    "ollama-chat": ollama_chat,
    "ollama-generate": ollama_generate,
    "openai-chat": openai_chat,
    "openai-completions": openai_completions,
    "openai-responses": openai_responses,
    "anthropic": anthropic,
    "gemini": gemini,
    "bedrock-converse": bedrock_converse,
    "cohere": cohere,
}
