"""Logs under a prefix or in an envelope, and recording."""

import json
import tempfile
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from benchmarks import inputs, typed_folds, wire
from benchmarks.folds import Folded
from benchmarks.jobs import log_of, summaries
from benchmarks.timing import Job
from streamfold import Envelope

_FOLDER = tempfile.TemporaryDirectory()
_CHAT = msgspec.json.Decoder(typed_folds.Chat)


class _ChunkLine(typed_folds.Record):
    request_id: str
    chunk: typed_folds.Chat


class _DockerLine(typed_folds.Record):
    log: str


class _ProxyLine(typed_folds.Record):
    body: str


def _stamp(number: int) -> str:
    return f"2026-10-05T09:{number // 6000 % 60:02}:{number // 100 % 60:02}.{number * 9_999_991 % 10**9:09}Z"


def _job(data: bytes, peers: dict[str, Callable[[], Folded]], envelope: Envelope | None = None) -> Job:
    return Job(len(data), lambda engine: summaries(engine.iter_responses(data, envelope=envelope)), dict(peers), sorted)


def _each_and_all(data: bytes, kind: type, fold: Callable[[Any], Folded]) -> dict[str, Callable[[], Folded]]:
    decoder = msgspec.json.Decoder(kind)
    return {
        "msgspec (structs)": lambda: fold(map(decoder.decode, data.splitlines())),
        "msgspec (structs, decode_lines)": lambda: fold(decoder.decode_lines(data)),
    }


def _fold_lines(lines: Iterable[str]) -> Folded:
    return typed_folds.openai_chat(_CHAT.decode(line[6:]) for line in lines if line.startswith("data: {"))


def prefixed(size: int, seed: int) -> Job:
    lines = log_of("openai-chat", size, seed).splitlines(keepends=True)
    data = b"".join(b"%b %b" % (_stamp(number).encode(), line) for number, line in enumerate(lines))
    start = len(f"{_stamp(0)} data: ")

    def fold() -> Folded:
        lines = data.split(b"\n")
        return typed_folds.openai_chat(_CHAT.decode(line[start:]) for line in lines if line[start : start + 1] == b"{")

    return _job(data, {"msgspec (structs)": fold})


def chunk_in_each_line(size: int, seed: int, width: int) -> Job:
    """`width` responses are open at a time."""
    written = inputs.up_to(size, inputs.responses(wire.openai_chat, seed))
    lines = [line[6:] for line in inputs.interleaved(written, width, seed).splitlines() if line.startswith(b"data: {")]
    line_of = b'{"ts":%.3f,"request_id":"%b","chunk":%b}\n'
    data = b"".join(line_of % (1.79e9 + number / 70, line[16:32], line) for number, line in enumerate(lines))

    def fold(lines: Iterable[_ChunkLine]) -> Folded:
        open_now: dict[str, tuple[list[str], list[str]]] = {}
        for line in lines:
            if usage := line.chunk.usage:
                text, thinking = open_now.pop(line.request_id)
                yield "".join(text), "".join(thinking), usage.completion_tokens
            elif piece := (delta := line.chunk.choices[0].delta).content:
                open_now[line.request_id][0].append(piece)
            else:
                open_now.setdefault(line.request_id, ([], []))[1].append(delta.reasoning_content)

    return _job(data, _each_and_all(data, _ChunkLine, fold), Envelope(body="chunk", key="request_id", time="ts"))


def docker(size: int, seed: int) -> Job:
    lines = [line.decode() for line in log_of("openai-chat", size, seed).splitlines(keepends=True)]
    records = ({"log": line, "stream": "stdout", "time": _stamp(number)} for number, line in enumerate(lines))
    data = "".join(f"{wire.compact(record)}\n" for record in records).encode()
    return _job(data, _each_and_all(data, _DockerLine, lambda lines: _fold_lines(line.log for line in lines)))


def body_in_each_line(size: int, seed: int) -> Job:
    bodies = (inputs.joined([one]).decode() for one in inputs.up_to(size, inputs.responses(wire.openai_chat, seed)))
    records = ({"time": _stamp(number), "status": 200, "body": body} for number, body in enumerate(bodies))
    data = "".join(f"{wire.compact(record)}\n" for record in records).encode()

    def fold(lines: Iterable[_ProxyLine]) -> Folded:
        return _fold_lines(event for line in lines for event in line.body.split("\n\n"))

    return _job(data, _each_and_all(data, _ProxyLine, fold), Envelope(body="body", time="time", status="status"))


def recording(size: int, seed: int) -> Job:
    """Against the plain way to keep a stream, which writes each chunk with an id as a line of JSON."""
    replies = [one.chunks for one in inputs.up_to(size // 10, inputs.responses(wire.openai_chat, seed))]
    path = Path(_FOLDER.name, "recording.log")

    def ours(engine: Any) -> int:
        path.unlink(missing_ok=True)
        with engine.Recorder(path) as recorder:
            return sum(1 for reply in replies for _ in recorder.start().tee(reply))

    def plain() -> int:
        path.unlink(missing_ok=True)
        with path.open("ab", buffering=0) as file:
            records = (
                {"id": number, "body": chunk.decode()} for number, reply in enumerate(replies) for chunk in reply
            )
            return sum(1 for record in records if file.write(f"{json.dumps(record)}\n".encode()))

    total = sum(len(chunk) for reply in replies for chunk in reply)
    return Job(total, ours, {"json.dumps and write": plain}, int, times_reference=False)


def jobs(size: int, seed: int, outside: Path | None) -> Iterator[tuple[str, Callable[[], Job]]]:
    yield "`iter_responses`, wrapped logs: under `docker logs -t`", partial(prefixed, size, seed)
    yield "`iter_responses`, wrapped logs: a chunk in each line", partial(chunk_in_each_line, size, seed, 1)
    yield (
        "`iter_responses`, wrapped logs: a chunk in each line, 16 at once",
        partial(chunk_in_each_line, size, seed, 16),
    )
    yield "`iter_responses`, wrapped logs: in Docker's `json-file`", partial(docker, size, seed)
    yield "`iter_responses`, wrapped logs: a body in each line", partial(body_in_each_line, size, seed)
    yield "`Recorder`", partial(recording, size, seed)
