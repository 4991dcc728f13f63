"""Seeded inputs: real and generated streams, joined, interleaved and damaged."""

import json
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


def members_of(data):
    """Pieces that can mostly be left out with the JSON still valid."""
    return re.split(rb'((?<=[{,]) ?"\w+": ?(?:"[^"\\]*"|[-\w.]+),|, ?"\w+": ?(?:"[^"\\]*"|[-\w.]+)(?=\}))', data)


def short_cases():
    """Each input with its options."""
    cases = (case.values for case in [*listed("vectors/*/expected.jsonl"), *listed("vectors/*/outlines.jsonl")])
    wrapped = (case.values for case in listed("wrapped/expected.jsonl"))
    with_options = [
        (data, {key: case[key] for key in ("envelope", "limits") if key in case}) for data, case in [*cases, *wrapped]
    ]
    return [case for case in [*with_options, *((data, {}) for data in samples())] if len(case[0]) < 3000]


def _units(data):
    return re.findall(rb"(?s).+?(?:[}\]]\s*\n|\Z)", data) or [b""]


def _in_envelope(streams, rng):
    def line(key, number, unit):
        fields = {"rid": key, "chunk": unit.decode("latin-1"), "ts": 1.8e9 + number, "status": 200}
        odd = {
            "status": rng.choice((302, 429, None, 7)),
            "error": "no",
            "user": number,
            "chunk": rng.choice(("", None, "ok")),
            "rid": None,
        }
        return fields | dict(rng.sample(sorted(odd.items()), rng.choice((0, 0, 0, 1, 2))))

    def recorded(key, units):
        fields = [
            {"meta": {"k": key}},
            {"status": rng.choice((200, 200, 429))},
            *({"body": unit.decode("latin-1")} for unit in units),
        ]
        fields.append({"end": True} | rng.choice(({}, {"cause": "cancelled"}, {"cause": "failed", "exception": "E"})))
        return [{"streamfold": 1, "id": key, "n": n, "time": 1.8e9 + n} | each for n, each in enumerate(fields)]

    is_recorded, logs = rng.random() < 0.4, []
    for key, units in zip("abcd", map(_units, streams), strict=False):
        lines = recorded(key, units) if is_recorded else [line(key, *each) for each in enumerate(units)]
        logs.append(b"".join(json.dumps(each, separators=(",", ":")).encode() + b"\n" for each in lines))
    envelope = {"body": "chunk", "key": "rid", "time": "ts", "status": "status", "error": "error", "keep": ["user"]}
    return logs, {} if is_recorded else {"envelope": envelope | rng.choice(({}, {}, {"key": None}))}


def _with_other_figure(data, rng):
    """A count, a duration or a part of a time is changed, at one place or from there on."""
    if not (found := list(re.finditer(rb'(?<=[": .])\d+(?=[,}:.Z])', data))):
        return data
    old = rng.choice(found)
    number = int(old[0][:18])
    new = b"%0*d" % (
        len(old[0]) if old[0][0] == 48 else 1,
        abs(rng.choice((0, number + 1, number - 1, number + 40, number * 3, number // 2, number + 700))),
    )
    return data[: old.start()] + data[old.start() :].replace(old[0], new, rng.choice((1, 1, 99)))


def varied(rng, pool):
    """A short input and its options, from some of `short_cases`: cut, spliced, wrapped, interleaved and damaged."""
    first = rng.randrange(len(pool))
    data, options = pool[first]
    others = [
        rng.choice((data, pool[first - rng.randrange(4)][0], rng.choice(pool)[0]))
        for _ in range(rng.choice((0, 0, 1, 2)))
    ]
    streams = [data, *others]
    for _ in range(rng.choice((0, 1, 2))):
        index = rng.randrange(len(streams))
        own, other = _units(streams[index]), _units(rng.choice([*streams, rng.choice(pool)[0]]))
        start, at = rng.randrange(len(own) + 1), rng.randrange(len(other))
        own[start : start + rng.choice((0, 1, 99))] = other[at : at + rng.choice((0, 1, 99))]
        streams[index] = b"".join(own)
    if "envelope" not in options and rng.random() < 0.15:
        streams, options = _in_envelope(streams, rng)
    data = _interleaved(streams, rng) if rng.random() < 0.3 else b"".join(streams)
    for _ in range(rng.choice((0, 1, 1, 2, 3))):
        data = (damaged if rng.random() < 0.6 else _with_other_figure)(data, rng)
    limits = {"limits": {"max_response_bytes": rng.randrange(50, 900)}} if rng.random() < 0.03 else {}
    return data[:5000], options | limits
