"""The jobs that run in memory, on one core."""

import asyncio
import codecs
import gzip
import io
import json
import random
from collections import deque
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from compression import zstd
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any, get_args, get_type_hints

import httpx_sse._decoders
import msgspec
import openai._streaming
import orjson
from openai._models import construct_type
from openai.lib.streaming.chat import ChatCompletionStreamState
from openai.types.chat import ChatCompletionChunk

from benchmarks import folds, inputs, parsers, typed_folds, wire
from benchmarks.answers import Answer, answers
from benchmarks.timing import Job


def summaries(responses: Iterable[Any]) -> folds.Folded:
    return ((response.text, response.thinking, response.usage.completion_tokens) for response in responses)


def log_of(name: str, size: int, seed: int, mean_tokens: int = 300) -> bytes:
    return inputs.joined(inputs.up_to(size, inputs.responses(wire.WRITERS[name], seed, mean_tokens)))


def _fold_job(data: bytes, name: str, prepare: Callable[[bytes], bytes] = bytes) -> Job:
    fold, typed_fold = getattr(folds, name), getattr(typed_folds, name)
    decoder = msgspec.json.Decoder(get_args(get_type_hints(typed_fold)["records"])[0])
    loops = {name: (fold, parse) for name, parse in parsers.MAPPINGS.items()}
    loops["msgspec (structs)"] = typed_fold, parsers.each(decoder.decode)
    loops["msgspec (structs, decode_lines)"] = typed_fold, parsers.many(decoder.decode_lines)
    peers = {name: partial(lambda fold, parse: fold(parse(prepare(data))), *loop) for name, loop in loops.items()}
    return Job(len(data), lambda engine: summaries(engine.iter_responses(data)), dict(peers), sorted)


def responses(name: str, size: int, seed: int, mean_tokens: int = 300) -> Job:
    return _fold_job(log_of(name, size, seed, mean_tokens), name.replace("-", "_"))


def logprobs(size: int, seed: int) -> Job:
    written = inputs.responses(partial(wire.openai_chat, logprobs=True), seed)
    return _fold_job(inputs.joined(inputs.up_to(size, written)), "openai_chat")


def interleaved(size: int, seed: int) -> Job:
    written = inputs.up_to(size, inputs.responses(wire.openai_chat, seed))
    return _fold_job(inputs.interleaved(written, 16, seed), "openai_interleaved")


def with_heads(size: int, seed: int) -> Job:
    head = b"HTTP/1.1 200 OK\r\nContent-Type: application/x-ndjson\r\nDate: Mon, 05 Oct 2026 09:00:00 GMT\r\n"
    head += b"Transfer-Encoding: chunked\r\n\r\n"
    data = b"".join(head + inputs.joined([one]) for one in inputs.up_to(size, inputs.responses(wire.ollama_chat, seed)))
    return _fold_job(data, "ollama_chat", lambda data: data.replace(head, b""))


def values(data: bytes, reader: str = "iter_ndjson", keep: Callable[[Any], Any] = iter) -> Job:
    peers = {name: partial(lambda parse: keep(parse(data)), parse) for name, parse in parsers.VALUES.items()}
    return Job(len(data), lambda engine: keep(getattr(engine, reader)(data)), dict(peers))


def events(size: int, seed: int) -> Job:
    data = log_of("openai-chat", size, seed)
    chunks = [data[at : at + 65536] for at in range(0, len(data), 65536)]

    def with_httpx_sse() -> Iterator[Any]:
        lines, decoder = httpx_sse._decoders.SSELineDecoder(), httpx_sse._decoders.SSEDecoder()
        for text in codecs.iterdecode(chunks, "utf-8"):
            yield from filter(None, map(decoder.decode, lines.decode(text)))

    peers = {"httpx-sse": with_httpx_sse, "openai": lambda: openai._streaming.SSEDecoder().iter_bytes(iter(chunks))}
    return Job(len(data), lambda engine: engine.iter_sse(chunks), peers, lambda events: [one.data for one in events])


def _by_hand(chunks: Iterable[bytes]) -> str:
    pending, text = b"", []
    for chunk in chunks:
        *lines, pending = (pending + chunk).split(b"\n")
        for line in lines:
            if line[:7] == b"data: {" and (choices := orjson.loads(line[6:])["choices"]):
                text.append(choices[0]["delta"].get("content") or "")
    return "".join(text)


