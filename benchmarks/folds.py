"""The loops that one would write by hand over dicts or lazy views. `typed_folds.py` has them over structs.

Each gives a response's text, its thinking and its count of output tokens. They leave out tool calls and
every check, which can only favour them.
"""

from collections.abc import Iterable, Iterator
from typing import Any

Folded = Iterator[tuple[str, str, int | None]]


def ollama_chat(records: Iterable[Any]) -> Folded:
    text, thinking = [], []
    for record in records:
        message = record["message"]
        if piece := message["content"]:
            text.append(piece)
        elif piece := message.get("thinking"):
            thinking.append(piece)
        if record["done"]:
            yield "".join(text), "".join(thinking), record["eval_count"]
            text, thinking = [], []


def ollama_generate(records: Iterable[Any]) -> Folded:
    text, thinking = [], []
    for record in records:
        if piece := record["response"]:
            text.append(piece)
        elif piece := record.get("thinking"):
            thinking.append(piece)
        if record["done"]:
            yield "".join(text), "".join(thinking), record["eval_count"]
            text, thinking = [], []


def openai_chat(records: Iterable[Any]) -> Folded:
    text, thinking = [], []
    for record in records:
        if choices := record["choices"]:
            delta = choices[0]["delta"]
            if piece := delta.get("content"):
                text.append(piece)
            elif piece := delta.get("reasoning_content"):
                thinking.append(piece)
        else:
            yield "".join(text), "".join(thinking), record["usage"]["completion_tokens"]
            text, thinking = [], []


def openai_interleaved(records: Iterable[Any]) -> Folded:
    open_now: dict[str, tuple[list[str], list[str]]] = {}
    for record in records:
        if choices := record["choices"]:
            delta = choices[0]["delta"]
            if piece := delta.get("content"):
                open_now[record["id"]][0].append(piece)
            elif piece := delta.get("reasoning_content"):
                open_now[record["id"]][1].append(piece)
            elif "role" in delta:
                open_now[record["id"]] = [], []
        else:
            text, thinking = open_now.pop(record["id"])
            yield "".join(text), "".join(thinking), record["usage"]["completion_tokens"]


def openai_completions(records: Iterable[Any]) -> Folded:
    text = []
    for record in records:
        if choices := record["choices"]:
            text.append(choices[0]["text"])
        else:
            yield "".join(text), "", record["usage"]["completion_tokens"]
            text = []


def anthropic(records: Iterable[Any]) -> Folded:
    text, thinking = [], []
    for record in records:
        kind = record["type"]
        if kind == "content_block_delta":
            delta = record["delta"]
            if piece := delta.get("text"):
                text.append(piece)
            elif piece := delta.get("thinking"):
                thinking.append(piece)
        elif kind == "message_delta":
            yield "".join(text), "".join(thinking), record["usage"]["output_tokens"]
            text, thinking = [], []


def openai_responses(records: Iterable[Any]) -> Folded:
    text, thinking = [], []
    for record in records:
        kind = record["type"]
        if kind == "response.output_text.delta":
            text.append(record["delta"])
        elif kind == "response.reasoning_summary_text.delta":
            thinking.append(record["delta"])
        elif kind == "response.completed":
            yield "".join(text), "".join(thinking), record["response"]["usage"]["output_tokens"]
            text, thinking = [], []


def gemini(records: Iterable[Any]) -> Folded:
    text, thinking = [], []
    for record in records:
        candidate = record["candidates"][0]
        for part in candidate["content"]["parts"]:
            (thinking if "thought" in part else text).append(part.get("text", ""))
        if "finishReason" in candidate:
            yield "".join(text), "".join(thinking), record["usageMetadata"]["candidatesTokenCount"]
            text, thinking = [], []
