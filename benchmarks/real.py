"""Real responses of many providers, as logs, against a loop over msgspec's typed structs."""

import json
import lzma
import random
import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any

import msgspec

from benchmarks import parsers
from benchmarks.folds import Folded
from benchmarks.jobs import summaries
from benchmarks.timing import Job
from benchmarks.typed_folds import Record


class Usage(Record):
    completion_tokens: int | None = None
    output_tokens: int | None = None


class Message(Record):
    content: str | None = None
    reasoning_content: str | None = None
    reasoning: str | None = None


class Choice(Record):
    delta: Message | None = None
    message: Message | None = None


class Chat(Record):
    choices: list[Choice] = []  # noqa: RUF012
    usage: Usage | None = None


def chat(data: bytes) -> Folded:
    decode = msgspec.json.Decoder(Chat).decode
    text, thinking, tokens = [], [], None
    for line in data.split(b"\n"):
        if line[:7] == b"data: {":
            record = decode(line[6:])
            if record.usage:
                tokens = record.usage.completion_tokens
            if record.choices and (delta := record.choices[0].delta):
                if delta.content:
                    text.append(delta.content)
                if thought := delta.reasoning_content or delta.reasoning:
                    thinking.append(thought)
        elif line[:12] == b"data: [DONE]":
            yield "".join(text), "".join(thinking), tokens
            text, thinking, tokens = [], [], None


def whole_chat(records: Iterable[Chat]) -> Folded:
    for record in records:
        message, usage = record.choices[0].message, record.usage
        thinking = message.reasoning_content or message.reasoning or ""
        yield message.content or "", thinking, usage and usage.completion_tokens


class BlockDelta(Record):
    text: str = ""
    thinking: str = ""


class Anthropic(Record):
    delta: BlockDelta | None = None
    usage: Usage | None = None


def anthropic(records: Iterable[Anthropic]) -> Folded:
    text, thinking = [], []
    for record in records:
        if delta := record.delta:
            if delta.text:
                text.append(delta.text)
            elif record.usage:
                yield "".join(text), "".join(thinking), record.usage.output_tokens
                text, thinking = [], []
            else:
                thinking.append(delta.thinking)


class Body(Record):
    usage: Usage | None = None


class Event(Record):
    type: str
    delta: str = ""
    response: Body | None = None


def responses(records: Iterable[Event]) -> Folded:
    text, thinking = [], []
    for record in records:
        if record.type == "response.output_text.delta":
            text.append(record.delta)
        elif record.type in ("response.reasoning_summary_text.delta", "response.reasoning_text.delta"):
            thinking.append(record.delta)
        elif record.type in ("response.completed", "response.incomplete"):
            yield "".join(text), "".join(thinking), record.response.usage and record.response.usage.output_tokens
            text, thinking = [], []


def _loops(fold: Callable[[Iterable[Any]], Folded], kind: type) -> dict[str, Callable[[bytes], Folded]]:
    decoder = msgspec.json.Decoder(kind)
    each, many = parsers.each(decoder.decode), parsers.many(decoder.decode_lines)
    return {
        "msgspec (structs)": lambda data: fold(each(data)),
        "msgspec (structs, decode_lines)": lambda data: fold(many(data)),
    }


@cache
def _recordings(outside: Path) -> list[dict[str, Any]]:
    with lzma.open(outside / "open/field/recordings.jsonl.xz") as file:
        return list(map(json.loads, file))


def _job(outside: Path, name: str, is_stream: bool, loops: dict[str, Any], size: int, seed: int) -> Job:
    """Of the recordings that the loops fold rightly, shuffled."""
    bodies = []
    for case in _recordings(outside):
        body, expected = case["body"].encode(), case["expected"]
        if expected["format"] == name and "completion_tokens" in expected and (b"data: {" in body[:200]) == is_stream:
            body = (
                body.replace(b"\r\n", b"\n").strip() + b"\n\n" if is_stream else re.sub(rb"\s*\n\s*", b"", body) + b"\n"
            )
            try:
                folded = [
                    [(len(text), len(thought), count) for text, thought, count in loop(body)] for loop in loops.values()
                ]
            except msgspec.DecodeError, AttributeError:
                continue
            wanted = [(expected["text_length"], expected["thinking_length"], expected.get("completion_tokens"))]
            bodies += [body] * all(one == wanted for one in folded)
    rng, log = random.Random(seed), bytearray()
    while len(log) < size:
        for body in rng.sample(bodies, len(bodies)):
            log += body if len(log) < size else b""
    data = bytes(log)
    peers = {peer: partial(loop, data) for peer, loop in loops.items()}
    return Job(len(data), lambda engine: summaries(engine.iter_responses(data)), dict(peers))


def jobs(size: int, seed: int, outside: Path | None) -> Iterator[tuple[str, Callable[[], Job]]]:
    for label, name, is_stream, loops in [
        ("real streams: chat", "openai-chat", True, {"msgspec (structs)": chat}),
        ("real streams: Anthropic", "anthropic", True, _loops(anthropic, Anthropic)),
        ("real streams: Responses", "openai-responses", True, _loops(responses, Event)),
        ("real unstreamed chat bodies", "openai-chat", False, _loops(whole_chat, Chat)),
    ]:
        if outside:
            yield f"`iter_responses`, {label}", partial(_job, outside, name, is_stream, loops, size, seed)