async def _by_hand_async(chunks: AsyncIterator[bytes]) -> str:
    pending, text = b"", []
    async for chunk in chunks:
        *lines, pending = (pending + chunk).split(b"\n")
        for line in lines:
            if line[:7] == b"data: {" and (choices := orjson.loads(line[6:])["choices"]):
                text.append(choices[0]["delta"].get("content") or "")
    return "".join(text)


def _with_sdk(chunks: Iterable[bytes]) -> str:
    state: Any = ChatCompletionStreamState()
    for event in openai._streaming.SSEDecoder().iter_bytes(iter(chunks)):
        if event.data != "[DONE]":
            state.handle_chunk(construct_type(type_=ChatCompletionChunk, value=event.json()))
    return str(state.current_completion_snapshot.choices[0].message.content)


def live(size: int, seed: int, peer: str = "orjson") -> Job:
    streams = [one.chunks for one in inputs.up_to(size, inputs.responses(wire.openai_chat, seed))]
    loop = _by_hand if peer == "orjson" else _with_sdk

    def ours(engine: Any) -> list[str]:
        return ["".join([delta.text for delta in engine.stream(one) if delta.kind == "text"]) for one in streams]

    return Job(sum(len(chunk) for one in streams for chunk in one), ours, {peer: lambda: list(map(loop, streams))})


def live_async(size: int, seed: int) -> Job:
    streams = [one.chunks for one in inputs.up_to(size, inputs.responses(wire.openai_chat, seed))]

    async def arriving(chunks: list[bytes]) -> AsyncIterator[bytes]:
        for chunk in chunks:
            yield chunk

    async def with_engine(engine: Any, chunks: AsyncIterator[bytes]) -> str:
        return "".join([delta.text async for delta in engine.stream(chunks) if delta.kind == "text"])

    async def each(read: Any, texts: list[str]) -> None:
        texts += [await read(arriving(one)) for one in streams]

    def run(read: Any) -> list[str]:
        # `asyncio.run` would take the repr of a result.
        texts: list[str] = []
        asyncio.run(each(read, texts))
        return texts

    total = sum(len(chunk) for one in streams for chunk in one)
    return Job(total, lambda engine: run(partial(with_engine, engine)), {"orjson": lambda: run(_by_hand_async)})


def long_argument(size: int, seed: int) -> Job:
    whole = wire.compact({"items": [{"n": number} for number in range(size // 11)]})
    pieces = [whole[at : at + 4] for at in range(0, len(whole), 4)]
    chunks = [chunk.data for chunk in wire.anthropic(random.Random(seed), Answer("m", [], [], pieces, 1, 0, 1))]

    def ours(engine: Any) -> list[Any]:
        stream = engine.stream(chunks)
        deque(stream, maxlen=0)
        return [stream.response.tool_calls[0].arguments]

    def by_hand() -> list[Any]:
        records = (orjson.loads(chunk.split(b"\n")[1][6:]) for chunk in chunks)
        return [json.loads("".join([record.get("delta", {}).get("partial_json", "") for record in records]))]

    return Job(sum(map(len, chunks)), ours, {"orjson": by_hand})


def one_short(name: str, size: int, seed: int) -> Job:
    rng, count = random.Random(seed), 11 if name == "ollama-chat" else 9
    plain = (answer for answer in answers(rng) if len(answer.text) >= count)
    shortened = (replace(answer, thinking=[], text=answer.text[:count], arguments=[]) for answer in plain)
    streams = [
        b"".join(chunk.data for chunk in wire.WRITERS[name](rng, one)) for one in islice(shortened, size // 2500)
    ]

    def ollama(data: bytes) -> str:
        return "".join([orjson.loads(line)["message"]["content"] for line in data.splitlines()])

    def chat(data: bytes) -> str:
        records = [orjson.loads(line[6:]) for line in data.split(b"\n\n")[:-2]]
        return "".join([choice["delta"].get("content", "") for record in records for choice in record["choices"]])

    peers = {"orjson": lambda: list(map(ollama if name == "ollama-chat" else chat, streams))}
    return Job(sum(map(len, streams)), lambda engine: [engine.collect(data).text for data in streams], dict(peers))


def compressed(compression: str, size: int, seed: int) -> Job:
    data, library = log_of("ollama-chat", size, seed), gzip if compression == "gzip" else zstd
    packed = gzip.compress(data, 6) if compression == "gzip" else zstd.compress(data)
    peers = {"decompressing alone": lambda: iter(partial(library.open(io.BytesIO(packed)).read1, 256 * 1024), b"")}
    return Job(len(data), lambda engine: summaries(engine.iter_responses(packed)), dict(peers), lambda result: None)
