"""The jobs of an application behind an SDK."""

import json
import random
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import Any

import httpx2
import jiter
import openai

import streamfold
from benchmarks import inputs, wire
from benchmarks.answers import tokens
from benchmarks.timing import Job, seconds_for

_PIECE = 4
_SAMPLE = 100
"""Parsing 200 KB again on every piece takes most of a minute, so the peer does it on one piece in so many."""


def _partial_json(text: str, sample: int) -> Job:
    pieces = [text[at : at + _PIECE] for at in range(0, len(text), _PIECE)]
    data, ends = text.encode(), list(accumulate(len(piece.encode()) for piece in pieces))[::-sample]

    def ours(engine: Any) -> Any:
        feed = engine.PartialJSON().feed
        for piece in pieces:
            value = feed(piece)
        return value

    def again() -> Any:
        for end in reversed(ends):
            value = jiter.from_json(data[:end], partial_mode="trailing-strings")
        return value

    peer = "jiter" if sample == 1 else "jiter (sampled)"
    return Job(len(data), ours, {peer: again}, lambda value: value, times_reference=False, peer_sample=sample)


def small_objects(size: int, sample: int) -> Job:
    return _partial_json(json.dumps([{"id": n, "name": f"item {n}"} for n in range(size // 35)]), sample)


def long_string(size: int, seed: int) -> Job:
    return _partial_json(json.dumps({"text": "".join(tokens(random.Random(seed), size))[:size]}), _SAMPLE)


def openai_stream(size: int, seed: int, mean_tokens: int) -> Job:
    """From the call of the SDK to the last piece of text, with each event in an HTTP chunk of its own."""
    streams = [one.chunks for one in inputs.up_to(size, inputs.responses(wire.openai_chat, seed, mean_tokens))]

    def reply(request: httpx2.Request) -> httpx2.Response:
        chunks = streams[int(json.loads(request.content)["model"])]
        return httpx2.Response(200, headers={"content-type": "text/event-stream"}, content=iter(chunks))

    transport = httpx2.Client(transport=httpx2.MockTransport(reply))
    api = openai.OpenAI(api_key="dummy", base_url="http://127.0.0.1/v1", http_client=transport).chat.completions
    requests: list[Any] = [
        {"model": str(number), "messages": [{"role": "user", "content": "Hello"}]} for number in range(len(streams))
    ]

    def ours(engine: Any, request: Any) -> str:
        deltas = engine.stream(api.create(**request, stream=True))
        return "".join([delta.text for delta in deltas if delta.kind == "text"])

    def accumulated(request: Any) -> str:
        with api.stream(**request) as events:
            return "".join([event.delta for event in events if event.type == "content.delta"])

    total = sum(len(chunk) for one in streams for chunk in one)
    peers = {"openai's accumulator": lambda: list(map(accumulated, requests))}
    return Job(total, lambda engine: list(map(partial(ours, engine), requests)), dict(peers))


def transport_cost(size: int, seed: int) -> Iterator[tuple[str, str]]:
    """What recording adds to each chunk of a client's replies, their first and last lines included."""
    streams = [one.chunks for one in inputs.up_to(size, inputs.responses(wire.openai_chat, seed))]
    plain = httpx2.MockTransport(lambda request: httpx2.Response(200, content=iter(streams[int(request.content)])))

    def read(transport: httpx2.BaseTransport) -> None:
        with httpx2.Client(transport=transport) as client:
            for number in range(len(streams)):
                client.post("http://127.0.0.1/v1/chat/completions", content=str(number))

    with tempfile.TemporaryDirectory() as folder, streamfold.Recorder(Path(folder, "llm.log")) as recorder:
        rounds = [[seconds_for(partial(read, each)) for each in (plain, recorder.transport(plain))] for _ in range(7)]
    without, recorded = map(min, zip(*rounds, strict=True))
    yield "`recorder.transport`", f"{(recorded - without) / sum(map(len, streams)) * 1e6:.1f} µs a chunk"


def jobs(size: int, seed: int, outside: Path | None) -> Iterator[tuple[str, Callable[[], Job]]]:
    long = min(size // 10, 200_000)
    yield "`PartialJSON`: 200 KB of small objects", partial(small_objects, long, _SAMPLE)
    yield "`PartialJSON`: a string of 200 KB", partial(long_string, long, seed)
    yield "`PartialJSON`: 1 KB of small objects", partial(small_objects, 1000, 1)
    for count in (300, 3000):
        yield (
            f"`stream` against the SDK's accumulator: its stream, answers of {count:,} tokens",
            partial(openai_stream, size // 15, seed, count),
        )
