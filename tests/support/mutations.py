"""Seeded inputs: real and generated streams, joined, interleaved and damaged."""

import re
from functools import cache
from itertools import islice

from benchmarks import inputs, wire
from support.cases import TESTS, listed

_VALUE = re.compile(rb'(?<=:) ?(?:"(?:[^"\\]|\\.)*"|[-\d.e]+|null|true|false|\[\]|\{\})')
_KEY = re.compile(rb'"\w+":')
_VALUES = (
    rb'null true false 0 1 -1 7 1.5 -0 1e400 NaN 99999999999999999999 "" "x" "stop" "error" "assistant" "\ud83d" '
    rb'"\ude00" "\u0000" "{" "{}" "a\"b" [] {} [1,2] [null] [{}] {"a":1} {"message":"no"} 01 1. "\x" "null" '
    rb'"12" "text" "thinking" "tool_use" "fallback" "function_call" "incomplete" "server" {"text":"t"}'
).split()
_SCRAPS = [
    *(bytes([byte]) for byte in b'\n\r \t"\\{}[],:0e-\0\xff\xc3'),
    *(b"\n\n", b"\r\n", b"\xef\xbb\xbf", "한".encode(), b"data: ", b"data: [DONE]\n\n", b": ping\n", b"id: 1\n"),
    *(b"event: error\n", b"event: x\n", b"retry: 5\n", b'{"error":"boom"}\n', b'data: {"error":{"message":"x"}}\n\n'),
    *(b"error: no\n\n", b"HTTP/1.1 200 OK\r\n\r\n", b"HTTP/1.1 500 No\r\n\r\n", b"curl: (18) closed\n", b"hello\n"),
    *(b'"error":"x",', b'"done":true,', b'"index":1,', b'"content":"again",', b'"role":"assistant",', b"1f\r\n"),
    *(b'{"detail":"no"}\n', b'data: {"code":5,"msg":"no"}\n\n', b"data: null\n\n", b"[DONE]\n", b'"id":"c",', b"\x1e"),
]


@cache
def samples():
    files = sorted(path for pattern in ("vectors/*/*", "captures/*") for path in TESTS.glob(pattern))
    real = [path.read_bytes() for path in files if path.suffix != ".jsonl" and path.stat().st_size < 6000]
    real += [case.values[0] for case in listed("vectors/rules/expected.jsonl")]
    written = (islice(inputs.responses(writer, 7, mean_tokens=14), 16) for writer in wire.WRITERS.values())
    return real + [data for some in written for one in some if len(data := b"".join(one.chunks)) < 9000]


def damaged(data, rng):
    at, lines = rng.randint(0, len(data)), data.splitlines(keepends=True) or [b""]
    line = rng.randrange(len(lines))
    match rng.randrange(11):
        case 0:
            return data[:at]
        case 1:
            return data[:at] + data[at + rng.choice((1, 1, 5, 200)) :]
        case 2:
            return data[:at] + rng.choice(_SCRAPS) + data[at + rng.randrange(2) :]
        case 3:
            lines.insert(line, rng.choice(_SCRAPS))
        case 4:
            del lines[line : line + rng.randint(1, 4)]
        case 5:
            lines[line:line] = lines[line : line + rng.randint(1, 3)] * rng.randint(1, 5)
        case 6:
            other = rng.randrange(len(lines))
            lines[line], lines[other] = lines[other], lines[line]
        case 7 if keys := list(_KEY.finditer(data)):
            old = rng.choice(keys)
            return data[: old.start()] + rng.choice(keys)[0] + data[old.end() :]
        case _ if values := list(_VALUE.finditer(data)):
            old = rng.choice(values)
            new = rng.choice(_VALUES) if rng.random() < 0.7 else rng.choice(values)[0]
            return data[: old.start()] + new + data[old.end() :]
    return b"".join(lines)


def _interleaved(streams, rng):
    queues = [re.findall(rb"(?s).+?(?:\}\n+|\Z)", stream)[::-1] for stream in streams]
    out = []
    while queues := [queue for queue in queues if queue]:
        out.append(rng.choice(queues).pop())
    return b"".join(out)


def mutant(rng, pool=None):
    """Neighbouring samples are alike, so the later ones meet layouts that have been learnt."""
    pool = pool or samples()
    first = rng.randrange(len(pool))
    streams = [
        pool[(first + rng.choice((0, 1, 2, rng.randrange(99)))) % len(pool)] for _ in range(rng.choice((1, 1, 2, 4)))
    ]
    for _ in range(rng.choice((0, 1, 1, 2, 5))):
        index = rng.randrange(len(streams))
        streams[index] = damaged(streams[index], rng)
    return _interleaved(streams, rng) if rng.random() < 0.15 else b"".join(streams)
