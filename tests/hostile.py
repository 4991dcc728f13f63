"""Inputs that are built to exhaust memory or time. Run as a script, it reads one under a cap on both.

python tests/hostile.py streamfold many_bad_lines 1000000
"""

import gzip
import json
import sys
from collections import Counter
from importlib import import_module
from itertools import chain, repeat
from pathlib import Path

from streamfold import StreamfoldError

MEMORY_BYTES = 700 * 2**20
CPU_SECONDS = 60
DONE = b'data: {"id":"a","choices":[{"delta":{},"finish_reason":"stop"}]}\n\ndata: [DONE]\n\n'


def chat(choice, name=b"a"):
    return b'data: {"id":"%b","object":"chat.completion.chunk","choices":[%b]}\n\n' % (name, choice)


def call(arguments, index=0):
    piece = {"index": index, "function": {"name": "f", "arguments": arguments}}
    return chat(json.dumps({"delta": {"tool_calls": [piece]}}).encode())


def refusal(read, *arguments, **options):
    try:
        for _ in read(*arguments, **options):
            pass
    except StreamfoldError as error:
        return error.kind
    return None


def endless_line(sf, _):
    return {refusal(read, chain([b'{"a":"'], repeat(b"x" * 65536))) for read in (sf.iter_ndjson, sf.stream)}


def endless_event(sf, _):
    lines = (b"data: " + b"1," * 500 + b"\n") * 64
    return {
        refusal(read, chain([b'data: {"a":[\n'], repeat(lines))) for read in (sf.iter_sse, sf.iter_payloads, sf.stream)
    }


def endless_document(sf, _):
    return refusal(sf.stream, chain([b'{\n "a": [\n'], repeat(b'  "%b",\n' % (b"x" * 999) * 64)))


def endless_response(sf, _):
    return refusal(sf.stream, repeat(chat(b'{"delta":{"content":"%b"}}' % (b"x" * 9999))), max_response_bytes=10**7)


def open_brackets(sf, _):
    return {refusal(read, b'{"a":' + b"[" * 100_000 + b"\n") for read in (sf.iter_ndjson, sf.stream)}


def huge_integer(sf, _):
    return {refusal(read, b'{"a":%b}\n' % (b"9" * 10**6)) for read in (sf.iter_ndjson, sf.stream)}


def huge_indexes(sf, _):
    tool = sf.collect(call("{}", 2**62) + DONE)
    choice = sf.collect(chat(b'{"index":4000000000000,"delta":{"content":"x"},"finish_reason":"stop"}'))
    return len(tool.tool_calls), len(choice.choices)


def many_choices(sf, count):
    return refusal(sf.stream, (chat(b'{"index":%d,"delta":{"content":"x"}}' % index) for index in range(count)))


def many_calls(sf, count):
    return len(sf.collect(chain((call("{}", index) for index in range(count // 5)), [DONE])).tool_calls) == count // 5


def many_open_responses(sf, count):
    log = (chat(b'{"delta":{"role":"assistant","content":"x"}}', b"%d" % name) for name in range(count))
    return Counter(response.status for response in sf.iter_responses(log)) == {"truncated": count}


def many_bad_lines(sf, count):
    lines, errors = [b'{"a":oops}\n' * 1000] * (count // 1000), Counter()
    refusal(sf.iter_ndjson, lines, on_error=lambda error: errors.update([error.kind]))
    (response,) = sf.iter_responses(lines)
    return errors == {"invalid_json": count}, response.status, len(response.problems) < 30


def decompression_bomb(sf, _):
    bomb = gzip.compress(b'{"a":"') + gzip.compress(b"x" * 2**24) * 1000
    return {refusal(read, bomb) for read in (sf.iter_ndjson, sf.stream)}


def long_line_in_small_chunks(sf, _):
    def chunks(start, end):
        return chain([start], repeat(b"x" * 1024, 32 * 1024), [end])

    (value,), (event,) = sf.iter_ndjson(chunks(b'"', b'"\n')), sf.iter_sse(chunks(b"data: ", b"\n\n"))
    return {len(value), len(event.data), len(sf.collect(chunks(b'{"response":"', b'","done":true}')).text)}


def long_arguments_in_small_deltas(sf, count):
    shapes = [{"text": "x" * count}, {"rows": [{"a": 1}] * (count // 10)}]
    for shape, text in zip(shapes, map(json.dumps, shapes), strict=True):
        stream = sf.stream(chain((call(text[at : at + 4]) for at in range(0, len(text), 4)), [DONE]))
        if "".join(delta.text for delta in stream) != text or stream.response.tool_calls[0].arguments != shape:
            return False
    return True


EXPECTED = {
    endless_line: {"record_too_large"},
    endless_event: {"record_too_large"},
    endless_document: "record_too_large",
    endless_response: "response_too_large",
    open_brackets: {"too_deep"},
    huge_integer: {"integer_too_long"},
    huge_indexes: (1, 1),
    many_choices: "too_many_choices",
    many_calls: True,
    many_open_responses: True,
    many_bad_lines: (True, "malformed", True),
    decompression_bomb: {"record_too_large"},
    long_line_in_small_chunks: {2**25},
    long_arguments_in_small_deltas: True,
}

if __name__ == "__main__":
    import resource

    # On top of what is there: free-threaded Python reserves a gigabyte as it starts.
    cap = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize() + MEMORY_BYTES
    resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))
    engine, name, size = sys.argv[1:]
    print(repr(globals()[name](import_module(engine), int(size))))
